//! Moves a team's steps between memory and registers. Steps count in the scan's own direction.

use super::{
    sweep::{Access, Port, Role},
    unit::Unit,
};
use crate::gpu::{code::*, grid::Lane};

/// The steps that a team takes together. Those beyond the lane's end repeat its last.
pub(super) struct Tile<'a> {
    unit: &'a Unit<'a>,
    /// Among all the lane's tiles.
    pub index: Value,
    /// The team's first step, and this unit's.
    first: Value,
    pub own: Value,
    /// What was loaded from each array, in the order of [`Unit::streams_in`].
    loaded: Vec<Value>,
}

impl<'a> Unit<'a> {
    /// Visits the tiles of this team's chunk. Each is loaded while the one before it is worked on.
    ///
    /// `body` also gets a function that loads the next tile again. A branch that ends by calling
    /// it has that tile's registers to spare.
    pub fn each_tile(&'a self, backwards: bool, body: impl FnOnce(&Tile<'a>, &dyn Fn())) {
        let (size, chunk) = (self.tile_size(), self.sweep.chunk.get());
        let start = self.seat.piece * chunk;
        let (before, count) = (start / size, chunk.min(self.length - start).div_ceil(size));
        let tile = |turn: Value| {
            let index = before + if backwards { count.saturating_sub(turn + 1) } else { turn };
            let own = index * size + self.seat.place.rank * self.sweep.steps;
            Tile { unit: self, index, first: index * size, own, loaded: Vec::new() }
        };
        when(Value::index(0).less(count), || {
            let next = Registers::new(&tile(Value::index(0)).fetch());
            repeat(0, count, 1, |turn| {
                let (loaded, fetch_next) = (next.get(), || next.set(&tile(turn + 1).fetch()));
                when((turn + 1).less(count), fetch_next);
                body(&Tile { loaded, ..tile(turn) }, &fetch_next);
            });
        });
    }

    fn tile_size(&self) -> Value {
        self.seat.place.size * self.sweep.steps
    }

    fn streams_in(&self) -> impl Iterator<Item = (&Port, Lane)> {
        self.ports.iter().copied().filter(|(port, _)| port.role.streams() && !port.written)
    }

    /// Where the `width` steps from `step` begin in memory.
    fn position(&self, step: Value, width: usize) -> Value {
        let last = self.length - width;
        if self.sweep.reverse { last - step.min(last) } else { step.min(last) }
    }

    /// The numbers of a role at one step, straight from memory and in the wide kind.
    pub fn read_step(&self, role: Role, step: Value, count: usize) -> Vec<Value> {
        let (mut numbers, position) =
            (self.blank(role, step, count, self.wide), self.position(step, 1));
        for (port, lane) in self.ports(role) {
            let number = match port.access {
                Access::Vectors => {
                    let vector =
                        lane.buffer.get().load((lane.origin + position) / VECTOR).unpacked();
                    let pick = |found, i| (position % VECTOR).equals(i).select(vector[i], found);
                    (1..VECTOR).fold(vector[0], pick)
                }
                _ => lane.load(position),
            };
            numbers[port.number] = number.cast(self.wide);
        }
        numbers
    }

    /// The numbers that come from no array: zeros, and perhaps the position.
    fn blank(&self, role: Role, step: Value, count: usize, kind: Kind) -> Vec<Value> {
        let number = |index| match role == Role::Input && self.sweep.position == Some(index) {
            true => self.position(step, 1).cast(kind),
            false => 0.of_kind(kind),
        };
        (0..count).map(number).collect()
    }
}

