//! Putting rows in order of time.

use std::fmt;

use anyhow::{Result, bail, ensure};

use super::{DAY, Grid, NO_TIME, Style, Times, daylight::Changes, step::Scale};
use crate::words::count;

/// Two rows with one time.
#[derive(Debug)]
pub struct RepeatedTime {
    time: String,
    lines: [u32; 2],
    /// Why, and what to do, if the file shows that.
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

/// Orders the rows and their `columns`, says what that took, and returns the clock changes.
pub fn put_in_order(
    times: &mut Times,
    columns: &mut [Vec<f64>],
    known: Option<&Grid>,
    notes: &mut Vec<String>,
) -> Result<Changes> {
    if times.put_oldest_first(columns) {
        notes.push("the newest row is first".into());
    }
    let step = known.map(|grid| grid.step.size).or_else(|| Scale::Wall.usual_jump(times));
    let mut changes = match step {
        Some(step) if times.style == Style::DateTime && step < 0.9 * DAY => {
            Changes::find(&times.walls, step)
        }
        _ => Changes::default(),
    };
    let back = |times: &Times| (1..times.len()).find(|&row| Scale::Elapsed.jump(times, row) < 0.0);
    if !times.has_offsets {
        times.infer_offsets(&changes.rows);
    }
    if let Some(row) = back(times) {
        let years = -Scale::Elapsed.jump(times, row) / (365.25 * DAY);
        ensure!(
            !times.style.is_calendar() || !(98.0..=100.0).contains(&years),
            "the time goes back a century at {}; write years with four digits",
            times.describe(row)
        );
        notes.push(format!("rows were sorted, since {} is out of order", times.describe(row)));
        times.sort(columns);
        if changes.rows.is_empty() || times.has_offsets {
            changes = step.map_or(changes, |step| Changes::find(&times.walls, step));
        }
    }
    if let Some(row) = (1..times.len()).find(|&row| Scale::Elapsed.jump(times, row) == 0.0) {
        let (one, other) = (times.lines[row - 1], times.lines[row]);
        let time = times.style.label(times.stamp(row));
        bail!(RepeatedTime { time, lines: [one.min(other), one.max(other)], cause: None });
    }
    if !changes.rows.is_empty() {
        notes.push(format!("{} for daylight saving", count(changes.rows.len(), "clock change")));
    }
    Ok(changes)
}
