//! Tells when a jump over a chunk is not to be trusted.
//!
//! There are two dangers. One jump can overflow or cancel where the steps would not, and then that
//! chunk is redone step by step. Or the recurrence can magnify every small error, as
//! `h = 1.004 · h - 4` does at its fixed point of 1000. The plain loop stays there, but one rounding
//! in any earlier jump grows without bound, so only redoing everything helps.

use super::Unstable;
use crate::{kernel::Words, operator::MAX_ARITY};

/// A summary this much larger than both ends of its jump has cancelled half of their digits.
const DWARFS: f64 = (1 << (f64::MANTISSA_DIGITS / 2)) as f64;

/// How many times its own rounding each jump may contribute to the error.
const MOST_AMPLIFICATION: f64 = 4096.0;

/// A lane's state on both sides of a chunk.
#[derive(Clone, Copy)]
pub(super) struct Jump {
    pub before: Words,
    pub after: Words,
}

impl Jump {
    /// Whether a number became inf or NaN that was not so already, or the summary dwarfs both ends.
    #[inline]
    pub fn is_suspect(self, summary: f64) -> bool {
        let (before, after) = (numbers(self.before), numbers(self.after));
        let left_range = |(before, after): (f64, f64)| {
            !after.is_finite() && before.classify() != after.classify()
        };
        before.into_iter().zip(after).any(left_range) || summary > DWARFS * self.size().max(1.0)
    }

    #[inline]
    fn size(self) -> f64 {
        largest(self.before).max(largest(self.after))
    }
}

/// An estimate of the error that regrouping has left in one lane's state.
#[derive(Clone, Copy, Default)]
pub(super) struct Drift {
    error: Words,
    jumps: usize,
}

impl Drift {
    /// The error with one more rounding of `state`, for the next jump to carry.
    #[inline]
    pub fn with_rounding(self, state: Words) -> Words {
        let (error, state) = (numbers(self.error), numbers(state));
        std::array::from_fn(|i| (error[i] + (f64::EPSILON * state[i]).copysign(error[i])).to_bits())
    }

    /// Takes note of a jump of the state, and of what the same jump did to the error.
    #[inline]
    pub fn follow(&mut self, state: Jump, error: Jump) -> Result<(), Unstable> {
        // Nothing is lost in a state that is inf or NaN anyway.
        if !is_finite(state.before) || !is_finite(state.after) {
            *self = Self::default();
            return Ok(());
        }
        *self = Self { error: error.after, jumps: self.jumps + 1 };
        let allowed = MOST_AMPLIFICATION * f64::EPSILON * self.jumps as f64 * state.size();
        let is_tolerable = largest(error.after) <= allowed.max(largest(error.before));
        if is_finite(error.after) && is_tolerable { Ok(()) } else { Err(Unstable) }
    }
}

#[inline]
pub(super) fn numbers(words: Words) -> [f64; MAX_ARITY] {
    words.map(f64::from_bits)
}

#[inline]
fn largest(words: Words) -> f64 {
    numbers(words).into_iter().fold(0.0, |most, x| if x.abs() > most { x.abs() } else { most })
}

#[inline]
fn is_finite(words: Words) -> bool {
    numbers(words).into_iter().fold(true, |all, number| all & number.is_finite())
}
