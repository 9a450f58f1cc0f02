//! The arithmetic that operators and recurrences are written in.

use std::ops::{BitAnd, BitOr, Neg, Not};

use super::literal::{Arithmetic, Literals};

/// A number inside an [`Operator`](crate::Operator) or a [`Recurrence`](crate::Recurrence).
///
/// It may be an `f64`, a SIMD vector, a dual number or a node of a trace, so there is no `if`:
/// compare, then [`select`](Self::select). It has `+`, `-`, `*` and `/`, with another number or an
/// `f64` on either side, and any argument of a method may be an `f64` too.
pub trait Real: Copy + Arithmetic<Self, Self> + Neg<Output = Self> + Literals {
    /// The result of a comparison. Combine masks with `&`, `|` and `!`.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    /// Whether this number type tracks gradients. If it does not, code that only serves a gradient
    /// is not compiled.
    #[doc(hidden)]
    const HAS_GRADIENT: bool = false;

    /// A number with no gradient.
    fn constant(value: f64) -> Self;

    /// `self < other`.
    fn less(self, other: impl Into<Self>) -> Self::Mask;

    /// `self <= other`.
    fn at_most(self, other: impl Into<Self>) -> Self::Mask;

    /// `self == other`.
    fn equals(self, other: impl Into<Self>) -> Self::Mask;

    /// Picks `yes` where the mask holds and `no` elsewhere. The value that is not picked has no
    /// effect, even if it is NaN.
    fn select(mask: Self::Mask, yes: impl Into<Self>, no: impl Into<Self>) -> Self;

    /// `e^self`.
    fn exp(self) -> Self;

    /// `e^self - 1`, accurate near zero.
    fn exp_m1(self) -> Self;

    /// The natural logarithm.
    fn ln(self) -> Self;

    /// `ln(1 + self)`, accurate near zero.
    fn ln_1p(self) -> Self;

    /// The square root.
    fn sqrt(self) -> Self;

    /// The sine of an angle in radians.
    fn sin(self) -> Self;

    /// The cosine of an angle in radians.
    fn cos(self) -> Self;

    /// The nearest whole number, with ties going to the even one. Its gradient is zero.
    fn round_ties_even(self) -> Self;

    /// `self > other`.
    #[inline(always)]
    fn greater(self, other: impl Into<Self>) -> Self::Mask {
        Self::less(other.into(), self)
    }

    /// `self >= other`.
    #[inline(always)]
    fn at_least(self, other: impl Into<Self>) -> Self::Mask {
        Self::at_most(other.into(), self)
    }

    /// `self != other`.
    #[inline(always)]
    fn differs(self, other: impl Into<Self>) -> Self::Mask {
        !self.equals(other)
    }

    /// Whether this is NaN.
    #[inline(always)]
    fn is_nan(self) -> Self::Mask {
        self.differs(self)
    }

    /// The absolute value. Its slope at zero is 1.
    #[inline(always)]
    fn abs(self) -> Self {
        Self::select(self.less(0.0), -self, self)
    }

    /// The larger number. If either is NaN the result is that NaN, or `self` if both are. In a tie,
    /// `other` gets the gradient.
    #[inline(always)]
    fn max(self, other: impl Into<Self>) -> Self {
        max(self, other.into())
    }

    /// The smaller number. If either is NaN the result is that NaN, or `self` if both are. In a
    /// tie, `other` gets the gradient.
    #[inline(always)]
    fn min(self, other: impl Into<Self>) -> Self {
        min(self, other.into())
    }

