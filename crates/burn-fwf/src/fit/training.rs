//! Levenberg-Marquardt steps on all of a network's parameters.

use super::{
    jacobian::{Jacobian, SecondBank},
    prior::Prior,
    walk::{Problem, Residuals},
};
use crate::{
    FwfError, Moments,
    data::Data,
    linalg::{Cholesky, dot},
    model::{Member, Network},
    readout::Batch,
    rows::Rows,
};

const STEPS_PER_REVISION: usize = 3;

/// A round of steps that gains less than this share of the cost ends the training.
const LEAST_GAIN: f64 = 2e-4;

#[derive(Clone)]
pub(super) struct Training {
    pub network: Network,
    /// The errors are those of runs of this many rows, each from measured targets and then on its own
    /// outputs. Otherwise they are one step ahead.
    pub free_run: Option<usize>,
    /// Each step looks at no more rows than this.
    pub most_rows: usize,
    prior: Prior,
    damping: f64,
}

impl Training {
    /// `noise` is a first guess at the residuals' variance.
    pub fn new(network: Network, noise: f64, most_rows: usize) -> Self {
        let prior = Prior::new(&network, noise);
        Self { network, free_run: None, most_rows, prior, damping: 1e-3 }
    }

    /// Whether rows depend on earlier outputs or states, so that the readout has no closed form.
    pub fn is_sequential(&self) -> bool {
        self.feeds_back() || self.network.has_memory()
    }

    pub fn feeds_back(&self) -> bool {
        self.free_run.is_some()
    }

    pub fn member(&self) -> Member {
        let penalties = self.prior.penalties[..self.network.readout.len()].to_vec();
        Member::recursive(self.network.clone(), penalties)
    }

    /// Takes up to `steps` steps on `rows`, and returns the mean squared error.
    pub fn improve(&mut self, data: &Data, rows: &Rows, steps: usize) -> Result<f64, FwfError> {
        let sequences = self.sequences(data, rows);
        let problem = Problem { data, sequences };
        if let Some((settled, _)) = self.settle(self.network.clone(), &problem) {
            self.network = settled;
        }
        let (mut residuals, mut gain) = (Residuals::default(), f64::INFINITY);
        self.damping = self.damping.min(1e-3);
        for step in 0..steps {
            let sums;
            (sums, residuals) = self.linearise(&problem)?;
            if step % STEPS_PER_REVISION == STEPS_PER_REVISION - 1 {
                if std::mem::take(&mut gain) < LEAST_GAIN {
                    break;
                }
                let penalties = &self.prior.penalties;
                if let Some(factor) = Cholesky::new(sums.gram(), |index| penalties[index]) {
                    self.prior
                        .revise(&self.network, &factor.variances(), |used| residuals.noise(used));
                }
            }
            gain += self.step(&problem, &sums, &mut residuals);
        }
        Ok(residuals.squares / residuals.count)
    }

    /// Damps a step until it lowers the cost, and returns the share that it gained.
    ///
    /// Where the readout has a closed form, it is left undamped and solved again after each step. This
    /// variable projection takes several times fewer steps.
    fn step(&mut self, problem: &Problem, sums: &Moments, residuals: &mut Residuals) -> f64 {
        let (offsets, penalties) = (self.prior.offsets(&self.network), &self.prior.penalties);
        let cost = residuals.squares + self.prior.cost(&self.network);
        let mut descent = sums.cross();
        for ((descent, penalty), value) in descent.iter_mut().zip(penalties).zip(&offsets) {
            *descent -= penalty * value;
        }
        let solved = if self.feeds_back() { 0 } else { self.network.readout.len() };
        // Through a recursion, sensitivities differ by orders of magnitude, so each scales its own damping.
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
                let (moved, squares) = self.settle(self.network.moved_by(&step), problem)?;
                let gained = cost - squares - self.prior.cost(&moved);
                (gained > 0.0).then_some((step, moved, squares, gained))
            });
            if let Some((step, moved, squares, gained)) = outcome {
                let length: f64 =
                    step.iter().zip(&scales).map(|(step, scale)| scale * step * step).sum();
                let promised = dot(&step, &descent) + self.damping * length;
                self.damping *= (1.0 - (2.0 * gained / promised - 1.0).powi(3)).max(0.2);
                (self.network, residuals.squares) = (moved, squares);
                return gained / cost;
            }
            self.damping = (self.damping * f64::from(2 << attempt)).max(1e-14);
        }
        0.0
    }

    /// The network, with its readout solved where that is possible, and its sum of squared errors.
    fn settle(&self, mut network: Network, problem: &Problem) -> Option<(Network, f64)> {
        if self.feeds_back() {
            let squares = self.walk(&network, problem, |_| ()).squares;
            return Some((network, squares));
        }
        let (count, mut energy) = (network.readout.len(), 0.0);
        let (mut batch, mut features) = (Batch::new(count).ok()?, vec![0.0; count]);
        let mut bank = SecondBank::new(&network.banks, count);
        self.walk(&network, problem, |row| {
            features.copy_from_slice(&row.scratch.features[..count]);
            bank.filter(&mut features, row.starts);
            if let Some((measured, _)) = row.counted {
                batch.push(features.iter().copied(), measured);
                energy += measured * measured;
            }
        });
        let sums = batch.finish();
        network.readout = sums.ridge(&self.prior.penalties).ok()?;
        let squares = energy - sums.explained(&network.readout);
        Some((network, squares))
    }

    /// The least-squares problem of the residuals on the Jacobian.
    fn linearise(&self, problem: &Problem) -> Result<(Moments, Residuals), FwfError> {
        let mut batch = Batch::new(self.prior.penalties.len())?;
        let mut jacobian = Jacobian::new(&self.network, self.feeds_back());
        let residuals = self.walk(&self.network, problem, |row| {
            let derivatives = jacobian.next(row.scratch, row.memory, row.starts);
            if let Some((measured, output)) = row.counted {
                batch.push(derivatives.iter().copied(), measured - output);
            }
        });
        Ok((batch.finish(), residuals))
    }
}
