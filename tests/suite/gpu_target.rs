//! The devices and tunings that the shared suites use when they test the GPU engine.
//! `cpu_target.rs` defines the same items for the CPU, and describes them.

use burn::tensor::{DType, Device};
use burn_scan::tuning::{GpuLimits, GpuPlan, GpuTuning, Tuning};
use proptest::{option, prelude::*, sample::select};

/// Property tests draw few cases on a GPU, because nearly every case compiles kernels of its own.
pub const THINNING: u32 = 60;

/// Windows are kept short because lavapipe, the software Vulkan driver, silently ends a GPU
/// thread's loops after 65,535 iterations in all. This length is still enough for the backward pass
/// to need three levels of saved products.
pub const LONGEST_WINDOW: usize = 8300;

/// Returns a single placement, in the format of `cpu_target.rs`. For a forced plan, it puts the
/// case across a boundary between that plan's tiles.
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

/// Limits so generous that no test reaches them.
pub const ROOMY: GpuLimits =
    GpuLimits { elements: i32::MAX as usize, buffer_bytes: 128 << 20, buffers: 16, steps: 1 << 17 };

/// WebGPU guarantees only eight buffers for each kernel, and one of those holds the kernel's sizes.
pub const WEBGPU: GpuLimits = GpuLimits { buffers: 7, ..ROOMY };

/// Limits each launch to a few steps, as if the driver's watchdog would end a longer one.
pub const SHORT_LAUNCHES: GpuLimits = GpuLimits { steps: 40, ..ROOMY };

/// Whether a matrix scan may fall back to the portable engine under this tuning. That happens when
/// its backward pass has more arrays than WebGPU's limits let a kernel bind.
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

/// Returns the default tuning and then one for each forced plan, one of which also cuts lanes into
/// chunks. The forced plans turn shuffles on, because CubeCL does not advertise them on a software
/// adapter.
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
