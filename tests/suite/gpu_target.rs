//! What the catalogue runs on when it tests the GPU engine. `cpu_target.rs` is its counterpart.

use burn::tensor::{DType, Device};
use burn_scan::tuning::{GpuLimits, GpuPlan, GpuTuning, Tuning};
use proptest::{option, prelude::*, sample::select};

/// Nearly every case compiles kernels of its own, so few are drawn.
pub const THINNING: u32 = 60;

/// Lavapipe silently ends a unit's loops after 65,535 turns in all. This still needs three levels
/// of marks in the backward pass.
pub const LONGEST_WINDOW: usize = 8300;

/// As on the CPU, but only the one placement that puts a case across this plan's tiles.
pub fn placements(tuning: Tuning) -> Vec<[usize; 4]> {
    vec![match tuning.gpu.plan {
        GpuPlan::Auto => [0, 0, 1, 1],
        GpuPlan::Lanes => [6, 3, 19, 0],
        GpuPlan::Rows(size) => [4 * size - 2, 21, 3, 1],
        GpuPlan::Columns(size) => [4 * size - 2, 9, 19, 0],
    }]
}

pub fn devices() -> Vec<Device> {
    vec![gpu_report::device()]
}

pub fn accumulator(values: DType) -> DType {
    if values == DType::F64 { DType::F64 } else { DType::F32 }
}

/// Limits that every test is within.
pub const ROOMY: GpuLimits =
    GpuLimits { elements: i32::MAX as usize, buffer_bytes: 128 << 20, buffers: 16, steps: 1 << 17 };

/// WebGPU promises eight buffers, and a kernel's sizes take one.
pub const WEBGPU: GpuLimits = GpuLimits { buffers: 7, ..ROOMY };

/// As if the watchdog fired after a few steps.
pub const SHORT_LAUNCHES: GpuLimits = GpuLimits { steps: 40, ..ROOMY };

/// Whether a matrix scan's backward pass has too many arrays for its kernels.
pub fn is_portable(tuning: Tuning) -> bool {
    tuning.gpu.limits == Some(WEBGPU)
}

pub fn tunings() -> impl Strategy<Value = Tuning> {
    let sizes = || select(&[2, 4, 8, 32, 64, 256][..]);
    let plan = prop_oneof![
        3 => Just(GpuPlan::Auto),
        1 => Just(GpuPlan::Lanes),
        2 => sizes().prop_map(GpuPlan::Rows),
        2 => sizes().prop_map(GpuPlan::Columns),
    ];
    let rarely = || prop::bool::weighted(0.2);
    let limits = option::weighted(0.4, select(&[WEBGPU, SHORT_LAUNCHES][..]));
    (plan, option::weighted(0.3, 1..4usize), rarely(), rarely(), limits).prop_map(
        |(plan, chunk_tiles, shared, without_f64, limits)| {
            let gpu = GpuTuning { plan, chunk_tiles, shuffles: Some(!shared), without_f64, limits };
            Tuning { gpu, ..Tuning::default() }
        },
    )
}

/// The device's own choice, then every plan, whole and in chunks. Shuffles are forced because
/// CubeCL does not advertise them on a software adapter.
pub fn every_tuning() -> Vec<Tuning> {
    let forced = |plan| GpuTuning { plan, shuffles: Some(true), ..GpuTuning::default() };
    let tunings = [
        GpuTuning::default(),
        forced(GpuPlan::Lanes),
        GpuTuning { chunk_tiles: Some(1), ..forced(GpuPlan::Rows(32)) },
        GpuTuning { without_f64: true, ..forced(GpuPlan::Columns(8)) },
    ];
    tunings.map(|gpu| Tuning { gpu, ..Tuning::default() }).into()
}
