//! The windowed sum of host tensors.
//!
//! A panel of rows is copied into a strip, with the rows interleaved: number `t` of row `l` is at
//! `t · pitch + l`. Term `k` of every start is then `k · pitch` further on, so the kernels see
//! flat arrays and vectorise alike across rows, across starts (when the pitch is one) or both.

mod backward;
mod forward;
mod layout;
mod strip;
mod windows;

use layout::Layout;

use super::{
    HostTensor, Isa,
    memory::{Sink, View},
    panels::Grid,
};
use crate::{backend::Operand, call::WindowCall};

/// The places of operands among a grid's views. Gradients follow the inputs in the same order.
const RESULT: usize = 0;
const X: usize = 1;
const Y: usize = 2;
const WEIGHTS: usize = 3;

pub(crate) fn forward<T: HostTensor>(inputs: &[T], call: &WindowCall) -> T {
    let isa = Isa::detect(call.tuning.simd);
    let (sink, result) = Sink::fresh(call.shape.clone(), inputs[0].dtype(), call.axis);
    let mut grid = Grid::along(&call.shape, call.axis);
    grid.views.push(result);
    grid.views.extend(inputs.iter().map(|input| View::of(input, call.axis)));
    // SAFETY: the views are of tensors that outlive the job, and whose shapes match the call.
    // Every start of every row is written.
    unsafe {
        if call.shape.num_elements() > 0 {
            let layout = Layout::new(grid, call, forward::lanes_per_strip(inputs[0].dtype()));
            forward::run(isa, &layout);
        }
        sink.into_tensor(isa)
    }
}

pub(crate) fn backward<T: HostTensor>(
    inputs: &[Operand<T>],
    cotangent: &T,
    call: &WindowCall,
) -> Vec<Option<T>> {
    let isa = Isa::detect(call.tuning.simd);
    let mut grid = Grid::along(&call.shape, call.axis);
    grid.views.push(View::of(cotangent, call.axis));
    let tensors = inputs.iter().map(|input| input.tensor.as_ref().expect("inputs are kept"));
    grid.views.extend(tensors.map(|tensor| View::of(tensor, call.axis)));

    let segmented = layout::segment_starts(call, grid.lanes()) < call.shape[call.axis];
    let mut places = [None; WEIGHTS + 1];
    let mut sinks: Vec<Option<Sink<T>>> = Vec::new();
    for (place, Operand { shape, dtype, wants_gradient, .. }) in (X..).zip(inputs) {
        sinks.push(wants_gradient.then(|| {
            let broadcast =
                (0..shape.num_dims()).any(|d| d != call.axis && shape[d] != call.shape[d]);
            let untouched = call.shape.num_elements() == 0;
            let (sink, view) = match broadcast || untouched || (segmented && place != Y) {
                true => Sink::summed(shape.clone(), *dtype, call.axis),
                false => Sink::fresh(shape.clone(), *dtype, call.axis),
            };
            places[place] = Some(grid.views.len());
            grid.views.push(view);
            sink
        }));
    }
    // SAFETY: as in `forward`. Every element of a gradient that is not summed is written.
    unsafe {
        if call.shape.num_elements() > 0 {
            let weights = inputs.get(WEIGHTS - X).map(|weights| weights.shape[call.axis]);
            let layout = Layout::new(grid, call, backward::LANES_PER_STRIP);
            backward::run(isa, &layout, places, weights);
        }
        sinks.into_iter().map(|sink| sink.map(|sink| sink.into_tensor(isa))).collect()
    }
}
