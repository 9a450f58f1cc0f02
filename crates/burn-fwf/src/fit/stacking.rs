//! Weights for averaging candidates, from their held-out errors.

use faer::{Mat, MatRef};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};

use crate::linalg::{add_gram, add_scaled};

/// Errors are resampled in this many blocks (a block bootstrap), because neighbouring errors are
/// correlated.
const BLOCKS: usize = 24;
const RESAMPLES: usize = 48;
const EXCHANGES: usize = 200;

/// A candidate with less weight is not worth its cost.
const LEAST_WEIGHT: f64 = 0.04;

/// Returns a weight for each column of `errors`, which holds one candidate's errors. The weights
/// are not negative and sum to 1.
///
/// The best weights for one sample of errors follow its noise, so the weights are averaged over
/// resamples.
pub(super) fn weights(errors: MatRef<f64>, seed: u64) -> Vec<f64> {
    let (rows, count) = errors.shape();
    let block = |index: usize| {
        let (first, end) = (rows * index / BLOCKS, rows * (index + 1) / BLOCKS);
        let mut products = Mat::zeros(count, count);
        add_gram(products.as_mut(), errors.subrows(first, end - first), 1.0);
        Mat::from_fn(count, count, |i, j| products[(i.max(j), i.min(j))])
    };
    let blocks: Vec<Mat<f64>> = (0..BLOCKS).map(block).collect();

    let (mut random, mut weights) = (Random::seed_from_u64(seed), vec![0.0; count]);
    for _ in 0..RESAMPLES {
        let drawn = (0..BLOCKS).map(|_| &blocks[random.random_range(0..BLOCKS)]);
        let products = drawn.fold(Mat::zeros(count, count), |sum, block| sum + block);
        weights.iter_mut().zip(best_mixture(&products)).for_each(|(sum, weight)| *sum += weight);
    }
    let least = (LEAST_WEIGHT * RESAMPLES as f64).min(weights.iter().copied().fold(0.0, f64::max));
    weights.iter_mut().filter(|weight| **weight < least).for_each(|weight| *weight = 0.0);
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}

/// Minimises `wᵀ · products · w` by moving weight from the worst candidate in use to the best.
fn best_mixture(products: &Mat<f64>) -> Vec<f64> {
    let count = products.nrows();
    let lowest = |among: &mut dyn Iterator<Item = usize>, key: &dyn Fn(usize) -> f64| {
        among.min_by(|&p, &q| key(p).total_cmp(&key(q))).unwrap_or(0)
    };
    let first = lowest(&mut (0..count), &|i| products[(i, i)]);
    let (mut weights, mut slopes) = (vec![0.0; count], products.col(first).to_owned());
    weights[first] = 1.0;
    for _ in 0..EXCHANGES {
        let to = lowest(&mut (0..count), &|i| slopes[i]);
        let from = lowest(&mut (0..count).filter(|&i| weights[i] > 0.0), &|i| -slopes[i]);
        let curvature = products[(to, to)] + products[(from, from)] - 2.0 * products[(to, from)];
        if curvature <= 0.0 {
            break;
        }
        let moved = ((slopes[from] - slopes[to]) / curvature).min(weights[from]);
        weights[from] -= moved;
        weights[to] += moved;
        slopes += (products.col(to) - products.col(from)) * moved;
    }
    weights
}

/// The errors of a weighted average of forecasts.
pub(super) fn blend(parts: impl Iterator<Item = (f64, Vec<f64>)>) -> Vec<f64> {
    parts.fold(Vec::new(), |mut sums, (weight, errors)| {
        sums.resize(errors.len(), 0.0);
        add_scaled(&mut sums, &errors, weight);
        sums
    })
}
