//! Chooses the transform of the target, together with the smoothing that suits it.
//!
//! Each transform gets its own best smoothing, and the transform with the most evidence wins. The
//! evidence is corrected by the transform's Jacobian, so that all are compared in the target's own
//! units.

use super::smoothing_grid::{Posterior, SmoothingGrid};
use crate::{
    FwfError, Smoothing, Transform,
    data::{Data, Scale},
    linalg::mean,
    model::Smoother,
    patterns::Patterns,
    series::TARGET,
};

/// Smoothings are tried on the latest rows: this many, or enough for a few of the longest season.
const TRIED_ROWS: usize = 1000;
const TRIED_SEASONS: usize = 6;
const LONGEST_PERIOD: usize = 2100;

/// With no times to go by, a short series may still be of quarters, days or months.
const USUAL_PERIODS: [usize; 3] = [4, 7, 12];

/// The least level gain after a level shift. A series that has shifted once may do so again, so its
/// level must be quick enough to follow.
const LEAST_GAIN_AFTER_A_SHIFT: f64 = 0.2;

/// A transform is tried only with at least this many values. Fewer cannot show whether effects add
/// or multiply, nor tell growth from the start of an S-curve.
const FEWEST_TRANSFORMED_ROWS: usize = 12;

/// The prior log odds in favour of leaving the target untransformed.
const IDENTITY_LOG_ODDS: f64 = 1.2;

/// A logarithm's knee lies this many times below the lowest value.
const KNEE_RATIO: f64 = 8.0;

/// A square root is tried if at most this share of the values are zero. With more zeros, its
/// predictions fall far below the mean.
const MOST_ZEROS: f64 = 0.02;

/// From `LONG_SERIES` rows on, or with inputs, models other than a smoothing are likely to be
/// chosen, and a transform could spoil what they see. A transform then needs two things: the
/// smoothing must explain half of the variance, and the evidence must be higher by `CLEAR_EVIDENCE`
/// for each row.
const LONG_SERIES: usize = 200;
const CLEAR_EVIDENCE: f64 = 0.005;

/// The smoothing that suits the untransformed target, and the settings under which it was chosen.
pub(super) struct SmoothingChoice {
    rows: usize,
    period: usize,
    least_level_gain: f64,
    posterior: Posterior,
}

impl SmoothingChoice {
    /// Chooses a period and a smoothing for the untransformed target.
    pub fn new(data: &Data, patterns: &Patterns, has_shifted: bool) -> Self {
        let known = data.sampled_rows(TARGET, usize::MAX).rows.len();
        let periods = patterns.seasons.iter().chain(&patterns.cycles).copied();
        let mut likely: Vec<usize> = periods.filter(|&period| period <= LONGEST_PERIOD).collect();
        // A second cycle is worth its cost only once it has come round again.
        let shortest = likely.iter().copied().min();
        likely.retain(|&period| Some(period) == shortest || 2 * period < known);
        let guesses = if likely.is_empty() && patterns.rows_per_day == 0.0 {
            &USUAL_PERIODS[..]
        } else {
            &[]
        };

        let rows = TRIED_ROWS.max(TRIED_SEASONS * likely.iter().max().unwrap_or(&1));
        let least_level_gain = if has_shifted { LEAST_GAIN_AFTER_A_SHIFT } else { 0.0 };
        let targets = data.sample(TARGET, rows);
        let grid = SmoothingGrid { targets: &targets, is_logarithmic: false, least_level_gain };
        if grid.scored_rows(1).next().is_none() || patterns.has_stalled {
            let posterior = Posterior { smoothing: Smoothing::NONE, evidence: 0.0 };
            return Self { rows, period: 1, least_level_gain, posterior };
        }
        let period = grid.period(&likely, guesses);
        Self { rows, period, least_level_gain, posterior: grid.posterior(period) }
    }

    pub fn smoothing(&self) -> Smoothing {
        self.posterior.smoothing
    }

