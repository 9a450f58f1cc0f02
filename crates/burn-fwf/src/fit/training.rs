//! Levenberg-Marquardt steps on all of a network's parameters.

use jiff::civil::DateTime;

use super::{jacobian::Jacobian, prior::Prior};
use crate::{
    FwfError, Moments,
    data::{At, Data},
    linalg::{Cholesky, dot},
    model::{Member, Network, Past, Scratch},
    readout::Batch,
    rows::{Rows, Span},
    series::TARGET,
};

/// Rows at the start of a sequence that only fill the memory.
const SETTLING_ROWS: usize = 48;

const STEPS_PER_REVISION: usize = 3;

/// A round of steps that gains less than this share of the cost ends the training.
const LEAST_GAIN: f64 = 2e-4;

/// Which errors are minimised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Objective {
    OneStep,
    /// Those of runs of this many rows, each from measured targets and then on its own outputs.
    FreeRun(usize),
}

#[derive(Clone)]
pub(super) struct Training {
    pub network: Network,
    pub objective: Objective,
    /// Each step looks at no more rows than this.
    pub most_rows: usize,
    prior: Prior,
    /// For each row.
    damping: f64,
}

/// Sums over the residuals.
#[derive(Clone, Copy, Default)]
struct Residuals {
    count: f64,
    squares: f64,
    /// Of each with the one before it.
    products: f64,
}

impl Training {
    /// `noise` is a first guess at the residuals' variance.
    pub fn new(network: Network, noise: f64, most_rows: usize) -> Self {
        let prior = Prior::new(&network, noise);
        Self { network, objective: Objective::OneStep, most_rows, prior, damping: 1e-3 }
    }

    /// Whether rows depend on earlier outputs or states, so that the readout has no closed form.
    pub fn is_sequential(&self) -> bool {
        self.objective != Objective::OneStep || self.network.has_memory()
    }

    pub fn member(&self) -> Member {
        let penalties = self.prior.penalties[..self.network.readout.len()].to_vec();
        Member::recursive(self.network.clone(), penalties)
    }

    /// Takes up to `steps` steps on `rows`, and returns the mean squared error.
    pub fn improve(&mut self, data: &Data, rows: &Rows, steps: usize) -> Result<f64, FwfError> {
        let sequences = self.sequences(data, rows);
        let (mut residuals, mut gain) = (Residuals::default(), f64::INFINITY);
        self.damping = self.damping.min(1e-3);
        for step in 0..steps {
            let sums;
            (sums, residuals) = self.linearise(data, &sequences)?;
            let parameters = self.network.parameters();
            if step % STEPS_PER_REVISION == STEPS_PER_REVISION - 1 {
                if std::mem::take(&mut gain) < LEAST_GAIN {
                    break;
                }
                let penalties = &self.prior.penalties;
                if let Some(factor) = Cholesky::new(sums.gram(), |index| penalties[index]) {
                    self.prior
                        .revise(&parameters, &factor.variances(), |used| residuals.noise(used));
                }
            }
            gain += self.step(data, &sequences, &sums, &parameters, &mut residuals);
        }
        Ok(residuals.squares / residuals.count)
    }

    /// Damps a step until it lowers the cost, and returns the share that it gained.
    fn step(
        &mut self,
        data: &Data,
        sequences: &[Span],
        sums: &Moments,
        parameters: &[f64],
        residuals: &mut Residuals,
    ) -> f64 {
        let cost = residuals.squares + self.prior.cost(parameters);
        let (mut descent, penalties) = (sums.cross(), &self.prior.penalties);
        for ((descent, penalty), value) in descent.iter_mut().zip(penalties).zip(parameters) {
            *descent -= penalty * value;
        }
        for attempt in 1..=6 {
            let damping = self.damping * residuals.count;
            if let Some(factor) = Cholesky::new(sums.gram(), |index| penalties[index] + damping) {
                let step = factor.solve(descent.clone());
                let moved = self.network.moved_by(&step);
                let outcome = self.walk(&moved, data, sequences, |_, _, _, _| ());
                let gained = cost - outcome.squares - self.prior.cost(&moved.parameters());
                if gained > 0.0 {
                    let promised = dot(&step, &descent) + damping * dot(&step, &step);
                    self.damping *= (1.0 - (2.0 * gained / promised - 1.0).powi(3)).max(0.2);
                    (self.network, *residuals) = (moved, outcome);
                    return gained / cost;
                }
            }
            self.damping = (self.damping * f64::from(1 << attempt)).max(1e-14);
        }
        0.0
    }

