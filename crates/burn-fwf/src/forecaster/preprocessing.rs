//! What is done to a target before the members read it, and to their predictions afterwards.

use super::{Forecaster, Limits, Prediction};
use crate::{
    Anomaly, FwfError, Series, Transform,
    anomaly::{Repaired, Screen, repair},
    data::Data,
    linalg::mean,
    series::{Recording, TARGET},
};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Preprocessing {
    pub transform: Transform,
    /// The screen for anomalies, or `None` if every value is taken as it is.
    pub screen: Option<Screen>,
    pub limits: Limits,
}

impl Preprocessing {
    pub fn anomalies(&self, recordings: &[Recording]) -> Vec<Anomaly> {
        self.screen.map(|screen| screen.anomalies_of_all(recordings)).unwrap_or_default()
    }

    pub fn repair<'a>(&self, given: &Recording<'a>, anomalies: &[Anomaly]) -> Repaired<'a> {
        repair(given, self.transform, anomalies, self.screen.map_or(1, |screen| screen.period))
    }

    /// Shows the limits each given target that was not set aside as an outlier.
    pub fn observe(&mut self, given: &Recording, repaired: &Recording) {
        let pairs = given.target().iter().zip(repaired.target());
        pairs
            .filter(|(_, kept)| !kept.is_nan())
            .for_each(|(&target, _)| self.limits.observe(target));
    }
}

impl Forecaster {
    /// The outliers and shifts in the last recording, updates included. Each has 0 as its
    /// `recording`, and its `row` counts from the start of [`fitted_rows`](Self::fitted_rows).
    pub fn anomalies(&self) -> &[Anomaly] {
        &self.origin.anomalies
    }

    /// Returns the anomalies that [`forecast_after`](Self::forecast_after) would find in a series.
    pub fn anomalies_in(&self, series: &Series) -> Result<Vec<Anomaly>, FwfError> {
        Ok(self.preprocessing.anomalies(&[self.recording(series)?]))
    }

    /// Drops the floor of zero that a series gets for never having been negative. Predictions drop
    /// it by themselves after a negative target, but a [`Band`](crate::Band) sees no targets.
    pub fn allow_negative(&mut self) {
        self.preprocessing.limits.observe(-1.0);
    }

    /// If the `past` targets have stalled on one value, holds the forecast at that value. The
    /// members alone would continue the season of a product that is no longer sold.
    pub(super) fn at_rest(&self, past: &[f64], mut forecast: Vec<Prediction>) -> Vec<Prediction> {
        let Preprocessing { screen, mut limits, .. } = self.preprocessing;
        let is_driven = self.inputs.len() > self.report.unused_inputs.len();
        if let Some(value) =
            screen.filter(|_| !is_driven).and_then(|screen| screen.resting_value(past))
        {
            limits.observe(value);
            forecast.iter_mut().for_each(|prediction| prediction.value = limits.apply(value));
        }
        forecast
    }

    /// Transforms a series for the members to read, without looking for anomalies.
    pub(super) fn data<'a>(&self, series: &'a Series) -> Result<Data<'a>, FwfError> {
        let Repaired { recording, .. } = self.preprocessing.repair(&self.recording(series)?, &[]);
        Ok(Data::new(vec![recording], self.scales.clone()))
    }

    /// Transforms a series and repairs its anomalies. Also returns the limits as they stand after
    /// its targets.
    pub(super) fn screened<'a>(&self, series: &'a Series) -> Result<(Data<'a>, Limits), FwfError> {
        let (given, mut preprocessing) = (self.recording(series)?, self.preprocessing);
        let repaired =
            preprocessing.repair(&given, &preprocessing.anomalies(std::slice::from_ref(&given)));
        preprocessing.observe(&given, &repaired.recording);
        let mut scales = self.scales.clone();
        scales[TARGET].mean += shift_from(scales[TARGET].mean, &repaired);
        Ok((Data::new(vec![repaired.recording], scales), preprocessing.limits))
    }
}

/// Returns how far a series has shifted from the level that the model was fitted on. Of the levels
/// between the series' shifts, the one nearest to `fitted` is taken to be that level.
pub(super) fn shift_from(fitted: f64, Repaired { recording, shifts }: &Repaired) -> f64 {
    if shifts.is_empty() {
        return 0.0;
    }
    let last_level = mean(recording.target().iter().copied());
    let since = |first: usize| shifts[first..].iter().map(|(_, size)| size).sum::<f64>();
    let distance = |shift: &f64| (last_level - shift - fitted).abs();
    (0..=shifts.len()).map(since).min_by(|p, q| distance(p).total_cmp(&distance(q))).unwrap_or(0.0)
}
