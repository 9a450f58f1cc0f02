//! Fits and judges every candidate.

use std::ops::Range;

use super::{
    Fit,
    backtest::Backtest,
    candidate::Candidate,
    closed_form,
    design::{Curves, Design, naive},
    entry::Entry,
    folds::Folds,
    prepared::Prepared,
    recipe::MOST_PARAMETERS,
};
use crate::{
    Aim, FwfError, Kind, Phase, Smoothing, data::Data, error::require, model::Member,
    progress::Reporter, rhythm::Rhythm, series::TARGET, train::Plan,
};

/// The most columns of any model, and the most features of an additive one that was asked for.
pub(super) const MOST_FEATURES: usize = 4096;

/// With fewer complete windows than this, only a smoothing is fitted. A smoothing cannot use inputs, so
/// a series that has some tries linear models sooner.
const FEWEST_WINDOWS: usize = 16;
const FEWEST_DRIVEN_WINDOWS: usize = 9;

/// Below this many rows, a series with no inputs seldom shows more than a smoothing finds. The costly
/// candidates are then left out, unless a cheap curved one has at most `CLEAR_CURVE` times the squared
/// error of the best straight one.
const SHORT_SERIES: usize = 200;
const CLEAR_CURVE: f64 = 0.6;

/// A slow trend is the mean change over about this many horizons.
const TREND_HORIZONS: [f64; 2] = [1.0, 3.0];

/// A free run needs this many measured rows to start from at most, unless more lags are asked for.
const SIMULATION_WINDOW: usize = 32;

/// Further starts of the two best recipes.
const MORE_STARTS: usize = 6;

/// Where starts are erratic, every recipe gets the first few, and those still in the running the rest.
const FIRST_ERRATIC_STARTS: usize = 6;
const ERRATIC_STARTS: usize = 16;

/// A recipe is in the running if a start of it has at most this many times the best squared error.
const IN_THE_RUNNING: f64 = 2.0;

pub(super) struct Search<'a> {
    pub fit: &'a Fit<'a>,
    pub prepared: &'a Prepared<'a>,
    pub data: &'a Data<'a>,
    pub rhythm: &'a Rhythm,
    pub reporter: &'a Reporter<'a>,
    pub folds: Folds,
    pub backtest: Backtest<'a>,
    /// As given, but no longer than the rows can test.
    pub horizon: usize,
    /// As given, or else those of the best linear model.
    pub lags: usize,
    pub longest_window: Option<usize>,
    /// Whether only a smoothing is tried, as the rows are too few or the target has stopped moving.
    pub is_scarce: bool,
}

impl<'a> Search<'a> {
    pub fn new(
        fit: &'a Fit,
        prepared: &'a Prepared,
        reporter: &'a Reporter,
    ) -> Result<Self, FwfError> {
        let Prepared { data, rhythm, .. } = prepared;
        let shortest = Design::plain(fit.lags.unwrap_or(1)).regressors(data, 1, Curves::NONE);
        let per_column =
            if fit.kind == Some(Kind::Additive) { 1 + fit.order.unwrap_or(3) } else { 1 };
        let features = (shortest.columns() + 1) * per_column;
        let has_poles = fit.aim == Aim::Prediction && fit.poles.is_some_and(|poles| poles > 0);
        let is_mixed = fit.kind == Some(Kind::Mixed) || has_poles;
        let most = if is_mixed { MOST_PARAMETERS / 4 } else { MOST_FEATURES };
        let rule = format_args!("at most {most} in number for this kind; use fewer lags or inputs");
        require("features", features as f64, features <= most, rule)?;

        let usable = shortest.usable_rows(data);
        let (found, is_constant) = (usable.count(), data.scales[TARGET].is_constant());
        if found < FEWEST_WINDOWS && !fit.is_automatic() && !is_constant {
            let purpose = "a fit with these settings".into();
            return Err(FwfError::TooShort { purpose, needed: FEWEST_WINDOWS, found });
        }
        let has_stalled = fit.is_automatic() && rhythm.has_stalled;
        let fewest = if data.has_inputs() { FEWEST_DRIVEN_WINDOWS } else { FEWEST_WINDOWS };
        let is_scarce = found < fewest || is_constant || has_stalled;
        let horizon = fit.horizon.unwrap_or(1).min(found / 3).max(1);
        let folds = match is_scarce {
            true => Folds::ends(data, |rows| rows - (rows / 3).max(1).min(rows)),
            false => Folds::new(data, &usable, horizon),
        };
        let leads = match fit.aim {
            Aim::Prediction => horizon,
            Aim::Simulation => folds.longest_run().max(horizon),
        };
        let longest_window = fit.lags.or((fit.aim == Aim::Simulation).then_some(SIMULATION_WINDOW));
        let lags = match fit.lags {
            Some(lags) => lags,
            None if is_scarce => 1,
            None => closed_form::choose_lags(data, &folds, longest_window.unwrap_or(usize::MAX))?,
        };
        let backtest = Backtest::new(data, &folds, leads);
        Ok(Self {
            fit,
            prepared,
            data,
            rhythm,
            reporter,
            folds,
            backtest,
            horizon,
            lags,
            longest_window,
            is_scarce,
        })
    }

