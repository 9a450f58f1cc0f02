//! How wide the bands are at each lead.
//!
//! Held-out errors tell that without assuming anything, but a short series has few, and no series
//! has many at long leads. A smoothing is a model of how errors add up, so it takes over as they
//! run out.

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

/// A smoothing's view of a lead counts as this many independent errors if it is the whole model,
/// and as this many if it is no part of it.
const PRIOR_COUNT_AS_MODEL: f64 = 100.0;
const PRIOR_COUNT_AS_OUTSIDER: f64 = 3.0;

/// The shape of the errors is taken to be normal until about this many show otherwise.
const NORMAL_PRIOR_COUNT: f64 = 100.0;

/// A smoothing's own errors are this many fewer than they seem, as it was chosen on them.
const FITTED_SETTINGS: f64 = 2.0;

/// A trend that has held for `n` rows ends within the next `h` with a chance of about
/// `h / (n + h)`. The errors allow for losing that share of its rise, times this, but at most for
/// this many times their size.
const TREND_DOUBT: f64 = 2.5;
const MOST_DOUBT: f64 = 2.0;

/// The smoothing's own settings may be wrong too. With the same chance, the errors are larger by
/// this number over that of the rows, or at most by half.
const DOUBTFUL_ROWS: f64 = 8.0;

/// The size of a normal error at each level that bands keep, with 0.9999 for the last.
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

/// The first and last of each group of leads. Later ones are pooled, as neighbours differ little
/// there.
fn pooled_leads(leads: usize) -> impl Iterator<Item = (usize, usize)> {
    let from = move |first: usize| (first <= leads).then(|| (first, leads.min(first + first / 8)));
    std::iter::successors(from(1), move |&(_, last)| from(last + 1))
}

/// Those of a backtest over `held` rows.
struct HeldErrors {
    errors: Vec<f64>,
    leads: usize,
    held: usize,
}

impl HeldErrors {
    /// Forecasts that overlap share their errors.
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

/// The errors that a smoothing expects of itself.
struct ErrorModel {
    one_step: Quantiles,
    /// How many times as large they are at each lead, from 1 on.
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

        // In deviations for each row. What chance alone would give is no trend that could end.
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

    /// Bands for a stack with these errors, in which the smoothing has this share.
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

/// Student's quantile at the level of a normal one: within a tenth at 90% for two degrees of
/// freedom, and far closer for more.
fn student(normal: f64, freedom: f64) -> f64 {
    (freedom * (normal * normal / (freedom - 0.5)).exp_m1()).sqrt()
}

/// With this share of the first.
fn interpolated(one: &Quantiles, other: &Quantiles, share: f64) -> Quantiles {
    std::array::from_fn(|level| share * one[level] + (1.0 - share) * other[level])
}
