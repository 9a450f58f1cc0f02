//! The filter as a layer: several outputs, a carried state, resets, and its stepper.

use burn::{
    module::Module,
    tensor::{Bool, DType, Device, Tensor, TensorData},
};
use burn_fwf::{Fwf, FwfConfig, FwfError, MemoryState};
use burn_scan::GradientCheck;
use proptest::{option, prelude::*};

use crate::{
    filter_parts::{Filling, blank, draws, matrix},
    support::*,
};

fn configs() -> impl Strategy<Value = (FwfConfig, bool)> {
    let sizes = (1..12usize, 1..9usize, option::of(1..11usize), 0..3usize, option::of(1..4usize));
    (sizes, any::<[bool; 2]>()).prop_map(
        |((lags, order, modes, bank, outputs), [linear, has_levels])| {
            let config = FwfConfig::new(lags, order).with_linear(linear).with_mixed_modes(modes);
            (config.with_poles([0, 1, 9][bank]).with_outputs(outputs), has_levels)
        },
    )
}

fn random_filter(config: &FwfConfig, has_levels: bool, device: &Device) -> Fwf {
    let filter =
        if has_levels { blank(config, device).with_levels() } else { blank(config, device) };
    let values = f64s(draws(filter.num_params(), 1).as_slice(), device);
    filter.map(&mut Filling(values, 0))
}

const ROWS: usize = 90;

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn the_stepper_the_whole_and_chunks_agree_for_every_kind(
        (config, has_levels) in configs(),
        sequences in 1..4usize,
        cut in 1..ROWS,
        is_tracked: bool,
    ) {
        let device = if is_tracked { Device::flex().autodiff() } else { Device::flex() };
        let (filter, lags) = (random_filter(&config, has_levels, &device), config.lags);
        let x = matrix(sequences * ROWS, lags, 2, &device);
        let flags: Vec<bool> = (0..sequences * ROWS).map(|row| row % 41 == 40).collect();
        let resets = Tensor::<2, Bool>::from_data(TensorData::new(flags.clone(), [sequences, ROWS]), &device);

        let (mut stepper, mut stepped) = (filter.stepper()?, Vec::new());
        for (row, lags) in values(x.clone()).chunks(lags).enumerate() {
            if flags[row] || row % ROWS == 0 {
                stepper.reset();
            }
            stepped.extend(stepper.step(lags)?);
        }
        let x = x.reshape([sequences, ROWS, lags]);
        for chunks in [vec![0..cut, cut..cut, cut..ROWS], Vec::from([0..ROWS; 1])] {
            let (mut state, mut parts) = (MemoryState::default(), Vec::new());
            for rows in chunks {
                let (own, y) = (resets.clone().slice_dim(1, rows.clone()), x.clone().slice_dim(1, rows));
                let part;
                (part, state) = filter.forward_with_state(y, state, Some(own))?;
                parts.push(part);
            }
            assert_within(&values(Tensor::cat(parts, 1)), &stepped, 1e-11);
        }
    }
}

#[test]
fn gradients_pass_through_a_carried_state_and_several_outputs() {
    let config = FwfConfig::new(2, 3)
        .with_linear(true)
        .with_mixed_modes(Some(2))
        .with_poles(2)
        .with_outputs(Some(2));
    let (device, size) =
        (Device::flex(), blank(&config, &Device::flex()).with_levels().num_params());
    let inputs = (
        matrix(24, 2, 1, &device).reshape([2, 12, 2]),
        f64s::<1>(draws(size, 2).as_slice(), &device),
    );
    let later_chunk = |(x, parameters): (Tensor<3>, Tensor<1>)| {
        let filter = blank(&config, &x.device()).with_levels().map(&mut Filling(parameters, 0));
        let (_, state) = filter
            .forward_with_state(x.clone().narrow(1, 0, 5), MemoryState::default(), None)
            .unwrap();
        filter.forward_with_state(x.narrow(1, 5, 7), state, None).unwrap().0
    };
    GradientCheck::default().run(inputs, later_chunk).unwrap();
}

#[test]
fn the_closed_form_recovers_every_output() -> Result<(), FwfError> {
    let device = Device::flex();
    let config =
        FwfConfig::new(2, 3).with_linear(true).with_poles(1).with_outputs(Some(3)).with_rcond(0.0);
    let (truth, x) = (random_filter(&config, true, &device), matrix(300, 2, 3, &device) * 2.0);
    let d = truth.forward_outputs(x.clone())?;
    let mut start = truth;
    start.weights = start.weights.map(|weights| weights.zeros_like());
    let fitted = start.fit_outputs(x.clone(), d.clone(), 0.0)?;
    assert_within(&values(fitted.forward_outputs(x)?), &values(d), 1e-6);
    Ok(())
}

