//! Working memory that each thread keeps between ops, so that small ones do not allocate.

use std::cell::Cell;

use crate::simd::Precision;

/// The most scratch that a thread keeps between ops. Anything larger is freed.
const KEPT_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "read through raw pointers")] [u8; 64]);

thread_local! {
    static SPARE: Cell<Vec<CacheLine>> = const { Cell::new(Vec::new()) };
}

/// Initialised memory with arbitrary contents, cut into pieces that start on cache lines.
pub(crate) struct Scratch {
    lines: Vec<CacheLine>,
    taken: usize,
}

impl Scratch {
    /// Reserves scratch for pieces of these sizes in bytes.
    pub fn new(pieces: impl IntoIterator<Item = usize>) -> Self {
        let needed = pieces.into_iter().map(lines_for).sum();
        let mut lines = SPARE.take();
        if lines.len() < needed {
            lines = vec![CacheLine([0; 64]); needed];
        }
        Self { lines, taken: 0 }
    }

    /// The next piece, valid until the scratch is dropped.
    pub fn take(&mut self, bytes: usize) -> *mut u8 {
        let first = self.taken;
        self.taken += lines_for(bytes);
        assert!(self.taken <= self.lines.len(), "more scratch was taken than reserved");
        self.lines.as_mut_ptr().wrapping_add(first).cast()
    }

    /// The whole scratch as one slice, for a caller that does not [`take`](Self::take) pieces.
    pub fn numbers<T: Precision>(&mut self) -> &mut [T] {
        let count = size_of_val(self.lines.as_slice()) / size_of::<T>();
        // SAFETY: the lines are initialised and aligned, and any bits are a float.
        unsafe { std::slice::from_raw_parts_mut(self.lines.as_mut_ptr().cast(), count) }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if size_of_val(self.lines.as_slice()) <= KEPT_BYTES {
            SPARE.set(std::mem::take(&mut self.lines));
        }
    }
}

fn lines_for(bytes: usize) -> usize {
    bytes.div_ceil(size_of::<CacheLine>())
}
