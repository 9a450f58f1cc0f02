//! The rows of one round of training, in chunks on the device.

use std::mem::replace;

use burn::tensor::{Bool, DType, Device, Tensor, TensorData};
use rayon::prelude::*;

use crate::{
    FwfError, Moments,
    data::Data,
    device::{batch_rows, widest_dtype},
    filter::Sequences,
    linalg::{add_scaled, dot},
    model::Regressors,
    rows::{Rows, Span},
    series::TARGET,
};

/// This many rows at the start of a sequence only warm up the banks. Their errors do not count.
const BURN_IN_ROWS: usize = 48;

/// A task has at least this many rows, so that its work outweighs the cost of merging its sums.
const FEWEST_TASK_ROWS: usize = 4096;
const MOST_TASKS: usize = 16;

/// What a filter is trained to do, and where.
pub(crate) struct Problem<'a> {
    pub data: &'a Data<'a>,
    pub regressors: &'a Regressors,
    pub device: Device,
    pub dtype: DType,
    /// Longer runs of rows are cut, and the banks start from zero on each piece.
    pub longest_sequence: usize,
}

impl<'a> Problem<'a> {
    pub fn new(data: &'a Data, regressors: &'a Regressors, device: &Device) -> Self {
        let device = device.clone().without_autodiff();
        Self {
            data,
            regressors,
            dtype: widest_dtype(&device),
            device,
            longest_sequence: usize::MAX,
        }
    }

    pub(super) fn tensor<const D: usize>(&self, values: Vec<f64>, shape: [usize; D]) -> Tensor<D> {
        Tensor::from_data(TensorData::new(values, shape), (&self.device, self.dtype))
    }

    /// Picks about `most` of the rows, for a filter whose rows do not depend on each other.
    pub(super) fn independent_rows(&self, rows: &Rows, most: usize) -> Rows {
        self.regressors.usable_rows(self.data).within(rows).thinned(most, 8)
    }

    /// Picks about `most` of the rows, in sequences of up to `longest` rows. Each sequence starts
    /// on a row whose window is complete, and continues through missing targets.
    pub(super) fn sequences(&self, rows: &Rows, most: usize, longest: usize) -> Rows {
        let usable = self.regressors.usable_rows(self.data).within(rows);
        let driven = self
            .data
            .rows_with_known(self.regressors.reads().filter(|(signal, _)| *signal != TARGET));
        let from_full_window = |Span { recording, rows }| {
            let spans = usable.spans();
            let next = spans
                .partition_point(|span| (span.recording, span.rows.end) <= (recording, rows.start));
            let full = spans.get(next).filter(|span| span.recording == recording)?;
            Some(Span { recording, rows: full.rows.start.max(rows.start)..rows.end })
        };
        driven
            .within(rows)
            .thinned(most, 2048)
            .pieces(longest)
            .filter_map(from_full_window)
            .collect()
    }
}

/// Consecutive rows of the samples.
pub(super) struct Chunk {
    /// `[lags, rows]`, as they were measured. A missing target is NaN.
    pub lags: Vec<f64>,
    /// A copy of `lags` on the device.
    pub tensor: Tensor<2>,
    /// The target of each row, or NaN where it is missing.
    pub targets: Vec<f64>,
    /// Whether each row begins a sequence.
    pub starts: Vec<bool>,
    /// The rows whose errors do not count, in order.
    pub skipped: Vec<usize>,
    pub sequences: Sequences,
}

/// The training rows, divided into tasks. A task is a run of chunks that depends on no other task,
/// so threads can take tasks in parallel.
pub(super) struct Samples {
    tasks: Vec<Vec<Chunk>>,
    /// Whether some lags are missing, so that the filter's own predictions must stand in.
    pub has_gaps: bool,
}

/// How rows depend on earlier ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dependence {
    None,
    /// Rows depend on earlier ones through the filter's fed-back outputs.
    Feedback,
    /// Rows depend on earlier ones through banks with this many poles.
    Memory(usize),
}

impl Samples {
    /// Divides the rows into tasks and chunks. A chunk's length suits a Jacobian with this many
    /// `columns`.
    pub fn new(problem: &Problem, rows: &Rows, dependence: Dependence, columns: usize) -> Self {
        let poles = if let Dependence::Memory(poles) = dependence { poles } else { 0 };
        let (mut starts, mut burn_in) = (Vec::new(), Vec::new());
        for Span { rows, .. } in rows.spans() {
            let burn_in_rows = if poles > 0 { BURN_IN_ROWS.min(rows.len() / 4) } else { 0 };
            starts.extend((0..rows.len()).map(|age| age == 0 || dependence == Dependence::None));
            burn_in.extend((0..rows.len()).map(|age| age < burn_in_rows));
        }

        let (count, longest) = (starts.len(), batch_rows(&problem.device, columns, poles));
        let share = count.div_ceil((count / FEWEST_TASK_ROWS).clamp(1, MOST_TASKS));
        let (mut tasks, mut first) = (Vec::new(), 0);
        while first < count {
            let end = (first + share..count).find(|&row| starts[row]).unwrap_or(count);
            let chunks = (end - first).div_ceil(longest);
            let edge = |chunk: usize| first + chunk * (end - first) / chunks;
            let chunk = |index: usize| {
                let range = edge(index)..edge(index + 1);
                let (starts, burn_in) = (&starts[range.clone()], &burn_in[range.clone()]);
                Chunk::new(
                    problem,
                    &rows.slice(range),
                    starts,
                    burn_in,
                    poles > 0 && starts[usize::from(index == 0)..].contains(&true),
                )
            };
            tasks.push((0..chunks).map(chunk).collect::<Vec<_>>());
            first = end;
        }
        let has_gaps =
            tasks.iter().flatten().any(|chunk| chunk.lags.iter().any(|lag| lag.is_nan()));
        Self { tasks, has_gaps }
    }

