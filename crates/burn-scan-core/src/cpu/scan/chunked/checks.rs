//! Tells when a jump over a chunk is not to be trusted.
//!
//! There are two dangers. One jump can overflow or cancel where the steps would not, and then that
//! chunk is redone step by step. Or the recurrence can magnify every small error, as
//! `h = 1.004 · h - 4` does at its fixed point of 1000. The plain loop stays there, but one
//! rounding in any earlier jump grows without bound, so only redoing everything helps.
//!
//! A user's operator may also break its laws. Its chunks must then end where their jumps did.

use super::Unstable;
use crate::kernel::StateWords;

/// If a summary is this many times larger than the states on both sides of its jump, half of their
/// digits have been lost to cancellation.
const CANCELLATION_RATIO: f64 = (1 << (f64::MANTISSA_DIGITS / 2)) as f64;

/// The estimated error may reach this many roundings for each jump so far.
const MOST_AMPLIFICATION: f64 = 4096.0;

/// A relative error of this size in a state would show in an `f32` result.
const VISIBLE: f64 = f32::EPSILON as f64;

/// A lane's state on both sides of a chunk.
#[derive(Clone, Copy)]
pub(super) struct Jump<'a> {
    pub before: &'a StateWords,
    pub after: &'a StateWords,
}

impl Jump<'_> {
    /// Whether the chunk must be redone step by step. It must if a number of the state has newly
    /// become inf or NaN, or if `summary`, the summary's largest magnitude, points to cancellation.
    #[inline]
    pub fn is_suspect(self, summary: f64) -> bool {
        let left_range = |(before, after): (f64, f64)| {
            !after.is_finite() && before.classify() != after.classify()
        };
        self.before.floats().zip(self.after.floats()).any(left_range)
            || summary > CANCELLATION_RATIO * self.size().max(1.0)
    }

    /// Whether the jump ends at `stepped`, the state that stepping through its chunk gave.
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
    /// The current error plus one rounding of `state`. The next jump propagates this value.
    #[inline]
    pub fn with_rounding(&self, state: &StateWords) -> StateWords {
        StateWords::from_fn(state.len(), |i| {
            let error = self.error.float(i);
            (error + (f64::EPSILON * state.float(i)).copysign(error)).to_bits()
        })
    }

    /// Updates the estimate after a jump, given the state and the error on both sides of it. It
    /// fails if the error has grown beyond what rounding explains.
    #[inline]
    pub fn follow(&mut self, state: Jump, error: Jump) -> Result<(), Unstable> {
        // A state that is already inf or NaN has no accuracy to lose.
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
