//! Mixed candidates, which have no closed form and are trained by the filter's own trainer.

use super::{design::Design, search::Search};
use crate::{
    FwfError,
    device::host,
    model::{Member, Regressors, Stage},
    rows::Rows,
    train::{Plan, Problem, Training},
};

/// The share of a start's budget that is spent on further training, as each later fold adds its
/// rows.
const EXTENDING_SHARE: f64 = 0.25;

/// The specification of a mixed model: what it reads, and how it is trained. Each random start of
/// it is one candidate.
#[derive(Clone, Debug)]
pub(super) struct MixedSpec {
    pub design: Design,
    pub regressors: Regressors,
    pub plan: Plan,
}

impl MixedSpec {
    /// Continues training on a larger set of rows.
    pub fn extend(
        &self,
        search: &Search,
        seed: u64,
        mut training: Training,
        rows: &Rows,
    ) -> Result<Training, FwfError> {
        let problem = self.problem(search);
        // With so few rows, the optimum says little about the optimum for more rows. So training
        // starts afresh.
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
