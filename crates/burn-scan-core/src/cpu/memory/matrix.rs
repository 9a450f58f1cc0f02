//! Copies between two strided matrices of any formats.

use std::mem::MaybeUninit;

use super::{Format, convert, interleave, transpose};
use crate::simd::{Isa, LANES};

/// How a matrix is stored. Strides are in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix {
    pub format: Format,
    pub row: isize,
    pub column: isize,
}

impl Matrix {
    /// A matrix whose rows are contiguous and start `pitch` numbers apart.
    pub fn dense(format: Format, pitch: usize) -> Self {
        Self { format, row: pitch as isize * format.size(), column: format.size() }
    }

    #[inline(always)]
    pub(super) fn at(self, location: Location, row: usize, column: usize) -> *mut u8 {
        location.origin.wrapping_offset(row as isize * self.row + column as isize * self.column)
    }

    #[inline(always)]
    pub(super) fn has_dense_rows(self) -> bool {
        self.column == self.format.size()
    }

    fn has_dense_columns(self) -> bool {
        self.row == self.format.size() && self.format != Format::Position
    }

    fn transposed(self) -> Self {
        Self { row: self.column, column: self.row, ..self }
    }
}

/// The address of a matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    pub origin: *mut u8,
    /// The distance in bytes to the matrix that will be copied next, for prefetching. It may be
    /// zero.
    pub ahead: isize,
}

impl From<*mut u8> for Location {
    fn from(origin: *mut u8) -> Self {
        Self { origin, ahead: 0 }
    }
}

pub(super) type CopyKernel = unsafe fn(&Copier, Location, Location);

/// A copy whose kernel has already been chosen, so that repeating it at other locations costs only
/// the call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Copier {
    kernel: CopyKernel,
    pub(super) isa: Isa,
    pub(super) from: Matrix,
    /// The target. For a transposing kernel its rows correspond to the source's columns.
    pub(super) to: Matrix,
    pub(super) rows: usize,
    pub(super) columns: usize,
}

impl Copier {
    pub fn new(isa: Isa, from: Matrix, to: Matrix, rows: usize, columns: usize) -> Self {
        let (from_rows, to_rows) = (from.has_dense_rows(), to.has_dense_rows());
        if from_rows && to_rows || from.column == 0 {
            Self::converting(isa, from, to, rows, columns)
        } else if from_rows && to.has_dense_columns() {
            Self::transposing(isa, from, to.transposed(), rows, columns)
        } else if to_rows && from.has_dense_columns() {
            Self::transposing(isa, from.transposed(), to, columns, rows)
        } else if rows > columns && columns < LANES {
            Self::converting(isa, from.transposed(), to.transposed(), columns, rows)
        } else {
            Self::converting(isa, from, to, rows, columns)
        }
    }

    #[inline(always)]
    pub unsafe fn run(&self, from: impl Into<Location>, to: impl Into<Location>) {
        (self.kernel)(self, from.into(), to.into());
    }

    fn converting(isa: Isa, from: Matrix, to: Matrix, rows: usize, columns: usize) -> Self {
        // Each row costs a loop, so rows that are contiguous in both matrices are copied as one
        // long row.
        let adjoin = |matrix: Matrix| matrix.row == columns as isize * matrix.column;
        let (rows, columns) =
            if adjoin(from) && adjoin(to) { (1, rows * columns) } else { (rows, columns) };
        Self { kernel: convert::kernel(from.format, to.format), isa, from, to, rows, columns }
    }

    fn transposing(isa: Isa, from: Matrix, to: Matrix, rows: usize, columns: usize) -> Self {
        let mut copier = Self { kernel: through_staging, isa, from, to, rows, columns };
        // If the target's rows all map to one cache set, sixteen of them would evict each other
        // while half written. The copy then goes through a staging matrix.
        if columns >= LANES && rows > LANES && shares_cache_sets(to.row) {
            return copier;
        }
        if let Some(kernel) = interleave::kernel(&copier).or_else(|| transpose::kernel(&copier)) {
            copier.kernel = kernel;
        }
        copier
    }
}

/// Whether addresses this far apart compete for the same few lines of the first-level cache.
pub(crate) fn shares_cache_sets(stride: isize) -> bool {
    stride != 0 && stride % 4096 == 0
}

/// Transposes and copies in two steps, through a small matrix in the wider of the two formats.
unsafe fn through_staging(copier: &Copier, source: Location, target: Location) {
    const ROOM: usize = 2048;
    let Copier { isa, from, to, rows, columns, .. } = *copier;
    let mut staging = MaybeUninit::<[u64; ROOM]>::uninit();
    let staging: *mut u8 = staging.as_mut_ptr().cast();
    let band = rows.clamp(1, ROOM / LANES);
    let span = ROOM / band;
    for row in (0..rows).step_by(band) {
        for column in (0..columns).step_by(span) {
            let (rows, columns) = (band.min(rows - row), span.min(columns - column));
            let [first, second] = if from.format.size() < to.format.size() {
                let staged = Matrix::dense(to.format, columns);
                [
                    Copier::converting(isa, from, staged, rows, columns),
                    Copier::transposing(isa, staged, to, rows, columns),
                ]
            } else {
                let staged = Matrix::dense(from.format, rows);
                [
                    Copier::transposing(isa, from, staged, rows, columns),
                    Copier::converting(isa, staged, to, columns, rows),
                ]
            };
            first.run(Location { origin: from.at(source, row, column), ..source }, staging);
            second.run(staging, Location { origin: to.at(target, column, row), ..target });
        }
    }
}

/// The starts of blocks of `width` that cover `0..size`. If `width` does not divide `size`, the
/// last block overlaps the one before it.
#[inline(always)]
pub(super) fn overlapping_blocks(size: usize, width: usize) -> impl Iterator<Item = usize> {
    (0..size.div_ceil(width)).map(move |block| (block * width).min(size - width))
}
