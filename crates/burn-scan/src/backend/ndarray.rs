//! NdArray's tensors as host memory.

use burn::{
    backend::{NdArray, TensorMetadata, ndarray::NdArrayTensor},
    tensor::TensorData,
};
use burn_scan_core::{Allocation, View, shape::Dims};

use super::host::{HostTensor, use_cpu_engine};
use crate::dtype::stored_as;

use_cpu_engine!(NdArray);

macro_rules! with_array {
    ($tensor:expr, $array:ident => $value:expr) => {
        with_array!($tensor, $array => $value; F64 F32 I64 I32 I16 I8 U64 U32 U16 U8 Bool)
    };
    ($tensor:expr, $array:ident => $value:expr; $($dtype:ident)*) => {
        match $tensor {
            $(NdArrayTensor::$dtype($array) => $value,)*
        }
    };
}

impl HostTensor for NdArrayTensor {
    // NdArray would copy pooled memory in every later op that used it.
    const ALLOCATION: Allocation = Allocation::Heap;
    const EXPANDS_WITHOUT_COPYING: bool = false;

    fn view(&self) -> View<'_> {
        let dtype = stored_as(self.dtype());
        with_array!(self, array => {
            let array = array.view();
            // SAFETY: these are the parts of a valid ndarray view, which borrows from `self`.
            unsafe { View::from_raw_parts(array.as_ptr().cast(), dtype, array.shape(), array.strides()) }
        })
    }

    fn view_mut(&mut self) -> View<'_> {
        if !with_array!(&*self, array => array.is_unique() && array.view().is_standard_layout()) {
            return self.view();
        }
        let (dtype, shape) = (stored_as(self.dtype()), Dims::from_slice(&self.shape()));
        macro_rules! overwritable {
            ($($dtype:ident)*) => {
                match self {
                    $(Self::$dtype(array) => {
                        let elements = array.ensure_owned().as_slice_mut().expect("it is row-major");
                        View::overwritable(bytemuck::cast_slice_mut(elements), dtype, &shape)
                    })*
                    _ => self.view(),
                }
            };
        }
        overwritable!(F64 F32 I64 I32)
    }

    fn from_data(data: TensorData) -> Self {
        Self::from_data(data)
    }
}
