//! From the series as they were given to the rows that models are fitted on.

use super::{
    Fit,
    transform_choice::{SmoothingChoice, reestimate_smoothing, transforms},
};
use crate::{
    Aim, Anomaly, AnomalyKind, Forecaster, FwfError, Series, Smoothing, Transform,
    anomaly::{Screen, repair},
    data::{Data, Scale},
    forecaster::{Limits, Preprocessing, Stack},
    patterns::Patterns,
    series::{Recording, TARGET, signal_name},
};

/// A fit needs this many known values. Two would give a forecast, but no error from which to size
/// its band.
const FEWEST_VALUES: usize = 3;

/// The series after they have been checked, repaired, transformed and scaled, with what was learned
/// on the way.
pub(super) struct Prepared<'a> {
    pub inputs: Vec<String>,
    pub data: Data<'a>,
    pub patterns: Patterns,
    pub preprocessing: Preprocessing,
    pub anomalies: Vec<Anomaly>,
    /// The smoothing that suits the target. It is estimated only if it may become a member, or if
    /// the bands need it to tell how errors grow.
    pub smoothing: Option<Smoothing>,
    given: Vec<Recording<'a>>,
    /// The position of the last recording's first row.
    first_row: i64,
}

impl<'a> Prepared<'a> {
    pub fn new(fit: &Fit, series: &'a [Series]) -> Result<Self, FwfError> {
        let (Some(first), Some(last)) = (series.first(), series.last()) else {
            return Err(FwfError::NoRows);
        };
        let inputs = first.input_names();
        fit.check(inputs.len())?;
        let mut all_names = series.iter().flat_map(Series::input_names);
        if let Some(extra) = all_names.find(|name| !inputs.contains(name)) {
            return Err(FwfError::NoInput(extra));
        }
        let given: Vec<Recording> =
            series.iter().map(|series| series.recording(&inputs)).collect::<Result<_, _>>()?;
        let mut screened = Screened::new(&given, &inputs, Vec::new(), 1)?;
        check_length(&given)?;
        if !fit.keeps_outliers {
            // Outliers can hide a season, and a season can hide outliers.
            screened = screened.again(1)?;
            if let Some(period) = screened.period() {
                screened = screened.again(period)?;
            }
        }

        let values = || screened.accepted_targets();
        let limits = Limits::new(
            fit.floor,
            fit.cap,
            !fit.allows_negative && !values().any(|value| value < 0.0),
        );
        let screen = Screen::new(screened.period);
        let screen = (!fit.keeps_outliers).then(|| screen.calibrated_on(&screened.data.recordings));
        let is_constant = screened.data.scales[TARGET].is_constant();
        let is_nonstationary = screened.patterns.is_nonstationary && fit.aim == Aim::Prediction;
        let smoothed = (fit.is_automatic() || is_constant || is_nonstationary).then(|| {
            SmoothingChoice::new(
                &screened.data,
                &screened.patterns,
                has_shifted(&screened.anomalies),
            )
        });
        let transformed = match &smoothed {
            Some(smoothed) if fit.is_automatic() && !fit.allows_negative && !is_constant => {
                smoothed.transformed(&screened.data, transforms(values()), |transform| {
                    screened.data(transform)
                })?
            }
            _ => None,
        };

        let Screened { anomalies, data, patterns, .. } = screened;
        let (transform, smoothing, data) = match transformed {
            Some((transform, smoothing, data)) => (transform, Some(smoothing), data),
            None => (Transform::Identity, smoothed.map(|choice| choice.smoothing()), data),
        };
        let patterns = patterns_under(transform, patterns);
        let preprocessing = Preprocessing { transform, screen, limits };
        let first_row = last.start().unwrap_or(0);
        Ok(Self { inputs, data, patterns, preprocessing, anomalies, smoothing, given, first_row })
    }

    /// Prepares the same rows again under a logarithm. Returns `None` if they are already
    /// transformed, have a level shift or no smoothing, or do not suit a logarithm.
    pub fn under_logarithm(&self) -> Option<Self> {
        let is_plain = self.preprocessing.transform == Transform::Identity && !self.has_shifted();
        let chosen = self.smoothing.filter(|_| is_plain)?;
        let values = self.data.recordings.iter().flat_map(Recording::target).copied();
        let transform = transforms(values)
            .into_iter()
            .find(|transform| matches!(transform, Transform::Log { .. }))?;
        // Only the repair of a shift reads the period, and there is no shift.
        let data = repaired(&self.given, &self.inputs, &self.anomalies, 1, transform).ok()?;
        Some(Self {
            inputs: self.inputs.clone(),
            patterns: patterns_under(transform, self.patterns.clone()),
            preprocessing: Preprocessing { transform, ..self.preprocessing },
            anomalies: self.anomalies.clone(),
            smoothing: Some(reestimate_smoothing(&data, transform, chosen, 0)),
            data,
            given: self.given.clone(),
            first_row: self.first_row,
        })
    }

