//! Predictions with their intervals, as every command shows them.

use anyhow::Result;
use burn_fwf::{Band, Forecaster, Prediction, Series};

use crate::{
    formatting::{count, list, quoted, short_number},
    model::Model,
    plot::{self, PlotFile, PlotLabels, PredictionBand},
    time::{TimeStyle, Timeline},
};

pub const DEFAULT_LEVEL: f64 = 0.9;

pub struct Predictions {
    values: Vec<Prediction>,
    band: Band,
    pub level: f64,
}

impl Predictions {
    pub fn new(forecaster: &Forecaster, values: Vec<Prediction>, level: f64) -> Result<Self> {
        Ok(Self { values, band: forecaster.band(level)?, level })
    }

    /// The prediction, and the lower and upper end of its interval.
    pub fn at(&self, slot: usize) -> [f64; 3] {
        let (lower, upper) = self.band.around(self.values[slot]);
        [self.values[slot].value, lower, upper]
    }

    fn band_at(&self, times: Vec<f64>) -> PredictionBand {
        let [prediction, lower, upper] = [0, 1, 2]
            .map(|index| (0..self.values.len()).map(|slot| self.at(slot)[index]).collect());
        PredictionBand { times, prediction, lower, upper, level: self.level }
    }

    /// A note for when some predictions lie further ahead than the intervals were calibrated for.
    pub fn calibration_note(&self) -> Option<String> {
        let known = self.values.iter().filter(|prediction| !prediction.value.is_nan());
        let furthest = known.map(|prediction| prediction.lead).max().unwrap_or(0);
        (furthest > self.band.calibrated_leads()).then(|| {
            format!(
                "the intervals were calibrated up to {} ahead, and are extrapolated from there to \
                 {furthest}; `fwf fit --horizon` sets that reach, up to a third of the rows",
                count(self.band.calibrated_leads(), "step")
            )
        })
    }

    pub fn draw_fit(
        &self,
        file: &PlotFile,
        model: &Model,
        title: &str,
        timeline: &Timeline,
        actual: &[f64],
    ) -> Result<()> {
        let labels = labels(model, timeline.grid.style, title);
        file.write(plot::fit(&labels, actual, &self.band_at(timeline.walls().collect())))
    }

    /// Draws the forecast. `times` holds the ticks of the `past` targets and then those of the
    /// forecast.
    pub fn draw_forecast(
        &self,
        file: &PlotFile,
        model: &Model,
        past: &[f64],
        mut times: Vec<f64>,
    ) -> Result<()> {
        let title = format!("forecast of {}", count(self.values.len(), "step"));
        let forecast = self.band_at(times.split_off(past.len()));
        file.write(plot::forecast(
            &labels(model, model.schema.grid.style, &title),
            &times,
            past,
            &forecast,
        ))
    }
}

fn labels(model: &Model, style: TimeStyle, title: &str) -> PlotLabels {
    let target = model.schema.columns.target.title();
    let time = match model.schema.columns.time.as_slice() {
        _ if style == TimeStyle::Row => "row".into(),
        [column] => column.name.clone().unwrap_or("time".into()),
        _ => "time".into(),
    };
    PlotLabels { title: format!("{}: {title}", model.title()), target, time, style }
}

/// Notes on inputs that have missing values, or that leave the range they were fitted on.
pub fn input_notes(forecaster: &Forecaster, series: &Series) -> Vec<String> {
    let mut notes = Vec::new();
    for (name, range) in forecaster.inputs() {
        let values = series.input(name).unwrap_or_default();
        let missing = values.iter().filter(|value| value.is_nan()).count();
        let outside = values.iter().filter(|value| !range.contains(value)).count() - missing;
        let (low, high) = (short_number(*range.start()), short_number(*range.end()));
        let remarks = [
            (outside, format!("is outside the fitted range of {low} to {high}")),
            (missing, "is missing, and keeps its last value,".into()),
        ];
        let remarks = remarks.iter().filter(|(rows, _)| *rows > 0);
        let remarks: Vec<_> =
            remarks.map(|(rows, text)| format!("{text} in {}", count(*rows, "row"))).collect();
        if !remarks.is_empty() {
            notes.push(format!("input {} {}", quoted(name), list(remarks)));
        }
    }
    notes
}

/// A note that counts the missing targets that the model replaced with its own predictions.
pub fn bridging_note(targets: &[f64], window: usize) -> Option<String> {
    let unpredicted = targets.iter().take_while(|value| value.is_nan()).count() + window;
    let bridged = targets.iter().skip(unpredicted).filter(|value| value.is_nan()).count();
    let targets = count(bridged, "missing target");
    (bridged > 0).then(|| format!("bridged {targets} with the model's own predictions"))
}

/// Lets the intervals go below zero if any of these targets is negative.
pub fn allow_negative_if_seen(forecaster: &mut Forecaster, targets: &[f64]) {
    if targets.iter().any(|&target| target < 0.0) {
        forecaster.allow_negative();
    }
}
