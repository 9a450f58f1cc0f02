//! Learns the settings of an audio equaliser from a recording of what it did to some noise. The
//! example shows how to train through a recurrence of your own with `recur`.
//!
//! Each band of the equaliser is a biquad filter. Burn's ordinary ops turn the band's gain, centre
//! frequency and quality factor into the filter's coefficients, and `recur` then filters the
//! signal. The gradient flows back through both stages.

mod biquad;
#[path = "../support/device.rs"]
mod device;

use std::f32::consts::TAU;

use biquad::Biquad;
use burn::{
    module::Param,
    optim::{AdamConfig, GradientsParams},
    prelude::*,
    tensor::Distribution,
};
use burn_scan::recur;
use clap::Parser;

const SAMPLE_RATE: f32 = 48_000.0;

/// A band's gain in decibels, its centre in hertz and its quality factor.
type Band = [f32; 3];

const HIDDEN: [Band; 3] = [[6.0, 400.0, 0.8], [-8.0, 2500.0, 1.5], [4.0, 9000.0, 1.0]];
const FLAT: [Band; 3] = [[0.0, 300.0, 1.0], [0.0, 2000.0, 1.0], [0.0, 12_000.0, 1.0]];

/// A cascade of peaking filters. Each parameter is stored as its logarithm, so that one learning
/// rate suits them all despite their different scales.
#[derive(Module, Debug)]
struct Equaliser {
    /// The logarithms of each band's amplitude, centre frequency in radians per sample, and quality
    /// factor, as `[bands, 3]`.
    logarithms: Param<Tensor<2>>,
}

impl Equaliser {
    fn new(bands: [Band; 3], device: &Device) -> Self {
        let logarithms = bands.map(|[decibels, hertz, quality]| {
            [10f32.powf(decibels / 40.0), TAU * hertz / SAMPLE_RATE, quality].map(f32::ln)
        });
        Self { logarithms: Param::from_tensor(Tensor::from_floats(logarithms, device)) }
    }

    fn bands(&self) -> Vec<Band> {
        let numbers: Vec<f32> =
            self.logarithms.val().exp().try_into_vec_as().expect("they are floats");
        let band = |&[amplitude, angle, quality]: &[f32; 3]| {
            [40.0 * amplitude.log10(), angle * SAMPLE_RATE / TAU, quality]
        };
        numbers.as_chunks().0.iter().map(band).collect()
    }

    /// Passes a signal of shape `[clips, samples]` through each band in turn.
    fn forward(&self, signal: Tensor<2>) -> Tensor<2> {
        self.logarithms.val().exp().iter_dim(0).fold(signal, |signal, band| {
            let [b0, b1, b2, a1, a2] = peaking(band);
            let [filtered] = recur(Biquad, [b0, b1, b2, a1, a2, signal], 1);
            filtered
        })
    }
}

/// Returns one band's coefficients `[b0, b1, b2, a1, a2]`, by the formulas for a peaking filter in
/// Bristow-Johnson's Audio EQ Cookbook.
fn peaking(band: Tensor<2>) -> [Tensor<2>; 5] {
    let [amplitude, angle, quality] = [0, 1, 2].map(|i| band.clone().narrow(1, i, 1));
    let width = angle.clone().sin() / (quality * 2.0);
    let (zeros, poles) = (width.clone() * amplitude.clone(), width / amplitude);
    let (middle, scale) = (angle.cos() * -2.0, poles.clone() + 1.0);
    [zeros.clone() + 1.0, middle.clone(), 1.0 - zeros, middle, 1.0 - poles]
        .map(|coefficient| coefficient / scale.clone())
}

fn learn(samples: usize, updates: usize, device: &Device) -> Equaliser {
    let noise = Tensor::random([1, samples], Distribution::Normal(0.0, 1.0), device);
    let recording = Equaliser::new(HIDDEN, device).forward(noise.clone()).detach();
    let (mut equaliser, mut adam) = (Equaliser::new(FLAT, device), AdamConfig::new().init());
    for _ in 0..updates {
        let error = equaliser.forward(noise.clone()) - recording.clone();
        let gradients = GradientsParams::from_grads(error.square().mean().backward(), &equaliser);
        equaliser = adam.step(0.03, equaliser, gradients);
    }
    equaliser
}

fn main() {
    let learned = learn(48_000, 400, &device::Flag::parse().device.autodiff());
    for (name, bands) in [("Hidden", HIDDEN.to_vec()), ("Learned", learned.bands())] {
        println!("{name}:");
        for [decibels, hertz, quality] in bands {
            println!("  {decibels:+5.2} dB at {hertz:6.0} Hz, Q {quality:.2}");
        }
    }
}

#[test]
fn it_finds_the_hidden_settings() {
    let device = Device::flex().autodiff();
    device.seed(1);
    for (learned, hidden) in
        learn(1000, 250, &device).bands().concat().into_iter().zip(HIDDEN.concat())
    {
        assert!((learned / hidden - 1.0).abs() < 0.02, "{learned} for {hidden}");
    }
}
