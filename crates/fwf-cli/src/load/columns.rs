//! Which columns are the target, the inputs and the time.

use anyhow::{Result, bail, ensure};

use super::names::{Column, Columns, all_columns, find, find_again, listed};
use crate::{
    table::{CellKind, Separator, Table},
    time::{Style, TimeColumns, holds_years, is_counter},
    words::{count, list},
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
}

/// Columns of one table, from 0.
pub struct Selection {
    /// None in a file of future inputs.
    pub target: Option<usize>,
    pub inputs: Vec<usize>,
    pub time: Option<TimeColumns>,
}

impl Selection {
    /// The user's choice, then the `known` columns, then what the table leaves no doubt about.
    pub fn new(
        table: &Table,
        choice: &ColumnFlags,
        known: Option<&Columns>,
        has_target: bool,
    ) -> Result<Self> {
        let find_all = |texts: &[String]| {
            texts.iter().map(|text| find(table, text)).collect::<Result<Vec<_>>>()
        };
        let inputs: Vec<usize> = match known {
            Some(known) if choice.inputs.is_empty() => {
                let again = |input| find_again(table, input, "--input");
                known.inputs.iter().map(again).collect::<Result<_>>()?
            }
            _ => find_all(&choice.inputs)?,
        };
        if let Some(fitted) =
            known.map(|known| &known.inputs).filter(|fitted| fitted.len() != inputs.len())
        {
            let names = list(fitted.iter().map(Column::title));
            bail!(
                "the model has {} ({names}); give --input once for each, in order",
                count(fitted.len(), "input")
            );
        }

        let is_lone = table.header_line().is_none() && table.numeric_columns().count() == 1;
        let target = match (&choice.target, known) {
            _ if !has_target => None,
            (Some(text), _) => Some(find(table, text)?),
            (None, Some(known)) if !is_lone => Some(find_again(table, &known.target, "--target")?),
            (None, _) => None,
        };

        let mut taken: Vec<usize> = inputs.iter().copied().chain(target).collect();
        let time_columns: Vec<usize> = match known {
            Some(known) if choice.time.is_empty() => {
                let found = known.time.iter().map(|column| column.find(table));
                found.collect::<Option<_>>().unwrap_or_default()
            }
            _ => find_all(&choice.time)?,
        };
        let time = match time_columns.as_slice() {
            _ if choice.no_time => None,
            // Numbers that told no time in the fitted file do not here, however evenly they run.
            [] => TimeColumns::find(table, &taken)?.filter(|time| {
                time.style() != Style::Number || known.is_none_or(|known| !known.time.is_empty())
            }),
            columns => Some(TimeColumns::new(table, columns, &taken)?),
        };
        taken.extend(time.iter().flat_map(TimeColumns::columns));
        if let Some(twice) = (1..taken.len()).find(|&at| taken[..at].contains(&taken[at])) {
            bail!(
                "{} is chosen twice; it can be one of target, input and time",
                table.describe(taken[twice])
            );
        }
        let target = match target {
            None if has_target => Some(only_series(table, &taken)?),
            target => target,
        };
        Ok(Self { target, inputs, time })
    }

    /// The target, if any, and then the inputs.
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
        })
    }
}

/// The one column of numbers that is left, not counting indices and constants.
fn only_series(table: &Table, taken: &[usize]) -> Result<usize> {
    let is_free = |at: &usize| !taken.contains(at) && !holds_years(table, *at);
    let free: Vec<usize> = table.numeric_columns().filter(is_free).collect();
    let is_constant = |at: usize| {
        let mut cells = table.cells(at);
        let first = cells.next();
        if table.is_whole { cells.all(|cell| Some(cell) == first) } else { cells.next().is_none() }
    };
    let mut likely = free.clone();
    likely.retain(|&at| !is_counter(table, at) && !is_constant(at));
    let candidates = if likely.is_empty() { free } else { likely };

    let is_garbled = |at: &usize| table.kinds[*at] == CellKind::Garbled && !taken.contains(at);
    if let (true, Some(garbled)) = (candidates.is_empty(), (0..table.kinds.len()).find(is_garbled))
    {
        // Reading it names the bad cells.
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
