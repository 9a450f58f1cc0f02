//! What all parts of a scan kernel share while it is being written.

use burn_scan_core::operator::tape::Tape;

use super::{
    algebra::Algebra,
    sweep::{Port, Role, Sweep},
};
use crate::gpu::{
    code::*,
    grid::{Lane, Seat},
    team::Team,
};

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
