//! Turns the derivatives of a step into instructions on registers.

use super::{
    derivatives::{Derivatives, Source, Usage},
    operation::{FusedProduct, Operation, uses},
    registers::{Register, allocate},
};
use crate::{
    Program,
    kernel::Role,
    operator::tape::{Node, Symbol, Tape},
};

/// An operation, whose operands stand for registers, and where its result goes.
#[derive(Clone, Copy)]
pub(super) struct Instruction {
    pub operation: Operation,
    pub result: Register,
}

/// One number of one operand, and the register that it is copied to.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub role: Role,
    pub number: usize,
    pub register: Register,
}

/// The gradient of one input.
#[derive(Clone, Copy)]
pub(super) struct InputGradient {
    pub number: usize,
    pub terms: GradientTerms,
}

/// Where the terms of a gradient, one for each step, come from.
#[derive(Clone, Copy)]
pub(super) enum GradientTerms {
    /// A register holds the gradient of each step.
    Stored(Symbol),
    /// A parameter needs only the sum over the steps, so these products are never stored.
    Summed(FusedProduct),
}

/// The formula for one number of the adjoint before a step: an offset plus a weighted sum of the
/// adjoint after the step. Absent terms are zero.
pub(super) struct AdjointRow {
    pub offset: Option<Register>,
    /// The factor on each number of the adjoint after the step.
    pub factors: Vec<Option<Register>>,
}

/// The compiled backward pass of one program.
pub(super) struct Code {
    /// The register of each node.
    pub registers: Vec<Register>,
    /// The total size of the registers, in words.
    pub words: usize,
    pub zero: Register,
    pub loads: Vec<Load>,
    /// The instructions for values that do not vary along the axis. They run once for each pack.
    pub once: Vec<Instruction>,
    /// What a reduction's cotangent adds to the adjoint after the last step.
    pub from_reduction: Vec<Option<Register>>,
    /// The instructions that compute the offsets and factors of `rows`.
    pub for_rows: Vec<Instruction>,
    pub rows: Vec<AdjointRow>,
    /// The registers that receive the adjoint after each step.
    pub adjoints: Vec<Register>,
    /// The instructions that compute the gradients, once the adjoints are known.
    pub for_gradients: Vec<Instruction>,
    pub gradients: Vec<InputGradient>,
}

impl Code {
    pub fn new(program: &Program, usage: &Usage) -> Self {
        let (
            Derivatives { sources, from_reduction, offsets, slopes, gradients },
            Tape { nodes, results: zero },
        ) = Derivatives::trace(program, usage);
        let varies = variation(&nodes, &sources);
        let adjoints = sources.iter().filter(|source| source.role == Role::AdjointAfter);
        let adjoints = adjoints.map(|source| source.symbol);
        let of_rows = offsets.iter().chain(slopes.iter().flatten()).chain(&from_reduction);
        let of_rows = of_rows.flatten().chain(&zero).copied();

        let mut operations: Vec<_> = nodes.iter().copied().map(Operation::Node).collect();
        let unfused =
            uses(&operations, of_rows.clone().chain(gradients.iter().map(|&(_, symbol)| symbol)));
        let absorb = |Symbol(node)| {
            FusedProduct::of(nodes[node]).filter(|_| unfused[node] == 1 && varies[node])
        };
        operations = nodes.iter().map(|&node| Operation::fused(node, absorb)).collect();
        let gradient = |&(number, symbol): &(usize, Symbol)| {
            let is_summed = usage.find(Role::Gradient, number) == Some(false);
            let product = absorb(symbol).filter(|_| is_summed);
            InputGradient {
                number,
                terms: product.map_or(GradientTerms::Stored(symbol), GradientTerms::Summed),
            }
        };
        let gradients: Vec<InputGradient> = gradients.iter().map(gradient).collect();

        let of_gradients = gradients.iter().flat_map(|gradient| match gradient.terms {
            GradientTerms::Stored(symbol) => [symbol; 2],
            GradientTerms::Summed(product) => product.factors,
        });
        let by_rows = uses(&operations, of_rows.clone());
        let by_all = uses(&operations, of_rows.chain(of_gradients).chain(adjoints.clone()));
        // Stage 0 holds the arguments. Stages 1 to 3 become `once`, `for_rows` and `for_gradients`.
        let mut stages: [Vec<usize>; 4] = Default::default();
        for node in (0..nodes.len()).filter(|&node| by_all[node] > 0) {
            let stage = match nodes[node] {
                Node::Argument(_) => 0,
                _ if !varies[node] => 1,
                _ if by_rows[node] > 0 => 2,
                _ => 3,
            };
            stages[stage].push(node);
        }

        let is_loaded = |source: &&Source| {
            by_all[source.symbol.0] > 0
                && !matches!(source.role, Role::Trajectory | Role::AdjointAfter)
        };
        let loaded: Vec<&Source> = sources.iter().filter(is_loaded).collect();
        let (registers, words) =
            allocate(&operations, &varies, offsets.len(), &stages.concat(), by_all);
        let register = |symbol: Symbol| registers[symbol.0];
        let instruction =
            |node: usize| Instruction { operation: operations[node], result: registers[node] };
        let [_, once, for_rows, for_gradients] =
            stages.map(|stage| stage.into_iter().map(instruction).collect());
        let load = |&Source { role, number, symbol, .. }| Load {
            role,
            number,
            register: register(symbol),
        };
        let row = |(number, offset): (usize, &Option<Symbol>)| AdjointRow {
            offset: offset.map(register),
            factors: slopes.iter().map(|next| next[number].map(register)).collect(),
        };
        Self {
            words,
            zero: register(zero[0]),
            loads: loaded.into_iter().map(load).collect(),
            once,
            from_reduction: from_reduction.iter().map(|symbol| symbol.map(register)).collect(),
            for_rows,
            rows: offsets.iter().enumerate().map(row).collect(),
            adjoints: adjoints.map(register).collect(),
            for_gradients,
            gradients,
            registers,
        }
    }
}

/// Whether each node varies along the axis.
fn variation(nodes: &[Node], sources: &[Source]) -> Vec<bool> {
    let mut varies: Vec<bool> = Vec::with_capacity(nodes.len());
    for node in nodes {
        let mut node_varies = matches!(*node, Node::Argument(index) if sources[index].varies);
        node.for_each_operand(|operand| node_varies |= varies[operand.0]);
        varies.push(node_varies);
    }
    varies
}
