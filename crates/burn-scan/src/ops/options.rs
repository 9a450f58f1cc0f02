//! The axis and the options that every scan takes.

use burn::tensor::{AsIndex, Bool, Tensor};
use burn_scan_core::Program;

use crate::{
    TensorTuple,
    backend::direct::{DirectCall, ResultTensors},
    erased::Erased,
    tuple::flatten,
};

/// The axis of a scan, and its options. A bare axis converts into one.
///
/// ```
/// # use burn::tensor::{Bool, Device, Tensor};
/// use burn_scan::{Scan, cumsum};
///
/// let device = Device::flex();
/// let x = Tensor::<1>::from_floats([1.0, 2.0, 4.0, 8.0], &device);
/// let start = Tensor::<1>::from_floats([100.0], &device);
/// let new_sequence = Tensor::<1, Bool>::from_data([false, false, true, false], &device);
///
/// let y = cumsum(x, Scan::along(0).initial(start).resets(new_sequence));
/// assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [101.0, 103.0, 4.0, 12.0]);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan {
    pub(crate) axis: isize,
    pub(crate) reverse: bool,
    pub(crate) exclusive: bool,
    pub(crate) initial: Vec<Erased>,
    pub(crate) resets: Option<Erased>,
}

impl Scan {
    /// A scan along `axis`. A negative axis counts from the end.
    pub fn along(axis: impl AsIndex) -> Self {
        Self {
            axis: axis.as_index(),
            reverse: false,
            exclusive: false,
            initial: Vec::new(),
            resets: None,
        }
    }

    /// Scans from the last element to the first.
    pub fn reverse(self) -> Self {
        Self { reverse: true, ..self }
    }

    /// Makes the scan exclusive: each output comes from the state before its element, and so leaves
    /// that element out.
    pub fn exclusive(self) -> Self {
        Self { exclusive: true, ..self }
    }

    /// Sets the state before the first element.
    ///
    /// `state` is a tensor, or a tuple or array of tensors if the state has several numbers. Each
    /// tensor has size 1 on the axis, broadcasts along the other axes, and gets a gradient.
    pub fn initial(self, state: impl TensorTuple) -> Self {
        Self { initial: flatten(state), ..self }
    }

    /// Restarts the scan at each element where `mask` is true.
    ///
    /// Mark the first element of each segment, or its last element if the scan is reversed. The
    /// scan restarts from the identity, and not from [`initial`](Self::initial). Nothing crosses a
    /// reset, not even NaN. The mask broadcasts.
    pub fn resets<const D: usize>(self, mask: Tensor<D, Bool>) -> Self {
        Self { resets: Some(mask.into_dispatch()), ..self }
    }
}

impl Scan {
    /// Runs a small scan by the shortcut that skips validation, or returns `None` if the shortcut
    /// does not apply. `parts` is the number of tensors in the op's initial state.
    pub(super) fn try_directly(
        &self,
        program: &Program,
        inputs: &[Erased],
        parts: usize,
        returns_state: bool,
    ) -> Option<ResultTensors> {
        let Self { axis, reverse, exclusive, ref initial, resets: None } = *self else {
            return None;
        };
        let call = DirectCall {
            program,
            inputs,
            initial,
            axis,
            reverse,
            exclusive,
            reduces: false,
            returns_state,
        };
        [0, parts].contains(&initial.len()).then(|| call.try_run())?
    }
}

impl<I: AsIndex> From<I> for Scan {
    fn from(axis: I) -> Self {
        Self::along(axis)
    }
}
