//! The training task. A document is a sequence of values, some of which are marked. At each step
//! the model must output the document's latest marked value, or 0 if none has been marked yet.

use burn::{data::dataloader::batcher::Batcher, prelude::*};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// Each step has two features: a value, and a flag that is 1 if the value is marked.
pub const FEATURES: usize = 2;

/// A batch in which each row holds documents packed end to end, with no padding.
#[derive(Clone, Debug)]
pub struct Batch {
    /// `[rows, steps, FEATURES]`.
    pub inputs: Tensor<3>,
    /// A mask of shape `[rows, steps, 1]` that is true where a new document starts.
    pub starts: Tensor<3, Bool>,
    /// `[rows, steps]`.
    pub targets: Tensor<2>,
}

/// Generates one random row of `steps` steps from each seed.
pub struct Packer {
    pub steps: usize,
}

impl Batcher<u64, Batch> for Packer {
    fn batch(&self, seeds: Vec<u64>, device: &Device) -> Batch {
        let (mut inputs, mut starts, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for &seed in &seeds {
            let (mut random, mut latest) = (Xoshiro256PlusPlus::seed_from_u64(seed), 0.0);
            for _ in 0..self.steps {
                let (is_start, is_marked) = (random.random_bool(0.02), random.random_bool(0.1));
                let value = random.random_range(-1.0..1.0f32);
                if is_marked || is_start {
                    latest = if is_marked { value } else { 0.0 };
                }
                inputs.extend([value, f32::from(is_marked)]);
                starts.push(is_start);
                targets.push(latest);
            }
        }
        let (rows, steps) = (seeds.len(), self.steps);
        Batch {
            inputs: Tensor::from_data(TensorData::new(inputs, [rows, steps, FEATURES]), device),
            starts: Tensor::from_data(TensorData::new(starts, [rows, steps, 1]), device),
            targets: Tensor::from_data(TensorData::new(targets, [rows, steps]), device),
        }
    }
}
