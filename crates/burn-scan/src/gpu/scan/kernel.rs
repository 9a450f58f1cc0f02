//! The description of one scan kernel, from which `entry` writes its instructions.

use super::spec::ScanSpec;
use crate::gpu::{
    arguments::{FloatArgument, SizeArgument},
    device::Precision,
    grid::{Grid, LaneView},
    team::Exchange,
};

/// What a kernel uses an array for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    // The first four roles have an entry for each step. The reset mask is the last input.
    Input,
    Output,
    Cotangent,
    Gradient,
    /// The state before each tile.
    Checkpoint,
    /// Each chunk's elements, combined.
    Summary,
    /// The state after each chunk. If chunks run in parallel, it is predicted from the summaries.
    /// If they run one after another, each launch writes it for the next.
    End,
    /// For an input that is the same at every step, each unit's sum of that input's gradient.
    GradientSum,
    // The next six roles have one entry for each lane.
    Initial,
    Last,
    Reduced,
    LastCotangent,
    ReducedCotangent,
    InitialGradient,
    /// A single number, which is nonzero if some chunk did not reach its predicted `End`.
    RedoFlag,
}

impl Role {
    /// Whether arrays in this role have an entry for each step, and so are moved tile by tile.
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
    /// Each unit moves its own steps, a vector at a time.
    Vectors,
    /// Neighbouring units move neighbouring steps, and swap them through shared memory.
    Striped,
    /// The array is broadcast along the axis, so one load serves all steps.
    Fixed,
}

/// How a kernel reaches one array.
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
    /// Adjoints flow from the last step to the first.
    Adjoints,
}

impl Flow {
    /// How many numbers each element of this flow's scan has.
    pub fn element_size(self, spec: &ScanSpec) -> usize {
        match self {
            Self::Adjoints if spec.regroups_adjoints() => spec.map_size(),
            _ => spec.element_size(),
        }
    }
}

/// What one launch does. `stages` explains how they follow each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    /// Scans each lane from its first step to its last, in one launch or in several.
    Whole,
    /// Combines each chunk's elements into a summary.
    Summarise,
    /// Scans the summaries, which gives the state after each chunk.
    Carry,
    /// Scans each chunk from the state that `Carry` predicted for it.
    Chunks,
    /// Replaces `Chunks` when only a final result is wanted. It scans only the last chunk and those
    /// whose summary is doubtful.
    Verify,
    /// Scans each whole lane again if the redo flag is set, and otherwise returns at once.
    Redo,
}

/// Everything that shapes the instructions of one scan kernel.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct ScanKernel {
    pub spec: ScanSpec,
    pub parameters: Vec<FloatArgument>,
    pub precision: Precision,
    pub flow: Flow,
    pub stage: Stage,
    pub reverse: bool,
    pub position: Option<usize>,
    /// The number of steps that a unit takes in each tile.
    pub steps: usize,
    pub exchange: Exchange,
    pub grid: Grid,
    pub bindings: Vec<Binding>,
    pub length: SizeArgument,
    pub chunk_length: SizeArgument,
    pub sums_per_chunk: SizeArgument,
}
