//! The arrays that the engine returns.

use std::ops::{Deref, DerefMut};

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Allocation, Dtype, Mapping, View, pool};
use crate::shape::{Dims, is_countable, row_major_strides};

/// A row-major array that owns its memory.
#[derive(Debug)]
pub struct Array {
    /// Its elements.
    pub buffer: Buffer,
    /// The size of each axis.
    pub shape: Dims<usize>,
    /// The type of its elements.
    pub dtype: Dtype,
}

/// Owned memory. Each `Vec` holds words of the same size as the array's elements, so that it can be
/// cast to the elements' type without a copy.
#[derive(Debug)]
#[expect(missing_docs, reason = "each is named for what it holds")]
pub enum Buffer {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
    Mapped(Mapping),
}

impl Array {
    /// Lends the array to another call.
    pub fn view(&self) -> View<'_> {
        View::row_major(&self.buffer, self.dtype, &self.shape)
    }
}

impl Buffer {
    /// Allocates an uninitialised buffer for `count` elements. Returns it with the pointer to write
    /// them through.
    #[inline]
    pub(crate) fn unwritten(allocation: Allocation, count: usize, dtype: Dtype) -> (Self, *mut u8) {
        let mut buffer = match dtype.size() {
            size if allocation == Allocation::Pooled && count * size >= pool::SMALLEST => {
                Self::Mapped(Mapping::new(count * size))
            }
            1 => Self::U8(Vec::with_capacity(count)),
            2 => Self::U16(Vec::with_capacity(count)),
            4 => Self::U32(Vec::with_capacity(count)),
            _ => Self::U64(Vec::with_capacity(count)),
        };
        let origin = match &mut buffer {
            Self::U8(words) => words.as_mut_ptr(),
            Self::U16(words) => words.as_mut_ptr().cast(),
            Self::U32(words) => words.as_mut_ptr().cast(),
            Self::U64(words) => words.as_mut_ptr().cast(),
            Self::Mapped(mapping) => mapping.as_mut_ptr(),
        };
        (buffer, origin)
    }

    /// Marks the buffer as initialised. The caller must have written all the `count` elements that
    /// it was allocated for.
    #[inline]
    pub(crate) unsafe fn assume_written(&mut self, count: usize) {
        // SAFETY: this is the capacity that was asked for.
        unsafe {
            match self {
                Self::U8(words) => words.set_len(count),
                Self::U16(words) => words.set_len(count),
                Self::U32(words) => words.set_len(count),
                Self::U64(words) => words.set_len(count),
                Self::Mapped(_) => {}
            }
        }
    }

    /// Allocates `count` 64-bit words, which are initialised but hold arbitrary values.
    pub(crate) fn of_words(count: usize) -> Self {
        match count * size_of::<u64>() {
            bytes @ pool::SMALLEST.. => Self::Mapped(Mapping::new(bytes)),
            _ => Self::U64(vec![0; count]),
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::U8(words) => words,
            Self::U16(words) => cast_slice(words),
            Self::U32(words) => cast_slice(words),
            Self::U64(words) => cast_slice(words),
            Self::Mapped(mapping) => mapping,
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::U8(words) => words,
            Self::U16(words) => cast_slice_mut(words),
            Self::U32(words) => cast_slice_mut(words),
            Self::U64(words) => cast_slice_mut(words),
            Self::Mapped(mapping) => mapping,
        }
    }
}

/// An array whose elements are still to be written. Zeroing them first would cost as much as most
/// scans.
pub(crate) struct Unwritten {
    array: Array,
    origin: *mut u8,
}

impl Unwritten {
    #[inline]
    pub fn new(allocation: Allocation, shape: &[usize], dtype: Dtype) -> Self {
        assert!(is_countable(shape), "a result of shape {shape:?} cannot be addressed");
        let count: usize = shape.iter().product();
        let (buffer, origin) = Buffer::unwritten(allocation, count, dtype);
        Self { array: Array { buffer, shape: Dims::from_slice(shape), dtype }, origin }
    }

    /// The view through which the elements are written. No element may be read before it is
    /// written.
    #[inline]
    pub unsafe fn view(&self) -> View<'_> {
        let Array { shape, dtype, .. } = &self.array;
        // SAFETY: the buffer has room for a row-major array, and the caller answers for the rest.
        unsafe { View::from_raw_parts(self.origin, *dtype, shape, &row_major_strides(shape)) }
    }

    /// Every element must have been written.
    #[inline]
    pub unsafe fn assume_written(mut self) -> Array {
        let count = self.array.shape.iter().product();
        // SAFETY: this is the count that the buffer was made for.
        unsafe { self.array.buffer.assume_written(count) };
        self.array
    }
}
