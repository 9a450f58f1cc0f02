//! The Functional Wiener Filter.

use burn::{
    config::Config,
    module::{Module, Param},
    optim::{AdamConfig, GradientsParams},
    tensor::{DType, Device, Tensor, TensorData},
};
use burn_fwf::{Fwf, FwfConfig, FwfError};
use burn_scan::check_gradients;
use rand::SeedableRng;
use serde::Deserialize;

use crate::support::{array::*, conditions::*, *};

fn uniform(rows: usize, columns: usize, seed: u64, device: &Device) -> Tensor<2> {
    let values =
        Array::uniform([1, 1, rows, columns], DType::F64, &mut Random::seed_from_u64(seed)).values;
    f64s(TensorData::new(values, [rows, columns]), device)
}

fn random_filter(lags: usize, order: usize, device: &Device) -> Fwf {
    let vector = |seed| Param::from_tensor(uniform(1, lags, seed, device).flatten(0, 1).detach());
    Fwf {
        weights: Param::from_tensor(uniform(lags, order, 1, device)),
        log_widths: vector(2),
        centres: vector(3),
        mixing: None,
        linear: None,
        memory: None,
        rcond: 0.0,
    }
}

fn through_features(filter: &Fwf, x: Tensor<2>) -> Tensor<1> {
    (filter.features(x).unwrap() * filter.weights.val().reshape([1, -1])).sum_dim(1).squeeze_dim(1)
}

#[test]
fn the_golden_closed_form_is_reproduced() -> Result<(), FwfError> {
    #[derive(Deserialize)]
    struct Golden {
        cases: Vec<Case>,
    }
    #[derive(Deserialize)]
    struct Case {
        order: usize,
        sigma: f64,
        rcond: f64,
        x: Vec<[f64; 3]>,
        d: Vec<f64>,
        x_test: Vec<[f64; 3]>,
        features_row_0: Vec<f64>,
        #[serde(rename = "V")]
        v: Vec<Vec<f64>>,
        #[serde(rename = "P")]
        p: Vec<f64>,
        y: Vec<f64>,
        y_test: Vec<f64>,
    }
    let golden: Golden =
        serde_json::from_str(include_str!("../golden/fwf_closed_form.json")).unwrap();
    for (device, tuning) in every_route() {
        for case in &golden.cases {
            let [x, x_test] = [&case.x, &case.x_test]
                .map(|rows| f64s::<2>(TensorData::new(rows.concat(), [rows.len(), 3]), &device));
            let d = f64s::<1>(case.d.as_slice(), &device);
            let filter = FwfConfig::new(3, case.order)
                .with_sigma(case.sigma)
                .with_rcond(case.rcond)
                .init((&device, DType::F64))?;
            tuning.apply(|| {
                assert_within(
                    &values(filter.features(x.clone())?)[..3 * case.order],
                    &case.features_row_0,
                    1e-12,
                );
                let moments = filter.moments(x.clone(), d.clone())?;
                assert_within(&moments.autocorrelation(), &case.v.concat(), 1e-12);
                assert_within(&moments.cross_correlation(), &case.p, 1e-12);
                let filter = filter.fit(x.clone(), d)?;
                assert_within(&values(filter.forward(x)?), &case.y, 1e-6);
                assert_within(&values(filter.forward(x_test)?), &case.y_test, 1e-6);
                Ok(())
            })?;
        }
    }
    Ok(())
}

#[test]
fn both_routes_have_the_same_values_and_gradients() {
    for device in [Device::flex().autodiff(), Device::ndarray().autodiff()] {
        for order in [1, 2, 7, 40] {
            let (filter, x) = (
                random_filter(3, order, &device),
                (uniform(50, 3, 4, &device) * 3.0).require_grad(),
            );
            let cotangent = uniform(50, 1, 5, &device).squeeze_dim(1);
            let [direct, featured] =
                [filter.forward(x.clone()).unwrap(), through_features(&filter, x.clone())].map(
                    |y| {
                        let grads = (y.clone() * cotangent.clone()).sum().backward();
                        let vectors = [&filter.log_widths, &filter.centres]
                            .map(|vector| values(vector.grad(&grads).unwrap()));
                        [
                            values(y),
                            values(x.grad(&grads).unwrap()),
                            values(filter.weights.grad(&grads).unwrap()),
                            vectors.concat(),
                        ]
                        .concat()
                    },
                );
            assert_within(&direct, &featured, 1e-12);
        }
    }
}

