//! How a model knows its fitted rows again without keeping them.

use serde::{Deserialize, Serialize};

/// Fitted rows up to their last target, known again by position or else by checksum.
#[derive(Serialize, Deserialize)]
pub struct Stretch {
    /// The position of the first.
    pub start: i64,
    pub rows: usize,
    /// Of the first 16 targets, the first 32, and so on, and lastly of all.
    checksums: Vec<(usize, u64)>,
}

impl Stretch {
    pub fn new(start: i64, targets: &[f64]) -> Self {
        let rows = known_rows(targets);
        let is_kept =
            |&(count, _): &(usize, u64)| count == rows || count >= 16 && count.is_power_of_two();
        Self { start, rows, checksums: checksums(&targets[..rows]).filter(is_kept).collect() }
    }

    pub fn end(&self) -> i64 {
        self.start + self.rows as i64
    }

    /// How many of these rows the targets start with, or 0 if they differ anywhere.
    pub fn shared_start(&self, targets: &[f64]) -> usize {
        let mut theirs = checksums(targets);
        let mut ours =
            self.checksums.iter().take_while(|(count, _)| *count <= targets.len()).peekable();
        let is_same = ours.peek().is_some()
            && ours.all(|own| theirs.find(|(count, _)| *count == own.0).as_ref() == Some(own));
        if is_same { self.rows.min(targets.len()) } else { 0 }
    }
}

/// The rows up to the last target that is not missing.
pub fn known_rows(targets: &[f64]) -> usize {
    targets.iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1)
}

/// After each target, how many there have been and their checksum.
fn checksums(targets: &[f64]) -> impl Iterator<Item = (usize, u64)> {
    (1..).zip(targets.iter().scan(1u64, |sum, value| {
        *sum = (*sum ^ value.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        Some(*sum)
    }))
}
