//! Trains a critic for reinforcement learning with generalised advantage estimation (GAE).
//!
//! Each advantage is that step's temporal-difference error plus a discounted share of the next
//! advantage. This example computes them all with one `linear_recurrence`, which runs in reverse
//! and resets at the end of each episode.
//!
//! In the task, an agent walks at random along a corridor. Leaving by either end finishes the
//! episode, and leaving by the right-hand end pays a reward of 1.

#[path = "support/device.rs"]
mod device;

use burn::prelude::*;
use burn_scan::{Scan, linear_recurrence};
use clap::Parser;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

const DISCOUNT: f32 = 0.99;
const LAMBDA: f32 = 0.9;
const PLACES: usize = 5;
const AGENTS: usize = 32;
const STEPS: usize = 128;

/// Returns the advantage of every step, as `[agents, steps]`.
///
/// `values` is `[agents, steps + 1]`. Its last column is the value of the place after the last
/// step, which stands in for the remaining rewards of an episode that the rollout cut short.
fn advantages(rewards: Tensor<2>, ends: Tensor<2, Bool>, values: Tensor<2>) -> Tensor<2> {
    let steps = rewards.dims()[1];
    let next = values.clone().narrow(1, 1, steps).mask_fill(ends.clone(), 0.0);
    let surprises = rewards + next * DISCOUNT - values.narrow(1, 0, steps);
    let decay = Tensor::full([1, 1], DISCOUNT * LAMBDA, &surprises.device());
    linear_recurrence(decay, surprises, Scan::along(1).reverse().resets(ends))
}

struct Rollouts {
    /// Where each agent is before each step and after the last, as `[agents, steps + 1]`.
    places: Tensor<2, Int>,
    rewards: Tensor<2>,
    ends: Tensor<2, Bool>,
}

fn walk(seed: u64, device: &Device) -> Rollouts {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let (mut places, mut rewards, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    let (middle, exit) = (PLACES as i32 / 2, PLACES as i32);
    for _ in 0..AGENTS {
        places.push(middle);
        for _ in 0..STEPS {
            let place = places[places.len() - 1] + if random.random() { 1 } else { -1 };
            let has_left = !(0..exit).contains(&place);
            places.push(if has_left { middle } else { place });
            rewards.push(f32::from(place == exit));
            ends.push(has_left);
        }
    }
    Rollouts {
        places: Tensor::from_data(TensorData::new(places, [AGENTS, STEPS + 1]), device),
        rewards: Tensor::from_data(TensorData::new(rewards, [AGENTS, STEPS]), device),
        ends: Tensor::from_data(TensorData::new(ends, [AGENTS, STEPS]), device),
    }
}

/// Learns the value of each place by regression. The target for each step is the predicted value
/// plus the advantage, which is an estimate of the return.
fn train_critic(device: &Device) -> Tensor<1> {
    let device = device.clone().autodiff();
    let mut critic = Tensor::<1>::zeros([PLACES], &device);
    for seed in 0..40 {
        let Rollouts { places, rewards, ends } = walk(seed, &device);
        critic = critic.require_grad();
        let values = critic.clone().select(0, places.flatten(0, 1)).reshape([AGENTS, STEPS + 1]);
        let predicted = values.clone().narrow(1, 0, STEPS);
        let returns = (advantages(rewards, ends, values) + predicted.clone()).detach();
        let gradients = (predicted - returns).square().mean().backward();
        let slope = critic.grad(&gradients).expect("the critic is tracked");
        critic = (critic.without_autodiff() - slope * 0.5).autodiff();
    }
    critic
}

fn main() -> anyhow::Result<()> {
    let critic = train_critic(&device::Flag::parse().device);
    println!("Value of each place, from the left: {:.3?}", critic.try_into_vec_as::<f32>()?);
    Ok(())
}

#[test]
fn advantages_stop_at_an_episode_end_and_bootstrap_at_the_last_step() {
    let device = Device::flex();
    let got = advantages(
        Tensor::from_data([[0.0, 1.0, 0.0]], &device),
        Tensor::from_data([[false, true, false]], &device),
        Tensor::from_data([[0.5, 0.75, 0.25, 2.0]], &device),
    );
    let want = [0.75 * DISCOUNT - 0.5 + DISCOUNT * LAMBDA * 0.25, 0.25, 2.0 * DISCOUNT - 0.25];
    assert!(got.all_close(Tensor::from_data([want], &device), None, None));
}

#[test]
fn the_critic_solves_the_bellman_equation() {
    let critic = train_critic(&Device::flex()).try_into_vec_as::<f32>().unwrap();
    let worth: Vec<f32> = critic.iter().map(|value| DISCOUNT * value).collect();
    for (value, around) in critic.iter().zip([&[0.0], &worth[..], &[1.0]].concat().windows(3)) {
        assert!((value - (around[0] + around[2]) / 2.0).abs() < 0.02, "{critic:?}");
    }
}
