//! Several native vectors of `f32` or `f64`, worked on together so that their latencies overlap.
//!
//! Operators accumulate in `f64`. The kernels that use bundles keep the arrays' own
//! precision, and so get twice the lanes in `f32`.

use std::{
    f64::consts::{LN_2, LOG2_E},
    ops::{Add, Mul, Neg, Sub},
};

use fearless_simd::{SimdFloatElement, prelude::*};

use crate::Dtype;

/// A float that kernels compute in.
pub(crate) trait Precision: SimdFloatElement + Into<f64> + Send + Sync + 'static {
    const DTYPE: Dtype;
    /// The least finite number.
    const LOWEST: Self;
    const MANTISSA_BITS: u32;
    const EXPONENT_BIAS: f64;
    const LEAST_NORMAL: f64 = f64::from_bits((1024 - Self::EXPONENT_BIAS as u64) << 52);
    /// The degree at which the Taylor series of `2^r` reaches this type's precision on `|r| ≤ 1/2`.
    const EXP2_DEGREE: usize;

    fn of(value: f64) -> Self;
}

impl Precision for f32 {
    const DTYPE: Dtype = Dtype::F32;
    const LOWEST: Self = Self::MIN;
    const MANTISSA_BITS: u32 = 23;
    const EXPONENT_BIAS: f64 = 127.0;
    const EXP2_DEGREE: usize = 6;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Precision for f64 {
    const DTYPE: Dtype = Dtype::F64;
    const LOWEST: Self = Self::MIN;
    const MANTISSA_BITS: u32 = 52;
    const EXPONENT_BIAS: f64 = 1023.0;
    const EXP2_DEGREE: usize = 12;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
}

/// The Taylor coefficients of `2^r`, which are `(ln 2)^k / k!`.
const EXP2_SERIES: [f64; 13] = {
    let mut series = [1.0; 13];
    let mut k = 1;
    while k < series.len() {
        series[k] = series[k - 1] * LN_2 / k as f64;
        k += 1;
    }
    series
};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Bundle<S: Simd, T: Precision, const N: usize>([T::Native<S>; N]);

/// Builds a bundle by evaluating an expression for each index. This is a macro because a closure
/// that was not inlined would not be compiled for the caller's instruction set.
macro_rules! each {
    ($like:expr, $index:ident => $vector:expr) => {{
        let mut bundle = $like;
        for $index in 0..N {
            bundle.0[$index] = $vector;
        }
        bundle
    }};
}

impl<S: Simd, T: Precision, const N: usize> Bundle<S, T, N> {
    /// The number of lanes in each native vector.
    pub const WIDTH: usize = T::Native::<S>::LEN;
    pub const LANES: usize = N * Self::WIDTH;

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        Self([T::Native::<S>::splat(simd, value); N])
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, T::default())
    }

    /// Loads the first [`LANES`](Self::LANES) numbers.
    #[inline(always)]
    pub fn load(simd: S, numbers: &[T]) -> Self {
        let (numbers, width) = (&numbers[..Self::LANES], Self::WIDTH);
        each!(Self::zero(simd), i => T::Native::<S>::from_slice(simd, &numbers[i * width..][..width]))
    }

    /// Loads up to [`LANES`](Self::LANES) numbers, and fills any remaining lanes with zeros.
    #[inline(always)]
    pub fn load_padded(simd: S, numbers: &[T]) -> Self {
        if numbers.len() >= Self::LANES {
            return Self::load(simd, numbers);
        }
        let mut bundle = [Self::zero(simd)];
        for (index, lane) in Self::numbers_mut(&mut bundle).iter_mut().enumerate() {
            *lane = numbers.get(index).copied().unwrap_or_default();
        }
        bundle[0]
    }

    /// Every lane of some bundles, in order.
    #[inline(always)]
    pub fn numbers(bundles: &[Self]) -> &[T] {
        const { assert!(size_of::<Self>() == Self::LANES * size_of::<T>()) };
        // SAFETY: a vector is an array of its lanes and a token of no size.
        unsafe { std::slice::from_raw_parts(bundles.as_ptr().cast(), bundles.len() * Self::LANES) }
    }

    #[inline(always)]
    pub fn numbers_mut(bundles: &mut [Self]) -> &mut [T] {
        let count = Self::numbers(bundles).len();
        // SAFETY: as above, and any bits are a valid lane.
        unsafe { std::slice::from_raw_parts_mut(bundles.as_mut_ptr().cast(), count) }
    }

    /// Views numbers as bundles, which is the inverse of [`numbers`](Self::numbers). The slice must
    /// be aligned like a vector.
    #[inline(always)]
    pub fn cast(_: S, numbers: &[T]) -> &[Self] {
        let (start, count) = (numbers.as_ptr().cast::<Self>(), numbers.len() / Self::LANES);
        assert!(start.is_aligned());
        // SAFETY: as above, and the caller has shown a token.
        unsafe { std::slice::from_raw_parts(start, count) }
    }

    #[inline(always)]
    pub fn cast_mut(simd: S, numbers: &mut [T]) -> &mut [Self] {
        let count = Self::cast(simd, numbers).len();
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(numbers.as_mut_ptr().cast(), count) }
    }

    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::splat(self.0[0].token(), T::of(value))
    }

    #[inline(always)]
    pub fn first(self) -> T {
        self.0[0][0]
    }

    /// `self · factor + term`, rounded once where the instruction set can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        each!(self, i => self.0[i].mul_add(factor.0[i], term.0[i]))
    }

    /// Clamps each lane to the range from `-limit` to `limit`.
    #[inline(always)]
    pub fn clamp_magnitude(self, limit: f64) -> Self {
        self.clamp(-limit, limit)
    }

    /// Clamps each lane. A NaN stays NaN, because on both x86 and NEON `min` and `max` return a
    /// second operand that is NaN.
    #[inline(always)]
    fn clamp(self, low: f64, high: f64) -> Self {
        let (low, high) = (self.constant(low), self.constant(high));
        each!(self, i => low.0[i].max(high.0[i].min(self.0[i])))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        each!(self, i => self.0[i].abs())
    }

    #[inline(always)]
    pub fn has_zero(self) -> bool {
        let mut found = false;
        for vector in self.0 {
            found |= vector.simd_eq(T::default()).any_true();
        }
        found
    }

    /// Zeroes the lanes in which `test` equals `value`, even those that hold NaN.
    #[inline(always)]
    pub fn zero_where(self, test: Self, value: f64) -> Self {
        let (value, zero) = (self.constant(value), self.constant(0.0));
        each!(self, i => test.0[i].simd_eq(value.0[i]).select(zero.0[i], self.0[i]))
    }

    /// `2^(self · factor)`. It is valid only where the result is a normal number.
    #[inline(always)]
    pub fn exp2_of_product(self, factor: f64) -> Self {
        // Adding this rounds to an integer, and leaves that integer's biased exponent in the low
        // bits.
        let rounder = self.constant((3u64 << (T::MANTISSA_BITS - 1)) as f64 + T::EXPONENT_BIAS);
        let rounded = self.mul_add(self.constant(factor), rounder);
        let fraction = self.mul_add(self.constant(factor), rounder - rounded);
        let mut series = self.constant(EXP2_SERIES[T::EXP2_DEGREE]);
        for k in (0..T::EXP2_DEGREE).rev() {
            series = series.mul_add(fraction, self.constant(EXP2_SERIES[k]));
        }
        series * each!(self, i => SimdFloat::from_bits(rounded.0[i].to_bits() << T::MANTISSA_BITS))
    }

    /// `e^self`. Results too small to be normal become zero, and those within a factor of √2 of the
    /// largest finite number become infinite.
    #[inline(always)]
    pub fn exp(self) -> Self {
        // At these exponents the power of two has the bits of zero and of infinity.
        let [low, high] = [-T::EXPONENT_BIAS * LN_2, (T::EXPONENT_BIAS + 1.0) * LN_2];
        self.clamp(low, high).exp2_of_product(LOG2_E)
    }

    /// Flushes subnormal numbers to zero. A decaying state would otherwise stay subnormal for
    /// thousands of steps or for ever, and on Intel's cores each such step takes a hundred cycles.
    #[inline(always)]
    pub fn without_subnormals(self) -> Self {
        let (least_normal, zero) = (self.constant(T::LEAST_NORMAL), self.constant(0.0));
        each!(self, i => self.0[i].abs().simd_lt(least_normal.0[i]).select(zero.0[i], self.0[i]))
    }

    #[inline(always)]
    pub fn first_vector(self) -> Bundle<S, T, 1> {
        Bundle([self.0[0]])
    }

    /// One vector whose lanes add up to the dot product of the two bundles.
    #[inline(always)]
    pub fn dot(self, other: Self) -> Bundle<S, T, 1> {
        let mut sum = self.0[0] * other.0[0];
        for i in 1..N {
            sum = self.0[i].mul_add(other.0[i], sum);
        }
        Bundle([sum])
    }

    /// Adds the result of [`dot`](Self::dot) to an earlier sum.
    #[inline(always)]
    pub fn dot_added_to(self, other: Self, Bundle([mut sum]): Bundle<S, T, 1>) -> Bundle<S, T, 1> {
        for i in 0..N {
            sum = self.0[i].mul_add(other.0[i], sum);
        }
        Bundle([sum])
    }

    /// The sum of all lanes, in no particular order.
    #[inline(always)]
    pub fn sum(self) -> f64 {
        let mut sum = self.0[0];
        for i in 1..N {
            sum += self.0[i];
        }
        sum.reduce_sum().into()
    }
}

