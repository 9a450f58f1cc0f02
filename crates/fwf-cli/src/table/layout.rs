//! Where the data starts, below any titles, notes and headers.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::{CellKind, ParseOptions, Row};

/// Up to this many rows of numbers above a header are taken for details of the export, not data.
const DETAIL_ROWS: usize = 3;

/// The kind of each column, judged from the rows that have at least one number or time.
pub fn column_kinds(rows: &[Row], parse_options: &ParseOptions) -> Vec<CellKind> {
    let kinds = |row: &Row| row.cells().map(|cell| CellKind::of(cell, parse_options)).collect();
    let mut rows: Vec<Vec<CellKind>> =
        rows.iter().filter(|row| !row.is_comment()).map(kinds).collect();
    rows.retain(|row| row.iter().any(|kind| kind.is_value()));
    // A sentence with a number in it must not add columns.
    if CellKind::of_column(rows.iter().map(|row| row[0])) == CellKind::Number {
        rows.retain(|row| row[0] != CellKind::Word);
    }
    let width = usual_length(rows.iter().map(Vec::len));
    rows.retain(|row| {
        row.len() <= width
            || 2 * row.iter().filter(|&&kind| kind == CellKind::Word).count() <= row.len()
    });

    let mut columns = vec![Vec::new(); rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        columns.iter_mut().zip(row).for_each(|(column, kind)| column.push(kind));
    }
    let kinds = columns.into_iter().map(|cells| CellKind::of_column(cells.into_iter()));
    // Words beyond the end of most rows are remarks.
    kinds
        .enumerate()
        .take_while(|&(at, kind)| at < width || kind != CellKind::Word)
        .map(|(_, kind)| kind)
        .collect()
}

/// The index of the row where a second table starts: a title that follows a blank line and has
/// values somewhere below it.
pub fn next_table(rows: &[Row], parse_options: &ParseOptions) -> Option<usize> {
    let has_value = |row: &Row| row.has_value(parse_options);
    let is_title = |&at: &usize| {
        let row = &rows[at];
        (row.blanks_above > 0 || rows[at - 1].is_blank())
            && !row.is_filler()
            && !row.is_comment()
            && !has_value(row)
    };
    (1..rows.iter().rposition(has_value)?).find(is_title)
}

/// The median of some lengths, or 0 if there are none.
pub fn usual_length(lengths: impl Iterator<Item = usize>) -> usize {
    let mut lengths: Vec<usize> = lengths.collect();
    lengths.sort_unstable();
    lengths.get(lengths.len() / 2).copied().unwrap_or(0)
}

/// The index of the first row of data.
pub fn first_data_row(rows: &[Row], parse_options: &ParseOptions) -> Result<usize> {
    // A long preamble may have numbers of its own in any column, so the columns are judged from the
    // second half of the rows first.
    let mut kinds = column_kinds(&rows[rows.len() / 2..], parse_options);
    if !kinds.iter().any(|kind| kind.is_value()) {
        kinds = column_kinds(rows, parse_options);
    }
    let row_kinds: Vec<RowKind> =
        rows.iter().map(|row| RowKind::of(row, &kinds, parse_options)).collect();
    let data_from = |from: usize| (from..rows.len()).find(|&at| row_kinds[at] == RowKind::Data);
    let mut first = data_from(0).context("there are no rows of numbers")?;

    let is_new = |at: usize| !rows[..first].iter().any(|row| row.cells().eq(rows[at].cells()));
    let mut near =
        (first..rows.len()).filter(|&at| row_kinds[at] != RowKind::Filler).take(DETAIL_ROWS + 1);
    let header = near.find(|&at| row_kinds[at] == RowKind::Names && has_several_names(&rows[at]));
    if let Some(below) = header.filter(|&at| is_new(at)).and_then(data_from) {
        first = below;
    }

    // Rows with bad or missing cells between the names and the first clean row are data too.
    let top =
        row_kinds[..first].iter().rposition(|kind| matches!(kind, RowKind::Names | RowKind::Text));
    let is_bad_cell = |&at: &usize| {
        let ends_in_number =
            rows[at].cell(0).rsplit(' ').next().is_some_and(|word| word.parse::<f64>().is_ok());
        kinds.len() == 1
            && at > 0
            && rows[at].blanks_above == 0
            && row_kinds[at - 1] == RowKind::Names
            && ends_in_number
    };
    // In a file of one column, "about 5" below the name is a bad cell and not a second name.
    if let Some(bad) = top.filter(is_bad_cell) {
        return Ok(bad);
    }
    let mut doubtful =
        (top.map_or(0, |at| at + 1)..first).filter(|&at| row_kinds[at] != RowKind::Filler);
    Ok(match top.map(|at| row_kinds[at]) {
        Some(RowKind::Names) => doubtful.next(),
        _ => match doubtful.clone().rfind(|&at| row_kinds[at] == RowKind::Mixed) {
            Some(header) => doubtful.find(|&at| at > header),
            None => doubtful.next(),
        },
    }
    .unwrap_or(first))
}

