//! How the variables that a member reads were distributed over the fitted rows.

use rayon::prelude::*;

use crate::{
    data::Data,
    device::{host_batch_rows, host_tensor, host_values},
    filter::{MemoryState, Sequences},
    model::{Member, Stage},
    rows::Rows,
};

const SAMPLE_ROWS: usize = 20_000;

/// Wide filters are sampled more thinly, to about this many numbers in all.
const SAMPLE_NUMBERS: usize = 1 << 20;

pub(super) const QUANTILES: usize = 33;

/// Quantiles of each value of a member's row, and then of each mixed mode's argument.
#[derive(Clone, Debug)]
pub(super) struct VariableQuantiles(pub Vec<Vec<f64>>);

impl VariableQuantiles {
    /// How many variables a stage has.
    pub fn variables(stage: &Stage) -> usize {
        let dimensions = stage.dimensions();
        dimensions.width() + if dimensions.is_mixed { dimensions.modes } else { 0 }
    }

    pub fn of(member: &Member, data: &Data) -> Self {
        let stage = &member.stages[0];
        let (regressors, layers) = (&stage.regressors, stage.filter.layers());
        let (variables, rows) =
            (Self::variables(stage), regressors.usable_rows(data).last(SAMPLE_ROWS));
        let stride = (rows.count() * variables).div_ceil(SAMPLE_NUMBERS) | 1;
        let mut samples = vec![Vec::new(); variables];
        // The banks run along each span, and start afresh on the next.
        let runs: Vec<Rows> = match member.has_poles() {
            true => rows.spans().iter().map(|span| Rows::from_iter([span.clone()])).collect(),
            false => vec![rows],
        };
        for run in runs {
            let mut state = MemoryState::default();
            for rows in run.batches(host_batch_rows(variables)) {
                let count = rows.count();
                let lags = host_tensor(regressors.read(data, &rows), [regressors.columns(), count]);
                let row = layers.rows(lags, &Sequences::one(count), &mut state);
                let mut blocks = vec![host_values(row.clone())];
                if let Some((modes, _)) = &layers.series.curves
                    && modes.mixing.is_some()
                {
                    blocks.push(host_values(modes.arguments(row.transpose())));
                }
                let columns = blocks.iter().flat_map(|block| block.chunks_exact(count));
                for (sample, column) in samples.iter_mut().zip(columns) {
                    sample.extend(column.iter().step_by(stride));
                }
            }
        }
        Self(samples.into_par_iter().map(quantiles).collect())
    }
}

fn quantiles(mut sample: Vec<f64>) -> Vec<f64> {
    sample.sort_unstable_by(f64::total_cmp);
    let rank = |index: usize| index * sample.len().saturating_sub(1) / (QUANTILES - 1);
    (0..QUANTILES).map(|index| sample.get(rank(index)).copied().unwrap_or(0.0)).collect()
}
