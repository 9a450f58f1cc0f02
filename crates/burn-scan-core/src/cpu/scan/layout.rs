//! Chooses which dimension a job's vectors run along, and the sizes of its panels and tiles.

use super::{
    checkpoints::SPAN,
    job::{ScanJob, Setup},
};
use crate::{
    cpu::{
        Plan,
        memory::{LaneView, shares_cache_sets},
        panels::{Cut, Panels},
        schedule::TASK_WORK,
    },
    kernel::{Pass, Role},
    simd::LANES,
};

/// How many numbers a tile holds. The current and next tiles of several operands must fit in the
/// first-level cache together.
const TILE: usize = 2048;

/// A transposed tile is half as large, because it is in the cache twice: in the operand's memory
/// and in scratch.
const TRANSPOSED_TILE: usize = TILE / 2;

/// The steps in a tile when kernels take one lane at a time. It takes this many to repay a tile's
/// set-up.
pub(super) const SERIAL_STEPS: usize = 512;

/// An inner dimension this wide fills vectors well enough to be used with no transposition.
pub(super) const WIDE: usize = 12;

/// With fewer lanes than this, filling vectors costs more than they save.
pub(super) const FEWEST_VECTOR_LANES: usize = 4;

/// The usual limit on the lanes in a panel of wide rows. If the rows share cache sets, panels are
/// wider, so that a tile spans fewer rows.
pub(super) const WIDTH: usize = 256;

/// A job with `STREAMED_WORK` or more comes from main memory, which is fast only for long
/// contiguous runs. Its panels may be `STREAMED_WIDTH` lanes wide.
const STREAMED_WORK: usize = 1 << 21;
const STREAMED_WIDTH: usize = 1024;

/// The limit on the lanes in an interpreted panel. Its tiles are a whole span deep, which saves a
/// forward pass, so they have to be narrower.
const INTERPRETED_WIDTH: usize = 128;

/// Panels are not narrowed below this to occupy more threads, which would then share cache lines.
pub(super) const NARROWEST: usize = 64;

pub(super) struct ScanLayout {
    pub panels: Panels,
    /// The number of steps in a tile.
    pub steps: usize,
    /// Whether kernels take a lane at a time.
    pub serial: bool,
}

impl ScanLayout {
    /// Chooses a layout that tries to give work to each of `threads` threads. `owners` counts the
    /// lanes that can go to different tasks, which is fewer than all if lanes share sums. These two
    /// arguments affect only the width of panels, and never the steps or the columns of a tile.
    pub fn choose(setup: &Setup, pass: Pass, job: &ScanJob, threads: usize, owners: usize) -> Self {
        let (grid, length) = (&job.grid, job.length.max(1));
        let (lane_dim, mut column_dim) = orient(job);
        let lanes = grid.sizes[lane_dim];
        let serial = match setup.settings.plan {
            Plan::Serial => true,
            Plan::Lanes => false,
            Plan::Auto | Plan::Chunks(_) => lanes < FEWEST_VECTOR_LANES,
        };
        let transposes = |view: &LaneView| {
            view.step != 0 && ![0, view.format.size()].contains(&view.strides[lane_dim])
        };
        let transposed = job.views(Role::has_steps).any(transposes);
        // With nothing to write at each step, there is room for a deeper tile.
        let depth = if job.views(Role::has_steps).count() == 1 { 2 } else { 1 };
        let padded = lanes.next_multiple_of(LANES);
        let streams = padded > WIDTH && job.work(setup, Pass::Forward) >= STREAMED_WORK;
        let crowded = job.views(Role::has_steps).any(|view| shares_cache_sets(view.step));
        let is_interpreted = setup.interpreter_for(pass).is_some();
        let (tile, widest) = match (transposed, streams) {
            (true, _) => (depth * TRANSPOSED_TILE, LANES),
            (false, _) if is_interpreted => (SPAN * INTERPRETED_WIDTH, INTERPRETED_WIDTH),
            (false, true) => (2 * depth * TILE, STREAMED_WIDTH),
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
        let mut steps =
            if serial { SERIAL_STEPS } else { tile / (width * columns) }.clamp(1, length);
        if is_interpreted {
            steps = steps.max(SPAN.min(length));
        }
        if let Some(span) = job.span {
            // Tiles must end where spans do.
            steps = (1..=steps.min(span)).rfind(|&steps| span.is_multiple_of(steps)).unwrap_or(1);
        }
        // A short axis leaves room for more lanes.
        width = width.max(tile / (steps * columns));
        let is_worth_threads = job.work(setup, pass) >= 2 * TASK_WORK;
        if is_worth_threads {
            // With many threads, each needs a few panels, or most would sit idle while the last
            // panel finishes.
            let wanted = threads * (threads / 2).clamp(1, 3);
            let pieces = wanted.div_ceil((owners / (lanes * columns)).max(1));
            // A recurrence has no chunks, so its lanes are all that threads can share.
            let narrowest = if setup.traits.regroups { NARROWEST } else { LANES };
            width = width.min(padded.div_ceil(pieces).next_multiple_of(LANES).max(narrowest));
        }
        let lanes = match serial && transposed && is_worth_threads {
            true => Cut { dim: lane_dim, size: 1 },
            false => Cut::in_vectors(grid, lane_dim, width),
        };
        let columns = column_dim.map(|dim| Cut { dim, size: columns });
        Self { panels: Panels::new(grid, lanes, columns), steps, serial }
    }
}

/// Returns the dimension that vectors run along, and perhaps a dimension for the columns. The
/// latter has a smaller stride than the steps, so walking it within a tile keeps accesses close
/// together.
fn orient(job: &ScanJob) -> (usize, Option<usize>) {
    let grid = &job.grid;
    if grid.sizes.len() == 1 {
        return (0, None);
    }
    let fullness =
        |view: &&LaneView| view.strides.iter().chain([&view.step]).filter(|&&s| s != 0).count();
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
