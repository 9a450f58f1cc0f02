//! Trains two small sequence models to recall the value that went with a key, with Burn's learner.
//!
//! One model is a Mamba block, which shows `selective_scan_with_state`. The other is a gated
//! DeltaNet block, which shows `linear_attention_with_state`. After training, each model also
//! decodes token by token from a carried state, and the result is compared with that of one scan.

mod delta_net;
#[path = "../support/device.rs"]
mod device;
mod mamba;
mod model;
mod task;

use std::ops::Range;

use anyhow::{Result, bail};
use burn::{
    data::{
        dataloader::{DataLoaderBuilder, batcher::Batcher},
        dataset::InMemDataset,
    },
    optim::AdamConfig,
    prelude::*,
    train::{InferenceStep, Learner, SupervisedTraining, metric::LossMetric},
};
use clap::Parser;
use delta_net::GatedDeltaNet;
use mamba::Mamba;
use model::{Block, Model};
use task::Recall;

const WIDTH: usize = 16;
const BATCH_SIZE: u64 = 16;

/// The seeds of the sequences that are not trained on.
const HELD_OUT: Range<u64> = 0..100;

fn main() -> Result<()> {
    for Outcome { name, accuracy, difference } in run(device::Flag::parse().device, 600)? {
        println!("{name} recalls {:.1}% of the held-out values.", 100.0 * accuracy);
        println!("  Decoding token by token changes its logits by at most {difference:.1e}.");
    }
    Ok(())
}

struct Outcome {
    name: &'static str,
    accuracy: f32,
    difference: f32,
}

fn run(device: Device, batches: u64) -> Result<Vec<Outcome>> {
    let training_device = device.clone().autodiff();
    training_device.seed(1);
    let blocks = [
        ("Mamba", Block::Mamba(Mamba::new(WIDTH, &training_device))),
        ("Gated DeltaNet", Block::GatedDeltaNet(GatedDeltaNet::new(WIDTH, &training_device))),
    ];
    let held_out = Recall.batch(HELD_OUT.collect(), &device);
    let outcome = |(name, block)| {
        let model = train(Model::new(block, WIDTH, &training_device), batches, &training_device)?;
        let guesses = model.step(held_out.clone()).output.argmax(1).squeeze_dim(1);
        let difference =
            model.decode(held_out.tokens.clone()) - model.logits(held_out.tokens.clone());
        Ok(Outcome {
            name,
            accuracy: guesses.equal(held_out.answers.clone()).float().mean().into_scalar(),
            difference: difference.abs().max().into_scalar(),
        })
    };
    blocks.into_iter().map(outcome).collect()
}

/// Trains the model, and returns it outside the autodiff graph, ready for inference.
fn train(model: Model, batches: u64, device: &Device) -> Result<Model> {
    let loader = |seeds: Range<u64>| {
        let builder = DataLoaderBuilder::new(Recall).set_device(device.clone());
        builder.batch_size(BATCH_SIZE as usize).build(InMemDataset::new(seeds.collect()))
    };
    let training = loader(HELD_OUT.end..HELD_OUT.end + batches * BATCH_SIZE);
    let logs = tempfile::tempdir()?;
    let result = SupervisedTraining::new(&logs, training, loader(HELD_OUT))
        .metrics((LossMetric::new(),))
        .launch(Learner::new(model, AdamConfig::new().init(), 0.02));
    match result.error {
        Some(error) => bail!(error),
        None => Ok(result.model),
    }
}

#[test]
fn both_blocks_learn_to_recall_and_decode_to_the_same_logits() -> Result<()> {
    for Outcome { name, accuracy, difference } in run(Device::flex(), 200)? {
        assert!(accuracy > 0.9 && difference < 1e-3, "{name}: {accuracy}, {difference}");
    }
    Ok(())
}
