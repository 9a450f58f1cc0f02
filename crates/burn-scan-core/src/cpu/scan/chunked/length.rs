//! Decides whether to cut the axis into chunks, and how long they are.
//!
//! The answer depends on the shapes alone, so that results do not depend on the machine's cores.

use crate::{
    cpu::{
        Gradient, Plan,
        scan::{
            Call, fold,
            job::Setup,
            layout::{FEWEST_VECTOR_LANES, NARROWEST, WIDE, WIDTH},
        },
        schedule::{MOST_THREADS, TASK_WORK, affordable_copies},
    },
    kernel::Pass,
    simd::LANES,
};

/// Chunks cost a second pass and some set-up, so they need a minimum of work to pay off. The first
/// minimum is the work in one lane, when vectors would otherwise be mostly empty. The second is the
/// work in the whole job, when it would otherwise run on one thread.
const WORK_TO_FILL_VECTORS: usize = 3000;
const WORK_TO_FILL_THREADS: usize = 8 * TASK_WORK;

/// Pairs of `(panels, elements)`. A job gets chunks if it has fewer than `panels` panels, each with
/// more than `elements` elements. The second pass slows a machine with few cores, so a job with
/// more panels must be larger to qualify.
const FEW_LARGE_PANELS: [(usize, usize); 2] = [(24, 3 << 17), (MOST_THREADS, 1 << 22)];

/// The range of chunk lengths. The state is carried from chunk to chunk serially, one lane at a
/// time. Chunks this long make that a small share of the work, and a few of them still fit in the
/// cache.
const SHORTEST_CHUNK: usize = 1024;
const LONGEST_CHUNK: usize = 4096;

/// The lengths that a recurrence's chunks may have, the best first. Each is an odd number of cache
/// lines, and has many divisors, since the tiles of the forward pass must end where chunks do.
const RECURRENCE_CHUNKS: [usize; 3] = [45 * LANES, 15 * LANES, 3 * LANES];

/// The number of elements to aim for in one chunk of an array with a wide inner dimension.
const WIDE_CHUNK: usize = 1 << 17;

/// The length of the chunks, or `None` if the call should run without them. `gradients` lists what
/// a backward pass is asked for, and is empty for a forward pass.
pub(crate) fn chunk_length(
    setup: &Setup,
    call: &Call,
    gradients: &[Option<Gradient>],
) -> Option<usize> {
    let length = call.length();
    match setup.settings.plan {
        _ if call.elementwise => return None,
        // A recurrence has chunks only for its backward pass.
        _ if !setup.traits.regroups && gradients.is_empty() && !call.keeps_checkpoints => {
            return None;
        }
        Plan::Chunks(chunk) => return (1..=length).contains(&chunk).then_some(chunk),
        Plan::Auto if length >= LANES * LANES => {}
        _ => return None,
    }
    let outer: usize = call.shape[..call.axis].iter().product();
    let inner: usize = call.shape[call.axis + 1..].iter().product();
    let (elements, is_wide) = (outer * inner * length, inner >= WIDE);
    let work = elements.saturating_mul(setup.work_per_element(Pass::Forward));
    if work < WORK_TO_FILL_VECTORS {
        return None;
    }

    let is_one_pass = gradients.is_empty() && !call.has_output_for_each_step();
    let folds = is_one_pass && setup.traits.commutative && inner == 1;
    let vector_lanes = if is_wide { inner } else { outer.max(inner) };
    let half_empty = vector_lanes < LANES / 2 && !(folds && length >= fold::SHORTEST_ROW);
    let serial_work = if vector_lanes < FEWEST_VECTOR_LANES { work } else { work / vector_lanes };
    let for_vectors = half_empty && serial_work >= WORK_TO_FILL_VECTORS;

    let mut panels = match is_wide {
        // Without a second pass chunks cost nothing, and whole rows stream best.
        true if is_one_pass => outer * inner.div_ceil(WIDTH),
        true => outer * (inner / NARROWEST).max(1),
        false => vector_lanes.div_ceil(LANES),
    };
    if !setup.traits.regroups {
        let is_alone =
            half_empty || vector_lanes <= LANES && panels == 1 && work >= WORK_TO_FILL_THREADS;
        let fills_vectors = |&chunk: &usize| length >= 2 * LANES * chunk;
        return RECURRENCE_CHUNKS.into_iter().find(fills_vectors).filter(|_| is_alone);
    }
    for gradient in gradients.iter().flatten() {
        let sums: usize = gradient.shape.iter().product();
        // A broadcast gradient with a sum for each step is costly to copy, which limits how many
        // tasks the panels can make. Count only that many panels, if chunks would make more tasks.
        let tasks = affordable_copies(elements, sums).max(sums / length / NARROWEST);
        if sums < elements && gradient.shape[call.axis] > 1 && length > 2 * tasks * SHORTEST_CHUNK {
            panels = panels.min(tasks);
        }
    }
    let for_threads = panels == 1 && work >= WORK_TO_FILL_THREADS
        || FEW_LARGE_PANELS.iter().any(|&(few, large)| panels < few && elements / panels > large);

    match for_vectors || for_threads {
        false => None,
        true if is_wide => for_wide_lanes(length, inner, is_one_pass),
        true => Some(for_chunks_as_lanes(length, inner, work)),
    }
}

fn for_wide_lanes(length: usize, inner: usize, is_one_pass: bool) -> Option<usize> {
    // With no second pass the serial carry is twice as large a share of the work, so chunks are
    // twice as long.
    let shortest = if is_one_pass { 2 * SHORTEST_CHUNK } else { SHORTEST_CHUNK };
    let ideal = (WIDE_CHUNK / inner).clamp(shortest, LONGEST_CHUNK);
    (length >= 2 * SHORTEST_CHUNK).then(|| length / length.div_ceil(ideal).next_multiple_of(2))
}

/// A chunk length for which the chunks fill whole vectors, and few steps are left for the head.
fn for_chunks_as_lanes(length: usize, inner: usize, work: usize) -> usize {
    let longest = (LONGEST_CHUNK / inner).max(SHORTEST_CHUNK);
    let together = if work >= 2 * TASK_WORK && length >= 2 * LANES * LANES { 2 } else { 1 };
    let mut vectors = length.div_ceil(LANES * longest).next_multiple_of(together);
    // Chunks that lie about a multiple of 2 KiB apart compete for the same sets of the cache.
    let is_crowded = |chunk: usize| chunk > 256 && (chunk + 8) % 512 < 16;
    while vectors <= MOST_THREADS && is_crowded(length / (vectors * LANES)) {
        vectors += together;
    }
    let chunk = length / (vectors * LANES);
    // In a very long lane a longer head costs little, so the chunk is shortened to an odd number of
    // cache lines, which spreads the chunks over the cache's sets.
    if vectors > MOST_THREADS / 2 {
        (chunk - LANES) / (2 * LANES) * 2 * LANES + LANES
    } else {
        chunk
    }
}
