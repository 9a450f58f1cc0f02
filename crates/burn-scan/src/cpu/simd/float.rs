//! Floating-point accumulators. They are `f64` whatever the tensor holds.

use fearless_simd::{f32x16, f64x8, prelude::*};

use super::{
    Domain, LANES, Pack, Pair, Target, Word, load, math, pair_arithmetic, pair_comparisons, store,
};
use crate::{
    Real,
    operator::{binary_ops, unary_op},
};

pub(crate) struct Floats;

impl Domain for Floats {
    const FLOAT: bool = true;
    type Scalar = f64;
    type Vector<S: Target> = Pair<f64x8<S>>;
}

impl Pack for f64 {
    const WIDTH: usize = 1;

    #[inline(always)]
    fn splat(word: Word) -> Self {
        Self::from_bits(word)
    }

    #[inline(always)]
    unsafe fn load(from: *const u8, wide: bool) -> Self {
        if wide { from.cast::<f64>().read() } else { from.cast::<f32>().read().into() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8, wide: bool) {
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
    unsafe fn load(from: *const u8, wide: bool) -> Self {
        let simd = S::detected();
        if wide {
            return Pair(load(simd, from), load(simd, from.add(64)));
        }
        let (low, high) = load::<S, f32x16<S>>(simd, from).widen();
        Pair(low, high)
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8, wide: bool) {
        if wide {
            store(self.0, to);
            store(self.1, to.add(64));
        } else {
            store(self.0.narrow(self.1), to);
        }
    }
}

pair_arithmetic!(f64x8<S>);
binary_ops!([S: Target] Pair<f64x8<S>> { Div::div(p, q) => Pair(p.0 / q.0, p.1 / q.1), });
unary_op!([S: Target] Pair<f64x8<S>> { Neg::neg(p) => Pair(-p.0, -p.1) });

impl<S: Target> Real for Pair<f64x8<S>> {
    pair_comparisons!();

    #[inline(always)]
    fn constant(value: f64) -> Self {
        let half = f64x8::splat(S::detected(), value);
        Pair(half, half)
    }

    #[inline(always)]
    fn exp(self) -> Self {
        Pair(math::exp(self.0), math::exp(self.1))
    }

    #[inline(always)]
    fn ln(self) -> Self {
        Pair(math::ln(self.0), math::ln(self.1))
    }

    #[inline(always)]
    fn ln_1p(self) -> Self {
        Pair(math::ln_1p(self.0), math::ln_1p(self.1))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Pair(self.0.sqrt(), self.1.sqrt())
    }

    // In this form the running value waits for one `max` instruction and not for a comparison.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(other.is_nan(), other, Self::select(self.less(other), other, self))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(other.is_nan(), other, Self::select(other.less(self), other, self))
    }
}
