//! The definition of the model: an input bank, a Gaussian series and an output bank.
//!
//! Predictions, features, the trainer's Jacobian and the stepper all start from these three.
//! Inside, a batch is `[columns, rows]`, so that a column is one run of memory and joining columns
//! is cheap.

use burn::{
    module::Param,
    tensor::{DType, Tensor, TensorCreationOptions},
};
use burn_scan::{
    GaussianSeries, InputBank, Modes, PoleBank, StablePoles, gaussian_series, pole_bank_with_state,
};

use super::{Block, Dimensions, Fwf, MemoryState, Parameters, Poles, Sequences};
use crate::device::host_tensor;

/// A filter's parameters as the ops take them, in one dtype.
#[derive(Clone, Debug)]
pub(crate) struct Layers {
    pub series: GaussianSeries,
    pub banks: Option<Banks>,
}

#[derive(Clone, Debug)]
pub(crate) struct Banks {
    pub input: InputBank,
    pub output: PoleBank,
    /// The constant that is added to each output. `[outputs]`.
    pub output_levels: Option<Tensor<1>>,
}

impl Fwf {
    pub(crate) fn layers(&self, dtype: DType) -> Layers {
        let (vector, matrix) = (|param| value::<1>(param, dtype), |param| value::<2>(param, dtype));
        let dimensions @ Dimensions { modes, order, outputs, .. } = self.dimensions();
        let curves = (modes > 0).then(|| {
            let (centres, log_widths) = (vector(&self.centres), vector(&self.log_widths));
            let mixing = self.mixing.as_ref().map(matrix);
            (
                Modes { centres, log_widths, mixing },
                matrix(&self.weights).reshape([outputs, modes, order]),
            )
        });
        // A forecaster's filter may have an intercept and no lags.
        let (path, width) = (self.linear.as_ref(), dimensions.width());
        let slopes =
            path.filter(|_| width > 0).map(|path| vector(&path.slopes).reshape([outputs, width]));
        let intercepts = path.map(|path| vector(&path.intercept));

        let banks = self.memory.as_ref().map(|memory| {
            let poles = |bank: &Poles| StablePoles {
                log_rates: value(&bank.log_rates, dtype),
                angles: value(&bank.angles, dtype),
            };
            let (levels, output_levels) = memory
                .levels
                .as_ref()
                .map(|levels| (vector(&levels.drives), vector(&levels.outputs)))
                .unzip();
            Banks {
                input: InputBank {
                    poles: poles(&memory.before),
                    taps: matrix(&memory.taps),
                    levels,
                },
                output: PoleBank {
                    poles: poles(&memory.after),
                    residues: matrix(&memory.residues),
                },
                output_levels,
            }
        });
        Layers { series: GaussianSeries { curves, slopes, intercepts }, banks }
    }
}

impl Parameters {
    /// Builds the same layers as the module from [`to_filter`](Self::to_filter) has, without the
    /// cost of making each tensor a `Param`. A training step builds them several times.
    pub fn layers(&self, options: impl Into<TensorCreationOptions>) -> Layers {
        let (dimensions @ Dimensions { lags, modes, order, poles, outputs, .. }, options) =
            (self.dimensions, options.into());
        let vector = |block| self.tensor(block, [dimensions.size(block)], &options);
        let matrix = |block, shape| self.tensor::<2>(block, shape, &options);
        let has = |block| dimensions.size(block) > 0;
        let curves = has(Block::Weights).then(|| {
            let (centres, log_widths) = (vector(Block::Centres), vector(Block::LogWidths));
            let mixing =
                has(Block::Mixing).then(|| matrix(Block::Mixing, [dimensions.width(), modes]));
            (
                Modes { centres, log_widths, mixing },
                self.tensor(Block::Weights, [outputs, modes, order], &options),
            )
        });
        let slopes =
            has(Block::Slopes).then(|| matrix(Block::Slopes, [outputs, dimensions.width()]));
        let intercepts = has(Block::Intercepts).then(|| vector(Block::Intercepts));

        let bank = |log_rates, angles| StablePoles {
            log_rates: vector(log_rates),
            angles: vector(angles),
        };
        let banks = has(Block::Residues).then(|| Banks {
            input: InputBank {
                poles: bank(Block::InputLogRates, Block::InputAngles),
                taps: matrix(Block::Taps, [lags, poles]),
                levels: Some(vector(Block::DriveLevels)),
            },
            output: PoleBank {
                poles: bank(Block::OutputLogRates, Block::OutputAngles),
                residues: matrix(Block::Residues, [2, poles]),
            },
            output_levels: Some(vector(Block::OutputLevels)),
        });
        Layers { series: GaussianSeries { curves, slopes, intercepts }, banks }
    }
}

impl Layers {
    /// Predicts `[rows, outputs]` from `[rows, lags]`.
    pub fn predict(
        &self,
        x: Tensor<2>,
        sequences: &Sequences,
        state: &mut MemoryState,
    ) -> Tensor<2> {
        let Some(banks) = &self.banks else { return gaussian_series(x, self.series.clone()) };
        let rows = self.rows(x.transpose(), sequences, state);
        let sums = gaussian_series(rows.transpose(), self.series.clone());
        let outputs = self.through_output_bank(sums.transpose(), sequences, state).transpose();
        match &banks.output_levels {
            Some(levels) => outputs + levels.clone().unsqueeze(),
            None => outputs,
        }
    }

    /// Computes the features that the prediction is linear in, as `[features, rows]`, from
    /// `[lags, rows]`.
    pub fn features(
        &self,
        lags: Tensor<2>,
        sequences: &Sequences,
        state: &mut MemoryState,
    ) -> Tensor<2> {
        let features = self.series.features(self.rows(lags, sequences, state).transpose());
        self.through_output_bank(features, sequences, state)
    }

    /// Returns the input of the Gaussian series: the `[lags, rows]` that were given, followed by
    /// the real and then the imaginary parts of the input bank's states.
    pub fn rows(
        &self,
        lags: Tensor<2>,
        sequences: &Sequences,
        state: &mut MemoryState,
    ) -> Tensor<2> {
        let Some(banks) = &self.banks else { return lags };
        banks
            .input
            .extend(sequences.split(lags), sequences.resets.clone(), &mut state.before)
            .flatten(1, 2)
    }

    /// Passes each column of `[columns, rows]` through the output bank, if there is one.
    pub fn through_output_bank(
        &self,
        columns: Tensor<2>,
        sequences: &Sequences,
        state: &mut MemoryState,
    ) -> Tensor<2> {
        let Some(banks) = &self.banks else { return columns };
        let scan = sequences.scan(state.after.take());
        let (filtered, last) =
            pole_bank_with_state(sequences.split(columns), banks.output.clone(), scan);
        state.after = Some(last);
        filtered.flatten(1, 2)
    }
}

/// A single curve of a single column, on the host.
pub(crate) fn one_mode(centre: f64, log_width: f64, weights: Vec<f64>) -> GaussianSeries {
    let ([centres, log_widths], order) =
        ([centre, log_width].map(|scalar| host_tensor(vec![scalar], [1])), weights.len());
    let curves =
        Some((Modes { centres, log_widths, mixing: None }, host_tensor(weights, [1, 1, order])));
    GaussianSeries { curves, slopes: None, intercepts: None }
}

fn value<const D: usize>(parameter: &Param<Tensor<D>>, dtype: DType) -> Tensor<D> {
    parameter.val().cast(dtype)
}
