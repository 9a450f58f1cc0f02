//! Flex's tensors as host memory.

use burn::{
    backend::{Flex, flex::FlexTensor},
    tensor::{DType, TensorData, bf16, f16},
};
use burn_scan_core::{Allocation, View, shape::Dims};

use super::host::{HostTensor, use_cpu_engine};
use crate::dtype::stored_as;

use_cpu_engine!(Flex);

impl HostTensor for FlexTensor {
    const ALLOCATION: Allocation = Allocation::Pooled;
    const EXPANDS_WITHOUT_COPYING: bool = true;

    #[inline]
    fn view(&self) -> View<'_> {
        let (layout, dtype) = (self.layout(), stored_as(self.dtype()));
        View::new(self.bytes(), dtype, layout.start_offset(), layout.shape(), layout.strides())
    }

    #[inline]
    fn view_mut(&mut self) -> View<'_> {
        // A slice is not reused: its result would keep the whole of a larger buffer alive.
        let is_whole = || self.bytes().len() == self.layout().num_elements() * self.dtype().size();
        if !(self.is_unique() && is_whole() && self.is_contiguous()) {
            return self.view();
        }
        let (dtype, shape) = (self.dtype(), Dims::from_slice(self.layout().shape()));
        macro_rules! overwritable {
            ($($dtype:ident $element:ty),*) => {
                match dtype {
                    $(DType::$dtype => {
                        let bytes = bytemuck::cast_slice_mut(self.storage_mut::<$element>());
                        View::overwritable(bytes, stored_as(dtype), &shape)
                    })*
                    _ => self.view(),
                }
            };
        }
        overwritable!(F64 f64, F32 f32, F16 f16, BF16 bf16, I64 i64, I32 i32)
    }

    fn from_data(data: TensorData) -> Self {
        Self::from_data(data)
    }
}
