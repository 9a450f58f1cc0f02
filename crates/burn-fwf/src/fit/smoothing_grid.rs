//! Estimates a smoothing's settings as their posterior mean over a grid.
//!
//! The single best setting for a few dozen rows mostly follows their noise. So every point of a
//! grid is run through the series, each as one lane of the same scans. The points are then
//! averaged, weighted by their prior and by how well they predicted each next row. The priors were
//! chosen on the last training rows of the M3 competition.

use crate::{
    Smoothing,
    linalg::mean,
    model::{Mean, scans},
};

/// The log likelihood is multiplied by this. The errors of real series are neither normal nor
/// independent, so the full likelihood would be overconfident.
const TEMPERING: f64 = 0.5;

/// A mean squared error this small, in standardised units, is rounding.
const EXACT: f64 = 1e-22;

/// A season is tried only if at least this many known rows follow its first period.
const FEWEST_SCORED_ROWS: usize = 3;

/// A season with less weight than this is dropped.
const LEAST_SEASON_WEIGHT: f64 = 0.2;

/// The log of the odds against a season that neither the times nor the autocorrelation suggest.
const GUESS_PENALTY: f64 = 2.0;

/// Each level gain, with the log of its prior.
const LEVELS: [(f64, f64); 8] = [
    (0.02, 0.0),
    (0.1, 0.0),
    (0.2, 0.0),
    (0.35, 0.0),
    (0.5, 0.0),
    (0.7, 0.0),
    (0.85, 0.0),
    (1.0, 0.7),
];

/// Each season's weight and gain, with the log of its prior. The first is no season.
const SEASONS: [(f64, f64, f64); 7] = [
    (0.0, 0.0, 1.5),
    (0.5, 0.0, 0.0),
    (0.75, 0.0, 0.0),
    (1.0, 0.0, 0.0),
    (0.9, 0.25, 0.0),
    (1.0, 0.25, 0.0),
    (1.0, 0.5, 0.0),
];

/// Each entry holds a trend's gain, weight and drift weight, and then two log priors. The first
/// prior is for an ordinary target and the second for a logarithm. Under a logarithm a recent trend
/// compounds, and runs away unless it is well damped.
const TRENDS: [([f64; 3], [f64; 2]); 9] = [
    ([0.0, 0.0, 0.0], [1.0, 1.0]),
    ([0.0, 0.0, 0.5], [1.3, 2.0]),
    ([0.0, 0.0, 0.8], [0.0, 0.5]),
    ([0.0, 0.0, 1.0], [0.5, -1.0]),
    ([0.1, 1.0, 0.0], [0.0, NEVER]),
    ([0.3, 0.6, 0.2], [-1.0, NEVER]),
    ([0.6, 0.6, 0.2], [1.8, -1.0]),
    ([0.6, 0.9, 0.0], [-1.7, NEVER]),
    ([0.9, 0.8, 0.0], [-1.0, -0.5]),
];

const NEVER: f64 = f64::NEG_INFINITY;

/// The grid of smoothings, applied to one series.
pub(super) struct SmoothingGrid<'a> {
    /// The standardised targets. The first one must be known.
    pub targets: &'a [f64],
    /// Whether the targets are logarithms.
    pub is_logarithmic: bool,
    pub least_level_gain: f64,
}

pub(super) struct Posterior {
    pub smoothing: Smoothing,
    /// The log of the tempered likelihood, averaged over the prior.
    pub evidence: f64,
}

