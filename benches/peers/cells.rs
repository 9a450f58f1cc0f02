//! Five recurrences as a user would write them. `cells.py` has the same for JAX.

#[path = "../../examples/equaliser/biquad.rs"]
mod biquad;
#[path = "../../examples/spiking/neuron.rs"]
mod neuron;

pub use biquad::Biquad;
use burn_scan::{Real, Recurrence, operator};
pub use neuron::Neuron;

/// The exponential gates of an sLSTM, from their pre-activations. The state is the cell, its
/// normaliser and their common log scale.
pub struct Slstm;

#[operator]
impl Recurrence<4, 3, 1> for Slstm {
    fn start(&self) -> [f64; 3] {
        [0.0, 1.0, 0.0]
    }

    fn step<N: Real>(&self, [c, n, m]: [N; 3], [i, f, z, o]: [N; 4]) -> ([N; 3], [N; 1]) {
        let scale = (f + m).max(i);
        let (write, keep) = ((i - scale).exp(), (f + m - scale).exp());
        let (c, n) = (keep * c + write * z.tanh(), keep * n + write);
        ([c, n, scale], [o.sigmoid() * c / n])
    }
}

/// The volatility after each return `r`, where a fall counts for more than a rise.
pub struct Garch;

#[operator]
impl Recurrence<5, 1, 1> for Garch {
    fn start(&self) -> [f64; 1] {
        [1.0]
    }

    fn step<N: Real>(&self, [v]: [N; 1], [omega, rise, fall, beta, r]: [N; 5]) -> ([N; 1], [N; 1]) {
        let v = omega + N::select(r.less(0.0), fall, rise) * r * r + beta * v;
        ([v], [v.sqrt()])
    }
}

/// The forecast of each `y` by Holt's smoothing with a damped trend.
pub struct DampedTrend;

#[operator]
impl Recurrence<4, 2, 1> for DampedTrend {
    fn start(&self) -> [f64; 2] {
        [0.0; 2]
    }

    fn step<N: Real>(
        &self,
        [level, trend]: [N; 2],
        [alpha, beta, phi, y]: [N; 4],
    ) -> ([N; 2], [N; 1]) {
        let forecast = level + phi * trend;
        let error = y - forecast;
        ([forecast + alpha * error, phi * trend + beta * error], [forecast])
    }
}
