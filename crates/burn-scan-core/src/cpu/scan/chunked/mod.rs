//! Makes many lanes and many tasks out of a few long lanes.
//!
//! The axis is cut into chunks, and the steps that are left over come first, as the head. A task
//! takes a segment, which is a few chunks of a few lanes, small enough to stay in the cache:
//!
//! 1. It combines each chunk into one element, its summary. The chunks are the lanes of that pass.
//! 2. It waits for the state after the segment before, and steps that through the summaries.
//! 3. It scans each chunk from its own start, while later segments go on.
//!
//! Only the second part is serial, and the data comes from main memory once. Regrouping changes the
//! roundings, so [`checks`] watches each jump over a chunk.
//!
//! A recurrence has no summaries, so its forward pass runs in order and only leaves the state
//! before each chunk. Its adjoint is linear all the same, and so its backward pass has chunks like
//! any other.

mod backward;
mod checks;
mod forward;
mod length;
mod segments;

pub(super) use length::chunk_length;
use segments::Segment;

use super::{
    job::{ScanJob, Setup},
    sweep,
    table::LaneTable,
};
use crate::kernel::{Pass, Role};

/// The error that says a job must be redone in order, because its operator magnifies the rounding
/// errors of regrouping or breaks its laws.
#[derive(Debug, Default)]
pub(super) struct Unstable;

pub(super) struct Chunks<'a> {
    setup: &'a Setup<'a>,
    job: &'a ScanJob,
    /// The number of steps in a chunk.
    length: usize,
    count: usize,
    /// The number of steps before the first chunk.
    head: usize,
}

/// Makes a table an operand of a job: the operand's role, the table, and the first column to use.
type Columns<'a> = (Role, &'a LaneTable, usize);

impl<'a> Chunks<'a> {
    pub fn new(setup: &'a Setup, job: &'a ScanJob, length: usize) -> Self {
        Self { setup, job, length, count: job.length / length, head: job.length % length }
    }

    /// A job for `length` steps of every lane, from step `first`. It has only the operands in
    /// `roles`, and one column of each table.
    fn part(&self, roles: &[Role], first: usize, length: usize, tables: &[Columns]) -> ScanJob {
        let mut part = self.job.part(roles, first, length);
        tables.iter().for_each(|&(role, table, column)| table.add_column(&mut part, role, column));
        part
    }

    /// A job for one chunk of one lane.
    fn chunk(&self, roles: &[Role], lane: usize, chunk: usize, tables: &[Columns]) -> ScanJob {
        self.part(roles, self.head + chunk * self.length, self.length, tables).lane(lane)
    }

    /// A job for one segment of `job`, in which each chunk is a lane. Chunk `i` uses column `i` of
    /// each table, counted from the column that `tables` gives.
    fn segment(
        &self,
        job: &ScanJob,
        roles: &[Role],
        segment: &Segment,
        tables: &[Columns],
    ) -> ScanJob {
        let (first, count) = (segment.chunks.start, segment.chunks.len());
        let mut chunks =
            job.runs_as_lanes(roles, self.head + first * self.length, self.length, count);
        for &(role, table, column) in tables {
            table.add_columns(&mut chunks, role, column + first);
        }
        chunks.within(&segment.lanes)
    }

    /// Runs a summarising pass over a segment's `chunks`. The returned table covers only that
    /// segment's lanes and chunks.
    unsafe fn summarise(&self, pass: Pass, mut chunks: ScanJob, segment: &Segment) -> LaneTable {
        let (lanes, numbers) = (segment.lane_indices.len(), self.setup.summary_size(pass));
        let summaries = LaneTable::new(self.setup, lanes, segment.chunks.len(), numbers);
        summaries.add_columns(&mut chunks, Role::Summary, 0);
        sweep::run_alone(self.setup, pass, chunks);
        summaries
    }

    /// A new table with a column for the state before each chunk, and one for the state after the
    /// last.
    fn states(&self) -> LaneTable {
        LaneTable::new(self.setup, self.job.grid.lanes(), self.count + 1, self.setup.traits.states)
    }
}
