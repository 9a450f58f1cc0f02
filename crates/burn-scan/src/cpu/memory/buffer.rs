//! Memory for results.

use burn::tensor::{Bytes, DType, Shape, TensorData};

use super::{Copier, Format, HostTensor, Matrix, Storage, View, pages};
use crate::{cpu::Isa, shape::is_countable};

/// Uninitialised memory for a tensor. Zeroing it first would cost as much as most scans.
pub(crate) struct Buffer {
    words: Words,
    shape: Shape,
    dtype: DType,
}

/// Allocated by element size, so that backends can take the vector over without a copy.
enum Words {
    One(Vec<u8>),
    Two(Vec<u16>),
    Four(Vec<u32>),
    Eight(Vec<u64>),
}

macro_rules! with_words {
    ($words:expr, $vector:pat => $value:expr) => {
        match $words {
            Words::One($vector) => $value,
            Words::Two($vector) => $value,
            Words::Four($vector) => $value,
            Words::Eight($vector) => $value,
        }
    };
}

impl Buffer {
    pub fn new(shape: Shape, dtype: DType) -> Self {
        assert!(is_countable(&shape), "a result of shape {:?} cannot be addressed", &shape[..]);
        let count = shape.num_elements();
        pages::keep_freed_memory_mapped(count * dtype.size());
        let words = match dtype.size() {
            1 => Words::One(Vec::with_capacity(count)),
            2 => Words::Two(Vec::with_capacity(count)),
            4 => Words::Four(Vec::with_capacity(count)),
            _ => Words::Eight(Vec::with_capacity(count)),
        };
        let mut buffer = Self { words, shape, dtype };
        pages::advise_huge_pages(buffer.origin(), count * dtype.size());
        buffer
    }

    pub(super) fn origin(&mut self) -> *mut u8 {
        with_words!(&mut self.words, vector => vector.as_mut_ptr().cast())
    }

    fn view(&mut self, axis: usize) -> View {
        View::new(&Storage::row_major(self.origin(), &self.shape), Format::of(self.dtype), axis)
    }

    /// Every element must have been written.
    pub(super) unsafe fn into_tensor<T: HostTensor>(self) -> T {
        let bytes = with_words!(self.words, mut vector => {
            vector.set_len(self.shape.num_elements());
            Bytes::from_elems(vector)
        });
        T::from_data(TensorData::from_bytes(bytes, self.shape, self.dtype))
    }
}

/// Where one result is written.
pub(crate) enum Sink<T> {
    Fresh(Buffer),
    /// An operand that nothing else holds, overwritten as it is read.
    Reused(T),
    /// The gradient of a broadcast operand: zeroed `f64` sums, and the dtype to round them to.
    Summed(Buffer, DType),
}

impl<T: HostTensor> Sink<T> {
    pub fn fresh(shape: Shape, dtype: DType, axis: usize) -> (Self, View) {
        let mut buffer = Buffer::new(shape, dtype);
        let view = buffer.view(axis);
        (Self::Fresh(buffer), view)
    }

    /// Takes the first of `donors` that can be overwritten, or allocates if there is none.
    pub fn reusing(
        donors: &mut [Option<T>],
        shape: &Shape,
        dtype: DType,
        axis: usize,
    ) -> (Self, View) {
        for donor in donors {
            if let Some(tensor) = donor
                && tensor.dtype() == dtype
                && tensor.shape() == *shape
                && let Some(origin) = tensor.exclusive_origin()
            {
                let view = View::new(&Storage::row_major(origin, shape), Format::of(dtype), axis);
                return (Self::Reused(donor.take().expect("it matched `Some`")), view);
            }
        }
        Self::fresh(shape.clone(), dtype, axis)
    }

    pub fn summed(shape: Shape, dtype: DType, axis: usize) -> (Self, View) {
        let mut buffer = Buffer::new(shape, DType::F64);
        let count = buffer.shape.num_elements();
        let view = buffer.view(axis);
        let first = view.origin.cast::<f64>();
        // SAFETY: the buffer has room for this many.
        unsafe { first.write_bytes(0, count) };
        let sums = Some(std::ptr::slice_from_raw_parts_mut(first, count));
        (Self::Summed(buffer, dtype), View { sums, ..view })
    }

    /// Every element of a fresh sink must have been written.
    pub unsafe fn into_tensor(self, isa: Isa) -> T {
        match self {
            Self::Reused(tensor) => tensor,
            Self::Fresh(buffer) | Self::Summed(buffer, DType::F64) => buffer.into_tensor(),
            Self::Summed(mut sums, dtype) => {
                let mut rounded = Buffer::new(sums.shape.clone(), dtype);
                let [from, to] =
                    [Format::F64, Format::of(dtype)].map(|format| Matrix::dense(format, 0));
                Copier::new(isa, from, to, 1, sums.shape.num_elements())
                    .run(sums.origin(), rounded.origin());
                rounded.into_tensor()
            }
        }
    }
}
