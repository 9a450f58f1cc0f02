//! `fwf forecast`.

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use burn_fwf::{AnomalyKind, Series};

use super::{
    match_series, note_plotted,
    notes::{self, Notes},
    predictions::{DEFAULT_LEVEL, Predictions, allow_negative_if_seen, bridging_note, input_notes},
    with_spinner,
};
use crate::{
    formatting::{count, list, quoted},
    load::{FileContents, Key, RawSeries, ReadOptions, Recording},
    model::{Model, with_inputs},
    models::{Models, SeriesFilter},
    output::{CsvWriter, check_outputs},
    plot::PlotFile,
    time::Stamp,
};

const MAX_HORIZON: i64 = 1_000_000;

/// A plot shows up to `PAST_HORIZONS` horizons of the past, or `PAST_ROWS` rows if that is more.
const PAST_HORIZONS: usize = 4;
const PAST_ROWS: usize = 100;

#[derive(clap::Args)]
pub struct ForecastCommand {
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
    only: SeriesFilter,

    #[command(flatten)]
    read_options: ReadOptions,
}

/// One series' forecast.
struct SeriesForecast {
    model: Model,
    /// The series that the forecast continues, if that is not the fitted one.
    past: Option<Series>,
    /// The position of the first forecast row.
    first: i64,
    /// The time of each forecast row.
    stamps: Vec<Stamp>,
    predictions: Predictions,
    notes: Vec<String>,
}

/// Each series' rows in the file of future inputs, and the rest of that file's contents.
type FutureInputs = (HashMap<Key, RawSeries>, FileContents);

impl ForecastCommand {
    pub fn run(self) -> Result<()> {
        let inputs = [Some(&*self.model), self.file.as_deref(), self.future.as_deref()];
        check_outputs(self.plot.as_ref().map(PlotFile::path), inputs.into_iter().flatten())?;
        let (models, mut notes) = (Models::load(&self.model)?.only(&self.only)?, Notes::default());
        let (by, mut future) = (models.by(), self.read_future(&models, &mut notes)?);
        let forecast = |(model, past): (Model, Option<Result<Recording>>)| {
            (
                model.key.clone(),
                past.transpose().and_then(|past| self.forecast(model, past, &mut future)),
            )
        };
        let outcomes = self.with_pasts(models, &mut notes)?.into_iter().map(forecast).collect();
        let all = notes.succeeded(outcomes)?;

        if let Some(file) = &self.plot {
            all[0].draw(file)?;
            note_plotted(&all[0].model.key, all.len(), &mut notes);
        }
        let mut table = CsvWriter::begin(&by, ["prediction", "lower", "upper"])?;
        for SeriesForecast { model, stamps, predictions, notes: series_notes, .. } in all {
            let row = |(step, &stamp)| (model.schema.grid.style.label(stamp), predictions.at(step));
            table.print(&model.key.0, stamps.iter().enumerate().map(row))?;
            notes.add(&model.key, series_notes);
        }
        table.end()?;
        notes.print();
        Ok(())
    }

    fn read_future(&self, models: &Models, notes: &mut Notes) -> Result<Option<FutureInputs>> {
        let Some(path) = &self.future else { return Ok(None) };
        let has_inputs = !models.schema().columns.inputs.is_empty();
        ensure!(has_inputs, "the model has no inputs, so it has no use for --future");
        let mut contents = self.read_options.read(path, Some(models.schema()), false)?;
        notes.add_file(&contents, models.is_panel());
        Ok(Some((contents.take_by_key(), contents)))
    }

    /// Pairs each model with the series that it should continue from `FILE`. The series is `None`
    /// if no file was given.
    fn with_pasts(
        &self,
        models: Models,
        notes: &mut Notes,
    ) -> Result<Vec<(Model, Option<Result<Recording>>)>> {
        let Some(path) = &self.file else {
            return Ok(models.0.into_iter().map(|model| (model, None)).collect());
        };
        let mut contents =
            with_spinner("reading", |_| self.read_options.read(path, Some(models.schema()), true))?;
        notes.add_file(&contents, models.is_panel());
        let pairs = match_series(models.0, &mut contents, notes);
        let place = |(model, raw): (Model, RawSeries)| {
            let past = contents.place(raw, Some(&model.schema.grid));
            (model, Some(past))
        };
        Ok(pairs.into_iter().map(place).collect())
    }

