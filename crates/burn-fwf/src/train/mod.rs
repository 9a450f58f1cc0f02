//! Trains every parameter of a filter, by Levenberg-Marquardt steps from random starts.
//!
//! The error is not convex in the mixtures, centres and poles, so the result depends on where
//! training starts. [`FwfConfig::train`] therefore trains several starts and makes one filter of
//! them. [`Fit`](crate::Fit) trains one start for each of its mixed candidates. In both, a [`Plan`]
//! trains a single start on standardised rows.
//!
//! - `table.rs` standardises the user's rows, and converts the trained filter back to their units.
//! - `start.rs` draws the initial parameters, and `plan.rs` shares out a start's budget.
//! - `levenberg_marquardt.rs` takes the steps, under the ridge penalties of `prior.rs`.
//! - `objective.rs` computes the error and the normal equations over the chunks of `samples.rs`.
//! - `jacobian.rs` differentiates one-step predictions, and `free_run.rs` extends that to runs in
//!   which the filter reads its own outputs.
//! - `distillation.rs` lets one filter imitate the average of many starts.

mod distillation;
mod free_run;
mod jacobian;
mod levenberg_marquardt;
mod objective;
mod plan;
mod prior;
mod samples;
mod start;
mod table;

use burn::tensor::{DType, Tensor};
use burn_scan::GaussianSeries;

use self::table::Table;
pub(crate) use self::{
    levenberg_marquardt::Training,
    plan::{Plan, trained_size},
    samples::Problem,
};
use crate::{
    Fwf, FwfConfig, FwfError, Phase, Progress,
    device::widest_dtype,
    error::{require, require_within},
    moments::check_targets,
    patterns::Patterns,
    progress::Reporter,
};

/// The most parameters that can be trained. A step's sums take time that grows as the square of
/// their number, and its solve as the cube.
const MOST_PARAMETERS: usize = 4096;

/// With this many rows for each parameter, starts differ too little for a committee to help.
const AMPLE_ROWS_PER_PARAMETER: usize = 100;

/// Half of a committee's starts are smoother than the rest. Their modes are `SMOOTH_WIDENING` times
/// as wide, and if the modes are mixed there are `SMOOTH_SHRINKING` times fewer.
const SMOOTH_WIDENING: f64 = 4.7;
const SMOOTH_SHRINKING: usize = 3;

/// The chosen start is trained further, with this many times the budget of one start.
const FINISHING_BUDGET: f64 = 4.0;

const DEFAULT_STARTS: usize = 16;
const DEFAULT_MEMORY_STARTS: usize = 8;
const MOST_STARTS: usize = 1000;

/// A start with this many times the squared error of the best has failed.
pub(crate) const FAILED_START: f64 = 4.0;

/// The budget of each start, in multiply-adds. A filter with memory gets more, because it needs
/// many more rows to show its dynamics.
const BUDGET: f64 = 6e9;
const MEMORY_BUDGET: f64 = 3e11;

/// Poles that start badly stay bad, so each start with memory is the best of this many short
/// trials.
const MEMORY_TRIALS: usize = 6;

/// In use, a filter's banks start from zero. If it were trained on one long sequence, it would keep
/// poles that take far too long to settle. So the rows are cut into sequences of this many time
/// scales, and of at least `SHORTEST_SEQUENCE` rows.
const SEQUENCE_TIME_SCALES: f64 = 200.0;
const SHORTEST_SEQUENCE: usize = 2048;

/// The initial standard deviation of a mixed mode's argument, for a `sigma` of 1.
const SPREAD: f64 = 0.7;

/// Trains a filter with other than the default settings. Get one from [`FwfConfig::trainer`].
#[must_use]
pub struct Trainer<'a> {
    config: FwfConfig,
    seed: u64,
    starts: usize,
    effort: f64,
    reporter: Reporter<'a>,
}

