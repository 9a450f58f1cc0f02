//! Where results are written.

use std::ops::Range;

use super::{Copier, Format, LaneView, Matrix};
use crate::{
    Allocation, Array, Buffer, Dtype, View,
    array::Unwritten,
    cpu::{Settings, threads},
    simd::Isa,
};

/// One result of a call.
#[derive(Debug)]
pub enum Output {
    /// The result has memory of its own.
    New(Array),
    /// The result has replaced the [overwritable](View::overwritable) view at this index.
    Overwritten(usize),
}

/// Asks for the gradient of an operand. It is summed over the axes that the operand broadcasts
/// along.
#[derive(Clone, Copy, Debug)]
pub struct Gradient<'a> {
    /// The operand's shape.
    pub shape: &'a [usize],
    /// The operand's dtype.
    pub dtype: Dtype,
}

/// Where one result is written.
pub(crate) enum Sink {
    New(Unwritten),
    /// The operand at this index, overwritten as it is read.
    Overwriting(usize),
    /// The gradient of a broadcast operand: zeroed `f64` sums, and the dtype to round them to.
    Summed(Unwritten, Dtype),
}

impl Sink {
    #[inline]
    pub fn new(
        allocation: Allocation,
        shape: &[usize],
        dtype: Dtype,
        axis: usize,
    ) -> (Self, LaneView) {
        let array = Unwritten::new(allocation, shape, dtype);
        // SAFETY: kernels read nothing from a sink.
        let view = LaneView::of(&unsafe { array.view() }, axis);
        (Self::New(array), view)
    }

    /// A sink that overwrites an input, if one of `donors` is overwritable and has this shape and
    /// dtype. That donor is removed from the list. The sink writes through the same pointer that
    /// the donor is read through.
    #[inline]
    pub fn overwriting(
        donors: &mut [Option<&View>],
        shape: &[usize],
        dtype: Dtype,
        axis: usize,
    ) -> Option<(Self, LaneView)> {
        let fits = |view: &mut &View| {
            view.is_overwritable() && view.dtype() == dtype && view.shape() == shape
        };
        donors.iter_mut().enumerate().find_map(|(index, donor)| {
            Some((Self::Overwriting(index), LaneView::of(donor.take_if(fits)?, axis)))
        })
    }

    pub fn summed(
        allocation: Allocation,
        Gradient { shape, dtype }: Gradient,
        axis: usize,
    ) -> (Self, LaneView) {
        let allocation = if dtype == Dtype::F64 { allocation } else { Allocation::Pooled };
        let array = Unwritten::new(allocation, shape, Dtype::F64);
        // SAFETY: the sums are zeroed before anything reads them.
        let mut view = LaneView::of(&unsafe { array.view() }, axis);
        let count = shape.iter().product();
        view.sums = Some(std::ptr::slice_from_raw_parts_mut(view.origin.cast(), count));
        let shared = &view;
        // SAFETY: the array has room for this many, and the pieces do not overlap.
        for_pieces(count, &|piece| unsafe {
            shared.origin.cast::<f64>().add(piece.start).write_bytes(0, piece.len());
        });
        (Self::Summed(array, dtype), view)
    }

    /// Turns the sink into a result. Every element of a new sink must have been written.
    #[inline]
    pub unsafe fn finish(self, settings: Settings) -> Output {
        Output::New(match self {
            Self::Overwriting(index) => return Output::Overwritten(index),
            Self::New(array) | Self::Summed(array, Dtype::F64) => array.assume_written(),
            Self::Summed(sums, dtype) => converted(settings, &sums.view(), dtype),
        })
    }

    /// Finishes a sink that overwrites nothing, under the contract of [`finish`](Self::finish).
    pub unsafe fn into_array(self, settings: Settings) -> Array {
        match self.finish(settings) {
            Output::New(array) => array,
            Output::Overwritten(_) => unreachable!("the call offered no donors"),
        }
    }
}

/// A copy of a row-major array of floats, in another dtype.
fn converted(settings: Settings, source: &View, dtype: Dtype) -> Array {
    assert!(source.is_row_major());
    let array = Unwritten::new(settings.allocation, source.shape(), dtype);
    // SAFETY: both arrays are row-major and have one shape, and the pieces cover them once.
    unsafe {
        let views = [source, &array.view()];
        let [from, to] = views.map(|view| Matrix::dense(Format::of(view.dtype()), 0));
        for_pieces(source.shape().iter().product(), &|piece| {
            let [read, write] =
                views.map(|view| view.origin().add(piece.start * view.dtype().size()));
            Copier::new(Isa::detect(settings.simd), from, to, 1, piece.len()).run(read, write);
        });
        array.assume_written()
    }
}

/// Shares a cheap pass over `count` numbers among threads.
fn for_pieces(count: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    const PIECE: usize = 1 << 15;
    threads::for_each(count.div_ceil(PIECE), &|index| {
        task(index * PIECE..count.min((index + 1) * PIECE))
    });
}

impl View<'_> {
    /// The elements of a row-major array of floats, in order.
    pub fn to_f64(&self) -> Vec<f64> {
        let settings = Settings { allocation: Allocation::Heap, ..Settings::default() };
        match converted(settings, self, Dtype::F64).buffer {
            Buffer::U64(words) => words.into_iter().map(f64::from_bits).collect(),
            _ => unreachable!("an array of `f64` on the heap has 64-bit words"),
        }
    }
}
