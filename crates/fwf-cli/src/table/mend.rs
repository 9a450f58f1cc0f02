//! Rows that lack cells: those of fixed widths, which may be blank or touch, and those that repeat the one above.

use super::{Cell, Row, Table};

impl Table {
    /// From now on, a blank cell in this column repeats the one above, as merged cells do.
    pub fn fill_down(&mut self, column: usize) {
        self.grouping = Some(column);
        self.mend_sample();
    }

    pub(super) fn mend_sample(&mut self) {
        let mut above = Row::default();
        for at in 0..self.sample.len() {
            if let Some(row) = self.mended(&self.sample[at], &mut above) {
                self.sample[at] = row;
            }
        }
    }

    /// A row with the cells that it lacks, if they can be found. `above` is the last row that began a group.
    pub(super) fn mended(&self, row: &Row, above: &mut Row) -> Option<Row> {
        if let Some(edges) = self.edges.as_ref().filter(|_| row.len() < self.width) {
            return Some(row.with_cells(cut(&row.spaced, edges)?.into_iter().map(Cell::from)));
        }
        let group = self.grouping.filter(|_| !row.is_blank())?;
        if !row.cell(group).is_empty() {
            above.clone_from(row);
            return None;
        }
        let content = |at| if at == group { above.content(at) } else { row.content(at) };
        Some(row.with_cells((0..row.len()).map(content)))
    }
}

/// Where the cells of each column end, if they line up on the right in all the `full` rows.
pub fn edges<'a>(full: impl Iterator<Item = &'a Row>) -> Option<Vec<usize>> {
    let ends = |row: &Row| -> Vec<usize> {
        let text = row.spaced.as_bytes();
        (1..=text.len())
            .filter(|&at| text[at - 1] != b' ' && text.get(at).is_none_or(|&next| next == b' '))
            .collect()
    };
    let mut padded = full.filter(|row| row.spaced.contains("  ")).map(ends);
    let edges = padded.next()?;
    padded.all(|own| own == edges).then_some(edges)
}

/// A line's cells, if each is blank or ends at its edge. Only stars or a minus may touch the cell before.
fn cut<'a>(line: &'a str, edges: &[usize]) -> Option<Vec<&'a str>> {
    let mut rest = line.trim_end();
    let cell = |(start, end): (&usize, &usize)| {
        let (field, after) = rest.split_at_checked(rest.len().min(end - start))?;
        let cell = field.trim_start();
        rest = after;
        let is_aligned = field.len() == end - start && !cell.contains(' ');
        let is_apart = after.is_empty() || after.starts_with([' ', '*', '-']);
        (cell.is_empty() || is_aligned && is_apart).then_some(cell)
    };
    let cells = [0].iter().chain(edges).zip(edges).map(cell).collect();
    if rest.is_empty() { cells } else { None }
}
