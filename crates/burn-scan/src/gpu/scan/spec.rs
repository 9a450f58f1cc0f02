//! A program and a scan's options, and the tapes that kernels derive from them.

use burn::tensor::DType;
use burn_scan_core::operator::{
    Regrouping, Tapes,
    tape::{Node, Symbol, Tape, argument},
};

use super::algebra::Algebra;
use crate::{
    Real,
    call::{GradientRule, ScanCall},
};

/// Everything that a kernel knows about the function it computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ScanSpec {
    /// `transition(state, element)` gives the next state, followed by the output. This tape and all
    /// others take the parameters before their own arguments.
    pub transition: Tape,
    regrouping: Option<Regrouping>,
    inputs: usize,
    pub parameters: usize,
    /// The identity and the starting state are stored as bits, because floats cannot be hashed.
    identity: Vec<u64>,
    start: Vec<u64>,
    pub values: DType,
    /// Whether each element ends with a reset flag, which is nonzero at a reset.
    pub resets: bool,
    pub exclusive: bool,
    /// Whether the operator only adds. Regrouping a sum can overflow, but does no other harm.
    pub additive: bool,
}

impl ScanSpec {
    /// Returns the spec and the values of its parameters. The operator's constants become
    /// parameters, so that changing one of the operator's fields does not need a new kernel.
    pub fn new(call: &ScanCall, values: DType, resets: bool) -> (Self, Vec<f64>) {
        let (inputs, start, tapes) =
            (call.program.traits().elements, call.program.start(), call.program.tapes());
        let transition = tapes.transition(&start, inputs, resets, call.exclusive);
        let Tapes { regrouping, .. } = tapes;
        let others = regrouping.iter().flat_map(|tapes| [&tapes.combine, &tapes.output]);
        let mut parameters: Vec<f64> = Vec::new();
        for node in others.chain([&transition]).flat_map(|tape| &tape.nodes) {
            if let Node::Constant(bits) = *node
                && let value = f64::from_bits(bits)
                && value.is_finite()
                && ![0.0, 1.0].contains(&value.abs())
                && !parameters.contains(&value)
            {
                parameters.push(value);
            }
        }
        let lift = |mut tape: Tape| {
            for node in &mut tape.nodes {
                let position = |bits| parameters.iter().position(|value| value.to_bits() == bits);
                *node = match *node {
                    Node::Argument(index) => Node::Argument(parameters.len() + index),
                    Node::Constant(bits) => position(bits).map_or(*node, Node::Argument),
                    other => other,
                };
            }
            tape
        };
        let bits = |numbers: &[f64]| numbers.iter().map(|number| number.to_bits()).collect();
        let spec = Self {
            transition: lift(transition),
            regrouping: regrouping.map(|tapes| Regrouping {
                combine: lift(tapes.combine),
                output: lift(tapes.output),
            }),
            inputs,
            parameters: parameters.len(),
            identity: bits(&call.program.identity()),
            start: bits(&start),
            values,
            resets,
            exclusive: call.exclusive,
            additive: matches!(
                call.gradient,
                GradientRule::Additive | GradientRule::Broadcast { .. }
            ),
        };
        (spec, parameters)
    }

    /// How many numbers an element has, not counting its reset flag.
    pub fn input_size(&self) -> usize {
        self.inputs
    }

    pub fn element_size(&self) -> usize {
        self.input_size() + usize::from(self.resets)
    }

    pub fn state_size(&self) -> usize {
        self.start.len()
    }

    pub fn output_size(&self) -> usize {
        self.transition.results.len() - self.state_size()
    }

    pub fn regroups(&self) -> bool {
        self.regrouping.is_some()
    }

    /// The tape `output(state)`. An operator has one, but a recurrence does not.
    pub fn output(&self) -> &Tape {
        &self.regrouping.as_ref().expect("a recurrence has outputs only at its steps").output
    }

    pub fn algebra(&self) -> Algebra {
        let (elements, numbers) = (self.element_size(), self.input_size());
        let combine = self.regrouping.as_ref().map(|Regrouping { combine, .. }| {
            self.trace([elements; 2], |[earlier, later]| {
                let combined = self.call(combine, &[&earlier[..numbers], &later[..numbers]]);
                self.unless_reset(later, [&combined, &earlier[numbers..]].concat(), later)
            })
        });
        let mut step = self.transition.clone();
        step.results.truncate(self.state_size());
        let identity = floats(&self.identity).chain(self.resets.then_some(0.0)).collect();
        Algebra { combine, step, identity, start: floats(&self.start).collect() }
    }

    /// The tape `step_output(state, element, next state)`, which gives the output at one step.
    pub fn step_output(&self) -> Tape {
        let sizes = [self.state_size(), self.element_size(), self.state_size()];
        self.trace(sizes, |[state, element, next]| match self.exclusive {
            true => self.call(&self.transition, &[state, element]).split_off(state.len()),
            false => self.call(self.output(), &[next]),
        })
    }

    /// Records `function` as a tape. The tape's arguments are the parameters, followed by one list
    /// of numbers for each of `sizes`.
    pub fn trace<const N: usize>(
        &self,
        sizes: [usize; N],
        function: impl FnOnce([&[Symbol]; N]) -> Vec<Symbol>,
    ) -> Tape {
        Tape::trace(|| {
            let mut positions = self.parameters..;
            let lists: [Vec<Symbol>; N] =
                sizes.map(|size| positions.by_ref().take(size).map(argument).collect());
            function(lists.each_ref().map(Vec::as_slice))
        })
    }

    pub fn call(&self, tape: &Tape, lists: &[&[Symbol]]) -> Vec<Symbol> {
        tape.replay(&self.arguments(lists))
    }

    pub fn arguments(&self, lists: &[&[Symbol]]) -> Vec<Symbol> {
        (0..self.parameters).map(argument).chain(lists.concat()).collect()
    }

    fn unless_reset(&self, element: &[Symbol], kept: Vec<Symbol>, fresh: &[Symbol]) -> Vec<Symbol> {
        let Some(flag) = element.get(self.input_size()) else { return kept };
        let continues = flag.equals(Symbol::constant(0.0));
        kept.into_iter()
            .zip(fresh)
            .map(|(kept, &fresh)| Symbol::select(continues, kept, fresh))
            .collect()
    }
}

fn floats(bits: &[u64]) -> impl Iterator<Item = f64> {
    bits.iter().copied().map(f64::from_bits)
}