#[test]
fn a_ridge_solution_is_a_minimum_of_the_penalised_error() -> Result<(), FwfError> {
    let device = Device::flex().autodiff();
    let (x, d) = (matrix(40, 3, 1, &device), matrix(40, 1, 2, &device).squeeze_dim(1) + 5.0);
    let filter = blank(&FwfConfig::new(3, 4).with_linear(true), &device).fit_ridge(
        x.clone(),
        d.clone(),
        0.3,
    )?;
    let path = filter.linear.as_ref().unwrap();
    let penalty = filter.weights.val().square().sum() + path.slopes.val().square().sum();
    let grads = ((filter.forward(x)? - d).square().mean() + penalty * 0.3).backward();
    let slopes = [&path.slopes, &path.intercept].map(|own| values(own.grad(&grads).unwrap()));
    assert_within(
        &[values(filter.weights.grad(&grads).unwrap()), slopes.concat()].concat(),
        &[0.0; 16],
        1e-10,
    );
    Ok(())
}

#[test]
fn a_fit_that_no_mode_reaches_is_an_error() {
    let (device, config) = (Device::flex(), FwfConfig::new(2, 5));
    let (x, d) = (matrix(50, 2, 1, &device), matrix(50, 1, 2, &device).squeeze_dim::<1>(1));
    let fit = |config: &FwfConfig, offsets: [f64; 2]| {
        blank(config, &device).fit(x.clone() + f64s::<2>([offsets], &device), d.clone()).err()
    };
    for offset in [100.0, -10.0] {
        assert_eq!(fit(&config, [offset; 2]), Some(FwfError::OutOfReach { lag: None }));
        assert_eq!(fit(&config, [0.0, offset]), Some(FwfError::OutOfReach { lag: Some(1) }));
        assert_eq!(fit(&config.clone().with_linear(true), [offset; 2]), None);
    }
    assert_eq!(fit(&config.with_sigma(0.05), [0.0; 2]), None);
}

#[test]
fn sums_of_other_features_are_refused() -> anyhow::Result<()> {
    let (device, config, series) =
        (Device::flex(), FwfConfig::new(2, 3).with_sigma(0.7), draws(50, 1));
    let (narrow, wide) =
        (config.moments_of_series(&series, &series)?, config.clone().with_sigma(2.0));
    let sent = serde_json::from_str(&serde_json::to_string(&narrow)?)?;
    assert_eq!(blank(&wide, &device).solve(&sent).err(), Some(FwfError::OtherFeatures));
    assert_eq!(
        wide.moments_of_series(&series, &series)?.merge(&narrow),
        Err(FwfError::OtherFeatures)
    );
    config.init((&device, DType::F32))?.solve(&sent)?;

    // Each filter draws its own random mixing matrix, so two filters from the same config have
    // different features.
    let mixed = || blank(&config.clone().with_mixed_modes(Some(2)), &device);
    let sums = mixed().moments(matrix(50, 2, 1, &device), f64s(series.as_slice(), &device))?;
    assert_eq!(mixed().solve(&sums).err(), Some(FwfError::OtherFeatures));
    Ok(())
}

#[test]
fn settings_that_were_saved_without_outputs_still_load() {
    let saved = r#"{"lags":3,"order":4,"sigma":1.0,"rcond":1e-10,"linear":false,"mixed_modes":null,"poles":0}"#;
    assert_eq!(serde_json::from_str::<FwfConfig>(saved).unwrap(), FwfConfig::new(3, 4));
}

#[test]
fn a_misfitting_state_mask_or_method_is_an_error() -> Result<(), FwfError> {
    let (device, config) =
        (Device::flex(), FwfConfig::new(2, 3).with_poles(2).with_outputs(Some(4)));
    let (filter, x) =
        (blank(&config, &device), |sequences| matrix(6, 2, 1, &device).reshape([sequences, -1, 2]));
    let (_, state) = filter.forward_with_state(x(2), MemoryState::default(), None)?;
    let mask = Tensor::<2, Bool>::from_data([[true]], &device);
    let messages = [
        (
            filter.forward_with_state(x(3), state, None).err(),
            "the state, as [outputs, sequences, poles], has shape [4, 2, 2]",
        ),
        (
            filter.forward_with_state(x(3), MemoryState::default(), Some(mask)).err(),
            "the reset mask has shape [1, 1], but needs [3, 2]",
        ),
        (
            filter.forward(matrix(6, 2, 1, &device)).err(),
            "the filter has 4 outputs; use `forward_outputs`",
        ),
        (filter.stepper()?.step(&[0.0]).err(), "expected rows of 2 values, got 1"),
        (
            filter.fit_outputs(matrix(6, 2, 1, &device), matrix(6, 4, 1, &device), -1.0).err(),
            "`penalty` must be",
        ),
    ];
    for (error, expected) in messages {
        let message = error.unwrap().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
    Ok(())
}
