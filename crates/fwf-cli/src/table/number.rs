//! Parses numbers as people write them, and infers each column's decimal mark.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{Row, Separator, StreamItem, Table};
use crate::formatting::{Exact, quoted};

const UNITS: [&str; 9] = ["$", "€", "£", "¥", "₹", "%", "°C", "°F", "°"];
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
const MULTIPLES: [(char, &str); 4] = [('k', "e3"), ('K', "e3"), ('M', "e6"), ('B', "e9")];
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
    /// Parses a finite number that uses this decimal mark.
    #[inline]
    pub fn parse(self, cell: &str) -> Option<f64> {
        let plain = (self == Self::Point).then(|| fast_float2::parse(cell).ok()).flatten();
        plain.or_else(|| self.parse_formatted(cell)).filter(|value: &f64| value.is_finite())
    }

    /// Parses a number that may have a unit, grouped digits, an accountant's sign or a suffix such
    /// as `k`.
    fn parse_formatted(self, cell: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (negative, digits) = split_sign(without_unit(cell));
        let digits = without_unit(digits);
        let multiple = |&(letter, power)| Some((digits.strip_suffix(letter)?, power));
        let (digits, power) = MULTIPLES.iter().find_map(multiple).unwrap_or((digits, ""));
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
        plain.push_str(power);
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

/// Returns whether a number is negative, and its text without the sign. Accountants write `(5)` and
/// `5-` for `-5`.
fn split_sign(cell: &str) -> (bool, &str) {
    let bracketed = || cell.strip_prefix('(')?.strip_suffix(')');
    match cell.strip_prefix(MINUS).or_else(|| cell.strip_suffix(MINUS)).or_else(bracketed) {
        Some(digits) => (true, digits),
        None => (false, cell.strip_prefix('+').unwrap_or(cell)),
    }
}

/// Whether digits are ungrouped, or grouped as in 1,234,567 or India's 12,34,567.
fn are_thousands<'a>(mut groups: impl DoubleEndedIterator<Item = &'a str>) -> bool {
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else { return true };
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && last.bytes().all(|byte| byte.is_ascii_digit())
        && groups.all(|group| (2..=3).contains(&group.len()))
}

/// Counts of what a column's cells show about its decimal mark.
#[derive(Default)]
struct Evidence {
    /// Cells that are numbers only with a decimal point.
    point: usize,
    /// Cells that are numbers only with a decimal comma.
    comma: usize,
    /// Cells such as 1.234, which are a different number under each mark.
    either: usize,
    /// The line and the text of the first such ambiguous cell.
    example: Option<(u64, String)>,
    /// Whole numbers with no mark, other than 0.
    bare: usize,
}

impl Evidence {
    fn add(&mut self, row: &Row, column: usize) {
        let cell = row.content(column);
        match (cell.number(Decimal::Point), cell.number(Decimal::Comma)) {
            (Some(_), None) => self.point += 1,
            (None, Some(_)) => self.comma += 1,
            (Some(one), Some(other)) if one != other => {
                self.either += 1;
                self.example.get_or_insert_with(|| (row.line, cell.text.into()));
            }
            (Some(value), Some(_)) => self.bare += usize::from(value != 0.0),
            (None, None) => {}
        }
    }

    /// The mark that the cells show, if any. The clear cells must number more than a twentieth of
    /// the ambiguous ones, so that one mistyped cell cannot multiply all the others by a thousand.
    fn verdict(&self) -> Option<Decimal> {
        let mark = if self.comma > self.point { Decimal::Comma } else { Decimal::Point };
        (self.point.max(self.comma) > self.either / 20).then_some(mark)
    }
}

/// A column's decimal mark.
pub struct DecimalChoice {
    /// The mark, or `None` if nothing shows one and no cell needs one.
    pub decimal: Option<Decimal>,
    /// A note for the user, if the mark was chosen by convention and not by evidence.
    pub doubt: Option<String>,
}

impl Table {
    /// Chooses a column's decimal mark. The first of these that gives an answer decides:
    /// `--decimal`, the column's own cells, the fitted file, the other columns, and the convention
    /// for the separator.
    pub fn decimal_mark(&self, column: usize) -> Result<DecimalChoice> {
        let certain = |decimal| Ok(DecimalChoice { decimal, doubt: None });
        if self.parse_options.decimal.is_some() {
            return certain(self.parse_options.decimal);
        }
        let evidence = self.evidence(&[column])?.remove(0);
        let known = evidence.verdict().or(self.fitted_options.decimal);
        let (None, Some((line, cell))) = (known, evidence.example) else { return certain(known) };

        let others: Vec<usize> = self.numeric_columns().filter(|&at| at != column).collect();
        let mut shown: Vec<_> =
            self.evidence(&others)?.iter().filter_map(Evidence::verdict).collect();
        shown.dedup();
        // Among whole numbers such as 987 and 12, a mark that always has three digits after it may
        // well be a thousands separator. Most conventions therefore need `bare` to be 0.
        let decimal = match (shown.as_slice(), self.separator, cell.contains(','), evidence.bare) {
            ([Decimal::Comma], Separator::Comma, ..) => Decimal::Comma,
            ([only], ..) => return certain(Some(*only)),
            ([], Separator::Comma, ..) => return certain(Some(Decimal::Point)),
            ([], Separator::Semicolon, true, 0) => Decimal::Comma,
            ([], separator, false, 0) if separator != Separator::Semicolon => Decimal::Point,
            _ => bail!(
                "line {line}, {}: the mark in {} could start decimals or group thousands; \
                 say which with --decimal point or --decimal comma",
                self.describe(column),
                quoted(&cell)
            ),
        };
        let doubt = format!(
            "read {} as {}; if that is wrong, use --decimal {}",
            quoted(&cell),
            Exact(decimal.parse(&cell).unwrap_or(f64::NAN)),
            if decimal == Decimal::Point { "comma" } else { "point" }
        );
        Ok(DecimalChoice { decimal: Some(decimal), doubt: Some(doubt) })
    }

    /// Gathers the evidence for each of these columns from the sample. If that decides none of
    /// them, it reads on through the whole file.
    fn evidence(&self, columns: &[usize]) -> Result<Vec<Evidence>> {
        let mut all: Vec<Evidence> = columns.iter().map(|_| Evidence::default()).collect();
        let add = |all: &mut [Evidence], row: &Row| {
            all.iter_mut().zip(columns).for_each(|(evidence, &column)| evidence.add(row, column));
        };
        self.sample.iter().for_each(|row| add(&mut all, row));
        if self.sample_is_whole
            || all.is_empty()
            || all.iter().any(|evidence| evidence.verdict().is_some())
        {
            return Ok(all);
        }
        // In a comma-separated file only a quoted cell can have a decimal comma. A block has no
        // quotes, so it can be skipped.
        let skips_blocks = self.separator == Separator::Comma
            || self.separator == Separator::None && all[0].either == 0;
        let sampled = self.sample.last().map_or(0, |row| row.line);
        self.stream(
            |_| skips_blocks.then_some(()),
            |item| {
                if let StreamItem::Row(row) = item
                    && row.line > sampled
                {
                    add(&mut all, row);
                }
                Ok(())
            },
        )?;
        Ok(all)
    }
}
