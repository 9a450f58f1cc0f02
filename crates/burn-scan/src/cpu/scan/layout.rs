//! Chooses how a job meets the hardware: where vectors run, the shape of tiles, and chunks.

use super::{
    fold,
    job::{Job, Setup},
};
use crate::{
    cpu::{
        kernel::{Pass, Role},
        memory::{View, shares_cache_sets},
        panels::{Cut, Panels},
        schedule::TASK_WORK,
        simd::LANES,
    },
    tuning::Plan,
};

/// Numbers in a tile. Several operands' tiles, and the next ones, share the first-level cache.
const TILE: usize = 2048;

/// A transposed tile is there twice: as it lies in memory, and in scratch.
const TRANSPOSED_TILE: usize = TILE / 2;

/// A lane at a time, a tile needs many steps to repay its set-up.
const SERIAL_STEPS: usize = 512;

/// An inner dimension this wide fills vectors well enough to be walked as it lies.
const WIDE: usize = 12;

/// With fewer lanes than this, filling vectors costs more than they save.
const FEWEST_VECTOR_LANES: usize = 4;

/// Wide rows are walked in long pieces and a few at a time; fewer still if they share cache sets.
const WIDTH: usize = 256;

/// A job with this much work comes from main memory, where several operands stream well only in
/// runs this long.
const STREAMED_WORK: usize = 1 << 21;
const STREAMED_WIDTH: usize = 1024;

/// Panels are not narrowed below this to occupy more threads, which would then share cache lines.
const NARROWEST: usize = 64;

/// Chunks cost a second pass and some set-up. This much work in a lane repays that, if it would
/// otherwise leave vectors mostly empty; and this much in all, if it would leave threads idle.
const WORK_TO_FILL_VECTORS: usize = 3000;
const WORK_TO_FILL_THREADS: usize = 8 * TASK_WORK;

/// Long enough that carrying states from chunk to chunk is a small share of the time.
const LONGEST_CHUNK: usize = 4096;

/// Wide lanes fill vectors by themselves, but their states are carried one at a time. Shorter chunks
/// would spend more on that than a second thread saves.
const SHORTEST_WIDE_CHUNK: usize = 1024;

pub(super) struct Layout {
    pub panels: Panels,
    /// Steps in a tile.
    pub steps: usize,
    /// Whether kernels take a lane at a time.
    pub serial: bool,
}

impl Layout {
    pub fn choose(setup: &Setup, pass: Pass, job: &Job) -> Self {
        let (grid, length) = (&job.grid, job.length.max(1));
        let (lane_dim, mut column_dim) = orient(job);
        let lanes = grid.sizes[lane_dim];
        let serial = match setup.plan {
            Plan::Serial => true,
            Plan::Lanes => false,
            Plan::Auto | Plan::Chunks(_) => lanes < FEWEST_VECTOR_LANES,
        };
        let transposes = |view: &View| {
            view.step != 0 && ![0, view.format.size()].contains(&view.strides[lane_dim])
        };
        let transposed = job.views(Role::has_steps).any(transposes);
        // With nothing to write at each step, there is room for a deeper tile.
        let depth = if job.views(Role::has_steps).count() == 1 { 2 } else { 1 };
        let padded = lanes.next_multiple_of(LANES);
        let streams =
            depth == 1 && padded > WIDTH && job.work(setup, Pass::Forward) >= STREAMED_WORK;
        let crowded = job.views(Role::has_steps).any(|view| shares_cache_sets(view.step));
        let (tile, widest) = match (transposed, streams) {
            (true, _) => (depth * TRANSPOSED_TILE, LANES),
            (false, true) => (2 * TILE, STREAMED_WIDTH),
            (false, false) => (depth * TILE, if crowded { 2 * depth * WIDTH } else { WIDTH }),
        };
        let (mut width, mut room) =
            (padded.min(widest), if transposed { LANES } else { widest / padded });
        if tile / padded / length >= 2 {
            // Whole lanes fit, so the next dimension shares the cost of a panel.
            column_dim = column_dim.or(grid.largest_dim(Some(lane_dim)));
            room = room.max(tile / padded / length).min(if transposed { LANES } else { tile });
        }
        let columns = column_dim.map_or(1, |dim| grid.sizes[dim].min(room.max(1)));
        let steps = if serial { SERIAL_STEPS } else { tile / (width * columns) }.clamp(1, length);
        // A short axis leaves room for more lanes.
        width = width.max(tile / (steps * columns));
        if job.work(setup, pass) >= 2 * TASK_WORK {
            // The width decides the order of a sum, so then it must not depend on the machine.
            let sums = grid.views.iter().any(|view| view.sums.is_some());
            let wanted = if sums { 2 } else { rayon::current_num_threads() };
            let pieces = wanted.div_ceil(grid.lanes() / (lanes * columns));
            width = width.min(padded.div_ceil(pieces).next_multiple_of(LANES).max(NARROWEST));
        }
        let columns = column_dim.map(|dim| Cut { dim, size: columns });
        Self {
            panels: Panels::new(grid, Cut::in_vectors(grid, lane_dim, width), columns),
            steps,
            serial,
        }
    }
}

