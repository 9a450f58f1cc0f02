//! The backward loops of every operator, for one pack of lanes.
//!
//! For `y[t] = step(y[t-1], x[t])` with cotangent `g`, the adjoint `r` is a reverse linear scan:
//!
//! ```text
//! r[t] = g[t] + (∂step/∂y at t+1)ᵀ · r[t+1]        dx[t] = (∂step/∂x at t)ᵀ · r[t]
//! ```

use super::{
    Role,
    cursor::{Cursors, Place},
};
use crate::{
    Operator,
    operator::{
        dual::{Slope, dot, output_by_state, pull_back, step_by_element, step_by_state},
        each,
    },
    simd::Pack,
};

/// Recomputes the block's states in the wide type, then runs the adjoint back over them.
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
    let (steps, states) = (place.block.steps, place.block.work.origin.cast::<[P; S]>());
    let mut state = place.cursors(Role::Before).load::<P>(0);
    if !place.block.additive {
        for t in 0..steps {
            let before = resets.choose(t, state, start);
            states.add(t).write(before);
            state = operator.step(before, inputs.load(t));
        }
    }

    let (cotangents, gradients) = (place.cursors(Role::Output), place.cursors(Role::Gradient));
    let (inputs, exclusive) = (inputs.revisited(), place.exclusive());
    let mut adjoint = place.cursors(Role::AdjointAfter).load_or_zero(0);
    adjoint = add_output(operator, adjoint, state, place.cursors(Role::Reduced), 0);
    for t in (0..steps).rev() {
        let (before, element) = (states.add(t).read(), inputs.load(t));
        if !exclusive {
            adjoint = add_output(operator, adjoint, operator.step(before, element), cotangents, t);
        }
        let gradient = pull_back(step_by_element(operator, before, element), adjoint);
        adjoint = pull_back(step_by_state(operator, before, element), adjoint);
        if exclusive {
            adjoint = add_output(operator, adjoint, before, cotangents, t);
        }
        adjoint = resets.choose(t, adjoint, [P::splat(0); S]);
        // Last, because a gradient may overwrite its cotangent.
        gradients.store_present(t, gradient);
    }
    place.cursors(Role::AdjointBefore).store_present(0, adjoint);
}

/// Runs forwards, carrying each first state number's influence on the current state, so that no
/// states need to be kept.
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
    let (inputs, resets, start) = (place.cursors(Role::Input), place.resets(), place.start());
    let (cotangents, summary) = (place.cursors(Role::Output), place.summary());
    let (zero, exclusive) = ([P::splat(0); S], place.exclusive());
    let mut state = place.cursors(Role::Before).load::<P>(0);
    let (mut offset, mut influence): ([P; S], [[P; S]; S]) = match place.block.fresh {
        true => (zero, each!(|i| each!(|j| P::constant(if i == j { 1.0 } else { 0.0 })))),
        false => (each!(|i| summary.load(i)), each!(|i| each!(|j| summary.load((i + 1) * S + j)))),
    };
    for t in 0..place.block.steps {
        let (before, element) = (resets.choose(t, state, start), inputs.load(t));
        let earlier: [[P; S]; S] = each!(|i| resets.choose(t, influence[i], zero));
        let partials = step_by_state(operator, before, element);
        state = operator.step(before, element);
        influence = each!(|i| each!(|k| dot(each!(|j| partials[j][k]), earlier[i])));

        if cotangents.any_present() {
            let (shown, reach) = if exclusive { (before, earlier) } else { (state, influence) };
            let pulled = pull_back(output_by_state(operator, shown), cotangents.load_or_zero(t));
            offset = each!(|i| offset[i] + dot(each!(|j| Slope::Of(reach[i][j])), pulled));
        }
    }
    place.cursors(Role::After).store(0, state);
    let _: [(); S] = each!(|i| summary.store(i, offset[i]));
    let _: [[(); S]; S] = each!(|i| each!(|j| summary.store((i + 1) * S + j, influence[i][j])));
}

/// Adds to a state's adjoint what the cotangents of its output contribute.
#[inline(always)]
unsafe fn add_output<P: Pack, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    adjoint: [P; S],
    state: [P; S],
    cotangents: Cursors<O>,
    step: usize,
) -> [P; S] {
    if !cotangents.any_present() {
        return adjoint;
    }
    let pulled = pull_back(output_by_state(operator, state), cotangents.load_or_zero(step));
    each!(|i| adjoint[i] + pulled[i])
}
