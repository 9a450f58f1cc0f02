//! The instruction sets that operator kernels are compiled for, and their partial loads and stores.

use fearless_simd::{f64x8, prelude::*, u8x64};

use super::{LANES, Pair, load, store};

/// An instruction set that has vector kernels.
pub(crate) trait Target: Simd {
    /// The token that proves that the machine has this instruction set.
    ///
    /// `Real::constant` needs a token, and has no vector to take one from. Making one up is sound,
    /// because a target's vector types appear only in code that is entered after the target has
    /// been detected.
    fn detected() -> Self;

    /// `x · 2^n` for whole `n`, if there is an instruction for it.
    #[inline(always)]
    fn scale(_x: f64x8<Self>, _n: f64x8<Self>) -> Option<f64x8<Self>> {
        None
    }

    /// Reads up to sixteen 32-bit words, and zeros after them.
    #[inline(always)]
    unsafe fn load_words(from: *const u8, count: usize) -> [u32; LANES] {
        let mut words = [0; LANES];
        from.cast::<u32>().copy_to_nonoverlapping(words.as_mut_ptr(), count);
        words
    }

    #[inline(always)]
    unsafe fn store_words(words: [u32; LANES], to: *mut u8, count: usize) {
        to.cast::<u32>().copy_from_nonoverlapping(words.as_ptr(), count);
    }
}

/// Evaluates `$vectors` if `$isa` has a [`Target`], and otherwise `$scalars`. In `$vectors`,
/// `$simd` is the target's token and `$target` its type.
///
/// There is no target on x86 without AVX2, where sixteen accumulators would fill half the
/// registers. There is also none in an unoptimised build, where every temporary vector would get
/// its own place on the stack, megabytes in all.
macro_rules! with_target {
    ($isa:expr, $is_unoptimised:expr, |$simd:ident: $target:ident| $vectors:expr, || $scalars:expr) => {
        match $isa.map(|isa: $crate::simd::Isa| isa.0) {
            #[cfg(target_arch = "x86_64")]
            Some(fearless_simd::Level::Avx512($simd)) if const { !$is_unoptimised } => {
                type $target = fearless_simd::Avx512;
                $vectors
            }
            #[cfg(target_arch = "x86_64")]
            Some(fearless_simd::Level::Avx2($simd)) if const { !$is_unoptimised } => {
                type $target = fearless_simd::Avx2;
                $vectors
            }
            #[cfg(target_arch = "aarch64")]
            Some(fearless_simd::Level::Neon($simd)) if const { !$is_unoptimised } => {
                type $target = fearless_simd::Neon;
                $vectors
            }
            _ => $scalars,
        }
    };
}
pub(crate) use with_target;

