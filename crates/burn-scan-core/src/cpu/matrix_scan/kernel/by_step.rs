//! The kernels that take every row of a panel through one step before the next, as sums over the
//! rows require.

use std::ops::Range;

use fearless_simd::Simd;

use super::{
    ROW_MULTIPLE,
    tile::{Factors, StaticRule, TileView},
};
use crate::{
    cpu::matrix_scan::{block::OperandBlock, sums::GradientTables},
    simd::{Bundle, Precision},
};

/// Evaluates `$body` with each `$row` of `$state` and its index `$n`.
macro_rules! for_each_row {
    ($tile:ident, ($n:ident, $row:ident) in $state:ident => $body:expr) => {
        for (index, rows) in $state.as_chunks_mut::<ROW_MULTIPLE>().0.iter_mut().enumerate() {
            let indices = $tile.row_group::<ROW_MULTIPLE>(index);
            for (r, $row) in rows.iter_mut().enumerate() {
                let $n = indices[r];
                $body;
            }
        }
    };
}

/// The sum of `$term` over the rows of `$state`, each times its coefficient in `$weights` at step
/// `$t`. Even and odd rows have separate partial sums, so that their latencies overlap.
macro_rules! sum_over_rows {
    ($tile:ident.$weights:ident[$t:ident], ($n:ident, $row:ident) in $state:ident => $term:expr) => {{
        let mut sums = [$tile.zero(); 2];
        for_each_row!($tile, ($n, $row) in $state => {
            sums = [sums[1], $tile.at($tile.$weights, $t, $n).mul_add($term, sums[0])]
        });
        sums[0] + sums[1]
    }};
}

#[inline(always)]
pub(super) fn advance<S: Simd, T: Precision, R: StaticRule, const W: usize>(
    simd: S,
    OperandBlock { coefficients, selection, lanes, prefetcher }: &mut OperandBlock<T>,
    steps: Range<usize>,
    state: &mut [T],
) {
    let tile = TileView::<S, T, R, W>::new(simd, coefficients, selection, steps);
    let state = Bundle::cast_mut(simd, state);
    let value = tile.lanes(&lanes.value, R::DELTA_RULE);
    let error = tile.lanes_mut(&mut lanes.error, R::DELTA_RULE);
    let recalled = tile.lanes_mut(&mut lanes.recalled, R::LOW_RANK);
    let written = tile.lanes_mut(&mut lanes.written, true);
    let output = tile.lanes_mut(&mut lanes.output, true);

    for t in 0..tile.steps {
        prefetcher.fetch_some();
        if tile.resets_at(t) {
            state.fill(tile.zero());
        }
        if R::DELTA_RULE {
            error[t] = value[t] - sum_over_rows!(tile.decayed_key[t], (n, row) in state => *row);
            written[t] = tile.beta(t) * error[t];
        }
        let mut factors = Factors { main: written[t], low_rank: tile.zero() };
        if R::LOW_RANK {
            recalled[t] = sum_over_rows!(tile.a[t], (n, row) in state => *row);
            factors.low_rank = recalled[t];
        }
        output[t] = sum_over_rows!(tile.query[t], (n, row) in state => {
            *row = tile.next_row((t, n), *row, tile.decay(t, n), factors);
            *row
        });
    }
    for row in state {
        *row = row.without_subnormals();
    }
}

#[inline(always)]
pub(super) fn step_back<S: Simd, T: Precision, R: StaticRule, const W: usize>(
    simd: S,
    OperandBlock { coefficients, selection, lanes, .. }: &OperandBlock<T>,
    sums: &mut GradientTables<T>,
    steps: Range<usize>,
    adjoint: &mut [T],
) {
    let (first, tile) =
        (steps.start, TileView::<S, T, R, W>::new(simd, coefficients, selection, steps));
    let adjoint = Bundle::cast_mut(simd, adjoint);
    let error = tile.lanes(&lanes.error, R::DELTA_RULE);
    let cotangents = tile.lanes(&sums.cotangent, true);
    let d_value = tile.lanes_mut(&mut sums.value, R::HAS_FEEDBACK);
    let d_recalled = tile.lanes_mut(&mut sums.recalled, R::LOW_RANK);

    for t in (0..tile.steps).rev() {
        let cotangent = cotangents[t];
        let mut read = Factors { main: tile.zero(), low_rank: tile.zero() };
        if R::HAS_FEEDBACK {
            read.main = sum_over_rows!(
                tile.key[t], (n, row) in adjoint => tile.with_output((t, n), *row, cotangent)
            );
            if R::DELTA_RULE {
                sums.beta.numbers[first + t] += T::of(read.main.dot(error[t]).sum());
                read.main = tile.beta(t) * read.main;
            }
            d_value[t] = read.main;
        }
        if R::LOW_RANK {
            read.low_rank = sum_over_rows!(
                tile.b[t], (n, row) in adjoint => tile.with_output((t, n), *row, cotangent)
            );
            d_recalled[t] = read.low_rank;
        }
        if tile.resets_at(t) {
            adjoint.fill(tile.zero());
            continue;
        }
        for_each_row!(tile, (n, row) in adjoint => {
            let gradient = tile.with_output((t, n), *row, cotangent);
            [_, *row] = tile.previous_adjoint((t, n), gradient, tile.decay(t, n), read)
        });
    }
    for row in adjoint {
        *row = row.without_subnormals();
    }
}
