//! Tests of what only the GPU engine has: launch grids, planes, chunks that are recomputed when
//! regrouping fails, and 32-bit indices. In CubeCL's terms, a plane is a warp and a cube is a
//! thread block.

use burn::tensor::{DType, Int, Tensor};
use burn_scan::{
    tuning::{GpuPlan, GpuTuning, Tuning},
    *,
};

use crate::support::{case::*, catalogue::*, conditions::*, *};

const HUGE: f64 = (1u128 << 100) as f64;
const TINY: f64 = 1.0 / HUGE;

fn forced(plan: GpuPlan, chunk_tiles: Option<usize>) -> Tuning {
    let gpu = GpuTuning { plan, chunk_tiles, shuffles: Some(true), ..GpuTuning::default() };
    Tuning { gpu, ..Tuning::default() }
}

/// The plane size of a software adapter is requested through an environment variable, which the
/// adapter might ignore.
#[test]
fn the_plane_has_the_size_that_was_asked_for() {
    let hardware = gpu_report::properties().hardware.clone();
    let sizes = hardware.plane_size_min..=hardware.plane_size_max;
    assert!(sizes.start().is_power_of_two() && sizes.end().is_power_of_two());
    if let Ok(size) = std::env::var("EXPECTED_PLANE_SIZE") {
        assert_eq!(sizes, size.parse().unwrap()..=size.parse().unwrap());
    }
}

#[test]
fn a_grid_of_more_than_65535_cubes() {
    // Each chunk of four steps gets a cube.
    let length = 4 * 66_001;
    let x = Tensor::<1, Int>::ones([length], &main_device());
    let y = forced(GpuPlan::Lanes, Some(1)).apply(|| cumsum(x, 0));
    assert_close(&values(y), &Vec::from_iter((1..=length).map(|count| count as f64)), 0.0);
}

#[test]
fn large_positions_are_exact() {
    let last = (1 << 24) + 1;
    let ties = Tensor::<1>::ones([1], &main_device()).expand([last + 1]);
    let (_, at) = cummax_with_indices(ties, 0);
    assert_eq!(values(at.slice(-2..)), [last as f64 - 1.0, last as f64]);
}

#[test]
fn regrouping_loses_nothing_to_underflow() {
    Case {
        outputs: &[&[HUGE, HUGE, HUGE, HUGE, 1.0, TINY, 1.0]],
        ..case(Op::Product, &[&[HUGE, 1.0, 1.0, 1.0, TINY, TINY, HUGE]])
    }
    .check();
}

#[test]
fn what_overflows_f32_is_redone_in_f64() {
    let mut x = vec![1.0; 700];
    (x[3], x[4], x[600]) = (HUGE, HUGE, TINY);
    let running = x.iter().scan(1.0, |product, x| Some(*product * x).inspect(|&p| *product = p));
    let want: Vec<f64> = running.map(|product| f64::from(product as f32)).collect();
    for (device, tuning) in every_route().into_iter().filter(|(_, t)| !t.gpu.without_f64) {
        let x = Tensor::<1>::from_floats(x.as_slice(), &device);
        assert_close(&values(tuning.apply(|| cumprod(x.clone(), 0))), &want, 0.0);
        assert_eq!(values(tuning.apply(|| array_reduce(x, [1], Reduce::Prod))), [HUGE]);
    }
}

/// The product of the second chunk alone underflows to zero, although the whole product is in
/// range. A reduction has no other outputs that would reveal the underflow.
#[test]
fn a_reduction_does_not_trust_a_vanished_summary() {
    let mut x = vec![1.0; 64];
    (x[0], x[20], x[21]) = (HUGE, TINY, TINY);
    let x = Tensor::<1>::from_floats(x.as_slice(), &main_device());
    let product = forced(GpuPlan::Rows(4), Some(1)).apply(|| array_reduce(x, [1], Reduce::Prod));
    assert_eq!(values(product), [TINY]);
}

#[test]
fn a_gate_that_is_constant_in_time_keeps_its_gradient_when_chunks_are_redone() {
    let device = main_device().autodiff();
    let a = Tensor::<1>::from_floats([HUGE], &device).require_grad();
    let b = Tensor::<1>::zeros([64], &device).slice_fill(62..63, 3.0);
    let h = forced(GpuPlan::Rows(4), Some(1)).apply(|| linear_recurrence(a.clone(), b, 0));
    assert_eq!(gradients(h.clone(), h.ones_like(), [&a]), [[3.0]]);
}

#[test]
fn a_window_whose_adjoint_overflows_f32_has_its_gradient() {
    let device = main_device().autodiff();
    let [x, y] = [&[TINY, HUGE, HUGE][..], &[1.0]]
        .map(|data| Tensor::<1>::from_floats(data, &device).require_grad());
    let sums = windowed_cumprod_sum(x.clone(), y.clone(), 0);
    let [dx, dy] = gradients(sums.clone(), sums.ones_like(), [&x, &y]);
    assert_eq!((dx, dy), (vec![f64::INFINITY, 1.0, 1.0], vec![3.0 * HUGE]));
}

#[test]
fn a_view_of_more_than_2_to_the_32_elements_is_right_or_refused() {
    let x = Tensor::<2>::ones([1, 1], (&main_device(), DType::F32)).expand([65_536, 65_537]);
    let sum = std::panic::AssertUnwindSafe(|| values(array_reduce(x, [1], Reduce::Sum)));
    match std::panic::catch_unwind(sum) {
        Ok(sum) => assert_eq!(sum, [65_536.0 * 65_537.0]),
        Err(refusal) => assert_eq!(
            refusal.downcast_ref::<String>().unwrap(),
            "array_reduce: [65536, 65537] has 4295032832 elements, more than this device can \
             index; split it"
        ),
    }
}
