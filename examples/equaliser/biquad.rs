//! A biquad, or second-order filter section, written as a `Recurrence` so that `recur` can run it
//! in one fused kernel.

use burn_scan::{Real, Recurrence, operator};

/// The filter `(b0 + b1/z + b2/z²) / (1 + a1/z + a2/z²)` in transposed direct form II. The inputs
/// of each step are the five coefficients and then the signal: `[b0, b1, b2, a1, a2, x]`.
pub struct Biquad;

#[operator]
impl Recurrence<6, 2, 1> for Biquad {
    fn start(&self) -> [f64; 2] {
        [0.0; 2]
    }

    fn step<N: Real>(&self, [s1, s2]: [N; 2], [b0, b1, b2, a1, a2, x]: [N; 6]) -> ([N; 2], [N; 1]) {
        let y = b0 * x + s1;
        ([b1 * x + s2 - a1 * y, b2 * x - a2 * y], [y])
    }
}
