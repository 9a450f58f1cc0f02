//! `fwf predict`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{
    note_reading,
    predictions::{DEFAULT_LEVEL, Predictions, note_bridged, note_inputs},
    working,
};
use crate::{
    load::Reading,
    model::Model,
    output::{check_outputs, note, print_table},
    plot::PlotFile,
    words::{count, figure},
};

#[derive(clap::Args)]
pub struct Predict {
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
    reading: Reading,
}

impl Predict {
    pub fn run(self) -> Result<()> {
        check_outputs(self.plot.as_ref().map(PlotFile::path), [&*self.model, &self.file])?;
        let model = Model::load(&self.model)?;
        let mut recording = working("reading", |_| self.reading.like(&self.file, &model.schema))?;
        let fitted_rows = model.count_fitted(&recording);
        let (forecaster, series) = (&model.forecaster, model.series(&mut recording));
        let (timeline, actual) = (&recording.timeline, series.target());

        let warmup = self.warmup.unwrap_or(forecaster.warm_up());
        ensure!(
            warmup.max(forecaster.warm_up()) < actual.len(),
            "{}: a warm-up of {} leaves none of its {} to predict",
            recording.name,
            warmup.max(forecaster.warm_up()),
            count(actual.len(), "row")
        );
        let values = working("predicting", |_| match self.simulate {
            true => forecaster.simulate(&series, warmup),
            false => forecaster.predict(&series),
        });
        let values = values.with_context(|| format!("cannot predict {}", recording.name))?;
        let predictions = Predictions::new(forecaster, values, self.level)?;
        if let Some(file) = &self.plot {
            let title = if self.simulate { "free run" } else { "one step ahead" };
            predictions.draw_fit(file, &model.schema, title, timeline, actual)?;
        }

        let rows = (0..timeline.rows()).map(|row| {
            let [prediction, lower, upper] = predictions.at(timeline.slot(row));
            (timeline.label(row), [actual[timeline.slot(row)], prediction, lower, upper])
        });
        print_table(["actual", "prediction", "lower", "upper"], rows)?;

        note_reading(&recording);
        note_inputs(forecaster, &series);
        note_bridged(if self.simulate { &actual[..warmup] } else { actual }, forecaster.warm_up());
        predictions.note_calibration();
        note_errors(&predictions, actual, warmup);
        if fitted_rows > 0 {
            let rows = count(timeline.rows(), "row");
            note(format_args!(
                "the model was fitted on {fitted_rows} of these {rows}, where its errors are optimistic"
            ));
        }
        Ok(())
    }
}

fn note_errors(predictions: &Predictions, actual: &[f64], warmup: usize) {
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
        return note("no row has both a target and a prediction, so there are no errors to report");
    }
    note(format_args!(
        "RMSE {} and MAE {} on {}; the {}% interval holds {:.1}% of them",
        figure(root_of_squares / (rows as f64).sqrt()),
        figure(sizes / rows as f64),
        count(rows, "known target"),
        figure(100.0 * predictions.level),
        100.0 * covered as f64 / rows as f64
    ));
}
