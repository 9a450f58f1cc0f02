//! Prefetches memory that will be needed soon, a little at a time.
//!
//! A core can have only about a dozen cache misses in flight, so prefetching a whole block at once
//! stalls it for as long as reading the block would. The same prefetches cost nothing when they are
//! spread between the steps of a kernel.

use super::{Region, Strided, strided::Runs};
use crate::simd::prefetch_far;

const LINE: usize = 64;

#[derive(Default)]
pub(crate) struct Prefetcher {
    /// The start of each contiguous run of memory, and its length in cache lines.
    runs: Vec<(*const u8, usize)>,
    next_run: usize,
    lines_per_call: usize,
}

impl Prefetcher {
    /// Plans to prefetch these regions, spread over `calls` calls of
    /// [`fetch_some`](Self::fetch_some).
    pub fn schedule<'a>(
        &mut self,
        calls: usize,
        regions: impl Iterator<Item = (Strided<'a>, Region)>,
    ) {
        self.runs.clear();
        let mut total = 0;
        for Runs { first, pitch, count, bytes } in
            regions.filter_map(|(tensor, region)| tensor.runs(&region))
        {
            let lines = (first.addr() % LINE + bytes).div_ceil(LINE);
            self.runs
                .extend((0..count).map(|run| (first.wrapping_offset(run as isize * pitch), lines)));
            total += count * lines;
        }
        (self.next_run, self.lines_per_call) = (0, total.div_ceil(calls.max(1)));
    }

    #[inline(always)]
    pub fn fetch_some(&mut self) {
        let mut fetched = 0;
        while fetched < self.lines_per_call
            && let Some(&(start, lines)) = self.runs.get(self.next_run)
        {
            (0..lines).for_each(|line| prefetch_far(start.wrapping_add(line * LINE)));
            (fetched, self.next_run) = (fetched + lines, self.next_run + 1);
        }
    }
}
