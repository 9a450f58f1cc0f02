//! Standardises a user's table for training, and converts the trained filter back to the table's
//! units.

use std::borrow::Cow;

use burn::tensor::Tensor;

use crate::{
    FwfError,
    data::{Data, Scale, Source, Term},
    filter::{Block, Dimensions, Parameters},
    model::Regressors,
    moments::finite_values,
    series::{Recording, TARGET},
};

/// A user's table, held as signals: first the targets, and then each column of the rows.
pub(super) struct Table {
    signals: Vec<Vec<f64>>,
    scales: Vec<Scale>,
}

impl Table {
    pub fn read(x: Tensor<2>, d: Tensor<1>, dimensions: Dimensions) -> Result<Self, FwfError> {
        let rows = finite_values(x, 0, "lags")?;
        let mut signals = vec![finite_values(d.unsqueeze_dim(1), 0, "target")?];
        let column = |lag| rows.iter().skip(lag).step_by(dimensions.lags).copied().collect();
        signals.extend((0..dimensions.lags).map(column));

        let scale = |values: &Vec<f64>| {
            let constant =
                Scale { mean: values[0], deviation: 1.0, low: values[0], high: values[0] };
            Scale::of([&values[..]].into_iter()).unwrap_or(constant)
        };
        let mut scales: Vec<Scale> = signals.iter().map(scale).collect();
        if !dimensions.is_linear && dimensions.poles == 0 {
            // The filter has no intercept or output level that could add the targets' mean back. So
            // the targets are not centred, and the modes must learn the mean.
            let Scale { mean, deviation, .. } = scales[TARGET];
            scales[TARGET] =
                Scale { mean: 0.0, deviation: mean.hypot(deviation), ..scales[TARGET] };
        }
        Ok(Self { signals, scales })
    }

    /// Returns a copy of the table with more rows. They are given column by column, in standardised
    /// units.
    pub fn with_rows(&self, standardised: Vec<Vec<f64>>) -> Self {
        let mut signals = self.signals.clone();
        for ((signal, more), scale) in signals.iter_mut().zip(standardised).zip(&self.scales) {
            signal.extend(more.into_iter().map(|value| scale.restore(value)));
        }
        Self { signals, scales: self.scales.clone() }
    }

    pub fn data(&self) -> Data<'_> {
        let signals = self.signals.iter().map(Cow::from).collect();
        Data::new(vec![Recording { signals, times: None }], self.scales.clone())
    }

    /// Returns regressors that read each column of the table at lag 0.
    pub fn regressors(&self) -> Regressors {
        let columns = TARGET + 1..self.signals.len();
        Regressors::new(
            Source::LEVEL,
            columns.map(|signal| Term::new(Source::Signal(signal), 0..1)).collect(),
        )
    }

    /// Converts a filter for standardised rows into one that makes the same predictions from raw
    /// rows.
    pub fn in_raw_units(&self, mut filter: Parameters) -> Parameters {
        let (target, columns) = (self.scales[TARGET], &self.scales[TARGET + 1..]);
        if filter.dimensions.is_mixed {
            self.absorb_scales(&mut filter, Block::Mixing, Block::Centres, 1.0);
        } else {
            for (mode, scale) in columns.iter().enumerate() {
                filter[Block::Centres][mode] = scale.restore(filter[Block::Centres][mode]);
                filter[Block::LogWidths][mode] += scale.deviation.ln();
            }
        }
        self.absorb_scales(&mut filter, Block::Slopes, Block::Intercepts, -1.0);
        self.absorb_scales(&mut filter, Block::Taps, Block::DriveLevels, -1.0);

        for block in [Block::Weights, Block::Slopes, Block::Intercepts] {
            filter[block].iter_mut().for_each(|weight| *weight *= target.deviation);
        }
        let level =
            if filter.dimensions.poles > 0 { Block::OutputLevels } else { Block::Intercepts };
        filter[level].iter_mut().for_each(|level| *level += target.mean);
        filter
    }

    /// Rewrites `Σ weight · (x - mean) / deviation` as weights on the raw `x`. That leaves the
    /// constant `Σ weight · mean / deviation`, which is added to `offsets` with this `sign`.
    /// `weights` has a row for each lag and a column for each offset.
    fn absorb_scales(&self, filter: &mut Parameters, weights: Block, offsets: Block, sign: f64) {
        let mut shifted = filter[offsets].to_vec();
        let rows = filter[weights].chunks_exact_mut(shifted.len().max(1));
        for (row, scale) in rows.zip(&self.scales[TARGET + 1..]) {
            for (weight, offset) in row.iter_mut().zip(&mut shifted) {
                *weight /= scale.deviation;
                *offset += sign * *weight * scale.mean;
            }
        }
        filter[offsets].copy_from_slice(&shifted);
    }
}
