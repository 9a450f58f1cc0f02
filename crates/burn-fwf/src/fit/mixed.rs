//! Mixed candidates: filters that the module's trainer takes through the folds.

use super::{design::Design, search::Search};
use crate::{
    FwfError,
    device::host,
    model::{Member, Regressors, Stage},
    rows::Rows,
    train::{Plan, Problem, Training},
};

/// The share of a start's budget that takes it from the first fold through all the others.
const EXTENDING_SHARE: f64 = 0.25;

#[derive(Clone, Debug)]
pub(super) struct MixedSpec {
    pub design: Design,
    pub regressors: Regressors,
    pub plan: Plan,
}

impl MixedSpec {
    /// Takes training on to more rows.
    pub fn extend(
        &self,
        search: &Search,
        seed: u64,
        mut training: Training,
        rows: &Rows,
    ) -> Result<Training, FwfError> {
        let problem = self.problem(search);
        // An optimum of so few rows says little about that of more.
        if search.has_noisy_starts() {
            return self.plan.train(&problem, rows, seed);
        }
        let share = EXTENDING_SHARE / search.folds.held_out().len() as f64;
        self.plan.extend(&mut training, &problem, rows, share)?;
        Ok(training)
    }

    pub fn member(&self, training: &Training) -> Member {
        let stage = Stage::new(self.regressors.clone(), training.parameters.clone());
        Member::recursive(Stage { penalties: training.readout_penalties(), ..stage })
    }

    pub fn problem<'a>(&'a self, search: &'a Search) -> Problem<'a> {
        Problem::new(search.data, &self.regressors, &search.fit.device.clone().unwrap_or_else(host))
    }
}
