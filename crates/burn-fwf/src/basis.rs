//! The Gaussian kernel's features of one number, for code that works a row at a time.

use std::sync::LazyLock;

use crate::config::MAX_ORDER;

static ROOTS: LazyLock<[f64; MAX_ORDER]> =
    LazyLock::new(|| std::array::from_fn(|k| (k as f64).sqrt()));
static INVERSE_ROOTS: LazyLock<[f64; MAX_ORDER]> =
    LazyLock::new(|| std::array::from_fn(|k| ((k + 1) as f64).sqrt().recip()));

/// `φ_k(u) = exp(-u²/2) · u^k / √(k!)`, for as many `k` as `features` has room for.
#[inline]
pub(crate) fn fill(u: f64, features: &mut [f64]) {
    let mut value = (-0.5 * u * u).exp();
    for (feature, inverse_root) in features.iter_mut().zip(&*INVERSE_ROOTS) {
        *feature = value;
        value *= u * inverse_root;
    }
}

/// The derivative of `Σ weights[k] · φ_k` at `u`, from `φ_k' = √k · φ_{k-1} - u · φ_k`.
#[inline]
pub(crate) fn slope(u: f64, features: &[f64], weights: &[f64]) -> f64 {
    let (mut slope, mut lower) = (0.0, 0.0);
    for ((feature, weight), root) in features.iter().zip(weights).zip(&*ROOTS) {
        slope += weight * (root * lower - u * feature);
        lower = *feature;
    }
    slope
}
