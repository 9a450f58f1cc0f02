//! A copy of a filter's parameters on the host, for solvers, files and explanations.

use std::ops::{Index, IndexMut, Range};

use burn::{
    module::Param,
    tensor::{DType, Tensor, TensorCreationOptions, TensorData},
};
use burn_scan::GaussianSeries;

use super::{Fwf, Layers, Levels, LinearPath, Memory, Poles};
use crate::{
    FwfError,
    device::{host, read},
};

/// The default of [`FwfConfig::rcond`](crate::FwfConfig::rcond).
const DEFAULT_RCOND: f64 = 1e-10;

/// The sizes and options that decide the shapes of a filter's parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dimensions {
    pub lags: usize,
    pub modes: usize,
    pub order: usize,
    pub poles: usize,
    pub outputs: usize,
    pub is_mixed: bool,
    pub is_linear: bool,
}

/// One of the module's tensors. The first three blocks are the *readout*, which the prediction is
/// linear in. They are in the same order as the features.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Block {
    Weights,
    Slopes,
    Intercepts,
    Mixing,
    Centres,
    LogWidths,
    Taps,
    DriveLevels,
    InputLogRates,
    InputAngles,
    OutputLogRates,
    OutputAngles,
    Residues,
    OutputLevels,
}

impl Block {
    pub const ALL: [Self; 14] = [
        Self::Weights,
        Self::Slopes,
        Self::Intercepts,
        Self::Mixing,
        Self::Centres,
        Self::LogWidths,
        Self::Taps,
        Self::DriveLevels,
        Self::InputLogRates,
        Self::InputAngles,
        Self::OutputLogRates,
        Self::OutputAngles,
        Self::Residues,
        Self::OutputLevels,
    ];
}

impl Dimensions {
    /// Describes a filter with an intercept, a slope for each lag, and a mode of this order on each
    /// of the first `modes` lags.
    pub fn additive(lags: usize, modes: usize, order: usize) -> Self {
        let order = if modes == 0 { 0 } else { order };
        Self { lags, modes, order, poles: 0, outputs: 1, is_mixed: false, is_linear: true }
    }

    /// Whether the ops take tensors of these sizes.
    pub fn make_a_filter(&self) -> bool {
        let modes_fit = if self.is_mixed { self.modes > 0 } else { self.modes <= self.width() };
        let order_fits = self.modes == 0 || (1..=GaussianSeries::MAX_ORDER).contains(&self.order);
        modes_fit && order_fits && (self.poles == 0 || self.lags > 0)
    }

    /// The number of columns that the modes and the slopes read: the lags, and the input bank's
    /// states.
    pub fn width(&self) -> usize {
        self.lags + 2 * self.poles
    }

    pub fn size(&self, block: Block) -> usize {
        let Self { lags, modes, order, poles, outputs, .. } = *self;
        match block {
            Block::Weights => outputs * modes * order,
            Block::Slopes => usize::from(self.is_linear) * outputs * self.width(),
            Block::Intercepts => usize::from(self.is_linear) * outputs,
            Block::Mixing => usize::from(self.is_mixed) * self.width() * modes,
            Block::Centres | Block::LogWidths => modes,
            Block::Taps => lags * poles,
            Block::DriveLevels | Block::InputLogRates | Block::InputAngles => poles,
            Block::OutputLogRates | Block::OutputAngles => poles,
            Block::Residues => 2 * poles,
            Block::OutputLevels => usize::from(poles > 0) * outputs,
        }
    }

    /// The number of parameters in the readout.
    pub fn readout_size(&self) -> usize {
        self.range(Block::Intercepts).end
    }

    fn range(&self, block: Block) -> Range<usize> {
        let first = Block::ALL[..block as usize].iter().map(|&earlier| self.size(earlier)).sum();
        first..first + self.size(block)
    }
}

/// All of a filter's parameters in one vector. The blocks follow one another, each in the module's
/// row-major order. A filter with memory but no levels gets levels of zero.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Parameters {
    pub dimensions: Dimensions,
    values: Vec<f64>,
}

impl Index<Block> for Parameters {
    type Output = [f64];

    fn index(&self, block: Block) -> &[f64] {
        &self.values[self.dimensions.range(block)]
    }
}

impl IndexMut<Block> for Parameters {
    fn index_mut(&mut self, block: Block) -> &mut [f64] {
        &mut self.values[self.dimensions.range(block)]
    }
}

