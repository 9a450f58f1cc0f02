//! Transposes a square of vectors in registers.

use fearless_simd::{prelude::*, u32x4, u64x2};

/// Transposes `N` vectors of `N` numbers. It first transposes the small squares within 128-bit
/// blocks, and then moves whole blocks between vectors. This makes the most of shuffles that stay
/// within a block, which are the cheaper kind.
#[inline(always)]
pub(super) fn transposed<S: Simd, V: Shuffles<S>, const N: usize>(mut square: [V; N]) -> [V; N] {
    let block = 16 / size_of::<V::Element>();
    for _ in 0..block.ilog2() {
        let old = square;
        for pair in 0..N / 2 {
            let (first, i) = (pair / (block / 2) * block, pair % (block / 2));
            (square[first + 2 * i], square[first + 2 * i + 1]) =
                old[first + i].zip_in_blocks(old[first + i + block / 2]);
        }
    }
    for _ in 0..(N / block).ilog2() {
        let old = square;
        for pair in 0..N / 2 {
            let first = pair / block * 2 * block + pair % block;
            (square[pair], square[pair + N / 2]) = old[first].unzip_blocks(old[first + block]);
        }
    }
    square
}

pub(super) trait Shuffles<S: Simd>: SimdBase<S> {
    /// Interleaves two vectors within each 128-bit block. The first result comes from the blocks'
    /// low halves, and the second from their high halves.
    #[inline(always)]
    fn zip_in_blocks(self, other: Self) -> (Self, Self) {
        self.interleave(other)
    }

    /// Returns the even-numbered 128-bit blocks of both vectors, and then the odd-numbered ones.
    #[inline(always)]
    fn unzip_blocks(self, other: Self) -> (Self, Self) {
        (self, other)
    }
}

impl<S: Simd> Shuffles<S> for u32x4<S> {}
impl<S: Simd> Shuffles<S> for u64x2<S> {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::{Avx2, Avx512, SimdInto, u32x8, u32x16, u64x4, u64x8};

    macro_rules! shuffles {
        ($($vector:ident<$simd:ty>: $zip:tt $unzip:tt;)*) => {$(
            impl super::Shuffles<$simd> for $vector<$simd> {
                shuffles!(zip_in_blocks $zip);
                shuffles!(unzip_blocks $unzip);
            }
        )*};
        ($name:ident [$first:expr, $second:expr]) => {
            #[inline(always)]
            fn $name(self, other: Self) -> (Self, Self) {
                let (simd, p, q) = (self.simd, self.into(), other.into());
                // SAFETY: the vector's token proves that the machine has these instructions.
                unsafe { ($first(p, q).simd_into(simd), $second(p, q).simd_into(simd)) }
            }
        };
    }

    shuffles! {
        u32x16<Avx512>: [_mm512_unpacklo_epi32, _mm512_unpackhi_epi32]
            [_mm512_shuffle_i32x4::<0x88>, _mm512_shuffle_i32x4::<0xdd>];
        u64x8<Avx512>: [_mm512_unpacklo_epi64, _mm512_unpackhi_epi64]
            [_mm512_shuffle_i32x4::<0x88>, _mm512_shuffle_i32x4::<0xdd>];
        u32x8<Avx2>: [_mm256_unpacklo_epi32, _mm256_unpackhi_epi32]
            [_mm256_permute2x128_si256::<0x20>, _mm256_permute2x128_si256::<0x31>];
        u64x4<Avx2>: [_mm256_unpacklo_epi64, _mm256_unpackhi_epi64]
            [_mm256_permute2x128_si256::<0x20>, _mm256_permute2x128_si256::<0x31>];
    }
}
