//! Writes CubeCL's IR from ordinary Rust.
//!
//! Code that uses this module runs at two different times. Rust's own `if`, `for` and `Vec` run on
//! the host while a kernel is being written, so they specialise and unroll the kernel. Arithmetic
//! on a [`Value`], [`when`] and [`repeat`] emit instructions, which run later on the device.
//!
//! `scope` holds the block that instructions go into. `value`, `math`, `memory`, `control` and
//! `topology` each emit one class of instruction, and `evaluate` emits a whole tape.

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
