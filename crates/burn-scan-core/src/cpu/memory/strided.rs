//! A tensor of up to three axes, seen as a stack of matrices that kernels copy blocks of.

use std::{marker::PhantomData, ops::Range};

use super::{Copier, Format, Matrix};
use crate::{
    View,
    array::Unwritten,
    simd::{Isa, Precision},
};

/// A tensor whose three axes are matrices, rows and columns. Every copy is checked against its
/// sizes.
#[derive(Clone, Copy)]
pub(crate) struct Strided<'a> {
    origin: *mut u8,
    format: Format,
    sizes: [usize; 3],
    /// The stride of each axis in bytes.
    strides: [isize; 3],
    memory: PhantomData<&'a [u8]>,
}

// SAFETY: threads may read together, and a write takes `unsafe`.
unsafe impl Sync for Strided<'_> {}

/// Some rows and columns of one matrix.
#[derive(Clone)]
pub(crate) struct Region {
    pub matrix: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// Contiguous runs of memory that start `pitch` bytes apart.
pub(super) struct Runs {
    pub first: *const u8,
    pub pitch: isize,
    pub count: usize,
    /// The size of each run.
    pub bytes: usize,
}

impl Region {
    pub fn transposed(self) -> Self {
        Self { matrix: self.matrix, rows: self.columns, columns: self.rows }
    }
}

/// A tensor of up to four axes, seen as a [`Strided`] for each index on the first.
#[derive(Clone, Copy)]
pub(crate) struct Batched<'a> {
    first: Strided<'a>,
    count: usize,
    /// The distance between entries in bytes.
    stride: isize,
}

impl<'a> Batched<'a> {
    #[inline]
    pub fn of(view: &View<'a>) -> Self {
        let stride = view.byte_strides().next().expect("it has an axis");
        Self { first: Strided::without_axes(view, 1), count: view.shape()[0], stride }
    }

    /// A view of a result. Its memory is uninitialised, so each part must be written before it is
    /// read.
    pub fn of_result(result: &'a Unwritten) -> Self {
        // SAFETY: the kernels write each part of a result before they read it.
        Self::of(&unsafe { result.view() })
    }

    pub fn repeating(entry: Strided<'a>, count: usize) -> Self {
        Self { first: entry, count, stride: 0 }
    }

    /// Rearranges every entry in the same way.
    #[inline]
    pub fn map(self, rearranged: impl FnOnce(Strided<'a>) -> Strided<'a>) -> Self {
        Self { first: rearranged(self.first), ..self }
    }

    #[inline]
    pub fn entry(&self, index: usize) -> Strided<'a> {
        assert!(index < self.count);
        let origin = self.first.origin.wrapping_offset(index as isize * self.stride);
        Strided { origin, ..self.first }
    }
}

impl<'a> Strided<'a> {
    /// Views a tensor of up to three axes. A tensor of lower rank gets leading axes of size 1.
    pub fn of(view: &View<'a>) -> Self {
        Self::without_axes(view, 0)
    }

    /// The part of the view at index 0 of its first `leading` axes.
    #[inline]
    fn without_axes(view: &View<'a>, leading: usize) -> Self {
        let (mut sizes, mut strides) = ([1; 3], [0; 3]);
        let first = (3 + leading).checked_sub(view.shape().len()).expect("three axes are left");
        let axes = view.shape().iter().zip(view.byte_strides()).skip(leading);
        for (axis, (&size, stride)) in (first..).zip(axes) {
            (sizes[axis], strides[axis]) = (size, stride);
        }
        let format = Format::of(view.dtype());
        Self { origin: view.origin(), format, sizes, strides, memory: PhantomData }
    }

    /// A view of a result. Its memory is uninitialised, so the view may only be written.
    pub fn of_result(result: &'a Unwritten) -> Self {
        // SAFETY: the kernels only call `write` on it.
        Self::of(&unsafe { result.view() })
    }

    pub fn sizes(&self) -> [usize; 3] {
        self.sizes
    }

