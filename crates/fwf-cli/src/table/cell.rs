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

    /// What a time with no row stands for [default: missing]
    #[arg(long, value_name = "VALUE")]
    #[serde(default)]
    pub absent: Option<Absent>,

    /// The decimal mark
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Decimal>,

    /// How dates are written, as for strftime: %d/%m/%Y
    #[arg(long, value_name = "FORMAT")]
    pub date_format: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Absent {
    /// A value that was not measured
    Missing,
    /// A target of 0, as on a day with no sales
    Zero,
}

impl Spelling {
    pub fn absent_is_zero(&self) -> bool {
        self.absent == Some(Absent::Zero)
    }

    /// Adds the earlier answers about missing values that this one does not repeat or overrule.
    pub fn with_codes_of(mut self, earlier: &Self) -> Self {
        let is_kept = |text: &str| text.parse().is_ok_and(|code| self.keep.contains(&code));
        let missing = earlier.missing.iter().filter(|&text| !is_kept(text));
        let missing: Vec<_> =
            missing.filter(|text| !self.missing.contains(text)).cloned().collect();
        let keep: Vec<_> = earlier.keep.iter().filter(|code| !self.keep.contains(code)).collect();
        self.missing.extend(missing);
        self.keep.extend(keep);
        self.absent = self.absent.or(earlier.absent);
        self
    }

    pub fn is_missing(&self, cell: &str) -> bool {
        cell.chars().all(|c| matches!(c, '.' | '-' | '–' | '—' | '*' | '?' | ':' | '…'))
            || MISSING.iter().any(|text| cell.eq_ignore_ascii_case(text))
            || self.missing.iter().any(|text| cell == text.trim())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellKind {
    Missing,
    Number,
    /// A date, a time of day, or both.
    Time,
    /// Meant as a value, but not one: `?0.2`, `2024-13-45`, `#DIV/0!`.
    Garbled,
    Word,
}

impl CellKind {
    pub fn of(cell: &str, spelling: &Spelling) -> Self {
        let has_digit = || cell.contains(char::is_numeric);
        if is_number(cell) {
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

/// With either decimal mark.
pub fn is_number(cell: &str) -> bool {
    Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell)).is_some()
}
