//! Which columns are the target, the inputs and the time.

use anyhow::{Result, bail, ensure};

use super::{
    Key,
    names::{Column, Columns, all_columns, find, find_again, listed},
};
use crate::{
    formatting::{count, list},
    table::{CellKind, Separator, Table},
    time::{
        TimeColumns, TimeStyle, holds_years, is_counter, merged_time_column, transposed_time_row,
    },
};

/// The user's choice of columns, each by name or by position from 1.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ColumnFlags {
    /// The column to predict, by name or position
    #[arg(long, value_name = "COL")]
    pub target: Option<String>,

    /// A column that drives the target; may be repeated
    #[arg(long = "input", value_name = "COL")]
    pub inputs: Vec<String>,

    /// The time column; repeat it for a time that is split over several
    #[arg(long, value_name = "COL")]
    pub time: Vec<String>,

    /// Take the rows as evenly spaced and oldest first, whatever their times
    #[arg(long, conflicts_with = "time")]
    pub no_time: bool,

    /// A column that tells the file's series apart; may be repeated
    #[arg(long, value_name = "COL")]
    pub by: Vec<String>,

    /// All rows are one series, even if a column seems to tell several apart
    #[arg(long, conflicts_with = "by")]
    pub one_series: bool,
}

/// The columns to read from one table, as indices from 0.
pub struct Selection {
    /// This is `None` in a file of future inputs.
    pub target: Option<usize>,
    pub inputs: Vec<usize>,
    pub time: Option<TimeColumns>,
    pub by: Vec<usize>,
}

impl Selection {
    /// Selects the columns. The user's flags come first, then the `known` columns of the fitted
    /// file, and then whatever the table leaves no doubt about.
    pub fn new(
        table: &mut Table,
        column_flags: &ColumnFlags,
        known: Option<&Columns>,
        has_target: bool,
    ) -> Result<Self> {
        if !column_flags.no_time {
            if let Some(column) = merged_time_column(table) {
                table.fill_down(column);
            }
            if let Some(row) = transposed_time_row(table)
                .filter(|_| column_flags.time.is_empty() && known.is_none())
            {
                bail!(
                    "the years or dates run across the columns, on line {}; transpose the table so \
                     that each time has a row, or use --no-time if a column is the series",
                    row.line
                );
            }
        }
        let inputs = named_or_fitted(
            table,
            &column_flags.inputs,
            known.map(|known| &known.inputs[..]),
            "input",
            "--input",
        )?;
        let by = named_or_fitted(
            table,
            &column_flags.by,
            known.map(|known| &known.by[..]),
            "series column",
            "--by",
        )?;

        let is_lone = table.header_line().is_none() && table.numeric_columns().count() == 1;
        let target = match (&column_flags.target, known) {
            _ if !has_target => None,
            (Some(text), _) => Some(find(table, text)?),
            (None, Some(known)) if !is_lone => Some(find_again(table, &known.target, "--target")?),
            (None, _) => None,
        };

        let mut taken: Vec<usize> =
            inputs.iter().copied().chain(target).chain(by.iter().copied()).collect();
        let time_columns: Vec<usize> = match known {
            Some(known) if column_flags.time.is_empty() => {
                let found = known.time.iter().map(|column| column.find(table));
                found.collect::<Option<_>>().unwrap_or_default()
            }
            _ => find_all(table, &column_flags.time)?,
        };
        let find_time = |table: &Table| match time_columns.as_slice() {
            _ if column_flags.no_time => Ok(None),
            // If the fitted file had no time column, then a column of plain numbers is not the time
            // here either, however evenly it runs.
            [] => Ok(TimeColumns::find(table, &taken)?.filter(|time| {
                time.style() != TimeStyle::Number
                    || known.is_none_or(|known| !known.time.is_empty())
            })),
            columns => TimeColumns::new(table, columns, &taken).map(Some),
        };
        // Times are evenly spaced only within one series, so they are detected on one series' rows.
        let time = match most_sampled(table, &by) {
            Some(key) => table.with_filtered_sample(|row| Key::of(row, &by) == key, find_time)?,
            None => find_time(table)?,
        };
        taken.extend(time.iter().flat_map(TimeColumns::columns));
        if let Some(twice) = (1..taken.len()).find(|&at| taken[..at].contains(&taken[at])) {
            bail!(
                "{} is chosen twice; it can be one of target, input, time and --by",
                table.describe(taken[twice])
            );
        }
        let target = match target {
            None if has_target => Some(infer_target(table, &taken)?),
            target => target,
        };
        Ok(Self { target, inputs, time, by })
    }

