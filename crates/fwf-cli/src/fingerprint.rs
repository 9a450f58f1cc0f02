//! Fingerprints, which let a model recognise its fitted rows without storing them.
//!
//! A running checksum goes through the rows, and its value is stored at some of them. These are the
//! *checkpoints*, and the rows between two neighbouring checkpoints are a *segment*. To check a
//! segment, start from the first checkpoint's checksum and add a file's rows. The result equals the
//! second checkpoint's checksum only if those rows are the fitted ones.
//!
//! Each segment can therefore be checked alone, even in a file that holds only part of the series.
//! Checkpoints are densest among the latest rows, which later files repeat most often.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::load::Recording;

/// A segment's length is at most its distance from the last row divided by this number, though
/// never less than one row.
const SEGMENTS_PER_DOUBLING: usize = 16;

/// The checkpoint before the first row: a count of no rows, and the initial checksum.
const INITIAL_CHECKPOINT: (usize, u64) = (0, 1);

/// The fingerprint of a run of consecutive fitted rows, up to the last that has a target.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The position of the first row.
    pub start: i64,
    pub rows: usize,
    /// How many input columns go into the checksum along with the target.
    #[serde(default)]
    inputs: usize,
    /// The checkpoints. Each is a count of rows and the checksum after that many rows.
    checksums: Vec<(usize, u64)>,
}

/// The result of comparing a recording with the fitted rows. Each range holds the positions of one
/// segment that could be checked.
#[derive(Default)]
pub struct Overlap {
    pub same: Vec<Range<i64>>,
    pub changed: Vec<Range<i64>>,
}

impl Overlap {
    /// Whether some rows were checked, and all of them are the fitted ones.
    pub fn agrees(&self) -> bool {
        !self.same.is_empty() && self.changed.is_empty()
    }

    pub fn mostly_agrees(&self) -> bool {
        let rows = |segments: &[Range<i64>]| {
            segments.iter().map(|segment| segment.end - segment.start).sum::<i64>()
        };
        rows(&self.same) > rows(&self.changed)
    }
}

impl Fingerprint {
    /// Fingerprints the rows from position `first` on, in a recording that starts at position
    /// `start`.
    pub fn new(first: i64, start: i64, recording: &Recording) -> Self {
        let mut fingerprint =
            Self { start: first, rows: 0, inputs: recording.inputs.len(), checksums: Vec::new() };
        fingerprint.extend(start, recording);
        fingerprint
    }

    pub fn end(&self) -> i64 {
        self.start + self.rows as i64
    }

    /// Whether the checkpoints reach the last row. Only then can the fingerprint be extended.
    fn is_summed(&self) -> bool {
        self.checksums.last().unwrap_or(&INITIAL_CHECKPOINT).0 == self.rows
    }

    /// Adds the rows that come after this fingerprint's end, from a recording that starts at
    /// position `start`.
    fn extend(&mut self, start: i64, recording: &Recording) {
        let end = (start + known_rows(&recording.target) as i64).max(self.end());
        let rows = (end - self.start) as usize;
        let is_kept = |count: usize| {
            let spacing = ((rows - count) / SEGMENTS_PER_DOUBLING).max(1);
            count.trailing_zeros() >= spacing.ilog2() || count.is_power_of_two()
        };
        let mut sum = self.checksums.last().unwrap_or(&INITIAL_CHECKPOINT).1;
        self.checksums.retain(|&(count, _)| is_kept(count));
        for position in self.end()..end {
            sum = self.add_row(sum, recording, position - start);
            self.rows += 1;
            if is_kept(self.rows) {
                self.checksums.push((self.rows, sum));
            }
        }
    }

    /// Checks each segment that lies wholly within a recording that starts at position `start`, and
    /// adds it to `overlap`.
    pub fn compare(&self, start: i64, recording: &Recording, overlap: &mut Overlap) {
        let befores = [&INITIAL_CHECKPOINT].into_iter().chain(&self.checksums);
        for (&(first, before), &(end, after)) in befores.zip(&self.checksums) {
            let segment = self.start + first as i64..self.start + end as i64;
            let rows = segment.start - start..segment.end - start;
            // A segment with no target at all was left out of the file, and has not changed.
            let has_target = || rows.clone().any(|row| !recording.target[row as usize].is_nan());
            if rows.start >= 0 && rows.end <= recording.target.len() as i64 && has_target() {
                let sum = rows.fold(before, |sum, row| self.add_row(sum, recording, row));
                if sum == after { &mut overlap.same } else { &mut overlap.changed }.push(segment);
            }
        }
    }

    /// Adds one row to a checksum. A row that the recording lacks, or that has no target, counts as
    /// a missing value.
    fn add_row(&self, sum: u64, recording: &Recording, row: i64) -> u64 {
        let add = |sum: u64, value: f64| {
            (sum ^ value.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
        };
        match usize::try_from(row).ok().filter(|&row| !recording.target[row].is_nan()) {
            Some(row) => {
                let inputs = recording.inputs.iter().take(self.inputs).map(|input| input[row]);
                inputs.fold(add(sum, recording.target[row]), add)
            }
            None => add(sum, f64::NAN),
        }
    }
}

/// Fingerprints the rows that an update adds, from a recording that starts at position `start`.
pub fn record_update(fitted: &mut Vec<Fingerprint>, start: i64, recording: &Recording) {
    match fitted.last_mut() {
        Some(last) if last.is_summed() => last.extend(start, recording),
        last => {
            let first = last.map_or(start, |last| last.end());
            fitted.push(Fingerprint::new(first, start, recording));
        }
    }
}

/// The number of rows up to and including the last target that is not missing.
pub fn known_rows(targets: &[f64]) -> usize {
    targets.iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1)
}
