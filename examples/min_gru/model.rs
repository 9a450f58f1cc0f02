//! The minGRU of Feng et al., arXiv 2410.01201: `h[t] = (1 - z[t])·h[t-1] + z[t]·c[t]`, where the
//! gate `z` and the candidate `c` depend on the input alone.

use burn::{
    nn::{Linear, LinearConfig},
    prelude::*,
    tensor::activation::sigmoid,
    train::{InferenceStep, RegressionOutput, TrainOutput, TrainStep},
};
use burn_scan::{Scan, linear_recurrence};

use crate::documents::{Batch, FEATURES};

#[derive(Module, Debug)]
pub struct MinGru {
    gate: Linear,
    candidate: Linear,
    head: Linear,
}

impl MinGru {
    pub fn new(width: usize, device: &Device) -> Self {
        let linear = |inputs, outputs| LinearConfig::new(inputs, outputs).init(device);
        Self {
            gate: linear(FEATURES, width),
            candidate: linear(FEATURES, width),
            head: linear(width, 1),
        }
    }

    /// Computes every hidden state, `[rows, steps, width]`, in one scan. The state is reset to zero
    /// at the start of each document.
    pub fn states(&self, batch: &Batch) -> Tensor<3> {
        let (kept, added) = self.update(batch.inputs.clone());
        linear_recurrence(kept, added, Scan::along(1).resets(batch.starts.clone()))
    }

    /// Computes the same states as `states`, but one step at a time, as Burn's own recurrent layers
    /// do.
    pub fn states_by_loop(&self, batch: &Batch) -> Tensor<3> {
        let mut states: Vec<Tensor<3>> = Vec::new();
        for (input, starts) in
            batch.inputs.clone().iter_dim(1).zip(batch.starts.clone().iter_dim(1))
        {
            let (kept, added) = self.update(input);
            states.push(match states.last() {
                Some(h) => kept * h.clone().mask_fill(starts.expand(h.shape()), 0.0) + added,
                None => added,
            });
        }
        Tensor::cat(states, 1)
    }

    pub fn score(&self, states: Tensor<3>, batch: &Batch) -> RegressionOutput {
        let output = self.head.forward(states).squeeze_dim(2);
        let loss = (output.clone() - batch.targets.clone()).square().mean();
        RegressionOutput::new(loss, output, batch.targets.clone())
    }

    /// Returns `1 - z`, the share of the old state that is kept, and `z·c`, which is added to it.
    fn update(&self, inputs: Tensor<3>) -> (Tensor<3>, Tensor<3>) {
        let gate = sigmoid(self.gate.forward(inputs.clone()));
        (1.0 - gate.clone(), gate * self.candidate.forward(inputs))
    }
}

impl InferenceStep for MinGru {
    type Input = Batch;
    type Output = RegressionOutput;

    fn step(&self, batch: Batch) -> RegressionOutput {
        self.score(self.states(&batch), &batch)
    }
}

impl TrainStep for MinGru {
    type Input = Batch;
    type Output = RegressionOutput;

    fn step(&self, batch: Batch) -> TrainOutput<RegressionOutput> {
        let output = InferenceStep::step(self, batch);
        TrainOutput::new(self, output.loss.backward(), output)
    }
}
