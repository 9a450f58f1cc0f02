//! Keeps a filter's modes from extrapolating.
//!
//! Modes say nothing about rows unlike the fitted ones. The linear path cannot be trusted there
//! either, because it was fitted together with the modes and partly cancels them. So a row is first
//! clamped to the box that held the fitted rows, which is called the domain. The distance by which
//! the row was moved is then multiplied by the slopes of a purely linear model, and added to the
//! output.

use rayon::prelude::*;

use super::Regressors;
use crate::{
    data::{Data, Source, widened},
    device::host_batch_rows,
    rows::Rows,
};

/// Modes stay accurate a little way past the fitted values. So the box is widened on each side by
/// this share of its width.
const MARGIN: f64 = 0.25;

/// The lowest and the highest fitted value.
pub(crate) type Extent = [f64; 2];

#[derive(Clone, Debug)]
pub(crate) struct Domain {
    /// The extent of each column.
    pub extents: Vec<Extent>,
    /// The linear model's slope for each column.
    pub slopes: Vec<f64>,
    /// The extent of the values that the filter was fitted to predict.
    pub output: Extent,
}

impl Domain {
    /// Measures the domain of these rows. There must be at least one, and none may have a missing
    /// value.
    pub fn new(slopes: Vec<f64>, regressors: &Regressors, data: &Data, rows: &Rows) -> Self {
        let empty = [f64::INFINITY, f64::NEG_INFINITY];
        let mut domain = Self { extents: vec![empty; slopes.len()], slopes, output: empty };
        domain.widen(regressors, data, rows);
        domain
    }

    /// Widens the domain to hold these rows too. None may have a missing value.
    pub fn widen(&mut self, regressors: &Regressors, data: &Data, rows: &Rows) {
        let with_values = |extent: Extent, source: Source, lag: usize| match source {
            Source::Calendar(_) => [-1.0, 1.0],
            _ => {
                let of_batch = |batch: Rows| {
                    let mut values = Vec::with_capacity(batch.count());
                    data.extend(&mut values, source, lag, &batch);
                    values.into_iter().fold(extent, widened)
                };
                let batches: Vec<Rows> = rows.batches(host_batch_rows(1)).collect();
                batches
                    .into_par_iter()
                    .map(of_batch)
                    .reduce(|| extent, |p, q| [p[0].min(q[0]), p[1].max(q[1])])
            }
        };
        // All lags of a term take the same values, except for a few rows at the ends. So one lag is
        // measured for all of them.
        let mut extents = &mut self.extents[..];
        for term in regressors.terms() {
            let of_term =
                extents.split_off_mut(..term.lags.len()).expect("each column has an extent");
            of_term.fill(with_values(of_term[0], term.source, term.lags.start));
        }
        self.output = with_values(self.output, regressors.output, 0);
    }

    /// Clamps rows, which are given column by column, to the box. The linear model's output for the
    /// part that was cut off is added to each row's `extrapolation`.
    #[inline]
    pub fn confine(&self, columns: &mut [f64], extrapolation: &mut [f64]) {
        let each =
            columns.chunks_exact_mut(extrapolation.len()).zip(&self.extents).zip(&self.slopes);
        for ((column, &extent), slope) in each {
            if column.iter().fold(true, |all, &value| all & is_within(value, extent)) {
                continue;
            }
            for (value, extrapolation) in column.iter_mut().zip(extrapolation.iter_mut()) {
                let inside = nearest(*value, extent);
                *extrapolation += slope * (*value - inside);
                *value = inside;
            }
        }
    }

    /// Clamps one row to the box, and returns its extrapolation.
    #[inline]
    pub fn confine_row(&self, row: &mut [f64]) -> f64 {
        let (mut extrapolation, each) = ([0.0], row.iter().zip(&self.extents));
        // Nearly every row is inside, and a test with no branches shows that soonest.
        if !each.fold(true, |all, (&value, &extent)| all & is_within(value, extent)) {
            self.confine(row, &mut extrapolation);
        }
        extrapolation[0]
    }

    /// Adds the extrapolation to the filter's output for a clamped row. A row inside the box may
    /// still be far from every fitted row, so the filter's output is clamped too.
    #[inline]
    pub fn output(&self, confined: f64, extrapolation: f64) -> f64 {
        nearest(confined, self.output) + extrapolation
    }
}

#[inline(always)]
fn is_within(value: f64, [low, high]: Extent) -> bool {
    (low <= value) & (value <= high)
}

#[inline(always)]
fn nearest(value: f64, [low, high]: Extent) -> f64 {
    if is_within(value, [low, high]) {
        return value;
    }
    let margin = MARGIN * (high - low);
    value.max(low - margin).min(high + margin)
}
