//! One scan kernel as data, and what all parts of it share while it is being written.

use burn_scan_core::operator::tape::Tape;

use super::{
    algebra::{Algebra, Rule},
    backward, forward,
};
use crate::gpu::{
    code::*,
    device::Precision,
    grid::{Grid, Lane, Seat, View},
    launch::{Parameter, Size},
    team::{Link, Team},
};

/// What an array is to a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    // These have an entry for each step. The reset mask is the last input.
    Input,
    Output,
    Cotangent,
    Gradient,
    /// The state before each tile.
    Checkpoint,
    /// Each chunk's elements, combined.
    Summary,
    /// The state after each chunk. The summaries predict it, unless chunks are launched in turn.
    End,
    /// Each unit's total of a gradient over its steps.
    GradientSum,
    // These have an entry for each lane.
    Initial,
    Last,
    Reduced,
    LastCotangent,
    ReducedCotangent,
    InitialGradient,
    /// One number, which is not zero if some chunk missed its `End`.
    Verdict,
}

impl Role {
    pub fn streams(self) -> bool {
        matches!(self, Self::Input | Self::Output | Self::Cotangent | Self::Gradient)
    }

    pub fn is_at_the_end(self) -> bool {
        matches!(self, Self::Last | Self::Reduced)
    }
}

/// How a team moves a tile of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Access {
    /// Each unit moves its own steps, one at a time.
    Direct,
    /// The same, a vector at a time.
    Vectors,
    /// Neighbouring units move neighbouring steps, and swap them through shared memory.
    Striped,
    /// All steps are one number.
    Fixed,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Port {
    pub role: Role,
    pub number: usize,
    pub access: Access,
    pub written: bool,
    pub view: View,
}

/// What is carried along the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Flow {
    States,
    /// From the last step to the first.
    Adjoints,
}

impl Flow {
    /// The numbers that a team passes around for each step.
    pub fn element_size(self, rule: &Rule) -> usize {
        match self {
            Self::Adjoints if rule.regroups_adjoints() => rule.map_size(),
            _ => rule.element_size(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    /// Each lane from its first step to its last, in one launch or in several.
    Whole,
    Summarise,
    /// A scan whose inputs are summaries and whose outputs are states.
    Carry,
    Chunks,
    /// As `Chunks`, but only the last chunk and those with a doubtful summary.
    Verify,
    /// As `Whole`, but only after a bad verdict.
    Redo,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::gpu) struct Sweep {
    pub(super) rule: Rule,
    pub(super) parameters: Vec<Parameter>,
    pub(super) precision: Precision,
    pub(super) flow: Flow,
    pub(super) stage: Stage,
    pub(super) reverse: bool,
    pub(super) position: Option<usize>,
    /// A unit's steps in each tile.
    pub(super) steps: usize,
    pub(super) link: Link,
    pub(super) grid: Grid,
    pub(super) ports: Vec<Port>,
    pub(super) length: Size,
    pub(super) chunk: Size,
    pub(super) sums_per_chunk: Size,
}

impl Sweep {
    pub fn name(&self) -> &'static str {
        match (self.stage, self.flow) {
            (Stage::Whole | Stage::Chunks, Flow::States) => "scan",
            (Stage::Whole | Stage::Chunks, Flow::Adjoints) => "scan_backward",
            (Stage::Summarise, _) => "summarise",
            (Stage::Carry, _) => "carry",
            (Stage::Verify, _) => "verify",
            (Stage::Redo, _) => "redo",
        }
    }

    pub fn write(&self) {
        let Self { rule, precision, .. } = self;
        let (working, wide) = (kind_of(precision.working), kind_of(precision.wide));
        let exchanges_steps =
            self.ports.iter().any(|port| port.access == Access::Striped || port.view.is_summed());
        let rows = [rule.element_size(), rule.state_size(), self.flow.element_size(rule)];
        let rows = rows.into_iter().chain(exchanges_steps.then_some(self.steps + 1)).max();
        let boards = [(working, rows.unwrap_or(1)), (wide, rule.state_size())];

        self.grid.enter(self.link.unit(), |seat| {
            let parameters = self.parameters.iter().map(|parameter| parameter.get()).collect();
            let unit = Unit {
                sweep: self,
                seat,
                team: Team::new(seat.place, self.link, self.grid.units, &boards),
                evaluator: Evaluator { parameters, values: rule.values },
                ports: self.ports.iter().map(|port| (port, seat.lane(&port.view))).collect(),
                algebra: if self.flow == Flow::States {
                    rule.algebra()
                } else {
                    rule.adjoint_algebra()
                },
                length: self.length.get(),
                working,
                wide,
            };
            when(unit.has_work(), || match (self.flow, self.stage) {
                (Flow::States, _) | (_, Stage::Carry) => forward::write(&unit),
                _ => backward::write(&unit),
            });
        });
    }
}

/// A kernel from one unit's point of view.
pub(super) struct Unit<'a> {
    pub sweep: &'a Sweep,
    pub seat: &'a Seat,
    pub team: Team,
    pub evaluator: Evaluator,
    pub ports: Vec<(&'a Port, Lane)>,
    /// Of the flow.
    pub algebra: Algebra,
    pub length: Value,
    pub working: Kind,
    pub wide: Kind,
}

impl Unit<'_> {
    pub fn call(&self, tape: &Tape, arguments: &[&[Value]]) -> Vec<Value> {
        self.evaluator.call(tape, arguments)
    }

    pub fn constants(&self, numbers: &[f64], kind: Kind) -> Vec<Value> {
        numbers.iter().map(|&number| self.evaluator.constant(number, kind)).collect()
    }

    pub fn ports(&self, role: Role) -> impl Iterator<Item = (&Port, Lane)> {
        self.ports.iter().copied().filter(move |(port, _)| port.role == role)
    }

    pub fn has(&self, role: Role) -> bool {
        self.ports(role).next().is_some()
    }

    /// One entry of each array in a role. Numbers that have no array keep their `defaults`.
    pub fn load(&self, role: Role, entry: Value, mut defaults: Vec<Value>) -> Vec<Value> {
        for (port, lane) in self.ports(role) {
            defaults[port.number] = lane.load(entry).cast(defaults[port.number].kind);
        }
        defaults
    }

    /// The team's first member writes what the whole team knows.
    pub fn store(&self, role: Role, entry: Value, numbers: &[Value]) {
        if self.has(role) {
            when(self.seat.live & self.seat.place.rank.equals(0), || {
                self.ports(role).for_each(|(port, lane)| lane.store(entry, numbers[port.number]));
            });
        }
    }
}
