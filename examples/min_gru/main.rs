//! Trains a minGRU, a recurrent network whose state update is linear, with Burn's learner.
//!
//! The example shows `linear_recurrence`, which computes all the states in one call, and
//! `Scan::resets`, which keeps apart the documents that are packed into one row. It then times a
//! training step against the same model written as a loop over the steps.

#[path = "../support/device.rs"]
mod device;
mod documents;
mod model;

use std::time::Instant;

use anyhow::{Result, bail};
use burn::{
    data::{
        dataloader::{DataLoaderBuilder, batcher::Batcher},
        dataset::InMemDataset,
    },
    optim::{AdamConfig, GradientsParams},
    prelude::*,
    train::{InferenceStep, Learner, SupervisedTraining, metric::LossMetric},
};
use clap::Parser;
use documents::{Batch, Packer};
use model::MinGru;

const STEPS: usize = 2048;
const WIDTH: usize = 16;
const ROWS_IN_A_BATCH: u64 = 4;
const BATCHES: u64 = 60;

fn main() -> Result<()> {
    let device = device::Flag::parse().device.autodiff();
    let (model, batch) = (MinGru::new(WIDTH, &device), held_out(STEPS, &device));
    let trained = train(model.clone(), STEPS, &device)?;
    println!(
        "Held-out loss: {:.4} before, {:.4} after",
        loss(&model, &batch),
        loss(&trained, &batch)
    );

    let scan = step_seconds(&model, &batch, MinGru::states)?;
    let serial = step_seconds(&model, &batch, MinGru::states_by_loop)?;
    println!("A training step on {ROWS_IN_A_BATCH} rows of {STEPS} steps, {WIDTH} wide:");
    println!("  linear_recurrence {:8.2} ms", 1e3 * scan);
    println!("  serial Burn loop  {:8.2} ms, {:.0} times as long", 1e3 * serial, serial / scan);
    Ok(())
}

fn train(model: MinGru, steps: usize, device: &Device) -> Result<MinGru> {
    let loader = |seeds: std::ops::Range<u64>| {
        let builder = DataLoaderBuilder::new(Packer { steps }).set_device(device.clone());
        builder.batch_size(ROWS_IN_A_BATCH as usize).build(InMemDataset::new(seeds.collect()))
    };
    let training = loader(ROWS_IN_A_BATCH..ROWS_IN_A_BATCH * (BATCHES + 1));
    let logs = tempfile::tempdir()?;
    let result = SupervisedTraining::new(&logs, training, loader(0..ROWS_IN_A_BATCH))
        .metrics((LossMetric::new(),))
        .launch(Learner::new(model, AdamConfig::new().init(), 0.15));
    match result.error {
        Some(error) => bail!(error),
        None => Ok(result.model.train()),
    }
}

fn held_out(steps: usize, device: &Device) -> Batch {
    Packer { steps }.batch((0..ROWS_IN_A_BATCH).collect(), device)
}

fn loss(model: &MinGru, batch: &Batch) -> f32 {
    model.step(batch.clone()).loss.into_scalar()
}

/// Returns the median time of a training step: a forward pass, a backward pass and an Adam update.
fn step_seconds(
    model: &MinGru,
    batch: &Batch,
    states: fn(&MinGru, &Batch) -> Tensor<3>,
) -> Result<f64> {
    let (mut model, mut adam) = (model.clone(), AdamConfig::new().init());
    let mut times = [0.0; 15];
    for time in &mut times {
        let start = Instant::now();
        let gradients = model.score(states(&model, batch), batch).loss.backward();
        let gradients = GradientsParams::from_grads(gradients, &model);
        model = adam.step(0.01, model, gradients);
        batch.inputs.device().sync()?;
        *time = start.elapsed().as_secs_f64();
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

#[test]
fn training_cuts_the_loss_and_the_loop_is_the_same_model() -> Result<()> {
    let device = Device::flex().autodiff();
    device.seed(1);
    let (model, batch) = (MinGru::new(4, &device), held_out(128, &device));
    let before = loss(&model, &batch);
    let trained = train(model, 128, &device)?;
    assert!(loss(&trained, &batch) < before / 4.0);
    let difference = trained.states(&batch) - trained.states_by_loop(&batch);
    assert!(difference.abs().max().into_scalar::<f32>() < 1e-4);
    Ok(())
}