    pub fn swapped(mut self, first: usize, second: usize) -> Self {
        self.sizes.swap(first, second);
        self.strides.swap(first, second);
        self
    }

    pub fn with_rows_reversed(mut self) -> Self {
        let last = self.sizes[1].saturating_sub(1) as isize;
        self.origin = self.origin.wrapping_offset(last * self.strides[1]);
        self.strides[1] = -self.strides[1];
        self
    }

    /// Copies a region into `numbers`, whose rows start `pitch` apart.
    #[inline]
    pub fn read<T: Precision>(&self, isa: Isa, region: &Region, numbers: &mut [T], pitch: usize) {
        if let Some(corner) = self.corner(region, numbers.len(), pitch) {
            let to = (Matrix::dense(Format::of(T::DTYPE), pitch), numbers.as_mut_ptr().cast());
            // SAFETY: `corner` has checked the region against the tensor and the slice.
            unsafe { copy::<T>(isa, (self.matrix(), corner), to, region) };
        }
    }

    /// The inverse of [`read`](Self::read).
    ///
    /// # Safety
    ///
    /// This must be the view of a result, and no other thread may touch the region.
    #[inline]
    pub unsafe fn write<T: Precision>(
        &self,
        isa: Isa,
        region: &Region,
        numbers: &[T],
        pitch: usize,
    ) {
        if let Some(corner) = self.corner(region, numbers.len(), pitch) {
            let from =
                (Matrix::dense(Format::of(T::DTYPE), pitch), numbers.as_ptr().cast_mut().cast());
            copy::<T>(isa, from, (self.matrix(), corner), region);
        }
    }

    /// Writes `numbers` to one row of the first matrix, starting at `column`, and drops any that
    /// would pass the row's end. It has the contract of [`write`](Self::write) but skips its
    /// set-up, so the tensor must be row-major and hold numbers of type `T`.
    #[inline(always)]
    pub unsafe fn write_run<T: Precision>(&self, row: usize, column: usize, numbers: &[T]) {
        let [_, rows, columns] = self.sizes;
        assert!(row < rows && column < columns && self.format == Format::of(T::DTYPE));
        let first = self.origin.cast::<T>().add(row * columns + column);
        // In the first arm the compiler knows the length, so the copy becomes a few vector stores.
        match columns - column {
            room if room >= numbers.len() => {
                first.copy_from_nonoverlapping(numbers.as_ptr(), numbers.len())
            }
            room => first.copy_from_nonoverlapping(numbers.as_ptr(), room),
        }
    }

    /// Copies a region of a Bool tensor into `flags`, whose rows start `pitch` apart. True becomes
    /// 1, and false becomes 0.
    pub fn read_flags<T: Precision>(&self, region: &Region, flags: &mut [T], pitch: usize) {
        let Some(corner) = self.corner(region, flags.len(), pitch) else { return };
        for (row, flags) in flags.chunks_mut(pitch).take(region.rows.len()).enumerate() {
            for (column, flag) in flags[..region.columns.len()].iter_mut().enumerate() {
                let at = self.matrix().at(corner.into(), row, column);
                // SAFETY: `corner` has checked the region against the tensor.
                let bytes = unsafe { std::slice::from_raw_parts(at, self.format.size() as usize) };
                *flag = T::of(bytes.iter().any(|&byte| byte != 0).into());
            }
        }
    }

    /// The memory of a region. It is `None` if the region is empty, or if neither its rows nor its
    /// columns are contiguous.
    pub(super) fn runs(&self, region: &Region) -> Option<Runs> {
        let size = self.format.size();
        if self.strides[2] != size && self.strides[1] == size {
            return self.swapped(1, 2).runs(&region.clone().transposed());
        }
        let (count, columns) = (region.rows.len(), region.columns.len());
        let first = self.corner(region, usize::MAX, columns)?.cast_const();
        let runs =
            Runs { first, pitch: self.strides[1], count, bytes: columns * size.cast_unsigned() };
        (self.strides[2] == size || columns == 1).then_some(runs)
    }

