//! The filter itself: a Burn module whose function is made of `burn-scan`'s ops.
//!
//! The same function has to run in several ways: on batches of tensors, on one row at a time, and
//! as the features of a least-squares problem. So it is defined once, as three layers, and
//! everything else is derived from those.
//!
//! - This file has the module [`Fwf`], its forward passes and the checks on their arguments.
//! - `layers.rs` defines the function.
//! - `memory.rs` has the parameters and the states of the two pole banks.
//! - `closed_form.rs` solves for the weights by least squares.
//! - `stepper.rs` runs the layers on one row at a time.
//! - `parameters.rs` copies the parameters into one flat vector, for solvers and files.

mod closed_form;
mod layers;
mod memory;
mod parameters;
mod stepper;

use burn::{
    module::{Module, Param},
    tensor::{Bool, DType, Tensor},
};
use burn_scan::GaussianSeries;

pub(crate) use self::{
    layers::{Layers, one_mode},
    memory::{Complex, Sequences},
    parameters::{Block, Dimensions, Parameters},
    stepper::RowFilter,
};
pub use self::{
    memory::{Levels, Memory, MemoryState, Poles},
    stepper::FwfStepper,
};
use crate::{FwfError, device::has_f64};

/// The Functional Wiener Filter. Build one with [`FwfConfig`](crate::FwfConfig).
///
/// With `u = (x - centre) / width` for each mode, the Gaussian kernel's features are
/// `φ_k = exp(-u²/2) · u^k / √(k!)`, and the classic prediction is
/// `Σ_mode Σ_k weights[mode, k] · φ_k`. With memory, rows are steps in time and each depends on
/// those before it.
#[derive(Module, Debug)]
pub struct Fwf {
    /// The weight of each feature. `[outputs · modes, order]`, with all the modes of one output
    /// together.
    pub weights: Param<Tensor<2>>,
    /// The logarithm of each mode's width, so that training keeps widths positive. `[modes]`.
    pub log_widths: Param<Tensor<1>>,
    /// The centre of each mode. `[modes]`.
    pub centres: Param<Tensor<1>>,
    /// The mixture that each mode sees in place of one lag. `[lags + 2 · poles, modes]`.
    pub mixing: Option<Param<Tensor<2>>>,
    /// The slopes and the intercept, whose output is added to that of the modes.
    pub linear: Option<LinearPath>,
    /// The pole banks before and after the modes.
    pub memory: Option<Memory>,
    /// See [`FwfConfig::rcond`](crate::FwfConfig::rcond).
    pub rcond: f64,
}

/// The part of an [`Fwf`] that does not die away far from the data.
#[derive(Module, Debug)]
pub struct LinearPath {
    /// `[outputs · (lags + 2 · poles)]`, with all the slopes of one output together.
    pub slopes: Param<Tensor<1>>,
    /// `[outputs]`.
    pub intercept: Param<Tensor<1>>,
}

impl Fwf {
    /// Predicts the one output from `[rows, lags]`, without forming the features.
    pub fn forward(&self, x: Tensor<2>) -> Result<Tensor<1>, FwfError> {
        self.expect_one_output("forward_outputs")?;
        Ok(self.forward_outputs(x)?.squeeze_dim(1))
    }

    /// Predicts `[rows, outputs]` from `[rows, lags]`.
    pub fn forward_outputs(&self, x: Tensor<2>) -> Result<Tensor<2>, FwfError> {
        self.check_rows(&x)?;
        match x.dims()[0] {
            0 => Ok(zeros_like(&x, [0, self.outputs()])),
            rows => Ok(self.predict(x, &Sequences::one(rows), &mut MemoryState::default())),
        }
    }

    /// Predicts the one output from `[sequences, rows, lags]`. Memory runs along the rows of each
    /// sequence.
    pub fn forward_sequences(&self, x: Tensor<3>) -> Result<Tensor<2>, FwfError> {
        self.expect_one_output("forward_with_state")?;
        Ok(self.forward_with_state(x, MemoryState::default(), None)?.0.squeeze_dim(2))
    }

