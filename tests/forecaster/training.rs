//! The module's own trainer, on raw tensors.

use std::sync::Mutex;

use burn::{
    module::Module,
    tensor::{DType, Device, Tensor, TensorData},
};
use burn_fwf::{Fwf, FwfConfig, FwfError, Phase};

use crate::support::*;

fn tensors(x: Vec<f64>, d: &[f64], dtype: DType) -> (Tensor<2>, Tensor<1>) {
    let (options, shape) = ((&Device::flex(), dtype), [d.len(), x.len() / d.len()]);
    (Tensor::from_data(TensorData::new(x, shape), options), Tensor::from_data(d, options))
}

/// Two columns in units far apart and far from zero, and a function of their standardised values.
fn table(
    rows: usize,
    seed: u64,
    dtype: DType,
    function: fn(f64, f64) -> f64,
) -> (Tensor<2>, Tensor<1>) {
    let plain: Vec<f64> = noise(2 * rows, 1.0, seed).into_iter().map(f64::sin).collect();
    let x = plain.chunks(2).flat_map(|row| [1013.0 + 5.0 * row[0], 2e-3 + 1e-4 * row[1]]);
    tensors(
        x.collect(),
        &Vec::from_iter(plain.chunks(2).map(|row| 300.0 + 40.0 * function(row[0], row[1]))),
        dtype,
    )
}

/// The root mean squared error after the first `skipped` rows.
fn rmse(filter: &Fwf, (x, d): (Tensor<2>, Tensor<1>), skipped: usize) -> f64 {
    (filter.forward(x).unwrap() - d).slice(skipped..).square().mean().sqrt().into_scalar()
}

fn quickly(config: &FwfConfig) -> burn_fwf::Trainer<'static> {
    config.trainer().starts(4).effort(0.02)
}

#[test]
fn every_kind_learns_from_raw_values_in_their_own_dtype() -> Result<(), FwfError> {
    let (additive, sum): (_, fn(f64, f64) -> f64) =
        (FwfConfig::new(2, 6), |p, q| (2.0 * p).cos() + q * q);
    let (mixed, product): (_, fn(f64, f64) -> f64) =
        (additive.clone().with_mixed_modes(Some(3)), |p, q| p * q);
    for (config, function) in [(additive, sum), (mixed, product)] {
        for (linear, dtype) in [(true, DType::F64), (true, DType::F32), (false, DType::F64)] {
            let (x, d) = table(300, 1, dtype, function);
            let filter = quickly(&config.clone().with_linear(linear)).train(x, d)?;
            let error = rmse(&filter, table(300, 2, dtype, function), 0);
            assert!(error < 0.2, "{error} for {config:?}, {linear}, {dtype:?}");
        }
    }
    Ok(())
}

#[test]
fn memory_learns_far_from_zero_and_survives_a_record() -> anyhow::Result<()> {
    let Table { target, input, .. } = Table::wiener_hammerstein(2500);
    let (x, d): (Vec<f64>, Vec<f64>) = input
        .unwrap()
        .iter()
        .zip(&target)
        .map(|(u, y)| (50.0 + 3.0 * u, 1000.0 + 10.0 * y))
        .unzip();
    let part =
        |rows: std::ops::Range<usize>| tensors(x[rows.clone()].to_vec(), &d[rows], DType::F64);
    let config = FwfConfig::new(1, 6).with_mixed_modes(Some(2)).with_poles(2).with_linear(true);
    let filter =
        config.trainer().starts(2).effort(0.003).train(part(0..2000).0, part(0..2000).1)?;
    // The noise is 0.1, and the target's deviation about 9.
    let error = rmse(&filter, part(2000..2500), 50);
    assert!(error < 0.2, "{error}");

    let path = tempfile::tempdir()?;
    filter.save_file(path.path().join("filter.bpk"))?;
    let loaded = config
        .init((&Device::flex(), DType::F64))?
        .with_levels()
        .try_load_file(path.path().join("filter.bpk"))?;
    assert_eq!(rmse(&loaded, part(2000..2500), 50), error);
    Ok(())
}

