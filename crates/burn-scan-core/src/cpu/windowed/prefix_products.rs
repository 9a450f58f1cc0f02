//! Long windows with no weights, in half the arithmetic.
//!
//! Take a block of `B` factors, with prefix products `P[1], …, P[B]` of `x` alone. To a window that
//! arrives there with the product `p`, the block adds
//!
//! ```text
//! p · y · (P[1] + y · (P[2] + … + y · P[B]))
//! ```
//!
//! That is one multiply-add for each term, and `P` is the same for every window that meets the
//! block. So the kernel takes windows that start whole blocks apart, brings them to the same place
//! in `x`, and moves them on together.

use std::slice::from_raw_parts;

use fearless_simd::prelude::*;

use super::{
    strip::magnitudes,
    windows::{Progress, TERMS_BETWEEN_FLUSHES, WindowGroup, Windows},
};
use crate::simd::{Isa, store};

const BLOCK: usize = 8;

/// How many vectors of windows share each block. Each such vector is called a chain.
const CHAINS: usize = 4;

/// Shorter windows have too few terms in the blocks that all chains share.
const SHORTEST_WINDOW: usize = 3 * CHAINS * BLOCK;

/// If every factor's magnitude is between this and its inverse, no product within a block can
/// overflow or underflow.
const LARGEST_FACTOR: f64 = (1u64 << 60) as f64;

pub(super) unsafe fn can_be_shared(isa: Isa, windows: &Windows) -> bool {
    let is_moderate = |numbers| {
        let (least, most) = magnitudes(isa, numbers).into_inner();
        least >= LARGEST_FACTOR.recip() && most <= LARGEST_FACTOR
    };
    windows.weight_pitch == 0
        && windows.length >= SHORTEST_WINDOW
        && is_moderate(windows.all_x())
        && is_moderate(from_raw_parts(windows.y, windows.count))
}

type Chain<S> = WindowGroup<S, <S as Simd>::f64s, 1, false>;

#[inline(always)]
pub(super) unsafe fn evaluate<S: Simd>(simd: S, windows: &Windows, to: *mut f64) {
    let apart = BLOCK * windows.pitch;
    for group in (0..windows.count).step_by(CHAINS * apart) {
        for first in (group..windows.count.min(group + apart)).step_by(S::f64s::LEN) {
            // If there are too few windows for every chain, the spare chains repeat the last one.
            let last = ((windows.count - 1 - first) / apart).min(CHAINS - 1);
            let mut chains: [Chain<S>; CHAINS] = [windows.run(simd, first); CHAINS];
            let (mut progress, mut leads) = ([chains[0].start(); CHAINS], [0; CHAINS]);
            let mut blocks = usize::MAX;
            for c in 0..CHAINS {
                chains[c] = windows.run(simd, first + c.min(last) * apart);
                leads[c] = (last.saturating_sub(c) * BLOCK).min(chains[c].common_terms());
                chains[c].add_terms(0..leads[c], &mut progress[c]);
                blocks = blocks.min((chains[c].common_terms() - leads[c]) / BLOCK);
            }
            add_blocks(&chains, blocks, &mut progress);
            for c in 0..CHAINS {
                chains[c].add_remaining_terms(leads[c] + blocks * BLOCK, &mut progress[c]);
                store(progress[c].sums[0], to.add(first + c.min(last) * apart).cast());
            }
        }
    }
}

/// Adds `blocks` shared blocks to every chain. Each chain must already have advanced to the place
/// in `x` where the last chain starts.
#[inline(always)]
unsafe fn add_blocks<S: Simd>(
    chains: &[Chain<S>; CHAINS],
    blocks: usize,
    progress: &mut [Progress<S::f64s, 1>; CHAINS],
) {
    // `y` to the power of `BLOCK - 1`.
    let mut powers = [chains[0].y[0]; CHAINS];
    for (power, chain) in powers.iter_mut().zip(chains) {
        *power = chain.y[0];
        for _ in 2..BLOCK {
            *power *= chain.y[0];
        }
    }
    for first in (0..blocks * BLOCK).step_by(BLOCK) {
        let mut prefixes = [chains[CHAINS - 1].x(first, 0); BLOCK];
        for k in 1..BLOCK {
            prefixes[k] = prefixes[k - 1] * chains[CHAINS - 1].x(first + k, 0);
        }
        for c in 0..CHAINS {
            let (Progress { products, sums }, [y]) = (&mut progress[c], chains[c].y);
            let mut polynomial = prefixes[BLOCK - 1];
            for k in (0..BLOCK - 1).rev() {
                polynomial = polynomial.mul_add(y, prefixes[k]);
            }
            let arrived = products[0] * y;
            sums[0] = arrived.mul_add(polynomial, sums[0]);
            products[0] = arrived * (powers[c] * prefixes[BLOCK - 1]);
            if first % (2 * TERMS_BETWEEN_FLUSHES) == 0 {
                chains[c].flush_negligible(products);
            }
        }
    }
}
