//! Copies between two strided matrices of any formats.

use std::mem::MaybeUninit;

use super::{Format, convert::convert, transpose::transpose};
use crate::cpu::{Isa, simd::LANES};

/// Strides are in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix {
    pub origin: *mut u8,
    pub format: Format,
    pub row: isize,
    pub column: isize,
    /// How far from each element the next copy's element will be, to fetch it early; or zero.
    pub ahead: isize,
}

impl Matrix {
    /// Adjacent columns, and rows that start `pitch` numbers apart.
    pub fn dense(origin: *mut u8, format: Format, pitch: usize) -> Self {
        let size = format.size();
        Self { origin, format, row: pitch as isize * size, column: size, ahead: 0 }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> *mut u8 {
        self.origin.wrapping_offset(row as isize * self.row + column as isize * self.column)
    }

    fn starting_at(self, row: usize, column: usize) -> Self {
        Self { origin: self.at(row, column), ..self }
    }

    fn transposed(self) -> Self {
        Self { row: self.column, column: self.row, ..self }
    }

    #[inline(always)]
    pub(super) fn has_dense_rows(self) -> bool {
        self.column == self.format.size()
    }

    fn has_dense_columns(self) -> bool {
        self.row == self.format.size() && self.format != Format::Position
    }
}

pub(crate) unsafe fn copy(isa: Isa, from: Matrix, to: Matrix, rows: usize, columns: usize) {
    let (from_rows, to_rows) = (from.has_dense_rows(), to.has_dense_rows());
    if from_rows && to_rows || from.column == 0 {
        convert(isa, from, to, rows, columns);
    } else if from_rows && to.has_dense_columns() {
        copy_transposing(isa, from, to.transposed(), rows, columns);
    } else if to_rows && from.has_dense_columns() {
        copy_transposing(isa, from.transposed(), to, columns, rows);
    } else if rows > columns && columns < LANES {
        convert(isa, from.transposed(), to.transposed(), columns, rows);
    } else {
        convert(isa, from, to, rows, columns);
    }
}

/// Rows of `from` become columns of `to`. Both have dense rows.
unsafe fn copy_transposing(isa: Isa, from: Matrix, to: Matrix, rows: usize, columns: usize) {
    if from.format == to.format {
        transpose(isa, from, to, rows, columns);
    } else {
        convert_and_transpose(isa, from, to, rows, columns);
    }
}

/// Goes through a small staging matrix in the wider of the two formats.
#[inline(never)]
unsafe fn convert_and_transpose(isa: Isa, from: Matrix, to: Matrix, rows: usize, columns: usize) {
    const ROOM: usize = 2048;
    let mut staging = MaybeUninit::<[u64; ROOM]>::uninit();
    let staging = staging.as_mut_ptr().cast();
    let band = rows.clamp(1, ROOM / LANES);
    let span = ROOM / band;
    for row in (0..rows).step_by(band) {
        for column in (0..columns).step_by(span) {
            let (from, to) = (from.starting_at(row, column), to.starting_at(column, row));
            let (rows, columns) = (band.min(rows - row), span.min(columns - column));
            if from.format.size() < to.format.size() {
                let staged = Matrix::dense(staging, to.format, columns);
                convert(isa, from, staged, rows, columns);
                transpose(isa, staged, to, rows, columns);
            } else {
                let staged = Matrix::dense(staging, from.format, rows);
                transpose(isa, from, staged, rows, columns);
                convert(isa, staged, to, columns, rows);
            }
        }
    }
}

/// The starts of blocks of `width` that cover `0..size`, the last one overlapping if it must.
#[inline(always)]
pub(super) fn overlapping_blocks(size: usize, width: usize) -> impl Iterator<Item = usize> {
    (0..size.div_ceil(width)).map(move |block| (block * width).min(size - width))
}
