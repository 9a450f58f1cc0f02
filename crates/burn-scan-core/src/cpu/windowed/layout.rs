//! Chooses how many rows a strip interleaves, and cuts up the starts of each row. A segment is the
//! range of starts that one task takes. Within it, a block is a range that fits in the cache.

use std::ops::Range;

use super::{Call, X, Y};
use crate::{
    cpu::{
        Plan,
        memory::LaneView,
        panels::{Cut, Grid, Panel, Panels},
        schedule::MOST_THREADS,
    },
    simd::LANES,
};

/// The size of a block, as its starts times its rows.
const BLOCK: usize = 4096;

/// More short rows are interleaved, until a strip has about this many numbers, to spread the cost
/// of setting it up.
const SHORT_STRIP: usize = 2048;

/// Interleaved rows come in multiples of this: one AVX-512 vector of `f64`. Wider strips of long
/// rows would not stay in the first-level cache.
pub(super) const LANES_PER_STRIP: usize = 8;

/// The fewest terms that are worth a segment.
const SEGMENT_TERMS: usize = 1 << 19;

/// Roughly how many terms take as long as one element of a scan.
const TERMS_PER_ELEMENT: usize = 4;

pub(super) struct WindowLayout {
    /// The lanes, with an extra last dimension that counts segments. Every view has a stride of
    /// zero along it.
    pub grid: Grid,
    pub panels: Panels,
    /// The number of interleaved rows in a strip, padding included.
    pub pitch: usize,
    pub starts: usize,
    pub elements: usize,
    pub length: usize,
    pub segment_starts: usize,
    pub block_starts: usize,
}

/// The number of starts in a segment. It decides the order of additions, so it must not depend on
/// the number of threads.
pub(super) fn segment_starts(call: &Call, plan: Plan) -> usize {
    let starts = call.shape[call.axis];
    let rows = call.shape.iter().product::<usize>() / starts.max(1);
    let segments = MOST_THREADS.div_ceil((rows / LANES_PER_STRIP).max(1));
    match plan {
        Plan::Chunks(size) => size.max(1),
        Plan::Auto => {
            let least = SEGMENT_TERMS / (call.length + TERMS_PER_ELEMENT);
            least.max(starts.div_ceil(segments)).max(1).next_multiple_of(8 * LANES)
        }
        Plan::Serial | Plan::Lanes => starts,
    }
}

/// Whether the backward pass recomputes the windows that reach into a segment from the one before.
///
/// It does if windows are short. Each segment then has all the terms of its own part of `dx`.
/// Otherwise neighbouring segments add their terms to `f64` sums.
pub(super) fn repeats_starts(segment_starts: usize, length: usize) -> bool {
    segment_starts >= 8 * length
}

impl WindowLayout {
    pub fn new(mut grid: Grid, call: &Call, plan: Plan) -> Self {
        let (starts, length, vector) = (call.shape[call.axis], call.length, LANES_PER_STRIP);
        let segment_starts = segment_starts(call, plan).min(starts);
        grid.coalesce();

        let (x, y) = (&grid.views[X], &grid.views[Y]);
        let dense = |&dim: &usize| x.strides[dim] == x.format.size() && grid.sizes[dim] >= LANES;
        let dim = (0..grid.sizes.len()).find(dense).or(grid.largest_dim(None)).unwrap_or(0);
        let rows = grid.sizes[dim];
        // Vectors along one row need no transposition, but waste lanes at the row's ragged end.
        let long_rows = y.step == y.format.size() && starts >= 16 * LANES && starts >= 8 * length;
        let interleave = match plan {
            Plan::Serial => false,
            Plan::Lanes => true,
            _ => rows > starts.min(vector) / 2 && rows > 1 && !long_rows,
        };
        let roomy = SHORT_STRIP / (starts + length) / vector * vector;
        let pitch = if interleave { roomy.clamp(vector, rows.next_multiple_of(vector)) } else { 1 };

        grid.push_dim(starts.div_ceil(segment_starts), |_| 0);
        let panels = Panels::new(&grid, Cut { dim, size: pitch.min(rows) }, None);
        let block_starts = (BLOCK / pitch).max(length.min(segment_starts)).min(segment_starts);
        Self {
            grid,
            panels,
            pitch,
            starts,
            elements: call.elements,
            length,
            segment_starts,
            block_starts,
        }
    }

    /// The size of the job, in elements of a scan.
    pub fn work(&self) -> usize {
        let rows = self.grid.lanes() / self.starts.div_ceil(self.segment_starts);
        (rows * self.starts).saturating_mul(1 + self.length / TERMS_PER_ELEMENT)
    }

    pub fn segment(&self, panel: &Panel) -> Range<usize> {
        let first = panel.corner[panel.corner.len() - 1] * self.segment_starts;
        first..self.starts.min(first + self.segment_starts)
    }

    /// The starts before a panel's segment whose windows it recomputes. See [`repeats_starts`].
    pub fn repeated_starts(&self, panel: &Panel) -> Range<usize> {
        let first = self.segment(panel).start;
        let count = if self.repeats_starts() { first.min(self.length - 1) } else { 0 };
        first - count..first
    }

    pub fn repeats_starts(&self) -> bool {
        repeats_starts(self.segment_starts, self.length)
    }

    pub fn blocks(&self, panel: &Panel) -> impl Iterator<Item = Range<usize>> {
        let segment = self.segment(panel);
        let end = segment.end;
        segment
            .step_by(self.block_starts)
            .map(move |first| first..end.min(first + self.block_starts))
    }

    /// The elements that the windows of `starts` cover.
    pub fn covered_elements(&self, starts: &Range<usize>) -> Range<usize> {
        starts.start..self.elements.min(starts.end + self.length - 1)
    }

    /// Whether the rows of a strip all read the same numbers from this view.
    pub fn is_shared(&self, view: &LaneView) -> bool {
        self.pitch == 1 || view.strides[self.panels.lanes.dim] == 0
    }
}
