//! The few dense routines that fitting needs, each on one thread.

use faer::{
    Accum, Mat, MatMut, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch},
        matmul::{
            matmul,
            triangular::{self, BlockStructure},
        },
        triangular_inverse::invert_lower_triangular,
        triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place},
    },
};
use fearless_simd::{Level, dispatch};

/// Every call to faer runs on one thread. Otherwise the order of its sums, and so their rounding,
/// would depend on the number of threads.
pub(crate) const ONE_THREAD: Par = Par::Seq;

/// Adds `factor · rowsᵀ · rows` to a lower triangle.
pub(crate) fn add_gram(lower: MatMut<f64>, rows: MatRef<f64>, factor: f64) {
    let (triangle, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    let columns = rows.transpose();
    triangular::matmul(lower, triangle, Accum::Add, columns, full, rows, full, factor, ONE_THREAD);
    leave_wide_registers();
}

/// Adds `left · right`.
pub(crate) fn add_product(sums: MatMut<f64>, left: MatRef<f64>, right: MatRef<f64>) {
    matmul(sums, Accum::Add, left, right, 1.0, ONE_THREAD);
    leave_wide_registers();
}

pub(crate) fn set_product(product: MatMut<f64>, left: MatRef<f64>, right: MatRef<f64>) {
    matmul(product, Accum::Replace, left, right, 1.0, ONE_THREAD);
    leave_wide_registers();
}

/// faer's assembly leaves the upper halves of the vector registers in use. Until they are cleared,
/// each call of `exp` from baseline x86 code can take many times as long.
fn leave_wide_registers() {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the processor has AVX.
        unsafe { std::arch::x86_64::_mm256_zeroupper() }
    }
}

/// Returns the dot product, over the length of the shorter slice.
#[inline]
pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    /// From this length on, wider vectors save more than the cost of a call that cannot be inlined.
    const LONG: usize = 48;
    match left.len().min(right.len()) {
        ..LONG => dot_in_lanes::<4>(left, right),
        _ => dispatch!(Level::new(), _simd => dot_in_lanes::<16>(left, right)),
    }
}

/// Keeps `N` independent partial sums, so that the compiler can vectorise the loop.
#[inline(always)]
fn dot_in_lanes<const N: usize>(left: &[f64], right: &[f64]) -> f64 {
    let count = left.len().min(right.len());
    let ((left, left_over), (right, right_over)) =
        (left[..count].as_chunks::<N>(), right[..count].as_chunks::<N>());
    let mut sums = [0.0; N];
    for (p, q) in left.iter().zip(right) {
        for lane in 0..N {
            sums[lane] += p[lane] * q[lane];
        }
    }
    for half in (0..N.ilog2()).rev().map(|power| 1 << power) {
        for lane in 0..half {
            sums[lane] += sums[lane + half];
        }
    }
    sums[0] + left_over.iter().zip(right_over).map(|(p, q)| p * q).sum::<f64>()
}

#[inline(always)]
pub(crate) fn add_scaled(sums: &mut [f64], values: &[f64], factor: f64) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// Returns the mean of the values that are not missing.
pub(crate) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let known = values.filter(|value| !value.is_nan());
    let (sum, count) = known.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// Returns the median of the values that are not missing, or NaN if there are none.
pub(crate) fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut known: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    known.sort_unstable_by(f64::total_cmp);
    match known.len() {
        0 => f64::NAN,
        count => known[(count - 1) / 2].midpoint(known[count / 2]),
    }
}

/// The factor of a Gram matrix with a penalty on its diagonal.
pub(crate) struct Cholesky(Mat<f64>);

impl Cholesky {
    /// Factors the matrix with the penalty and a little jitter on its diagonal. The jitter
    /// outweighs rounding in the sums, so a matrix with repeated columns still factors.
    pub fn new(lower: MatRef<f64>, penalty: impl Fn(usize) -> f64) -> Option<Self> {
        Self::exact(lower, |i| penalty(i) + 1e-13 * lower[(i, i)])
    }

    /// Factors the matrix with no jitter. Returns `None` unless it is positive definite.
    pub fn exact(lower: MatRef<f64>, penalty: impl Fn(usize) -> f64) -> Option<Self> {
        let (size, mut factor) = (lower.nrows(), lower.to_owned());
        (0..size).for_each(|i| factor[(i, i)] += penalty(i));
        let room = cholesky_in_place_scratch::<f64>(size, ONE_THREAD, Default::default());
        let (exact, mut scratch) = (Default::default(), MemBuffer::new(room));
        let stack = MemStack::new(&mut scratch);
        let outcome =
            cholesky_in_place(factor.as_mut(), exact, ONE_THREAD, stack, Default::default());
        leave_wide_registers();
        outcome.is_ok().then_some(Self(factor))
    }

    pub fn solve(&self, mut values: Vec<f64>) -> Vec<f64> {
        let mut column = MatMut::from_column_major_slice_mut(&mut values, self.0.nrows(), 1);
        solve_lower_triangular_in_place(self.0.as_ref(), column.as_mut(), ONE_THREAD);
        solve_upper_triangular_in_place(self.0.transpose(), column, ONE_THREAD);
        leave_wide_registers();
        values
    }

    /// The diagonal of the inverse of the factored matrix.
    pub fn variances(&self) -> Vec<f64> {
        let mut inverse = Mat::zeros(self.0.nrows(), self.0.ncols());
        invert_lower_triangular(inverse.as_mut(), self.0.as_ref(), ONE_THREAD);
        leave_wide_registers();
        inverse.col_iter().map(|column| column.squared_norm_l2()).collect()
    }
}
