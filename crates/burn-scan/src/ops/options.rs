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

    /// Makes each output the state before its element.
    pub fn exclusive(self) -> Self {
        Self { exclusive: true, ..self }
    }

    /// Sets the state before the first element: a tensor, or a tuple or array of them for a state
    /// of several numbers. Each has size 1 on the axis, broadcasts elsewhere, and gets a gradient.
    pub fn initial(self, state: impl TensorTuple) -> Self {
        Self { initial: flatten(state), ..self }
    }

    /// Starts again, from the identity and not from `initial`, at each element where `mask` is
    /// true: each segment's first element or, in reverse, its last. The mask broadcasts.
    /// Nothing crosses a reset, not even NaN.
    pub fn resets<const D: usize>(self, mask: Tensor<D, Bool>) -> Self {
        Self { resets: Some(mask.into_dispatch()), ..self }
    }
}

impl Scan {
    /// The results of a small scan with these options, if it needs no validation. `parts` is how many
    /// tensors the op's initial state consists of.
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
