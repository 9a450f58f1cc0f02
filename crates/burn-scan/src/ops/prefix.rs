//! Scans of one tensor.

use std::slice::from_ref;

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Int, Tensor, kind::Numeric},
};
use burn_scan_core::builtin;

use super::{
    check::Check,
    request::{LastState, Request, erase, run_scan},
};
use crate::{
    Scan,
    backend::direct::ResultTensors,
    call::{F32_INTEGERS, GradientRule},
    dtype::stored_as,
    erased::{Erased, ErasedOps, index_dtype},
    tuple::rebuild,
};

/// `y[t] = y[t-1] + x[t]`, for floats and integers.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let x = Tensor::<1>::from_floats([1.0, 2.0, 4.0], &Device::flex());
/// let y = burn_scan::cumsum(x, 0);
/// assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [1.0, 3.0, 7.0]);
/// ```
#[track_caller]
pub fn cumsum<const D: usize, K: Numeric>(x: Tensor<D, K>, along: impl Into<Scan>) -> Tensor<D, K> {
    rebuild(PrefixOp::Sum.run("cumsum", x.into_dispatch(), along.into(), LastState::Dropped))
}

/// `y[t] = y[t-1] · x[t]`, for floats and integers. The gradient never divides, so it is exact at
/// zeros.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let x = Tensor::<1>::from_floats([1.0, 2.0, 4.0], &Device::flex());
/// let y = burn_scan::cumprod(x, 0);
/// assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [1.0, 2.0, 8.0]);
/// ```
#[track_caller]
pub fn cumprod<const D: usize, K: Numeric>(
    x: Tensor<D, K>,
    along: impl Into<Scan>,
) -> Tensor<D, K> {
    rebuild(PrefixOp::Product.run("cumprod", x.into_dispatch(), along.into(), LastState::Dropped))
}

/// `y[t] = max(y[t-1], x[t])`, for floats and integers.
///
/// NaN propagates. The gradient of each output goes to the first NaN so far if there is one.
/// Otherwise it goes to the maximum, and to the latest element if several tie.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let x = Tensor::<1>::from_floats([2.0, 7.0, 1.0], &Device::flex());
/// let y = burn_scan::cummax(x, 0);
/// assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [2.0, 7.0, 7.0]);
/// ```
#[track_caller]
pub fn cummax<const D: usize, K: Numeric>(x: Tensor<D, K>, along: impl Into<Scan>) -> Tensor<D, K> {
    rebuild(PrefixOp::Max.run("cummax", x.into_dispatch(), along.into(), LastState::Dropped))
}

/// Returns the result of [`cummax`] and the position in `x` of each maximum. The position is -1
/// where the output is the initial state or the identity.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let x = Tensor::<1>::from_floats([4.0, 4.0, 2.0, 6.0], &Device::flex());
/// let (_, at) = burn_scan::cummax_with_indices(x, 0);
/// assert_eq!(at.try_into_vec_as::<i64>().unwrap(), [0, 1, 1, 3]);
/// ```
#[track_caller]
pub fn cummax_with_indices<const D: usize, K: Numeric>(
    x: Tensor<D, K>,
    along: impl Into<Scan>,
) -> (Tensor<D, K>, Tensor<D, Int>) {
    rebuild(PrefixOp::IndexedMax.run(
        "cummax_with_indices",
        x.into_dispatch(),
        along.into(),
        LastState::Dropped,
    ))
}

/// `y[t] = min(y[t-1], x[t])`. NaN and ties are treated as they are in [`cummax`].
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let x = Tensor::<1>::from_floats([2.0, 7.0, 1.0], &Device::flex());
/// let y = burn_scan::cummin(x, 0);
/// assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [2.0, 2.0, 1.0]);
/// ```
#[track_caller]
pub fn cummin<const D: usize, K: Numeric>(x: Tensor<D, K>, along: impl Into<Scan>) -> Tensor<D, K> {
    rebuild(PrefixOp::Min.run("cummin", x.into_dispatch(), along.into(), LastState::Dropped))
}

/// Returns the result of [`cummin`] and the position in `x` of each minimum. Positions work as they
/// do in [`cummax_with_indices`].
#[track_caller]
pub fn cummin_with_indices<const D: usize, K: Numeric>(
    x: Tensor<D, K>,
    along: impl Into<Scan>,
) -> (Tensor<D, K>, Tensor<D, Int>) {
    rebuild(PrefixOp::IndexedMin.run(
        "cummin_with_indices",
        x.into_dispatch(),
        along.into(),
        LastState::Dropped,
    ))
}

/// `y[t] = ln(exp(y[t-1]) + exp(x[t]))`, without overflow. An input of `-inf` gets gradient 0.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let x = Tensor::<1>::from_floats([f32::NEG_INFINITY, 0.0, 0.0], &Device::flex());
/// let y = burn_scan::logcumsumexp(x, 0);
/// assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [f32::NEG_INFINITY, 0.0, 2f32.ln()]);
/// ```
#[track_caller]
pub fn logcumsumexp<const D: usize>(x: Tensor<D>, along: impl Into<Scan>) -> Tensor<D> {
    rebuild(PrefixOp::LogSumExp.run(
        "logcumsumexp",
        x.into_dispatch(),
        along.into(),
        LastState::Dropped,
    ))
}

