//! Puts an op with any number of operands and results into Burn's graph, whose nodes have a fixed
//! number of parents and one output.

use std::{
    array::from_fn,
    fmt::Debug,
    sync::{Arc, Mutex},
};

use burn::backend::{
    Autodiff, Backend, BackendTensor, TensorMetadata,
    autodiff::{
        NodeId,
        checkpoint::{base::Checkpointer, strategy::CheckpointStrategy},
        grads::Gradients,
        ops::{Backward, Ops, OpsKind, unary},
    },
    tensor::FloatTensor,
};

use crate::{
    backend::{Operand, Tensors},
    call::List,
    operator::MAX_ARITY,
};

/// An op's backward pass.
pub(super) trait Rule<B: Backend>: Clone + Debug + Send + 'static {
    fn needs_operands(&self) -> bool;

    /// `operands` are the float ones. `cotangents` has an entry for every result.
    fn gradients(
        self,
        operands: List<Operand<FloatTensor<B>>>,
        cotangents: List<Option<FloatTensor<B>>>,
    ) -> List<Option<FloatTensor<B>>>;
}

/// Runs `forward` on the inner backend, and tracks its float results with `rule`.
pub(super) fn record<B: Backend, C: CheckpointStrategy>(
    operands: Tensors<Autodiff<B, C>>,
    rule: impl Rule<B>,
    forward: impl FnOnce(Tensors<B>) -> Tensors<B>,
) -> Tensors<Autodiff<B, C>> {
    match floats(&operands).count() {
        0 => results(forward(untracked(operands)), |_, _| unreachable!("no float operand")),
        1 => record_with::<B, C, _, 1>(operands, rule, forward),
        2 => record_with::<B, C, _, 2>(operands, rule, forward),
        3 => record_with::<B, C, _, 3>(operands, rule, forward),
        _ => record_with::<B, C, _, { 2 * MAX_ARITY }>(operands, rule, forward),
    }
}

fn record_with<B: Backend, C: CheckpointStrategy, R: Rule<B>, const PARENTS: usize>(
    operands: Tensors<Autodiff<B, C>>,
    rule: R,
    forward: impl FnOnce(Tensors<B>) -> Tensors<B>,
) -> Tensors<Autodiff<B, C>> {
    let parents = {
        // Spare parents repeat an operand, and get no gradient.
        let mut repeated = floats(&operands).cycle();
        from_fn(|_| repeated.next().expect("there is a float operand").node())
    };
    let mut node =
        Backward::<B, PARENTS>::prepare::<C>(Hub(rule.clone()), parents).compute_bound().stateful();
    let mut saved = List::new();
    if let OpsKind::Tracked(node) = &mut node {
        saved.extend(floats(&operands).map(|operand| Operand {
            tensor: rule.needs_operands().then(|| node.checkpoint(operand)),
            shape: operand.shape(),
            dtype: operand.dtype(),
            wants_gradient: operand.is_tracked(),
        }));
    }
    let values = forward(untracked(operands));
    let count = values.0.len();
    let finish = |output, parked| match node {
        OpsKind::Tracked(node) => node.finish(HubState { operands: saved, count, parked }, output),
        OpsKind::UnTracked(node) => node.finish(output),
    };

    let is_float = |value: &&BackendTensor<B>| matches!(value, BackendTensor::Float(_));
    if values.0.iter().filter(is_float).count() == 1 {
        let mut finish = Some(finish);
        return results(values, |_, value| finish.take().expect("there is one float")(value, None));
    }
    // Each result parks its cotangent. The hub is their parent, so it runs after all of them.
    let parked: Parked<B> = Arc::new(Mutex::new(smallvec::smallvec![None; count]));
    let token = B::float_zeros([1].into(), &values.0[0].device(), values.0[0].dtype().into());
    let hub = finish(token.clone(), Some(parked.clone()));
    results(values, |index, value| {
        match Backward::<B, 1>::prepare::<C>(Spoke, [hub.node()]).compute_bound().stateful() {
            OpsKind::Tracked(node) => node.finish((parked.clone(), index, token.clone()), value),
            OpsKind::UnTracked(node) => node.finish(value),
        }
    })
}

fn floats<B: Backend>(tensors: &Tensors<B>) -> impl Iterator<Item = &FloatTensor<B>> + Clone {
    tensors.0.iter().filter_map(|tensor| match tensor {
        BackendTensor::Float(tensor) => Some(tensor),
        _ => None,
    })
}

fn untracked<B: Backend, C: CheckpointStrategy>(tensors: Tensors<Autodiff<B, C>>) -> Tensors<B> {
    let inner = |tensor: BackendTensor<Autodiff<B, C>>| match tensor {
        BackendTensor::Float(tensor) => BackendTensor::Float(tensor.into_primitive()),
        BackendTensor::Bool(tensor) => BackendTensor::Bool(tensor),
        tensor => BackendTensor::Int(tensor.int()),
    };
    Tensors(tensors.0.into_iter().map(inner).collect())
}

fn results<B: Backend, C: CheckpointStrategy>(
    values: Tensors<B>,
    mut track: impl FnMut(usize, FloatTensor<B>) -> FloatTensor<Autodiff<B, C>>,
) -> Tensors<Autodiff<B, C>> {
    let outer = |(index, value): (usize, BackendTensor<B>)| match value {
        BackendTensor::Float(value) => BackendTensor::Float(track(index, value)),
        value => BackendTensor::Int(value.int()),
    };
    Tensors(values.0.into_iter().enumerate().map(outer).collect())
}

type Parked<B> = Arc<Mutex<List<Option<FloatTensor<B>>>>>;

/// The node that runs a rule.
#[derive(Debug)]
struct Hub<R>(R);

#[derive(Clone, Debug)]
struct HubState<B: Backend> {
    operands: List<Operand<NodeId>>,
    /// How many results there are.
    count: usize,
    /// Absent when the only float result, the first, is this node's own output.
    parked: Option<Parked<B>>,
}

impl<B: Backend, R: Rule<B>, const PARENTS: usize> Backward<B, PARENTS> for Hub<R> {
    type State = HubState<B>;

    fn backward(
        self,
        ops: Ops<HubState<B>, PARENTS>,
        grads: &mut Gradients,
        saved: &mut Checkpointer,
    ) {
        let own = grads.consume::<B>(&ops.node);
        let cotangents = match ops.state.parked {
            Some(parked) => std::mem::take(&mut *parked.lock().expect("spokes do not panic")),
            None => [Some(own)]
                .into_iter()
                .chain(std::iter::repeat(None))
                .take(ops.state.count)
                .collect(),
        };
        let restore = |Operand { tensor, shape, dtype, wants_gradient }| {
            let tensor = Option::map(tensor, |id| saved.retrieve_node_output(id));
            Operand { tensor, shape, dtype, wants_gradient }
        };
        let operands = ops.state.operands.into_iter().map(restore).collect();
        for (parent, gradient) in
            ops.parents.into_iter().zip(self.0.gradients(operands, cotangents))
        {
            if let (Some(parent), Some(gradient)) = (parent, gradient) {
                grads.register::<B>(parent.id, gradient);
            }
        }
    }
}

/// The node of one result among several.
#[derive(Debug)]
struct Spoke;

impl<B: Backend> Backward<B, 1> for Spoke {
    type State = (Parked<B>, usize, FloatTensor<B>);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (parked, index, token) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |cotangent| {
            parked.lock().expect("spokes do not panic")[index] = Some(cotangent);
            token
        });
    }
}