impl FwfConfig {
    /// Trains every parameter on raw rows `x`, which are `[rows, lags]`, and their targets `d`.
    ///
    /// Training runs on the tensors' device, and returns a filter in their dtype and units. Here
    /// `sigma` is measured in standard deviations of each column. With memory, the rows are one
    /// sequence.
    ///
    /// ```
    /// # use burn::tensor::{Device, Distribution, Tensor};
    /// use burn_fwf::FwfConfig;
    ///
    /// let x = Tensor::<2>::random([200, 2], Distribution::Uniform(100.0, 110.0), &Device::flex());
    /// let d: Tensor<1> = (x.clone() - 105.0).prod_dim(1).squeeze_dim(1);
    ///
    /// let config = FwfConfig::new(2, 4).with_mixed_modes(Some(3)).with_linear(true);
    /// let filter = config.train(x.clone(), d.clone())?;
    /// assert!((filter.forward(x)? - d).abs().max().into_scalar::<f32>() < 0.1);
    /// # Ok::<(), burn_fwf::FwfError>(())
    /// ```
    pub fn train(&self, x: Tensor<2>, d: Tensor<1>) -> Result<Fwf, FwfError> {
        self.trainer().train(x, d)
    }

    /// Returns a trainer that does what [`train`](Self::train) does, with a choice of seed, starts,
    /// effort and progress reports.
    pub fn trainer<'a>(&self) -> Trainer<'a> {
        let reporter = Reporter::default();
        let starts = if self.poles > 0 { DEFAULT_MEMORY_STARTS } else { DEFAULT_STARTS };
        Trainer { config: self.clone(), seed: 0, starts, effort: 1.0, reporter }
    }
}

impl<'a> Trainer<'a> {
    /// Seeds the random starts. On one machine and device training repeats to the bit, on any
    /// number of threads.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Trains this many random starts, up to 1000. The default is 16, or 8 with memory.
    pub fn starts(self, starts: usize) -> Self {
        Self { starts, ..self }
    }

    /// Multiplies the arithmetic that each start may spend.
    pub fn effort(self, factor: f64) -> Self {
        Self { effort: factor, ..self }
    }

    /// Reports each finished start, and then the last stage. The callback runs on rayon's threads,
    /// one call at a time.
    pub fn on_progress(self, callback: impl Fn(Progress) + Send + Sync + 'a) -> Self {
        Self { reporter: Reporter::new(callback), ..self }
    }

    /// See [`FwfConfig::train`].
    pub fn train(&self, x: Tensor<2>, d: Tensor<1>) -> Result<Fwf, FwfError> {
        self.check(&x, &d)?;
        let (device, dtype, dimensions) = (x.device(), x.dtype(), self.config.dimensions());
        let table = Table::read(x, d, dimensions)?;
        let (data, regressors) = (table.data(), table.regressors());
        let has_memory = dimensions.poles > 0;
        let time_scale = if has_memory { Patterns::of(&data).time_scale } else { 1.0 };
        let longest_sequence = SHORTEST_SEQUENCE.max((SEQUENCE_TIME_SCALES * time_scale) as usize);
        let problem = Problem { longest_sequence, ..Problem::new(&data, &regressors, &device) };
        let plan = Plan {
            dimensions,
            spread: SPREAD / self.config.sigma,
            time_scale,
            free_run: None,
            trials: if has_memory { MEMORY_TRIALS } else { 1 },
            budget: self.effort * if has_memory { MEMORY_BUDGET } else { BUDGET },
        };
        let has_few_rows =
            data.all().count() < AMPLE_ROWS_PER_PARAMETER * trained_size(&dimensions);
        let training = match has_few_rows && !has_memory && self.starts > 1 {
            true => self.distilled(&plan, &problem, &table)?,
            false => {
                self.finished(self.ranked_starts(&[&plan], &problem)?.remove(0).1, &plan, &problem)?
            }
        };

        let parameters = table.in_raw_units(training.parameters);
        let filter = Fwf { rcond: self.config.rcond, ..parameters.to_filter((&device, dtype)) };
        match filter.parameters()?.is_finite() {
            true => Ok(filter),
            false => Err(FwfError::Unsolvable),
        }
    }

