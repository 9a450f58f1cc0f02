//! The CPU engine, shared by Flex and NdArray. It knows layouts and hardware, and no operator.
//!
//! `scan` and `windowed` cut a tensor into panels of lanes (`panels`) and share them among
//! threads (`schedule`). `memory` presents each piece of a panel as a tile whose lanes are
//! adjacent, whatever its dtype and strides, so that `kernel` needs only lane-wise vector code.
//! `series` and `bank` are fused kernels that copy their own blocks through checked views.
//!
//! # Safety
//!
//! Views and tiles are raw pointers, because an output may be its own input and threads write
//! interleaved parts of one buffer. Every `unsafe fn` here has one contract: each view, tile or
//! matrix that it is given covers live memory for the extent that goes with it, and no other
//! thread touches the parts that it writes. The entry points in `scan`, `windowed` and `parts`
//! establish that from tensors whose shapes the ops have validated; panels never overlap.

#![expect(unsafe_op_in_unsafe_fn, reason = "the one contract above passes through unchanged")]

pub(crate) mod bank;
pub(crate) mod kernel;
mod memory;
mod panels;
pub(crate) mod parts;
pub(crate) mod scan;
mod schedule;
pub(crate) mod series;
mod simd;
mod threads;
pub(crate) mod windowed;

pub(crate) use memory::{HostTensor, Storage};
pub(crate) use simd::{Domain, Floats, Isa, Signed, Unsigned};
