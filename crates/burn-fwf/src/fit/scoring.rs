//! Scores one candidate on the held-out rows, and decides whether it may be chosen.

use super::{
    backtest::explodes,
    candidate::Candidate,
    fallback::{add_linear_fallback, set_domains},
    search::Search,
};
use crate::{
    Aim, FwfError,
    data::Source,
    linalg::mean,
    model::{Member, Stage},
};

/// A candidate with the results of its backtest.
pub(super) struct ScoredCandidate {
    pub candidate: Candidate,
    pub errors: Vec<f64>,
    /// Whether the settings allow the candidate. If they do not, it is kept only for comparison.
    pub eligible: bool,
    pub diverges: bool,
    /// For a mixed candidate, the index of the specification that it is a random start of.
    pub spec: Option<usize>,
}

impl ScoredCandidate {
    pub fn is_selectable(&self) -> bool {
        self.eligible && !self.diverges
    }

    pub fn is_smoothing(&self) -> bool {
        self.candidate.latest().smoothing().is_some()
    }

    /// The mean squared error over the rows that the candidate forecasts, or infinity if there are
    /// none.
    pub fn score(&self) -> f64 {
        let score = mean(self.errors.iter().map(|error| error * error));
        if score.is_nan() { f64::INFINITY } else { score }
    }
}

impl Search<'_> {
    pub fn score_candidate(&self, mut candidate: Candidate) -> Result<ScoredCandidate, FwfError> {
        let mut diverges = self.diverges(candidate.latest());
        if diverges && self.may_fall_back(candidate.latest()) {
            for (fold, member) in candidate.by_fold.iter_mut().enumerate() {
                add_linear_fallback(member, self.data, &self.folds.first(fold + 1))?;
            }
            diverges = self.diverges(candidate.latest());
        }
        let eligible = self.allows(&candidate);
        let errors = self.backtest.errors(&candidate.by_fold);
        diverges |= errors.iter().any(|error| error.abs() > 1e100);
        Ok(ScoredCandidate { spec: None, diverges, eligible, errors, candidate })
    }

    fn allows(&self, candidate: &Candidate) -> bool {
        let (fit, member) = (self.fit, candidate.latest());
        if self.is_smoothing_only {
            return member.smoothing().is_some();
        }
        // A model of levels pulls its forecasts towards one mean, and a series with a level shift
        // has no single mean.
        let has_one_mean = member.stages[0].regressors.output == Source::LEVEL;
        fit.kind.is_none_or(|kind| candidate.kind == Some(kind))
            && self.longest_window.is_none_or(|rows| member.warm_up() <= rows)
            && fit.poles.is_none_or(|poles| member.has_poles() == (poles > 0))
            && !(has_one_mean && fit.is_automatic() && self.prepared.has_shifted())
    }

    /// Refits a candidate on all the rows. Returns `None` if the result diverges.
    pub fn finish(&self, candidate: &Candidate) -> Result<Option<Member>, FwfError> {
        let mut member = candidate.finish(self)?;
        if self.fails(&member) && self.may_fall_back(&member) {
            add_linear_fallback(&mut member, self.data, &self.data.all())?;
        }
        if self.fails(&member) {
            return Ok(None);
        }
        set_domains(&mut member, self.data)?;
        Ok(Some(member))
    }

    fn may_fall_back(&self, member: &Member) -> bool {
        let curved = |stage: &Stage| stage.dimensions().modes > 0 && stage.dimensions().poles == 0;
        self.fit.aim == Aim::Prediction && matches!(&member.stages[..], [only] if curved(only))
    }

    /// Whether a member's forecasts stray far from the series. A smoothing is the last resort, so
    /// it is never said to diverge.
    fn diverges(&self, member: &Member) -> bool {
        let is_judged = !self.fit.allows_divergence && member.smoothing().is_none();
        let is_driven = self.fit.aim == Aim::Simulation || self.data.has_inputs();
        is_judged
            && self.backtest.diverges(member, &self.folds.all(), self.patterns.growth, is_driven)
    }

    /// Whether a refitted member must be rejected. Besides not diverging, it must not explode in a
    /// far longer forecast.
    fn fails(&self, member: &Member) -> bool {
        let is_judged =
            !self.fit.allows_divergence && !member.is_fixed() && self.patterns.growth == 1.0;
        self.diverges(member) || is_judged && explodes(self.data, member)
    }
}
