//! Reads cells as numbers.

use anyhow::Result;

use crate::table::{Cell, CellKind, Decimal, DecimalChoice, Table};

/// Reads one column's cells as numbers, with NaN for a missing one.
pub struct ValueReader {
    pub column: usize,
    pub decimal: Option<Decimal>,
    /// A note for the user, if the decimal mark was chosen by convention.
    pub doubt: Option<String>,
    /// Whether the column holds true and false, or yes and no.
    is_boolean: bool,
    /// Numbers that stand for a missing value.
    sentinels: Vec<f64>,
}

impl ValueReader {
    pub fn new(table: &Table, column: usize) -> Result<Self> {
        let is_boolean = table.kinds[column] == CellKind::Word
            && table.cells(column).next().and_then(parse_boolean).is_some();
        let DecimalChoice { decimal, doubt } = table.decimal_mark(column)?;
        let code = |text: &String| {
            text.trim().parse().ok().or_else(|| decimal.unwrap_or_default().parse(text.trim()))
        };
        let sentinels = table.parse_options.missing.iter().filter_map(code).collect();
        Ok(Self { column, decimal, doubt, is_boolean, sentinels })
    }

    /// Returns NaN for a missing value, and `None` for a cell that cannot be read.
    #[inline]
    pub fn read(&self, cell: Cell, table: &Table) -> Option<f64> {
        match if self.is_boolean {
            parse_boolean(cell.text)
        } else {
            cell.number(self.decimal.unwrap_or_default())
        } {
            Some(value) if !self.sentinels.contains(&value) => Some(value),
            Some(_) => Some(f64::NAN),
            None => table.parse_options.is_missing(cell.text).then_some(f64::NAN),
        }
    }
}

fn parse_boolean(cell: &str) -> Option<f64> {
    let flags = [("true", 1.0), ("false", 0.0), ("yes", 1.0), ("no", 0.0)];
    flags.into_iter().find(|(text, _)| cell.eq_ignore_ascii_case(text)).map(|(_, value)| value)
}
