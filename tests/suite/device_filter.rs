//! Compares the filter on a GPU or a server with the filter on the CPU. `ROWS`, `LAGS` and `ORDER`
//! are chosen so that none is a multiple of a block size.

use burn::{
    module::Module,
    optim::{AdamConfig, GradientsParams},
    tensor::{DType, Device, Tensor, TensorData},
};
use burn_fwf::{Fwf, FwfConfig, FwfError, Moments};
use rand::SeedableRng;

use crate::support::{array::*, conditions::*, *};

const ROWS: usize = 1031;
const LAGS: usize = 3;
const ORDER: usize = 7;

/// Returns rows that f32 holds exactly, and targets that are a smooth function of them.
fn data(device: &Device, dtype: DType) -> (Tensor<2>, Tensor<1>) {
    let x = Array::uniform([1, 1, ROWS, LAGS], DType::F32, &mut Random::seed_from_u64(3)).values;
    let x: Vec<f64> = x.into_iter().map(|x| 2.0 * x).collect();
    let d: Vec<f32> = x.chunks(LAGS).map(|x| (x[0].sin() + x[1] * x[1] - x[2]) as f32).collect();
    let x = Tensor::from_data(TensorData::new(x, [ROWS, LAGS]), (device, dtype));
    (x, Tensor::from_data(d.as_slice(), (device, dtype)))
}

fn filter(device: &Device, dtype: DType) -> Fwf {
    FwfConfig::new(LAGS, ORDER).init((device, dtype)).unwrap()
}

/// TF32, which Burn's `matmul` uses on NVIDIA cards, would round these rows to multiples of 0.5.
#[test]
fn mixing_and_slopes_see_every_digit_of_the_rows() {
    use burn_scan::{GaussianSeries, Modes, gaussian_series};

    let device = main_device();
    let steps: Vec<f64> = (0..ROWS).map(|row| (row % 64) as f64 / 256.0).collect();
    let rows: Vec<f64> = steps.iter().flat_map(|step| [1013.0 + step, 1013.0].repeat(16)).collect();
    let x = Tensor::<2>::from_data(TensorData::new(rows, [ROWS, 32]), (&device, DType::F32));
    let difference = Tensor::<2>::from_floats([[1.0, -1.0]], &device).repeat_dim(1, 16) / 16.0;

    let zero = Tensor::<1>::zeros([1], &device);
    let mixing = Some(difference.clone().transpose());
    let modes = Modes { centres: zero.clone(), log_widths: zero, mixing };
    assert_eq!(values(modes.arguments(x.clone())), steps);
    let series = GaussianSeries { curves: None, slopes: Some(difference), intercepts: None };
    assert_eq!(values(gaussian_series(x, series)), steps);
}

#[test]
fn features_moments_and_predictions_agree_with_the_cpu() -> Result<(), FwfError> {
    let run = |device: &Device, dtype| {
        let (filter, (x, d)) = (filter(device, dtype), data(device, dtype));
        let moments = filter.moments(x.clone(), d.clone())?;
        let features = values(filter.features(x.clone())?);
        let predictions = values(filter.fit(x.clone(), d)?.forward(x)?);
        Ok([features, moments.autocorrelation(), moments.cross_correlation(), predictions])
    };
    let want = run(&Device::flex(), DType::F64)?;
    for (device, tuning) in every_route() {
        let got = tuning.apply(|| run(&device, DType::F32))?;
        // Predictions are sums of terms as large as the weights, which f32 rounds.
        for ((got, want), tolerance) in got.iter().zip(&want).zip([1e-6, 1e-6, 1e-6, 1e-4]) {
            assert_within(got, want, tolerance);
        }
    }
    Ok(())
}

/// Sums in f32 would be wrong by about 1e-7, which would swamp the smallest eigenvalues that
/// `rcond` keeps.
#[test]
fn the_sums_of_the_features_have_the_precision_of_f64() -> Result<(), FwfError> {
    let (x, d) = data(&Device::flex(), DType::F32);
    let features = filter(&Device::flex(), DType::F32).features(x)?;
    let sums = |device: &Device, dtype| {
        let features = Tensor::<2>::from_data(features.to_data(), (device, dtype));
        let targets = Tensor::<1>::from_data(d.to_data(), (device, dtype));
        let mut moments = Moments::new(LAGS * ORDER)?;
        for rows in [0..400, 400..ROWS] {
            moments.add(features.clone().slice(rows.clone()), targets.clone().slice(rows))?;
        }
        Ok([moments.autocorrelation(), moments.cross_correlation()].concat())
    };
    let want = sums(&Device::flex(), DType::F64)?;
    for dtype in supported(&[DType::F32, DType::F64]) {
        assert_within(&sums(&main_device(), dtype)?, &want, 1e-10);
    }
    Ok(())
}