/// Returns the result of [`cumsum`] and its last state. Pass that state to [`Scan::initial`] to
/// continue the sequence in another call.
///
/// The state has size 1 on the axis, and is f32 when the values are half precision. It includes the
/// last element even if the scan is exclusive, and is the initial state if the axis is empty.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// use burn_scan::{Scan, cumsum_with_state};
///
/// let x = Tensor::<1>::from_floats([1.0, 2.0], &Device::flex());
/// let (_, state) = cumsum_with_state(x.clone(), 0);
/// let (y, _) = cumsum_with_state(x, Scan::along(0).initial(state));
/// assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [4.0, 6.0]);
/// ```
#[track_caller]
pub fn cumsum_with_state<const D: usize, K: Numeric>(
    x: Tensor<D, K>,
    along: impl Into<Scan>,
) -> (Tensor<D, K>, Tensor<D, K>) {
    rebuild(PrefixOp::Sum.run(
        "cumsum_with_state",
        x.into_dispatch(),
        along.into(),
        LastState::Returned,
    ))
}

/// Returns the result of [`cumprod`] and its last state. [`cumsum_with_state`] describes the state.
#[track_caller]
pub fn cumprod_with_state<const D: usize, K: Numeric>(
    x: Tensor<D, K>,
    along: impl Into<Scan>,
) -> (Tensor<D, K>, Tensor<D, K>) {
    rebuild(PrefixOp::Product.run(
        "cumprod_with_state",
        x.into_dispatch(),
        along.into(),
        LastState::Returned,
    ))
}

/// Returns the result of [`cummax`] and its last state. [`cumsum_with_state`] describes the state.
#[track_caller]
pub fn cummax_with_state<const D: usize, K: Numeric>(
    x: Tensor<D, K>,
    along: impl Into<Scan>,
) -> (Tensor<D, K>, Tensor<D, K>) {
    rebuild(PrefixOp::Max.run(
        "cummax_with_state",
        x.into_dispatch(),
        along.into(),
        LastState::Returned,
    ))
}

/// Returns the result of [`cummin`] and its last state. [`cumsum_with_state`] describes the state.
#[track_caller]
pub fn cummin_with_state<const D: usize, K: Numeric>(
    x: Tensor<D, K>,
    along: impl Into<Scan>,
) -> (Tensor<D, K>, Tensor<D, K>) {
    rebuild(PrefixOp::Min.run(
        "cummin_with_state",
        x.into_dispatch(),
        along.into(),
        LastState::Returned,
    ))
}

/// Returns the result of [`logcumsumexp`] and its last state. [`cumsum_with_state`] describes the
/// state.
#[track_caller]
pub fn logcumsumexp_with_state<const D: usize>(
    x: Tensor<D>,
    along: impl Into<Scan>,
) -> (Tensor<D>, Tensor<D>) {
    const NAME: &str = "logcumsumexp_with_state";
    let scan = along.into();
    let along = Scan::along(scan.axis);
    let results = PrefixOp::LogSumExp.run(NAME, x.into_dispatch(), scan, LastState::Returned);
    let (y, parts): (_, [Tensor<D>; 2]) = rebuild(results);
    // The kernel's state has two numbers, but `initial` takes one. Scanning the state as a single
    // element gives that one number as its output.
    let program = builtin::log_sum_exp();
    (y, rebuild(run_scan(Check(NAME), program, erase(parts), along, (0, LastState::Dropped))))
}

/// Selects a built-in operator at run time, so that the code for all of them is compiled once, in
/// this crate.
#[derive(Clone, Copy, PartialEq)]
enum PrefixOp {
    Sum,
    Product,
    Max,
    IndexedMax,
    Min,
    IndexedMin,
    LogSumExp,
}

impl PrefixOp {
    #[track_caller]
    fn run(self, name: &'static str, x: Erased, scan: Scan, state: LastState) -> ResultTensors {
        Check(name).numeric(&x);
        let (dtype, stored) = (x.dtype(), stored_as(x.dtype()));
        let program = match self {
            Self::Sum => builtin::sum(stored),
            Self::Product => builtin::product(stored),
            Self::Max => builtin::max(stored),
            Self::IndexedMax => builtin::indexed_max(stored),
            Self::Min => builtin::min(stored),
            Self::IndexedMin => builtin::indexed_min(stored),
            Self::LogSumExp => builtin::log_sum_exp(),
        };
        let is_indexed = matches!(self, Self::IndexedMax | Self::IndexedMin);
        if !is_indexed
            && let Some(results) =
                scan.try_directly(&program, from_ref(&x), 1, state == LastState::Returned)
        {
            return results;
        }

        let longest = || x.shape().iter().copied().max().unwrap_or(0);
        let indices = is_indexed.then(|| index_dtype(&x, longest()));
        let short_of_digits = indices.is_some()
            && longest() > F32_INTEGERS
            && dtype.is_float()
            && x.widest_float() == DType::F32;
        let mut request = Request::new(Check(name), program, vec![x], scan, 1);
        if short_of_digits && request.call.length() > F32_INTEGERS {
            Check(name).fail(format_args!(
                "the axis has {} elements, but this device counts in f32, to {F32_INTEGERS}",
                request.call.length(),
            ));
        }
        if let Some(dtype) = indices {
            (request.call.positions, request.call.outputs[1]) = (true, dtype);
        }
        if self == Self::Sum {
            request.call.gradient = GradientRule::Additive;
        }
        request.returning(state).run().into()
    }
}
