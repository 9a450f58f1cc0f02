//! Least squares for the weights and the linear path, with everything else held fixed.

use burn::{
    module::{Module, Param},
    tensor::{DType, Tensor, TensorData},
};

use super::{Fwf, LinearPath, MemoryState, Sequences, expect_shape, zeros_like};
use crate::{
    FwfError, Moments,
    device::{batch_rows, widest_dtype},
    error::require,
    moments::{check_finite, check_targets},
};

/// The squares of a mode's features sum to nearly 1 close to its centre, and to nearly 0 far from
/// it. If the mean of that sum over the rows is below this, the mode reaches almost none of them.
const LEAST_REACH: f64 = 1e-3;

impl Fwf {
    /// Computes the features of `[rows, lags]`. The prediction is linear in them.
    ///
    /// Column `mode · order + k` is `φ_k`. The linear path's columns and a column of ones follow,
    /// if there is one. With memory, every column has passed through the output bank.
    pub fn features(&self, x: Tensor<2>) -> Result<Tensor<2>, FwfError> {
        self.check_rows(&x)?;
        let ([rows, _], dtype, working) = (x.dims(), x.dtype(), self.working_dtype());
        if rows == 0 {
            return Ok(zeros_like(&x, [0, self.feature_count()]));
        }
        let (lags, state) = (x.cast(working).transpose(), &mut MemoryState::default());
        Ok(self
            .layers(working)
            .features(lags, &Sequences::one(rows), state)
            .cast(dtype)
            .transpose())
    }

    /// The correlations of the features of `x` with each other and with the targets `d`, in f64.
    pub fn moments(&self, x: Tensor<2>, d: Tensor<1>) -> Result<Moments, FwfError> {
        self.expect_one_output("fit_outputs")?;
        self.moments_of_output(x, d, 0)
    }

    /// Sets the weights and the linear path to the least-squares solution, all else held fixed.
    pub fn fit(self, x: Tensor<2>, d: Tensor<1>) -> Result<Self, FwfError> {
        self.fit_ridge(x, d, 0.0)
    }

    /// Like [`fit`](Self::fit), but minimises the mean squared error plus `penalty` times the sum
    /// of the squared weights and slopes. The intercept is not penalised.
    pub fn fit_ridge(self, x: Tensor<2>, d: Tensor<1>, penalty: f64) -> Result<Self, FwfError> {
        check_penalty(penalty)?;
        let moments = self.moments(x, d)?;
        self.solve_ridge(&moments, penalty)
    }

    /// Does a [`fit_ridge`](Self::fit_ridge) for each column of `d`, which is `[rows, outputs]`.
    pub fn fit_outputs(self, x: Tensor<2>, d: Tensor<2>, penalty: f64) -> Result<Self, FwfError> {
        check_penalty(penalty)?;
        expect_shape("the table of targets", &d.dims(), &[x.dims()[0], self.outputs()])?;
        if x.dims()[0] == 0 {
            return Err(FwfError::NoRows);
        }
        let solve = |(output, targets): (usize, Tensor<2>)| {
            self.readout(
                &self.moments_of_output(x.clone(), targets.squeeze_dim(1), output)?,
                penalty,
            )
        };
        let readouts = d.iter_dim(1).enumerate().map(solve).collect::<Result<Vec<_>, _>>()?;
        Ok(self.with_readouts(&readouts))
    }

    /// Like [`fit`](Self::fit), but takes sums that were gathered or merged beforehand.
    pub fn solve(self, moments: &Moments) -> Result<Self, FwfError> {
        self.solve_ridge(moments, 0.0)
    }

    /// Like [`fit_ridge`](Self::fit_ridge), but takes sums that were gathered or merged beforehand.
    pub fn solve_ridge(self, moments: &Moments, penalty: f64) -> Result<Self, FwfError> {
        check_penalty(penalty)?;
        self.expect_one_output("fit_outputs")?;
        moments.expect_features(self.feature_count())?;
        moments.expect_basis(self.parameters()?.basis(), self.weights.dtype())?;
        let readout = self.readout(moments, penalty)?;
        Ok(self.with_readouts(&[readout]))
    }

    fn feature_count(&self) -> usize {
        self.dimensions().readout_size() / self.outputs()
    }

