//! What the catalogue runs on when it tests the GPU engine. `cpu_target.rs` is its counterpart.

use burn::tensor::{DType, Device};
use burn_scan::tuning::{GpuPlan, GpuTuning, Tuning};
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

pub fn is_portable(_: Tuning) -> bool {
    false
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
    (plan, option::weighted(0.3, 1..4usize), rarely(), rarely()).prop_map(
        |(plan, chunk_tiles, shared, without_f64)| {
            let gpu = GpuTuning { plan, chunk_tiles, shuffles: Some(!shared), without_f64 };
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
