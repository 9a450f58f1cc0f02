//! Isolated outliers and shifts of level, which must not drive a fit or a forecast.
//!
//! Both show as a jump from one row to the next that is unlike any other in the series. After an
//! outlier the series jumps straight back, and after a shift it stays. An outlier is then treated
//! as missing, and the rows before a shift are moved onto the new level.
//!
//! - `jumps.rs` measures each change, less what is usual at that place in the season.
//! - `screen.rs` finds the jumps that stand out.
//! - `explained.rs` excuses the jumps that recur or that an input caused.
//! - `classification.rs` tells outliers from shifts.
//! - This file repairs the series.

mod classification;
mod explained;
mod jumps;
mod screen;

use serde::{Deserialize, Serialize};

use self::jumps::{Jump, Jumps, cumulative_sizes};
pub(crate) use self::screen::Screen;
use crate::{
    Transform,
    linalg::median,
    series::{Recording, TARGET},
};

/// The levels on either side of a shift are the medians of this many rows.
const LEVEL_ROWS: usize = 5;

/// A row at which the target does something that it does nowhere else.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Anomaly {
    /// The index of the recording among those that were given, counting from 0.
    pub recording: usize,
    /// The row in that recording, counting from 0.
    pub row: usize,
    /// The target's value at that row.
    pub value: f64,
    /// The kind of anomaly that it was judged to be.
    pub kind: AnomalyKind,
}

impl Anomaly {
    /// Returns the anomalies of one recording. `all` must be sorted by recording.
    pub(crate) fn of_recording(all: &[Self], index: usize) -> &[Self] {
        let start = |index| all.partition_point(|anomaly| anomaly.recording < index);
        &all[start(index)..start(index + 1)]
    }
}

/// The kind of an [`Anomaly`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AnomalyKind {
    /// The series came straight back, so the value was treated as missing.
    Outlier,
    /// The series stayed at a new level from this row on, and forecasts follow that level.
    LevelShift,
    /// The jump is to the last known value, so it may be an outlier or a shift. The value is
    /// treated as missing until more rows show which.
    Undecided,
}

/// A recording as a model reads it.
pub(crate) struct Repaired<'a> {
    pub recording: Recording<'a>,
    /// The row of each shift, and its size after the transform.
    pub shifts: Vec<(usize, f64)>,
}

/// Transforms the target, blanks its outliers and moves it onto its last level. `anomalies` are in
/// the order of their rows, and the series has a season of `period` rows.
pub(crate) fn repair<'a>(
    given: &Recording<'a>,
    transform: Transform,
    anomalies: &[Anomaly],
    period: usize,
) -> Repaired<'a> {
    let mut recording = given.clone();
    if transform == Transform::Identity && anomalies.is_empty() {
        return Repaired { recording, shifts: Vec::new() };
    }
    let values = recording.signals[TARGET].to_mut();
    values.iter_mut().for_each(|value| *value = transform.apply(*value));
    let mut starts = Vec::new();
    for anomaly in anomalies {
        match anomaly.kind {
            AnomalyKind::LevelShift => starts.push(anomaly.row),
            AnomalyKind::Outlier | AnomalyKind::Undecided => values[anomaly.row] = f64::NAN,
        }
    }
    let shifts = measure_shifts(values, &starts, period);
    let mut offset: f64 = shifts.iter().map(|(_, size)| size).sum();
    let mut first = 0;
    for &(row, size) in &shifts {
        values[first..row].iter_mut().for_each(|value| *value += offset);
        (first, offset) = (row, offset - size);
    }
    Repaired { recording, shifts }
}

fn measure_shifts(values: &[f64], starts: &[usize], period: usize) -> Vec<(usize, f64)> {
    if starts.is_empty() {
        return Vec::new();
    }
    let jumps = Jumps::new(values, period);
    let measure = |&row: &usize| {
        let jump = jumps.at(row)?;
        // The rows next to a shift are noisy. So on each side, this measures how far the median of
        // the nearest rows lies from the row next to the shift. It stops at another shift.
        let median_offset = |side: &mut dyn Iterator<Item = Jump>| {
            let near = side.take_while(|near| near.size.abs() < jump.size.abs() / 2.0);
            median([0.0].into_iter().chain(cumulative_sizes(near.take(LEVEL_ROWS - 1))))
        };
        Some((
            row,
            median_offset(&mut jumps.before(row))
                + jump.size
                + median_offset(&mut jumps.after(row)),
        ))
    };
    starts.iter().filter_map(measure).collect()
}
