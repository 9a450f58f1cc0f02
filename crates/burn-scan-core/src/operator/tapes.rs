//! An operator or a recurrence as tapes.

use std::array::from_fn;

use super::{
    Operator, Real, Recurrence,
    tape::{Symbol, Tape, argument},
};

/// The functions of an operator or a recurrence. Each tape takes the numbers of all its arguments
/// as one flat list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tapes {
    /// Maps a state and an element to the next state. For a recurrence, the step's output follows
    /// the state among the results.
    pub step: Tape,
    /// An operator's other functions, or `None` for a recurrence.
    pub regrouping: Option<Regrouping>,
}

/// The functions that only an operator has.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Regrouping {
    /// Maps an earlier and a later element to their combination.
    pub combine: Tape,
    /// Maps a state to its output.
    pub output: Tape,
}

impl Tapes {
    pub(crate) fn of_operator<const E: usize, const S: usize, const O: usize>(
        operator: &impl Operator<E, S, O>,
    ) -> Self {
        let regrouping = Regrouping {
            combine: Tape::trace(|| operator.combine(arguments(0), arguments(E))),
            output: Tape::trace(|| operator.output(arguments(0))),
        };
        let step = Tape::trace(|| operator.step(arguments(0), arguments(S)));
        Self { step, regrouping: Some(regrouping) }
    }

    pub(crate) fn of_recurrence<const I: usize, const S: usize, const O: usize>(
        recurrence: &impl Recurrence<I, S, O>,
    ) -> Self {
        let step = Tape::trace(|| {
            let (state, output) = recurrence.step(arguments(0), arguments(S));
            [&state[..], &output[..]].concat()
        });
        Self { step, regrouping: None }
    }

    /// The tape of one whole step of a scan, including its reset and its output.
    ///
    /// The arguments are the state, the `inputs` numbers of an element and, if there are `resets`,
    /// a reset flag. The results are the next state and then the output.
    pub fn transition(&self, start: &[f64], inputs: usize, resets: bool, exclusive: bool) -> Tape {
        Tape::trace(|| {
            let states = start.len();
            let mut arguments: Vec<Symbol> = (0..states + inputs).map(argument).collect();
            if resets {
                let continues = argument(states + inputs).equals(0.0);
                for (number, &start) in arguments.iter_mut().zip(start) {
                    *number = Symbol::select(continues, *number, start);
                }
            }
            let mut results = self.step.replay(&arguments);
            if let Some(Regrouping { output, .. }) = &self.regrouping {
                let observed = if exclusive { &arguments[..states] } else { &results };
                results.extend(output.replay(observed));
            }
            results
        })
    }
}

fn arguments<const K: usize>(first: usize) -> [Symbol; K] {
    from_fn(|i| argument(first + i))
}
