//! A series' changes, less what is usual at that place in its season.

use crate::linalg::median;

/// The usual change at a place in the season is estimated only from at least this many seasons.
/// With fewer, one outlier would move it.
pub(super) const FEWEST_SEASONS: usize = 4;

/// The usual changes are the medians of about this many rows.
const SAMPLE_ROWS: usize = 20_000;

/// The ordinary strength can be estimated from `FEWEST_JUMPS` jumps: two for an outlier, and two
/// more to show what is ordinary. A series with fewer moves needs more than `FEWEST_STILL_ROWS`
/// rows.
const FEWEST_JUMPS: usize = 4;
const FEWEST_STILL_ROWS: usize = 8;

/// The ordinary strength is multiplied by `1 + FEW_JUMPS / count`. So with this many jumps to go
/// by, a jump must be twice as large to stand out.
const FEW_JUMPS: f64 = 16.0;

/// The unusual part of the change from one known value to the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Jump {
    /// The rows of the earlier value and of the later one.
    pub from: usize,
    pub row: usize,
    pub size: f64,
}

impl Jump {
    /// The jump's absolute size, scaled to a step of one row. Across a gap, a series may drift by
    /// the square root of the gap's length.
    pub fn strength(self) -> f64 {
        match self.row - self.from {
            1 => self.size.abs(),
            rows => self.size.abs() / (rows as f64).sqrt(),
        }
    }
}

/// The jumps of one signal. They are computed on demand, so that a long series takes no extra
/// memory.
pub(super) struct Jumps<'a> {
    values: &'a [f64],
    /// The median change at each place in the season.
    usual: Vec<f64>,
}

impl<'a> Jumps<'a> {
    pub fn new(values: &'a [f64], period: usize) -> Self {
        let stride = values.len().div_ceil(SAMPLE_ROWS.max(20 * period)).max(1);
        let changes = |first: usize, step: usize| {
            let changes =
                (first..values.len()).step_by(step).map(|row| values[row] - values[row - 1]);
            changes.filter(|change| !change.is_nan())
        };
        let overall = median(changes(1, stride));
        let overall = if overall.is_nan() { 0.0 } else { overall };
        let usual = |place: usize| {
            let at_place = changes(if place == 0 { period } else { place }, period * stride);
            if at_place.clone().count() >= FEWEST_SEASONS { median(at_place) } else { overall }
        };
        let usual = if period > 1 { (0..period).map(usual).collect() } else { vec![overall] };
        Self { values, usual }
    }

    /// The jump to a row, unless its value is missing or is the first.
    #[inline]
    pub fn at(&self, row: usize) -> Option<Jump> {
        let value = Some(self.values[row]).filter(|value| !value.is_nan())?;
        let from = self.values[..row].iter().rposition(|value| !value.is_nan())?;
        let usual: f64 = match self.usual[..] {
            [only] => only * (row - from) as f64,
            _ => (from + 1..=row).map(|row| self.usual[row % self.usual.len()]).sum(),
        };
        Some(Jump { from, row, size: value - self.values[from] - usual })
    }

    /// Returns the jumps to the rows after `row`, the nearest first.
    pub fn after(&self, row: usize) -> impl Iterator<Item = Jump> {
        (row + 1..self.values.len()).filter_map(|row| self.at(row))
    }

    /// Returns the jumps to the rows before `row`, the nearest first.
    pub fn before(&self, row: usize) -> impl Iterator<Item = Jump> {
        (0..row).rev().filter_map(|row| self.at(row))
    }

    /// Estimates the strength of a large but ordinary jump. About one jump in fourteen exceeds it,
    /// and in a short series a few do. Returns `None` if there are too few rows to tell.
    ///
    /// Rows that repeat the previous value say nothing about the size of a move, so they are left
    /// out.
    pub fn ordinary_strength(&self) -> Option<f64> {
        let stride = self.values.len().div_ceil(SAMPLE_ROWS) | 1;
        let sample = (0..self.values.len()).step_by(stride).filter_map(|row| self.at(row));
        let is_long = sample.clone().nth(FEWEST_STILL_ROWS).is_some();
        let moves = sample.filter(|jump| self.values[jump.row] != self.values[jump.from]);
        let mut strengths: Vec<f64> = moves.map(Jump::strength).collect();
        strengths.sort_unstable_by(|p, q| q.total_cmp(p));
        let count = strengths.len();
        if count < FEWEST_JUMPS && !is_long {
            return None;
        }
        let strength =
            strengths.get((3 + count / 14).min(count / 4).max(2)).copied().unwrap_or(0.0);
        // A few jumps say little about how large the next may be.
        Some(strength * (1.0 + FEW_JUMPS / count.max(1) as f64))
    }
}

/// How far the series has moved after each of these jumps.
pub(super) fn cumulative_sizes(jumps: impl Iterator<Item = Jump>) -> impl Iterator<Item = f64> {
    jumps.scan(0.0, |total, jump| {
        *total += jump.size;
        Some(*total)
    })
}
