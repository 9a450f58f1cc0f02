//! What a cell holds, at a glance.

use serde::{Deserialize, Serialize};

use super::Decimal;
use crate::time;

const MISSING: [&str; 16] = [
    "na", "n/a", "n.a.", "n.a", "nan", "-nan", "null", "none", "nil", "missing", "nd", "n/d",
    "<na>", "\\n", "#n/a", "#na",
];

/// How a file spells its cells, where the user has to say.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
pub struct Spelling {
    /// A text or number that stands for a missing value; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub missing: Vec<String>,

    /// A number such as -999 that is a real value and no code for a missing one
    #[arg(long, value_name = "NUMBER", allow_hyphen_values = true)]
    pub keep: Vec<f64>,

    /// The decimal mark
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Decimal>,

    /// How dates are written, as for strftime: %d/%m/%Y
    #[arg(long, value_name = "FORMAT")]
    pub date_format: Option<String>,
}

impl Spelling {
    pub fn is_missing(&self, cell: &str) -> bool {
        cell.chars().all(|c| matches!(c, '.' | '-' | '–' | '—' | '*' | '?' | ':' | '…'))
            || MISSING.iter().any(|text| cell.eq_ignore_ascii_case(text))
            || self.missing.iter().any(|text| cell == text.trim())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Missing,
    Number,
    /// A date, a time of day, or both.
    Time,
    /// Meant as a value, but not one: `?0.2`, `2024-13-45`, `#DIV/0!`.
    Garbled,
    Word,
}

impl Kind {
    pub fn of(cell: &str, spelling: &Spelling) -> Self {
        let has_digit = || cell.contains(char::is_numeric);
        if Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell)).is_some() {
            Self::Number
        } else if spelling.is_missing(cell) {
            Self::Missing
        } else if has_digit() && time::is_time(cell, spelling.date_format.as_deref()) {
            Self::Time
        } else if has_digit() && !cell.contains(char::is_alphabetic)
            || cell.starts_with(char::is_numeric) && cell.split_whitespace().count() <= 2
            || cell.starts_with('#') && cell.ends_with(['!', '?'])
            || cell.parse::<f64>().is_ok()
        {
            Self::Garbled
        } else {
            Self::Word
        }
    }

    pub fn is_value(self) -> bool {
        matches!(self, Self::Number | Self::Time)
    }

    /// The kind of a column of such cells. A tie goes to values, so that bad cells get named.
    pub fn of_column(cells: impl Iterator<Item = Self>) -> Self {
        let mut counts = [0usize; 5];
        cells.for_each(|kind| counts[kind as usize] += 1);
        [Self::Word, Self::Garbled, Self::Number, Self::Time]
            .into_iter()
            .filter(|&kind| counts[kind as usize] > 0)
            .max_by_key(|&kind| counts[kind as usize])
            .unwrap_or(Self::Missing)
    }
}
