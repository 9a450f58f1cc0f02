//! What is timed. `peers.py` defines the same ops.

use burn::tensor::{Device, Distribution, Tensor};
use burn_scan::*;

/// Burn's scans take quadratic time, and would run for minutes on longer lanes.
const LONGEST_FOR_BURN: usize = 1 << 14;

const WINDOW: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Cumsum,
    Cumprod,
    Cummax,
    Logcumsumexp,
    Recurrence,
    Windowed,
    Sum,
}

/// An f32 op along the middle axis.
#[derive(Clone, Copy)]
pub struct Problem {
    pub op: Op,
    pub shape: [usize; 3],
    /// Whether the backward pass is timed too.
    pub backward: bool,
}

/// `small` ones only show that everything runs.
pub fn all(small: bool) -> Vec<Problem> {
    use Op::*;
    let large = [[8 * 1536, 4096, 1], [16, 16384, 128], [1, 1 << 28, 1], [1, 1 << 24, 2]];
    let (large, usual) = if small { (&[][..], [8, 100, 1]) } else { (&large[..], [512, 8000, 1]) };
    let streams =
        large.iter().flat_map(|&shape| [Cumsum, Cumprod, Recurrence, Sum].map(|op| (op, shape)));
    let every_op =
        [Cumsum, Cumprod, Cummax, Logcumsumexp, Recurrence, Windowed, Sum].map(|op| (op, usual));
    let both = |(op, shape)| [false, true].map(|backward| Problem { op, shape, backward });
    streams.chain(every_op).flat_map(both).collect()
}

impl Problem {
    pub fn inputs(&self, device: &Device) -> Vec<Tensor<3>> {
        // Products of these stay in range along the whole lane.
        let spread = (self.shape[1] as f64).sqrt().recip();
        let ranges: &[(f64, f64)] = match self.op {
            Op::Cumprod => &[(1.0 - spread, 1.0 + spread)],
            Op::Recurrence | Op::Windowed => &[(0.0, 1.0), (-1.0, 1.0)],
            _ => &[(-1.0, 1.0)],
        };
        let draw =
            |&(low, high)| Tensor::random(self.shape, Distribution::Uniform(low, high), device);
        ranges.iter().map(draw).collect()
    }

    pub fn ours(&self, inputs: &[Tensor<3>]) -> Tensor<3> {
        let (x, [outer, _, inner]) = (inputs[0].clone(), self.shape);
        match self.op {
            Op::Cumsum => cumsum(x, 1),
            Op::Cumprod => cumprod(x, 1),
            Op::Cummax => cummax(x, 1),
            Op::Logcumsumexp => logcumsumexp(x, 1),
            Op::Recurrence => linear_recurrence(x, inputs[1].clone(), 1),
            Op::Windowed => {
                windowed_cumprod_sum(x, inputs[1].clone(), Window::along(1).length(WINDOW))
            }
            Op::Sum => array_reduce(x, [outer, 1, inner], Reduce::Sum),
        }
    }

    pub fn burns(&self) -> Option<fn(Tensor<3>) -> Tensor<3>> {
        match self.op {
            Op::Sum => Some(|x| x.sum_dim(1)),
            _ if self.shape[1] > LONGEST_FOR_BURN => None,
            Op::Cumsum => Some(|x| x.cumsum(1)),
            Op::Cumprod => Some(|x| x.cumprod(1)),
            Op::Cummax => Some(|x| x.cummax(1)),
            _ => None,
        }
    }

    /// The least traffic of the forward pass, in copies of one input.
    pub fn copies(&self) -> f64 {
        match self.op {
            Op::Sum => 0.5,
            Op::Recurrence | Op::Windowed => 1.5,
            _ => 1.0,
        }
    }
}
