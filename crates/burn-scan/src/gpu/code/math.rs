//! Elementary functions for shaders. The shading languages' own versions lose digits, and do not
//! exist for f64.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E, SQRT_2};

use cubecl::ir::{
    IntKind,
    dialect::math::{ExpOp, RoundOp},
};

use super::{
    scope::{Language, language},
    value::{IntoValue, Kind, U32, Value, emit, unsigned},
};

const I32: Kind = Kind::Int(IntKind::I32);

/// `ln 2` is this fraction, whose product with an exponent is exact, plus a small remainder.
const LN_2_FRACTION: (f64, f64) = (355.0, 512.0);
const LN_2_REMAINDER: f64 = -2.121_944_400_546_905_8e-4;

/// The difference between π/2 and the nearest `f64`.
const HALF_PI_REMAINDER: f64 = 6.123_233_995_736_766e-17;

struct Format {
    fraction_bits: usize,
    bias: usize,
    /// How many terms the series for `exp` and `ln` need in order to be accurate to the last bit.
    exp_terms: u32,
    ln_terms: u32,
}

impl Format {
    fn of(kind: Kind) -> Self {
        match kind.size() {
            4 => Self { fraction_bits: 23, bias: 127, exp_terms: 8, ln_terms: 5 },
            _ => Self { fraction_bits: 52, bias: 1023, exp_terms: 14, ln_terms: 11 },
        }
    }

    /// The lowest bit of the exponent field. Callers multiply or divide by it instead of shifting,
    /// because WGSL shifts only by 32-bit counts.
    fn exponent_unit(&self, kind: Kind) -> Value {
        Value::literal(1u64 << self.fraction_bits, unsigned(kind))
    }

    /// `2^exponent`, for a whole number in the normal range.
    fn power_of_two(&self, exponent: Value) -> Value {
        let kind = exponent.kind;
        let biased = (exponent + self.bias).cast(I32).cast(U32).cast(unsigned(kind));
        (biased * self.exponent_unit(kind)).reinterpret(kind)
    }
}

impl Value {
    pub fn exp(self) -> Self {
        match language() {
            Language::Native => emit(self.kind, |ctx| ExpOp::new(ctx, self.id)),
            Language::Shader => exp(self),
        }
    }
}

fn exp(x: Value) -> Value {
    let format = Format::of(x.kind);
    // Beyond this magnitude of `x`, the result is 0 or inf anyway.
    let reach = (format.bias + format.fraction_bits + 4) as f64 * LN_2;
    let clamped = x.max(-reach).min(reach);
    let twos = round(clamped * LOG2_E);
    // This rounding changes nothing, but keeps compilers from joining the two parts of `ln 2`.
    let whole = round(twos * LN_2_FRACTION.0) * LN_2_FRACTION.1.recip();
    let rest = (clamped - whole) - twos * LN_2_REMAINDER;
    let power = polynomial(rest, (0..format.exp_terms).map(|n| factorial(n).recip()));
    // The power of two is applied in two halves, so that each factor is a normal number.
    let half = round(twos * 0.5);
    x.is_nan().select(x, power * format.power_of_two(half) * format.power_of_two(twos - half))
}

/// `e^x - 1`, given `power = e^x`. Subtracting 1 would cancel for a small `x`, so a series is used
/// there.
pub(super) fn exp_m1(x: Value, power: Value) -> Value {
    let terms = 1..Format::of(x.kind).exp_terms + 2;
    x.abs().less(0.5).select(x * polynomial(x, terms.map(|n| factorial(n).recip())), power - 1.0)
}

/// `sin(x + quarters · π/2)`. The error grows once the whole part of `x` takes more than half of
/// the mantissa's digits.
pub(super) fn sine(x: Value, quarters: f64) -> Value {
    let format = Format::of(x.kind);
    let turns = round(x * FRAC_2_PI);
    // Each part of π/2 has so few digits that its product with `turns` is exact.
    let (mut rest, mut left, mut scale) = (x, FRAC_PI_2, 1.0);
    for _ in 0..2 {
        scale *= 2f64.powi(format.fraction_bits as i32 / 2 - 1);
        let digits = (left * scale).floor();
        // As in `exp`, the rounding only keeps compilers from joining the parts.
        (rest, left) = (rest - round(turns * digits) * scale.recip(), left - digits / scale);
    }
    let rest = rest - turns * (left + HALF_PI_REMAINDER);

    let series = |first: u32| {
        let term = |k: u32| (-1f64).powi(k as i32) / factorial(first + 2 * k);
        polynomial(rest * rest, (0..format.exp_terms / 2 + 2).map(term))
    };
    // The quadrant is -2, -1, 0, 1 or 2.
    let quadrant = turns + quarters - round((turns + quarters) * 0.25) * 4.0;
    let even = quadrant.equals(0.0).select(rest, -rest) * series(1);
    let near = quadrant.abs().equals(1.0).select(quadrant * series(0), even);
    x.is_finite().select(near.max(-1.0).min(1.0), f64::NAN)
}

fn factorial(n: u32) -> f64 {
    (1..=n).map(f64::from).product()
}

pub(super) fn ln(x: Value) -> Value {
    logarithm(x, x - 1.0)
}

pub(super) fn ln_1p(x: Value) -> Value {
    logarithm(x + 1.0, x)
}

/// `ln x`. Near 1 it uses `excess`, which is `x - 1` and may have more digits.
fn logarithm(x: Value, excess: Value) -> Value {
    let (kind, format) = (x.kind, Format::of(x.kind));
    let lift = format.fraction_bits as i32;
    let subnormal = x.less(2f64.powi(1 - format.bias as i32));
    let bits = subnormal.select(x * 2f64.powi(lift), x).reinterpret(unsigned(kind));
    let unit = format.exponent_unit(kind);
    let fraction = (bits % unit + unit * format.bias).reinterpret(kind);
    let halved = !fraction.less(SQRT_2);
    let twos = (bits / unit).cast(U32).cast(kind) - format.bias
        + halved.select(1.0.of_kind(kind), 0.0)
        - subnormal.select(f64::from(lift).of_kind(kind), 0.0);

    let excess = twos.equals(0.0).select(excess, halved.select(fraction * 0.5, fraction) - 1.0);
    let ratio = excess / (excess + 2.0);
    let odd_reciprocals = (0..format.ln_terms).map(|n| 2.0 / f64::from(2 * n + 1));
    let result = twos * LN_2 + ratio * polynomial(ratio * ratio, odd_reciprocals);

    let undefined = x.equals(0.0).select(f64::NEG_INFINITY.of_kind(kind), f64::NAN);
    x.at_most(0.0).select(undefined, x.is_finite().select(result, x))
}

pub(super) fn round(x: Value) -> Value {
    emit(x.kind, |ctx| RoundOp::new(ctx, x.id))
}

/// Evaluates a polynomial by Horner's rule. The constant coefficient comes first.
fn polynomial(x: Value, coefficients: impl DoubleEndedIterator<Item = f64>) -> Value {
    let literals = coefficients.rev().map(|coefficient| coefficient.of_kind(x.kind));
    literals.reduce(|sum, coefficient| sum * x + coefficient).expect("a series has terms")
}
