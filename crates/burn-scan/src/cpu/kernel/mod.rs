//! An operator's inner loops, compiled for each instruction set and handed around as a value.

mod backward;
mod block;
mod cursor;
mod forward;

use std::{fmt, marker::PhantomData, sync::Arc};

pub(super) use block::{Block, Role, Tile};
use cursor::Place;
use fearless_simd::{Level, Simd};

use super::{
    Domain, Floats, Isa,
    simd::{Pack, Word},
};
use crate::{
    Operator,
    operator::{MAX_ARITY, each, tape::Tapes},
};

/// What a kernel does to a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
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

/// An operator in every form that an engine needs.
#[derive(Clone)]
pub(crate) struct Program(Arc<dyn Kernels>);

/// What engines need to know about an operator, besides its code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    pub elements: usize,
    pub states: usize,
    pub outputs: usize,
    pub commutative: bool,
    pub float: bool,
    pub identity: [f64; MAX_ARITY],
    pub start: [f64; MAX_ARITY],
}

impl Program {
    pub fn new<D: Domain, const E: usize, const S: usize, const O: usize>(
        _domain: D,
        operator: impl Operator<E, S, O>,
    ) -> Self {
        Self(Arc::new(Compiled::<D, _, E, S, O, true>(operator, PhantomData)))
    }

    /// A user's operator, whose kernels are compiled in the user's crate.
    pub fn custom<const E: usize, const S: usize, const O: usize>(
        operator: impl Operator<E, S, O>,
    ) -> Self {
        Self(Arc::new(Compiled::<Floats, _, E, S, O, false>(operator, PhantomData)))
    }

    pub fn traits(&self) -> Traits {
        self.0.traits()
    }

    pub fn tapes(&self) -> Tapes {
        self.0.tapes()
    }

    /// Runs one pass over a block, with vectors of `isa` or else a lane at a time.
    pub(super) unsafe fn run(&self, pass: Pass, isa: Option<Isa>, block: &Block) {
        self.0.run(pass, isa, block);
    }

    /// One step of one lane.
    pub(super) fn step(&self, state: Words, element: Words) -> Words {
        self.0.step(state, element)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.traits().fmt(f)
    }
}

/// One lane's state or element.
pub(super) type Words = [Word; MAX_ARITY];

trait Kernels: Send + Sync {
    fn traits(&self) -> Traits;
    fn tapes(&self) -> Tapes;
    fn step(&self, state: Words, element: Words) -> Words;
    unsafe fn run(&self, pass: Pass, isa: Option<Isa>, block: &Block);
}

struct Compiled<D, P, const E: usize, const S: usize, const O: usize, const BUILT_IN: bool>(
    P,
    PhantomData<D>,
);

/// Calls a kernel on each pack of a block. Without AVX2, x86 takes the scalar kernel: sixteen
/// accumulators would fill half its registers. So does an unoptimised build, where every
/// temporary vector would get its own place on the stack, megabytes in all.
macro_rules! launch {
    ($kernel:path, $operator:expr, $isa:expr, $block:expr) => {{
        use $kernel as kernel;
        macro_rules! packs {
            ($target:expr, $pack:ty) => {{
                let [plain, others] = $block.packs(<$pack>::WIDTH);
                packs!($target, $pack, true, plain);
                packs!($target, $pack, false, others);
            }};
            ($target:expr, $pack:ty, $plain:literal, $packs:ident) => {
                if !$packs.is_empty() {
                    $target.vectorize(
                        #[inline(always)]
                        move || {
                            for column in 0..$block.columns {
                                for pack in $packs.clone() {
                                    let place = Place::new($block, column, pack, <$pack>::WIDTH);
                                    kernel::<$pack, E, S, O, $plain>($operator, place);
                                }
                            }
                        },
                    )
                }
            };
        }
        if const { if BUILT_IN { cfg!(unoptimised) } else { P::SET_BY_THE_OPERATOR_ATTRIBUTE } } {
            return packs!(NoVectors, D::Scalar);
        }
        match $isa.map(|isa| isa.0) {
            #[cfg(target_arch = "x86_64")]
            Some(Level::Avx512(simd)) => packs!(simd, D::Vector<fearless_simd::Avx512>),
            #[cfg(target_arch = "x86_64")]
            Some(Level::Avx2(simd)) => packs!(simd, D::Vector<fearless_simd::Avx2>),
            #[cfg(target_arch = "aarch64")]
            Some(Level::Neon(simd)) => packs!(simd, D::Vector<fearless_simd::Neon>),
            _ => packs!(NoVectors, D::Scalar),
        }
    }};
}

struct NoVectors;

impl NoVectors {
    /// Keeps scalar kernels, and their stack frames, out of the function that dispatches.
    #[inline(never)]
    fn vectorize(self, kernel: impl FnOnce()) {
        kernel();
    }
}

impl<
    D: Domain,
    P: Operator<E, S, O>,
    const E: usize,
    const S: usize,
    const O: usize,
    const BUILT_IN: bool,
> Kernels for Compiled<D, P, E, S, O, BUILT_IN>
{
    fn traits(&self) -> Traits {
        let [mut identity, mut start] = [[0.0; MAX_ARITY]; 2];
        identity[..E].copy_from_slice(&self.0.identity());
        start[..S].copy_from_slice(&self.0.start());
        let (commutative, float) = (P::COMMUTATIVE, D::FLOAT);
        Traits { elements: E, states: S, outputs: O, commutative, float, identity, start }
    }

    fn tapes(&self) -> Tapes {
        Tapes::trace(&self.0)
    }

    fn step(&self, mut state: Words, element: Words) -> Words {
        let before = each!(|i| D::Scalar::splat(state[i]));
        let after = self.0.step(before, each!(|i| D::Scalar::splat(element[i])));
        for (word, number) in state.iter_mut().zip(after) {
            // SAFETY: a wide scalar is one word.
            unsafe { number.store(std::ptr::from_mut(word).cast(), true, None) };
        }
        state
    }

    unsafe fn run(&self, pass: Pass, isa: Option<Isa>, block: &Block) {
        match pass {
            Pass::Forward => launch!(forward::scan, &self.0, isa, block),
            Pass::Summarise => launch!(forward::summarise, &self.0, isa, block),
            _ if const { !D::FLOAT } => unreachable!("integers have no gradient"),
            Pass::Backward => launch!(backward::scan, &self.0, isa, block),
            Pass::SummariseAdjoint => launch!(backward::summarise, &self.0, isa, block),
        }
    }
}
