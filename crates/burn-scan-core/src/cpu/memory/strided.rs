//! A tensor of up to three axes, seen as a stack of matrices that kernels copy blocks of.

use std::{marker::PhantomData, ops::Range};

use super::{Copier, Format, Matrix};
use crate::{
    View,
    array::Unwritten,
    simd::{Isa, Precision},
};

/// Its axes are matrices, rows and columns. Every copy is checked against their sizes.
#[derive(Clone, Copy)]
pub(crate) struct Strided<'a> {
    origin: *mut u8,
    format: Format,
    sizes: [usize; 3],
    /// In bytes.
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

impl<'a> Strided<'a> {
    /// An array of lower rank gets leading axes of size 1.
    pub fn of(view: &View<'a>) -> Self {
        let (mut sizes, mut strides) = ([1; 3], [0; 3]);
        let first = 3usize.checked_sub(view.shape().len()).expect("it has at most three axes");
        for (axis, (&size, stride)) in (first..).zip(view.shape().iter().zip(view.byte_strides())) {
            (sizes[axis], strides[axis]) = (size, stride);
        }
        let format = Format::of(view.dtype());
        Self { origin: view.origin(), format, sizes, strides, memory: PhantomData }
    }

    /// For writing only, as the memory is not initialised.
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
    pub fn read<T: Precision>(&self, isa: Isa, region: &Region, numbers: &mut [T], pitch: usize) {
        if let Some(corner) = self.corner(region, numbers.len(), pitch) {
            let to = Matrix::dense(Format::of(T::DTYPE), pitch);
            let copier =
                Copier::new(isa, self.matrix(), to, region.rows.len(), region.columns.len());
            // SAFETY: `corner` has checked the region against the tensor and the slice.
            unsafe { copier.run(corner, numbers.as_mut_ptr().cast::<u8>()) };
        }
    }

    /// The inverse of [`read`](Self::read).
    ///
    /// # Safety
    ///
    /// This must be the view of a result, and no other thread may touch the region.
    pub unsafe fn write<T: Precision>(
        &self,
        isa: Isa,
        region: &Region,
        numbers: &[T],
        pitch: usize,
    ) {
        if let Some(corner) = self.corner(region, numbers.len(), pitch) {
            let from = Matrix::dense(Format::of(T::DTYPE), pitch);
            Copier::new(isa, from, self.matrix(), region.rows.len(), region.columns.len())
                .run(numbers.as_ptr().cast::<u8>().cast_mut(), corner);
        }
    }

    /// Writes numbers to one row of the first matrix, from a column on and as far as the row goes.
    /// It is [`write`](Self::write) with no set-up, for a tensor of the numbers' own type.
    #[inline(always)]
    pub unsafe fn write_run<T: Precision>(&self, row: usize, column: usize, numbers: &[T]) {
        let [_, rows, columns] = self.sizes;
        assert!(row < rows && column < columns && self.format == Format::of(T::DTYPE));
        let first = self.origin.cast::<T>().add(row * columns + column);
        // A whole run has a length that the compiler knows, and so becomes a few vector stores.
        match columns - column {
            room if room >= numbers.len() => {
                first.copy_from_nonoverlapping(numbers.as_ptr(), numbers.len())
            }
            room => first.copy_from_nonoverlapping(numbers.as_ptr(), room),
        }
    }

    /// As [`read`](Self::read), for a Bool tensor: true becomes 1, and false 0.
    pub fn read_flags(&self, region: &Region, flags: &mut [f64], pitch: usize) {
        let Some(corner) = self.corner(region, flags.len(), pitch) else { return };
        for (row, flags) in flags.chunks_mut(pitch).take(region.rows.len()).enumerate() {
            for (column, flag) in flags[..region.columns.len()].iter_mut().enumerate() {
                let at = self.matrix().at(corner.into(), row, column);
                // SAFETY: `corner` has checked the region against the tensor.
                let bytes = unsafe { std::slice::from_raw_parts(at, self.format.size() as usize) };
                *flag = f64::from(bytes.iter().any(|&byte| byte != 0));
            }
        }
    }

    /// Every number, in row-major order.
    pub fn to_vec(self, isa: Isa) -> Vec<f64> {
        let [matrices, rows, columns] = self.sizes;
        let (count, size) = (matrices * rows * columns, size_of::<f64>() as isize);
        let dense = [(rows * columns) as isize * size, columns as isize * size, size];
        // Parameters are mostly so small that choosing how to copy them would cost more than the copy.
        if count > 0
            && self.format == Format::F64
            && (0..3).all(|axis| self.sizes[axis] == 1 || self.strides[axis] == dense[axis])
        {
            // SAFETY: the tensor is this many adjacent numbers.
            return unsafe { std::slice::from_raw_parts(self.origin.cast(), count) }.to_vec();
        }
        let mut numbers = vec![0.0; count];
        for matrix in 0..matrices {
            let region = Region { matrix, rows: 0..rows, columns: 0..columns };
            self.read(isa, &region, &mut numbers[matrix * rows * columns..], columns);
        }
        numbers
    }

    fn matrix(&self) -> Matrix {
        Matrix { format: self.format, row: self.strides[1], column: self.strides[2] }
    }

    /// The region's first number, unless it is empty. It must lie in the tensor, and fit in a
    /// slice of this length and pitch.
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
