//! Tensors as the engine sees them.

use std::sync::Arc;

use burn::tensor::{DType, Shape};
use burn_scan_core::shape::Dims;
use cubecl::server::Handle;

/// A strided view of device memory. Its offset and strides count elements.
#[derive(Clone)]
pub(crate) struct DeviceArray {
    /// All views of one allocation share this `Arc`, and a kernel binds them as one buffer. A dry
    /// run allocates nothing, so there it holds `None`.
    pub memory: Arc<Option<Handle>>,
    pub offset: usize,
    pub dtype: DType,
    pub shape: Shape,
    pub strides: Dims<usize>,
}

impl DeviceArray {
    pub(super) fn row_major(memory: Option<Handle>, shape: Shape, dtype: DType) -> Self {
        let strides =
            (0..shape.num_dims()).map(|axis| shape[axis + 1..].iter().product()).collect();
        Self { memory: Arc::new(memory), offset: 0, dtype, shape, strides }
    }

    /// Gives the array another shape. The array must be row-major.
    pub(super) fn reshaped(self, shape: Shape) -> Self {
        Self {
            memory: self.memory,
            offset: self.offset,
            ..Self::row_major(None, shape, self.dtype)
        }
    }

    /// Keeps only `size` indices of one axis, starting at `first`.
    pub(super) fn narrowed(mut self, axis: usize, first: usize, size: usize) -> Self {
        self.offset += first * self.strides[axis];
        self.shape[axis] = size;
        self
    }

    pub(super) fn swapped(mut self, first: usize, second: usize) -> Self {
        self.shape.swap(first, second);
        self.strides.swap(first, second);
        self
    }

    pub(super) fn with_unit_axis(mut self, axis: usize) -> Self {
        self.shape.insert(axis, 1);
        self.strides.insert(axis, 0);
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.shape.num_elements() == 0
    }

    /// The stride of an axis, or zero if the axis has size 1, so that the array broadcasts along
    /// it.
    pub(super) fn stride(&self, axis: usize) -> usize {
        if self.shape[axis] == 1 { 0 } else { self.strides[axis] }
    }

    /// One more than the last element's index.
    pub(super) fn extent(&self) -> usize {
        let last = |(size, stride): (&usize, &usize)| size.saturating_sub(1) * stride;
        self.offset + self.shape.iter().zip(&self.strides).map(last).sum::<usize>() + 1
    }

    /// The bytes that the array's elements take, counting a broadcast element only once.
    #[cfg(feature = "dry-run")]
    pub(super) fn bytes(&self) -> usize {
        let distinct = self.shape.iter().zip(&self.strides).filter(|&(_, &stride)| stride != 0);
        distinct.map(|(size, _)| size).product::<usize>() * self.dtype.size()
    }
}
