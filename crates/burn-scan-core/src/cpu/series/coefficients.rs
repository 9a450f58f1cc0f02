//! The parameters in the form that the kernels read, and the arithmetic of one mode.

use std::f64::consts::LOG2_E;

use fearless_simd::Simd;

use super::{SeriesCall, SeriesOperands};
use crate::simd::{Bundle, Precision};
#[cfg(feature = "cpu")]
use crate::{View, cpu::memory::Strided, simd::Isa};

/// The number of lanes in the widest vector of `f64`. Tables are padded with zeros to a multiple of
/// this.
const PADDING: usize = 8;

/// The parameters of a series, as tables that kernels can load vectors from.
///
/// A curve is `exp(-u²/2) · Σ w[k] · u^k / √(k!)`. At high orders `1/√(k!)` would underflow, so the
/// kernels work with `v = u / unit`, whose coefficients `w[k] · unit^k / √(k!)` all stay in range.
///
/// Unless its comment says otherwise, each row of a table has an entry for each mode, padded to
/// `stride` numbers.
#[derive(Clone, Debug)]
pub(super) struct SeriesTables<T> {
    pub call: SeriesCall,
    pub stride: usize,
    pub centres: Vec<T>,
    /// `1 / (width · unit)`.
    pub scales: Vec<T>,
    /// The mixing weights, with a row for each column of `x`. The table is empty if modes are not
    /// mixed.
    pub mixing: Vec<T>,
    /// For each output, a row for each power of `v`.
    pub polynomials: Vec<T>,
    /// `unit^k / √(k!)`.
    pub normalisers: Vec<f64>,
    /// A padded row for each output, with a slope for each column of `x`. The table is empty if
    /// there are no slopes.
    pub slopes: Vec<T>,
    pub intercepts: Vec<T>,
}

impl<T: Precision> SeriesTables<T> {
    const IS_WIDE: bool = size_of::<T>() == size_of::<f64>();

    /// The scale between `u` and `v`. It is a power of two near the square root of the highest
    /// order.
    pub const UNIT: f64 = if Self::IS_WIDE { 16.0 } else { 4.0 };

    /// The largest magnitude of `v`.
    pub const LIMIT: f64 = SeriesCall::reach(Self::IS_WIDE) / Self::UNIT;

    /// The envelope is `exp(-CURVATURE · v² / 2)`.
    const CURVATURE: f64 = Self::UNIT * Self::UNIT;

    /// Builds the tables from all the operands of a call, `x` included, and checks their sizes.
    #[cfg(feature = "cpu")]
    #[track_caller]
    pub fn of_operands(isa: Isa, operands: &[View], call: SeriesCall) -> Self {
        assert_eq!(operands[0].shape(), [call.rows, call.width], "`x` does not fit {call:?}");
        let read = |view: Option<&View>| Some(Strided::of(view?).to_vec(isa));
        Self::new(call.parameters(&operands[1..]).map(read), call)
    }

    #[track_caller]
    pub fn new(values: SeriesOperands<Vec<f64>>, call: SeriesCall) -> Self {
        let SeriesCall { modes, order, outputs, width, .. } = call;
        let stride = modes.max(1).next_multiple_of(PADDING);
        let values = values.map(Option::unwrap_or_default);
        let sizes = values.each_ref().map(Vec::len);
        assert_eq!(sizes, call.parameter_sizes(), "the parameters do not fit {call:?}");
        let [centres, log_widths, weights, mixing, slopes, intercepts] = values;

        let mut normalisers = vec![1.0; order];
        for k in 1..order {
            normalisers[k] = normalisers[k - 1] * Self::UNIT / (k as f64).sqrt();
        }
        let mut polynomials = vec![T::default(); outputs * order * stride];
        for (index, weights) in weights.chunks_exact(order.max(1)).enumerate() {
            let first = index / modes * order * stride + index % modes;
            for (k, (weight, normaliser)) in weights.iter().zip(&normalisers).enumerate() {
                polynomials[first + k * stride] = T::of(weight * normaliser);
            }
        }
        let scales: Vec<f64> = log_widths.iter().map(|log| (-log).exp() / Self::UNIT).collect();
        Self {
            call,
            stride,
            centres: padded(&centres, modes),
            scales: padded(&scales, modes),
            mixing: padded(&mixing, modes),
            polynomials,
            normalisers,
            slopes: padded(&slopes, width),
            intercepts: padded(&intercepts, outputs),
        }
    }

