//! Mixed candidates: their random starts, and how their training spends its budget.
//!
//! Budgets count multiply-adds and not seconds, so that a fit repeats on any machine.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};
use rand_distr::StandardNormal;

use super::{
    candidate::Candidate,
    design::{Curves, Design},
    search::Search,
    training::{Objective, Training},
};
use crate::{
    FwfError, Kind,
    model::{Banks, Network, Pole, Source},
    readout,
};

/// A step costs the square of this for each row.
pub(super) const MOST_PARAMETERS: usize = 2200;

const MOST_STEPS: usize = 240;

/// Starts are compared on this many rows before one is trained in full.
const SCREENING_ROWS: usize = 6000;

#[derive(Clone, Debug)]
pub(super) struct Recipe {
    pub design: Design,
    pub modes: usize,
    pub order: usize,
    pub poles: usize,
    /// The deviation of the modes' arguments at the start. The smaller, the closer to a polynomial.
    pub spread: f64,
    /// Each is trained on in turn, and the last is kept.
    pub objectives: Vec<Objective>,
    /// How many random starts compete for the training.
    pub starts: usize,
    pub budget: f64,
}

impl Recipe {
    pub fn parameters(&self, columns: usize) -> usize {
        let width = columns + 2 * self.poles;
        width + self.modes * (width + self.order) + self.poles * (columns + 6)
    }

    pub fn train(&self, search: &Search, seed: u64) -> Result<Candidate, FwfError> {
        let Search { data, folds, .. } = search;
        let (mut random, first) = (Random::seed_from_u64(seed), folds.first(1));
        let linear = self.design.network(data, 1, Curves::NONE);
        let noise = linear_noise(search, &linear)?;

        let size = self.parameters(linear.columns()) as f64;
        let recurrent = 24 * self.poles + 4 * self.design.lags * (self.objectives.len() - 1).min(1);
        let per_row = size * (size / 2.0 + 60.0 + recurrent as f64) + 4000.0;
        // Many steps on some of the rows beat a few on all of them.
        let most_rows = ((self.budget / per_row / 100.0) as usize).max(2000);
        let steps = |share: f64, rows: usize| {
            let step = rows.min(most_rows) as f64 * per_row + size.powi(3);
            ((share * self.budget / step) as usize).clamp(3, MOST_STEPS)
        };

        let mut starts = Vec::new();
        for _ in 0..self.starts {
            let network = self.start(&linear, search.rhythm.time_scale, &mut random);
            let mut training = Training::new(network, noise, SCREENING_ROWS.min(most_rows));
            let trial = steps(0.4 / self.starts as f64, first.count().min(SCREENING_ROWS));
            let error = if self.starts > 1 { training.improve(data, &first, trial)? } else { 0.0 };
            starts.push((error, training));
        }
        let best = starts.into_iter().min_by(|p, q| p.0.abs().total_cmp(&q.0.abs()));
        let mut training = best.ok_or(FwfError::NoRows)?.1;
        training.most_rows = most_rows;

        let share = if self.starts > 1 { 0.35 } else { 0.75 } / self.objectives.len() as f64;
        for &objective in &self.objectives {
            training.objective = objective;
            training.improve(data, &first, steps(share, first.count()))?;
        }
        let mut by_fold = vec![training.member()];
        let later = steps(0.25 / folds.held_out().len() as f64, folds.all().count());
        for parts in 2..folds.parts.len() {
            training.improve(data, &folds.first(parts), later)?;
            by_fold.push(training.member());
        }
        Ok(Candidate { kind: Some(Kind::Mixed), by_fold, training: Some((training, later)) })
    }

    fn start(&self, linear: &Network, time_scale: f64, random: &mut Random) -> Network {
        let (columns, poles) = (linear.columns(), self.poles);
        let mut normals = |count: usize, deviation: f64| -> Vec<f64> {
            (0..count).map(|_| deviation * random.sample::<f64, _>(StandardNormal)).collect()
        };
        let width = columns + 2 * poles;
        let mixing = normals(self.modes * width, self.spread / (width as f64).sqrt());
        let mut taps = normals(poles * columns, (columns as f64).sqrt().recip());
        debug_assert_eq!(linear.terms[0].source, Source::One);
        taps.iter_mut().step_by(columns).for_each(|offset| *offset = 0.0);
        let residues = normals(2 * poles, 3.0);
        let mut bank = || -> Vec<Pole> {
            let mut pole = || {
                let log_rate = random.random_range(-2.0..0.5) - time_scale.ln();
                Pole::from([log_rate, random.random_range(0.05..2.5) / time_scale])
            };
            (0..poles).map(|_| pole()).collect()
        };
        let banks = Banks { taps, before: bank(), after: bank(), residues };
        Network { order: self.order, mixing, banks, ..linear.clone() }.with_zero_readout()
    }
}

/// The variance that a linear model of the same terms leaves.
fn linear_noise(Search { data, folds, .. }: &Search, linear: &Network) -> Result<f64, FwfError> {
    let rows = data.usable(linear).within(&folds.parts[0]).last(SCREENING_ROWS);
    let sums = readout::moments(data, linear, &rows)?;
    let explained = sums.explained(&sums.ridge(&vec![1e-6; linear.readout.len()])?);
    let outputs =
        rows.iter().map(|(recording, row)| linear.output.value(&data.at(recording, row), 0));
    let energy: f64 = outputs.map(|output| output * output).sum();
    let freedom = rows.count().saturating_sub(linear.readout.len()).max(1);
    Ok(((energy - explained) / freedom as f64).max(1e-10))
}
