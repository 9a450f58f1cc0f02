//! Tells when a jump over a chunk is not to be trusted.
//!
//! There are two dangers. One jump can overflow or cancel where the steps would not, and then that
//! chunk is redone step by step. Or the recurrence can magnify every small error, as
//! `h = 1.004 · h - 4` does at its fixed point of 1000. The plain loop stays there, but one rounding
//! in any earlier jump grows without bound, so only redoing everything helps.
//!
//! A user's operator may also break its laws. Its chunks must then end where their jumps did.

use super::Unstable;
use crate::kernel::StateWords;

/// A summary this much larger than both ends of its jump has cancelled half of their digits.
const CANCELLATION_RATIO: f64 = (1 << (f64::MANTISSA_DIGITS / 2)) as f64;

/// How many times its own rounding each jump may contribute to the error.
const MOST_AMPLIFICATION: f64 = 4096.0;

/// A state that is off by this share of its size would show in an `f32` result.
const VISIBLE: f64 = f32::EPSILON as f64;

/// A lane's state on both sides of a chunk.
#[derive(Clone, Copy)]
pub(super) struct Jump<'a> {
    pub before: &'a StateWords,
    pub after: &'a StateWords,
}

impl Jump<'_> {
    /// Whether a number became inf or NaN that was not so already, or the summary dwarfs both ends.
    #[inline]
    pub fn is_suspect(self, summary: f64) -> bool {
        let left_range = |(before, after): (f64, f64)| {
            !after.is_finite() && before.classify() != after.classify()
        };
        self.before.floats().zip(self.after.floats()).any(left_range)
            || summary > CANCELLATION_RATIO * self.size().max(1.0)
    }

    /// Whether it ends at the state that its chunk's steps lead to.
    pub fn lands_on(self, stepped: &StateWords) -> bool {
        let finite = self.before.floats().chain(self.after.floats()).filter(|x| x.is_finite());
        let allowed = VISIBLE * finite.map(f64::abs).fold(f64::MIN_POSITIVE, f64::max);
        let agree =
            |(p, q): (f64, f64)| p == q || (p - q).abs() <= allowed || p.is_nan() && q.is_nan();
        self.after.floats().zip(stepped.floats()).all(agree)
    }

    #[inline]
    fn size(self) -> f64 {
        largest(self.before).max(largest(self.after))
    }
}

/// An estimate of the error that regrouping has left in one lane's state.
#[derive(Clone, Copy, Default)]
pub(super) struct Drift {
    error: StateWords,
    jumps: usize,
}

impl Drift {
    /// The error with one more rounding of `state`, for the next jump to carry.
    #[inline]
    pub fn with_rounding(&self, state: &StateWords) -> StateWords {
        StateWords::from_fn(state.len(), |i| {
            let error = self.error.float(i);
            (error + (f64::EPSILON * state.float(i)).copysign(error)).to_bits()
        })
    }

    /// Takes note of a jump of the state, and of what the same jump did to the error.
    #[inline]
    pub fn follow(&mut self, state: Jump, error: Jump) -> Result<(), Unstable> {
        // Nothing is lost in a state that is inf or NaN anyway.
        if !is_finite(state.before) || !is_finite(state.after) {
            *self = Self::default();
            return Ok(());
        }
        *self = Self { error: *error.after, jumps: self.jumps + 1 };
        let allowed = MOST_AMPLIFICATION * f64::EPSILON * self.jumps as f64 * state.size();
        let is_tolerable = largest(error.after) <= allowed.max(largest(error.before));
        if is_finite(error.after) && is_tolerable { Ok(()) } else { Err(Unstable) }
    }
}

#[inline]
fn largest(words: &StateWords) -> f64 {
    words.floats().fold(0.0, |most, x| if x.abs() > most { x.abs() } else { most })
}

#[inline]
fn is_finite(words: &StateWords) -> bool {
    words.floats().all(f64::is_finite)
}
