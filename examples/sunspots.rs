//! Forecasts yearly sunspot numbers one year ahead with a Functional Wiener Filter.
//!
//! The filter is solved in closed form, and then its widths, centres and weights are trained by
//! gradient through `cumprod`. Every setting is chosen on the last fifth of the training years;
//! the test years are only scored.

use anyhow::{Context, Result};
use burn::{
    optim::{AdamConfig, GradientsParams},
    tensor::{DType, Device, Tensor, TensorData},
};
use burn_fwf::{Fwf, FwfConfig, Moments};
use burn_scan::{Reduce, array_reduce};

const LAGS: usize = 12;
const TRAINING_YEARS: usize = 221;
const MOST_STEPS: usize = 300;
const LEARNING_RATE: f64 = 2e-3;

/// Rows of lags, the latest first, and the value that follows each.
#[derive(Clone)]
struct Rows {
    x: Tensor<2>,
    d: Tensor<1>,
}

impl Rows {
    fn of(series: &[f64], device: &Device) -> Self {
        let count = series.len() - LAGS;
        let lags = series.windows(LAGS).take(count).flat_map(|window| window.iter().rev().copied());
        let x = TensorData::new(lags.collect(), [count, LAGS]);
        let d = TensorData::new(series[LAGS..].to_vec(), [count]);
        Self {
            x: Tensor::from_data(x, (device, DType::F64)),
            d: Tensor::from_data(d, (device, DType::F64)),
        }
    }

    fn len(&self) -> usize {
        self.d.dims()[0]
    }

    fn split_at(&self, row: usize) -> (Self, Self) {
        let part = |first, count| Self {
            x: self.x.clone().narrow(0, first, count),
            d: self.d.clone().narrow(0, first, count),
        };
        (part(0, row), part(row, self.len() - row))
    }

    fn loss(&self, predictions: Tensor<1>) -> Tensor<1> {
        array_reduce((predictions - self.d.clone()).square(), [1], Reduce::Mean)
    }

    fn error_of(&self, filter: &Fwf) -> Result<f64> {
        Ok(self.loss(filter.forward(self.x.clone())?).into_scalar())
    }
}

fn main() -> Result<()> {
    let counts = read_counts()?;
    let (mean, deviation) = mean_and_deviation(&counts[..TRAINING_YEARS]);
    let series: Vec<f64> = counts.iter().map(|count| (count - mean) / deviation).collect();
    let (training, test) =
        Rows::of(&series, &Device::flex().autodiff()).split_at(TRAINING_YEARS - LAGS);
    let (fitting, validation) = training.split_at(training.len() * 4 / 5);

    let config = best_config(&fitting, &validation)?;
    let steps = best_step_count(solve(&config, &fitting)?, &fitting, &validation)?;
    let solved = solve(&config, &training)?;
    let trained = descend(solved.clone(), &training, steps, |_| Ok(()))?;

    println!(
        "Yearly sunspots, one year ahead from {LAGS} lags: {} rows to train, {} to test",
        training.len(),
        test.len()
    );
    let FwfConfig { order, sigma, rcond, .. } = config;
    println!(
        "Chosen on training rows: order {order}, sigma {sigma}, rcond {rcond:e}, {steps} Adam steps\n"
    );
    println!("{:<24}{:>12}{:>12}{:>22}", "Model", "Train RMSE", "Test RMSE", "Test MSE / variance");
    let variance = mean_and_deviation(&series[TRAINING_YEARS..]).1.powi(2);
    let report = |name: &str, predict: &dyn Fn(Tensor<2>) -> Result<Tensor<1>>| -> Result<()> {
        let error =
            |rows: &Rows| anyhow::Ok(rows.loss(predict(rows.x.clone())?).into_scalar::<f64>());
        let (seen, unseen) = (error(&training)?, error(&test)?);
        let (seen_rmse, unseen_rmse) = (seen.sqrt() * deviation, unseen.sqrt() * deviation);
        println!("{name:<24}{seen_rmse:>12.2}{unseen_rmse:>12.2}{:>22.3}", unseen / variance);
        Ok(())
    };
    let linear = fit_linear(&training)?;
    report("Persistence", &|x| Ok(x.narrow(1, 0, 1).squeeze_dim(1)))?;
    report("Linear", &|x| Ok(weigh(with_intercept(x), linear.clone())))?;
    report("Filter, closed form", &|x| Ok(solved.forward(x)?))?;
    report("Filter, then trained", &|x| Ok(trained.forward(x)?))
}

fn read_counts() -> Result<Vec<f64>> {
    let count = |line: &str| Ok(line.split_once(',').context("a line has no comma")?.1.parse()?);
    include_str!("data/sunspots.csv").lines().skip(1).map(count).collect()
}

fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

fn solve(config: &FwfConfig, rows: &Rows) -> Result<Fwf> {
    Ok(config.init((&rows.x.device(), DType::F64))?.fit(rows.x.clone(), rows.d.clone())?)
}

fn best_config(fitting: &Rows, validation: &Rows) -> Result<FwfConfig> {
    let mut scored = Vec::new();
    for order in [2, 3, 4, 6] {
        for sigma in [1.0, 2.0, 4.0, 8.0] {
            for rcond in [1e-3, 1e-4, 1e-5, 1e-6, 1e-8] {
                let config = FwfConfig::new(LAGS, order).with_sigma(sigma).with_rcond(rcond);
                scored.push((validation.error_of(&solve(&config, fitting)?)?, config));
            }
        }
    }
    lowest(scored)
}

fn best_step_count(filter: Fwf, fitting: &Rows, validation: &Rows) -> Result<usize> {
    let mut scored = Vec::new();
    descend(filter, fitting, MOST_STEPS, |filter| {
        scored.push((validation.error_of(filter)?, scored.len() + 1));
        Ok(())
    })?;
    lowest(scored)
}

fn lowest<T>(scored: Vec<(f64, T)>) -> Result<T> {
    Ok(scored.into_iter().min_by(|p, q| p.0.total_cmp(&q.0)).context("there is no candidate")?.1)
}

/// Trains through the features, so every gradient passes through the reverse scan of `cumprod`.
fn descend(
    mut filter: Fwf,
    rows: &Rows,
    steps: usize,
    mut watch: impl FnMut(&Fwf) -> Result<()>,
) -> Result<Fwf> {
    let mut adam = AdamConfig::new().init();
    for _ in 0..steps {
        let predictions =
            weigh(filter.features(rows.x.clone())?, filter.weights.val().flatten(0, 1));
        let gradients = GradientsParams::from_grads(rows.loss(predictions).backward(), &filter);
        filter = adam.step(LEARNING_RATE, filter, gradients);
        watch(&filter)?;
    }
    Ok(filter)
}

fn fit_linear(rows: &Rows) -> Result<Tensor<1>> {
    let mut moments = Moments::new(LAGS + 1)?;
    moments.add(with_intercept(rows.x.clone()), rows.d.clone())?;
    Ok(Tensor::from_data(moments.solve(0.0)?.as_slice(), (&rows.x.device(), DType::F64)))
}

fn with_intercept(x: Tensor<2>) -> Tensor<2> {
    Tensor::cat(vec![x.clone().narrow(1, 0, 1).ones_like(), x], 1)
}

fn weigh(features: Tensor<2>, weights: Tensor<1>) -> Tensor<1> {
    let rows = features.dims()[0];
    array_reduce(features * weights.unsqueeze(), [rows, 1], Reduce::Sum).squeeze_dim(1)
}