    /// Trains every start, and returns each with its mean squared error, the best first. The starts
    /// use the plans in rotation.
    fn ranked_starts(
        &self,
        plans: &[&Plan],
        problem: &Problem,
    ) -> Result<Vec<(f64, Training)>, FwfError> {
        let (rows, starts) =
            (problem.data.all(), Vec::from_iter(plans.iter().cycle().zip(0..self.starts as u64)));
        let trained = self.reporter.each(Phase::Training, &starts, |&(plan, start)| {
            let training = plan.train(problem, &rows, Plan::seed_of(self.seed, start))?;
            // `abs` clears the sign of a NaN, so that `total_cmp` sorts it last.
            Ok((training.error_on(problem, &rows)?.abs(), training))
        });
        let mut ranked: Vec<(f64, Training)> =
            trained.into_iter().collect::<Result<_, FwfError>>()?;
        ranked.sort_by(|p, q| p.0.total_cmp(&q.0));
        Ok(ranked)
    }

    /// Trains a committee of starts, and then trains the best start of the requested size to
    /// imitate it. Half of the committee is smaller and smoother, so that its members err in
    /// different ways.
    fn distilled(
        &self,
        plan: &Plan,
        problem: &Problem,
        table: &Table,
    ) -> Result<Training, FwfError> {
        let mut smooth = Plan { spread: plan.spread / SMOOTH_WIDENING, ..plan.clone() };
        if plan.dimensions.is_mixed {
            smooth.dimensions.modes = plan.dimensions.modes.div_ceil(SMOOTH_SHRINKING);
        }
        let ranked = self.ranked_starts(&[plan, &smooth], problem)?;
        let committee = ranked.iter().take_while(|(error, _)| *error <= FAILED_START * ranked[0].0);
        let committee: Vec<_> = committee.map(|(_, member)| &member.parameters).collect();
        let size = trained_size(&plan.dimensions);
        let table =
            table.with_rows(distillation::labelled_rows(problem, &committee, size, self.seed)?);

        let student =
            ranked.into_iter().find(|(_, start)| start.parameters.dimensions == plan.dimensions);
        let (_, student) = student.expect("the first start has the filter's own size");
        self.finished(
            student,
            plan,
            &Problem::new(&table.data(), problem.regressors, &problem.device),
        )
    }

    /// Trains the chosen start for longer and on more rows, and solves for its readout on all of
    /// them.
    fn finished(
        &self,
        training: Training,
        plan: &Plan,
        problem: &Problem,
    ) -> Result<Training, FwfError> {
        let (plan, rows) =
            (Plan { budget: FINISHING_BUDGET * plan.budget, ..plan.clone() }, problem.data.all());
        let finished = self.reporter.each(Phase::Refitting, &[training], |training| {
            let mut training = training.clone();
            training.most_rows = training.most_rows.saturating_mul(2);
            plan.extend(&mut training, problem, &rows, 1.0)?;
            training.solve_readout_on_all(problem, &rows).map(|()| training)
        });
        finished.into_iter().next().expect("there is one job")
    }

    fn check(&self, x: &Tensor<2>, d: &Tensor<1>) -> Result<(), FwfError> {
        self.config.check()?;
        let (dimensions, [rows, columns]) = (self.config.dimensions(), x.dims());
        require_within("starts", self.starts, 1..=MOST_STARTS)?;
        require(
            "effort",
            self.effort,
            self.effort > 0.0 && self.effort.is_finite(),
            "positive and finite",
        )?;
        require("outputs", dimensions.outputs as f64, dimensions.outputs == 1, "1 for `train`")?;
        let size = trained_size(&dimensions);
        let rule = format_args!(
            "at most {MOST_PARAMETERS} in number for `train`; use fewer lags or modes"
        );
        require("parameters", size as f64, size <= MOST_PARAMETERS, rule)?;
        if columns != dimensions.lags {
            return Err(FwfError::Columns { expected: dimensions.lags, found: columns });
        }
        check_targets(x, d)?;
        if rows == 0 {
            return Err(FwfError::NoRows);
        }
        let most_order = GaussianSeries::MAX_F32_ORDER;
        if dimensions.order > most_order && widest_dtype(&x.device()) != DType::F64 {
            return Err(FwfError::NeedsF64 { most_order });
        }
        Ok(())
    }
}
