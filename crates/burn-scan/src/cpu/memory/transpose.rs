//! Transposition in registers, which turns rows of a tensor into lanes of a tile and back.

use fearless_simd::{Level, dispatch, prelude::*, u32x4, u64x2};

use super::{
    Copier, Site,
    matrix::{CopyKernel, overlapping_blocks},
};
use crate::cpu::simd::{load, prefetch, store};

/// Works in the largest squares that fit. Both matrices have dense rows of 4- or 8-byte numbers.
pub(super) fn kernel(copier: &Copier) -> CopyKernel {
    let (size, side) = (copier.from.format.size(), copier.rows.min(copier.columns));
    #[cfg(target_arch = "x86_64")]
    {
        use fearless_simd::{u32x8, u32x16, u64x4, u64x8};

        use crate::{cpu::simd::Target, tuning::SimdLevel};
        unsafe fn squares<S: Target, V: Shuffles<S>, const N: usize>(
            copier: &Copier,
            source: Site,
            target: Site,
        ) {
            S::detected().vectorize(
                #[inline(always)]
                move || in_squares::<S, V, N>(S::detected(), copier, source, target),
            );
        }
        match (copier.isa.level(), size, side) {
            (SimdLevel::Avx512, 4, 16..) => return squares::<fearless_simd::Avx512, u32x16<_>, 16>,
            (SimdLevel::Avx512, 8, 8..) => return squares::<fearless_simd::Avx512, u64x8<_>, 8>,
            (SimdLevel::Avx512 | SimdLevel::Avx2, 4, 8..) => {
                return squares::<fearless_simd::Avx2, u32x8<_>, 8>;
            }
            (SimdLevel::Avx512 | SimdLevel::Avx2, 8, 4..) => {
                return squares::<fearless_simd::Avx2, u64x4<_>, 4>;
            }
            _ => {}
        }
    }
    match (size, side) {
        (4, 4..) => baseline_squares::<4>,
        (8, 2..) => baseline_squares::<2>,
        (4, _) => one_by_one::<u32>,
        _ => one_by_one::<u64>,
    }
}

unsafe fn baseline_squares<const N: usize>(copier: &Copier, source: Site, target: Site) {
    dispatch!(Level::baseline(), simd => match N {
        4 => in_squares::<_, u32x4<_>, 4>(simd, copier, source, target),
        _ => in_squares::<_, u64x2<_>, 2>(simd, copier, source, target),
    });
}

#[inline(always)]
unsafe fn in_squares<S: Simd, V: Shuffles<S>, const N: usize>(
    simd: S,
    copier: &Copier,
    source: Site,
    target: Site,
) {
    let Copier { from, to, rows, columns, .. } = *copier;
    for row in overlapping_blocks(rows, N) {
        for column in overlapping_blocks(columns, N) {
            let read = Site { origin: from.at(source, row, column), ..source };
            let write = Site { origin: to.at(target, column, row), ..target };
            let mut square = [load::<S, V>(simd, read.origin); N];
            for_rows::<N>(
                read,
                from.row,
                #[inline(always)]
                |i, at| square[i] = load(simd, at),
            );
            let square = transposed(square);
            for_rows::<N>(
                write,
                to.row,
                #[inline(always)]
                |i, at| store(square[i], at),
            );
        }
    }
}

/// Visits the rows of one square, and fetches those of the square that lies ahead.
#[inline(always)]
fn for_rows<const N: usize>(square: Site, stride: isize, mut visit: impl FnMut(usize, *mut u8)) {
    let mut at = square.origin;
    if square.ahead == 0 {
        for i in 0..N {
            visit(i, at);
            at = opaque(at.wrapping_offset(stride));
        }
    } else {
        for i in 0..N {
            visit(i, at);
            prefetch(at.wrapping_offset(square.ahead));
            at = opaque(at.wrapping_offset(stride));
        }
    }
}

/// Hides how a pointer came about. The optimiser would keep one for every row, and spill them all.
#[inline(always)]
fn opaque(pointer: *mut u8) -> *mut u8 {
    #[cfg(target_arch = "x86_64")]
    let pointer = pointer.map_addr(|mut address| {
        // SAFETY: there is no instruction.
        unsafe { std::arch::asm!("/* {} */", inout(reg) address, options(pure, nomem, nostack, preserves_flags)) };
        address
    });
    pointer
}

/// First transposes each 128-bit block among a few vectors, then the blocks among the vectors.
/// Shuffles that stay within blocks are the cheaper kind.
#[inline(always)]
fn transposed<S: Simd, V: Shuffles<S>, const N: usize>(mut square: [V; N]) -> [V; N] {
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

trait Shuffles<S: Simd>: SimdBase<S> {
    /// Interleaves the low halves of each pair of 128-bit blocks, and the high halves.
    #[inline(always)]
    fn zip_in_blocks(self, other: Self) -> (Self, Self) {
        self.interleave(other)
    }

    /// The even 128-bit blocks of both, and the odd ones.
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

unsafe fn one_by_one<T>(copier: &Copier, source: Site, target: Site) {
    let Copier { from, to, rows, columns, .. } = *copier;
    let swap = |row, column| {
        to.at(target, column, row)
            .cast::<T>()
            .write(from.at(source, row, column).cast::<T>().read())
    };
    if rows < columns {
        (0..rows).for_each(|row| (0..columns).for_each(|column| swap(row, column)));
    } else {
        (0..columns).for_each(|column| (0..rows).for_each(|row| swap(row, column)));
    }
}
