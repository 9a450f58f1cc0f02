//! The number types that kernels compute in, for each instruction set.
//!
//! A kernel is written once but must run on several dtypes and instruction sets. So it is generic
//! over one of two abstractions:
//!
//! - A [`Pack`] is a [`Real`] that holds one number for each of 16 lanes, or for a single lane.
//!   Operators run on packs. A pack of floats loads `f32` or `f64`, and normally computes in `f64`.
//!   `float`, `integer` and `single` define the packs, and a [`Domain`] says which of them an
//!   operator uses.
//! - A [`Bundle`] is a few native vectors of `f32` or `f64`. The fused kernels, which have no
//!   operator, use bundles.
//!
//! `target` selects the instruction set at run time, and `math` supplies `exp`, `ln` and the like.

#![expect(unsafe_op_in_unsafe_fn, reason = "each load or store is one access, as its name says")]

mod bundle;
mod domain;
mod float;
mod integer;
mod math;
mod single;
mod target;

pub(crate) use bundle::{Bundle, Precision};
pub(crate) use domain::{
    Custom, Domain, ExactInF32, Floats, ForwardOnly, Indexed, Signed, Unsigned,
};
use fearless_simd::{Level, Simd, mask64x8};
pub(crate) use target::{Target, with_target};
use target::{load_pair, load_vector, store_pair, store_vector};

use crate::{
    Real,
    operator::{binary_ops, unary_op},
};

/// The number of lanes in a vector pack. Sixteen `f32` fill one AVX-512 register. Widened to `f64`
/// they fill two, whose latencies overlap.
pub(crate) const LANES: usize = 16;

/// The bits of one accumulator, an `f64` or a 64-bit integer.
pub(crate) type Word = u64;

/// An instruction set that the CPU kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SimdLevel {
    /// What the build target guarantees: SSE2 on x86-64, NEON on AArch64.
    Baseline,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512, as on Ice Lake, Zen 4 and later.
    Avx512,
}

impl SimdLevel {
    /// The levels that this machine can run, lowest first.
    pub fn available() -> Vec<Self> {
        let best = Isa::detect(None).level();
        [Self::Baseline, Self::Avx2, Self::Avx512].into_iter().filter(|&l| l <= best).collect()
    }
}

impl std::fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Baseline if cfg!(target_arch = "aarch64") => "NEON",
            Self::Baseline if cfg!(target_arch = "x86_64") => "SSE2",
            Self::Baseline => "scalar",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
        })
    }
}

/// An instruction set that this machine is known to have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Isa(pub Level);

impl Isa {
    pub fn detect(limit: Option<SimdLevel>) -> Self {
        let best = Level::new();
        Self(match limit {
            Some(SimdLevel::Baseline) => Level::baseline(),
            #[cfg(target_arch = "x86_64")]
            Some(SimdLevel::Avx2) => best.as_avx2().map_or(best, Level::Avx2),
            _ => best,
        })
    }

    pub fn level(self) -> SimdLevel {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => SimdLevel::Avx512,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => SimdLevel::Avx2,
            _ => SimdLevel::Baseline,
        }
    }
}

/// Accumulators for `WIDTH` adjacent lanes.
pub(crate) trait Pack: Real {
    const WIDTH: usize;

    fn splat(word: Word) -> Self;

    /// Loads one number for each lane. Memory holds 64-bit numbers if `wide`, and otherwise 32-bit
    /// ones. If `active_lanes` is given, only the memory of that many lanes is touched.
    unsafe fn load(from: *const u8, wide: bool, active_lanes: Option<usize>) -> Self;

    unsafe fn store(self, to: *mut u8, wide: bool, active_lanes: Option<usize>);
}

/// [`LANES`] accumulators, as two halves of eight.
#[derive(Clone, Copy)]
pub(crate) struct Pair<V>(V, V);

type PairMask<S> = Pair<mask64x8<S>>;

