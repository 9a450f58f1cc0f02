//! Whether a member's forecasts grow exponentially.

use std::iter::repeat;

use jiff::civil::DateTime;

use super::{Member, MemberState};

/// A forecast explodes if it goes more than this many times as far in twice the rows. A linear
/// trend goes twice as far, and a parabola four times.
const POLYNOMIAL_GROWTH: f64 = 5.0;

/// A forecast that stays within this many deviations of its start has not exploded.
const HARMLESS_DISTANCE: f64 = 10.0;

impl MemberState {
    /// Whether a forecast of this many rows from this state grows faster than any trend would. The
    /// inputs and the time are held constant.
    pub fn explodes(&self, member: &Member, time: DateTime, rows: usize) -> bool {
        let (mut state, mut scratch) = (self.clone(), member.scratch());
        let mut next = || {
            state.enter(repeat(f64::NAN));
            state.predict(member, time, &mut scratch)
        };
        let start = next();
        let mut furthest =
            || (0..rows / 2).map(|_| (next() - start).abs()).max_by(f64::total_cmp).unwrap_or(0.0);
        let (early, late) = (furthest(), furthest());
        let is_calm = late.is_finite() && late <= HARMLESS_DISTANCE.max(POLYNOMIAL_GROWTH * early);
        start.is_finite() && !is_calm
    }
}
