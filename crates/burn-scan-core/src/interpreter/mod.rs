//! The backward pass of a user's operator or recurrence, interpreted from its tape.
//!
//! Compiling that pass would put a copy of the step in the user's build for each input and each
//! instruction set. Instead, reverse mode differentiates the tape once for each call, and the
//! result is interpreted. Interpreting is quick because nearly all the work is independent from
//! step to step, so one instruction can process many steps. Such a batch of steps is called a slab.
//! For each pack of lanes:
//!
//! 1. The user's forward kernel writes the state before each step.
//! 2. The instructions that compute each step's Jacobian and offset run on a slab. The offset is
//!    what the step's output cotangent adds to the adjoint.
//! 3. The adjoint goes back through the slab, by `r[t-1] = offset[t] + Jacobian[t]ᵀ · r[t]`.
//! 4. The instructions that compute the inputs' gradients run on the slab.
//!
//! Only parts 1 and 3 are serial, so even a single lane fills vectors in parts 2 and 4. Values that
//! depend only on parameters, which are inputs that do not vary along the axis, are computed once
//! for each pack.
//!
//! `derivatives` differentiates the tape. `code`, `operation` and `registers` compile the result to
//! instructions, and `execute` runs them. `pack` drives parts 2 to 4, and `adjoint` holds part 3.
//!
//! # Safety
//!
//! The contract is the same as in [`crate::kernel`].

#![expect(unsafe_op_in_unsafe_fn, reason = "the kernels' one contract passes through unchanged")]

mod adjoint;
mod code;
mod derivatives;
mod execute;
mod operation;
mod pack;
mod registers;

use code::Code;
pub(crate) use derivatives::Usage;
use execute::Machine;
use fearless_simd::Simd;
use pack::PackOfLanes;
use registers::Frame;

use crate::{
    Program,
    kernel::{Block, Column, Pass, Role, Tile},
    simd::{Custom, Domain, Isa, LANES, Pack, Word, with_target},
};

pub(crate) struct Interpreter<'a> {
    program: &'a Program,
    code: Code,
}

impl<'a> Interpreter<'a> {
    pub fn new(program: &'a Program, usage: &Usage) -> Self {
        Self { program, code: Code::new(program, usage) }
    }

    /// The size that [`Block::scratch`] must have. It holds the registers, the accumulators and one
    /// pack's states.
    pub fn scratch_bytes(&self, steps: usize, width: usize) -> usize {
        let states = self.program.traits().states;
        (self.code.words + self.accumulator_count() * LANES + states * state_pitch(steps, width))
            * size_of::<Word>()
    }

    /// How many packs of accumulators are enough for either pass. They hold two copies of the
    /// adjoints, and a sum for each gradient.
    fn accumulator_count(&self) -> usize {
        let states = self.code.rows.len();
        2 * (states + 1) * states + self.code.gradients.len()
    }

    /// Runs a backward pass on a block. If `vectors` is false it takes one lane at a time.
    pub unsafe fn run(&self, pass: Pass, isa: Isa, vectors: bool, block: &Block) {
        with_target!(
            vectors.then_some(isa),
            cfg!(unoptimised),
            |simd: Target| simd.vectorize(
                #[inline(always)]
                || self.run_on::<<Custom as Domain>::Vector<Target>>(pass, isa, block)
            ),
            || self.run_on::<f64>(pass, isa, block)
        );
    }

    #[inline(always)]
    unsafe fn run_on<P: Pack>(&self, pass: Pass, isa: Isa, block: &Block) {
        let scratch: *mut Word = block.scratch.cast();
        let accumulators = std::slice::from_raw_parts_mut(
            scratch.add(self.code.words).cast(),
            self.accumulator_count(),
        );
        let (states, state_pitch) = (
            scratch.add(self.code.words + accumulators.len() * LANES),
            state_pitch(block.steps, P::WIDTH),
        );
        let frame = Frame { scratch, states, state_pitch };
        let machine = Machine { isa, registers: &self.code.registers, frame };
        let mut forward = forward_block(block, frame, P::WIDTH);
        for index in 0..block.columns {
            let column = Column { block, index };
            for place in column.packs::<P>() {
                forward.lanes = P::WIDTH.min(block.lanes - place.lane);
                // A summarising pass hands its last state to the next block, so its forward pass
                // also writes to the block's `After` tiles.
                let roles = [Role::Input, Role::Reset, Role::Before, Role::After];
                for &role in &roles[..if pass == Pass::Backward { 3 } else { 4 }] {
                    for (pack_tile, block_tile) in forward[role].iter_mut().zip(&block[role]) {
                        let origin = block_tile.address(place.lane, index, 0);
                        *pack_tile = if block_tile.is_present() {
                            Tile { origin, ..*block_tile }
                        } else {
                            *block_tile
                        };
                    }
                }
                self.program.erased().run(Pass::Forward, (P::WIDTH > 1).then_some(isa), &forward);

                let pack =
                    PackOfLanes { code: &self.code, machine, column, place, forward: &forward };
                match pass {
                    Pass::Backward => pack.backward::<P>(accumulators),
                    _ => pack.summarise::<P>(accumulators),
                }
            }
        }
    }
}

/// How many words one number of the state takes in scratch. A pack stores it before each step and
/// after the last.
fn state_pitch(steps: usize, width: usize) -> usize {
    ((steps + 1) * width).next_multiple_of(LANES)
}

/// A block for one pack's forward pass. It writes no outputs, and stores the states at
/// `frame.states`.
fn forward_block(block: &Block, frame: Frame, width: usize) -> Block {
    let mut forward = block.clone();
    forward.columns = 1;
    forward.clear(Role::Output);
    forward.clear(Role::Reduced);
    let lane = size_of::<Word>().cast_signed();
    for number in 0..block.start.len() {
        let origin = frame.states.wrapping_add(number * frame.state_pitch).cast();
        let states =
            Tile { origin, lane, step: lane * width.cast_signed(), wide: true, ..Tile::ABSENT };
        forward.set(Role::Trajectory, number, states);
        forward.set(
            Role::After,
            number,
            Tile { origin: states.address(0, 0, block.steps), ..states },
        );
    }
    forward
}
