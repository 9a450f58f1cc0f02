//! Cells, the options for parsing them, and a rough classification of what they hold.

use serde::{Deserialize, Serialize};

use super::Decimal;
use crate::time::{self, Zone};

const MISSING: [&str; 16] = [
    "na", "n/a", "n.a.", "n.a", "nan", "-nan", "null", "none", "nil", "missing", "nd", "n/d",
    "<na>", "\\n", "#n/a", "#na",
];

/// A cell's text, and what a workbook stores for it if that is not text.
#[derive(Clone, Copy, Default)]
pub struct Cell<'a> {
    pub text: &'a str,
    pub typed: Option<TypedValue>,
}

/// A value that a workbook stores as a number and not as text.
#[derive(Clone, Copy)]
pub enum TypedValue {
    Number(f64),
    /// A date as a day number, or a time of day as a fraction of a day.
    Days(f64),
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self { text, typed: None }
    }
}

impl Cell<'_> {
    /// The cell's value, if it is a finite number. The decimal mark applies only to text.
    #[inline]
    pub fn number(self, decimal: Decimal) -> Option<f64> {
        match self.typed {
            Some(TypedValue::Number(number)) if number.is_finite() => Some(number),
            _ => decimal.parse(self.text),
        }
    }
}

/// The user's options for parsing cells, for what the file itself leaves in doubt.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
pub struct ParseOptions {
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

    /// The time zone whose clock the times follow, such as Europe/London
    #[arg(long, value_name = "NAME")]
    #[serde(default)]
    pub zone: Option<Zone>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Absent {
    /// A value that was not measured
    Missing,
    /// A target of 0, as on a day with no sales
    Zero,
}

impl ParseOptions {
    pub fn absent_is_zero(&self) -> bool {
        self.absent == Some(Absent::Zero)
    }

    /// Inherits `--missing`, `--keep`, `--absent` and `--zone` from `earlier` options, except where
    /// these options repeat or overrule them.
    pub fn inheriting_from(mut self, earlier: &Self) -> Self {
        let is_kept = |text: &str| text.parse().is_ok_and(|code| self.keep.contains(&code));
        let missing = earlier.missing.iter().filter(|&text| !is_kept(text));
        let missing: Vec<_> =
            missing.filter(|text| !self.missing.contains(text)).cloned().collect();
        let keep: Vec<_> = earlier.keep.iter().filter(|code| !self.keep.contains(code)).collect();
        self.missing.extend(missing);
        self.keep.extend(keep);
        self.absent = self.absent.or(earlier.absent);
        self.zone = self.zone.or(earlier.zone.clone());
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
    /// The cell was meant as a value but is not one, such as `?0.2`, `2024-13-45` or `#DIV/0!`.
    Garbled,
    Word,
}

impl CellKind {
    pub fn of(cell: &str, parse_options: &ParseOptions) -> Self {
        let has_digit = || cell.contains(char::is_numeric);
        if is_number(cell) {
            Self::Number
        } else if parse_options.is_missing(cell) {
            Self::Missing
        } else if has_digit() && time::is_time(cell, parse_options.date_format.as_deref()) {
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

    /// The most common kind among a column's cells, not counting missing ones. A tie goes to
    /// numbers or times, so that the column is read and its bad cells are reported.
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

/// Whether a cell is a number under either decimal mark.
pub fn is_number(cell: &str) -> bool {
    Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell)).is_some()
}