#[test]
fn training_repeats_on_any_threads_follows_its_seed_and_reports() {
    let config = FwfConfig::new(2, 3).with_mixed_modes(Some(2)).with_linear(true);
    for rows in [100, 9000] {
        let (x, d) = table(rows, 1, DType::F64, |p, q| (p * q).sin());
        let error = |threads, seed| {
            let (pool, seen) = (
                rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap(),
                Mutex::new(Vec::new()),
            );
            let trainer = config.trainer().starts(2).effort(0.005).seed(seed);
            let trainer =
                trainer.on_progress(|step| seen.lock().unwrap().push((step.phase, step.done)));
            let filter = pool.install(|| trainer.train(x.clone(), d.clone())).unwrap();
            let starts = [0, 1, 2].map(|done| (Phase::Training, done));
            assert_eq!(
                *seen.lock().unwrap(),
                [&starts[..], &[(Phase::Refitting, 0), (Phase::Refitting, 1)]].concat()
            );
            rmse(&filter, (x.clone(), d.clone()), 0).to_bits()
        };
        assert_eq!(error(1, 7), error(3, 7));
        assert_ne!(error(2, 7), error(2, 8));
    }
}

#[test]
fn a_trained_filter_can_be_fine_tuned() -> Result<(), FwfError> {
    let (x, d) = table(50, 1, DType::F32, |p, q| p + q);
    let (x, d) = (x.autodiff(), d.autodiff());
    let filter = quickly(&FwfConfig::new(2, 2)).train(x.clone(), d)?;
    assert!(filter.weights.grad(&filter.forward(x)?.sum().backward()).is_some());
    Ok(())
}

#[test]
fn tiny_and_constant_tables_are_fitted() -> Result<(), FwfError> {
    let config = FwfConfig::new(2, 3).with_linear(true);
    for config in [config.clone(), config.clone().with_mixed_modes(Some(2)), config.with_poles(1)] {
        let tables: [(&[f64], &[f64]); 3] = [
            (&[1.0, 2.0], &[7.0]),
            (&[1.0, 5.0, 2.0, 5.0, 3.0, 5.0], &[7.0; 3]),
            (&[1.0, 5.0, 1.0, 5.0, 1.0, 5.0], &[6.9, 7.0, 7.1]),
        ];
        for (x, d) in tables {
            let (x, d) = tensors(x.to_vec(), d, DType::F64);
            assert!(
                rmse(&quickly(&config).train(x.clone(), d.clone())?, (x, d), 0) < 0.1,
                "{config:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn bad_tables_and_settings_are_refused() {
    let (config, (x, d)) = (FwfConfig::new(2, 3), table(5, 1, DType::F64, |p, _| p));
    let messages = [
        (config.train(x.clone().narrow(1, 0, 1), d.clone()), "expected rows of 2 values, got 1"),
        (config.train(x.clone(), d.clone().narrow(0, 0, 4)), "there are 5 rows but 4 targets"),
        (
            config.train(x.clone().slice_fill([3..4, 1..2], f64::NAN), d.clone()),
            "row 3 (counting from 0) has NaN in its lags",
        ),
        (
            config.train(x.clone(), d.clone().slice_fill([2], f64::INFINITY)),
            "row 2 (counting from 0) has inf in its target",
        ),
        (config.trainer().starts(0).train(x.clone(), d.clone()), "`starts` must be from 1"),
        (
            config.trainer().effort(f64::NAN).train(x.clone(), d.clone()),
            "`effort` must be positive",
        ),
        (config.clone().with_outputs(Some(2)).train(x.clone(), d.clone()), "`outputs` must be 1"),
        (config.with_mixed_modes(Some(1000)).train(x, d), "`parameters` must be at most 4096"),
    ];
    for (result, expected) in messages {
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}
