//! The one pass over all rows that reads the chosen columns.

use anyhow::{Result, ensure};

use super::{
    Key, MAX_ROWS,
    bad_cells::{BadCells, Problem},
    columns::Selection,
    fast_path::ParsedBlock,
    footer::{PendingFooter, ends_in_total, is_label, is_prose},
    key::KeyIndex,
    raw_series::RawSeries,
    values::ValueReader,
};
use crate::{
    formatting::{count, quoted},
    table::{Decimal, Row, StreamItem, Table},
    time::{Stamp, TimeColumns, Times},
};

/// The values of the chosen columns, in file order.
pub struct Scanned {
    /// The series, in the order that they first appear.
    pub raw_series: Vec<RawSeries>,
    /// The decimal mark of the first column of values.
    pub decimal: Option<Decimal>,
    pub notes: Vec<String>,
}

pub fn scan(table: &Table, selection: &Selection) -> Result<Scanned> {
    let readers = selection.values().into_iter().map(|column| ValueReader::new(table, column));
    let readers = readers.collect::<Result<Vec<_>>>()?;
    let time = selection.time.as_ref();
    let mut scanner = Scanner {
        table,
        time,
        by: &selection.by,
        keys: KeyIndex::default(),
        series: Vec::new(),
        series_errors: Vec::new(),
        is_one_column: table.columns_in_use().count() == 1,
        columns: vec![Vec::new(); readers.len()],
        readers: &readers,
        times: time.map(|time| Times::new(time.style())),
        rows: 0,
        blank_rows: 0,
        last_blank: 0,
        annotated_rows: 0,
        bad_cells: BadCells::default(),
        footer: None,
    };
    table.stream(
        |block| selection.by.is_empty().then(|| ParsedBlock::read(block, table, &readers, time))?,
        |item| match item {
            StreamItem::Block(rows, line) => scanner.add_block(rows, line),
            StreamItem::Row(row) => scanner.add(row),
        },
    )?;
    scanner.finish()
}

struct Scanner<'a> {
    table: &'a Table,
    time: Option<&'a TimeColumns>,
    readers: &'a [ValueReader],
    by: &'a [usize],
    keys: KeyIndex,
    /// The index of each row's series. This is empty without `--by`.
    series: Vec<usize>,
    /// With `--by`, the row index and the message for each value that cannot be read. Such a cell
    /// fails only its own series.
    series_errors: Vec<(usize, String)>,
    is_one_column: bool,
    columns: Vec<Vec<f64>>,
    times: Option<Times>,
    rows: usize,
    blank_rows: usize,
    /// The line of the last blank row.
    last_blank: u64,
    /// The number of rows with a footnote mark or a remark.
    annotated_rows: usize,
    bad_cells: BadCells,
    footer: Option<PendingFooter>,
}

