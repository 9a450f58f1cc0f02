//! Cuts a chunked job into segments, each of which is one task.
//!
//! The lanes are divided into groups, and the chunks into runs of consecutive chunks. A segment is
//! one run of chunks for one group of lanes.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{Chunks, Unstable, checks::Drift};
use crate::{
    cpu::{
        memory::LaneView,
        panels::Cut,
        relay::{Relay, Ticket},
        scan::layout::{NARROWEST, WIDE, WIDTH},
        schedule::{MOST_THREADS, TASK_WORK},
        threads,
    },
    kernel::{Pass, Role},
    shape::Dims,
    simd::LANES,
};

/// The range of the number of elements in a segment. A segment should repay its set-up, and still
/// fit the second-level cache.
const SMALLEST: usize = 1 << 15;
const LARGEST: usize = 1 << 17;

pub(super) struct Segments {
    /// For each dimension of lanes: its size, and how much of it one group takes.
    dims: Dims<(usize, usize)>,
    groups: usize,
    chunks: usize,
    chunks_in_run: usize,
    is_worth_threads: bool,
}

pub(super) struct Segment {
    /// The index of the task that runs this segment.
    pub index: usize,
    /// The segment's range in each dimension of lanes.
    pub lanes: Dims<Range<usize>>,
    pub chunks: Range<usize>,
    /// The row-major index of each of its lanes in the whole job.
    pub lane_indices: Vec<usize>,
}

impl Segments {
    pub fn new(chunks: &Chunks) -> Self {
        let (job, grid) = (chunks.job, &chunks.job.grid);
        let stepped = || job.views(Role::has_steps).filter(|view| view.step != 0);
        let mut dims: Dims<_> = grid.sizes.iter().map(|&size| (size, 1)).collect();
        let lanes = |dims: &[(usize, usize)]| dims.iter().map(|dim| dim.1).product::<usize>();

        // Lanes that add to the same sums must be in one group. Lanes that share cache lines are
        // kept together too.
        let widest = (2 * LARGEST / chunks.length).clamp(NARROWEST, WIDTH);
        for dim in (0..dims.len()).rev() {
            let shares_sums = |view: &LaneView| view.sums.is_some() && view.strides[dim] == 0;
            let lies_within_a_step =
                |view: &LaneView| (1..view.step.abs()).contains(&view.strides[dim].abs());
            if stepped().any(shares_sums) {
                dims[dim].1 = dims[dim].0;
            } else if stepped().any(lies_within_a_step) {
                dims[dim].1 = Cut::in_vectors(grid, dim, widest / lanes(&dims)).size;
            }
        }

        let elements = grid.lanes() * job.length;
        let size = match job.has(Role::Output) || job.has(Role::Gradient) {
            true => (elements / MOST_THREADS).clamp(SMALLEST, LARGEST),
            // With no second pass, nothing has to stay in the cache.
            false => (elements / (2 * MOST_THREADS)).clamp(LARGEST, 4 * LARGEST),
        };
        let fitting = size / (lanes(&dims) * chunks.length);
        let unit = if lanes(&dims) >= WIDE { 1 } else { LANES };
        let chunks_in_run = ((fitting / unit).max(1) * unit).min(chunks.count);
        // If the segment is still smaller than `size`, it takes more lanes.
        for dim in (0..dims.len()).rev() {
            let room = (size / (lanes(&dims) * chunks_in_run * chunks.length)).max(1);
            dims[dim].1 = dims[dim].0.min(dims[dim].1 * room);
        }
        Self {
            groups: dims.iter().map(|&(size, piece)| size.div_ceil(piece)).product(),
            dims,
            chunks: chunks.count,
            chunks_in_run,
            is_worth_threads: job.work(chunks.setup, Pass::Forward) >= 2 * TASK_WORK,
        }
    }

    pub fn count(&self) -> usize {
        self.groups * self.runs()
    }

    fn runs(&self) -> usize {
        self.chunks.div_ceil(self.chunks_in_run)
    }

    /// Runs a task for each segment. A forward pass starts from the first chunks, and a backward
    /// pass from the last. The tasks of one group pass each lane's [`Drift`] along a relay. Returns
    /// the final drifts of every group.
    pub fn relay(
        &self,
        pass: Pass,
        task: impl Fn(&Segment, Ticket<Vec<Drift>>) -> Result<(), Unstable> + Sync,
    ) -> Result<Vec<Vec<Drift>>, Unstable> {
        let relays: Vec<_> = (0..self.groups).map(|_| Relay::new(Vec::new())).collect();
        let is_unstable = AtomicBool::new(false);
        let task = |index: usize| {
            let ticket = relays[index % self.groups].ticket(index / self.groups);
            if is_unstable.load(Relaxed) || task(&self.get(pass, index), ticket).is_err() {
                is_unstable.store(true, Relaxed);
            }
        };
        match self.is_worth_threads {
            true => threads::in_order(self.count(), &task),
            false => (0..self.count()).for_each(task),
        }
        if is_unstable.into_inner() {
            return Err(Unstable);
        }
        Ok(relays.into_iter().map(Relay::into_inner).collect())
    }

    /// The row-major index of each lane, group by group.
    pub fn lane_indices(&self) -> impl Iterator<Item = usize> {
        (0..self.groups).flat_map(|group| self.get(Pass::Forward, group).lane_indices)
    }

    /// The range of each dimension of lanes that a task takes, and then its range of chunks.
    fn ranges(&self, pass: Pass, index: usize) -> Dims<Range<usize>> {
        let (turn, mut group) = (index / self.groups, index % self.groups);
        let run = if pass == Pass::Backward { self.runs() - 1 - turn } else { turn };
        let nth = |n: usize, size: usize, piece: usize| n * piece..size.min((n + 1) * piece);
        let mut ranges = Dims::new();
        for &(size, piece) in self.dims.iter().rev() {
            ranges.insert(0, nth(group % size.div_ceil(piece), size, piece));
            group /= size.div_ceil(piece);
        }
        ranges.push(nth(run, self.chunks, self.chunks_in_run));
        ranges
    }

    fn get(&self, pass: Pass, index: usize) -> Segment {
        let mut lanes = self.ranges(pass, index);
        let chunks = lanes.pop().expect("the chunks come last");
        let mut lane_indices = vec![0];
        for (range, &(size, _)) in lanes.iter().zip(&self.dims) {
            let within = |outer: usize| range.clone().map(move |at| outer * size + at);
            lane_indices = lane_indices.into_iter().flat_map(within).collect();
        }
        Segment { index, lanes, chunks, lane_indices }
    }
}
