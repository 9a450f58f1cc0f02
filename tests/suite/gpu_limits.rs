//! Tests that the GPU engine keeps within the limits of small devices. The engine itself asserts
//! the limits at every launch and allocation, so these tests only have to run ops under tight
//! limits.

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::tensor::{DType, Tensor};
use burn_scan::{
    tuning::{GpuLimits, GpuPlan, GpuTuning, Tuning},
    *,
};

use crate::{
    scans::check_shared_gates,
    support::{catalogue::Op, conditions::*, matrix_trial::*, *},
    target::{ROOMY, SHORT_LAUNCHES, WEBGPU},
    windowed,
};

fn limited(limits: GpuLimits, gpu: GpuTuning) -> Tuning {
    Tuning { gpu: GpuTuning { limits: Some(limits), ..gpu }, ..Tuning::default() }
}

fn within(limits: GpuLimits, dtype: DType) -> Conditions {
    Conditions { tuning: limited(limits, GpuTuning::default()), ..Conditions::plain(dtype) }
}

fn in_chunks(limits: GpuLimits) -> Tuning {
    limited(
        limits,
        GpuTuning { plan: GpuPlan::Rows(4), chunk_tiles: Some(1), ..GpuTuning::default() },
    )
}

#[test]
fn the_widest_built_in_scan_binds_no_more_than_webgpu_promises() {
    for dtype in supported(&[DType::F32, DType::F16]) {
        let conditions = Conditions { tuning: in_chunks(WEBGPU), ..Conditions::plain(dtype) };
        check_shared_gates(Op::Complex, ([1, 44, 1, 3], 1), 0, conditions);
    }
}

#[test]
fn a_windowed_sum_that_fills_a_buffer_has_its_gradient() {
    for (shape, length) in [([1, 2000, 1, 1], 70), ([5, 200, 1, 2], 200), ([1, 700, 1, 1], 300)] {
        let (axis, starts, broadcasts) = (1, shape[1], [0, 0, 0b1001]);
        let problem = windowed::Problem {
            shape,
            axis,
            starts,
            length: Some(length),
            weighted: true,
            broadcasts,
        };
        windowed::check(&problem, within(GpuLimits { buffer_bytes: 16_000, ..ROOMY }, DType::F64));
    }
}

#[test]
fn checkpoints_take_as_many_buffers_as_they_need() {
    let gpu = GpuTuning { plan: GpuPlan::Lanes, ..GpuTuning::default() };
    let tuning = limited(GpuLimits { buffer_bytes: 4 * 9 * 20, buffers: 30, ..ROOMY }, gpu);
    let conditions = Conditions { tuning, ..Conditions::plain(DType::F32) };
    check_shared_gates(Op::Complex, ([1, 9, 1, 20], 1), 0, conditions);
}

#[test]
fn a_result_larger_than_any_buffer_is_refused() {
    // With larger buffers than this, the limit on indices could be reached first.
    let reported = gpu_report::properties().memory.max_page_size as usize;
    let limits = (reported > 1 << 32).then_some(ROOMY);
    let largest = limits.map_or(reported, |limits| limits.buffer_bytes);
    let tuning = Tuning { gpu: GpuTuning { limits, ..GpuTuning::default() }, ..Tuning::default() };
    let rows = largest / 4096 + 1;
    let x = Tensor::<2>::ones([1, 1], (&main_device(), DType::F32)).expand([rows, 1024]);
    let refusal = catch_unwind(AssertUnwindSafe(|| tuning.apply(|| cumsum(x, 1)))).unwrap_err();
    let wanted = format!(
        "cumsum: a result of shape [{rows}, 1024] takes {} bytes, but this device's largest \
         buffer has {largest}; split it",
        rows * 4096,
    );
    assert_eq!(refusal.downcast_ref(), Some(&wanted));
}

#[test]
fn a_lane_that_takes_several_launches_gives_the_bits_of_one() {
    let device = main_device().autodiff();
    let run = |limits| {
        let ramp = Tensor::<1>::from_floats(
            &Vec::from_iter((0..333).map(|t| (t as f32).sin()))[..],
            &device,
        );
        let [a, b] = [ramp.clone(), ramp.exp()].map(|leaf| leaf.detach().require_grad());
        let gpu = GpuTuning { plan: GpuPlan::Rows(4), ..GpuTuning::default() };
        let h = limited(limits, gpu).apply(|| linear_recurrence(a.clone(), b.clone(), 0));
        (values(h.clone()), gradients(h.clone(), h.detach(), [&a, &b]))
    };
    assert_eq!(run(SHORT_LAUNCHES), run(ROOMY));
}

/// The product of the gates overflows. In both the forward and the backward pass, the chunks
/// therefore end in other states than their summaries predicted, and must be recomputed.
#[test]
fn a_long_lane_is_redone_a_chunk_at_a_time() {
    let (device, huge) = (main_device().autodiff(), 2f64.powi(100));
    let a = Tensor::<1>::from_floats([huge], &device).require_grad();
    let b = Tensor::<1>::zeros([100], &device).slice_fill(98..99, 3.0);
    let h = in_chunks(SHORT_LAUNCHES).apply(|| linear_recurrence(a.clone(), b, 0));
    assert_eq!(values(h.clone()), [&[0.0; 98][..], &[3.0, 3.0 * huge]].concat());
    assert_eq!(gradients(h.clone(), h.ones_like(), [&a]), [[3.0]]);
}

#[test]
fn matrix_scans_keep_to_short_launches_and_small_buffers() {
    let sizes = Sizes { batch: 2, length: 101, groups: 1, heads: 1, keys: 3, values: 5 };
    let delta = Rule { decay: Decay::ByKey, delta_rule: true, low_rank: false };
    for (rule, limits) in [
        (Rule::plain(Decay::Selective), SHORT_LAUNCHES),
        (delta, GpuLimits { buffer_bytes: 4100, ..ROOMY }),
    ] {
        Trial::new(rule, sizes, within(limits, DType::F32)).check();
    }
}
