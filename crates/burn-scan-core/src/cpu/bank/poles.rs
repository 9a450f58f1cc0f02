//! The arithmetic of a pole, which every bank kernel shares.

use fearless_simd::Simd;

use super::SLOWEST_LOG_RATE;
use crate::simd::Bundle;

pub(super) type Vector<S> = Bundle<S, f64, 1>;

/// The real and the imaginary part.
pub(super) type Complex<S> = [Vector<S>; 2];

/// A pole, from its log rate and its angle.
#[derive(Clone, Copy, Debug)]
pub(super) struct Polar {
    pub value: [f64; 2],
    /// `1 - |value|`.
    pub gain: f64,
    /// The derivative of `-ln |value|` with respect to the log rate.
    pub rate: f64,
}

impl Polar {
    pub fn new(log_rate: f64, angle: f64) -> Self {
        let is_clamped = log_rate < SLOWEST_LOG_RATE;
        let rate = if is_clamped { SLOWEST_LOG_RATE } else { log_rate }.exp();
        let (radius, (sine, cosine)) = ((-rate).exp(), angle.sin_cos());
        Self {
            value: [radius * cosine, radius * sine],
            gain: 1.0 - radius,
            rate: if is_clamped { 0.0 } else { rate },
        }
    }
}

/// `pole · state + drive`.
#[inline(always)]
pub(super) fn next_state<S: Simd>(
    [pole_re, pole_im]: Complex<S>,
    [re, im]: Complex<S>,
    drive: Vector<S>,
) -> Complex<S> {
    [re.mul_add(pole_re, im.mul_add(-pole_im, drive)), im.mul_add(pole_re, re * pole_im)]
}

/// A pole of a bank with a readout. The gain is folded into the readout, so the state is not
/// multiplied by it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pole {
    pub polar: Polar,
    /// The weights of the state's real and imaginary part in the output.
    pub readout: [f64; 2],
}

impl Pole {
    /// The bank with these log rates, angles and residues.
    pub fn bank([log_rates, angles, residues]: [Vec<f64>; 3]) -> Vec<Self> {
        let pole = |index: usize| {
            let polar = Polar::new(log_rates[index], angles[index]);
            Self {
                polar,
                readout: [index, angles.len() + index].map(|at| residues[at] * polar.gain),
            }
        };
        (0..angles.len()).map(pole).collect()
    }

    #[inline(always)]
    pub fn value<S: Simd>(&self, simd: S) -> Complex<S> {
        [Vector::splat(simd, self.polar.value[0]), Vector::splat(simd, self.polar.value[1])]
    }

    /// Moves the state on by one step, and adds its readout to the output.
    #[inline(always)]
    pub fn step<S: Simd>(
        &self,
        simd: S,
        state: &mut Complex<S>,
        signal: Vector<S>,
        output: &mut Vector<S>,
    ) {
        *state = next_state(self.value(simd), *state, signal);
        *output = state[0].mul_add(Vector::splat(simd, self.readout[0]), *output);
        *output = state[1].mul_add(Vector::splat(simd, self.readout[1]), *output);
    }
}
