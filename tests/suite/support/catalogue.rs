//! The catalogue of built-in scans. It says how to call each one, and writes out its step and its
//! partial derivatives explicitly, for the oracle to use.

use burn::tensor::Tensor;
use burn_scan::*;
use rand::RngExt;

use super::array::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Sum,
    Product,
    Max,
    Min,
    LogSumExp,
    Recurrence,
    Complex,
}

/// The state after one step, with its partial derivatives. `by_state[i][j]` is the derivative of
/// number `j` of the new state with respect to number `i` of the old one. `by_element[i][j]` is its
/// derivative with respect to input `i`.
pub struct Step {
    pub state: Vec<f64>,
    pub by_state: Vec<Vec<f64>>,
    pub by_element: Vec<Vec<f64>>,
}

impl Op {
    pub const ALL: [Self; 7] = [
        Self::Sum,
        Self::Product,
        Self::Max,
        Self::Min,
        Self::LogSumExp,
        Self::Recurrence,
        Self::Complex,
    ];

    /// Calls the op. Returns its outputs and then, for the two recurrences, the last state.
    pub fn call<const D: usize>(self, inputs: &[Tensor<D>], scan: Scan) -> Vec<Tensor<D>> {
        let input = |index: usize| inputs[index].clone();
        match self {
            Self::Sum => vec![cumsum(input(0), scan)],
            Self::Product => vec![cumprod(input(0), scan)],
            Self::Max => vec![cummax(input(0), scan)],
            Self::Min => vec![cummin(input(0), scan)],
            Self::LogSumExp => vec![logcumsumexp(input(0), scan)],
            Self::Recurrence => {
                <[_; 2]>::from(linear_recurrence_with_state(input(0), input(1), scan)).into()
            }
            Self::Complex => {
                let (h, last) =
                    complex_recurrence_with_state((input(0), input(1)), (input(2), input(3)), scan);
                vec![h.0, h.1, last.0, last.1]
            }
        }
    }

    pub fn identity(self) -> &'static [f64] {
        match self {
            Self::Sum => &[0.0],
            Self::Product => &[1.0],
            Self::Max | Self::LogSumExp => &[f64::NEG_INFINITY],
            Self::Min => &[f64::INFINITY],
            Self::Recurrence => &[1.0, 0.0],
            Self::Complex => &[1.0, 0.0, 0.0, 0.0],
        }
    }

    /// Returns how many of the op's inputs are gates, which multiply the state. Gates come first.
    pub fn gates(self) -> usize {
        self.identity().len() / 2
    }

    pub fn start(self) -> &'static [f64] {
        &self.identity()[self.gates()..]
    }

    /// Draws a value for one of the op's inputs. The values keep long scans in range, and include
    /// zeros, ties and masked logits of minus infinity.
    pub fn sample(self, input: usize, random: &mut Random) -> f64 {
        let (uniform, rare) = (random.random_range(-1.0..1.0f64), random.random_bool(0.01));
        match self {
            Self::Product if rare && uniform > 0.8 => 0.0,
            Self::Product => (0.05 * uniform).exp() * if rare { -1.0 } else { 1.0 },
            Self::Max | Self::Min => (uniform * 40.0).round(),
            Self::LogSumExp if uniform < -0.8 => f64::NEG_INFINITY,
            Self::LogSumExp => uniform * if rare { 100.0 } else { 4.0 },
            Self::Recurrence if input == 0 => {
                if rare {
                    0.0
                } else {
                    uniform.cbrt()
                }
            }
            Self::Complex if input < 2 => 0.7 * uniform,
            _ => uniform,
        }
    }

    pub fn step(self, state: &[f64], element: &[f64]) -> Step {
        let (h, x) = (state[0], element[0]);
        let single = |next, by_state, by_element| Step {
            state: vec![next],
            by_state: vec![vec![by_state]],
            by_element: vec![vec![by_element]],
        };
        match self {
            Self::Sum => single(h + x, 1.0, 1.0),
            Self::Product => single(h * x, x, h),
            Self::Max if x >= h => single(x, 0.0, 1.0),
            Self::Min if x <= h => single(x, 0.0, 1.0),
            Self::Max | Self::Min => single(h, 1.0, 0.0),
            Self::LogSumExp if h.max(x) == f64::NEG_INFINITY => single(h, 0.0, 0.0),
            Self::LogSumExp => {
                let y = h.max(x) + (-(h - x).abs()).exp().ln_1p();
                single(y, (h - y).exp(), (x - y).exp())
            }
            Self::Recurrence => {
                Step { by_element: vec![vec![h], vec![1.0]], ..single(x * h + element[1], x, h) }
            }
            Self::Complex => {
                let (&[re, im], &[p, q, b_re, b_im]) = (state, element) else { unreachable!() };
                Step {
                    state: vec![p * re - q * im + b_re, p * im + q * re + b_im],
                    by_state: vec![vec![p, q], vec![-q, p]],
                    by_element: vec![vec![re, im], vec![-im, re], vec![1.0, 0.0], vec![0.0, 1.0]],
                }
            }
        }
    }
}

/// Gives `scan` an initial state of one or two tensors. An empty `state` leaves `scan` as it is.
pub fn starting_from<const D: usize>(scan: Scan, state: &[Tensor<D>]) -> Scan {
    match state {
        [] => scan,
        [h] => scan.initial(h.clone()),
        _ => scan.initial((state[0].clone(), state[1].clone())),
    }
}

pub fn directed(axis: usize, reverse: bool, exclusive: bool) -> Scan {
    let scan = if reverse { Scan::along(axis).reverse() } else { Scan::along(axis) };
    if exclusive { scan.exclusive() } else { scan }
}
