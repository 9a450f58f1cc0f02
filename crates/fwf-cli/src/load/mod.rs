//! Reads a file into evenly spaced columns of numbers.
//!
//! A [`Table`] has only cells. A model needs to know which cells are its target and inputs, which
//! series they belong to, and which rows are not data at all:
//!
//! ```text
//! date,shop,sales
//! 2024-01-01,north,12
//! 2024-01-01,south,7
//! 2024-01-02,north,NA
//! Total,,19
//! ```
//!
//! With `--by shop`, [`ReadOptions::read`] takes these steps:
//!
//! 1. `columns` selects `sales` as the target and `date` as the time.
//! 2. `scan` reads every row once. `values` turns `NA` into NaN, `footer` drops the total, and
//!    `bad_cells` collects anything unreadable. Clean blocks of a single series take the
//!    `fast_path`.
//! 3. `sentinels` checks that no number such as -999 stands for a missing value.
//!
//! The result is a [`FileContents`], with a [`RawSeries`] for each shop. Placing a raw series on a
//! time grid gives a [`Recording`]. A [`Schema`] records how the file was read, so that later files
//! can be read in the same way.

mod bad_cells;
mod columns;
mod contents;
mod fast_path;
mod footer;
mod key;
mod labels;
mod names;
mod raw_series;
mod scan;
mod schema;
mod sentinels;
#[cfg(test)]
mod tests;
mod values;

use std::{fs::File, path::Path};

use anyhow::{Context, Result};

use self::{
    bad_cells::explain_uncomputed_formulas,
    columns::{ColumnFlags, Selection},
    raw_series::FileInfo,
    scan::Scanned,
};
pub use self::{
    contents::FileContents, key::Key, names::Column, raw_series::RawSeries, schema::Schema,
};
use crate::{
    formatting::{lines, printable, quoted},
    table::{Decimal, Dialect, ParseOptions, Separator, Sheet, Table, open_rewindable},
    time::Timeline,
};

/// The most rows in a series, including its absent times.
pub const MAX_ROWS: usize = 100_000_000;

/// All the flags that say how to read a file.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ReadOptions {
    #[command(flatten, next_help_heading = "Columns")]
    pub column_flags: ColumnFlags,
    #[command(flatten, next_help_heading = "Untidy files")]
    pub parse_options: ParseOptions,
    #[command(flatten)]
    pub dialect: Dialect,
}

/// One series from one file, with a value for each slot of its timeline. NaN is a missing value.
pub struct Recording {
    /// The file's name, as messages give it.
    pub name: String,
    /// This is empty in a file of future inputs.
    pub target: Vec<f64>,
    pub inputs: Vec<Vec<f64>>,
    pub timeline: Timeline,
    /// Notes on what was skipped or corrected.
    pub notes: Vec<String>,
}

impl Recording {
    /// Whether `next` starts one step after this recording ends.
    pub fn is_continued_by(&self, next: &Self) -> bool {
        let (this, next) = (&self.timeline, &next.timeline);
        this.grid.has_times()
            && this.is_aligned
            && next.is_aligned
            && next.start() == this.grid.end + 1
    }
}

impl ReadOptions {
    /// Reads the first file of a model of one series.
    pub fn read_first(&self, path: &Path) -> Result<(Recording, Schema)> {
        let mut contents = self.read(path, None, true)?;
        let mut recording = contents.only(None)?;
        if !self.column_flags.one_series {
            let note = labels::check(&contents.table, &contents.selection);
            recording.notes.extend(note.with_context(|| recording.name.clone())?);
        }
        let schema = contents.schema(&recording.timeline.grid)?;
        Ok((recording, schema))
    }

    /// Reads a file of one series, with the columns and the time step of an earlier file.
    pub fn read_like(&self, path: &Path, schema: &Schema) -> Result<Recording> {
        self.read(path, Some(schema), true)?.only(Some(schema))
    }