    fn forecast(
        &self,
        mut model: Model,
        past: Option<Recording>,
        future: &mut Option<FutureInputs>,
    ) -> Result<SeriesForecast> {
        let (mut notes, mut first) = (Vec::new(), model.forecaster.fitted_rows().end);
        let past = past.map(|mut recording| {
            notes = notes::of_reading(&recording);
            let series = model.series(&mut recording);
            model.schema.grid = recording.timeline.grid;
            first = model.schema.grid.end + 1;
            series
        });
        if let Some(zone) = &self.read_options.parse_options.zone {
            model.schema.grid.follow_zone(zone);
        }
        let positions = first..first + i64::from(self.horizon);
        let stamps = positions
            .map(|position| model.schema.grid.stamp(position))
            .collect::<Result<Vec<_>>>()?;
        let rows = rows_to_forecast(&model, first, &stamps, future, &mut notes)?;

        let (forecaster, grid) = (&mut model.forecaster, &model.schema.grid);
        let (values, anomalies, start) = match &past {
            Some(past) => {
                let (values, anomalies) =
                    (forecaster.forecast_after(past, &rows), forecaster.anomalies_in(past)?);
                allow_negative_if_seen(forecaster, past.target());
                notes.extend(bridging_note(past.target(), forecaster.warm_up()));
                (values, anomalies, first - past.target().len() as i64)
            }
            None => {
                // `fwf fit` has already reported every anomaly. Only an undecided last value is
                // reported again, because it affects the forecast.
                let last = forecaster
                    .anomalies()
                    .iter()
                    .filter(|anomaly| anomaly.kind == AnomalyKind::Undecided);
                (
                    forecaster.forecast(&rows),
                    last.copied().collect(),
                    forecaster.fitted_rows().start,
                )
            }
        };
        let values = values.context("cannot forecast")?;
        notes.extend(notes::of_anomalies(anomalies.iter(), grid, start));
        let set_aside =
            anomalies.iter().filter(|anomaly| anomaly.kind == AnomalyKind::Undecided).count();
        let unknown = values[0].lead.saturating_sub(1 + set_aside);
        if unknown > 0 {
            let targets = count(unknown, "missing target");
            notes.push(format!("the series ends in {targets}, and the forecast starts after them"));
        }
        let predictions = Predictions::new(forecaster, values, self.level)?;
        notes.extend(input_notes(forecaster, &rows));
        notes.extend(predictions.calibration_note());
        Ok(SeriesForecast { model, past, first, stamps, predictions, notes })
    }
}

impl SeriesForecast {
    fn draw(&self, file: &PlotFile) -> Result<()> {
        let Self { model, past, first, stamps, predictions, .. } = self;
        let (start, targets) = match past {
            Some(past) => (first - past.target().len() as i64, past.target()),
            None => model.forecaster.last_targets(),
        };
        let hidden = targets.len().saturating_sub(PAST_ROWS.max(PAST_HORIZONS * stamps.len()));
        let shown = (start + hidden as i64..start + targets.len() as i64)
            .map(|at| model.schema.grid.stamp(at));
        let times = shown.chain(stamps.iter().copied().map(Ok)).map(|stamp| Ok(stamp?.wall));
        predictions.draw_forecast(file, model, &targets[hidden..], times.collect::<Result<_>>()?)
    }
}

/// Builds the rows to forecast, with their times and future inputs. They have the times `stamps`
/// and start at position `first`.
fn rows_to_forecast(
    model: &Model,
    first: i64,
    stamps: &[Stamp],
    future: &mut Option<FutureInputs>,
    notes: &mut Vec<String>,
) -> Result<Series> {
    let (schema, mut rows) = (&model.schema, Series::unknown(stamps.len()));
    if schema.grid.style.is_calendar() {
        rows = rows.with_times(stamps.iter().map(|stamp| stamp.civil()).collect::<Vec<_>>());
    }
    let names = schema.columns.input_names();
    let inputs = match future {
        // Any value serves for an input that the model does not use.
        None if model.forecaster.report().unused_inputs.len() == names.len() => {
            model.forecaster.inputs().map(|(_, range)| vec![*range.start(); stamps.len()]).collect()
        }
        None => bail!(
            "the model needs future values of {}; give them with --future FILE, for {}",
            list(names.iter().map(|name| quoted(name))),
            span(model, stamps)
        ),
        Some((raw_series, contents)) => {
            let raw = raw_series
                .remove(&model.key)
                .with_context(|| format!("no rows in {}", contents.name()))?;
            let recording = contents.place(raw, Some(&schema.grid))?;
            notes.extend(notes::of_reading(&recording));
            future_inputs(&recording, model, first, stamps)?
        }
    };
    Ok(with_inputs(rows, schema, inputs.into_iter()))
}

fn future_inputs(
    recording: &Recording,
    model: &Model,
    first: i64,
    stamps: &[Stamp],
) -> Result<Vec<Vec<f64>>> {
    let (file, timeline) = (&recording.name, &recording.timeline);
    ensure!(
        timeline.is_aligned,
        "{file}: its times fall between those to forecast, {}",
        span(model, stamps)
    );
    // With no times to join on, the first row is the first step.
    let skipped = if model.shares_times(recording) { first - timeline.start() } else { 0 };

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

/// Describes the horizon for a message, as in `3 steps from 2024-01 to 2024-03`.
fn span(model: &Model, stamps: &[Stamp]) -> String {
    let [first, last] =
        [0, stamps.len() - 1].map(|step| model.schema.grid.style.label(stamps[step]));
    format!("{} from {first} to {last}", count(stamps.len(), "step"))
}
