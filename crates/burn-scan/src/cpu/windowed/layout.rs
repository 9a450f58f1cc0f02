//! Chooses the rows of a strip and cuts their starts into segments, for threads, and blocks, for
//! the cache.

use std::ops::Range;

use super::{X, Y};
use crate::{
    call::WindowCall,
    cpu::{
        memory::View,
        panels::{Cut, Grid, Panel, Panels},
        simd::LANES,
    },
    tuning::Plan,
};

/// Starts times rows in a block.
const BLOCK: usize = 8192;

/// Short rows are interleaved by up to this many numbers, to spread the cost of a strip.
const SHORT_STRIP: usize = 2048;

/// With this many rows, threads can share them whole.
const ENOUGH_ROWS: usize = 2 * LANES;

/// The fewest terms that are worth a segment, and the most segments that a row needs.
const SEGMENT_TERMS: usize = 1 << 19;
const MOST_SEGMENTS: usize = 64;

/// Roughly how many terms take as long as one element of a scan.
const TERMS_PER_ELEMENT: usize = 4;

pub(super) struct Layout {
    /// Its last dimension counts segments. Views do not move along it.
    pub grid: Grid,
    pub panels: Panels,
    /// Interleaved rows in a strip, padding included.
    pub pitch: usize,
    pub starts: usize,
    pub elements: usize,
    pub length: usize,
    pub segment_starts: usize,
    pub block_starts: usize,
}

/// Starts in a segment. It depends on the shape alone, as the order of sums does on it.
pub(super) fn segment_starts(call: &WindowCall, rows: usize) -> usize {
    let starts = call.shape[call.axis];
    match call.tuning.plan {
        Plan::Chunks(size) => size.max(1),
        Plan::Auto if rows < ENOUGH_ROWS => {
            let least = SEGMENT_TERMS / (call.length + TERMS_PER_ELEMENT);
            least.max(starts / MOST_SEGMENTS).max(1).next_multiple_of(8 * LANES)
        }
        _ => starts,
    }
}

impl Layout {
    /// `vector` is the number of lanes that a pitch above one must be a multiple of.
    pub fn new(mut grid: Grid, call: &WindowCall, vector: usize) -> Self {
        let (starts, length) = (call.shape[call.axis], call.length);
        let segment_starts = segment_starts(call, grid.lanes()).min(starts);
        grid.coalesce();

        let (x, y) = (&grid.views[X], &grid.views[Y]);
        let dense = |&dim: &usize| x.strides[dim] == x.format.size() && grid.sizes[dim] >= vector;
        let dim = (0..grid.sizes.len()).find(dense).or(grid.largest_dim(None)).unwrap_or(0);
        let rows = grid.sizes[dim];
        // Vectors along one row need no transposition, but waste lanes at the row's ragged end.
        let long_rows = y.step == y.format.size() && starts >= 16 * LANES && starts >= 8 * length;
        let interleave = match call.tuning.plan {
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

    pub fn blocks(&self, panel: &Panel) -> impl Iterator<Item = Range<usize>> {
        let segment = self.segment(panel);
        let end = segment.end;
        segment
            .step_by(self.block_starts)
            .map(move |first| first..end.min(first + self.block_starts))
    }

    /// The elements that the windows of `starts` cover.
    pub fn span(&self, starts: &Range<usize>) -> Range<usize> {
        starts.start..self.elements.min(starts.end + self.length - 1)
    }

    /// Whether one row's numbers serve every row of a strip.
    pub fn is_shared(&self, view: &View) -> bool {
        self.pitch == 1 || view.strides[self.panels.lanes.dim] == 0
    }
}
