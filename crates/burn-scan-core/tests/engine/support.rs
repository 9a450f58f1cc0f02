//! Arrays with awkward strides, and the conditions that tests draw.

use std::io::Write;

use burn_scan_core::{
    Allocation, Array, Buffer, Dtype, SimdLevel, View,
    cpu::{Output, Plan, Settings},
};
use half::{bf16, f16};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};

pub type Random = Xoshiro256PlusPlus;

/// The shape of a test array. Scans run along its middle axis.
pub type Shape = [usize; 3];

/// Runs a test on `count` seeds. The environment variable `SEEDS_PERCENT` scales that count.
pub fn for_seeds(count: u64, test: impl Fn(&mut Random)) {
    let percent = std::env::var("SEEDS_PERCENT").map_or(100, |text| text.parse().unwrap());
    for seed in 0..(count * percent).div_ceil(100) {
        // This shows only if the test fails.
        println!("seed {seed}");
        test(&mut Random::seed_from_u64(seed));
    }
}

#[test]
fn say_which_instruction_sets_are_covered() {
    let names: Vec<String> = SimdLevel::available().iter().map(SimdLevel::to_string).collect();
    // The test harness would hide what `println!` writes.
    writeln!(std::io::stderr(), "These tests cover {}.", names.join(", ")).unwrap();
    if let Ok(required) = std::env::var("REQUIRED_INSTRUCTION_SET") {
        assert!(names.contains(&required));
    }
}

pub fn pick<T: Copy>(choices: &[T], random: &mut Random) -> T {
    *choices.choose(random).unwrap()
}

pub fn settings(random: &mut Random) -> Settings {
    let chunks = Plan::Chunks(pick(&[1, 2, 7, 16, 33, 130], random));
    Settings {
        plan: pick(
            &[Plan::Auto, Plan::Auto, Plan::Auto, Plan::Serial, Plan::Lanes, chunks],
            random,
        ),
        simd: Some(pick(&SimdLevel::available(), random)),
        allocation: pick(&[Allocation::Heap, Allocation::Pooled], random),
    }
}

/// Draws a shape of at most `most` elements, with sizes on both sides of the edges of vectors and
/// tiles.
pub fn shape(most: usize, random: &mut Random) -> Shape {
    loop {
        let shape = [(); 3].map(|()| match random.random_range(0..40) {
            0 => 0,
            1..12 => 1,
            12..22 => random.random_range(2..8),
            22..30 => random.random_range(8..36),
            _ => pick(&[16, 48, 64, 127, 128, 129, 257, 530, 1024, 2100, 4500], random),
        });
        if shape.iter().map(|&size| size.max(1)).product::<usize>() <= most {
            return shape;
        }
    }
}

/// `shape` with some of its sizes set to 1.
pub fn broadcast(shape: Shape, random: &mut Random) -> Shape {
    shape.map(|size| if random.random_bool(0.4) { 1 } else { size })
}

pub fn indices([outer, length, inner]: Shape) -> impl Iterator<Item = Shape> {
    (0..outer * length * inner)
        .map(move |at| [at / inner / length, at / inner % length, at % inner])
}

/// Values in row-major order. Indexing broadcasts them.
#[derive(Clone, Debug)]
pub struct Values {
    pub shape: Shape,
    pub values: Vec<f64>,
}

impl Values {
    pub fn from_fn(shape: Shape, value: impl FnMut(Shape) -> f64) -> Self {
        Self { shape, values: indices(shape).map(value).collect() }
    }

    pub fn zeros(shape: Shape) -> Self {
        Self::from_fn(shape, |_| 0.0)
    }

    fn offset(&self, index: Shape) -> usize {
        index.iter().zip(self.shape).fold(0, |offset, (&at, size)| offset * size + at.min(size - 1))
    }

    /// Asserts that `got` matches these values. It allows one rounding to the dtype of `got`, plus
    /// f64 rounding noise in proportion to the largest value.
    #[track_caller]
    pub fn assert_matches(&self, got: &View) {
        assert_eq!(got.shape(), self.shape);
        let (epsilon, smallest) = match got.dtype() {
            Dtype::F16 => (f16::EPSILON.to_f64(), f16::MIN_POSITIVE.to_f64()),
            Dtype::BF16 => (bf16::EPSILON.to_f64(), f32::MIN_POSITIVE.into()),
            Dtype::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
            _ => (f64::EPSILON, f64::MIN_POSITIVE),
        };
        let finite = self.values.iter().filter(|value| value.is_finite());
        let noise = 1e-11 * finite.fold(1e-3, |most, value| value.abs().max(most));
        for (at, (got, &want)) in got.to_f64().into_iter().zip(&self.values).enumerate() {
            let is_close = (got - want).abs() <= epsilon * want.abs().max(smallest) + noise;
            assert!(
                got == want || is_close && want.is_finite(),
                "at {at} of {:?}: got {got:e}, want {want:e}",
                self.shape,
            );
        }
    }
}

