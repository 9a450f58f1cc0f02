//! Values life annuities with `windowed_cumprod_sum`, when each age at purchase has its own
//! interest rate.
//!
//! An annuity's value is a sum over the years ahead. Each term is the chance of surviving that long
//! times the discount for that many years, and so is a cumulative product. The discount differs
//! from one buyer to the next, which is why a single `cumprod` cannot serve them all.
//!
//! One backward pass gives every annuity's sensitivity to its rate. Newton's method then uses those
//! sensitivities to find the rates that quoted prices imply.

#[path = "support/device.rs"]
mod device;

use burn::prelude::*;
use burn_scan::windowed_cumprod_sum;
use clap::Parser;

const FIRST_AGE: i64 = 60;
const LAST_AGE: i64 = 120;
const AGES_SOLD: usize = 25;

/// Returns, for each age at purchase, the present value of a payment of 1 at the end of every year
/// that the buyer lives through.
fn annuities(survival: Tensor<1>, rates: Tensor<1>) -> Tensor<1> {
    windowed_cumprod_sum(survival, (rates + 1.0).recip(), 0)
}

/// Returns the chance at each age of living one more year, by Gompertz's law with made-up
/// constants.
fn survival(device: &Device) -> Tensor<1> {
    let ages = Tensor::arange(FIRST_AGE..LAST_AGE, device).float();
    (((ages - 88.0) / 10.0).exp() / -10.0).exp()
}

/// Returns the interest rate for each age at purchase. It falls from 5% for the youngest buyers,
/// whose money is invested longest, to 2.6% for the oldest.
fn rates(device: &Device) -> Tensor<1> {
    0.05 - Tensor::arange(0..AGES_SOLD as i64, device).float() * 0.001
}

struct Valuation {
    values: Tensor<1>,
    /// The derivative of each annuity's value with respect to its own rate.
    by_rate: Tensor<1>,
    /// The derivative of the total of all the values with respect to each year's chance of
    /// survival.
    by_survival: Tensor<1>,
}

fn value(survival: Tensor<1>, rates: Tensor<1>) -> Valuation {
    let [survival, rates] = [survival, rates].map(|input| input.autodiff().require_grad());
    let values = annuities(survival.clone(), rates.clone());
    let gradients = values.clone().sum().backward();
    let slope = |input: Tensor<1>| input.grad(&gradients).expect("both inputs are tracked");
    let (by_rate, by_survival) = (slope(rates), slope(survival));
    Valuation { values: values.without_autodiff(), by_rate, by_survival }
}

/// Finds the rates at which the annuities are worth `prices`, by eight steps of Newton's method.
fn implied_rates(survival: Tensor<1>, prices: Tensor<1>) -> Tensor<1> {
    (0..8).fold(prices.zeros_like(), |rates, _| {
        let Valuation { values, by_rate, .. } = value(survival.clone(), rates.clone());
        rates - (values - prices.clone()) / by_rate
    })
}

fn main() -> anyhow::Result<()> {
    let device = device::Flag::parse().device;
    let Valuation { values, by_rate, by_survival } = value(survival(&device), rates(&device));
    let implied = implied_rates(survival(&device), values.clone() * 1.05);

    println!("      age     rate    value  by rate  total by survival  rate at 5% dearer");
    let columns = [rates(&device), values, by_rate, by_survival.narrow(0, 0, AGES_SOLD), implied];
    let table = Tensor::stack::<2>(columns.into(), 1).try_into_vec_as::<f32>()?;
    for (age, [rate, value, by_rate, by_survival, implied]) in
        (FIRST_AGE..).zip(table.as_chunks().0).step_by(4)
    {
        println!("{age:9}{rate:9.4}{value:9.3}{by_rate:9.1}{by_survival:19.1}{implied:19.4}");
    }
    Ok(())
}

#[test]
fn values_and_sensitivities_match_the_sums_by_hand() {
    let tensor = |values: &[f32]| Tensor::<1>::from_data(values, &Device::flex());
    let Valuation { values, by_rate, by_survival } =
        value(tensor(&[0.5, 0.25]), tensor(&[1.0, 0.0]));
    assert_eq!(values.into_data(), TensorData::from([0.25f32 + 0.03125, 0.25]));
    assert_eq!(by_rate.into_data(), TensorData::from([-0.125f32 - 0.03125, -0.25]));
    assert_eq!(by_survival.into_data(), TensorData::from([0.5f32 + 0.0625, 0.125 + 1.0]));
}

#[test]
fn prices_imply_the_rates_that_made_them() {
    let (survival, rates) = (survival(&Device::flex()), rates(&Device::flex()));
    let implied = implied_rates(survival.clone(), annuities(survival, rates.clone()));
    assert!((implied - rates).abs().max().into_scalar::<f32>() < 1e-6);
}