#[test]
fn training_takes_the_same_steps_as_on_the_cpu() -> Result<(), FwfError> {
    let losses = |device: Device| {
        let device = device.autodiff();
        let (mut filter, (x, d)) = (filter(&device, DType::F32), data(&device, DType::F32));
        let mut optimizer = AdamConfig::new().init();
        let mut losses = Vec::new();
        for _ in 0..8 {
            let loss = (filter.forward(x.clone())? - d.clone()).square().mean();
            let gradients = GradientsParams::from_grads(loss.backward(), &filter);
            filter = optimizer.step(0.05, filter, gradients);
            losses.extend(values(loss));
        }
        Ok(losses)
    };
    let (got, want) = (losses(main_device())?, losses(Device::flex())?);
    assert!(got[7] < 0.5 * got[0], "{got:?}");
    assert_close(&got, &want, 1e-4);
    Ok(())
}

#[test]
fn the_row_that_is_not_finite_is_named() {
    let (x, d) = data(&main_device(), DType::F32);
    let x =
        x.slice_assign([700..701, 1..2], Tensor::from_floats([[f32::INFINITY]], &main_device()));
    let error = filter(&main_device(), DType::F32).fit(x, d).unwrap_err();
    assert_eq!(error, FwfError::NotFinite { row: 700, place: "lags", value: f64::INFINITY });
}

#[test]
fn a_high_order_is_right_or_refused() {
    let features = |device: &Device| {
        let x = Tensor::<2>::from_floats([[14.0]], device);
        FwfConfig::new(1, 250).init(device)?.features(x).map(values)
    };
    match features(&main_device()) {
        Ok(got) => assert_within(&got, &features(&Device::flex()).unwrap(), 1e-6),
        Err(refusal) => assert_eq!(refusal, FwfError::NeedsF64 { most_order: 32 }),
    }
}

#[test]
fn mixing_memory_and_the_linear_path_agree_with_the_cpu() -> Result<(), FwfError> {
    let config = FwfConfig::new(LAGS, 3).with_linear(true).with_mixed_modes(Some(5)).with_poles(2);
    let (x, d) = data(&Device::flex(), DType::F32);
    Device::flex().seed(1);
    let solved = config.with_rcond(1e-4).init(&Device::flex())?.fit(x, d)?;
    let run = |device: Device| {
        let device = device.autodiff();
        let (filter, (x, d)) = (solved.clone().fork(&device), data(&device, DType::F32));
        let x = x.require_grad();
        let predictions = filter.forward(x.clone())?;
        let slopes = x.grad(&predictions.clone().sum().backward()).expect("x is tracked");
        let refitted = filter.fit(x.clone(), d)?.forward(x)?;
        Ok([values(predictions), values(slopes), values(refitted)].concat())
    };
    assert_within(&run(main_device())?, &run(Device::flex())?, 1e-3);
    Ok(())
}

/// The device works in f32, so its training steps are close to the CPU's but not identical.
#[test]
fn the_trainer_does_as_well_as_on_the_cpu() -> Result<(), FwfError> {
    let config = FwfConfig::new(LAGS, 3).with_linear(true).with_mixed_modes(Some(3)).with_poles(1);
    let error = |device: Device| {
        let (x, d) = data(&device, DType::F32);
        let (x, d) = (x.narrow(0, 0, 301), d.narrow(0, 0, 301));
        let filter = config.trainer().starts(1).effort(1e-5).train(x.clone(), d.clone())?;
        assert_eq!(filter.weights.device(), device);
        Ok::<_, FwfError>(values((filter.forward(x)? - d).square().mean()))
    };
    let want = error(Device::flex())?;
    assert!(want[0] < 0.5, "a line leaves 1.4, and this {want:?}");
    assert_close(&error(main_device())?, &want, 0.05);
    Ok(())
}
