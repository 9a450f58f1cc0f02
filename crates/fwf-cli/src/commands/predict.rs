//! `fwf predict`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use burn_fwf::Series;
use rayon::prelude::*;

use super::{
    match_series, note_plotted,
    notes::{self, Notes},
    predictions::{DEFAULT_LEVEL, Predictions, allow_negative_if_seen, bridging_note, input_notes},
    with_spinner,
};
use crate::{
    formatting::{count, short_number},
    load::{ReadOptions, Recording},
    model::Model,
    models::{Models, SeriesFilter},
    output::{CsvWriter, check_outputs},
    plot::PlotFile,
    time::Timeline,
};

#[derive(clap::Args)]
pub struct PredictCommand {
    /// A model that `fwf fit --output` saved
    model: PathBuf,

    /// The rows to predict; - is standard input
    file: PathBuf,

    /// Run free: after the warm-up, read no targets
    #[arg(long)]
    simulate: bool,

    /// Rows that only set the state and are not scored [default: the model's window]
    #[arg(long, value_name = "N")]
    warmup: Option<usize>,

    /// The share of targets that the interval should hold
    #[arg(long, default_value_t = DEFAULT_LEVEL)]
    level: f64,

    /// Draw the predictions and their residuals, as PNG or SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PlotFile>,

    #[command(flatten)]
    only: SeriesFilter,

    #[command(flatten)]
    read_options: ReadOptions,
}

/// One series' predictions.
struct SeriesPredictions {
    model: Model,
    timeline: Timeline,
    series: Series,
    predictions: Predictions,
    notes: Vec<String>,
}

impl PredictCommand {
    pub fn run(self) -> Result<()> {
        check_outputs(self.plot.as_ref().map(PlotFile::path), [&*self.model, &self.file])?;
        let (models, mut notes) = (Models::load(&self.model)?.only(&self.only)?, Notes::default());
        let mut contents = with_spinner("reading", |_| {
            self.read_options.read(&self.file, Some(models.schema()), true)
        })?;
        notes.add_file(&contents, models.is_panel());
        let by = models.by();
        let pairs = match_series(models.0, &mut contents, &mut notes);
        let place =
            |(model, raw): (Model, _)| (contents.place(raw, Some(&model.schema.grid)), model);
        let placed: Vec<_> = pairs.into_iter().map(place).collect();
        let predict = |(recording, model): (Result<Recording>, Model)| {
            (model.key.clone(), recording.and_then(|recording| self.predict(model, recording)))
        };
        let all = notes.succeeded(with_spinner("predicting", |_| {
            placed.into_par_iter().map(predict).collect()
        }))?;

        if let Some(file) = &self.plot {
            let SeriesPredictions { model, timeline, series, predictions, .. } = &all[0];
            let title = if self.simulate { "free run" } else { "one step ahead" };
            predictions.draw_fit(file, model, title, timeline, series.target())?;
            note_plotted(&model.key, all.len(), &mut notes);
        }
        let mut table = CsvWriter::begin(&by, ["actual", "prediction", "lower", "upper"])?;
        for SeriesPredictions { model, timeline, series, predictions, notes: series_notes } in all {
            let rows = (0..timeline.rows()).map(|row| {
                let [prediction, lower, upper] = predictions.at(timeline.slot(row));
                (
                    timeline.label(row),
                    [series.target()[timeline.slot(row)], prediction, lower, upper],
                )
            });
            table.print(&model.key.0, rows)?;
            notes.add(&model.key, series_notes);
        }
        table.end()?;
        notes.print();
        Ok(())
    }

    fn predict(&self, mut model: Model, mut recording: Recording) -> Result<SeriesPredictions> {
        let (fitted_rows, series) = (model.count_fitted(&recording), model.series(&mut recording));
        let (forecaster, actual) = (&model.forecaster, series.target());
        let warmup = self.warmup.unwrap_or(forecaster.warm_up());
        ensure!(
            warmup.max(forecaster.warm_up()) < actual.len(),
            "{}: a warm-up of {} leaves none of its {} to predict",
            recording.name,
            warmup.max(forecaster.warm_up()),
            count(actual.len(), "row")
        );
        let (values, read) = match self.simulate {
            true => (forecaster.simulate(&series, warmup), &actual[..warmup]),
            false => (forecaster.predict(&series), actual),
        };
        let values = values.with_context(|| format!("cannot predict {}", recording.name))?;
        allow_negative_if_seen(&mut model.forecaster, read);
        let predictions = Predictions::new(&model.forecaster, values, self.level)?;

        let mut notes = notes::of_reading(&recording);
        notes.extend(input_notes(&model.forecaster, &series));
        notes.extend(bridging_note(read, model.forecaster.warm_up()));
        notes.extend(predictions.calibration_note());
        notes.push(error_note(&predictions, actual, warmup));
        if fitted_rows > 0 {
            let rows = count(recording.timeline.rows(), "row");
            notes.push(format!(
                "the model was fitted on {fitted_rows} of these {rows}, where its errors are optimistic"
            ));
        }
        Ok(SeriesPredictions { model, timeline: recording.timeline, series, predictions, notes })
    }
}

fn error_note(predictions: &Predictions, actual: &[f64], warmup: usize) -> String {
    let (mut rows, mut root_of_squares, mut sizes, mut covered) = (0, 0.0f64, 0.0, 0);
    for (slot, &actual) in actual.iter().enumerate().skip(warmup) {
        let [prediction, lower, upper] = predictions.at(slot);
        let error = actual - prediction;
        if !error.is_nan() {
            rows += 1;
            root_of_squares = root_of_squares.hypot(error);
            sizes += error.abs();
            covered += usize::from((lower..=upper).contains(&actual));
        }
    }
    if rows == 0 {
        return "no row has both a target and a prediction, so there are no errors to report"
            .into();
    }
    format!(
        "RMSE {} and MAE {} on {}; the {}% interval holds {:.1}% of them",
        short_number(root_of_squares / (rows as f64).sqrt()),
        short_number(sizes / rows as f64),
        count(rows, "known target"),
        short_number(100.0 * predictions.level),
        100.0 * covered as f64 / rows as f64
    )
}
