//! The report of `fwf fit` on one series, as text or JSON.

use std::{fmt, path::Path};

use burn_fwf::{Aim, HeldOut, Report, Transform};
use serde::Serialize;

use super::notes;
use crate::{
    formatting::{count, list, printable, quoted, short_number},
    load::{Column, Recording},
    model::Model,
    time::Grid,
};

/// A baseline whose error is within this share of the model's counts as a tie.
const TIE: f64 = 0.005;

#[derive(Serialize)]
pub struct FileSummary {
    pub name: String,
    pub rows: usize,
    first: String,
    last: String,
    step: String,
    /// The number of missing cells in the target and the inputs.
    missing_values: usize,
    absent_times: usize,
    pub notes: Vec<String>,
}

impl FileSummary {
    pub fn of(recording: &Recording) -> Self {
        let timeline = &recording.timeline;
        let (rows, absent_times) = (timeline.rows(), timeline.len() - timeline.rows());
        let missing = |column: &Vec<f64>| {
            (0..rows).filter(|&row| column[timeline.slot(row)].is_nan()).count()
        };
        Self {
            name: recording.name.clone(),
            rows,
            first: timeline.label(0),
            last: timeline.label(rows - 1),
            step: timeline.grid.step.to_string(),
            missing_values: recording.inputs.iter().chain([&recording.target]).map(missing).sum(),
            absent_times,
            notes: recording.notes.clone(),
        }
    }

    fn lines(&self, has_times: bool) -> Vec<String> {
        let Self { name, first, last, step, .. } = self;
        let span =
            if has_times { format!(" from {first} to {last}, step {step}") } else { String::new() };
        let mut missing = count(self.missing_values, "missing value");
        if self.absent_times > 0 {
            missing += &format!(" and {}", count(self.absent_times, "absent time"));
        }
        let head = [name.clone(), format!("{}{span}, {missing}", count(self.rows, "row"))];
        [&head[..], &self.notes].concat()
    }
}

#[derive(Serialize)]
pub struct FitSummary {
    pub files: Vec<FileSummary>,
    target: String,
    inputs: Vec<String>,
    time: Vec<String>,
    #[serde(flatten)]
    pub report: Report,
    /// Notes on anomalies and unused inputs.
    pub notes: Vec<String>,
    /// The baselines that the model does not beat.
    pub not_beaten: Vec<&'static str>,
    saved: Option<String>,
}

pub fn baselines(held_out: &HeldOut) -> [(&'static str, Option<f64>); 3] {
    [
        ("linear", Some(held_out.linear).filter(|error| !error.is_nan())),
        ("seasonal naive", held_out.seasonal_naive),
        ("persistence", Some(held_out.persistence)),
    ]
}

impl FitSummary {
    /// `grids` has the grid of each fitted recording, and the position of its first row.
    pub fn new(
        files: Vec<FileSummary>,
        grids: &[(Grid, i64)],
        model: &Model,
        saved: Option<&Path>,
    ) -> Self {
        let (columns, report) = (&model.schema.columns, model.forecaster.report().clone());
        let is_as_good = |error: f64| error * (1.0 - TIE) <= report.held_out.model;
        let not_beaten = (baselines(&report.held_out).into_iter())
            .filter_map(|(name, error)| error.is_some_and(is_as_good).then_some(name))
            .collect();
        let anomalies = grids.iter().enumerate().flat_map(|(index, (grid, start))| {
            notes::of_anomalies(
                report.anomalies.iter().filter(|anomaly| anomaly.recording == index),
                grid,
                *start,
            )
        });
        let why = if report.candidates > 1 {
            "it never changes"
        } else {
            "there is too little to learn its effect from"
        };
        let unused = report
            .unused_inputs
            .iter()
            .map(|name| format!("input {} is unused, as {why}", quoted(name)));
        Self {
            notes: anomalies.chain(unused).collect(),
            files,
            target: columns.target.title(),
            inputs: columns.input_names(),
            time: columns.time.iter().map(Column::title).collect(),
            report,
            not_beaten,
            saved: saved.map(|path| printable(&path.to_string_lossy())),
        }
    }

    pub fn columns(&self) -> String {
        let names = |names: &[String]| list(names.iter().map(|name| quoted(name)));
        let (time, inputs) = (names(&self.time), names(&self.inputs));
        format!("target {}; inputs {inputs}; time {time}", quoted(&self.target))
    }

    fn choice(&self) -> Vec<String> {
        let Report { candidates, diverged, windows_left_out, seasons, .. } = &self.report;
        let mut lines = choices(&self.report);
        let rejected =
            if *diverged > 0 { format!(", of which {diverged} diverged") } else { String::new() };
        lines.push(format!("out of {}{rejected}", count(*candidates, "candidate")));
        match self.report.transform {
            Transform::Root => lines.push("on the square root of the target".into()),
            Transform::Log { .. } => lines.push("on the logarithm of the target".into()),
            _ => {}
        }
        if !seasons.is_empty() {
            lines.push(format!("seasons, in rows: {}", list(seasons)));
        }
        if *windows_left_out > 0 {
            lines.push(format!(
                "{} with a missing value left out",
                count(*windows_left_out, "window")
            ));
        }
        lines
    }

    fn errors(&self) -> Vec<String> {
        let held_out = &self.report.held_out;
        if held_out.forecasts == 0 {
            return vec!["too few rows to hold any out".into()];
        }
        let ahead = match (self.report.aim, held_out.leads) {
            (Aim::Simulation, leads) => format!("in free runs of {}", count(leads, "step")),
            (_, 1) => "1 step ahead".into(),
            (_, leads) => format!("1 to {leads} steps ahead"),
        };
        let errors = [("this model", Some(held_out.model))].into_iter().chain(baselines(held_out));
        let errors = errors.map(|(name, error)| {
            let absent = if name == "linear" { "too little to fit" } else { "no season found" };
            format!("{name:16}{}", error.map_or(absent.into(), short_number))
        });
        let verdict = match self.not_beaten.as_slice() {
            [] => "the model beats every baseline".into(),
            names => format!("the model does not beat {}", list(names)),
        };
        let head = format!("RMSE of {}, {ahead}", count(held_out.forecasts, "forecast"));
        [head].into_iter().chain(errors).chain([verdict]).collect()
    }
}

/// A line for each model in the chosen blend, with its weight.
pub fn choices(report: &Report) -> Vec<String> {
    report.choices.iter().map(|choice| format!("{:.0}% {choice}", 100.0 * choice.weight)).collect()
}

/// Formats a section of a report, with its heading in the left margin.
pub fn section(heading: &str, lines: &[String]) -> String {
    format!("{heading:10}{}", lines.join(&format!("\n{:10}", "")))
}

impl fmt::Display for FitSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for file in &self.files {
            writeln!(f, "{}", section("read", &file.lines(!self.time.is_empty())))?;
        }
        writeln!(f, "{}", section("columns", &[self.columns()]))?;
        if !self.notes.is_empty() {
            writeln!(f, "{}", section("notes", &self.notes))?;
        }
        writeln!(f, "{}", section("chose", &self.choice()))?;
        writeln!(f, "{}", section("held out", &self.errors()))?;
        f.write_str(&saved_section(self.saved.clone()))
    }
}

pub fn saved_section(saved: Option<String>) -> String {
    section("saved", &[saved.unwrap_or("nothing; --output MODEL keeps the model".into())])
}
