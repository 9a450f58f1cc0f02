//! An operator or a recurrence with its type erased, so that engines need not be generic over it.

use std::{fmt, marker::PhantomData, sync::Arc};

use smallvec::SmallVec;

use crate::{
    Dtype, LawViolation, Operator, Recurrence,
    operator::{Tapes, spot_check},
    simd::{Custom, Domain},
};
#[cfg(feature = "cpu")]
use crate::{
    kernel::{self, Block, OperatorKernels, Pass, RecurrenceKernels, StateWords},
    simd::{Isa, Word},
};

/// The numbers of a state or of an element.
pub type Numbers = SmallVec<[f64; 4]>;

/// An update rule with its CPU kernels, and the tapes that other engines replay.
#[derive(Clone)]
pub struct Program(Owner);

#[derive(Clone)]
enum Owner {
    /// A program in a constant. Most built-in operators have no fields, so a call need not allocate
    /// for them.
    Static(&'static dyn ErasedProgram),
    Heap(Arc<dyn ErasedProgram>),
}

/// Names a built-in program, so that another process can make the same one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Builtin {
    /// A program with no fields, named by its index in the list of such programs and by a dtype
    /// that it works on.
    Listed(u8, Dtype),
    /// The mean of this many elements.
    Mean(f64),
}

/// What engines need to know about a program, besides its code.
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
    /// Whether the program works on floats. Otherwise it works on integers.
    pub float: bool,
    /// Whether the program is an operator, whose elements may be combined. Otherwise it is a
    /// recurrence.
    pub regroups: bool,
    /// Whether a user wrote the program. The engine checks the laws of such a program as it runs,
    /// and interprets its backward pass, for which no kernel is compiled.
    pub custom: bool,
}

impl Program {
    /// The program of an operator on floats. Its kernels are compiled in the calling crate.
    pub fn of_operator<const E: usize, const S: usize, const O: usize>(
        operator: impl Operator<E, S, O>,
    ) -> Self {
        Self::owning(CompiledOperator::<Custom, _, E, S, O>::new(operator, None))
    }

    /// The program of a recurrence. Its kernel is compiled in the calling crate.
    pub fn of_recurrence<const I: usize, const S: usize, const O: usize>(
        recurrence: impl Recurrence<I, S, O>,
    ) -> Self {
        Self::owning(CompiledRecurrence::<_, I, S, O>(recurrence))
    }

    pub(crate) fn owning(compiled: impl ErasedProgram + 'static) -> Self {
        Self(Owner::Heap(Arc::new(compiled)))
    }

    pub(crate) fn borrowing(compiled: &'static dyn ErasedProgram) -> Self {
        Self(Owner::Static(compiled))
    }

    /// The program's sizes and kind.
    #[inline]
    pub fn traits(&self) -> Traits {
        self.erased().traits()
    }

    /// The name of a built-in program, or `None` for a user's program.
    pub fn builtin(&self) -> Option<Builtin> {
        self.erased().builtin()
    }

    /// The state before the first step and at each reset.
    #[inline]
    pub fn start(&self) -> Numbers {
        self.erased().start()
    }

    /// The element that changes nothing. A recurrence has no identity, so its list is empty.
    pub fn identity(&self) -> Numbers {
        self.erased().identity()
    }

    /// Tests the laws of a user's operator on sample data. `elements` holds the numbers of
    /// consecutive elements, which are applied in turn to `state`. Rounding cannot make a lawful
    /// operator fail.
    pub fn spot_check(&self, state: &[f64], elements: &[f64]) -> Result<(), LawViolation> {
        self.erased().spot_check(state, elements)
    }

    /// The program's functions as straight-line code.
    pub fn tapes(&self) -> Tapes {
        self.erased().tapes()
    }

    #[inline]
    pub(crate) fn erased(&self) -> &dyn ErasedProgram {
        match &self.0 {
            Owner::Static(erased) => *erased,
            Owner::Heap(erased) => &**erased,
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.traits().fmt(f)
    }
}

/// What engines can ask of an operator or a recurrence without knowing its type.
pub(crate) trait ErasedProgram: Send + Sync {
    fn traits(&self) -> Traits;

