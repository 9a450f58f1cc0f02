//! The elementary functions that fearless_simd lacks. All are good to a few `f64` roundings.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

use fearless_simd::{f64x8, prelude::*, u64x8};

use super::{Pack, Pair, Target};
use crate::Real;

/// `ln 2` in two parts. The first has enough trailing zeros that its multiples are exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3fe6_2e42_fee0_0000);
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;

/// Adding this rounds a number to an integer and leaves the integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
const MANTISSA_BITS: u32 = 52;
const MANTISSA_MASK: u64 = (1 << MANTISSA_BITS) - 1;
const ONE_BITS: u64 = 1f64.to_bits();

/// `π/2` as a sum of three parts. Each part is the nearest `f64` to what the earlier parts leave.
const HALF_PI: [f64; 3] = [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

/// Beyond this angle, three parts of `π/2` are too few for an accurate range reduction.
const LARGEST_ANGLE: f64 = 1e9;

/// Taylor coefficients whose entry `k` is `sign^k / (first + stride·k)!`.
const fn taylor<const K: usize>(first: usize, stride: usize, sign: f64) -> [f64; K] {
    let mut series = [0.0; K];
    let (mut k, mut n, mut term) = (0, 0, 1.0);
    while k < K {
        while n < first + stride * k {
            n += 1;
            term /= n as f64;
        }
        series[k] = term;
        (k, term) = (k + 1, sign * term);
    }
    series
}

/// The series of `exp(r)` and of `(exp(r) - 1 - r)/r²`, exact to `f64` on `|r| ≤ ln 2 / 2`.
const EXP_SERIES: [f64; 13] = taylor(0, 1, 1.0);
const EXP_M1_SERIES: [f64; 12] = taylor(2, 1, 1.0);

/// The series of `sin(r)/r` and of `cos(r)` in `r²`, exact to `f64` on `|r| ≤ π/4`.
const SIN_SERIES: [f64; 8] = taylor(1, 2, -1.0);
const COS_SERIES: [f64; 9] = taylor(0, 2, -1.0);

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

/// Sixteen `f64` in two halves. Each operation is done on both halves before the next, so that
/// their latencies overlap.
type F64Pack<S> = Pair<f64x8<S>>;

#[inline(always)]
pub(super) fn exp<S: Target>(x: F64Pack<S>) -> F64Pack<S> {
    // Where the result underflows to zero, compute `exp(0)` instead and discard it, since subnormal
    // arithmetic is slow on some CPUs.
    let vanishes = x.less(number(-746.0));
    let x = F64Pack::select(vanishes, number(0.0), at_most(x, 710.0));

    let (rounded, r) = reduce_by_ln_2(x);
    let (power, n) = (polynomial(r, EXP_SERIES), rounded - number(ROUNDER));
    let scaled = match [S::scale(power.0, n.0), S::scale(power.1, n.1)] {
        [Some(low), Some(high)] => Pair(low, high),
        _ => {
            // 2^n is applied in two halves, so that neither leaves the normal range.
            let first = bits(fma(n, number(0.5), number(ROUNDER)));
            power * power_of_two(first) * power_of_two(bits(rounded) - first)
        }
    };
    F64Pack::select(vanishes, number(0.0), scaled)
}

#[inline(always)]
pub(super) fn exp_m1<S: Target>(x: F64Pack<S>) -> F64Pack<S> {
    // Below -40 the result rounds to -1.
    let (rounded, r) = reduce_by_ln_2(F64Pack::select(x.less(-40.0), -40.0, at_most(x, 710.0)));
    let excess = fma(r * r, polynomial(r, EXP_M1_SERIES), r);
    // 2^n itself could overflow where the result does not, so large powers take it in two factors.
    let is_large = x.greater(100.0);
    let power = power_of_two(bits(F64Pack::select(is_large, rounded - 1.0, rounded)));
    fma(power, excess, power - 1.0) * F64Pack::select(is_large, 2.0, 1.0)
}

/// Splits `x` into `n · ln 2 + r` with a whole number `n`. Returns `n` plus [`ROUNDER`], and `r`.
#[inline(always)]
fn reduce_by_ln_2<S: Target>(x: F64Pack<S>) -> (F64Pack<S>, F64Pack<S>) {
    let rounded = fma(x, number(LOG2_E), number(ROUNDER));
    let n = rounded - number(ROUNDER);
    (rounded, fma(n, number(-LN_2_LOW), fma(n, number(-LN_2_HIGH), x)))
}

#[inline(always)]
pub(super) fn sin<S: Target>(x: F64Pack<S>) -> F64Pack<S> {
    shifted_sine(x, 0.0, f64::sin)
}

#[inline(always)]
pub(super) fn cos<S: Target>(x: F64Pack<S>) -> F64Pack<S> {
    shifted_sine(x, 1.0, f64::cos)
}

/// `sin(x + quarters · π/2)`. Lanes with very large angles fall back on `exact`, which must be the
/// same function on scalars.
#[inline(always)]
fn shifted_sine<S: Target>(x: F64Pack<S>, quarters: f64, exact: fn(f64) -> f64) -> F64Pack<S> {
    let n = (x * FRAC_2_PI).round_ties_even();
    let r = fma(n, number(-HALF_PI[0]), x);
    let r = fma(n, number(-HALF_PI[2]), fma(n, number(-HALF_PI[1]), r));

    // The quadrant is -2, -1, 0, 1 or 2.
    let quadrant = fma(((n + quarters) * 0.25).round_ties_even(), number(-4.0), n + quarters);
    let (sine, cosine) = (r * polynomial(r * r, SIN_SERIES), polynomial(r * r, COS_SERIES));
    let near = F64Pack::select(quadrant.abs().equals(1.0), quadrant * cosine, sine);
    let near = F64Pack::select(quadrant.abs().equals(2.0), -sine, near);

    let is_far = x.abs().greater(LARGEST_ANGLE);
    if !(is_far.0 | is_far.1).any_true() {
        return near;
    }
    let half = |angles: f64x8<S>| f64x8::from_fn(angles.simd, |lane| exact(angles[lane]));
    F64Pack::select(is_far, Pair(half(x.0), half(x.1)), near)
}

#[inline(always)]
pub(super) fn ln<S: Target>(x: F64Pack<S>) -> F64Pack<S> {
    let subnormal = x.less(number(f64::MIN_POSITIVE));
    let (exponent, mantissa) =
        split(F64Pack::select(subnormal, x * number((1u64 << 54) as f64), x));
    logarithm(
        x,
        F64Pack::select(subnormal, exponent - number(54.0), exponent),
        mantissa - number(1.0),
    )
}

#[inline(always)]
pub(super) fn ln_1p<S: Target>(x: F64Pack<S>) -> F64Pack<S> {
    let one = number(1.0);
    let (exponent, mantissa) = split(x + one);
    logarithm(x + one, exponent, F64Pack::select(exponent.equals(number(0.0)), x, mantissa - one))
}

/// `ln x`, given that `x = 2^exponent · (1 + fraction)` wherever it is positive and finite.
#[inline(always)]
fn logarithm<S: Target>(x: F64Pack<S>, exponent: F64Pack<S>, fraction: F64Pack<S>) -> F64Pack<S> {
    let s = fraction / (fraction + number(2.0));
    let regular = fma(s, polynomial(s * s, ATANH_SERIES), exponent * number(LN_2));
    let positive = F64Pack::select(x.less(number(f64::INFINITY)), regular, x);
    let others =
        F64Pack::select(x.equals(number(0.0)), number(f64::NEG_INFINITY), number(f64::NAN));
    F64Pack::select(number(0.0).less(x), positive, others)
}

/// Splits a normal number into `2^exponent · mantissa`, with the mantissa in `[1/√2, √2)`.
#[inline(always)]
fn split<S: Target>(x: F64Pack<S>) -> (F64Pack<S>, F64Pack<S>) {
    let lowest = FRAC_1_SQRT_2.to_bits();
    let Pair(low, high) = bits(x) + Pair::splat(ONE_BITS - lowest);
    let biased =
        Pair(low >> MANTISSA_BITS | ROUNDER.to_bits(), high >> MANTISSA_BITS | ROUNDER.to_bits());
    let mantissa = Pair(low & MANTISSA_MASK, high & MANTISSA_MASK) + Pair::splat(lowest);
    (from_bits(biased) - number(ROUNDER + 1023.0), from_bits(mantissa))
}

/// The smaller of `x` and `limit`. A NaN stays NaN, because on both x86 and NEON `min` returns a
/// second operand that is NaN.
#[inline(always)]
fn at_most<S: Target>(x: F64Pack<S>, limit: f64) -> F64Pack<S> {
    let limit = number::<S>(limit);
    Pair(limit.0.min(x.0), limit.1.min(x.1))
}

/// `2^n` for the integer `n` in the low bits.
#[inline(always)]
fn power_of_two<S: Target>(n: Pair<u64x8<S>>) -> F64Pack<S> {
    from_bits(Pair(n.0 << MANTISSA_BITS, n.1 << MANTISSA_BITS) + Pair::splat(ONE_BITS))
}

/// Evaluates a polynomial by Estrin's scheme, whose dependency chain grows only with the logarithm
/// of the number of terms.
#[inline(always)]
fn polynomial<S: Target, const K: usize>(x: F64Pack<S>, series: [f64; K]) -> F64Pack<S> {
    let mut terms = [x; K];
    for k in 0..K {
        terms[k] = number(series[k]);
    }
    let mut power = x;
    for round in 0..K.next_power_of_two().ilog2() {
        for pair in 0..K / 2 {
            let low = pair << (round + 1);
            if low + (1 << round) < K {
                terms[low] = fma(terms[low + (1 << round)], power, terms[low]);
            }
        }
        power = power * power;
    }
    terms[0]
}

#[inline(always)]
fn number<S: Target>(value: f64) -> F64Pack<S> {
    F64Pack::constant(value)
}

#[inline(always)]
fn fma<S: Target>(p: F64Pack<S>, q: F64Pack<S>, r: F64Pack<S>) -> F64Pack<S> {
    Pair(p.0.mul_add(q.0, r.0), p.1.mul_add(q.1, r.1))
}

#[inline(always)]
fn bits<S: Target>(x: F64Pack<S>) -> Pair<u64x8<S>> {
    Pair(x.0.to_bits(), x.1.to_bits())
}

#[inline(always)]
fn from_bits<S: Target>(bits: Pair<u64x8<S>>) -> F64Pack<S> {
    Pair(f64x8::from_bits(bits.0), f64x8::from_bits(bits.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[inline(always)]
    fn check<S: Target>() {
        let specials = [0.0, 1.0, 709.78, 709.79, 745.1, 745.2, 5e-324, f64::MAX, f64::INFINITY];
        let sweep = (-7400..7090).map(|i| (f64::from(i) * 0.100_1).exp());
        let near = (1..2000).map(|i| f64::from(i) * 0.003_7);
        let zeros = (0..60).map(|i| 1.4f64.powi(i).round() * FRAC_PI_2);
        let all = sweep.chain(near).chain(zeros).chain(specials).chain([f64::NAN]);
        for x in all.flat_map(|x| [x, -x]) {
            let functions = [exp::<S>, exp_m1, ln, ln_1p, sin, cos];
            let wanted = [x.exp(), x.exp_m1(), x.ln(), x.ln_1p(), x.sin(), x.cos()];
            for (function, want) in functions.into_iter().zip(wanted) {
                let got = function(number(x)).1[3];
                let allowed = 4.0 * f64::EPSILON * want.abs() + 5e-324;
                let close = want.is_finite() && (got - want).abs() <= allowed;
                let same = got == want || (got.is_nan() && want.is_nan());
                assert!(close || same, "at {x:e}: {got:e}, not {want:e}");
            }
        }
    }

    #[test]
    fn functions_match_std_over_the_whole_range() {
        #[cfg(target_arch = "aarch64")]
        check::<fearless_simd::Neon>();
        #[cfg(target_arch = "x86_64")]
        for level in crate::SimdLevel::available() {
            match level {
                crate::SimdLevel::Avx512 => check::<fearless_simd::Avx512>(),
                crate::SimdLevel::Avx2 => check::<fearless_simd::Avx2>(),
                crate::SimdLevel::Baseline => {
                    println!("skipped on SSE2, where kernels call std")
                }
            }
        }
    }
}
