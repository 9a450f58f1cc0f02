//! The sums over lagged features, without the feature matrix.
//!
//! A signal's features at lag `l` are those at lag 0, shifted by `l` rows. So they are computed
//! once for each sample, and only their products with the features at lag 0, the *leading*
//! products, are summed over the rows. The sum for lags `(i, j)` then follows from the sum for
//! `(i - 1, j - 1)`, by adding the row that enters and dropping the row that leaves. With many rows
//! and lags, the leading products come from cross-spectra.

use std::ops::Range;

use burn_scan::GaussianSeries;
use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::{
    Moments,
    spectra::{BLOCKS, CrossSpectra},
};
use crate::{
    device::{host_tensor, host_values},
    linalg::{add_gram, add_product},
    rows::{Rows, Span},
};

/// Rows are taken this many at a time, which outweighs the fixed cost of forming their features.
const CHUNK_ROWS: usize = 1000;

const SPANS_AT_ONCE: usize = 256;

/// The number of tasks is fixed, so that the order of sums does not depend on the number of
/// threads.
const TASKS: usize = 16;

/// Maps a recording and a range of its samples to their features. Each sample's features lie
/// together, and the newest sample comes first.
type Features<'a> = dyn Fn(usize, Range<usize>) -> Vec<f64> + Sync + 'a;

/// A signal whose features appear at lags `0..lags`.
pub(crate) struct LaggedSignal<'a> {
    lags: usize,
    /// The number of features of each sample.
    width: usize,
    features: Box<Features<'a>>,
}

impl<'a> LaggedSignal<'a> {
    pub fn new(
        lags: usize,
        width: usize,
        features: impl Fn(usize, Range<usize>) -> Vec<f64> + Sync + 'a,
    ) -> Self {
        Self { lags, width, features: Box::new(features) }
    }
}

/// Computes one mode's features for each value, laid out as `[values, order]`.
pub(crate) fn features_by_value(values: Vec<f64>, mode: &GaussianSeries) -> Vec<f64> {
    let count = values.len();
    host_values(mode.features(host_tensor(values, [count, 1])).transpose())
}

impl Moments {
    /// Adds these rows to the sums. The features of a row are ordered by signal, and within a
    /// signal by lag.
    pub(crate) fn add_lagged(
        &mut self,
        signals: &[LaggedSignal],
        targets: impl Fn(usize, Range<usize>) -> Vec<f64> + Sync,
        rows: &Rows,
    ) {
        let size = self.cross.nrows();
        let share = rows.count().div_ceil(TASKS).max(CHUNK_ROWS);
        let parts: Vec<Mat<f64>> = (0..rows.count().div_ceil(share))
            .into_par_iter()
            .map(|task| {
                leading_products(signals, &targets, &rows.slice(task * share..(task + 1) * share))
            })
            .collect();
        let Some(leading) = parts.into_iter().reduce(|sum, part| sum + part) else { return };

        let mut sources = Vec::with_capacity(size);
        let mut column = 0;
        for signal in signals {
            sources.extend((column..column + signal.width).map(SumSource::Leading));
            let older = (signal.lags - 1) * signal.width;
            sources.extend((0..older).map(|_| SumSource::Shifted { by: signal.width }));
            column += signal.width;
        }
        let mut gram = edge_products(signals, rows, size);
        for j in 0..size {
            for i in j..size {
                gram[(i, j)] = match (sources[i], sources[j]) {
                    (_, SumSource::Leading(column)) => leading[(i, column)],
                    (SumSource::Leading(column), _) => leading[(j, column)],
                    (SumSource::Shifted { by: down }, SumSource::Shifted { by: across }) => {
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
enum SumSource {
    /// The feature is at lag 0, and this column of the leading products holds its sums.
    Leading(usize),
    /// The sums follow from those of the same feature one lag newer, which lies `by` places
    /// earlier.
    Shifted { by: usize },
}

/// Sums the products of every feature with each feature at lag 0. A last column holds the products
/// with the target.
fn leading_products(
    signals: &[LaggedSignal],
    targets: impl Fn(usize, Range<usize>) -> Vec<f64>,
    rows: &Rows,
) -> Mat<f64> {
    let size = signals.iter().map(|signal| signal.lags * signal.width).sum();
    let leaders = signals.iter().map(|signal| signal.width).sum::<usize>() + 1;
    let mut products = Mat::zeros(size, leaders);
    let lags = signals.iter().map(|signal| signal.lags).max().unwrap_or(1);
    let mut spectra = CrossSpectra::if_quicker(rows.count(), lags, leaders, size * leaders);
    let mut leading = Vec::new();

    for Span { recording, rows } in
        rows.pieces(if spectra.is_some() { BLOCKS * lags } else { CHUNK_ROWS })
    {
        let of_window = |signal: &LaggedSignal| {
            (signal.features)(recording, rows.start + 1 - signal.lags..rows.end)
        };
        let (count, samples) = (rows.len(), signals.iter().map(of_window).collect::<Vec<_>>());
        let mut targets = targets(recording, rows);
        targets.reverse();

        // The cross-spectra need one extra block of `lags` rows in each leading column. It holds
        // the older samples where there are any, and zeros after them.
        let (height, widths) = (count + lags, signals.iter().map(|signal| signal.width));
        leading.clear();
        for (samples, width) in samples.iter().zip(widths).chain([(&targets, 1)]) {
            for k in 0..width {
                leading.extend(samples.chunks_exact(width).map(|sample| sample[k]));
                leading.resize(leading.len().next_multiple_of(height), 0.0);
            }
        }
        if let Some(spectra) = spectra.as_mut().filter(|_| count == BLOCKS * lags) {
            spectra.add(&leading);
            continue;
        }
        let leading = MatRef::from_column_major_slice(&leading, height, leaders).subrows(0, count);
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
    if let Some(spectra) = spectra {
        add_correlations(&mut products, signals, &spectra);
    }
    products
}

fn add_correlations(products: &mut Mat<f64>, signals: &[LaggedSignal], spectra: &CrossSpectra) {
    for leader in 0..products.ncols() {
        let correlations = spectra.correlations(leader);
        let (mut sums, mut first) = (products.col_as_slice_mut(leader).iter_mut(), 0);
        for &LaggedSignal { lags, width, .. } in signals {
            for (index, sum) in sums.by_ref().take(lags * width).enumerate() {
                *sum += correlations[(index / width, first + index % width)];
            }
            first += width;
        }
    }
}

/// Computes the corrections between one lag and the next: the products of each span's first row,
/// minus those of the row after its last, summed over the spans.
fn edge_products(signals: &[LaggedSignal], rows: &Rows, size: usize) -> Mat<f64> {
    let mut products = Mat::zeros(size, size);
    for spans in rows.spans().chunks(SPANS_AT_ONCE) {
        let mut edges = Mat::zeros(size, spans.len());
        for sign in [1.0, -1.0] {
            for (index, span) in spans.iter().enumerate() {
                let row = if sign > 0.0 { span.rows.start } else { span.rows.end };
                let mut features = edges.col_as_slice_mut(index);
                for signal in signals {
                    let of_signal;
                    (of_signal, features) = features.split_at_mut(signal.lags * signal.width);
                    if signal.lags > 1 {
                        let older = (signal.features)(span.recording, row + 1 - signal.lags..row);
                        of_signal[signal.width..].copy_from_slice(&older);
                    }
                }
            }
            add_gram(products.as_mut(), edges.transpose(), sign);
        }
    }
    products
}
