//! Puts rows in order of time.

use std::fmt;

use anyhow::{Result, bail, ensure};

use super::{
    DAY, GridOptions, NO_TIME, TimeStyle, Times,
    daylight::ClockChanges,
    step::{Scale, TOLERANCE, usual_jump},
};
use crate::formatting::count;

/// The error for two rows that have the same time.
#[derive(Debug)]
pub struct RepeatedTime {
    time: String,
    lines: [u32; 2],
    /// The likely cause and its remedy, if the file shows one.
    pub cause: Option<String>,
}

impl fmt::Display for RepeatedTime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { time, lines: [first, second], cause } = self;
        write!(f, "the time {time} is repeated, on lines {first} and {second}; ")?;
        match cause {
            Some(cause) => f.write_str(cause),
            None => write!(
                f,
                "keep one row for each time, tell series apart with --by, name every time column \
                 with --time, {NO_TIME}"
            ),
        }
    }
}

/// Sorts the rows and their `columns` oldest first, and returns the clock changes among them. Each
/// correction is described in `notes`.
pub fn put_in_order(
    times: &mut Times,
    columns: &mut [Vec<f64>],
    GridOptions { known, zone, .. }: GridOptions,
    notes: &mut Vec<String>,
) -> Result<ClockChanges> {
    if times.put_oldest_first(columns) {
        notes.push("the newest row is first".into());
    }
    let known_step = known.map(|grid| grid.step.size);
    notes.extend(skip_events(times, columns, known_step));

    let mut clock = ClockChanges::default();
    if times.style == TimeStyle::DateTime
        && !times.has_offsets
        && let Some(step) = known_step.or_else(|| Scale::Wall.usual_jump(times))
        && step < 0.9 * DAY
    {
        clock = ClockChanges::find(times, step, zone, known.map_or(0.0, |grid| grid.lead));
        // Some exports have empty rows for the hour that was skipped.
        let is_filler = |row: usize| {
            columns.iter().all(|column| column[row].is_nan()) && clock.skips(times.walls[row])
        };
        if zone.is_some() && (0..times.len()).any(is_filler) {
            let kept: Vec<u32> =
                (0..times.len() as u32).filter(|&row| !is_filler(row as usize)).collect();
            ensure!(!kept.is_empty(), "its only times never came, as clocks went forward then");
            times.select(&kept, columns);
        }
        let changes =
            clock.set_offsets(times, step, known.is_some_and(|grid| grid.last.is_repeat))?;
        let advice =
            if zone.is_none() { "; forecasts follow later ones only with --zone" } else { "" };
        let note = || format!("{} for daylight saving{advice}", count(changes, "clock change"));
        notes.extend((changes > 0).then(note));
    }
    if let Some(row) = (1..times.len()).find(|&row| Scale::Elapsed.jump(times, row) < 0.0) {
        let years = -Scale::Elapsed.jump(times, row) / (365.25 * DAY);
        ensure!(
            !times.style.is_calendar() || !(98.0..=100.0).contains(&years),
            "the time goes back a century at {}; write years with four digits",
            times.describe(row)
        );
        notes.push(format!("rows were sorted, since {} is out of order", times.describe(row)));
        times.sort(columns);
    }
    if let Some(row) = (1..times.len()).find(|&row| Scale::Elapsed.jump(times, row) == 0.0) {
        let (one, other) = (times.lines[row - 1], times.lines[row]);
        let time = times.style.label(times.stamp(row));
        bail!(RepeatedTime { time, lines: [one.min(other), one.max(other)], cause: None });
    }
    Ok(clock)
}

/// Drops rows that have no target and fall between the steps, such as a logger's records of events.
/// Returns a note if it dropped any.
fn skip_events(times: &mut Times, columns: &mut [Vec<f64>], step: Option<f64>) -> Option<String> {
    let target = columns.first().filter(|target| target.iter().any(|value| value.is_nan()))?;
    let readings: Vec<u32> =
        (0..times.len() as u32).filter(|&row| !target[row as usize].is_nan()).collect();
    let time = |reading: usize| times.absolute(readings[reading] as usize);
    let step = step.or_else(|| usual_jump(readings.len(), |at| time(at) - time(at - 1)))?;
    let is_event = |row: &u32| {
        let next = readings.binary_search(row).err();
        let around =
            next.into_iter().flat_map(|next| next.saturating_sub(1)..readings.len().min(next + 1));
        let nearest = around
            .map(|at| (times.absolute(*row as usize) - time(at)).abs() / step)
            .reduce(f64::min);
        // Months differ in length, so the tolerance grows with the distance from a reading.
        nearest.is_some_and(|steps| {
            (steps - steps.round().max(1.0)).abs() > TOLERANCE.max(0.05 * steps)
        }) && nearest != Some(0.0)
    };
    let (events, kept): (Vec<u32>, Vec<u32>) = (0..times.len() as u32).partition(is_event);
    // If there are many such rows, they are not events. The target is just measured less often than
    // the rows come.
    let first = *events.first().filter(|_| 2 * events.len() < readings.len())?;
    let (rows, first) = (count(events.len(), "row"), times.describe(first as usize));
    times.select(&kept, columns);
    Some(format!("skipped {rows} with no target between the steps, first at {first}"))
}
