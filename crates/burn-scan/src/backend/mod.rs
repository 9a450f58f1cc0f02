//! The Burn backend extension, and which backends have it.

mod autodiff;
#[cfg(feature = "cube")]
mod cube;
#[cfg(any(feature = "cube", feature = "remote"))]
pub(crate) mod deferred;
pub(crate) mod direct;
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

use std::fmt::Debug;

use burn::{
    backend::{Backend, DispatchTensor, DispatchTensorKind, TensorMetadata, backend_extension},
    tensor::DType,
};
pub(crate) use tensors::{Tensors, converted};

use crate::{
    call::{MatrixScanCall, Operand, ScanCall, WindowCall},
    kernels::{any_in_graph, uses_cpu_kernels},
    tuning::Tuning,
};

/// The ops that have kernels. Everything else in the crate is made of these or of Burn's ops.
#[backend_extension(
    Flex: cfg(feature = "flex"),
    NdArray: cfg(feature = "ndarray"),
    Cube: cfg(feature = "cube"),
    Remote: cfg(feature = "remote"),
    Autodiff,
)]
pub(crate) trait ScanOps: Backend {
    fn scan(#[extension_type] operands: Tensors<Self>, call: ScanCall) -> Tensors<Self>;

    fn windowed_sum(#[extension_type] operands: Tensors<Self>, call: WindowCall) -> Tensors<Self>;

    fn matrix_scan(
        #[extension_type] operands: Tensors<Self>,
        call: MatrixScanCall,
    ) -> Tensors<Self>;
}

/// The backward kernels of [`ScanOps`]. Each returns a gradient for every operand that wants one.
pub(crate) trait ScanGradients: ScanOps {
    /// If not, the backward kernel writes a broadcast gradient faster than `expand` would.
    const EXPANDS_WITHOUT_COPYING: bool;

    /// What a forward scan leaves for its backward pass, besides its operands.
    type Checkpoints: Clone + Debug + Default + Send + 'static;

    fn scan_with_checkpoints(
        operands: Tensors<Self>,
        call: ScanCall,
    ) -> (Tensors<Self>, Self::Checkpoints) {
        (Self::scan(operands, call), Default::default())
    }

    /// Whether no element is NaN or +inf, if that can be seen without waiting for a device.
    fn is_known_below_infinity(_: &Self::FloatTensorPrimitive) -> bool {
        false
    }

    fn scan_backward(
        operands: Vec<Operand<Self::FloatTensorPrimitive>>,
        resets: Option<Self::BoolTensorPrimitive>,
        cotangents: Vec<Option<Self::FloatTensorPrimitive>>,
        checkpoints: Self::Checkpoints,
        call: &ScanCall,
    ) -> Vec<Option<Self::FloatTensorPrimitive>>;

    fn windowed_sum_backward(
        operands: Vec<Operand<Self::FloatTensorPrimitive>>,
        cotangent: Self::FloatTensorPrimitive,
        call: &WindowCall,
    ) -> Vec<Option<Self::FloatTensorPrimitive>>;

    /// The last operand is the checkpoints. Each other has the shape and dtype in which its gradient is
    /// returned. The output must have a cotangent.
    fn matrix_scan_backward(
        operands: Vec<Operand<Self::FloatTensorPrimitive>>,
        resets: Option<Self::BoolTensorPrimitive>,
        cotangents: Vec<Option<Self::FloatTensorPrimitive>>,
        call: &MatrixScanCall,
    ) -> Vec<Option<Self::FloatTensorPrimitive>>;
}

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
