//! Connects the CPU engine to the backends whose tensors are in this process's memory.
//!
//! The engine knows nothing of Burn. It reads views and returns buffers. A backend only has to
//! convert its tensors to and from those, by implementing [`HostTensor`]. `scan`, `matrix_scan`,
//! `fused` and `parts` then implement the ops once for all such backends, and `bytes` hands the
//! results to Burn without a copy.

mod bytes;
mod fused;
mod matrix_scan;
mod parts;
mod scan;

use burn::{
    backend::{Backend, BackendTensor, BackendTypes, TensorMetadata},
    tensor::{DType, TensorData},
};
use burn_scan_core::{Allocation, Array, View, cpu::Settings};
pub(super) use bytes::into_bytes;
pub(super) use matrix_scan::matrix_scan;
pub(super) use scan::{forward, may_regroup, use_cpu_engine, windowed_sum};

use crate::{call::Operand, tuning::Tuning};

/// A backend's tensor that the CPU engine can read.
pub(crate) trait HostTensor: TensorMetadata {
    /// How the engine must allocate results that become tensors of this type.
    const ALLOCATION: Allocation;

    /// Whether broadcasting such a tensor gives a view instead of a copy.
    const EXPANDS_WITHOUT_COPYING: bool;

    fn view(&self) -> View<'_>;

    /// A view that the engine may overwrite, provided that the tensor is row-major and nothing
    /// shares its memory. Otherwise the view is read-only.
    fn view_mut(&mut self) -> View<'_>;

    fn from_data(data: TensorData) -> Self;

    fn from_array(array: Array, dtype: DType) -> Self {
        Self::from_data(TensorData::from_bytes(into_bytes(array.buffer), &array.shape[..], dtype))
    }

    fn settings(tuning: Tuning) -> Settings {
        Settings { plan: tuning.plan, simd: tuning.simd, allocation: Self::ALLOCATION }
    }
}

/// A backend with one type of tensor, which the CPU engine can read.
pub(crate) trait Host:
    Backend<
        FloatTensorPrimitive: HostTensor,
        IntTensorPrimitive = <Self as BackendTypes>::FloatTensorPrimitive,
        BoolTensorPrimitive = <Self as BackendTypes>::FloatTensorPrimitive,
    >
{
}

type Primitive<B> = <B as BackendTypes>::FloatTensorPrimitive;

type Views<'a> = smallvec::SmallVec<[View<'a>; 3]>;

fn views<T: HostTensor>(tensors: &[T]) -> Views<'_> {
    tensors.iter().map(T::view).collect()
}

/// The views of those operands that were kept for the backward pass.
fn saved_views<T: HostTensor>(operands: &[Operand<T>]) -> Views<'_> {
    operands.iter().filter_map(|operand| Some(operand.tensor.as_ref()?.view())).collect()
}

pub(super) fn is_strided<B: Host>(tensor: &BackendTensor<B>) -> bool {
    match tensor {
        BackendTensor::Float(tensor) | BackendTensor::Int(tensor) => !tensor.view().is_row_major(),
        BackendTensor::Autodiff(tensor) => !tensor.primitive().view().is_row_major(),
        _ => false,
    }
}
