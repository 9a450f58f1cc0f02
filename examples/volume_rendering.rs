//! Fits the opacities of a scene to a depth image by differentiable volume rendering, as in NeRF.
//!
//! The light that reaches a sample on a ray is the product of the transparencies of the samples
//! before it, which is an exclusive `cumprod`. A fully opaque sample puts a zero into that product.
//! The gradient of `cumprod` is exact even then, so there is no need to add an epsilon.
//!
//! To show this, the scene starts behind a fully opaque wall. Gradient descent dissolves the wall
//! and finds the surface that each ray should see.

#[path = "support/device.rs"]
mod device;

use burn::prelude::*;
use burn_scan::{Scan, cumprod};
use clap::Parser;

const RAYS: usize = 256;
const SAMPLES: usize = 32;

/// Returns how much each sample contributes to its ray's pixel, as `[rays, samples]`. A sample's
/// weight is its opacity times the share of the light that reaches it.
fn weights(opacities: Tensor<2>) -> Tensor<2> {
    cumprod(1.0 - opacities.clone(), Scan::along(1).exclusive()) * opacities
}

/// Fits the opacities to a depth image of a wavy surface. Returns the loss at each step.
fn train(device: &Device) -> Vec<f32> {
    let device = device.clone().autodiff();
    let ramp = |count: usize| Tensor::arange(0..count as i64, &device).float() / count as f32;
    let depths = ramp(SAMPLES).unsqueeze::<2>();
    let image = ((ramp(RAYS) * 6.0).sin() * 0.2 + 0.3).unsqueeze_dim::<2>(1);

    let mut opacities = Tensor::full([RAYS, SAMPLES], 0.1, &device).slice_fill(s![.., 0], 1.0);
    let descend = |_| {
        let tracked = opacities.clone().require_grad();
        let rendered = (weights(tracked.clone()) * depths.clone()).sum_dim(1);
        let loss = (rendered - image.clone()).square().sum();
        let slope = tracked.grad(&loss.backward()).expect("the opacities are tracked");
        opacities = (tracked.without_autodiff() - slope * 0.2).clamp(0.0, 1.0).autodiff();
        loss.into_scalar::<f32>() / RAYS as f32
    };
    (0..100).map(descend).collect()
}

fn main() {
    for (step, loss) in train(&device::Flag::parse().device).iter().enumerate().step_by(11) {
        println!("step {step:2}: mean squared error of depth {loss:.2e}");
    }
}

#[test]
fn an_opaque_sample_hides_the_rest_and_keeps_its_gradient() {
    let device = Device::flex().autodiff();
    let opacities = Tensor::from_data([[0.5, 1.0, 0.25]], &device).require_grad();
    let weights = weights(opacities.clone());
    assert_eq!(weights.clone().try_into_vec_as::<f32>().unwrap(), [0.5, 0.5, 0.0]);
    let slopes = opacities.grad(&weights.sum().backward()).unwrap();
    assert_eq!(slopes.try_into_vec_as::<f32>().unwrap(), [0.0, 0.375, 0.0]);
}

#[test]
fn descent_gets_through_the_wall() {
    let losses = train(&Device::flex());
    assert!(losses[losses.len() - 1] < losses[0] / 100.0, "{losses:?}");
}
