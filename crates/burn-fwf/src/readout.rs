//! Solves for the readout of a forecaster's filter, with every other parameter held fixed.
//!
//! The readout is the modes' weights, the slopes and the intercept. A prediction is linear in
//! these, so they have a closed form: gather the least-squares sums, and solve a ridge regression.

use std::ops::Range;

use rayon::prelude::*;

use crate::{
    FwfError, Moments,
    data::{Data, Term},
    device::{host_batch_rows, host_tensor},
    filter::{Block, MemoryState, Sequences, one_mode},
    linalg::dot,
    model::{FrozenFilter, Member, Regressors, Schedule, Stage},
    moments::{LaggedSignal, features_by_value},
    rows::Rows,
};

/// Summing by the lag structure (see `moments/lagged.rs`) has a fixed cost for each span of rows.
/// It is used only if the average span would otherwise take `LAGGED_SPAN_WORK` multiply-adds and
/// has at least `SHORTEST_LAGGED_SPAN` rows.
const LAGGED_SPAN_WORK: usize = 1 << 19;
const SHORTEST_LAGGED_SPAN: usize = 16;

/// Gathers the least-squares sums of a filter without memory. The rows must have no missing value.
pub(crate) fn moments(
    data: &Data,
    regressors: &Regressors,
    filter: &FrozenFilter,
    rows: &Rows,
) -> Result<Moments, FwfError> {
    let (parameters, per_span) = (filter.parameters(), rows.count() / rows.spans().len().max(1));
    let (dimensions, size) = (parameters.dimensions, parameters.dimensions.readout_size());
    if dimensions.is_mixed || per_span < SHORTEST_LAGGED_SPAN.max(LAGGED_SPAN_WORK / (size * size))
    {
        return weighted_moments(data, regressors, filter, rows, None);
    }
    // All modes of an additive stage have one centre and one width.
    let mode = (dimensions.modes > 0).then(|| {
        one_mode(
            parameters[Block::Centres][0],
            parameters[Block::LogWidths][0],
            vec![0.0; dimensions.order],
        )
    });
    let newest_first = |term: &Term, recording, samples: Range<usize>| {
        let mut values = Vec::with_capacity(samples.len());
        data.extend(&mut values, term.source, term.lags.start, &Rows::of(recording, samples));
        values.reverse();
        values
    };
    let mut signals = Vec::new();
    if let Some(mode) = &mode {
        for term in regressors.terms().iter().filter(|term| term.curved) {
            signals.push(LaggedSignal::new(
                term.lags.len(),
                dimensions.order,
                move |recording, samples| {
                    features_by_value(newest_first(term, recording, samples), mode)
                },
            ));
        }
    }
    for term in regressors.terms() {
        signals.push(LaggedSignal::new(term.lags.len(), 1, move |recording, samples| {
            newest_first(term, recording, samples)
        }));
    }
    signals.push(LaggedSignal::new(1, 1, |_, samples| vec![1.0; samples.len()]));

    let mut moments = Moments::new(size)?;
    moments.add_lagged(
        &signals,
        |recording, rows| regressors.targets(data, &Rows::of(recording, rows)),
        rows,
    );
    Ok(moments)
}

/// Gathers the same sums as [`moments`] from batches of features. If `weight` is given, it maps
/// each row's index to that row's weight.
pub(crate) fn weighted_moments(
    data: &Data,
    regressors: &Regressors,
    filter: &FrozenFilter,
    rows: &Rows,
    weight: Option<&dyn Fn(usize) -> f64>,
) -> Result<Moments, FwfError> {
    let (size, layers) = (filter.parameters().dimensions.readout_size(), filter.layers());
    let mut moments = Moments::new(size)?;
    for rows in rows.batches(host_batch_rows(size)) {
        let (count, mut targets) = (rows.count(), regressors.targets(data, &rows));
        let lags = host_tensor(regressors.read(data, &rows), [regressors.columns(), count]);
        let mut features =
            layers.features(lags, &Sequences::one(count), &mut MemoryState::default());
        if let Some(weight) = weight {
            let roots: Vec<f64> = rows.iter().map(|(_, row)| weight(row).sqrt()).collect();
            targets.iter_mut().zip(&roots).for_each(|(target, root)| *target *= root);
            features = features * host_tensor(roots, [1, count]);
        }
        moments.add_columns(features, &targets, &[])?;
    }
    Ok(moments)
}

/// The sum of the squares of the outputs that a filter should give.
pub(crate) fn target_squares(data: &Data, regressors: &Regressors, rows: &Rows) -> f64 {
    let targets = regressors.targets(data, rows);
    dot(&targets, &targets)
}

impl Stage {
    pub fn moments_of(&self, data: &Data, rows: &Rows) -> Result<Moments, FwfError> {
        moments(data, &self.regressors, &self.filter, rows)
    }

    /// Solves for the readout, and keeps the sums for later updates.
    pub fn solve(&mut self, moments: Moments) -> Result<(), FwfError> {
        self.set_readout(&moments.ridge(&self.penalties)?);
        self.moments = Some(moments);
        Ok(())
    }
}

impl Member {
    /// The rows among `rows` that a stage is fitted on.
    pub fn rows_of(&self, stage: usize, data: &Data, rows: &Rows) -> Rows {
        let usable = self.stages[stage].regressors.usable_rows(data).within(rows);
        match self.schedule {
            Schedule::ByLead(_) => usable,
            Schedule::ByTimeOfDay => usable.filter(|recording, row| {
                self.stage_at(1, data.recordings[recording].time(row)) == stage
            }),
        }
    }

    /// Solves for the readout of every stage. `gather` is given a stage and the rows among `rows`
    /// that it is fitted on, and returns the sums to solve.
    pub fn solve(
        &mut self,
        data: &Data,
        rows: &Rows,
        gather: impl Fn(&mut Stage, &Rows) -> Result<Moments, FwfError> + Sync,
    ) -> Result<(), FwfError> {
        if self.is_fixed() {
            return Ok(());
        }
        let solved = self.stages.par_iter().enumerate().map(|(index, stage)| {
            let mut stage = stage.clone();
            let rows = self.rows_of(index, data, rows);
            if let Some(domain) = &mut stage.domain {
                domain.widen(&stage.regressors, data, &rows);
            }
            let sums = gather(&mut stage, &rows)?;
            stage.solve(sums).map(|()| stage)
        });
        self.stages = solved.collect::<Result<_, FwfError>>()?;
        Ok(())
    }

    /// Solves every stage on all the rows, afresh.
    pub fn refit(&mut self, data: &Data) -> Result<(), FwfError> {
        self.solve(data, &data.all(), |stage, rows| stage.moments_of(data, rows))
    }
}
