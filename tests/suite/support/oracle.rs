//! The oracle, which defines a scan and its gradient by a plain sequential loop in f64.

use super::{
    array::{Array, Expected, Shape, indices, with_size},
    catalogue::Op,
};

pub struct Problem {
    pub op: Op,
    pub shape: Shape,
    pub axis: usize,
    pub reverse: bool,
    pub exclusive: bool,
    pub inputs: Vec<Array>,
    pub initial: Vec<Array>,
    pub resets: Option<Array>,
    /// The cotangents of the outputs, and then of the last state.
    pub cotangents: Vec<Array>,
}

pub struct Solution {
    /// The expected outputs, and then the last state.
    pub results: Vec<Expected>,
    /// The expected gradients of the inputs, and then of the initial state.
    pub gradients: Vec<Expected>,
}

/// Pairs of a value and a first-order bound on its error. Multiplying a bound by the machine
/// epsilon gives an absolute error.
type Bounded = Vec<(f64, f64)>;

impl Problem {
    /// The indices of the lane through `lane`, in the order that the scan visits them.
    pub fn path(&self, lane: Shape) -> Vec<Shape> {
        let mut path: Vec<Shape> =
            (0..self.shape[self.axis]).map(|t| with_size(lane, self.axis, t)).collect();
        if self.reverse {
            path.reverse();
        }
        path
    }

    pub fn lanes(&self) -> impl Iterator<Item = Shape> {
        indices(with_size(self.shape, self.axis, 1))
    }

    pub fn resets_at(&self, index: Shape) -> bool {
        self.resets.as_ref().is_some_and(|mask| mask[index] != 0.0)
    }

    pub fn solve(&self) -> Solution {
        let zeros = |array: &Array| Expected::zeros(array.shape);
        let mut solution = Solution {
            results: self.cotangents.iter().map(zeros).collect(),
            gradients: self.inputs.iter().chain(&self.initial).map(zeros).collect(),
        };
        self.lanes().for_each(|lane| self.solve_lane(lane, &mut solution));
        solution
    }

    fn solve_lane(&self, lane: Shape, solution: &mut Solution) {
        let size = self.op.start().len();
        let read = |arrays: &[Array], index| -> Bounded {
            arrays.iter().map(|a| (a[index], 0.0)).collect()
        };
        let write = |targets: &mut [Expected], index, numbers: &Bounded| {
            targets.iter_mut().zip(numbers).for_each(|(target, &(value, bound))| {
                target.add(index, value, bound + finite(value))
            });
        };
        let plain =
            |numbers: &Bounded| -> Vec<f64> { numbers.iter().map(|number| number.0).collect() };
        let start: Bounded = self.op.start().iter().map(|&value| (value, 0.0)).collect();

        let mut state =
            if self.initial.is_empty() { start.clone() } else { read(&self.initial, lane) };
        let mut history = Vec::new();
        for index in self.path(lane) {
            let before = if self.resets_at(index) { start.clone() } else { state };
            let step = self.op.step(&plain(&before), &plain(&read(&self.inputs, index)));
            let carried = |j: usize| {
                (0..size)
                    .map(|i| step.by_state[i][j].abs() * (before[i].1 + finite(before[i].0)))
                    .sum::<f64>()
            };
            state =
                (0..size).map(|j| (step.state[j], carried(j) + finite(step.state[j]))).collect();
            write(&mut solution.results, index, if self.exclusive { &before } else { &state });
            history.push((
                index,
                step,
                state.iter().chain(&before).map(|number| number.1).sum::<f64>(),
            ));
        }
        write(&mut solution.results[size..], lane, &state);

        let mut adjoint = read(&self.cotangents[size..], lane);
        adjoint.resize(size, (0.0, 0.0));
        for (index, step, state_bound) in history.into_iter().rev() {
            let add_cotangent = |adjoint: &mut Bounded| {
                for ((value, bound), cotangent) in adjoint.iter_mut().zip(&self.cotangents) {
                    (*value, *bound) = (*value + cotangent[index], *bound + cotangent[index].abs());
                }
            };
            // The partial derivatives are computed from the state, so they inherit its error, which
            // `drift` accounts for. A gate's partial is the state itself, and has the same error. A
            // logit's partial has the state in its exponent, so its error is proportional to the
            // partial.
            let pull =
                |partials: &[Vec<f64>], adjoint: &Bounded, drift: &dyn Fn(f64) -> f64| -> Bounded {
                    let term = |(&partial, &(value, bound)): (&f64, &(f64, f64))| {
                        (
                            partial * value,
                            partial.abs() * (bound + value.abs()) + drift(partial) * value.abs(),
                        )
                    };
                    let total = |row: &Vec<f64>| {
                        row.iter()
                            .zip(adjoint)
                            .map(term)
                            .fold((0.0, 0.0), |p, q| (p.0 + q.0, p.1 + q.1))
                    };
                    partials.iter().map(total).collect()
                };
            let logits =
                |partial: f64| if self.op == Op::LogSumExp { partial * state_bound } else { 0.0 };
            let gates = |partial: f64| {
                if matches!(self.op, Op::Product | Op::Recurrence | Op::Complex) {
                    state_bound
                } else {
                    logits(partial)
                }
            };
            if !self.exclusive {
                add_cotangent(&mut adjoint);
            }
            write(&mut solution.gradients, index, &pull(&step.by_element, &adjoint, &gates));
            adjoint = pull(&step.by_state, &adjoint, &logits);
            if self.exclusive {
                add_cotangent(&mut adjoint);
            }
            if self.resets_at(index) {
                adjoint.fill((0.0, 0.0));
            }
        }
        for ((value, _), initial) in adjoint.iter_mut().zip(&self.initial) {
            if self.op == Op::LogSumExp && initial[lane] == f64::NEG_INFINITY {
                *value = 0.0;
            }
        }
        write(&mut solution.gradients[self.inputs.len()..], lane, &adjoint);
    }
}

fn finite(value: f64) -> f64 {
    if value.is_finite() { value.abs() } else { 0.0 }
}
