//! A scan and its gradient as plain loops in f64, which replay the program's tapes. Derivatives
//! come from forward mode, and so owe nothing to the interpreter's reverse mode.

use burn_scan_core::{
    cpu::scan::Call,
    operator::{Tapes, dual::tape_by_argument, tape::Tape},
};

use crate::support::{Shape, Values, indices};

pub struct Problem<'a> {
    pub call: Call<'a>,
    pub operands: Vec<Values>,
    pub resets: Option<Values>,
    /// The cotangent of each result.
    pub cotangents: Vec<Values>,
}

impl Problem<'_> {
    /// The results, and the gradient of each operand.
    pub fn solve(&self) -> [Vec<Values>; 2] {
        let zeros =
            |arrays: &[Values]| arrays.iter().map(|array| Values::zeros(array.shape)).collect();
        let mut solution = [zeros(&self.cotangents), zeros(&self.operands)];
        let tapes = self.call.program.tapes();
        for lane in indices([self.call.shape[0], 1, self.call.shape[2]]) {
            self.solve_lane(&tapes, lane, &mut solution);
        }
        solution
    }

    fn solve_lane(&self, tapes: &Tapes, lane: Shape, [results, gradients]: &mut [Vec<Values>; 2]) {
        let (call, traits) = (&self.call, self.call.program.traits());
        let (inputs, initial) = self.operands.split_at(call.inputs);
        let (by_output, by_state) = self.cotangents.split_at(call.outputs.len());
        let read = |arrays: &[Values], at| arrays.iter().map(|array| array[at]).collect::<Vec<_>>();
        let write = |arrays: &mut [Values], at, numbers: &[f64]| {
            arrays.iter_mut().zip(numbers).for_each(|(array, number)| array[at] += number);
        };
        let output = tapes.regrouping.as_ref().map(|regrouping| &regrouping.output);
        let resets_at = |at| self.resets.as_ref().is_some_and(|mask| mask[at] != 0.0);

        let mut steps: Vec<Shape> = (0..call.shape[1]).map(|t| [lane[0], t, lane[2]]).collect();
        if call.reverse {
            steps.reverse();
        }
        let (start, mut history) = (call.program.start(), Vec::new());
        let mut state = read(initial, lane);
        state.extend(&start[state.len()..]);
        for &at in &steps {
            let mut arguments = if resets_at(at) { start.to_vec() } else { state };
            arguments.extend(read(inputs, at));
            arguments.extend(call.positions.then_some(at[1] as f64));
            arguments.resize(traits.states + traits.elements, 0.0);
            state = tapes.step.replay(&arguments);
            let step_output = state.split_off(traits.states);
            let observed = if call.exclusive { &arguments[..traits.states] } else { &state };
            if !call.reduces {
                write(results, at, &output.map_or(step_output, |output| output.replay(observed)));
            }
            history.push((at, observed.to_vec(), arguments));
        }
        if call.reduces {
            write(results, lane, &output.unwrap().replay(&state));
        }
        write(&mut results[call.outputs.len()..], lane, &state);

        // A recurrence's output is a result of its step, so its cotangent follows the adjoint.
        let add_output = |adjoint: &mut Vec<f64>, state: &[f64], at| {
            let Some(output) = output else { return adjoint.extend(read(by_output, at)) };
            let d_state = pull_back(output, state, &read(by_output, at));
            adjoint.iter_mut().zip(d_state).for_each(|(sum, term)| *sum += term);
        };
        let mut adjoint = read(by_state, lane);
        adjoint.resize(traits.states, 0.0);
        if call.reduces {
            add_output(&mut adjoint, &state, lane);
        }
        for (at, observed, arguments) in history.into_iter().rev() {
            if !call.reduces && !call.exclusive {
                add_output(&mut adjoint, &observed, at);
            }
            adjoint = pull_back(&tapes.step, &arguments, &adjoint);
            write(&mut gradients[..call.inputs], at, &adjoint.split_off(traits.states));
            if call.exclusive {
                add_output(&mut adjoint, &observed, at);
            }
            if resets_at(at) {
                adjoint.fill(0.0);
            }
        }
        write(&mut gradients[call.inputs..], lane, &adjoint);
    }
}

fn pull_back(tape: &Tape, arguments: &[f64], cotangents: &[f64]) -> Vec<f64> {
    let by_argument = |index| {
        let slopes = tape_by_argument(tape, arguments, index);
        slopes.iter().zip(cotangents).map(|(slope, cotangent)| slope * cotangent).sum()
    };
    (0..arguments.len()).map(by_argument).collect()
}
