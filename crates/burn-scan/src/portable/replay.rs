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

/// Evaluates a tape on tensors. The results have the shape that the arguments broadcast to.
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
            Node::Unary(Unary::Abs, p) => abs(value(p)),
            Node::Unary(Unary::ExpM1, p) => exp_m1(value(p)),
            Node::Unary(Unary::Sin, p) => Dispatch::float_sin(value(p)),
            Node::Unary(Unary::Cos, p) => Dispatch::float_cos(value(p)),
            Node::Unary(Unary::Round, p) => Dispatch::float_round(value(p)),
            Node::Unary(Unary::Exp, p) => Dispatch::float_exp(value(p)),
            Node::Unary(Unary::Ln, p) => Dispatch::float_log(value(p)),
            Node::Unary(Unary::Ln1p, p) => Dispatch::float_log1p(value(p)),
            Node::Unary(Unary::Sqrt, p) => Dispatch::float_sqrt(value(p)),
            Node::Binary(Binary::Add, p, q) => value(p).plus(value(q)),
            Node::Binary(Binary::Sub, p, q) => Dispatch::float_sub(value(p), value(q)),
            Node::Binary(Binary::Mul, p, q) => value(p).times(value(q)),
            Node::Binary(Binary::Div, p, q) => Dispatch::float_div(value(p), value(q)),
            Node::Binary(Binary::StrongZeroProduct, p, q) => {
                let [p, q] = [p, q].map(value);
                let has_zero = Dispatch::bool_or(is_zero(&p), is_zero(&q));
                has_zero.select(p.constant(Number::Float(0.0)), p.times(q))
            }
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

fn is_zero(x: &Erased) -> Erased {
    Dispatch::float_equal_elem(x.clone(), 0.0.into(), x.bool_dtype())
}

/// The absolute value, with a slope of 1 at zero. Burn's own `abs` has a slope of 0 there.
fn abs(x: Erased) -> Erased {
    let is_negative = Dispatch::float_lower_elem(x.clone(), 0.0.into(), x.bool_dtype());
    is_negative.select(Dispatch::float_neg(x.clone()), x)
}

/// `e^x - 1`, which Burn has no op for. Near zero it is computed as `2t / (1 - t)` with
/// `t = tanh(x / 2)`, which does not cancel.
fn exp_m1(x: Erased) -> Erased {
    let number = |value| x.constant(Number::Float(value));
    let is_small = Dispatch::float_lower_elem(abs(x.clone()), 1.0.into(), x.bool_dtype());
    let t =
        Dispatch::float_tanh(is_small.clone().select(x.clone(), number(0.0)).times(number(0.5)));
    let near = Dispatch::float_div(t.clone().plus(t.clone()), Dispatch::float_sub(number(1.0), t));
    is_small.select(near, Dispatch::float_exp(x.clone()).plus(number(-1.0)))
}

/// Returns a tensor that equals `value` and has the gradient of `surrogate`.
fn with_gradient_of(value: Erased, surrogate: Erased) -> Erased {
    let value = Dispatch::float_detach(value);
    let zero = Dispatch::float_sub(surrogate.clone(), Dispatch::float_detach(surrogate.clone()));
    // `zero` is NaN where the surrogate is not finite. There the surrogate itself is returned if it
    // equals the value, and otherwise the value is returned with no gradient.
    let mask = value.bool_dtype();
    let [p, q] = [&value, &surrogate].map(|x| Dispatch::float_is_nan(x.clone(), mask));
    let is_equal = Dispatch::float_equal(surrogate.clone(), value.clone(), mask);
    let is_same = Dispatch::bool_or(is_equal, Dispatch::bool_and(p, q));
    is_zero(&zero).select(value.clone().plus(zero), is_same.select(surrogate, value))
}
