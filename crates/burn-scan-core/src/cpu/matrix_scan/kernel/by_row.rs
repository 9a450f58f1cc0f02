//! The forward kernel for rules with no feedback. Under such a rule the state's rows do not depend
//! on each other, so a few rows at a time stay in registers through a whole tile.

use std::ops::Range;

use fearless_simd::Simd;

use super::tile::{Factors, StaticRule, TileView};
use crate::{
    cpu::matrix_scan::block::OperandBlock,
    simd::{Bundle, Precision},
};

#[inline(always)]
pub(super) fn advance<S: Simd, T: Precision, R: StaticRule, const W: usize, const ROWS: usize>(
    simd: S,
    OperandBlock { coefficients, selection, lanes, prefetcher }: &mut OperandBlock<T>,
    steps: Range<usize>,
    state: &mut [T],
) {
    let tile = TileView::<S, T, R, W>::new(simd, coefficients, selection, steps);
    let (written, outputs) =
        (tile.lanes(&lanes.written, true), tile.lanes_mut(&mut lanes.output, true));
    outputs[..tile.steps].fill(tile.zero());

    let blocks = Bundle::cast_mut(simd, state).as_chunks_mut::<ROWS>().0;
    for (index, block) in blocks.iter_mut().enumerate() {
        prefetcher.fetch_some();
        let (indices, mut rows) = (tile.row_group::<ROWS>(index), *block);
        for t in 0..tile.steps {
            if tile.resets_at(t) {
                rows = [tile.zero(); ROWS];
            }
            let (factors, mut output) =
                (Factors { main: written[t], low_rank: tile.zero() }, outputs[t]);
            for r in 0..ROWS {
                let n = indices[r];
                rows[r] = tile.next_row((t, n), rows[r], tile.decay(t, n), factors);
                output = tile.at(tile.query, t, n).mul_add(rows[r], output);
            }
            outputs[t] = output;
        }
        for r in 0..ROWS {
            block[r] = rows[r].without_subnormals();
        }
    }
}