#[test]
fn both_routes_pass_the_gradient_check() {
    let device = Device::flex();
    for order in [1, 5] {
        let filter = random_filter(3, order, &device);
        let inputs = (
            uniform(6, 3, 4, &device),
            filter.weights.val(),
            filter.log_widths.val(),
            filter.centres.val(),
        );
        check_gradients(inputs, |(x, weights, log_widths, centres)| {
            let [log_widths, centres] =
                [log_widths, centres].map(|vector| Param::initialized(Default::default(), vector));
            let filter = Fwf {
                weights: Param::initialized(Default::default(), weights),
                log_widths,
                centres,
                mixing: None,
                linear: None,
                memory: None,
                rcond: 0.0,
            };
            (filter.forward(x.clone()).unwrap(), filter.features(x).unwrap())
        })
        .unwrap();
    }
}

#[test]
fn huge_inputs_give_nothing_and_nan_stays_nan() -> Result<(), FwfError> {
    let device = Device::flex().autodiff();
    for (dtype, order) in [(DType::F32, 1), (DType::F32, 32), (DType::F32, 200), (DType::F64, 512)]
    {
        let mut filter = FwfConfig::new(1, order).with_sigma(0.01).init((&device, dtype))?;
        filter.weights = filter.weights.map(|weights| weights.ones_like().require_grad());
        let x = Tensor::<2>::from_data([[1e38], [-1e20], [0.5]], (&device, dtype)).require_grad();
        for y in [filter.forward(x.clone())?, through_features(&filter, x.clone())] {
            let grads = y.clone().sum().backward();
            let slopes =
                [values(x.grad(&grads).unwrap()), values(filter.log_widths.grad(&grads).unwrap())];
            assert_within(&[values(y), slopes.concat()].concat(), &[0.0; 7], 1e-12);
        }
        assert!(filter.forward(x.full_like(f64::NAN))?.into_data().iter::<f64>().all(f64::is_nan));
    }
    Ok(())
}

#[test]
fn high_orders_reach_far_in_f32() -> Result<(), FwfError> {
    let filter = FwfConfig::new(1, 400).init(&Device::flex())?;
    let features = filter.features(Tensor::from_floats([[16.0]], &Device::flex()))?;
    assert_close(&values(features.square().sum()), &[1.0], 1e-5);
    Ok(())
}

#[test]
fn training_after_the_closed_form_moves_every_parameter_and_lowers_the_error()
-> Result<(), FwfError> {
    let device = Device::flex().autodiff();
    let x = uniform(200, 2, 6, &device).cast(DType::F32) * 2.0;
    let d: Tensor<1> = (x.clone() - 0.8).square().mul_scalar(-2.0).exp().sum_dim(1).squeeze_dim(1);
    let loss = |filter: &Fwf| (filter.forward(x.clone()).unwrap() - d.clone()).square().mean();
    let parameters = |filter: &Fwf| {
        [
            values(filter.weights.val()),
            values(filter.log_widths.val()),
            values(filter.centres.val()),
        ]
        .concat()
    };

    let solved = FwfConfig::new(2, 2).init(&device)?.fit(x.clone(), d.clone())?;
    let (mut filter, mut adam) = (solved.clone(), AdamConfig::new().init());
    for _ in 0..300 {
        let gradients = GradientsParams::from_grads(loss(&filter).backward(), &filter);
        filter = adam.step(0.02, filter, gradients);
    }
    assert!(
        parameters(&filter)
            .into_iter()
            .zip(parameters(&solved))
            .all(|(after, before)| after != before)
    );
    assert!(loss(&filter).into_scalar::<f32>() < 0.01 * loss(&solved).into_scalar::<f32>());
    Ok(())
}

