//! The sums over lagged features, without the feature matrix.
//!
//! A signal's features at lag `l` are those at lag 0, shifted. So they are computed once for each
//! sample, and only the products with lag 0 are summed over the rows. Every other entry follows from
//! the one a lag earlier on both sides, by adding the row that enters and dropping the row that leaves.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::Moments;
use crate::{
    linalg::{add_gram, add_product},
    rows::{Rows, Span},
};

/// The features of this many samples stay in the first-level cache.
const CHUNK_ROWS: usize = 256;

/// Fixed, so that the order of sums does not depend on the number of threads.
const TASKS: usize = 16;

/// A signal whose features appear at lags `0..lags`.
pub(crate) struct LaggedSignal<F> {
    pub lags: usize,
    /// Features for each sample.
    pub width: usize,
    /// Writes the features of a recording's sample.
    pub fill: F,
}

impl<F: Fn(usize, usize, &mut [f64])> LaggedSignal<F> {
    /// The features of sample `newest` and of those before it, as far as there is room.
    fn fill_backwards(&self, recording: usize, newest: usize, features: &mut [f64]) {
        for (age, sample) in features.chunks_exact_mut(self.width).enumerate() {
            (self.fill)(recording, newest - age, sample);
        }
    }
}

impl Moments {
    /// Adds rows whose features are each signal's in turn, lag by lag.
    pub(crate) fn add_lagged<F: Fn(usize, usize, &mut [f64]) + Sync>(
        &mut self,
        signals: &[LaggedSignal<F>],
        target: impl Fn(usize, usize) -> f64 + Sync,
        rows: &Rows,
    ) {
        let size = self.cross.nrows();
        let share = rows.count().div_ceil(TASKS).max(4 * CHUNK_ROWS);
        let parts: Vec<Mat<f64>> = (0..rows.count().div_ceil(share))
            .into_par_iter()
            .map(|task| {
                leading_products(signals, &target, &rows.slice(task * share..(task + 1) * share))
            })
            .collect();
        let Some(leading) = parts.into_iter().reduce(|sum, part| sum + part) else { return };

        let mut origins = Vec::with_capacity(size);
        let mut column = 0;
        for signal in signals {
            origins.extend((column..column + signal.width).map(Origin::Leading));
            let older = (signal.lags - 1) * signal.width;
            origins.extend((0..older).map(|_| Origin::Shifted { by: signal.width }));
            column += signal.width;
        }
        let mut gram = edge_products(signals, rows, size);
        for j in 0..size {
            for i in j..size {
                gram[(i, j)] = match (origins[i], origins[j]) {
                    (_, Origin::Leading(column)) => leading[(i, column)],
                    (Origin::Leading(column), _) => leading[(j, column)],
                    (Origin::Shifted { by: down }, Origin::Shifted { by: across }) => {
                        gram[(i, j)] + gram[(i - down, j - across)]
                    }
                };
            }
        }
        self.gram += gram;
        self.cross += leading.col(column);
        self.rows += rows.count();
    }
}

/// Where a feature's sums come from.
#[derive(Clone, Copy)]
enum Origin {
    /// It is at lag 0, and this column of the leading products holds them.
    Leading(usize),
    /// From the same feature a lag earlier, so many places back.
    Shifted { by: usize },
}

/// The products of every feature with each feature at lag 0, and lastly with the target.
fn leading_products<F: Fn(usize, usize, &mut [f64])>(
    signals: &[LaggedSignal<F>],
    target: impl Fn(usize, usize) -> f64,
    rows: &Rows,
) -> Mat<f64> {
    let size = signals.iter().map(|signal| signal.lags * signal.width).sum();
    let leaders = signals.iter().map(|signal| signal.width).sum::<usize>() + 1;
    let mut products = Mat::zeros(size, leaders);
    let mut samples = vec![Vec::new(); signals.len()];
    let mut leading = vec![0.0; CHUNK_ROWS * leaders];

    for Span { recording, rows } in rows.pieces(CHUNK_ROWS) {
        let (count, newest, mut column) = (rows.len(), rows.end - 1, 0);
        for (signal, samples) in signals.iter().zip(&mut samples) {
            samples.resize((count + signal.lags - 1) * signal.width, 0.0);
            signal.fill_backwards(recording, newest, samples);
            let rows = leading.chunks_exact_mut(leaders).zip(samples.chunks_exact(signal.width));
            rows.for_each(|(row, sample)| row[column..][..signal.width].copy_from_slice(sample));
            column += signal.width;
        }
        (0..count)
            .for_each(|age| leading[age * leaders + column] = target(recording, newest - age));

        let leading = MatRef::from_row_major_slice(&leading[..count * leaders], count, leaders);
        let mut first = 0;
        for (signal, samples) in signals.iter().zip(&samples) {
            let length = signal.lags * signal.width;
            // The columns overlap: each is the window that starts a sample further back.
            let windows =
                MatRef::from_column_major_slice_with_stride(samples, length, count, signal.width);
            add_product(products.subrows_mut(first, length), windows, leading);
            first += length;
        }
    }
    products
}

/// Over all spans, the products of the first row less those of the row after the last.
fn edge_products<F: Fn(usize, usize, &mut [f64])>(
    signals: &[LaggedSignal<F>],
    rows: &Rows,
    size: usize,
) -> Mat<f64> {
    let mut products = Mat::zeros(size, size);
    for spans in rows.spans().chunks(CHUNK_ROWS) {
        let mut edges = Mat::zeros(size, spans.len());
        for sign in [1.0, -1.0] {
            for (index, span) in spans.iter().enumerate() {
                let row = if sign > 0.0 { span.rows.start } else { span.rows.end };
                let mut features = edges.col_as_slice_mut(index);
                for signal in signals {
                    let own;
                    (own, features) = features.split_at_mut(signal.lags * signal.width);
                    if signal.lags > 1 {
                        signal.fill_backwards(span.recording, row - 1, &mut own[signal.width..]);
                    }
                }
            }
            add_gram(products.as_mut(), edges.transpose(), sign);
        }
    }
    products
}
