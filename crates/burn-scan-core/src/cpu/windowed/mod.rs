//! The windowed sum of cumulative products.
//!
//! Each position `s` along the axis starts a window, and has its own multiplier `y[s]`. With
//! `length` 3, the window's sum is:
//!
//! ```text
//! w[0] · x[s]·y[s]  +  w[1] · x[s]·x[s+1]·y[s]²  +  w[2] · x[s]·x[s+1]·x[s+2]·y[s]³
//! ```
//!
//! That is a separate polynomial for each start, so it is not a scan and needs its own kernels. An
//! array may have many short rows or one long row, and the kernels must fill vectors either way.
//!
//! So a panel of rows is copied into a scratch buffer called a strip, with the rows interleaved:
//! number `t` of row `l` is at `t · pitch + l`. Term `k` of every start is then `k · pitch` further
//! on. The kernels see flat arrays, and vectorise alike across rows, across starts (when the pitch
//! is one) or both.
//!
//! `layout` cuts up the work, `strip` does the copies, and `windows` holds the arithmetic that
//! `forward` and `backward` share.

mod backward;
mod forward;
mod layout;
mod prefix_products;
mod strip;
mod windows;

use layout::WindowLayout;

use super::{
    Gradient, Settings,
    memory::{LaneView, Sink},
    panels::Grid,
    timeline::Stopwatch,
};
use crate::{
    Array, View,
    shape::{broadcasts_to, is_countable, resized},
    simd::Isa,
};

/// The index of each operand among a grid's views. Gradients follow the inputs in the same order.
const RESULT: usize = 0;
const X: usize = 1;
const Y: usize = 2;
const WEIGHTS: usize = 3;

/// A windowed sum. Its operands are `x`, `y` and, if there are any, the weights.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The result's shape, which has one entry on the axis for each start.
    pub shape: &'a [usize],
    /// The axis that windows run along.
    pub axis: usize,
    /// The size of `x` on the axis.
    pub elements: usize,
    /// The most terms in a window, which is at most `elements`.
    pub length: usize,
}

impl Call<'_> {
    /// Checks the operands, and returns a grid of their views. The view `first`, which has the
    /// result's shape, comes before them.
    #[track_caller]
    fn grid(&self, first: LaneView, operands: &[View]) -> Grid {
        let Self { shape, axis, elements, length } = *self;
        let (starts, size) = (shape[axis], |operand: &View| operand.shape()[axis]);
        let fits = |operand: &View| {
            operand.dtype().is_float()
                && broadcasts_to(operand.shape(), &resized(shape, axis, size(operand)))
        };
        assert!(
            matches!(operands, [x, y] | [x, y, _] if [size(x), size(y)] == [elements, starts])
                && operands.get(2).is_none_or(|weights| size(weights) >= length)
                && operands.iter().all(fits)
                && (starts == 0 || starts <= elements && (1..=elements).contains(&length))
                && is_countable(&resized(shape, axis, elements)),
            "the operands do not fit {self:?}",
        );
        let mut grid = Grid::along(shape, axis);
        grid.views.push(first);
        grid.views.extend(operands.iter().map(|operand| LaneView::of(operand, axis)));
        grid
    }
}

/// The sum of each window, in the dtype of `x`.
///
/// # Panics
///
/// If an operand's shape does not fit the call.
#[track_caller]
pub fn forward(settings: Settings, call: &Call, operands: &[View]) -> Array {
    let _stopwatch = Stopwatch::start_if_recording();
    let (sink, result) = Sink::new(settings.allocation, call.shape, operands[0].dtype(), call.axis);
    let grid = call.grid(result, operands);
    // SAFETY: the views outlive the job, and their shapes match the call. Every start of every row
    // is written.
    unsafe {
        if !call.shape.contains(&0) {
            forward::run(Isa::detect(settings.simd), &WindowLayout::new(grid, call, settings.plan));
        }
        sink.into_array(settings)
    }
}

/// The gradient of each operand that is `wanted`.
///
/// # Panics
///
/// If a shape does not fit the call.
#[track_caller]
pub fn backward(
    settings: Settings,
    call: &Call,
    operands: &[View],
    cotangent: &View,
    wanted: &[bool],
) -> Vec<Option<Array>> {
    let _stopwatch = Stopwatch::start_if_recording();
    let Call { shape: full, axis, .. } = *call;
    assert_eq!(cotangent.shape(), full, "the cotangent differs from the result in shape");
    let mut grid = call.grid(LaneView::of(cotangent, axis), operands);

    let segment_starts = layout::segment_starts(call, settings.plan);
    let (is_empty, is_segmented) = (full.contains(&0), segment_starts < full[axis]);
    let mut places = [None; WEIGHTS + 1];
    let mut sinks: Vec<Option<Sink>> = Vec::new();
    for ((place, operand), wanted) in (X..).zip(operands).zip(wanted) {
        sinks.push(wanted.then(|| {
            let (shape, dtype) = (operand.shape(), operand.dtype());
            let is_broadcast = (0..shape.len()).any(|dim| dim != axis && shape[dim] != full[dim]);
            let segments_overlap = match place {
                X => is_segmented && !layout::repeats_starts(segment_starts, call.length),
                Y => false,
                _ => is_segmented,
            };
            let (sink, view) = match is_broadcast || is_empty || segments_overlap {
                true => Sink::summed(settings.allocation, Gradient { shape, dtype }, axis),
                false => Sink::new(settings.allocation, shape, dtype, axis),
            };
            places[place] = Some(grid.views.len());
            grid.views.push(view);
            sink
        }));
    }
    // SAFETY: as in `forward`. Every element of a gradient that is not summed is written.
    unsafe {
        if !is_empty {
            let weights = operands.get(WEIGHTS - X).map(|weights| weights.shape()[axis]);
            let layout = WindowLayout::new(grid, call, settings.plan);
            backward::run(Isa::detect(settings.simd), &layout, places, weights);
        }
        sinks.into_iter().map(|sink| Some(sink?.into_array(settings))).collect()
    }
}
