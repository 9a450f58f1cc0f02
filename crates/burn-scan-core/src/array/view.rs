//! Borrowed strided arrays, checked once against the buffer that they lie in.

use std::marker::PhantomData;

use super::Dtype;
use crate::shape::{Dims, is_countable, row_major_strides};

/// An array in borrowed memory. Strides count elements, and may be zero or negative.
#[derive(Debug)]
pub struct View<'a> {
    /// The element whose indices are all zero.
    origin: *mut u8,
    dtype: Dtype,
    shape: Dims<usize>,
    strides: Dims<isize>,
    is_overwritable: bool,
    buffer: PhantomData<&'a [u8]>,
}

// SAFETY: a view stands for a borrowed slice, and is written only through `&mut`.
unsafe impl Send for View<'_> {}
// SAFETY: as above.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// The array whose first element is `offset` elements into `buffer`.
    ///
    /// # Panics
    ///
    /// If an element lies outside the buffer, or the buffer is not aligned for `dtype`.
    #[inline]
    #[track_caller]
    pub fn new(
        buffer: &'a [u8],
        dtype: Dtype,
        offset: usize,
        shape: &[usize],
        strides: &[isize],
    ) -> Self {
        Self::within(std::ptr::from_ref(buffer).cast_mut(), dtype, offset, shape, strides)
    }

    /// A view of a row-major array at the start of `buffer`. It panics where [`new`](Self::new)
    /// does.
    #[track_caller]
    pub fn row_major(buffer: &'a [u8], dtype: Dtype, shape: &[usize]) -> Self {
        Self::new(buffer, dtype, 0, shape, &row_major_strides(shape))
    }

    /// A [row-major](Self::row_major) view whose elements a scan may overwrite with a result.
    #[track_caller]
    pub fn overwritable(buffer: &'a mut [u8], dtype: Dtype, shape: &[usize]) -> Self {
        let view = Self::within(buffer, dtype, 0, shape, &row_major_strides(shape));
        Self { is_overwritable: true, ..view }
    }

    /// The view of an array whose owner does not tell where its buffer ends.
    ///
    /// # Safety
    ///
    /// Every element must be aligned and initialised, must lie in the same allocation as `origin`,
    /// and must not be written during `'a`. There must be a stride for each axis.
    #[inline]
    pub unsafe fn from_raw_parts(
        origin: *const u8,
        dtype: Dtype,
        shape: &[usize],
        strides: &[isize],
    ) -> Self {
        Self {
            origin: origin.cast_mut(),
            dtype,
            shape: Dims::from_slice(shape),
            strides: Dims::from_slice(strides),
            is_overwritable: false,
            buffer: PhantomData,
        }
    }

    #[inline]
    #[track_caller]
    fn within(
        buffer: *mut [u8],
        dtype: Dtype,
        offset: usize,
        shape: &[usize],
        strides: &[isize],
    ) -> Self {
        let (size, start) = (dtype.size(), buffer.cast::<u8>());
        let capacity = buffer.len() >> size.trailing_zeros();
        let is_aligned = start.addr() & (size - 1) == 0;
        assert!(
            shape.len() == strides.len()
                && is_countable(shape)
                && (shape.contains(&0) || is_aligned && fits(capacity, offset, shape, strides)),
            "an array of shape {shape:?} with strides {strides:?} from element {offset} does not \
             lie in an aligned buffer of {capacity} {dtype:?} elements",
        );
        let origin = start.wrapping_add(offset.wrapping_mul(size));
        // SAFETY: that was just checked, and the callers borrow the buffer for `'a`.
        unsafe { Self::from_raw_parts(origin, dtype, shape, strides) }
    }

    /// The type of its elements.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether the elements are contiguous and in order, with the last axis innermost.
    pub fn is_row_major(&self) -> bool {
        let dense = row_major_strides(&self.shape);
        (0..dense.len()).all(|dim| self.shape[dim] == 1 || self.strides[dim] == dense[dim])
    }

    pub(crate) fn origin(&self) -> *mut u8 {
        self.origin
    }

    pub(crate) fn is_overwritable(&self) -> bool {
        self.is_overwritable
    }

    /// The stride of each axis in bytes. It is zero for an axis of size 1, which may broadcast.
    #[inline]
    pub(crate) fn byte_strides(&self) -> impl Iterator<Item = isize> {
        // Nothing is read from an empty array, so its strides were not checked.
        let size = if self.shape.contains(&0) { 0 } else { self.dtype.size().cast_signed() };
        let axes = self.shape.iter().zip(&self.strides);
        axes.map(move |(&length, &stride)| if length > 1 { stride * size } else { 0 })
    }
}

/// Whether every element of an array that is not empty has an index below `capacity`.
#[inline]
fn fits(capacity: usize, offset: usize, shape: &[usize], strides: &[isize]) -> bool {
    let (mut behind, mut ahead) = (0usize, 0usize);
    for (&size, &stride) in shape.iter().zip(strides) {
        let side = if stride < 0 { &mut behind } else { &mut ahead };
        *side = side.saturating_add((size - 1).saturating_mul(stride.unsigned_abs()));
    }
    behind <= offset && offset.saturating_add(ahead) < capacity
}
