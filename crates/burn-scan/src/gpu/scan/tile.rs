//! Moves a team's steps between memory and registers. Steps count in the scan's own direction.

use super::{
    kernel::{Access, Binding, Role},
    unit::Unit,
};
use crate::gpu::{code::*, grid::Lane};

/// The steps that a team takes together. Steps beyond the end of the lane load its last step again.
pub(super) struct Tile<'a> {
    unit: &'a Unit<'a>,
    /// The tile's index among all the tiles of the lane.
    pub index: Value,
    /// The first step of the tile.
    team_first: Value,
    /// The first of this unit's steps.
    pub unit_first: Value,
    /// What was loaded from each array, in the order of [`Unit::streams_in`].
    loaded: Vec<Value>,
}

impl<'a> Unit<'a> {
    /// Visits the tiles of this team's chunk. Each is loaded while the one before it is worked on.
    ///
    /// `body` also gets a function that loads the next tile again. If a branch ends by calling that
    /// function, the compiler can use the next tile's registers for other values within the branch.
    pub fn each_tile(&'a self, backwards: bool, body: impl FnOnce(&Tile<'a>, &dyn Fn())) {
        let (size, chunk_length) = (self.tile_size(), self.kernel.chunk_length.get());
        let start = self.work_item.chunk * chunk_length;
        let (before, count) = (start / size, chunk_length.min(self.length - start).div_ceil(size));
        let tile = |turn: Value| {
            let index = before + if backwards { count.saturating_sub(turn + 1) } else { turn };
            let unit_first = index * size + self.work_item.member.rank * self.kernel.steps;
            Tile { unit: self, index, team_first: index * size, unit_first, loaded: Vec::new() }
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
        self.work_item.member.size * self.kernel.steps
    }

    fn streams_in(&self) -> impl Iterator<Item = (&Binding, Lane)> {
        self.bindings
            .iter()
            .copied()
            .filter(|(binding, _)| binding.role.streams() && !binding.written)
    }

    /// Where the `width` steps from `step` begin in memory.
    fn position(&self, step: Value, width: usize) -> Value {
        let last = self.length - width;
        if self.kernel.reverse { last - step.min(last) } else { step.min(last) }
    }

    /// Loads the numbers of a role at one step straight from memory, in the wide precision.
    pub fn read_step(&self, role: Role, step: Value, count: usize) -> Vec<Value> {
        let (mut numbers, position) =
            (self.blank(role, step, count, self.wide), self.position(step, 1));
        for (binding, lane) in self.bindings(role) {
            let number = match binding.access {
                Access::Vectors => {
                    let vector =
                        lane.buffer.get().load((lane.origin + position) / VECTOR).unpacked();
                    let pick = |found, i| (position % VECTOR).equals(i).select(vector[i], found);
                    (1..VECTOR).fold(vector[0], pick)
                }
                _ => lane.load(position),
            };
            numbers[binding.number] = number.cast(self.wide);
        }
        numbers
    }

    /// The values of numbers that have no array. They are zero, except for the one that holds the
    /// step's position.
    fn blank(&self, role: Role, step: Value, count: usize, kind: Kind) -> Vec<Value> {
        let number = |index| match role == Role::Input && self.kernel.position == Some(index) {
            true => self.position(step, 1).cast(kind),
            false => 0.of_kind(kind),
        };
        (0..count).map(number).collect()
    }
}