impl SmoothingGrid<'_> {
    /// Returns the period with the most evidence among the `likely` ones and the `guesses`, or 1
    /// for no season.
    pub fn period(&self, likely: &[usize], guesses: &[usize]) -> usize {
        let penalised = guesses.iter().map(|&period| (period, GUESS_PENALTY));
        let mut periods: Vec<_> =
            likely.iter().map(|&period| (period, 0.0)).chain(penalised).collect();
        periods.sort_by_key(|&(period, _)| period);
        periods.dedup_by_key(|&mut (period, _)| period);
        periods.retain(|&(period, _)| self.scored_rows(period).count() >= FEWEST_SCORED_ROWS);
        let mut best = 1;
        for (period, penalty) in periods {
            // The grid of every period includes a point with no season. So the first likely period
            // is accepted without any evidence.
            let evidence = |tried| self.posterior_on_rows_of(tried, period).evidence;
            let is_free = best == 1 && penalty == 0.0;
            if is_free || evidence(period) - penalty > evidence(best) {
                best = period;
            }
        }
        best
    }

    pub fn posterior(&self, period: usize) -> Posterior {
        self.posterior_on_rows_of(period, period)
    }

    /// The known rows that have a whole period of changes behind them.
    pub fn scored_rows(&self, period: usize) -> impl Iterator<Item = usize> + Clone {
        (period + 1..self.targets.len()).filter(|&row| !self.targets[row].is_nan())
    }

    /// Returns a transform's log-Jacobian term, tempered as the likelihood is.
    /// `mean_log_derivative` is the mean log derivative of the inverse transform over the scored
    /// rows.
    pub fn tempered(&self, period: usize, mean_log_derivative: f64) -> f64 {
        -TEMPERING * self.scored_rows(period).count() as f64 * mean_log_derivative
    }

    /// Computes the posterior for this period. It scores only the rows that the `longest` period
    /// could score, so that two periods can be compared on the same rows.
    fn posterior_on_rows_of(&self, period: usize, longest: usize) -> Posterior {
        let scored: Vec<usize> = self.scored_rows(longest).collect();
        let seasons = if period > 1 { &SEASONS[..] } else { &SEASONS[..1] };
        let mut grid = Vec::new();
        for &(season_weight, season_gain, prior) in seasons {
            let period = if season_weight > 0.0 { period } else { 1 };
            let season = Smoothing { period, season_gain, season_weight, ..Smoothing::NONE };
            self.try_season(season, prior, &scored, &mut grid);
        }
        let evidence = log_sum_exp(grid.iter().map(|point| point.prior + point.likelihood));
        let weight = |point: &GridPoint| (point.prior + point.likelihood - evidence).exp();
        let average = |of: &dyn Fn(&Smoothing) -> f64| -> f64 {
            grid.iter().map(|point| weight(point) * of(&point.smoothing)).sum::<f64>().min(1.0)
        };
        // A gain matters only as far as its component is used, so each gain is averaged with its
        // component's weight.
        let (trend_weight, season_weight) =
            (average(&|setting| setting.trend_weight), average(&|setting| setting.season_weight));
        let mut smoothing = Smoothing {
            level_gain: average(&|setting| setting.level_gain),
            trend_gain: average(&|setting| setting.trend_weight * setting.trend_gain)
                / trend_weight.max(1e-9),
            trend_weight,
            drift_weight: average(&|setting| setting.drift_weight),
            ..Smoothing::NONE
        };
        if season_weight >= LEAST_SEASON_WEIGHT {
            let season_gain =
                average(&|setting| setting.season_weight * setting.season_gain) / season_weight;
            smoothing = Smoothing { period, season_gain, season_weight, ..smoothing };
        }
        Posterior {
            smoothing,
            evidence: evidence - log_sum_exp(grid.iter().map(|point| point.prior)),
        }
    }

    /// Adds a point to the grid for each level and each trend with this season.
    ///
    /// At a missing target the means here stay as they are, and the error accumulates. A fitted
    /// smoother instead adds its prediction to the means, but the two differ little.
    fn try_season(
        &self,
        season: Smoothing,
        prior: f64,
        scored: &[usize],
        grid: &mut Vec<GridPoint>,
    ) {
        let (targets, rows) = (self.targets, self.targets.len() - 1);
        let changes = scans::differences(&targets[1..], targets.iter().copied());
        let figures = &mut vec![Mean::default(); season.period];
        let seasonal = scans::seasons(&season, 1, &changes, (figures, &mut 0.0));
        let adjusted = scans::differences(&changes, seasonal.iter().copied());
        let means = |gain| scans::means_before(&adjusted, gain, &mut [Mean::default()]);
        let (overall, steps) = (means(0.0), steps(targets));

        let (mut trends, mut unexplained) = (Vec::new(), Vec::new());
        for ([trend_gain, trend_weight, drift_weight], priors) in TRENDS {
            let component_prior = priors[usize::from(self.is_logarithmic)];
            if component_prior == NEVER {
                continue;
            }
            let smoothing = Smoothing { trend_gain, trend_weight, drift_weight, ..season };
            let recent = if trend_weight > 0.0 { &means(trend_gain) } else { &overall };
            let trend = |row: usize| smoothing.trend(recent[row], overall[row]);
            unexplained.extend((0..rows).map(|row| steps[row] - seasonal[row] - trend(row)));
            trends.push((smoothing, prior + component_prior));
        }

        let (mut settings, mut kept) = (Vec::new(), Vec::new());
        for (level_gain, component_prior) in
            LEVELS.into_iter().filter(|level| level.0 >= self.least_level_gain)
        {
            let level = Smoothing { level_gain, ..season };
            let kept_after =
                |row: usize| if targets[row].is_nan() { 1.0 } else { level.error_kept(row + 1) };
            kept.extend((0..rows).map(kept_after));
            let with_level =
                |&(trend, prior)| (Smoothing { level_gain, ..trend }, prior + component_prior);
            settings.extend(trends.iter().map(with_level));
        }

        let errors = scans::errors(kept, unexplained, rows, 0.0);
        for ((smoothing, prior), errors) in settings.into_iter().zip(errors.chunks_exact(rows)) {
            let square = mean(scored.iter().map(|row| errors[row - 1].powi(2))).max(EXACT);
            let likelihood = -TEMPERING * scored.len() as f64 * square.ln() / 2.0;
            grid.push(GridPoint { smoothing, prior, likelihood });
        }
    }
}

/// A setting, and the logs of its prior and of its tempered likelihood.
struct GridPoint {
    smoothing: Smoothing,
    prior: f64,
    likelihood: f64,
}

/// Each row's change from the last known target, or 0 where it is missing.
fn steps(targets: &[f64]) -> Vec<f64> {
    let mut last = targets[0];
    let step = |&target: &f64| {
        if target.is_nan() { 0.0 } else { target - std::mem::replace(&mut last, target) }
    };
    targets[1..].iter().map(step).collect()
}

fn log_sum_exp(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    largest + logs.map(|log| (log - largest).exp()).sum::<f64>().ln()
}