impl<S: Simd, T: Precision> Bundle<S, T, 1> {
    /// Adds the horizontal sum of `vectors[i]` to `totals[i]`, for each `i`. `M` must be a multiple
    /// of the number of lanes.
    ///
    /// Each round adds the neighbouring lanes of two vectors and packs the sums into one vector, so
    /// every shuffle works on full vectors.
    #[inline(always)]
    pub fn add_each_sum<const M: usize>(simd: S, vectors: &[Self; M], totals: &mut [T]) {
        let totals = Self::cast_mut(simd, totals);
        for (group, total) in vectors.chunks_exact(Self::LANES).zip(totals) {
            let mut sums = *vectors;
            sums[..Self::LANES].copy_from_slice(group);
            for round in 1..Self::LANES.ilog2() + 1 {
                for pair in 0..M / 2 {
                    if pair < Self::LANES >> round {
                        let (even, odd) = sums[2 * pair].0[0].deinterleave(sums[2 * pair + 1].0[0]);
                        sums[pair] = Self([even + odd]);
                    }
                }
            }
            *total = *total + sums[0];
        }
    }
}

macro_rules! operators {
    ($($name:ident::$method:ident),*) => {$(
        impl<S: Simd, T: Precision, const N: usize> $name for Bundle<S, T, N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each!(self, i => self.0[i].$method(other.0[i]))
            }
        }
    )*};
}
operators!(Add::add, Sub::sub, Mul::mul);

impl<S: Simd, T: Precision, const N: usize> Neg for Bundle<S, T, N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        each!(self, i => -self.0[i])
    }
}
