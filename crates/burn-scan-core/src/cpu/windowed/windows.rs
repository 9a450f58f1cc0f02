//! A block of windows in strips, as the kernels read it.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::simd::load;

/// How many terms kernels take between calls of [`WindowGroup::flush_negligible`].
pub(super) const TERMS_BETWEEN_FLUSHES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Windows {
    pub x: *const f64,
    pub y: *const f64,
    pub weights: *const f64,
    /// The distance from one term's weights to the next term's. It is `pitch` if each row has its
    /// own weights, 1 if the rows share them, and 0 if there are no weights.
    pub weight_pitch: usize,
    pub pitch: usize,
    /// The number of windows, which is the number of starts times the pitch.
    pub count: usize,
    /// The number of steps of `x` from the first start to the end of the row.
    pub remaining: usize,
    /// The most terms in a window, which is at least one.
    pub length: usize,
    /// An upper bound on the magnitudes in `x`. It is infinite if no product may be flushed.
    pub largest_x: f64,
}

impl Windows {
    /// The part of the strip of `x` that the windows cover.
    pub unsafe fn all_x(&self) -> &[f64] {
        let steps = self.remaining.min(self.count / self.pitch + self.length - 1);
        std::slice::from_raw_parts(self.x, steps * self.pitch)
    }

    /// The number of terms in the window at flat index `first`. Later windows have at most as many,
    /// and the zeros after `x` cut off those that have fewer.
    #[inline(always)]
    pub fn terms(&self, first: usize) -> usize {
        self.length.min(self.remaining - first / self.pitch)
    }

    /// The group of `CHAINS` vectors of windows that starts at flat index `first`.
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

/// Adjacent vectors of windows, which a kernel advances together. Each vector is an independent
/// dependency chain.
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
    /// The product of each window's factors so far.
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

    /// How many terms the shortest window of the group has.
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
        // Windows that have ended are masked out. Otherwise the zeros after `x` would turn an
        // infinite product into NaN.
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

    /// Zeroes the products that are far too small for any `f32` result to show and cannot grow
    /// again. Left alone they would become subnormal, and each step of those takes Intel's cores a
    /// hundred cycles.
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

/// Multiplies two vectors. With `STRONG_ZEROS`, zero times inf or NaN is zero.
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
