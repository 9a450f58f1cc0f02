//! Exponential smoothing as a filter's memory.
//!
//! A few dozen rows cannot fit a weight for each lag, but they can choose how fast a level, a trend
//! and a season should be forgotten. Each of those is a linear recurrence over the target's changes
//! `d`:
//!
//! ```text
//! season[t] = season_weight · (the mean of d at this place in earlier seasons - the mean at all places)
//! trend[t]  = trend_weight · (the recent mean of d - season) + drift_weight · (its overall mean)
//! level[t]  = -(1 - level_gain) · error[t-1]
//! error[t]  = d[t] - season[t] - trend[t] - level[t]
//! ```
//!
//! The first three are columns of a filter's row, and their sum predicts the next change. Every
//! mean starts as a plain running mean and turns exponential once it has enough values. So there
//! are no initial states to fit, and the memory can start on any row of any series.

pub(crate) mod scans;

use serde::{Deserialize, Serialize};

use crate::linalg::add_scaled;

/// The season, the trend and the level.
pub(crate) const SMOOTHED_COLUMNS: usize = 3;

/// With fewer rows than this, stepping through them is quicker than setting up scans.
const FEWEST_SCANNED_ROWS: usize = 512;

/// How a model's level, trend and season follow a series.
///
/// Each component is a running mean. Its gain is the least weight that a new value gets in that
/// mean, so a gain of 0 never forgets.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Smoothing {
    /// The share of each error that moves the level.
    pub level_gain: f64,
    /// The gain of the recent mean change.
    pub trend_gain: f64,
    /// How much of the recent mean change is expected to go on.
    pub trend_weight: f64,
    /// How much of the overall mean change is expected to go on. If this and `trend_weight` sum to
    /// less than 1, the trend is damped.
    pub drift_weight: f64,
    /// The rows in a season, or 1 for none.
    pub period: usize,
    /// The gain of the mean change at each place in the season.
    pub season_gain: f64,
    /// How much of the seasonal pattern is expected to repeat.
    pub season_weight: f64,
}

impl Smoothing {
    /// The smoothing that only repeats the last target.
    pub(crate) const NONE: Self = Self {
        level_gain: 1.0,
        trend_gain: 0.0,
        trend_weight: 0.0,
        drift_weight: 0.0,
        period: 1,
        season_gain: 0.0,
        season_weight: 0.0,
    };

    /// The first row that has a whole season of changes behind it.
    pub(crate) fn warm_up(&self) -> usize {
        if self.period > 1 { self.period + 1 } else { 1 }
    }

    /// Returns the share of the previous error that the level does not absorb at `row`. The level's
    /// gain starts afresh when the season comes into use, because until then the level had to
    /// follow the season itself.
    pub(crate) fn error_kept(&self, row: usize) -> f64 {
        let rows = if row >= self.warm_up() { row + 1 - self.warm_up() } else { row };
        1.0 - gain(self.level_gain, rows)
    }

    /// Computes the seasonal column. `figure` is the mean change at this row's place in the season,
    /// and `total` is the sum of the figures of all places.
    pub(crate) fn season(&self, row: usize, figure: f64, total: f64) -> f64 {
        let is_known = row >= self.warm_up();
        if is_known { self.season_weight * (figure - total / self.period as f64) } else { 0.0 }
    }

    pub(crate) fn trend(&self, recent: f64, overall: f64) -> f64 {
        self.trend_weight * recent + self.drift_weight * overall
    }
}

/// The share of the newest of `count` values in their mean.
fn gain(least: f64, count: usize) -> f64 {
    least.max(1.0 / count as f64)
}

/// A mean that weighs its first values equally, and becomes an exponential moving average once
/// `1 / count` falls below its gain.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mean {
    pub value: f64,
    pub count: usize,
}

impl Mean {
    fn add(&mut self, value: f64, least_gain: f64) {
        self.count += 1;
        self.value += gain(least_gain, self.count) * (value - self.value);
    }
}

/// The state of a [`Smoothing`] as it moves through a series of standardised targets.
///
/// Each row is [`enter`](Self::enter)ed, and then its `target` is set if that becomes known.
#[derive(Clone, Debug)]
pub(crate) struct Smoother {
    pub smoothing: Smoothing,
    /// The current row, counting from the first known target.
    pub row: usize,
    /// The current row's target, or NaN.
    pub target: f64,
    /// The previous row's target, or its prediction if the target was missing.
    pub previous: f64,
    pub previous_is_measured: bool,
    /// The error of the prediction for the previous row.
    pub error: f64,
    pub recent: Mean,
    pub overall: Mean,
    /// The seasonal figures, which are the mean change at each place in the season. `total` is
    /// their sum.
    pub figures: Vec<Mean>,
    pub total: f64,
}

