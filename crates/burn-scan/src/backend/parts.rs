//! Cutting an axis into parts, and joining them. Each is the other's gradient.
//!
//! On the host, Burn's strided slices make every later op slow, and each one's gradient has the
//! size of the whole. So there the parts are copied out together, under one node of the graph.

use burn::backend::{
    Autodiff, Backend, Dispatch, TensorMetadata,
    autodiff::checkpoint::strategy::CheckpointStrategy, backend_extension, tensor::FloatTensor,
};

use super::{
    Host, Operand, Tensors,
    autodiff::{Rule, record},
    converted, uses_cpu_kernels,
};
use crate::{
    call::PartsCall,
    cpu,
    erased::{Erased, ErasedOps},
    tuning::Tuning,
};

/// Whether [`cut`] takes one pass, forwards and backwards, however many parts there are.
pub(crate) fn cuts_at_once(tensor: &Erased) -> bool {
    tensor.dtype().is_float() && uses_cpu_kernels(tensor, Tuning::current())
}

pub(crate) fn cut(whole: Erased, call: PartsCall) -> Vec<Erased> {
    if cuts_at_once(&whole) {
        return Dispatch::cut(Tensors::of_floats(vec![whole]), call).floats;
    }
    call.parts.iter().map(|&part| whole.clone().part(call.axis, part)).collect()
}

/// The parts must cover the axis. `like` has the shape and the dtype of the result.
pub(crate) fn join(like: Erased, tensors: Vec<Erased>, call: PartsCall) -> Erased {
    if cuts_at_once(&like) {
        return Dispatch::join(Tensors::of_floats(tensors), call).floats.remove(0);
    }
    let parts = tensors.into_iter().zip(&*call.parts);
    parts.fold(like, |whole, (tensor, &part)| whole.with_part(call.axis, part, tensor))
}

#[backend_extension(Flex: cfg(feature = "flex"), NdArray: cfg(feature = "ndarray"), Autodiff)]
trait PartOps: Backend {
    fn cut(#[extension_type] whole: Tensors<Self>, call: PartsCall) -> Tensors<Self>;

    fn join(#[extension_type] parts: Tensors<Self>, call: PartsCall) -> Tensors<Self>;
}

impl<B: Host> PartOps for B {
    fn cut(whole: Tensors<Self>, call: PartsCall) -> Tensors<Self> {
        Tensors::of_floats(cpu::parts::cut(&whole.floats[0], &call))
    }

    fn join(parts: Tensors<Self>, call: PartsCall) -> Tensors<Self> {
        Tensors::of_floats(vec![cpu::parts::join(&converted(parts.floats, Some), &call)])
    }
}

impl<B: Host, C: CheckpointStrategy> PartOps for Autodiff<B, C> {
    fn cut(whole: Tensors<Self>, call: PartsCall) -> Tensors<Self> {
        record(whole, false, |whole| (B::cut(whole, call.clone()), Gradient::OfCut(call)))
    }

    fn join(parts: Tensors<Self>, call: PartsCall) -> Tensors<Self> {
        record(parts, false, |parts| (B::join(parts, call.clone()), Gradient::OfJoin(call)))
    }
}

#[derive(Clone, Debug)]
enum Gradient {
    OfCut(PartsCall),
    OfJoin(PartsCall),
}

impl<B: Host> Rule<B> for Gradient {
    fn gradients(
        self,
        _: Vec<Operand<FloatTensor<B>>>,
        cotangents: Vec<Option<FloatTensor<B>>>,
    ) -> Vec<Option<FloatTensor<B>>> {
        match self {
            Self::OfCut(call) => vec![Some(cpu::parts::join(&cotangents, &call))],
            Self::OfJoin(call) => {
                let whole = cotangents[0].as_ref().expect("a lone result has its cotangent");
                converted(cpu::parts::cut(whole, &call), Some)
            }
        }
    }
}
