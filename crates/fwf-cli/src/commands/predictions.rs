//! Predictions with their intervals, as every command shows them.

use anyhow::Result;
use burn_fwf::{Band, Forecaster, Prediction, Series};

use crate::{
    load::Schema,
    output::note,
    plot::{self, Banded, PlotFile, Subject},
    time::{Style, Timeline},
    words::{count, figure, list, quoted, shortened},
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
    pub fn note_calibration(&self) {
        let known = self.values.iter().filter(|prediction| !prediction.value.is_nan());
        let furthest = known.map(|prediction| prediction.lead).max().unwrap_or(0);
        if furthest > self.band.calibrated_leads() {
            note(format_args!(
                "the intervals were calibrated up to {} ahead, and are extrapolated from there to \
                 {furthest}; `fwf fit --horizon` sets that reach",
                count(self.band.calibrated_leads(), "step")
            ));
        }
    }

    pub fn draw_fit(
        &self,
        file: &PlotFile,
        schema: &Schema,
        title: &str,
        timeline: &Timeline,
        actual: &[f64],
    ) -> Result<()> {
        let subject = subject(schema, timeline.grid.style, title);
        file.write(plot::fit(&subject, actual, &self.banded(timeline.walls().collect())))
    }

    /// `ticks` are those of the `past` targets and then of the forecast.
    pub fn draw_forecast(
        &self,
        file: &PlotFile,
        schema: &Schema,
        past: &[f64],
        mut ticks: Vec<f64>,
    ) -> Result<()> {
        let title = format!("forecast of {}", count(self.values.len(), "step"));
        let forecast = self.banded(ticks.split_off(past.len()));
        file.write(plot::forecast(
            &subject(schema, schema.grid.style, &title),
            &ticks,
            past,
            &forecast,
        ))
    }
}

fn subject(schema: &Schema, style: Style, title: &str) -> Subject {
    let target = schema.columns.target.title();
    let time = match schema.columns.time.as_slice() {
        _ if style == Style::Row => "row".into(),
        [column] => column.name.clone().unwrap_or("time".into()),
        _ => "time".into(),
    };
    Subject { title: format!("{}: {title}", shortened(&target, 50)), target, time, style }
}

/// Says which inputs are missing, or leave the range that they were fitted on.
pub fn note_inputs(forecaster: &Forecaster, series: &Series) {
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
            note(format_args!("input {} {}", quoted(name), list(remarks)));
        }
    }
}

/// Says how many of the targets that were read had to be predicted instead.
pub fn note_bridged(targets: &[f64], window: usize) {
    let unpredicted = targets.iter().take_while(|value| value.is_nan()).count() + window;
    let bridged = targets.iter().skip(unpredicted).filter(|value| value.is_nan()).count();
    if bridged > 0 {
        note(format_args!(
            "bridged {} with the model's own predictions",
            count(bridged, "missing target")
        ));
    }
}
