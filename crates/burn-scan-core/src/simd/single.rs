//! `f32` accumulators, for operators that are exact in them.

use fearless_simd::{f32x16, f64x8, mask32x16, prelude::*};

use super::{LANES, Pack, Pair, Target, Word, load_vector, store_vector, without_functions};
use crate::{
    Real,
    operator::{binary_ops, literal_ops, unary_op},
};

#[derive(Clone, Copy)]
pub(crate) struct F32Pack<S: Target>(f32x16<S>);

impl<S: Target> Pack for F32Pack<S> {
    const WIDTH: usize = LANES;

    #[inline(always)]
    fn splat(word: Word) -> Self {
        Self::constant(f64::from_bits(word))
    }

    #[inline(always)]
    unsafe fn load(from: *const u8, wide: bool, active_lanes: Option<usize>) -> Self {
        if !wide {
            return Self(load_vector(from, active_lanes));
        }
        let Pair(low, high) = Pair::<f64x8<S>>::load(from, true, active_lanes);
        Self(low.narrow(high))
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8, wide: bool, active_lanes: Option<usize>) {
        if !wide {
            return store_vector(self.0, to, active_lanes);
        }
        let (low, high) = self.0.widen();
        Pair::<f64x8<S>>(low, high).store(to, true, active_lanes);
    }
}

binary_ops!([S: Target] F32Pack<S> {
    Add::add(p, q) => F32Pack(p.0 + q.0),
    Sub::sub(p, q) => F32Pack(p.0 - q.0),
    Mul::mul(p, q) => F32Pack(p.0 * q.0),
    Div::div(p, q) => F32Pack(p.0 / q.0),
});
unary_op!([S: Target] F32Pack<S> { Neg::neg(p) => F32Pack(-p.0) });
literal_ops!([S: Target] F32Pack<S>);

impl<S: Target> Real for F32Pack<S> {
    type Mask = mask32x16<S>;

    without_functions!();

    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self(f32x16::splat(S::detected(), value as f32))
    }

    #[inline(always)]
    fn less(self, other: impl Into<Self>) -> Self::Mask {
        let other: Self = other.into();
        self.0.simd_lt(other.0)
    }

    #[inline(always)]
    fn at_most(self, other: impl Into<Self>) -> Self::Mask {
        let other: Self = other.into();
        self.0.simd_le(other.0)
    }

    #[inline(always)]
    fn equals(self, other: impl Into<Self>) -> Self::Mask {
        let other: Self = other.into();
        self.0.simd_eq(other.0)
    }

    #[inline(always)]
    fn differs(self, other: impl Into<Self>) -> Self::Mask {
        let other: Self = other.into();
        self.0.simd_ne(other.0)
    }

    #[inline(always)]
    fn select(mask: Self::Mask, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        let (yes, no): (Self, Self) = (yes.into(), no.into());
        Self(mask.select(yes.0, no.0))
    }

    // `self` is the second operand so that a NaN in it is kept, as `float.rs` explains.
    #[inline(always)]
    fn max(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        Self::select(other.is_nan(), other, Self(other.0.max(self.0)))
    }

    #[inline(always)]
    fn min(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        Self::select(other.is_nan(), other, Self(other.0.min(self.0)))
    }
}
