//! Puts an op with any number of operands and results into Burn's graph.
//!
//! A node of that graph has a fixed number of parents and one output. So an op's parents are padded
//! to one of a few fixed counts, and an op with several results gets several nodes. Each result has
//! a [`ResultNode`], which only stores its cotangent. Their common parent is an [`OpNode`], which
//! then runs the backward rule on all the cotangents at once.

use std::{
    array::from_fn,
    cell::LazyCell,
    fmt::Debug,
    marker::PhantomData,
    sync::{Arc, Mutex},
};

use burn::{
    backend::{
        Autodiff, Backend, TensorMetadata,
        autodiff::{
            NodeId,
            checkpoint::{base::Checkpointer, strategy::CheckpointStrategy},
            grads::Gradients,
            ops::{Backward, Ops, OpsKind, unary},
        },
        tensor::FloatTensor,
    },
    tensor::Shape,
};
use burn_scan_core::operator::{MOST_INPUTS, MOST_STATES};

use crate::{
    backend::{Tensors, converted},
    call::Operand,
};

/// An op's backward pass.
pub(crate) trait BackwardRule<B: Backend>: Clone + Debug + Send + 'static {
    /// Returns the gradient of each operand that wants one. `operands` has only the float operands,
    /// and `cotangents` has an entry for every float result.
    fn gradients(
        self,
        operands: Vec<Operand<FloatTensor<B>>>,
        cotangents: Vec<Option<FloatTensor<B>>>,
    ) -> Vec<Option<FloatTensor<B>>>;
}

/// Runs `forward` on the inner backend, and tracks its float results with the rule that it returns.
pub(crate) fn record<B: Backend, C: CheckpointStrategy, R: BackwardRule<B>>(
    operands: Tensors<Autodiff<B, C>>,
    keep_operands: bool,
    forward: impl FnOnce(Tensors<B>) -> (Tensors<B>, R),
) -> Tensors<Autodiff<B, C>> {
    match operands.floats.len() {
        0 => with_floats(forward(untracked(operands)).0, |_| Vec::new()),
        1 => record_with::<B, C, R, 1>(operands, keep_operands, forward),
        2 => record_with::<B, C, R, 2>(operands, keep_operands, forward),
        3 => record_with::<B, C, R, 3>(operands, keep_operands, forward),
        4..=8 => record_with::<B, C, R, 8>(operands, keep_operands, forward),
        _ => {
            record_with::<B, C, R, { MOST_INPUTS + MOST_STATES }>(operands, keep_operands, forward)
        }
    }
}

fn record_with<B: Backend, C: CheckpointStrategy, R: BackwardRule<B>, const PARENTS: usize>(
    operands: Tensors<Autodiff<B, C>>,
    keep_operands: bool,
    forward: impl FnOnce(Tensors<B>) -> (Tensors<B>, R),
) -> Tensors<Autodiff<B, C>> {
    // Distributed training waits for one gradient from each use of a parameter. So the parents are
    // padded with an untracked tensor, and never by repeating an operand.
    let spare = LazyCell::new(|| {
        FloatTensor::<Autodiff<B, C>>::new(operands.floats[0].primitive().clone())
    });
    let parents = from_fn(|index| operands.floats.get(index).unwrap_or_else(|| &spare).node());
    drop(spare);
    let mut node = Backward::<B, PARENTS>::prepare::<C>(OpNode::<R>(PhantomData), parents)
        .compute_bound()
        .stateful();
    let mut saved = Vec::new();
    if let OpsKind::Tracked(node) = &mut node {
        saved.extend(operands.floats.iter().map(|operand| Operand {
            tensor: keep_operands.then(|| node.checkpoint(operand)),
            shape: operand.shape(),
            dtype: operand.dtype(),
            wants_gradient: operand.is_tracked(),
        }));
    }
    let (values, rule) = forward(untracked(operands));
    let finish = |output: FloatTensor<B>, slots| match node {
        OpsKind::Tracked(node) => {
            node.finish(OpNodeState { rule, operands: saved, shape: output.shape(), slots }, output)
        }
        OpsKind::UnTracked(node) => node.finish(output),
    };

    with_floats(values, |mut values| {
        if values.len() == 1 {
            return vec![finish(values.remove(0), None)];
        }
        // Each result's node stores its cotangent in a slot. The op's node is their parent, so Burn
        // runs it after all of them.
        let slots: CotangentSlots<B> = Arc::new(Mutex::new(vec![None; values.len()]));
        let placeholder = B::float_zeros([1].into(), &values[0].device(), values[0].dtype().into());
        let op_node = finish(placeholder.clone(), Some(slots.clone()));
        let result_node =
            |(index, value): (usize, FloatTensor<B>)| match Backward::<B, 1>::prepare::<C>(
                ResultNode,
                [op_node.node()],
            )
            .compute_bound()
            .stateful()
            {
                OpsKind::Tracked(node) => {
                    node.finish((slots.clone(), index, value.shape(), placeholder.clone()), value)
                }
                OpsKind::UnTracked(node) => node.finish(value),
            };
        values.into_iter().enumerate().map(result_node).collect()
    })
}

