//! Numbers as people write them, and which mark is a column's decimal one.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{Separator, Table};
use crate::words::quoted;

const UNITS: [&str; 9] = ["$", "€", "£", "¥", "₹", "%", "°C", "°F", "°"];
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
const MINUS: [char; 3] = ['-', '−', '–'];

#[derive(Clone, Copy, Debug, PartialEq, Default, clap::ValueEnum, Serialize, Deserialize)]
pub enum Decimal {
    /// 1,234.5
    #[default]
    #[value(alias = ".")]
    Point,
    /// 1.234,5
    #[value(alias = ",")]
    Comma,
}

impl Decimal {
    /// A finite number.
    #[inline]
    pub fn parse(self, cell: &str) -> Option<f64> {
        let plain = (self == Self::Point).then(|| fast_float2::parse(cell).ok()).flatten();
        plain.or_else(|| self.parse_dressed(cell)).filter(|value: &f64| value.is_finite())
    }

    fn parse_dressed(self, cell: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (negative, digits) = split_sign(without_unit(cell));
        let digits = without_unit(digits);
        if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
            return None;
        }
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let groups = whole.split(|c| c == other || GROUP_MARKS.contains(&c));
        if !are_thousands(groups.clone()) || digits.ends_with(',') {
            return None;
        }
        let mut plain = String::with_capacity(digits.len());
        plain.extend(groups);
        if whole.len() < digits.len() {
            plain.extend([".", fraction]);
        }
        let value: f64 = fast_float2::parse(plain).ok()?;
        Some(if negative { -value } else { value })
    }
}

fn without_unit(cell: &str) -> &str {
    if cell.bytes().all(|byte| byte.is_ascii() && !b"$%".contains(&byte)) {
        return cell;
    }
    let bare = |unit: &&str| cell.strip_prefix(unit).or_else(|| cell.strip_suffix(unit));
    UNITS.iter().find_map(bare).map_or(cell, str::trim)
}

/// Accountants write `(5)` and `5-` for `-5`.
fn split_sign(cell: &str) -> (bool, &str) {
    let bracketed = || cell.strip_prefix('(')?.strip_suffix(')');
    match cell.strip_prefix(MINUS).or_else(|| cell.strip_suffix(MINUS)).or_else(bracketed) {
        Some(digits) => (true, digits),
        None => (false, cell.strip_prefix('+').unwrap_or(cell)),
    }
}

/// One group, or groups as in 1,234,567 and in India's 12,34,567.
fn are_thousands<'a>(mut groups: impl DoubleEndedIterator<Item = &'a str>) -> bool {
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else { return true };
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && last.bytes().all(|byte| byte.is_ascii_digit())
        && groups.all(|group| (2..=3).contains(&group.len()))
}

/// What cells say about their decimal mark.
#[derive(Default)]
struct Evidence {
    point: usize,
    comma: usize,
    /// Cells such as 1.234, which are a different number under each mark.
    either: usize,
    /// The first of those, and its line.
    example: Option<(u64, String)>,
    /// Whole numbers with no mark, other than 0.
    bare: usize,
}

impl Evidence {
    fn add(&mut self, line: u64, cell: &str) {
        match (Decimal::Point.parse(cell), Decimal::Comma.parse(cell)) {
            (Some(_), None) => self.point += 1,
            (None, Some(_)) => self.comma += 1,
            (Some(one), Some(other)) if one != other => {
                self.either += 1;
                self.example.get_or_insert_with(|| (line, cell.into()));
            }
            (Some(value), Some(_)) => self.bare += usize::from(value != 0.0),
            (None, None) => {}
        }
    }

    /// One mistyped cell must not multiply all the others by a thousand.
    fn verdict(&self) -> Option<Decimal> {
        let mark = if self.comma > self.point { Decimal::Comma } else { Decimal::Point };
        (self.point.max(self.comma) > self.either / 20).then_some(mark)
    }
}

impl Table {
    /// A column's decimal mark, or None if nothing shows one and no cell needs one.
    pub fn decimal(&self, column: usize) -> Result<Option<Decimal>> {
        let evidence = |columns: &[usize]| {
            let mut evidence = Evidence::default();
            for row in &self.sample {
                columns.iter().for_each(|&column| evidence.add(row.line, row.cell(column)));
            }
            evidence
        };
        let mut own = evidence(&[column]);
        if let Some(mark) = self.spelling.decimal.or(own.verdict()) {
            return Ok(Some(mark));
        }
        if self.separator == Separator::Comma {
            return Ok(self.habits.decimal.or(Some(Decimal::Point)));
        }
        if !self.is_whole && (own.either > 0 || self.separator != Separator::None) {
            own = Evidence::default();
            self.each_row(|row| {
                own.add(row.line, row.cell(column));
                Ok(())
            })?;
        }
        let others: Vec<usize> = self.numeric_columns().filter(|&at| at != column).collect();
        let known = own.verdict().or(evidence(&others).verdict()).or(self.habits.decimal);
        let (None, Some((line, cell))) = (known, own.example) else { return Ok(known) };
        // Among 987 and 12, a mark that always has three digits after it may well group them.
        match (self.separator == Separator::Semicolon, cell.contains(','), own.bare) {
            (true, true, 0) => Ok(Some(Decimal::Comma)),
            (false, false, 0) => Ok(Some(Decimal::Point)),
            _ => bail!(
                "line {line}, {}: the mark in {} could start decimals or group thousands; \
                 say which with --decimal point or --decimal comma",
                self.describe(column),
                quoted(&cell)
            ),
        }
    }
}
