//! An operator's inner loops, compiled for each instruction set. They know nothing of layouts.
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

pub(crate) use block::{Block, Role, Tile};
use cursor::Place;
use fearless_simd::{Level, Simd};

use crate::{
    Operator,
    operator::{MAX_ARITY, dual::step_with_change, each},
    simd::{Domain, Isa, Pack, Word},
};

/// What a kernel does to a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Steps the state and writes outputs.
    Forward,
    /// Combines elements into one. Its summary is that element, then whether there was a reset.
    Summarise,
    /// Steps the adjoint backwards and writes gradients.
    Backward,
    /// Finds the affine map from the adjoint after a block to the one before it. Its summary is
    /// the offset, then the matrix by rows.
    SummariseAdjoint,
}

/// One lane's state or element.
pub(crate) type Words = [Word; MAX_ARITY];

/// One lane's state after a step, and what the step makes of a small change to the state.
#[inline(always)]
pub(crate) fn step<P: Pack, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    mut state_and_change: [Words; 2],
    element: Words,
) -> [Words; 2] {
    const { assert!(P::WIDTH == 1) };
    let before = state_and_change.map(|words| each!(|i| P::splat(words[i])));
    let after = step_with_change(operator, before, each!(|i| P::splat(element[i])));
    for (words, numbers) in state_and_change.iter_mut().zip(after) {
        for (word, number) in words.iter_mut().zip(numbers) {
            // SAFETY: a wide scalar is one word.
            unsafe { number.store(std::ptr::from_mut(word).cast(), true, None) };
        }
    }
    state_and_change
}

/// The kernels are methods of their operator, because the compiler then puts each operator's code in
/// a unit of its own, and builds those on several cores.
pub(crate) trait Kernels<const E: usize, const S: usize, const O: usize> {
    /// Runs one pass on each pack of a block.
    ///
    /// Without AVX2, x86 takes the scalar kernel: sixteen accumulators would fill half its registers.
    /// So does an unoptimised build, where every temporary vector would get its own place on the
    /// stack, megabytes in all.
    unsafe fn run<D: Domain, const BUILT_IN: bool>(
        &self,
        pass: Pass,
        isa: Option<Isa>,
        block: &Block,
    );
}

impl<P: Operator<E, S, O>, const E: usize, const S: usize, const O: usize> Kernels<E, S, O> for P {
    #[inline(never)]
    unsafe fn run<D: Domain, const BUILT_IN: bool>(
        &self,
        pass: Pass,
        isa: Option<Isa>,
        block: &Block,
    ) {
        macro_rules! on_packs {
            ($kernel:path, $target:expr, $plain_pack:ty, $pack:ty) => {{
                let [plain, others] = block.packs(<$pack>::WIDTH, D::HAS_PLAIN_KERNELS);
                if const { D::HAS_PLAIN_KERNELS } {
                    on_packs!($kernel, $target, $plain_pack, true, plain);
                }
                on_packs!($kernel, $target, $pack, false, others);
            }};
            ($kernel:path, $target:expr, $pack:ty, $plain:literal, $packs:ident) => {
                if !$packs.is_empty() {
                    use $kernel as kernel;
                    $target.vectorize(
                        #[inline(always)]
                        move || {
                            for column in 0..block.columns {
                                for pack in $packs.clone() {
                                    let place = Place::new(block, column, pack, <$pack>::WIDTH);
                                    kernel::<$pack, E, S, O, $plain>(self, place);
                                }
                            }
                        },
                    )
                }
            };
        }
        macro_rules! launch {
            ($kernel:path, $plain_pack:ident) => {{
                use fearless_simd as levels;
                if const { if BUILT_IN { cfg!(unoptimised) } else { P::SET_BY_THE_OPERATOR_ATTRIBUTE } }
                {
                    return on_packs!($kernel, NoVectors, D::Scalar, D::Scalar);
                }
                match isa.map(|isa| isa.0) {
                    #[cfg(target_arch = "x86_64")]
                    Some(Level::Avx512(simd)) => launch!($kernel, $plain_pack, simd, levels::Avx512),
                    #[cfg(target_arch = "x86_64")]
                    Some(Level::Avx2(simd)) => launch!($kernel, $plain_pack, simd, levels::Avx2),
                    #[cfg(target_arch = "aarch64")]
                    Some(Level::Neon(simd)) => launch!($kernel, $plain_pack, simd, levels::Neon),
                    _ => on_packs!($kernel, NoVectors, D::Scalar, D::Scalar),
                }
            }};
            ($kernel:path, $plain_pack:ident, $simd:ident, $level:ty) => {
                on_packs!($kernel, $simd, D::$plain_pack<$level>, D::Vector<$level>)
            };
        }
        match pass {
            Pass::Forward => launch!(forward::scan, PlainForward),
            Pass::Summarise => launch!(forward::summarise, PlainForward),
            _ if const { !D::HAS_GRADIENT } => panic!("this program has no gradient"),
            Pass::Backward => launch!(backward::scan, Vector),
            Pass::SummariseAdjoint => launch!(backward::summarise, Vector),
        }
    }
}

struct NoVectors;

impl NoVectors {
    /// Keeps scalar kernels, and their stack frames, out of the function that dispatches.
    #[inline(never)]
    fn vectorize(self, kernel: impl FnOnce()) {
        kernel();
    }
}
