//! Measures the accuracy of the `Fwf` module on its own, without the forecaster, trained on raw
//! values.

use std::{ops::Range, path::Path, time::Instant};

use anyhow::Result;
use burn::tensor::{DType, Device, Tensor, TensorData};
use burn_fwf::FwfConfig;

use crate::files::Table;

/// Rows of lags, and their targets.
type Examples = (Tensor<2>, Tensor<1>);

const WARM_UP: usize = 50;

pub fn trained(folder: &Path, seed: u64) -> Result<()> {
    println!("\n| Task | Filter | Dtype | Test error | Training |\n|---|---|---|--:|--:|");
    let laser = Table::read(&folder.join("santafe_laser.dat"), &[0], false)?;
    let plant = Table::read(&folder.join("wiener_hammerstein.csv"), &[1, 0], false)?;
    for dtype in [DType::F64, DType::F32] {
        let past = |rows| {
            examples(&laser, rows, dtype, |row| {
                (1..=10).map(|lag| laser.target[row - lag]).collect()
            })
        };
        let config = FwfConfig::new(10, 6).with_mixed_modes(Some(16));
        let (errors, targets, seconds) = errors(config, seed, past(10..2000), past(2000..4000))?;
        let variance = (targets.clone() - targets.mean()).square().mean();
        let error: f64 = (errors.square().mean() / variance).into_scalar();
        let filter = "10 lags, 16 modes of order 6";
        println!(
            "| Santa Fe laser | {filter} | {} | MSE / variance {error:.2e} | {seconds:.1} s |",
            dtype.name()
        );
    }
    for dtype in [DType::F64, DType::F32] {
        let inputs = |rows| examples(&plant, rows, dtype, |row| plant.inputs_at(row).0);
        let config = FwfConfig::new(1, 6).with_mixed_modes(Some(3)).with_poles(8);
        let (errors, _, seconds) =
            errors(config, seed, inputs(5200..105_200), inputs(105_200..184_000))?;
        let millivolts = 1e3 * errors.slice(WARM_UP..).square().mean().sqrt().into_scalar::<f64>();
        let filter = "3 modes of order 6, 8 poles a bank";
        println!(
            "| Wiener-Hammerstein | {filter} | {} | RMSE {millivolts:.3} mV | {seconds:.0} s |",
            dtype.name()
        );
    }
    Ok(())
}

fn examples(
    table: &Table,
    rows: Range<usize>,
    dtype: DType,
    lags: impl Fn(usize) -> Vec<f64>,
) -> Examples {
    let (options, x) = ((&Device::flex(), dtype), Vec::from_iter(rows.clone().flat_map(lags)));
    let shape = [rows.len(), x.len() / rows.len()];
    (
        Tensor::from_data(TensorData::new(x, shape), options),
        Tensor::from_data(&table.target[rows], options),
    )
}

/// Trains a filter with a linear path. Returns its error on each test row, the test targets, and
/// the seconds that training took.
fn errors(
    config: FwfConfig,
    seed: u64,
    training: Examples,
    (x, d): Examples,
) -> Result<(Tensor<1>, Tensor<1>, f64)> {
    let start = Instant::now();
    let filter = config.with_linear(true).trainer().seed(seed).train(training.0, training.1)?;
    let seconds = start.elapsed().as_secs_f64();
    Ok((filter.forward(x)? - d.clone(), d, seconds))
}
