//! From candidates to a stack, its bands and its report.

use super::{
    ensemble::{keep_linear_share, shrink_to_equal, shrink_to_smoothing, weights},
    scoring::ScoredCandidate,
    search::Search,
    stacking::blend,
};
use crate::{
    Aim, AnomalyKind, FwfError, HeldOut, Kind, Phase, Report,
    forecaster::{Stack, choices},
    linalg::mean,
    model::{Member, WeightedMember},
    series::TARGET,
};

impl Search<'_> {
    pub fn run(&self) -> Result<Stack, FwfError> {
        let mut entries = self.entries()?;
        let common = common_rows(&entries);
        let (weights, members) = self.stack(&mut entries, &common)?;
        let chosen: Vec<(f64, &ScoredCandidate)> =
            weights.into_iter().zip(&entries).filter(|(weight, _)| *weight > 0.0).collect();
        let members: Vec<_> = chosen.iter().map(|(weight, _)| *weight).zip(members).collect();
        let report = self.report(&entries, &members, self.held_out(&entries, &chosen, &common));
        Ok(Stack { members, bands: self.bands(&chosen), report })
    }

    fn held_out(
        &self,
        entries: &[ScoredCandidate],
        chosen: &[(f64, &ScoredCandidate)],
        common: &[usize],
    ) -> HeldOut {
        let (scale, transform) = (self.data.scales[TARGET], self.prepared.preprocessing.transform);
        let (targets, unit) =
            (self.backtest.targets(), transform.inverse_derivative(scale.mean) * scale.deviation);
        let restored = |standardised: f64| transform.invert(scale.restore(standardised)) / unit;
        let rmse = |errors: &[f64]| {
            let error = |at: usize| restored(targets[at] + errors[at]) - restored(targets[at]);
            mean(common.iter().map(|&at| error(at).powi(2))).sqrt() * unit
        };
        let best = |among: &mut dyn Iterator<Item = &ScoredCandidate>| {
            among.map(|entry| rmse(&entry.errors)).reduce(f64::min)
        };
        let of_kind = |kind| entries.iter().filter(move |entry| entry.candidate.kind == kind);
        let linear = best(&mut of_kind(Some(Kind::Linear)).filter(|entry| !entry.is_smoothing()));
        HeldOut {
            forecasts: common.len(),
            leads: self.backtest.leads,
            model: rmse(&blend(
                chosen.iter().map(|(weight, entry)| (*weight, entry.errors.clone())),
            )),
            persistence: rmse(&entries[0].errors),
            seasonal_naive: best(&mut of_kind(None).skip(1)),
            linear: linear.unwrap_or(f64::NAN),
        }
    }

    fn report(
        &self,
        entries: &[ScoredCandidate],
        members: &[WeightedMember],
        held_out: HeldOut,
    ) -> Report {
        let first_stages = members.iter().map(|(_, member)| &member.stages[0]);
        let reads = first_stages.flat_map(|stage| stage.regressors.reads()).collect::<Vec<_>>();
        let reach = reads.iter().map(|(_, lags)| lags.end - 1).max().unwrap_or(0);
        let with_room =
            self.data.recordings.iter().map(|recording| recording.len().saturating_sub(reach));
        let inputs = self.prepared.inputs.iter().zip(&self.data.scales[TARGET + 1..]);
        let unused = inputs.filter(|(_, scale)| scale.is_constant() || self.is_smoothing_only);
        let anomalies = self.prepared.anomalies.clone();
        let blanked = anomalies.iter().filter(|anomaly| anomaly.kind != AnomalyKind::LevelShift);
        Report {
            aim: self.fit.aim,
            horizon: self.fit.horizon.unwrap_or(1),
            rows: self.data.all().count(),
            missing_values: self.data.missing_values() - blanked.count(),
            windows_left_out: with_room.sum::<usize>() - self.data.rows_with_known(reads).count(),
            seasons: self.seasons(),
            transform: self.prepared.preprocessing.transform,
            anomalies,
            unused_inputs: unused.map(|(name, _)| name.clone()).collect(),
            candidates: entries.iter().filter(|entry| entry.eligible).count(),
            diverged: entries.iter().filter(|entry| entry.eligible && entry.diverges).count(),
            choices: choices(members),
            held_out,
        }
    }

    /// Returns a weight for every candidate, and the refitted members of those whose weight is not
    /// zero. If a member diverges once it has seen all the rows, it is rejected and the weights are
    /// found again.
    fn stack(
        &self,
        entries: &mut [ScoredCandidate],
        common: &[usize],
    ) -> Result<(Vec<f64>, Vec<Member>), FwfError> {
        let mut finished: Vec<Option<Member>> = vec![None; entries.len()];
        loop {
            let weights = self.weights(entries, common)?;
            let chosen = (0..entries.len()).filter(|&index| weights[index] > 0.0);
            let due: Vec<usize> =
                chosen.clone().filter(|&index| finished[index].is_none()).collect();
            let members = self
                .reporter
                .each(Phase::Refitting, &due, |&index| self.finish(&entries[index].candidate));
            for (index, member) in due.into_iter().zip(members) {
                finished[index] = member?;
                entries[index].diverges = finished[index].is_none();
            }
            if chosen.clone().all(|index| !entries[index].diverges) {
                let members = chosen.filter_map(|index| finished[index].take()).collect();
                return Ok((weights, members));
            }
        }
    }

    fn weights(&self, entries: &[ScoredCandidate], common: &[usize]) -> Result<Vec<f64>, FwfError> {
        if self.is_smoothing_only || common.len() < 2 {
            let (purpose, found) = ("the held-out part".into(), common.len());
            self.smoothing().ok_or(FwfError::TooShort { purpose, needed: 2, found })?;
            return Ok(entries.iter().map(|entry| f64::from(entry.is_smoothing())).collect());
        }
        let mut weights = weights(entries, common, self.fit.seed).ok_or(FwfError::Diverges)?;
        if self.fit.aim == Aim::Prediction {
            let (held, leads) = (self.folds.held_rows(), self.backtest.leads);
            if self.follows_a_trend() {
                shrink_to_equal(&mut weights, entries, held as f64 / leads as f64);
            }
            keep_linear_share(&mut weights, entries, held);
            // Forecasts from neighbouring origins share much of their error.
            let independent = held.min(common.len()) as f64 / (leads as f64).sqrt();
            shrink_to_smoothing(&mut weights, entries, common, independent);
        }
        Ok(weights)
    }
}

/// Returns the positions at which every candidate has an error, so that all are compared on the
/// same forecasts.
fn common_rows(entries: &[ScoredCandidate]) -> Vec<usize> {
    let known = |&at: &usize| entries.iter().all(|entry| !entry.errors[at].is_nan());
    (0..entries[0].errors.len()).filter(known).collect()
}
