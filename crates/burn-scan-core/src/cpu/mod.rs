//! The CPU engine. It knows about memory layouts and hardware, but not about any particular
//! operator.
//!
//! Kernels want a few adjacent lanes in the cache, whereas tensors come with any shape, strides and
//! dtype. The engine bridges that gap, and spreads the work over threads. It uses these words:
//!
//! | Word | Meaning |
//! |---|---|
//! | Lane | One independent sequence along the scanned axis. |
//! | Step | One position along that axis. |
//! | Panel | Some lanes along the whole axis. It is the unit of work for a thread. |
//! | Tile | A few steps of a few lanes, laid out for a kernel. |
//! | Chunk | A piece of a long lane, which is treated as a lane of its own. |
//! | Span | The steps from one checkpoint to the next. |
//! | Work | A cost estimate. For scans, its unit is one element of a cumulative sum. |
//!
//! [`scan`] and [`windowed`] cut an array into panels of lanes and share them among threads. Each
//! piece of a panel is presented as a tile whose lanes are adjacent, whatever its dtype and
//! strides, so that kernels need only lane-wise vector code. [`series`], [`bank`] and
//! [`matrix_scan`] are fused kernels that copy their own blocks.
//!
//! # Safety
//!
//! Every public function is safe. It checks its views' shapes against its call, and panics if they
//! do not match.
//!
//! Behind that check, views and tiles are raw pointers, because an output may be its own input and
//! threads write interleaved parts of one buffer. Every `unsafe fn` here has one contract: each
//! view, tile or matrix that it is given covers live memory for the extent that goes with it, and
//! no other thread touches the parts that it writes.

#![cfg_attr(
    feature = "cpu",
    expect(unsafe_op_in_unsafe_fn, reason = "the one contract above passes through unchanged")
)]

pub mod bank;
pub mod matrix_scan;
pub mod series;
mod settings;

pub use settings::{Plan, Settings};

#[cfg(feature = "cpu")]
mod memory;
#[cfg(feature = "cpu")]
mod panels;
#[cfg(feature = "cpu")]
pub mod parts;
#[cfg(feature = "cpu")]
mod relay;
#[cfg(feature = "cpu")]
pub mod scan;
#[cfg(feature = "cpu")]
mod schedule;
#[cfg(feature = "cpu")]
mod sync;
#[cfg(feature = "cpu")]
mod threads;
#[cfg(feature = "cpu")]
pub mod timeline;
#[cfg(feature = "cpu")]
pub mod windowed;

#[cfg(feature = "cpu")]
pub use memory::{Gradient, Output};
