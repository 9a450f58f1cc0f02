//! The arithmetic, compiled for each rule, width and instruction set.

mod by_row;
mod by_step;
mod gradients;
mod tile;

use std::{marker::PhantomData, ops::Range};

use fearless_simd::{Simd, dispatch};
pub(super) use gradients::HISTORY_VECTORS;
use tile::{RuleFlags, StaticRule};

use super::{Rule, block::OperandBlock, job::MatrixJob, sums::GradientTables};
use crate::simd::{Bundle, Isa, Precision};

/// The steps that a kernel takes at a time. A vector has at most this many lanes.
pub(super) const TILE_STEPS: usize = 16;

/// The state is padded with rows of zeros to a multiple of this.
pub(super) const ROW_MULTIPLE: usize = 4;

/// Each state or adjoint is one panel, with its rows padded. Each range is a tile of the block's steps.
pub(super) trait Kernels<T>: Sync {
    /// The lanes in a panel.
    fn width(&self) -> usize;

    /// How many turns a tile gives the lookahead, in [`advance`](Self::advance) and in
    /// [`differentiate`](Self::differentiate), for a state of so many rows.
    fn prefetch_calls(&self, rows: usize) -> [usize; 2];

    /// Replaces the first `count` numbers with their exponentials, and perhaps some after them.
    fn exponentiate(&self, numbers: &mut [T], count: usize);

    /// Takes the state through a tile, and fills in what the block holds of those steps.
    fn advance(&self, block: &mut OperandBlock<T>, tile: Range<usize>, state: &mut [T]);

    /// Takes the adjoint back through a tile. If the rule has feedback, it also finds the gradients
    /// of the values, of beta and of what the low-rank term recalls.
    fn step_back(
        &self,
        block: &OperandBlock<T>,
        sums: &mut GradientTables<T>,
        tile: Range<usize>,
        adjoint: &mut [T],
    );

    /// Takes the adjoint back through a tile that starts from `state`, and finds all other
    /// gradients. If the rule has feedback, the two kernels above must have run on the tile.
    fn differentiate(
        &self,
        block: &mut OperandBlock<T>,
        sums: &mut GradientTables<T>,
        tile: Range<usize>,
        state: &[T],
        adjoint: &mut [T],
    );
}

/// The fastest kernels for the job, among those whose width `is_allowed`. The narrowest always are.
pub(super) fn choose<T: Precision>(
    job: &MatrixJob,
    is_allowed: impl Fn(usize) -> bool,
) -> Box<dyn Kernels<T>> {
    let with_vectors =
        |vectors| dispatch!(job.isa.0, simd => with_rule(simd, job.call.rule, vectors));
    let narrowest = with_vectors(1);
    let width = |vectors: usize| vectors * narrowest.width();
    // Part of the work on a row of a panel is the same for any width.
    let cost = |&vectors: &usize| (3 * vectors + 2) * job.call.lanes.div_ceil(width(vectors));
    let allowed =
        [1, 2, 4].into_iter().filter(|&vectors| vectors == 1 || is_allowed(width(vectors)));
    allowed.min_by_key(cost).map_or(narrowest, with_vectors)
}

fn with_rule<S: Simd, T: Precision>(simd: S, rule: Rule, width: usize) -> Box<dyn Kernels<T>> {
    match (rule.is_selective(), rule.delta_rule, rule.low_rank) {
        (true, ..) => with_width::<S, T, RuleFlags<true, false, false>>(simd, width),
        (_, false, false) => with_width::<S, T, RuleFlags<false, false, false>>(simd, width),
        (_, true, false) => with_width::<S, T, RuleFlags<false, true, false>>(simd, width),
        (_, false, true) => with_width::<S, T, RuleFlags<false, false, true>>(simd, width),
        (_, true, true) => with_width::<S, T, RuleFlags<false, true, true>>(simd, width),
    }
}

