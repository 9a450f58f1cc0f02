//! Levenberg-Marquardt steps on all of a filter's parameters.

use burn_scan::StablePoles;

use super::{
    Problem,
    objective::Objective,
    plan::{trained_blocks, trained_size},
    prior::Prior,
    samples::{Dependence, NormalEquations, Residuals, Samples},
};
use crate::{
    FwfError, Moments,
    filter::{Block, Parameters},
    linalg::{Cholesky, dot},
    rows::Rows,
};

/// The ridge penalties are estimated again after each round of this many steps.
const STEPS_PER_REVISION: usize = 3;

/// A round of steps that gains less than this share of the cost ends the training.
const LEAST_GAIN: f64 = 2e-4;

/// A pole's log rate is capped here, where the pole already forgets everything within one row.
const FASTEST_LOG_RATE: f64 = 3.0;

/// A filter in training, with the optimiser's state so that training can resume.
#[derive(Clone)]
pub(crate) struct Training {
    pub parameters: Parameters,
    /// If set, training minimises the errors of free runs of this many rows. Each run starts from
    /// measured targets and then reads its own outputs. Otherwise training minimises one-step
    /// errors.
    pub(super) free_run: Option<usize>,
    /// Each step looks at no more rows than this.
    pub(super) most_rows: usize,
    prior: Prior,
    damping: f64,
}

impl Training {
    /// `noise` is a first guess at the residuals' variance.
    pub(super) fn new(parameters: Parameters, noise: f64, most_rows: usize) -> Self {
        let prior = Prior::new(&parameters, noise);
        Self { parameters, free_run: None, most_rows, prior, damping: 1e-3 }
    }

    /// Whether rows depend on earlier outputs or states.
    pub fn is_sequential(&self) -> bool {
        self.dependence() != Dependence::None
    }

    /// The ridge penalty on each number of the readout.
    pub fn readout_penalties(&self) -> Vec<f64> {
        self.prior.penalties[..self.parameters.dimensions.readout_size()].to_vec()
    }

    /// Takes up to `steps` steps on `rows`, and returns the mean squared error.
    pub(super) fn improve(
        &mut self,
        problem: &Problem,
        rows: &Rows,
        steps: usize,
    ) -> Result<f64, FwfError> {
        let objective = self.objective(problem, rows, self.most_rows);
        if let Some((solved, _)) =
            objective.evaluate(self.parameters.clone(), &self.prior.penalties)
        {
            self.parameters = solved;
        }
        let (mut residuals, mut gain) = (Residuals::default(), f64::INFINITY);
        self.damping = self.damping.min(1e-3);
        for step in 0..steps {
            let moments;
            NormalEquations { moments, residuals } = objective.linearise(&self.parameters)?;
            if step % STEPS_PER_REVISION == STEPS_PER_REVISION - 1 {
                if std::mem::take(&mut gain) < LEAST_GAIN {
                    break;
                }
                if let Some(factor) =
                    Cholesky::new(moments.gram(), |index| self.prior.penalties[index])
                {
                    self.prior.revise(&self.parameters, &factor.variances(), |used| {
                        residuals.noise(used)
                    });
                }
            }
            gain += self.step(&objective, &moments, &mut residuals);
        }
        Ok(residuals.squares / residuals.count)
    }

    /// Returns the mean squared error that training minimises, on a sample of about `most_rows` of
    /// the rows.
    pub(super) fn error_on(&self, problem: &Problem, rows: &Rows) -> Result<f64, FwfError> {
        let residuals =
            self.objective(problem, rows, self.most_rows).errors(&self.parameters)?.residuals;
        Ok(residuals.squares / residuals.count)
    }

    /// Solves for the readout on all the rows, if the steps saw only a sample of them.
    pub(super) fn solve_readout_on_all(
        &mut self,
        problem: &Problem,
        rows: &Rows,
    ) -> Result<(), FwfError> {
        if rows.count() > self.most_rows {
            let objective = self.objective(problem, rows, rows.count());
            let solved = objective.evaluate(self.parameters.clone(), &self.prior.penalties);
            self.parameters = solved.ok_or(FwfError::Unsolvable)?.0;
        }
        Ok(())
    }

