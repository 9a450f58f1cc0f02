//! Transposes contiguous rows that are too short to be transposed in squares.
//!
//! Sixteen rows of `K` numbers form one run of memory. Transposing moves the number at index `i` of
//! that run to index `16·i mod (16·K - 1)`, and leaves the last number in place. A perfect shuffle
//! doubles every index modulo `16·K - 1`, so four shuffles transpose the run, and four inverse
//! shuffles bring it back.

use fearless_simd::{dispatch, prelude::*, u32x8, u64x4};

use super::{
    Copier, Location,
    matrix::{CopyKernel, overlapping_blocks},
};
use crate::simd::{LANES, load, prefetch, store};

const VECTOR_BYTES: usize = 32;

pub(super) fn kernel(copier: &Copier) -> Option<CopyKernel> {
    let size = copier.from.format.size();
    macro_rules! of_length {
        ($length:expr, $split:literal) => {
            match (size, $length) {
                (4, 2) => Some(short_rows::<4, 4, $split>),
                (4, 3) => Some(short_rows::<4, 6, $split>),
                (4, 4) => Some(short_rows::<4, 8, $split>),
                (4, 5) => Some(short_rows::<4, 10, $split>),
                (4, 6) => Some(short_rows::<4, 12, $split>),
                (4, 7) => Some(short_rows::<4, 14, $split>),
                (8, 2) => Some(short_rows::<8, 8, $split>),
                (8, 3) => Some(short_rows::<8, 12, $split>),
                _ => None,
            }
        };
    }
    if copier.from.format != copier.to.format {
        None
    } else if copier.rows >= LANES && copier.from.row == copier.columns as isize * size {
        of_length!(copier.columns, true)
    } else if copier.columns >= LANES && copier.to.row == copier.rows as isize * size {
        of_length!(copier.rows, false)
    } else {
        None
    }
}

/// Transposes sixteen short rows at a time, which fill `N` vectors. The short rows are the source
/// if `SPLIT` is set, and otherwise the target.
unsafe fn short_rows<const SIZE: usize, const N: usize, const SPLIT: bool>(
    copier: &Copier,
    source: Location,
    target: Location,
) {
    dispatch!(copier.isa.0, simd => match SIZE {
        4 => shuffle::<_, u32x8<_>, N, SPLIT>(simd, copier, source, target),
        _ => shuffle::<_, u64x4<_>, N, SPLIT>(simd, copier, source, target),
    });
}

#[inline(always)]
unsafe fn shuffle<S: Simd, V: SimdBase<S>, const N: usize, const SPLIT: bool>(
    simd: S,
    copier: &Copier,
    source: Location,
    target: Location,
) {
    let ((short, runs), (long, planes), count) = match SPLIT {
        true => ((copier.from, source), (copier.to, target), copier.rows),
        false => ((copier.to, target), (copier.from, source), copier.columns),
    };
    let per_plane = LANES / V::LEN;
    for first in overlapping_blocks(count, LANES) {
        let (run, plane) = (short.at(runs, first, 0), long.at(planes, 0, first));
        let in_run = |i: usize| run.add(i * VECTOR_BYTES);
        let in_planes = |i: usize| {
            plane.offset((i / per_plane) as isize * long.row).add(i % per_plane * VECTOR_BYTES)
        };
        let mut vectors = [load::<S, V>(simd, if SPLIT { run } else { plane }); N];
        for (i, vector) in vectors.iter_mut().enumerate() {
            *vector = load(simd, if SPLIT { in_run(i) } else { in_planes(i) });
        }
        for _ in 0..LANES.ilog2() {
            let old = vectors;
            for i in 0..N / 2 {
                if SPLIT {
                    (vectors[2 * i], vectors[2 * i + 1]) = old[i].interleave(old[i + N / 2]);
                } else {
                    (vectors[i], vectors[i + N / 2]) = old[2 * i].deinterleave(old[2 * i + 1]);
                }
            }
        }
        for (i, vector) in vectors.into_iter().enumerate() {
            store(vector, if SPLIT { in_planes(i) } else { in_run(i) });
        }
        (0..N / 2).for_each(|line| prefetch(in_run(2 * line).wrapping_offset(runs.ahead)));
    }
}
