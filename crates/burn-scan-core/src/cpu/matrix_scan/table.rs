//! Matrices in a task's scratch, and the copies between them and tensors.

use super::{
    Input,
    job::{HeadPanel, MatrixJob, Span},
};
use crate::{
    cpu::memory::{Region, Scratch, Strided},
    simd::{Isa, LANES, Precision},
};

/// A matrix in scratch. The rows and columns that a tensor does not fill are zero.
pub(super) struct Table<'a, T> {
    pub numbers: &'a mut [T],
    /// The distance from each row to the next, in numbers.
    pub pitch: usize,
}

impl<T: Precision> Table<'_, T> {
    /// Copies a region to the first rows, and pads them.
    pub fn read(&mut self, isa: Isa, tensor: Strided, region: &Region) {
        if region.columns.len() < self.pitch {
            self.numbers[..region.rows.len() * self.pitch].fill(T::default());
        }
        tensor.read(isa, region, self.numbers, self.pitch);
    }

    /// Copies the first rows to a region of a result, under the contract of [`Strided::write`].
    pub unsafe fn write(&self, isa: Isa, tensor: Strided, region: &Region) {
        tensor.write(isa, region, self.numbers, self.pitch);
    }

    /// Sets the whole table to a panel of a state, or to zero.
    pub fn read_state(&mut self, job: &MatrixJob, state: Option<Strided>, panel: &HeadPanel) {
        let filled = if state.is_some() { job.call.rows } else { 0 };
        self.numbers[filled * self.pitch..].fill(T::default());
        if let Some(state) = state {
            self.read(job.isa, state, &panel.of_state(job));
        }
    }

    pub fn clear(&mut self) {
        self.numbers.fill(T::default());
    }

    /// Copies a span's steps from one matrix of an input. It does nothing if the call has no such
    /// input.
    pub fn read_whole_rows(&mut self, job: &MatrixJob, input: Input, span: &Span, matrix: usize) {
        if let Some(tensor) = job.input(input, span.sequence) {
            self.read(job.isa, tensor, &span.whole_rows(tensor, matrix));
        }
    }

    pub fn set_to_product(&mut self, left: &Table<T>, right: &Table<T>, rows: usize) {
        let products = &mut self.numbers[..rows * self.pitch];
        for (product, (&p, &q)) in products.iter_mut().zip(left.numbers.iter().zip(&*right.numbers))
        {
            *product = p * q;
        }
    }
}

/// The rows and the pitch of a table.
pub(super) type TableShape = [usize; 2];

/// Returns the given shape if the table is used, and otherwise an empty shape.
pub(super) fn only_if(is_used: bool, [rows, pitch]: TableShape) -> TableShape {
    [if is_used { rows } else { 0 }, pitch]
}

/// A bump allocator that cuts tables from a task's scratch. The tables start with arbitrary
/// contents.
///
/// A task lays out its tables twice. The first time is a dry run, with an allocator that has no
/// memory and only counts how much is needed.
pub(super) struct TableAllocator<'a, T> {
    rest: &'a mut [T],
    /// How many numbers have been asked for, including the padding that starts each table on a
    /// cache line.
    needed: usize,
}

impl<'a, T: Precision> TableAllocator<'a, T> {
    /// The scratch for the tables that `lay_out` asks for.
    pub fn scratch_for(lay_out: impl FnOnce(&mut Self)) -> Scratch {
        let mut counter = Self { rest: &mut [], needed: 0 };
        lay_out(&mut counter);
        Scratch::new([counter.needed * size_of::<T>()])
    }

    pub fn new(scratch: &'a mut Scratch) -> Self {
        Self { rest: scratch.numbers(), needed: 0 }
    }

    #[inline]
    pub fn table(&mut self, [rows, pitch]: TableShape) -> Table<'a, T> {
        let padded = (rows * pitch).next_multiple_of(LANES);
        self.needed += padded;
        let numbers = self.rest.split_off_mut(..padded).map(|piece| &mut piece[..rows * pitch]);
        Table { numbers: numbers.unwrap_or_default(), pitch }
    }
}
