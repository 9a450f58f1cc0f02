//! Overrides of the choices that ops normally make for themselves, for tests and benchmarks.
//! This is not part of the stable API, and may change in any release.
//!
//! ```
//! use burn::tensor::{Device, Tensor};
//! use burn_scan::{cumsum, tuning::{Engine, Tuning}};
//!
//! let x = Tensor::<1>::from_floats([1.0, 2.0, 4.0], &Device::flex());
//! let portable = Tuning { engine: Engine::Portable, ..Tuning::default() };
//! let y = portable.apply(|| cumsum(x, 0));
//! assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [1.0, 3.0, 7.0]);
//! ```

use std::cell::Cell;

pub use burn_scan_core::{SimdLevel, cpu::Plan};
#[cfg(feature = "cpu")]
pub use burn_scan_core::{cpu::timeline, mapped_bytes};

pub use crate::gpu_limits::GpuLimits;

/// Which code runs an op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// This crate's kernels where the backend has them, and the portable engine elsewhere.
    #[default]
    Auto,
    /// Plain tensor ops, differentiated by Burn.
    Portable,
}

/// How the GPU engine shares lanes among units. A unit is a thread, a plane is a warp and a cube is
/// a block. A team's size is rounded up to a power of two, and is at most the size of a cube.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GpuPlan {
    /// Chosen from the shape and the device.
    #[default]
    Auto,
    /// A unit for each lane.
    Lanes,
    /// A team of this many neighbouring units for each lane: part of a plane, a plane or a cube.
    Rows(usize),
    /// A team of this many units for each lane, with neighbouring units on neighbouring lanes.
    Columns(usize),
}

/// Overrides for the GPU engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuTuning {
    /// How lanes are shared among units.
    pub plan: GpuPlan,
    /// Cuts lanes into chunks of this many tiles, each with a team of its own. For the selective
    /// scan and linear attention, this is the number of tiles between checkpoints.
    pub chunk_tiles: Option<usize>,
    /// Whether units exchange values by plane shuffles. This overrides what the device reports.
    pub shuffles: Option<bool>,
    /// Acts as if the device had no f64, except for f64 tensors.
    pub without_f64: bool,
    /// Acts as if the device had these limits.
    pub limits: Option<GpuLimits>,
}

/// A set of overrides. The default overrides nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// Which code runs an op.
    pub engine: Engine,
    /// How the CPU engine lays work out.
    pub plan: Plan,
    /// The highest instruction set to use.
    pub simd: Option<SimdLevel>,
    /// The GPU engine's choices.
    pub gpu: GpuTuning,
}

thread_local! {
    static CURRENT: Cell<Tuning> = Cell::default();
}

impl Tuning {
    /// The default, for use in constants.
    pub const DEFAULT: Self = Self {
        engine: Engine::Auto,
        plan: Plan::Auto,
        simd: None,
        gpu: GpuTuning {
            plan: GpuPlan::Auto,
            chunk_tiles: None,
            shuffles: None,
            without_f64: false,
            limits: None,
        },
    };

    /// Runs `work` with these overrides on this thread. An op's backward pass keeps the overrides
    /// of its forward pass.
    pub fn apply<R>(self, work: impl FnOnce() -> R) -> R {
        struct Restore(Tuning);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(self));
        work()
    }

    pub(crate) fn current() -> Self {
        CURRENT.get()
    }
}
