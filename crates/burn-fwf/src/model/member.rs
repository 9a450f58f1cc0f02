//! One model of a stack.

use jiff::civil::DateTime;

use super::{Regressors, SMOOTHED_COLUMNS, Smoothing, Stage};
use crate::{
    data::{Cycle, Source},
    series::TARGET,
};

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub schedule: Schedule,
    pub stages: Vec<Stage>,
    /// Whether the member only repeats an earlier target. Its filter then stays at zero.
    pub is_naive: bool,
    /// Whether the member was fitted across the series of a panel.
    pub is_shared: bool,
}

/// A member with its share of a stack. The shares sum to 1.
pub(crate) type WeightedMember = (f64, Member);

/// Which stage predicts a row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Schedule {
    /// Holds the lead at which each stage takes over. A member whose only entry is 1 is recursive:
    /// one stage predicts every lead.
    ByLead(Vec<usize>),
    /// The stages share the day evenly.
    ByTimeOfDay,
}

impl Schedule {
    pub fn part_of_day(time: DateTime, parts: usize) -> usize {
        // The nudge keeps a time on the edge of two parts in the later one.
        (Cycle::Day.phase(time) * parts as f64 + 1e-9) as usize
    }
}

impl Member {
    pub fn recursive(stage: Stage) -> Self {
        Self::new(Schedule::ByLead(vec![1]), vec![stage])
    }

    pub fn new(schedule: Schedule, stages: Vec<Stage>) -> Self {
        Self { schedule, stages, is_naive: false, is_shared: false }
    }

    /// Makes the member for a smoothing. Its filter adds up the smoothing's three columns.
    pub fn smoothed(smoothing: Smoothing) -> Self {
        let mut stage = Stage::additive(Regressors::smoothed(smoothing), 0, 1.0);
        stage.set_readout(&[&[1.0; SMOOTHED_COLUMNS][..], &[0.0]].concat());
        Self::recursive(stage)
    }

    pub fn smoothing(&self) -> Option<Smoothing> {
        self.stages[0].regressors.smoothing
    }

    /// Whether its weights stay as they are when more rows come.
    pub fn is_fixed(&self) -> bool {
        self.is_naive || self.is_shared || self.smoothing().is_some()
    }

    fn regressors(&self) -> impl Iterator<Item = &Regressors> {
        self.stages.iter().map(|stage| &stage.regressors)
    }

    /// Returns the stages that can predict the row right after a known target.
    pub fn one_step_stages(&self) -> &[Stage] {
        if self.schedule == Schedule::ByTimeOfDay { &self.stages } else { &self.stages[..1] }
    }

    /// Allocates a buffer that holds a row of any of the member's filters. It also builds their
    /// single-row forms, so that predicting does not allocate.
    pub fn scratch(&self) -> Vec<f64> {
        vec![
            0.0;
            self.stages.iter().map(|stage| stage.filter.row_filter().width()).max().unwrap_or(0)
        ]
    }

    pub fn stage_at(&self, lead: usize, time: DateTime) -> usize {
        match &self.schedule {
            Schedule::ByLead(leads) => leads.partition_point(|&first| first <= lead) - 1,
            Schedule::ByTimeOfDay => Schedule::part_of_day(time, self.stages.len()),
        }
    }

    /// The rows that must pass before it can predict at every lead.
    pub fn warm_up(&self) -> usize {
        let lead = |stage: usize| match &self.schedule {
            Schedule::ByLead(leads) => leads[stage],
            Schedule::ByTimeOfDay => 1,
        };
        let needs =
            |(stage, regressors): (usize, &Regressors)| regressors.reach() + 1 - lead(stage);
        let least = self.smoothing().map_or(1, |smoothing| smoothing.warm_up());
        self.regressors().enumerate().map(needs).fold(least, usize::max)
    }

    pub fn reach(&self) -> usize {
        self.regressors().map(Regressors::reach).max().unwrap_or(0)
    }

    /// Whether its predictions depend on earlier targets, or on how long ago one was known.
    pub fn reads_targets(&self) -> bool {
        let mut reads = self.regressors().flat_map(Regressors::reads);
        self.stages.len() > 1 || reads.any(|(signal, lags)| signal == TARGET && lags.end > 1)
    }

    /// Whether rows before its window matter to it.
    pub fn has_memory(&self) -> bool {
        self.has_poles() || self.smoothing().is_some()
    }

    pub fn has_poles(&self) -> bool {
        self.stages[0].dimensions().poles > 0
    }

    pub fn needs_times(&self) -> bool {
        let mut terms = self.regressors().flat_map(Regressors::terms);
        self.schedule == Schedule::ByTimeOfDay
            || terms.any(|term| matches!(term.source, Source::Calendar(_)))
    }
}
