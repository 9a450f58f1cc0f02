//! Chooses the format of a column of dates, when a date such as 01/02/2024 fits several.
//!
//! Every known format is tried. The formats that parse the most cells are kept, and then those
//! whose dates are spaced most evenly. If the survivors still disagree, the user is asked.

use anyhow::{Context, Result, bail, ensure};

use super::{
    DAY, NO_TIME, TimeStyle,
    columns::Component,
    format::{DateFormat, FORMATS},
};
use crate::{
    formatting::{list, quoted},
    table::Table,
};

/// A format is rejected if its dates are this many times rougher than another format's. The wrong
/// order of day and month jumps by a month where the right one steps by a day.
const CLEARLY_ROUGHER: f64 = 5.0;

/// The result of reading a column in one format.
struct Candidate<'a> {
    format: &'a DateFormat,
    /// The dates as days since 1970, without consecutive repeats.
    days: Vec<f64>,
    parsed: usize,
}

impl<'a> Candidate<'a> {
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

    /// The largest jump between dates divided by the median jump. If the rows come several to a
    /// day, it is divided by one day instead.
    fn roughness(&self, is_within_days: bool) -> f64 {
        let mut jumps: Vec<f64> = self.days.windows(2).map(|two| (two[1] - two[0]).abs()).collect();
        jumps.sort_by(f64::total_cmp);
        let usual = if is_within_days { Some(&1.0) } else { jumps.get(jumps.len() / 2) };
        jumps.last().zip(usual).map_or(1.0, |(largest, usual)| largest / usual)
    }
}

/// Keeps the candidates that parse the most cells.
fn keep_fullest(candidates: &mut Vec<Candidate>) {
    let most = candidates.iter().map(|candidate| candidate.parsed).max().unwrap_or(0);
    candidates.retain(|candidate| candidate.parsed == most && most > 0);
}

/// Keeps the candidates that are not clearly rougher than the smoothest.
fn keep_smoothest(candidates: &mut Vec<Candidate>) {
    let is_within_days =
        candidates.iter().all(|candidate| 2 * candidate.days.len() <= candidate.parsed);
    let roughness = |candidate: &Candidate| candidate.roughness(is_within_days);
    let least = candidates.iter().map(roughness).fold(f64::INFINITY, f64::min);
    candidates.retain(|candidate| roughness(candidate) < CLEARLY_ROUGHER * least);
}

pub fn date_format(table: &Table, column: usize) -> Result<DateFormat> {
    // A workbook's typed dates are given ISO 8601 text. Any text dates among them must be in that
    // format too, unless the user gives another. Guessing would be unsafe, because a spreadsheet
    // may have swapped the days and months of the dates that it did convert.
    let stated = table.parse_options.date_format.as_deref().map(DateFormat::new);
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
    let fitted_format =
        table.fitted_options.date_format.as_deref().filter(is_unusual).map(DateFormat::new);
    let cells = table.cells(column);
    let mut candidates: Vec<Candidate> = (FORMATS.iter().chain(&fitted_format))
        .filter(|format| cells.clone().take(20).any(|cell| format.parse(cell).is_some()))
        .map(Candidate::new)
        .collect();
    cells.clone().for_each(|cell| candidates.iter_mut().for_each(|candidate| candidate.add(cell)));
    keep_fullest(&mut candidates);

    // A few dates that run smoothly in one order may be contradicted further down.
    if candidates.len() > 1 && !table.sample_is_whole {
        candidates = candidates.iter().map(|candidate| Candidate::new(candidate.format)).collect();
        table.each_row(|row| {
            candidates.iter_mut().for_each(|candidate| candidate.add(row.cell(column)));
            Ok(())
        })?;
        keep_fullest(&mut candidates);
    }
    keep_smoothest(&mut candidates);

    let example = quoted(cells.clone().next().unwrap_or_default());
    let location = format!("line {}, {}", table.first_line, table.describe(column));
    let first = candidates.first().with_context(|| {
        format!(
"{location}: {example} is not a date in a known format, in which any month's name is English; \
             give a format with --date-format, {NO_TIME}"
        )
    })?;
    let is_fitted_format = |candidate: &&Candidate| {
        Some(&candidate.format.pattern) == table.fitted_options.date_format.as_ref()
    };
    match (
        candidates.iter().find(is_fitted_format),
        candidates.iter().find(|candidate| candidate.days != first.days),
    ) {
        (Some(fitted_format), _) => Ok(fitted_format.format.clone()),
        (None, None) => Ok(first.format.clone()),
        (None, Some(other)) => bail!(
            "{location}: the order of day, month and year in dates like {example} is ambiguous; \
             say which with --date-format {} or --date-format {}",
            first.format.pattern,
            other.format.pattern
        ),
    }
}

/// Refuses a column that mixes years, quarters and months, as some statistical offices publish.
fn check_one_period(table: &Table, column: usize) -> Result<()> {
    const PERIODS: [&str; 3] = ["years", "quarters", "months"];
    let period = |cell: &str| match FORMATS.iter().find(|format| format.parse(cell).is_some()) {
        Some(format) if format.style == TimeStyle::Date => None,
        Some(format) => {
            Some(if format.style == TimeStyle::Quarter { "quarters" } else { "months" })
        }
        None => Component::Year.parse(cell).map(|_| "years"),
    };
    let found: Vec<&str> = table.cells(column).filter_map(period).collect();
    let is_common = |period: &&str| found.iter().filter(|other| other == &period).count() > 2;
    let common: Vec<&str> = PERIODS.into_iter().filter(is_common).collect();
    ensure!(
        common.len() < 2,
        "{} share {}; keep only the rows of one of them",
        list(common),
        table.describe(column)
    );
    Ok(())
}
