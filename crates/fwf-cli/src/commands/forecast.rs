//! `fwf forecast`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use burn_fwf::Series;

use super::{
    note_reading,
    predictions::{DEFAULT_LEVEL, Predictions, note_bridged, note_inputs},
    working,
};
use crate::{
    load::Reading,
    model::{Model, with_inputs},
    output::{check_outputs, note, print_table},
    plot::PlotFile,
    time::Stamp,
    words::{count, list, quoted},
};

const MAX_HORIZON: i64 = 1_000_000;

/// A plot shows this many horizons of the past, and at least so many rows.
const PAST_HORIZONS: usize = 4;
const PAST_ROWS: usize = 100;

#[derive(clap::Args)]
pub struct Forecast {
    /// A model that `fwf fit --output` saved
    model: PathBuf,

    /// The series to continue; - is standard input [default: the fitted one]
    file: Option<PathBuf>,

    /// How many steps to forecast
    #[arg(long, value_name = "H", value_parser = clap::value_parser!(u32).range(1..=MAX_HORIZON))]
    horizon: u32,

    /// The inputs at the times to forecast
    #[arg(long, value_name = "FILE")]
    future: Option<PathBuf>,

    /// The share of targets that the interval should hold
    #[arg(long, default_value_t = DEFAULT_LEVEL)]
    level: f64,

    /// Draw the forecast and its band, as PNG or SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PlotFile>,

    #[command(flatten)]
    reading: Reading,
}

impl Forecast {
    pub fn run(self) -> Result<()> {
        let inputs = [Some(&*self.model), self.file.as_deref(), self.future.as_deref()];
        check_outputs(self.plot.as_ref().map(PlotFile::path), inputs.into_iter().flatten())?;
        let mut model = Model::load(&self.model)?;
        let mut first = model.forecaster.fitted_rows().end;
        let mut past = None;
        if let Some(path) = &self.file {
            let mut recording = working("reading", |_| self.reading.like(path, &model.schema))?;
            note_reading(&recording);
            past = Some(model.series(&mut recording));
            model.schema.grid = recording.timeline.grid;
            first = model.schema.grid.end + 1;
        }

        let (forecaster, grid) = (&model.forecaster, &model.schema.grid);
        let positions = first..first + i64::from(self.horizon);
        let stamps = positions.map(|position| grid.stamp(position)).collect::<Result<Vec<_>>>()?;
        let future = self.future(&model, first, &stamps)?;
        let values = match &past {
            Some(past) => forecaster.forecast_after(past, &future),
            None => forecaster.forecast(&future),
        };
        let values = values.context("cannot forecast")?;
        let unknown = values[0].lead.saturating_sub(1);
        let predictions = Predictions::new(forecaster, values, self.level)?;

        if let Some(file) = &self.plot {
            let (start, targets) = match &past {
                Some(past) => (first - past.target().len() as i64, past.target()),
                None => forecaster.last_targets(),
            };
            let hidden = targets.len().saturating_sub(PAST_ROWS.max(PAST_HORIZONS * stamps.len()));
            let shown =
                (start + hidden as i64..start + targets.len() as i64).map(|at| grid.stamp(at));
            let ticks = shown.chain(stamps.iter().copied().map(Ok)).map(|stamp| Ok(stamp?.wall));
            predictions.draw_forecast(
                file,
                &model.schema,
                &targets[hidden..],
                ticks.collect::<Result<_>>()?,
            )?;
        }

        let rows = stamps
            .iter()
            .enumerate()
            .map(|(step, &stamp)| (grid.style.label(stamp), predictions.at(step)));
        print_table(["prediction", "lower", "upper"], rows)?;

        past.inspect(|past| note_bridged(past.target(), forecaster.warm_up()));
        if unknown > 0 {
            note(format_args!(
                "the series ends in {}, and the forecast starts after them",
                count(unknown, "missing target")
            ));
        }
        note_inputs(forecaster, &future);
        predictions.note_calibration();
        Ok(())
    }

    /// The rows to forecast, which start at position `first`.
    fn future(&self, model: &Model, first: i64, stamps: &[Stamp]) -> Result<Series> {
        let (schema, mut future) = (&model.schema, Series::unknown(stamps.len()));
        if schema.grid.style.is_calendar() {
            future =
                future.with_times(stamps.iter().map(|stamp| stamp.civil()).collect::<Vec<_>>());
        }
        let names = schema.columns.input_names();
        let inputs = match (&self.future, names.is_empty()) {
            (None, true) => Vec::new(),
            (Some(_), true) => bail!("the model has no inputs, so it has no use for --future"),
            (Some(path), false) => self.future_inputs(path, model, first, stamps)?,
            (None, false) => bail!(
                "the model needs future values of {}; give them with --future FILE, for {}",
                list(names.iter().map(|name| quoted(name))),
                span(model, stamps)
            ),
        };
        Ok(with_inputs(future, schema, inputs.into_iter()))
    }

    fn future_inputs(
        &self,
        path: &Path,
        model: &Model,
        first: i64,
        stamps: &[Stamp],
    ) -> Result<Vec<Vec<f64>>> {
        let recording = self.reading.inputs_like(path, &model.schema)?;
        note_reading(&recording);
        let (file, timeline) = (&recording.name, &recording.timeline);
        ensure!(
            timeline.is_aligned,
            "{file}: its times fall between those to forecast, {}",
            span(model, stamps)
        );
        // With no times to join on, the first row is the first step.
        let skipped = if model.shares_times(&recording) { first - timeline.start() } else { 0 };

        let join = |(name, column): (&String, &Vec<f64>)| {
            let value = |(slot, &stamp): (i64, &Stamp)| {
                let value = usize::try_from(slot).ok().and_then(|slot| column.get(slot).copied());
                value.filter(|value| !value.is_nan()).with_context(|| {
                    format!(
                        "{file}: {} has no value for {}; --future must cover the horizon, {}",
                        quoted(name),
                        model.schema.grid.style.label(stamp),
                        span(model, stamps)
                    )
                })
            };
            (skipped..).zip(stamps).map(value).collect()
        };
        model.schema.columns.input_names().iter().zip(&recording.inputs).map(join).collect()
    }
}

/// `3 steps from 2024-01 to 2024-03`.
fn span(model: &Model, stamps: &[Stamp]) -> String {
    let [first, last] =
        [0, stamps.len() - 1].map(|step| model.schema.grid.style.label(stamps[step]));
    format!("{} from {first} to {last}", count(stamps.len(), "step"))
}
