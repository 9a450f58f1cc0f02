//! The Burn backend extension, and which backends have it.

mod autodiff;
#[cfg(feature = "cube")]
mod cube;
#[cfg(any(feature = "cube", feature = "remote"))]
pub(crate) mod deferred;
pub(crate) mod direct;
mod extension;
#[cfg(feature = "flex")]
mod flex;
pub(crate) mod fused;
#[cfg(feature = "cube")]
mod fusion;
#[cfg(feature = "cpu")]
mod host;
#[cfg(feature = "ndarray")]
mod ndarray;
pub(crate) mod parts;
#[cfg(feature = "remote")]
pub(crate) mod remote;
mod tensors;

use burn::{
    backend::{DispatchTensor, DispatchTensorKind, TensorMetadata},
    tensor::DType,
};
pub(crate) use extension::{ScanGradients, ScanOps};
pub(crate) use tensors::{Tensors, converted};

use crate::{
    call::ScanCall,
    kernels::{any_in_graph, uses_cpu_kernels},
    tuning::Tuning,
};

/// Whether the CPU engine may combine the elements of this call.
pub(crate) fn cpu_may_regroup(call: &ScanCall) -> bool {
    #[cfg(feature = "cpu")]
    return host::may_regroup(call);
    #[cfg(not(feature = "cpu"))]
    false
}

/// Whether these operands go to [`ColumnOps`](fused::ColumnOps).
pub(crate) fn uses_column_kernels(operands: &[DispatchTensor]) -> bool {
    matches!(operands[0].dtype(), DType::F32 | DType::F64)
        && uses_cpu_kernels(&operands[0], Tuning::current())
        && !any_in_graph(operands)
}

/// Whether reshaping this tensor is known to need a copy.
pub(crate) fn is_strided(kind: &DispatchTensorKind) -> bool {
    #[allow(unreachable_patterns, reason = "other crates can enable more backends")]
    match kind {
        DispatchTensorKind::Autodiff(inner) => is_strided(inner),
        #[cfg(feature = "flex")]
        DispatchTensorKind::Flex(tensor) => host::is_strided(tensor),
        #[cfg(feature = "ndarray")]
        DispatchTensorKind::NdArray(tensor) => host::is_strided(tensor),
        _ => false,
    }
}
