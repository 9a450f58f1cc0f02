//! A block of windows in strips, as the kernels read it.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::simd::load;

/// How often kernels call [`WindowGroup::flush_negligible`].
pub(super) const TERMS_BETWEEN_FLUSHES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Windows {
    pub x: *const f64,
    pub y: *const f64,
    pub weights: *const f64,
    /// Numbers from one term's weights to the next: the pitch, one if rows share them, or zero
    /// if all terms do.
    pub weight_pitch: usize,
    pub pitch: usize,
    /// Starts times the pitch.
    pub count: usize,
    /// Steps of `x` from the first start to the end of the row.
    pub remaining: usize,
    /// At least one.
    pub length: usize,
    /// A bound on the magnitudes in `x`. It is infinite if no product may be dropped.
    pub largest_x: f64,
}

impl Windows {
    /// The part of the strip of `x` that the windows cover.
    pub unsafe fn all_x(&self) -> &[f64] {
        let steps = self.remaining.min(self.count / self.pitch + self.length - 1);
        std::slice::from_raw_parts(self.x, steps * self.pitch)
    }

    /// Terms in the window at flat index `first`. Later windows are no longer, and the zeros after
    /// `x` end the shorter ones.
    #[inline(always)]
    pub fn terms(&self, first: usize) -> usize {
        self.length.min(self.remaining - first / self.pitch)
    }

    /// `CHAINS` vectors of windows from flat index `first`.
    #[inline(always)]
    pub unsafe fn run<S: Simd, V, const CHAINS: usize, const OWN_WEIGHTS: bool>(
        &self,
        simd: S,
        first: usize,
    ) -> WindowGroup<S, V, CHAINS, OWN_WEIGHTS>
    where
        V: SimdFloat<S, Element = f64>,
    {
        let mut y = [load(simd, self.y.add(first).cast()); CHAINS];
        let mut rows = [0; CHAINS];
        for chain in 0..CHAINS {
            let index = first + chain * V::LEN;
            y[chain] = load(simd, self.y.add(index).cast());
            rows[chain] = if OWN_WEIGHTS { index % self.pitch } else { 0 };
        }
        WindowGroup { simd, windows: *self, first, y, rows }
    }
}

/// Adjacent vectors of windows, which a kernel advances together.
#[derive(Clone, Copy)]
pub(super) struct WindowGroup<
    S: Simd,
    V: SimdFloat<S, Element = f64>,
    const CHAINS: usize,
    const OWN_WEIGHTS: bool,
> {
    simd: S,
    windows: Windows,
    /// The flat index of the first window.
    first: usize,
    pub y: [V; CHAINS],
    /// Each chain's first row, where rows have their own weights.
    pub rows: [usize; CHAINS],
}

/// Windows that have taken some of their terms.
#[derive(Clone, Copy)]
pub(super) struct Progress<V, const CHAINS: usize> {
    /// Of the factors so far.
    pub products: [V; CHAINS],
    pub sums: [V; CHAINS],
}