#[test]
fn a_fit_in_many_batches_recovers_the_filter_behind_its_data() -> Result<(), FwfError> {
    let device = Device::flex();
    let (truth, x) = (random_filter(4, 3, &device), uniform(100_000, 4, 7, &device) * 3.0);
    let fitted = truth.clone().fit(x.clone(), truth.forward(x)? * 2.0)?;
    assert_within(&values(fitted.weights.val()), &values(truth.weights.val() * 2.0), 1e-8);
    Ok(())
}

#[test]
fn the_closed_form_is_the_same_on_any_number_of_threads() {
    let (x, d) =
        (uniform(600, 60, 1, &Device::flex()), uniform(600, 1, 2, &Device::flex()).squeeze_dim(1));
    assert_same_bits_on_any_threads(|| {
        values(
            random_filter(60, 6, &Device::flex()).fit(x.clone(), d.clone()).unwrap().weights.val(),
        )
    });
}

#[test]
fn the_config_and_the_parameters_can_be_saved() -> anyhow::Result<()> {
    let (folder, device) = (tempfile::tempdir()?, Device::flex());
    let (config, filter) = (FwfConfig::new(3, 4).with_sigma(0.3), random_filter(3, 4, &device));
    config.save(folder.path().join("config.json"))?;
    filter.clone().save_file(folder.path().join("filter.bpk"))?;

    let loaded = FwfConfig::load(folder.path().join("config.json"))?;
    assert_eq!(loaded, config);
    let loaded =
        loaded.init((&device, DType::F64))?.try_load_file(folder.path().join("filter.bpk"))?;
    let x = uniform(5, 3, 8, &device);
    assert_eq!(values(loaded.forward(x.clone())?), values(filter.forward(x)?));
    Ok(())
}

#[test]
fn bad_settings_and_data_are_errors() {
    let device = Device::flex();
    let refused = |result: Result<Fwf, FwfError>, expected: &str| {
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    };
    refused(FwfConfig::new(0, 3).init(&device), "`lags` must be from 1 to 65536, got 0");
    refused(FwfConfig::new(2, 0).init(&device), "`order` must be from 1 to 512, got 0");
    refused(FwfConfig::new(2, 3).with_sigma(f64::NAN).init(&device), "`sigma` must be positive");
    refused(FwfConfig::new(2, 3).with_rcond(-1.0).init(&device), "`rcond` must be at least 0");

    let fit = |x: Tensor<2>, d: &[f64]| random_filter(2, 3, &device).fit(x, f64s(d, &device));
    let x = || uniform(2, 2, 0, &device);
    refused(fit(uniform(2, 5, 0, &device), &[1.0; 2]), "expected rows of 2 values, got 5");
    refused(fit(x(), &[1.0; 3]), "there are 2 rows but 3 targets");
    refused(fit(x().cast(DType::F32), &[1.0; 2]), "the rows are f32, but the filter is f64");
    refused(fit(uniform(2, 2, 0, &Device::ndarray()), &[1.0; 2]), "the rows are on");
    refused(fit(x(), &[1.0, f64::NAN]), "row 1 (counting from 0) has NaN in its target");
    refused(
        fit(x().slice_fill([1..2, 0..1], f64::INFINITY), &[1.0; 2]),
        "row 1 (counting from 0) has inf in its lags",
    );
    refused(fit(uniform(0, 2, 0, &device), &[]), "there are no rows");
    refused(
        random_filter(100, 100, &device).fit(uniform(1, 100, 0, &device), f64s([1.0], &device)),
        "`features` must be from 1 to 8192",
    );

    let (filter, none) = (random_filter(2, 3, &device), uniform(0, 2, 0, &device));
    assert_eq!(
        (filter.forward(none.clone()).unwrap().dims(), filter.features(none).unwrap().dims()),
        ([0], [0, 6])
    );
}
