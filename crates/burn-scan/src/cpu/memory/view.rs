//! Tensors as strided memory.

use burn::{backend::TensorMetadata, tensor::TensorData};

use super::Format;
use crate::shape::Dims;

/// A backend's tensor whose elements are in this process's memory.
pub(crate) trait HostTensor: TensorMetadata {
    fn storage(&self) -> Storage;

    /// The first element, if the tensor is row-major and nothing else shares its memory.
    fn exclusive_origin(&mut self) -> Option<*mut u8>;

    fn from_data(data: TensorData) -> Self;
}

/// Where a tensor's elements are. Strides count elements, and may be zero or negative.
pub(crate) struct Storage {
    pub origin: *const u8,
    pub shape: Dims<usize>,
    pub strides: Dims<isize>,
}

impl Storage {
    pub(super) fn row_major(origin: *const u8, shape: &[usize]) -> Self {
        let mut strides: Dims<isize> = smallvec::smallvec![1; shape.len()];
        for dim in (1..shape.len()).rev() {
            strides[dim - 1] = strides[dim] * shape[dim] as isize;
        }
        Self { origin, shape: Dims::from_slice(shape), strides }
    }

    pub fn is_row_major(&self) -> bool {
        let dense = Self::row_major(self.origin, &self.shape).strides;
        (0..dense.len()).all(|dim| self.shape[dim] == 1 || self.strides[dim] == dense[dim])
    }
}

/// Memory seen as lanes that run along an axis. Strides are in bytes, and zero where broadcast.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub origin: *mut u8,
    pub format: Format,
    /// The stride along the axis.
    pub step: isize,
    /// The stride of each dimension of lanes.
    pub strides: Dims<isize>,
    /// Set when writes add to `f64` sums, because several of them land on each number.
    pub sums: Option<*mut [f64]>,
}

// SAFETY: a view is an address. Using it takes `unsafe`, under the engine's contract.
unsafe impl Sync for View {}

impl View {
    pub fn of(tensor: &impl HostTensor, axis: usize) -> Self {
        Self::new(&tensor.storage(), Format::of(tensor.dtype()), axis)
    }

    pub fn new(storage: &Storage, format: Format, axis: usize) -> Self {
        let bytes = |dim: usize| match storage.shape[dim] {
            1 => 0,
            _ => storage.strides[dim] * format.size(),
        };
        let strides = (0..storage.shape.len()).filter(|&dim| dim != axis).map(bytes).collect();
        Self { origin: storage.origin.cast_mut(), format, step: bytes(axis), strides, sums: None }
    }

    /// Each step's position along the axis.
    pub fn positions(rank: usize) -> Self {
        let strides = smallvec::smallvec![0; rank - 1];
        Self {
            origin: std::ptr::null_mut(),
            format: Format::Position,
            step: 1,
            strides,
            sums: None,
        }
    }

    /// The address of the first step of the lane at `index`.
    pub fn lane(&self, index: &[usize]) -> *mut u8 {
        let offsets = index.iter().zip(&self.strides).map(|(&at, stride)| at as isize * stride);
        self.origin.wrapping_offset(offsets.sum())
    }

    /// Walks lanes of `length` steps from their far end.
    pub fn reverse(&mut self, length: usize) {
        self.origin = self.origin.wrapping_offset(length.saturating_sub(1) as isize * self.step);
        self.step = -self.step;
    }
}
