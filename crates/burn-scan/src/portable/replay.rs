//! Replays an operator's tape on tensors.

use burn::backend::{
    Dispatch, TensorMetadata,
    ops::{BoolTensorOps, FloatTensorOps, IntTensorOps},
};
use burn_scan_core::{
    Number,
    operator::tape::{Binary, Comparison, Node, Symbol, Tape, Unary},
};

use crate::{
    dtype::stored_as,
    erased::{Erased, ErasedOps, by_kind},
    shape::broadcast,
};

/// The results have the shape that the arguments broadcast to.
pub(super) fn replay(tape: &Tape, arguments: &[Erased]) -> Vec<Erased> {
    let like = &arguments[0];
    let (dtype, mask) = (like.dtype(), like.bool_dtype());
    let mut values: Vec<Erased> = Vec::with_capacity(tape.nodes.len());
    for &node in &tape.nodes {
        let value = |Symbol(index)| Erased::clone(&values[index]);
        values.push(match node {
            Node::Argument(index) => arguments[index].clone(),
            Node::Constant(bits) => {
                like.constant(Number::of(f64::from_bits(bits), stored_as(dtype)))
            }
            Node::Unary(Unary::Neg, p) => Dispatch::float_neg(value(p)),
            Node::Unary(Unary::Exp, p) => Dispatch::float_exp(value(p)),
            Node::Unary(Unary::Ln, p) => Dispatch::float_log(value(p)),
            Node::Unary(Unary::Ln1p, p) => Dispatch::float_log1p(value(p)),
            Node::Unary(Unary::Sqrt, p) => Dispatch::float_sqrt(value(p)),
            Node::Binary(Binary::Add, p, q) => value(p).plus(value(q)),
            Node::Binary(Binary::Sub, p, q) => Dispatch::float_sub(value(p), value(q)),
            Node::Binary(Binary::Mul, p, q) => value(p).times(value(q)),
            Node::Binary(Binary::Div, p, q) => Dispatch::float_div(value(p), value(q)),
            Node::Binary(Binary::WithGradientOf, p, q) => with_gradient_of(value(p), value(q)),
            Node::Compare(Comparison::Less, p, q) => {
                by_kind!(dtype, float_lower | int_lower: (value(p), value(q), mask))
            }
            Node::Compare(Comparison::AtMost, p, q) => {
                by_kind!(dtype, float_lower_equal | int_lower_equal: (value(p), value(q), mask))
            }
            Node::Compare(Comparison::Equal, p, q) => {
                by_kind!(dtype, float_equal | int_equal: (value(p), value(q), mask))
            }
            Node::And(p, q) => Dispatch::bool_and(value(p), value(q)),
            Node::Or(p, q) => Dispatch::bool_or(value(p), value(q)),
            Node::Not(p) => Dispatch::bool_not(value(p)),
            Node::Select(mask, yes, no) => value(mask).select(value(yes), value(no)),
        });
    }
    let shape = broadcast(arguments.iter().map(Erased::shape)).expect("operands were validated");
    tape.results.iter().map(|&Symbol(index)| values[index].clone().expand(&shape)).collect()
}

fn with_gradient_of(value: Erased, twin: Erased) -> Erased {
    let mask = twin.bool_dtype();
    let zero = Dispatch::float_sub(twin.clone(), Dispatch::float_detach(twin.clone()));
    // That is NaN where the twin is infinite, and there the twin has no rounding to remove.
    let finite = Dispatch::float_equal_elem(zero.clone(), 0.0.into(), mask);
    finite.select(Dispatch::float_detach(value).plus(zero), twin)
}
