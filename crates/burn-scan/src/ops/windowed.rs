//! The windowed sum of cumulative products.

use std::ops::Range;

use burn::{
    backend::{Dispatch, TensorMetadata},
    tensor::{AsIndex, Tensor},
};

use super::{check::Check, request::erase};
use crate::{
    backend::{ScanOps, Tensors},
    call::WindowCall,
    erased::{Erased, ErasedOps, cat},
    kernels::{Kernels, any_in_graph},
    portable,
    shape::{broadcast, resized},
    tuning::Tuning,
};

/// The axis of a [`windowed_cumprod_sum`], and its options. A bare axis converts into one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Window {
    axis: isize,
    length: Option<usize>,
    weights: Option<Erased>,
}

impl Window {
    /// Windows that run to the end of `axis`. A negative axis counts from the end.
    pub fn along(axis: impl AsIndex) -> Self {
        Self { axis: axis.as_index(), length: None, weights: None }
    }

    /// Limits each window to this many terms, at least one.
    pub fn length(self, length: usize) -> Self {
        Self { length: Some(length), ..self }
    }

    /// Multiplies each term of a window by a weight. The weights' size on the axis is the window's
    /// length, and their other axes broadcast.
    pub fn weights<const D: usize>(self, weights: Tensor<D>) -> Self {
        Self { weights: Some(weights.into_dispatch()), ..self }
    }
}

impl<I: AsIndex> From<I> for Window {
    fn from(axis: I) -> Self {
        Self::along(axis)
    }
}

/// Sums the cumulative products in a window that begins at each start `i`. With `n` as the size of
/// `x` on the axis:
///
/// ```text
/// s[i] = Σ_{k=1..K} w[k-1] · Π_{j=i..i+k-1} (x[j]·y[i]),   K = min(length, n - i)
/// ```
///
/// On the axis, `y` and the result have one entry for each start, and there are at most `n` starts.
/// The other axes broadcast. `x`, `y` and the weights all get gradients. Work is
/// `O(starts · length)` and memory is linear.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// use burn_scan::{Window, windowed_cumprod_sum};
///
/// let x = Tensor::<1>::from_floats([1.0, 2.0, 3.0], &Device::flex());
/// let y = Tensor::<1>::from_floats([2.0, 1.0, 0.5], &Device::flex());
/// let whole = windowed_cumprod_sum(x.clone(), y.clone(), 0);
/// assert_eq!(whole.try_into_vec_as::<f32>().unwrap(), [58.0, 8.0, 1.5]);
/// let short = windowed_cumprod_sum(x, y, Window::along(0).length(2));
/// assert_eq!(short.try_into_vec_as::<f32>().unwrap(), [10.0, 8.0, 1.5]);
/// ```
#[track_caller]
pub fn windowed_cumprod_sum<const D: usize>(
    x: Tensor<D>,
    y: Tensor<D>,
    window: impl Into<Window>,
) -> Tensor<D> {
    let Window { axis, length, weights } = window.into();
    let mut operands = Vec::from(erase([x, y]));
    operands.extend(weights);
    Tensor::from_dispatch(run(operands, axis, length))
}

const CHECK: Check = Check("windowed_cumprod_sum");

#[track_caller]
fn run(operands: Vec<Erased>, axis: isize, length: Option<usize>) -> Erased {
    let (call, dtype) = (validate(&operands, axis, length), operands[0].dtype());
    let Some(kernels) = Kernels::of(&operands[0], call.tuning) else {
        return portable::windowed_sum(operands, &call);
    };
    if let Kernels::Gpu(limits) = kernels {
        CHECK.results_fit(limits, &[(call.shape.clone(), dtype)]);
        if any_in_graph(&operands)
            && !limits.fit_windowed_backward(&call, dtype)
            && let Some((split_axis, halves)) = halves(&operands, &call)
        {
            return cat(halves.map(|half| run(half, axis, length)).into(), split_axis);
        }
    }
    Dispatch::windowed_sum(Tensors::of_floats(operands), call).floats.remove(0)
}

/// Splits a call that is too large for a GPU into two. Returns the axis along which the result is
/// split, and the operands for each half. Returns `None` if no split would make the job smaller.
fn halves(operands: &[Erased], call: &WindowCall) -> Option<(usize, [Vec<Erased>; 2])> {
    let can_split =
        |&axis: &usize| call.shape[axis] > if axis == call.axis { call.length } else { 1 };
    let axis = (0..call.shape.num_dims()).find(can_split)?;
    let size = call.shape[axis];
    let half = |range: Range<usize>| {
        let mut half = operands.to_vec();
        if axis == call.axis {
            // The window of the last start reaches beyond the half.
            let reach = range.start..call.elements.min(range.end + call.length - 1);
            half[0] = operands[0].clone().narrow(axis, reach);
            half[1] = operands[1].clone().narrow(axis, range);
        } else {
            for operand in half.iter_mut().filter(|operand| operand.size(axis) == size) {
                *operand = operand.clone().narrow(axis, range.clone());
            }
        }
        half
    };
    Some((axis, [0..size / 2, size / 2..size].map(half)))
}

#[track_caller]
fn validate(operands: &[Erased], axis: isize, length: Option<usize>) -> WindowCall {
    let (check, x) = (CHECK, &operands[0]);
    check.numeric(x);
    let axis = check.axis(axis, &x.shape());
    for (name, operand) in ["`y`", "`weights`"].into_iter().zip(&operands[1..]) {
        check.goes_with(name, operand, &[x.dtype()], x);
    }
    let shapes = || operands.iter().map(|operand| operand.shape().to_vec()).collect::<Vec<_>>();
    let (elements, starts) = (x.size(axis), operands[1].size(axis));
    if starts > elements {
        check.fail(format_args!(
            "`y` has {starts} starts on axis {axis}, but `x` has only {elements} elements; shapes are {:?}",
            shapes(),
        ));
    }
    let Some(rows) = broadcast(operands.iter().map(|operand| resized(&operand.shape(), axis, 1)))
    else {
        check.fail(format_args!("the shapes {:?} do not broadcast off axis {axis}", shapes()));
    };
    check.addressable(x, &resized(&rows, axis, elements));
    let weights = operands.get(2).map(|weights| weights.size(axis));
    let length = match (length, weights) {
        (Some(length), Some(weights)) if length != weights => check.fail(format_args!(
            "the length is {length}, but `weights` has size {weights} on axis {axis}; shapes are {:?}",
            shapes(),
        )),
        (Some(0), _) | (_, Some(0)) if starts > 0 => check.fail("the length is 0, but a window needs a term"),
        _ => length.or(weights).unwrap_or(elements).min(elements),
    };
    WindowCall {
        shape: resized(&rows, axis, starts),
        axis,
        elements,
        length,
        tuning: Tuning::current(),
    }
}
