//! Decides whether a call stays within a GPU's limits.
//!
//! An op chooses between the kernels and the portable engine before its forward pass, so these
//! checks cover the backward pass too. They need only the limits and no device, so the client of a
//! server can apply them to that server's limits.

use burn::tensor::DType;
use burn_scan_core::cpu::matrix_scan::{Input, MatrixScan};

use crate::{
    call::{MatrixScanCall, ScanCall, WindowCall},
    dtype::state_dtype,
    gpu_limits::{GpuLimits, VECTOR},
    shape::resized,
};

/// The number of steps in a tile of a matrix scan. A unit keeps the history of one number of the
/// state over a tile in its registers. With 16 steps, RWKV-7's five sums for each step would no
/// longer fit beside that history.
pub(crate) const TILE_STEPS: usize = 12;

/// In the backward pass of a matrix scan, one unit adds up a gradient's terms over a block of this
/// many lanes.
pub(crate) const LANES_PER_BLOCK: usize = 64;

/// The most rows that the state of a matrix scan may have. A unit keeps a column of the state in
/// registers, and has about this many registers.
const MOST_ROWS: usize = 256;

/// Scratch of this many numbers is always acceptable, so smaller jobs are not cut up to save it.
pub(crate) const SMALL_SCRATCH: usize = 1 << 24;

/// The number of buffers that a scan may need besides its packed ones. One is the reset mask, and
/// two serve the chunks of a long lane. The last holds positions, summaries or a reduction's last
/// state.
const UNPACKED_BUFFERS: usize = 4;

/// The buffers that the backward pass of a matrix scan binds besides the call's inputs.
const MATRIX_BACKWARD_BUFFERS: usize = 6;

impl GpuLimits {
    /// How many arrays of `numbers` elements fit in one buffer. The answer is at least 1, even if a
    /// single array is too large.
    pub(crate) fn arrays_in_a_buffer(&self, numbers: usize, dtype: DType) -> usize {
        let bytes = numbers.max(1).next_multiple_of(VECTOR).saturating_mul(dtype.size());
        (self.buffer_bytes / bytes).max(1)
    }

    /// Whether a scan's arrays fit in the buffers of a kernel, once they are packed together.
    pub(crate) fn fit_scan(
        &self,
        call: &ScanCall,
        operands: usize,
        values: DType,
        is_tracked: bool,
    ) -> bool {
        let states = call.program.traits().states;
        let results = call.outputs.len() + if call.state.is_some() { states } else { 0 };
        let packed = self.arrays_in_a_buffer(call.shape.num_elements(), state_dtype(values));
        // Arrays that are read, arrays that are written, and checkpoints are packed separately.
        let kinds = match is_tracked {
            true => [operands + results, operands, states],
            false => [operands, results, 0],
        };
        let needed: usize = kinds.iter().map(|arrays| arrays.div_ceil(packed)).sum();
        needed + UNPACKED_BUFFERS <= self.buffers
    }

    /// Whether a windowed sum's backward pass has room for two copies of the gradient of `x`, which
    /// it needs if several teams are to work on one lane.
    pub(crate) fn fit_windowed_backward(&self, call: &WindowCall, values: DType) -> bool {
        let numbers = resized(&call.shape, call.axis, call.elements).num_elements();
        self.arrays_in_a_buffer(numbers, state_dtype(values)) >= 2
    }

    /// Whether the kernels can run a matrix scan. If the call asks for checkpoints, its backward
    /// pass must fit too.
    pub(crate) fn fit_matrix_scan(&self, call: &MatrixScanCall) -> bool {
        let scan = &call.scan;
        if [scan.batch, scan.length, scan.heads, scan.rows, scan.lanes].contains(&0)
            || scan.rows > MOST_ROWS
        {
            return false;
        }
        let inputs = scan.inputs().count();
        let Some(interval) = scan.checkpoint_interval else {
            let writes_state = scan.returns_state || scan.length > self.steps;
            // The 2 counts the reset mask and the output.
            return inputs + usize::from(writes_state) + 2 <= self.buffers;
        };
        let scratch = interval.min(scan.length).div_ceil(TILE_STEPS) * scratch_for_a_tile(scan);
        let largest = scratch.max(scan.checkpoints_shape().iter().product());
        inputs + MATRIX_BACKWARD_BUFFERS <= self.buffers
            && largest * state_dtype(call.dtype).size() <= self.buffer_bytes
    }

    /// Chooses the number of steps between a matrix scan's checkpoints.
    ///
    /// The backward pass keeps every checkpoint, and also a state and an adjoint for each tile of
    /// the current interval. That total is smallest if the interval grows as the square root of the
    /// length.
    pub(crate) fn checkpoint_interval(&self, call: &MatrixScanCall) -> usize {
        let room = self.buffer_bytes / state_dtype(call.dtype).size();
        let tiles_in = |numbers: usize| numbers / scratch_for_a_tile(&call.scan).max(1);
        let balanced = (call.scan.length / (2 * TILE_STEPS)).isqrt();
        let tiles = call.tuning.gpu.chunk_tiles.unwrap_or(balanced.max(tiles_in(SMALL_SCRATCH)));
        TILE_STEPS * tiles.min(tiles_in(room)).min(self.steps / TILE_STEPS).max(1)
    }
}

/// How many numbers each tile adds to the largest scratch buffer of a matrix scan's backward pass.
fn scratch_for_a_tile(scan: &MatrixScan) -> usize {
    use Input::{Key, LogDecay, LowRankA, LowRankB, Query};
    let MatrixScan { rule, batch, heads, rows, lanes, .. } = *scan;
    let states = 2 + usize::from(rule.is_selective());
    let by_lane = 2 * (1 + usize::from(rule.delta_rule) + usize::from(rule.low_rank));
    let has_rows = |input: &Input| matches!(input, Query | Key | LogDecay | LowRankA | LowRankB);
    let by_row = scan.inputs().filter(has_rows).count() * lanes.div_ceil(LANES_PER_BLOCK);
    let for_a_step = (by_lane * lanes).max(by_row * rows);
    batch * heads * (states * rows * lanes).max(TILE_STEPS * for_a_step)
}