impl<S: Simd, V: SimdFloat<S, Element = f64>, const CHAINS: usize, const OWN_WEIGHTS: bool>
    WindowGroup<S, V, CHAINS, OWN_WEIGHTS>
{
    #[inline(always)]
    pub unsafe fn x(&self, term: usize, chain: usize) -> V {
        let index = self.first + term * self.windows.pitch + chain * V::LEN;
        load(self.simd, self.windows.x.add(index).cast())
    }

    #[inline(always)]
    unsafe fn weight(&self, term: usize, chain: usize) -> V {
        let weight = self.windows.weights.add(term * self.windows.weight_pitch + self.rows[chain]);
        if OWN_WEIGHTS {
            load(self.simd, weight.cast())
        } else {
            V::splat(self.simd, weight.read())
        }
    }

    #[inline(always)]
    pub fn start(&self) -> Progress<V, CHAINS> {
        let (one, zero) = (V::splat(self.simd, 1.0), V::splat(self.simd, 0.0));
        Progress { products: [one; CHAINS], sums: [zero; CHAINS] }
    }

    /// How many terms every window of the run has.
    #[inline(always)]
    pub fn common_terms(&self) -> usize {
        self.windows.terms((self.first + CHAINS * V::LEN).min(self.windows.count) - 1)
    }

    /// Adds terms that every window has.
    #[inline(always)]
    pub unsafe fn add_terms(&self, terms: Range<usize>, progress: &mut Progress<V, CHAINS>) {
        for term in terms {
            self.add_term(term, progress);
            if term % TERMS_BETWEEN_FLUSHES == TERMS_BETWEEN_FLUSHES - 1 {
                self.flush_negligible(&mut progress.products);
            }
        }
    }

    /// Adds the terms from `next` to the end of each window.
    #[inline(always)]
    pub unsafe fn add_remaining_terms(&self, next: usize, progress: &mut Progress<V, CHAINS>) {
        let (windows, common) = (&self.windows, self.common_terms());
        self.add_terms(next..common, progress);
        // Past the end of a window, the zeros after `x` would turn an infinite product into NaN.
        let indices = V::from_fn(self.simd, |lane| lane as f64) + self.first as f64;
        for term in common..windows.terms(self.first) {
            let (before, end) = (progress.sums, (windows.remaining - term) * windows.pitch);
            self.add_term(term, progress);
            for (chain, sum) in progress.sums.iter_mut().enumerate() {
                let has_term = (indices + (chain * V::LEN) as f64).simd_lt(end as f64);
                *sum = has_term.select(*sum, before[chain]);
            }
        }
    }

    #[inline(always)]
    unsafe fn add_term(&self, term: usize, Progress { products, sums }: &mut Progress<V, CHAINS>) {
        for chain in 0..CHAINS {
            products[chain] *= self.x(term, chain) * self.y[chain];
            sums[chain] = products[chain].mul_add(self.weight(term, chain), sums[chain]);
        }
    }

    /// Zeroes the products that are far too small for any `f32` result to show and cannot grow again.
    /// Left alone they would become subnormal, and each step of those takes Intel's cores a hundred
    /// cycles.
    #[inline(always)]
    pub fn flush_negligible(&self, products: &mut [V; CHAINS]) {
        const NEGLIGIBLE: f64 = 1e-200;
        for (product, y) in products.iter_mut().zip(self.y) {
            let only_shrinks = (y.abs() * self.windows.largest_x).simd_le(1.0);
            let has_vanished = only_shrinks & product.abs().simd_lt(NEGLIGIBLE);
            *product = has_vanished.select(V::splat(self.simd, 0.0), *product);
        }
    }

    /// The windows' sums by Horner's rule. `visit` sees each term's tails, from the last term on.
    #[inline(always)]
    pub unsafe fn horner<const STRONG_ZEROS: bool>(
        &self,
        terms: usize,
        mut visit: impl FnMut(usize, [V; CHAINS]),
    ) -> [V; CHAINS] {
        let mut tails = self.y;
        for (chain, tail) in tails.iter_mut().enumerate() {
            *tail = self.weight(terms - 1, chain);
        }
        for term in (1..terms).rev() {
            visit(term, tails);
            for (chain, tail) in tails.iter_mut().enumerate() {
                let factor = times::<S, V, STRONG_ZEROS>(self.x(term, chain), self.y[chain]);
                *tail =
                    times_plus::<S, V, STRONG_ZEROS>(factor, *tail, self.weight(term - 1, chain));
            }
        }
        visit(0, tails);
        for (chain, tail) in tails.iter_mut().enumerate() {
            *tail *= self.x(0, chain) * self.y[chain];
        }
        tails
    }
}

/// A product in which, if `CAREFUL`, zero beats inf and NaN.
#[inline(always)]
pub(super) fn times<S: Simd, V: SimdFloat<S>, const STRONG_ZEROS: bool>(p: V, q: V) -> V {
    if !STRONG_ZEROS {
        return p * q;
    }
    let zero = V::splat(p.token(), Default::default());
    (p.simd_eq(zero) | q.simd_eq(zero)).select(zero, p * q)
}

#[inline(always)]
pub(super) fn times_plus<S: Simd, V: SimdFloat<S>, const STRONG_ZEROS: bool>(
    p: V,
    q: V,
    r: V,
) -> V {
    if STRONG_ZEROS { times::<S, V, true>(p, q) + r } else { p.mul_add(q, r) }
}
