//! Chooses lags and ridge penalties by cross-validation on the folds.
//!
//! The least-squares sums of each fold are gathered once. Trying a penalty then takes a small
//! solve, and no pass over the rows.

use std::iter::repeat_n;

use rayon::prelude::*;

use super::{
    design::{Curves, Design},
    folds::Folds,
};
use crate::{
    FwfError, Moments,
    data::Data,
    filter::{Block, Dimensions},
    model::{Member, Stage},
    readout,
    rows::Rows,
};

/// The ridge penalties that are tried. They apply to sums, not means, over standardised rows.
const PENALTIES: [f64; 13] =
    [1e-9, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 1000.0];

/// The best penalty is raised as far as this, if the error stays about as low. Such a penalty
/// hardly biases the weights that the rows determine. It does prevent large weights that cancel on
/// ordinary rows and explode after a jump.
const HARMLESS_PENALTY: f64 = 0.1;

const LAGS: [usize; 14] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64];

/// The stages of a member are alike, so only this many of them are used for tuning.
const TUNED_STAGES: usize = 4;

/// Returns the fewest lags whose linear model comes close to the best one. All are scored on the
/// same rows.
pub(super) fn choose_lags(data: &Data, folds: &Folds, most: usize) -> Result<usize, FwfError> {
    let member = |lags| Design::plain(lags).member(data, Curves::NONE);
    let rows_for = |lags| member(lags).rows_of(0, data, &folds.all());
    let (plenty, signals) = (rows_for(1).count(), data.scales.len());
    let affordable = |&lags: &usize| {
        lags <= most
            && lags * signals <= 256.min(plenty / 8)
            && 10 * rows_for(lags).count() >= 6 * plenty
    };
    let choices: Vec<usize> =
        [1].into_iter().chain(LAGS[1..].iter().copied().take_while(affordable)).collect();
    let common = rows_for(choices[choices.len() - 1]);

    let error = |&lags: &usize| Ok(Tuning::new(data, folds, &member(lags), &common)?.best().0);
    let errors: Vec<f64> = choices.iter().map(error).collect::<Result<_, FwfError>>()?;
    let lowest = errors.iter().copied().fold(f64::INFINITY, f64::min);
    let close = errors.iter().position(|&error| is_as_good(error, lowest));
    Ok(choices[close.unwrap_or(0)])
}

/// Whether an error is so close to the lowest that the held-out rows cannot tell them apart.
pub(super) fn is_as_good(error: f64, lowest: f64) -> bool {
    error <= lowest + 0.015 * lowest.abs() + 1e-9
}

/// The ridge penalty on the slopes, and the one on the modes' weights.
#[derive(Clone, Copy)]
pub(super) struct Ridge {
    slopes: f64,
    curves: f64,
}

impl Ridge {
    pub fn of(self, dimensions: &Dimensions) -> Vec<f64> {
        let by_block = [
            (Block::Weights, self.curves),
            (Block::Slopes, self.slopes),
            (Block::Intercepts, PENALTIES[0]),
        ];
        by_block
            .into_iter()
            .flat_map(|(block, penalty)| repeat_n(penalty, dimensions.size(block)))
            .collect()
    }
}

/// The sums that cross-validation needs. Each trial belongs to one stage and one fold, and holds
/// the sums to fit on and then the held-out sums to score on.
pub(super) struct Tuning<'a> {
    trials: Vec<(&'a Dimensions, Moments, Moments)>,
    /// The held-out outputs' sum of squares.
    squares: f64,
}

impl<'a> Tuning<'a> {
    pub fn new(
        data: &Data,
        folds: &Folds,
        member: &'a Member,
        among: &Rows,
    ) -> Result<Self, FwfError> {
        let (mut trials, mut squares) = (Vec::new(), 0.0);
        let stride = member.stages.len().div_ceil(TUNED_STAGES);
        for (index, stage) in member.stages.iter().enumerate().skip(stride / 2).step_by(stride) {
            let rows = member.rows_of(index, data, among);
            let parts = by_part(data, &folds.parts, stage, &rows)?;
            let pairs = running_totals(&parts)?.into_iter().zip(parts.into_iter().skip(1));
            trials.extend(pairs.map(|(fitted, held)| (stage.dimensions(), fitted, held)));
            let held = folds.held_out().iter().map(|held| rows.within(held));
            squares += held
                .map(|rows| readout::target_squares(data, &stage.regressors, &rows))
                .sum::<f64>();
        }
        Ok(Self { trials, squares })
    }

    fn error(&self, ridge: Ridge) -> f64 {
        let explained = self.trials.iter().map(|(dimensions, fitted, held)| {
            fitted.ridge(&ridge.of(dimensions)).map_or(f64::NEG_INFINITY, |w| held.explained(&w))
        });
        self.squares - explained.sum::<f64>()
    }

    /// Returns the held-out sum of squared errors and the penalties that give it. The penalty on
    /// the curves is tuned first, if there are any curves, and then the penalty on the slopes.
    pub fn best(&self) -> (f64, Ridge) {
        let sweep = |ridge: &dyn Fn(f64) -> Ridge| {
            let ridges = PENALTIES.map(ridge).into_par_iter();
            let scored: Vec<_> = ridges.map(|ridge| (self.error(ridge), ridge)).collect();
            let best =
                (0..scored.len()).min_by(|&p, &q| scored[p].0.total_cmp(&scored[q].0)).unwrap_or(0);
            let is_safer = |&index: &usize| {
                PENALTIES[index] <= HARMLESS_PENALTY && is_as_good(scored[index].0, scored[best].0)
            };
            scored[(best..scored.len()).rfind(is_safer).unwrap_or(best)]
        };
        if self.trials.iter().all(|(dimensions, ..)| dimensions.modes == 0) {
            return sweep(&|slopes| Ridge { slopes, curves: slopes });
        }
        let curves = sweep(&|curves| Ridge { slopes: curves.min(1e-3), curves }).1.curves;
        sweep(&|slopes| Ridge { slopes, curves })
    }
}

pub(super) fn by_part(
    data: &Data,
    parts: &[Rows],
    stage: &Stage,
    rows: &Rows,
) -> Result<Vec<Moments>, FwfError> {
    parts.iter().map(|part| stage.moments_of(data, &rows.within(part))).collect()
}

pub(super) fn running_totals(parts: &[Moments]) -> Result<Vec<Moments>, FwfError> {
    let mut totals = parts.to_vec();
    for index in 1..totals.len() {
        let (earlier, later) = totals.split_at_mut(index);
        later[0].merge(&earlier[index - 1])?;
    }
    Ok(totals)
}
