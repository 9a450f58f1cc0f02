//! The states that a forward pass saves, so that the backward pass need not recompute them.

use super::{
    Call,
    job::{ScanJob, Setup},
    layout::{FEWEST_VECTOR_LANES, SERIAL_STEPS},
    table::LaneTable,
};

/// The number of steps between checkpoints in a job with no chunks. The checkpoints then take 3% of
/// the memory of an f32 input.
pub(super) const SPAN: usize = 64;

/// The number of steps between checkpoints in a job with this many lanes. A few lanes run one at a
/// time, and need longer spans to repay the set-up of each.
fn span(lanes: usize) -> usize {
    if lanes < FEWEST_VECTOR_LANES { SERIAL_STEPS } else { SPAN }
}

/// States of each lane at even intervals, as the forward pass found them.
#[derive(Debug)]
pub struct Checkpoints {
    /// The chunk length, if the forward pass used chunks. `states` then holds the state before each
    /// chunk and after the last. Otherwise it holds the state before each span except the first.
    pub(super) chunk_length: Option<usize>,
    pub(super) states: LaneTable,
}

impl Checkpoints {
    /// Makes a job with no chunks write checkpoints, if they are wanted and would save a pass.
    pub(super) fn written_by(setup: &Setup, call: &Call, job: &mut ScanJob) -> Option<Self> {
        let lanes = job.grid.lanes();
        let are_useful = call.keeps_checkpoints
            && call.has_output_for_each_step()
            && !call.additive
            && job.length > if setup.traits.custom { span(lanes) } else { 2 * span(lanes) };
        are_useful.then(|| {
            let states =
                LaneTable::new(setup, lanes, job.length.div_ceil(span(lanes)), setup.traits.states);
            states.add_checkpoints(job, span(lanes));
            Self { chunk_length: None, states }
        })
    }

    /// Gives the states before each span to a backward job with no chunks.
    pub(super) fn lend_to(&self, setup: &Setup, job: &mut ScanJob) {
        if self.chunk_length.is_none() {
            let lanes = job.grid.lanes();
            self.states_for([lanes, job.length.div_ceil(span(lanes)), setup.traits.states])
                .add_checkpoints(job, span(lanes));
        }
    }

    /// The table of states. It panics unless the table has these counts of lanes, columns and
    /// numbers.
    pub(super) fn states_for(&self, sizes: [usize; 3]) -> &LaneTable {
        assert_eq!(self.states.sizes, sizes, "the checkpoints are those of another call");
        &self.states
    }
}
