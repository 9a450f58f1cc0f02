//! The entry point of every scan kernel. It sets a unit up, and runs the forward or backward pass.

use super::{
    backward, forward,
    sweep::{Access, Flow, Stage, Sweep},
    unit::Unit,
};
use crate::gpu::{code::*, launch::KernelSource, team::Team};

impl KernelSource for Sweep {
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