impl std::ops::Index<Shape> for Values {
    type Output = f64;

    fn index(&self, index: Shape) -> &f64 {
        &self.values[self.offset(index)]
    }
}

impl std::ops::IndexMut<Shape> for Values {
    fn index_mut(&mut self, index: Shape) -> &mut f64 {
        let offset = self.offset(index);
        &mut self.values[offset]
    }
}

pub fn rounded(value: f64, dtype: Dtype) -> f64 {
    match dtype {
        Dtype::F16 => f16::from_f64(value).to_f64(),
        Dtype::BF16 => bf16::from_f64(value).to_f64(),
        Dtype::F32 => f64::from(value as f32),
        Dtype::F64 => value,
        _ => value.trunc(),
    }
}

/// An array in a buffer of exactly the size that it needs, so that a sanitiser sees any overrun.
pub struct Stored {
    pub values: Values,
    dtype: Dtype,
    pub buffer: Buffer,
    offset: usize,
    strides: [isize; 3],
}

impl Stored {
    pub fn row_major(values: Values, dtype: Dtype) -> Self {
        let [_, length, inner] = values.shape;
        Self::new(values, dtype, [length * inner, inner, 1].map(usize::cast_signed))
    }

    /// Stores the values row-major half of the time. Otherwise the axes may be permuted, have gaps
    /// or run backwards.
    pub fn random_layout(values: Values, dtype: Dtype, random: &mut Random) -> Self {
        if random.random() {
            return Self::row_major(values, dtype);
        }
        let (mut strides, mut stride) = ([0; 3], pick(&[1, 1, 1, 2], random));
        for axis in pick(&[[2, 1, 0], [2, 0, 1], [1, 2, 0], [0, 1, 2], [1, 0, 2]], random) {
            strides[axis] = stride * pick(&[1, 1, 1, -1], random);
            stride *= values.shape[axis] as isize + pick(&[0, 0, 3], random);
        }
        Self::new(values, dtype, strides)
    }

    fn new(mut values: Values, dtype: Dtype, strides: [isize; 3]) -> Self {
        values.values.iter_mut().for_each(|value| *value = rounded(*value, dtype));
        let edges =
            [0, 1, 2].map(|axis| values.shape[axis].saturating_sub(1) as isize * strides[axis]);
        let offset: isize = edges.iter().map(|&edge| -edge.min(0)).sum();
        let mut numbers =
            vec![7.0; edges.iter().map(|edge| edge.unsigned_abs()).sum::<usize>() + 1];
        for index in indices(values.shape) {
            let place: isize = (0..3).map(|axis| index[axis] as isize * strides[axis]).sum();
            numbers[(offset + place) as usize] = values[index];
        }
        let numbers = numbers.iter();
        let buffer = match dtype {
            Dtype::F16 => Buffer::U16(numbers.map(|&x| f16::from_f64(x).to_bits()).collect()),
            Dtype::BF16 => Buffer::U16(numbers.map(|&x| bf16::from_f64(x).to_bits()).collect()),
            Dtype::F32 => Buffer::U32(numbers.map(|&x| (x as f32).to_bits()).collect()),
            Dtype::F64 => Buffer::U64(numbers.map(|x| x.to_bits()).collect()),
            _ => integers(numbers.map(|&x| x as i64), dtype),
        };
        Self { values, dtype, buffer, offset: offset as usize, strides }
    }

    pub fn view(&self) -> View<'_> {
        View::new(&self.buffer, self.dtype, self.offset, &self.values.shape, &self.strides)
    }

    /// A view that is overwritable if the array is row-major.
    pub fn view_mut(&mut self) -> View<'_> {
        match self.view().is_row_major() && self.offset == 0 {
            true => View::overwritable(&mut self.buffer, self.dtype, &self.values.shape),
            false => self.view(),
        }
    }
}

/// A buffer of these integers, each wrapped to the size of `dtype`.
pub fn integers(numbers: impl Iterator<Item = i64>, dtype: Dtype) -> Buffer {
    match dtype.size() {
        1 => Buffer::U8(numbers.map(|x| x as u8).collect()),
        2 => Buffer::U16(numbers.map(|x| x as u16).collect()),
        4 => Buffer::U32(numbers.map(|x| x as u32).collect()),
        _ => Buffer::U64(numbers.map(|x| x as u64).collect()),
    }
}

/// A result, which may have replaced one of `lent`.
pub fn view_of<'a>(output: &'a Output, lent: &'a [Stored]) -> View<'a> {
    match output {
        Output::New(array) => array.view(),
        Output::Overwritten(index) => lent[*index].view(),
    }
}

pub fn new_array(output: Output) -> Array {
    let Output::New(array) = output else { panic!("nothing could be overwritten") };
    array
}
