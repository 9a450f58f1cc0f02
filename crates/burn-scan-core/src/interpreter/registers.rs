//! Gives each value a place in scratch, and reuses places so that all stay in the first-level cache.

use super::operation::Operation;
use crate::{
    operator::tape::{Node, Symbol},
    simd::{LANES, Pack, Word},
};

/// Numbers in a slab: 16 steps of a vector of lanes, or 256 steps of one lane.
pub(super) const SLAB: usize = 16 * LANES;

/// Where a value is kept.
#[derive(Clone, Copy)]
pub(super) enum Register {
    /// One vector at this word of the scratch, for a value that does not vary along the axis.
    Fixed(usize),
    /// A slab at this word of the scratch.
    Slab(usize),
    /// This number of the state before each step, where the forward kernel left it.
    State(usize),
}

impl Register {
    #[inline(always)]
    pub fn varies(self) -> bool {
        !matches!(self, Self::Fixed(_))
    }
}

/// One thread's registers, at one slab.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub scratch: *mut Word,
    /// The first number of the state before the slab's first step.
    pub states: *mut Word,
    /// From one number of a state to the next.
    pub state_pitch: usize,
}

impl Frame {
    #[inline(always)]
    pub fn packs<P: Pack>(self, register: Register) -> Packs<P> {
        let first = match register {
            Register::Fixed(word) | Register::Slab(word) => self.scratch.wrapping_add(word),
            Register::State(number) => self.states.wrapping_add(number * self.state_pitch),
        };
        Packs { first: first.cast(), stride: usize::from(register.varies()) * size_of::<P>() }
    }
}

/// A register, seen as packs.
#[derive(Clone, Copy)]
pub(super) struct Packs<P> {
    first: *mut P,
    /// In bytes, and zero if all packs are the same.
    stride: usize,
}

impl<P> Packs<P> {
    /// A pack, or the mask that takes its place.
    #[inline(always)]
    pub unsafe fn read<T>(self, index: usize) -> T {
        const { assert!(size_of::<T>() <= size_of::<P>()) };
        self.first.byte_add(index * self.stride).cast::<T>().read()
    }

    /// A fixed register has room for a whole vector, even of scalars.
    #[inline(always)]
    pub unsafe fn write<T>(self, index: usize, value: T) {
        const { assert!(size_of::<T>() <= size_of::<P>()) };
        self.first.add(index).cast::<T>().write(value);
    }
}

/// The register of each node, and how many words they take.
///
/// Operations run in this `order`, and a register is free once its value has had all its `uses`.
/// Arguments below `states` are the numbers of the state.
pub(super) fn allocate(
    operations: &[Operation],
    varies: &[bool],
    states: usize,
    order: &[usize],
    mut uses: Vec<usize>,
) -> (Vec<Register>, usize) {
    let mut registers = vec![Register::Fixed(0); operations.len()];
    let (mut words, mut free) = (0, Vec::new());
    for &node in order {
        // An instruction reads each pack before it writes that pack, so it may replace an operand.
        operations[node].for_each_operand(|Symbol(operand)| {
            uses[operand] -= 1;
            if uses[operand] == 0 && matches!(registers[operand], Register::Slab(_)) {
                free.push(registers[operand]);
            }
        });
        let mut take = |size| {
            words += size;
            words - size
        };
        registers[node] = match operations[node] {
            Operation::Node(Node::Argument(number)) if number < states => Register::State(number),
            _ if varies[node] => free.pop().unwrap_or_else(|| Register::Slab(take(SLAB))),
            _ => Register::Fixed(take(LANES)),
        };
    }
    (registers, words)
}
