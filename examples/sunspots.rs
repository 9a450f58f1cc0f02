//! Forecasts yearly sunspot numbers one year ahead with a Functional Wiener Filter.
//!
//! The example shows `FwfConfig::train`. It trains two filters on the raw counts with the default
//! training settings, and compares them with a linear model and with repeating last year's count.
//! The test years are used only to score the models.

use anyhow::{Context, Result};
use burn::tensor::{DType, Device, Tensor, TensorData};
use burn_fwf::{FwfConfig, Moments};

const LAGS: usize = 12;
const TRAINING_YEARS: usize = 221;

/// A data set. Each row of `x` holds the counts of `LAGS` consecutive years, the latest first, and
/// `d` holds the count of the year after them.
struct Years {
    x: Tensor<2>,
    d: Tensor<1>,
}

impl Years {
    fn of(counts: &[f64]) -> Self {
        let (rows, options) = (counts.len() - LAGS, (&Device::flex(), DType::F64));
        let lags = counts.windows(LAGS).take(rows).flat_map(|window| window.iter().rev().copied());
        Self {
            x: Tensor::from_data(TensorData::new(lags.collect(), [rows, LAGS]), options),
            d: Tensor::from_data(&counts[LAGS..], options),
        }
    }

    fn rmse(&self, predictions: Tensor<1>) -> f64 {
        (predictions - self.d.clone()).square().mean().sqrt().into_scalar()
    }
}

fn main() -> Result<()> {
    let count = |line: &str| Ok(line.split_once(',').context("a line has no comma")?.1.parse()?);
    let counts: Vec<f64> =
        include_str!("data/sunspots.csv").lines().skip(1).map(count).collect::<Result<_>>()?;
    let training = Years::of(&counts[..TRAINING_YEARS]);
    let test = Years::of(&counts[TRAINING_YEARS - LAGS..]);

    let additive = FwfConfig::new(LAGS, 4).with_linear(true);
    let mixed = additive.clone().with_mixed_modes(Some(4));
    let additive = additive.train(training.x.clone(), training.d.clone())?;
    let mixed = mixed.train(training.x.clone(), training.d.clone())?;
    let linear = least_squares(&training)?;

    println!("Yearly sunspots, one year ahead from {LAGS} lags\n");
    println!("{:<18}{:>12}{:>12}", "Model", "Train RMSE", "Test RMSE");
    let report = |name: &str, predict: &dyn Fn(Tensor<2>) -> Result<Tensor<1>>| -> Result<()> {
        let rmse = |years: &Years| anyhow::Ok(years.rmse(predict(years.x.clone())?));
        println!("{name:<18}{:>12.2}{:>12.2}", rmse(&training)?, rmse(&test)?);
        Ok(())
    };
    report("Persistence", &|x| Ok(x.narrow(1, 0, 1).squeeze_dim(1)))?;
    report("Linear", &|x| Ok(with_intercept(x).matmul(linear.clone()).squeeze_dim(1)))?;
    report("Additive filter", &|x| Ok(additive.forward(x)?))?;
    report("Mixed filter", &|x| Ok(mixed.forward(x)?))
}

/// Fits the linear model. Returns one column that holds the intercept and then the slopes.
fn least_squares(years: &Years) -> Result<Tensor<2>> {
    let mut moments = Moments::new(LAGS + 1)?;
    moments.add(with_intercept(years.x.clone()), years.d.clone())?;
    let weights = TensorData::new(moments.solve(0.0)?, [LAGS + 1, 1]);
    Ok(Tensor::from_data(weights, (&years.x.device(), DType::F64)))
}

fn with_intercept(x: Tensor<2>) -> Tensor<2> {
    Tensor::cat(vec![x.clone().narrow(1, 0, 1).ones_like(), x], 1)
}
