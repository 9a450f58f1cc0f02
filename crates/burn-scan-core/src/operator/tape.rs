//! A function as plain data: straight-line code for engines that cannot call generic Rust.

#![expect(missing_docs, reason = "nodes and functions are named after the methods of `Real`")]

use std::{cell::RefCell, collections::HashMap};

use super::{Real, binary_ops, literal_ops, unary_op};

/// The position of a node in its tape. Tracing computes with these in place of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Argument(usize),
    /// A constant, stored as the bits of an `f64` because floats cannot be hashed.
    Constant(u64),
    Unary(Unary, Symbol),
    Binary(Binary, Symbol, Symbol),
    Compare(Comparison, Symbol, Symbol),
    And(Symbol, Symbol),
    Or(Symbol, Symbol),
    Not(Symbol),
    Select(Symbol, Symbol, Symbol),
}

impl Node {
    /// The same operation on other operands.
    pub fn map(self, mut replace: impl FnMut(Symbol) -> Symbol) -> Self {
        match self {
            Self::Argument(_) | Self::Constant(_) => self,
            Self::Unary(function, p) => Self::Unary(function, replace(p)),
            Self::Binary(function, p, q) => Self::Binary(function, replace(p), replace(q)),
            Self::Compare(comparison, p, q) => Self::Compare(comparison, replace(p), replace(q)),
            Self::And(p, q) => Self::And(replace(p), replace(q)),
            Self::Or(p, q) => Self::Or(replace(p), replace(q)),
            Self::Not(p) => Self::Not(replace(p)),
            Self::Select(mask, p, q) => Self::Select(replace(mask), replace(p), replace(q)),
        }
    }

    pub fn for_each_operand(self, mut visit: impl FnMut(Symbol)) {
        self.map(|operand| {
            visit(operand);
            operand
        });
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Abs,
    Exp,
    ExpM1,
    Ln,
    Ln1p,
    Sqrt,
    Sin,
    Cos,
    Round,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    StrongZeroProduct,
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

impl Tape {
    /// Records the function that `results` computes from [`argument`]s.
    pub fn trace<R: Into<Vec<Symbol>>>(results: impl FnOnce() -> R) -> Self {
        // An operator that panicked may have left nodes behind.
        RECORDING.with_borrow_mut(Recording::finish);
        let results = results().into();
        Self { nodes: RECORDING.with_borrow_mut(Recording::finish), results }
    }
}

#[derive(Default)]
struct Recording {
    nodes: Vec<Node>,
    /// Finds a node that was recorded before, so that nothing is computed twice.
    symbols: HashMap<Node, Symbol, foldhash::fast::FixedState>,
}

impl Recording {
    fn finish(&mut self) -> Vec<Node> {
        self.symbols.clear();
        self.nodes.split_off(0)
    }
}

thread_local! {
    // `Real::constant` takes no context, so the tape being recorded has to be thread-local.
    static RECORDING: RefCell<Recording> = RefCell::default();
}

pub(super) fn record(node: Node) -> Symbol {
    RECORDING.with_borrow_mut(|Recording { nodes, symbols }| {
        // Rewrite `p + (-q)` as `p - q`. Reverse mode leaves many negations, and the interpreter
        // would spend an instruction on each.
        let negated = |Symbol(index)| match nodes[index] {
            Node::Unary(Unary::Neg, operand) => Some(operand),
            _ => None,
        };
        let node = match node {
            Node::Binary(Binary::Add, p, q) => match (negated(p), negated(q)) {
                (_, Some(q)) => Node::Binary(Binary::Sub, p, q),
                (Some(p), _) => Node::Binary(Binary::Sub, q, p),
                _ => node,
            },
            _ => node,
        };
        *symbols.entry(node).or_insert_with(|| {
            nodes.push(node);
            Symbol(nodes.len() - 1)
        })
    })
}

pub fn argument(index: usize) -> Symbol {
    record(Node::Argument(index))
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
literal_ops!([] Symbol);

/// Implements each function of one number as a node.
macro_rules! recorded {
    ($($name:ident: $function:ident),*) => {$(
        fn $name(self) -> Self {
            record(Node::Unary(Unary::$function, self))
        }
    )*};
}

impl Real for Symbol {
    type Mask = Self;

    const HAS_GRADIENT: bool = true;

    recorded!(exp: Exp, exp_m1: ExpM1, ln: Ln, ln_1p: Ln1p, sqrt: Sqrt);
    recorded!(abs: Abs, sin: Sin, cos: Cos, round_ties_even: Round);

    fn constant(value: f64) -> Self {
        record(Node::Constant(value.to_bits()))
    }

    fn less(self, other: impl Into<Self>) -> Self {
        record(Node::Compare(Comparison::Less, self, other.into()))
    }

    fn at_most(self, other: impl Into<Self>) -> Self {
        record(Node::Compare(Comparison::AtMost, self, other.into()))
    }

    fn equals(self, other: impl Into<Self>) -> Self {
        record(Node::Compare(Comparison::Equal, self, other.into()))
    }

    fn select(mask: Self, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        record(Node::Select(mask, yes.into(), no.into()))
    }

    fn with_gradient_of(self, surrogate: Self) -> Self {
        record(Node::Binary(Binary::WithGradientOf, self, surrogate))
    }

    fn strong_zero_product(self, other: Self) -> Self {
        record(Node::Binary(Binary::StrongZeroProduct, self, other))
    }
}
