//! Cells as values.

use anyhow::Result;

use crate::table::{CellKind, Decimal, Mark, Table};

const SUMMARY_LABELS: [&str; 12] = [
    "total", "totals", "grand", "sum", "summe", "gesamt", "mean", "average", "avg", "median",
    "min", "max",
];

/// Reads one column's cells as numbers, with NaN for a missing one.
pub struct ValueReader {
    pub column: usize,
    pub decimal: Option<Decimal>,
    pub doubt: Option<String>,
    /// A column of true and false.
    is_flags: bool,
    /// Numbers that stand for a missing value.
    codes: Vec<f64>,
}

impl ValueReader {
    pub fn new(table: &Table, column: usize) -> Result<Self> {
        let is_flags = table.kinds[column] == CellKind::Word
            && table.cells(column).next().and_then(flag).is_some();
        let Mark { decimal, doubt } = table.mark(column)?;
        let code = |text: &String| text.trim().parse().ok().or_else(|| decimal?.parse(text.trim()));
        let codes = table.spelling.missing.iter().filter_map(code).collect();
        Ok(Self { column, decimal, doubt, is_flags, codes })
    }

    #[inline]
    pub fn read(&self, cell: &str, table: &Table) -> Option<f64> {
        match if self.is_flags { flag(cell) } else { self.decimal.unwrap_or_default().parse(cell) }
        {
            Some(value) if !self.codes.contains(&value) => Some(value),
            Some(_) => Some(f64::NAN),
            None => table.spelling.is_missing(cell).then_some(f64::NAN),
        }
    }
}

fn flag(cell: &str) -> Option<f64> {
    let flags = [("true", 1.0), ("false", 0.0), ("yes", 1.0), ("no", 0.0)];
    flags.into_iter().find(|(text, _)| cell.eq_ignore_ascii_case(text)).map(|(_, value)| value)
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
            CellKind::Number => CellKind::of(cell, &table.spelling) == CellKind::Word,
            // Rows of data may all be labelled "Total".
            _ => is_summary(cell) && !is_summary(table.sample[0].cell(0)),
        }
}

/// Whether the last value is the sum of the others, and too large to be one of them.
pub fn ends_in_total(values: &[f64]) -> bool {
    let Some((total, others)) = values.split_last() else { return false };
    let known = others.iter().filter(|value| !value.is_nan());
    // Cells are often shown with fewer digits than were added.
    others.len() >= 10
        && known.clone().all(|value| 3.0 * value.abs() < total.abs())
        && (known.sum::<f64>() / total - 1.0).abs() < 1e-4
}
