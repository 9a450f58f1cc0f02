//! The forward loops of every operator, for one pack of lanes.

use super::{Role, cursor::Place};
use crate::{Operator, operator::each, simd::Pack};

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
    let (outputs, exclusive) = (place.cursors(Role::Output), place.exclusive());
    if !place.has(Role::Output) {
        for t in 0..place.block.steps {
            state = operator.step(resets.choose(t, state, start), inputs.load(t));
        }
    } else if const { O == S } {
        for t in 0..place.block.steps {
            let before = resets.choose(t, state, start);
            state = operator.step(before, inputs.load(t));
            outputs.store(t, operator.output(if exclusive { before } else { state }));
        }
    } else {
        // An output that is not the state itself may be slow. It follows the next step, which it
        // does not wait for, so that the two overlap.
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
    // One cheap chain would wait on its own latency, so columns then go together.
    if const { !(PLAIN && E == 1) } {
        summarise_together::<P, E, S, O, PLAIN, 1>(operator, [place]);
    } else if const { size_of::<P>() <= 64 } {
        summarise_group::<P, E, S, O, PLAIN, 4>(operator, place);
    } else {
        summarise_group::<P, E, S, O, PLAIN, 2>(operator, place);
    }
}

/// The first of every `C` columns takes them all, and the columns that are left over go alone.
#[inline(always)]
unsafe fn summarise_group<
    P: Pack,
    const E: usize,
    const S: usize,
    const O: usize,
    const PLAIN: bool,
    const C: usize,
>(
    operator: &impl Operator<E, S, O>,
    place: Place<PLAIN>,
) {
    if place.column >= place.block.columns / C * C {
        summarise_together::<P, E, S, O, PLAIN, 1>(operator, [place]);
    } else if place.column.is_multiple_of(C) {
        summarise_together::<P, E, S, O, PLAIN, C>(operator, each!(|c| place.further(c)));
    }
}

#[inline(always)]
unsafe fn summarise_together<
    P: Pack,
    const E: usize,
    const S: usize,
    const O: usize,
    const PLAIN: bool,
    const C: usize,
>(
    operator: &impl Operator<E, S, O>,
    places: [Place<PLAIN>; C],
) {
    let (block, identity) = (places[0].block, operator.identity());
    let identity: [P; E] = each!(|i| P::constant(identity[i]));
    let cursors: [_; C] = each!(|c| (places[c].cursors(Role::Input), places[c].resets()));
    let mut summaries: [([P; E], [P; 1]); C] = each!(|c| match block.fresh {
        true => (identity, [P::constant(0.0)]),
        false => (each!(|i| places[c].summary().load(i)), [places[c].summary().load(E)]),
    });
    for t in 0..block.steps {
        summaries = each!(|c| {
            let ((total, was_reset), (inputs, resets)) = (summaries[c], cursors[c]);
            let total = operator.combine(resets.choose(t, total, identity), inputs.load(t));
            (total, resets.choose(t, was_reset, [P::constant(1.0)]))
        });
    }
    let _: [(); C] = each!(|c| {
        let ((total, [was_reset]), summary) = (summaries[c], places[c].summary());
        let _: [(); E] = each!(|i| summary.store(i, total[i]));
        summary.store(E, was_reset);
    });
}
