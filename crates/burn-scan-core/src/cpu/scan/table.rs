//! Storage for the states, adjoints and summaries that one pass hands to another.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{
    Buffer,
    cpu::{
        memory::{Format, LaneView},
        scan::job::{ScanJob, Setup},
    },
    kernel::{Role, StateWords},
    shape::{Dims, row_major_strides},
    simd::{LANES, Word},
};

/// A table with a few numbers for each lane and each column. A column stands for a chunk or a span.
/// Tasks may fill different parts of the table at the same time.
#[derive(Debug)]
pub(super) struct LaneTable {
    /// Owns the words, which are reached only through the pointer.
    _buffer: Buffer,
    words: *const [AtomicU64],
    /// How many lanes, columns and numbers the table has.
    pub sizes: [usize; 3],
    /// The strides of lanes, columns and numbers, in words.
    strides: [usize; 3],
    format: Format,
}

// SAFETY: the table owns what it points to, and that is atomic.
unsafe impl Send for LaneTable {}
// SAFETY: as above.
unsafe impl Sync for LaneTable {}

impl LaneTable {
    pub fn new(setup: &Setup, lanes: usize, columns: usize, numbers: usize) -> Self {
        // Vectors run along lanes if there are enough of them, and else along chunks.
        let [lane, column] = if lanes >= LANES { [1, lanes] } else { [columns, 1] };
        let count = numbers * lanes * columns;
        let mut buffer = Buffer::of_words(count);
        Self {
            words: std::ptr::slice_from_raw_parts(buffer.as_mut_ptr().cast(), count),
            _buffer: buffer,
            sizes: [lanes, columns, numbers],
            strides: [lane, column, lanes * columns],
            format: if setup.traits.float { Format::F64 } else { Format::I64 },
        }
    }

    #[inline]
    fn cell(&self, lane: usize, column: usize, number: usize) -> &AtomicU64 {
        // SAFETY: the buffer is that many initialised words, and lives as long as the table.
        let words = unsafe { &*self.words };
        &words[lane * self.strides[0] + column * self.strides[1] + number * self.strides[2]]
    }

    #[inline]
    pub fn word(&self, lane: usize, column: usize, number: usize) -> Word {
        self.cell(lane, column, number).load(Relaxed)
    }

    /// Reads one entry of a table of states.
    #[inline]
    pub fn get(&self, lane: usize, column: usize) -> StateWords {
        StateWords::from_fn(self.sizes[2], |number| self.word(lane, column, number))
    }

    #[inline]
    pub fn set(&self, lane: usize, column: usize, words: &StateWords) {
        for (number, &word) in words.iter().enumerate() {
            self.cell(lane, column, number).store(word, Relaxed);
        }
    }

    /// The largest finite magnitude in one entry of a table of floats.
    #[inline]
    pub fn largest(&self, lane: usize, column: usize) -> f64 {
        let sizes = (0..self.sizes[2]).map(|i| f64::from_bits(self.word(lane, column, i)).abs());
        sizes.fold(0.0, |most, size| if size > most && size.is_finite() { size } else { most })
    }

    /// Makes one column an operand of a job that has the table's lanes.
    pub fn add_column(&self, job: &mut ScanJob, role: Role, column: usize) {
        let strides = self.lane_strides(&job.grid.sizes);
        self.add(job, role, column, &strides);
    }

    /// Makes the columns from `first` on an operand of a job. The job's last dimension runs over
    /// those columns, and its other dimensions are the table's lanes.
    pub fn add_columns(&self, job: &mut ScanJob, role: Role, first: usize) {
        let mut strides = self.lane_strides(&job.grid.sizes[..job.grid.sizes.len() - 1]);
        strides.push((self.strides[1] * size_of::<Word>()) as isize);
        self.add(job, role, first, &strides);
    }

    /// Makes the columns the checkpoints of a job that has the table's lanes, `span` steps apart.
    pub fn add_checkpoints(&self, job: &mut ScanJob, span: usize) {
        job.span = Some(span);
        let first = job.grid.views.len();
        self.add_column(job, Role::Checkpoint, 0);
        for view in &mut job.grid.views[first..] {
            view.step = (self.strides[1] * size_of::<Word>()) as isize;
        }
    }

    fn lane_strides(&self, sizes: &[usize]) -> Dims<isize> {
        assert_eq!(sizes.iter().product::<usize>(), self.sizes[0]);
        let lane = (self.strides[0] * size_of::<Word>()) as isize;
        row_major_strides(sizes).iter().map(|stride| stride * lane).collect()
    }

    fn add(&self, job: &mut ScanJob, role: Role, column: usize, strides: &[isize]) {
        for number in 0..self.sizes[2] {
            let first = column * self.strides[1] + number * self.strides[2];
            let origin = self.words.cast::<Word>().wrapping_add(first).cast_mut().cast();
            let (format, strides) = (self.format, Dims::from_slice(strides));
            job.add(role, number, LaneView { origin, format, step: 0, strides, sums: None });
        }
    }
}
