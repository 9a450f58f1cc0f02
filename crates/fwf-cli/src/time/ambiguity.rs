//! Which format a column of dates is in, when 01/02/2024 fits several.

use anyhow::{Context, Result, bail, ensure};

use super::{
    DAY, NO_TIME, Style,
    columns::Part,
    format::{DateFormat, FORMATS},
};
use crate::{
    table::Table,
    words::{list, quoted},
};

/// A wrong reading jumps by a month where the right one steps by a day, so it is this much rougher.
const CLEARLY_ROUGHER: f64 = 5.0;

/// A column read in one format.
struct Trial<'a> {
    format: &'a DateFormat,
    /// Without consecutive repeats.
    days: Vec<f64>,
    parsed: usize,
}

impl<'a> Trial<'a> {
    fn new(format: &'a DateFormat) -> Self {
        Self { format, days: Vec::new(), parsed: 0 }
    }

    fn add(&mut self, cell: &str) {
        if let Some(day) = self.format.parse(cell).map(|stamp| (stamp.wall / DAY).floor()) {
            self.parsed += 1;
            if self.days.last() != Some(&day) {
                self.days.push(day);
            }
        }
    }

    /// The largest jump between dates, over the usual one.
    fn roughness(&self, is_within_days: bool) -> f64 {
        let mut jumps: Vec<f64> = self.days.windows(2).map(|two| (two[1] - two[0]).abs()).collect();
        jumps.sort_by(f64::total_cmp);
        let usual = if is_within_days { Some(&1.0) } else { jumps.get(jumps.len() / 2) };
        jumps.last().zip(usual).map_or(1.0, |(largest, usual)| largest / usual)
    }
}

fn keep_fullest(trials: &mut Vec<Trial>) {
    let most = trials.iter().map(|trial| trial.parsed).max().unwrap_or(0);
    trials.retain(|trial| trial.parsed == most && most > 0);
}

/// Keeps the readings that are not clearly rougher than another.
fn keep_smoothest(trials: &mut Vec<Trial>) {
    let is_within_days = trials.iter().all(|trial| 2 * trial.days.len() <= trial.parsed);
    let roughness = |trial: &Trial| trial.roughness(is_within_days);
    let least = trials.iter().map(roughness).fold(f64::INFINITY, f64::min);
    trials.retain(|trial| roughness(trial) < CLEARLY_ROUGHER * least);
}

pub fn date_format(table: &Table, column: usize) -> Result<DateFormat> {
    // A workbook's own dates look like ISO 8601. Text among them is read in no other way unless the
    // user says so, as a spreadsheet may have swapped the days and months of those that it converted.
    let stated = table.spelling.date_format.as_deref().map(DateFormat::new);
    let reads_some =
        |format: &DateFormat| table.cells(column).any(|cell| format.parse(cell).is_some());
    if table.sheet().is_some() && reads_some(&FORMATS[0]) && !stated.iter().any(reads_some) {
        return Ok(FORMATS[0].clone());
    }
    if let Some(format) = stated {
        return Ok(format);
    }
    check_one_period(table, column)?;
    let is_unusual = |pattern: &&str| FORMATS.iter().all(|format| format.pattern != *pattern);
    let habit = table.habits.date_format.as_deref().filter(is_unusual).map(DateFormat::new);
    let cells = table.cells(column);
    let mut trials: Vec<Trial> = (FORMATS.iter().chain(&habit))
        .filter(|format| cells.clone().take(20).any(|cell| format.parse(cell).is_some()))
        .map(Trial::new)
        .collect();
    cells.clone().for_each(|cell| trials.iter_mut().for_each(|trial| trial.add(cell)));
    keep_fullest(&mut trials);

    // A few dates that run smoothly in one order may be contradicted further down.
    if trials.len() > 1 && !table.is_whole {
        trials = trials.iter().map(|trial| Trial::new(trial.format)).collect();
        table.each_row(|row| {
            trials.iter_mut().for_each(|trial| trial.add(row.cell(column)));
            Ok(())
        })?;
        keep_fullest(&mut trials);
    }
    keep_smoothest(&mut trials);

    let example = quoted(cells.clone().next().unwrap_or_default());
    let place = format!("line {}, {}", table.first_line, table.describe(column));
    let first = trials.first().with_context(|| {
        format!(
            "{place}: {example} is not a date in a known format, in which any month's name is English; \
             give a format with --date-format, {NO_TIME}"
        )
    })?;
    let is_habit =
        |trial: &&Trial| Some(&trial.format.pattern) == table.habits.date_format.as_ref();
    match (trials.iter().find(is_habit), trials.iter().find(|trial| trial.days != first.days)) {
        (Some(habit), _) => Ok(habit.format.clone()),
        (None, None) => Ok(first.format.clone()),
        (None, Some(other)) => bail!(
            "{place}: the order of day, month and year in dates like {example} is ambiguous; \
             say which with --date-format {} or --date-format {}",
            first.format.pattern,
            other.format.pattern
        ),
    }
}

/// Refuses a column that has several periods, as statistical offices publish them.
fn check_one_period(table: &Table, column: usize) -> Result<()> {
    const PERIODS: [&str; 3] = ["years", "quarters", "months"];
    let period = |cell: &str| match FORMATS.iter().find(|format| format.parse(cell).is_some()) {
        Some(format) if format.style == Style::Date => None,
        Some(format) => Some(if format.style == Style::Quarter { "quarters" } else { "months" }),
        None => Part::Year.parse(cell).map(|_| "years"),
    };
    let found: Vec<&str> = table.cells(column).filter_map(period).collect();
    let is_common = |period: &&str| found.iter().filter(|own| own == &period).count() > 2;
    let common: Vec<&str> = PERIODS.into_iter().filter(is_common).collect();
    ensure!(
        common.len() < 2,
        "{} share {}; keep only the rows of one of them",
        list(common),
        table.describe(column)
    );
    Ok(())
}
