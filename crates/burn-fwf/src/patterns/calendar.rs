//! What the rows' times say about a series.

use jiff::civil::DateTime;

use crate::{
    data::{Calendar, Cycle, Data},
    linalg::{mean, median},
};

const DAYS_IN_YEAR: f64 = 365.25;

/// A day of the month matters if its usual change is this many standard errors from none.
const SIGNIFICANT: f64 = 4.5;

/// From this many days on, there are rows enough to give every day of the month a term.
const HALF_A_YEAR: f64 = 180.0;

/// The times of the longest recording, if all have times.
pub(super) fn times<'a>(data: &'a Data) -> Option<&'a [DateTime]> {
    let all: Option<Vec<_>> = data.recordings.iter().map(|recording| recording.times).collect();
    all?.into_iter().max_by_key(|times| times.len())
}

fn days_between(earlier: DateTime, later: DateTime) -> f64 {
    later.duration_since(earlier).as_secs_f64() / 86_400.0
}

pub(super) fn rows_per_day(times: &[DateTime]) -> Option<f64> {
    let days = days_between(*times.first()?, *times.last()?);
    (days > 0.0).then(|| (times.len() - 1) as f64 / days)
}

/// Returns the number of rows in a day, a week and a year. A cycle is left out if it has only one
/// row or if the times do not cover it. Rows are counted and not derived from the time step,
/// because nights or Sundays may have no rows.
pub(super) fn cycles(times: &[DateTime]) -> Vec<usize> {
    let step = median(times.windows(2).take(9).map(|pair| days_between(pair[0], pair[1])));
    let rows_in = |days: f64| {
        let from = |first: usize| {
            let later = times.get(first..)?;
            let rows =
                later.partition_point(|&time| days_between(later[0], time) < days - step / 2.0);
            (rows < later.len()).then_some(rows)
        };
        // The median of three consecutive cycles is used, because a change of the clocks spoils at
        // most one of them.
        let rows = from(0)?;
        Some(median((0..3).filter_map(|cycle| from(cycle * rows)).map(|rows| rows as f64)) as usize)
    };
    let mut cycles: Vec<usize> = [1.0, 7.0, DAYS_IN_YEAR].into_iter().filter_map(rows_in).collect();
    cycles.retain(|&rows| rows > 1);
    cycles.dedup();
    cycles
}

/// Returns the calendar terms of each cycle for which the rows are dense enough and span enough
/// days.
pub(super) fn terms(rows_per_day: f64, days: f64, yearly_harmonics: u8) -> Vec<Calendar> {
    let waves = |cycle, length: f64, fewest_cycles: f64, most: u8| {
        let resolved =
            move |&harmonic: &u8| 2.0 * f64::from(harmonic) < rows_per_day * length + 0.5;
        (1..=most).filter(resolved).filter(move |_| days >= fewest_cycles * length).flat_map(
            move |harmonic| [Calendar::Sine(cycle, harmonic), Calendar::Cosine(cycle, harmonic)],
        )
    };
    let weekdays = (0..7).filter(|_| rows_per_day > 0.6 && days >= 28.0).map(Calendar::Weekday);
    waves(Cycle::Day, 1.0, 4.0, 4)
        .chain(weekdays)
        .chain(waves(Cycle::Year, DAYS_IN_YEAR, 1.9, yearly_harmonics))
        .collect()
}

/// Terms for the days of the month, if the values step up or down on any of them.
pub(super) fn days_of_month(values: &[f64], times: &[DateTime]) -> Vec<Calendar> {
    let rows: Vec<(DateTime, f64)> = times.iter().copied().zip(values.iter().copied()).collect();
    let days: Vec<(DateTime, f64)> = (rows.chunk_by(|p, q| p.0.date() == q.0.date()))
        .map(|day| (day[0].0, mean(day.iter().map(|&(_, value)| value))))
        .collect();
    let mut changes: Vec<(DateTime, f64)> =
        days.windows(2).map(|pair| (pair[1].0, pair[1].1 - pair[0].1)).collect();
    changes.retain(|(_, change)| !change.is_nan());
    let on = |changes: &[(DateTime, f64)], term: Calendar| -> Vec<f64> {
        changes
            .iter()
            .filter(|(time, _)| term.value(*time) == 1.0)
            .map(|&(_, change)| change)
            .collect()
    };
    for weekday in (0..7).map(Calendar::Weekday) {
        let usual = median(on(&changes, weekday).into_iter());
        let on_weekday = changes.iter_mut().filter(|(time, _)| weekday.value(*time) == 1.0);
        on_weekday.for_each(|(_, change)| *change -= usual);
    }

    // For normal noise, the standard error of a median of `n` changes is `spread / √n`.
    let spread = 1.57 * mean(changes.iter().map(|(_, change)| change.abs()));
    let all = (1..=31).map(Calendar::DayOfMonth).chain([Calendar::MonthEnd]);
    let matters = |&term: &Calendar| {
        let on_day = on(&changes, term);
        let (months, usual) = (on_day.len() as f64, median(on_day.iter().copied()));
        let agree = on_day.iter().filter(|&&change| change / usual > 0.25).count();
        agree >= 2 && usual.abs() * months.sqrt() > SIGNIFICANT * spread
    };
    let found: Vec<Calendar> = all.clone().filter(matters).collect();
    if !found.is_empty() && changes.len() as f64 >= HALF_A_YEAR { all.collect() } else { found }
}
