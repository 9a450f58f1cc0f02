//! Flex's tensors as host memory.

use burn::{
    backend::{Flex, flex::FlexTensor},
    tensor::{DType, TensorData, bf16, f16},
};

use crate::{
    cpu::{HostTensor, Storage},
    shape::Dims,
};

super::use_cpu_engine!(Flex, FlexTensor, expands_without_copying: true);

impl HostTensor for FlexTensor {
    fn storage(&self) -> Storage {
        let layout = self.layout();
        Storage {
            origin: self.bytes().as_ptr().wrapping_add(layout.start_offset() * self.dtype().size()),
            shape: Dims::from_slice(layout.shape()),
            strides: Dims::from_slice(layout.strides()),
        }
    }

    fn exclusive_origin(&mut self) -> Option<*mut u8> {
        // A slice is not reused: its result would keep the whole of a larger buffer alive.
        let whole = self.bytes().len() == self.layout().num_elements() * self.dtype().size();
        if !(self.is_unique() && whole && self.is_contiguous()) {
            return None;
        }
        macro_rules! origin {
            ($($dtype:ident $element:ty),*) => {
                match self.dtype() {
                    $(DType::$dtype => Some(self.try_storage_mut::<$element>()?.as_mut_ptr().cast()),)*
                    _ => None,
                }
            };
        }
        origin!(F64 f64, F32 f32, F16 f16, BF16 bf16, I64 i64, I32 i32)
    }

    fn from_data(data: TensorData) -> Self {
        Self::from_data(data)
    }
}
