//! The kernel that takes one row of a panel through a whole tile, forwards and then backwards.
//!
//! Most gradients need the state and the adjoint of the same step, and those run in opposite
//! directions. The states of a whole panel at each step of a tile would not fit in the cache. But
//! once the lanes of each step's outer products are known, rows no longer depend on each other, and
//! the history of one row is a few kilobytes.
//!
//! With `G` the gradient of a row after a step, `S` and `S'` the row before and after it, and `X`
//! the part of the adjoint before it that comes through the decay, these are summed over lanes:
//!
//! ```text
//! d query = S' · d output      d key = G · w - decay · S · d error      d log_decay = X · S
//! d a = S · d z                d b = G · z
//! ```

use std::ops::Range;

use fearless_simd::Simd;

use super::{
    ROW_MULTIPLE, TILE_STEPS,
    tile::{Factors, RowIndex, StaticRule, TileView},
};
use crate::{
    cpu::matrix_scan::{block::OperandBlock, sums::GradientTables},
    simd::{Bundle, Precision},
};

/// The index of each sum over lanes in [`RowHistory::partial`].
const QUERY: usize = 0;
const KEY: usize = 1;
const LOG_DECAY: usize = 2;
const A: usize = 3;
const B: usize = 4;
const SUMS: usize = 5;

/// The most vectors that a [`RowHistory`] takes.
pub(in crate::cpu::matrix_scan) const HISTORY_VECTORS: usize =
    TILE_STEPS * ROW_MULTIPLE * (2 * 2 + SUMS);

/// What the kernel keeps of some rows for each step of a tile.
struct RowHistory<'a, S: Simd, T: Precision, const W: usize, const ROWS: usize> {
    /// The rows before the step.
    before: &'a mut [[Bundle<S, T, W>; ROWS]; TILE_STEPS],
    /// The rows' decays. They are recorded only in the selective scan, where recomputing one would
    /// cost an exponential.
    decays: &'a mut [[Bundle<S, T, W>; ROWS]; TILE_STEPS],
    /// For each sum, row and step, a vector whose own lanes are still to be added up.
    partial: &'a mut [[[Bundle<S, T, 1>; TILE_STEPS]; ROWS]; SUMS],
}

impl<'a, S: Simd, T: Precision, const W: usize, const ROWS: usize> RowHistory<'a, S, T, W, ROWS> {
    #[inline(always)]
    fn new(simd: S, scratch: &'a mut [T]) -> Self {
        let (rows, partial) =
            scratch.split_at_mut(2 * TILE_STEPS * ROWS * Bundle::<S, T, W>::LANES);
        let rows = Bundle::cast_mut(simd, rows).as_chunks_mut().0.as_chunks_mut().0;
        let partial = Bundle::cast_mut(simd, partial).as_chunks_mut().0.as_chunks_mut().0;
        let ([before, decays], Some(partial)) = (rows, partial.first_chunk_mut()) else {
            unreachable!("the scratch has room for every width")
        };
        partial[LOG_DECAY] = [[Bundle::zero(simd); TILE_STEPS]; ROWS];
        Self { before, decays, partial }
    }
}

#[inline(always)]
pub(super) fn differentiate<
    S: Simd,
    T: Precision,
    R: StaticRule,
    const W: usize,
    const ROWS: usize,
>(
    simd: S,
    OperandBlock { coefficients, selection, lanes, prefetcher }: &mut OperandBlock<T>,
    sums: &mut GradientTables<T>,
    steps: Range<usize>,
    state: &[T],
    adjoint: &mut [T],
) {
    let tile = TileView::<S, T, R, W>::new(simd, coefficients, selection, steps.clone());
    let mut walk = Walk {
        written: tile.lanes(&lanes.written, true),
        recalled: tile.lanes(&lanes.recalled, R::LOW_RANK),
        cotangent: tile.lanes(&sums.cotangent, true),
        d_recalled: tile.lanes(&sums.recalled, R::LOW_RANK),
        d_value: tile.lanes_mut(&mut sums.value, true),
        d_step_size: tile.lanes_mut(&mut sums.step_size, R::SELECTIVE),
        history: RowHistory::<S, T, W, ROWS>::new(simd, sums.history.numbers),
        tile: &tile,
    };
    if !R::HAS_FEEDBACK {
        walk.d_value.fill(tile.zero());
        walk.d_step_size.fill(tile.zero());
    }

    let states = Bundle::cast(simd, state).as_chunks::<ROWS>().0;
    let adjoints = Bundle::cast_mut(simd, adjoint).as_chunks_mut::<ROWS>().0;
    for (index, (state, adjoint)) in states.iter().zip(adjoints).enumerate() {
        prefetcher.fetch_some();
        let (indices, first_row) = (tile.row_group(index), index * ROWS);
        walk.forwards(indices, *state);
        let d_rate = walk.backwards(indices, adjoint);
        if R::SELECTIVE {
            let totals = &mut Bundle::cast_mut(simd, sums.rate.numbers)[first_row..][..ROWS];
            for r in 0..ROWS {
                totals[r] = totals[r] + d_rate[r];
            }
        }

        let tables =
            [&mut sums.query, &mut sums.key, &mut sums.log_decay, &mut sums.a, &mut sums.b];
        for (sum, table) in tables.into_iter().enumerate() {
            // If all rows share one decay, they keep adding to the same vectors, which are reduced
            // only after the last row.
            let is_shared = table.numbers.len() == table.pitch;
            if table.numbers.is_empty() || is_shared && index + 1 < states.len() {
                continue;
            }
            for (r, vectors) in walk.history.partial[sum].iter_mut().enumerate() {
                let row = if is_shared { 0 } else { first_row + r };
                let totals = &mut table.numbers[row * table.pitch + steps.start..][..TILE_STEPS];
                Bundle::add_each_sum(simd, vectors, totals);
                if sum == LOG_DECAY {
                    *vectors = [Bundle::zero(simd); TILE_STEPS];
                }
            }
        }
    }

    // So far `d_value` holds the gradient of `w`. Since `w` is the value times the step size, the
    // product rule gives the gradients of those two.
    if R::SELECTIVE {
        for (t, &value) in tile.lanes(&lanes.value, true)[..tile.steps].iter().enumerate() {
            walk.d_step_size[t] = walk.d_value[t].mul_add(value, walk.d_step_size[t]);
            walk.d_value[t] = walk.d_value[t] * tile.step_size[t];
        }
    }
}

