//! From candidates to a stack, its bands and its report.

use faer::Mat;

use super::{
    Aim, Kind, Phase,
    backtest::Backtest,
    candidate::{Candidate, hand_over},
    search::Search,
    seasons::mean,
    stack,
};
use crate::{
    FwfError, HeldOut, Report,
    forecaster::{Bands, choices},
    model::{Member, Network},
    series::TARGET,
};

/// Bands are measured this far ahead even for a shorter horizon, if the held-out rows allow.
const BAND_LEADS: usize = 48;

/// A start with this many times the squared error of its committee's best has failed.
const FAILED_START: f64 = 4.0;

/// With more than this many times the best squared error, a candidate would mostly stack by chance.
const CONTENDER: f64 = 1.5;

/// Over the held-out rows, this is the least share of a linear model that comes close, up to a half.
const HEDGED_ROWS: f64 = 100.0;

/// A candidate and how it did.
pub(super) struct Entry {
    candidate: Candidate,
    errors: Vec<f64>,
    /// Whether the settings allow it. If not, it is only there for comparison.
    pub eligible: bool,
    diverges: bool,
    /// Which recipe it is a start of.
    pub recipe: Option<usize>,
}

impl Entry {
    pub fn is_running(&self) -> bool {
        self.eligible && !self.diverges
    }

    /// The mean squared error, on the rows that it forecasts.
    pub fn score(&self) -> f64 {
        let score = mean(self.errors.iter().map(|error| error * error));
        if score.is_nan() { f64::INFINITY } else { score }
    }
}

impl Search<'_> {
    pub fn judge(&self, mut candidate: Candidate) -> Result<Entry, FwfError> {
        let mut diverges = self.diverges(candidate.latest());
        if diverges && self.may_hand_over(candidate.latest()) {
            for (fold, member) in candidate.by_fold.iter_mut().enumerate() {
                hand_over(member, self.data, &self.folds.first(fold + 1))?;
            }
            diverges = self.diverges(candidate.latest());
        }
        let (fit, member) = (self.fit, candidate.latest());

        let eligible = fit.kind.is_none_or(|kind| candidate.kind == Some(kind))
            && self.longest_window.is_none_or(|rows| member.warm_up() <= rows)
            && fit.poles.is_none_or(|poles| member.has_memory() == (poles > 0));
        let errors = self.backtest.errors(&candidate.by_fold);
        diverges |= errors.iter().any(|error| error.abs() > 1e100);
        Ok(Entry { recipe: None, diverges, eligible, errors, candidate })
    }

    /// The candidate's member for all the rows, unless that diverges.
    fn finish(&self, candidate: &Candidate) -> Result<Option<Member>, FwfError> {
        let mut member = candidate.finish(self)?;
        if !self.diverges(&member) {
            return Ok(Some(member));
        }
        if self.may_hand_over(&member) {
            hand_over(&mut member, self.data, &self.data.all())?;
        }
        Ok((!self.diverges(&member)).then_some(member))
    }

    fn may_hand_over(&self, member: &Member) -> bool {
        let curved = |network: &Network| network.order > 0 && !network.has_memory();
        self.fit.aim == Aim::Prediction
            && matches!(&member.stages[..], [only] if curved(&only.network))
    }

    fn diverges(&self, member: &Member) -> bool {
        !self.fit.allows_divergence && self.backtest.diverges(member, &self.folds.all())
    }

    pub fn run(&self) -> Result<(Vec<(f64, Member)>, Bands, Report), FwfError> {
        let mut entries = self.entries()?;
        let common = common_rows(&entries)?;
        let (weights, members) = self.stack(&mut entries, &common)?;
        let chosen: Vec<(f64, &Entry)> =
            weights.into_iter().zip(&entries).filter(|(weight, _)| *weight > 0.0).collect();
        let members: Vec<_> = chosen.iter().map(|(weight, _)| *weight).zip(members).collect();

        let deviation = self.data.scales[TARGET].deviation;
        let rmse =
            |errors: &[f64]| mean(common.iter().map(|&at| errors[at].powi(2))).sqrt() * deviation;
        let best = |among: &mut dyn Iterator<Item = &Entry>| {
            among.map(|entry| rmse(&entry.errors)).reduce(f64::min)
        };
        let of_kind = |kind| entries.iter().filter(move |entry| entry.candidate.kind == kind);
        let held_out = HeldOut {
            forecasts: common.len(),
            leads: self.backtest.leads,
            model: rmse(&blend(
                chosen.iter().map(|(weight, entry)| (*weight, entry.errors.clone())),
            )),
            persistence: rmse(&entries[0].errors),
            seasonal_naive: best(&mut of_kind(None).skip(1)),
            linear: best(&mut of_kind(Some(Kind::Linear))).unwrap_or(f64::NAN),
        };
        let networks = members.iter().map(|(_, member)| &member.stages[0].network);
        let reads = networks.flat_map(|network| network.reads()).collect::<Vec<_>>();
        let reach = reads.iter().map(|(_, lags)| lags.end - 1).max().unwrap_or(0);
        let with_room = self.data.recordings.iter().map(|own| own.len().saturating_sub(reach));
        let report = Report {
            aim: self.fit.aim,
            horizon: self.fit.horizon.unwrap_or(1),
            rows: self.data.all().count(),
            missing_values: self.data.missing_values(),
            windows_left_out: with_room.sum::<usize>() - self.data.having(reads).count(),
            seasons: self.rhythm.seasons.clone(),
            candidates: entries.iter().filter(|entry| entry.eligible).count(),
            diverged: entries.iter().filter(|entry| entry.eligible && entry.diverges).count(),
            choices: choices(&members),
            held_out,
        };
        Ok((members, self.bands(&chosen), report))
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
        Bands::new((&errors(leads), leads), (&errors(run), run), held)
    }
}