fn has_several_names(row: &Row) -> bool {
    row.cells().filter(|cell| !cell.is_empty()).collect::<HashSet<_>>().len() > 1
}

/// How a row fits the columns that hold values.
#[derive(Clone, Copy, PartialEq)]
enum RowKind {
    Data,
    /// A row of data with garbled or missing cells.
    Flawed,
    /// A row of both words and values. It is either a bad row or a header such as `year,1,2,3`.
    Mixed,
    /// A row with a word above each column, or above all but one.
    Names,
    /// A title, a note or a comment.
    Text,
    /// A blank row, or a line of dashes.
    Filler,
}

impl RowKind {
    fn of(row: &Row, columns: &[CellKind], parse_options: &ParseOptions) -> Self {
        if row.is_filler() {
            return Self::Filler;
        }
        let is_label = row.cell(0).ends_with(':') && is_word(row.cell(0), parse_options);
        if row.is_comment() || is_label && columns.first() != Some(&CellKind::Word) {
            return Self::Text;
        }
        let cells: Vec<(CellKind, CellKind)> = (columns.iter().enumerate())
            .filter(|(_, column)| column.is_value())
            .map(|(at, &column)| (column, CellKind::of(row.cell(at), parse_options)))
            .collect();
        let count = |kind| cells.iter().filter(|&&(_, cell)| cell == kind).count();
        let words = count(CellKind::Word);
        let values = count(CellKind::Number) + count(CellKind::Time);
        let time = cells.iter().find(|&&(column, _)| column == CellKind::Time);
        match time.or(cells.first()) {
            Some((CellKind::Time, CellKind::Time)) => Self::Data,
            Some((CellKind::Number, CellKind::Number)) if words == 0 => Self::Data,
            _ if words == 0 && is_numbered(row) => Self::Mixed,
            _ if words == 0
                && values == 0
                && row.cells().any(|cell| is_word(cell, parse_options)) =>
            {
                Self::Text
            }
            // This is a header row of codes that give each column's format, such as `20d`.
            _ if cells.len() > 1 && count(CellKind::Garbled) == cells.len() => Self::Names,
            _ if words == 0 => Self::Flawed,
            _ if values > 0 => Self::Mixed,
            _ if words + count(CellKind::Garbled) + 1 >= cells.len() => Self::Names,
            _ => Self::Text,
        }
    }
}

fn is_word(cell: &str, parse_options: &ParseOptions) -> bool {
    CellKind::of(cell, parse_options) == CellKind::Word
}

/// Whether a row is like `,0,1`, the header that pandas writes for an index and unnamed columns.
fn is_numbered(row: &Row) -> bool {
    row.cell(0).is_empty() && row.cells().skip(1).zip(0..).all(|(cell, at)| cell.parse() == Ok(at))
}
