//! The sums of a batch of rows.

use fearless_simd::{Simd, dispatch};

use super::{
    block::{Block, Split, Tile},
    coefficients::Coefficients,
};
use crate::{
    call::SeriesCall,
    cpu::{
        HostTensor, Isa,
        memory::{Output, Strided},
        simd::Precision,
        threads,
    },
};

/// A block of `x` stays in the first-level cache.
const BLOCK_BYTES: usize = 16 << 10;

/// `[rows, outputs]`.
pub(crate) fn forward<H: HostTensor>(operands: &[H], call: &SeriesCall) -> H {
    let sums = Output::new([call.rows, call.outputs], operands[0].dtype());
    match call.is_wide {
        true => Job::<f64>::new(operands, call, sums.view()).run(),
        false => Job::<f32>::new(operands, call, sums.view()).run(),
    }
    // SAFETY: the tasks cover every row.
    unsafe { sums.into_tensor() }
}

struct Job<'a, T> {
    isa: Isa,
    series: Coefficients<T>,
    x: Strided<'a>,
    /// A view of the output.
    sums: Strided<'a>,
    split: Split,
}

impl<'a, T: Precision> Job<'a, T> {
    fn new(operands: &'a [impl HostTensor], call: &SeriesCall, sums: Strided<'a>) -> Self {
        let isa = Isa::detect(call.simd);
        let series = Coefficients::of_tensors(isa, call.parameters(&operands[1..]), *call);
        Self {
            isa,
            series,
            x: Strided::of(&operands[0]),
            sums,
            split: Split::new::<T>(call, BLOCK_BYTES),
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
        let mut x = Block::new(simd, width, self.split);
        let mut sums = Block::new(simd, outputs, self.split);
        let mut arguments = vec![[Tile::zero(simd); 2]; modes];
        for rows in self.split.blocks(task) {
            x.read(self.isa, self.x, &rows);
            for tile in 0..Block::<S, T>::tiles_of(&rows) {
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
