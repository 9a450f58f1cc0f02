//! The operators and the CPU engine behind [`burn-scan`](https://docs.rs/burn-scan), with no Burn
//! in them. Users of Burn need only that crate.
//!
//! An [`Operator`] or a [`Recurrence`] is an update rule, written once. A [`Program`] is that rule
//! in every form that an engine needs. The [`cpu`] engine runs programs over [`View`]s, which are
//! checked against their buffers when they are made, so that no safe call can reach outside one.
//!
//! ```
//! use burn_scan_core::{Dtype, View, builtin, cpu::{Output, Settings, scan}};
//!
//! let x = [1.0f32, 2.0, 4.0];
//! let view = View::row_major(bytemuck::cast_slice(&x), Dtype::F32, &[3]);
//! let sum = builtin::sum(Dtype::F32);
//! let call = scan::Call::plain(&sum, &[3], 0, &[Dtype::F32]);
//! let results = scan::forward(Settings::default(), &call, &mut [view], None).results;
//!
//! let Output::New(y) = &results[0] else { unreachable!("`x` was only lent") };
//! assert_eq!(y.view().to_f64(), [1.0, 3.0, 7.0]);
//! ```

#![cfg_attr(
    not(feature = "cpu"),
    allow(dead_code, unused, reason = "single rows need only a part of the vector code")
)]

mod array;
pub mod builtin;
pub mod cpu;
#[cfg(feature = "cpu")]
mod interpreter;
#[cfg(feature = "cpu")]
mod kernel;
pub mod operator;
mod program;
pub mod shape;
mod simd;

pub use array::{Allocation, Dtype, Number};
#[cfg(feature = "cpu")]
pub use array::{Array, Buffer, Mapping, View, mapped_bytes, release_buffers};
pub use burn_scan_macros::operator;
pub use operator::{Law, LawViolation, Operator, Real, Recurrence, check_laws};
pub use program::{Numbers, Program, Traits};
pub use simd::SimdLevel;
