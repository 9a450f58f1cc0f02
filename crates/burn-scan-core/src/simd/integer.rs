//! Wrapping 64-bit accumulators, for the built-in sums, products and extrema of Int tensors.

use fearless_simd::{i32x16, i64x8, prelude::*, u64x8};

use super::{
    LANES, Pack, Pair, Target, Word, load_pair, load_vector, pair_arithmetic, pair_comparisons,
    store_pair, store_vector, without_functions,
};
use crate::{
    Real,
    operator::{binary_ops, literal_ops, unary_op},
};

#[derive(Clone, Copy)]
pub(crate) struct WrappingInt<T>(T);

fn floats_only() -> ! {
    unreachable!("integer kernels are built only from operators that add, multiply and compare")
}

macro_rules! integer_packs {
    ($int:ty, $half:ident) => {
        binary_ops!([] WrappingInt<$int> {
            Add::add(p, q) => WrappingInt(p.0.wrapping_add(q.0)),
            Sub::sub(p, q) => WrappingInt(p.0.wrapping_sub(q.0)),
            Mul::mul(p, q) => WrappingInt(p.0.wrapping_mul(q.0)),
            Div::div(_, _) => floats_only(),
        });
        unary_op!([] WrappingInt<$int> { Neg::neg(p) => WrappingInt(p.0.wrapping_neg()) });
        literal_ops!([] WrappingInt<$int>);

        impl Real for WrappingInt<$int> {
            type Mask = bool;

            without_functions!();

            #[inline(always)]
            fn constant(value: f64) -> Self {
                WrappingInt(value as $int)
            }

            #[inline(always)]
            fn less(self, other: impl Into<Self>) -> bool {
                let other: Self = other.into();
                self.0 < other.0
            }

            #[inline(always)]
            fn at_most(self, other: impl Into<Self>) -> bool {
                let other: Self = other.into();
                self.0 <= other.0
            }

            #[inline(always)]
            fn equals(self, other: impl Into<Self>) -> bool {
                let other: Self = other.into();
                self.0 == other.0
            }

            #[inline(always)]
            fn select(mask: bool, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
                let (yes, no): (Self, Self) = (yes.into(), no.into());
                if mask { yes } else { no }
            }
        }

        impl Pack for WrappingInt<$int> {
            const WIDTH: usize = 1;

            #[inline(always)]
            fn splat(word: Word) -> Self {
                WrappingInt(word as $int)
            }

            #[inline(always)]
            unsafe fn load(from: *const u8, wide: bool, _: Option<usize>) -> Self {
                WrappingInt(if wide { from.cast::<$int>().read() } else { from.cast::<i32>().read() as $int })
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut u8, wide: bool, _: Option<usize>) {
                if wide { to.cast::<$int>().write(self.0) } else { to.cast::<i32>().write(self.0 as i32) }
            }
        }

        pair_arithmetic!($half<S>);
        binary_ops!([S: Target] Pair<$half<S>> { Div::div(_, _) => floats_only(), });
        unary_op!([S: Target] Pair<$half<S>> { Neg::neg(p) => Self::splat(0) - p });

        impl<S: Target> Real for Pair<$half<S>> {
            pair_comparisons!();
            without_functions!();

            #[inline(always)]
            fn constant(value: f64) -> Self {
                Self::splat(value as $int as Word)
            }

            #[inline(always)]
            fn max(self, other: impl Into<Self>) -> Self {
                let other: Self = other.into();
                Pair(self.0.max(other.0), self.1.max(other.1))
            }

            #[inline(always)]
            fn min(self, other: impl Into<Self>) -> Self {
                let other: Self = other.into();
                Pair(self.0.min(other.0), self.1.min(other.1))
            }
        }

        impl<S: Target> Pack for Pair<$half<S>> {
            const WIDTH: usize = LANES;

            #[inline(always)]
            fn splat(word: Word) -> Self {
                let half = $half::splat(S::detected(), word as $int);
                Pair(half, half)
            }

            #[inline(always)]
            unsafe fn load(from: *const u8, wide: bool, active_lanes: Option<usize>) -> Self {
                if wide {
                    return load_pair(from, active_lanes);
                }
                let (low, high) = load_vector::<S, i32x16<S>>(from, active_lanes).widen();
                Pair(low.bitcast(), high.bitcast())
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut u8, wide: bool, active_lanes: Option<usize>) {
                if wide {
                    store_pair(self, to, active_lanes);
                } else {
                    store_vector(self.0.bitcast::<i64x8<S>>().narrow(self.1.bitcast()), to, active_lanes);
                }
            }
        }
    };
}

integer_packs!(i64, i64x8);
integer_packs!(u64, u64x8);