/// Kernels take as many rows together as the registers hold.
fn with_width<S: Simd, T: Precision, R: StaticRule>(
    simd: S,
    vectors: usize,
) -> Box<dyn Kernels<T>> {
    /// The sizes are the vectors, and the rows forwards and backwards.
    macro_rules! one_of {
        ($([$vectors:literal, $forwards:literal, $backwards:literal]),*) => {
            match vectors {
                $($vectors => Box::new(CompiledKernels::<S, R, $vectors, $forwards, $backwards>(simd, PhantomData)),)*
                _ => Box::new(CompiledKernels::<S, R, 1, 4, 4>(simd, PhantomData)),
            }
        };
    }
    if const { cfg!(target_arch = "x86_64") && size_of::<Bundle<S, T, 1>>() < 32 } {
        // Few machines lack AVX2, and wider kernels for them would lengthen everyone's build.
        one_of!()
    } else if const { R::SELECTIVE } {
        // The exponential takes most of the registers.
        one_of!([4, 1, 1], [2, 2, 2])
    } else if const { size_of::<Bundle<S, T, 1>>() == 32 } {
        // AVX2 has half the registers of AVX-512 or NEON.
        one_of!([4, 2, 1], [2, 4, 2])
    } else {
        one_of!([4, 4, 2], [2, 4, 4])
    }
}

/// The kernels for panels of `W` vectors.
struct CompiledKernels<
    S,
    R,
    const W: usize,
    const ROWS_FORWARDS: usize,
    const ROWS_BACKWARDS: usize,
>(S, PhantomData<R>);

impl<S: Simd, T: Precision, R: StaticRule, const W: usize, const F: usize, const B: usize>
    Kernels<T> for CompiledKernels<S, R, W, F, B>
{
    fn width(&self) -> usize {
        Bundle::<S, T, W>::LANES
    }

    fn prefetch_calls(&self, rows: usize) -> [usize; 2] {
        [if R::HAS_FEEDBACK { TILE_STEPS } else { rows / F }, rows / B]
    }

    fn exponentiate(&self, numbers: &mut [T], count: usize) {
        exponentiate_with(self.0, &mut numbers[..count.next_multiple_of(TILE_STEPS)]);
    }

    fn advance(&self, block: &mut OperandBlock<T>, tile: Range<usize>, state: &mut [T]) {
        self.0.vectorize(
            #[inline(always)]
            || {
                if const { R::HAS_FEEDBACK } {
                    by_step::advance::<S, T, R, W>(self.0, block, tile, state)
                } else {
                    by_row::advance::<S, T, R, W, F>(self.0, block, tile, state)
                }
            },
        );
    }

    fn step_back(
        &self,
        block: &OperandBlock<T>,
        sums: &mut GradientTables<T>,
        tile: Range<usize>,
        adjoint: &mut [T],
    ) {
        self.0.vectorize(
            #[inline(always)]
            || by_step::step_back::<S, T, R, W>(self.0, block, sums, tile, adjoint),
        );
    }

    fn differentiate(
        &self,
        block: &mut OperandBlock<T>,
        sums: &mut GradientTables<T>,
        tile: Range<usize>,
        state: &[T],
        adjoint: &mut [T],
    ) {
        self.0.vectorize(
            #[inline(always)]
            || gradients::differentiate::<S, T, R, W, B>(self.0, block, sums, tile, state, adjoint),
        );
    }
}

/// The numbers must be a table's, and a whole number of tiles long.
pub(super) fn exponentiate<T: Precision>(isa: Isa, numbers: &mut [T]) {
    dispatch!(isa.0, simd => exponentiate_with(simd, numbers));
}

fn exponentiate_with<S: Simd, T: Precision>(simd: S, numbers: &mut [T]) {
    simd.vectorize(
        #[inline(always)]
        || {
            for vector in Bundle::<S, T, 1>::cast_mut(simd, numbers) {
                *vector = vector.exp();
            }
        },
    );
}