impl Smoother {
    pub fn new(smoothing: Smoothing) -> Self {
        Self {
            smoothing,
            row: 0,
            target: f64::NAN,
            previous: 0.0,
            previous_is_measured: false,
            error: 0.0,
            recent: Mean::default(),
            overall: Mean::default(),
            figures: vec![Mean::default(); smoothing.period],
            total: 0.0,
        }
    }

    /// The current row's season, trend and level.
    pub fn columns(&self) -> [f64; SMOOTHED_COLUMNS] {
        let Self { smoothing, row, .. } = *self;
        [
            smoothing.season(row, self.figures[row % smoothing.period].value, self.total),
            smoothing.trend(self.recent.value, self.overall.value),
            -smoothing.error_kept(row.max(1)) * self.error,
        ]
    }

    /// Updates the means with the current row, and moves to the next row. If the current target is
    /// missing, its prediction is used.
    pub fn enter(&mut self) {
        let target = std::mem::replace(&mut self.target, f64::NAN);
        let is_measured = !target.is_nan();
        if self.row > 0 {
            let [season, trend, level] = self.columns();
            let predicted = season + trend + level;
            let change = if is_measured { target - self.previous } else { predicted };
            self.error = change - predicted;
            self.previous += change;
            self.recent.add(change - season, self.smoothing.trend_gain);
            self.overall.add(change - season, 0.0);
            if is_measured && self.previous_is_measured {
                let figure = &mut self.figures[self.row % self.smoothing.period];
                self.total -= figure.value;
                figure.add(change, self.smoothing.season_gain);
                self.total += figure.value;
            }
        }
        if is_measured {
            self.previous = target;
        }
        self.previous_is_measured = is_measured;
        self.row += usize::from(is_measured || self.row > 0);
    }

    /// Goes through rows with these targets, and returns their columns one after another.
    pub fn run(&mut self, targets: &[f64]) -> Vec<f64> {
        let mut columns: [Vec<f64>; SMOOTHED_COLUMNS] = Default::default();
        for run in targets.chunk_by(|p, q| !p.is_nan() && !q.is_nan()) {
            // A scan must start after a measured row, and the run's last row must stay current. So
            // the first and last rows of a run are stepped, and only those between are scanned.
            let is_long = run.len() >= FEWEST_SCANNED_ROWS;
            let scanned = if is_long { 1..run.len() - 1 } else { 0..0 };
            for index in (0..scanned.start).chain(scanned.end..run.len()) {
                self.enter();
                if is_long && index == scanned.end {
                    let more = self.scan(&run[scanned.clone()]);
                    columns.iter_mut().zip(more).for_each(|(column, more)| column.extend(more));
                }
                columns.iter_mut().zip(self.columns()).for_each(|(column, new)| column.push(new));
                self.target = run[index];
            }
        }
        columns.concat()
    }

    /// Goes through these targets, and returns the one-step error for each. The error is NaN where
    /// a target is missing.
    pub fn errors(&mut self, targets: &[f64]) -> Vec<f64> {
        let error = |&target: &f64| {
            self.enter();
            self.target = target;
            target - self.previous - self.columns().iter().sum::<f64>()
        };
        targets.iter().map(error).collect()
    }

    /// Returns how much an error of 1 in the next row moves the forecast path, at that row and at
    /// each one after it.
    pub fn impulse_response(&self, rows: usize) -> Vec<f64> {
        let path = |error: f64| {
            let mut smoother = self.clone();
            let next = |row: usize| {
                smoother.enter();
                let predicted = smoother.previous + smoother.columns().iter().sum::<f64>();
                smoother.target = if row == 0 { predicted + error } else { predicted };
                smoother.target
            };
            (0..rows).map(next).collect::<Vec<f64>>()
        };
        let mut response = path(1.0);
        add_scaled(&mut response, &path(0.0), -1.0);
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scans_give_the_columns_of_single_steps() {
        for period in [1, 7, 700] {
            let smoothing = Smoothing {
                level_gain: 0.1,
                trend_gain: 0.3,
                trend_weight: 0.6,
                drift_weight: 0.2,
                period,
                season_gain: 0.25,
                season_weight: 0.9,
            };
            let mut targets: Vec<f64> = (0..3000).map(|t| f64::from(t * t % 101).sqrt()).collect();
            [0, 1, 900, 901, 1000, 2200].into_iter().for_each(|row| targets[row] = f64::NAN);
            let scanned = Smoother::new(smoothing).run(&targets);
            let mut stepper = Smoother::new(smoothing);
            for (row, &target) in targets.iter().enumerate() {
                for (column, stepped) in stepper.run(&[target]).into_iter().enumerate() {
                    let found = scanned[column * targets.len() + row];
                    assert!((found - stepped).abs() < 1e-11, "{period}, {row}: {found}, {stepped}");
                }
            }
        }
    }
}
