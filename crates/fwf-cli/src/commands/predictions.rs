//! Predictions with their intervals, as every command shows them.

use anyhow::Result;
use burn_fwf::{Band, Forecaster, Prediction, Series};

use crate::{
    model::Model,
    plot::{self, Banded, PlotFile, Subject},
    time::{Style, Timeline},
    words::{count, figure, list, quoted},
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

    fn banded(&self, ticks: Vec<f64>) -> Banded {
        let [prediction, lower, upper] =
            [0, 1, 2].map(|part| (0..self.values.len()).map(|slot| self.at(slot)[part]).collect());
        Banded { ticks, prediction, lower, upper, level: self.level }
    }

    /// Says so if some predictions lie further past a known target than any that were measured.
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
        let subject = subject(model, timeline.grid.style, title);
        file.write(plot::fit(&subject, actual, &self.banded(timeline.walls().collect())))
    }

    /// `ticks` are those of the `past` targets and then of the forecast.
    pub fn draw_forecast(
        &self,
        file: &PlotFile,
        model: &Model,
        past: &[f64],
        mut ticks: Vec<f64>,
    ) -> Result<()> {
        let title = format!("forecast of {}", count(self.values.len(), "step"));
        let forecast = self.banded(ticks.split_off(past.len()));
        file.write(plot::forecast(
            &subject(model, model.schema.grid.style, &title),
            &ticks,
            past,
            &forecast,
        ))
    }
}

fn subject(model: &Model, style: Style, title: &str) -> Subject {
    let target = model.schema.columns.target.title();
    let time = match model.schema.columns.time.as_slice() {
        _ if style == Style::Row => "row".into(),
        [column] => column.name.clone().unwrap_or("time".into()),
        _ => "time".into(),
    };
    Subject { title: format!("{}: {title}", model.title()), target, time, style }
}

/// Says which inputs are missing, or leave the range that they were fitted on.
pub fn input_notes(forecaster: &Forecaster, series: &Series) -> Vec<String> {
    let mut notes = Vec::new();
    for (name, range) in forecaster.inputs() {
        let values = series.input(name).unwrap_or_default();
        let missing = values.iter().filter(|value| value.is_nan()).count();
        let outside = values.iter().filter(|value| !range.contains(value)).count() - missing;
        let (low, high) = (figure(*range.start()), figure(*range.end()));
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

/// Says how many of the targets that were read had to be predicted instead.
pub fn bridging_note(targets: &[f64], window: usize) -> Option<String> {
    let unpredicted = targets.iter().take_while(|value| value.is_nan()).count() + window;
    let bridged = targets.iter().skip(unpredicted).filter(|value| value.is_nan()).count();
    let targets = count(bridged, "missing target");
    (bridged > 0).then(|| format!("bridged {targets} with the model's own predictions"))
}

/// Lets the intervals go below zero if these targets do.
pub fn follow_sign(forecaster: &mut Forecaster, targets: &[f64]) {
    if targets.iter().any(|&target| target < 0.0) {
        forecaster.allow_negative();
    }
}
