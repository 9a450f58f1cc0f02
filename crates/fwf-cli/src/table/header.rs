//! Column names, from the rows above the data.

use std::collections::HashSet;

use super::{CellKind, Row, Separator};
use crate::formatting::printable;

/// The most rows in a header, which may have a row of groups, a row of names and rows of units.
const MAX_ROWS: usize = 4;

const UNITS: [&str; 22] = [
    "s", "ms", "sec", "min", "h", "m", "mm", "cm", "km", "g", "kg", "V", "mV", "W", "kW", "MW",
    "kWh", "MWh", "Hz", "ppm", "USD", "EUR",
];

pub struct Header {
    /// The row of names as the file has it.
    pub row: Row,
    pub names: Vec<String>,
    /// The header's other rows, such as groups and units.
    others: Vec<Row>,
}

impl Header {
    /// The header among the rows `above` the `data`, if there is one.
    pub fn find(
        above: &[Row],
        data: &[Row],
        kinds: &[CellKind],
        separator: Separator,
    ) -> Option<Self> {
        let used = kinds.iter().filter(|&&kind| kind != CellKind::Missing).count();
        let end = above.iter().rposition(|row| !row.is_filler())? + 1;
        let is_top =
            |at: &usize| above[*at].blanks_above > 0 || *at == 0 || above[at - 1].is_blank();
        let start = (0..end).rfind(is_top)?.max(end.saturating_sub(MAX_ROWS));
        let block: Vec<Self> =
            above[start..end].iter().map(|row| Self::of(row, data, kinds)).collect();

        let is_plausible = |header: &Self| {
            let named = header.named(kinds);
            let is_prose = separator == Separator::Space
                || header.row.is_comment() && header.row.cell(0) != "#";
            let is_adjacent = data.first().is_some_and(|row| row.line == header.row.line + 1);
            if header.row.cell(0).contains(':') && (is_prose || !is_adjacent) {
                false
            } else if is_prose {
                named == used && header.names.len() == kinds.len()
            } else {
                named >= used.min(2) || named + 1 == used && header.name(0).is_empty()
            }
        };
        let rank = |header: &Self| {
            let distinct =
                header.names.iter().filter(|name| !name.is_empty()).collect::<HashSet<_>>().len();
            (header.named(kinds), !header.is_units(), distinct)
        };
        let best = (0..block.len()).filter(|&at| is_plausible(&block[at]));
        let best = best.max_by_key(|&at| rank(&block[at]))?;
        let names = block[best].disambiguated_names(&block[best + 1..]);
        let mut others = above[start..end].to_vec();
        Some(Self { row: others.remove(best), names, others })
    }

    /// Whether a row repeats one of the header's rows, as happens where exports were joined end to
    /// end.
    pub fn has(&self, row: &Row) -> bool {
        [&self.row]
            .into_iter()
            .chain(&self.others)
            .any(|header_row| row.cells().eq(header_row.cells()))
    }

    /// Takes a row as the header.
    pub fn of(row: &Row, data: &[Row], kinds: &[CellKind]) -> Self {
        let mut names: Vec<String> = row.cells().map(printable).collect();
        if row.is_comment() {
            names[0] = names[0].trim_start_matches(['#', ' ']).into();
            if names[0].is_empty() && names.len() > kinds.len() {
                names.remove(0);
            }
        }
        if names.len() + 1 == kinds.len() && kinds.last() != Some(&CellKind::Missing) {
            // The header is one name short. That happens when a space splits a time from its date,
            // and when R writes row numbers, which it gives no name.
            let is_numbered = data.iter().zip(1..).all(|(row, at)| row.cell(0).parse() == Ok(at));
            if let Some(date) = kinds.windows(2).position(|pair| pair == [CellKind::Time; 2]) {
                names.insert(date + 1, String::new());
            } else if is_numbered {
                names.insert(0, String::new());
            }
        }
        Self { row: row.clone(), names, others: Vec::new() }
    }

    fn name(&self, column: usize) -> &str {
        self.names.get(column).map_or("", String::as_str)
    }

    /// How many of the columns that hold data get a name from this header.
    fn named(&self, kinds: &[CellKind]) -> usize {
        let inserted = self.names.len().saturating_sub(self.row.len());
        let is_named = |&at: &usize| kinds[at] != CellKind::Missing && !self.name(at).is_empty();
        (0..kinds.len()).filter(is_named).count() + inserted
    }

    fn is_units(&self) -> bool {
        let is_unit =
            |name: &String| name.starts_with(['[', '(', '%', '°']) || UNITS.contains(&&**name);
        let is_code = |name: &String| {
            name.starts_with(char::is_numeric) && name.ends_with(char::is_alphabetic)
        };
        self.names.iter().any(is_unit) || self.names.iter().all(is_code)
    }

    /// The names, with each repeated one extended by the cells of the header rows `below` it.
    fn disambiguated_names(&self, below: &[Self]) -> Vec<String> {
        let mut sorted = self.names.clone();
        sorted.sort_unstable();
        let is_repeated = |name: &String| {
            sorted.get(sorted.partition_point(|other| other < name) + 1) == Some(name)
        };
        let mut names = self.names.clone();
        for (column, name) in names.iter_mut().enumerate().filter(|(_, name)| is_repeated(name)) {
            let parts: Vec<&str> = below.iter().map(|header| header.name(column)).collect();
            *name = printable(&format!("{name} {}", parts.join(" ")));
        }
        names
    }
}