    pub fn has_shifted(&self) -> bool {
        has_shifted(&self.anomalies)
    }

    pub fn forecaster(&self, stack: Stack) -> Forecaster {
        let last = &self.given[self.given.len() - 1];
        Forecaster::new(
            stack,
            self.inputs.clone(),
            self.preprocessing,
            (&self.data, last),
            self.first_row,
        )
    }
}

/// Adjusts the patterns for a transform. A logarithm turns exponential growth into a straight line.
fn patterns_under(transform: Transform, patterns: Patterns) -> Patterns {
    match transform {
        Transform::Log { .. } => Patterns { growth: 1.0, ..patterns },
        _ => patterns,
    }
}

fn has_shifted(anomalies: &[Anomaly]) -> bool {
    anomalies.iter().any(|anomaly| anomaly.kind == AnomalyKind::LevelShift)
}

fn check_length(given: &[Recording]) -> Result<(), FwfError> {
    let known = given.iter().flat_map(Recording::target).filter(|value| !value.is_nan());
    match known.take(FEWEST_VALUES).count() {
        FEWEST_VALUES => Ok(()),
        found => Err(FwfError::TooFewValues { needed: FEWEST_VALUES, found }),
    }
}

/// The recordings with some anomalies repaired, and the patterns that they then show.
struct Screened<'a, 'b> {
    given: &'b [Recording<'a>],
    inputs: &'b [String],
    anomalies: Vec<Anomaly>,
    /// The season that the anomalies were found with.
    period: usize,
    data: Data<'a>,
    patterns: Patterns,
}

impl<'a, 'b> Screened<'a, 'b> {
    fn new(
        given: &'b [Recording<'a>],
        inputs: &'b [String],
        anomalies: Vec<Anomaly>,
        period: usize,
    ) -> Result<Self, FwfError> {
        let (data, patterns) = (Data::new(Vec::new(), Vec::new()), Patterns::default());
        let mut screened = Self { given, inputs, anomalies, period, data, patterns };
        screened.data = screened.data(Transform::Identity)?;
        screened.patterns = Patterns::of(&screened.data);
        Ok(screened)
    }

    /// Screens the given recordings afresh, for a season of this period.
    fn again(self, period: usize) -> Result<Self, FwfError> {
        let anomalies = Screen::new(period).anomalies_of_all(self.given);
        match anomalies == self.anomalies && !has_shifted(&anomalies) {
            true => Ok(Self { period, ..self }),
            false => Self::new(self.given, self.inputs, anomalies, period),
        }
    }

    /// Chooses the period to screen with. It is the longest season that repeats often enough to
    /// show what is usual. Failing that it is the shortest season, and then the shortest cycle of
    /// the calendar.
    fn period(&self) -> Option<usize> {
        let rows = self.data.sampled_rows(TARGET, usize::MAX).rows.len();
        let Patterns { seasons, cycles, .. } = &self.patterns;
        let repeated = seasons.iter().rfind(|&&period| Screen::can_adjust(period, rows));
        repeated.or(seasons.first()).or(cycles.first()).copied()
    }

    /// Returns the targets as they were given, without the outliers and the missing values.
    fn accepted_targets(&self) -> impl Iterator<Item = f64> {
        let each = self.given.iter().zip(&self.data.recordings);
        let pairs = each.flat_map(|(given, repaired)| given.target().iter().zip(repaired.target()));
        pairs.filter(|(_, repaired)| !repaired.is_nan()).map(|(&given, _)| given)
    }

    fn data(&self, transform: Transform) -> Result<Data<'a>, FwfError> {
        repaired(self.given, self.inputs, &self.anomalies, self.period, transform)
    }
}

/// The recordings with these anomalies repaired, for a season of this period.
fn repaired<'a>(
    given: &[Recording<'a>],
    inputs: &[String],
    anomalies: &[Anomaly],
    period: usize,
    transform: Transform,
) -> Result<Data<'a>, FwfError> {
    let repaired = |(index, recording)| {
        repair(recording, transform, Anomaly::of_recording(anomalies, index), period).recording
    };
    let recordings: Vec<Recording> = given.iter().enumerate().map(repaired).collect();
    let scale = |signal: usize| {
        Scale::of(recordings.iter().map(|recording| &recording.signals[signal][..]))
            .ok_or_else(|| FwfError::Constant(signal_name(inputs, signal)))
    };
    let scales = (0..=inputs.len()).map(scale).collect::<Result<_, _>>()?;
    Ok(Data::new(recordings, scales))
}