#[cfg(target_arch = "aarch64")]
impl Target for fearless_simd::Neon {
    #[inline(always)]
    fn detected() -> Self {
        // SAFETY: see the trait.
        unsafe { Self::assume_supported() }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;
    use fearless_simd::{Avx2, Avx512, SimdInto, f64x8};

    use super::{LANES, Target};

    impl Target for Avx512 {
        #[inline(always)]
        fn detected() -> Self {
            // SAFETY: see the trait.
            unsafe { Self::assume_supported() }
        }

        #[inline(always)]
        fn scale(x: f64x8<Self>, n: f64x8<Self>) -> Option<f64x8<Self>> {
            // SAFETY: the vector's token proves that the machine has this instruction.
            Some(unsafe { _mm512_scalef_pd(x.into(), n.into()) }.simd_into(x.simd))
        }

        #[inline(always)]
        unsafe fn load_words(from: *const u8, count: usize) -> [u32; LANES] {
            cast(_mm512_maskz_loadu_epi32(((1u32 << count) - 1) as u16, from.cast()))
        }

        #[inline(always)]
        unsafe fn store_words(words: [u32; LANES], to: *mut u8, count: usize) {
            _mm512_mask_storeu_epi32(to.cast(), ((1u32 << count) - 1) as u16, cast(words));
        }
    }

    impl Target for Avx2 {
        #[inline(always)]
        fn detected() -> Self {
            // SAFETY: see the trait.
            unsafe { Self::assume_supported() }
        }

        #[inline(always)]
        unsafe fn load_words(from: *const u8, count: usize) -> [u32; LANES] {
            let ([low, high], from) = (masks(count), from.cast::<i32>());
            cast([
                _mm256_maskload_epi32(from, low),
                _mm256_maskload_epi32(from.wrapping_add(8), high),
            ])
        }

        /// Uses a few plain stores, because masked stores take tens of cycles on AMD cores without
        /// AVX-512.
        #[inline(always)]
        unsafe fn store_words(words: [u32; LANES], to: *mut u8, count: usize) {
            let [low, high] = cast::<_, [__m256i; 2]>(words);
            let (mut rest, mut to) = (low, to);
            if count >= 8 {
                _mm256_storeu_si256(to.cast(), low);
                (rest, to) = (high, to.add(32));
            }
            if count == LANES {
                return _mm256_storeu_si256(to.cast(), rest);
            }
            let mut four = _mm256_castsi256_si128(rest);
            if count & 4 != 0 {
                _mm_storeu_si128(to.cast(), four);
                (four, to) = (_mm256_extracti128_si256::<1>(rest), to.add(16));
            }
            if count & 2 != 0 {
                _mm_storeu_si64(to, four);
                (four, to) = (_mm_srli_si128::<8>(four), to.add(8));
            }
            if count & 1 != 0 {
                _mm_storeu_si32(to, four);
            }
        }
    }

    #[inline(always)]
    unsafe fn masks(count: usize) -> [__m256i; 2] {
        let (count, lanes) = (count as i32, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        [
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lanes),
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count - 8), lanes),
        ]
    }
}

/// Loads a 64-byte vector of 32-bit numbers, or just its first `active_lanes`.
#[inline(always)]
pub(super) unsafe fn load_vector<S: Target, V: SimdBase<S, ByteVector = u8x64<S>>>(
    from: *const u8,
    active_lanes: Option<usize>,
) -> V {
    match active_lanes {
        None => load(S::detected(), from),
        Some(count) => load(S::detected(), S::load_words(from, count).as_ptr().cast()),
    }
}

#[inline(always)]
pub(super) unsafe fn store_vector<S: Target, V: SimdBase<S, ByteVector = u8x64<S>>>(
    vector: V,
    to: *mut u8,
    active_lanes: Option<usize>,
) {
    match active_lanes {
        None => store(vector, to),
        Some(count) => S::store_words(bytemuck::cast(vector.to_bytes().to_array()), to, count),
    }
}

/// Loads two 64-byte vectors of 64-bit numbers, or just their first `active_lanes`.
#[inline(always)]
pub(super) unsafe fn load_pair<S: Target, V: SimdBase<S, ByteVector = u8x64<S>>>(
    from: *const u8,
    active_lanes: Option<usize>,
) -> Pair<V> {
    let [low, high] = words_in_halves(active_lanes);
    Pair(load_vector(from, low), load_vector(from.wrapping_add(64), high))
}

#[inline(always)]
pub(super) unsafe fn store_pair<S: Target, V: SimdBase<S, ByteVector = u8x64<S>>>(
    pair: Pair<V>,
    to: *mut u8,
    active_lanes: Option<usize>,
) {
    let [low, high] = words_in_halves(active_lanes);
    store_vector(pair.0, to, low);
    store_vector(pair.1, to.wrapping_add(64), high);
}

#[inline(always)]
fn words_in_halves(active_lanes: Option<usize>) -> [Option<usize>; 2] {
    match active_lanes {
        None => [None; 2],
        Some(lanes) => [Some(LANES.min(2 * lanes)), Some((2 * lanes).saturating_sub(LANES))],
    }
}
