//! How wide the bands are at each lead.
//!
//! Held-out errors show the width without any assumptions. But a short series has few of them, and
//! no series has many at long leads. A smoothing implies how errors accumulate with the lead, so
//! its estimate takes over as the held-out errors run out.

use super::{backtest::Backtest, scoring::ScoredCandidate, search::Search, stacking::blend};
use crate::{
    Smoothing,
    forecaster::{Bands, Quantiles, quantiles},
    linalg::mean,
    model::Smoother,
    series::TARGET,
};

/// Bands are measured this far ahead even for a shorter horizon, if the held-out rows allow.
const BAND_LEADS: usize = 48;

/// The errors of real series come in calm and rough spells, and the model was chosen to make the
/// held-out ones small. So the held-out rows are cut into periods, and the roughest sets the band.
const PERIODS: usize = 3;

/// A smoothing's errors are taken from this many of the latest rows, or from a few seasons.
const SMOOTHED_ROWS: usize = 1000;

/// The growth of a smoothing's errors is worked out up to this lead.
const LONGEST_GROWTH: usize = 2048;

/// The smoothing's estimate for a lead counts as a number of independent held-out errors. That
/// number is `PRIOR_COUNT_AS_MODEL` if the smoothing is the whole stack, and
/// `PRIOR_COUNT_AS_OUTSIDER` if it has no weight there.
const PRIOR_COUNT_AS_MODEL: f64 = 100.0;
const PRIOR_COUNT_AS_OUTSIDER: f64 = 3.0;

/// The observed error quantiles are blended with those of normal errors, which count as this many
/// observations.
const NORMAL_PRIOR_COUNT: f64 = 100.0;

/// The degrees of freedom that a smoothing's errors lose, because its settings were chosen on those
/// errors.
const FITTED_SETTINGS: f64 = 2.0;

/// A trend that has held for `n` rows ends within the next `h` with a chance of about
/// `h / (n + h)`. So the errors get an extra part: `TREND_DOUBT` times that chance times the
/// trend's rise. The extra part is at most `MOST_DOUBT` times the size of the errors without it.
const TREND_DOUBT: f64 = 2.5;
const MOST_DOUBT: f64 = 2.0;

/// The smoothing's settings may be wrong too. So with the same chance, the errors are larger by the
/// share `min(DOUBTFUL_ROWS / n, 0.5)`.
const DOUBTFUL_ROWS: f64 = 8.0;

/// The quantiles of the absolute value of a standard normal error, at each level that bands keep.
/// The last level, 1, is taken as 0.9999.
const NORMAL: Quantiles = [
    0.0, 0.1257, 0.3186, 0.5244, 0.6745, 0.8416, 1.0364, 1.2816, 1.4395, 1.6449, 1.7805, 1.96,
    2.2414, 2.5758, 3.2905, 3.8906,
];

impl Search<'_> {
    pub fn bands(&self, chosen: &[(f64, &ScoredCandidate)]) -> Bands {
        let held = self.folds.held_rows();
        let errors = |leads| {
            let backtest = Backtest::new(self.data, &self.folds, leads);
            let errors_of = |entry: &ScoredCandidate| match leads == self.backtest.leads {
                true => entry.errors.clone(),
                false => backtest.errors(&entry.candidate.by_fold),
            };
            HeldErrors {
                errors: blend(chosen.iter().map(|(weight, entry)| (*weight, errors_of(entry)))),
                leads,
                held,
            }
        };
        let leads = self.backtest.leads.max(BAND_LEADS.min(held / 8));
        let smoothed = chosen.iter().filter(|(_, entry)| entry.is_smoothing());
        let share: f64 = smoothed.map(|(weight, _)| weight).sum();
        if let Some(smoothing) =
            self.prepared.smoothing.filter(|_| self.patterns.is_nonstationary || share > 0.5)
        {
            return ErrorModel::new(self, smoothing, 2 * leads).bands(&errors(leads), share);
        }
        let run = self.folds.longest_run().max(leads);
        let (near, far) = rayon::join(|| errors(leads), || errors(run));
        let measured = |(first, last)| Some((last, near.quantiles(first, last)?));
        let by_lead = pooled_leads(leads).filter_map(measured).collect();
        Bands { by_lead, far: far.quantiles(run.div_ceil(2), run), growth: Vec::new() }
    }
}

/// Groups the leads, and returns the first and last of each group. Groups widen at later leads,
/// where neighbours differ little.
fn pooled_leads(leads: usize) -> impl Iterator<Item = (usize, usize)> {
    let from = move |first: usize| (first <= leads).then(|| (first, leads.min(first + first / 8)));
    std::iter::successors(from(1), move |&(_, last)| from(last + 1))
}

/// The errors of a backtest over `held` rows, laid out as `[origins, leads]`.
struct HeldErrors {
    errors: Vec<f64>,
    leads: usize,
    held: usize,
}

