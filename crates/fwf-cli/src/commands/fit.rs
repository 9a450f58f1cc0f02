//! `fwf fit`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use burn_fwf::{Aim, Forecaster, Kind, Progress, Series};
use indicatif::ProgressStyle;

use super::{
    predictions::{DEFAULT_LEVEL, Predictions},
    report::{FileSummary, Summary},
    working,
};
use crate::{
    load::{Reading, Recording, Schema},
    model::{self, Model},
    output::{check_outputs, print},
    plot::PlotFile,
    stretch::Stretch,
    time::Timeline,
    words::list,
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
pub struct Fit {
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
    reading: Reading,
}

impl Fit {
    pub fn run(self) -> Result<()> {
        let outputs =
            self.output.as_deref().into_iter().chain(self.plot.as_ref().map(PlotFile::path));
        check_outputs(outputs, self.files.iter().map(PathBuf::as_path))?;
        let (mut recordings, schema) = working("reading", |_| self.read())?;
        let files: Vec<FileSummary> = recordings.iter().map(FileSummary::of).collect();

        let fitted = (recordings.iter())
            .map(|recording| Stretch::new(recording.timeline.start(), &recording.target))
            .collect();
        let series = |run: &mut [Recording]| {
            model::series(run, &schema, true).starting_at(run[0].timeline.start())
        };
        let all: Vec<Series> = recordings.chunk_by_mut(Recording::runs_into).map(series).collect();
        // A timeline is as large as a column, so only one that will be drawn is kept.
        let drawn = self.plot.as_ref().zip(recordings.into_iter().last().map(|last| last.timeline));
        let names = list(files.iter().map(|file| &file.name));
        let forecaster = self.fit(&all).with_context(|| format!("cannot fit {names}"))?;
        let model = Model { forecaster, schema, fitted };

        if let Some(((file, timeline), series)) = drawn.zip(all.last()) {
            let forecaster = &model.forecaster;
            let (mut predictions, title) = match self.purpose {
                Purpose::Prediction => (forecaster.predict(series)?, "fitted one step ahead"),
                Purpose::Simulation => {
                    (forecaster.simulate(series, forecaster.warm_up())?, "fitted free run")
                }
            };
            let earlier = predictions.drain(..predictions.len() - timeline.len()).len();
            let predictions = Predictions::new(forecaster, predictions, DEFAULT_LEVEL)?;
            let actual = &series.target()[earlier..];
            predictions.draw_fit(file, &model.schema, title, &timeline, actual)?;
        }
        let summary = Summary::new(files, &model, self.output.as_deref());
        let report =
            if self.json { serde_json::to_string_pretty(&summary)? } else { summary.to_string() };
        self.output.as_deref().map_or(Ok(()), |path| model.save(path))?;
        print(report)
    }

    /// The recordings, in order of time if they have any. The schema's grid is the last one's.
    fn read(&self) -> Result<(Vec<Recording>, Schema)> {
        let (first, mut schema) = self.reading.first(&self.files[0])?;
        let others = self.files[1..].iter().map(|path| self.reading.like(path, &schema));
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

    fn fit(&self, series: &[Series]) -> Result<Forecaster> {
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
        fit = self.lags.into_iter().fold(fit, burn_fwf::Fit::lags);
        fit = self.memory.into_iter().fold(fit, burn_fwf::Fit::memory);
        fit = self.horizon.into_iter().fold(fit, burn_fwf::Fit::horizon);
        #[cfg(any(feature = "cuda", feature = "wgpu"))]
        let fit = fit.device(&self.device.open()?);

        let style =
            ProgressStyle::with_template("{spinner} {msg:22} {bar:30} {pos}/{len} {elapsed}")?;
        working("fitting", |bar| {
            let bar = bar.clone();
            let show = move |Progress { phase, done, total }| {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
                bar.set_style(style.clone());
                bar.set_message(phase.to_string());
            };
            Ok(fit.on_progress(show).run(series)?)
        })
    }
}
