//! Runs in which a filter reads its own outputs as past targets. They go a row at a time.
//!
//! The Jacobian of such a run is the one-step Jacobian `J` along the simulated path, followed by a
//! linear recurrence over the fed-back lags. With `s[l]` the output's sensitivity to lag `l`:
//!
//! ```text
//! F[t] = J[t] + Σ_l s[l, t] · F[t - l]
//! ```

use fearless_simd::{Level, dispatch};

use super::samples::Chunk;
use crate::{filter::RowFilter, linalg::add_scaled, model::Regressors};

/// Steps a filter through the chunks of one task, feeding its outputs back as lags.
pub(super) struct Rollout<'a> {
    filter: &'a RowFilter,
    /// Whether every output is fed back, and not only those that stand in for a missing target.
    is_free: bool,
    /// The column and the lag of each past target.
    feedback: Vec<(usize, usize)>,
    /// The current sequence's targets so far, as the filter saw them.
    path: Vec<f64>,
    row: Vec<f64>,
    states: Vec<[f64; 2]>,
}

/// The inputs and outputs of a [`Rollout`] over one chunk.
pub(super) struct Trajectory {
    /// The lags that the filter read, fed-back outputs included. `[lags, rows]`.
    pub lags: Vec<f64>,
    pub outputs: Vec<f64>,
}

impl<'a> Rollout<'a> {
    pub fn new(filter: &'a RowFilter, regressors: &Regressors, is_free: bool) -> Self {
        let (row, states) = (vec![0.0; filter.width()], filter.fresh_states());
        Self {
            filter,
            is_free,
            feedback: regressors.past_targets().collect(),
            path: Vec::new(),
            row,
            states,
        }
    }

    pub fn through(&mut self, chunk: &Chunk) -> Trajectory {
        let (mut lags, count) = (chunk.lags.clone(), chunk.targets.len());
        let mut outputs = vec![0.0; count];
        for (at, output) in outputs.iter_mut().enumerate() {
            if chunk.starts[at] {
                self.path.clear();
                self.states.fill([0.0; 2]);
            }
            for &(column, lag) in &self.feedback {
                if let Some(earlier) = self.path.len().checked_sub(lag) {
                    lags[column * count + at] = self.path[earlier];
                }
            }
            self.row
                .iter_mut()
                .zip(lags.chunks_exact(count))
                .for_each(|(value, column)| *value = column[at]);
            self.filter.step(&mut self.row, &mut self.states, std::slice::from_mut(output));
            let measured = chunk.targets[at];
            self.path.push(if self.is_free || measured.is_nan() { *output } else { measured });
        }
        Trajectory { lags, outputs }
    }
}

/// The recurrence from one-step derivatives to those of a free run.
pub(super) struct Feedback {
    feedback: Vec<(usize, usize)>,
    /// The latest rows of `F`, oldest first, and then the current chunk's.
    rows: Vec<f64>,
    columns: usize,
    /// The number of rows since the current sequence began.
    age: usize,
}

impl Feedback {
    pub fn new(regressors: &Regressors, columns: usize) -> Self {
        Self { feedback: regressors.past_targets().collect(), rows: Vec::new(), columns, age: 0 }
    }

    /// Takes a chunk's one-step derivatives as `[rows, columns]` and its sensitivities as
    /// `[lags, rows]`, and returns the free run's derivatives.
    pub fn through(&mut self, chunk: &Chunk, one_step: &[f64], sensitivities: &[f64]) -> Vec<f64> {
        let depth = self.feedback.iter().map(|&(_, lag)| lag).max().unwrap_or(0);
        self.rows.drain(..self.rows.len().saturating_sub(depth * self.columns));
        let first = self.rows.len();
        self.rows.extend_from_slice(one_step);
        dispatch!(Level::new(), _simd => self.recur(chunk, first, sensitivities));
        self.rows[first..].to_vec()
    }

    #[inline(always)]
    fn recur(&mut self, chunk: &Chunk, first: usize, sensitivities: &[f64]) {
        let (columns, count) = (self.columns, chunk.starts.len());
        for (at, &starts) in chunk.starts.iter().enumerate() {
            self.age = if starts { 0 } else { self.age + 1 };
            let (earlier, later) = self.rows.split_at_mut(first + at * columns);
            for &(column, lag) in &self.feedback {
                if lag <= self.age {
                    let fed_back = &earlier[earlier.len() - lag * columns..];
                    add_scaled(&mut later[..columns], fed_back, sensitivities[column * count + at]);
                }
            }
        }
    }
}
