//! Which character separates cells: the one that leaves the most numbers and dates whole.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{CellKind, Decimal, ParseOptions, Row, cell::is_number, read_sample, source::Source};

/// How many rows are judged. They come from the end of the sample, to avoid a long preamble.
const JUDGED_ROWS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Separator {
    Tab,
    #[value(alias = ";")]
    Semicolon,
    #[value(alias = "|")]
    Pipe,
    #[value(alias = ",")]
    Comma,
    /// Any run of spaces and tabs
    Space,
    /// One column
    None,
}

impl Separator {
    pub fn byte(self) -> u8 {
        match self {
            Self::Tab => b'\t',
            Self::Semicolon => b';',
            Self::Pipe => b'|',
            Self::Comma => b',',
            Self::Space => b' ',
            // No UTF-8 text has this byte.
            Self::None => 0xff,
        }
    }

    pub(super) fn find(source: &Source, parse_options: &ParseOptions) -> Result<Self> {
        let (lines, _) = read_sample(source, Self::None)?;
        let (mut best, mut best_score) = (Self::None, 0);
        for separator in [Self::Tab, Self::Semicolon, Self::Pipe, Self::Comma, Self::Space] {
            let (rows, _) = read_sample(source, separator)?;
            let split = rows.iter().rev().take(JUDGED_ROWS).filter(|row| row.len() > 1);
            let score = value_bytes(split, parse_options);
            // A later separator must score a tenth more, so that one date in a title cannot tip the
            // choice.
            if 10 * score > 11 * best_score
                && !separator.splits_numbers(&lines, &rows, parse_options)
            {
                (best, best_score) = (separator, score);
            }
        }
        // If the lines score far better unsplit, the file has one column, and the separator has
        // split only a title or a footer.
        let unsplit = value_bytes(lines.iter().rev().take(JUDGED_ROWS), parse_options);
        Ok(if 2 * best_score < unsplit { Self::None } else { best })
    }

    /// Whether this separator would wrongly cut single numbers in two, as in lines such as `12,5`
    /// and `1 250`.
    fn splits_numbers(self, lines: &[Row], rows: &[Row], parse_options: &ParseOptions) -> bool {
        let is_number = |line: &&Row| is_number(line.cell(0));
        let has_value = |row: &Row| row.has_value(parse_options);
        let first = lines.iter().find(is_number).map_or(u64::MAX, |line| line.line);
        let (above, below) = rows.split_at(rows.partition_point(|row| row.line < first));
        let data: Vec<&Row> = below.iter().filter(|row| has_value(row)).collect();
        let numbers = lines.iter().filter(is_number).count();
        if data.is_empty() || 10 * numbers < 9 * rows.iter().filter(|row| has_value(row)).count() {
            return false;
        }
        let is_stated = self == Self::Comma && parse_options.decimal == Some(Decimal::Comma);
        is_stated
            || match above.last() {
                Some(header) if self == Self::Comma => header.len() == 1,
                header => header.iter().chain(&data).any(|row| row.len() != data[0].len()),
            }
    }
}

/// A separator's score: the total length of the cells that are numbers or times.
fn value_bytes<'a>(rows: impl Iterator<Item = &'a Row>, parse_options: &ParseOptions) -> usize {
    let cells = rows.flat_map(Row::cells);
    cells.filter(|cell| CellKind::of(cell, parse_options).is_value()).map(str::len).sum()
}