    /// The columns of values: the target, if there is one, and then the inputs.
    pub fn values(&self) -> Vec<usize> {
        self.target.iter().chain(&self.inputs).copied().collect()
    }

    pub fn columns(&self, table: &Table) -> Option<Columns> {
        let all = |columns: &[usize]| columns.iter().map(|&at| Column::at(table, at)).collect();
        let time = self.time.as_ref().map(TimeColumns::columns).unwrap_or_default();
        Some(Columns {
            target: Column::at(table, self.target?),
            inputs: all(&self.inputs),
            time: all(&time),
            by: all(&self.by),
        })
    }
}

fn find_all(table: &Table, texts: &[String]) -> Result<Vec<usize>> {
    texts.iter().map(|text| find(table, text)).collect()
}

/// Finds the columns that the user `named` with `flag`. If the user named none, it finds the
/// `fitted` file's columns again.
fn named_or_fitted(
    table: &Table,
    named: &[String],
    fitted: Option<&[Column]>,
    noun: &str,
    flag: &str,
) -> Result<Vec<usize>> {
    let Some(fitted) = fitted else { return find_all(table, named) };
    if named.is_empty() {
        return fitted.iter().map(|column| find_again(table, column, flag)).collect();
    }
    ensure!(
        named.len() == fitted.len(),
        "the model has {} ({}); give {flag} once for each, in order",
        count(fitted.len(), noun),
        list(fitted.iter().map(Column::title))
    );
    find_all(table, named)
}

/// The series with the most rows in the sample, if columns tell series apart.
fn most_sampled(table: &Table, by: &[usize]) -> Option<Key> {
    by.first()?;
    let mut keys: Vec<Key> = table.sample.iter().map(|row| Key::of(row, by)).collect();
    keys.sort_unstable();
    keys.chunk_by(Key::eq).max_by_key(|same| same.len()).map(|same| same[0].clone())
}

/// Infers the target: the one column of numbers that is left, not counting indices and constants.
fn infer_target(table: &Table, taken: &[usize]) -> Result<usize> {
    let is_free = |at: &usize| !taken.contains(at) && !holds_years(table, *at);
    let free: Vec<usize> = table.numeric_columns().filter(is_free).collect();
    let is_constant = |at: usize| {
        let mut cells = table.cells(at);
        let first = cells.next();
        if table.sample_is_whole {
            cells.all(|cell| Some(cell) == first)
        } else {
            cells.next().is_none()
        }
    };
    let mut likely = free.clone();
    likely.retain(|&at| !is_counter(table, at) && !is_constant(at));
    let candidates = if likely.is_empty() { free } else { likely };

    let is_garbled = |at: &usize| table.kinds[*at] == CellKind::Garbled && !taken.contains(at);
    if let (true, Some(garbled)) = (candidates.is_empty(), (0..table.kinds.len()).find(is_garbled))
    {
        // Choosing the garbled column makes the scan report its bad cells, which is the useful
        // error.
        return Ok(garbled);
    }
    ensure!(
        !candidates.is_empty(),
        "no column of numbers is left to be the target; {}",
        all_columns(table)
    );
    let may_be_one = table.header_line().is_none()
        && table.kinds.len() == 2
        && table.separator == Separator::Comma;
    ensure!(
        candidates.len() == 1,
        "several columns could be the target: {}; choose one with --target{}",
        listed(table, candidates.into_iter()),
        if may_be_one { ", or use --decimal comma if each line is one number" } else { "" }
    );
    Ok(candidates[0])
}
