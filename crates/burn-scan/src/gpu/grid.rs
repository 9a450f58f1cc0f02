//! How a unit finds its work inside a kernel: its team, its lane, and that lane in each array.
//!
//! A cube holds the teams of several lanes, and a launch may cut each lane into *chunks* that go to
//! different cubes. The host chooses all this in `lanes`.

use std::ops::Range;

use super::{
    arguments::{BufferArgument, SizeArgument},
    code::{Value, cube_position, when},
    group::Group,
};

/// The assignment of lanes to teams. Its sizes are arguments, so that one kernel serves every
/// shape.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Grid {
    pub units: usize,
    pub size_bits: SizeArgument,
    pub spacing_bits: SizeArgument,
    pub assignment: Assignment,
    /// The number of cubes that work on each chunk.
    pub cubes: SizeArgument,
    pub chunks: SizeArgument,
    pub launched: Range<SizeArgument>,
}

/// How a team finds its lane.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Assignment {
    /// Teams take the lanes in order. `sizes` has the size of each run of merged axes, except the
    /// outermost.
    Consecutive { sizes: Vec<SizeArgument>, lanes: SizeArgument },
    /// Each cube takes a box of lanes, so that it can sum the gradient of a broadcast operand.
    Boxes(Vec<BoxAxis>),
}

/// One axis of a [`LaneBox`](super::broadcast::LaneBox).
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct BoxAxis {
    /// The size of the tensor on this axis.
    pub size: SizeArgument,
    /// The base-2 logarithm of the box's extent on this axis.
    pub bits: SizeArgument,
    /// How many boxes cover the axis.
    pub boxes: SizeArgument,
}

/// The arguments that locate each lane of one array.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct LaneView {
    pub buffer: BufferArgument,
    pub offset: SizeArgument,
    pub strides: Vec<SizeArgument>,
    /// The stride along the scanned axis.
    pub step: SizeArgument,
    pub grouping: Option<Grouping>,
}

impl LaneView {
    /// Whether the array holds sums over lanes.
    pub fn is_summed(&self) -> bool {
        self.grouping.is_some()
    }
}

/// The arguments that tell a kernel which lanes go into each partial sum of an array.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Grouping {
    /// The bits in which the numbers of a group's units differ.
    pub unit_bits: SizeArgument,
    /// For each run, how far a lane's coordinate is shifted to give that of its partial sum.
    pub shifts: Vec<SizeArgument>,
}

/// A unit as a member of its team.
#[derive(Clone, Copy)]
pub(super) struct Member {
    /// The unit's number in its cube.
    pub unit: Value,
    /// The number of units in the team.
    pub size: Value,
    /// The distance from one member of the team to the next.
    pub spacing: Value,
    /// The unit's index in its team.
    pub rank: Value,
}

impl Member {
    /// The number of consecutive units that the team is spread over.
    pub fn span(self) -> Value {
        self.size * self.spacing
    }

    /// The unit in this team that has `rank`.
    pub fn unit_with_rank(self, rank: Value) -> Value {
        self.unit - self.rank * self.spacing + rank * self.spacing
    }
}

/// What a unit works on.
pub(super) struct WorkItem {
    pub member: Member,
    pub chunk: Value,
    /// Whether the team has a lane of its own. A team without one repeats the last lane's work, so
    /// that it reaches every barrier, and it must not write.
    pub live: Value,
    units: usize,
    coordinates: Vec<Value>,
    /// How far each coordinate was beyond the end of its axis before it was clamped. This is empty
    /// unless cubes take boxes of lanes.
    excess: Vec<Value>,
}

impl Grid {
    /// Runs `body` in every cube that has work. `unit` numbers the units of a cube.
    pub fn enter(&self, unit: Value, body: impl FnOnce(&WorkItem)) {
        let (size_bits, spacing_bits) = (self.size_bits.get(), self.spacing_bits.get());
        let [size, spacing] = [size_bits, spacing_bits].map(|bits| Value::index(1) << bits);
        let (earlier_chunks, cube) = divide(cube_position(), self.cubes.get());
        let chunk = self.launched.start.get() + earlier_chunks;
        when(chunk.less(self.launched.end.get()), || {
            let mut team =
                (unit >> (size_bits + spacing_bits) << spacing_bits) + (unit & (spacing - 1));
            let (mut coordinates, mut excess) = (Vec::new(), Vec::new());
            let live = match &self.assignment {
                Assignment::Consecutive { sizes, lanes } => {
                    let lane = cube * (Value::index(self.units) >> size_bits) + team;
                    let mut rest = lane.min(lanes.get() - 1);
                    for size in sizes {
                        let (outer, coordinate) = divide(rest, size.get());
                        coordinates.push(coordinate);
                        rest = outer;
                    }
                    coordinates.push(rest);
                    lane.less(lanes.get())
                }
                Assignment::Boxes(box_axes) => {
                    let mut rest = cube;
                    for BoxAxis { size, bits, boxes } in box_axes {
                        let (outer, index) = divide(rest, boxes.get());
                        let within = team & ((Value::index(1) << bits.get()) - 1);
                        let coordinate = (index << bits.get()) + within;
                        coordinates.push(coordinate.min(size.get() - 1));
                        excess.push(coordinate.saturating_sub(size.get() - 1));
                        (rest, team) = (outer, team >> bits.get());
                    }
                    excess.iter().fold(Value::truth(true), |live, excess| live & excess.equals(0))
                }
            };
            let member = Member { unit, size, spacing, rank: (unit >> spacing_bits) & (size - 1) };
            body(&WorkItem { member, chunk, live, units: self.units, coordinates, excess });
        });
    }
}

/// The quotient and the remainder.
fn divide(dividend: Value, divisor: Value) -> (Value, Value) {
    let quotient = dividend / divisor;
    (quotient, dividend - quotient * divisor)
}

/// One lane of an array.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    pub buffer: BufferArgument,
    pub origin: Value,
    step: Value,
    /// If the array holds partial sums, this is the group of units that add into this lane of it.
    pub group: Option<Group>,
}

impl WorkItem {
    pub fn lane(&self, view: &LaneView) -> Lane {
        let (mut coordinates, mut group) = (self.coordinates.clone(), None);
        if let Some(Grouping { unit_bits, shifts }) = &view.grouping {
            // A group is live if its first lane is inside the tensor. That is so exactly when
            // clamping has not moved this unit to another partial sum.
            let mut live = Value::truth(true);
            for ((coordinate, &excess), shift) in
                coordinates.iter_mut().zip(&self.excess).zip(shifts)
            {
                let unclamped = (*coordinate + excess) >> shift.get();
                *coordinate = *coordinate >> shift.get();
                live = live & unclamped.equals(*coordinate);
            }
            group = Some(Group::new(self.member.unit, self.units, unit_bits.get(), live));
        }
        let terms = coordinates.iter().zip(&view.strides);
        let origin = terms.fold(view.offset.get(), |sum, (&at, stride)| sum + at * stride.get());
        Lane { buffer: view.buffer, origin, step: view.step.get(), group }
    }
}

impl Lane {
    pub fn load(self, position: Value) -> Value {
        self.buffer.get().load(self.origin + position * self.step)
    }

    pub fn store(self, position: Value, value: Value) {
        let memory = self.buffer.get();
        memory.store(self.origin + position * self.step, value.cast(memory.kind()));
    }
}