impl Scanner<'_> {
    fn add_block(&mut self, block: ParsedBlock, first_line: u64) -> Result<()> {
        if self.is_in_next_table(first_line + block.rows as u64 - 1, &block.stamps, true)? {
            return Ok(());
        }
        self.grow(block.rows)?;
        self.footer = None;
        self.columns.iter_mut().zip(&block.columns).for_each(|(all, more)| all.extend(more));
        if let Some(times) = &mut self.times {
            block
                .stamps
                .into_iter()
                .zip(first_line..)
                .for_each(|(stamp, line)| times.push_stated(stamp, line));
        }
        Ok(())
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        if self.is_one_column && self.rows > 0 && row.blanks_above > 0 {
            self.add_blanks(row.blanks_above as usize)?;
        }
        let stamp = self.time.map(|time| time.read(|at| row.content(at)));
        if !matches!(stamp, Some(Ok(_))) && row.is_blank() {
            (self.blank_rows, self.last_blank) = (self.blank_rows + 1, row.line);
            return if self.is_one_column { self.add_blanks(1) } else { Ok(()) };
        }
        if self.footer.is_some()
            && self.is_in_next_table(
                row.line,
                stamp.and_then(Result::ok).as_slice(),
                self.is_like_data(row),
            )?
        {
            return Ok(());
        }

        let before = (self.rows, self.bad_cells.len());
        self.grow(1)?;
        if !self.by.is_empty() {
            self.series.push(self.keys.index_of(Key::of(row, self.by)));
        }
        let mut has_number = false;
        for (reader, column) in self.readers.iter().zip(&mut self.columns) {
            let value = reader.read(row.content(reader.column), self.table).unwrap_or_else(|| {
                if self.by.is_empty() {
                    self.bad_cells.add(row, reader.column, Problem::Number);
                } else {
let (column, cell) = (self.table.describe(reader.column), quoted(row.cell(reader.column)));
                    let error = format!("line {}, {column}: {cell} is not a finite number; correct it, or use --missing={cell}", row.line);
                    self.series_errors.push((self.rows - 1, error));
                }
                f64::NAN
            });
            has_number |= !value.is_nan();
            column.push(value);
        }
        let is_label = || is_label(self.table, row.cell(0));
        let is_data = match (stamp, &mut self.times, self.time) {
            (Some(Ok(stamp)), Some(times), Some(time)) => {
                if times.accepts(stamp) {
                    times.push_stated(stamp, row.line);
                } else {
                    self.bad_cells.add(row, time.columns()[0], Problem::Offset);
                }
                true
            }
            (Some(Err(column)), ..) => {
                self.bad_cells.add(row, column, Problem::Time);
                has_number && row.cell(column).contains(char::is_numeric) && !is_label()
            }
            _ => !is_label() && (has_number || !is_prose(self.table, row)),
        };

        if is_data {
            let has_footnote = self.readers.iter().any(|reader| row.has_footnote(reader.column));
            self.annotated_rows += usize::from(has_footnote || self.table.has_remark(row));
            self.footer = None;
            return self.table.check_width(row);
        }
        let follows_blank = row.blanks_above > 0 || self.last_blank + 1 == row.line;
        self.footer(before).add(row.line, has_number, follows_blank);
        Ok(())
    }

    /// Whether a line belongs to a table below this one.
    fn is_in_next_table(
        &mut self,
        line: u64,
        stamps: &[Stamp],
        is_like_data: bool,
    ) -> Result<bool> {
        match (&mut self.footer, &self.times) {
            (Some(footer), Some(times)) if self.by.is_empty() => {
                footer.belongs_to_next_table(line, stamps, is_like_data, times)
            }
            _ => Ok(false),
        }
    }

    fn is_like_data(&self, row: &Row) -> bool {
        let has_number = |reader: &ValueReader| {
            reader.read(row.content(reader.column), self.table).is_some_and(f64::is_finite)
        };
        !is_label(self.table, row.cell(0)) && self.readers.iter().any(has_number)
    }

    fn footer(&mut self, (rows, bad_cells): (usize, usize)) -> &mut PendingFooter {
        self.footer.get_or_insert(PendingFooter::after(rows, bad_cells))
    }

    /// Adds missing values for blank lines. In a file of one column, a missing value leaves nothing
    /// but a blank line.
    fn add_blanks(&mut self, blanks: usize) -> Result<()> {
        self.footer((self.rows, self.bad_cells.len()));
        self.grow(blanks)?;
        self.columns.iter_mut().for_each(|column| column.resize(self.rows, f64::NAN));
        Ok(())
    }

    fn grow(&mut self, rows: usize) -> Result<()> {
        self.rows += rows;
        ensure!(self.rows <= MAX_ROWS, "there are more rows than the limit of {MAX_ROWS}");
        Ok(())
    }

    fn finish(mut self) -> Result<Scanned> {
        let mut notes = Vec::from_iter(self.readers.iter().find_map(|reader| reader.doubt.clone()));
        if let Some(footer) = self.footer.take().filter(PendingFooter::is_footer) {
            self.rows = footer.rows;
            self.columns.iter_mut().for_each(|column| column.truncate(footer.rows));
            self.bad_cells.truncate(footer.bad_cells);
            notes.extend(footer.note());
        }
        if self.annotated_rows > 0 {
            notes.push(format!(
                "dropped a footnote mark or a remark from {}",
                count(self.annotated_rows, "row")
            ));
        }
        self.bad_cells.check(self.table)?;
        ensure!(self.rows > 0, "there are no rows of numbers");
        let has_totals = self.time.is_none() && self.by.is_empty();
        if has_totals && self.columns.first().is_some_and(|column| ends_in_total(column)) {
            self.columns.iter_mut().for_each(|column| column.truncate(self.rows - 1));
            notes.push("skipped the last row, which is the total of the others".into());
        }
        if self.blank_rows > 0 && self.time.is_none() && !self.is_one_column {
            notes.push(format!("skipped {}", count(self.blank_rows, "empty row")));
        }
        let decimal = self.readers.first().and_then(|reader| reader.decimal);
        Ok(Scanned { raw_series: self.into_series(), decimal, notes })
    }

    fn into_series(self) -> Vec<RawSeries> {
        let Self { columns, times, keys, series, series_errors, rows, .. } = self;
        if series.is_empty() {
            return vec![RawSeries { key: Key::default(), columns, times, error: None }];
        }
        let empty = |key| {
            let times = times.as_ref().map(|times| Times::new(times.style));
            RawSeries { key, columns: vec![Vec::new(); columns.len()], times, error: None }
        };
        let mut raw_series: Vec<RawSeries> = keys.in_order.into_iter().map(empty).collect();
        for (row, &index) in series[..rows].iter().enumerate() {
            let raw = &mut raw_series[index];
            raw.columns.iter_mut().zip(&columns).for_each(|(column, all)| column.push(all[row]));
            if let (Some(series_times), Some(all)) = (&mut raw.times, &times) {
                series_times.push_from(all, row);
            }
        }
        for (row, error) in series_errors.into_iter().filter(|&(row, _)| row < rows) {
            raw_series[series[row]].error.get_or_insert(error);
        }
        // Keys that came from a footer's cells have no rows.
        raw_series.retain(|raw| raw.rows() > 0);
        raw_series
    }
}
