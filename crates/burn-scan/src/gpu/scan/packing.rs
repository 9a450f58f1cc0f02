//! Runs a job that has more arrays than a kernel can bind.
//!
//! WebGPU promises only 8 buffers and Metal 31, but the backward pass of a step with 24 inputs has
//! over 50 arrays. In such a case the arrays are packed side by side into a few buffers. That costs
//! one copy of each array: inputs are copied in beforehand, and results are copied out afterwards.

use std::sync::Arc;

use burn::tensor::{DType, Shape};
use burn_scan_core::{Dtype, builtin};

use super::{job::Job, kernel::Role, plan::ScanPlan};
use crate::{
    call::ScanCall,
    dtype::state_dtype,
    gpu::{DeviceArray, Gpu, code::VECTOR},
};

/// The most buffers that a launch binds besides the job's own. A long lane's chunks need them for
/// their summaries, their end states and the redo flag.
const ADDED_BY_A_LAUNCH: usize = 3;

/// Runs the job, with its arrays packed if they would not fit otherwise.
pub(super) fn run(gpu: &Gpu, job: &Job, plan: &ScanPlan) {
    let mut buffers: Vec<_> =
        job.operands.iter().map(|original| Arc::as_ptr(&original.array.memory)).collect();
    buffers.sort_unstable();
    buffers.dedup();
    if buffers.len() + ADDED_BY_A_LAUNCH <= gpu.limits.buffers {
        return job.run(gpu, plan);
    }

    let mut packed = job.clone();
    for pack in packs(gpu, job) {
        let (dtype, mut offset) = (packed_dtype(job, pack[0]), 0);
        let total: usize = pack.iter().map(|&index| padded_size(&job.operands[index].array)).sum();
        let whole = gpu.array([total].into(), dtype);
        for index in pack {
            let array = &mut packed.operands[index].array;
            *array = DeviceArray { offset, ..whole.clone() }.reshaped(array.shape.clone());
            offset += padded_size(array);
        }
    }
    let pairs = job.operands.iter().zip(&packed.operands);
    let moved = pairs
        .filter(|(original, packed)| !Arc::ptr_eq(&original.array.memory, &packed.array.memory));
    for (original, packed) in moved.clone().filter(|(original, _)| !original.written) {
        copy(gpu, &original.array, &packed.array);
    }
    packed.run(gpu, plan);
    for (original, packed) in moved.filter(|(original, _)| original.written) {
        copy(gpu, &packed.array, &original.array);
    }
}

/// Chooses which operands to pack together, and returns their indices for each new buffer.
/// Checkpoints are left out, because they were allocated side by side.
fn packs(gpu: &Gpu, job: &Job) -> Vec<Vec<usize>> {
    let (operands, mut packs) = (&job.operands, Vec::<Vec<usize>>::new());
    for (index, operand) in operands.iter().enumerate() {
        if !operand.array.dtype.is_float() || operand.role == Role::Checkpoint {
            continue;
        }
        let dtype = packed_dtype(job, index);
        let has_room = |pack: &&mut Vec<usize>| {
            let size: usize =
                pack.iter().chain([&index]).map(|&i| padded_size(&operands[i].array)).sum();
            (packed_dtype(job, pack[0]), operands[pack[0]].written) == (dtype, operand.written)
                && size * dtype.size() <= gpu.limits.buffer_bytes
        };
        match packs.iter_mut().find(has_room) {
            Some(pack) => pack.push(index),
            None => packs.push(vec![index]),
        }
    }
    packs.retain(|pack| pack.len() > 1);
    packs
}

/// Half precision is packed as f32, so that it can share a buffer with a state.
fn packed_dtype(job: &Job, operand: usize) -> DType {
    state_dtype(job.operands[operand].array.dtype)
}

/// The number of elements in an array, rounded up so that the next array starts on a whole vector.
fn padded_size(array: &DeviceArray) -> usize {
    array.shape.num_elements().next_multiple_of(VECTOR)
}

/// Copies an array, converting its dtype. A running maximum along a new axis of size 1 leaves every
/// number unchanged, so no separate kernel is needed.
fn copy(gpu: &Gpu, from: &DeviceArray, to: &DeviceArray) {
    let shape: Shape = [&from.shape[..], &[1]].concat().into();
    let [from, to] = [from, to].map(|array| {
        let strides = array.strides.iter().copied().chain([1]).collect();
        DeviceArray { shape: shape.clone(), strides, ..array.clone() }
    });
    let call =
        ScanCall::plain(builtin::max(Dtype::F64), shape.clone(), shape.num_dims() - 1, from.dtype);
    let mut job = Job::new(gpu, [Some(&from)].into_iter(), None, from.dtype, &call);
    job.write(Role::Output, 0, [&to]);
    job.run(gpu, &ScanPlan::new(gpu, &job));
}