impl Tile<'_> {
    /// Whether each of this unit's steps is in the lane.
    pub fn valid(&self) -> Vec<Value> {
        (0..self.unit.kernel.steps)
            .map(|step| (self.unit_first + step).less(self.unit.length))
            .collect()
    }

    /// How many of this unit's steps are in the lane.
    pub fn own_steps(&self) -> Value {
        self.unit.length.saturating_sub(self.unit_first).min(self.unit.kernel.steps)
    }

    /// The last member that has a step in the lane.
    pub fn last_rank(&self) -> Value {
        let steps = (self.unit.length - self.team_first).min(self.unit.tile_size());
        (steps - 1) / self.unit.kernel.steps
    }

    pub fn ends_lane(&self) -> Value {
        self.unit.length.at_most(self.team_first + self.unit.tile_size())
    }

    /// The `count` numbers of a role at each of this unit's steps.
    pub fn read(&self, role: Role, count: usize) -> Vec<Vec<Value>> {
        let (unit, steps) = (self.unit, self.unit.kernel.steps);
        let blank = |step| unit.blank(role, self.unit_first + step, count, unit.working);
        let (mut numbers, mut loaded): (Vec<_>, _) =
            ((0..steps).map(blank).collect(), &self.loaded[..]);
        for (binding, _) in unit.streams_in() {
            let fetched =
                loaded.split_off(..self.moves(binding.access).len()).expect("each was fetched");
            if binding.role != role {
                continue;
            }
            let values = match binding.access {
                Access::Fixed => fetched.repeat(steps),
                Access::Vectors => {
                    fetched.iter().flat_map(|x| self.in_order(&x.unpacked())).collect()
                }
                Access::Striped => unit.team.transpose(&cast_all(fetched, unit.working), true),
                Access::Direct => fetched.to_vec(),
            };
            for (numbers, value) in numbers.iter_mut().zip(values) {
                numbers[binding.number] = value.cast(unit.working);
            }
        }
        numbers
    }

    /// Stores the arrays of a role. `numbers` has a list for each of this unit's steps.
    pub fn write(&self, role: Role, numbers: &[Vec<Value>]) {
        let unit = self.unit;
        for (binding, lane) in unit.bindings(role) {
            let mut values: Vec<Value> =
                numbers.iter().map(|numbers| numbers[binding.number]).collect();
            if let Some(group) = lane.group {
                let terms = Vec::from_iter(
                    values.iter().map(|&term| unit.work_item.live.select(term, 0.0)),
                );
                group.store_sums(unit.team.shared_array(unit.working), &terms, |index, sum| {
                    let step = self.unit_first + index;
                    when(step.less(unit.length), || lane.store(unit.position(step, 1), sum));
                });
                continue;
            }
            if binding.access == Access::Striped {
                values = unit.team.transpose(&values, false);
            }
            let (memory, moves) = (lane.buffer.get(), self.moves(binding.access));
            for (&step, values) in moves.iter().zip(values.chunks(numbers.len() / moves.len())) {
                when(unit.work_item.live & step.less(unit.length), || {
                    let position = unit.position(step, values.len());
                    if binding.access != Access::Vectors {
                        return lane.store(position, values[0]);
                    }
                    let vector = Value::packed(&self.in_order(&cast_all(values, memory.kind())));
                    memory.store((lane.origin + position) / VECTOR, vector);
                });
            }
        }
    }

    /// Issues this tile's loads. It does not use their results, so the unit does not wait for them.
    fn fetch(&self) -> Vec<Value> {
        let unit = self.unit;
        let fetch = |(binding, lane): (&Binding, Lane)| {
            let vectors = binding.access == Access::Vectors;
            self.moves(binding.access).into_iter().map(move |step| match vectors {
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
        let (member, steps) = (self.unit.work_item.member, 0..self.unit.kernel.steps);
        match access {
            Access::Fixed => vec![Value::index(0)],
            Access::Direct => steps.map(|step| self.unit_first + step).collect(),
            Access::Vectors => steps.step_by(VECTOR).map(|step| self.unit_first + step).collect(),
            Access::Striped => {
                steps.map(|step| self.team_first + member.rank + member.size * step).collect()
            }
        }
    }

    /// Converts a vector from the order of memory to the order of the scan, or back.
    fn in_order(&self, vector: &[Value]) -> Vec<Value> {
        let mut numbers = vector.to_vec();
        if self.unit.kernel.reverse {
            numbers.reverse();
        }
        numbers
    }
}

/// A list of numbers for each of a unit's steps. A redo may replace them one step at a time.
pub(super) struct StepRegisters(Vec<Registers>);

impl StepRegisters {
    pub fn new(numbers: impl Iterator<Item = Vec<Value>>) -> Self {
        Self(numbers.map(|numbers| Registers::new(&numbers)).collect())
    }

    pub fn get(&self) -> Vec<Vec<Value>> {
        self.0.iter().map(Registers::get).collect()
    }

    /// Zeroes the numbers, which tells the compiler that it need not keep their present values.
    pub fn clear(&self) {
        for registers in &self.0 {
            registers.set(&Vec::from_iter(registers.get().iter().map(|x| 0.of_kind(x.kind))));
        }
    }

    /// Replaces the numbers of one step. It uses a select for every step, because indexing by a
    /// run-time value would move all the numbers from registers to memory.
    pub fn replace(&self, step: Value, numbers: &[Value]) {
        for (index, registers) in self.0.iter().enumerate() {
            registers.set(&select_all(step.equals(index), numbers, &registers.get()));
        }
    }
}
