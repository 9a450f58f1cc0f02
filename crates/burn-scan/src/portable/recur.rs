//! A recurrence, as a loop that replays its step on one slice of each input at a time.

use burn::backend::{
    Dispatch, TensorMetadata,
    ops::{BoolTensorOps, FloatTensorOps},
};
use burn_scan_core::Number;

use super::{link::link_to, replay::replay};
use crate::{
    call::ScanCall,
    closures::sweeps::Sequence,
    erased::{Erased, ErasedOps, cat},
};

pub(super) fn recur(operands: Vec<Erased>, resets: Option<Erased>, call: &ScanCall) -> Vec<Erased> {
    let (axis, start) = (call.axis, call.program.start());
    let working = operands[call.inputs - 1].widest_float();
    let mut inputs: Vec<Erased> = operands.into_iter().map(|x| x.cast(working)).collect();
    let mut state = inputs.split_off(call.inputs);
    let like = inputs[0].clone();
    state.extend(start[state.len()..].iter().map(|&value| like.constant(Number::Float(value))));
    state = state.into_iter().map(|number| number.expand(&call.state_shape())).collect();
    let transition = call.program.tapes().transition(&start, call.inputs, resets.is_some(), false);
    inputs.extend(resets.map(|mask| Dispatch::bool_into_float(mask, working.into())));

    // Every operand must get a gradient, even from a result that the step computes without it.
    let link = link_to(inputs.iter().take(call.inputs).chain(&state));
    let mut outputs: Vec<Vec<Erased>> = vec![Vec::new(); call.outputs.len()];
    let varies = |input: &&Erased| input.size(axis) == call.length();
    let (axes, members) =
        (vec![axis; inputs.len()], inputs.iter().filter(varies).cloned().collect());
    let steps = Sequence { members, axes: &axes };
    let mut take_step = |slices: Vec<Erased>| {
        let mut slices = slices.into_iter();
        let at_this_step =
            |input: &Erased| if varies(&input) { slices.next() } else { Some(input.clone()) };
        state.extend(inputs.iter().filter_map(at_this_step));
        state = replay(&transition, &state);
        outputs.iter_mut().zip(state.split_off(start.len())).for_each(|(all, one)| all.push(one));
    };
    if !call.shape.contains(&0) {
        if call.reverse { steps.flip() } else { steps }.for_each(&mut take_step);
    }

    let whole = |mut steps: Vec<Erased>| {
        if call.reverse {
            steps.reverse();
        }
        match steps.is_empty() {
            true => Dispatch::float_zeros(call.shape.clone(), &like.device(), working.into()),
            false => cat(steps, axis),
        }
    };
    let outputs = outputs.into_iter().map(whole).zip(call.outputs.iter().copied());
    let last = state.into_iter().zip(call.state.into_iter().cycle());
    let result = |(result, dtype): (Erased, _)| result.plus(link.clone()).cast(dtype).into_result();
    outputs.chain(last).map(result).collect()
}
