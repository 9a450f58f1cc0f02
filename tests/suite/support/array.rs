//! Plain f64 arrays of rank four, their conversion to tensors with awkward memory layouts, and the
//! comparison of a tensor with its expected values.

use burn::tensor::{DType, Device, Slice, Tensor, TensorData, kind::Basic};
use rand::{RngExt, rngs::Xoshiro256PlusPlus};

use super::{agrees, values};

pub type Shape = [usize; 4];
pub type Random = Xoshiro256PlusPlus;

#[derive(Clone, Debug)]
pub struct Array {
    pub shape: Shape,
    pub values: Vec<f64>,
}

/// How a tensor lies in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    RowMajor,
    /// Two axes are swapped.
    Swapped(usize, usize),
    /// One axis has a negative stride.
    Flipped(usize),
    /// The tensor is a slice of one that is longer on this axis.
    Sliced(usize),
}

/// Every index of `shape`, in row-major order.
pub fn indices([a, b, c, d]: Shape) -> impl Iterator<Item = Shape> {
    (0..a * b * c * d).map(move |i| [i / (b * c * d), i / (c * d) % b, i / d % c, i % d])
}

pub fn with_size(mut shape: Shape, axis: usize, size: usize) -> Shape {
    shape[axis] = size;
    shape
}

/// Returns `shape` with size 1 on the axes whose bits are set in `mask`.
pub fn squeezed(shape: Shape, mask: u8) -> Shape {
    std::array::from_fn(|axis| if mask >> axis & 1 == 1 { 1 } else { shape[axis] })
}

impl Array {
    pub fn zeros(shape: Shape) -> Self {
        Self { shape, values: vec![0.0; shape.iter().product()] }
    }

    /// Fills an array by calling `value`, and rounds each number so that `dtype` holds it exactly.
    pub fn sample(shape: Shape, dtype: DType, mut value: impl FnMut() -> f64) -> Self {
        let drawn: Vec<f64> = indices(shape).map(|_| value()).collect();
        Self { shape, values: rounded(drawn, dtype) }
    }

    pub fn uniform(shape: Shape, dtype: DType, random: &mut Random) -> Self {
        Self::sample(shape, dtype, || random.random_range(-1.0..1.0))
    }

    fn offset(&self, index: Shape) -> usize {
        index
            .iter()
            .zip(self.shape)
            .fold(0, |offset, (&at, size)| offset * size + if size == 1 { 0 } else { at })
    }

    pub fn tensor<K: Basic>(&self, dtype: DType, layout: Layout, device: &Device) -> Tensor<4, K> {
        let stored = |shape: Shape, source: &dyn Fn(Shape) -> Shape| {
            let values: Vec<f64> = indices(shape).map(|index| self[source(index)]).collect();
            Tensor::<4, K>::from_data(TensorData::new(values, shape), (device, dtype))
        };
        match if self.values.is_empty() { Layout::RowMajor } else { layout } {
            Layout::RowMajor => stored(self.shape, &|index| index),
            Layout::Swapped(p, q) => {
                let swap = |index: Shape| with_size(with_size(index, p, index[q]), q, index[p]);
                stored(swap(self.shape), &swap).swap_dims(p, q)
            }
            Layout::Flipped(axis) => stored(self.shape, &|index| {
                with_size(index, axis, self.shape[axis] - 1 - index[axis])
            })
            .slice_dim(axis, Slice::new(0, None, -1)),
            Layout::Sliced(axis) => {
                let size = self.shape[axis];
                let clamp = |index: Shape| with_size(index, axis, index[axis].clamp(1, size) - 1);
                stored(with_size(self.shape, axis, size + 3), &clamp).narrow(axis, 1, size)
            }
        }
    }
}

/// Indexing broadcasts: on an axis of size 1, any index reads the one element.
impl std::ops::Index<Shape> for Array {
    type Output = f64;

    fn index(&self, index: Shape) -> &f64 {
        &self.values[self.offset(index)]
    }
}

impl std::ops::IndexMut<Shape> for Array {
    fn index_mut(&mut self, index: Shape) -> &mut f64 {
        let offset = self.offset(index);
        &mut self.values[offset]
    }
}

/// The values that an op should return. Each value has a magnitude, the sum of the absolute values
/// of the terms that were added to make it, which sets how much rounding error is allowed.
#[derive(Clone, Debug)]
pub struct Expected {
    pub values: Array,
    pub magnitudes: Array,
}

impl Expected {
    pub fn zeros(shape: Shape) -> Self {
        Self { values: Array::zeros(shape), magnitudes: Array::zeros(shape) }
    }

    pub fn add(&mut self, index: Shape, value: f64, magnitude: f64) {
        self.values[index] += value;
        self.magnitudes[index] += magnitude;
    }

    /// Checks `got` against the expected values. The tolerance covers one rounding to the tensor's
    /// dtype, plus the rounding errors of the type that the target accumulates in.
    #[track_caller]
    pub fn check(&self, what: &str, got: Tensor<4>) {
        let in_f64 = crate::target::accumulator(got.dtype()) == DType::F64;
        self.check_with(what, got, if in_f64 { 1e-14 } else { 2.0 * f64::from(f32::EPSILON) });
    }

    /// Checks `got`, allowing one rounding to its dtype plus `noise` times each value's magnitude.
    #[track_caller]
    pub fn check_with(&self, what: &str, got: Tensor<4>, noise: f64) {
        assert_eq!(got.dims(), self.values.shape, "the shape of {what}");
        let info = got.dtype().finfo().unwrap();
        // Where the target accumulates in f32, the manual says that a value that underflows is lost.
        let in_f32 = crate::target::accumulator(got.dtype()) == DType::F32;
        let nearest = rounded(self.values.values.clone(), got.dtype());
        for ((index, got), nearest) in indices(self.values.shape).zip(values(got)).zip(nearest) {
            let want = self.values[index];
            let allowed =
                info.epsilon * want.abs().max(info.min_positive) + noise * self.magnitudes[index];
            let is_subnormal = |value: f64| value.abs() < f32::MIN_POSITIVE.into();
            let has_underflowed = in_f32 && is_subnormal(got) && is_subnormal(want);
            assert!(
                got == nearest || has_underflowed || agrees(got, want, allowed),
                "{what} at {index:?}: got {got:e}, want {want:e}"
            );
        }
    }
}

fn rounded(values: Vec<f64>, dtype: DType) -> Vec<f64> {
    let count = values.len();
    TensorData::new(values, [count]).convert_dtype(dtype).iter::<f64>().collect()
}
