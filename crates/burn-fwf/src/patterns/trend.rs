//! How the level of a series moves over the whole of it.

use std::ops::Range;

use crate::linalg::mean;

/// The test for a drifting level cuts the rows into this many blocks, and compares their means.
const BLOCKS: usize = 24;

/// The level drifts if the means of neighbouring blocks correlate by more than this. A random walk
/// gives about 0.8, and a series that keeps to one level gives 0 ± 0.2.
const WANDERING_CORRELATION: f64 = 0.4;

/// Growth is exponential if each quarter of the rows adds this many times as much to their range as
/// the quarter before.
const ACCELERATION: f64 = 1.5;

/// Growth is steady if the ratio of its latest rate to the rate before lies in this range. Slower
/// growth is on its way to a plateau, and faster growth is a surge.
const PACE: Range<f64> = 0.9..1.5;

/// A series has stalled once its last value has lasted this many rows, and this many times as long
/// as any before it.
const FEWEST_STALLED_ROWS: usize = 8;
const LONGER_THAN_EVER: usize = 3;

/// The lengths of a series' runs of one repeated value: its last run, and the longest before that.
/// Missing values are skipped.
pub(crate) struct FlatRuns {
    pub last: usize,
    pub longest_before: usize,
}

impl FlatRuns {
    pub fn of(values: &[f64]) -> Self {
        let (mut flat_runs, mut previous) = (Self { last: 0, longest_before: 0 }, f64::NAN);
        for &value in values.iter().filter(|value| !value.is_nan()) {
            if value != previous {
                flat_runs =
                    Self { last: 0, longest_before: flat_runs.longest_before.max(flat_runs.last) };
            }
            (flat_runs.last, previous) = (flat_runs.last + 1, value);
        }
        flat_runs
    }

    /// Whether the series has stopped moving for good, as the sales of a discontinued product do.
    pub fn have_stalled(&self) -> bool {
        self.last >= FEWEST_STALLED_ROWS.max(self.longest_before.saturating_mul(LONGER_THAN_EVER))
    }
}

/// Whether the level drifts, and does not soon return to a fixed mean.
pub(super) fn is_nonstationary(values: &[f64]) -> bool {
    let blocks = values.chunks(values.len().div_ceil(BLOCKS).max(1));
    let means: Vec<f64> = blocks.map(|block| mean(block.iter().copied())).collect();
    let centre = mean(means.iter().copied());
    let covariance = mean(means.windows(2).map(|pair| (pair[0] - centre) * (pair[1] - centre)));
    covariance > WANDERING_CORRELATION * variance(&means)
}

/// The factor by which the values grow with each row, if they do so steadily, and otherwise 1.
pub(super) fn growth(values: &[f64]) -> f64 {
    let quarter = values.len() / 4;
    let range = |quarters: usize| {
        let values = values[..values.len() - (4 - quarters) * quarter].iter().copied();
        values.clone().fold(f64::NAN, f64::max) - values.fold(f64::NAN, f64::min)
    };
    let [second, third, fourth] = [2, 3, 4].map(|quarters| range(quarters) - range(quarters - 1));
    let ratios = [third / second, fourth / third];
    let is_steady = ratios.iter().all(|ratio| ratio.is_finite() && *ratio > ACCELERATION);
    let keeps_pace = PACE.contains(&(ratios[1].ln() / ratios[0].ln()));
    if is_steady && keeps_pace { ratios[1].powf(1.0 / quarter as f64) } else { 1.0 }
}

pub(super) fn detrended(values: &[f64]) -> Vec<f64> {
    let place = |row: usize, value: f64| if value.is_nan() { value } else { row as f64 };
    let rows = || values.iter().enumerate().map(|(row, &value)| (place(row, value), value));
    let (middle, level) = (mean(rows().map(|(row, _)| row)), mean(rows().map(|(_, value)| value)));
    let slope = mean(rows().map(|(row, value)| (row - middle) * (value - level)))
        / mean(rows().map(|(row, _)| (row - middle).powi(2)));
    rows().map(|(row, value)| value - slope * row).collect()
}

pub(super) fn variance(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    mean(values.iter().map(|value| (value - centre).powi(2)))
}
