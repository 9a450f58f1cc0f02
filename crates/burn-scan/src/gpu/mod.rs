//! The GPU engine, for every CubeCL runtime. It knows layouts and hardware, and no operator.
//!
//! A kernel's operands differ in number, dtype and vector width from op to op, and its arithmetic
//! is a tape. So kernels are ordinary functions over the values of `code`, which run once for each
//! distinct kernel and leave CubeCL's IR behind. `grid` gives each unit a lane, and `team` lets
//! the units of a lane work together. No cube ever waits for another, and nothing is atomic.

mod arguments;
mod array;
mod broadcast;
mod code;
mod device;
#[cfg(feature = "dry-run")]
pub mod dry_run;
mod grid;
mod group;
mod lanes;
mod launch;
pub(crate) mod matrix_scan;
pub(crate) mod scan;
mod team;
mod team_layout;
pub(crate) mod windowed;

pub(crate) use array::DeviceArray;
pub(crate) use device::Gpu;
