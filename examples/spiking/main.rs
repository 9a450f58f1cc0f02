//! Trains a spiking neural network to classify patterns of input spikes.
//!
//! The example shows `recur` with a recurrence of your own, the neuron in `neuron.rs`. A spike is a
//! step function and has no useful gradient, so the neuron uses `with_gradient_of` to give it a
//! smooth surrogate.
//!
//! Each class makes a different set of inputs fire more often. A layer of leaky neurons turns the
//! input spikes into spikes of its own, and its leaks are trained along with its weights. A linear
//! readout then sees only how often each neuron fired.

#[path = "../support/device.rs"]
mod device;
mod neuron;

use burn::{
    module::Param,
    nn::{Linear, LinearConfig, loss::CrossEntropyLossConfig},
    optim::{AdamConfig, GradientsParams},
    prelude::*,
    tensor::activation::sigmoid,
};
use burn_scan::recur;
use clap::Parser;
use neuron::Neuron;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};

const CLASSES: usize = 4;
const INPUTS: usize = 12;
const NEURONS: usize = 16;
const STEPS: usize = 40;

#[derive(Module, Debug)]
struct Network {
    synapses: Linear,
    /// The logit of each neuron's leak, which is the share of its potential that it keeps at each
    /// step.
    leaks: Param<Tensor<1>>,
    readout: Linear,
}

impl Network {
    fn new(device: &Device) -> Self {
        Self {
            synapses: LinearConfig::new(INPUTS, NEURONS).init(device),
            leaks: Param::from_tensor(Tensor::ones([NEURONS], device)),
            readout: LinearConfig::new(NEURONS, CLASSES).init(device),
        }
    }

    /// Maps spikes of shape `[batch, steps, inputs]` to logits of shape `[batch, classes]`.
    fn forward(&self, spikes: Tensor<3>) -> Tensor<2> {
        let leaks = sigmoid(self.leaks.val()).unsqueeze::<3>();
        let threshold = leaks.ones_like();
        let [fired] = recur(Neuron, [leaks, threshold, self.synapses.forward(spikes)], 1);
        self.readout.forward(fired.mean_dim(1).squeeze_dim(1))
    }
}

/// Draws `count` random spike trains, and returns them with the class of each.
fn examples(count: usize, random: &mut Random, device: &Device) -> (Tensor<3>, Tensor<1, Int>) {
    let classes: Vec<usize> = (0..count).map(|_| random.random_range(0..CLASSES)).collect();
    let mut spikes = Vec::new();
    for &class in &classes {
        let rate = |input: usize| if input % CLASSES == class { 0.4 } else { 0.15 };
        spikes
            .extend((0..STEPS * INPUTS).map(|at| f32::from(random.random_bool(rate(at % INPUTS)))));
    }
    let classes: Vec<i32> = classes.into_iter().map(|class| class as i32).collect();
    let spikes = Tensor::from_data(TensorData::new(spikes, [count, STEPS, INPUTS]), device);
    (spikes, Tensor::from_data(classes.as_slice(), device))
}

/// Trains all but the readout, which keeps its random initial weights. Any gain in accuracy must
/// therefore come from gradients that passed through the spikes.
fn train(mut network: Network, updates: usize, device: &Device) -> Network {
    let (mut adam, random) = (AdamConfig::new().init(), &mut Random::seed_from_u64(1));
    let loss = CrossEntropyLossConfig::new().init(device);
    network.readout = network.readout.no_grad();
    for _ in 0..updates {
        let (spikes, classes) = examples(16, random, device);
        let gradients = loss.forward(network.forward(spikes) * 4.0, classes).backward();
        let gradients = GradientsParams::from_grads(gradients, &network);
        network = adam.step(0.05, network, gradients);
    }
    network
}

/// Returns the share of right answers on examples that were not used in training.
fn accuracy(network: &Network, device: &Device) -> f32 {
    let (spikes, classes) = examples(200, &mut Random::seed_from_u64(2), device);
    network.forward(spikes).argmax(1).squeeze_dim(1).equal(classes).float().mean().into_scalar()
}

fn main() {
    let device = device::Flag::parse().device.autodiff();
    let network = Network::new(&device);
    println!("Held-out accuracy before: {:.0}%", 100.0 * accuracy(&network, &device));
    let network = train(network, 300, &device);
    println!("                   after: {:.0}%", 100.0 * accuracy(&network, &device));
}

#[test]
fn the_surrogate_gradient_teaches_the_neurons() {
    let device = Device::flex().autodiff();
    device.seed(1);
    let network = Network::new(&device);
    assert!(accuracy(&network, &device) < 0.5);
    assert!(accuracy(&train(network, 60, &device), &device) > 0.9);
}