    /// Every number, in row-major order.
    pub fn to_vec(self, isa: Isa) -> Vec<f64> {
        let mut numbers = vec![0.0; self.sizes.iter().product()];
        self.read_all(isa, &mut numbers);
        numbers
    }

    /// Copies every number, in row-major order, to the start of `numbers`.
    #[inline]
    pub fn read_all<T: Precision>(&self, isa: Isa, numbers: &mut [T]) {
        let [matrices, rows, columns] = self.sizes;
        let numbers = &mut numbers[..matrices * rows * columns];
        if self.is_dense::<T>() {
            // SAFETY: the tensor is this many adjacent numbers.
            return unsafe { numbers.as_mut_ptr().copy_from(self.origin.cast(), numbers.len()) };
        }
        for matrix in 0..matrices {
            let region = Region { matrix, rows: 0..rows, columns: 0..columns };
            self.read(isa, &region, &mut numbers[matrix * rows * columns..], columns);
        }
    }

    /// The inverse of [`read_all`](Self::read_all), under the contract of [`write`](Self::write).
    #[inline]
    pub unsafe fn write_all<T: Precision>(&self, isa: Isa, numbers: &[T]) {
        let [matrices, rows, columns] = self.sizes;
        let numbers = &numbers[..matrices * rows * columns];
        if self.is_dense::<T>() {
            return numbers.as_ptr().copy_to(self.origin.cast(), numbers.len());
        }
        for matrix in 0..matrices {
            let region = Region { matrix, rows: 0..rows, columns: 0..columns };
            self.write(isa, &region, &numbers[matrix * rows * columns..], columns);
        }
    }

    /// Whether the tensor is contiguous, is row-major and holds numbers of type `T`. One `memcpy`
    /// then copies a small tensor in less time than choosing a copy kernel would take.
    #[inline]
    fn is_dense<T: Precision>(&self) -> bool {
        let ([_, rows, columns], size) = (self.sizes, size_of::<T>());
        let dense = [rows * columns * size, columns * size, size].map(usize::cast_signed);
        let fits = |axis: usize| self.sizes[axis] == 1 || self.strides[axis] == dense[axis];
        self.format == Format::of(T::DTYPE) && !self.sizes.contains(&0) && (0..3).all(fits)
    }

    fn matrix(&self) -> Matrix {
        Matrix { format: self.format, row: self.strides[1], column: self.strides[2] }
    }

    /// The address of the region's first number, or `None` if the region is empty. It panics unless
    /// the region lies in the tensor, and fits a slice of this length and pitch.
    #[inline]
    fn corner(&self, region: &Region, length: usize, pitch: usize) -> Option<*mut u8> {
        let Region { matrix, rows, columns } = region;
        if rows.is_empty() || columns.is_empty() {
            return None;
        }
        assert!(
            *matrix < self.sizes[0] && rows.end <= self.sizes[1] && columns.end <= self.sizes[2]
        );
        assert!(columns.len() <= pitch && (rows.len() - 1) * pitch + columns.len() <= length);
        let offsets = [*matrix, rows.start, columns.start].into_iter().zip(self.strides);
        Some(self.origin.wrapping_offset(offsets.map(|(at, stride)| at as isize * stride).sum()))
    }
}

/// Copies a matrix of the region's size from one place to another. One of them holds `T`.
#[inline]
unsafe fn copy<T>(isa: Isa, from: (Matrix, *mut u8), to: (Matrix, *mut u8), region: &Region) {
    /// Up to this many numbers, a plain loop finishes sooner than a copy kernel could be chosen.
    const FEW: usize = 32;
    let (rows, columns) = (region.rows.len(), region.columns.len());
    if rows * columns > FEW || from.0.format != to.0.format {
        return Copier::new(isa, from.0, to.0, rows, columns).run(from.1, to.1);
    }
    for row in 0..rows {
        for column in 0..columns {
            let [read, write] =
                [from, to].map(|(matrix, start)| matrix.at(start.into(), row, column).cast::<T>());
            write.write(read.read());
        }
    }
}
