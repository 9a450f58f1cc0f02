//! The closed form of a network's readout, for everything else held fixed.

use rayon::prelude::*;

use crate::{
    FwfError, Moments,
    data::Data,
    model::{Member, Network, Schedule, Scratch, Stage, Term},
    moments::LaggedSignal,
    rows::Rows,
};

/// The lag structure costs two edge rows for each span, so it pays only on longer ones.
const SHORTEST_LAGGED_SPAN: usize = 16;

const BATCH_ROWS: usize = 256;

/// The sums of a network without memory, over usable rows.
pub(crate) fn moments(data: &Data, network: &Network, rows: &Rows) -> Result<Moments, FwfError> {
    if network.modes() > 0 || rows.count() < SHORTEST_LAGGED_SPAN * rows.spans().len() {
        return weighted_moments(data, network, rows, |_| 1.0);
    }
    let signal = |term: &Term| {
        let (source, first) = (term.source, term.lags.start);
        let fill = move |recording, row, features: &mut [f64]| {
            network.column_features(source.value(&data.at(recording, row), first), features);
        };
        LaggedSignal { lags: term.lags.len(), width: network.features_of(term), fill }
    };
    let signals: Vec<_> = network.terms.iter().map(signal).collect();
    let mut moments = Moments::new(network.readout.len())?;
    let target = |recording, row| network.output.value(&data.at(recording, row), 0);
    moments.add_lagged(&signals, target, rows);
    Ok(moments)
}

/// [`moments`], where each row counts as much as `weight` says.
pub(crate) fn weighted_moments(
    data: &Data,
    network: &Network,
    rows: &Rows,
    weight: impl Fn(usize) -> f64,
) -> Result<Moments, FwfError> {
    let mut batch = Batch::new(network.readout.len())?;
    let mut scratch = Scratch::for_all([network].into_iter());
    for (recording, row) in rows.iter() {
        let (at, root) = (data.at(recording, row), weight(row).sqrt());
        network.evaluate(&at, &mut [], &mut scratch);
        let features = scratch.features.iter().map(|feature| root * feature);
        batch.push(features, root * network.output.value(&at, 0));
    }
    Ok(batch.finish())
}

/// The sum of the squares of the outputs that a network should give.
pub(crate) fn energy(data: &Data, network: &Network, rows: &Rows) -> f64 {
    rows.iter()
        .map(|(recording, row)| network.output.value(&data.at(recording, row), 0).powi(2))
        .sum()
}

/// Gathers rows, and adds them to the sums many at a time.
pub(crate) struct Batch {
    moments: Moments,
    features: Vec<f64>,
    targets: Vec<f64>,
}

impl Batch {
    pub fn new(features: usize) -> Result<Self, FwfError> {
        Ok(Self { moments: Moments::new(features)?, features: Vec::new(), targets: Vec::new() })
    }

    pub fn push(&mut self, features: impl Iterator<Item = f64>, target: f64) {
        self.features.extend(features);
        self.targets.push(target);
        if self.targets.len() == BATCH_ROWS {
            self.flush();
        }
    }

    pub fn finish(mut self) -> Moments {
        self.flush();
        self.moments
    }

    fn flush(&mut self) {
        self.moments.add_rows(&self.features, &self.targets);
        self.features.clear();
        self.targets.clear();
    }
}

impl Stage {
    /// Solves for the readout, and keeps the sums for later updates.
    pub fn solve(&mut self, moments: Moments) -> Result<(), FwfError> {
        self.network.readout = moments.ridge(&self.penalties)?;
        self.moments = Some(moments);
        Ok(())
    }
}

impl Member {
    /// The rows among `rows` that a stage is fitted on.
    pub fn rows_of(&self, stage: usize, data: &Data, rows: &Rows) -> Rows {
        let usable = data.usable(&self.stages[stage].network).within(rows);
        match self.schedule {
            Schedule::ByLead(_) => usable,
            Schedule::ByTimeOfDay => usable.filter(|recording, row| {
                self.stage_at(1, data.recordings[recording].time(row)) == stage
            }),
        }
    }

    /// Solves every stage on the sums that `gather` makes of it and of its share of `rows`.
    pub fn solve(
        &mut self,
        data: &Data,
        rows: &Rows,
        gather: impl Fn(&mut Stage, &Rows) -> Result<Moments, FwfError> + Sync,
    ) -> Result<(), FwfError> {
        let solved = self.stages.par_iter().enumerate().map(|(index, stage)| {
            let mut stage = stage.clone();
            if !stage.network.readout.is_empty() {
                let sums = gather(&mut stage, &self.rows_of(index, data, rows))?;
                stage.solve(sums)?;
            }
            Ok(stage)
        });
        self.stages = solved.collect::<Result<_, FwfError>>()?;
        Ok(())
    }

    /// Solves every stage on all the rows, afresh.
    pub fn refit(&mut self, data: &Data) -> Result<(), FwfError> {
        self.solve(data, &data.all(), |stage, rows| moments(data, &stage.network, rows))
    }
}
