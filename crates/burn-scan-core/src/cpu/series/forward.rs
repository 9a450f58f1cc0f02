//! The sums of a batch of rows.

use fearless_simd::{Simd, dispatch};

use super::{
    SeriesCall,
    block::{ColumnTile, RowBlock, RowSplit},
    coefficients::SeriesTables,
};
use crate::{
    Array, View,
    array::Unwritten,
    cpu::{Settings, memory::Strided, threads},
    simd::{Isa, Precision},
};

/// A block of `x` stays in the first-level cache.
const BLOCK_BYTES: usize = 16 << 10;

/// The sums, as `[rows, outputs]`.
///
/// # Panics
///
/// If an operand's size does not fit the call.
#[track_caller]
pub fn forward(settings: Settings, call: &SeriesCall, operands: &[View]) -> Array {
    let sums = Unwritten::new(settings.allocation, &[call.rows, call.outputs], operands[0].dtype());
    let (isa, view) = (Isa::detect(settings.simd), Strided::of_result(&sums));
    match call.is_wide {
        true => SeriesForward::<f64>::new(isa, operands, call, view).run(),
        false => SeriesForward::<f32>::new(isa, operands, call, view).run(),
    }
    // SAFETY: the tasks cover every row.
    unsafe { sums.assume_written() }
}

struct SeriesForward<'a, T> {
    isa: Isa,
    series: SeriesTables<T>,
    x: Strided<'a>,
    /// A view of the output.
    sums: Strided<'a>,
    split: RowSplit,
}

impl<'a, T: Precision> SeriesForward<'a, T> {
    fn new(isa: Isa, operands: &'a [View], call: &SeriesCall, sums: Strided<'a>) -> Self {
        let series = SeriesTables::of_operands(isa, operands, *call);
        Self {
            isa,
            series,
            x: Strided::of(&operands[0]),
            sums,
            split: RowSplit::new::<T>(call, BLOCK_BYTES),
        }
    }

    fn run(&self) {
        threads::for_each(
            self.split.tasks,
            &|task| dispatch!(self.isa.0, simd => self.task(simd, task)),
        );
    }

    #[inline(always)]
    fn task<S: Simd>(&self, simd: S, task: usize) {
        let SeriesCall { width, modes, outputs, .. } = self.series.call;
        let mut x = RowBlock::new(simd, width, self.split);
        let mut sums = RowBlock::new(simd, outputs, self.split);
        let mut arguments = vec![[ColumnTile::zero(simd); 2]; modes];
        for rows in self.split.blocks(task) {
            x.read(self.isa, self.x, &rows);
            for tile in 0..RowBlock::<S, T>::tiles_of(&rows) {
                for (mode, argument) in arguments.iter_mut().enumerate() {
                    *argument = x.argument(simd, &self.series, mode, tile);
                }
                for output in 0..outputs {
                    sums.column_mut(output)[tile] =
                        x.sum(simd, &self.series, output, tile, &arguments);
                }
            }
            // SAFETY: the result is an output, and no other task has these rows.
            unsafe { sums.write(self.isa, self.sums, &rows) };
        }
    }
}
