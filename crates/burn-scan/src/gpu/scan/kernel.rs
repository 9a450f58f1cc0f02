//! One scan kernel as data, and what all parts of it share while it is being written.

use super::spec::ScanSpec;
use crate::gpu::{
    arguments::{FloatArgument, SizeArgument},
    device::Precision,
    grid::{Grid, LaneView},
    team::Exchange,
};

/// What an array is to a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    // These have an entry for each step. The reset mask is the last input.
    Input,
    Output,
    Cotangent,
    Gradient,
    /// The state before each tile.
    Checkpoint,
    /// Each chunk's elements, combined.
    Summary,
    /// The state after each chunk. The summaries predict it, unless chunks are launched in turn.
    End,
    /// Each unit's total of a gradient over its steps.
    GradientSum,
    // These have an entry for each lane.
    Initial,
    Last,
    Reduced,
    LastCotangent,
    ReducedCotangent,
    InitialGradient,
    /// One number, which is not zero if some chunk missed its `End`.
    RedoFlag,
}

impl Role {
    pub fn streams(self) -> bool {
        matches!(self, Self::Input | Self::Output | Self::Cotangent | Self::Gradient)
    }

    pub fn is_final_result(self) -> bool {
        matches!(self, Self::Last | Self::Reduced)
    }
}

/// How a team moves a tile of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Access {
    /// Each unit moves its own steps, one at a time.
    Direct,
    /// The same, a vector at a time.
    Vectors,
    /// Neighbouring units move neighbouring steps, and swap them through shared memory.
    Striped,
    /// All steps are one number.
    Fixed,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Binding {
    pub role: Role,
    pub number: usize,
    pub access: Access,
    pub written: bool,
    pub view: LaneView,
}

/// What is carried along the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Flow {
    States,
    /// From the last step to the first.
    Adjoints,
}

impl Flow {
    /// The numbers that a team passes around for each step.
    pub fn element_size(self, spec: &ScanSpec) -> usize {
        match self {
            Self::Adjoints if spec.regroups_adjoints() => spec.map_size(),
            _ => spec.element_size(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    /// Each lane from its first step to its last, in one launch or in several.
    Whole,
    Summarise,
    /// A scan whose inputs are summaries and whose outputs are states.
    Carry,
    Chunks,
    /// As `Chunks`, but only the last chunk and those with a doubtful summary.
    Verify,
    /// As `Whole`, but only after a bad verdict.
    Redo,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct ScanKernel {
    pub spec: ScanSpec,
    pub parameters: Vec<FloatArgument>,
    pub precision: Precision,
    pub flow: Flow,
    pub stage: Stage,
    pub reverse: bool,
    pub position: Option<usize>,
    /// A unit's steps in each tile.
    pub steps: usize,
    pub exchange: Exchange,
    pub grid: Grid,
    pub bindings: Vec<Binding>,
    pub length: SizeArgument,
    pub chunk_length: SizeArgument,
    pub sums_per_chunk: SizeArgument,
}
