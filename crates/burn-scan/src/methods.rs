//! The ops on one tensor, as its methods.

use burn::tensor::{Float, Tensor, kind::Numeric};

use crate::{Reduce, Scan, Window, ops};

/// Method syntax for the ops, to chain them with Burn's own.
///
/// The prefix scans have different names here, because Rust prefers a type's own methods to a
/// trait's. `x.cumsum(1)` is always Burn's op, which is slower and takes no options.
///
/// ```
/// use burn::tensor::{Device, Tensor};
/// use burn_scan::{Reduce, Scan, ScanExt};
///
/// let x = Tensor::<1>::from_floats([1.0, 2.0, 4.0], &Device::flex());
/// let y = x.scan_sum(Scan::along(0).reverse()).neg().array_reduce([1], Reduce::Max);
/// assert_eq!(y.into_scalar::<f32>(), -4.0);
/// ```
pub trait ScanExt<const D: usize, K: Numeric>: Into<Tensor<D, K>> {
    /// [`cumsum`](crate::cumsum).
    #[track_caller]
    fn scan_sum(self, along: impl Into<Scan>) -> Tensor<D, K> {
        ops::cumsum(self.into(), along)
    }

    /// [`cumprod`](crate::cumprod).
    #[track_caller]
    fn scan_prod(self, along: impl Into<Scan>) -> Tensor<D, K> {
        ops::cumprod(self.into(), along)
    }

    /// [`cummax`](crate::cummax).
    #[track_caller]
    fn scan_max(self, along: impl Into<Scan>) -> Tensor<D, K> {
        ops::cummax(self.into(), along)
    }

    /// [`cummin`](crate::cummin).
    #[track_caller]
    fn scan_min(self, along: impl Into<Scan>) -> Tensor<D, K> {
        ops::cummin(self.into(), along)
    }

    /// [`array_reduce`](crate::array_reduce).
    #[track_caller]
    fn array_reduce<const R: usize>(self, shape: [usize; R], reduction: Reduce) -> Tensor<R, K> {
        ops::array_reduce(self.into(), shape, reduction)
    }

    /// [`logcumsumexp`](crate::logcumsumexp), for floats.
    #[track_caller]
    fn scan_logsumexp(self, along: impl Into<Scan>) -> Tensor<D>
    where
        Self: Into<Tensor<D, Float>>,
    {
        ops::logcumsumexp(self.into(), along)
    }

    /// [`linear_recurrence`](crate::linear_recurrence) of these values, for floats.
    #[track_caller]
    fn scan_linear(self, gates: Tensor<D>, along: impl Into<Scan>) -> Tensor<D>
    where
        Self: Into<Tensor<D, Float>>,
    {
        ops::linear_recurrence(gates, self.into(), along)
    }

    /// [`windowed_cumprod_sum`](crate::windowed_cumprod_sum) with this tensor as `x`, for floats.
    #[track_caller]
    fn windowed_cumprod_sum(self, y: Tensor<D>, window: impl Into<Window>) -> Tensor<D>
    where
        Self: Into<Tensor<D, Float>>,
    {
        ops::windowed_cumprod_sum(self.into(), y, window)
    }
}

impl<const D: usize, K: Numeric> ScanExt<D, K> for Tensor<D, K> {}
