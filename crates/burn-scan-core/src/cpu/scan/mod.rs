//! Scans and reductions along one axis of an array.
//!
//! A kernel handles only one small block of adjacent lanes. This module covers an array of any
//! shape with such blocks. [`forward`] and [`backward`] check the [`Call`], allocate the results,
//! and describe every operand as a view in a `ScanJob`. The job then runs in one of these ways:
//!
//! | Module | When | How |
//! |---|---|---|
//! | `sweep` | Usually. | Threads take panels along the axis, tile by tile. |
//! | `chunked` | Lanes are few and long. | The axis is cut into chunks, which become lanes. |
//! | `fold` | A reduction is commutative. | Vectors run along each contiguous row. |
//! | `elementwise` | Steps are independent. | Steps are treated as lanes. |
//! | `direct`, `dense` | The job is small. | One block covers the arrays' own memory. |
//!
//! For example, take a cumulative sum along the last axis of a row-major `[1000, 4096]` array.
//! `layout` cuts its 1000 lanes into panels of 16, and the axis into tiles of 64 steps. For each
//! tile, a thread's `workspace` transposes the input into scratch, runs the kernel, transposes the
//! output back, and keeps the 16 sums as the state for the next tile.

mod call;
mod checkpoints;
mod chunked;
mod dense;
mod direct;
mod elementwise;
mod fold;
mod job;
mod layout;
mod subnormals;
mod sweep;
mod table;
mod workspace;

pub use call::Call;
pub use checkpoints::Checkpoints;
use chunked::{Chunks, Unstable, chunk_length};
pub use dense::try_forward_dense;
use job::{ScanJob, Setup};
use smallvec::SmallVec;

use super::{
    Gradient, Output, Settings,
    memory::{LaneView, Sink},
    timeline::Stopwatch,
};
use crate::{
    Dtype, View,
    kernel::{Pass, Role},
    shape::broadcasts_to,
};

/// What [`forward`] returns.
#[derive(Debug)]
pub struct Forward {
    /// The outputs, and then the last state if the call asks for it.
    pub results: SmallVec<[Output; 2]>,
    /// States saved along the way, which spare [`backward`] a pass over the inputs.
    pub checkpoints: Option<Checkpoints>,
}

/// What [`backward`] needs from the forward pass.
#[derive(Clone, Copy, Debug)]
pub struct Saved<'a> {
    /// All the operands of the forward pass. An additive call needs none.
    pub operands: &'a [View<'a>],
    /// The reset mask of the forward pass.
    pub resets: Option<&'a View<'a>>,
    /// The checkpoints that the forward pass returned. Without them, the states are recomputed.
    pub checkpoints: Option<&'a Checkpoints>,
}

/// Runs a scan. An output may replace an [overwritable](View::overwritable) input. The state starts
/// again wherever `resets` is not zero.
///
/// # Panics
///
/// If an operand's shape or dtype does not fit the call.
#[track_caller]
pub fn forward(
    settings: Settings,
    call: &Call,
    operands: &mut [View],
    resets: Option<&View>,
) -> Forward {
    let _stopwatch = Stopwatch::start_if_recording();
    let setup = Setup::new(settings, call, operands[call.inputs - 1].dtype());
    call.check(&setup.traits, operands, resets);
    let attempt = |chunk| try_forward(&setup, call, operands, resets, chunk);
    attempt(chunk_length(&setup, call, &[])).or_else(|Unstable| attempt(None)).expect(IN_ORDER)
}

/// The gradient of each operand that has an entry in `wanted`. `cotangents` has an entry for each
/// float result, and a gradient may replace an [overwritable](View::overwritable) one.
///
/// # Panics
///
/// If a shape or a dtype does not fit the call.
#[track_caller]
pub fn backward(
    settings: Settings,
    call: &Call,
    saved: Saved,
    cotangents: &mut [Option<View>],
    wanted: &[Option<Gradient>],
) -> Vec<Option<Output>> {
    let _stopwatch = Stopwatch::start_if_recording();
    let mut setup = Setup::new(settings, call, Dtype::F64);
    call.check(&setup.traits, saved.operands, saved.resets);
    assert!(call.additive || saved.operands.len() >= call.inputs, "the gradient needs every input");
    for (index, gradient) in wanted.iter().enumerate() {
        if let Some(gradient) = gradient {
            call.check_operand(&setup.traits, index, gradient.shape);
        }
    }
    let chunk = saved.checkpoints.and_then(|checkpoints| checkpoints.chunk_length);
    let chunk = chunk.or_else(|| chunk_length(&setup, call, wanted));
    let mut attempt = |chunk| try_backward(&mut setup, call, saved, cotangents, wanted, chunk);
    attempt(chunk).or_else(|Unstable| attempt(None)).expect(IN_ORDER)
}

/// Whether [`forward`] may combine elements for this call, and so rely on its operator's laws.
pub fn may_regroup(settings: Settings, call: &Call) -> bool {
    let setup = Setup::new(settings, call, Dtype::F64);
    let may_fold = setup.traits.commutative
        && !call.has_output_for_each_step()
        && call.length() >= fold::SHORTEST_ROW;
    may_fold || setup.traits.regroups && chunk_length(&setup, call, &[]).is_some()
}

const IN_ORDER: &str = "only chunks can be unstable";

