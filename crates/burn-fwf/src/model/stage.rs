//! One filter of a member, with what it reads and what it takes to update it.

use std::sync::OnceLock;

use super::{Domain, Regressors};
use crate::{
    Moments,
    data::Source,
    filter::{Block, Dimensions, Layers, Parameters, RowFilter},
};

#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub regressors: Regressors,
    pub filter: FrozenFilter,
    /// The ridge penalty on each number of the readout.
    pub penalties: Vec<f64>,
    /// The sums that the readout solves, where it has a closed form.
    pub moments: Option<Moments>,
    /// The range in which the modes are trusted. Only a fully fitted filter with modes has one.
    pub domain: Option<Domain>,
}

impl Stage {
    /// A stage that predicts zero, with modes of this order and width on its curved terms.
    pub fn additive(regressors: Regressors, order: usize, width: f64) -> Self {
        let dimensions =
            Dimensions::additive(regressors.columns(), regressors.curved_columns(), order);
        let mut parameters = Parameters::zeros(dimensions);
        parameters[Block::LogWidths].fill(width.ln());
        Self::new(regressors, parameters)
    }

    pub fn new(regressors: Regressors, parameters: Parameters) -> Self {
        let filter = FrozenFilter::new(parameters);
        Self { regressors, filter, penalties: Vec::new(), moments: None, domain: None }
    }

    pub fn dimensions(&self) -> &Dimensions {
        &self.filter.parameters().dimensions
    }

    pub fn set_readout(&mut self, readout: &[f64]) {
        let mut parameters = self.filter.parameters().clone();
        parameters.set_readout(readout);
        self.filter = FrozenFilter::new(parameters);
    }

    /// The size of one unit of the filter's output, in units of the standardised target.
    pub fn output_scale(&self) -> f64 {
        match self.regressors.output {
            Source::Change { scale, .. } => scale,
            _ => 1.0,
        }
    }
}

/// The parameters of an [`Fwf`](crate::Fwf) that no longer change, ready to run on the host in f64.
#[derive(Clone, Debug)]
pub(crate) struct FrozenFilter {
    parameters: Parameters,
    layers: OnceLock<Layers>,
    row_filter: OnceLock<RowFilter>,
}

impl FrozenFilter {
    pub fn new(parameters: Parameters) -> Self {
        Self { parameters, layers: OnceLock::new(), row_filter: OnceLock::new() }
    }

    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// Returns the form of the filter that takes batches of rows.
    pub fn layers(&self) -> &Layers {
        self.layers.get_or_init(|| self.parameters.host_layers())
    }

    /// Returns the form of the filter that takes single rows.
    #[inline]
    pub fn row_filter(&self) -> &RowFilter {
        self.row_filter.get_or_init(|| RowFilter::of(&self.parameters))
    }
}
