//! Telling the caller how far a fit has come.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::Fit;

/// What a fit is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Solving linear and additive candidates.
    Solving,
    /// Training one start of each mixed design.
    Exploring,
    /// Training more starts of the best designs.
    Training,
    /// Fitting the chosen models on all the rows.
    Refitting,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Solving => "solving closed forms",
            Self::Exploring => "trying mixed models",
            Self::Training => "training more starts",
            Self::Refitting => "refitting on all rows",
        })
    }
}

/// How far a fit has come in its current phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The phase.
    pub phase: Phase,
    /// Models finished in this phase.
    pub done: usize,
    /// Models in this phase.
    pub total: usize,
}

impl Fit<'_> {
    /// Does the jobs in parallel, and reports each.
    pub(super) fn each<J: Sync, R: Send>(
        &self,
        phase: Phase,
        jobs: &[J],
        work: impl Fn(&J) -> R + Sync,
    ) -> Vec<R> {
        let reports = Mutex::new(0);
        let report = || {
            if let Some(callback) = self.callback.as_ref().filter(|_| !jobs.is_empty()) {
                let mut done = reports.lock().unwrap_or_else(PoisonError::into_inner);
                callback(Progress { phase, done: *done, total: jobs.len() });
                *done += 1;
            }
        };
        report();
        jobs.par_iter().with_max_len(1).map(&work).inspect(|_| report()).collect()
    }
}