fn try_forward(
    setup: &Setup,
    call: &Call,
    operands: &[View],
    resets: Option<&View>,
    chunk: Option<usize>,
) -> Result<Forward, Unstable> {
    let mut job = ScanJob::along(call.shape, call.axis);
    read_operands(&mut job, operands, resets, call);
    // If the chunks prove unstable, the scan is redone without them, so they must not overwrite the
    // inputs.
    let spares_inputs =
        chunk.is_some() && (setup.traits.custom || setup.may_amplify(Pass::Forward));
    let mut donors: SmallVec<[_; 4]> = operands[..call.inputs]
        .iter()
        .map(|input| Some(input).filter(|_| !spares_inputs))
        .collect();
    let new =
        |shape: &[usize], dtype| Sink::new(setup.settings.allocation, shape, dtype, call.axis);

    let mut sinks = SmallVec::<[Sink; 2]>::new();
    let mut add = |role, number, (sink, view)| {
        job.add(role, number, view);
        sinks.push(sink);
    };
    for (number, &dtype) in call.outputs.iter().enumerate() {
        if call.reduces {
            add(Role::Reduced, number, new(&call.state_shape(), dtype));
        } else {
            let overwriting = Sink::overwriting(&mut donors, call.shape, dtype, call.axis);
            add(Role::Output, number, overwriting.unwrap_or_else(|| new(call.shape, dtype)));
        }
    }
    if let Some(dtype) = call.state {
        for number in 0..setup.traits.states {
            add(Role::After, number, new(&call.state_shape(), dtype));
        }
    }

    let mut forward = Forward { results: SmallVec::new(), checkpoints: None };
    // SAFETY: every view is of an operand or a sink that outlives the job, and broadcasts to the
    // call's shape. A job that succeeds writes every element of every sink.
    unsafe {
        if job.prepare(call.reverse) {
            match chunk {
                Some(length) => {
                    let chunks = Chunks::new(setup, &job, length);
                    forward.checkpoints = Some(chunks.forward(job.has(Role::Output))?);
                }
                None if call.elementwise => elementwise::run(setup, job),
                None => {
                    forward.checkpoints = Checkpoints::written_by(setup, call, &mut job);
                    sweep::run(setup, Pass::Forward, &job);
                }
            }
        }
        sinks.into_iter().for_each(|sink| forward.results.push(sink.finish(setup.settings)));
    }
    Ok(forward)
}

fn try_backward(
    setup: &mut Setup,
    call: &Call,
    saved: Saved,
    cotangents: &[Option<View>],
    wanted: &[Option<Gradient>],
    chunk: Option<usize>,
) -> Result<Vec<Option<Output>>, Unstable> {
    let (state_shape, allocation) = (call.state_shape(), setup.settings.allocation);
    let mut job = ScanJob::along(call.shape, call.axis);
    read_operands(&mut job, saved.operands, saved.resets, call);
    let outputs = call.outputs.iter().filter(|dtype| dtype.is_float()).count();
    assert!(cotangents.len() <= outputs + setup.traits.states, "there are too many cotangents");
    let spares_cotangents = chunk.is_some() && !call.additive;
    let mut donors = SmallVec::<[_; 4]>::new();
    for (result, cotangent) in cotangents.iter().enumerate() {
        let (role, number, shape) = match result.checked_sub(outputs) {
            Some(number) => (Role::AdjointAfter, number, &state_shape[..]),
            None if call.reduces => (Role::Reduced, result, &state_shape[..]),
            None => (Role::Output, result, call.shape),
        };
        donors.push(cotangent.as_ref().filter(|_| role == Role::Output && !spares_cotangents));
        if let Some(cotangent) = cotangent {
            let found = cotangent.shape();
            assert!(broadcasts_to(found, shape), "a cotangent has shape {found:?}, not {shape:?}");
            job.add(role, number, LaneView::of(cotangent, call.axis));
        }
    }

    let sink = |(index, &gradient): (usize, &Option<Gradient>)| {
        let gradient @ Gradient { shape, dtype } = gradient?;
        let (role, number, full_shape, donors) = match index.checked_sub(call.inputs) {
            Some(number) => (Role::AdjointBefore, number, &state_shape[..], &mut [][..]),
            None => (Role::Gradient, index, call.shape, &mut donors[..]),
        };
        let (sink, view) = match shape == full_shape {
            true => Sink::overwriting(donors, shape, dtype, call.axis)
                .unwrap_or_else(|| Sink::new(allocation, shape, dtype, call.axis)),
            false => Sink::summed(allocation, gradient, call.axis),
        };
        job.add(role, number, view);
        Some(sink)
    };
    let sinks: SmallVec<[_; 2]> = wanted.iter().enumerate().map(sink).collect();
    setup.differentiate(&job);

    // SAFETY: as in `try_forward`.
    unsafe {
        if job.prepare(call.reverse) {
            match chunk {
                Some(length) => Chunks::new(setup, &job, length).backward(saved.checkpoints)?,
                None => {
                    if let Some(checkpoints) = saved.checkpoints {
                        checkpoints.lend_to(setup, &mut job);
                    }
                    sweep::run(setup, Pass::Backward, &job);
                }
            }
        }
        Ok(sinks.into_iter().map(|sink| Some(sink?.finish(setup.settings))).collect())
    }
}

fn read_operands(job: &mut ScanJob, operands: &[View], resets: Option<&View>, call: &Call) {
    for (index, operand) in operands.iter().enumerate() {
        let (role, number) = call.role_of(index);
        job.add(role, number, LaneView::of(operand, call.axis));
    }
    if let Some(mask) = resets {
        job.add(Role::Reset, 0, LaneView::of(mask, call.axis));
    }
    if call.positions {
        job.add(Role::Input, call.inputs, LaneView::positions(call.shape.len()));
    }
}
