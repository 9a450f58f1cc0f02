//! Register allocation. A register is a place in scratch, and registers are reused so that they all
//! stay in the first-level cache.

use super::operation::Operation;
use crate::{
    operator::tape::{Node, Symbol},
    simd::{LANES, Pack, Word},
};

/// How many numbers a slab holds: 16 steps of a vector of lanes, or 256 steps of one lane.
pub(super) const SLAB: usize = 16 * LANES;

/// Where a value is kept.
#[derive(Clone, Copy)]
pub(super) enum Register {
    /// One vector at this word offset in the scratch, for a value that does not vary along the
    /// axis.
    Fixed(usize),
    /// A slab at this word offset in the scratch.
    Slab(usize),
    /// The number of the state with this index, read from where the forward kernel stored it.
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
    /// The distance in words from one number of the state to the next.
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
    /// The distance between packs in bytes, or zero if the register holds one value for all steps.
    stride: usize,
}

impl<P> Packs<P> {
    /// Reads a pack, or a mask that is stored in a pack's place.
    #[inline(always)]
    pub unsafe fn read<T>(self, index: usize) -> T {
        const { assert!(size_of::<T>() <= size_of::<P>()) };
        self.first.byte_add(index * self.stride).cast::<T>().read()
    }

    /// Writes a pack or a mask. It ignores the stride, so that a fixed register, which has room for
    /// a whole vector, can be filled one scalar at a time.
    #[inline(always)]
    pub unsafe fn write<T>(self, index: usize, value: T) {
        const { assert!(size_of::<T>() <= size_of::<P>()) };
        self.first.add(index).cast::<T>().write(value);
    }
}

/// Assigns a register to each node. Returns the registers and their total size in words.
///
/// Operations run in `order`, and a register becomes free once its value has been read as often as
/// `uses` says. The first `states` arguments are the numbers of the state.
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
        // An instruction reads each pack before it writes that pack, so its result may reuse an
        // operand's register.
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
