//! Copies that turn rows into columns: rows of a tensor into lanes of a tile, and back.

use fearless_simd::{Level, dispatch, prelude::*, u32x4, u64x2};

use super::{
    Copier, Location,
    matrix::{CopyKernel, overlapping_blocks},
    square::{Shuffles, transposed},
};
use crate::simd::{load, prefetch, store};

/// Chooses the kernel with the largest squares that fit the matrix. If the two formats differ,
/// there may be no such kernel.
pub(super) fn kernel(copier: &Copier) -> Option<CopyKernel> {
    let side = copier.rows.min(copier.columns);
    #[cfg(target_arch = "x86_64")]
    if let Some(kernel) = x86::kernel(copier, side) {
        return Some(kernel);
    }
    (copier.from.format == copier.to.format).then_some(match (copier.from.format.size(), side) {
        (4, 4..) => baseline_squares::<4>,
        (8, 2..) => baseline_squares::<2>,
        (4, _) => one_by_one::<u32>,
        _ => one_by_one::<u64>,
    })
}

/// How the rows of a square are converted as they are loaded and stored.
trait RowConversion {
    #[inline(always)]
    unsafe fn load<S: Simd, V: SimdBase<S>, const N: usize>(simd: S, from: *const u8) -> V {
        load(simd, from)
    }

    #[inline(always)]
    unsafe fn store<S: Simd, V: SimdBase<S>, const N: usize>(vector: V, to: *mut u8) {
        store(vector, to);
    }
}

struct Unchanged;

impl RowConversion for Unchanged {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::marker::PhantomData;

    use fearless_simd::{Avx2, Avx512, u32x8, u32x16, u64x4, u64x8};
    use half::{bf16, f16};

    use super::*;
    use crate::{
        SimdLevel,
        cpu::memory::{Format::*, read::ReadAs},
        simd::Target,
    };

    pub(super) fn kernel(copier: &Copier, side: usize) -> Option<CopyKernel> {
        let level = copier.isa.level();
        match (copier.from.format, copier.to.format) {
            (F16, F32) => of_words::<Widening<f16>>(level, side),
            (BF16, F32) => of_words::<Widening<bf16>>(level, side),
            (F32, F16) => of_words::<Narrowing<f16>>(level, side),
            (F32, BF16) => of_words::<Narrowing<bf16>>(level, side),
            (from, to) if from != to => None,
            (from, _) if from.size() == 4 => of_words::<Unchanged>(level, side),
            _ if level == SimdLevel::Avx512 && side >= 8 => {
                Some(squares::<Avx512, u64x8<_>, Unchanged, 8>)
            }
            _ if level >= SimdLevel::Avx2 && side >= 4 => {
                Some(squares::<Avx2, u64x4<_>, Unchanged, 4>)
            }
            _ => None,
        }
    }

    fn of_words<R: RowConversion>(level: SimdLevel, side: usize) -> Option<CopyKernel> {
        match (level, side) {
            (SimdLevel::Avx512, 16..) => Some(squares::<Avx512, u32x16<_>, R, 16>),
            (SimdLevel::Avx512 | SimdLevel::Avx2, 8..) => Some(squares::<Avx2, u32x8<_>, R, 8>),
            _ => None,
        }
    }

    unsafe fn squares<S: Target, V: Shuffles<S>, R: RowConversion, const N: usize>(
        copier: &Copier,
        source: Location,
        target: Location,
    ) {
        let simd = S::detected();
        simd.vectorize(
            #[inline(always)]
            move || in_squares::<S, V, R, N>(simd, copier, source, target),
        );
    }

    struct Widening<H>(PhantomData<H>);

    impl<H: ReadAs<f32>> RowConversion for Widening<H> {
        #[inline(always)]
        unsafe fn load<S: Simd, V: SimdBase<S>, const N: usize>(simd: S, from: *const u8) -> V {
            load(simd, H::read_vector::<S, N>(simd, from).as_ptr().cast())
        }
    }

    struct Narrowing<H>(PhantomData<H>);

    impl<H: Copy> RowConversion for Narrowing<H>
    where
        f32: ReadAs<H>,
    {
        #[inline(always)]
        unsafe fn store<S: Simd, V: SimdBase<S>, const N: usize>(vector: V, to: *mut u8) {
            let halves =
                f32::read_vector::<S, N>(vector.token(), vector.as_slice().as_ptr().cast());
            to.cast::<[H; N]>().write(halves);
        }
    }
}

unsafe fn baseline_squares<const N: usize>(copier: &Copier, source: Location, target: Location) {
    dispatch!(Level::baseline(), simd => match N {
        4 => in_squares::<_, u32x4<_>, Unchanged, 4>(simd, copier, source, target),
        _ => in_squares::<_, u64x2<_>, Unchanged, 2>(simd, copier, source, target),
    });
}

#[inline(always)]
unsafe fn in_squares<S: Simd, V: Shuffles<S>, R: RowConversion, const N: usize>(
    simd: S,
    copier: &Copier,
    source: Location,
    target: Location,
) {
    let Copier { from, to, rows, columns, .. } = *copier;
    for row in overlapping_blocks(rows, N) {
        for column in overlapping_blocks(columns, N) {
            let read = Location { origin: from.at(source, row, column), ..source };
            let write = Location { origin: to.at(target, column, row), ..target };
            let mut square = [R::load::<S, V, N>(simd, read.origin); N];
            for_rows::<N>(
                read,
                from.row,
                #[inline(always)]
                |i, at| square[i] = R::load::<S, V, N>(simd, at),
            );
            let square = transposed(square);
            for_rows::<N>(
                write,
                to.row,
                #[inline(always)]
                |i, at| R::store::<S, V, N>(square[i], at),
            );
        }
    }
}

/// Visits the rows of one square, and prefetches the matching rows of the next matrix.
#[inline(always)]
fn for_rows<const N: usize>(
    square: Location,
    stride: isize,
    mut visit: impl FnMut(usize, *mut u8),
) {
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

/// Hides from the optimiser how a pointer was computed. It would otherwise keep a separate pointer
/// for every row, and spill them all to the stack.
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

unsafe fn one_by_one<T>(copier: &Copier, source: Location, target: Location) {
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