/// Starts of one recipe differ by luck, which few held-out rows cannot tell from merit. So they form a
/// committee, with an equal say unless one has plainly failed.
fn weights(entries: &[Entry], common: &[usize], seed: u64) -> Option<Vec<f64>> {
    let mut running: Vec<usize> =
        (0..entries.len()).filter(|&index| entries[index].is_running()).collect();
    running.sort_by_key(|&index| entries[index].recipe);
    let alike = |&p: &usize, &q: &usize| {
        entries[p].recipe.is_some() && entries[p].recipe == entries[q].recipe
    };
    let committees: Vec<Vec<usize>> = running
        .chunk_by(alike)
        .map(|starts| close_to_best(starts.to_vec(), FAILED_START, |&index| entries[index].score()))
        .collect();

    let error = |committee: &[usize], at: usize| {
        mean(committee.iter().map(|&index| entries[index].errors[at]))
    };
    let score =
        |committee: &Vec<usize>| mean(common.iter().map(|&at| error(committee, at).powi(2)));
    let committees = close_to_best(committees, CONTENDER, score);
    committees.first()?;
    let errors = Mat::from_fn(common.len(), committees.len(), |row, index| {
        error(&committees[index], common[row])
    });
    let mut weights = vec![0.0; entries.len()];
    for (committee, weight) in committees.iter().zip(stack::weights(errors.as_ref(), seed)) {
        committee.iter().for_each(|&index| weights[index] = weight / committee.len() as f64);
    }
    Some(weights)
}

/// A short series shows only part of what a system does, and curves that fit that part extrapolate
/// badly. So a linear model that comes close keeps a share, which shrinks as the rows grow.
fn hedge(weights: &mut [f64], entries: &[Entry], held_rows: usize) {
    let running = (0..entries.len()).filter(|&index| entries[index].is_running()).collect();
    let score = |&index: &usize| entries[index].score();
    let is_linear = |&index: &usize| entries[index].candidate.kind == Some(Kind::Linear);
    let close = close_to_best(running, 2.0, score).into_iter().filter(is_linear);
    let Some(linear) = close.min_by(|p, q| score(p).total_cmp(&score(q))) else { return };
    let curved: f64 =
        (0..entries.len()).filter(|index| !is_linear(index)).map(|index| weights[index]).sum();
    let allowed = 1.0 - (HEDGED_ROWS / held_rows as f64).min(0.5);
    if curved > allowed && allowed < 0.9 {
        weights.iter_mut().for_each(|weight| *weight *= allowed / curved);
        weights[linear] += 1.0 - allowed / curved;
    }
}

fn close_to_best<T>(mut items: Vec<T>, ratio: f64, score: impl Fn(&T) -> f64) -> Vec<T> {
    let best = items.iter().map(&score).fold(f64::INFINITY, f64::min);
    items.retain(|item| score(item) <= ratio * best);
    items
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
        crate::linalg::add_scaled(&mut sums, &errors, weight);
        sums
    })
}
