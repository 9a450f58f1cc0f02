//! Runs a small job as one block on the arrays' own memory, with no planning and no copies.

use super::{
    fold,
    job::{ScanJob, Setup},
    layout::FEWEST_VECTOR_LANES,
};
use crate::{
    cpu::{
        Plan,
        memory::{Extent, LaneView, Scratch},
        schedule::TASK_WORK,
    },
    kernel::{Block, Pass, Tile},
};

/// A job with at most this much work stays in the cache, and is not worth a second thread.
const MOST_WORK: usize = TASK_WORK;

/// Beyond this much work, vectors repay the cost of transposing lanes that are not adjacent.
const MOST_SCALAR_WORK: usize = 1536;

/// The overhead of starting a lane in a scalar kernel.
const WORK_PER_LANE: usize = 8;

/// Runs the job if it is small and kernels can read its formats, and returns whether it did.
#[inline]
pub(super) unsafe fn try_run(setup: &Setup, pass: Pass, job: &ScanJob) -> bool {
    let grid = &job.grid;
    let is_readable = |view: &LaneView| {
        view.format == view.format.in_tile(setup.traits.float) && view.sums.is_none()
    };
    let (columns, lanes) = match grid.sizes[..] {
        [lanes] => (1, lanes),
        [columns, lanes] => (columns, lanes),
        _ => return false,
    };
    let inner = grid.sizes.len() - 1;
    let lanes_adjoin = grid.views.iter().all(|view| view.strides[inner] == view.format.size());
    let small = SmallJob::new(Extent { lanes, columns, steps: job.length }, lanes_adjoin);
    let has_no_use_for_tiles =
        || lanes.max(columns) < FEWEST_VECTOR_LANES && !fold::applies(setup, pass, job);
    if !(small.is_quickest(setup) || small.work(setup) <= MOST_WORK && has_no_use_for_tiles())
        || setup.settings.plan != Plan::Auto
        || !matches!(pass, Pass::Forward | Pass::Backward)
        || job.span.is_some()
        || !grid.views.iter().all(is_readable)
    {
        return false;
    }
    let tiles = job.roles.iter().zip(&grid.views).map(|(&(role, number), view)| {
        let (lane, column, wide) = (view.strides[inner], view.strides[0], view.format.size() == 8);
        (role, number, Tile { origin: view.origin, lane, column, step: view.step, ahead: 0, wide })
    });
    small.run(setup, pass, |block| {
        tiles.for_each(|(role, number, tile)| block.set(role, number, tile))
    });
    true
}

/// A job that may be taken as one block.
#[derive(Clone, Copy)]
pub(super) struct SmallJob {
    extent: Extent,
    takes_vectors: bool,
}

impl SmallJob {
    #[inline]
    pub fn new(extent: Extent, lanes_adjoin: bool) -> Self {
        Self { extent, takes_vectors: lanes_adjoin && extent.lanes >= FEWEST_VECTOR_LANES }
    }

    /// Whether running the job as one block is faster than using tiles, threads or chunks.
    #[inline]
    pub fn is_quickest(self, setup: &Setup) -> bool {
        let (work, Extent { lanes, columns, .. }) = (self.work(setup), self.extent);
        work <= MOST_WORK
            && (self.takes_vectors || work + WORK_PER_LANE * lanes * columns <= MOST_SCALAR_WORK)
    }

    #[inline]
    fn work(self, setup: &Setup) -> usize {
        let Extent { lanes, columns, steps } = self.extent;
        (lanes * columns * steps.max(1)).saturating_mul(setup.work_per_element(Pass::Forward))
    }

    /// Runs the job as one block. `set_tiles` gives the block its operands.
    #[inline(always)]
    pub unsafe fn run(self, setup: &Setup, pass: Pass, set_tiles: impl FnOnce(&mut Block)) {
        let Extent { lanes, columns, steps } = self.extent;
        let mut block = setup.empty_block(steps);
        (block.lanes, block.columns, block.steps, block.padded) = (lanes, columns, steps, false);
        set_tiles(&mut block);

        let bytes = setup.scratch_bytes(pass, steps, self.takes_vectors);
        let mut scratch = (pass == Pass::Backward).then(|| Scratch::new([bytes]));
        if let Some(scratch) = &mut scratch {
            block.scratch = scratch.take(bytes);
        }
        setup.launch(pass, self.takes_vectors, &block);
    }
}
