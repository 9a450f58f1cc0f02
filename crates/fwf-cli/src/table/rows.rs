//! Rows of cells, with the line numbers and blank lines that a CSV parser drops.

use std::io::Read;

use anyhow::{Result, bail};
use csv::StringRecord;

use super::{Cell, CellKind, ParseOptions, Separator, TypedValue};

/// Marks that may follow a value to point to a footnote.
const FOOTNOTE_MARKS: [char; 4] = ['*', '#', '†', '‡'];

/// One record of the file.
#[derive(Clone, Default)]
pub struct Row {
    /// The line on which the row starts, counting from 1.
    pub line: u64,
    /// The number of empty lines directly above the row.
    pub blanks_above: u64,
    /// The line as it was written, if spaces separate its cells.
    pub(super) spaced: String,
    record: StringRecord,
    /// The stored value of each cell in a workbook. A row parsed from text has none.
    typed: Vec<Option<TypedValue>>,
}

impl Row {
    /// A cell's text, without padding or a footnote mark; empty beyond the end of the row.
    pub fn cell(&self, column: usize) -> &str {
        let cell = self.record.get(column).unwrap_or_default();
        let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\x1a'));
        // The parser keeps quotes that follow a space.
        let cell = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
        let bare = cell.trim_end_matches(FOOTNOTE_MARKS).trim_end();
        let is_value = || bare.contains(char::is_numeric) && !bare.starts_with(char::is_alphabetic);
        if bare.len() < cell.len() && is_value() { bare } else { cell }
    }

    /// A cell with what its workbook stores for it.
    pub fn content(&self, column: usize) -> Cell<'_> {
        Cell { text: self.cell(column), typed: self.typed.get(column).copied().flatten() }
    }

    pub fn has_footnote(&self, column: usize) -> bool {
        let is_marked = |cell: &str| cell.trim_end().ends_with(FOOTNOTE_MARKS);
        self.record.get(column).is_some_and(is_marked) && !is_marked(self.cell(column))
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.cell(column))
    }

    pub fn len(&self) -> usize {
        self.record.len()
    }

    /// Roughly how many bytes the row holds.
    pub(super) fn size(&self) -> usize {
        self.len() + self.record.as_slice().len() + self.spaced.len()
    }

    /// Empties the row so that it can be reused for another line.
    pub(super) fn restart(&mut self, line: u64, blanks_above: u64) {
        (self.line, self.blanks_above) = (line, blanks_above);
        self.record.clear();
        self.typed.clear();
    }

    pub(super) fn push(&mut self, cell: Cell) {
        self.record.push_field(cell.text);
        self.typed.push(cell.typed);
    }

    /// A row with the same line number as this one, and other cells.
    pub(super) fn with_cells<'a>(&self, cells: impl Iterator<Item = Cell<'a>>) -> Self {
        let mut row = Self { line: self.line, blanks_above: self.blanks_above, ..Self::default() };
        cells.for_each(|cell| row.push(cell));
        row
    }

    /// The number of cells up to the last that is filled.
    pub fn filled_len(&self) -> usize {
        (0..self.len()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |last| last + 1)
    }

    pub fn is_blank(&self) -> bool {
        self.filled_len() == 0
    }

    /// Whether some cell is a number or a time.
    pub fn has_value(&self, parse_options: &ParseOptions) -> bool {
        self.cells().any(|cell| CellKind::of(cell, parse_options).is_value())
    }

    /// Whether the row is blank or only a line of dashes.
    pub fn is_filler(&self) -> bool {
        self.cells().all(is_rule)
    }

    /// Whether the row starts with `#`. A spreadsheet's error values, such as `#N/A` and `#DIV/0!`,
    /// are cells and not comments.
    pub fn is_comment(&self) -> bool {
        let first = self.cell(0);
        let is_error =
            || !is_rule(&first[1..]) && !first.contains(|c: char| c == ' ' || c.is_lowercase());
        first.starts_with('#') && !is_error()
    }
}

fn is_rule(cell: &str) -> bool {
    cell.chars().all(|c| "-=+_".contains(c))
}

/// Parses [`NormalisedText`](super::lines::NormalisedText) into rows.
pub struct RowReader<R> {
    reader: csv::Reader<R>,
    separator: Separator,
    first_line: u64,
    row: Row,
}

impl<R: Read> RowReader<R> {
    pub fn new(text: R, separator: Separator, first_line: u64) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator.byte());
        Self { reader: builder.from_reader(text), separator, first_line, row: Row::default() }
    }

    pub fn next(&mut self) -> Result<Option<&Row>> {
        let start = self.reader.position().line();
        if !self.reader.read_record(&mut self.row.record)? {
            return Ok(None);
        }
        let extra_lines = (self.reader.position().line() - start).saturating_sub(1);
        let row = &mut self.row;
        row.blanks_above = match extra_lines {
            0 => 0,
            _ => extra_lines.saturating_sub(row.record.as_slice().matches('\n').count() as u64),
        };
        row.line = self.first_line + (start - 1) + row.blanks_above;
        if self.separator == Separator::Space {
            row.spaced = row.record.iter().collect::<Vec<_>>().join(" ");
            row.record = row.record.iter().filter(|cell| !cell.is_empty()).collect();
        }
        Ok(Some(row))
    }
}

/// Refuses a row with a quote that is never closed, which makes the parser read the rows below it
/// as one cell.
pub fn check_quotes(row: &Row, separator: Separator, width: usize) -> Result<()> {
    if !row.record.as_slice().contains('\n') {
        return Ok(());
    }
    let is_row = |line: &str| {
        let cells = || line.split(char::from(separator.byte()));
        cells().count() >= width && cells().any(|cell| cell.trim().parse::<f64>().is_ok())
    };
    match row.record.iter().position(|cell| cell.lines().skip(1).any(is_row)) {
        Some(column) => bail!(
            "line {}, column {}: a quote opens here and takes in the rows below; close or remove it",
            row.line,
            column + 1
        ),
        None => Ok(()),
    }
}
