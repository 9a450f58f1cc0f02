//! Large jumps that are no anomalies, since they recur or have a cause among the inputs.

use jiff::civil::DateTime;

use super::jumps::{Jump, Jumps};
use crate::series::{Recording, TARGET};

/// A jump's repeats are looked for among this many notable ones on each side.
const NEIGHBOURS: usize = 12;

/// An input may take this many rows to act.
const LONGEST_DELAY: usize = 3;

/// Whether a notable jump recurs. It does if a similar jump lies a season, a month or a year away,
/// or if it is one of three evenly spaced similar jumps.
pub(super) fn recurs(notable: &[Jump], index: usize, period: usize, recording: &Recording) -> bool {
    let jump = notable[index];
    let near =
        &notable[index.saturating_sub(NEIGHBOURS)..notable.len().min(index + NEIGHBOURS + 1)];
    let is_alike = |other: &&Jump| {
        other.row != jump.row && (1.0 / 3.0..3.0).contains(&(other.size / jump.size))
    };
    let offsets: Vec<isize> =
        near.iter().filter(is_alike).map(|other| other.row as isize - jump.row as isize).collect();
    // Long periods, such as years of weeks, are not whole numbers of rows.
    let is_about = |found: isize, wanted: isize| (found - wanted).abs() <= wanted.abs() / 40;
    offsets.iter().any(|&offset| {
        let is_third = |&other: &isize| is_about(other, -offset) || is_about(other, 2 * offset);
        let [time, other_time] =
            [0, offset].map(|by| recording.time(jump.row.strict_add_signed(by)));
        period > 1 && is_about(offset.abs(), period as isize)
            || offsets.iter().any(is_third)
            || share_a_date(time, other_time, offset.unsigned_abs())
    })
}

/// Whether two times, so many rows apart, are a year apart or on the same day of nearby months.
fn share_a_date(one: DateTime, other: DateTime, rows: usize) -> bool {
    let days = one.duration_since(other).as_hours().unsigned_abs() as usize / 24;
    let is_last = |time: DateTime| time.day() == time.days_in_month();
    let is_same_day = one.day() == other.day() || is_last(one) && is_last(other);
    let are_days = 2 * rows > days;
    (358..=372).contains(&days) && rows > 1 || (27..=93).contains(&days) && is_same_day && are_days
}

/// Each input's jumps, and the strength above which one is unusual.
pub(super) struct Causes<'a>(Vec<(Jumps<'a>, f64)>);

impl<'a> Causes<'a> {
    pub fn new(recording: &'a Recording) -> Self {
        let cause = |values: &'a [f64]| {
            let jumps = Jumps::new(values, 1);
            // An input that seldom changes, such as a switch, may move by the same amount each
            // time. Every one of its moves counts as unusual.
            let moves = values.windows(2).filter(|pair| pair[0] != pair[1]).count();
            let is_rare = 5 * moves < values.len();
            let ordinary = if is_rare { 0.0 } else { jumps.ordinary_strength().unwrap_or(0.0) };
            (jumps, 1.5 * ordinary)
        };
        Self(recording.signals[TARGET + 1..].iter().map(|values| cause(values)).collect())
    }

    /// Whether an input did something unusual during this jump of the target, or shortly before.
    pub fn explain(&self, jump: Jump) -> bool {
        let rows = (jump.from + 1).saturating_sub(LONGEST_DELAY)..=jump.row;
        self.0.iter().any(|(jumps, unusual)| {
            rows.clone()
                .filter_map(|row| jumps.at(row))
                .any(|input_jump| input_jump.strength() > *unusual)
        })
    }
}
