//! The squared error of a filter on the samples, and its linearisation.

use std::sync::LazyLock;

use burn::tensor::Tensor;

use super::{
    Problem,
    free_run::{Feedback, Rollout},
    jacobian::Carry,
    plan::trained_size,
    samples::{Chunk, NormalEquations, Samples},
};
use crate::{
    FwfError,
    device::read,
    filter::{Layers, MemoryState, Parameters, RowFilter},
};

pub(super) struct Objective<'a> {
    pub problem: &'a Problem<'a>,
    pub samples: Samples,
    /// Whether the errors are those of free runs.
    pub feeds_back: bool,
}

impl Objective<'_> {
    /// Returns the parameters with their sum of squared errors, or `None` if the filter overflows.
    /// For one-step errors the readout is first solved for under these penalties. Free runs have no
    /// closed form, so their parameters come back unchanged.
    pub fn evaluate(
        &self,
        mut parameters: Parameters,
        penalties: &[f64],
    ) -> Option<(Parameters, f64)> {
        if self.feeds_back {
            let squares = self.errors(&parameters).ok()?.residuals.squares;
            return Some((parameters, squares));
        }
        let NormalEquations { moments, residuals } = self.readout_sums(&parameters).ok()?;
        parameters.set_readout(&moments.ridge(penalties).ok()?);
        let squares = residuals.squares - moments.explained(parameters.readout());
        Some((parameters, squares))
    }

    /// Gathers the normal equations of a Gauss-Newton step, which regress the residuals on the
    /// Jacobian.
    pub fn linearise(&self, parameters: &Parameters) -> Result<NormalEquations, FwfError> {
        let (layers, stepper) = (self.layers(parameters), self.stepper(parameters));
        let columns = trained_size(&parameters.dimensions);
        self.samples.sum(columns, |chunks, sums| {
            let (mut run, mut carry) = (self.run(stepper.as_ref()), Carry::default());
            let mut feedback = Feedback::new(self.problem.regressors, columns);
            for chunk in chunks {
                let jacobian =
                    layers.jacobian(self.lags(chunk, &mut run), &chunk.sequences, &mut carry);
                let residuals = sums.residuals.add(chunk, &read(jacobian.sums)?);
                if self.feeds_back {
                    let one_step = read(jacobian.by_parameters.transpose())?;
                    let rows = feedback.through(chunk, &one_step, &read(jacobian.by_columns)?);
                    sums.moments.add_rows(rows, &residuals, &chunk.skipped);
                } else {
                    sums.moments.add_columns(jacobian.by_parameters, &residuals, &chunk.skipped)?;
                }
            }
            Ok(())
        })
    }

    /// Sums the residuals of the filter, without solving for its readout.
    pub fn errors(&self, parameters: &Parameters) -> Result<NormalEquations, FwfError> {
        let stepper = self.stepper(parameters);
        let layers = LazyLock::new(|| self.layers(parameters));
        self.samples.sum(1, |chunks, sums| {
            let (mut run, mut state) = (self.run(stepper.as_ref()), MemoryState::default());
            for chunk in chunks {
                let outputs = match &mut run {
                    Some(run) => run.through(chunk).outputs,
                    None => read(layers.predict(
                        chunk.tensor.clone().transpose(),
                        &chunk.sequences,
                        &mut state,
                    ))?,
                };
                sums.residuals.add(chunk, &outputs);
            }
            Ok(())
        })
    }

    /// Gathers the normal equations of the readout, which regress the targets on the features.
    fn readout_sums(&self, parameters: &Parameters) -> Result<NormalEquations, FwfError> {
        let (layers, stepper) = (self.layers(parameters), self.stepper(parameters));
        self.samples.sum(parameters.dimensions.readout_size(), |chunks, sums| {
            let (mut run, mut state) = (self.run(stepper.as_ref()), MemoryState::default());
            for chunk in chunks {
                let features =
                    layers.features(self.lags(chunk, &mut run), &chunk.sequences, &mut state);
                let targets = sums.residuals.add(chunk, &[]);
                sums.moments.add_columns(features, &targets, &chunk.skipped)?;
            }
            Ok(())
        })
    }

    fn layers(&self, parameters: &Parameters) -> Layers {
        parameters.layers((&self.problem.device, self.problem.dtype))
    }

    /// Returns the single-row form of the filter if its outputs have to be fed back as lags, either
    /// in a free run or in place of missing targets.
    fn stepper(&self, parameters: &Parameters) -> Option<RowFilter> {
        let is_needed = self.feeds_back || self.samples.has_gaps;
        is_needed.then(|| RowFilter::of(parameters))
    }

    fn run<'a>(&self, stepper: Option<&'a RowFilter>) -> Option<Rollout<'a>> {
        Some(Rollout::new(stepper?, self.problem.regressors, self.feeds_back))
    }

    /// Returns the chunk's lags, with any fed-back outputs in place.
    fn lags(&self, chunk: &Chunk, run: &mut Option<Rollout>) -> Tensor<2> {
        match run {
            Some(run) => self.problem.tensor(run.through(chunk).lags, chunk.tensor.dims()),
            None => chunk.tensor.clone(),
        }
    }
}
