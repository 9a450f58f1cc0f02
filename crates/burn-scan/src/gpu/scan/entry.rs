//! The entry point of every scan kernel. It sets a unit up, and runs the forward or backward pass.

use super::{
    backward, forward,
    kernel::{Access, Flow, ScanKernel, Stage},
    unit::Unit,
};
use crate::gpu::{code::*, launch::KernelSource, team::Team};

impl KernelSource for ScanKernel {
    fn name(&self) -> &'static str {
        match (self.stage, self.flow) {
            (Stage::Whole | Stage::Chunks, Flow::States) => "scan",
            (Stage::Whole | Stage::Chunks, Flow::Adjoints) => "scan_backward",
            (Stage::Summarise, _) => "summarise",
            (Stage::Carry, _) => "carry",
            (Stage::Verify, _) => "verify",
            (Stage::Redo, _) => "redo",
        }
    }

    fn write(&self) {
        let Self { spec, precision, .. } = self;
        let (working, wide) = (kind_of(precision.working), kind_of(precision.wide));
        let exchanges_steps = self
            .bindings
            .iter()
            .any(|binding| binding.access == Access::Striped || binding.view.is_summed());
        let rows = [spec.element_size(), spec.state_size(), self.flow.element_size(spec)];
        let rows = rows.into_iter().chain(exchanges_steps.then_some(self.steps + 1)).max();
        let shared_arrays = [(working, rows.unwrap_or(1)), (wide, spec.state_size())];

        self.grid.enter(self.exchange.unit(), |work_item| {
            let parameters = self.parameters.iter().map(|parameter| parameter.get()).collect();
            let unit = Unit {
                kernel: self,
                work_item,
                team: Team::new(work_item.member, self.exchange, self.grid.units, &shared_arrays),
                evaluator: Evaluator { parameters, values: spec.values },
                bindings: self
                    .bindings
                    .iter()
                    .map(|binding| (binding, work_item.lane(&binding.view)))
                    .collect(),
                algebra: if self.flow == Flow::States {
                    spec.algebra()
                } else {
                    spec.adjoint_algebra()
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
