//! Seeded series, and a small fitted model of each kind.

use std::{f64::consts::TAU, ops::Range, sync::LazyLock};

use burn_fwf::{Aim, Fit, Forecaster, Kind, Prediction, Series, Strategy, Transform};
use jiff::{
    SignedDuration,
    civil::{DateTime, date},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;

pub fn noise(count: usize, deviation: f64, seed: u64) -> Vec<f64> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| deviation * random.sample::<f64, _>(StandardNormal)).collect()
}

/// `next` gets the row and the values so far, which begin with two zeros.
pub fn recursion(count: usize, next: impl Fn(usize, &[f64]) -> f64) -> Vec<f64> {
    let mut values = vec![0.0; 2];
    (2..count).for_each(|t| values.push(next(t, &values)));
    values
}

#[derive(Clone)]
pub struct Table {
    pub target: Vec<f64>,
    pub input: Option<Vec<f64>>,
    pub times: Option<Vec<DateTime>>,
}

impl Table {
    pub fn of(target: Vec<f64>) -> Self {
        Self { target, input: None, times: None }
    }

    pub fn henon(count: usize) -> Self {
        Self::of(recursion(count, |t, y| 1.0 - 1.4 * y[t - 1].powi(2) + 0.3 * y[t - 2]))
    }

    /// A resonant AR(2) process around a mean of 10.
    pub fn linear(count: usize) -> Self {
        let shocks = noise(count, 1.0, 1);
        let values = recursion(count, |t, y| 1.3 * y[t - 1] - 0.6 * y[t - 2] + shocks[t]);
        Self::of(values.into_iter().map(|value| value + 10.0).collect())
    }

    /// A slow filter, a saturation and a resonance, with noise of 0.01 on the output.
    pub fn wiener_hammerstein(count: usize) -> Self {
        let (input, errors) = (noise(count, 1.0, 2), noise(count, 0.01, 3));
        let inner = recursion(count, |t, z| 0.8 * z[t - 1] + 0.6 * input[t]);
        let output =
            recursion(count, |t, y| 1.2 * y[t - 1] - 0.5 * y[t - 2] + 0.5 * inner[t].tanh());
        let target = output.iter().zip(errors).map(|(value, error)| value + error).collect();
        Self { target, input: Some(input), times: None }
    }

    /// Four rows a day. The input matters only at noon, and Sundays are lower.
    pub fn demand(count: usize) -> Self {
        let start = date(2024, 1, 1).at(0, 0, 0, 0);
        let times: Vec<_> =
            (0..count).map(|t| start + SignedDuration::from_hours(6 * t as i64)).collect();
        let (input, errors) = (noise(count, 1.0, 4), noise(count, 0.1, 5));
        let value = |t: usize| {
            let (noon, sunday) = (f64::from(t % 4 == 2), f64::from(t / 4 % 7 == 6));
            50.0 + 5.0 * (TAU * t as f64 / 4.0).sin() + noon * 2.0 * input[t] - 3.0 * sunday
                + errors[t]
        };
        Self { target: (0..count).map(value).collect(), input: Some(input), times: Some(times) }
    }

    /// A line and a season of 12 rows under noise of 0.3.
    pub fn seasonal(count: usize) -> Self {
        let value =
            |(t, error): (usize, f64)| 0.05 * t as f64 + 3.0 * f64::from(t % 12 < 3) + error;
        Self::of(noise(count, 0.3, 6).into_iter().enumerate().map(value).collect())
    }

    /// A function of a rising, wandering level with a season of 12 rows.
    pub fn compounding(count: usize, function: fn(f64) -> f64) -> Self {
        let (steps, errors) = (noise(count, 0.02, 7), noise(count, 0.02, 8));
        let level = recursion(count, |t, level| level[t - 1] + 0.01 + steps[t]);
        let value = |t: usize| level[t] + 0.3 * f64::from(t % 12 < 3) + errors[t];
        Self::of((0..count).map(value).map(function).collect())
    }

    pub fn without_targets(mut self, rows: impl IntoIterator<Item = usize>) -> Self {
        rows.into_iter().for_each(|row| self.target[row] = f64::NAN);
        self
    }

    pub fn rows(&self, rows: Range<usize>) -> Series {
        let series = Series::new(&self.target[rows.clone()]).starting_at(rows.start as i64);
        let series =
            self.input.iter().fold(series, |series, u| series.with_input("u", &u[rows.clone()]));
        self.times.iter().fold(series, |series, times| series.with_times(&times[rows.clone()]))
    }

