//! The filter's linear path, mixing and memory, and its closed form on a series.

use burn::{
    module::{Module, ModuleMapper, Param},
    optim::{AdamConfig, GradientsParams},
    tensor::{DType, Device, Tensor, TensorData},
};
use burn_fwf::{Fwf, FwfConfig, FwfError, Moments};
use burn_scan::check_gradients;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};

use crate::support::*;

pub fn draws(count: usize, seed: u64) -> Vec<f64> {
    let mut random = Random::seed_from_u64(seed);
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

pub fn matrix(rows: usize, columns: usize, seed: u64, device: &Device) -> Tensor<2> {
    f64s(TensorData::new(draws(rows * columns, seed), [rows, columns]), device)
}

/// Fills a module's parameters with consecutive values from one vector. The second field is the
/// position of the next unused value.
pub struct Filling(pub Tensor<1>, pub usize);

impl ModuleMapper for Filling {
    fn map_float<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let (shape, first) = (parameter.shape(), self.1);
        self.1 += shape.num_elements();
        Param::initialized(
            parameter.id,
            self.0.clone().narrow(0, first, self.1 - first).reshape(shape),
        )
    }
}

/// Makes each parameter a tracked leaf.
struct Leaves;

impl ModuleMapper for Leaves {
    fn map_float<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
        Param::from_tensor(parameter.val().detach())
    }
}

pub fn blank(config: &FwfConfig, device: &Device) -> Fwf {
    config.init((device, DType::F64)).unwrap()
}

fn random_filter(config: &FwfConfig, seed: u64, device: &Device) -> Fwf {
    let filter = blank(config, device);
    let values = f64s(draws(filter.num_params(), seed).as_slice(), device);
    filter.map(&mut Filling(values, 0))
}

fn configs() -> [FwfConfig; 4] {
    let linear = FwfConfig::new(2, 3).with_linear(true).with_rcond(0.0);
    let mixed = linear.clone().with_mixed_modes(Some(3));
    [linear.clone(), mixed.clone(), linear.with_poles(1), mixed.with_poles(2)]
}

#[test]
fn every_parameter_passes_the_gradient_check() {
    let device = Device::flex();
    for config in configs() {
        let parameters =
            f64s::<1>(draws(blank(&config, &device).num_params(), 1).as_slice(), &device);
        check_gradients((matrix(7, 2, 2, &device), parameters), |(x, parameters)| {
            let filter = blank(&config, &x.device()).map(&mut Filling(parameters, 0));
            (filter.forward(x.clone()).unwrap(), filter.features(x).unwrap())
        })
        .unwrap();
    }
}

#[test]
fn the_closed_form_recovers_any_kind_across_batches() -> Result<(), FwfError> {
    let device = Device::flex();
    for config in configs() {
        let (filter, x) = (random_filter(&config, 3, &device), matrix(50_000, 2, 4, &device) * 2.0);
        let d = filter.forward(x.clone())? * -3.0;
        assert_within(&values(filter.fit(x.clone(), d.clone())?.forward(x)?), &values(d), 1e-6);
    }
    Ok(())
}

#[test]
fn sequences_keep_their_memories_apart() -> Result<(), FwfError> {
    let device = Device::flex();
    let (filter, x) = (random_filter(&configs()[3], 5, &device), matrix(20, 2, 6, &device));
    let together = values(filter.forward_sequences(x.clone().reshape([2, 10, 2]))?);
    assert_within(&together[10..], &values(filter.forward(x.narrow(0, 10, 10))?), 1e-12);
    Ok(())
}

#[test]
fn an_optimiser_teaches_the_poles_a_slow_response() -> Result<(), FwfError> {
    let device = Device::flex().autodiff();
    let input = draws(300, 7);
    let response = input.iter().scan(0.0, |state, u| {
        *state = 0.9 * *state + u;
        Some(*state)
    });
    let d = f64s::<1>(Vec::from_iter(response).as_slice(), &device);
    let x = f64s::<2>(TensorData::new(input, [300, 1]), &device);
    let loss = |filter: &Fwf| (filter.forward(x.clone()).unwrap() - d.clone()).square().mean();

    let config = FwfConfig::new(1, 1).with_linear(true).with_poles(1);
    let solved = random_filter(&config, 8, &device).map(&mut Leaves).fit(x.clone(), d.clone())?;
    let (mut filter, mut adam) = (solved.clone(), AdamConfig::new().init());
    for _ in 0..400 {
        let gradients = GradientsParams::from_grads(loss(&filter).backward(), &filter);
        filter = adam.step(0.02, filter, gradients).fit(x.clone(), d.clone())?;
    }

    let [before, after] = [&solved, &filter].map(|filter| loss(filter).into_scalar::<f64>());
    assert!(after < 0.01 * before, "from {before} to {after}");
    Ok(())
}

fn assert_same_sums(found: &Moments, expected: &Moments) {
    assert_eq!(found.rows(), expected.rows());
    assert_within(&found.autocorrelation(), &expected.autocorrelation(), 1e-12);
    assert_within(&found.cross_correlation(), &expected.cross_correlation(), 1e-12);
}

#[test]
fn the_sums_of_a_series_are_those_of_its_rows_and_merge_across_shards() -> Result<(), FwfError> {
    let device = Device::flex();
    // The last case has so many rows and lags that its sums are computed from cross-spectra.
    for (count, lags, order) in [(9, 4, 2), (300, 1, 1), (5003, 7, 5), (40_000, 31, 4)] {
        let (x, d) = (draws(count, 1), draws(count, 2));
        let config = FwfConfig::new(lags, order).with_sigma(0.7);
        let rows: Vec<f64> =
            x.windows(lags).flat_map(|window| window.iter().rev().copied()).collect();
        let rows = f64s(TensorData::new(rows, [count + 1 - lags, lags]), &device);
        let expected = blank(&config, &device).moments(rows, f64s(&d[lags - 1..], &device))?;
        assert_same_sums(&config.moments_of_series(&x, &d)?, &expected);

        let (cut, overlap) = (count / 2, count / 2 + 1 - lags);
        let mut merged = config.moments_of_series(&x[..cut], &d[..cut])?;
        merged.merge(&config.moments_of_series(&x[overlap..], &d[overlap..])?)?;
        assert_same_sums(&merged, &expected);
    }
    let (x, config) = (draws(40_000, 3), FwfConfig::new(5, 4));
    assert_same_bits_on_any_threads(|| config.moments_of_series(&x, &x).unwrap().autocorrelation());
    Ok(())
}

#[test]
fn absurd_sizes_and_unfit_series_are_errors() {
    let config = || FwfConfig::new(2, 3);
    let messages = [
        (config().with_poles(1 << 40).init(&Device::flex()).err(), "`poles` must be from 0 to 256"),
        (config().with_mixed_modes(Some(0)).init(&Device::flex()).err(), "`mixed_modes` must be"),
        (config().with_linear(true).moments_of_series(&[], &[]).err(), "`linear` must be left"),
        (config().moments_of_series(&[0.0; 3], &[0.0; 2]).err(), "there are 3 rows but 2 targets"),
        (config().moments_of_series(&[0.0, f64::NAN], &[0.0; 2]).err(), "row 1 (counting from 0)"),
        (Moments::new(2).unwrap().merge(&Moments::new(3).unwrap()).err(), "expected rows of 2"),
    ];
    for (error, expected) in messages {
        let message = error.unwrap().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}
