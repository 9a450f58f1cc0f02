//! The table inside a file as people save it: its separator, its header and its rows.
//!
//! The first rows are kept as a sample to judge by. The rest are only ever streamed.

mod cell;
mod header;
mod layout;
mod lines;
mod number;
mod rows;
mod separator;
mod sheet;
mod source;
mod stream;

use std::{mem::replace, path::Path};

use anyhow::{Context, Result, ensure};

pub use self::{
    cell::{CellKind, Spelling},
    number::{Decimal, Mark},
    rows::Row,
    separator::Separator,
    stream::{Block, Piece},
};
use self::{header::Header, lines::Lines, rows::Rows, source::Source};
use crate::words::{count, quoted};

const SAMPLE_ROWS: usize = 2000;
const SAMPLE_BYTES: u64 = 4 << 20;

/// Where the table is in its file, for when that cannot be told.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Framing {
    /// What separates cells
    #[arg(long, value_name = "NAME")]
    pub separator: Option<Separator>,

    /// The line with the column names, or 0 for none; data follows it
    #[arg(long, value_name = "LINE")]
    pub header: Option<u64>,

    /// The sheet of a workbook, by name or position
    #[arg(long, value_name = "SHEET")]
    pub sheet: Option<String>,
}

pub struct Table {
    source: Source,
    pub separator: Separator,
    header: Option<Header>,
    /// The first rows of data.
    pub sample: Vec<Row>,
    /// Whether the sample is all of them.
    pub is_whole: bool,
    pub kinds: Vec<CellKind>,
    /// The number of cells in a row: as in the header, or else as in most rows.
    pub width: usize,
    pub spelling: Spelling,
    /// How an earlier file was spelt, which settles what this one leaves open.
    pub habits: Spelling,
    /// Whether an earlier file's times were dates, which settles what numbers stand for.
    pub had_dates: Option<bool>,
}

impl Table {
    pub fn open(
        path: &Path,
        framing: &Framing,
        spelling: Spelling,
        habits: Spelling,
    ) -> Result<Self> {
        let source = Source::open(path, framing.sheet.as_deref())?;
        let separator = match framing.separator {
            _ if source.sheet.is_some() => Separator::Comma,
            Some(separator) => separator,
            None => Separator::find(&source, &spelling)?,
        };
        let (mut above, is_whole) = read_sample(&source, separator)?;
        let is_binary = |row: &&Row| row.cells().any(|cell| cell.contains('\0'));
        ensure!(
            2 * above.iter().filter(is_binary).count() <= above.len(),
            "this is not text, or is UTF-16 with no byte-order mark; save it as CSV or xlsx"
        );

        let start = match framing.header {
            Some(line) => above.partition_point(|row| row.line <= line),
            None => layout::first_data_row(&above, &spelling)?,
        };
        let sample = above.split_off(start);
        let mut kinds = layout::column_kinds(&sample, &spelling);
        ensure!(!kinds.is_empty(), "there are no rows of numbers");
        let header = match framing.header {
            Some(0) => None,
            Some(line) => {
                let row = above.last().filter(|row| row.line == line);
                let row = row.with_context(|| format!("--header {line} is an empty line"))?;
                Some(Header::of(row, &sample, &kinds))
            }
            None => Header::find(&above, &sample, &kinds, separator),
        };
        let named = header.as_ref().map_or(0, |header| header.names.len());
        kinds.resize(kinds.len().max(named), CellKind::Missing);

        let width = if header.is_some() {
            named
        } else {
            layout::usual_length(sample.iter().map(Row::len))
        };
        Ok(Self {
            source,
            separator,
            header,
            sample,
            is_whole,
            kinds,
            width,
            spelling,
            habits,
            had_dates: None,
        })
    }

    pub fn sheet(&self) -> Option<&str> {
        self.source.sheet.as_deref()
    }

    pub fn header_line(&self) -> Option<u64> {
        self.header.as_ref().map(|header| header.row.line)
    }

    pub fn name(&self, column: usize) -> Option<&str> {
        let name = self.header.as_ref()?.names.get(column)?;
        (!name.is_empty()).then_some(name)
    }

    /// `column 2 ("load")`.
    pub fn describe(&self, column: usize) -> String {
        match self.name(column) {
            Some(name) => format!("column {} ({})", column + 1, quoted(name)),
            None => format!("column {}", column + 1),
        }
    }

    pub fn numeric_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(|&column| self.kinds[column] == CellKind::Number)
    }

    /// The columns that have a name or a cell.
    pub fn columns_in_use(&self) -> impl Iterator<Item = usize> {
        (0..self.kinds.len())
            .filter(|&at| self.kinds[at] != CellKind::Missing || self.name(at).is_some())
    }

    /// A column's sampled cells, less the missing ones.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        let cells = self.sample.iter().map(move |row| row.cell(column));
        cells.filter(|cell| !self.spelling.is_missing(cell))
    }

    /// Looks at the table with a sample of only the rows that `belong`, as if no others were sampled.
    pub fn narrowed<T>(
        &mut self,
        belongs: impl Fn(&Row) -> bool,
        look: impl FnOnce(&Self) -> T,
    ) -> T {
        let narrow = self.sample.iter().filter(|row| belongs(row)).cloned().collect();
        let whole = (replace(&mut self.sample, narrow), replace(&mut self.is_whole, false));
        let seen = look(self);
        (self.sample, self.is_whole) = whole;
        seen
    }

    /// Refuses a row whose cells may have slid into the wrong columns.
    pub fn check_width(&self, row: &Row) -> Result<()> {
        let width = self.width;
        if row.len() == width || self.sheet().is_some() {
            return Ok(());
        }
        let found = row.filled_len();
        ensure!(
            found <= width && (self.separator != Separator::Space || found == width),
            "line {} has {} where the table has {width}; quote cells that contain the separator, \
             or set --separator or --header",
            row.line,
            count(found, "cell")
        );
        Ok(())
    }
}

/// The first rows, and whether they are all.
fn read_sample(source: &Source, separator: Separator) -> Result<(Vec<Row>, bool)> {
    let (mut rows, mut sample) =
        (Rows::new(Lines::of(source, separator)?, separator, 1), Vec::new());
    while sample.len() < SAMPLE_ROWS && rows.consumed() < SAMPLE_BYTES {
        match rows.next()? {
            Some(row) => sample.push(row.clone()),
            None => return Ok((sample, true)),
        }
    }
    Ok((sample, false))
}
