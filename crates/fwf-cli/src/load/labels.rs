//! Warns about a file that is being read as one series but seems to hold several.
//!
//! The sign is a column of *labels*, such as shop names, that the user did not pass to `--by`.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use super::{columns::Selection, values::ValueReader};
use crate::{
    formatting::{count, list, printable},
    table::{Block, CellKind, Row, StreamItem, Table},
    time::{Stamp, holds_years},
};

/// A column with more distinct cells than this is not a column of labels.
const MOST_LABELS: usize = 100_000;

/// A column of labels must have at least this many rows for each label, on average.
const FEWEST_ROWS: usize = 3;

/// A column with 7 or 12 labels is likely to name the weekday or the month.
const CALENDAR_LABELS: [usize; 2] = [7, 12];

/// Advice on a repeated time, if some columns of labels would explain it.
pub fn cause_of_repeats(table: &Table, selection: &Selection) -> Result<Option<String>> {
    let columns =
        free_columns(table, selection).filter(|&at| is_text(table, at) || is_integer(table, at));
    let mut all = group_rows(table, selection, columns.collect(), false)?;
    all.retain(|grouping| grouping.groups.len() > 1 && grouping.rows > grouping.groups.len());
    all.sort_by_key(|grouping| {
        (grouping.repeats_times, !is_text(table, grouping.column), grouping.groups.len())
    });
    let may_be_months =
        |grouping: &Grouping| grouping.groups.len() == 12 && is_text(table, grouping.column);
    Ok(all.first().map(|best| match best.repeats_times {
        false if may_be_months(best) => {
            format!("{}; if they are months, their names must be English", best.advice(table))
        }
        false => best.advice(table),
        true => {
            let names = list(all.iter().map(|grouping| table.describe(grouping.column)));
            format!("if the file holds several series, give --by for each column that tells them apart, among {names}")
        }
    }))
}

/// Refuses a file whose rows are plainly of several series, and returns a note if they may be.
pub fn check(table: &Table, selection: &Selection) -> Result<Option<String>> {
    let is_plausible = |&column: &usize| {
        let cells: Vec<&str> = table.cells(column).collect();
        let (runs, labels) =
            (cells.chunk_by(|p, q| p == q).count(), HashSet::<_>::from_iter(&cells).len());
        let is_label = is_text(table, column)
            || is_integer(table, column) && (runs == labels || selection.time.is_none());
        is_label && FEWEST_ROWS * labels <= cells.len() && (labels > 1 || !table.sample_is_whole)
    };
    let columns = free_columns(table, selection).filter(is_plausible).collect();
    let mut note = None;
    for grouping in group_rows(table, selection, columns, true)? {
        let (count, in_blocks) = (grouping.groups.len(), grouping.runs == grouping.groups.len());
        let neighbours = || grouping.groups.windows(2);
        if in_blocks && neighbours().any(|pair| pair[0].breaks_from(&pair[1])) {
            bail!("{}, or use --one-series if its rows are all one", grouping.advice(table));
        }
        let are_apart = neighbours().any(|pair| pair[0].is_apart_from(&pair[1]));
        let is_likely =
            in_blocks || selection.time.is_none() || are_apart && !CALENDAR_LABELS.contains(&count);
        // Small whole numbers are as often measurements as labels.
        let is_label = is_text(table, grouping.column) || selection.time.is_none() && are_apart;
        if count > 1 && is_likely && is_label {
            note.get_or_insert(format!(
                "read all rows as one series, though {}",
                grouping.advice(table)
            ));
        }
    }
    Ok(note)
}

fn free_columns(table: &Table, selection: &Selection) -> impl Iterator<Item = usize> {
    let time = selection.time.iter().flat_map(|time| time.columns());
    let taken: Vec<usize> = time.chain(selection.values()).collect();
    (0..table.kinds.len()).filter(move |column| !taken.contains(column))
}

fn is_text(table: &Table, column: usize) -> bool {
    matches!(table.kinds[column], CellKind::Word | CellKind::Garbled)
}

fn is_integer(table: &Table, column: usize) -> bool {
    let is_digits = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit());
    table.kinds[column] == CellKind::Number
        && table.cells(column).all(is_digits)
        && !holds_years(table, column)
}