impl Tile<'_> {
    /// Whether each of this unit's steps is in the lane.
    pub fn valid(&self) -> Vec<Value> {
        (0..self.unit.sweep.steps).map(|step| (self.own + step).less(self.unit.length)).collect()
    }

    /// How many of them are.
    pub fn own_steps(&self) -> Value {
        self.unit.length.saturating_sub(self.own).min(self.unit.sweep.steps)
    }

    /// The last member that has a step in the lane.
    pub fn last_rank(&self) -> Value {
        let steps = (self.unit.length - self.first).min(self.unit.tile_size());
        (steps - 1) / self.unit.sweep.steps
    }

    pub fn ends_lane(&self) -> Value {
        self.unit.length.at_most(self.first + self.unit.tile_size())
    }

    /// The `count` numbers of a role at each of this unit's steps.
    pub fn read(&self, role: Role, count: usize) -> Vec<Vec<Value>> {
        let (unit, steps) = (self.unit, self.unit.sweep.steps);
        let blank = |step| unit.blank(role, self.own + step, count, unit.working);
        let (mut numbers, mut loaded): (Vec<_>, _) =
            ((0..steps).map(blank).collect(), &self.loaded[..]);
        for (port, _) in unit.streams_in() {
            let own = loaded.split_off(..self.moves(port.access).len()).expect("each was fetched");
            if port.role != role {
                continue;
            }
            let values = match port.access {
                Access::Fixed => own.repeat(steps),
                Access::Vectors => own.iter().flat_map(|x| self.in_order(&x.unpacked())).collect(),
                Access::Striped => unit.team.transpose(&cast_all(own, unit.working), true),
                Access::Direct => own.to_vec(),
            };
            for (numbers, value) in numbers.iter_mut().zip(values) {
                numbers[port.number] = value.cast(unit.working);
            }
        }
        numbers
    }

    /// `numbers` has a list for each of this unit's steps.
    pub fn write(&self, role: Role, numbers: &[Vec<Value>]) {
        let unit = self.unit;
        for (port, lane) in unit.ports(role) {
            let mut values: Vec<Value> =
                numbers.iter().map(|numbers| numbers[port.number]).collect();
            if let Some(group) = lane.group {
                let terms =
                    Vec::from_iter(values.iter().map(|&term| unit.seat.live.select(term, 0.0)));
                group.store_sums(unit.team.board(unit.working), &terms, |index, sum| {
                    let step = self.own + index;
                    when(step.less(unit.length), || lane.store(unit.position(step, 1), sum));
                });
                continue;
            }
            if port.access == Access::Striped {
                values = unit.team.transpose(&values, false);
            }
            let (memory, moves) = (lane.buffer.get(), self.moves(port.access));
            for (&step, values) in moves.iter().zip(values.chunks(numbers.len() / moves.len())) {
                when(unit.seat.live & step.less(unit.length), || {
                    let position = unit.position(step, values.len());
                    if port.access != Access::Vectors {
                        return lane.store(position, values[0]);
                    }
                    let vector = Value::packed(&self.in_order(&cast_all(values, memory.kind())));
                    memory.store((lane.origin + position) / VECTOR, vector);
                });
            }
        }
    }

    /// Only starts the loads: nothing here waits for one.
    fn fetch(&self) -> Vec<Value> {
        let unit = self.unit;
        let fetch = |(port, lane): (&Port, Lane)| {
            let vectors = port.access == Access::Vectors;
            self.moves(port.access).into_iter().map(move |step| match vectors {
                true => {
                    lane.buffer.get().load((lane.origin + unit.position(step, VECTOR)) / VECTOR)
                }
                false => lane.load(unit.position(step, 1)),
            })
        };
        unit.streams_in().flat_map(fetch).collect()
    }

    /// The first step of each load or store that this unit makes.
    fn moves(&self, access: Access) -> Vec<Value> {
        let (place, steps) = (self.unit.seat.place, 0..self.unit.sweep.steps);
        match access {
            Access::Fixed => vec![Value::index(0)],
            Access::Direct => steps.map(|step| self.own + step).collect(),
            Access::Vectors => steps.step_by(VECTOR).map(|step| self.own + step).collect(),
            Access::Striped => {
                steps.map(|step| self.first + place.rank + place.size * step).collect()
            }
        }
    }

    /// Between the order of memory and that of the scan.
    fn in_order(&self, vector: &[Value]) -> Vec<Value> {
        let mut numbers = vector.to_vec();
        if self.unit.sweep.reverse {
            numbers.reverse();
        }
        numbers
    }
}

/// A list of numbers for each of a unit's steps, which a repair may replace one step at a time.
pub(super) struct Results(Vec<Registers>);

impl Results {
    pub fn new(numbers: impl Iterator<Item = Vec<Value>>) -> Self {
        Self(numbers.map(|numbers| Registers::new(&numbers)).collect())
    }

    pub fn get(&self) -> Vec<Vec<Value>> {
        self.0.iter().map(Registers::get).collect()
    }

    /// Tells the compiler that the present numbers need not be kept.
    pub fn clear(&self) {
        for registers in &self.0 {
            registers.set(&Vec::from_iter(registers.get().iter().map(|x| 0.of_kind(x.kind))));
        }
    }

    /// Selects, since an index would push all of them out of registers.
    pub fn replace(&self, step: Value, numbers: &[Value]) {
        for (index, registers) in self.0.iter().enumerate() {
            registers.set(&select_all(step.equals(index), numbers, &registers.get()));
        }
    }
}
