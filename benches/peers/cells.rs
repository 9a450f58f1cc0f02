//! Five recurrences, which the benchmark calls cells, written as a user would write them.
//! `cells.py` has the same five in JAX.

#[path = "../../examples/equaliser/biquad.rs"]
mod biquad;
#[path = "../../examples/spiking/neuron.rs"]
mod neuron;

pub use biquad::Biquad;
use burn_scan::{Real, Recurrence, operator};
pub use neuron::Neuron;

/// An sLSTM cell with exponential gates, whose inputs are the gates' pre-activations. The state
/// holds the cell's value, its normaliser, and the logarithm of a scale that those two share.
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

/// A GARCH model. It outputs the volatility after each return `r`, and weighs a fall and a rise
/// differently.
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

/// Holt's exponential smoothing with a damped trend. It outputs its forecast of each `y`, made
/// before seeing that `y`.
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