    /// An output's rows of [`polynomials`](Self::polynomials).
    #[inline(always)]
    pub fn polynomial_of(&self, output: usize) -> &[T] {
        let size = self.call.order * self.stride;
        &self.polynomials[output * size..][..size]
    }

    /// The coefficients of `p'(v) - CURVATURE · v · p(v)`, where `p` is the polynomial. For each
    /// output there is a row for each power of `v`. Multiplied by the envelope, this polynomial is
    /// the curve's derivative with respect to `v`.
    pub fn derivatives(&self) -> Vec<T> {
        let (SeriesCall { order, outputs, .. }, stride) = (self.call, self.stride);
        let mut derivatives = Vec::with_capacity(outputs * (order + 1) * stride);
        for polynomial in (0..outputs).map(|output| self.polynomial_of(output)) {
            let entry = |at: usize| polynomial.get(at).map_or(0.0, |&entry| entry.into());
            for k in 0..=order {
                derivatives.extend((k * stride..(k + 1) * stride).map(|at| {
                    let lower = at.checked_sub(stride).map_or(0.0, entry);
                    T::of((k + 1) as f64 * entry(at + stride) - Self::CURVATURE * lower)
                }));
            }
        }
        derivatives
    }

    /// One output's slopes, or an empty slice if the series has none.
    #[inline(always)]
    pub fn slopes_of(&self, output: usize) -> &[T] {
        let size = self.call.width.next_multiple_of(PADDING);
        self.slopes.get(output * size..(output + 1) * size).unwrap_or_default()
    }

    pub fn intercept_of(&self, output: usize) -> T {
        self.intercepts.get(output).copied().unwrap_or_default()
    }

    /// Computes `v` and the envelope from a mode's input.
    #[inline(always)]
    pub fn argument<S: Simd, const N: usize>(
        &self,
        lanes: impl LaneMapping<S, T, N>,
        value: Bundle<S, T, N>,
    ) -> [Bundle<S, T, N>; 2] {
        let v = ((value - lanes.of(&self.centres)) * lanes.of(&self.scales))
            .clamp_magnitude(Self::LIMIT);
        [v, (v * v).exp2_of_product(-0.5 * Self::CURVATURE * LOG2_E)]
    }

    /// Evaluates a polynomial by Horner's rule. `table` has a row for each power.
    #[inline(always)]
    pub fn polynomial<S: Simd, const N: usize>(
        &self,
        lanes: impl LaneMapping<S, T, N>,
        table: &[T],
        v: Bundle<S, T, N>,
    ) -> Bundle<S, T, N> {
        let (mut lower, highest) = table.split_at(table.len() - self.stride);
        let mut sum = lanes.of(highest);
        while let Some(last) = lower.len().checked_sub(self.stride) {
            let row;
            (lower, row) = lower.split_at(last);
            sum = sum.mul_add(v, lanes.of(row));
        }
        sum
    }
}

/// Says which mode each lane of a bundle works on. In a batch, all lanes have the same mode and
/// each has its own row. For a single row, each lane has its own mode. The arithmetic is the same
/// in both cases, and so are the bits.
pub(super) trait LaneMapping<S: Simd, T: Precision, const N: usize>: Copy {
    /// Each lane's entry in one row of a table.
    fn of(self, row: &[T]) -> Bundle<S, T, N>;
}

/// Every lane has the mode or the column at this index.
#[derive(Clone, Copy)]
pub(super) struct Broadcast<S>(pub S, pub usize);

/// The lanes have the modes or the columns from this index on.
#[derive(Clone, Copy)]
pub(super) struct Consecutive<S>(pub S, pub usize);

impl<S: Simd, T: Precision, const N: usize> LaneMapping<S, T, N> for Broadcast<S> {
    #[inline(always)]
    fn of(self, row: &[T]) -> Bundle<S, T, N> {
        Bundle::splat(self.0, row[self.1])
    }
}

impl<S: Simd, T: Precision, const N: usize> LaneMapping<S, T, N> for Consecutive<S> {
    #[inline(always)]
    fn of(self, row: &[T]) -> Bundle<S, T, N> {
        Bundle::load(self.0, &row[self.1..])
    }
}

/// Rows of `length` values, each padded with zeros.
fn padded<T: Precision>(values: &[f64], length: usize) -> Vec<T> {
    let (length, stride) = (length.max(1), length.max(1).next_multiple_of(PADDING));
    let mut table = vec![T::default(); values.len() / length * stride];
    for (row, values) in table.chunks_exact_mut(stride).zip(values.chunks_exact(length)) {
        row.iter_mut().zip(values).for_each(|(entry, &value)| *entry = T::of(value));
    }
    table
}
