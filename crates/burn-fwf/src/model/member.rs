//! One model of a stack.

use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::{Cycle, Network, Scratch, Source};
use crate::Moments;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Member {
    pub schedule: Schedule,
    pub stages: Vec<Stage>,
}

/// A member with its share of a stack. The shares sum to 1.
pub(crate) type Weighted = (f64, Member);

/// Which stage predicts a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Schedule {
    /// Each stage takes over this many rows after the last known target. With only a lead of 1, the
    /// member is recursive.
    ByLead(Vec<usize>),
    /// The stages share the day evenly.
    ByTimeOfDay,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stage {
    pub network: Network,
    /// The ridge penalty on each weight of the readout.
    pub penalties: Vec<f64>,
    /// The sums that the readout solves, where it has a closed form.
    pub moments: Option<Moments>,
}

impl Member {
    pub fn recursive(network: Network, penalties: Vec<f64>) -> Self {
        let stages = vec![Stage { network, penalties, moments: None }];
        Self { schedule: Schedule::ByLead(vec![1]), stages }
    }

    pub fn networks(&self) -> impl Iterator<Item = &Network> {
        self.stages.iter().map(|stage| &stage.network)
    }

    /// Those that predict a row after a known target.
    pub fn one_step_networks(&self) -> Vec<&Network> {
        let count = if self.schedule == Schedule::ByTimeOfDay { self.stages.len() } else { 1 };
        self.networks().take(count).collect()
    }

    pub fn scratch(&self) -> Scratch {
        Scratch::for_all(self.networks())
    }

    pub fn stage_at(&self, lead: usize, time: DateTime) -> usize {
        match &self.schedule {
            Schedule::ByLead(leads) => leads.partition_point(|&first| first <= lead) - 1,
            Schedule::ByTimeOfDay => {
                // The nudge keeps a time on the edge of two stages in the later one.
                (Cycle::Day.phase(time) * self.stages.len() as f64 + 1e-9) as usize
            }
        }
    }

    /// The rows that must pass before it can predict at every lead.
    pub fn warm_up(&self) -> usize {
        let lead = |stage: usize| match &self.schedule {
            Schedule::ByLead(leads) => leads[stage],
            Schedule::ByTimeOfDay => 1,
        };
        let needs = |(stage, network): (usize, &Network)| network.reach() + 1 - lead(stage);
        self.networks().enumerate().map(needs).fold(1, usize::max)
    }

    pub fn reach(&self) -> usize {
        self.networks().map(Network::reach).max().unwrap_or(0)
    }

    pub fn has_memory(&self) -> bool {
        self.networks().any(Network::has_memory)
    }

    pub fn needs_times(&self) -> bool {
        let mut terms = self.networks().flat_map(|network| &network.terms);
        self.schedule == Schedule::ByTimeOfDay
            || terms.any(|term| matches!(term.source, Source::Calendar(_)))
    }
}
