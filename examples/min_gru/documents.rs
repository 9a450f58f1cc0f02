//! The task: recall the latest marked value of a document, or 0 if it has had none.

use burn::{data::dataloader::batcher::Batcher, prelude::*};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// A value, and whether it is marked.
pub const FEATURES: usize = 2;

/// Rows of documents, packed end to end with no padding.
#[derive(Clone, Debug)]
pub struct Batch {
    /// `[rows, steps, FEATURES]`.
    pub inputs: Tensor<3>,
    /// True at each document's first step. `[rows, steps, 1]`.
    pub starts: Tensor<3, Bool>,
    /// `[rows, steps]`.
    pub targets: Tensor<2>,
}

/// Draws a row from each seed.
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