impl Parameters {
    pub fn zeros(dimensions: Dimensions) -> Self {
        Self { dimensions, values: vec![0.0; dimensions.range(Block::OutputLevels).end] }
    }

    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|value| value.is_finite())
    }

    pub fn readout(&self) -> &[f64] {
        &self.values[..self.dimensions.readout_size()]
    }

    pub fn set_readout(&mut self, readout: &[f64]) {
        self.values[..self.dimensions.readout_size()].copy_from_slice(readout);
    }

    /// Returns every parameter outside the readout. Together they determine the features.
    pub fn basis(&self) -> &[f64] {
        &self.values[self.dimensions.readout_size()..]
    }

    /// Builds the layers on the host, in f64.
    pub fn host_layers(&self) -> Layers {
        self.layers((&host(), DType::F64))
    }

    pub fn to_filter(&self, options: impl Into<TensorCreationOptions>) -> Fwf {
        let (Dimensions { lags, modes, order, poles, outputs, .. }, options) =
            (self.dimensions, options.into());
        let vector =
            |block| Param::from_tensor(self.tensor(block, [self.dimensions.size(block)], &options));
        let matrix = |block, shape| Param::from_tensor(self.tensor(block, shape, &options));
        let bank =
            |log_rates, angles| Poles { log_rates: vector(log_rates), angles: vector(angles) };
        let linear =
            || LinearPath { slopes: vector(Block::Slopes), intercept: vector(Block::Intercepts) };
        let memory = || Memory {
            taps: matrix(Block::Taps, [lags, poles]),
            before: bank(Block::InputLogRates, Block::InputAngles),
            after: bank(Block::OutputLogRates, Block::OutputAngles),
            residues: matrix(Block::Residues, [2, poles]),
            levels: Some(Levels {
                drives: vector(Block::DriveLevels),
                outputs: vector(Block::OutputLevels),
            }),
        };
        Fwf {
            weights: matrix(Block::Weights, [outputs * modes, order]),
            log_widths: vector(Block::LogWidths),
            centres: vector(Block::Centres),
            mixing: self
                .dimensions
                .is_mixed
                .then(|| matrix(Block::Mixing, [self.dimensions.width(), modes])),
            linear: self.dimensions.is_linear.then(linear),
            memory: (poles > 0).then(memory),
            rcond: DEFAULT_RCOND,
        }
    }

    pub(super) fn tensor<const D: usize>(
        &self,
        block: Block,
        shape: [usize; D],
        options: &TensorCreationOptions,
    ) -> Tensor<D> {
        Tensor::from_data(TensorData::new(self[block].to_vec(), shape), options.clone())
    }
}

impl Fwf {
    pub(crate) fn dimensions(&self) -> Dimensions {
        Dimensions {
            lags: self.lags(),
            modes: self.modes(),
            order: self.order(),
            poles: self.poles(),
            outputs: self.outputs(),
            is_mixed: self.mixing.is_some(),
            is_linear: self.linear.is_some(),
        }
    }

    pub(crate) fn parameters(&self) -> Result<Parameters, FwfError> {
        let mut copy = Parameters::zeros(self.dimensions());
        copy.fill(Block::Weights, &self.weights)?;
        copy.fill(Block::Centres, &self.centres)?;
        copy.fill(Block::LogWidths, &self.log_widths)?;
        if let Some(mixing) = &self.mixing {
            copy.fill(Block::Mixing, mixing)?;
        }
        if let Some(LinearPath { slopes, intercept }) = &self.linear {
            copy.fill(Block::Slopes, slopes)?;
            copy.fill(Block::Intercepts, intercept)?;
        }
        if let Some(Memory { taps, before, after, residues, levels }) = &self.memory {
            copy.fill(Block::Taps, taps)?;
            copy.fill(Block::InputLogRates, &before.log_rates)?;
            copy.fill(Block::InputAngles, &before.angles)?;
            copy.fill(Block::OutputLogRates, &after.log_rates)?;
            copy.fill(Block::OutputAngles, &after.angles)?;
            copy.fill(Block::Residues, residues)?;
            if let Some(Levels { drives, outputs }) = levels {
                copy.fill(Block::DriveLevels, drives)?;
                copy.fill(Block::OutputLevels, outputs)?;
            }
        }
        Ok(copy)
    }
}

impl Parameters {
    fn fill<const D: usize>(
        &mut self,
        block: Block,
        parameter: &Param<Tensor<D>>,
    ) -> Result<(), FwfError> {
        let values = read(parameter.val())?;
        super::expect_shape("a parameter, flattened,", &[values.len()], &[self[block].len()])?;
        self[block].copy_from_slice(&values);
        Ok(())
    }
}