    /// Runs `task` on each run of chunks, and adds up the results in an order that does not depend
    /// on the number of threads.
    pub fn sum(
        &self,
        columns: usize,
        task: impl Fn(&[Chunk], &mut NormalEquations) -> Result<(), FwfError> + Sync,
    ) -> Result<NormalEquations, FwfError> {
        let run = |chunks: &Vec<Chunk>| {
            let mut sums = NormalEquations::new(columns)?;
            task(chunks, &mut sums).map(|()| sums)
        };
        let parts: Vec<NormalEquations> =
            self.tasks.par_iter().with_max_len(1).map(run).collect::<Result<_, _>>()?;
        let mut parts = parts.into_iter();
        let mut total = parts.next().map_or_else(|| NormalEquations::new(columns), Ok)?;
        for NormalEquations { moments, residuals } in parts {
            total.moments.merge(&moments)?;
            total.residuals.count += residuals.count;
            total.residuals.squares += residuals.squares;
            total.residuals.products += residuals.products;
        }
        Ok(total)
    }
}

impl Chunk {
    fn new(
        problem: &Problem,
        rows: &Rows,
        starts: &[bool],
        burn_in: &[bool],
        resets: bool,
    ) -> Self {
        let (Problem { data, regressors, device, .. }, count) = (problem, starts.len());
        let (lags, targets) = (regressors.read(data, rows), regressors.targets(data, rows));
        let mask = || {
            Tensor::<3, Bool>::from_data(TensorData::new(starts.to_vec(), [1, 1, count]), device)
        };
        Self {
            tensor: problem.tensor(lags.clone(), [regressors.columns(), count]),
            skipped: (0..count).filter(|&row| burn_in[row] || targets[row].is_nan()).collect(),
            sequences: Sequences { resets: resets.then(mask), ..Sequences::one(count) },
            starts: starts.to_vec(),
            lags,
            targets,
        }
    }
}

/// The sums of a least-squares problem, and those of the residuals that it is to explain.
pub(super) struct NormalEquations {
    pub moments: Moments,
    pub residuals: Residuals,
}

/// Sums over the residuals.
#[derive(Clone, Copy, Default)]
pub(super) struct Residuals {
    pub count: f64,
    pub squares: f64,
    /// The sum of the products of each residual with the one before it.
    products: f64,
    last: f64,
}

impl NormalEquations {
    fn new(columns: usize) -> Result<Self, FwfError> {
        Ok(Self { moments: Moments::new(columns)?, residuals: Residuals::default() })
    }
}

impl Residuals {
    /// Adds a chunk's residuals to the sums, and returns them with zeros in the rows that do not
    /// count. If `outputs` is empty, the residuals are the targets themselves.
    pub fn add(&mut self, chunk: &Chunk, outputs: &[f64]) -> Vec<f64> {
        let mut residuals = chunk.targets.clone();
        add_scaled(&mut residuals, outputs, -1.0);
        chunk.skipped.iter().for_each(|&row| residuals[row] = 0.0);
        let without_skipped;
        let counted = match chunk.skipped.last() {
            Some(&last) if last >= chunk.skipped.len() => {
                let rows =
                    (0..residuals.len()).filter(|row| chunk.skipped.binary_search(row).is_err());
                without_skipped = rows.map(|row| residuals[row]).collect::<Vec<_>>();
                &without_skipped
            }
            _ => &residuals[chunk.skipped.len()..],
        };
        if let (Some(first), Some(&last)) = (counted.first(), counted.last()) {
            self.count += counted.len() as f64;
            self.squares += dot(counted, counted);
            self.products += first * replace(&mut self.last, last) + dot(counted, &counted[1..]);
        }
        residuals
    }

    /// Estimates the variance of the noise. Correlated residuals carry less information than
    /// independent ones, so the estimate is inflated according to their lag-1 autocorrelation.
    pub fn noise(&self, used_parameters: f64) -> f64 {
        let correlation = (self.products / self.squares).clamp(0.0, 0.99);
        let freedom = (self.count - used_parameters).max(0.1 * self.count);
        self.squares / freedom * (1.0 + correlation) / (1.0 - correlation)
    }
}
