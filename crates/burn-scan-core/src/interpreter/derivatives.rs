//! Differentiates a program's step, giving one tape that computes everything the backward pass
//! needs.

use crate::{
    Program, Real,
    kernel::Role,
    operator::{
        Slope,
        tape::{Symbol, Tape, argument},
    },
};

/// Which operands and gradients a backward pass has. No code is generated for the others.
pub(crate) struct Usage {
    pub exclusive: bool,
    /// The role and the number of each operand, and whether it varies along the axis.
    pub operands: Vec<(Role, usize, bool)>,
}

impl Usage {
    /// Whether an operand varies along the axis, or `None` if the pass has no such operand.
    pub(super) fn find(&self, role: Role, number: usize) -> Option<bool> {
        self.operands
            .iter()
            .find(|operand| (operand.0, operand.1) == (role, number))
            .map(|operand| operand.2)
    }
}

/// An argument of the derivatives' tape.
pub(super) struct Source {
    pub role: Role,
    pub number: usize,
    pub varies: bool,
    pub symbol: Symbol,
}

/// The nodes of the derivatives' tape that hold each quantity. A derivative that is known to be
/// zero is `None`.
#[derive(Default)]
pub(super) struct Derivatives {
    pub sources: Vec<Source>,
    pub from_reduction: Vec<Option<Symbol>>,
    pub offsets: Vec<Option<Symbol>>,
    /// `slopes[i][j]` is the derivative of number `i` of the next state with respect to number `j`
    /// of the state before.
    pub slopes: Vec<Vec<Option<Symbol>>>,
    /// Each wanted gradient, with the index of its input.
    pub gradients: Vec<(usize, Symbol)>,
}

impl Derivatives {
    /// Traces the derivatives. The returned tape's only result is the constant zero, which stands
    /// in for absent terms.
    pub fn trace(program: &Program, usage: &Usage) -> (Self, Tape) {
        let (traits, tapes) = (program.traits(), program.tapes());
        let (states, inputs) = (traits.states, traits.elements);
        let resets = usage.find(Role::Reset, 0).is_some();
        let transition = tapes.transition(&program.start(), inputs, resets, usage.exclusive);

        let mut found = Self::default();
        let tape = Tape::trace(|| {
            let mut arguments = found.states(Role::Trajectory, states, true);
            let given = [(Role::Input, inputs), (Role::Reset, usize::from(resets))];
            for (role, count) in given {
                arguments.extend(found.given(usage, role, count).into_iter().map(Slope::value));
            }
            let step = transition.linearise(&arguments);
            let cotangents = found.given(usage, Role::Output, traits.outputs);

            let only_outputs = [&vec![Slope::Zero; states][..], &cotangents].concat();
            found.offsets = nonzero(step.pull_back(&only_outputs, 0..states));
            found.slopes =
                (0..states).map(|next| nonzero(step.slopes_of(next, 0..states))).collect();

            let adjoints = found.states(Role::AdjointAfter, states, true);
            let all: Vec<_> = adjoints.into_iter().map(Slope::Of).chain(cotangents).collect();
            let gradients = step.pull_back(&all, states..states + inputs).into_iter().enumerate();
            let wanted =
                gradients.filter(|&(number, _)| usage.find(Role::Gradient, number).is_some());
            found.gradients = wanted.map(|(number, gradient)| (number, gradient.value())).collect();

            if let Some(regrouping) = &tapes.regrouping {
                let output = regrouping.output.linearise(&found.states(Role::After, states, false));
                let cotangents = found.given(usage, Role::Reduced, traits.outputs);
                found.from_reduction = nonzero(output.pull_back(&cotangents, 0..states));
            }
            [Symbol::constant(0.0)]
        });
        (found, tape)
    }

    fn states(&mut self, role: Role, count: usize, varies: bool) -> Vec<Symbol> {
        (0..count).map(|number| self.source(role, number, varies)).collect()
    }

    /// The numbers of a role, which are zero where the pass has no operand.
    fn given(&mut self, usage: &Usage, role: Role, count: usize) -> Vec<Slope<Symbol>> {
        let number = |number| match usage.find(role, number) {
            Some(varies) => Slope::Of(self.source(role, number, varies)),
            None => Slope::Zero,
        };
        (0..count).map(number).collect()
    }

    fn source(&mut self, role: Role, number: usize, varies: bool) -> Symbol {
        let symbol = argument(self.sources.len());
        self.sources.push(Source { role, number, varies, symbol });
        symbol
    }
}

fn nonzero(slopes: Vec<Slope<Symbol>>) -> Vec<Option<Symbol>> {
    let symbol = |slope: Slope<Symbol>| (!matches!(slope, Slope::Zero)).then(|| slope.value());
    slopes.into_iter().map(symbol).collect()
}