/// The operands for taking a few rows forwards through a tile and back. Each slice has an entry for
/// each step.
struct Walk<'a, S: Simd, T: Precision, R, const W: usize, const ROWS: usize> {
    tile: &'a TileView<'a, S, T, R, W>,
    written: &'a [Bundle<S, T, W>],
    recalled: &'a [Bundle<S, T, W>],
    cotangent: &'a [Bundle<S, T, W>],
    d_recalled: &'a [Bundle<S, T, W>],
    /// The gradient of the values. If the rule has feedback, `step_back` has already found it.
    /// Otherwise this kernel sums it over the rows.
    d_value: &'a mut [Bundle<S, T, W>],
    d_step_size: &'a mut [Bundle<S, T, W>],
    history: RowHistory<'a, S, T, W, ROWS>,
}

impl<S: Simd, T: Precision, R: StaticRule, const W: usize, const ROWS: usize>
    Walk<'_, S, T, R, W, ROWS>
{
    #[inline(always)]
    fn written(&self, t: usize) -> Factors<Bundle<S, T, W>> {
        let low_rank = if R::LOW_RANK { self.recalled[t] } else { self.tile.zero() };
        Factors { main: self.written[t], low_rank }
    }

    /// Records the history of the rows, and their terms of the query's gradient.
    #[inline(always)]
    fn forwards(&mut self, indices: [RowIndex; ROWS], mut rows: [Bundle<S, T, W>; ROWS]) {
        let tile = self.tile;
        for t in 0..tile.steps {
            if tile.resets_at(t) {
                rows = [tile.zero(); ROWS];
            }
            let (written, cotangent) = (self.written(t), self.cotangent[t]);
            for r in 0..ROWS {
                let decay = tile.decay(t, indices[r]);
                self.history.before[t][r] = rows[r];
                if R::SELECTIVE {
                    self.history.decays[t][r] = decay;
                }
                rows[r] = tile.next_row((t, indices[r]), rows[r], decay, written);
                self.history.partial[QUERY][r][t] = rows[r].dot(cotangent);
            }
        }
    }

    /// Takes the rows' adjoints back through their recorded history. Returns the gradients of the
    /// rows' rates.
    #[inline(always)]
    fn backwards(
        &mut self,
        indices: [RowIndex; ROWS],
        adjoints: &mut [Bundle<S, T, W>; ROWS],
    ) -> [Bundle<S, T, W>; ROWS] {
        let (tile, zero) = (self.tile, self.tile.zero());
        let (mut rows, mut d_rate) = (*adjoints, [zero; ROWS]);
        for t in (0..tile.steps).rev() {
            let (written, cotangent) = (self.written(t), self.cotangent[t]);
            let low_rank = if R::LOW_RANK { self.d_recalled[t] } else { zero };
            let mut read = Factors { main: self.d_value[t], low_rank };
            let mut d_step_size = if R::SELECTIVE { self.d_step_size[t] } else { zero };
            let RowHistory { before, decays, partial } = &mut self.history;

            for r in 0..ROWS {
                let (n, before) = (indices[r], before[t][r]);
                let decay = if R::SELECTIVE { decays[t][r] } else { tile.decay(t, n) };
                let gradient = tile.with_output((t, n), rows[r], cotangent);
                let through_decay;
                [through_decay, rows[r]] = tile.previous_adjoint((t, n), gradient, decay, read);

                let as_writer = gradient.dot(written.main);
                partial[KEY][r][t] = match R::DELTA_RULE {
                    true => (-decay.first_vector()).mul_add(before.dot(read.main), as_writer),
                    false => as_writer,
                };
                if R::LOW_RANK {
                    partial[A][r][t] = before.dot(read.low_rank);
                    partial[B][r][t] = gradient.dot(written.low_rank);
                }
                if R::SELECTIVE {
                    let d_exponent = through_decay * before;
                    d_step_size = d_exponent.mul_add(tile.rate(n), d_step_size);
                    d_rate[r] = d_exponent.mul_add(tile.step_size[t], d_rate[r]);
                } else {
                    partial[LOG_DECAY][r][t] =
                        through_decay.dot_added_to(before, partial[LOG_DECAY][r][t]);
                }
                if !R::HAS_FEEDBACK {
                    read.main = tile.at(tile.key, t, n).mul_add(gradient, read.main);
                }
            }

            if !R::HAS_FEEDBACK {
                self.d_value[t] = read.main;
            }
            if R::SELECTIVE {
                self.d_step_size[t] = d_step_size;
            }
            if tile.resets_at(t) {
                rows = [zero; ROWS];
            }
        }
        for r in 0..ROWS {
            adjoints[r] = rows[r].without_subnormals();
        }
        d_rate
    }
}
