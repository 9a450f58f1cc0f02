//! The arithmetic of a matrix scan, compiled for each rule, panel width and instruction set.
//!
//! A panel's state is too large for the registers, so the order of the loops matters. If the rule
//! has no feedback, the state's rows are independent, and `by_row` keeps a few of them in registers
//! through a whole tile. With feedback, each step needs a sum over all the rows, so `by_step`
//! finishes one step before it starts the next. `gradients` is the backward kernel, and `tile` has
//! the formulas that all three share.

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

/// The kernels for one rule and one panel width. Each `state` or `adjoint` argument is one panel,
/// with its rows padded. Each `tile` argument is a range of the block's steps.
pub(super) trait Kernels<T>: Sync {
    /// The number of lanes in a panel.
    fn width(&self) -> usize;

    /// How many times [`advance`](Self::advance) and [`differentiate`](Self::differentiate) each
    /// call the prefetcher in one tile, for a state with this many rows.
    fn prefetch_calls(&self, rows: usize) -> [usize; 2];

    /// Replaces the first `count` numbers with their exponentials, and perhaps some after them.
    fn exponentiate(&self, numbers: &mut [T], count: usize);

    /// Takes the state through a tile, and fills in the block's outputs and intermediate values for
    /// those steps.
    fn advance(&self, block: &mut OperandBlock<T>, tile: Range<usize>, state: &mut [T]);

    /// Takes the adjoint back through a tile. If the rule has feedback, it also finds the gradients
    /// of the values, of beta and of the low-rank term's `z`.
    fn step_back(
        &self,
        block: &OperandBlock<T>,
        sums: &mut GradientTables<T>,
        tile: Range<usize>,
        adjoint: &mut [T],
    );

    /// Takes the adjoint back through a tile that starts from `state`, and finds all other
    /// gradients. If the rule has feedback, [`advance`](Self::advance) and
    /// [`step_back`](Self::step_back) must already have run on the tile.
    fn differentiate(
        &self,
        block: &mut OperandBlock<T>,
        sums: &mut GradientTables<T>,
        tile: Range<usize>,
        state: &[T],
        adjoint: &mut [T],
    );
}

/// The fastest kernels for the job, among those whose width passes `is_allowed`. The narrowest
/// kernels are always allowed.
pub(super) fn choose<T: Precision>(
    job: &MatrixJob,
    is_allowed: impl Fn(usize) -> bool,
) -> Box<dyn Kernels<T>> {
    let with_vectors =
        |vectors| dispatch!(job.isa.0, simd => with_rule(simd, job.call.rule, vectors));
    let narrowest = with_vectors(1);
    let width = |vectors: usize| vectors * narrowest.width();
    // A row of a panel costs about 3 units for each vector, plus 2 whatever its width.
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

/// The kernels for panels that are `vectors` wide. They take as many rows together as the registers
/// hold.
fn with_width<S: Simd, T: Precision, R: StaticRule>(
    simd: S,
    vectors: usize,
) -> Box<dyn Kernels<T>> {
    /// Each entry lists a width in vectors, and how many rows the forward and the backward kernel
    /// take together.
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

/// Replaces each number with its exponential. The slice must be aligned like a table, and its
/// length must be a multiple of [`TILE_STEPS`].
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