/// The dimension that vectors run along, and another that lies between the steps in memory and
/// so is best walked together with them.
fn orient(job: &Job) -> (usize, Option<usize>) {
    let grid = &job.grid;
    if grid.sizes.len() == 1 {
        return (0, None);
    }
    let fullness =
        |view: &&View| view.strides.iter().chain([&view.step]).filter(|&&s| s != 0).count();
    let lead = job.views(Role::has_steps).max_by_key(fullness).or(grid.views.last());
    let innermost = |except| {
        let lead = lead?;
        let stride = |&dim: &usize| lead.strides[dim].unsigned_abs();
        let within_step = |dim: &usize| lead.step == 0 || stride(dim) < lead.step.unsigned_abs();
        let others = (0..grid.sizes.len()).filter(|&dim| Some(dim) != except);
        others.filter(|dim| stride(dim) != 0).filter(within_step).min_by_key(stride)
    };
    let lanes = match innermost(None) {
        Some(dim) if grid.sizes[dim] >= WIDE => dim,
        _ => grid.largest_dim(None).expect("a coalesced grid has a dimension"),
    };
    (lanes, innermost(Some(lanes)))
}

/// The length of the chunks to cut the axis into, if there are too few lanes to fill the vectors
/// or the threads. It depends on the job alone, so results do not depend on the machine's cores.
pub(super) fn chunk_length(setup: &Setup, pass: Pass, job: &Job) -> Option<usize> {
    match setup.plan {
        Plan::Chunks(length) => return (1..=job.length).contains(&length).then_some(length),
        Plan::Auto if job.length >= LANES * LANES => {}
        _ => return None,
    }
    let (lane_dim, work) = (orient(job).0, job.work(setup, Pass::Forward));
    let (lanes, vector_lanes) = (job.grid.lanes(), job.grid.sizes[lane_dim]);
    let dense = |view: &View| view.strides[lane_dim] == view.format.size() && view.step != 0;
    let is_wide = vector_lanes >= WIDE && job.views(Role::has_steps).any(dense);
    let one_panel = match is_wide {
        // Without outputs there is no second pass, and whole rows stream best.
        true if pass == Pass::Forward && !job.has(Role::Output) => lanes <= WIDTH,
        true => lanes == vector_lanes && lanes < 2 * NARROWEST,
        false => vector_lanes <= LANES && lanes < 2 * LANES,
    };
    let half_empty = vector_lanes < LANES / 2 && !fold::applies(setup, pass, job);
    let serial_work = if vector_lanes < FEWEST_VECTOR_LANES { work } else { work / vector_lanes };
    let for_vectors = half_empty && serial_work >= WORK_TO_FILL_VECTORS;
    let for_threads = (half_empty || one_panel) && work >= WORK_TO_FILL_THREADS;
    if !(for_vectors || for_threads) {
        return None;
    }
    let vectors = job.length.div_ceil(LANES * LONGEST_CHUNK);
    let vectors = if work >= 2 * TASK_WORK { vectors.next_multiple_of(2) } else { vectors };
    let length = job.length / (vectors * LANES);
    if is_wide && length < SHORTEST_WIDE_CHUNK {
        let pairs = job.length / (2 * SHORTEST_WIDE_CHUNK);
        return job.length.checked_div(2 * pairs);
    }
    // Chunks a power of two apart would compete for the same sets of the cache. Trimming them
    // lengthens the serial tail, so only many chunks are trimmed to the ideal odd number of lines.
    Some(match length % (16 * LANES) {
        _ if vectors > 2 => length - (length - 9 * LANES) % (16 * LANES),
        0 => length - LANES,
        _ => length,
    })
}
