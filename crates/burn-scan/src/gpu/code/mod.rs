//! Writes CubeCL's IR from ordinary Rust.
//!
//! Rust's own `if`, `for` and `Vec` act while a kernel is being written, so they specialise and
//! unroll it. [`Value`], [`when`] and [`repeat`] act on the device.

mod control;
mod evaluate;
mod math;
mod memory;
mod scope;
mod topology;
mod value;

pub(super) use control::{barrier, converge_plane, repeat, repeat_doubling, when};
pub(super) use evaluate::Evaluator;
pub(super) use memory::{Memory, Registers};
pub(super) use scope::{Language, write_kernel};
pub(super) use topology::{cube_position, plane_size, unit_position, unit_position_by_plane};
pub(super) use value::{IntoValue, Kind, NON_FINITE, Value, cast_all, kind_of, select_all};

pub(super) use crate::gpu_limits::VECTOR;
