//! The choices that a caller can make for the engine.

use crate::{Allocation, SimdLevel};

/// How a call runs. The default leaves every choice to the engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// How work is laid out.
    pub plan: Plan,
    /// The highest instruction set to use.
    pub simd: Option<SimdLevel>,
    /// Where the memory for results comes from.
    pub allocation: Allocation,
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
