//! Scores a model's forecasts of rows that it was not fitted on.

use std::time::Instant;

use anyhow::Result;
use burn_fwf::{Fit, Forecaster, Prediction, Series};

use crate::files::Table;

/// Predictions, each paired with its target.
#[derive(Default)]
pub struct Outcomes(Vec<(Prediction, f64)>);

impl Outcomes {
    pub fn new(predictions: &[Prediction], targets: &[f64]) -> Self {
        Self(predictions.iter().copied().zip(targets.iter().copied()).collect())
    }

    /// Steps through the rows from `start` to `end`, and forecasts `horizon` rows ahead from each
    /// one for which `is_origin` is true. The model must have been fitted on the rows before
    /// `start`.
    pub fn rolling(
        model: &Forecaster,
        table: &Table,
        (start, end): (usize, usize),
        horizon: usize,
        is_origin: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let (mut stepper, mut outcomes) = (model.stepper(), Vec::new());
        for origin in start..=end - horizon {
            if is_origin(origin) {
                let mut ahead = stepper.clone();
                for row in origin..origin + horizon {
                    let (inputs, time) = table.inputs_at(row);
                    outcomes.push((ahead.predict(&inputs, time)?, table.target[row]));
                }
            }
            let (inputs, time) = table.inputs_at(origin);
            stepper.predict(&inputs, time)?;
            stepper.observe(table.target[origin])?;
        }
        Ok(Self(outcomes))
    }

    pub fn at_lead(&self, lead: usize) -> Self {
        Self(self.0.iter().copied().filter(|(prediction, _)| prediction.lead == lead).collect())
    }

    fn mean(&self, of: impl Fn(Prediction, f64) -> f64) -> f64 {
        let known = self.0.iter().filter(|(_, target)| !target.is_nan());
        known.clone().map(|&(prediction, target)| of(prediction, target)).sum::<f64>()
            / known.count() as f64
    }

    pub fn rmse(&self) -> f64 {
        self.mean(|prediction, target| (prediction.value - target).powi(2)).sqrt()
    }

    pub fn mse_over_variance(&self) -> f64 {
        let centre = self.mean(|_, target| target);
        self.rmse().powi(2) / self.mean(|_, target| (target - centre).powi(2))
    }

    pub fn percentage_error(&self) -> f64 {
        100.0 * self.mean(|prediction, target| (prediction.value / target - 1.0).abs())
    }

    /// The percentage of targets inside their 90% interval.
    pub fn coverage(&self, model: &Forecaster) -> Result<f64> {
        let band = model.band(0.9)?;
        Ok(100.0
            * self.mean(|prediction, target| {
                let (lower, upper) = band.around(prediction);
                f64::from((lower..=upper).contains(&target))
            }))
    }
}

/// Runs the fit, and returns the model and the seconds that fitting took. It also prints the chosen
/// members and their weights to standard error.
pub fn timed(fit: Fit, series: Series) -> Result<(Forecaster, f64)> {
    let start = Instant::now();
    let model = fit.run(&[series])?;
    let seconds = start.elapsed().as_secs_f64();
    for choice in &model.report().choices {
        eprintln!("    {:3.0}% {choice}", 100.0 * choice.weight);
    }
    Ok((model, seconds))
}
