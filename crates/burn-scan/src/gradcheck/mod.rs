//! Compares any Burn function's gradient with central differences.
//!
//! A wrong backward rule gives no error, only wrong numbers. So the checker finds each derivative a
//! second way, from the forward pass alone. `probe` compares the two along one direction, this file
//! chooses the directions, and `report` describes the worst disagreement.

mod probe;
mod report;

use probe::{CHECK, Function, Probe, signed_weights};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
pub use report::GradientReport;

use crate::{
    TensorTuple,
    erased::Erased,
    tuple::{flatten, rebuild},
};

/// The default step. It is small enough that few differences straddle a kink, yet far larger than
/// the rounding error of `f64`.
const STEP: f64 = 6e-6;

/// Checks the gradient of `function` at `inputs` with the default [`GradientCheck`].
///
/// ```
/// use burn::tensor::{Device, Tensor};
/// use burn_scan::{check_gradients, linear_recurrence};
///
/// let a = Tensor::<2>::from_floats([[0.5], [-0.9]], &Device::flex());
/// let b = Tensor::<2>::from_floats([[1.0, 2.0, 3.0], [0.0, -1.0, 4.0]], &Device::flex());
/// check_gradients((a, b), |(a, b)| linear_recurrence(a, b, 1)).unwrap();
/// ```
#[track_caller]
pub fn check_gradients<I: TensorTuple, O: TensorTuple>(
    inputs: I,
    function: impl Fn(I) -> O,
) -> Result<GradientReport, GradientReport> {
    GradientCheck::default().run(inputs, function)
}

/// A gradient check by fourth-order central differences in f64.
///
/// The function takes and returns a tensor or a tuple of tensors. Its float inputs are cast to f64
/// and checked, while Int and Bool inputs are passed through. Its float outputs are weighted by
/// seeded random cotangents, which exposes errors that would cancel in a plain sum.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GradientCheck {
    tolerance: f64,
    step: f64,
    directions: Option<usize>,
    seed: u64,
}

impl Default for GradientCheck {
    fn default() -> Self {
        Self { tolerance: 1e-6, step: STEP, directions: None, seed: 0 }
    }
}

impl GradientCheck {
    /// The largest relative error that passes. The default is `1e-6`.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Sets the step of the differences. For an element whose magnitude is above 1, the step is
    /// multiplied by that magnitude. The default is `6e-6`.
    pub fn step(self, step: f64) -> Self {
        Self { step, ..self }
    }

    /// Checks this many random directions for each input, instead of every element. A direction
    /// takes four evaluations of the function, however large the input is. If one fails, it is
    /// bisected to find an element to blame.
    pub fn random_directions(self, count: usize) -> Self {
        Self { directions: Some(count), ..self }
    }

    /// Seeds the cotangents and directions. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports the worst disagreement, as an error if it exceeds the tolerance.
    ///
    /// # Panics
    ///
    /// If there is nothing to check, or an output is not f64.
    #[track_caller]
    pub fn run<I: TensorTuple, O: TensorTuple>(
        &self,
        inputs: I,
        function: impl Fn(I) -> O,
    ) -> Result<GradientReport, GradientReport> {
        let worst = self.worst(flatten(inputs), &|inputs| flatten(function(rebuild(inputs))));
        if worst.error <= self.tolerance { Ok(worst) } else { Err(worst) }
    }

    #[track_caller]
    fn worst(&self, inputs: Vec<Erased>, function: &Function) -> GradientReport {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let probe = Probe::new(inputs, function, self.step, &mut random);
        let mut reports = Vec::new();
        for input in probe.inputs.iter().flatten() {
            let count = input.values.len();
            let Some(directions) = self.directions else {
                reports.extend((0..count).map(|element| probe.compare(input, element, &[1.0])));
                continue;
            };
            for _ in (0..directions).filter(|_| count > 0) {
                let direction = signed_weights(&mut random, count);
                let mut report = probe.compare(input, 0, &direction);
                if report.error > self.tolerance {
                    let culprit = probe.bisect(input, 0, &direction);
                    report = if culprit.error > self.tolerance { culprit } else { report };
                }
                reports.push(report);
            }
        }
        match reports.into_iter().max_by(|p, q| p.error.total_cmp(&q.error)) {
            Some(worst) => worst,
            None => CHECK.fail("there is no float element, or no direction, to check"),
        }
    }
}
