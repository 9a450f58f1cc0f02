//! Chooses how a job meets the hardware: where vectors run, the shape of tiles, and chunks.

use super::{
    fold,
    job::{Job, Setup},
};
use crate::{
    cpu::{
        kernel::{Pass, Role},
        memory::View,
        panels::{Cut, Panels},
        simd::LANES,
    },
    tuning::Plan,
};

/// Numbers in a tile. Several operands' tiles have to share the first-level cache.
const TILE: usize = 2048;

/// An inner dimension this wide fills vectors well enough to be walked as it lies.
const WIDE: usize = 12;

/// With fewer lanes than this, filling vectors costs more than they save.
const FEWEST_VECTOR_LANES: usize = 4;

/// Wide rows are walked in long pieces, which hardware prefetches. Going backwards, a state is
/// kept for each tile, so tiles are narrower and deeper.
const FORWARD_WIDTH: usize = 512;
const BACKWARD_WIDTH: usize = 128;

/// Panels are not narrowed below this to occupy more threads, which would then share cache lines.
const NARROWEST: usize = 64;

/// Jobs smaller than this stay on one thread.
const THREADED: usize = 1 << 16;

/// Chunks cost a second pass and some set-up, which a few short lanes do not repay.
const SHORTEST_CHUNKED: usize = 4096;

/// Long enough that carrying states from chunk to chunk is a small share of the time.
const LONGEST_CHUNK: usize = 4096;

pub(super) struct Layout {
    pub panels: Panels,
    /// Steps in a tile.
    pub steps: usize,
    /// Whether kernels take a lane at a time.
    pub serial: bool,
}

impl Layout {
    pub fn choose(setup: &Setup, pass: Pass, job: &Job) -> Self {
        let (lane_dim, column_dim) = orient(job);
        let lanes = job.grid.sizes[lane_dim];
        let transposes = |view: &View| {
            let stride = view.strides[lane_dim];
            stride != 0 && stride != view.format.size() && view.step != 0
        };
        let mut width = match pass {
            _ if job.views(Role::has_steps).any(transposes) => LANES,
            Pass::Backward => BACKWARD_WIDTH,
            _ => FORWARD_WIDTH,
        };
        let padded = lanes.next_multiple_of(LANES);
        let column_size = column_dim.map_or(1, |dim| job.grid.sizes[dim]);
        let columns = column_size.min(if width == LANES { LANES } else { (width / padded).max(1) });
        width = width.min(padded);
        let steps = (TILE / (width * columns)).min(job.length).max(1);
        // A short axis leaves room for more lanes.
        width = width.max(TILE / (steps * columns));
        if job.elements() >= THREADED {
            // The width decides the order of a sum, so then it must not depend on the machine.
            let sums = job.grid.views.iter().any(|view| view.sums.is_some());
            let wanted = if sums { 2 } else { rayon::current_num_threads() };
            let others = job.grid.lanes() / (lanes * columns);
            width = width.min(
                padded.div_ceil(wanted.div_ceil(others)).next_multiple_of(LANES).max(NARROWEST),
            );
        }
        let panels = Panels::new(
            &job.grid,
            Cut::in_vectors(&job.grid, lane_dim, width),
            column_dim.map(|dim| Cut { dim, size: columns }),
        );
        let serial = match setup.plan {
            Plan::Serial => true,
            Plan::Lanes => false,
            Plan::Auto | Plan::Chunks(_) => lanes < FEWEST_VECTOR_LANES,
        };
        Self { panels, steps, serial }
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
        Plan::Serial | Plan::Lanes => return None,
        Plan::Auto if job.length < LANES * LANES || job.elements() < SHORTEST_CHUNKED => {
            return None;
        }
        Plan::Auto => {}
    }
    let lane_dim = orient(job).0;
    let (lanes, vector_lanes) = (job.grid.lanes(), job.grid.sizes[lane_dim]);
    let dense = |view: &View| view.strides[lane_dim] == view.format.size() && view.step != 0;
    let across = vector_lanes >= WIDE && job.views(Role::has_steps).any(dense);
    let one_panel = match across {
        // Without outputs there is no second pass, and whole rows stream best.
        true if pass == Pass::Forward && !job.has(Role::Output) => lanes <= FORWARD_WIDTH,
        true => lanes == vector_lanes && lanes < 2 * NARROWEST,
        false => vector_lanes <= LANES && lanes < 2 * LANES,
    };
    let threaded = job.elements() >= 2 * THREADED;
    let half_empty = vector_lanes < LANES / 2 && !fold::applies(setup, pass, job);
    if !(half_empty && job.length >= SHORTEST_CHUNKED / 2 || (half_empty || one_panel) && threaded)
    {
        return None;
    }
    let vectors = job.length.div_ceil(LANES * LONGEST_CHUNK);
    let vectors = if threaded { vectors.next_multiple_of(2) } else { vectors };
    let length = job.length / (vectors * LANES);
    // Lanes that are a power of two apart would all compete for one set of the cache.
    Some(if length.is_multiple_of(256) { length - LANES } else { length })
}
