//! The arithmetic that operators are written in.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

/// A number inside an [`Operator`](crate::Operator).
///
/// It may be an `f64`, a SIMD vector, a dual number or a node of a trace, so there is no `if`:
/// compare, then [`select`](Self::select).
pub trait Real:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The result of a comparison. Combine masks with `&`, `|` and `!`.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    /// A number with no gradient.
    fn constant(value: f64) -> Self;

    /// `self < other`.
    fn less(self, other: Self) -> Self::Mask;

    /// `self <= other`.
    fn at_most(self, other: Self) -> Self::Mask;

    /// `self == other`.
    fn equals(self, other: Self) -> Self::Mask;

    /// `yes` where the mask holds, else `no`. Nothing of the other side gets through, not even NaN.
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    /// `e^self`.
    fn exp(self) -> Self;

    /// The natural logarithm.
    fn ln(self) -> Self;

    /// `ln(1 + self)`, accurate near zero.
    fn ln_1p(self) -> Self;

    /// The square root.
    fn sqrt(self) -> Self;

    /// `self != other`.
    #[inline(always)]
    fn differs(self, other: Self) -> Self::Mask {
        !self.equals(other)
    }

    /// Whether this is NaN.
    #[inline(always)]
    fn is_nan(self) -> Self::Mask {
        self.differs(self)
    }

    /// The absolute value.
    #[inline(always)]
    fn abs(self) -> Self {
        abs(self)
    }

    /// The larger number. NaN wins, `self` first; `other` takes the gradient of a tie.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        max(self, other)
    }

    /// The smaller number. NaN wins, `self` first; `other` takes the gradient of a tie.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        min(self, other)
    }

    /// This value with the gradient of `twin`, which must equal it up to rounding.
    #[inline(always)]
    fn with_gradient_of(self, _twin: Self) -> Self {
        self
    }
}

#[inline(always)]
pub(super) fn abs<N: Real>(x: N) -> N {
    N::select(x.less(N::constant(0.0)), -x, x)
}

#[inline(always)]
pub(super) fn max<N: Real>(p: N, q: N) -> N {
    N::select(q.less(p) | p.is_nan(), p, q)
}

#[inline(always)]
pub(super) fn min<N: Real>(p: N, q: N) -> N {
    N::select(p.less(q) | p.is_nan(), p, q)
}

impl Real for f64 {
    type Mask = bool;

    #[inline(always)]
    fn constant(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn less(self, other: Self) -> bool {
        self < other
    }

    #[inline(always)]
    fn at_most(self, other: Self) -> bool {
        self <= other
    }

    #[inline(always)]
    fn equals(self, other: Self) -> bool {
        self == other
    }

    #[inline(always)]
    fn select(mask: bool, yes: Self, no: Self) -> Self {
        if mask { yes } else { no }
    }

    #[inline(always)]
    fn exp(self) -> Self {
        f64::exp(self)
    }

    #[inline(always)]
    fn ln(self) -> Self {
        f64::ln(self)
    }

    #[inline(always)]
    fn ln_1p(self) -> Self {
        f64::ln_1p(self)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }
}
