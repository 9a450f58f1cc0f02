//! Measures the peak memory of a forward and a backward pass. Each peak is also given as a ratio to
//! the memory that any implementation needs: the inputs, the output, its cotangent and the
//! gradients.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use burn::tensor::{Device, Distribution, Tensor};
use burn_fwf::FwfConfig;
use burn_scan::*;

struct Counting;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

/// Returns the bytes in use, both on the heap and in the memory maps that hold large results.
///
/// The allocator does not see a map being made. But every op also allocates on the heap while it
/// holds its maps, so checking this total at each heap allocation still finds the peak.
fn live() -> usize {
    LIVE.load(Relaxed) + tuning::mapped_bytes()
}

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE.fetch_add(layout.size(), Relaxed);
        PEAK.fetch_max(live(), Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn measure<const N: usize>(
    name: &str,
    shapes: [[usize; 3]; N],
    op: impl Fn([Tensor<3>; N]) -> Tensor<3>,
) {
    let (device, before) = (Device::flex().autodiff(), live());
    let inputs = shapes
        .map(|shape| Tensor::random(shape, Distribution::Normal(0.0, 1.0), &device).require_grad());
    PEAK.store(live(), Relaxed);
    let output = op(inputs.clone());
    let _gradients = output.backward();

    let elements: usize =
        inputs.iter().chain([&output]).map(|tensor| tensor.shape().num_elements()).sum();
    let (peak, needed) =
        ((PEAK.load(Relaxed) - before) as f64, (2 * elements * size_of::<f32>()) as f64);
    println!("| {name} | {shapes:?} | {:.0} | {:.2} |", peak / 1e6, peak / needed);
}

fn main() {
    println!(
        "| Op | Inputs | Peak, MB | Over inputs, output, cotangent and gradients |\n|---|---|--:|--:|"
    );
    measure("windowed sum", [[100_000, 400, 1]; 2], |[x, y]| windowed_cumprod_sum(x, y, 1));
    measure("cumprod", [[512, 8000, 1]], |[x]| cumprod(x, 1));
    measure("cumprod", [[1, 1 << 22, 1]], |[x]| cumprod(x, 1));
    for gates in [[16, 2048, 128], [16, 2048, 1], [1, 2048, 128], [1, 1, 128]] {
        measure("recurrence", [gates, [16, 2048, 128]], |[a, b]| linear_recurrence(a, b, 1));
    }
    for length in [1000, 100_000] {
        let by_step = |size| [1, length, size];
        let shapes = [by_step(256), by_step(256), [1, 256, 16], by_step(16), by_step(16)];
        measure("selective scan", shapes, |[u, delta, a, b, c]| {
            selective_scan(u, delta, a.squeeze_dim(0), b, c, 1)
        });
        for (groups, heads, keys, values) in [(4, 4, 64, 64), (1, 8, 128, 64), (1, 1, 128, 128)] {
            let name = format!("delta rule, heads {heads}, groups {groups}");
            let shapes = [groups * keys, groups * keys, heads * values, heads, heads].map(by_step);
            measure(&name, shapes, |[q, k, v, g, beta]| {
                let split = |x: Tensor<3>, count: usize| x.reshape([0, 0, count as i32, -1]);
                let update =
                    Update::default().log_decay(split(g, heads)).delta_rule(split(beta, heads));
                linear_attention(split(q, groups), split(k, groups), split(v, heads), update, 1)
                    .flatten(2, 3)
            });
        }
    }
    for length in [1 << 12, 1 << 16] {
        measure("associative_scan", [[16, length, 1]], |[x]| associative_scan(x, 1, |p, q| p * q));
    }
    for length in [1 << 10, 1 << 14] {
        measure("array_reduce_with", [[1, length, 256]], |[x]| {
            array_reduce_with(x, [1, 1, 256], |p, q| p * q)
        });
    }

    println!(
        "\n| Closed form on a series, 30 lags, order 8 | Peak beyond the series, MB |\n|---|--:|"
    );
    // The first call is reported separately, because faer then reserves a buffer for each thread.
    // Most of that buffer is never touched.
    for (rows, run) in [(100_000, "first"), (100_000, "later"), (10_000_000, "later")] {
        let series: Vec<f64> = (0..rows).map(|row| f64::from(row).sin()).collect();
        let before = live();
        PEAK.store(before, Relaxed);
        FwfConfig::new(30, 8).moments_of_series(&series, &series).expect("the series is finite");
        println!(
            "| {rows} rows, a {run} call | {:.1} |",
            (PEAK.load(Relaxed) - before) as f64 / 1e6
        );
    }
}
