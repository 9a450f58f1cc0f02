//! The one pass over all rows that reads the chosen columns.

use anyhow::{Result, ensure};

use super::{
    Key, MAX_ROWS,
    columns::Selection,
    faults::{Faults, Problem},
    footer::{Tail, ends_in_total, is_label, is_prose},
    key::Keys,
    part::Part,
    tidy::TidyRows,
    values::ValueReader,
};
use crate::{
    table::{Decimal, Piece, Row, Table},
    time::{Stamp, TimeColumns, Times},
    words::{count, quoted},
};

/// The chosen columns, in file order.
pub struct Scanned {
    /// One for each series, in the order that they first appear.
    pub parts: Vec<Part>,
    /// The decimal mark of the first column.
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
        keys: Keys::default(),
        series: Vec::new(),
        spoiled: Vec::new(),
        is_one_column: table.columns_in_use().count() == 1,
        columns: vec![Vec::new(); readers.len()],
        readers: &readers,
        times: time.map(|time| Times::new(time.style())),
        rows: 0,
        blank_rows: 0,
        last_blank: 0,
        annotated_rows: 0,
        faults: Faults::default(),
        tail: None,
    };
    table.stream(
        |block| selection.by.is_empty().then(|| TidyRows::read(block, table, &readers, time))?,
        |piece| match piece {
            Piece::Block(rows, line) => scanner.add_tidy(rows, line),
            Piece::Row(row) => scanner.add(row),
        },
    )?;
    scanner.finish()
}

struct Scanner<'a> {
    table: &'a Table,
    time: Option<&'a TimeColumns>,
    readers: &'a [ValueReader],
    by: &'a [usize],
    keys: Keys,
    /// Each row's series, if there are several.
    series: Vec<usize>,
    /// Rows of those with a cell that cannot be read, which costs only that series.
    spoiled: Vec<(usize, String)>,
    is_one_column: bool,
    columns: Vec<Vec<f64>>,
    times: Option<Times>,
    rows: usize,
    blank_rows: usize,
    /// The line of the last of them.
    last_blank: u64,
    /// Those with a footnote mark or a remark.
    annotated_rows: usize,
    faults: Faults,
    tail: Option<Tail>,
}

impl Scanner<'_> {
    fn add_tidy(&mut self, tidy: TidyRows, first_line: u64) -> Result<()> {
        if self.is_in_next_table(first_line + tidy.rows as u64 - 1, &tidy.stamps, true)? {
            return Ok(());
        }
        self.grow(tidy.rows)?;
        self.tail = None;
        self.columns.iter_mut().zip(&tidy.columns).for_each(|(all, more)| all.extend(more));
        if let Some(times) = &mut self.times {
            tidy.stamps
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
        if self.tail.is_some()
            && self.is_in_next_table(
                row.line,
                stamp.and_then(Result::ok).as_slice(),
                self.is_like_data(row),
            )?
        {
            return Ok(());
        }

        let before = (self.rows, self.faults.len());
        self.grow(1)?;
        if !self.by.is_empty() {
            self.series.push(self.keys.number(Key::of(row, self.by)));
        }
        let mut has_number = false;
        for (reader, column) in self.readers.iter().zip(&mut self.columns) {
            let value = reader.read(row.content(reader.column), self.table).unwrap_or_else(|| {
                if self.by.is_empty() {
                    self.faults.add(row, reader.column, Problem::Number);
                } else {
                    let (place, cell) = (self.table.describe(reader.column), quoted(row.cell(reader.column)));
                    let fault = format!("line {}, {place}: {cell} is not a finite number; correct it, or use --missing={cell}", row.line);
                    self.spoiled.push((self.rows - 1, fault));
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
                    self.faults.add(row, time.columns()[0], Problem::Offset);
                }
                true
            }
            (Some(Err(column)), ..) => {
                self.faults.add(row, column, Problem::Time);
                has_number && row.cell(column).contains(char::is_numeric) && !is_label()
            }
            _ => !is_label() && (has_number || !is_prose(self.table, row)),
        };

        if is_data {
            let has_footnote = self.readers.iter().any(|reader| row.has_footnote(reader.column));
            self.annotated_rows += usize::from(has_footnote || self.table.has_remark(row));
            self.tail = None;
            return self.table.check_width(row);
        }
        let follows_blank = row.blanks_above > 0 || self.last_blank + 1 == row.line;
        self.tail(before).add(row.line, has_number, follows_blank);
        Ok(())
    }

    /// Whether a line belongs to a table below this one.
    fn is_in_next_table(&mut self, line: u64, own: &[Stamp], is_like_data: bool) -> Result<bool> {
        match (&mut self.tail, &self.times) {
            (Some(tail), Some(times)) if self.by.is_empty() => {
                tail.takes(line, own, is_like_data, times)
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

    fn tail(&mut self, (rows, faults): (usize, usize)) -> &mut Tail {
        self.tail.get_or_insert(Tail::after(rows, faults))
    }

    /// In one column, a blank line is all that a missing value leaves.
    fn add_blanks(&mut self, blanks: usize) -> Result<()> {
        self.tail((self.rows, self.faults.len()));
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
        if let Some(tail) = self.tail.take().filter(Tail::is_footer) {
            self.rows = tail.rows;
            self.columns.iter_mut().for_each(|column| column.truncate(tail.rows));
            self.faults.truncate(tail.faults);
            notes.extend(tail.note());
        }
        if self.annotated_rows > 0 {
            notes.push(format!(
                "dropped a footnote mark or a remark from {}",
                count(self.annotated_rows, "row")
            ));
        }
        self.faults.check(self.table)?;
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
        Ok(Scanned { parts: self.into_parts(), decimal, notes })
    }

    fn into_parts(self) -> Vec<Part> {
        let Self { columns, times, keys, series, spoiled, rows, .. } = self;
        if series.is_empty() {
            return vec![Part { key: Key::default(), columns, times, fault: None }];
        }
        let empty = |key| {
            let times = times.as_ref().map(|times| Times::new(times.style));
            Part { key, columns: vec![Vec::new(); columns.len()], times, fault: None }
        };
        let mut parts: Vec<Part> = keys.in_order.into_iter().map(empty).collect();
        for (row, &own) in series[..rows].iter().enumerate() {
            let part = &mut parts[own];
            part.columns.iter_mut().zip(&columns).for_each(|(own, all)| own.push(all[row]));
            part.times.iter_mut().zip(&times).for_each(|(own, all)| own.push_from(all, row));
        }
        for (row, fault) in spoiled.into_iter().filter(|&(row, _)| row < rows) {
            parts[series[row]].fault.get_or_insert(fault);
        }
        // A footer's cells were taken for keys.
        parts.retain(|part| part.rows() > 0);
        parts
    }
}
