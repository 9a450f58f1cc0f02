//! Arithmetic on shapes.

use std::ops::Range;

/// One number per dimension, without allocating at the usual ranks.
pub type Dims<T> = smallvec::SmallVec<[T; 5]>;

/// Whether every element of this shape has a byte offset that fits an `isize`, so that no product
/// of sizes can overflow. An empty axis counts as size 1, because a state or a reduction has size 1
/// on that axis.
#[inline]
pub fn is_countable(shape: &[usize]) -> bool {
    let bytes =
        shape.iter().try_fold(size_of::<f64>(), |bytes, &size| bytes.checked_mul(size.max(1)));
    bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok())
}

/// Whether the two shapes have the same rank, and each size of `shape` is either 1 or the size that
/// `target` has there.
#[inline]
pub fn broadcasts_to(shape: &[usize], target: &[usize]) -> bool {
    shape.len() == target.len()
        && shape.iter().zip(target).all(|(&size, &wanted)| size == 1 || size == wanted)
}

/// A copy of `shape` whose size on `axis` is `size`.
#[inline]
pub(crate) fn resized(shape: &[usize], axis: usize, size: usize) -> Dims<usize> {
    let mut resized = Dims::from_slice(shape);
    resized[axis] = size;
    resized
}

/// The strides, in elements, of an array whose last axis is the innermost.
#[inline]
pub(crate) fn row_major_strides(shape: &[usize]) -> Dims<isize> {
    let mut strides: Dims<isize> = smallvec::smallvec![1; shape.len()];
    for dim in (1..shape.len()).rev() {
        strides[dim - 1] = strides[dim].wrapping_mul(shape[dim].cast_signed());
    }
    strides
}

/// Evenly spaced positions on an axis.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// The lowest position.
    pub first: usize,
    /// The distance from each position to the next.
    pub step: usize,
    /// How many positions there are.
    pub count: usize,
}

impl Part {
    /// Every position of the range.
    pub fn run(range: Range<usize>) -> Self {
        Self { first: range.start, step: 1, count: range.len() }
    }

    /// The first position of the range, the third, and so on.
    pub fn every_other(range: Range<usize>) -> Self {
        Self { first: range.start, step: 2, count: range.len().div_ceil(2) }
    }

    /// The range from the first position to just past the last.
    pub fn range(self) -> Range<usize> {
        self.first..self.first + (self.count * self.step).saturating_sub(self.step - 1)
    }
}