binary_ops!([S: Simd] PairMask<S> {
    BitAnd::bitand(p, q) => Pair(p.0 & q.0, p.1 & q.1),
    BitOr::bitor(p, q) => Pair(p.0 | q.0, p.1 | q.1),
});
unary_op!([S: Simd] PairMask<S> { Not::not(p) => Pair(!p.0, !p.1) });

/// Implements the elementary functions of `Real` as unreachable, for a pack whose operators never
/// call them.
macro_rules! without_functions {
    () => {
        without_functions!(exp, exp_m1, ln, ln_1p, sqrt, sin, cos, round_ties_even);
    };
    ($($name:ident),+) => {$(
        fn $name(self) -> Self {
            unreachable!("only kernels in f64 have `{}`", stringify!($name))
        }
    )+};
}
use without_functions;

/// Implements the arithmetic that is the same for every `Pair` of numbers.
macro_rules! pair_arithmetic {
    ($half:ty) => {
        binary_ops!([S: Target] Pair<$half> {
            Add::add(p, q) => Pair(p.0 + q.0, p.1 + q.1),
            Sub::sub(p, q) => Pair(p.0 - q.0, p.1 - q.1),
            Mul::mul(p, q) => Pair(p.0 * q.0, p.1 * q.1),
        });
        $crate::operator::literal_ops!([S: Target] Pair<$half>);
    };
}
use pair_arithmetic;

/// The comparisons and selection of `Real`, for a `Pair` of numbers.
macro_rules! pair_comparisons {
    () => {
        type Mask = super::PairMask<S>;

        #[inline(always)]
        fn less(self, other: impl Into<Self>) -> Self::Mask {
            let other: Self = other.into();
            Pair(self.0.simd_lt(other.0), self.1.simd_lt(other.1))
        }

        #[inline(always)]
        fn at_most(self, other: impl Into<Self>) -> Self::Mask {
            let other: Self = other.into();
            Pair(self.0.simd_le(other.0), self.1.simd_le(other.1))
        }

        #[inline(always)]
        fn equals(self, other: impl Into<Self>) -> Self::Mask {
            let other: Self = other.into();
            Pair(self.0.simd_eq(other.0), self.1.simd_eq(other.1))
        }

        #[inline(always)]
        fn differs(self, other: impl Into<Self>) -> Self::Mask {
            let other: Self = other.into();
            Pair(self.0.simd_ne(other.0), self.1.simd_ne(other.1))
        }

        #[inline(always)]
        fn select(mask: Self::Mask, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
            let (yes, no): (Self, Self) = (yes.into(), no.into());
            Pair(mask.0.select(yes.0, no.0), mask.1.select(yes.1, no.1))
        }
    };
}
use pair_comparisons;

#[inline(always)]
pub(crate) unsafe fn load<S: Simd, V: fearless_simd::SimdBase<S>>(simd: S, from: *const u8) -> V {
    V::load_array(simd, from.cast::<V::Array>().read_unaligned())
}

#[inline(always)]
pub(crate) unsafe fn store<S: Simd, V: fearless_simd::SimdBase<S>>(vector: V, to: *mut u8) {
    to.cast::<V::Array>().write_unaligned(vector.to_array());
}

/// Defines a function that starts fetching a cache line. Any address is allowed.
macro_rules! prefetch {
    ($(#[$doc:meta])* $name:ident, $x86:ident, $arm:literal) => {
        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name(address: *const u8) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a prefetch never faults, and SSE is part of x86-64.
            unsafe {
                std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::$x86 }>(address.cast());
            }
            #[cfg(target_arch = "aarch64")]
            // SAFETY: a prefetch never faults, and changes no memory.
            unsafe {
                std::arch::asm!($arm, in(reg) address, options(nostack, preserves_flags, readonly));
            }
            #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
            let _ = address;
        }
    };
}

prefetch!(
    /// Fetches a line into the first-level cache.
    prefetch, _MM_HINT_T0, "prfm pldl1keep, [{}]"
);
prefetch!(
    /// Fetches a line only as far as the second level, so that it displaces nothing in use.
    prefetch_far, _MM_HINT_T1, "prfm pldl2keep, [{}]"
);
