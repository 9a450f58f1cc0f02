//! The Burn backend extension, and which backends have it.

mod autodiff;
#[cfg(feature = "flex")]
mod flex;
#[cfg(feature = "ndarray")]
mod ndarray;
mod tensors;

use burn::{
    backend::{Backend, DispatchTensor, DispatchTensorKind, backend_extension},
    tensor::{DType, Shape},
};
pub(crate) use tensors::Tensors;

use crate::{
    call::{List, ScanCall, WindowCall},
    tuning::{Engine, Tuning},
};

/// The ops that have kernels. Everything else in the crate is made of these or of Burn's ops.
#[backend_extension(Flex: cfg(feature = "flex"), NdArray: cfg(feature = "ndarray"), Autodiff)]
pub(crate) trait ScanOps: Backend {
    fn scan(#[extension_type] operands: Tensors<Self>, call: ScanCall) -> Tensors<Self>;

    fn windowed_sum(#[extension_type] operands: Tensors<Self>, call: WindowCall) -> Tensors<Self>;
}

/// The backward kernels of [`ScanOps`]. Each returns a gradient for every operand that wants one.
trait ScanGradients: ScanOps {
    fn scan_backward(
        operands: List<Operand<Self::FloatTensorPrimitive>>,
        resets: Option<Self::BoolTensorPrimitive>,
        cotangents: List<Option<Self::FloatTensorPrimitive>>,
        call: &ScanCall,
    ) -> List<Option<Self::FloatTensorPrimitive>>;

    fn windowed_sum_backward(
        operands: List<Operand<Self::FloatTensorPrimitive>>,
        cotangent: Self::FloatTensorPrimitive,
        call: &WindowCall,
    ) -> List<Option<Self::FloatTensorPrimitive>>;
}

/// A float operand, as the backward pass sees it.
#[derive(Clone, Debug)]
pub(crate) struct Operand<T> {
    /// Absent if the gradient does not depend on it.
    pub tensor: Option<T>,
    pub shape: Shape,
    pub dtype: DType,
    pub wants_gradient: bool,
}

/// Implements both traits with the CPU engine, for a backend with one type of host tensor.
#[cfg(any(feature = "flex", feature = "ndarray"))]
macro_rules! use_cpu_engine {
    ($backend:ty, $tensor:ty) => {
        const _: () = {
            use $crate::{
                backend::{Operand, ScanGradients, ScanOps, Tensors},
                call::{List, ScanCall, WindowCall},
                cpu,
            };

            impl ScanOps for $backend {
                fn scan(operands: Tensors<Self>, call: ScanCall) -> Tensors<Self> {
                    Tensors::from_host(cpu::scan::forward(operands.into_host(), &call))
                }

                fn windowed_sum(operands: Tensors<Self>, call: WindowCall) -> Tensors<Self> {
                    Tensors::from_host([cpu::windowed::forward(&operands.into_host(), &call)])
                }
            }

            impl ScanGradients for $backend {
                fn scan_backward(
                    operands: List<Operand<$tensor>>,
                    resets: Option<$tensor>,
                    cotangents: List<Option<$tensor>>,
                    call: &ScanCall,
                ) -> List<Option<$tensor>> {
                    cpu::scan::backward(&operands, resets, cotangents, call)
                }

                fn windowed_sum_backward(
                    operands: List<Operand<$tensor>>,
                    cotangent: $tensor,
                    call: &WindowCall,
                ) -> List<Option<$tensor>> {
                    cpu::windowed::backward(&operands, &cotangent, call)
                }
            }
        };
    };
}
#[cfg(any(feature = "flex", feature = "ndarray"))]
use use_cpu_engine;

/// Whether an op on this tensor goes to [`ScanOps`], and not to the portable engine.
pub(crate) fn uses_kernels(tensor: &DispatchTensor, tuning: Tuning) -> bool {
    fn has_kernels(kind: &DispatchTensorKind) -> bool {
        #[allow(unreachable_patterns, reason = "other crates can enable more backends")]
        match kind {
            DispatchTensorKind::Autodiff(inner) => has_kernels(inner),
            #[cfg(feature = "flex")]
            DispatchTensorKind::Flex(_) => true,
            #[cfg(feature = "ndarray")]
            DispatchTensorKind::NdArray(_) => true,
            _ => false,
        }
    }
    tuning.engine == Engine::Auto && has_kernels(&tensor.kind)
}

/// Whether reshaping this tensor is known to need a copy.
pub(crate) fn is_strided(kind: &DispatchTensorKind) -> bool {
    #[allow(unreachable_patterns, reason = "other crates can enable more backends")]
    match kind {
        DispatchTensorKind::Autodiff(inner) => is_strided(inner),
        #[cfg(feature = "flex")]
        DispatchTensorKind::Flex(tensor) => tensors::is_strided(tensor),
        #[cfg(feature = "ndarray")]
        DispatchTensorKind::NdArray(tensor) => tensors::is_strided(tensor),
        _ => false,
    }
}
