//! Finds the table inside a file: its separator, its header and its rows.
//!
//! A file seldom holds only a table, and it never says how it is laid out:
//!
//! ```text
//! Monthly sales, exported 2024-04-02
//!
//! month;sales
//! 2024-01;1.204,5
//! 2024-02;n/a
//! ```
//!
//! [`Table::new`] reads the first rows as a *sample* and infers the layout from them:
//!
//! 1. `source` unpacks the file and decodes its text, or `workbook` and `sheet` open a spreadsheet.
//! 2. `separator` picks the semicolon, because it leaves the most dates and numbers whole.
//! 3. `layout` finds that the data starts on line 4, using the kinds of cell that `cell` defines.
//! 4. `header` takes the column names from line 3.
//!
//! Later, `number` works out that `sales` has a decimal comma. Only the sample is kept in memory.
//! Any pass over all the rows reads the file again through `stream`.

mod cell;
mod header;
mod layout;
mod lines;
mod number;
mod repair;
mod rows;
mod separator;
mod sheet;
mod source;
mod stream;
mod workbook;

use std::{fs::File, mem::replace};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::{
    cell::{Cell, CellKind, ParseOptions, TypedValue},
    number::{Decimal, DecimalChoice},
    rows::Row,
    separator::Separator,
    sheet::{Sheet, UNCOMPUTED},
    source::open_rewindable,
    stream::{Block, StreamItem},
};
use self::{header::Header, lines::NormalisedText, rows::RowReader, source::Source};
use crate::formatting::{count, quoted};

const SAMPLE_ROWS: usize = 2000;
const SAMPLE_BYTES: usize = 4 << 20;

/// The user's options for finding the table in a file, for when they cannot be inferred.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize, Deserialize)]
pub struct Dialect {
    /// What separates cells
    #[arg(long, value_name = "NAME")]
    pub separator: Option<Separator>,

    /// The line with the column names, or 0 for none; data follows it
    #[arg(long, value_name = "LINE")]
    pub header: Option<u64>,

    /// The sheet of a workbook, by name or position, or a file in a zip archive
    #[arg(long, value_name = "SHEET")]
    pub sheet: Option<String>,
}

impl Dialect {
    /// Fills each option that is not set from an `earlier` dialect.
    pub fn or(&self, earlier: &Self) -> Self {
        Self {
            separator: self.separator.or(earlier.separator),
            header: self.header.or(earlier.header),
            sheet: self.sheet.clone().or(earlier.sheet.clone()),
        }
    }
}

/// A table's layout and its first rows, with the means to stream all of its rows.
pub struct Table {
    source: Source,
    pub separator: Separator,
    header: Option<Header>,
    /// The rows above the data, which starts at `first_line`.
    pub above: Vec<Row>,
    pub first_line: u64,
    /// The first rows of data.
    pub sample: Vec<Row>,
    /// Whether the sample holds every row of the table.
    pub sample_is_whole: bool,
    /// The kind of each column.
    pub kinds: Vec<CellKind>,
    /// The number of cells in the header, or in a typical row if there is no header.
    pub width: usize,
    /// The byte offset at which each column ends, if the columns have fixed widths.
    column_ends: Option<Vec<usize>>,
    /// A column in which a blank cell repeats the one above.
    fill_down_column: Option<usize>,
    pub parse_options: ParseOptions,
    /// The options that the fitted file was read with. They decide what this file leaves ambiguous.
    pub fitted_options: ParseOptions,
    /// Whether the fitted file's times were dates, which decides whether a number here is a date.
    /// It is `None` if there is no fitted file, or that file had no times.
    pub had_dates: Option<bool>,
}

