//! One model of a stack.

use jiff::civil::DateTime;

use super::{Cycle, Regressors, Source, Stage};
use crate::series::TARGET;

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub schedule: Schedule,
    pub stages: Vec<Stage>,
    /// Whether it only repeats an earlier target. Its filter then stays at zero.
    pub is_naive: bool,
}

/// A member with its share of a stack. The shares sum to 1.
pub(crate) type Weighted = (f64, Member);

/// Which stage predicts a row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Schedule {
    /// Each stage takes over this many rows after the last known target. With only a lead of 1, the
    /// member is recursive.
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
        Self { schedule: Schedule::ByLead(vec![1]), stages: vec![stage], is_naive: false }
    }

    fn regressors(&self) -> impl Iterator<Item = &Regressors> {
        self.stages.iter().map(|stage| &stage.regressors)
    }

    /// Those that predict a row after a known target.
    pub fn one_step_stages(&self) -> &[Stage] {
        if self.schedule == Schedule::ByTimeOfDay { &self.stages } else { &self.stages[..1] }
    }

    /// Room for a row of any of its filters. It readies them too, so that predicting does not allocate.
    pub fn scratch(&self) -> Vec<f64> {
        vec![0.0; self.stages.iter().map(|stage| stage.filter.rows().width()).max().unwrap_or(0)]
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
        self.regressors().enumerate().map(needs).fold(1, usize::max)
    }

    pub fn reach(&self) -> usize {
        self.regressors().map(Regressors::reach).max().unwrap_or(0)
    }

    /// Whether its predictions depend on earlier targets, or on how long ago one was known.
    pub fn reads_targets(&self) -> bool {
        let mut reads = self.regressors().flat_map(Regressors::reads);
        self.stages.len() > 1 || reads.any(|(signal, lags)| signal == TARGET && lags.end > 1)
    }

    pub fn has_memory(&self) -> bool {
        self.stages[0].dimensions().poles > 0
    }

    pub fn needs_times(&self) -> bool {
        let mut terms = self.regressors().flat_map(Regressors::terms);
        self.schedule == Schedule::ByTimeOfDay
            || terms.any(|term| matches!(term.source, Source::Calendar(_)))
    }
}
