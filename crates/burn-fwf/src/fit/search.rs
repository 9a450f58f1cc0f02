//! The context that every step of the search for a model shares.
//!
//! Other files add the steps to [`Search`] as methods. `selection.rs` has the first one, `run`.

use super::{
    Fit,
    backtest::Backtest,
    design::{Curves, Design},
    folds::Folds,
    prepared::Prepared,
    tuning::choose_lags,
};
use crate::{
    Aim, FwfError, Kind, Smoothing, data::Data, error::require, patterns::Patterns,
    progress::Reporter, series::TARGET,
};

/// The most columns of any model, and the most features of an additive one that was asked for.
pub(super) const MOST_FEATURES: usize = 4096;

/// The most parameters of a mixed candidate. For each row, a training step costs the square of
/// their number.
pub(super) const MOST_PARAMETERS: usize = 2200;

/// With fewer complete windows than this, only a smoothing is fitted. A smoothing cannot use
/// inputs, so a series that has some tries linear models sooner.
const FEWEST_WINDOWS: usize = 16;
const FEWEST_DRIVEN_WINDOWS: usize = 9;

/// Below this many rows, a series with no inputs seldom shows more than a smoothing finds.
const SHORT_SERIES: usize = 200;
/// With fewer rows than this, free runs give too few independent errors to compare single starts.
const FEW_ROWS: usize = 4000;
/// A simulation model's window has at most this many rows, unless more lags are asked for. A free
/// run needs that many measured rows to start from.
const SIMULATION_WINDOW: usize = 32;

pub(super) struct Search<'a> {
    pub fit: &'a Fit<'a>,
    pub prepared: &'a Prepared<'a>,
    pub data: &'a Data<'a>,
    pub patterns: &'a Patterns,
    pub reporter: &'a Reporter<'a>,
    pub folds: Folds,
    pub backtest: Backtest<'a>,
    /// The horizon that was asked for, shortened to what the rows can test.
    pub horizon: usize,
    /// The lags that were asked for, or else those of the best linear model.
    pub lags: usize,
    /// The most rows that a candidate's window may have, if the settings limit it.
    pub longest_window: Option<usize>,
    /// Whether only a smoothing is tried, as the rows are too few or the target has stopped moving.
    pub is_smoothing_only: bool,
}

impl<'a> Search<'a> {
    pub fn new(
        fit: &'a Fit,
        prepared: &'a Prepared,
        reporter: &'a Reporter,
    ) -> Result<Self, FwfError> {
        let Prepared { data, patterns, .. } = prepared;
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
        let has_stalled = fit.is_automatic() && patterns.has_stalled;
        let fewest = if data.has_inputs() { FEWEST_DRIVEN_WINDOWS } else { FEWEST_WINDOWS };
        let is_smoothing_only = found < fewest || is_constant || has_stalled;
        let horizon = fit.horizon.unwrap_or(1).min(found / 3).max(1);
        let folds = match is_smoothing_only {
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
            None if is_smoothing_only => 1,
            None => choose_lags(data, &folds, longest_window.unwrap_or(usize::MAX))?,
        };
        let backtest = Backtest::new(data, &folds, leads);
        Ok(Self {
            fit,
            prepared,
            data,
            patterns,
            reporter,
            folds,
            backtest,
            horizon,
            lags,
            longest_window,
            is_smoothing_only,
        })
    }

    /// Returns the smoothing that competes as a candidate, if the settings allow one.
    pub fn smoothing(&self) -> Option<Smoothing> {
        self.prepared.smoothing.filter(|_| self.fit.is_automatic() || self.is_smoothing_only)
    }

    /// Returns the seasonal periods that the autocorrelation shows. If it shows none, returns the
    /// smoothing's period, provided that the smoothing gives its season much weight.
    pub fn seasons(&self) -> Vec<usize> {
        match self.smoothing() {
            Some(smoothing)
                if self.patterns.seasons.is_empty() && smoothing.season_weight > 0.5 =>
            {
                vec![smoothing.period]
            }
            _ => self.patterns.seasons.clone(),
        }
    }

    /// Whether forecasts must extrapolate a trend, and there are enough rows to judge how well they
    /// do so.
    pub fn follows_a_trend(&self) -> bool {
        self.patterns.trends && self.horizon > 1 && !self.is_short() && !self.is_smoothing_only
    }

    pub fn is_short(&self) -> bool {
        let is_alone = self.fit.is_automatic() && !self.data.has_inputs();
        is_alone && self.data.all().count() < SHORT_SERIES
    }

    /// Whether single starts vary too much to choose among, so that every mixed model needs many.
    pub fn has_noisy_starts(&self) -> bool {
        self.fit.aim == Aim::Simulation && self.folds.all().count() < FEW_ROWS
    }
}
