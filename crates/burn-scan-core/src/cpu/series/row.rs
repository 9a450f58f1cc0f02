//! The sums of a single row, with vectors across its modes.

use fearless_simd::{Simd, dispatch};

use super::{
    SeriesCall, SeriesOperands,
    coefficients::{Consecutive, LaneMapping, SeriesTables},
};
use crate::{
    SimdLevel,
    simd::{Bundle, Isa},
};

type ModeVector<S> = Bundle<S, f64, 1>;

/// A Gaussian series in plain numbers, for one row at a time.
///
/// It works in f64 and does not allocate. Its sums have the same bits as those of
/// `gaussian_series` on f64 tensors on the CPU.
#[derive(Clone, Debug)]
pub struct RowSeries {
    isa: Isa,
    series: SeriesTables<f64>,
}

impl RowSeries {
    #[doc(hidden)]
    pub fn new(
        values: SeriesOperands<Vec<f64>>,
        call: SeriesCall,
        simd: Option<SimdLevel>,
    ) -> Self {
        Self { isa: Isa::detect(simd), series: SeriesTables::new(values, call) }
    }

    /// Writes each output's sum.
    ///
    /// # Panics
    ///
    /// If `row` or `outputs` has the wrong length.
    #[track_caller]
    pub fn evaluate(&self, row: &[f64], outputs: &mut [f64]) {
        let call = &self.series.call;
        assert!(
            (row.len(), outputs.len()) == (call.width, call.outputs),
            "the series takes {} values to {} outputs, not {} to {}",
            call.width,
            call.outputs,
            row.len(),
            outputs.len(),
        );
        dispatch!(self.isa.0, simd => self.sums(simd, row, outputs));
    }

    #[inline(always)]
    fn sums<S: Simd>(&self, simd: S, row: &[f64], outputs: &mut [f64]) {
        let (series, width) = (&self.series, ModeVector::<S>::WIDTH);
        for (output, sum) in outputs.iter_mut().enumerate() {
            let (slopes, polynomials) = (series.slopes_of(output), series.polynomial_of(output));
            let mut partials = ModeVector::zero(simd);
            for first in (0..slopes.len().min(row.len())).step_by(width) {
                let values = ModeVector::load_padded(simd, &row[first..]);
                partials = values.mul_add(Consecutive(simd, first).of(slopes), partials);
            }
            for first in (0..series.call.modes).step_by(width) {
                let lanes = Consecutive(simd, first);
                let [v, envelope] = series.argument(lanes, self.mode_inputs(simd, first, row));
                partials = envelope.mul_add(series.polynomial(lanes, polynomials, v), partials);
            }
            *sum = series.intercept_of(output);
            for partial in ModeVector::numbers(&[partials]) {
                *sum += partial;
            }
        }
    }

    /// The inputs of one vector of modes, starting at mode `first`.
    #[inline(always)]
    fn mode_inputs<S: Simd>(&self, simd: S, first: usize, row: &[f64]) -> ModeVector<S> {
        let SeriesTables { call, mixing, stride, .. } = &self.series;
        if !call.is_mixed {
            return ModeVector::load_padded(simd, &row[first..]);
        }
        let mut mixtures = ModeVector::zero(simd);
        for (column, &value) in row.iter().enumerate() {
            let weights = Consecutive(simd, first).of(&mixing[column * stride..]);
            mixtures = ModeVector::splat(simd, value).mul_add(weights, mixtures);
        }
        mixtures
    }
}