    fn dependence(&self) -> Dependence {
        match self.parameters.dimensions.poles {
            _ if self.free_run.is_some() => Dependence::Feedback,
            0 => Dependence::None,
            poles => Dependence::Memory(poles),
        }
    }

    fn objective<'a>(&self, problem: &'a Problem, rows: &Rows, most_rows: usize) -> Objective<'a> {
        let rows = match self.is_sequential() {
            true => problem.sequences(
                rows,
                most_rows,
                self.free_run.unwrap_or(problem.longest_sequence),
            ),
            false => problem.independent_rows(rows, most_rows),
        };
        let columns = trained_size(&self.parameters.dimensions);
        let samples = Samples::new(problem, &rows, self.dependence(), columns);
        Objective { problem, samples, feeds_back: self.free_run.is_some() }
    }

    /// Takes one step, raising the damping until the step lowers the cost. Returns the share by
    /// which the cost fell, which is 0 if no attempt succeeded.
    ///
    /// Where the readout has a closed form, it is left undamped and solved again after each step.
    /// This variable projection takes several times fewer steps.
    fn step(&mut self, objective: &Objective, sums: &Moments, residuals: &mut Residuals) -> f64 {
        let (offsets, penalties) = (self.prior.offsets(&self.parameters), &self.prior.penalties);
        let cost = residuals.squares + self.prior.cost(&self.parameters);
        let mut descent = sums.cross();
        for ((descent, penalty), value) in descent.iter_mut().zip(penalties).zip(&offsets) {
            *descent -= penalty * value;
        }
        let solved =
            if objective.feeds_back { 0 } else { self.parameters.dimensions.readout_size() };
        // In a recursive filter the parameters' sensitivities differ by orders of magnitude. So
        // each parameter's damping is scaled by its own diagonal entry of the Gram matrix.
        let scale = |index: usize| match (index < solved, self.is_sequential()) {
            (true, _) => 0.0,
            (false, true) => sums.gram()[(index, index)] + 1e-3 * residuals.count,
            (false, false) => residuals.count,
        };
        let scales: Vec<f64> = (0..offsets.len()).map(scale).collect();
        for attempt in 1..=6 {
            let diagonal = |index: usize| penalties[index] + self.damping * scales[index];
            let outcome = Cholesky::new(sums.gram(), diagonal).and_then(|factor| {
                let step = factor.solve(descent.clone());
                let (moved, squares) =
                    objective.evaluate(moved_by(&self.parameters, &step), penalties)?;
                let gained = cost - squares - self.prior.cost(&moved);
                (gained > 0.0).then_some((step, moved, squares, gained))
            });
            if let Some((step, moved, squares, gained)) = outcome {
                let length: f64 =
                    step.iter().zip(&scales).map(|(step, scale)| scale * step * step).sum();
                let promised = dot(&step, &descent) + self.damping * length;
                self.damping *= (1.0 - (2.0 * gained / promised - 1.0).powi(3)).max(0.2);
                (self.parameters, residuals.squares) = (moved, squares);
                return gained / cost;
            }
            self.damping = (self.damping * f64::from(2 << attempt)).max(1e-14);
        }
        0.0
    }
}

pub(super) fn moved_by(parameters: &Parameters, step: &[f64]) -> Parameters {
    let (mut moved, mut step) = (parameters.clone(), step.iter());
    for block in trained_blocks(&parameters.dimensions) {
        moved[block].iter_mut().zip(&mut step).for_each(|(value, change)| *value += change);
    }
    for block in [Block::InputLogRates, Block::OutputLogRates] {
        moved[block].iter_mut().for_each(|log_rate| {
            *log_rate = log_rate.clamp(StablePoles::SLOWEST_LOG_RATE, FASTEST_LOG_RATE)
        });
    }
    moved
}
