//! Keeps every operand in the graph, as a kernel's node does.

use burn::backend::{Dispatch, TensorMetadata, ops::FloatTensorOps};
use burn_scan_core::Number;

use crate::erased::{Erased, ErasedOps};

/// Returns a single zero that depends on each of these tensors in the graph. Adding it to a result
/// gives each of them a gradient, even if that gradient is zero. It has the rank of the first
/// tensor.
pub(super) fn link_to<'a>(tensors: impl Iterator<Item = &'a Erased>) -> Erased {
    let mut tensors = tensors.peekable();
    let zero = tensors.peek().expect("an op has an operand").constant(Number::Float(0.0));
    let always = Dispatch::float_equal_elem(zero.clone(), 0.0.into(), zero.bool_dtype());
    let total = |tensor: &Erased| Dispatch::float_sum(tensor.clone()).reshape(zero.shape());
    let total = tensors.map(total).reduce(Erased::plus).expect("there is a first");
    always.select(zero, total)
}
