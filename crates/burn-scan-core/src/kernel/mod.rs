//! The inner loops of operators and recurrences, compiled for each instruction set.
//!
//! Each step of a scan depends on the one before, so a kernel does not vectorise along the axis. It
//! puts 16 independent lanes in a vector, called a pack, and takes them through their steps in
//! order. For a cumulative sum the whole kernel amounts to:
//!
//! ```text
//! for each pack of 16 lanes:
//!     state = load(before)
//!     for t in 0..steps:
//!         state = state + load(input[t])
//!         store(output[t], state)
//!     store(after, state)
//! ```
//!
//! Kernels know nothing of how tensors are laid out. The engine hands them a [`Block`], which has a
//! [`Tile`] for each number of each operand. `cursor` walks those tiles, and `forward` and
//! `backward` hold the loops.
//!
//! # Safety
//!
//! Each tile of a [`Block`] must cover live memory for the block's extent, and no other thread may
//! touch the tiles that a pass writes.

#![expect(unsafe_op_in_unsafe_fn, reason = "the one contract above passes through unchanged")]

mod backward;
mod block;
mod cursor;
mod forward;
mod words;

pub(crate) use block::{Block, Role, Tile};
pub(crate) use cursor::{Column, Cursor, Place};
use fearless_simd::Simd;
pub(crate) use words::StateWords;

use crate::{
    Operator, Recurrence,
    operator::{dual::step_with_change, each},
    simd::{Custom, Domain, Isa, Pack, Word, with_target},
};

/// What a kernel does to a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Steps the state and writes outputs.
    Forward,
    /// Combines the elements into one. The summary is that element, followed by a flag that says
    /// whether there was a reset.
    Summarise,
    /// Steps the adjoint backwards and writes gradients.
    Backward,
    /// Finds the affine map from the adjoint after a block to the one before it. Its summary is
    /// the offset, then the matrix by rows.
    SummariseAdjoint,
}

impl Pass {
    #[inline]
    pub fn is_backward(self) -> bool {
        matches!(self, Self::Backward | Self::SummariseAdjoint)
    }
}

/// Advances one lane's state over a chunk by applying the chunk's summary, and propagates a small
/// change to that state.
#[inline(always)]
pub(crate) fn jump<P: Pack, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    state_and_change: &mut [StateWords; 2],
    summary: &[Word],
) {
    const { assert!(P::WIDTH == 1) };
    let before = state_and_change.each_ref().map(|words| each!(|i| P::splat(words[i])));
    let after = step_with_change(operator, before, each!(|i| P::splat(summary[i])));
    for (words, numbers) in state_and_change.iter_mut().zip(after) {
        for (word, number) in words.iter_mut().zip(numbers) {
            // SAFETY: a wide scalar is one word.
            unsafe { number.store(std::ptr::from_mut(word).cast(), true, None) };
        }
    }
}

/// Runs a kernel on each column of a block, in the packs that its domain has for the instruction
/// set.
macro_rules! launch {
    ($kernel:path, $rule:expr, $sizes:tt, $domain:ident::$plain:ident, $is_debug:expr, $isa:expr, $block:ident) => {
        with_target!($isa, $is_debug, |simd: Target| {
            if const { $domain::HAS_PLAIN_KERNELS } && $block.plain {
                launch!(@on simd, $kernel, $rule, $sizes, <$domain as Domain>::$plain<Target>, true, $block)
            } else {
                launch!(@on simd, $kernel, $rule, $sizes, <$domain as Domain>::Vector<Target>, false, $block)
            }
        }, || {
            if const { $domain::HAS_PLAIN_KERNELS } && $block.plain {
                launch!(@on NoVectors, $kernel, $rule, $sizes, <$domain as Domain>::Scalar, true, $block)
            } else {
                launch!(@on NoVectors, $kernel, $rule, $sizes, <$domain as Domain>::Scalar, false, $block)
            }
        })
    };
    (@on $simd:expr, $kernel:path, $rule:expr, [$($size:ident),*], $pack:ty, $plain:literal, $block:ident) => {{
        use $kernel as kernel;
        $simd.vectorize(
            #[inline(always)]
            move || {
                for index in 0..$block.columns {
                    kernel::<$pack, $($size,)* $plain>($rule, Column { block: $block, index });
                }
            },
        )
    }};
}

/// An operator's kernels. They are methods of the operator because the compiler then puts each
/// operator's code in its own codegen unit, and builds the units in parallel.
pub(crate) trait OperatorKernels<const E: usize, const S: usize, const O: usize> {
    /// Runs one pass on a block. It uses the vectors of `isa`, or takes one lane at a time if `isa`
    /// is `None`.
    unsafe fn run<D: Domain>(&self, pass: Pass, isa: Option<Isa>, block: &Block);
}

impl<P: Operator<E, S, O>, const E: usize, const S: usize, const O: usize> OperatorKernels<E, S, O>
    for P
{
    #[inline(never)]
    unsafe fn run<D: Domain>(&self, pass: Pass, isa: Option<Isa>, block: &Block) {
        macro_rules! run {
            ($kernel:path, $plain:ident) => {
                launch!(
                    $kernel,
                    self,
                    [E, S, O],
                    D::$plain,
                    if D::IS_CUSTOM { P::SET_BY_THE_OPERATOR_ATTRIBUTE } else { cfg!(unoptimised) },
                    isa,
                    block
                )
            };
        }
        match pass {
            Pass::Forward => run!(forward::scan, PlainForward),
            Pass::Summarise => run!(forward::summarise, PlainForward),
            _ if const { !D::HAS_GRADIENT } => panic!("this program has no backward kernel"),
            Pass::Backward => run!(backward::scan, Vector),
            Pass::SummariseAdjoint => run!(backward::summarise, Vector),
        }
    }
}

/// A recurrence's kernel. It is a method for the same reason as those of [`OperatorKernels`].
pub(crate) trait RecurrenceKernels<const I: usize, const S: usize, const O: usize> {
    unsafe fn forward(&self, isa: Option<Isa>, block: &Block);
}

impl<R: Recurrence<I, S, O>, const I: usize, const S: usize, const O: usize>
    RecurrenceKernels<I, S, O> for R
{
    #[inline(never)]
    unsafe fn forward(&self, isa: Option<Isa>, block: &Block) {
        launch!(
            forward::recur,
            self,
            [I, S, O],
            Custom::PlainForward,
            R::SET_BY_THE_OPERATOR_ATTRIBUTE,
            isa,
            block
        );
    }
}

/// Takes the place of a SIMD token when a kernel runs one lane at a time.
struct NoVectors;

impl NoVectors {
    /// Keeps scalar kernels, and their stack frames, out of the function that dispatches.
    #[inline(never)]
    fn vectorize(self, kernel: impl FnOnce()) {
        kernel();
    }
}
