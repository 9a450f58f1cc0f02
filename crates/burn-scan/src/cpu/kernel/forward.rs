//! The forward loops of every operator, for one pack of lanes.

use super::{Role, cursor::Place};
use crate::{Operator, cpu::simd::Pack, operator::each};

#[inline(always)]
pub(super) unsafe fn scan<
    P: Pack,
    const E: usize,
    const S: usize,
    const O: usize,
    const PLAIN: bool,
>(
    operator: &impl Operator<E, S, O>,
    place: Place<PLAIN>,
) {
    let (inputs, resets, start) = (place.cursors(Role::Input), place.resets(), place.start());
    let mut state = place.cursors(Role::Before).load::<P>(0);
    if place.has(Role::Output) {
        let (outputs, exclusive) = (place.cursors(Role::Output), place.exclusive());
        // Each output follows the next step, which it does not wait for, so the two overlap.
        let mut shown = state;
        for t in 0..place.block.steps {
            let before = resets.choose(t, state, start);
            state = operator.step(before, inputs.load(t));
            if t > 0 {
                outputs.store(t - 1, operator.output(shown));
            }
            shown = if exclusive { before } else { state };
        }
        if let Some(last) = place.block.steps.checked_sub(1) {
            outputs.store(last, operator.output(shown));
        }
    } else {
        for t in 0..place.block.steps {
            state = operator.step(resets.choose(t, state, start), inputs.load(t));
        }
    }
    place.cursors(Role::After).store_present(0, state);
    if place.has(Role::Reduced) {
        place.cursors(Role::Reduced).store(0, operator.output(state));
    }
}

#[inline(always)]
pub(super) unsafe fn summarise<
    P: Pack,
    const E: usize,
    const S: usize,
    const O: usize,
    const PLAIN: bool,
>(
    operator: &impl Operator<E, S, O>,
    place: Place<PLAIN>,
) {
    let (inputs, resets, summary) = (place.cursors(Role::Input), place.resets(), place.summary());
    let identity = operator.identity();
    let identity: [P; E] = each!(|i| P::constant(identity[i]));
    let (mut total, mut was_reset) = match place.block.fresh {
        true => (identity, [P::constant(0.0)]),
        false => (each!(|i| summary.load(i)), [summary.load(E)]),
    };
    for t in 0..place.block.steps {
        was_reset = resets.choose(t, was_reset, [P::constant(1.0)]);
        total = operator.combine(resets.choose(t, total, identity), inputs.load(t));
    }
    let _: [(); E] = each!(|i| summary.store(i, total[i]));
    summary.store(E, was_reset[0]);
}