    pub fn all(&self) -> Series {
        self.rows(0..self.target.len())
    }

    /// The root mean squared error of predictions that begin at row `first`.
    pub fn rmse(&self, first: usize, predictions: &[Prediction]) -> f64 {
        let errors =
            predictions.iter().zip(&self.target[first..]).map(|(p, y)| (p.value - y).powi(2));
        (errors.sum::<f64>() / predictions.len() as f64).sqrt()
    }
}

/// Sixty rows of faint noise, of which the last twelve grow by half each.
pub fn late_surge(seed: u64) -> Series {
    let surge = |t: usize| if t < 48 { 0.0 } else { 1.5f64.powi(t as i32 - 47) };
    Series::new(Vec::from_iter(noise(60, 0.01, seed).iter().enumerate().map(|(t, y)| y + surge(t))))
}

/// A model of the first [`FITTED`] of a table's [`ROWS`].
pub struct Example {
    pub name: &'static str,
    pub table: Table,
    pub model: Forecaster,
}

pub const FITTED: usize = 400;
pub const ROWS: usize = 500;

pub static EXAMPLES: LazyLock<Vec<Example>> = LazyLock::new(|| {
    let (driven, simulation) =
        (Table::wiener_hammerstein(ROWS), || Fit::new().aim(Aim::Simulation));
    let fits = [
        ("linear", Table::linear(ROWS), Fit::new().kind(Kind::Linear).lags(2)),
        ("additive", Table::henon(ROWS), Fit::new().kind(Kind::Additive).lags(2)),
        ("mixed", driven.clone(), Fit::new().kind(Kind::Mixed).lags(3)),
        ("memory", driven.clone(), simulation().memory(1)),
        ("free-run", driven, simulation().kind(Kind::Mixed).lags(2)),
        ("seasonal", Table::seasonal(ROWS), Fit::new().kind(Kind::Linear).horizon(3)),
        ("per-horizon", Table::henon(ROWS), Fit::new().kind(Kind::Linear).horizon(4)),
        ("time-of-day", Table::demand(ROWS), Fit::new().lags(1)),
        ("smoothed", Table::compounding(ROWS, f64::exp), Fit::new().cap(1e6)),
        ("rooted", Table::compounding(ROWS, |value| (1.0 + value).powi(2)), Fit::new()),
    ];
    let fitted = |(name, table, fit): (_, Table, Fit)| Example {
        name,
        model: fit.run(&[table.rows(0..FITTED)]).unwrap(),
        table,
    };
    fits.into_iter().map(fitted).collect()
});

pub fn example(name: &str) -> &'static Example {
    EXAMPLES.iter().find(|example| example.name == name).unwrap()
}

#[test]
fn the_examples_are_of_the_kinds_that_they_are_named_for() {
    let choices = |name| example(name).model.report().choices.iter();
    assert!(choices("memory").all(|choice| choice.poles == 1));
    assert!(choices("mixed").all(|choice| choice.modes > 0));
    assert!(choices("seasonal").any(|choice| choice.lags >= 12));
    assert!(choices("per-horizon").any(|choice| choice.strategy == Strategy::PerHorizon));
    assert!(choices("time-of-day").any(|choice| choice.strategy == Strategy::PerTimeOfDay));
    assert!(choices("smoothed").any(|choice| choice.smoothing.is_some_and(|own| own.period == 12)));
    assert!(matches!(example("smoothed").model.report().transform, Transform::Log { .. }));
    assert_eq!(example("rooted").model.report().transform, Transform::Root);
}

pub fn values(predictions: &[Prediction]) -> Vec<f64> {
    predictions.iter().map(|prediction| prediction.value).collect()
}

pub fn bits(predictions: &[Prediction]) -> Vec<u64> {
    values(predictions).into_iter().map(f64::to_bits).collect()
}

/// Asserts that two lists agree within the tolerance. NaN matches only NaN.
#[track_caller]
pub fn assert_within(found: &[f64], expected: &[f64], tolerance: f64, name: &str) {
    assert_eq!(found.len(), expected.len(), "{name}");
    for (row, (p, q)) in found.iter().zip(expected).enumerate() {
        assert!(
            (p - q).abs() <= tolerance || p.is_nan() && q.is_nan(),
            "{name}, row {row}: {p} is not {q}"
        );
    }
}
