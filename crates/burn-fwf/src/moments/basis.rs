//! Which features some sums are of.
//!
//! Sums of the right size but of other centres, widths, mixtures or poles solve without complaint, to
//! weights that are wrong. So sums remember those parameters, where a filter made them.

use burn::tensor::DType;

use super::Moments;
use crate::FwfError;

impl Moments {
    pub(crate) fn of_basis(self, basis: &[f64]) -> Self {
        Self { basis: Some(basis.to_vec()), ..self }
    }

    /// Whether the sums suit a filter with this basis, which it holds in `dtype`. An f32 copy of an
    /// f64 filter counts as the same filter.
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
