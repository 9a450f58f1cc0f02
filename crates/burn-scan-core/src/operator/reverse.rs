//! Reverse-mode differentiation of a tape. The derivatives are recorded as nodes of the tape that
//! is currently being traced.
//!
//! One backward sweep gives the cotangents of all arguments for about twice the work of the
//! function, however many arguments there are.

use std::ops::Range;

use super::{
    Slope,
    tape::{Binary, Node, Symbol, Tape, record},
};

/// A tape that has been replayed into the current trace.
pub struct Linearised<'a> {
    tape: &'a Tape,
    /// For each node of `tape`, its symbol in the current trace.
    values: Vec<Symbol>,
}

impl Tape {
    /// Replays the tape into the current trace at these arguments. Any number of backward sweeps
    /// can then share those values.
    pub fn linearise(&self, arguments: &[Symbol]) -> Linearised<'_> {
        let mut values: Vec<Symbol> = Vec::with_capacity(self.nodes.len());
        for &node in &self.nodes {
            values.push(match node {
                Node::Argument(index) => arguments[index],
                Node::Binary(Binary::WithGradientOf, p, _) => values[p.0],
                _ => record(node.map(|operand| values[operand.0])),
            });
        }
        Linearised { tape: self, values }
    }
}

impl Linearised<'_> {
    /// The cotangents of a range of arguments, given those of the results.
    pub fn pull_back(&self, cotangents: &[Slope<Symbol>], by: Range<usize>) -> Vec<Slope<Symbol>> {
        let Tape { nodes, results } = self.tape;
        let (is_reached, value) = (self.reached_from(&by), |symbol: Symbol| self.values[symbol.0]);
        let mut sums = vec![Slope::Zero; nodes.len()];
        for (result, &cotangent) in results.iter().zip(cotangents) {
            sums[result.0] = sums[result.0].plus(cotangent);
        }

        let mut by_argument = vec![Slope::Zero; by.len()];
        for (index, &node) in nodes.iter().enumerate().rev() {
            let (g, y) = (sums[index], self.values[index]);
            if matches!(g, Slope::Zero) || !is_reached[index] {
                continue;
            }
            let mut send = |to: Symbol, term: &dyn Fn() -> Slope<Symbol>| {
                if is_reached[to.0] {
                    sums[to.0] = sums[to.0].plus(term());
                }
            };
            match node {
                Node::Argument(position) => by_argument[position - by.start] = g,
                Node::Unary(function, p) => send(p, &|| g.through(function, value(p), y)),
                Node::Binary(Binary::Add, p, q) => {
                    send(p, &|| g);
                    send(q, &|| g);
                }
                Node::Binary(Binary::Sub, p, q) => {
                    send(p, &|| g);
                    send(q, &|| g.negated());
                }
                Node::Binary(Binary::Mul | Binary::StrongZeroProduct, p, q) => {
                    send(p, &|| g.times(value(q)));
                    send(q, &|| g.times(value(p)));
                }
                Node::Binary(Binary::Div, p, q) => {
                    // One division serves both operands. The quotient is not reused, because often
                    // nothing else needs it to be computed.
                    let inverse = 1.0 / value(q);
                    send(p, &|| g.times(inverse));
                    send(q, &|| g.times(inverse).times(-(value(p) * inverse)));
                }
                Node::Binary(Binary::WithGradientOf, _, surrogate) => send(surrogate, &|| g),
                Node::Select(mask, p, q) => {
                    send(p, &|| Slope::select(value(mask), g, Slope::Zero));
                    send(q, &|| Slope::select(value(mask), Slope::Zero, g));
                }
                _ => unreachable!("constants and masks have no gradient"),
            }
        }
        by_argument
    }

    /// The derivatives of one result with respect to a range of arguments.
    pub fn slopes_of(&self, result: usize, by: Range<usize>) -> Vec<Slope<Symbol>> {
        let mut cotangents = vec![Slope::Zero; result];
        cotangents.push(Slope::One);
        self.pull_back(&cotangents, by)
    }

    /// Whether a gradient can flow from each node to one of these arguments.
    fn reached_from(&self, arguments: &Range<usize>) -> Vec<bool> {
        let mut is_reached: Vec<bool> = Vec::with_capacity(self.values.len());
        for &node in &self.tape.nodes {
            is_reached.push(match node {
                Node::Argument(position) => arguments.contains(&position),
                Node::Unary(_, p) | Node::Binary(Binary::WithGradientOf, _, p) => is_reached[p.0],
                Node::Binary(_, p, q) | Node::Select(_, p, q) => is_reached[p.0] || is_reached[q.0],
                _ => false,
            });
        }
        is_reached
    }
}