    /// The least-squares problem of the residuals on the Jacobian.
    fn linearise(&self, data: &Data, sequences: &[Span]) -> Result<(Moments, Residuals), FwfError> {
        let fresh = || Jacobian::new(&self.network, self.objective != Objective::OneStep);
        let (mut batch, mut jacobian) = (Batch::new(self.prior.penalties.len())?, fresh());
        let residuals =
            self.walk(&self.network, data, sequences, |age, residual, scratch, memory| {
                if age == 0 && self.is_sequential() {
                    jacobian = fresh();
                }
                let row = jacobian.next(scratch, memory);
                residual.into_iter().for_each(|residual| batch.push(row.iter().copied(), residual));
            });
        Ok((batch.finish(), residuals))
    }

    /// Evaluates each row, and hands on its place in its sequence and its residual, if that counts.
    fn walk(
        &self,
        network: &Network,
        data: &Data,
        sequences: &[Span],
        mut visit: impl FnMut(usize, Option<f64>, &Scratch, &[[f64; 2]]),
    ) -> Residuals {
        let (mut scratch, mut targets) = (Scratch::for_all([network].into_iter()), Vec::new());
        let (mut sums, mut previous) = (Residuals::default(), 0.0);
        for Span { recording, rows } in sequences {
            let mut memory = network.fresh_memory();
            let settling = if memory.is_empty() { 0 } else { SETTLING_ROWS.min(rows.len() / 4) };
            targets.clear();
            for (age, row) in rows.clone().enumerate() {
                let at = data.at(*recording, row);
                let output =
                    network.evaluate(&Run { at, targets: &targets }, &mut memory, &mut scratch);
                let measured = network.output.value(&at, 0);
                if self.is_sequential() {
                    let own = measured.is_nan() || self.objective != Objective::OneStep;
                    targets.push(if own { output } else { measured });
                }
                let residual = (age >= settling && !measured.is_nan()).then_some(measured - output);
                if let Some(residual) = residual {
                    sums.count += 1.0;
                    sums.squares += residual * residual;
                    sums.products += residual * std::mem::replace(&mut previous, residual);
                }
                visit(age, residual, &scratch, &memory);
            }
        }
        sums
    }

    /// Each starts on a full window. A sequential one runs on through missing targets.
    fn sequences(&self, data: &Data, rows: &Rows) -> Vec<Span> {
        let usable = data.usable(&self.network).within(rows);
        if !self.is_sequential() {
            return usable.thinned(self.most_rows, 8).spans().to_vec();
        }
        let driven = data.having(self.network.reads().filter(|(signal, _)| *signal != TARGET));
        let driven = driven.within(rows).thinned(self.most_rows, 2048);
        let longest = match self.objective {
            Objective::FreeRun(rows) => rows,
            Objective::OneStep => usize::MAX,
        };
        let from_full_window = |Span { recording, rows }| {
            let spans = usable.spans();
            let next = spans
                .partition_point(|span| (span.recording, span.rows.end) <= (recording, rows.start));
            let full = spans.get(next).filter(|span| span.recording == recording)?;
            Some(Span { recording, rows: full.rows.start.max(rows.start)..rows.end })
        };
        driven.pieces(longest).filter_map(from_full_window).collect()
    }
}

impl Residuals {
    /// The variance that independent residuals would need in order to say as little as these.
    fn noise(&self, used_parameters: f64) -> f64 {
        let correlation = (self.products / self.squares).clamp(0.0, 0.98);
        let freedom = (self.count - used_parameters).max(0.1 * self.count);
        self.squares / freedom * (1.0 + correlation) / (1.0 - correlation)
    }
}

/// The measured past, with the targets of the current sequence laid over it.
struct Run<'a> {
    at: At<'a>,
    targets: &'a [f64],
}

impl Past for Run<'_> {
    #[inline(always)]
    fn signal(&self, signal: usize, lag: usize) -> f64 {
        match self.targets.len().checked_sub(lag) {
            Some(index) if signal == TARGET => self.targets[index],
            _ => self.at.signal(signal, lag),
        }
    }

    fn time(&self) -> DateTime {
        self.at.time()
    }
}
