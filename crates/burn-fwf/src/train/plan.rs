//! How the training of one start spends its budget.
//!
//! Budgets count multiply-adds and not seconds, so that a busy machine gives the same filter.

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus as Random};

use super::{Problem, Training};
use crate::{
    FwfError,
    filter::{Block, Dimensions, Parameters},
    model::FrozenFilter,
    readout,
    rows::Rows,
};

const MOST_STEPS: usize = 200;

/// The fixed cost of a step, in multiply-adds. On a few dozen rows it is most of the cost.
const STEP_OVERHEAD: f64 = 2e6;

/// The noise is first assumed to be this share of a linear model's residual variance. That keeps
/// the first penalties weak, so that the modes are free to learn.
const INITIAL_NOISE_SHARE: f64 = 0.03;

/// Trials are compared on this many rows before one is trained in full.
const TRIAL_ROWS: usize = 6000;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub dimensions: Dimensions,
    /// The initial standard deviation of the modes' arguments. The smaller it is, the closer each
    /// mode is to a polynomial.
    pub spread: f64,
    /// The number of rows over which the target changes. The poles start with time constants near
    /// it.
    pub time_scale: f64,
    /// If set, training on one-step errors is followed by training on free runs of this many rows.
    pub free_run: Option<usize>,
    /// How many random draws compete, in short trials, to be trained in full.
    pub trials: usize,
    /// The multiply-adds that one start may spend.
    pub budget: f64,
}

/// Lists the blocks that training changes, in the order of the Jacobian's columns. The widths of
/// mixed modes are left out, because scaling a mixture has the same effect.
pub(super) fn trained_blocks(dimensions: &Dimensions) -> impl Iterator<Item = Block> + use<> {
    let is_mixed = dimensions.is_mixed;
    Block::ALL.into_iter().filter(move |&block| match block {
        Block::LogWidths => !is_mixed,
        _ => block != Block::OutputLevels,
    })
}

/// Counts the parameters that training changes.
pub(crate) fn trained_size(dimensions: &Dimensions) -> usize {
    trained_blocks(dimensions).map(|block| dimensions.size(block)).sum()
}

impl Plan {
    /// Derives the seed of one start from the user's seed.
    pub fn seed_of(seed: u64, start: u64) -> u64 {
        seed.wrapping_mul(1000).wrapping_add(start)
    }

    /// Trains one start: runs the short trials, and then trains the best of them in full.
    pub fn train(&self, problem: &Problem, rows: &Rows, seed: u64) -> Result<Training, FwfError> {
        let mut training = self.best_trial(problem, rows, seed)?;
        // About a quarter of the budget is kept back, for training on more rows later.
        let share = if self.trials > 1 || self.free_run.is_some() { 0.35 } else { 0.75 };
        self.extend(&mut training, problem, rows, share)?;
        if self.free_run.is_some() {
            training.free_run = self.free_run;
            self.extend(&mut training, problem, rows, share)?;
        }
        Ok(training)
    }

    fn best_trial(&self, problem: &Problem, rows: &Rows, seed: u64) -> Result<Training, FwfError> {
        let mut random = Random::seed_from_u64(seed);
        let noise = INITIAL_NOISE_SHARE * linear_noise(problem, rows)?;
        let most_rows = self.most_rows(problem);
        let mut trials = Vec::new();
        for _ in 0..self.trials {
            let mut training =
                Training::new(self.start(&mut random), noise, TRIAL_ROWS.min(most_rows));
            let steps = self.steps(problem, 0.4 / self.trials as f64, rows.count().min(TRIAL_ROWS));
            let error = if self.trials > 1 { training.improve(problem, rows, steps)? } else { 0.0 };
            trials.push((error.abs(), training));
        }
        let best = trials.into_iter().min_by(|p, q| p.0.total_cmp(&q.0));
        let mut training = best.expect("there is a trial").1;
        training.most_rows = most_rows;
        Ok(training)
    }

    /// Spends a share of the budget on these rows.
    pub fn extend(
        &self,
        training: &mut Training,
        problem: &Problem,
        rows: &Rows,
        share: f64,
    ) -> Result<(), FwfError> {
        training.improve(problem, rows, self.steps(problem, share, rows.count())).map(drop)
    }

    fn cost_per_row(&self, problem: &Problem) -> f64 {
        let parameters = trained_size(&self.dimensions) as f64;
        let fed_back =
            if self.free_run.is_some() { problem.regressors.past_targets().count() } else { 0 };
        let recurrent = (24 * self.dimensions.poles + 4 * fed_back) as f64;
        parameters * (parameters / 2.0 + 60.0 + recurrent) + 4000.0
    }

    /// Returns how many rows each step may use. Many steps on a sample do better than a few steps
    /// on all the rows.
    fn most_rows(&self, problem: &Problem) -> usize {
        ((self.budget / self.cost_per_row(problem) / 100.0) as usize).max(2000)
    }

    /// The steps that a share of the budget pays for.
    fn steps(&self, problem: &Problem, share: f64, rows: usize) -> usize {
        let factoring = (trained_size(&self.dimensions) as f64).powi(3);
        let cost = rows.min(self.most_rows(problem)) as f64 * self.cost_per_row(problem)
            + factoring
            + STEP_OVERHEAD;
        ((share * self.budget / cost) as usize).clamp(3, MOST_STEPS)
    }
}

/// Returns the residual variance of a linear model on the same regressors.
fn linear_noise(&Problem { data, regressors, .. }: &Problem, rows: &Rows) -> Result<f64, FwfError> {
    let rows = regressors.usable_rows(data).within(rows).last(TRIAL_ROWS);
    let dimensions = Dimensions::additive(regressors.columns(), 0, 0);
    let linear = FrozenFilter::new(Parameters::zeros(dimensions));
    let sums = readout::moments(data, regressors, &linear, &rows)?;
    let explained = sums.explained(&sums.ridge(&vec![1e-6; dimensions.readout_size()])?);
    let freedom = rows.count().saturating_sub(dimensions.readout_size()).max(1);
    Ok(((readout::target_squares(data, regressors, &rows) - explained) / freedom as f64).max(1e-10))
}
