//! `fwf fit`.

use std::{collections::HashMap, fmt::Display, path::PathBuf};

use anyhow::{Context, Result};
use burn_fwf::{Aim, FwfError, Kind, Progress, Series};
use indicatif::ProgressStyle;
use serde::Serialize;

use super::{
    note_plotted,
    notes::Notes,
    panel_report::{FittedSeries, PanelSummary},
    predictions::{DEFAULT_LEVEL, Predictions},
    report::{FileSummary, FitSummary},
    with_spinner,
};
use crate::{
    fingerprint::Fingerprint,
    formatting::list,
    load::{FileContents, Key, ReadOptions, Recording, Schema},
    lock::Lock,
    model::{self, Model},
    models::Models,
    output::{check_outputs, note, print},
    plot::PlotFile,
    time::{Grid, Timeline},
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum ModelKind {
    /// Whichever does best on held-out rows, or a blend
    Auto,
    /// A slope for each lag
    Linear,
    /// A curve for each lag
    Additive,
    /// Curves of learned mixtures of the lags
    Mixed,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Purpose {
    /// From measured targets
    Prediction,
    /// From the inputs and its own outputs alone
    Simulation,
}

#[derive(clap::Args)]
pub struct FitCommand {
    /// Recordings of one system; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// Use y[t-1..t-N] and each input's u[t..t-N+1], and nothing older
    #[arg(long, value_name = "N")]
    lags: Option<usize>,

    /// The kind of model
    #[arg(long, value_name = "KIND", default_value = "auto")]
    model: ModelKind,

    /// Complex poles in each bank of learned memory
    #[arg(long, value_name = "N")]
    memory: Option<usize>,

    /// How the model will run
    #[arg(long = "for", value_name = "USE", default_value = "prediction")]
    purpose: Purpose,

    /// Choose the model for forecasts of up to H steps
    #[arg(long, value_name = "H")]
    horizon: Option<usize>,

    /// Keep predictions and intervals at or above this value [default: 0, if the target always is]
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    floor: Option<f64>,

    /// Keep predictions and intervals at or below this value
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    cap: Option<f64>,

    /// Let predictions go below 0 even if the target never has
    #[arg(long)]
    allow_negative: bool,

    /// Take every value as it is, and look for no outliers or level shifts
    #[arg(long)]
    keep_outliers: bool,

    /// Where to train mixed models
    #[cfg(any(feature = "cuda", feature = "wgpu"))]
    #[arg(long, value_name = "NAME", default_value = "cpu")]
    device: super::device::DeviceName,

    /// Save the model
    #[arg(long, short, value_name = "MODEL")]
    output: Option<PathBuf>,

    /// Draw the fit and its residuals, as PNG or SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PlotFile>,

    /// Report as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    read_options: ReadOptions,
}

impl FitCommand {
    pub fn run(self) -> Result<()> {
        let outputs =
            self.output.as_deref().into_iter().chain(self.plot.as_ref().map(PlotFile::path));
        check_outputs(outputs, self.files.iter().map(PathBuf::as_path))?;
        if self.read_options.column_flags.by.is_empty() { self.fit_one() } else { self.fit_many() }
    }

    fn fit_one(&self) -> Result<()> {
        let (mut recordings, schema) = with_spinner("reading", |_| self.read())?;
        let files: Vec<FileSummary> = recordings.iter().map(FileSummary::of).collect();
        let fitted = recordings.iter().map(fingerprint).collect();
        let grids: Vec<_> =
            recordings.chunk_by(Recording::is_continued_by).map(grid_and_start).collect();
        let series = |run: &mut [Recording]| series(run, &schema);
        let all: Vec<Series> =
            recordings.chunk_by_mut(Recording::is_continued_by).map(series).collect();
        // A timeline is as large as a column, so only one that will be drawn is kept.
        let drawn = self.plot.as_ref().zip(recordings.into_iter().last().map(|last| last.timeline));
        let names = list(files.iter().map(|file| &file.name));
        let forecaster =
            self.run_fit(|fit| fit.run(&all)).with_context(|| format!("cannot fit {names}"))?;
        let model = Model { key: Key::default(), forecaster, schema, fitted };

        let summary = FitSummary::new(files, &grids, &model, self.output.as_deref());
        let models = Models(vec![model]);
        self.finish(&models, summary, || match drawn.zip(all.last()) {
            Some(((file, timeline), series)) => self.draw(file, &models.0[0], &timeline, series),
            None => Ok(()),
        })
    }

    fn fit_many(&self) -> Result<()> {
        let (mut contents, mut notes) =
            (with_spinner("reading", |_| self.read_many())?, Notes::default());
        let keyed = |(key, placed): (Key, Result<Recording>)| {
            (key.clone(), placed.map(|recording| (key, recording)))
        };
        let (mut read, mut all) = (Vec::new(), Vec::new());
        for (key, recording) in
            notes.succeeded(contents.place_all().into_iter().map(keyed).collect())?
        {
            let (schema, mut run) = (contents.schema(&recording.timeline.grid)?, [recording]);
            let (file, fitted) = (FileSummary::of(&run[0]), fingerprint(&run[0]));
            all.push((key.name(), series(&mut run, &schema)));
            read.push((key, schema, file, fitted, run));
        }

        let mut panel = self.run_fit(|fit| fit.run_panel(&all))?;
        let mut errors: HashMap<_, _> =
            panel.failures.drain(..).map(|failure| (failure.name, failure.error)).collect();
        let mut outcomes = Vec::new();
        for ((key, schema, file, fitted, run), (name, series)) in read.into_iter().zip(&all) {
            let forecaster = panel
                .models
                .remove(name)
                .ok_or_else(|| errors.remove(name).unwrap_or(FwfError::NoRows));
            let outcome = forecaster.map(|forecaster| {
                let model = Model { key: key.clone(), forecaster, schema, fitted: vec![fitted] };
                let summary = FitSummary::new(vec![file], &[grid_and_start(&run)], &model, None);
                (model, FittedSeries { key: key.clone(), summary }, run, series)
            });
            outcomes.push((key, outcome.map_err(anyhow::Error::from)));
        }
        let done = notes.succeeded(outcomes)?;
        if !notes.failures.is_empty() {
            note(format_args!("left out {} series; the report says why", notes.failures.len()));
        }
        if self.plot.is_some() {
            note_plotted(&done[0].0.key, done.len(), &mut notes);
        }
        let (models, fitted, rows): (_, _, Vec<_>) = done
            .into_iter()
            .map(|(model, fitted, run, series)| (model, fitted, (run, series)))
            .collect();
        let (models, ([recording], series)) = (Models(models), &rows[0]);
        let summary =
            PanelSummary::new(&contents, models.by(), fitted, notes, self.output.as_deref());
        self.finish(&models, summary, || match &self.plot {
            Some(file) => self.draw(file, &models.0[0], &recording.timeline, series),
            None => Ok(()),
        })
    }

    /// Saves the model, prints the report and draws the plot. The model is saved first, so that a
    /// failure in the other two cannot cost the user the fit.
    fn finish(
        &self,
        models: &Models,
        summary: impl Display + Serialize,
        draw: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if let Some(path) = &self.output {
            let _lock = Lock::take(path)?;
            models.save(path)?;
        }
        let report =
            if self.json { serde_json::to_string_pretty(&summary)? } else { summary.to_string() };
        let printed = print(report);
        draw().and(printed)
    }

    /// Draws the last rows of a fitted `series`, which are those that `timeline` covers.
    fn draw(
        &self,
        file: &PlotFile,
        model: &Model,
        timeline: &Timeline,
        series: &Series,
    ) -> Result<()> {
        let forecaster = &model.forecaster;
        let (mut predictions, title) = match self.purpose {
            Purpose::Prediction => (forecaster.predict(series)?, "fitted one step ahead"),
            Purpose::Simulation => {
                (forecaster.simulate(series, forecaster.warm_up())?, "fitted free run")
            }
        };
        let earlier = predictions.drain(..predictions.len() - timeline.len()).len();
        let predictions = Predictions::new(forecaster, predictions, DEFAULT_LEVEL)?;
        predictions.draw_fit(file, model, title, timeline, &series.target()[earlier..])
    }

    /// Reads files of many series, and merges their rows as if they were one file.
    fn read_many(&self) -> Result<FileContents> {
        let mut contents = self.read_options.read(&self.files[0], None, true)?;
        let schema = contents.schema(&Timeline::numbered(1).grid)?;
        for path in &self.files[1..] {
            contents.append(self.read_options.read(path, Some(&schema), true)?)?;
        }
        Ok(contents)
    }

    /// Reads each file as a recording of one series, and sorts the recordings by time if they have
    /// times. The schema gets the last recording's grid.
    fn read(&self) -> Result<(Vec<Recording>, Schema)> {
        let (first, mut schema) = self.read_options.read_first(&self.files[0])?;
        let others = self.files[1..].iter().map(|path| self.read_options.read_like(path, &schema));
        let mut recordings = [Ok(first)].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
        let has_times = schema.grid.has_times();
        if has_times {
            recordings.sort_by_key(|recording| recording.timeline.grid.end);
        }
        let last = &recordings[recordings.len() - 1].timeline;
        schema.grid =
            if has_times { last.grid.clone() } else { Timeline::numbered(last.len()).grid };
        Ok((recordings, schema))
    }

    /// Runs a fit with the settings of the flags, under a progress bar.
    fn run_fit<T>(&self, run: impl FnOnce(&burn_fwf::Fit) -> Result<T, FwfError>) -> Result<T> {
        let mut fit = burn_fwf::Fit::new().aim(match self.purpose {
            Purpose::Prediction => Aim::Prediction,
            Purpose::Simulation => Aim::Simulation,
        });
        fit = match self.model {
            ModelKind::Auto => fit,
            ModelKind::Linear => fit.kind(Kind::Linear),
            ModelKind::Additive => fit.kind(Kind::Additive),
            ModelKind::Mixed => fit.kind(Kind::Mixed),
        };
        if let Some(lags) = self.lags {
            fit = fit.lags(lags);
        }
        if let Some(memory) = self.memory {
            fit = fit.memory(memory);
        }
        if let Some(horizon) = self.horizon {
            fit = fit.horizon(horizon);
        }
        if let Some(floor) = self.floor {
            fit = fit.floor(floor);
        }
        if let Some(cap) = self.cap {
            fit = fit.cap(cap);
        }
        if self.allow_negative {
            fit = fit.allow_negative();
        }
        if self.keep_outliers {
            fit = fit.keep_outliers();
        }
        #[cfg(any(feature = "cuda", feature = "wgpu"))]
        let fit = fit.device(&self.device.open()?);

        let style =
            ProgressStyle::with_template("{spinner} {msg:22} {bar:30} {pos}/{len} {elapsed}")?;
        with_spinner("fitting", |bar| {
            let bar = bar.clone();
            let show = move |Progress { phase, done, total }| {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
                bar.set_style(style.clone());
                bar.set_message(phase.to_string());
            };
            Ok(run(&fit.on_progress(show))?)
        })
    }
}

fn fingerprint(recording: &Recording) -> Fingerprint {
    let start = recording.timeline.start();
    Fingerprint::new(start, start, recording)
}

/// The grid of recordings that follow on from each other, and the position of their first row.
fn grid_and_start(run: &[Recording]) -> (Grid, i64) {
    (run[0].timeline.grid.clone(), run[0].timeline.start())
}

fn series(run: &mut [Recording], schema: &Schema) -> Series {
    model::series(run, schema, true).starting_at(run[0].timeline.start())
}