    /// Limits `self` to the range from `low` to `high`. A NaN in any argument gives NaN. When
    /// `self` equals a bound, `self` gets the gradient.
    #[inline(always)]
    fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        Self::min(high.into(), Self::max(low.into(), self))
    }

    /// The hyperbolic tangent.
    #[inline(always)]
    fn tanh(self) -> Self {
        let excess = (self.abs() * -2.0).exp_m1();
        let value = Self::select(self.less(0.0), excess, -excess) / (excess + 2.0);
        if const { Self::HAS_GRADIENT } {
            return value.with_gradient_of(self * (1.0 - value * value).detach());
        }
        value
    }

    /// `1 / (1 + e^-self)`.
    #[inline(always)]
    fn sigmoid(self) -> Self {
        let value = 1.0 / ((-self).exp() + 1.0);
        if const { Self::HAS_GRADIENT } {
            return value.with_gradient_of(self * (value * (1.0 - value)).detach());
        }
        value
    }

    /// `ln(1 + e^self)`, without overflow.
    #[inline(always)]
    fn softplus(self) -> Self {
        let small = (-self.abs()).exp();
        let value = self.max(0.0) + small.ln_1p();
        if const { Self::HAS_GRADIENT } {
            let slope = Self::select(self.less(0.0), small, 1.0) / (small + 1.0);
            return value.with_gradient_of(self * slope.detach());
        }
        value
    }

    /// `self` to a power. As for `f64`, a negative number has only whole powers.
    ///
    /// It goes through the logarithm, so a result near `e^k` may be off by `2k` roundings. For a
    /// square or a cube, a product is both faster and more accurate.
    #[inline(always)]
    fn powf(self, exponent: impl Into<Self>) -> Self {
        let exponent: Self = exponent.into();
        let value = power(self, exponent);
        if const { Self::HAS_GRADIENT } {
            let by_base = exponent.strong_zero_product(power(self, exponent - 1.0));
            let by_exponent = value.strong_zero_product(self.abs().ln());
            return value
                .with_gradient_of(self * by_base.detach() + exponent * by_exponent.detach());
        }
        value
    }

    /// This value with the gradient of `surrogate`, whose own value is not used.
    ///
    /// For example, a spike can take the gradient of a sigmoid, and a rounded `x` can take the
    /// gradient of `x` (a straight-through estimator).
    #[inline(always)]
    fn with_gradient_of(self, _surrogate: Self) -> Self {
        self
    }

    /// This value with no gradient.
    #[inline(always)]
    fn detach(self) -> Self {
        self.with_gradient_of(Self::constant(0.0))
    }

    /// A product that is zero if either factor is zero, even if the other is inf or NaN. With it,
    /// an unused value contributes no gradient.
    #[doc(hidden)]
    #[inline(always)]
    fn strong_zero_product(self, other: Self) -> Self {
        Self::select(self.differs(0.0) & other.differs(0.0), self * other, 0.0)
    }
}

#[inline(always)]
pub(super) fn max<N: Real>(p: N, q: N) -> N {
    N::select(q.less(p) | p.is_nan(), p, q)
}

#[inline(always)]
pub(super) fn min<N: Real>(p: N, q: N) -> N {
    N::select(p.less(q) | p.is_nan(), p, q)
}

#[inline(always)]
fn power<N: Real>(base: N, exponent: N) -> N {
    // The product makes `x^0` and `1^y` equal to 1, whatever the other number is.
    let size = exponent.strong_zero_product(base.abs().ln()).exp();
    let (is_whole, half) = (exponent.round_ties_even().equals(exponent), exponent * 0.5);
    let is_odd = is_whole & half.round_ties_even().differs(half);
    let is_undefined = !is_whole & base.greater(f64::NEG_INFINITY);
    let of_negative = N::select(is_undefined, f64::NAN, N::select(is_odd, -size, size));
    N::select(base.less(0.0), of_negative, size)
}

/// Implements each function of one number as `f64`'s own.
macro_rules! from_std {
    ($($name:ident),*) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            f64::$name(self)
        }
    )*};
}

impl Real for f64 {
    type Mask = bool;

    from_std!(exp, exp_m1, ln, ln_1p, sqrt, sin, cos, round_ties_even, abs);

    #[inline(always)]
    fn constant(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn less(self, other: impl Into<Self>) -> bool {
        self < other.into()
    }

    #[inline(always)]
    fn at_most(self, other: impl Into<Self>) -> bool {
        self <= other.into()
    }

    #[inline(always)]
    fn equals(self, other: impl Into<Self>) -> bool {
        self == other.into()
    }

    #[inline(always)]
    fn select(mask: bool, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        if mask { yes.into() } else { no.into() }
    }

    // In scalar code the default `max` and `min` become branches that are often mispredicted. These
    // versions choose with one instruction, and branch only for NaN.
    #[inline(always)]
    fn max(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        let larger = if self > other { self } else { other };
        if self.is_nan() { self } else { larger }
    }

    #[inline(always)]
    fn min(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        let smaller = if self < other { self } else { other };
        if self.is_nan() { self } else { smaller }
    }

    // The default `tanh` calls `exp_m1`, which has many branches in the standard library. `exp` has
    // none that matter, so it is used except near zero, where it would lose accuracy.
    #[inline(always)]
    fn tanh(self) -> Self {
        if self.abs() < 0.0625 {
            return f64::tanh(self);
        }
        let power = (self.abs() * -2.0).exp();
        ((1.0 - power) / (1.0 + power)).copysign(self)
    }
}
