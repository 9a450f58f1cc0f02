//! Vector `exp` and `ln`, which fearless_simd lacks. Both are good to a few `f64` roundings.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::{f64x8, prelude::*, u64x8};

/// `ln 2` in two parts. The first has enough trailing zeros that its multiples are exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3fe6_2e42_fee0_0000);
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;

/// Adding this rounds a number to an integer and leaves the integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
const MANTISSA_BITS: u32 = 52;
const ONE_BITS: u64 = 1f64.to_bits();

/// `1/k!`: the Taylor series of `exp`, exact to `f64` on `|r| ≤ ln 2 / 2`.
const EXP_SERIES: [f64; 13] = {
    let mut series = [1.0; 13];
    let mut k = 1;
    while k < series.len() {
        series[k] = series[k - 1] / k as f64;
        k += 1;
    }
    series
};

/// `2/(2k + 1)`: the series of `2·atanh(s)/s` in `s²`, exact to `f64` on `|s| ≤ 3 - 2√2`.
const ATANH_SERIES: [f64; 10] = {
    let mut series = [0.0; 10];
    let mut k = 0;
    while k < series.len() {
        series[k] = 2.0 / (2 * k + 1) as f64;
        k += 1;
    }
    series
};

#[inline(always)]
pub(super) fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let zero = f64x8::splat(x.simd, 0.0);
    // Results that vanish are computed from 0, since subnormal arithmetic is slow on some CPUs.
    let vanishes = x.simd_lt(-746.0);
    let x = vanishes.select(zero, x.simd_gt(710.0).select(f64x8::splat(x.simd, 710.0), x));

    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));

    // 2^n is applied in two halves, so that neither leaves the normal range.
    let first = n.mul_add(0.5, ROUNDER).to_bits();
    let second = rounded.to_bits() - first;
    let scaled = polynomial(r, EXP_SERIES) * power_of_two(first) * power_of_two(second);
    vanishes.select(zero, scaled)
}

#[inline(always)]
pub(super) fn ln<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let subnormal = x.simd_lt(f64::MIN_POSITIVE);
    let (exponent, mantissa) = split(subnormal.select(x * (1u64 << 54) as f64, x));
    logarithm(x, subnormal.select(exponent - 54.0, exponent), mantissa - 1.0)
}

#[inline(always)]
pub(super) fn ln_1p<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (exponent, mantissa) = split(x + 1.0);
    logarithm(x + 1.0, exponent, exponent.simd_eq(0.0).select(x, mantissa - 1.0))
}

/// `ln x`, given that `x = 2^exponent · (1 + fraction)` wherever it is positive and finite.
#[inline(always)]
fn logarithm<S: Simd>(x: f64x8<S>, exponent: f64x8<S>, fraction: f64x8<S>) -> f64x8<S> {
    let s = fraction / (fraction + 2.0);
    let small = s.mul_add(polynomial(s * s, ATANH_SERIES), exponent * LN_2_LOW);
    let regular = exponent.mul_add(LN_2_HIGH, small);
    let [nan, minus_inf] = [f64x8::splat(x.simd, f64::NAN), f64x8::splat(x.simd, -f64::INFINITY)];
    let positive = x.simd_lt(f64::INFINITY).select(regular, x);
    x.simd_gt(0.0).select(positive, x.simd_eq(0.0).select(minus_inf, nan))
}

/// A normal number as `2^exponent · mantissa`, with the mantissa in `[1/√2, √2)`.
#[inline(always)]
fn split<S: Simd>(x: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let lowest = FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits() + (ONE_BITS - lowest);
    let biased = f64x8::from_bits((shifted >> MANTISSA_BITS) | ROUNDER.to_bits());
    let mantissa = f64x8::from_bits((shifted & ((1 << MANTISSA_BITS) - 1)) + lowest);
    (biased - (ROUNDER + 1023.0), mantissa)
}

/// `2^n` for the integer `n` in the low bits.
#[inline(always)]
fn power_of_two<S: Simd>(bits: u64x8<S>) -> f64x8<S> {
    f64x8::from_bits((bits << MANTISSA_BITS) + ONE_BITS)
}

/// Horner's rule on the even and odd terms apart, which halves the latency.
#[inline(always)]
fn polynomial<S: Simd, const K: usize>(x: f64x8<S>, series: [f64; K]) -> f64x8<S> {
    let square = x * x;
    let mut upper = f64x8::splat(x.simd, series[K - 1]);
    let mut lower = f64x8::splat(x.simd, series[K - 2]);
    for k in (0..K - 2).rev() {
        (upper, lower) = (lower, upper.mul_add(square, series[k]));
    }
    upper.mul_add(x, lower)
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::{cpu::Isa, tuning::SimdLevel};

    #[test]
    fn functions_match_std_over_the_whole_range() {
        let specials = [0.0, 1.0, 709.78, 709.79, 745.1, 745.2, 5e-324, f64::MAX, f64::INFINITY];
        let sweep = (-7400..7090).map(|i| (f64::from(i) * 0.100_1).exp());
        let near = (1..2000).map(|i| f64::from(i) * 0.003_7);
        let values = sweep.chain(near).chain(specials).chain([f64::NAN]).flat_map(|x| [x, -x]);
        for level in SimdLevel::available() {
            for x in values.clone() {
                let got = dispatch!(Isa::detect(Some(level)).0, simd => {
                    let x = f64x8::splat(simd, x);
                    [exp(x)[0], ln(x)[0], ln_1p(x)[0]]
                });
                for (got, want) in got.into_iter().zip([x.exp(), x.ln(), x.ln_1p()]) {
                    let close = want.is_finite()
                        && (got - want).abs() <= 4.0 * f64::EPSILON * want.abs() + 5e-324;
                    let same = got == want || (got.is_nan() && want.is_nan());
                    assert!(close || same, "{level:?} at {x:e}: {got:e}, not {want:e}");
                }
            }
        }
    }
}
