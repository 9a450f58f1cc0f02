//! The filter for one row at a time, with no allocation.

use burn_scan::{RowBank, RowInputBank, RowSeries};

use super::{Block, Fwf, Layers, Parameters};
use crate::{FwfError, device::READABLE};

/// Runs a copy of an [`Fwf`] on live rows, on the host and in f64, without allocating.
///
/// ```
/// # use burn::tensor::Device;
/// let filter = burn_fwf::FwfConfig::new(2, 4).with_poles(1).init(&Device::flex())?;
/// let mut stepper = filter.stepper()?;
/// for row in [[0.1, 0.0], [0.3, 0.1]] {
///     let prediction = stepper.step(&row)?[0];
/// }
/// # Ok::<(), burn_fwf::FwfError>(())
/// ```
#[derive(Clone, Debug)]
pub struct FwfStepper {
    filter: RowFilter,
    row: Vec<f64>,
    states: Vec<[f64; 2]>,
    outputs: Vec<f64>,
}

impl Fwf {
    /// Makes a stepper from a copy of the current parameters. It begins at the start of a sequence.
    pub fn stepper(&self) -> Result<FwfStepper, FwfError> {
        let filter = RowFilter::of(&self.parameters()?);
        let (row, outputs) = (vec![0.0; filter.width()], vec![0.0; self.outputs()]);
        Ok(FwfStepper { row, states: filter.fresh_states(), outputs, filter })
    }
}

impl FwfStepper {
    /// Predicts each output from the next row of lags, and moves the banks on.
    pub fn step(&mut self, lags: &[f64]) -> Result<&[f64], FwfError> {
        if lags.len() != self.filter.lags {
            return Err(FwfError::Columns { expected: self.filter.lags, found: lags.len() });
        }
        self.row[..lags.len()].copy_from_slice(lags);
        self.filter.step(&mut self.row, &mut self.states, &mut self.outputs);
        Ok(&self.outputs)
    }

    /// Starts a new sequence.
    pub fn reset(&mut self) {
        self.states.fill([0.0; 2]);
    }
}

/// The single-row form of each of a filter's [`Layers`]. It holds no state, so threads can share
/// it.
#[derive(Clone, Debug)]
pub(crate) struct RowFilter {
    lags: usize,
    poles: usize,
    series: RowSeries,
    banks: Option<(RowInputBank, RowBank)>,
    /// The constant that is added to each output. It is empty if the filter has no banks.
    output_levels: Vec<f64>,
}

impl RowFilter {
    pub fn of(parameters: &Parameters) -> Self {
        let (Layers { series, banks }, dimensions) =
            (parameters.host_layers(), parameters.dimensions);
        let banks = banks.map(|banks| {
            (banks.input.for_rows().expect(READABLE), banks.output.for_rows().expect(READABLE))
        });
        Self {
            lags: dimensions.lags,
            poles: dimensions.poles,
            series: series.for_rows(dimensions.width()).expect(READABLE),
            banks,
            output_levels: parameters[Block::OutputLevels].to_vec(),
        }
    }

    /// The length of the buffer that a row needs: the lags, and then the input bank's states.
    pub fn width(&self) -> usize {
        self.lags + 2 * self.poles
    }

    /// Returns states of zero: first the input bank's, and then the output bank's for each output.
    pub fn fresh_states(&self) -> Vec<[f64; 2]> {
        vec![[0.0; 2]; self.poles * (1 + self.output_levels.len())]
    }

    /// Predicts from the lags at the start of `row`. The rest of `row` is scratch space.
    #[inline]
    pub fn step(&self, row: &mut [f64], states: &mut [[f64; 2]], outputs: &mut [f64]) {
        let Some((input_bank, output_bank)) = &self.banks else {
            return self.series.evaluate(row, outputs);
        };
        let (input_states, output_states) = states.split_at_mut(self.poles);
        input_bank.step(input_states, &row[..self.lags]);
        for (real, state) in (self.lags..).zip(input_states) {
            [row[real], row[real + self.poles]] = *state;
        }
        self.series.evaluate(row, outputs);
        let each = outputs.iter_mut().zip(output_states.chunks_exact_mut(self.poles));
        for ((output, states), level) in each.zip(&self.output_levels) {
            *output = output_bank.step(states, *output) + level;
        }
    }
}
