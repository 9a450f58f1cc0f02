//! Fits and scores the pool of candidates, from the cheapest to the most costly.

use std::ops::Range;

use super::{
    candidate::Candidate, closed_form, design::naive, scoring::ScoredCandidate, search::Search,
};
use crate::{FwfError, Kind, Phase, Smoothing, model::Member, train::Plan};

/// A short series skips the costly mixed candidates, unless an additive candidate has less than
/// this many times the squared error of every candidate without modes.
const CLEAR_CURVE: f64 = 0.6;
/// A slow trend is the mean change over about this many horizons. Each value is tried.
const TREND_HORIZONS: [f64; 2] = [1.0, 3.0];

/// The two best mixed specifications share this many further starts.
const MORE_STARTS: usize = 6;

/// Where single starts are noisy, every specification gets `FIRST_NOISY_STARTS` starts. The
/// promising ones then go on to `NOISY_STARTS` in all.
const FIRST_NOISY_STARTS: usize = 6;
const NOISY_STARTS: usize = 16;

/// A specification is promising if one of its starts has at most this many times the best squared
/// error.
const PROMISING_RATIO: f64 = 2.0;

impl Search<'_> {
    /// Fits and scores every candidate. Persistence comes first in the result, and then the
    /// seasonal naive forecasts.
    pub fn entries(&self) -> Result<Vec<ScoredCandidate>, FwfError> {
        let naive = [1].into_iter().chain(self.seasons()).map(|span| self.fixed(None, naive(span)));
        let smoothed = self.smoothing().map(|smoothing| self.smoothed(smoothing));
        let mut entries = naive.chain(smoothed).collect::<Result<Vec<_>, _>>()?;
        if self.is_smoothing_only {
            return Ok(entries);
        }

        let solved =
            self.reporter.each(Phase::Solving, &self.closed_forms(), |(design, curves)| {
                self.score_candidate(closed_form::candidate(
                    self.data,
                    &self.folds,
                    design,
                    curves,
                )?)
            });
        entries.extend(solved.into_iter().collect::<Result<Vec<_>, FwfError>>()?);
        let is_curved = |entry: &ScoredCandidate| entry.candidate.kind == Some(Kind::Additive);
        let curves_help = lowest_score(&entries, is_curved)
            < CLEAR_CURVE * lowest_score(&entries, |entry| !is_curved(entry));
        if !self.is_short() || curves_help {
            self.add_mixed(&mut entries)?;
        }
        Ok(entries)
    }

    /// Scores a member that needs no fitting, and so is the same in every fold.
    fn fixed(&self, kind: Option<Kind>, member: Member) -> Result<ScoredCandidate, FwfError> {
        self.score_candidate(Candidate::solved(kind, vec![member; self.folds.held_out().len()]))
    }

    /// Scores the smoothing. It was chosen on one-step errors, in which a slow change of trend
    /// hardly shows. So a long trending series also tries smoothings that continue the trend of its
    /// last few horizons, and keeps the best.
    fn smoothed(&self, smoothing: Smoothing) -> Result<ScoredCandidate, FwfError> {
        let entry = |smoothing| self.fixed(Some(Kind::Linear), Member::smoothed(smoothing));
        let mut best = entry(smoothing)?;
        if self.follows_a_trend() {
            for horizons in TREND_HORIZONS {
                let trend_gain = (horizons * self.horizon as f64).recip();
                let slow = entry(Smoothing {
                    trend_gain,
                    trend_weight: 1.0,
                    drift_weight: 0.0,
                    ..smoothing
                })?;
                best = std::cmp::min_by(best, slow, |p, q| p.score().total_cmp(&q.score()));
            }
        }
        Ok(best)
    }

    fn add_mixed(&self, entries: &mut Vec<ScoredCandidate>) -> Result<(), FwfError> {
        let specs = self.specs();
        let train = |phase, jobs: Vec<(usize, usize)>| -> Result<Vec<ScoredCandidate>, FwfError> {
            let trained = self.reporter.each(phase, &jobs, |&(spec, start)| {
                let seed = Plan::seed_of(self.fit.seed, start as u64);
                let mut entry =
                    self.score_candidate(Candidate::trained(&specs[spec], self, seed)?)?;
                entry.spec = Some(spec);
                Ok(entry)
            });
            trained.into_iter().collect()
        };
        // A round has one start of each specification. Starts are numbered on from round to round,
        // so each has its own seed.
        let count = specs.len();
        let rounds = |rounds: Range<usize>| {
            (rounds.start * count..rounds.end * count).map(|start| (start % count, start))
        };
        let first_rounds = if self.has_noisy_starts() { FIRST_NOISY_STARTS } else { 1 };
        entries.extend(train(Phase::Exploring, rounds(0..first_rounds).collect())?);

        let promising = promising(entries, count);
        let more = match self.has_noisy_starts() {
            true => rounds(first_rounds..NOISY_STARTS)
                .filter(|(spec, _)| promising.contains(spec))
                .collect(),
            false => {
                promising.into_iter().take(2).cycle().zip(count..count + MORE_STARTS).collect()
            }
        };
        entries.extend(train(Phase::Training, more)?);
        Ok(())
    }
}

/// Returns the indices of the specifications that are worth more starts, the best first.
fn promising(entries: &[ScoredCandidate], specs: usize) -> Vec<usize> {
    let best = lowest_score(entries, ScoredCandidate::is_selectable);
    let lowest = |spec| lowest_score(entries, |entry| entry.spec == Some(spec));
    let scored = (0..specs).map(|spec| (spec, lowest(spec)));
    let mut close: Vec<_> = scored.filter(|&(_, score)| score <= PROMISING_RATIO * best).collect();
    close.sort_by(|p, q| p.1.total_cmp(&q.1));
    close.into_iter().map(|(spec, _)| spec).collect()
}

fn lowest_score(entries: &[ScoredCandidate], among: impl Fn(&ScoredCandidate) -> bool) -> f64 {
    entries
        .iter()
        .filter(|entry| among(entry))
        .map(ScoredCandidate::score)
        .fold(f64::INFINITY, f64::min)
}
