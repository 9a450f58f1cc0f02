//! The forward loops of every operator.

use super::block::{Block, Role, unless_reset};
use crate::{Operator, cpu::simd::Pack, operator::each};

#[inline(always)]
pub(super) unsafe fn scan<P: Pack, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    block: &Block,
) {
    let (start, exclusive) = (block.start::<P, S>(), block.exclusive);
    for place in block.places::<P>() {
        let inputs = block.cursors(Role::Input, place);
        let resets = block.cursors(Role::Reset, place);
        let outputs = block.cursors(Role::Output, place);
        let mut state = block.cursors(Role::Before, place).load::<P>(0);
        for t in 0..block.steps {
            let before = unless_reset(resets.continuing::<P>(t), state, start);
            state = operator.step(before, inputs.load(t));
            if outputs.any_present() {
                outputs.store(t, operator.output(if exclusive { before } else { state }));
            }
        }
        block.cursors(Role::After, place).store(0, state);
        let reduced = block.cursors(Role::Reduced, place);
        if reduced.any_present() {
            reduced.store(0, operator.output(state));
        }
    }
}

#[inline(always)]
pub(super) unsafe fn summarise<P: Pack, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    block: &Block,
) {
    let identity = operator.identity();
    let identity: [P; E] = each!(|i| P::constant(identity[i]));
    for place in block.places::<P>() {
        let inputs = block.cursors(Role::Input, place);
        let resets = block.cursors(Role::Reset, place);
        let summary = block.summary(place);
        let (mut total, mut was_reset) = match block.fresh {
            true => (identity, [P::constant(0.0)]),
            false => (each!(|i| summary.load(i)), [summary.load(E)]),
        };
        for t in 0..block.steps {
            let continuing = resets.continuing::<P>(t);
            was_reset = unless_reset(continuing, was_reset, [P::constant(1.0)]);
            total = operator.combine(unless_reset(continuing, total, identity), inputs.load(t));
        }
        let _: [(); E] = each!(|i| summary.store(i, total[i]));
        summary.store(E, was_reset[0]);
    }
}
