//! Fits a nonlinear regression to a table whose columns are in very different units.
//!
//! The example shows `FwfConfig::trainer`, which takes the columns unscaled, and `Fwf::stepper`,
//! which then predicts one row at a time, as a server would.
//!
//! The table is simulated. Each row describes a resistor, a coil and a capacitor in series, driven
//! at some frequency. The target is a noisy measurement of that circuit's impedance.

#[path = "support/device.rs"]
mod device;

use std::f64::consts::TAU;

use anyhow::Result;
use burn::tensor::{Device, Tensor, TensorData};
use burn_fwf::FwfConfig;
use clap::Parser;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};
use rand_distr::StandardNormal;

/// The standard deviation of the measurement noise, in ohms.
const NOISE: f64 = 2.0;

/// A circuit's resistance in ohms, frequency in hertz, inductance in henries and capacitance in
/// farads.
type Circuit = [f64; 4];

fn impedance([resistance, frequency, inductance, capacitance]: Circuit) -> f64 {
    resistance.hypot(TAU * frequency * inductance - (TAU * frequency * capacitance).recip())
}

fn circuits(count: usize, random: &mut Random) -> Vec<Circuit> {
    let ranges = [50.0..200.0, 50.0..150.0, 0.1..0.5, 5e-6..2e-5];
    (0..count).map(|_| ranges.clone().map(|range| random.random_range(range))).collect()
}

/// Trains a filter. Returns its RMSE on new circuits, and the standard deviation of those circuits'
/// impedances.
fn run(device: &Device, effort: f64) -> Result<[f64; 2]> {
    let random = &mut Random::seed_from_u64(1);
    let (measured, new) = (circuits(1000, random), circuits(1000, random));
    let noisy =
        |&circuit: &Circuit| impedance(circuit) + NOISE * random.sample::<f64, _>(StandardNormal);
    let d: Vec<f64> = measured.iter().map(noisy).collect();
    let x = Tensor::from_data(TensorData::new(measured.concat(), [measured.len(), 4]), device);

    let config = FwfConfig::new(4, 5).with_mixed_modes(Some(8)).with_linear(true);
    let trainer = config.trainer().effort(effort).on_progress(|progress| {
        eprint!("\r{:<24}{:>3}/{:<3}", progress.phase, progress.done, progress.total);
    });
    let filter = trainer.train(x, Tensor::from_data(d.as_slice(), device))?;
    eprintln!();

    let mut stepper = filter.stepper()?;
    let mean = new.iter().map(|&circuit| impedance(circuit)).sum::<f64>() / new.len() as f64;
    let mut squares = [0.0; 2];
    for circuit in &new {
        squares[0] += (stepper.step(circuit)?[0] - impedance(*circuit)).powi(2);
        squares[1] += (mean - impedance(*circuit)).powi(2);
    }
    Ok(squares.map(|sum| (sum / new.len() as f64).sqrt()))
}

fn main() -> Result<()> {
    let [error, deviation] = run(&device::Flag::parse().device, 1.0)?;
    println!("On new circuits, the RMSE is {error:.2} ohms.");
    println!("Their impedances vary by {deviation:.0}, and each measurement had noise of {NOISE}.");
    Ok(())
}

#[test]
fn it_predicts_new_rows_about_as_well_as_they_are_measured() -> Result<()> {
    let [error, deviation] = run(&Device::flex(), 0.3)?;
    assert!(error < 1.5 * NOISE && deviation > 20.0 * NOISE, "{error} and {deviation}");
    Ok(())
}
