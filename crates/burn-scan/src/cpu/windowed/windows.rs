//! A block of windows in strips, as the kernels read it.

use fearless_simd::prelude::*;

use crate::cpu::simd::load;

#[derive(Clone, Copy)]
pub(super) struct Windows<T> {
    pub x: *const T,
    pub y: *const T,
    pub weights: *const T,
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
}

impl<T> Windows<T> {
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
    ) -> Run<S, V, CHAINS, OWN_WEIGHTS>
    where
        V: SimdFloat<S, Element = T>,
    {
        let mut y = [load(simd, self.y.add(first).cast()); CHAINS];
        let mut rows = [0; CHAINS];
        for chain in 0..CHAINS {
            let index = first + chain * V::LEN;
            y[chain] = load(simd, self.y.add(index).cast());
            rows[chain] = if OWN_WEIGHTS { index % self.pitch } else { 0 };
        }
        Run { simd, windows: Windows { x: self.x.add(first), ..*self }, y, rows }
    }
}

/// Adjacent vectors of windows, which a kernel advances together.
pub(super) struct Run<S: Simd, V: SimdFloat<S>, const CHAINS: usize, const OWN_WEIGHTS: bool> {
    simd: S,
    windows: Windows<V::Element>,
    pub y: [V; CHAINS],
    /// Each chain's first row, where rows have their own weights.
    pub rows: [usize; CHAINS],
}

impl<S: Simd, V: SimdFloat<S>, const CHAINS: usize, const OWN_WEIGHTS: bool>
    Run<S, V, CHAINS, OWN_WEIGHTS>
{
    #[inline(always)]
    pub unsafe fn x(&self, term: usize, chain: usize) -> V {
        load(self.simd, self.windows.x.add(term * self.windows.pitch + chain * V::LEN).cast())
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

    /// The windows' sums by Horner's rule. `visit` sees each term's tails, from the last term on.
    #[inline(always)]
    pub unsafe fn horner<const CAREFUL: bool>(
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
                let factor = times::<S, V, CAREFUL>(self.x(term, chain), self.y[chain]);
                *tail = times_plus::<S, V, CAREFUL>(factor, *tail, self.weight(term - 1, chain));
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
pub(super) fn times<S: Simd, V: SimdFloat<S>, const CAREFUL: bool>(p: V, q: V) -> V {
    if !CAREFUL {
        return p * q;
    }
    let zero = V::splat(p.token(), Default::default());
    (p.simd_eq(zero) | q.simd_eq(zero)).select(zero, p * q)
}

#[inline(always)]
pub(super) fn times_plus<S: Simd, V: SimdFloat<S>, const CAREFUL: bool>(p: V, q: V, r: V) -> V {
    if CAREFUL { times::<S, V, true>(p, q) + r } else { p.mul_add(q, r) }
}
