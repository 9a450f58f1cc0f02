//! The classic filter's sums, straight from a series.

use std::ops::Range;

use crate::{
    FwfConfig, FwfError,
    error::require,
    filter::{Block, Parameters, one_mode},
    moments::{LaggedSignal, Moments, features_by_value},
    rows::Rows,
};

impl FwfConfig {
    /// Gathers the sums for a newly initialised classic filter, where row `t` is `x[t], x[t-1], …`
    /// and its target is `d[t]`.
    ///
    /// The first `lags - 1` rows lack a full window and are left out. No feature matrix is built:
    /// the work is at most `rows · lags · order²`, and memory does not grow with the rows.
    ///
    /// ```
    /// # use burn::tensor::{DType, Device};
    /// # use burn_fwf::FwfConfig;
    /// let series: Vec<f64> = (0..500).map(|t| (f64::from(t) * 0.3).sin()).collect();
    /// let config = FwfConfig::new(4, 3);
    /// let moments = config.moments_of_series(&series[..499], &series[1..])?;
    /// let filter = config.init((&Device::flex(), DType::F64))?.solve(&moments)?;
    /// # Ok::<(), burn_fwf::FwfError>(())
    /// ```
    pub fn moments_of_series(&self, x: &[f64], d: &[f64]) -> Result<Moments, FwfError> {
        self.check()?;
        let classic = "left at its default for the sums of a series";
        require("linear", 1.0, !self.linear, classic)?;
        require("poles", self.poles as f64, self.poles == 0, classic)?;
        let modes = self.mixed_modes.unwrap_or(0);
        require("mixed_modes", modes as f64, modes == 0, classic)?;
        let outputs = self.dimensions().outputs;
        require("outputs", outputs as f64, outputs == 1, classic)?;
        if x.len() != d.len() {
            return Err(FwfError::Targets { rows: x.len(), targets: d.len() });
        }
        let mut moments = Moments::new(self.lags * self.order)?;
        for (values, place, first) in [(x, "lags", 0), (d, "target", self.lags - 1)] {
            if let Some(row) = (first..values.len()).find(|&row| !values[row].is_finite()) {
                return Err(FwfError::NotFinite { row, place, value: values[row] });
            }
        }

        let mode = one_mode(0.0, self.sigma.ln(), vec![0.0; self.order]);
        let signal = LaggedSignal::new(self.lags, self.order, |_, samples| {
            features_by_value(x[samples].iter().rev().copied().collect(), &mode)
        });
        let targets = |_, rows: Range<usize>| d[rows].to_vec();
        moments.add_lagged(&[signal], targets, &Rows::of(0, self.lags - 1..x.len()));

        let mut fresh = Parameters::zeros(self.dimensions());
        fresh[Block::LogWidths].fill(self.sigma.ln());
        Ok(moments.of_basis(fresh.basis()))
    }
}
