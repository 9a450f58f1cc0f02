//! Transposition in registers, which turns rows of a tensor into lanes of a tile and back.

use fearless_simd::{dispatch, prelude::*, u32x4, u32x8, u32x16, u64x2, u64x4, u64x8};

use super::{Matrix, matrix::overlapping_blocks};
use crate::cpu::{
    Isa,
    simd::{load, prefetch, store},
};

/// Row `i` of `from` becomes column `i` of `to`. Both have dense rows of 4- or 8-byte numbers.
pub(super) unsafe fn transpose(isa: Isa, from: Matrix, to: Matrix, rows: usize, columns: usize) {
    dispatch!(isa.0, simd => in_largest_squares(simd, from, to, rows, columns));
}

#[inline(always)]
unsafe fn in_largest_squares<S: Simd>(
    simd: S,
    from: Matrix,
    to: Matrix,
    rows: usize,
    columns: usize,
) {
    let size = from.format.size() as usize;
    match (size, S::u8s::LEN.min(rows.min(columns) * size)) {
        (4, 64..) => in_squares::<S, u32x16<S>, 16>(simd, from, to, rows, columns),
        (4, 32..) => in_squares::<S, u32x8<S>, 8>(simd, from, to, rows, columns),
        (4, 16..) => in_squares::<S, u32x4<S>, 4>(simd, from, to, rows, columns),
        (4, _) => one_by_one::<u32>(from, to, rows, columns),
        (_, 64..) => in_squares::<S, u64x8<S>, 8>(simd, from, to, rows, columns),
        (_, 32..) => in_squares::<S, u64x4<S>, 4>(simd, from, to, rows, columns),
        (_, 16..) => in_squares::<S, u64x2<S>, 2>(simd, from, to, rows, columns),
        (_, _) => one_by_one::<u64>(from, to, rows, columns),
    }
}

#[inline(always)]
unsafe fn in_squares<S: Simd, V: SimdBase<S>, const N: usize>(
    simd: S,
    from: Matrix,
    to: Matrix,
    rows: usize,
    columns: usize,
) {
    for row in overlapping_blocks(rows, N) {
        for column in overlapping_blocks(columns, N) {
            let mut square = [load::<S, V>(simd, from.at(row, column)); N];
            for (i, vector) in square.iter_mut().enumerate() {
                *vector = load(simd, from.at(row + i, column));
            }
            if from.ahead != 0 {
                for i in 0..N {
                    prefetch(from.at(row + i, column).wrapping_offset(from.ahead));
                }
            }
            // log2(N) perfect shuffles swap the bits of the row index with those of the column.
            for _ in 0..N.ilog2() {
                let old = square;
                for i in 0..N / 2 {
                    (square[2 * i], square[2 * i + 1]) = old[i].interleave(old[i + N / 2]);
                }
            }
            for (i, vector) in square.into_iter().enumerate() {
                store(vector, to.at(column + i, row));
            }
            if to.ahead != 0 {
                for i in 0..N {
                    prefetch(to.at(column + i, row).wrapping_offset(to.ahead));
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn one_by_one<T>(from: Matrix, to: Matrix, rows: usize, columns: usize) {
    let swap =
        |row, column| to.at(column, row).cast::<T>().write(from.at(row, column).cast::<T>().read());
    if rows < columns {
        (0..rows).for_each(|row| (0..columns).for_each(|column| swap(row, column)));
    } else {
        (0..columns).for_each(|column| (0..rows).for_each(|row| swap(row, column)));
    }
}
