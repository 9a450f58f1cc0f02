//! One step of one row of the state, forwards and backwards.

use std::{marker::PhantomData, ops::Range};

use fearless_simd::Simd;

use super::TILE_STEPS;
use crate::{
    cpu::matrix_scan::{
        block::{RowCoefficients, SelectiveTables},
        table::Table,
    },
    simd::{Bundle, Precision},
};

/// The parts of a rule that are fixed when a kernel is compiled. The kinds of decay that all lanes
/// share need no flag, because each of them is expanded into the same table.
pub(super) trait StaticRule: Sync + 'static {
    const SELECTIVE: bool;
    const DELTA_RULE: bool;
    const LOW_RANK: bool;
    const HAS_FEEDBACK: bool = Self::DELTA_RULE || Self::LOW_RANK;
}

pub(super) struct RuleFlags<const SELECTIVE: bool, const DELTA_RULE: bool, const LOW_RANK: bool>;

impl<const S: bool, const D: bool, const L: bool> StaticRule for RuleFlags<S, D, L> {
    const SELECTIVE: bool = S;
    const DELTA_RULE: bool = D;
    const LOW_RANK: bool = L;
}

/// The coefficients of a tile of steps. The slices that the rule does not use are empty.
pub(super) struct TileView<'a, S: Simd, T: Precision, R, const W: usize> {
    simd: S,
    first_step: usize,
    pub steps: usize,
    rows: usize,
    pub query: &'a [T],
    pub key: &'a [T],
    pub decayed_key: &'a [T],
    pub a: &'a [T],
    pub b: &'a [T],
    decay: &'a [T],
    beta: &'a [T],
    /// The reset flags, with one bit for each step.
    resets: u32,
    pub step_size: &'a [Bundle<S, T, W>],
    rate: &'a [Bundle<S, T, W>],
    terms: PhantomData<R>,
}

/// The index of a row of the state. Its tile has checked it once, so that the loops need no bounds
/// checks.
#[derive(Clone, Copy)]
pub(super) struct RowIndex(usize);

/// The factors of a step's two outer products that vary across lanes: `w` and `z`. In the backward
/// pass, this type also holds the gradients of the delta rule's error and of `z`.
#[derive(Clone, Copy)]
pub(super) struct Factors<V> {
    pub main: V,
    pub low_rank: V,
}

impl<'a, S: Simd, T: Precision, R: StaticRule, const W: usize> TileView<'a, S, T, R, W> {
    #[inline(always)]
    pub fn new(
        simd: S,
        coefficients: &'a RowCoefficients<T>,
        selection: &'a SelectiveTables<T>,
        steps: Range<usize>,
    ) -> Self {
        let rows = coefficients.key.pitch;
        let cut = |table: &'a Table<T>, is_used: bool, pitch: usize| -> &'a [T] {
            if is_used { &table.numbers[steps.start * pitch..][..TILE_STEPS * pitch] } else { &[] }
        };
        let step_sizes = Bundle::cast(simd, selection.step_size.numbers);
        Self {
            simd,
            first_step: steps.start,
            steps: steps.len().min(TILE_STEPS),
            rows,
            query: cut(&coefficients.query, true, rows),
            key: cut(&coefficients.key, true, rows),
            decayed_key: cut(&coefficients.decayed_key, R::DELTA_RULE, rows),
            a: cut(&coefficients.a, R::LOW_RANK, rows),
            b: cut(&coefficients.b, R::LOW_RANK, rows),
            decay: cut(&coefficients.decay, !R::SELECTIVE, rows),
            beta: cut(&coefficients.beta, R::DELTA_RULE, 1),
            resets: (cut(&coefficients.resets, true, 1).iter().rev())
                .fold(0, |bits, &flag| bits << 1 | u32::from(flag != T::default())),
            step_size: if R::SELECTIVE { &step_sizes[steps.start..][..TILE_STEPS] } else { &[] },
            rate: if R::SELECTIVE {
                &Bundle::cast(simd, selection.rate.numbers)[..rows]
            } else {
                &[]
            },
            terms: PhantomData,
        }
    }

