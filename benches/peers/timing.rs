//! Times a call, by the same method as `worker.py`. This module also has the plain memory copy that
//! serves as a baseline for large scans.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use rayon::prelude::*;

const WARM_UP: Duration = Duration::from_millis(30);
const BUDGET: Duration = Duration::from_millis(120);
const SHORTEST_SAMPLE: f64 = 1e-4;
const FEWEST_SAMPLES: usize = 5;
const ALTERNATIONS: usize = 31;

/// A call that takes more than this many seconds is timed only once.
const SLOW: f64 = 1.0;

/// The median time of a call, including the release of its result.
pub fn median_seconds<R>(call: impl Fn() -> R) -> f64 {
    let (start, mut latest) = (Instant::now(), sample(&call, 1));
    if latest > SLOW {
        return latest;
    }
    while start.elapsed() < WARM_UP {
        latest = sample(&call, 1);
    }
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < FEWEST_SAMPLES || start.elapsed() < BUDGET {
        samples.push(sample(&call, (SHORTEST_SAMPLE / latest).ceil() as usize));
    }
    median(samples)
}

/// Returns the median ratio of the time of `call` to the time of `other`. The two take turns,
/// because the cost of getting fresh pages from the operating system drifts from second to second.
pub fn median_ratio<P, Q>(call: impl Fn() -> P, other: impl Fn() -> Q) -> f64 {
    median((0..ALTERNATIONS).map(|_| sample(&call, 1) / sample(&other, 1)).collect())
}

fn sample<R>(call: impl Fn() -> R, calls: usize) -> f64 {
    let start = Instant::now();
    (0..calls).for_each(|_| drop(black_box(call())));
    start.elapsed().as_secs_f64() / calls as f64
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Returns a call that only moves memory, on every thread. It reads `read` bytes, the size of a
/// row's one or two inputs, and writes `written` bytes, the size of its output.
///
/// The copy writes to a fresh allocation and so pays for page faults, whereas our large results
/// reuse memory from the pool.
pub fn copier(read: usize, written: usize) -> impl Fn() -> Vec<u8> {
    const PIECE: usize = 1 << 16;
    let source = vec![1u8; read];
    move || {
        let (first, second) = source.split_at(written);
        let mut output = Vec::<u8>::with_capacity(written);
        #[cfg(target_os = "linux")]
        {
            let lead = output.as_ptr().align_offset(4096);
            // SAFETY: the range lies inside the allocation, and advice changes no contents.
            unsafe {
                libc::madvise(
                    output.as_mut_ptr().add(lead).cast(),
                    written - lead - 4096,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
        output.spare_capacity_mut().par_chunks_mut(PIECE).enumerate().for_each(|(index, piece)| {
            let range = index * PIECE..index * PIECE + piece.len();
            match second.get(range.clone()) {
                None => _ = piece.write_copy_of_slice(&first[range]),
                Some(second) => piece
                    .iter_mut()
                    .zip(&first[range])
                    .zip(second)
                    .for_each(|((to, p), q)| _ = to.write(p ^ q)),
            }
        });
        output
    }
}
