//! The clock, and the copy that no scan can beat. `worker.py` times the same way.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use rayon::prelude::*;

const WARM_UP: Duration = Duration::from_millis(30);
const BUDGET: Duration = Duration::from_millis(120);
const SHORTEST_SAMPLE: f64 = 1e-4;
const FEWEST_SAMPLES: usize = 5;

/// A call that takes this long is timed once.
const SLOW: f64 = 1.0;

/// The median time of a call, including the release of its result.
pub fn median_seconds<R>(call: impl Fn() -> R) -> f64 {
    let sample = |calls: usize| {
        let start = Instant::now();
        (0..calls).for_each(|_| drop(black_box(call())));
        start.elapsed().as_secs_f64() / calls as f64
    };
    let (start, mut latest) = (Instant::now(), sample(1));
    if latest > SLOW {
        return latest;
    }
    while start.elapsed() < WARM_UP {
        latest = sample(1);
    }
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < FEWEST_SAMPLES || start.elapsed() < BUDGET {
        samples.push(sample((SHORTEST_SAMPLE / latest).ceil() as usize));
    }
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Reads as many bytes as a row's inputs and writes as many as its output, on every thread and
/// into a fresh allocation like ours. `None` unless the inputs are whole multiples of the output.
pub fn copy_seconds(read: usize, written: usize) -> Option<f64> {
    const PIECE: usize = 1 << 16;
    if !read.is_multiple_of(written) || read > 2 * written || written < 4 * PIECE {
        return None;
    }
    let source = vec![1u8; read];
    let (first, second) = source.split_at(written);
    Some(median_seconds(|| {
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
    }))
}
