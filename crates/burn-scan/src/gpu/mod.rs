//! The GPU engine, for every CubeCL runtime. It knows layouts and hardware, and no operator.
//!
//! CubeCL has its own words for the parts of a GPU, and this module uses them:
//!
//! | CubeCL | CUDA | What it is |
//! |---|---|---|
//! | unit | thread | One instance of a kernel. |
//! | plane | warp | Units that run together and can exchange registers by shuffles. |
//! | cube | block | Units that have the same shared memory and can wait at a barrier. |
//!
//! A *lane* is one independent sequence along the scanned axis, and not a unit of a plane as it is
//! in CUDA. A *team* is the units that work on one lane.
//!
//! The operands of a kernel differ in number, dtype and vector width from op to op, and its
//! arithmetic is a *tape*: a recorded list of operations that is only known at run time. So each
//! kernel is an ordinary Rust function that runs once on the host and emits CubeCL's IR. No cube
//! ever waits for another, and nothing is atomic.
//!
//! Each row of this table builds on the rows above it:
//!
//! | Files | Job |
//! |---|---|
//! | `array`, `code` | Describe device memory, and emit IR. |
//! | `arguments`, `launch`, `device` | Bind a kernel's arguments and send it to a device. |
//! | `team_layout`, `broadcast` | Choose how units form teams, and which lanes share a cube. |
//! | `group`, `grid`, `team` | Inside a kernel, find a unit's lane and work with other units. |
//! | `lanes` | Turn those choices into the arguments that `grid` reads. |
//! | `scan`, `windowed`, `matrix_scan` | The three families of kernels. |
//! | `dry_run` | List the kernels that ops would launch, with no device. |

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
