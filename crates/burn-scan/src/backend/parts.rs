//! Cutting an axis into parts, and joining them. Each is the other's gradient.
//!
//! On the host, Burn's strided slices make every later op slow, and the gradient of each slice is
//! as large as the whole tensor. So on the host all the parts are copied out together, under one
//! node of the graph.

use burn::backend::{Backend, Dispatch, TensorMetadata, backend_extension};

use super::Tensors;
use crate::{
    call::PartsCall,
    erased::{Erased, ErasedOps},
    kernels::uses_cpu_kernels,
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
pub(super) trait PartOps: Backend {
    fn cut(#[extension_type] whole: Tensors<Self>, call: PartsCall) -> Tensors<Self>;

    fn join(#[extension_type] parts: Tensors<Self>, call: PartsCall) -> Tensors<Self>;
}
