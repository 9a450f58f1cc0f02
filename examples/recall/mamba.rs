//! The Mamba block of Gu and Dao, arXiv 2312.00752, without its short convolution. It is built on
//! `selective_scan_with_state`.

use burn::{
    module::Param,
    nn::{Linear, LinearConfig},
    prelude::*,
    tensor::activation::{silu, softplus},
};
use burn_scan::{Scan, selective_scan_with_state};

const STATE: usize = 8;

/// This offset is subtracted from the step sizes before softplus, so that the state fades slowly at
/// the start of training.
const STEP_OFFSET: f64 = 3.0;

#[derive(Module, Debug)]
pub struct Mamba {
    input: Linear,
    gate: Linear,
    delta: Linear,
    b: Linear,
    c: Linear,
    /// The scan's `a` is `-exp(log_a)`. That is always negative, so the state can only decay.
    log_a: Param<Tensor<2>>,
    skip: Param<Tensor<3>>,
    output: Linear,
}

impl Mamba {
    pub fn new(width: usize, device: &Device) -> Self {
        let linear = |outputs| LinearConfig::new(width, outputs).init(device);
        let rates = Tensor::arange(1..STATE as i64 + 1, device).float() / STATE as f64;
        Self {
            input: linear(width),
            gate: linear(width),
            delta: linear(width),
            b: linear(STATE),
            c: linear(STATE),
            log_a: Param::from_tensor(rates.log().unsqueeze::<2>().repeat_dim(0, width)),
            skip: Param::from_tensor(Tensor::ones([1, 1, width], device)),
            output: linear(width),
        }
    }

    /// Returns the block's output, and a `Scan` that holds the last state. Passing that `Scan` to
    /// the next call continues the sequence.
    pub fn forward(&self, x: Tensor<3>, along: Scan) -> (Tensor<3>, Scan) {
        let u = silu(self.input.forward(x.clone()));
        let delta = softplus(self.delta.forward(u.clone()) - STEP_OFFSET, 1.0);
        let (a, b, c) =
            (-self.log_a.val().exp(), self.b.forward(u.clone()), self.c.forward(u.clone()));

        let (y, state) = selective_scan_with_state(u.clone(), delta, a, b, c, along);

        let gated = (y + self.skip.val() * u) * silu(self.gate.forward(x));
        (self.output.forward(gated), Scan::along(1).initial(state))
    }
}