impl Table {
    pub fn new(
        file: File,
        dialect: &Dialect,
        parse_options: ParseOptions,
        fitted_options: ParseOptions,
    ) -> Result<Self> {
        let source = Source::new(file, dialect.sheet.as_deref())?;
        let separator = match dialect.separator {
            _ if matches!(source, Source::Sheet(_)) => Separator::Comma,
            Some(separator) => separator,
            None => Separator::find(&source, &parse_options)?,
        };
        let (mut above, mut sample_is_whole) = read_sample(&source, separator)?;
        let is_binary = |row: &&Row| row.cells().any(|cell| cell.contains('\0'));
        ensure!(
            2 * above.iter().filter(is_binary).count() <= above.len(),
            "this is not text, or is UTF-16 with no byte-order mark; save it as CSV or xlsx"
        );

        let start = match dialect.header {
            Some(line) => above.partition_point(|row| row.line <= line),
            None => layout::first_data_row(&above, &parse_options)?,
        };
        let mut sample = above.split_off(start);
        if let Some(end) = layout::next_table(&sample, &parse_options) {
            sample.truncate(end);
            sample_is_whole = false;
        }
        let mut kinds = layout::column_kinds(&sample, &parse_options);
        ensure!(!kinds.is_empty(), "there are no rows of numbers");
        let header = match dialect.header {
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
        let is_full = |row: &&Row| row.len() == width && row.cells().any(cell::is_number);
        let mut table = Self {
            source,
            separator,
            header,
            above,
            first_line: sample[0].line,
            column_ends: repair::column_ends(sample.iter().filter(is_full)),
            fill_down_column: None,
            sample,
            sample_is_whole,
            kinds,
            width,
            parse_options,
            fitted_options,
            had_dates: None,
        };
        table.repair_sample();
        Ok(table)
    }

    pub fn sheet(&self) -> Option<&Sheet> {
        if let Source::Sheet(sheet) = &self.source { Some(sheet) } else { None }
    }

    pub fn header_line(&self) -> Option<u64> {
        self.header.as_ref().map(|header| header.row.line)
    }

    pub fn name(&self, column: usize) -> Option<&str> {
        let name = self.header.as_ref()?.names.get(column)?;
        (!name.is_empty()).then_some(name)
    }

    /// Names a column for a message, as in `column 2 ("load")`.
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

    /// A column's sampled cells, without the missing ones.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        let cells = self.sample.iter().map(move |row| row.cell(column));
        cells.filter(|cell| !self.parse_options.is_missing(cell))
    }

    /// Calls `inspect` with the sample reduced to the rows that `belongs` accepts, and then
    /// restores the sample.
    pub fn with_filtered_sample<T>(
        &mut self,
        belongs: impl Fn(&Row) -> bool,
        inspect: impl FnOnce(&Self) -> T,
    ) -> T {
        let filtered = self.sample.iter().filter(|row| belongs(row)).cloned().collect();
        let whole =
            (replace(&mut self.sample, filtered), replace(&mut self.sample_is_whole, false));
        let result = inspect(self);
        (self.sample, self.sample_is_whole) = whole;
        result
    }

    /// Whether words follow the last of a row's numbers, beyond the table's columns.
    pub fn has_remark(&self, row: &Row) -> bool {
        row.cell(self.width).starts_with(char::is_alphabetic)
            && self.kinds.get(..self.width).and_then(<[_]>::last) == Some(&CellKind::Number)
    }

    /// Refuses a row whose cells may have slid into the wrong columns.
    pub fn check_width(&self, row: &Row) -> Result<()> {
        let width = self.width;
        if row.len() == width || self.sheet().is_some() || self.has_remark(row) {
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

/// Reads the first rows, and says whether they are all the rows of the file.
fn read_sample(source: &Source, separator: Separator) -> Result<(Vec<Row>, bool)> {
    let (mut sample, mut bytes, mut has_room) = (Vec::new(), 0, true);
    let mut keep = |row: &Row| {
        sample.push(row.clone());
        bytes += row.size();
        has_room = sample.len() < SAMPLE_ROWS && bytes < SAMPLE_BYTES;
        has_room
    };
    match source {
        Source::Sheet(sheet) => sheet.each_row(|row| Ok(keep(row)))?,
        Source::Text(text) => {
            let mut rows = RowReader::new(NormalisedText::of(text, separator)?, separator, 1);
            while rows.next()?.is_some_and(&mut keep) {}
        }
    }
    Ok((sample, has_room))
}
