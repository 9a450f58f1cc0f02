//! The selective scan and linear attention, as a loop over the steps. Burn's graph keeps every state.

use burn::{
    backend::{
        Dispatch, TensorMetadata,
        ops::{BoolTensorOps, FloatTensorOps},
    },
    tensor::Shape,
};
use burn_scan_core::{
    Number,
    cpu::matrix_scan::{Input, MatrixScan},
};

use super::link::link_to;
use crate::{
    call::MatrixScanCall,
    closures::sweeps::Sequence,
    dtype::state_dtype,
    erased::{Erased, ErasedOps, cat},
};

/// Here every tensor is `[batch, steps, heads, rows, lanes]`, with size 1 on the axes that it lacks.
const STEPS: usize = 1;
const HEADS: usize = 2;
const ROWS: usize = 3;
const LANES: usize = 4;

/// The tensor of each input, by its discriminant.
type Inputs = [Option<Erased>; Input::ALL.len()];

pub(crate) fn matrix_scan(
    operands: Vec<Erased>,
    resets: Option<Erased>,
    call: &MatrixScanCall,
) -> Vec<Erased> {
    let (scan, working) = (&call.scan, state_dtype(call.dtype));
    let MatrixScan { batch, length, heads, rows, lanes, .. } = *scan;
    let operands: Vec<Erased> = operands.into_iter().map(|operand| operand.cast(working)).collect();
    let device = operands[0].device();
    let zeros = |shape: &[usize]| Dispatch::float_zeros(shape.into(), &device, working.into());
    let link = link_to(operands.iter());
    let result = |tensor: Erased, input, dtype| {
        let tensor = tensor.reshape(scan.shape(input)[..].into());
        tensor.plus(link.clone()).cast(dtype).into_result()
    };

    let (output, state) = if [batch, length, heads, rows, lanes].contains(&0) {
        let initial = operands.last().filter(|_| scan.has_initial).cloned();
        let state = initial.unwrap_or_else(|| zeros(&scan.shape(Input::Initial)));
        (zeros(&scan.shape(Input::Value)), state)
    } else {
        let mut inputs = Inputs::default();
        for (input, tensor) in scan.inputs().zip(operands) {
            inputs[input as usize] = Some(with_five_axes(scan, input, tensor));
        }
        let initial = inputs[Input::Initial as usize].take();
        let state = initial.unwrap_or_else(|| zeros(&[batch, 1, heads, rows, lanes]));
        let resets = resets.map(|mask| {
            Dispatch::bool_into_float(mask, working.into()).reshape([batch, length, 1, 1, 1].into())
        });
        let (output, state) = take_steps(scan, inputs, resets, state);
        let is_transposed = scan.rule.is_selective();
        (output, if is_transposed { Dispatch::float_swap_dims(state, ROWS, LANES) } else { state })
    };
    let state = scan.returns_state.then(|| result(state, Input::Initial, working));
    [result(output, Input::Value, call.dtype)].into_iter().chain(state).collect()
}

fn with_five_axes(scan: &MatrixScan, input: Input, tensor: Erased) -> Erased {
    let MatrixScan { batch, length, groups, heads, rows, lanes, .. } = *scan;
    let reshaped = |shape: [usize; 5]| tensor.clone().reshape(Shape::from(shape));
    let transposed =
        |batch| Dispatch::float_swap_dims(reshaped([batch, 1, 1, lanes, rows]), ROWS, LANES);
    match input {
        Input::Value | Input::StepSize => reshaped([batch, length, heads, 1, lanes]),
        Input::Query | Input::Key => {
            reshaped([batch, length, groups, rows, 1]).repeat_each(HEADS, scan.heads_in_group())
        }
        Input::LogDecay | Input::Beta | Input::LowRankA | Input::LowRankB => {
            reshaped([batch, length, heads, tensor.size(3), 1])
        }
        // A rate of -inf clears the state, but would make the step size's gradient `0 · inf`. So it
        // is replaced by the lowest finite number.
        Input::Rate => {
            let rate = transposed(1);
            let lowest = rate
                .constant(Number::Float(rate.dtype().finfo().map_or(0.0, |limits| -limits.max)));
            Dispatch::float_lower(rate.clone(), lowest.clone(), rate.bool_dtype())
                .select(lowest, rate)
        }
        Input::Initial if scan.rule.is_selective() => transposed(batch),
        Input::Initial => reshaped([batch, 1, heads, rows, lanes]),
    }
}

/// The outputs and the last state.
fn take_steps(
    scan: &MatrixScan,
    mut inputs: Inputs,
    resets: Option<Erased>,
    mut state: Erased,
) -> (Erased, Erased) {
    let with_steps = || scan.inputs().filter(|input| input.has_steps());
    let mut members: Vec<_> =
        with_steps().filter_map(|input| inputs[input as usize].take()).collect();
    members.extend(resets);
    let axes = vec![STEPS; members.len()];
    let (steps, mut outputs) = (Sequence { members, axes: &axes }, Vec::new());

    if scan.reverse { steps.flip() } else { steps }.for_each(&mut |slices| {
        let mut slices = slices.into_iter();
        with_steps().for_each(|input| inputs[input as usize] = slices.next());
        if let Some(flags) = slices.next() {
            let is_kept = Dispatch::float_equal_elem(flags, 0.0.into(), state.bool_dtype());
            state = is_kept.select(state.clone(), state.constant(Number::Float(0.0)));
        }
        state = next_state(&inputs, state.clone());
        outputs.extend(inputs[Input::Query as usize].clone().map(|query| read(&state, query)));
    });
    if scan.reverse {
        outputs.reverse();
    }
    (cat(outputs, STEPS), state)
}

fn next_state(inputs: &Inputs, state: Erased) -> Erased {
    let input = |input: Input| inputs[input as usize].clone();
    let (key, value) = input(Input::Key).zip(input(Input::Value)).expect("every call has them");
    let (log_decay, mut written) = match input(Input::StepSize).zip(input(Input::Rate)) {
        Some((step_size, rate)) => (Some(step_size.clone().times(rate)), step_size.times(value)),
        None => (input(Input::LogDecay), value),
    };
    let decayed = match log_decay {
        Some(log_decay) => Dispatch::float_exp(log_decay).times(state.clone()),
        None => state.clone(),
    };
    if let Some(beta) = input(Input::Beta) {
        written = beta.times(Dispatch::float_sub(written, read(&decayed, key.clone())));
    }
    let next = decayed.plus(key.times(written));
    match input(Input::LowRankA).zip(input(Input::LowRankB)) {
        Some((a, b)) => next.plus(b.times(read(&state, a))),
        None => next,
    }
}

/// `Sᵀ · weights`.
fn read(state: &Erased, weights: Erased) -> Erased {
    Dispatch::float_sum_dim(state.clone().times(weights), ROWS)
}
