//! Interval arithmetic, which tells a broken law from rounding.
//!
//! Each number is a range that is sure to hold the result of exact arithmetic. Two routes to one
//! value give ranges that overlap, however badly either rounds, overflows or cancels.

use super::{Real, binary_ops, literal_ops, unary_op};

/// A range that holds an exact value. Both ends are NaN if nothing is known about the value.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

/// The outcomes that a comparison can have.
#[derive(Clone, Copy)]
pub(super) struct Outcomes {
    may_hold: bool,
    may_fail: bool,
}

/// How many units in the last place an interval is widened by after each operation. It covers the
/// error of std's functions, and so the smaller error of arithmetic too.
const ROUNDINGS: usize = 4;

impl Interval {
    const UNKNOWN: Self = Self { low: f64::NAN, high: f64::NAN };

    /// The least interval that holds these numbers.
    fn hull(numbers: &[f64]) -> Self {
        if numbers.iter().any(|number| number.is_nan()) {
            return Self::UNKNOWN;
        }
        let end = |pick: fn(f64, f64) -> f64| numbers.iter().copied().fold(numbers[0], pick);
        Self { low: end(f64::min), high: end(f64::max) }
    }

    /// An interval that holds the exact values from which these numbers were rounded.
    fn around(numbers: &[f64]) -> Self {
        let widen = |Self { low, high }, _| Self { low: low.next_down(), high: high.next_up() };
        (0..ROUNDINGS).fold(Self::hull(numbers), widen)
    }

    /// Applies a function of two numbers whose extremes lie at the ends of both intervals.
    #[inline(never)]
    fn at_corners(self, other: Self, function: fn(f64, f64) -> f64) -> Self {
        let row = |end| [function(end, other.low), function(end, other.high)];
        Self::around([row(self.low), row(self.high)].as_flattened())
    }

    #[inline(never)]
    fn through_monotone(self, function: fn(f64) -> f64) -> Self {
        Self::around(&[function(self.low), function(self.high)])
    }

    /// Applies a function whose slope is at most 1 in magnitude, such as a sine.
    #[inline(never)]
    fn through_sinusoid(self, function: fn(f64) -> f64) -> Self {
        let (value, reach) = (function(self.low), self.high - self.low + f64::EPSILON);
        Self::around(&[value - reach, value + reach])
    }
}

impl Outcomes {
    /// Comparisons with NaN are false, so an unknown number leaves both outcomes open.
    fn new(surely_holds: bool, surely_fails: bool) -> Self {
        Self { may_hold: !surely_fails, may_fail: !surely_holds }
    }
}

binary_ops!([] Outcomes {
    BitAnd::bitand(p, q) => {
        Self { may_hold: p.may_hold & q.may_hold, may_fail: p.may_fail | q.may_fail }
    },
    BitOr::bitor(p, q) => !(!p & !q),
});
unary_op!([] Outcomes { Not::not(p) => Self { may_hold: p.may_fail, may_fail: p.may_hold } });

binary_ops!([] Interval {
    Add::add(p, q) => p.at_corners(q, |p, q| p + q),
    Sub::sub(p, q) => p.at_corners(q, |p, q| p - q),
    Mul::mul(p, q) => p.at_corners(q, |p, q| p * q),
    Div::div(p, q) => match q.equals(0.0).may_hold {
        true => Self::UNKNOWN,
        false => p.at_corners(q, |p, q| p / q),
    },
});
unary_op!([] Interval { Neg::neg(p) => Self { low: -p.high, high: -p.low } });
literal_ops!([] Interval);

/// Implements each function of one number through `f64`'s own.
macro_rules! through {
    ($way:ident: $($name:ident),*) => {$(
        fn $name(self) -> Self {
            self.$way(f64::$name)
        }
    )*};
}

impl Real for Interval {
    type Mask = Outcomes;

    through!(through_monotone: exp, exp_m1, ln, ln_1p, sqrt, round_ties_even);
    through!(through_sinusoid: sin, cos);

    fn constant(value: f64) -> Self {
        Self { low: value, high: value }
    }

    fn less(self, other: impl Into<Self>) -> Outcomes {
        let other: Self = other.into();
        Outcomes::new(self.high < other.low, self.low >= other.high)
    }

    fn at_most(self, other: impl Into<Self>) -> Outcomes {
        !self.greater(other)
    }

    fn equals(self, other: impl Into<Self>) -> Outcomes {
        let other: Self = other.into();
        self.at_most(other) & self.at_least(other)
    }

    fn is_nan(self) -> Outcomes {
        Outcomes::new(false, !self.low.is_nan())
    }

    #[inline(never)]
    fn select(mask: Outcomes, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        let (yes, no): (Self, Self) = (yes.into(), no.into());
        match mask {
            Outcomes { may_fail: false, .. } => yes,
            Outcomes { may_hold: false, .. } => no,
            _ => Self::hull(&[yes.low, yes.high, no.low, no.high]),
        }
    }
}
