//! A block of rows in scratch, and how rows are shared among blocks and tasks.

use std::ops::Range;

use fearless_simd::Simd;

use super::{
    SeriesCall,
    coefficients::{Broadcast, LaneMapping, SeriesTables},
};
use crate::{
    cpu::memory::{Region, Strided},
    simd::{Bundle, Isa, Precision},
};

/// One column's values for a few vectors of rows. Four vectors hide the latency of Horner's rule.
pub(super) type ColumnTile<S, T> = Bundle<S, T, 4>;

/// The smallest block. It is a multiple of the rows in a tile on every instruction set.
const FEWEST_BLOCK_ROWS: usize = 64;
const MOST_BLOCK_ROWS: usize = 512;

/// The least work, in multiply-adds, that is worth handing to another thread.
const TASK_WORK: usize = 1 << 18;
const MOST_TASKS: usize = 64;

/// What an envelope and its argument cost, in multiply-adds.
const ENVELOPE_WORK: usize = 16;

/// How the rows are cut into tasks and blocks. The cut decides the order in which gradients are
/// added, so it depends only on the call.
#[derive(Clone, Copy)]
pub(super) struct RowSplit {
    pub tasks: usize,
    pub block_rows: usize,
    rows: usize,
}

impl RowSplit {
    /// Cuts the rows so that a block of `x`, held as numbers of type `T`, takes about `bytes`
    /// bytes.
    pub fn new<T>(call: &SeriesCall, bytes: usize) -> Self {
        let SeriesCall { rows, width, modes, order, outputs, .. } = *call;
        let fitting =
            bytes / (width.max(1) * size_of::<T>()) / FEWEST_BLOCK_ROWS * FEWEST_BLOCK_ROWS;
        let block_rows = fitting
            .min(rows.next_multiple_of(FEWEST_BLOCK_ROWS))
            .clamp(FEWEST_BLOCK_ROWS, MOST_BLOCK_ROWS);
        let mixing = if call.is_mixed { width } else { 0 };
        let work = modes * (ENVELOPE_WORK + mixing + outputs * order) + (4 + outputs) * width;
        let tasks = (rows.saturating_mul(work) / TASK_WORK).min(rows.div_ceil(block_rows));
        Self { tasks: tasks.clamp(1, MOST_TASKS), block_rows, rows }
    }

    /// The rows of each of a task's blocks.
    pub fn blocks(self, task: usize) -> impl Iterator<Item = Range<usize>> {
        let count = self.rows.div_ceil(self.block_rows);
        (task * count / self.tasks..(task + 1) * count / self.tasks)
            .map(move |block| block * self.block_rows..self.rows.min((block + 1) * self.block_rows))
    }
}

/// Some columns of a block of rows. Lanes past the last row hold stale numbers.
pub(super) struct RowBlock<S: Simd, T: Precision> {
    tiles: Vec<ColumnTile<S, T>>,
    columns: usize,
    /// The capacity of each column, in tiles.
    pitch: usize,
}

impl<S: Simd, T: Precision> RowBlock<S, T> {
    #[inline(always)]
    pub fn new(simd: S, columns: usize, split: RowSplit) -> Self {
        let pitch = split.block_rows / ColumnTile::<S, T>::LANES;
        Self { tiles: vec![ColumnTile::zero(simd); columns * pitch], columns, pitch }
    }

    /// How many tiles these rows fill in each column.
    #[inline(always)]
    pub fn tiles_of(rows: &Range<usize>) -> usize {
        rows.len().div_ceil(ColumnTile::<S, T>::LANES)
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[ColumnTile<S, T>] {
        &self.tiles[column * self.pitch..][..self.pitch]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, column: usize) -> &mut [ColumnTile<S, T>] {
        &mut self.tiles[column * self.pitch..][..self.pitch]
    }

    #[inline(always)]
    pub fn at(&self, column: usize, tile: usize) -> ColumnTile<S, T> {
        self.tiles[column * self.pitch + tile]
    }

    /// Copies in some rows of a `[rows, columns]` tensor.
    pub fn read(&mut self, isa: Isa, tensor: Strided, rows: &Range<usize>) {
        let (region, pitch) = self.region(rows);
        tensor.swapped(1, 2).read(isa, &region, ColumnTile::numbers_mut(&mut self.tiles), pitch);
    }

    /// The inverse of [`read`](Self::read), under the contract of [`Strided::write`].
    pub unsafe fn write(&self, isa: Isa, tensor: Strided, rows: &Range<usize>) {
        let (region, pitch) = self.region(rows);
        tensor.swapped(1, 2).write(isa, &region, ColumnTile::numbers(&self.tiles), pitch);
    }

    fn region(&self, rows: &Range<usize>) -> (Region, usize) {
        let region = Region { matrix: 0, rows: 0..self.columns, columns: rows.clone() };
        (region, self.pitch * ColumnTile::<S, T>::LANES)
    }

    /// Computes a mode's `v` and envelope on one tile of this block of `x`.
    #[inline(always)]
    pub fn argument(
        &self,
        simd: S,
        series: &SeriesTables<T>,
        mode: usize,
        tile: usize,
    ) -> [ColumnTile<S, T>; 2] {
        let lanes = Broadcast(simd, mode);
        if !series.call.is_mixed {
            return series.argument(lanes, self.at(mode, tile));
        }
        let mut mixture = ColumnTile::zero(simd);
        for column in 0..self.columns {
            let weights = &series.mixing[column * series.stride..];
            mixture = self.at(column, tile).mul_add(lanes.of(weights), mixture);
        }
        series.argument(lanes, mixture)
    }

    /// Computes one output on one tile of this block of `x`, given each mode's
    /// [`argument`](Self::argument).
    ///
    /// The terms are added in the same order as in `RowSeries`, so that the bits match. There, lane
    /// `i` of a vector of `n` lanes sums the columns and modes `i`, `i + n`, `i + 2n` and so on.
    #[inline(always)]
    pub fn sum(
        &self,
        simd: S,
        series: &SeriesTables<T>,
        output: usize,
        tile: usize,
        arguments: &[[ColumnTile<S, T>; 2]],
    ) -> ColumnTile<S, T> {
        let partial_sums = ColumnTile::<S, f64>::WIDTH;
        let (slopes, polynomials) = (series.slopes_of(output), series.polynomial_of(output));
        let columns = slopes.len().min(series.call.width);
        let mut total = ColumnTile::splat(simd, series.intercept_of(output));
        for first in 0..partial_sums.min(columns.max(arguments.len())) {
            let mut partial = ColumnTile::zero(simd);
            for column in (first..columns).step_by(partial_sums) {
                partial =
                    self.at(column, tile).mul_add(Broadcast(simd, column).of(slopes), partial);
            }
            for mode in (first..arguments.len()).step_by(partial_sums) {
                let [v, envelope] = arguments[mode];
                let polynomial = series.polynomial(Broadcast(simd, mode), polynomials, v);
                partial = envelope.mul_add(polynomial, partial);
            }
            total = total + partial;
        }
        total
    }
}
