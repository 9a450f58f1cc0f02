//! Sums of products on a GPU or a server, with the precision of f64 whether or not it has f64.
//!
//! Summed in f32, `V` would be wrong by more than its small eigenvalues. Compensated sums do not
//! survive shader compilers, which reorder floats. So f32 features are cut into integer digits,
//! whose products add up exactly.

use burn::tensor::{DType, Int, Tensor, TensorData};
use burn_scan::{Reduce, array_reduce};
use faer::{Mat, MatRef};

use super::finite_values;
use crate::{FwfError, device::read};

/// Digits run from minus half of this to half of it.
const BASE: f64 = 256.0;

/// This many digits hold 31 bits below each column's largest value.
const DIGITS: usize = 4;

/// Products of digits over this many rows stay within i32.
const EXACT_ROWS: usize = 1 << 16;

/// The exponent of a column's scale is limited to this, so that the scale and its reciprocal are
/// both normal f32 numbers.
const MOST_DOUBLINGS: f64 = 126.0;

/// `ZᵀZ`, where `Z` is the features with the targets as one more column.
pub(super) fn products(
    features: Tensor<2>,
    targets: Tensor<2>,
    first_row: usize,
) -> Result<Mat<f64>, FwfError> {
    let ([rows, columns], wide) = (features.dims(), features.dtype() == DType::F64);
    let mut sums = Mat::zeros(columns + 1, columns + 1);
    if rows == 0 {
        return Ok(sums);
    }
    let dtype = if wide { DType::F64 } else { DType::F32 };
    let (features, targets) = (features.cast(dtype), targets.cast(dtype));
    let mut largest = peaks(features.clone(), first_row, "features")?;
    largest.extend(peaks(targets.clone(), first_row, "target")?);
    let table = Tensor::cat(vec![features, targets], 1);
    if wide {
        #[expect(clippy::disallowed_methods, reason = "f64 is never rounded")]
        let products = read(table.clone().transpose().matmul(table))?;
        return Ok(square(&products, columns + 1).to_owned());
    }

    let unit =
        |peak: f64| (peak.log2() - BASE.log2() + 1.0).ceil().clamp(-MOST_DOUBLINGS, MOST_DOUBLINGS);
    let units: Vec<f64> = largest.into_iter().map(|peak| unit(peak).exp2()).collect();
    let scales: Vec<f64> = units.iter().map(|unit| unit.recip()).collect();
    let scales =
        Tensor::from_data(TensorData::new(scales, [1, columns + 1]), (&table.device(), dtype));
    for part in (table * scales).split(EXACT_ROWS, 0) {
        add_exactly(&mut sums, part)?;
    }
    Ok(Mat::from_fn(columns + 1, columns + 1, |i, j| sums[(i, j)] * units[i] * units[j]))
}

/// The largest magnitude in each column, if every value is finite.
pub(super) fn peaks(
    batch: Tensor<2>,
    first_row: usize,
    place: &'static str,
) -> Result<Vec<f64>, FwfError> {
    let peaks = read(array_reduce(batch.clone().abs(), [1, batch.dims()[1]], Reduce::Max))?;
    if !peaks.iter().all(|peak| peak.is_finite()) {
        finite_values(batch, first_row, place)?;
    }
    Ok(peaks)
}

/// Adds `restᵀ · rest` to the sums. No number in `rest` may exceed half of `BASE` in size.
fn add_exactly(sums: &mut Mat<f64>, mut rest: Tensor<2>) -> Result<(), FwfError> {
    let mut digits: Vec<Tensor<2, Int>> = Vec::with_capacity(DIGITS);
    for place in 0..DIGITS {
        let digit = rest.clone().round();
        rest = (rest - digit.clone()) * BASE;
        digits.push(digit.int().cast(DType::I32));
        for (other, earlier) in digits.iter().enumerate() {
            #[expect(clippy::disallowed_methods, reason = "integers are never rounded")]
            let products = read(earlier.clone().transpose().matmul(digits[place].clone()))?;
            let products = square(&products, sums.nrows());
            let weight =
                BASE.powi(-((place + other) as i32)) / if other == place { 2.0 } else { 1.0 };
            *sums += (products + products.transpose()) * weight;
        }
    }
    Ok(())
}

fn square(values: &[f64], size: usize) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(values, size, size)
}