/// Groups the file's rows by the cells of each of these columns. If `skip` is set, it passes over
/// blocks in which every row has the first row's labels, which is much faster on a large file whose
/// labels never change.
fn group_rows(
    table: &Table,
    selection: &Selection,
    columns: Vec<usize>,
    skip: bool,
) -> Result<Vec<Grouping>> {
    let Some(target) = selection.target.filter(|_| !columns.is_empty()) else {
        return Ok(Vec::new());
    };
    let (reader, first) = (ValueReader::new(table, target)?, &table.sample[0]);
    let is_unchanged = |block: Block| {
        let is_first = |cells: &[&str], at: usize| {
            cells.get(at).map(|cell| cell.trim()) == Some(first.cell(at))
        };
        block.try_each_line(|cells| {
            (skip && columns.iter().all(|&at| is_first(cells, at))).then_some(())
        })
    };
    let mut all: Vec<Grouping> =
        columns.iter().map(|&column| Grouping { column, ..Grouping::default() }).collect();
    table.stream(is_unchanged, |item| {
        if let StreamItem::Row(row) = item
            && let Some(value) =
                reader.read(row.content(target), table).filter(|value| !value.is_nan())
        {
            let time =
                selection.time.as_ref().and_then(|time| time.read(|at| row.content(at)).ok());
            all.iter_mut().for_each(|grouping| grouping.add(row, value, time));
            all.retain(|grouping| grouping.groups.len() <= MOST_LABELS);
        }
        Ok(())
    })?;
    Ok(all)
}

/// The rows of a file, grouped by the labels in one column.
#[derive(Default)]
struct Grouping {
    column: usize,
    /// One group for each label, in the order that the labels first appear.
    groups: Vec<Group>,
    group_of_label: HashMap<String, usize>,
    rows: usize,
    /// The number of runs of consecutive rows with the same label.
    runs: usize,
    latest_group: Option<usize>,
    /// Whether some group has two rows with the same time.
    repeats_times: bool,
}

impl Grouping {
    fn add(&mut self, row: &Row, value: f64, time: Option<Stamp>) {
        let label = row.cell(self.column);
        let index = self.group_of_label.get(label).copied().unwrap_or_else(|| {
            self.group_of_label.insert(label.into(), self.groups.len());
            self.groups.push(Group::new(value));
            self.groups.len() - 1
        });
        let group = &mut self.groups[index];
        self.repeats_times |= time.is_some() && group.times.contains(&time);
        group.add(value, time);
        self.runs += usize::from(self.latest_group.replace(index) != Some(index));
        self.rows += 1;
    }

    fn advice(&self, table: &Table) -> String {
        let name = table.name(self.column).map_or((self.column + 1).to_string(), printable);
        let flag =
            if name.contains(' ') { format!("--by \"{name}\"") } else { format!("--by {name}") };
        let labels = count(self.groups.len(), "label");
        format!(
            "{} has {labels} that may each be a series; fit them apart with {flag}",
            table.describe(self.column)
        )
    }
}

/// A summary of the targets of the rows that have one label.
struct Group {
    rows: usize,
    first: f64,
    last: f64,
    low: f64,
    high: f64,
    /// The sum of the absolute changes from each target to the next.
    total_variation: f64,
    /// The times of the group's first row and of its latest row.
    times: [Option<Stamp>; 2],
}

impl Group {
    fn new(first: f64) -> Self {
        Self {
            rows: 0,
            first,
            last: first,
            low: first,
            high: first,
            total_variation: 0.0,
            times: [None; 2],
        }
    }

    fn add(&mut self, value: f64, time: Option<Stamp>) {
        self.rows += 1;
        self.total_variation += (value - self.last).abs();
        (self.last, self.low, self.high) = (value, self.low.min(value), self.high.max(value));
        self.times = [self.times[0].or(time), time];
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        self.rows.min(other.rows) >= FEWEST_ROWS && (self.high < other.low || other.high < self.low)
    }

    /// Whether the `next` group starts far from where this one ends, compared with the mean change
    /// within each group.
    fn breaks_from(&self, next: &Self) -> bool {
        let [ours, theirs] = [self, next].map(|group| group.total_variation / group.rows as f64);
        let jump = (next.first - self.last).abs();
        self.is_apart_from(next) && jump > 10.0 * ours.min(theirs) && jump > 2.0 * ours.max(theirs)
    }
}