    /// This tile's steps of a table that has a column for each lane, if the rule has that table.
    #[inline(always)]
    pub fn lanes<'t>(&self, table: &'t Table<T>, is_used: bool) -> &'t [Bundle<S, T, W>] {
        let all = Bundle::cast(self.simd, table.numbers);
        if is_used { &all[self.first_step..][..TILE_STEPS] } else { &[] }
    }

    #[inline(always)]
    pub fn lanes_mut<'t>(
        &self,
        table: &'t mut Table<T>,
        is_used: bool,
    ) -> &'t mut [Bundle<S, T, W>] {
        let all = Bundle::cast_mut(self.simd, table.numbers);
        if is_used { &mut all[self.first_step..][..TILE_STEPS] } else { &mut [] }
    }

    #[inline(always)]
    pub fn zero(&self) -> Bundle<S, T, W> {
        Bundle::zero(self.simd)
    }

    /// The indices of the rows in group `index`, where each group has `ROWS` rows.
    #[inline(always)]
    pub fn row_group<const ROWS: usize>(&self, index: usize) -> [RowIndex; ROWS] {
        assert!(index < self.rows / ROWS);
        std::array::from_fn(|r| RowIndex(index * ROWS + r))
    }

    /// The coefficient of row `n` at step `t`, in every lane.
    #[inline(always)]
    pub fn at(&self, coefficients: &[T], t: usize, RowIndex(n): RowIndex) -> Bundle<S, T, W> {
        assert!(coefficients.len() == TILE_STEPS * self.rows);
        // SAFETY: a row is below the number of rows, which puts the index below the length.
        Bundle::splat(self.simd, unsafe {
            *coefficients.get_unchecked(t % TILE_STEPS * self.rows + n)
        })
    }

    #[inline(always)]
    pub fn rate(&self, RowIndex(n): RowIndex) -> Bundle<S, T, W> {
        assert!(self.rate.len() == self.rows);
        // SAFETY: as above.
        unsafe { *self.rate.get_unchecked(n) }
    }

    #[inline(always)]
    pub fn beta(&self, t: usize) -> Bundle<S, T, W> {
        Bundle::splat(self.simd, self.beta[t])
    }

    #[inline(always)]
    pub fn resets_at(&self, t: usize) -> bool {
        self.resets >> t & 1 != 0
    }

    #[inline(always)]
    pub fn decay(&self, t: usize, n: RowIndex) -> Bundle<S, T, W> {
        match R::SELECTIVE {
            true => (self.step_size[t] * self.rate(n)).exp(),
            false => self.at(self.decay, t, n),
        }
    }

    /// Row `n` of the state after step `t`.
    #[inline(always)]
    pub fn next_row(
        &self,
        (t, n): (usize, RowIndex),
        row: Bundle<S, T, W>,
        decay: Bundle<S, T, W>,
        written: Factors<Bundle<S, T, W>>,
    ) -> Bundle<S, T, W> {
        let next = self.at(self.key, t, n).mul_add(written.main, decay * row);
        if R::LOW_RANK { self.at(self.b, t, n).mul_add(written.low_rank, next) } else { next }
    }

    /// The gradient of row `n` after step `t`: its adjoint, which later steps left, and what this
    /// step's output adds.
    #[inline(always)]
    pub fn with_output(
        &self,
        (t, n): (usize, RowIndex),
        adjoint: Bundle<S, T, W>,
        cotangent: Bundle<S, T, W>,
    ) -> Bundle<S, T, W> {
        self.at(self.query, t, n).mul_add(cotangent, adjoint)
    }

    /// Given the gradient from [`with_output`](Self::with_output), returns two values: the part of
    /// the adjoint before the step that comes through the decay, and that whole adjoint.
    #[inline(always)]
    pub fn previous_adjoint(
        &self,
        (t, n): (usize, RowIndex),
        gradient: Bundle<S, T, W>,
        decay: Bundle<S, T, W>,
        read: Factors<Bundle<S, T, W>>,
    ) -> [Bundle<S, T, W>; 2] {
        let through_decay = match R::DELTA_RULE {
            true => decay * (-self.at(self.key, t, n)).mul_add(read.main, gradient),
            false => decay * gradient,
        };
        match R::LOW_RANK {
            true => [through_decay, self.at(self.a, t, n).mul_add(read.low_rank, through_decay)],
            false => [through_decay; 2],
        }
    }
}