fn untracked<B: Backend, C: CheckpointStrategy>(tensors: Tensors<Autodiff<B, C>>) -> Tensors<B> {
    let Tensors { floats, integers, mask } = tensors;
    Tensors { floats: converted(floats, |tensor| tensor.into_primitive()), integers, mask }
}

fn with_floats<B: Backend, C: CheckpointStrategy>(
    Tensors { floats, integers, mask }: Tensors<B>,
    track: impl FnOnce(Vec<FloatTensor<B>>) -> Vec<FloatTensor<Autodiff<B, C>>>,
) -> Tensors<Autodiff<B, C>> {
    Tensors { floats: track(floats), integers, mask }
}

/// The cotangent of each result. It stays `None` for a result that the loss does not depend on.
type CotangentSlots<B> = Arc<Mutex<Vec<Option<FloatTensor<B>>>>>;

/// The node that runs an op's backward rule.
#[derive(Debug)]
struct OpNode<R>(PhantomData<R>);

#[derive(Clone, Debug)]
struct OpNodeState<B: Backend, R> {
    rule: R,
    operands: Vec<Operand<NodeId>>,
    /// The shape of this node's own output.
    shape: Shape,
    /// This is `None` if the op has only one float result, which is then this node's own output.
    slots: Option<CotangentSlots<B>>,
}

impl<B: Backend, R: BackwardRule<B>, const PARENTS: usize> Backward<B, PARENTS> for OpNode<R> {
    type State = OpNodeState<B, R>;

    fn backward(
        self,
        ops: Ops<Self::State, PARENTS>,
        grads: &mut Gradients,
        saved: &mut Checkpointer,
    ) {
        let cotangent = grads.consume::<B>(&ops.node);
        let cotangents = match ops.state.slots {
            Some(slots) => {
                std::mem::take(&mut *slots.lock().expect("nothing panics under this lock"))
            }
            None => vec![Some(summed_to::<B>(cotangent, &ops.state.shape))],
        };
        let restore = |operand: Operand<NodeId>| operand.map(|id| saved.retrieve_node_output(id));
        let operands = ops.state.operands.into_iter().map(restore).collect();
        let mut gradients = ops.state.rule.gradients(operands, cotangents).into_iter();
        for parent in ops.parents {
            let gradient = gradients.next().flatten();
            if let Some(parent) = parent {
                grads.register::<B>(parent.id, gradient.expect("each tracked parent has one"));
            }
        }
    }
}

/// The node of one result among several.
#[derive(Debug)]
struct ResultNode;

impl<B: Backend> Backward<B, 1> for ResultNode {
    type State = (CotangentSlots<B>, usize, Shape, FloatTensor<B>);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (slots, index, shape, placeholder) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |cotangent| {
            let cotangent = summed_to::<B>(cotangent, &shape);
            slots.lock().expect("nothing panics under this lock")[index] = Some(cotangent);
            placeholder
        });
    }
}

/// Sums a cotangent down to the shape of its result, which is the shape that every backward kernel
/// expects.
///
/// Some of Burn's ops, such as `mask_fill`, broadcast their input and then hand back a cotangent
/// of the broadcast shape. A kernel would read only part of it, or past the end of a smaller one.
fn summed_to<B: Backend>(mut cotangent: FloatTensor<B>, shape: &Shape) -> FloatTensor<B> {
    let found = cotangent.shape();
    let is_broadcast = found.num_dims() == shape.num_dims()
        && shape.iter().zip(found.iter()).all(|(&size, &found)| size == found || size == 1);
    assert!(
        is_broadcast,
        "a scan's result has shape {:?}, but the op after it gave it a cotangent of shape {:?}",
        &shape[..],
        &found[..],
    );
    for axis in (0..shape.num_dims()).filter(|&axis| found[axis] != shape[axis]) {
        cotangent = B::float_sum_dim(cotangent, axis);
    }
    cotangent
}
