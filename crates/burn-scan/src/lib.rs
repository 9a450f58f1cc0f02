//! Differentiable scans for [Burn](https://burn.dev), with their own kernels and backward rules.
//!
//! ```
//! use burn::tensor::{Device, Tensor};
//! use burn_scan::{Scan, cumprod};
//!
//! let device = Device::flex().autodiff();
//! let x = Tensor::<1>::from_floats([3.0, 0.0, 5.0, 2.0], &device).require_grad();
//!
//! let y = cumprod(x.clone(), 0);
//! let dx = x.grad(&y.sum().backward()).unwrap();
//! assert_eq!(dx.try_into_vec_as::<f32>().unwrap(), [1.0, 48.0, 0.0, 0.0]);
//!
//! let y = cumprod(x, Scan::along(-1).reverse().exclusive());
//! assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [0.0, 10.0, 2.0, 1.0]);
//! ```
//!
//! | Kind | Ops |
//! |---|---|
//! | Prefix scans | [`cumsum`], [`cumprod`], [`cummax`], [`cummin`], [`logcumsumexp`] |
//! | Recurrences | [`linear_recurrence`], [`complex_recurrence`], [`pole_bank`] |
//! | Sequence models | [`selective_scan`], [`linear_attention`] |
//! | Windows | [`windowed_cumprod_sum`], [`gaussian_series`] |
//! | Reductions | [`array_reduce`] |
//! | With a closure | [`associative_scan`], [`associative_reduce`], [`array_reduce_with`] |
//! | With your own fused [`Recurrence`] | [`recur`], [`recur_with_state`] |
//! | With your own fused [`Operator`] | [`scan`], [`scan_with_state`], [`reduce`] |
//!
//! Every scan takes an axis, or a [`Scan`] with options. [`ScanExt`] offers the ops as methods.
//! Note that `x.cumsum(1)` is Burn's own, slower op, and `x.scan_sum(1)` is this crate's.
//! [`GradientCheck`] tests the gradient of any Burn function.
//!
//! With the `remote` feature, the `remote` module runs the built-in ops on the kernels of a Burn
//! server.
//!
//! # Panics
//!
//! An op that is given a bad shape, axis or dtype panics at the caller's line. The message names
//! the op and the offending values.

#![cfg_attr(feature = "ndarray", allow(deprecated, reason = "Burn deprecates NdArray"))]
#![cfg_attr(
    not(feature = "cpu"),
    allow(
        dead_code,
        unused_variables,
        reason = "the host's extension traits then have no backend"
    )
)]

mod backend;
mod call;
#[cfg(any(feature = "cube", test))]
mod call_shapes;
mod closures;
mod dtype;
mod erased;
#[cfg(feature = "cube")]
mod gpu;
mod gpu_fit;
mod gpu_limits;
mod gradcheck;
mod kernels;
mod methods;
mod ops;
mod portable;
#[cfg(feature = "remote")]
pub mod remote;
mod shape;
#[doc(hidden)]
pub mod tuning;
mod tuple;

#[cfg(feature = "cpu")]
pub use burn_scan_core::release_buffers;
pub use burn_scan_core::{
    Law, LawViolation, Operator, Real, Recurrence, check_laws,
    cpu::{
        bank::{RowBank, RowInputBank},
        series::RowSeries,
    },
};
pub use burn_scan_macros::operator;
pub use closures::{array_reduce_with, associative_reduce, associative_scan};
#[cfg(feature = "dry-run")]
#[doc(hidden)]
pub use gpu::dry_run;
pub use gradcheck::{GradientCheck, GradientReport, check_gradients};
pub use methods::ScanExt;
pub use ops::*;
pub use tuple::TensorTuple;
