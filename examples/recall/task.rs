//! The associative recall task. The first half of a sequence gives each key a value. The second
//! half repeats the keys in a new random order, as questions, and the model must answer with the
//! values.

use burn::{data::dataloader::batcher::Batcher, prelude::*};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

pub const KEYS: usize = 4;
pub const VALUES: usize = 6;

/// A token is a one-hot key followed by a one-hot value. In a question, the value part is all
/// zeros.
pub const FEATURES: usize = KEYS + VALUES;

#[derive(Clone, Debug)]
pub struct Batch {
    /// `[sequences, 2 · KEYS, FEATURES]`.
    pub tokens: Tensor<3>,
    /// The right answer to each question. All of the first sequence's answers come first, then the
    /// second's, and so on.
    pub answers: Tensor<1, Int>,
}

/// Makes a sequence from each seed.
#[derive(Clone)]
pub struct Recall;

impl Batcher<u64, Batch> for Recall {
    fn batch(&self, seeds: Vec<u64>, device: &Device) -> Batch {
        let (mut tokens, mut answers) = (Vec::new(), Vec::new());
        for &seed in &seeds {
            let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
            let mut pairs: Vec<_> =
                (0..KEYS).map(|key| (key, random.random_range(0..VALUES))).collect();
            for is_question in [false, true] {
                pairs.shuffle(random);
                for &(key, value) in &pairs {
                    let mut token = [0f32; FEATURES];
                    token[key] = 1.0;
                    match is_question {
                        true => answers.push(value as i32),
                        false => token[KEYS + value] = 1.0,
                    }
                    tokens.extend(token);
                }
            }
        }
        Batch {
            tokens: Tensor::from_data(
                TensorData::new(tokens, [seeds.len(), 2 * KEYS, FEATURES]),
                device,
            ),
            answers: Tensor::from_ints(&answers[..], device),
        }
    }
}
