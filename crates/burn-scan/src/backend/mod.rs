//! Connects the engines to Burn's backends.
//!
//! An op holds tensors whose backend is known only at run time, but each engine needs one backend's
//! own tensors. Burn bridges that gap with a *backend extension*: a trait that each backend
//! implements, and that Burn's `Dispatch` forwards to the right one.
//!
//! | Files | Job |
//! |---|---|
//! | `extension`, `fused`, `parts` | Declare the extension traits. |
//! | `tensors` | Passes lists of tensors through those traits. |
//! | `host`, `flex`, `ndarray` | Implement them with the CPU engine. |
//! | `cube` | Implements the scans with the GPU engine. |
//! | `deferred`, `fusion`, `remote` | Queue an op, or send it to a server. |
//! | `autodiff` | Records an op in Burn's graph. |
//! | `direct` | Skips all of this for small scans on Flex. |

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

/// Whether the CPU kernels of [`ColumnOps`](fused::ColumnOps) can take these operands.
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
