//! Mixed candidates: their random starts, and how their training spends its budget.
//!
//! Budgets count multiply-adds and not seconds, so that a busy machine gives the same fit.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};
use rand_distr::StandardNormal;

use super::{
    candidate::Candidate,
    design::{Curves, Design},
    search::Search,
    training::Training,
};
use crate::{
    FwfError, Kind,
    data::Data,
    model::{Banks, Network, Pole},
    readout,
    rows::Rows,
};

/// A step costs the square of this for each row.
pub(super) const MOST_PARAMETERS: usize = 2200;

const MOST_STEPS: usize = 200;

/// Penalties start from this share of what a linear model leaves, so that the modes are free to learn.
const HOPED_FOR_NOISE: f64 = 0.03;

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
    /// After one-step errors, it trains on free runs of this many rows.
    pub free_run: Option<usize>,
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
        let trainer = Trainer::new(self, search, seed);
        let mut training = trainer.afresh(&search.folds.first(1))?;
        let mut by_fold = vec![training.member()];
        for parts in 2..search.folds.parts.len() {
            training = trainer.extend(training, &search.folds.first(parts))?;
            by_fold.push(training.member());
        }
        Ok(Candidate {
            kind: Some(Kind::Mixed),
            by_fold,
            training: Some((self.clone(), seed, training)),
        })
    }

    fn start(&self, linear: &Network, time_scale: f64, random: &mut Random) -> Network {
        let (columns, poles) = (linear.columns(), self.poles);
        let mut normals = |count: usize, deviation: f64| -> Vec<f64> {
            (0..count).map(|_| deviation * random.sample::<f64, _>(StandardNormal)).collect()
        };
        let width = columns + 2 * poles;
        let mixing = normals(self.modes * width, self.spread / (width as f64).sqrt());
        let mut taps = normals(poles * columns, (columns as f64).sqrt().recip());
        // The first column is the constant.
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

/// Trains one seed of a recipe on more and more rows.
pub(super) struct Trainer<'a> {
    recipe: &'a Recipe,
    search: &'a Search<'a>,
    seed: u64,
    linear: Network,
    parameters: f64,
    cost_per_row: f64,
}

impl<'a> Trainer<'a> {
    pub fn new(recipe: &'a Recipe, search: &'a Search<'a>, seed: u64) -> Self {
        let linear = recipe.design.network(search.data, 1, Curves::NONE);
        let parameters = recipe.parameters(linear.columns()) as f64;
        let fed_back = if recipe.free_run.is_some() { recipe.design.lags } else { 0 };
        let recurrent = (24 * recipe.poles + 4 * fed_back) as f64;
        let cost_per_row = parameters * (parameters / 2.0 + 60.0 + recurrent) + 4000.0;
        Self { recipe, search, seed, linear, parameters, cost_per_row }
    }

    /// The best of the random starts, trained in full.
    fn afresh(&self, rows: &Rows) -> Result<Training, FwfError> {
        let Recipe { starts, free_run, .. } = self.recipe;
        let Search { data, rhythm, .. } = self.search;
        let mut random = Random::seed_from_u64(self.seed);
        let noise = HOPED_FOR_NOISE * linear_noise(data, &self.linear, rows)?;
        let mut screened = Vec::new();
        for _ in 0..*starts {
            let network = self.recipe.start(&self.linear, rhythm.time_scale, &mut random);
            let mut training = Training::new(network, noise, SCREENING_ROWS.min(self.most_rows()));
            let steps = self.steps(0.4 / *starts as f64, rows.count().min(SCREENING_ROWS));
            let error = if *starts > 1 { training.improve(data, rows, steps)? } else { 0.0 };
            screened.push((error.abs(), training));
        }
        let best = screened.into_iter().min_by(|p, q| p.0.total_cmp(&q.0));
        let mut training = best.ok_or(FwfError::NoRows)?.1;
        training.most_rows = self.most_rows();

        let share = if *starts > 1 || free_run.is_some() { 0.35 } else { 0.75 };
        let steps = self.steps(share, rows.count());
        training.improve(data, rows, steps)?;
        if free_run.is_some() {
            training.free_run = *free_run;
            training.improve(data, rows, steps)?;
        }
        Ok(training)
    }

    /// Takes training on to more rows.
    pub fn extend(&self, mut training: Training, rows: &Rows) -> Result<Training, FwfError> {
        // An optimum of so few rows says little about that of more.
        if self.search.is_erratic() {
            return self.afresh(rows);
        }
        let share = 0.25 / self.search.folds.held_out().len() as f64;
        training.improve(self.search.data, rows, self.steps(share, rows.count()))?;
        Ok(training)
    }

    /// Many steps on some of the rows beat a few on all of them.
    fn most_rows(&self) -> usize {
        ((self.recipe.budget / self.cost_per_row / 100.0) as usize).max(2000)
    }

    /// The steps that a share of the budget pays for.
    fn steps(&self, share: f64, rows: usize) -> usize {
        let cost = rows.min(self.most_rows()) as f64 * self.cost_per_row + self.parameters.powi(3);
        ((share * self.recipe.budget / cost) as usize).clamp(3, MOST_STEPS)
    }
}

/// The variance that a linear model of the same terms leaves.
fn linear_noise(data: &Data, linear: &Network, rows: &Rows) -> Result<f64, FwfError> {
    let rows = data.usable(linear).within(rows).last(SCREENING_ROWS);
    let sums = readout::moments(data, linear, &rows)?;
    let explained = sums.explained(&sums.ridge(&vec![1e-6; linear.readout.len()])?);
    let energy = readout::energy(data, linear, &rows);
    let freedom = rows.count().saturating_sub(linear.readout.len()).max(1);
    Ok(((energy - explained) / freedom as f64).max(1e-10))
}
