//! Records which filter's features the sums came from.
//!
//! Sums from a filter with other centres, widths, mixtures or poles can have the right size. They
//! would solve without an error, and give wrong weights. So the sums keep a copy of those
//! parameters, which is called their basis.

use burn::tensor::DType;

use super::Moments;
use crate::FwfError;

impl Moments {
    pub(crate) fn of_basis(self, basis: &[f64]) -> Self {
        Self { basis: Some(basis.to_vec()), ..self }
    }

    /// Checks that the sums came from a filter with this basis. `dtype` is the precision in which
    /// that filter holds it. An f32 copy of an f64 filter counts as the same filter.
    pub(crate) fn expect_basis(&self, basis: &[f64], dtype: DType) -> Result<(), FwfError> {
        let tolerance = if dtype.size() < DType::F32.size() { 1e-2 } else { 1e-6 };
        let is_close = |(stored, other): (&f64, &f64)| {
            (stored - other).abs() <= tolerance * stored.abs().max(1e-6)
        };
        match &self.basis {
            Some(stored)
                if stored.len() != basis.len() || !stored.iter().zip(basis).all(is_close) =>
            {
                Err(FwfError::OtherFeatures)
            }
            _ => Ok(()),
        }
    }
}