    /// The one that is a candidate, if the settings allow one.
    pub fn smoothing(&self) -> Option<Smoothing> {
        self.prepared.smoothing.filter(|_| self.fit.is_automatic() || self.is_scarce)
    }

    /// Those that the values show, or else the smoothing's if that counts for much.
    pub fn seasons(&self) -> Vec<usize> {
        match self.smoothing() {
            Some(own) if self.rhythm.seasons.is_empty() && own.season_weight > 0.5 => {
                vec![own.period]
            }
            _ => self.rhythm.seasons.clone(),
        }
    }

    /// Whether forecasts must carry a trend on, and there are rows enough to judge how they do so.
    pub fn follows_a_trend(&self) -> bool {
        self.rhythm.trends && self.horizon > 1 && !self.is_short() && !self.is_scarce
    }

    pub fn is_short(&self) -> bool {
        let is_alone = self.fit.is_automatic() && !self.data.has_inputs();
        is_alone && self.data.all().count() < SHORT_SERIES
    }

    /// Every candidate with its held-out errors. Persistence comes first, and then the seasonal naive
    /// forecasts.
    pub fn entries(&self) -> Result<Vec<Entry>, FwfError> {
        let naive = [1].into_iter().chain(self.seasons()).map(|span| self.fixed(None, naive(span)));
        let smoothed = self.smoothing().map(|smoothing| self.smoothed(smoothing));
        let mut entries = naive.chain(smoothed).collect::<Result<Vec<_>, _>>()?;
        if self.is_scarce {
            return Ok(entries);
        }

        let solved =
            self.reporter.each(Phase::Solving, &self.closed_forms(), |(design, curves)| {
                self.judge(closed_form::candidate(self.data, &self.folds, design, curves)?)
            });
        entries.extend(solved.into_iter().collect::<Result<Vec<_>, FwfError>>()?);
        let is_curved = |entry: &Entry| entry.candidate.kind == Some(Kind::Additive);
        let curves_help = lowest_score(&entries, is_curved)
            < CLEAR_CURVE * lowest_score(&entries, |entry| !is_curved(entry));
        if !self.is_short() || curves_help {
            self.add_mixed(&mut entries)?;
        }
        Ok(entries)
    }

    /// A member that is the same in every fold.
    fn fixed(&self, kind: Option<Kind>, member: Member) -> Result<Entry, FwfError> {
        self.judge(Candidate::solved(kind, vec![member; self.folds.held_out().len()]))
    }

    /// A smoothing was chosen one step ahead, where a slow change in the trend hardly shows. So a long
    /// series also tries the one that carries on the trend of its last few horizons.
    fn smoothed(&self, smoothing: Smoothing) -> Result<Entry, FwfError> {
        let entry = |own| self.fixed(Some(Kind::Linear), Member::smoothed(own));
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

    fn add_mixed(&self, entries: &mut Vec<Entry>) -> Result<(), FwfError> {
        let recipes = self.recipes();
        let train = |phase, jobs: Vec<(usize, usize)>| -> Result<Vec<Entry>, FwfError> {
            let trained = self.reporter.each(phase, &jobs, |&(recipe, start)| {
                let seed = Plan::seed_of(self.fit.seed, start as u64);
                let mut entry = self.judge(recipes[recipe].train(self, seed)?)?;
                entry.recipe = Some(recipe);
                Ok(entry)
            });
            trained.into_iter().collect()
        };
        // Starts are numbered through all the recipes, a round at a time.
        let count = recipes.len();
        let rounds = |rounds: Range<usize>| {
            (rounds.start * count..rounds.end * count).map(|start| (start % count, start))
        };
        let first_rounds = if self.is_erratic() { FIRST_ERRATIC_STARTS } else { 1 };
        entries.extend(train(Phase::Exploring, rounds(0..first_rounds).collect())?);

        let promising = promising(entries, count);
        let more = match self.is_erratic() {
            true => rounds(first_rounds..ERRATIC_STARTS)
                .filter(|(recipe, _)| promising.contains(recipe))
                .collect(),
            false => {
                promising.into_iter().take(2).cycle().zip(count..count + MORE_STARTS).collect()
            }
        };
        entries.extend(train(Phase::Training, more)?);
        Ok(())
    }
}

/// The recipes that are worth more starts, the best first.
fn promising(entries: &[Entry], recipes: usize) -> Vec<usize> {
    let best = lowest_score(entries, Entry::is_running);
    let lowest = |recipe| lowest_score(entries, |entry| entry.recipe == Some(recipe));
    let scored = (0..recipes).map(|recipe| (recipe, lowest(recipe)));
    let mut close: Vec<_> = scored.filter(|&(_, score)| score <= IN_THE_RUNNING * best).collect();
    close.sort_by(|p, q| p.1.total_cmp(&q.1));
    close.into_iter().map(|(recipe, _)| recipe).collect()
}

fn lowest_score(entries: &[Entry], among: impl Fn(&Entry) -> bool) -> f64 {
    entries.iter().filter(|entry| among(entry)).map(Entry::score).fold(f64::INFINITY, f64::min)
}
