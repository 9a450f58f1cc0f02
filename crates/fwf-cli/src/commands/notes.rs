//! Collects the notes that a command prints about each series, and the errors of series that
//! failed.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use burn_fwf::{Anomaly, AnomalyKind};

use crate::{
    formatting::{Exact, count, list, list_up_to},
    load::{FileContents, Key, Recording},
    output::note,
    time::Grid,
};

/// Limits on the notes that are printed and on the series that one note names, so that the output
/// stays readable.
const MOST_NOTES: usize = 20;
const MOST_NAMES: usize = 5;

#[derive(Default)]
pub struct Notes {
    remarks: Vec<(Key, String)>,
    /// Each series that was left out, and why.
    pub failures: Vec<(Key, String)>,
}

impl Notes {
    pub fn add(&mut self, key: &Key, texts: impl IntoIterator<Item = String>) {
        self.remarks.extend(texts.into_iter().map(|text| (key.clone(), text)));
    }

    /// Adds the notes about a file of many series as a whole. A file of one series needs no such
    /// step, because its recording already carries the file's notes.
    pub fn add_file(&mut self, contents: &FileContents, is_panel: bool) {
        let texts = contents.notes.iter().filter(|_| is_panel);
        self.add(&Key::default(), texts.map(|text| format!("{}: {text}", contents.name())));
    }

    /// Returns the results of the series that succeeded, and records the errors of the others. It
    /// fails if no series succeeded.
    pub fn succeeded<T>(&mut self, outcomes: Vec<(Key, Result<T>)>) -> Result<Vec<T>> {
        let (mut done, mut first) = (Vec::new(), None);
        for (key, outcome) in outcomes {
            match outcome {
                Ok(result) => done.push(result),
                Err(error) => {
                    self.failures.push((key.clone(), format!("{error:#}")));
                    first.get_or_insert((key, error));
                }
            }
        }
        match first {
            _ if !done.is_empty() => Ok(done),
            Some((key, error)) if key == Key::default() => Err(error),
            Some((key, error)) => {
                Err(error.context(format!("no series is left; the first is {key}")))
            }
            None => Err(anyhow!("the file has none of the model's series")),
        }
    }

    /// The notes as lines of text. Series that have the same note share a line.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = grouped(&self.remarks, MOST_NAMES);
        if self.remarks.iter().any(|(key, _)| *key != Key::default()) && lines.len() > MOST_NOTES {
            let others = lines.split_off(MOST_NOTES).len();
            lines.push(format!("and {}", count(others, "more note")));
        }
        lines
    }

    pub fn failure_lines(&self) -> Vec<String> {
        grouped(&self.failures, usize::MAX)
    }

    pub fn print(&self) {
        self.lines().iter().for_each(note);
        self.failure_lines().iter().for_each(|line| note(format_args!("left out {line}")));
    }
}

fn grouped(remarks: &[(Key, String)], most_names: usize) -> Vec<String> {
    let (mut group_of_text, mut groups) = (HashMap::new(), Vec::<(&String, Vec<&Key>)>::new());
    for (key, text) in remarks {
        let index = *group_of_text.entry(text).or_insert_with(|| {
            groups.push((text, Vec::new()));
            groups.len() - 1
        });
        groups[index].1.extend((*key != Key::default()).then_some(key));
    }
    let line = |(text, keys): (&String, Vec<&Key>)| match keys.is_empty() {
        true => text.clone(),
        false => format!("{}: {text}", list_up_to(keys, most_names)),
    };
    groups.into_iter().map(line).collect()
}

/// The notes on what was skipped or corrected in a recording, each with the file's name.
pub fn of_reading(recording: &Recording) -> Vec<String> {
    recording.notes.iter().map(|text| format!("{}: {text}", recording.name)).collect()
}

/// Names the anomalies of a recording whose first row is at position `start` of the grid.
pub fn of_anomalies<'a>(
    anomalies: impl Iterator<Item = &'a Anomaly> + Clone,
    grid: &Grid,
    start: i64,
) -> Vec<String> {
    let when = |anomaly: &Anomaly| {
        let label = grid.label(start + anomaly.row as i64).unwrap_or_default();
        if grid.has_times() { label } else { format!("row {label}") }
    };
    let value_and_time =
        |anomaly: &Anomaly| format!("{} at {}", Exact(anomaly.value), when(anomaly));
    let of_kind = |kind| anomalies.clone().filter(move |anomaly| anomaly.kind == kind);
    let outliers: Vec<String> = of_kind(AnomalyKind::Outlier).map(value_and_time).collect();
    let shifts: Vec<String> = of_kind(AnomalyKind::LevelShift).map(when).collect();

    let mut notes = Vec::new();
    if !outliers.is_empty() {
        notes.push(format!("set aside {}: {}", count(outliers.len(), "outlier"), list(outliers)));
    }
    if !shifts.is_empty() {
        notes.push(format!(
            "the level shifts at {}, and forecasts follow the new level",
            list(shifts)
        ));
    }
    notes.extend(of_kind(AnomalyKind::Undecided).map(|last| {
format!("set aside the last value, {}, as an outlier; it may also be a new level, which the next row will show", value_and_time(last))
    }));
    notes
}
