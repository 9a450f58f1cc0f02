//! An operator in every form that an engine needs, as a value that is not generic.

use std::{fmt, marker::PhantomData, sync::Arc};

use crate::{
    Operator,
    operator::{MAX_ARITY, tape::Tapes},
    simd::{Domain, Floats},
};
#[cfg(feature = "cpu")]
use crate::{
    kernel::{self, Block, Pass, Words},
    simd::Isa,
};

/// An operator with its CPU kernels, and the tapes that other engines replay.
#[derive(Clone)]
pub struct Program(Owner);

#[derive(Clone)]
enum Owner {
    /// Most built-in operators have no fields, so a call need not allocate for them.
    Binary(&'static dyn Forms),
    Heap(Arc<dyn Forms>),
}

/// What engines need to know about an operator, besides its code.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// How many numbers an element has.
    pub elements: usize,
    /// How many numbers the state has.
    pub states: usize,
    /// How many numbers an output has.
    pub outputs: usize,
    /// See [`Operator::COMMUTATIVE`].
    pub commutative: bool,
    /// Whether it works on floats, and not on integers.
    pub float: bool,
    /// [`Operator::identity`], padded with zeros.
    pub identity: [f64; MAX_ARITY],
    /// [`Operator::start`], padded with zeros.
    pub start: [f64; MAX_ARITY],
}

impl Program {
    /// An operator on floats. Its kernels are compiled in the calling crate.
    pub fn new<const E: usize, const S: usize, const O: usize>(
        operator: impl Operator<E, S, O>,
    ) -> Self {
        Self::owning(Compiled::<Floats, _, E, S, O, false>(operator, PhantomData))
    }

    pub(crate) fn owning(compiled: impl Forms + 'static) -> Self {
        Self(Owner::Heap(Arc::new(compiled)))
    }

    pub(crate) fn borrowing(compiled: &'static dyn Forms) -> Self {
        Self(Owner::Binary(compiled))
    }

    /// Its sizes and constants.
    #[inline]
    pub fn traits(&self) -> Traits {
        self.forms().traits()
    }

    /// Its functions as straight-line code.
    pub fn tapes(&self) -> Tapes {
        self.forms().tapes()
    }

    #[inline]
    pub(crate) fn forms(&self) -> &dyn Forms {
        match &self.0 {
            Owner::Binary(forms) => *forms,
            Owner::Heap(forms) => &**forms,
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.traits().fmt(f)
    }
}

pub(crate) trait Forms: Send + Sync {
    fn traits(&self) -> Traits;

    fn tapes(&self) -> Tapes;

    /// One lane's state after a step, and what the step makes of a small change to the state.
    #[cfg(feature = "cpu")]
    fn step(&self, state_and_change: [Words; 2], element: Words) -> [Words; 2];

    /// Runs one pass over a block, with vectors of `isa` or else a lane at a time.
    #[cfg(feature = "cpu")]
    unsafe fn run(&self, pass: Pass, isa: Option<Isa>, block: &Block);
}

pub(crate) struct Compiled<
    D,
    P,
    const E: usize,
    const S: usize,
    const O: usize,
    const BUILT_IN: bool,
>(P, PhantomData<D>);

impl<D, P: Operator<E, S, O>, const E: usize, const S: usize, const O: usize>
    Compiled<D, P, E, S, O, true>
{
    pub const fn built_in(operator: P) -> Self {
        Self(operator, PhantomData)
    }
}

impl<
    D: Domain,
    P: Operator<E, S, O>,
    const E: usize,
    const S: usize,
    const O: usize,
    const BUILT_IN: bool,
> Forms for Compiled<D, P, E, S, O, BUILT_IN>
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

    #[cfg(feature = "cpu")]
    fn step(&self, state_and_change: [Words; 2], element: Words) -> [Words; 2] {
        kernel::step::<D::Scalar, E, S, O>(&self.0, state_and_change, element)
    }

    #[cfg(feature = "cpu")]
    unsafe fn run(&self, pass: Pass, isa: Option<Isa>, block: &Block) {
        // SAFETY: the caller's contract passes through.
        unsafe { kernel::Kernels::run::<D, BUILT_IN>(&self.0, pass, isa, block) }
    }
}
