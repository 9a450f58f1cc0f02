//! Scans and reductions on a GPU.
//!
//! A scan is sequential by definition, but a GPU needs thousands of units to be busy. So the steps
//! are *regrouped*, which associativity allows. A team takes its lane one *tile* at a time, and
//! each member of the team takes a few consecutive steps of the tile:
//!
//! 1. Each member combines its own elements into a total.
//! 2. The team scans those totals, which gives each member the state before its first step.
//! 3. Each member steps through its own elements from that state.
//!
//! In floating point, regrouping can overflow or cancel where a plain loop would not. `check`
//! detects that, and the tile is then redone in order. If the lanes are few and long, they are also
//! cut into *chunks* for different cubes, as `stages` describes. A recurrence cannot be regrouped
//! at all, so each unit takes a whole lane, as `in_order` describes.
//!
//! | Files | Job |
//! |---|---|
//! | `spec`, `algebra`, `adjoint` | The tapes that the forward and backward passes evaluate. |
//! | `job`, `plan`, `stages`, `packing` | On the host: the arrays, the layout, and the launches. |
//! | `kernel`, `entry` | The description of one kernel, and its entry point. |
//! | `unit`, `tile`, `check`, `carry` | The parts that every kernel is made of. |
//! | `forward`, `backward`, `in_order` | The kernels' bodies. |
//!
//! This file allocates an op's results and describes its arrays as a job.

mod adjoint;
mod algebra;
mod backward;
mod carry;
mod check;
mod entry;
mod forward;
mod in_order;
mod job;
mod kernel;
mod packing;
mod plan;
mod spec;
mod stages;
mod tile;
mod unit;

use burn::tensor::{DType, Shape};
use burn_scan_core::{Dtype, builtin};
use job::Job;
use kernel::{Flow, Role};
use plan::ScanPlan;

use super::{DeviceArray, Gpu, broadcast::partial_shape, device::Precision};
use crate::{
    call::{GradientRule, Operand, ScanCall},
    shape::merge_neighbours,
};

pub(crate) fn forward(
    gpu: &Gpu,
    operands: Vec<DeviceArray>,
    resets: Option<DeviceArray>,
    call: &ScanCall,
) -> Vec<DeviceArray> {
    let values = operands[call.inputs - 1].dtype;
    let mut job = Job::new(gpu, operands.iter().map(Some), resets, values, call);
    let results: Vec<DeviceArray> =
        call.results().into_iter().map(|(shape, dtype)| gpu.array(shape, dtype)).collect();
    let (outputs, state) = results.split_at(call.outputs.len());
    job.write(if call.reduces { Role::Reduced } else { Role::Output }, 0, outputs);
    job.write(Role::Last, 0, state);
    packing::run(gpu, &job, &ScanPlan::new(gpu, &job));
    results
}

/// The gradient of each operand that wants one. `cotangents` has an entry for each float result.
pub(crate) fn backward(
    gpu: &Gpu,
    operands: &[Operand<DeviceArray>],
    resets: Option<DeviceArray>,
    cotangents: Vec<Option<DeviceArray>>,
    call: &ScanCall,
) -> Vec<Option<DeviceArray>> {
    let (arrays, values) =
        (operands.iter().map(|x| x.tensor.as_ref()), operands[call.inputs - 1].dtype);
    let mut states = Job::new(gpu, arrays, resets, values, call);
    let has_steps = |operand: &Operand<DeviceArray>| operand.shape[call.axis] == call.length();
    let wanted =
        operands[..call.inputs].iter().filter(|input| input.wants_gradient && has_steps(input));
    let step_gradients = wanted.map(|input| input.shape.clone()).collect();
    let mut job = Job { flow: Flow::Adjoints, step_gradients, ..states.clone() };
    let outputs = call.outputs.iter().filter(|dtype| dtype.is_float()).count();
    for (result, cotangent) in cotangents.iter().enumerate() {
        match result.checked_sub(outputs) {
            Some(number) => job.read(Role::LastCotangent, number, cotangent),
            None if call.reduces => job.read(Role::ReducedCotangent, result, cotangent),
            None => job.read(Role::Cotangent, result, cotangent),
        }
    }

    let (Precision { working, wide }, plan) = (job.precision, ScanPlan::new(gpu, &job));
    let (tiles, size) = (call.length().div_ceil(plan.tile()), job.spec.state_size());
    if !job.spec.additive && (tiles > 1 || call.reduces) {
        for (role, length) in [(Role::Checkpoint, tiles), (Role::Last, usize::from(call.reduces))] {
            let table = gpu.packed_arrays(size, job.with_length(length), wide);
            states.write(role, 0, &table);
            job.read(role, 0, &table);
        }
        packing::run(gpu, &states, &plan);
    }

    // Where an operand broadcasts, the kernel writes partial sums, which are then added in a fixed
    // order.
    let (chunks, lane_box) = (plan.chunking.chunks(call.length()), job.lane_box(plan.team_layout));
    let mut terms = vec![None; operands.len()];
    for (index, operand) in
        operands.iter().enumerate().filter(|(_, operand)| operand.wants_gradient)
    {
        let (role, number, length) = match index.checked_sub(call.inputs) {
            Some(number) => (Role::InitialGradient, number, 1),
            None if has_steps(operand) => (Role::Gradient, index, call.length()),
            None => (Role::GradientSum, index, chunks * plan.team_layout.size),
        };
        let lanes = lane_box.as_ref().filter(|_| role == Role::Gradient);
        let summed = lanes.and_then(|lanes| lanes.summed(&call.shape, call.axis, &operand.shape));
        let shape = partial_shape(&job.with_length(length), summed.as_ref());
        let dtype = if shape == operand.shape { operand.dtype } else { working };
        job.write_terms(role, number, terms[index].insert(gpu.array(shape, dtype)), summed);
    }
    packing::run(gpu, &job, &plan);
    let total = |(terms, x): (Option<DeviceArray>, &Operand<DeviceArray>)| {
        Some(sum_to(gpu, terms?, &x.shape, x.dtype))
    };
    terms.into_iter().zip(operands).map(total).collect()
}

/// Adds up a row-major array over the axes on which `target` is 1.
pub(super) fn sum_to(gpu: &Gpu, terms: DeviceArray, target: &Shape, dtype: DType) -> DeviceArray {
    let axes: Vec<usize> =
        (0..target.num_dims()).filter(|&d| terms.shape[d] != target[d]).collect();
    let (shape, mut axes) = match axes.is_empty() {
        true if terms.dtype == dtype => return terms,
        true => ([target.num_elements(), 1].into(), smallvec::smallvec![1]),
        false => merge_neighbours(&terms.shape, &axes),
    };
    let mut sums = terms.reshaped(shape);
    while let Some(axis) = axes.pop() {
        let call = ScanCall {
            reduces: true,
            gradient: GradientRule::Additive,
            ..ScanCall::plain(
                builtin::sum(Dtype::F64),
                sums.shape.clone(),
                axis,
                if axes.is_empty() { dtype } else { sums.dtype },
            )
        };
        sums = forward(gpu, vec![sums], None, &call).remove(0);
    }
    sums.reshaped(target.clone())
}
