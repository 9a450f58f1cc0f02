//! The description of a windowed sum's kernel, and how a unit reads the operands of one window.

use crate::gpu::{
    arguments::Size,
    code::*,
    device::Precision,
    grid::{Grid, Lane, Seat, View},
};

/// One kernel as data. Empty arrays have no view.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Windows {
    pub precision: Precision,
    /// `x`, `y` and the weights.
    pub inputs: [Option<View>; 3],
    /// Or, in the backward pass, their cotangent.
    pub sums: Option<View>,
    pub gradients: Option<[Option<View>; 3]>,
    pub levels: usize,
    pub grid: Grid,
    pub elements: Size,
    pub starts: Size,
    pub length: Size,
    pub range: Size,
    pub layers: Size,
    pub weights: Size,
}

/// One start's operands, in one kind.
pub(super) struct Window {
    x: Lane,
    weights: Option<Lane>,
    pub start: Value,
    pub y: Value,
    /// At least one.
    pub terms: Value,
}

impl Window {
    /// There must be starts. One beyond the last repeats it.
    pub fn new(windows: &Windows, seat: &Seat, start: Value, kind: Kind) -> Self {
        let [x, y, weights] =
            windows.inputs.each_ref().map(|view| view.as_ref().map(|view| seat.lane(view)));
        let (x, y) = x.zip(y).expect("there are starts, and so elements");
        let start = start.min(windows.starts.get() - 1);
        let terms = windows.length.get().min(windows.elements.get() - start);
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
