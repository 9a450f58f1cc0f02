//! What lies below a table's data: notes, totals and other tables.

use anyhow::{Result, ensure};

use crate::{
    formatting::lines,
    table::{CellKind, Row, Table},
    time::{Stamp, Times},
};

/// A footer has at most this many rows with numbers. More than that are data that has gone wrong.
const MAX_SUMMARY_ROWS: usize = 8;

const SUMMARY_LABELS: [&str; 12] = [
    "total", "totals", "grand", "sum", "summe", "gesamt", "mean", "average", "avg", "median",
    "min", "max",
];

/// The rows since the last row that was clearly data. They are a footer unless more data follows.
#[derive(Default)]
pub struct PendingFooter {
    /// The numbers of rows and of bad cells before the footer, to go back to if it is dropped.
    pub rows: usize,
    pub bad_cells: usize,
    /// The footer's first and last lines that have any text.
    lines: Option<(u64, u64)>,
    rows_with_numbers: usize,
    /// Whether the footer starts with words below a blank line.
    has_title: bool,
    /// The first and last times of the table above, once the footer has turned out to be a second
    /// table.
    table_above: Option<[Stamp; 2]>,
}

impl PendingFooter {
    pub fn after(rows: usize, bad_cells: usize) -> Self {
        Self { rows, bad_cells, ..Self::default() }
    }

    pub fn add(&mut self, line: u64, has_number: bool, follows_blank: bool) {
        self.has_title |= self.lines.is_none() && follows_blank && !has_number;
        self.lines = Some((self.lines.map_or(line, |(first, _)| first), line));
        self.rows_with_numbers += usize::from(has_number);
    }

    /// Whether a line belongs to a second table, which starts with a title and then a row of data.
    ///
    /// The line's `stamps` must lie within the `times` of the first table. If they do not, the
    /// series itself probably goes on below the title. Skipping those rows would lose data, so that
    /// is an error.
    pub fn belongs_to_next_table(
        &mut self,
        line: u64,
        stamps: &[Stamp],
        is_like_data: bool,
        times: &Times,
    ) -> Result<bool> {
        if self.table_above.is_none() && self.has_title && is_like_data {
            self.table_above = times.bounds();
        }
        let (Some([first, last]), Some((title, _))) = (self.table_above, self.lines) else {
            return Ok(false);
        };
        ensure!(
            !is_like_data
                || stamps.iter().all(|time| (first.wall..=last.wall).contains(&time.wall)),
            "the text on line {title} interrupts the table, whose times go on below it; remove it, or split the file there"
        );
        self.add(line, true, false);
        Ok(true)
    }

    pub fn is_footer(&self) -> bool {
        self.table_above.is_some() || self.rows_with_numbers <= MAX_SUMMARY_ROWS
    }

    pub fn note(&self) -> Option<String> {
        let what = if self.table_above.is_some() { "a second table" } else { "a footer" };
        self.lines.map(|(first, last)| format!("skipped {what} on {}", lines(first, last)))
    }
}

/// Whether a row that starts with this cell may be a note or a total, whatever else it holds.
#[inline]
pub fn is_label(table: &Table, cell: &str) -> bool {
    let is_summary = |cell: &str| {
        let word = cell.split([' ', ':']).next().unwrap_or_default();
        SUMMARY_LABELS.iter().any(|summary| word.eq_ignore_ascii_case(summary))
    };
    cell.starts_with(char::is_alphabetic)
        && match table.kinds[0] {
            CellKind::Number => CellKind::of(cell, &table.parse_options) == CellKind::Word,
            // Rows of data may all be labelled "Total".
            _ => is_summary(cell) && !is_summary(table.sample[0].cell(0)),
        }
}

/// Whether a row has words, and nothing like a value in any column of numbers.
pub fn is_prose(table: &Table, row: &Row) -> bool {
    let kind = |column| CellKind::of(row.cell(column), &table.parse_options);
    let is_like_value = |column| !matches!(kind(column), CellKind::Word | CellKind::Missing);
    (0..row.len()).any(|column| kind(column) == CellKind::Word)
        && !table.numeric_columns().any(is_like_value)
}

/// Whether the last value is the sum of the others, and too large to be one of them.
pub fn ends_in_total(values: &[f64]) -> bool {
    let Some((total, others)) = values.split_last() else { return false };
    let known = others.iter().filter(|value| !value.is_nan());
    // The sum need not be exact, because cells are often shown with fewer digits than were added.
    others.len() >= 10
        && known.clone().all(|value| 3.0 * value.abs() < total.abs())
        && (known.sum::<f64>() / total - 1.0).abs() < 1e-4
}
