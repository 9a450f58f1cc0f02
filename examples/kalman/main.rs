//! Computes the variance of a scalar Kalman filter over a million steps, and differentiates it.
//!
//! The variance's update is not linear, but it is a Möbius map, and such maps compose
//! associatively. The example shows how to define an `Operator` for them and run it with `scan`. It
//! also tests the operator with `check_laws` and `check_gradients`.

mod mobius;

use anyhow::{Result, ensure};
use burn::tensor::{DType, Device, Tensor};
use burn_scan::{Reduce, Scan, array_reduce, check_gradients, check_laws, scan};
use mobius::Mobius;

const STEPS: usize = 1_000_000;
const FIRST_VARIANCE: f64 = 10.0;

/// Returns the filter's predicted variance `p` after each step. The filter tracks a random walk
/// whose steps have variance `q`, and observes it through noise of variance `r[t]`.
///
/// The update `p ↦ p·r / (p + r) + q` is the Möbius map `p ↦ ((r + q)·p + r·q) / (p + r)`.
fn variances(q: Tensor<1>, r: Tensor<1>) -> Tensor<1> {
    let (one, first) = (q.ones_like(), q.full_like(FIRST_VARIANCE));
    let [p] =
        scan(Mobius, [r.clone() + q.clone(), r.clone() * q, one, r], Scan::along(0).initial(first));
    p
}

fn main() -> Result<()> {
    check_laws(&Mobius, &[[1.1, 0.1, 1.0, 1.0], [3.0, 2.0, 1.0, 2.0], [0.5, 0.0, 0.2, 4.0]])?;

    let device = Device::flex().autodiff();
    let noise: Vec<f64> = (0..STEPS).map(|t| 2.0 + (t as f64 * 0.01).sin()).collect();
    let r = Tensor::<1>::from_data(noise.as_slice(), (&device, DType::F64));
    let q = Tensor::<1>::from_data([0.1], (&device, DType::F64)).require_grad();

    let p = variances(q.clone(), r.clone());
    let mean = array_reduce(p.clone(), [1], Reduce::Mean);
    let slope: f64 = q.grad(&mean.backward()).expect("`q` is tracked").into_scalar();
    println!("Mean variance over {STEPS} steps: {:.6}", mean.into_scalar::<f64>());
    println!("Its derivative by q: {slope:.6}");

    let mut expected = FIRST_VARIANCE;
    for (got, r) in p.try_into_vec_as::<f64>()?.into_iter().zip(noise) {
        expected = expected * r / (expected + r) + 0.1;
        ensure!(
            (got - expected).abs() < 1e-12,
            "the scan gives {got}, but a loop gives {expected}"
        );
    }
    println!("Every step matches the plain loop.");
    println!(
        "Worst gradient: {}",
        check_gradients((q, r.narrow(0, 0, 50)), |(q, r)| variances(q, r))?
    );
    Ok(())
}

#[test]
fn it_matches_the_loop_over_a_million_steps() -> Result<()> {
    main()
}
