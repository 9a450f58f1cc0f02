//! What the test suites share: the catalogue of ops, the conditions to run them under, and the
//! oracle, which computes the right answers with a plain loop in f64.
//!
//! The *target* is what the suites run on: the CPU, a GPU or a server. Each test binary supplies
//! its own as the module `crate::target`.

pub mod array;
pub mod case;
pub mod catalogue;
pub mod conditions;
pub mod graph;
pub mod matrix_trial;
pub mod oracle;

use burn::tensor::{DType, Device, Tensor, TensorData, kind::Basic};
use proptest::test_runner::{Config, RngSeed};

/// Configures a property test with a fixed seed, so that a failure can be repeated. The variable
/// `PROPTEST_CASES` overrides the number of cases, for a longer run.
pub fn seeded(cases: u32) -> Config {
    let cases = cases.div_ceil(crate::target::THINNING);
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        max_shrink_iters: 200 / crate::target::THINNING,
        ..Config::default()
    }
}

pub fn values<const D: usize, K: Basic>(tensor: Tensor<D, K>) -> Vec<f64> {
    tensor.try_into_vec_as().unwrap()
}

pub fn f64s<const D: usize>(data: impl Into<TensorData>, device: &Device) -> Tensor<D> {
    Tensor::from_data(data, (device, DType::F64))
}

/// Returns the gradient of `sum(output * cotangent)` with respect to each of `leaves`.
pub fn gradients<const D: usize, const R: usize, const N: usize>(
    output: Tensor<R>,
    cotangent: Tensor<R>,
    leaves: [&Tensor<D>; N],
) -> [Vec<f64>; N] {
    let grads = (output * cotangent).sum().backward();
    leaves.map(|leaf| values(leaf.grad(&grads).expect("every leaf gets a gradient")))
}

/// Asserts that the values are equal to within a relative `tolerance`. NaN counts as equal to NaN.
#[track_caller]
pub fn assert_close(got: &[f64], want: &[f64], tolerance: f64) {
    assert_each(got, want, |want| tolerance * want.abs());
}

/// Asserts that the values are equal to within an absolute `tolerance`.
#[track_caller]
pub fn assert_within(got: &[f64], want: &[f64], tolerance: f64) {
    assert_each(got, want, |_| tolerance);
}

#[track_caller]
fn assert_each(got: &[f64], want: &[f64], allowed: impl Fn(f64) -> f64) {
    assert_eq!(got.len(), want.len());
    for (index, (&got, &want)) in got.iter().zip(want).enumerate() {
        assert!(agrees(got, want, allowed(want)), "at {index}: got {got:e}, want {want:e}");
    }
}

pub fn agrees(got: f64, want: f64, allowed: f64) -> bool {
    got == want
        || (got.is_nan() && want.is_nan())
        || (want.is_finite() && (got - want).abs() <= allowed)
}

pub fn assert_same_bits_on_any_threads(work: impl Fn() -> Vec<f64> + Sync) {
    let [one, several @ ..] = [1, 2, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(&work).into_iter().map(f64::to_bits).collect::<Vec<_>>()
    });
    assert!(several.iter().all(|bits| *bits == one), "the result depends on the number of threads");
}
