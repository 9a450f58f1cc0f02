//! The selective scan and linear attention on a GPU.
//!
//! The state of a head is a matrix, and it is too large to store for every step. Its columns are
//! independent, so they are the lanes. In the forward pass each unit takes one lane through every
//! step, with that column in its registers. The formulas, and the names `w` and `z`, are those of
//! [`burn_scan_core::cpu::matrix_scan`].
//!
//! The backward pass takes one interval between checkpoints at a time, from the last interval to
//! the first. A *tile* is a few consecutive steps of an interval. Each interval takes these
//! launches, whose units never exchange anything:
//!
//! 1. The forward kernel runs again. It stores the state before each tile, and each step's `w` and
//!    `z`.
//! 2. Each lane's adjoint goes back through the same steps, and is stored at the end of each tile.
//!    This also gives the gradients of the values, and the terms of the gradient of `beta`.
//! 3. Each number of the state can now be differentiated within each tile, independently of all
//!    others. A unit does that for one row and a block of lanes, which gives partial sums of the
//!    gradients that all lanes share. The selective scan also needs sums over rows, where a unit
//!    takes one lane.
//! 4. The partial sums are added up.
//!
//! `by_lane` has the kernels for 1 and 2, `by_tile` those for 3, and `totals` the one for 4. `step`
//! has the arithmetic that they share. `kernel` describes a kernel, `entry` is its entry point, and
//! `launcher` binds its arrays.

mod by_lane;
mod by_tile;
mod entry;
mod kernel;
mod launcher;
mod step;
mod totals;

use burn::tensor::DType;
use burn_scan_core::cpu::matrix_scan::{Input, MatrixScan};
use kernel::{Slot, Work};
use launcher::{Launcher, as_state, by_step};

use super::{DeviceArray, Gpu};
use crate::{
    call::{MatrixScanCall, Operand},
    dtype::state_dtype,
    gpu_fit::{LANES_PER_BLOCK, TILE_STEPS},
};

/// Returns the output, followed by the last state and the checkpoints if the call asks for them.
/// With `overwrites_initial`, the last state is written over the initial state, which must be
/// row-major.
pub(crate) fn forward(
    gpu: &Gpu,
    operands: &[DeviceArray],
    resets: Option<&DeviceArray>,
    overwrites_initial: bool,
    call: &MatrixScanCall,
) -> Vec<DeviceArray> {
    let (scan, working) = (&call.scan, state_dtype(call.dtype));
    let array = |shape: &[usize], dtype| gpu.array(shape.into(), dtype);
    let output = array(&scan.shape(Input::Value), call.dtype);
    // A long sequence takes several launches, which hand the state on through memory.
    let interval = scan.checkpoint_interval.unwrap_or(1);
    let launch_steps = (gpu.limits.steps / interval).max(1) * interval;
    let state =
        (scan.returns_state || scan.length > launch_steps).then(|| match overwrites_initial {
            true => operands[operands.len() - 1].clone(),
            false => array(&scan.shape(Input::Initial), working),
        });
    let checkpoints = scan.checkpoint_interval.map(|_| array(&scan.checkpoints_shape(), working));

    for first in (0..scan.length).step_by(launch_steps) {
        let steps = first..scan.length.min(first.saturating_add(launch_steps));
        let (earlier, count) =
            (first / interval * scan.heads, steps.len().div_ceil(interval) * scan.heads);
        let mut launcher = Launcher::new(gpu, call, operands, resets, steps);
        let last = state.as_ref().map(|state| as_state(scan, state));
        if first > 0 {
            gpu.queue.flush();
            launcher.set(Slot::Operand(Input::Initial), last.clone());
        }
        launcher.set(Slot::Output, Some(by_step(scan, &output)));
        launcher.set(Slot::Last, last);
        launcher.set(Slot::States, checkpoints.clone().map(|all| all.narrowed(1, earlier, count)));
        launcher.launch(Work::Forward, interval);
    }
    [output].into_iter().chain(state.filter(|_| scan.returns_state)).chain(checkpoints).collect()
}

