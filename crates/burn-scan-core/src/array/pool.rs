//! A pool of memory for large results, which reuses a result's memory once it is dropped.
//!
//! Faulting in a result 4 KiB at a time takes several times as long as a scan, and allocators
//! return large blocks to the operating system as soon as they are freed. So large results get
//! mappings of their own, which ask for huge pages and wait in a bounded pool between uses. The
//! program's heap and its allocator's settings are not touched.

use std::{
    alloc::{Layout, handle_alloc_error},
    collections::VecDeque,
    ops::{Deref, DerefMut},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use memmap2::MmapMut;

/// Smaller results come from the heap, which keeps blocks of that size by itself.
pub(super) const SMALLEST: usize = 128 << 10;

/// The pool's bounds. When one is exceeded, the mappings that have been idle longest are unmapped.
const MOST_IDLE_BYTES: usize = 256 << 20;
const MOST_IDLE_MAPPINGS: usize = 64;

/// Sizes are rounded up to one of this many size classes between consecutive powers of two, so that
/// results of similar sizes can reuse each other's mappings.
const SIZES_PER_DOUBLING: usize = 8;

static IDLE: Mutex<VecDeque<MmapMut>> = Mutex::new(VecDeque::new());
static BYTES_IN_USE: AtomicUsize = AtomicUsize::new(0);

fn idle() -> MutexGuard<'static, VecDeque<MmapMut>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns to the operating system the memory that is kept for later results, at most 256 MiB.
pub fn release_buffers() {
    idle().clear();
}

/// The total size of all live [`Mapping`]s. They bypass the global allocator, so a counting
/// allocator does not see them.
pub fn mapped_bytes() -> usize {
    BYTES_IN_USE.load(Relaxed)
}

/// Page-aligned bytes that go back to the pool when they are dropped.
#[derive(Debug)]
pub struct Mapping {
    /// This is `Some` until `drop` moves the pages to the pool.
    pages: Option<MmapMut>,
    length: usize,
}

impl Mapping {
    pub(super) fn new(length: usize) -> Self {
        let size = length.next_multiple_of((1 << length.ilog2()) / SIZES_PER_DOUBLING);
        let reused = {
            // The most recently returned mapping is the likeliest to be in the cache.
            let mut idle = idle();
            idle.iter().rposition(|pages| pages.len() == size).and_then(|index| idle.remove(index))
        };
        BYTES_IN_USE.fetch_add(length, Relaxed);
        Self { pages: reused.or_else(|| Some(map(size))), length }
    }
}

fn map(size: usize) -> MmapMut {
    let Ok(pages) = MmapMut::map_anon(size) else {
        handle_alloc_error(Layout::array::<u8>(size).expect("the result is too large"))
    };
    // An operating system with no huge pages refuses the advice, which does no harm.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    pages
}

impl Drop for Mapping {
    fn drop(&mut self) {
        BYTES_IN_USE.fetch_sub(self.length, Relaxed);
        let Some(pages) = self.pages.take().filter(|pages| pages.len() <= MOST_IDLE_BYTES) else {
            return;
        };
        let mut idle = idle();
        idle.push_back(pages);
        while idle.len() > MOST_IDLE_MAPPINGS
            || idle.iter().map(|pages| pages.len()).sum::<usize>() > MOST_IDLE_BYTES
        {
            idle.pop_front();
        }
    }
}

impl Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.pages.as_ref().expect("it has not been dropped")[..self.length]
    }
}

impl DerefMut for Mapping {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.pages.as_mut().expect("it has not been dropped")[..self.length]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pool_reuses_mappings_and_stays_within_its_bounds() {
        let mut first = Mapping::new(1_000_000);
        first[999_000] = 7;
        drop(first);
        let second = Mapping::new(999_001);
        assert!(second[999_000] == 7 && second.len() == 999_001);

        let idle_bytes = || idle().iter().map(|pages| pages.len()).sum::<usize>();
        drop([100 << 20, 101 << 20, 120 << 20, 300 << 20].map(Mapping::new));
        assert!((120 << 20..=MOST_IDLE_BYTES).contains(&idle_bytes()));
        drop([SMALLEST; 100].map(Mapping::new));
        assert_eq!(idle().len(), MOST_IDLE_MAPPINGS);
        release_buffers();
        assert_eq!(idle_bytes(), 0);
    }
}