    /// Predicts `[sequences, rows, outputs]` from `[sequences, rows, lags]`, starting from `state`,
    /// and returns the state for the next chunk of rows. A sequence that is fed in chunks gets the
    /// same predictions as one that is fed whole.
    ///
    /// `resets` is `[sequences, rows]`. Wherever it is true, both banks start again from zero.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// use burn_fwf::{FwfConfig, MemoryState};
    ///
    /// let filter = FwfConfig::new(3, 4).with_poles(2).with_outputs(Some(5)).init(&Device::flex())?;
    /// let mut state = MemoryState::default();
    /// for chunk in Tensor::<3>::ones([8, 1000, 3], &Device::flex()).split(250, 1) {
    ///     let y;
    ///     (y, state) = filter.forward_with_state(chunk, state, None)?;
    ///     assert_eq!(y.dims(), [8, 250, 5]);
    /// }
    /// # Ok::<(), burn_fwf::FwfError>(())
    /// ```
    pub fn forward_with_state(
        &self,
        x: Tensor<3>,
        mut state: MemoryState,
        resets: Option<Tensor<2, Bool>>,
    ) -> Result<(Tensor<3>, MemoryState), FwfError> {
        self.check_rows(&x)?;
        let ([count, rows, _], outputs) = (x.dims(), self.outputs());
        state.check(self, count)?;
        if let Some(resets) = &resets {
            expect_shape("the reset mask", &resets.dims(), &[count, rows])?;
            self.expect_device(resets.device())?;
        }
        if count * rows == 0 {
            return Ok((zeros_like(&x, [count, rows, outputs]), state));
        }
        let sequences = Sequences { count, rows, resets: resets.map(Tensor::unsqueeze) };
        let y = self.predict(x.flatten(0, 1), &sequences, &mut state);
        Ok((y.reshape([count, rows, outputs]), state))
    }

    /// The number of values in each row.
    pub fn lags(&self) -> usize {
        match (&self.memory, &self.mixing, &self.linear) {
            (Some(memory), ..) => memory.taps.dims()[0],
            (None, Some(mixing), _) => mixing.dims()[0],
            (None, None, Some(linear)) => linear.slopes.dims()[0] / self.outputs(),
            (None, None, None) => self.modes(),
        }
    }

    /// The number of features in each mode.
    pub fn order(&self) -> usize {
        self.weights.dims()[1]
    }

    /// The number of modes, which all outputs share. A forecaster's filter may have modes on only
    /// its first lags, or no modes at all.
    pub fn modes(&self) -> usize {
        self.centres.dims()[0]
    }

    /// The number of predictions for each row.
    pub fn outputs(&self) -> usize {
        match &self.linear {
            Some(linear) => linear.intercept.dims()[0],
            None => self.weights.dims()[0] / self.modes(),
        }
    }

    /// The number of poles in each bank.
    pub fn poles(&self) -> usize {
        self.memory.as_ref().map_or(0, |memory| memory.taps.dims()[1])
    }

    /// Predicts `[rows, outputs]`. The rows must have been checked, and there must be at least one.
    fn predict(&self, x: Tensor<2>, sequences: &Sequences, state: &mut MemoryState) -> Tensor<2> {
        // The Gaussian series moves to a wider dtype by itself where it needs one. The banks do
        // not, so with memory the rows are cast here.
        let dtype = x.dtype();
        let working = if self.memory.is_some() { self.working_dtype() } else { dtype };
        self.layers(working).predict(x.cast(working), sequences, state).cast(dtype)
    }

    fn working_dtype(&self) -> DType {
        let needs_f64 = self.order() > GaussianSeries::MAX_F32_ORDER;
        if needs_f64 || self.weights.dtype() == DType::F64 { DType::F64 } else { DType::F32 }
    }

    fn expect_one_output(&self, instead: &'static str) -> Result<(), FwfError> {
        match self.outputs() {
            1 => Ok(()),
            outputs => Err(FwfError::SeveralOutputs { outputs, instead }),
        }
    }

    fn expect_device(&self, found: burn::tensor::Device) -> Result<(), FwfError> {
        let expected = self.weights.device();
        if found == expected {
            return Ok(());
        }
        Err(FwfError::Device { expected: format!("{expected:?}"), found: format!("{found:?}") })
    }

    fn check_rows<const D: usize>(&self, x: &Tensor<D>) -> Result<(), FwfError> {
        if x.dims()[D - 1] != self.lags() {
            return Err(FwfError::Columns { expected: self.lags(), found: x.dims()[D - 1] });
        }
        if x.dtype() != self.weights.dtype() {
            return Err(FwfError::DType { expected: self.weights.dtype(), found: x.dtype() });
        }
        self.expect_device(x.device())?;
        if self.working_dtype() == DType::F64 && !has_f64(&x.device()) {
            return Err(FwfError::NeedsF64 { most_order: GaussianSeries::MAX_F32_ORDER });
        }
        Ok(())
    }
}

fn expect_shape(what: &'static str, found: &[usize], expected: &[usize]) -> Result<(), FwfError> {
    if found == expected {
        return Ok(());
    }
    Err(FwfError::Shape { what, expected: expected.to_vec(), found: found.to_vec() })
}

/// Makes the result for an input with no rows. That case is handled apart, because Burn's `reshape`
/// takes a size of 0 to mean the old size.
fn zeros_like<const D: usize, const E: usize>(x: &Tensor<D>, shape: [usize; E]) -> Tensor<E> {
    Tensor::zeros(shape, (&x.device(), x.dtype()))
}
