//! The forward loops of every operator and recurrence, for one column of a block.

use super::{Column, Place, Role};
use crate::{Operator, Recurrence, operator::each, simd::Pack};

#[inline(always)]
pub(super) unsafe fn recur<
    P: Pack,
    const I: usize,
    const S: usize,
    const O: usize,
    const PLAIN: bool,
>(
    recurrence: &impl Recurrence<I, S, O>,
    column: Column<PLAIN>,
) {
    walk::<P, I, S, O, PLAIN, _>(
        column,
        true,
        #[inline(always)]
        |state, input| recurrence.step(state, input),
        #[inline(always)]
        |output| output,
        |_, _| {},
    );
}

/// Runs an operator, as a recurrence whose output is a function of its state.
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
    let (exclusive, reduced) = (column.exclusive(), column.cursors(Role::Reduced));
    walk::<P, E, S, O, PLAIN, _>(
        column,
        // With few inputs, reloading a constant one costs no more than testing whether it is
        // constant.
        E > 4,
        #[inline(always)]
        |before, element| {
            let after = operator.step(before, element);
            (after, if exclusive { before } else { after })
        },
        #[inline(always)]
        |state| operator.output(state),
        #[inline(always)]
        |place, state| {
            if reduced.any_present() {
                reduced.at(place).store(operator.output(state));
            }
        },
    );
}

/// Takes each pack through its steps.
///
/// `step` returns the next state and a value that `output` turns into the step's output. `finish`
/// is called with each pack's last state. If `holds_parameters` is set, an input that does not vary
/// along the axis is loaded only once.
#[inline(always)]
unsafe fn walk<
    P: Pack,
    const I: usize,
    const S: usize,
    const O: usize,
    const PLAIN: bool,
    T: Copy,
>(
    column: Column<PLAIN>,
    holds_parameters: bool,
    step: impl Fn([P; S], [P; I]) -> ([P; S], T),
    output: impl Fn(T) -> [P; O],
    finish: impl Fn(Place, [P; S]),
) {
    let (inputs, outputs) = (column.cursors(Role::Input), column.cursors(Role::Output));
    let (before, after) = (column.cursors(Role::Before), column.cursors(Role::After));
    let (resets, start, steps) = (column.resets(), column.start(), column.block.steps);
    let (trajectory, has_outputs) = (column.cursors(Role::Trajectory), outputs.any_present());
    for place in column.packs::<P>() {
        let (inputs, outputs, resets) = (inputs.at(place), outputs.at(place), resets.at(place));
        let (mut state, trajectory) = (before.at(place).load_or(start), trajectory.at(place));
        if const { PLAIN && I <= 2 } && !has_outputs && !trajectory.any_present() {
            // A reduction this cheap gets its own loop, because the branches below would slow it.
            for t in 0..steps {
                state = step(state, inputs.load_step(t)).0;
            }
        } else if steps > 0 {
            let (mut input, mut pending) = (inputs.reload_step(0), None);
            for t in 0..steps {
                input = if holds_parameters {
                    inputs.load_changes(t, input)
                } else {
                    inputs.load_step(t)
                };
                let (next, observed) = step(resets.choose(t, state, start), input);
                let earlier = std::mem::replace(&mut state, next);
                if !has_outputs {
                    trajectory.record(t, earlier);
                } else if const { size_of::<T>() == size_of::<[P; O]>() } {
                    outputs.store_step(t, output(observed));
                } else if let Some(waiting) = pending.replace(observed) {
                    // An output that is computed from the state may be slow. It is delayed until
                    // after the next step, which does not depend on it, so that the two overlap.
                    outputs.store_step(t - 1, output(waiting));
                }
            }
            if const { size_of::<T>() != size_of::<[P; O]>() }
                && let Some(last) = pending
            {
                outputs.store_step(steps - 1, output(last));
            }
        }
        after.at(place).store(state);
        finish(place, state);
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
    column: Column<PLAIN>,
) {
    // A cheap operator is limited by the latency of its one dependency chain, so several columns
    // are then interleaved.
    if const { !(PLAIN && E == 1 && P::WIDTH > 1) } {
        summarise_together::<P, E, S, O, PLAIN, 1>(operator, [column]);
    } else if const { size_of::<P>() <= 64 } {
        summarise_group::<P, E, S, O, PLAIN, 4>(operator, column);
    } else {
        summarise_group::<P, E, S, O, PLAIN, 2>(operator, column);
    }
}

/// Summarises columns in groups of `C`. The call for a group's first column does the whole group,
/// and the calls for its other columns do nothing. Leftover columns are done singly.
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
    column: Column<PLAIN>,
) {
    if column.index >= column.block.columns / C * C {
        summarise_together::<P, E, S, O, PLAIN, 1>(operator, [column]);
    } else if column.index.is_multiple_of(C) {
        summarise_together::<P, E, S, O, PLAIN, C>(operator, each!(|c| column.further(c)));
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
    columns: [Column<PLAIN>; C],
) {
    let (block, identity) = (columns[0].block, operator.identity());
    let identity: [P; E] = each!(|i| P::constant(identity[i]));
    let inputs: [_; C] = each!(|c| columns[c].cursors(Role::Input));
    let resets: [_; C] = each!(|c| columns[c].resets());
    let summaries: [_; C] = each!(|c| columns[c].summary());
    for place in columns[0].packs::<P>() {
        let cursors: [_; C] = each!(|c| (inputs[c].at(place), resets[c].at(place)));
        let summaries: [_; C] = each!(|c| summaries[c].at(place));
        let mut totals: [([P; E], [P; 1]); C] = each!(|c| match block.fresh {
            true => (identity, [P::constant(0.0)]),
            false => (each!(|i| summaries[c].load(i)), [summaries[c].load(E)]),
        });
        for t in 0..block.steps {
            totals = each!(|c| {
                let ((total, was_reset), (inputs, resets)) = (totals[c], &cursors[c]);
                let total =
                    operator.combine(resets.choose(t, total, identity), inputs.load_step(t));
                (total, resets.choose(t, was_reset, [P::constant(1.0)]))
            });
        }
        let _: [(); C] = each!(|c| {
            let (total, [was_reset]) = totals[c];
            let _: [(); E] = each!(|i| summaries[c].store(i, total[i]));
            summaries[c].store(E, was_reset);
        });
    }
}
