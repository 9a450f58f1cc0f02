//! What all parts of a scan kernel share while it is being written.

use burn_scan_core::operator::tape::Tape;

use super::{
    algebra::Algebra,
    kernel::{Binding, Role, ScanKernel},
};
use crate::gpu::{
    code::*,
    grid::{Lane, WorkItem},
    team::Team,
};

/// A kernel from one unit's point of view.
pub(super) struct Unit<'a> {
    pub kernel: &'a ScanKernel,
    pub work_item: &'a WorkItem,
    pub team: Team,
    pub evaluator: Evaluator,
    pub bindings: Vec<(&'a Binding, Lane)>,
    /// The algebra of the states in a forward pass, and of the adjoints in a backward pass.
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

    pub fn bindings(&self, role: Role) -> impl Iterator<Item = (&Binding, Lane)> {
        self.bindings.iter().copied().filter(move |(binding, _)| binding.role == role)
    }

    pub fn has(&self, role: Role) -> bool {
        self.bindings(role).next().is_some()
    }

    /// Loads one entry from each array in a role. Numbers that have no array keep their `defaults`.
    pub fn load(&self, role: Role, entry: Value, mut defaults: Vec<Value>) -> Vec<Value> {
        for (binding, lane) in self.bindings(role) {
            defaults[binding.number] = lane.load(entry).cast(defaults[binding.number].kind);
        }
        defaults
    }

    /// Stores one entry in each array of a role. Every member has the same `numbers`, so only the
    /// team's first member writes them.
    pub fn store(&self, role: Role, entry: Value, numbers: &[Value]) {
        if self.has(role) {
            when(self.work_item.live & self.work_item.member.rank.equals(0), || {
                self.bindings(role)
                    .for_each(|(binding, lane)| lane.store(entry, numbers[binding.number]));
            });
        }
    }
}
