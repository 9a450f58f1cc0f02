//! Mixed candidates: filters that the module's trainer takes through the folds.

use super::{candidate::Candidate, design::Design, search::Search};
use crate::{
    FwfError, Kind,
    device::host,
    model::{Member, Regressors, Stage},
    rows::Rows,
    train::{Plan, Problem, Training},
};

/// A step costs the square of this for each row.
pub(super) const MOST_PARAMETERS: usize = 2200;

/// The share of a start's budget that takes it from the first fold through all the others.
const EXTENDING_SHARE: f64 = 0.25;

#[derive(Clone, Debug)]
pub(super) struct Recipe {
    pub design: Design,
    pub regressors: Regressors,
    pub plan: Plan,
}

impl Recipe {
    pub fn train(&self, search: &Search, seed: u64) -> Result<Candidate, FwfError> {
        let mut training = self.plan.train(&self.problem(search), &search.folds.first(1), seed)?;
        let mut by_fold = vec![self.member(&training)];
        for parts in 2..search.folds.parts.len() {
            training = self.extend(search, seed, training, &search.folds.first(parts))?;
            by_fold.push(self.member(&training));
        }
        Ok(Candidate {
            kind: Some(Kind::Mixed),
            by_fold,
            training: Some((self.clone(), seed, training)),
        })
    }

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
        if search.is_erratic() {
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

    fn problem<'a>(&'a self, search: &'a Search) -> Problem<'a> {
        Problem::new(search.data, &self.regressors, &search.fit.device.clone().unwrap_or_else(host))
    }
}
