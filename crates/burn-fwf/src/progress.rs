//! Telling the caller how far a fit or a training has come.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

/// What a fit is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Solving linear and additive candidates.
    Solving,
    /// Training the first starts of each mixed design.
    Exploring,
    /// Training more starts of the best designs, or the starts of a [`Trainer`](crate::Trainer).
    Training,
    /// Fitting the chosen models, or the chosen start, on all the rows.
    Refitting,
    /// Fitting each series of a panel.
    Series,
    /// Fitting filters across all the series of a panel.
    Sharing,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Solving => "solving closed forms",
            Self::Exploring => "trying mixed models",
            Self::Training => "training starts",
            Self::Refitting => "refitting on all rows",
            Self::Series => "fitting each series",
            Self::Sharing => "fitting across series",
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

/// The caller's callback, if there is one.
#[derive(Default)]
pub(crate) struct Reporter<'a>(Option<Box<dyn Fn(Progress) + Send + Sync + 'a>>);

impl<'a> Reporter<'a> {
    pub fn new(callback: impl Fn(Progress) + Send + Sync + 'a) -> Self {
        Self(Some(Box::new(callback)))
    }

    /// Runs the jobs in parallel. Progress is reported once at the start and once after each job.
    pub fn each<J: Sync, R: Send>(
        &self,
        phase: Phase,
        jobs: &[J],
        work: impl Fn(&J) -> R + Sync,
    ) -> Vec<R> {
        let reports = Mutex::new(0);
        let report = || {
            if let Some(callback) = self.0.as_ref().filter(|_| !jobs.is_empty()) {
                let mut done = reports.lock().unwrap_or_else(PoisonError::into_inner);
                callback(Progress { phase, done: *done, total: jobs.len() });
                *done += 1;
            }
        };
        report();
        jobs.par_iter().with_max_len(1).map(&work).inspect(|_| report()).collect()
    }
}
