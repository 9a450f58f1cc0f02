//! The Burn backend extension, and which backends have it.

mod autodiff;
#[cfg(feature = "cube")]
mod cube;
#[cfg(feature = "flex")]
mod flex;
pub(crate) mod fused;
#[cfg(feature = "cube")]
mod fusion;
#[cfg(feature = "ndarray")]
mod ndarray;
pub(crate) mod parts;
mod tensors;

use burn::{
    backend::{
        Backend, BackendTensor, BackendTypes, DispatchTensor, DispatchTensorKind, TensorMetadata,
        backend_extension,
    },
    tensor::{DType, Shape, TensorData},
};
pub(crate) use tensors::{Tensors, converted};

use crate::{
    call::{ScanCall, WindowCall},
    cpu::HostTensor,
    tuning::{Engine, Tuning},
};

/// The ops that have kernels. Everything else in the crate is made of these or of Burn's ops.
#[backend_extension(
    Flex: cfg(feature = "flex"),
    NdArray: cfg(feature = "ndarray"),
    Cube: cfg(feature = "cube"),
    Autodiff,
)]
pub(crate) trait ScanOps: Backend {
    fn scan(#[extension_type] operands: Tensors<Self>, call: ScanCall) -> Tensors<Self>;

    fn windowed_sum(#[extension_type] operands: Tensors<Self>, call: WindowCall) -> Tensors<Self>;
}

/// The backward kernels of [`ScanOps`]. Each returns a gradient for every operand that wants one.
trait ScanGradients: ScanOps {
    /// If not, the backward kernel writes a broadcast gradient faster than `expand` would.
    const EXPANDS_WITHOUT_COPYING: bool;

    fn scan_backward(
        operands: Vec<Operand<Self::FloatTensorPrimitive>>,
        resets: Option<Self::BoolTensorPrimitive>,
        cotangents: Vec<Option<Self::FloatTensorPrimitive>>,
        call: &ScanCall,
    ) -> Vec<Option<Self::FloatTensorPrimitive>>;

    fn windowed_sum_backward(
        operands: Vec<Operand<Self::FloatTensorPrimitive>>,
        cotangent: Self::FloatTensorPrimitive,
        call: &WindowCall,
    ) -> Vec<Option<Self::FloatTensorPrimitive>>;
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

impl<T> Operand<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Operand<U> {
        let Self { tensor, shape, dtype, wants_gradient } = self;
        Operand { tensor: tensor.map(convert), shape, dtype, wants_gradient }
    }
}

impl<T: HostTensor> Operand<T> {
    /// Its gradient, if it wants one, from sums in row-major order.
    pub fn gradient(&self, sums: Vec<f64>) -> Option<T> {
        let data = || TensorData::new(sums, self.shape.clone()).convert_dtype(self.dtype);
        self.wants_gradient.then(|| T::from_data(data()))
    }
}

/// A backend whose tensors the CPU engine can read.
trait Host:
    Backend<
        FloatTensorPrimitive: HostTensor,
        BoolTensorPrimitive = <Self as BackendTypes>::FloatTensorPrimitive,
    >
{
}

/// Implements both traits with the CPU engine, for a backend with one type of host tensor.
#[cfg(any(feature = "flex", feature = "ndarray"))]
macro_rules! use_cpu_engine {
    ($backend:ty, $tensor:ty, expands_without_copying: $views:literal) => {
        const _: () = {
            use $crate::{
                backend::{Operand, ScanGradients, ScanOps, Tensors},
                call::{ScanCall, WindowCall},
                cpu,
            };

            impl $crate::backend::Host for $backend {}

            impl ScanOps for $backend {
                fn scan(mut operands: Tensors<Self>, call: ScanCall) -> Tensors<Self> {
                    let resets = operands.mask.take();
                    Tensors::new(cpu::scan::forward(operands.into_numbers(), resets, &call), None)
                }

                fn windowed_sum(operands: Tensors<Self>, call: WindowCall) -> Tensors<Self> {
                    Tensors::of_floats(vec![cpu::windowed::forward(&operands.floats, &call)])
                }
            }

            impl ScanGradients for $backend {
                const EXPANDS_WITHOUT_COPYING: bool = $views;

                fn scan_backward(
                    operands: Vec<Operand<$tensor>>,
                    resets: Option<$tensor>,
                    cotangents: Vec<Option<$tensor>>,
                    call: &ScanCall,
                ) -> Vec<Option<$tensor>> {
                    cpu::scan::backward(&operands, resets, cotangents, call)
                }

                fn windowed_sum_backward(
                    operands: Vec<Operand<$tensor>>,
                    cotangent: $tensor,
                    call: &WindowCall,
                ) -> Vec<Option<$tensor>> {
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
        match kind {
            DispatchTensorKind::Autodiff(inner) => has_kernels(inner),
            #[cfg(feature = "cube")]
            DispatchTensorKind::Cube(_) => true,
            _ => is_on_host(kind),
        }
    }
    tuning.engine == Engine::Auto && has_kernels(&tensor.kind)
}

/// Whether an op on this tensor goes to the CPU engine.
pub(crate) fn uses_cpu_kernels(tensor: &DispatchTensor, tuning: Tuning) -> bool {
    tuning.engine == Engine::Auto && is_on_host(&tensor.kind)
}

/// Whether these operands go to [`ColumnOps`](fused::ColumnOps).
pub(crate) fn uses_column_kernels(operands: &[DispatchTensor]) -> bool {
    let is_in_graph =
        |operand: &DispatchTensor| matches!(operand.kind, DispatchTensorKind::Autodiff(_));
    matches!(operands[0].dtype(), DType::F32 | DType::F64)
        && uses_cpu_kernels(&operands[0], Tuning::current())
        && !operands.iter().any(is_in_graph)
}

fn is_on_host(kind: &DispatchTensorKind) -> bool {
    #[allow(unreachable_patterns, reason = "other crates can enable more backends")]
    match kind {
        DispatchTensorKind::Autodiff(inner) => is_on_host(inner),
        #[cfg(feature = "flex")]
        DispatchTensorKind::Flex(_) => true,
        #[cfg(feature = "ndarray")]
        DispatchTensorKind::NdArray(_) => true,
        _ => false,
    }
}

/// The most elements that kernels on this tensor's device can index.
pub(crate) fn most_elements(kind: &DispatchTensorKind) -> usize {
    match kind {
        DispatchTensorKind::Autodiff(inner) => most_elements(inner),
        #[cfg(feature = "cube")]
        DispatchTensorKind::Cube(_) => cube::most_elements(kind),
        _ => usize::MAX,
    }
}

/// Whether reshaping this tensor is known to need a copy.
pub(crate) fn is_strided(kind: &DispatchTensorKind) -> bool {
    fn on_host<T: HostTensor, B>(tensor: &BackendTensor<B>) -> bool
    where
        B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T>,
    {
        match tensor {
            BackendTensor::Float(tensor) | BackendTensor::Int(tensor) => {
                !tensor.storage().is_row_major()
            }
            BackendTensor::Autodiff(tensor) => !tensor.primitive().storage().is_row_major(),
            _ => false,
        }
    }
    #[allow(unreachable_patterns, reason = "other crates can enable more backends")]
    match kind {
        DispatchTensorKind::Autodiff(inner) => is_strided(inner),
        #[cfg(feature = "flex")]
        DispatchTensorKind::Flex(tensor) => on_host(tensor),
        #[cfg(feature = "ndarray")]
        DispatchTensorKind::NdArray(tensor) => on_host(tensor),
        _ => false,
    }
}
