//! Takes one pack of lanes through the slabs of a block, from the last to the first.
//!
//! `P` holds one step of the pack, and is either a vector of lanes or a single number. Instructions
//! see a slab as a flat array in both cases, so they always run on vectors.
//!
//! A plain product differs from one with strong zeros only where it gives NaN. So each slab is
//! first tried with plain products, and is redone with strong zeros if a NaN comes out.

use std::ops::Range;

use super::{
    adjoint::SlabJacobians,
    code::{Code, GradientTerms, InputGradient, Load},
    execute::{Machine, Zeros},
    registers::{Frame, Packs, Register, SLAB},
};
use crate::{
    kernel::{Block, Column, Cursor, Place, Role},
    operator::tape::Symbol,
    simd::{LANES, Pack},
};

#[derive(Clone, Copy)]
pub(super) struct PackOfLanes<'a> {
    pub code: &'a Code,
    /// The machine, positioned at the first slab.
    pub machine: Machine<'a>,
    pub column: Column<'a, false>,
    pub place: Place,
    /// The block of this pack's forward pass, which has already run.
    pub forward: &'a Block,
}

impl PackOfLanes<'_> {
    /// Writes the gradients, and the adjoint before the block. `accumulators` is working memory.
    #[inline(always)]
    pub unsafe fn backward<P: Pack>(self, accumulators: &mut [P]) {
        let (code, states) = (self.code, self.code.rows.len());
        let (adjoint, rest) =
            accumulators[..2 * states + code.gradients.len()].split_at_mut(states);
        let (after_slab, sums) = rest.split_at_mut(states);
        self.load_parameters::<P>();
        self.load_last_adjoint(adjoint);
        for slab in self.slabs::<P>().rev() {
            after_slab.copy_from_slice(adjoint);
            for zeros in [Zeros::Plain, Zeros::Strong] {
                adjoint.copy_from_slice(after_slab);
                self.rows::<P>(&slab, zeros).step_back(adjoint, true);
                self.at::<P>(&slab).execute(&code.for_gradients, slab.len() * P::WIDTH, zeros);
                for (sum, gradient) in sums.iter_mut().zip(&code.gradients) {
                    *sum = self.total(gradient.terms, &slab, zeros);
                }
                if !self.has_nan(adjoint) && !self.has_nan(sums) {
                    break;
                }
            }
            for (&sum, &gradient) in sums.iter().zip(&code.gradients) {
                self.store_gradient(gradient, &slab, sum);
            }
        }
        for (number, &value) in adjoint.iter().enumerate() {
            let before = self.cursor(Role::AdjointBefore, number);
            if before.present {
                before.store(0, value);
            }
        }
    }

    /// Finds the block's affine map of adjoints, and composes it with that of the blocks before.
    #[inline(always)]
    pub unsafe fn summarise<P: Pack>(self, accumulators: &mut [P]) {
        // The map's offset comes from stepping back an adjoint of zero. Each column of its matrix
        // comes from stepping back a unit vector with no offsets.
        let states = self.code.rows.len();
        let size = (states + 1) * states;
        let (map, spare) = accumulators[..2 * size].split_at_mut(size);
        map.fill(P::splat(0));
        for i in 0..states {
            map[(i + 1) * states + i] = P::constant(1.0);
        }
        self.load_parameters::<P>();
        for slab in self.slabs::<P>().rev() {
            spare.copy_from_slice(map);
            for zeros in [Zeros::Plain, Zeros::Strong] {
                map.copy_from_slice(spare);
                let rows = self.rows::<P>(&slab, zeros);
                for (index, adjoint) in map.chunks_mut(states).enumerate() {
                    rows.step_back(adjoint, index == 0);
                }
                if !self.has_nan(map) {
                    break;
                }
            }
        }

        // The summary stores its matrix by rows, whereas `map` stores it by columns.
        let (summary, is_fresh) = (self.column.summary().at(self.place), self.column.block.fresh);
        for i in 0..states {
            let row = (i + 1) * states;
            for (index, adjoint) in map.chunks(states).enumerate() {
                spare[index] = if is_fresh { adjoint[i] } else { P::splat(0) };
                for (j, &number) in adjoint.iter().enumerate().filter(|_| !is_fresh) {
                    spare[index] = spare[index] + number.strong_zero_product(summary.load(row + j));
                }
            }
            summary.store(i, if is_fresh { spare[0] } else { spare[0] + summary.load::<P>(i) });
            for j in 0..states {
                summary.store(row + j, spare[j + 1]);
            }
        }
    }

    /// Loads the operands that do not vary along the axis, and computes every value that depends
    /// only on them.
    #[inline(always)]
    unsafe fn load_parameters<P: Pack>(self) {
        for &Load { role, number, register } in &self.code.loads {
            if register.varies() {
                continue;
            }
            let cursor = match role {
                Role::After => Column { block: self.forward, index: 0 }
                    .cursor(&self.forward[role][number])
                    .at(Place { lane: 0, ..self.place }),
                _ => self.cursor(role, number),
            };
            let has_value = cursor.present && (self.column.block.steps > 0 || !role.has_steps());
            let value = if has_value { cursor.load(0) } else { P::splat(0) };
            for index in 0..LANES / P::WIDTH {
                self.machine.frame.packs::<P>(register).write(index, value);
            }
        }
        self.machine.execute(&self.code.once, LANES, Zeros::Strong);
    }

    #[inline(always)]
    unsafe fn load_last_adjoint<P: Pack>(self, adjoint: &mut [P]) {
        let reduces = self.column.block[Role::Reduced].iter().any(|tile| tile.is_present());
        for (number, value) in adjoint.iter_mut().enumerate() {
            let after = self.cursor(Role::AdjointAfter, number);
            *value = if after.present { after.load(0) } else { P::splat(0) };
            if reduces && let Some(register) = self.code.from_reduction[number] {
                *value = *value + self.machine.frame.packs::<P>(register).read::<P>(0);
            }
        }
    }

    /// Loads a slab's operands, and computes the Jacobian and the offset of each of its steps.
    #[inline(always)]
    unsafe fn rows<P: Pack>(&self, slab: &Range<usize>, zeros: Zeros) -> SlabJacobians<'_> {
        for &Load { role, number, register } in &self.code.loads {
            if register.varies() {
                let packs = self.packs::<P>(register, slab);
                self.cursor(role, number).specialised(
                    #[inline(always)]
                    |cursor| {
                        for (index, t) in slab.clone().enumerate() {
                            // The forward kernel has already prefetched every operand except the
                            // cotangents.
                            let value: P = match role {
                                Role::Output => cursor.load_step(t),
                                _ => cursor.reload_step(t),
                            };
                            packs.write(index, value);
                        }
                    },
                );
            }
        }
        let machine = self.at::<P>(slab);
        machine.execute(&self.code.for_rows, slab.len() * P::WIDTH, zeros);
        SlabJacobians { code: self.code, frame: machine.frame, steps: slab.len(), zeros }
    }

    /// A gradient's sum over a slab.
    #[inline(always)]
    unsafe fn total<P: Pack>(self, terms: GradientTerms, slab: &Range<usize>, zeros: Zeros) -> P {
        let packs = |symbol: Symbol| self.packs::<P>(self.code.registers[symbol.0], slab);
        match terms {
            GradientTerms::Stored(symbol) => {
                let terms = packs(symbol);
                sum_of(
                    slab.len(),
                    #[inline(always)]
                    |t| terms.read(t),
                )
            }
            GradientTerms::Summed(product) => {
                let ([p, q], is_strong) = (product.factors.map(packs), zeros.matter_to(product));
                sum_of(
                    slab.len(),
                    #[inline(always)]
                    |t| {
                        let (p, q): (P, P) = (p.read(t), q.read(t));
                        if is_strong { p.strong_zero_product(q) } else { p * q }
                    },
                )
            }
        }
    }

    /// Stores a gradient for one slab. An input that does not vary along the axis needs only `sum`,
    /// the gradient's total over the slab.
    #[inline(always)]
    unsafe fn store_gradient<P: Pack>(self, gradient: InputGradient, slab: &Range<usize>, sum: P) {
        let cursor = self.cursor(Role::Gradient, gradient.number);
        if cursor.present
            && cursor.varies()
            && let GradientTerms::Stored(symbol) = gradient.terms
        {
            let packs = self.packs::<P>(self.code.registers[symbol.0], slab);
            cursor.specialised(
                #[inline(always)]
                |cursor| {
                    for (index, t) in slab.clone().enumerate() {
                        cursor.store_step(t, packs.read::<P>(index));
                    }
                },
            );
        } else if cursor.present {
            let is_last = slab.end == self.column.block.steps;
            cursor.store(0, if is_last { sum } else { sum + cursor.load::<P>(0) });
        }
    }

    /// Whether any of these packs holds a NaN, ignoring the lanes that are only padding.
    #[inline(always)]
    unsafe fn has_nan<P: Pack>(self, packs: &[P]) -> bool {
        let (mut sum, mut lanes) = (P::splat(0), [0.0f64; LANES]);
        for &pack in packs {
            sum = sum + pack;
        }
        sum.store(lanes.as_mut_ptr().cast(), true, None);
        let is_nan = |(lane, number): (usize, &f64)| number.is_nan() & (lane < self.forward.lanes);
        lanes[..P::WIDTH].iter().enumerate().fold(false, |found, lane| found | is_nan(lane))
    }

    #[inline(always)]
    fn slabs<P: Pack>(self) -> impl DoubleEndedIterator<Item = Range<usize>> {
        let (steps, size) = (self.column.block.steps, SLAB / P::WIDTH);
        (0..steps.div_ceil(size)).map(move |slab| slab * size..steps.min((slab + 1) * size))
    }

    #[inline(always)]
    fn at<P: Pack>(&self, slab: &Range<usize>) -> Machine<'_> {
        let states = self.machine.frame.states.wrapping_add(slab.start * P::WIDTH);
        Machine { frame: Frame { states, ..self.machine.frame }, ..self.machine }
    }

    #[inline(always)]
    fn packs<P: Pack>(self, register: Register, slab: &Range<usize>) -> Packs<P> {
        self.at::<P>(slab).frame.packs(register)
    }

    #[inline(always)]
    fn cursor(self, role: Role, number: usize) -> Cursor<false> {
        self.column.cursor(&self.column.block[role][number]).at(self.place)
    }
}

/// Sums `count` terms. It keeps two partial sums, because a single one would be limited by the
/// latency of addition.
#[inline(always)]
fn sum_of<P: Pack>(count: usize, term: impl Fn(usize) -> P) -> P {
    let (mut even, mut odd) = (P::splat(0), P::splat(0));
    for pair in 0..count / 2 {
        (even, odd) = (even + term(2 * pair), odd + term(2 * pair + 1));
    }
    if count % 2 == 1 { even + odd + term(count - 1) } else { even + odd }
}
