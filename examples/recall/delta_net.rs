//! The gated DeltaNet block of Yang, Kautz and Hatamizadeh, arXiv 2412.06464, without its short
//! convolutions. It is built on `linear_attention_with_state`.

use burn::{
    nn::{Linear, LinearConfig},
    prelude::*,
    tensor::activation::{sigmoid, silu, softplus},
};
use burn_scan::{Scan, Update, linear_attention_with_state};

const HEADS: usize = 2;

/// This offset is subtracted from the decay rates before softplus, so that the state fades slowly
/// at the start of training.
const RATE_OFFSET: f64 = 4.0;

#[derive(Module, Debug)]
pub struct GatedDeltaNet {
    query: Linear,
    key: Linear,
    value: Linear,
    rate: Linear,
    beta: Linear,
    gate: Linear,
    output: Linear,
}

impl GatedDeltaNet {
    pub fn new(width: usize, device: &Device) -> Self {
        let linear = |outputs| LinearConfig::new(width, outputs).init(device);
        Self {
            query: linear(width),
            key: linear(width),
            value: linear(width),
            rate: linear(HEADS),
            beta: linear(HEADS),
            gate: linear(width),
            output: linear(width),
        }
    }

    /// Returns the block's output, and a `Scan` that holds the last state. Passing that `Scan` to
    /// the next call continues the sequence.
    pub fn forward(&self, x: Tensor<3>, along: Scan) -> (Tensor<3>, Scan) {
        let by_head = |layer: &Linear| layer.forward(x.clone()).reshape([0, 0, HEADS as i32, -1]);
        let (q, k) = (unit(by_head(&self.query)), unit(by_head(&self.key)));
        let update = Update::default()
            .log_decay(-softplus(by_head(&self.rate) - RATE_OFFSET, 1.0))
            .delta_rule(sigmoid(by_head(&self.beta)));

        let (o, state) = linear_attention_with_state(q, k, by_head(&self.value), update, along);

        let gated = o.flatten(2, 3) * silu(self.gate.forward(x));
        (self.output.forward(gated), Scan::along(1).initial(state))
    }
}

/// Scales each head's vector to length 1. With such keys and a beta below 1, the delta rule cannot
/// amplify the state.
fn unit(vectors: Tensor<4>) -> Tensor<4> {
    vectors.clone() / (vectors.square().sum_dim(3) + 1e-6).sqrt()
}
