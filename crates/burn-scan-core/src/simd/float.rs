//! Floating-point accumulators. They are `f64` whatever the tensor holds.

use fearless_simd::{f32x16, f64x8, prelude::*};

use super::{
    LANES, Pack, Pair, Target, Word, load_pair, load_vector, math, pair_arithmetic,
    pair_comparisons, store, store_pair, store_vector,
};
use crate::{
    Real,
    operator::{binary_ops, unary_op},
};

impl Pack for f64 {
    const WIDTH: usize = 1;

    #[inline(always)]
    fn splat(word: Word) -> Self {
        Self::from_bits(word)
    }

    #[inline(always)]
    unsafe fn load(from: *const u8, wide: bool, _: Option<usize>) -> Self {
        if wide { from.cast::<f64>().read() } else { from.cast::<f32>().read().into() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8, wide: bool, _: Option<usize>) {
        if wide { to.cast::<f64>().write(self) } else { to.cast::<f32>().write(self as f32) }
    }
}

impl<S: Target> Pack for Pair<f64x8<S>> {
    const WIDTH: usize = LANES;

    #[inline(always)]
    fn splat(word: Word) -> Self {
        Self::constant(f64::from_bits(word))
    }

    #[inline(always)]
    unsafe fn load(from: *const u8, wide: bool, active_lanes: Option<usize>) -> Self {
        if wide {
            return load_pair(from, active_lanes);
        }
        let (low, high) = load_vector::<S, f32x16<S>>(from, active_lanes).widen();
        Pair(low, high)
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8, wide: bool, active_lanes: Option<usize>) {
        if wide {
            store_pair(self, to, active_lanes);
        } else if active_lanes.is_some() {
            store_vector(self.0.narrow(self.1), to, active_lanes);
        } else {
            // Each half is converted by its own instruction. Storing them separately saves the
            // shuffle that would join them.
            let (low, high) = self.0.narrow(self.1).split();
            store(low, to);
            store(high, to.add(32));
        }
    }
}

pair_arithmetic!(f64x8<S>);
binary_ops!([S: Target] Pair<f64x8<S>> { Div::div(p, q) => Pair(p.0 / q.0, p.1 / q.1), });
unary_op!([S: Target] Pair<f64x8<S>> { Neg::neg(p) => Pair(-p.0, -p.1) });

macro_rules! from_math {
    ($($name:ident),*) => {$(
        #[inline(always)]
        fn $name(self) -> Self {
            math::$name(self)
        }
    )*};
}

impl<S: Target> Real for Pair<f64x8<S>> {
    pair_comparisons!();
    from_math!(exp, exp_m1, ln, ln_1p, sin, cos);

    #[inline(always)]
    fn constant(value: f64) -> Self {
        let half = f64x8::splat(S::detected(), value);
        Pair(half, half)
    }

    #[inline(always)]
    fn round_ties_even(self) -> Self {
        Pair(self.0.round_ties_even(), self.1.round_ties_even())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Pair(self.0.sqrt(), self.1.sqrt())
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Pair(self.0.abs(), self.1.abs())
    }

    // In this form the running value, `self`, waits for one instruction and not for a comparison.
    // Given a NaN, x86 returns its second operand and NEON returns the NaN, so on both a NaN in
    // `self` is kept.
    #[inline(always)]
    fn max(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        Self::select(other.is_nan(), other, Pair(other.0.max(self.0), other.1.max(self.1)))
    }

    #[inline(always)]
    fn min(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        Self::select(other.is_nan(), other, Pair(other.0.min(self.0), other.1.min(self.1)))
    }
}