    fn builtin(&self) -> Option<Builtin> {
        None
    }

    fn start(&self) -> Numbers;

    fn identity(&self) -> Numbers {
        Numbers::new()
    }

    fn tapes(&self) -> Tapes;

    fn spot_check(&self, _state: &[f64], _elements: &[f64]) -> Result<(), LawViolation> {
        Ok(())
    }

    /// Advances one lane's state over a whole chunk, by applying the chunk's summary. It also
    /// propagates a small change to the state, from which the caller estimates how errors grow.
    #[cfg(feature = "cpu")]
    fn jump(&self, _state_and_change: &mut [StateWords; 2], _summary: &[Word]) {
        unreachable!("only operators have summaries")
    }

    /// Runs one pass over a block. It uses the vectors of `isa`, or takes one lane at a time if
    /// `isa` is `None`.
    #[cfg(feature = "cpu")]
    unsafe fn run(&self, pass: Pass, isa: Option<Isa>, block: &Block);
}

/// An operator whose kernels are compiled for the number types of the domain `D`.
pub(crate) struct CompiledOperator<D, P, const E: usize, const S: usize, const O: usize> {
    operator: P,
    builtin: Option<Builtin>,
    domain: PhantomData<D>,
}

impl<D, P: Operator<E, S, O>, const E: usize, const S: usize, const O: usize>
    CompiledOperator<D, P, E, S, O>
{
    pub const fn new(operator: P, builtin: Option<Builtin>) -> Self {
        Self { operator, builtin, domain: PhantomData }
    }
}

impl<D: Domain, P: Operator<E, S, O>, const E: usize, const S: usize, const O: usize> ErasedProgram
    for CompiledOperator<D, P, E, S, O>
{
    fn traits(&self) -> Traits {
        let (commutative, float, custom) = (P::COMMUTATIVE, D::FLOAT, D::IS_CUSTOM);
        Traits { elements: E, states: S, outputs: O, commutative, float, regroups: true, custom }
    }

    fn builtin(&self) -> Option<Builtin> {
        self.builtin
    }

    fn start(&self) -> Numbers {
        Numbers::from_slice(&self.operator.start())
    }

    fn identity(&self) -> Numbers {
        Numbers::from_slice(&self.operator.identity())
    }

    fn tapes(&self) -> Tapes {
        Tapes::of_operator(&self.operator)
    }

    fn spot_check(&self, state: &[f64], elements: &[f64]) -> Result<(), LawViolation> {
        if const { D::IS_CUSTOM } { spot_check(&self.operator, state, elements) } else { Ok(()) }
    }

    #[cfg(feature = "cpu")]
    fn jump(&self, state_and_change: &mut [StateWords; 2], summary: &[Word]) {
        kernel::jump::<D::Scalar, E, S, O>(&self.operator, state_and_change, summary);
    }

    #[cfg(feature = "cpu")]
    unsafe fn run(&self, pass: Pass, isa: Option<Isa>, block: &Block) {
        // SAFETY: the caller's contract passes through.
        unsafe { OperatorKernels::run::<D>(&self.operator, pass, isa, block) }
    }
}

struct CompiledRecurrence<R, const I: usize, const S: usize, const O: usize>(R);

impl<R: Recurrence<I, S, O>, const I: usize, const S: usize, const O: usize> ErasedProgram
    for CompiledRecurrence<R, I, S, O>
{
    fn traits(&self) -> Traits {
        let (commutative, float, regroups, custom) = (false, true, false, true);
        Traits { elements: I, states: S, outputs: O, commutative, float, regroups, custom }
    }

    fn start(&self) -> Numbers {
        Numbers::from_slice(&self.0.start())
    }

    fn tapes(&self) -> Tapes {
        Tapes::of_recurrence(&self.0)
    }

    #[cfg(feature = "cpu")]
    unsafe fn run(&self, pass: Pass, isa: Option<Isa>, block: &Block) {
        assert_eq!(pass, Pass::Forward, "a recurrence has no other kernel");
        // SAFETY: the caller's contract passes through.
        unsafe { RecurrenceKernels::forward(&self.0, isa, block) }
    }
}
