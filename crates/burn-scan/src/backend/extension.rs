//! The traits that a backend implements in order to run this crate's kernels.

use std::fmt::Debug;

use burn::backend::{Backend, backend_extension};

use super::Tensors;
use crate::call::{MatrixScanCall, Operand, ScanCall, WindowCall};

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
    /// Whether the backend's `expand` returns a view. If it copies instead, the backward kernel
    /// writes a broadcast gradient faster than `expand` would.
    const EXPANDS_WITHOUT_COPYING: bool;

    /// What a forward scan leaves for its backward pass, besides its operands.
    type Checkpoints: Clone + Debug + Default + Send + 'static;

    fn scan_with_checkpoints(
        operands: Tensors<Self>,
        call: ScanCall,
    ) -> (Tensors<Self>, Self::Checkpoints) {
        (Self::scan(operands, call), Default::default())
    }

    /// Whether the tensor is known to hold no NaN and no +inf. A backend that would have to wait
    /// for a device to find out returns `false`.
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

    /// The last operand holds the checkpoints. For every other operand, `shape` and `dtype` say how
    /// its gradient is to be returned. The output must have a cotangent.
    fn matrix_scan_backward(
        operands: Vec<Operand<Self::FloatTensorPrimitive>>,
        resets: Option<Self::BoolTensorPrimitive>,
        cotangents: Vec<Option<Self::FloatTensorPrimitive>>,
        call: &MatrixScanCall,
    ) -> Vec<Option<Self::FloatTensorPrimitive>>;
}
