//! What a fit chose, and how it did.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Aim, Anomaly, Kind, Smoothing, Transform,
    data::Source,
    model::{Member, Schedule, WeightedMember},
};

/// The outcome of a fit. Updates leave it as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// What the model was chosen for.
    pub aim: Aim,
    /// The horizon that was asked for.
    pub horizon: usize,
    /// The number of rows in all the recordings.
    pub rows: usize,
    /// The number of missing values in the target and the inputs.
    pub missing_values: usize,
    /// The number of windows that were not fitted on, because they touch a missing value.
    pub windows_left_out: usize,
    /// The periods that were found, in rows.
    pub seasons: Vec<usize>,
    /// What was applied to the target before it was modelled.
    #[serde(default)]
    pub transform: Transform,
    /// The outliers that were set aside, and the shifts of level.
    #[serde(default)]
    pub anomalies: Vec<Anomaly>,
    /// The inputs that nothing was learned from, as they never change or the rows are too few.
    #[serde(default)]
    pub unused_inputs: Vec<String>,
    /// How many models were compared.
    pub candidates: usize,
    /// How many of those were rejected because their forecasts diverge.
    pub diverged: usize,
    /// The models in the stack, with the largest weight first.
    pub choices: Vec<Choice>,
    /// Errors on held-out rows.
    pub held_out: HeldOut,
}

/// Root mean squared errors in the target's units, all on the same rolling-origin forecasts.
///
/// The stack's weights were chosen on these rows too, so its error is a little optimistic. In a
/// panel, that error is measured before the shared filter is added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldOut {
    /// How many forecast values were scored.
    pub forecasts: usize,
    /// The scored forecasts lay from 1 to this many rows ahead.
    pub leads: usize,
    /// The error of the stack.
    pub model: f64,
    /// The error of repeating the last target.
    pub persistence: f64,
    /// The error of repeating the last season, if a season was found.
    pub seasonal_naive: Option<f64>,
    /// The error of the best linear candidate, or NaN if the rows were too few for one.
    pub linear: f64,
}

/// One design in the stack. It prints as a short description.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Choice {
    /// Its share of every prediction.
    pub weight: f64,
    /// How many random starts share that weight.
    pub starts: usize,
    /// The kind of model. It is `None` for a naive forecast, which repeats the target from
    /// `differenced` rows back.
    pub kind: Option<Kind>,
    /// The length of its window.
    pub lags: usize,
    /// The number of features in each mode, or 0 if there are no modes.
    pub order: usize,
    /// The number of mixed modes, or 0.
    pub modes: usize,
    /// The number of poles in each bank, or 0.
    pub poles: usize,
    /// If set, the model predicts the target's change over this many rows, and not its level.
    pub differenced: Option<usize>,
    /// Whether it has calendar terms.
    pub calendar: bool,
    /// How it reaches later horizons.
    pub strategy: Strategy,
    /// Its level, trend and season, if it is a smoothing.
    #[serde(default)]
    pub smoothing: Option<Smoothing>,
    /// Whether it was fitted across all the series of a panel.
    #[serde(default)]
    pub shared: bool,
}

/// How a model reaches later horizons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Strategy {
    /// One fit, fed its own forecasts.
    Recursive,
    /// A fit for each of several horizons.
    PerHorizon,
    /// A model with modes for the first step, and a linear model after it. It is used where the
    /// first model alone would diverge.
    LinearAfterOneStep,
    /// A fit for each part of the day, fed its own forecasts.
    PerTimeOfDay,
}

pub(crate) fn choices(members: &[WeightedMember]) -> Vec<Choice> {
    let mut choices: Vec<Choice> = Vec::new();
    for (weight, member) in members {
        let new = Choice::of(*weight, member);
        let alike =
            |old: &&mut Choice| Choice { weight: new.weight, starts: 1, ..(*old).clone() } == new;
        match choices.iter_mut().find(alike) {
            Some(old) => (old.weight, old.starts) = (old.weight + weight, old.starts + 1),
            None => choices.push(new),
        }
    }
    choices.sort_by(|p, q| q.weight.total_cmp(&p.weight));
    choices
}

impl Choice {
    fn of(weight: f64, member: &Member) -> Self {
        let (dimensions, output) =
            (member.stages[0].dimensions(), member.stages[0].regressors.output);
        let kind = match dimensions.modes {
            0 => Kind::Linear,
            _ if dimensions.is_mixed => Kind::Mixed,
            _ => Kind::Additive,
        };
        Self {
            weight,
            starts: 1,
            kind: (!member.is_naive).then_some(kind),
            lags: member.warm_up(),
            order: dimensions.order,
            modes: if dimensions.is_mixed { dimensions.modes } else { 0 },
            poles: dimensions.poles,
            differenced: match output {
                Source::Change { span, .. } => Some(span),
                _ => None,
            },
            calendar: member.needs_times(),
            smoothing: member.smoothing(),
            shared: member.is_shared,
            strategy: match &member.schedule {
                Schedule::ByLead(leads) if leads.len() == 1 => Strategy::Recursive,
                Schedule::ByLead(_) if member.stages[1].dimensions().order < dimensions.order => {
                    Strategy::LinearAfterOneStep
                }
                Schedule::ByLead(_) => Strategy::PerHorizon,
                Schedule::ByTimeOfDay => Strategy::PerTimeOfDay,
            },
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { starts, lags, order, modes, poles, .. } = *self;
        if let Some(Smoothing { trend_weight, drift_weight, period, .. }) = self.smoothing {
            let trend = match trend_weight + drift_weight {
                ..0.05 => None,
                ..0.95 => Some("damped trend".into()),
                _ => Some("trend".into()),
            };
            let season = (period > 1).then(|| format!("season of {period} rows"));
            let parts = [Some("smoothed level".into()), trend, season];
            return f.pad(&parts.into_iter().flatten().collect::<Vec<String>>().join(", "));
        }
        let kind = match self.kind {
            None if lags == 1 => return f.pad("persistence"),
            None => return f.pad(&format!("seasonal naive, period {lags}")),
            Some(Kind::Linear) => "linear".into(),
            Some(Kind::Additive) => format!("additive, order {order}"),
            Some(Kind::Mixed) => format!("mixed, {} of order {order}", counted(modes, "mode")),
        };
        let parts = [
            Some(kind),
            Some(format!("window of {}", counted(lags, "row"))),
            (poles > 0).then(|| format!("{} a bank", counted(poles, "pole"))),
            self.differenced.map(|span| format!("on changes over {}", counted(span, "row"))),
            self.calendar.then(|| "calendar terms".into()),
            match self.strategy {
                Strategy::Recursive => None,
                Strategy::PerHorizon => Some("a fit per horizon".into()),
                Strategy::LinearAfterOneStep => Some("linear after one step".into()),
                Strategy::PerTimeOfDay => Some("a fit per time of day".into()),
            },
            (starts > 1).then(|| counted(starts, "start")),
            self.shared.then(|| "shared by all series".into()),
        ];
        f.pad(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
