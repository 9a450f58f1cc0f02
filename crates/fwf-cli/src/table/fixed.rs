//! Columns of fixed widths, in which a cell may be blank or may touch its neighbour.

use super::Row;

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
pub fn cut<'a>(line: &'a str, edges: &[usize]) -> Option<Vec<&'a str>> {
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
