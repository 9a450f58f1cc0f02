//! Writes a tape into a kernel.

use burn::tensor::DType;
use burn_scan_core::{
    Number,
    operator::tape::{Binary, Comparison, Node, Symbol, Tape, Unary},
};
use cubecl::ir::dialect::math::{CosOp, LogOp, SinOp, SqrtOp};

use super::{
    math,
    scope::{Language, language},
    value::{IntoValue, Kind, Value, emit},
};
use crate::dtype::stored_as;

pub struct Evaluator {
    /// The first arguments of every tape.
    pub parameters: Vec<Value>,
    /// The dtype of the tensors. If it is an integer, its extreme values stand in for the
    /// infinities.
    pub values: DType,
}

impl Evaluator {
    /// Emits the tape and returns its results. It computes in the kind of the first argument.
    pub fn call(&self, tape: &Tape, arguments: &[&[Value]]) -> Vec<Value> {
        let kind = arguments[0][0].kind;
        let mut call = Evaluation {
            evaluator: self,
            tape,
            kind,
            arguments: [&self.parameters, &arguments.concat()[..]].concat(),
            written: vec![None; tape.nodes.len()],
        };
        tape.results.iter().map(|&result| call.value(result)).collect()
    }

    pub fn constant(&self, value: f64, kind: Kind) -> Value {
        match Number::of(value, stored_as(self.values)) {
            Number::Float(value) => value.of_kind(kind),
            Number::Int(bits) => Value::literal(bits, kind),
        }
    }

    fn unary(&self, function: Unary, x: Value) -> Value {
        match function {
            Unary::Neg => -x,
            Unary::Abs => x.abs(),
            Unary::Round => math::round(x),
            Unary::Sqrt => emit(x.kind, |ctx| SqrtOp::new(ctx, x.id)),
            Unary::Ln if language() == Language::Native => {
                emit(x.kind, |ctx| LogOp::new(ctx, x.id))
            }
            Unary::Sin if language() == Language::Native => {
                emit(x.kind, |ctx| SinOp::new(ctx, x.id))
            }
            Unary::Cos if language() == Language::Native => {
                emit(x.kind, |ctx| CosOp::new(ctx, x.id))
            }
            Unary::Sin => math::sine(x, 0.0),
            Unary::Cos => math::sine(x, 1.0),
            Unary::ExpM1 => math::exp_m1(x, x.exp()),
            Unary::Exp => x.exp(),
            Unary::Ln => math::ln(x),
            // CubeCL may lower its own `ln_1p` to `ln(1 + x)`, which loses the digits of a small
            // `x`.
            Unary::Ln1p => math::ln_1p(x),
        }
    }
}

/// One evaluation of a tape. It emits each node when the node is first needed, so nodes that no
/// result depends on cost nothing.
struct Evaluation<'a> {
    evaluator: &'a Evaluator,
    tape: &'a Tape,
    kind: Kind,
    arguments: Vec<Value>,
    written: Vec<Option<Value>>,
}

impl Evaluation<'_> {
    fn value(&mut self, Symbol(index): Symbol) -> Value {
        if let Some(value) = self.written[index] {
            return value;
        }
        let value = match self.tape.nodes[index] {
            Node::Argument(position) => self.arguments[position].cast(self.kind),
            Node::Constant(bits) => self.evaluator.constant(f64::from_bits(bits), self.kind),
            Node::Unary(function, p) => self.evaluator.unary(function, self.value(p)),
            Node::Binary(Binary::Add, p, q) => self.value(p) + self.value(q),
            Node::Binary(Binary::Sub, p, q) => self.value(p) - self.value(q),
            Node::Binary(Binary::Mul, p, q) => self.value(p) * self.value(q),
            // Shader compilers may take division by a literal zero to be undefined.
            Node::Binary(Binary::Div, p, q) if self.tape.nodes[q.0] == Node::Constant(0) => {
                self.value(p) * f64::INFINITY
            }
            Node::Binary(Binary::Div, p, q) => self.value(p) / self.value(q),
            Node::Binary(Binary::StrongZeroProduct, p, q) => {
                let (p, q) = (self.value(p), self.value(q));
                (!(p.equals(0.0) | q.equals(0.0))).select(p * q, 0.0)
            }
            Node::Binary(Binary::WithGradientOf, p, _) => self.value(p),
            Node::Compare(Comparison::Equal, p, q) if p == q => !self.value(p).is_nan(),
            Node::Compare(Comparison::Equal, p, q) => self.value(p).equals(self.value(q)),
            Node::Compare(Comparison::Less, p, q) => self.value(p).less(self.value(q)),
            Node::Compare(Comparison::AtMost, p, q) => self.value(p).at_most(self.value(q)),
            Node::And(p, q) => self.value(p) & self.value(q),
            Node::Or(p, q) => self.value(p) | self.value(q),
            Node::Not(p) => !self.value(p),
            Node::Select(mask, yes, no) => self.value(mask).select(self.value(yes), self.value(no)),
        };
        *self.written[index].insert(value)
    }
}
