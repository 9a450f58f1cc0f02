//! Judging one candidate: its held-out errors, and whether it may be chosen.

use super::{
    Aim,
    candidate::{Candidate, hand_over},
    search::Search,
};
use crate::{
    FwfError,
    linalg::mean,
    model::{Member, Stage},
};

/// A candidate and how it did.
pub(super) struct Entry {
    pub candidate: Candidate,
    pub errors: Vec<f64>,
    /// Whether the settings allow it. If not, it is only there for comparison.
    pub eligible: bool,
    pub diverges: bool,
    /// Which recipe it is a start of.
    pub recipe: Option<usize>,
}

impl Entry {
    pub fn is_running(&self) -> bool {
        self.eligible && !self.diverges
    }

    /// The mean squared error, on the rows that it forecasts.
    pub fn score(&self) -> f64 {
        let score = mean(self.errors.iter().map(|error| error * error));
        if score.is_nan() { f64::INFINITY } else { score }
    }
}

impl Search<'_> {
    pub fn judge(&self, mut candidate: Candidate) -> Result<Entry, FwfError> {
        let mut diverges = self.diverges(candidate.latest());
        if diverges && self.may_hand_over(candidate.latest()) {
            for (fold, member) in candidate.by_fold.iter_mut().enumerate() {
                hand_over(member, self.data, &self.folds.first(fold + 1))?;
            }
            diverges = self.diverges(candidate.latest());
        }
        let (fit, member) = (self.fit, candidate.latest());
        let eligible = fit.kind.is_none_or(|kind| candidate.kind == Some(kind))
            && self.longest_window.is_none_or(|rows| member.warm_up() <= rows)
            && fit.poles.is_none_or(|poles| member.has_memory() == (poles > 0));
        let errors = self.backtest.errors(&candidate.by_fold);
        diverges |= errors.iter().any(|error| error.abs() > 1e100);
        Ok(Entry { recipe: None, diverges, eligible, errors, candidate })
    }

    /// The candidate's member for all the rows, unless that diverges.
    pub fn finish(&self, candidate: &Candidate) -> Result<Option<Member>, FwfError> {
        let mut member = candidate.finish(self)?;
        if !self.diverges(&member) {
            return Ok(Some(member));
        }
        if self.may_hand_over(&member) {
            hand_over(&mut member, self.data, &self.data.all())?;
        }
        Ok((!self.diverges(&member)).then_some(member))
    }

    fn may_hand_over(&self, member: &Member) -> bool {
        let curved = |stage: &Stage| stage.dimensions().modes > 0 && stage.dimensions().poles == 0;
        self.fit.aim == Aim::Prediction && matches!(&member.stages[..], [only] if curved(only))
    }

    fn diverges(&self, member: &Member) -> bool {
        !self.fit.allows_divergence && self.backtest.diverges(member, &self.folds.all())
    }
}
