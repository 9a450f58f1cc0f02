//! Overrides of the choices that ops normally make for themselves, for tests and benchmarks.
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

/// Which code runs an op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// This crate's kernels where the backend has them, and the portable engine elsewhere.
    #[default]
    Auto,
    /// Plain tensor ops, differentiated by Burn.
    Portable,
}

/// How the CPU engine lays work out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Plan {
    /// Chosen from the shape and the strides.
    #[default]
    Auto,
    /// One lane at a time, with no vectors.
    Serial,
    /// Vectors across lanes, serial along the axis.
    Lanes,
    /// The axis is cut into pieces of this many steps, which become lanes.
    Chunks(usize),
}

/// An instruction set that the CPU kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SimdLevel {
    /// What the build target guarantees: SSE2 on x86-64, NEON on AArch64.
    Baseline,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512, as on Ice Lake, Zen 4 and later.
    Avx512,
}

impl SimdLevel {
    /// The levels that this machine can run, lowest first.
    pub fn available() -> Vec<Self> {
        let best = crate::cpu::Isa::detect(None).level();
        [Self::Baseline, Self::Avx2, Self::Avx512].into_iter().filter(|&l| l <= best).collect()
    }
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
}

thread_local! {
    static CURRENT: Cell<Tuning> = Cell::default();
}

impl Tuning {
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
