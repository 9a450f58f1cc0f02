//! Fits and judges every candidate.

use super::{
    Aim, Fit, Kind, Phase,
    backtest::Backtest,
    candidate::Candidate,
    closed_form,
    design::{Curves, Design, naive},
    entry::Entry,
    folds::Folds,
    recipe::MOST_PARAMETERS,
    seasons::Rhythm,
};
use crate::{FwfError, data::Data, error::require};

/// The most columns of any model, and the most features of an additive one that was asked for.
pub(super) const MOST_FEATURES: usize = 4096;

/// A free run needs this many measured rows to start from at most, unless more lags are asked for.
const SIMULATION_WINDOW: usize = 32;

/// Further starts of the two best recipes, or of every recipe where starts are erratic.
const MORE_STARTS: usize = 6;
const MORE_ERRATIC_STARTS: usize = 15;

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
        let shortest = Design::plain(fit.lags.unwrap_or(1)).network(data, 1, Curves::NONE);
        let per_column =
            if fit.kind == Some(Kind::Additive) { 1 + fit.order.unwrap_or(3) } else { 1 };
        let features = shortest.columns() * per_column;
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

        let solved = self.fit.each(Phase::Solving, &self.closed_forms(), |(design, curves)| {
            self.judge(closed_form::candidate(self.data, &self.folds, design, curves)?)
        });
        entries.extend(solved.into_iter().collect::<Result<Vec<_>, FwfError>>()?);

        let recipes = self.recipes();
        let train = |phase, which: Vec<usize>, first_seed: u64| -> Result<Vec<Entry>, FwfError> {
            let jobs: Vec<_> = which.into_iter().zip(first_seed..).collect();
            let trained = self.fit.each(phase, &jobs, |&(recipe, start)| {
                let seed = self.fit.seed.wrapping_mul(1000).wrapping_add(start);
                let mut entry = self.judge(recipes[recipe].train(self, seed)?)?;
                entry.recipe = Some(recipe);
                Ok(entry)
            });
            trained.into_iter().collect()
        };
        let explored = train(Phase::Exploring, (0..recipes.len()).collect(), 0)?;
        let mut ranked: Vec<_> = explored.iter().map(Entry::score).enumerate().collect();
        ranked.sort_by(|p, q| p.1.total_cmp(&q.1));
        entries.extend(explored);

        // More starts are worth their time only for recipes that are in the running.
        let scores = entries.iter().filter(|entry| entry.is_running()).map(Entry::score);
        let best = scores.fold(f64::INFINITY, f64::min);
        let promising = ranked.into_iter().take(2).filter(|(_, score)| *score <= 2.0 * best);
        let more = match self.is_erratic() {
            true => (0..recipes.len()).cycle().take(MORE_ERRATIC_STARTS * recipes.len()).collect(),
            false => promising.map(|(recipe, _)| recipe).cycle().take(MORE_STARTS).collect(),
        };
        entries.extend(train(Phase::Training, more, recipes.len() as u64)?);
        Ok(entries)
    }
}
