//! Derivatives, and the rules that forward and reverse mode share.

use super::{Real, each, tape::Unary};

/// A derivative. Those known to be zero or one have variants of their own, so that arithmetic on
/// them folds away before any kernel runs.
#[derive(Clone, Copy)]
pub enum Slope<N> {
    /// The result does not depend on the argument.
    Zero,
    /// The argument passes through unchanged.
    One,
    /// Any other derivative.
    Of(N),
}

impl<N: Real> Slope<N> {
    /// The derivative as a number.
    #[inline(always)]
    pub fn value(self) -> N {
        match self {
            Self::Zero => N::constant(0.0),
            Self::One => N::constant(1.0),
            Self::Of(value) => value,
        }
    }

    #[inline(always)]
    pub(super) fn times(self, factor: N) -> Self {
        match self {
            Self::Zero => Self::Zero,
            Self::One => Self::Of(factor),
            Self::Of(value) => Self::Of(value.strong_zero_product(factor)),
        }
    }

    #[inline(always)]
    pub(super) fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Zero, only) | (only, Self::Zero) => only,
            _ => Self::Of(self.value() + other.value()),
        }
    }

    #[inline(always)]
    pub(super) fn negated(self) -> Self {
        match self {
            Self::Zero => Self::Zero,
            _ => Self::Of(-self.value()),
        }
    }

    /// `yes` where the mask holds, else `no`.
    #[inline(always)]
    pub(super) fn select(mask: N::Mask, yes: Self, no: Self) -> Self {
        match (yes, no) {
            (Self::Zero, Self::Zero) => Self::Zero,
            _ => Self::Of(N::select(mask, yes.value(), no.value())),
        }
    }

    /// The chain rule, for `y = function(x)`.
    #[inline(always)]
    pub(super) fn through(self, function: Unary, x: N, y: N) -> Self {
        match function {
            Unary::Neg => self.negated(),
            Unary::Abs => self.times(N::select(x.less(0.0), -1.0, 1.0)),
            Unary::Exp => self.times(y),
            Unary::ExpM1 => self.times(x.exp()),
            Unary::Ln => self.times(1.0 / x),
            Unary::Ln1p => self.times(1.0 / (x + 1.0)),
            Unary::Sqrt => self.times(0.5 / y),
            Unary::Sin => self.times(x.cos()),
            Unary::Cos => self.times(-x.sin()),
            Unary::Round => Self::Zero,
        }
    }
}

/// `Σ slopes[i] · weights[i]`.
#[inline(always)]
pub(crate) fn dot<N: Real, const K: usize>(slopes: [Slope<N>; K], weights: [N; K]) -> N {
    let mut sum = Slope::Zero;
    let _: [(); K] = each!(|i| sum = sum.plus(slopes[i].times(weights[i])));
    sum.value()
}
