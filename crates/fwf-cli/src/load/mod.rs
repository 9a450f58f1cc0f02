//! From a file to evenly spaced columns of numbers.

mod codes;
mod columns;
mod contents;
mod faults;
mod key;
mod labels;
mod names;
mod part;
mod scan;
#[cfg(test)]
mod tests;
mod tidy;
mod values;

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use self::{
    columns::{ColumnFlags, Selection},
    names::Columns,
    part::Source,
    scan::Scanned,
};
pub use self::{contents::Contents, key::Key, names::Column, part::Part};
use crate::{
    table::{Framing, Separator, Spelling, Table},
    time::{Grid, Timeline},
    words::{lines, printable, quoted},
};

/// Counts absent times too.
pub const MAX_ROWS: usize = 100_000_000;

/// Everything that the user may say about a file.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Reading {
    #[command(flatten, next_help_heading = "Columns")]
    pub choice: ColumnFlags,
    #[command(flatten, next_help_heading = "Untidy files")]
    pub spelling: Spelling,
    #[command(flatten)]
    pub framing: Framing,
}

/// What reading one file teaches about the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub columns: Columns,
    pub grid: Grid,
    spelling: Spelling,
    separator: Separator,
    ignores_time: bool,
}

/// One file's series, with a value for each slot of its timeline. NaN is missing.
pub struct Recording {
    /// The file, as messages call it.
    pub name: String,
    /// Empty in a file of future inputs.
    pub target: Vec<f64>,
    pub inputs: Vec<Vec<f64>>,
    pub timeline: Timeline,
    /// What was skipped or set right.
    pub notes: Vec<String>,
}

impl Recording {
    /// Whether `next` starts at the time after this one's last.
    pub fn runs_into(&self, next: &Self) -> bool {
        let (own, next) = (&self.timeline, &next.timeline);
        own.grid.has_times()
            && own.is_aligned
            && next.is_aligned
            && next.start() == own.grid.end + 1
    }
}

impl Schema {
    /// Remembers what was said about missing values in a later file.
    pub fn learn_codes(&mut self, said: &Spelling) {
        let Spelling { missing, keep, absent, .. } = said.clone().with_codes_of(&self.spelling);
        (self.spelling.missing, self.spelling.keep, self.spelling.absent) = (missing, keep, absent);
    }
}

impl Reading {
    /// Reads the first file of a model of one series.
    pub fn first(&self, path: &Path) -> Result<(Recording, Schema)> {
        let mut contents = self.read(path, None, true)?;
        let mut recording = contents.only(None)?;
        if !self.choice.one_series {
            let note = labels::check(&contents.table, &contents.selection);
            recording.notes.extend(note.with_context(|| recording.name.clone())?);
        }
        let schema = contents.schema(&recording.timeline.grid)?;
        Ok((recording, schema))
    }

    /// Reads one series with the columns and the time step of an earlier one.
    pub fn like(&self, path: &Path, schema: &Schema) -> Result<Recording> {
        self.read(path, Some(schema), true)?.only(Some(schema))
    }

    /// Reads a file, with the columns of a `known` one. A file of future inputs need have no target.
    pub fn read(&self, path: &Path, known: Option<&Schema>, has_target: bool) -> Result<Contents> {
        let name =
            if path == "-" { "standard input".into() } else { printable(&path.to_string_lossy()) };
        let read = || {
            let mut table = self.open(path, known)?;
            let mut choice = self.choice.clone();
            choice.no_time |=
                choice.time.is_empty() && known.is_some_and(|known| known.ignores_time);
            let selection =
                Selection::new(&mut table, &choice, known.map(|known| &known.columns), has_target)?;
            let Scanned { parts, decimal, notes } = scan::scan(&table, &selection)?;
            for (index, column) in selection.values().into_iter().enumerate() {
                codes::check(&table, column, parts.iter().flat_map(|part| &part.columns[index]))?;
            }

            let schema = selection.columns(&table).map(|columns| {
                let date_format =
                    selection.time.as_ref().and_then(|time| time.pattern()).map(Into::into);
                Schema {
                    columns,
                    grid: Timeline::numbered(1).grid,
                    spelling: Spelling { decimal, date_format, ..table.spelling.clone() },
                    separator: table.separator,
                    ignores_time: choice.no_time,
                }
            });
            let absent_is_zero = table.spelling.absent_is_zero();
            let source = Source {
                name: name.clone(),
                has_target,
                absent_is_zero,
                ignores_time: choice.no_time,
            };
            let notes = [framing_notes(&table), notes].concat();
            anyhow::Ok(Contents { source, parts, notes, schema, table, selection })
        };
        read().with_context(|| name.clone())
    }

    /// Missing-value codes carry over from the `known` file. Its formats only break ties.
    fn open(&self, path: &Path, known: Option<&Schema>) -> Result<Table> {
        let habits = known.map(|known| known.spelling.clone()).unwrap_or_default();
        let spelling = self.spelling.clone().with_codes_of(&habits);
        let mut table = Table::open(path, &self.framing, spelling, habits)?;
        let grid = known.map(|known| &known.grid).filter(|grid| grid.has_times());
        table.had_dates = grid.map(|grid| grid.style.is_calendar());
        if known.is_some_and(|known| known.separator != table.separator) {
            // Another program wrote this one.
            table.habits.decimal = None;
        }
        Ok(table)
    }
}

fn framing_notes(table: &Table) -> Vec<String> {
    let top = table.header_line().unwrap_or(table.sample[0].line);
    let sheet = table.sheet().map(|name| format!("sheet {}", quoted(name)));
    let preamble = (top > 1).then(|| format!("skipped {} above the table", lines(1, top - 1)));
    sheet.into_iter().chain(preamble).collect()
}
