//! Uses the Functional Wiener Filter, `Fwf`, as one layer of a larger network.
//!
//! The network is trained with Adam like any other Burn module. It is then saved and loaded again,
//! both as a Burn record and as safetensors.

#[path = "support/device.rs"]
mod device;

use std::path::Path;

use anyhow::{Result, ensure};
use burn::{
    nn::{Linear, LinearConfig},
    optim::{AdamConfig, GradientsParams},
    prelude::*,
    store::{ModuleSnapshot, SafetensorsStore},
    tensor::Distribution,
};
use burn_fwf::{Fwf, FwfConfig};
use clap::Parser;

const SENSORS: usize = 4;
const CHANNELS: usize = 3;

/// A linear layer mixes the sensors' readings into channels, and a filter with memory turns those
/// channels into one prediction at each step.
#[derive(Module, Debug)]
struct Network {
    encoder: Linear,
    filter: Fwf,
}

impl Network {
    fn new(device: &Device) -> Result<Self> {
        let filter = FwfConfig::new(CHANNELS, 5).with_linear(true).with_poles(1).init(device)?;
        Ok(Self { encoder: LinearConfig::new(SENSORS, CHANNELS).init(device), filter })
    }

    /// Maps readings of shape `[sequences, steps, sensors]` to predictions, `[sequences, steps]`.
    fn forward(&self, readings: Tensor<3>) -> Result<Tensor<2>> {
        Ok(self.filter.forward_sequences(self.encoder.forward(readings))?)
    }

    /// Returns the mean squared error on new random readings. The target at each step is the sine
    /// of twice the sum of that step's readings.
    fn loss(&self, device: &Device) -> Result<Tensor<1>> {
        let readings = Tensor::random([4, 32, SENSORS], Distribution::Normal(0.0, 0.5), device);
        let targets = readings.clone().sum_dim(2).mul_scalar(2.0).sin().squeeze_dim(2);
        Ok((self.forward(readings)? - targets).square().mean())
    }
}

fn train(mut network: Network, device: &Device) -> Result<Network> {
    let mut adam = AdamConfig::new().init();
    for _ in 0..150 {
        let gradients = GradientsParams::from_grads(network.loss(device)?.backward(), &network);
        network = adam.step(0.05, network, gradients);
    }
    Ok(network)
}

/// Saves `network` in both formats, and returns a new network loaded from each file.
fn saved_and_loaded(network: &Network, folder: &Path, device: &Device) -> Result<[Network; 2]> {
    let record = folder.join("network.bpk");
    network.clone().save_file(&record)?;
    let from_record = Network::new(device)?.try_load_file(&record)?;

    let store = || SafetensorsStore::from_file(folder.join("network.safetensors"));
    network.save_into(&mut store())?;
    let mut from_safetensors = Network::new(device)?;
    from_safetensors.load_from(&mut store())?;
    Ok([from_record, from_safetensors])
}

/// Returns the loss before and after training.
fn run(device: Device) -> Result<[f32; 2]> {
    let device = device.autodiff();
    device.seed(1);
    let untrained = Network::new(&device)?;
    let trained = train(untrained.clone(), &device)?;

    let readings = Tensor::random([2, 50, SENSORS], Distribution::Default, &device);
    let expected = trained.forward(readings.clone())?.into_data();
    for loaded in saved_and_loaded(&trained, tempfile::tempdir()?.path(), &device)? {
        ensure!(loaded.forward(readings.clone())?.into_data() == expected, "a loaded copy differs");
    }
    Ok([untrained.loss(&device)?.into_scalar(), trained.loss(&device)?.into_scalar()])
}

fn main() -> Result<()> {
    let [before, after] = run(device::Flag::parse().device)?;
    println!("Loss: {before:.4} before training, {after:.4} after.");
    println!("Loaded from a record and from safetensors, it predicts the same bits.");
    Ok(())
}

#[test]
fn it_learns_and_survives_both_formats() -> Result<()> {
    let [before, after] = run(Device::flex())?;
    assert!(after < before / 10.0, "from {before} to {after}");
    Ok(())
}
