//! From candidates to a stack, its bands and its report.

use super::{
    Aim, Kind,
    backtest::Backtest,
    entry::Entry,
    search::Search,
    weighing::{hedge, weights},
};
use crate::{
    FwfError, HeldOut, Phase, Report,
    forecaster::{Bands, choices},
    linalg::{add_scaled, mean},
    model::{Member, Weighted},
    series::TARGET,
};

/// Bands are measured this far ahead even for a shorter horizon, if the held-out rows allow.
const BAND_LEADS: usize = 48;

impl Search<'_> {
    pub fn run(&self) -> Result<(Vec<Weighted>, Bands, Report), FwfError> {
        let mut entries = self.entries()?;
        let common = common_rows(&entries)?;
        let (weights, members) = self.stack(&mut entries, &common)?;
        let chosen: Vec<(f64, &Entry)> =
            weights.into_iter().zip(&entries).filter(|(weight, _)| *weight > 0.0).collect();
        let members: Vec<_> = chosen.iter().map(|(weight, _)| *weight).zip(members).collect();
        let report = self.report(&entries, &members, self.held_out(&entries, &chosen, &common));
        Ok((members, self.bands(&chosen), report))
    }

    fn held_out(&self, entries: &[Entry], chosen: &[(f64, &Entry)], common: &[usize]) -> HeldOut {
        let deviation = self.data.scales[TARGET].deviation;
        let rmse =
            |errors: &[f64]| mean(common.iter().map(|&at| errors[at].powi(2))).sqrt() * deviation;
        let best = |among: &mut dyn Iterator<Item = &Entry>| {
            among.map(|entry| rmse(&entry.errors)).reduce(f64::min)
        };
        let of_kind = |kind| entries.iter().filter(move |entry| entry.candidate.kind == kind);
        HeldOut {
            forecasts: common.len(),
            leads: self.backtest.leads,
            model: rmse(&blend(
                chosen.iter().map(|(weight, entry)| (*weight, entry.errors.clone())),
            )),
            persistence: rmse(&entries[0].errors),
            seasonal_naive: best(&mut of_kind(None).skip(1)),
            linear: best(&mut of_kind(Some(Kind::Linear))).unwrap_or(f64::NAN),
        }
    }

    fn report(&self, entries: &[Entry], members: &[Weighted], held_out: HeldOut) -> Report {
        let first_stages = members.iter().map(|(_, member)| &member.stages[0]);
        let reads = first_stages.flat_map(|stage| stage.regressors.reads()).collect::<Vec<_>>();
        let reach = reads.iter().map(|(_, lags)| lags.end - 1).max().unwrap_or(0);
        let with_room = self.data.recordings.iter().map(|own| own.len().saturating_sub(reach));
        Report {
            aim: self.fit.aim,
            horizon: self.fit.horizon.unwrap_or(1),
            rows: self.data.all().count(),
            missing_values: self.data.missing_values(),
            windows_left_out: with_room.sum::<usize>() - self.data.having(reads).count(),
            seasons: self.rhythm.seasons.clone(),
            candidates: entries.iter().filter(|entry| entry.eligible).count(),
            diverged: entries.iter().filter(|entry| entry.eligible && entry.diverges).count(),
            choices: choices(members),
            held_out,
        }
    }

    /// Weights for all entries, and the final members of those with any. A member that diverges once
    /// it has seen all the rows is struck out, and the rest are weighed again.
    fn stack(
        &self,
        entries: &mut [Entry],
        common: &[usize],
    ) -> Result<(Vec<f64>, Vec<Member>), FwfError> {
        let mut finished: Vec<Option<Member>> = vec![None; entries.len()];
        loop {
            let mut weights = weights(entries, common, self.fit.seed).ok_or(FwfError::Diverges)?;
            if self.fit.aim == Aim::Prediction {
                hedge(&mut weights, entries, self.folds.held_rows());
            }
            let chosen = (0..entries.len()).filter(|&index| weights[index] > 0.0);
            let due: Vec<usize> =
                chosen.clone().filter(|&index| finished[index].is_none()).collect();
            let members = self
                .fit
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

    fn bands(&self, chosen: &[(f64, &Entry)]) -> Bands {
        let errors = |leads| {
            let backtest = Backtest::new(self.data, &self.folds, leads);
            blend(
                chosen
                    .iter()
                    .map(|(weight, entry)| (*weight, backtest.errors(&entry.candidate.by_fold))),
            )
        };
        let held = self.folds.held_rows();
        let leads = self.backtest.leads.max(BAND_LEADS.min(held / 8));
        let run = self.folds.longest_run().max(leads);
        let (near, far) = rayon::join(|| errors(leads), || errors(run));
        Bands::new((&near, leads), (&far, run), held)
    }
}

/// Where every entry has an error, so that all are compared on the same rows.
fn common_rows(entries: &[Entry]) -> Result<Vec<usize>, FwfError> {
    let known = |&at: &usize| entries.iter().all(|entry| !entry.errors[at].is_nan());
    let common: Vec<usize> = (0..entries[0].errors.len()).filter(known).collect();
    match common.len() {
        found @ 0..2 => {
            Err(FwfError::TooShort { purpose: "the held-out part".into(), needed: 2, found })
        }
        _ => Ok(common),
    }
}

/// The errors of a weighted average of forecasts.
fn blend(parts: impl Iterator<Item = (f64, Vec<f64>)>) -> Vec<f64> {
    parts.fold(Vec::new(), |mut sums, (weight, errors)| {
        sums.resize(errors.len(), 0.0);
        add_scaled(&mut sums, &errors, weight);
        sums
    })
}
