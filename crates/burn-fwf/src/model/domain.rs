//! Where a curved filter may be believed, and what stands in for it elsewhere.
//!
//! Modes say nothing about rows unlike the fitted ones, and the linear path beside them was fitted to
//! cancel them and not to work alone. So a row is first moved to the nearest point of the box that held
//! the fitted rows. The rest of the way is covered with the slopes of a purely linear model.

use rayon::prelude::*;

use super::Regressors;
use crate::{
    data::{Data, Source, widened},
    device::host_batch_rows,
    rows::Rows,
};

/// Modes still hold a little way past the fitted values: on each side, by this share of their range.
const MARGIN: f64 = 0.25;

/// The lowest and the highest fitted value.
pub(crate) type Extent = [f64; 2];

#[derive(Clone, Debug)]
pub(crate) struct Domain {
    /// For each column.
    pub extents: Vec<Extent>,
    pub slopes: Vec<f64>,
    pub output: Extent,
}

impl Domain {
    /// That of these usable rows, of which there must be some.
    pub fn new(slopes: Vec<f64>, regressors: &Regressors, data: &Data, rows: &Rows) -> Self {
        let empty = [f64::INFINITY, f64::NEG_INFINITY];
        let mut domain = Self { extents: vec![empty; slopes.len()], slopes, output: empty };
        domain.widen(regressors, data, rows);
        domain
    }

    /// Takes in more usable rows.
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
        // All lags of a term take the same values, but for a few rows at the ends.
        let mut extents = &mut self.extents[..];
        for term in regressors.terms() {
            let of_term =
                extents.split_off_mut(..term.lags.len()).expect("each column has an extent");
            of_term.fill(with_values(of_term[0], term.source, term.lags.start));
        }
        self.output = with_values(self.output, regressors.output, 0);
    }

    /// Moves rows into the box, and adds what that took from each one's output to its `extrapolation`. The rows
    /// are given column by column.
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

    /// The same for one row. Returns its rest.
    #[inline]
    pub fn confine_row(&self, row: &mut [f64]) -> f64 {
        let (mut extrapolation, each) = ([0.0], row.iter().zip(&self.extents));
        // Nearly every row is inside, and a test with no branches shows that soonest.
        if !each.fold(true, |all, (&value, &extent)| all & is_within(value, extent)) {
            self.confine(row, &mut extrapolation);
        }
        extrapolation[0]
    }

    /// From the filter's output for a confined row. Even inside the box, that may lie far from any
    /// fitted row, so it is confined too.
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
