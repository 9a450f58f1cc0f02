//! The backward loops of the built-in operators, for one column of a block.
//!
//! For `y[t] = step(y[t-1], x[t])` with cotangent `g`, the adjoint `r` is a reverse linear scan:
//!
//! ```text
//! r[t] = g[t] + (∂step/∂y at t+1)ᵀ · r[t+1]        dx[t] = (∂step/∂x at t)ᵀ · r[t]
//! ```

use super::{Column, Role};
use crate::{
    Operator,
    operator::{
        Slope, dot,
        dual::{output_by_state, pull_back, step_by_element, step_by_state},
        each,
    },
    simd::Pack,
};

/// Recomputes the block's states at the accumulators' precision, then runs the adjoint back over
/// them.
#[inline(always)]
pub(super) unsafe fn scan<
    P: Pack,
    const E: usize,
    const S: usize,
    const O: usize,
    const PLAIN: bool,
>(
    operator: &impl Operator<E, S, O>,
    column: Column<PLAIN>,
) {
    let (inputs, resets, start) = (column.cursors(Role::Input), column.resets(), column.start());
    let (cotangents, gradients) =
        (column.cursors(Role::Output), column.cursors::<E>(Role::Gradient));
    let (first, reduced) = (column.cursors(Role::Before), column.cursors(Role::Reduced));
    let adjoints = [column.cursors(Role::AdjointBefore), column.cursors(Role::AdjointAfter)];
    let (steps, states) = (column.block.steps, column.block.scratch.cast::<[P; S]>());
    let (exclusive, has_cotangents) = (column.exclusive(), cotangents.any_present());
    for place in column.packs::<P>() {
        let (inputs, resets) = (inputs.at(place), resets.at(place));
        let mut state = first.at(place).load_or(start);
        if !column.block.additive {
            for t in 0..steps {
                let before = resets.choose(t, state, start);
                states.add(t).write(before);
                state = operator.step(before, inputs.load_step(t));
            }
        }

        let (cotangents, gradients) = (cotangents.at(place), gradients.at(place));
        let mut adjoint = adjoints[1].at(place).load_or([P::splat(0); S]);
        if reduced.any_present() {
            let cotangent = reduced.at(place).load_or([P::splat(0); O]);
            adjoint = add_output(operator, adjoint, state, cotangent);
        }
        let mut sums = [P::splat(0); E];
        for t in (0..steps).rev() {
            let (before, element) = (states.add(t).read(), inputs.reload_step(t));
            if has_cotangents && !exclusive {
                let after = operator.step(before, element);
                adjoint = add_output(operator, adjoint, after, cotangents.load_step_or_zero(t));
            }
            let gradient = pull_back(step_by_element(operator, before, element), adjoint);
            adjoint = pull_back(step_by_state(operator, before, element), adjoint);
            if has_cotangents && exclusive {
                adjoint = add_output(operator, adjoint, before, cotangents.load_step_or_zero(t));
            }
            adjoint = resets.choose(t, adjoint, [P::splat(0); S]);
            // Gradients are stored last, because a gradient may overwrite its cotangent.
            let _: [(); E] = each!(|i| match gradients.0[i] {
                cursor if !cursor.present => {}
                cursor if cursor.varies() => cursor.store_step(t, gradient[i]),
                _ => sums[i] = sums[i] + gradient[i],
            });
        }
        let _: [(); E] = each!(|i| {
            if steps > 0 && gradients.0[i].present && !gradients.0[i].varies() {
                gradients.0[i].store(0, sums[i]);
            }
        });
        adjoints[0].at(place).store(adjoint);
    }
}

/// Finds the affine map from the adjoint after the block to the adjoint before it.
///
/// The loop runs forwards, so that no states need to be kept. `influence[i][j]` is the derivative
/// of number `j` of the current state with respect to number `i` of the block's first state.
#[inline(always)]
pub(super) unsafe fn summarise<
    P: Pack,
    const E: usize,
    const S: usize,
    const O: usize,
    const PLAIN: bool,
>(
    operator: &impl Operator<E, S, O>,
    column: Column<PLAIN>,
) {
    let (inputs, resets, start) = (column.cursors(Role::Input), column.resets(), column.start());
    let (first, last) = (column.cursors(Role::Before), column.cursors(Role::After));
    let (cotangents, summary) = (column.cursors(Role::Output), column.summary());
    let (zero, exclusive) = ([P::splat(0); S], column.exclusive());
    for place in column.packs::<P>() {
        let (inputs, resets) = (inputs.at(place), resets.at(place));
        let (cotangents, summary) = (cotangents.at(place), summary.at(place));
        let mut state = first.at(place).load_or(start);
        let (mut offset, mut influence): ([P; S], [[P; S]; S]) = match column.block.fresh {
            true => (zero, each!(|i| each!(|j| P::constant(if i == j { 1.0 } else { 0.0 })))),
            false => {
                (each!(|i| summary.load(i)), each!(|i| each!(|j| summary.load((i + 1) * S + j))))
            }
        };
        for t in 0..column.block.steps {
            let (before, element) = (resets.choose(t, state, start), inputs.load_step(t));
            let earlier: [[P; S]; S] = each!(|i| resets.choose(t, influence[i], zero));
            let partials = step_by_state(operator, before, element);
            state = operator.step(before, element);
            influence = each!(|i| each!(|k| dot(each!(|j| partials[j][k]), earlier[i])));

            if cotangents.any_present() {
                let (observed, reach) =
                    if exclusive { (before, earlier) } else { (state, influence) };
                let cotangent = cotangents.load_step_or_zero(t);
                let d_state = pull_back(output_by_state(operator, observed), cotangent);
                offset = each!(|i| offset[i] + dot(each!(|j| Slope::Of(reach[i][j])), d_state));
            }
        }
        last.at(place).store(state);
        let _: [(); S] = each!(|i| summary.store(i, offset[i]));
        let _: [[(); S]; S] = each!(|i| each!(|j| summary.store((i + 1) * S + j, influence[i][j])));
    }
}

/// Adds to a state's adjoint the contribution from the cotangent of that state's output.
#[inline(always)]
fn add_output<P: Pack, const E: usize, const S: usize, const O: usize>(
    operator: &impl Operator<E, S, O>,
    adjoint: [P; S],
    state: [P; S],
    cotangent: [P; O],
) -> [P; S] {
    let d_state = pull_back(output_by_state(operator, state), cotangent);
    each!(|i| adjoint[i] + d_state[i])
}
