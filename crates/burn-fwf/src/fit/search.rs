//! Fits and judges every candidate.

use std::ops::Range;

use super::{
    Aim, Fit, Kind,
    backtest::Backtest,
    candidate::Candidate,
    closed_form,
    design::{Curves, Design, naive},
    entry::Entry,
    folds::Folds,
    recipe::MOST_PARAMETERS,
};
use crate::{FwfError, Phase, data::Data, error::require, rhythm::Rhythm, train::Plan};

/// The most columns of any model, and the most features of an additive one that was asked for.
pub(super) const MOST_FEATURES: usize = 4096;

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
    pub data: &'a Data<'a>,
    pub folds: Folds,
    pub rhythm: Rhythm,
    pub backtest: Backtest<'a>,
    /// As given, or else those of the best linear model.
    pub lags: usize,
    pub longest_window: Option<usize>,
}

impl<'a> Search<'a> {
    pub fn new(fit: &'a Fit<'a>, data: &'a Data<'a>) -> Result<Self, FwfError> {
        let shortest = Design::plain(fit.lags.unwrap_or(1)).regressors(data, 1, Curves::NONE);
        let per_column =
            if fit.kind == Some(Kind::Additive) { 1 + fit.order.unwrap_or(3) } else { 1 };
        let features = (shortest.columns() + 1) * per_column;
        let has_poles = fit.aim == Aim::Prediction && fit.poles.is_some_and(|poles| poles > 0);
        let is_mixed = fit.kind == Some(Kind::Mixed) || has_poles;
        let most = if is_mixed { MOST_PARAMETERS / 4 } else { MOST_FEATURES };
        let rule = format_args!("at most {most} in number for this kind; use fewer lags or inputs");
        require("features", features as f64, features <= most, rule)?;

        let horizon = fit.horizon.unwrap_or(1);
        let folds = Folds::new(data, &data.usable(&shortest), horizon)?;
        let leads = match fit.aim {
            Aim::Prediction => horizon,
            Aim::Simulation => folds.longest_run().max(horizon),
        };
        let longest_window = fit.lags.or((fit.aim == Aim::Simulation).then_some(SIMULATION_WINDOW));
        let lags = fit.lags.map_or_else(
            || closed_form::choose_lags(data, &folds, longest_window.unwrap_or(usize::MAX)),
            Ok,
        )?;
        let backtest = Backtest::new(data, &folds, leads);
        Ok(Self { fit, data, rhythm: Rhythm::of(data), backtest, folds, lags, longest_window })
    }

    /// Every candidate with its held-out errors. Persistence comes first, and then the seasonal naive
    /// forecasts.
    pub fn entries(&self) -> Result<Vec<Entry>, FwfError> {
        let spans = [1].into_iter().chain(self.rhythm.seasons.iter().copied());
        let naive = |span| vec![naive(span); self.folds.held_out().len()];
        let naive = spans.map(|span| self.judge(Candidate::solved(None, naive(span))));
        let mut entries = naive.collect::<Result<Vec<_>, _>>()?;

        let solved =
            self.fit.reporter.each(Phase::Solving, &self.closed_forms(), |(design, curves)| {
                self.judge(closed_form::candidate(self.data, &self.folds, design, curves)?)
            });
        entries.extend(solved.into_iter().collect::<Result<Vec<_>, FwfError>>()?);

        let recipes = self.recipes();
        let train = |phase, jobs: Vec<(usize, usize)>| -> Result<Vec<Entry>, FwfError> {
            let trained = self.fit.reporter.each(phase, &jobs, |&(recipe, start)| {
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

        let promising = promising(&entries, count);
        let more = match self.is_erratic() {
            true => rounds(first_rounds..ERRATIC_STARTS)
                .filter(|(recipe, _)| promising.contains(recipe))
                .collect(),
            false => {
                promising.into_iter().take(2).cycle().zip(count..count + MORE_STARTS).collect()
            }
        };
        entries.extend(train(Phase::Training, more)?);
        Ok(entries)
    }
}

/// The recipes that are worth more starts, the best first.
fn promising(entries: &[Entry], recipes: usize) -> Vec<usize> {
    let lowest = |among: &dyn Fn(&Entry) -> bool| {
        entries.iter().filter(|entry| among(entry)).map(Entry::score).fold(f64::INFINITY, f64::min)
    };
    let best = lowest(&Entry::is_running);
    let scored = (0..recipes).map(|recipe| (recipe, lowest(&|entry| entry.recipe == Some(recipe))));
    let mut close: Vec<_> = scored.filter(|&(_, score)| score <= IN_THE_RUNNING * best).collect();
    close.sort_by(|p, q| p.1.total_cmp(&q.1));
    close.into_iter().map(|(recipe, _)| recipe).collect()
}
