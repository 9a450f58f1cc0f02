//! The description of a windowed sum's kernel, and how a unit reads the operands of one window.

use crate::gpu::{
    arguments::SizeArgument,
    code::*,
    device::Precision,
    grid::{Grid, Lane, LaneView, WorkItem},
};

/// Everything that shapes the instructions of one windowed kernel. An empty array has no view.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct WindowedKernel {
    pub precision: Precision,
    /// `x`, `y` and the weights.
    pub inputs: [Option<LaneView>; 3],
    /// The sums in the forward pass, and their cotangent in the backward pass.
    pub sums: Option<LaneView>,
    /// The gradients of the three inputs. This is `None` in the forward pass.
    pub gradients: Option<[Option<LaneView>; 3]>,
    /// The levels of checkpoints that the backward pass keeps.
    pub levels: usize,
    pub grid: Grid,
    pub elements: SizeArgument,
    pub starts: SizeArgument,
    pub length: SizeArgument,
    pub range: SizeArgument,
    pub layers: SizeArgument,
    pub weights: SizeArgument,
}

/// The operands of one start's window, converted to one kind of number.
pub(super) struct WindowOperands {
    x: Lane,
    weights: Option<Lane>,
    pub start: Value,
    pub y: Value,
    /// The number of terms in the window, which is at least one.
    pub terms: Value,
}

impl WindowOperands {
    /// The call must have at least one start. A `start` beyond the last is clamped to the last.
    pub fn new(kernel: &WindowedKernel, work_item: &WorkItem, start: Value, kind: Kind) -> Self {
        let [x, y, weights] =
            kernel.inputs.each_ref().map(|view| view.as_ref().map(|view| work_item.lane(view)));
        let (x, y) = x.zip(y).expect("there are starts, and so elements");
        let start = start.min(kernel.starts.get() - 1);
        let terms = kernel.length.get().min(kernel.elements.get() - start);
        Self { x, weights, start, y: y.load(start).cast(kind), terms }
    }

    pub fn x(&self, term: Value) -> Value {
        self.x.load(self.start + term).cast(self.y.kind)
    }

    pub fn weight(&self, term: Value) -> Value {
        let kind = self.y.kind;
        self.weights.map_or_else(|| 1.of_kind(kind), |weights| weights.load(term).cast(kind))
    }
}
