//! Repairs rows that lack cells.
//!
//! In a table of fixed-width columns, splitting at spaces loses a cell that is blank or that
//! touches its neighbour, so such a line is split again by position. In a column of merged cells, a
//! blank cell is filled from the row above.

use super::{Cell, Row, Table};

impl Table {
    /// Makes each blank cell in this column repeat the cell above it, as merged cells do.
    pub fn fill_down(&mut self, column: usize) {
        self.fill_down_column = Some(column);
        self.repair_sample();
    }

    pub(super) fn repair_sample(&mut self) {
        let mut above = Row::default();
        for at in 0..self.sample.len() {
            if let Some(row) = self.repaired(&self.sample[at], &mut above) {
                self.sample[at] = row;
            }
        }
    }

    /// Returns the row with its missing cells restored, or `None` if it needs no repair or cannot
    /// be repaired. `above` tracks the last row that had a cell in the fill-down column.
    pub(super) fn repaired(&self, row: &Row, above: &mut Row) -> Option<Row> {
        if let Some(column_ends) = self.column_ends.as_ref().filter(|_| row.len() < self.width) {
            return Some(row.with_cells(
                split_fixed_width(&row.spaced, column_ends)?.into_iter().map(Cell::from),
            ));
        }
        let group = self.fill_down_column.filter(|_| !row.is_blank())?;
        if !row.cell(group).is_empty() {
            above.clone_from(row);
            return None;
        }
        let content = |at| if at == group { above.content(at) } else { row.content(at) };
        Some(row.with_cells((0..row.len()).map(content)))
    }
}

/// The byte offset at which each column ends, if the cells are right-aligned in all the `full`
/// rows.
pub fn column_ends<'a>(full: impl Iterator<Item = &'a Row>) -> Option<Vec<usize>> {
    let ends = |row: &Row| -> Vec<usize> {
        let text = row.spaced.as_bytes();
        (1..=text.len())
            .filter(|&at| text[at - 1] != b' ' && text.get(at).is_none_or(|&next| next == b' '))
            .collect()
    };
    let mut padded = full.filter(|row| row.spaced.contains("  ")).map(ends);
    let column_ends = padded.next()?;
    padded.all(|ends| ends == column_ends).then_some(column_ends)
}

/// Splits a line at the ends of the columns. This fails unless every cell is blank or
/// right-aligned. A cell may touch the one before it only if it starts with a star or a minus.
fn split_fixed_width<'a>(line: &'a str, column_ends: &[usize]) -> Option<Vec<&'a str>> {
    let mut rest = line.trim_end();
    let cell = |(start, end): (&usize, &usize)| {
        let (field, after) = rest.split_at_checked(rest.len().min(end - start))?;
        let cell = field.trim_start();
        rest = after;
        let is_aligned = field.len() == end - start && !cell.contains(' ');
        let is_apart = after.is_empty() || after.starts_with([' ', '*', '-']);
        (cell.is_empty() || is_aligned && is_apart).then_some(cell)
    };
    let cells = [0].iter().chain(column_ends).zip(column_ends).map(cell).collect();
    if rest.is_empty() { cells } else { None }
}
