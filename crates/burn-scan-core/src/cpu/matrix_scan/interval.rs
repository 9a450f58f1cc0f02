//! How far apart the CPU engine puts its checkpoints. The client of a server needs to know this
//! too, so it is built even when the engine is not.

use super::{Input, MatrixScan};

/// How many steps the forward pass copies to scratch together. Every checkpoint interval is a
/// multiple of it.
pub(super) const BLOCK_STEPS: usize = 32;

/// The least work, in steps of one number of the state, that is worth handing to another thread.
pub(super) const TASK_WORK: usize = 1 << 17;

/// The fewest steps between checkpoints. Saving more states would cost more than recomputing them.
const SHORTEST_SPAN: usize = 64;

/// A small state gets longer spans, so that each span is worth a task (see [`TASK_WORK`]). Spans
/// are lengthened for that reason only up to this many steps.
const LONGEST_SMALL_SPAN: usize = 256;

/// The number of steps between checkpoints. It is chosen so that the checkpoints take at most a
/// quarter of the memory of the inputs, the output and their gradients.
pub fn checkpoint_interval(call: &MatrixScan) -> usize {
    let one_step = MatrixScan { batch: 1, length: 1, ..*call };
    let streamed = call.inputs().filter(|input| input.has_steps()).chain([Input::Value]);
    let numbers: usize =
        streamed.map(|input| one_step.shape(input).iter().product::<usize>()).sum();
    let state = call.heads * call.rows * call.lanes;
    let by_memory =
        (4 * state * call.dtype.of_state().size()).div_ceil(2 * numbers.max(1) * call.dtype.size());
    let by_work = (TASK_WORK * call.groups / state.max(1)).min(LONGEST_SMALL_SPAN);
    by_memory.max(by_work).max(SHORTEST_SPAN).next_multiple_of(BLOCK_STEPS)
}
