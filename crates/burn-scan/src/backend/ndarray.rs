//! NdArray's tensors as host memory.

use burn::{
    backend::{NdArray, ndarray::NdArrayTensor},
    tensor::TensorData,
};

use crate::{
    cpu::{HostTensor, Storage},
    shape::Dims,
};

super::use_cpu_engine!(NdArray, NdArrayTensor, expands_without_copying: false);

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
    fn storage(&self) -> Storage {
        with_array!(self, array => {
            let view = array.view();
            let (shape, strides) = (Dims::from_slice(view.shape()), Dims::from_slice(view.strides()));
            Storage { origin: view.as_ptr().cast(), shape, strides }
        })
    }

    fn exclusive_origin(&mut self) -> Option<*mut u8> {
        with_array!(self, array => {
            let exclusive = array.is_unique() && array.view().is_standard_layout();
            exclusive.then(|| array.ensure_owned().as_mut_ptr().cast())
        })
    }

    fn from_data(data: TensorData) -> Self {
        Self::from_data(data)
    }
}
