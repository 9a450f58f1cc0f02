//! Scans of one tensor.

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Int, Tensor, kind::Numeric},
};

use super::{
    check::Check,
    request::{Request, numeric_program},
};
use crate::{
    Scan,
    builtin::{Extremum, IndexedExtremum, LogSumExp, Max, Min, Product, Sum},
    call::{F32_INTEGERS, GradientRule},
    cpu::{Floats, kernel::Program},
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
    rebuild(Prefix::Sum.run(x.into_dispatch(), along.into()))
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
    rebuild(Prefix::Product.run(x.into_dispatch(), along.into()))
}

/// `y[t] = max(y[t-1], x[t])`, for floats and integers.
///
/// NaN propagates. The first NaN takes the gradient, or else the latest of tied elements.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let x = Tensor::<1>::from_floats([2.0, 7.0, 1.0], &Device::flex());
/// let y = burn_scan::cummax(x, 0);
/// assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [2.0, 7.0, 7.0]);
/// ```
#[track_caller]
pub fn cummax<const D: usize, K: Numeric>(x: Tensor<D, K>, along: impl Into<Scan>) -> Tensor<D, K> {
    rebuild(Prefix::Max.run(x.into_dispatch(), along.into()))
}

/// [`cummax`], and the position in `x` of each maximum. That is -1 where the output is the initial
/// state or the identity.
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
    rebuild(Prefix::IndexedMax.run(x.into_dispatch(), along.into()))
}

/// `y[t] = min(y[t-1], x[t])`, with the rules of [`cummax`].
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let x = Tensor::<1>::from_floats([2.0, 7.0, 1.0], &Device::flex());
/// let y = burn_scan::cummin(x, 0);
/// assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [2.0, 2.0, 1.0]);
/// ```
#[track_caller]
pub fn cummin<const D: usize, K: Numeric>(x: Tensor<D, K>, along: impl Into<Scan>) -> Tensor<D, K> {
    rebuild(Prefix::Min.run(x.into_dispatch(), along.into()))
}

/// [`cummin`], and the position in `x` of each minimum, as in [`cummax_with_indices`].
#[track_caller]
pub fn cummin_with_indices<const D: usize, K: Numeric>(
    x: Tensor<D, K>,
    along: impl Into<Scan>,
) -> (Tensor<D, K>, Tensor<D, Int>) {
    rebuild(Prefix::IndexedMin.run(x.into_dispatch(), along.into()))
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
    rebuild(Prefix::LogSumExp.run(x.into_dispatch(), along.into()))
}

/// Names an operator without generics, so that its kernels are compiled once, in this crate.
#[derive(Clone, Copy, PartialEq)]
enum Prefix {
    Sum,
    Product,
    Max,
    IndexedMax,
    Min,
    IndexedMin,
    LogSumExp,
}

impl Prefix {
    #[track_caller]
    fn run(self, x: Erased, scan: Scan) -> Vec<Erased> {
        let dtype = x.dtype();
        let (name, program) = match self {
            Self::Sum => ("cumsum", numeric_program(Sum, dtype)),
            Self::Product => ("cumprod", numeric_program(Product, dtype)),
            Self::Max => ("cummax", numeric_program(Extremum(Max), dtype)),
            Self::IndexedMax => {
                ("cummax_with_indices", numeric_program(IndexedExtremum(Max), dtype))
            }
            Self::Min => ("cummin", numeric_program(Extremum(Min), dtype)),
            Self::IndexedMin => {
                ("cummin_with_indices", numeric_program(IndexedExtremum(Min), dtype))
            }
            Self::LogSumExp => ("logcumsumexp", Program::new(Floats, LogSumExp)),
        };
        let longest = || x.shape().iter().copied().max().unwrap_or(0);
        let indices = (program.traits().outputs == 2).then(|| index_dtype(&x, longest()));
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
        request.run()
    }
}
