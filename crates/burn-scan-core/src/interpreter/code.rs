//! Differentiates a program's step, and turns the result into instructions on registers.

use super::registers::{Register, allocate};
use crate::{
    Program, Real,
    kernel::Role,
    operator::{
        Slope,
        tape::{Node, Symbol, Tape, argument},
    },
};

/// What a backward pass is given and asked for. The code does nothing for the rest.
pub(crate) struct Usage {
    pub exclusive: bool,
    /// The role and the number of each operand, and whether it varies along the axis.
    pub operands: Vec<(Role, usize, bool)>,
}

impl Usage {
    /// Whether an operand varies, if it is there.
    fn find(&self, role: Role, number: usize) -> Option<bool> {
        self.operands.iter().find(|own| (own.0, own.1) == (role, number)).map(|own| own.2)
    }
}

/// A node whose operands stand for registers, and where its result goes.
#[derive(Clone, Copy)]
pub(super) struct Instruction {
    pub node: Node,
    pub result: Register,
}

/// One number of one operand, and the register that it is copied to or from.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub role: Role,
    pub number: usize,
    pub register: Register,
}

/// What one number of the adjoint before a step is made of. Absent terms are zero.
pub(super) struct Row {
    pub offset: Option<Register>,
    /// The factor on each number of the adjoint after the step.
    pub factors: Vec<Option<Register>>,
}

pub(super) struct Code {
    /// The register of each node.
    pub registers: Vec<Register>,
    /// The size of all registers.
    pub words: usize,
    pub zero: Register,
    pub loads: Vec<Transfer>,
    /// For what does not vary along the axis.
    pub once: Vec<Instruction>,
    /// What a reduction's cotangent adds to the adjoint after the last step.
    pub entering: Vec<Option<Register>>,
    pub for_rows: Vec<Instruction>,
    pub rows: Vec<Row>,
    /// Where the adjoint after each step goes.
    pub adjoints: Vec<Register>,
    pub for_gradients: Vec<Instruction>,
    pub gradients: Vec<Transfer>,
}

/// An argument of the derivatives' tape.
struct Source {
    role: Role,
    number: usize,
    varies: bool,
    symbol: Symbol,
}

/// The results of the derivatives' tape. Structural zeros are absent.
#[derive(Default)]
struct Derivatives {
    sources: Vec<Source>,
    entering: Vec<Option<Symbol>>,
    offsets: Vec<Option<Symbol>>,
    /// For each number of the next state, its slope by each number of the state before.
    slopes: Vec<Vec<Option<Symbol>>>,
    gradients: Vec<(usize, Symbol)>,
}

impl Derivatives {
    fn trace(program: &Program, usage: &Usage) -> (Self, Tape) {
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
                found.entering = nonzero(output.pull_back(&cotangents, 0..states));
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

impl Code {
    pub fn new(program: &Program, usage: &Usage) -> Self {
        let (
            Derivatives { sources, entering, offsets, slopes, gradients },
            Tape { nodes, results: zero },
        ) = Derivatives::trace(program, usage);
        let mut varies: Vec<bool> = Vec::with_capacity(nodes.len());
        for node in &nodes {
            let mut own = matches!(*node, Node::Argument(index) if sources[index].varies);
            node.for_each_operand(|operand| own |= varies[operand.0]);
            varies.push(own);
        }

        let is_adjoint = |source: &&Source| source.role == Role::AdjointAfter;
        let adjoints = sources.iter().filter(is_adjoint).map(|source| source.symbol);
        let of_rows = offsets
            .iter()
            .chain(slopes.iter().flatten())
            .chain(&entering)
            .flatten()
            .chain(&zero)
            .copied();
        let of_gradients = gradients.iter().map(|&(_, symbol)| symbol).chain(adjoints.clone());
        let needed_by_rows = needed_by(&nodes, of_rows.clone());
        let is_needed = needed_by(&nodes, of_rows.clone().chain(of_gradients.clone()));

        let is_argument = |node: usize| matches!(nodes[node], Node::Argument(_));
        let those = |chosen: &dyn Fn(usize) -> bool| -> Vec<usize> {
            (0..nodes.len()).filter(|&node| is_needed[node] && chosen(node)).collect()
        };
        let stages = [
            those(&is_argument),
            those(&|node| !is_argument(node) && !varies[node]),
            those(&|node| !is_argument(node) && varies[node] && needed_by_rows[node]),
            those(&|node| !is_argument(node) && varies[node] && !needed_by_rows[node]),
        ];
        let results = of_rows.chain(of_gradients);
        let (registers, words) =
            allocate(&nodes, &varies, offsets.len(), &stages.concat(), results);

        let register = |symbol: Symbol| registers[symbol.0];
        let [_, once, for_rows, for_gradients] = stages.map(|stage| {
            let instruction =
                |node: usize| Instruction { node: nodes[node], result: registers[node] };
            stage.into_iter().map(instruction).collect()
        });
        let transfer = |role, number, symbol| Transfer { role, number, register: register(symbol) };
        let row = |(number, offset): (usize, &Option<Symbol>)| Row {
            offset: offset.map(register),
            factors: slopes.iter().map(|next| next[number].map(register)).collect(),
        };
        let loaded = sources.iter().filter(|source| {
            is_needed[source.symbol.0]
                && !matches!(source.role, Role::Trajectory | Role::AdjointAfter)
        });
        Self {
            words,
            zero: register(zero[0]),
            loads: loaded
                .map(|source| transfer(source.role, source.number, source.symbol))
                .collect(),
            once,
            entering: entering.iter().map(|symbol| symbol.map(register)).collect(),
            for_rows,
            rows: offsets.iter().enumerate().map(row).collect(),
            adjoints: adjoints.map(register).collect(),
            for_gradients,
            gradients: (gradients.iter())
                .map(|&(number, symbol)| transfer(Role::Gradient, number, symbol))
                .collect(),
            registers,
        }
    }
}

/// Whether each node is one of `results` or leads to one.
fn needed_by(nodes: &[Node], results: impl Iterator<Item = Symbol>) -> Vec<bool> {
    let mut is_needed = vec![false; nodes.len()];
    results.for_each(|result| is_needed[result.0] = true);
    for (index, node) in nodes.iter().enumerate().rev() {
        if is_needed[index] {
            node.for_each_operand(|operand| is_needed[operand.0] = true);
        }
    }
    is_needed
}
