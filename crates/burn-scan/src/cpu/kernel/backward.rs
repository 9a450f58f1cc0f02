//! The backward loops of every operator.
//!
//! For `y[t] = step(y[t-1], x[t])` with cotangent `g`, the adjoint `r` is a reverse linear scan:
//!
//! ```text
//! r[t] = g[t] + (∂step/∂y at t+1)ᵀ · r[t+1]        dx[t] = (∂step/∂x at t)ᵀ · r[t]
//! ```

use super::block::{Block, Cursors, Role, unless_reset};
use crate::{
    Operator,
    cpu::simd::Pack,
    operator::{
        dual::{Slope, dot, output_by_state, pull_back, step_by_element, step_by_state},
        each,
    },
};

/// Recomputes the block's states in the wide type, then runs the adjoint back over them.
#[inline(always)]
pub(super) unsafe fn scan<P: Pack, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    block: &Block,
) {
    let (start, zero) = (block.start::<P, S>(), [P::splat(0); S]);
    let (states, exclusive) = (block.work.origin.cast::<[P; S]>(), block.exclusive);
    for place in block.places::<P>() {
        let inputs = block.cursors(Role::Input, place);
        let resets = block.cursors(Role::Reset, place);
        let cotangents = block.cursors(Role::Output, place);
        let gradients = block.cursors(Role::Gradient, place);

        let mut state = block.cursors(Role::Before, place).load::<P>(0);
        if !block.additive {
            for t in 0..block.steps {
                let before = unless_reset(resets.continuing::<P>(t), state, start);
                states.add(t).write(before);
                state = operator.step(before, inputs.load(t));
            }
        }

        let mut adjoint = block.cursors(Role::AdjointAfter, place).load_or_zero(0);
        adjoint = add_output(operator, adjoint, state, block.cursors(Role::Reduced, place), 0);
        for t in (0..block.steps).rev() {
            let (before, element) = (states.add(t).read(), inputs.load(t));
            if !exclusive {
                let after = operator.step(before, element);
                adjoint = add_output(operator, adjoint, after, cotangents, t);
            }
            let gradient = pull_back(step_by_element(operator, before, element), adjoint);
            adjoint = pull_back(step_by_state(operator, before, element), adjoint);
            if exclusive {
                adjoint = add_output(operator, adjoint, before, cotangents, t);
            }
            adjoint = unless_reset(resets.continuing::<P>(t), adjoint, zero);
            // Last, because a gradient may overwrite its cotangent.
            gradients.store(t, gradient);
        }
        block.cursors(Role::AdjointBefore, place).store(0, adjoint);
    }
}

/// Runs forwards, carrying each first state number's influence on the current state, so that no
/// states need to be kept.
#[inline(always)]
pub(super) unsafe fn summarise<P: Pack, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    block: &Block,
) {
    let (start, zero, exclusive) = (block.start::<P, S>(), [P::splat(0); S], block.exclusive);
    for place in block.places::<P>() {
        let inputs = block.cursors(Role::Input, place);
        let resets = block.cursors(Role::Reset, place);
        let cotangents = block.cursors(Role::Output, place);
        let summary = block.summary(place);

        let mut state = block.cursors(Role::Before, place).load::<P>(0);
        let (mut offset, mut influence): ([P; S], [[P; S]; S]) = match block.fresh {
            true => (zero, each!(|i| each!(|j| P::constant(if i == j { 1.0 } else { 0.0 })))),
            false => {
                (each!(|i| summary.load(i)), each!(|i| each!(|j| summary.load((i + 1) * S + j))))
            }
        };
        for t in 0..block.steps {
            let continuing = resets.continuing::<P>(t);
            let (before, element) = (unless_reset(continuing, state, start), inputs.load(t));
            let earlier: [[P; S]; S] = each!(|i| unless_reset(continuing, influence[i], zero));
            let partials = step_by_state(operator, before, element);
            state = operator.step(before, element);
            influence = each!(|i| each!(|k| dot(each!(|j| partials[j][k]), earlier[i])));

            if cotangents.any_present() {
                let (shown, reach) = if exclusive { (before, earlier) } else { (state, influence) };
                let pulled =
                    pull_back(output_by_state(operator, shown), cotangents.load_or_zero(t));
                offset = each!(|i| offset[i] + dot(each!(|j| Slope::Of(reach[i][j])), pulled));
            }
        }
        block.cursors(Role::After, place).store(0, state);
        let _: [(); S] = each!(|i| summary.store(i, offset[i]));
        let _: [[(); S]; S] = each!(|i| each!(|j| summary.store((i + 1) * S + j, influence[i][j])));
    }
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