    /// Reads a file, with the columns of the `known` schema if there is one. `has_target` is false
    /// for a file of future inputs.
    pub fn read(
        &self,
        path: &Path,
        known: Option<&Schema>,
        has_target: bool,
    ) -> Result<FileContents> {
        let name =
            if path == "-" { "standard input".into() } else { printable(&path.to_string_lossy()) };
        let read = || {
            let (table, selection) = self.open(open_rewindable(path)?, known, has_target)?;
            let scanned = scan::scan(&table, &selection)
                .map_err(|error| explain_uncomputed_formulas(error, &table))?;
            let Scanned { raw_series, decimal, notes } = scanned;
            for (index, column) in selection.values().into_iter().enumerate() {
                sentinels::check(
                    &table,
                    column,
                    raw_series.iter().flat_map(|raw| &raw.columns[index]),
                )?;
            }
            if let Some(known) = known {
                known.check_percentages(&table, &selection)?;
            }

            let info = FileInfo {
                name: name.clone(),
                has_target,
                absent_is_zero: table.parse_options.absent_is_zero(),
                ignores_time: self.ignores_time(known),
                lacks_year: selection.time.as_ref().is_some_and(|time| time.lacks_year()),
                zone: table.parse_options.zone.clone(),
            };
            let schema = self.schema(&table, &selection, decimal, info.ignores_time);
            let notes = [skipped_above_notes(&table), notes].concat();
            anyhow::Ok(FileContents { info, raw_series, notes, schema, table, selection })
        };
        read().with_context(|| name.clone())
    }

    /// Opens the table and selects its columns. It tries the dialect of the `known` file first, and
    /// drops that dialect if this file turns out to be laid out in another way.
    fn open(
        &self,
        file: File,
        known: Option<&Schema>,
        has_target: bool,
    ) -> Result<(Table, Selection)> {
        if let Some(known) = known
            && let remembered = self.dialect.or(&known.framing)
            && remembered != self.dialect
            && let Ok((table, selection)) =
                self.open_as(file.try_clone()?, &remembered, Some(known), has_target)
            && table.sample[0].has_value(&table.parse_options)
            && known.columns.time.iter().all(|column| column.find(&table).is_some())
        {
            return Ok((table, selection));
        }
        self.open_as(file, &self.dialect, known, has_target)
    }

    /// Opens the table in one dialect. The options for missing values and the zone carry over from
    /// the `known` file. That file's decimal mark and date format only break ties.
    fn open_as(
        &self,
        file: File,
        dialect: &Dialect,
        known: Option<&Schema>,
        has_target: bool,
    ) -> Result<(Table, Selection)> {
        let fitted_options = known.map(|known| known.spelling.clone()).unwrap_or_default();
        let parse_options = self.parse_options.clone().inheriting_from(&fitted_options);
        let mut table = Table::new(file, dialect, parse_options, fitted_options)?;
        let grid = known.map(|known| &known.grid).filter(|grid| grid.has_times());
        table.had_dates = grid.map(|grid| grid.style.is_calendar());
        if known.is_some_and(|known| known.separator != table.separator) {
            // A different separator means that another program wrote this file, so the fitted
            // file's decimal mark says nothing about it.
            table.fitted_options.decimal = None;
        }
        let column_flags =
            ColumnFlags { no_time: self.ignores_time(known), ..self.column_flags.clone() };
        let selection = Selection::new(
            &mut table,
            &column_flags,
            known.map(|known| &known.columns),
            has_target,
        );
        let selection = selection.map_err(|error| explain_uncomputed_formulas(error, &table))?;
        Ok((table, selection))
    }

    fn ignores_time(&self, known: Option<&Schema>) -> bool {
        self.column_flags.no_time
            || self.column_flags.time.is_empty() && known.is_some_and(|known| known.ignores_time)
    }

    /// The schema of a file that was just read, or `None` if the file has no target.
    fn schema(
        &self,
        table: &Table,
        selection: &Selection,
        decimal: Option<Decimal>,
        ignores_time: bool,
    ) -> Option<Schema> {
        let date_format = selection.time.as_ref().and_then(|time| time.pattern()).map(Into::into);
        // In a file of one column, `--decimal comma` may be the only reason that lines were not
        // split at their commas. Later files must not be split either.
        let is_lone = table.separator == Separator::None && self.parse_options.decimal.is_some();
        let separator = self.dialect.separator.or(is_lone.then_some(Separator::None));
        Some(Schema {
            columns: selection.columns(table)?,
            grid: Timeline::numbered(1).grid,
            spelling: ParseOptions { decimal, date_format, ..table.parse_options.clone() },
            separator: table.separator,
            framing: Dialect { separator, ..self.dialect.clone() },
            hides_percentages: table.sheet().is_some_and(Sheet::hides_percentages),
            ignores_time,
        })
    }
}

fn skipped_above_notes(table: &Table) -> Vec<String> {
    let top = table.header_line().unwrap_or(table.first_line);
    let sheet = table.sheet().map(|sheet| format!("sheet {}", quoted(&sheet.name)));
    let preamble = (top > 1).then(|| format!("skipped {} above the table", lines(1, top - 1)));
    sheet.into_iter().chain(preamble).collect()
}
