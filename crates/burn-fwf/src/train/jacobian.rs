//! The derivatives of a batch of predictions by every trained parameter.
//!
//! A Gauss-Newton step needs the whole Jacobian, where Burn's reverse mode would give one row of
//! it. So each layer gives its own columns, and the chain rule joins them:
//!
//! - The input bank's columns are multiplied by the series' sensitivity to each of the bank's
//!   states.
//! - Those columns and the series' own then pass through the output bank, which is linear.

use burn::tensor::Tensor;
use burn_scan::SeriesJacobian;

use crate::filter::{Complex, Layers, MemoryState, Sequences};

/// The states that one chunk hands to the next.
#[derive(Default)]
pub(super) struct Carry {
    banks: MemoryState,
    by_input_bank: Option<Complex<3>>,
    by_output_bank: Option<Complex<3>>,
}

impl Layers {
    /// Computes the Jacobian for `[lags, rows]`, which hold one sequence or several that are
    /// separated by resets. The result's `sums` are the filter's outputs, without the output level.
    pub(super) fn jacobian(
        &self,
        lags: Tensor<2>,
        sequences: &Sequences,
        carry: &mut Carry,
    ) -> SeriesJacobian {
        let rows = self.rows(lags.clone(), sequences, &mut carry.banks);
        let series = self.series.jacobian(rows.transpose());
        let Some(banks) = &self.banks else { return series };
        let (SeriesJacobian { by_parameters, by_columns, sums }, resets) =
            (series, &sequences.resets);

        let by_states = by_columns.clone().slice_dim(0, lags.dims()[0]..);
        let by_input_bank =
            banks.input.jacobian(lags, by_states, resets.clone(), &mut carry.by_input_bank);
        let by_output_bank =
            banks.output.jacobian(sums.clone(), resets.clone(), &mut carry.by_output_bank);
        // The sums go through the output bank as one more column.
        let columns = Tensor::cat(vec![by_parameters, by_input_bank, sums], 0);
        let filtered = self.through_output_bank(columns, sequences, &mut carry.banks);
        let last = filtered.dims()[0] - 1;
        SeriesJacobian {
            by_parameters: Tensor::cat(
                vec![filtered.clone().narrow(0, 0, last), by_output_bank],
                0,
            ),
            by_columns,
            sums: filtered.narrow(0, last, 1),
        }
    }
}

#[cfg(test)]
mod tests;
