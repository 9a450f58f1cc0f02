//! An operator as plain data: straight-line code for engines that cannot call generic Rust.

#![expect(missing_docs, reason = "nodes and functions are named after the methods of `Real`")]

use std::{array::from_fn, cell::RefCell};

use super::{Operator, Real, binary_ops, unary_op};

/// The position of a node in its tape. Tracing computes with these in place of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Argument(usize),
    /// The bits of an `f64`, which hash where the number does not.
    Constant(u64),
    Unary(Unary, Symbol),
    Binary(Binary, Symbol, Symbol),
    Compare(Comparison, Symbol, Symbol),
    And(Symbol, Symbol),
    Or(Symbol, Symbol),
    Not(Symbol),
    Select(Symbol, Symbol, Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Exp,
    Ln,
    Ln1p,
    Sqrt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    WithGradientOf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
}

/// One traced function. Each node refers only to earlier ones.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tape {
    pub nodes: Vec<Node>,
    pub results: Vec<Symbol>,
}

/// The functions of an operator. Each takes its arguments' numbers as one flat list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tapes {
    pub combine: Tape,
    pub step: Tape,
    pub output: Tape,
}

impl Tapes {
    pub(crate) fn trace<const E: usize, const S: usize, const O: usize>(
        operator: &impl Operator<E, S, O>,
    ) -> Self {
        Self {
            combine: Tape::trace(|| operator.combine(arguments(0), arguments(E))),
            step: Tape::trace(|| operator.step(arguments(0), arguments(S))),
            output: Tape::trace(|| operator.output(arguments(0))),
        }
    }
}

impl Tape {
    /// Records the function that `results` computes from [`argument`]s.
    pub fn trace<R: Into<Vec<Symbol>>>(results: impl FnOnce() -> R) -> Self {
        // An operator that panicked may have left nodes behind.
        RECORDING.take();
        let results = results().into();
        Self { nodes: RECORDING.take(), results }
    }
}

thread_local! {
    // `Real::constant` takes no context, so the tape being recorded has to be ambient.
    static RECORDING: RefCell<Vec<Node>> = RefCell::default();
}

fn record(node: Node) -> Symbol {
    RECORDING.with_borrow_mut(|nodes| {
        Symbol(nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
            nodes.push(node);
            nodes.len() - 1
        }))
    })
}

pub fn argument(index: usize) -> Symbol {
    record(Node::Argument(index))
}

fn arguments<const K: usize>(first: usize) -> [Symbol; K] {
    from_fn(|i| argument(first + i))
}

binary_ops!([] Symbol {
    Add::add(p, q) => record(Node::Binary(Binary::Add, p, q)),
    Sub::sub(p, q) => record(Node::Binary(Binary::Sub, p, q)),
    Mul::mul(p, q) => record(Node::Binary(Binary::Mul, p, q)),
    Div::div(p, q) => record(Node::Binary(Binary::Div, p, q)),
    BitAnd::bitand(p, q) => record(Node::And(p, q)),
    BitOr::bitor(p, q) => record(Node::Or(p, q)),
});
unary_op!([] Symbol { Neg::neg(p) => record(Node::Unary(Unary::Neg, p)) });
unary_op!([] Symbol { Not::not(p) => record(Node::Not(p)) });

impl Real for Symbol {
    type Mask = Self;

    fn constant(value: f64) -> Self {
        record(Node::Constant(value.to_bits()))
    }

    fn less(self, other: Self) -> Self {
        record(Node::Compare(Comparison::Less, self, other))
    }

    fn at_most(self, other: Self) -> Self {
        record(Node::Compare(Comparison::AtMost, self, other))
    }

    fn equals(self, other: Self) -> Self {
        record(Node::Compare(Comparison::Equal, self, other))
    }

    fn select(mask: Self, yes: Self, no: Self) -> Self {
        record(Node::Select(mask, yes, no))
    }

    fn exp(self) -> Self {
        record(Node::Unary(Unary::Exp, self))
    }

    fn ln(self) -> Self {
        record(Node::Unary(Unary::Ln, self))
    }

    fn ln_1p(self) -> Self {
        record(Node::Unary(Unary::Ln1p, self))
    }

    fn sqrt(self) -> Self {
        record(Node::Unary(Unary::Sqrt, self))
    }

    fn with_gradient_of(self, twin: Self) -> Self {
        record(Node::Binary(Binary::WithGradientOf, self, twin))
    }
}
