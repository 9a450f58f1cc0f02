//! Burn's dtypes, as the engines see them.

use burn::tensor::{BoolStore, DType};
use burn_scan_core::Dtype;

/// How numbers of this dtype are stored.
#[inline]
pub(crate) fn stored_as(dtype: DType) -> Dtype {
    match dtype {
        DType::F16 => Dtype::F16,
        DType::BF16 => Dtype::BF16,
        DType::F32 | DType::Flex32 => Dtype::F32,
        DType::F64 => Dtype::F64,
        DType::I8 => Dtype::I8,
        DType::I16 => Dtype::I16,
        DType::I32 => Dtype::I32,
        DType::I64 => Dtype::I64,
        DType::U8 | DType::Bool(BoolStore::Native | BoolStore::U8) => Dtype::U8,
        DType::U16 => Dtype::U16,
        DType::U32 | DType::Bool(BoolStore::U32) => Dtype::U32,
        DType::U64 => Dtype::U64,
        DType::QFloat(_) => unreachable!("ops refuse quantized tensors"),
    }
}

/// The dtype of the state of a scan over `values`. It is f32 for half precision, and otherwise the
/// same as `values`.
#[inline]
pub(crate) fn state_dtype(values: DType) -> DType {
    if stored_as(values).of_state() == stored_as(values) { values } else { DType::F32 }
}
