//! Shares lanes among cubes and units, and finds each lane in each array.
//!
//! A *team* of units works on one lane. A cube holds the teams of several lanes, and a launch may
//! cut each lane into *pieces* that go to different cubes.

use std::ops::Range;

use super::{
    arguments::{BufferArgument, SizeArgument},
    code::{Value, cube_position, when},
    group::Group,
};

/// [`LanePlan`] as a kernel's arguments, so that one kernel serves every shape.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Grid {
    pub units: usize,
    pub size_bits: SizeArgument,
    pub spacing_bits: SizeArgument,
    pub assignment: Assignment,
    /// The cubes for each piece.
    pub cubes: SizeArgument,
    pub chunks: SizeArgument,
    pub launched: Range<SizeArgument>,
}

/// How a team finds its lane.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Assignment {
    /// `sizes` are those of all runs but the outermost.
    Consecutive {
        sizes: Vec<SizeArgument>,
        lanes: SizeArgument,
    },
    Boxes(Vec<BoxAxis>),
}

/// One axis of a [`LaneBox`].
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct BoxAxis {
    /// The size of the tensor on this axis.
    pub size: SizeArgument,
    pub bits: SizeArgument,
    /// How many boxes cover the axis.
    pub boxes: SizeArgument,
}

/// An array as a kernel's arguments.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct LaneView {
    pub buffer: BufferArgument,
    pub offset: SizeArgument,
    pub strides: Vec<SizeArgument>,
    pub step: SizeArgument,
    pub grouping: Option<Grouping>,
}

impl LaneView {
    /// Whether the array holds sums over lanes.
    pub fn is_summed(&self) -> bool {
        self.grouping.is_some()
    }
}

/// [`SummedLanes`] as a kernel's arguments.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Grouping {
    /// The bits in which the numbers of a group's units differ.
    pub unit_bits: SizeArgument,
    /// For each run, how far a lane's coordinate is shifted to give that of its partial sum.
    pub shifts: Vec<SizeArgument>,
}

/// A unit's place in its cube.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub unit: Value,
    /// As in [`TeamLayout`].
    pub size: Value,
    pub spacing: Value,
    /// Its place in its team.
    pub rank: Value,
}

impl Member {
    /// The units that a team is spread over.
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
    /// Teams beyond the last lane repeat it, so as to reach every barrier, and must not write.
    pub live: Value,
    units: usize,
    coordinates: Vec<Value>,
    /// In a box, how far each coordinate would have been beyond the end of its axis, or zero.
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
    /// For an array of partial sums, the units that have this same lane of it.
    pub group: Option<Group>,
}

impl WorkItem {
    pub fn lane(&self, view: &LaneView) -> Lane {
        let (mut coordinates, mut group) = (self.coordinates.clone(), None);
        if let Some(Grouping { unit_bits, shifts }) = &view.grouping {
            // The group is live if its first lane is, and then it has this unit's partial sum.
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