    /// Returns the transform with the most evidence, with its smoothing and its data. Returns
    /// `None` if the target is best left as it is. `plain` is the untransformed data, and
    /// `transformed` makes the data for a transform.
    pub fn transformed<'a>(
        &self,
        plain: &Data,
        transforms: Vec<Transform>,
        transformed: impl Fn(Transform) -> Result<Data<'a>, FwfError>,
    ) -> Result<Option<(Transform, Smoothing, Data<'a>)>, FwfError> {
        if self.smoothing() == Smoothing::NONE {
            return Ok(None);
        }
        let targets = plain.sample(TARGET, self.rows);
        let grid = self.grid(&targets, Transform::Identity);
        let log_jacobian = self.log_jacobian(&grid, plain.scales[TARGET], Transform::Identity);
        let mut most = self.posterior.evidence + log_jacobian + IDENTITY_LOG_ODDS;
        if targets.len() >= LONG_SERIES || plain.has_inputs() {
            let errors = Smoother::new(self.smoothing()).errors(&targets);
            if mean(grid.scored_rows(self.period).map(|row| errors[row].powi(2))) > 0.5 {
                return Ok(None);
            }
            most += CLEAR_EVIDENCE * targets.len() as f64;
        }
        let mut best = None;
        for transform in transforms {
            let data = transformed(transform)?;
            let targets = data.sample(TARGET, self.rows);
            let grid = self.grid(&targets, transform);
            let Posterior { smoothing, evidence } = grid.posterior(self.period);
            let evidence = evidence + self.log_jacobian(&grid, data.scales[TARGET], transform);
            if evidence > most {
                (most, best) = (evidence, Some((transform, smoothing, data)));
            }
        }
        Ok(best)
    }

    fn grid<'a>(&self, targets: &'a [f64], transform: Transform) -> SmoothingGrid<'a> {
        let is_logarithmic = matches!(transform, Transform::Log { .. });
        SmoothingGrid { targets, is_logarithmic, least_level_gain: self.least_level_gain }
    }

    /// Returns the log-Jacobian term. Adding it turns the evidence for the standardised,
    /// transformed targets into evidence for the raw targets.
    fn log_jacobian(&self, grid: &SmoothingGrid, scale: Scale, transform: Transform) -> f64 {
        // The inverse of a square root has a derivative of 0 at zero. Without a lower bound, one
        // zero target would decide the whole comparison.
        let least = transform.inverse_derivative(scale.mean) / 10.0;
        let at = |row: usize| transform.inverse_derivative(scale.restore(grid.targets[row]));
        let at = |row| if transform == Transform::Root { at(row).max(least) } else { at(row) };
        let logs = grid.scored_rows(self.period).map(|row| at(row).ln() + scale.deviation.ln());
        grid.tempered(self.period, mean(logs))
    }
}

/// Estimates a smoothing again on `data` without its last `rows`. It uses the period of `chosen`,
/// if enough rows remain for that.
pub(super) fn reestimate_smoothing(
    data: &Data,
    transform: Transform,
    chosen: Smoothing,
    rows: usize,
) -> Smoothing {
    let mut targets = data.sample(TARGET, TRIED_ROWS.max(TRIED_SEASONS * chosen.period));
    targets.truncate(targets.len().saturating_sub(rows));
    let is_logarithmic = matches!(transform, Transform::Log { .. });
    let grid = SmoothingGrid { targets: &targets, is_logarithmic, least_level_gain: 0.0 };
    let period =
        [chosen.period, 1].into_iter().find(|&period| grid.scored_rows(period).next().is_some());
    period.map_or(chosen, |period| grid.posterior(period).smoothing)
}

/// Lists the transforms that are worth trying on a target with these values.
pub(super) fn transforms(values: impl Iterator<Item = f64>) -> Vec<Transform> {
    let (mut count, mut zeros, mut lowest, mut highest) = (0, 0, f64::INFINITY, 0.0f64);
    for value in values.filter(|value| !value.is_nan()) {
        (count, zeros) = (count + 1, zeros + usize::from(value == 0.0));
        (lowest, highest) = (lowest.min(value), highest.max(value));
    }
    if count < FEWEST_TRANSFORMED_ROWS || lowest < 0.0 || lowest == highest {
        return Vec::new();
    }
    let knee = lowest / KNEE_RATIO;
    let root = (zeros as f64 <= MOST_ZEROS * count as f64).then_some(Transform::Root);
    let log = (knee.is_normal() && highest / knee < 1e100).then_some(Transform::Log { knee });
    root.into_iter().chain(log).collect()
}
