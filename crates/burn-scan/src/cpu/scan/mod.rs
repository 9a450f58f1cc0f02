//! Scans and reductions of host tensors: allocates results and describes operands as a job.

mod chunked;
mod fold;
mod job;
mod layout;
mod sweep;
mod table;
mod workspace;

use job::{Job, Setup};

use super::{
    HostTensor,
    kernel::{Pass, Role},
    memory::{Sink, View},
};
use crate::{
    backend::{Operand, converted},
    call::ScanCall,
};

pub(crate) fn forward<T: HostTensor>(
    operands: Vec<T>,
    resets: Option<T>,
    call: &ScanCall,
) -> Vec<T> {
    let setup = Setup::new(call, operands[call.inputs - 1].dtype());
    let mut operands: Vec<Option<T>> = operands.into_iter().map(Some).collect();
    let mut job = read_operands(&operands, &resets, call);

    let mut sinks = Vec::with_capacity(call.outputs.len());
    for (number, &dtype) in call.outputs.iter().enumerate() {
        let (role, (sink, view)) = if call.reduces {
            (Role::Reduced, Sink::fresh(call.state_shape(), dtype, call.axis))
        } else {
            let donors = &mut operands[..call.inputs];
            (Role::Output, Sink::reusing(donors, &call.shape, dtype, call.axis))
        };
        job.add(role, number, view);
        sinks.push(sink);
    }
    if let Some(dtype) = call.state {
        for number in 0..setup.traits.states {
            let (sink, view) = Sink::fresh(call.state_shape(), dtype, call.axis);
            job.add(Role::After, number, view);
            sinks.push(sink);
        }
    }

    // SAFETY: every view is of an operand or a sink that outlives the job, and broadcasts to the
    // call's shape. The job writes every element of every sink.
    unsafe {
        run(&setup, Pass::Forward, job, call.reverse);
        converted(sinks, |sink| sink.into_tensor(setup.isa))
    }
}

/// The gradient of each operand that wants one. `cotangents` has an entry for each float result.
pub(crate) fn backward<T: HostTensor>(
    operands: &[Operand<T>],
    resets: Option<T>,
    mut cotangents: Vec<Option<T>>,
    call: &ScanCall,
) -> Vec<Option<T>> {
    let setup = Setup::new(call, operands[call.inputs - 1].dtype);
    let mut job = read_operands(operands.iter().map(|operand| &operand.tensor), &resets, call);
    let outputs = call.outputs.iter().filter(|dtype| dtype.is_float()).count();
    for (result, cotangent) in cotangents.iter().enumerate() {
        let (role, number) = match result.checked_sub(outputs) {
            Some(number) => (Role::AdjointAfter, number),
            None if call.reduces => (Role::Reduced, result),
            None => (Role::Output, result),
        };
        if let Some(cotangent) = cotangent {
            job.add(role, number, View::of(cotangent, call.axis));
        }
    }

    let mut sinks = Vec::with_capacity(operands.len());
    for (index, Operand { shape, dtype, wants_gradient, .. }) in operands.iter().enumerate() {
        let (role, number, full_shape, donors) = match index.checked_sub(call.inputs) {
            Some(number) => (Role::AdjointBefore, number, call.state_shape(), 0),
            None if call.reduces => (Role::Gradient, index, call.shape.clone(), 0),
            None => (Role::Gradient, index, call.shape.clone(), outputs),
        };
        sinks.push(wants_gradient.then(|| {
            let (sink, view) = match *shape == full_shape {
                true => Sink::reusing(&mut cotangents[..donors], shape, *dtype, call.axis),
                false => Sink::summed(shape.clone(), *dtype, call.axis),
            };
            job.add(role, number, view);
            sink
        }));
    }

    // SAFETY: as in `forward`; cotangents have the shapes of the results.
    unsafe {
        run(&setup, Pass::Backward, job, call.reverse);
        converted(sinks, |sink| sink.map(|sink| sink.into_tensor(setup.isa)))
    }
}

fn read_operands<'a, T: HostTensor + 'a>(
    operands: impl IntoIterator<Item = &'a Option<T>>,
    resets: &Option<T>,
    call: &ScanCall,
) -> Job {
    let mut job = Job::along(&call.shape, call.axis);
    for (index, operand) in operands.into_iter().enumerate() {
        let (role, number) = match index.checked_sub(call.inputs) {
            None => (Role::Input, index),
            Some(number) => (Role::Before, number),
        };
        if let Some(operand) = operand {
            job.add(role, number, View::of(operand, call.axis));
        }
    }
    if let Some(mask) = resets {
        job.add(Role::Reset, 0, View::of(mask, call.axis));
    }
    if call.positions {
        job.add(Role::Input, call.inputs, View::positions(call.shape.num_dims()));
    }
    job
}

unsafe fn run(setup: &Setup, pass: Pass, mut job: Job, reverse: bool) {
    if job.grid.lanes() == 0 {
        return;
    }
    if reverse {
        job.reverse();
    }
    job.grid.coalesce();
    match layout::chunk_length(setup, pass, &job) {
        Some(length) => chunked::run(setup, pass, &job, length),
        None => sweep::run(setup, pass, &job),
    }
}
