//! The model: an embedding, then one block of either kind, then a classifier.

use burn::{
    nn::{Linear, LinearConfig, loss::CrossEntropyLossConfig},
    prelude::*,
    train::{ClassificationOutput, InferenceStep, TrainOutput, TrainStep},
};
use burn_scan::Scan;

use crate::{
    delta_net::GatedDeltaNet,
    mamba::Mamba,
    task::{Batch, FEATURES, KEYS, VALUES},
};

#[derive(Module, Debug)]
pub enum Block {
    Mamba(Mamba),
    GatedDeltaNet(GatedDeltaNet),
}

#[derive(Module, Debug)]
pub struct Model {
    embedding: Linear,
    block: Block,
    classifier: Linear,
}

impl Model {
    pub fn new(block: Block, width: usize, device: &Device) -> Self {
        let linear = |inputs, outputs| LinearConfig::new(inputs, outputs).init(device);
        Self { embedding: linear(FEATURES, width), block, classifier: linear(width, VALUES) }
    }

    /// Returns the logits after each token, from one scan over the whole sequence.
    pub fn logits(&self, tokens: Tensor<3>) -> Tensor<3> {
        self.forward(tokens, Scan::along(1)).0
    }

    /// Computes the same result as `logits`, but one token at a time. Only the block's state is
    /// carried from token to token, and it is updated in place.
    pub fn decode(&self, tokens: Tensor<3>) -> Tensor<3> {
        let (mut all, mut along) = (Vec::new(), Scan::along(1));
        for token in tokens.iter_dim(1) {
            let logits;
            (logits, along) = self.forward(token, along);
            all.push(logits);
        }
        Tensor::cat(all, 1)
    }

    fn forward(&self, tokens: Tensor<3>, along: Scan) -> (Tensor<3>, Scan) {
        let x = self.embedding.forward(tokens);
        let (y, along) = match &self.block {
            Block::Mamba(block) => block.forward(x, along),
            Block::GatedDeltaNet(block) => block.forward(x, along),
        };
        (self.classifier.forward(y), along)
    }
}

impl InferenceStep for Model {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, Batch { tokens, answers }: Batch) -> ClassificationOutput {
        let guesses = self.logits(tokens).narrow(1, KEYS, KEYS).flatten(0, 1);
        let loss = CrossEntropyLossConfig::new().init(&guesses.device());
        ClassificationOutput::new(loss.forward(guesses.clone(), answers.clone()), guesses, answers)
    }
}

impl TrainStep for Model {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, batch: Batch) -> TrainOutput<ClassificationOutput> {
        let output = InferenceStep::step(self, batch);
        TrainOutput::new(self, output.loss.backward(), output)
    }
}