impl HeldErrors {
    /// Estimates the number of independent errors at a lead. Forecasts that overlap share their
    /// errors.
    fn independent(&self, lead: usize) -> f64 {
        self.held as f64 / lead as f64
    }

    fn quantiles(&self, first: usize, last: usize) -> Option<Quantiles> {
        let Self { errors, leads, .. } = self;
        let periods = errors.chunks((errors.len() / leads).div_ceil(PERIODS).max(1) * leads);
        let of_period = |errors: &[f64]| {
            quantiles(errors.chunks(*leads).flat_map(|run| &run[first - 1..last]).copied())
        };
        let widest =
            periods.filter_map(of_period).reduce(|p, q| std::array::from_fn(|i| p[i].max(q[i])))?;
        // Few independent errors understate the spread.
        Some(widest.map(|size| size * (1.0 + 1.0 / self.independent(last).max(1.0))))
    }
}

/// The distribution of errors that a smoothing implies at each lead.
struct ErrorModel {
    one_step: Quantiles,
    /// The size of the errors at each lead from 1 on, as a multiple of `one_step`.
    growth: Vec<f64>,
}

impl ErrorModel {
    fn new(search: &Search, smoothing: Smoothing, least_leads: usize) -> Self {
        let targets = search.data.sample(TARGET, SMOOTHED_ROWS.max(4 * smoothing.period));
        let mut smoother = Smoother::new(smoothing);
        // The first change comes before any trend is known, so its error counts only if there are
        // few.
        let first = smoothing.warm_up().max(if targets.len() > 4 { 2 } else { 1 });
        let mut errors = smoother.errors(&targets).split_off(first.min(targets.len()));
        errors.retain(|error| !error.is_nan());

        let count = errors.len() as f64;
        let freedom = (count - FITTED_SETTINGS).max(2.0);
        let square =
            if errors.is_empty() { 1.0 } else { mean(errors.iter().map(|error| error * error)) };
        let deviation = (square * (1.0 + FITTED_SETTINGS / freedom)).sqrt();
        let expected = NORMAL.map(|normal| deviation * student(normal, freedom));
        let seen = quantiles(errors.into_iter()).unwrap_or(expected);
        let one_step = interpolated(&seen, &expected, count / (count + NORMAL_PRIOR_COUNT));

        // The trend is measured in standard deviations per row. The part that chance alone would
        // give is subtracted, because it is no real trend that could end.
        let ([_, trend, _], mut variance) = (smoother.columns(), 0.0);
        let trend = ((trend / deviation).powi(2) - 1.0 / targets.len() as f64)
            .max(0.0)
            .sqrt()
            .min(f64::MAX);
        let response = smoother.impulse_response(LONGEST_GROWTH.max(least_leads));
        let growth = response.into_iter().enumerate().map(|(earlier, response)| {
            variance += response * response;
            let chance = earlier as f64 / (earlier + targets.len()) as f64;
            let lost = TREND_DOUBT * chance * earlier as f64 * trend;
            variance.sqrt().hypot(lost.min(MOST_DOUBT * variance.sqrt()))
                * (1.0 + chance * (DOUBTFUL_ROWS / targets.len() as f64).min(0.5))
        });
        Self { one_step, growth: growth.collect() }
    }

    /// Blends a stack's held-out errors with this model's, to give the bands. `share` is the
    /// smoothing's weight in the stack.
    fn bands(&self, held: &HeldErrors, share: f64) -> Bands {
        let first = held
            .quantiles(1, 1)
            .map_or(self.one_step, |measured| interpolated(&self.one_step, &measured, share));
        let prior_count =
            PRIOR_COUNT_AS_OUTSIDER + share * (PRIOR_COUNT_AS_MODEL - PRIOR_COUNT_AS_OUTSIDER);
        let blended = |(from, lead): (usize, usize)| {
            let expected = first.map(|size| size * self.growth[lead - 1]);
            let trust = held.independent(lead) / (held.independent(lead) + prior_count);
            (
                lead,
                held.quantiles(from, lead)
                    .map_or(expected, |measured| interpolated(&measured, &expected, trust)),
            )
        };
        let doublings = (1..).map_while(|power| self.growth.get((held.leads << power) - 1));
        let growth = doublings.map(|growth| growth / self.growth[held.leads - 1]).collect();
        Bands { by_lead: pooled_leads(held.leads).map(blended).collect(), far: None, growth }
    }
}

/// Approximates the quantile of Student's t at the same level as a normal quantile. For two degrees
/// of freedom it is within a tenth at the 90% level, and for more it is far closer.
fn student(normal: f64, freedom: f64) -> f64 {
    (freedom * (normal * normal / (freedom - 0.5)).exp_m1()).sqrt()
}

/// Interpolates between two sets of quantiles, giving `one` this share.
fn interpolated(one: &Quantiles, other: &Quantiles, share: f64) -> Quantiles {
    std::array::from_fn(|level| share * one[level] + (1.0 - share) * other[level])
}
