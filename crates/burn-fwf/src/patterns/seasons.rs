//! Seasons, from the autocorrelation.

use rayon::prelude::*;

use crate::linalg::{dot, mean};

const LONGEST_SEASON: usize = 2100;

/// The autocorrelation at each lag. `noise` is the standard error of each estimate.
pub(super) struct Autocorrelation {
    pub by_lag: Vec<f64>,
    noise: f64,
}

impl Autocorrelation {
    /// Estimates the correlation at each lag from the pairs of values that are both known.
    pub fn of(mut values: Vec<f64>) -> Self {
        let known: Vec<f64> = values.iter().map(|value| f64::from(!value.is_nan())).collect();
        let (rows, mean) = (values.len(), mean(values.iter().copied()));
        let known_share = dot(&known, &known) / rows as f64;
        values
            .iter_mut()
            .for_each(|value| *value = if value.is_nan() { 0.0 } else { *value - mean });
        let pairs = |lag: usize| match known_share < 1.0 {
            true => dot(&known, &known[lag..]).max(1.0),
            false => (rows - lag) as f64,
        };
        let covariance = |lag: usize| dot(&values, &values[lag..]) / pairs(lag);
        let (variance, lags) = (covariance(0), 0..LONGEST_SEASON.min((rows + 1) / 3));
        let by_lag = lags.into_par_iter().with_min_len(64).map(|lag| covariance(lag) / variance);
        Self { by_lag: by_lag.collect(), noise: 1.0 / (known_share * (rows as f64).sqrt()) }
    }

    /// Finds at most two seasonal periods, of which the second is a multiple of the first. `cycles`
    /// are the calendar's periods, in rows.
    pub fn seasons(&self, cycles: &[usize]) -> Option<Vec<usize>> {
        let (correlations, noise) = (&self.by_lag, self.noise);
        // Differencing noise correlates its neighbours, which makes every estimate less certain.
        let noise = noise * (1.0 + 2.0 * correlations.get(1)?.min(0.0).powi(2)).sqrt();
        let rise = |from: usize, lag: usize| {
            correlations
                .get(from..=lag)
                .map(|run| run[lag - from] - run.iter().copied().fold(1.0, f64::min))
        };
        // A peak is the highest point within half a period, and stands well above the dip before
        // it. The correlation must rise in the same way again one period later.
        let is_peak = |&lag: &usize| {
            // Among more lags, chance gives higher peaks.
            let least = ((2.5 + 0.5 * (lag as f64).ln()) * noise).max(0.2);
            let (height, near) = (correlations[lag], lag / 2 + 1..(lag + lag / 2).max(lag + 2));
            height > least
                && rise(1, lag).is_some_and(|rise| rise > least)
                && rise(lag, 2 * lag).is_none_or(|rise| rise > least)
                && correlations.iter().take(near.end).skip(near.start).all(|&other| other <= height)
        };
        let peaks: Vec<usize> = (2..correlations.len().saturating_sub(1)).filter(is_peak).collect();
        let highest = peaks.iter().map(|&lag| correlations[lag]).reduce(f64::max)?;
        let found = peaks.into_iter().find(|&lag| correlations[lag] >= 0.7 * highest)?;

        // The position of a broad peak is uncertain, so a nearby period of the calendar is
        // preferred to it.
        let is_close = |&cycle: &usize| {
            let distance = (cycle as f64 / found as f64 - 1.0).abs();
            let is_as_high = correlations
                .get(cycle)
                .is_some_and(|height| height + 2.0 * noise > correlations[found]);
            distance < 0.08 || distance < 0.2 && is_as_high
        };
        let first = cycles.iter().copied().find(is_close).unwrap_or(found);

        let prominence = |multiple: usize| {
            let at = |multiple: usize| correlations.get(multiple * first).copied();
            Some((multiple, at(multiple)? - at(multiple - 1)?.max(at(multiple + 1)?)))
        };
        let second = (2..=12).filter_map(prominence).find(|(_, rise)| *rise > 0.01 + noise);
        Some([first].into_iter().chain(second.map(|(multiple, _)| multiple * first)).collect())
    }
}
