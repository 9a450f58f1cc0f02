//! The report of `fwf fit --by`, as text or JSON.

use std::{fmt, path::Path};

use burn_fwf::{Choice, Kind};
use serde::Serialize;

use super::{
    notes::Notes,
    report::{FitSummary, baselines, saved_section, section},
};
use crate::{
    formatting::{count, list, printable, quoted},
    load::{FileContents, Key},
};

#[derive(Serialize)]
pub struct PanelSummary {
    file: String,
    /// Notes about the file as a whole.
    notes: Vec<String>,
    by: Vec<String>,
    /// The series that were fitted. There is at least one.
    series: Vec<FittedSeries>,
    failures: Vec<FailedSeries>,
    saved: Option<String>,
    /// Notes about individual series, for the text report.
    #[serde(skip)]
    remarks: Notes,
}

#[derive(Serialize)]
pub struct FittedSeries {
    pub key: Key,
    #[serde(flatten)]
    pub summary: FitSummary,
}

#[derive(Serialize)]
struct FailedSeries {
    key: Key,
    error: String,
}

impl PanelSummary {
    pub fn new(
        contents: &FileContents,
        by: Vec<String>,
        series: Vec<FittedSeries>,
        mut remarks: Notes,
        saved: Option<&Path>,
    ) -> Self {
        for FittedSeries { key, summary } in &series {
            let of_reading = summary.files.iter().flat_map(|file| &file.notes);
            remarks.add(key, of_reading.chain(&summary.notes).cloned());
        }
        let failures = remarks
            .failures
            .iter()
            .cloned()
            .map(|(key, error)| FailedSeries { key, error })
            .collect();
        let saved = saved.map(|path| printable(&path.to_string_lossy()));
        Self {
            file: contents.name().into(),
            notes: contents.notes.clone(),
            by,
            series,
            failures,
            saved,
            remarks,
        }
    }

    fn summaries(&self) -> impl Iterator<Item = &FitSummary> {
        self.series.iter().map(|fitted| &fitted.summary)
    }

    fn read(&self) -> Vec<String> {
        let rows = || self.summaries().flat_map(|summary| &summary.files).map(|file| file.rows);
        let (fewest, most) = (rows().min().unwrap_or(0), rows().max().unwrap_or(0));
        let length =
            if fewest == most { count(most, "row") } else { format!("{fewest} to {most} rows") };
        [&[self.file.clone(), format!("{} series of {length}", self.series.len())], &self.notes[..]]
            .concat()
    }

    /// A line for each family of model with its mean weight over the series, the heaviest first.
    fn choices(&self) -> Vec<String> {
        let mut weights: Vec<(String, f64)> = Vec::new();
        for choice in self.summaries().flat_map(|summary| &summary.report.choices) {
            let (family, weight) = (family(choice), choice.weight / self.series.len() as f64);
            match weights.iter_mut().find(|(name, _)| *name == family) {
                Some((_, total)) => *total += weight,
                None => weights.push((family, weight)),
            }
        }
        weights.sort_by(|p, q| q.1.total_cmp(&p.1));
        let lines =
            weights.iter().map(|(family, weight)| format!("{:.0}% {family}", 100.0 * weight));
        lines.chain(["on average; --json has each series' own".into()]).collect()
    }

    fn errors(&self) -> Vec<String> {
        let line = |index: usize| {
            let name = baselines(&self.series[0].summary.report.held_out)[index].0;
            let compared = || {
                self.summaries()
                    .filter(move |summary| baselines(&summary.report.held_out)[index].1.is_some())
            };
            let beaten = compared().filter(|summary| !summary.not_beaten.contains(&name)).count();
            compared()
                .next()
                .map(|_| format!("beats {name} in {beaten} of {} series", compared().count()))
        };
        (0..3).filter_map(line).collect()
    }
}

fn family(choice: &Choice) -> String {
    match choice.kind {
        _ if choice.shared => choice.to_string(),
        _ if choice.smoothing.is_some() => "smoothed level, trend and season".into(),
        None => "naive".into(),
        Some(Kind::Linear) => "linear".into(),
        Some(Kind::Additive) => "additive".into(),
        Some(Kind::Mixed) => "mixed".into(),
    }
}

impl fmt::Display for PanelSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let by = list(self.by.iter().map(|name| quoted(name)));
        let sections = [
            ("read", self.read()),
            ("columns", vec![format!("{}; by {by}", self.series[0].summary.columns())]),
            ("notes", self.remarks.lines()),
            ("left out", self.remarks.failure_lines()),
            ("chose", self.choices()),
            ("held out", self.errors()),
        ];
        for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            writeln!(f, "{}", section(heading, lines))?;
        }
        f.write_str(&saved_section(self.saved.clone()))
    }
}