/// Returns the gradient of each operand that wants one. The last entry of `operands` holds the
/// checkpoints.
pub(crate) fn backward(
    gpu: &Gpu,
    operands: &[Operand<DeviceArray>],
    resets: Option<&DeviceArray>,
    cotangents: &[Option<DeviceArray>],
    call: &MatrixScanCall,
) -> Vec<Option<DeviceArray>> {
    let (scan, working) = (&call.scan, state_dtype(call.dtype));
    let saved: Vec<DeviceArray> =
        operands.iter().filter_map(|operand| operand.tensor.clone()).collect();
    let (checkpoints, inputs) = saved.split_last().expect("the operands are kept");
    let adjoint = gpu.array(scan.shape(Input::Initial)[..].into(), working);
    let gradient = |(input, operand): (Input, &Operand<DeviceArray>)| {
        operand.wants_gradient.then(|| match input {
            Input::Initial => adjoint.clone(),
            _ => gpu.array(operand.shape.clone(), operand.dtype),
        })
    };
    let gradients: Vec<Option<DeviceArray>> = scan.inputs().zip(operands).map(gradient).collect();

    let interval = scan.checkpoint_interval.expect("the forward pass kept checkpoints");
    let mut later_adjoint = cotangents.get(1).and_then(Option::as_ref);
    for index in (0..scan.spans()).rev() {
        let steps = index * interval..scan.length.min((index + 1) * interval);
        let mut launcher = Launcher::new(gpu, call, inputs, resets, steps);
        let checkpoint = checkpoints.clone().narrowed(1, index * scan.heads, scan.heads);
        launcher.set(Slot::Operand(Input::Initial), Some(checkpoint));
        launcher
            .set(Slot::Cotangent, cotangents[0].as_ref().map(|cotangent| by_step(scan, cotangent)));
        launcher.set(Slot::LaterAdjoint, later_adjoint.map(|later| as_state(scan, later)));
        launcher.set(Slot::EarlierAdjoint, Some(as_state(scan, &adjoint)));
        let wanted = scan
            .inputs()
            .zip(&gradients)
            .filter_map(|(input, array)| Some((input, array.as_ref()?)));
        differentiate_span(launcher, wanted, working);
        later_adjoint = Some(&adjoint);
        if scan.length > gpu.limits.steps {
            gpu.queue.flush();
        }
    }
    gradients
}

fn differentiate_span<'a>(
    mut launcher: Launcher,
    wanted: impl Iterator<Item = (Input, &'a DeviceArray)>,
    working: DType,
) {
    let (gpu, scan, steps) = (launcher.gpu, launcher.scan, launcher.steps.len());
    let MatrixScan { rule, batch, heads, rows, lanes, .. } = scan;
    let (tiles, lane_blocks) = (steps.div_ceil(TILE_STEPS), lanes.div_ceil(LANES_PER_BLOCK));
    let mut by_lane = vec![Slot::Written, Slot::WrittenGradient];
    if rule.delta_rule {
        by_lane.push(Slot::Error);
    }
    if rule.low_rank {
        by_lane.extend([Slot::Recalled, Slot::RecalledGradient]);
    }
    let (mut by_tile, mut by_row, mut totals) =
        (vec![Slot::States, Slot::Adjoints], vec![], vec![]);
    for (input, gradient) in wanted {
        match input {
            Input::Initial => continue,
            Input::Value | Input::StepSize => {
                launcher.set(Slot::Gradient(input), Some(by_step(&scan, gradient)));
                continue;
            }
            Input::Beta => by_lane.push(Slot::Gradient(input)),
            Input::Rate => by_tile.push(Slot::Gradient(input)),
            _ => by_row.push(Slot::Gradient(input)),
        }
        totals.push((input, gradient));
    }
    // Arrays of one shape share a buffer, because a kernel can bind only a limited number of
    // buffers.
    for (slots, shape) in [
        (&by_lane, [batch, steps, heads, lanes]),
        (&by_tile, [batch, tiles * heads, rows, lanes]),
        (&by_row, [batch, steps, heads * lane_blocks, rows]),
    ] {
        if !slots.is_empty() {
            let arrays = gpu.packed_arrays(slots.len(), shape.into(), working);
            slots.iter().zip(arrays).for_each(|(&slot, array)| launcher.set(slot, Some(array)));
        }
    }

    launcher.launch(Work::Forward, TILE_STEPS);
    launcher.launch(Work::Adjoint, TILE_STEPS);
    for work in [Work::SumOverLanes, Work::SumOverRows] {
        if launcher.has_results_of(work) {
            launcher.launch(work, TILE_STEPS);
        }
    }
    for (input, gradient) in totals {
        let total =
            if input.has_steps() { by_step(&scan, gradient) } else { as_state(&scan, gradient) };
        launcher.set(Slot::Total, Some(total));
        launcher.launch(Work::Total(input), TILE_STEPS);
    }
}