    fn moments_of_output(
        &self,
        x: Tensor<2>,
        d: Tensor<1>,
        output: usize,
    ) -> Result<Moments, FwfError> {
        self.check_rows(&x)?;
        check_targets(&x, &d)?;
        let mut moments = Moments::new(self.feature_count())?.of_basis(self.parameters()?.basis());
        let (x, d) = (x.without_autodiff(), d.without_autodiff());
        let ([rows, _], device) = (x.dims(), x.device());
        let dtype =
            if self.working_dtype() == DType::F64 { DType::F64 } else { widest_dtype(&device) };
        let (layers, mut state) = (self.valid().layers(dtype), MemoryState::default());
        let level = layers.banks.as_ref().and_then(|banks| banks.output_levels.clone());

        let batch = batch_rows(&device, self.feature_count(), self.poles());
        for first in (0..rows).step_by(batch) {
            let count = batch.min(rows - first);
            let (x, mut d) = (x.clone().narrow(0, first, count), d.clone().narrow(0, first, count));
            check_finite(x.clone(), first, "lags")?;
            if let Some(level) = &level {
                d = d.to_device(&device).cast(dtype) - level.clone().narrow(0, output, 1);
            }
            let features =
                layers.features(x.cast(dtype).transpose(), &Sequences::one(count), &mut state);
            moments.add(features.transpose(), d)?;
        }
        Ok(moments)
    }

    /// Solves for one output's weights, slopes and intercept.
    fn readout(&self, moments: &Moments, penalty: f64) -> Result<Vec<f64>, FwfError> {
        self.expect_reach(moments)?;
        if penalty == 0.0 {
            return moments.solve(self.rcond);
        }
        let mut penalties = vec![penalty * moments.rows() as f64; self.feature_count()];
        if self.linear.is_some() {
            penalties[self.feature_count() - 1] = 0.0;
        }
        moments.ridge(&penalties)
    }

    /// Refuses rows that lie too far from the modes. Without a linear path, a lag that its mode
    /// does not reach would be silently ignored. If no mixed mode reaches the rows, every lag would
    /// be.
    fn expect_reach(&self, moments: &Moments) -> Result<(), FwfError> {
        if moments.rows() == 0 {
            return Err(FwfError::NoRows);
        }
        let (gram, order) = (moments.gram(), self.order());
        let misses = |&mode: &usize| {
            let squares: f64 = (mode * order..(mode + 1) * order).map(|k| gram[(k, k)]).sum();
            squares < LEAST_REACH * moments.rows() as f64
        };
        let missing: Vec<usize> = (0..self.modes()).filter(misses).collect();
        match missing[..] {
            _ if self.linear.is_some() => Ok(()),
            _ if missing.len() == self.modes() => Err(FwfError::OutOfReach { lag: None }),
            [lag, ..] if self.mixing.is_none() && lag < self.lags() => {
                Err(FwfError::OutOfReach { lag: Some(lag) })
            }
            _ => Ok(()),
        }
    }

    fn with_readouts(mut self, readouts: &[Vec<f64>]) -> Self {
        let (weights, count) = (self.modes() * self.order(), self.feature_count());
        let gathered = |part: std::ops::Range<usize>| -> Vec<f64> {
            readouts.iter().flat_map(|readout| &readout[part.clone()]).copied().collect()
        };
        self.weights = refilled(self.weights, gathered(0..weights));
        self.linear = self.linear.map(|LinearPath { slopes, intercept }| LinearPath {
            slopes: refilled(slopes, gathered(weights..count - 1)),
            intercept: refilled(intercept, gathered(count - 1..count)),
        });
        self
    }
}

fn check_penalty(penalty: f64) -> Result<(), FwfError> {
    require("penalty", penalty, penalty >= 0.0 && penalty.is_finite(), "at least 0 and finite")
}

/// Replaces a parameter's values. The parameter keeps its id, so an optimiser keeps its state.
fn refilled<const D: usize>(parameter: Param<Tensor<D>>, values: Vec<f64>) -> Param<Tensor<D>> {
    parameter.map(|old| {
        Tensor::from_data(TensorData::new(values, old.shape()), (&old.device(), old.dtype()))
            .set_require_grad(old.is_require_grad())
    })
}
