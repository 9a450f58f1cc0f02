//! Copies that keep rows as rows, changing the format if need be.

use fearless_simd::{Simd, dispatch};
use half::{bf16, f16};

use super::{
    Copier, Format, Location,
    matrix::{CopyKernel, overlapping_blocks},
    read::{Position, ReadAs},
};
use crate::simd::{LANES, prefetch};

pub(super) fn kernel(from: Format, to: Format) -> CopyKernel {
    macro_rules! routes {
        ($($source:ident $from:ty => $($target:ident $to:ty),+;)*) => {
            match (from, to) {
                $($((Format::$source, Format::$target) => convert::<$from, $to>,)+)*
                _ => unreachable!("no tile converts {from:?} to {to:?}"),
            }
        };
    }
    routes! {
        F16 f16 => F32 f32, F64 f64;
        BF16 bf16 => F32 f32, F64 f64;
        F32 f32 => F16 f16, BF16 bf16, F32 f32, F64 f64;
        F64 f64 => F16 f16, BF16 bf16, F32 f32, F64 f64, I32 i32, I64 i64;
        I8 i8 => I32 i32;
        I16 i16 => I32 i32;
        I32 i32 => I8 i8, I16 i16, I32 i32, U8 u8, U16 u16;
        I64 i64 => I64 i64, U32 u32;
        U8 u8 => F32 f32, I32 i32;
        U16 u16 => I32 i32;
        U32 u32 => F64 f64, I64 i64;
        Position Position => F64 f64, I64 i64;
    }
}

unsafe fn convert<A: ReadAs<B>, B: Copy>(copier: &Copier, source: Location, target: Location) {
    dispatch!(copier.isa.0, simd => rows_of::<_, A, B>(simd, copier, source, target));
}

#[inline(always)]
unsafe fn rows_of<S: Simd, A: ReadAs<B>, B: Copy>(
    simd: S,
    copier: &Copier,
    source: Location,
    target: Location,
) {
    let Copier { from, to, rows, columns, .. } = *copier;
    let vectors = columns >= LANES && to.has_dense_rows();
    for row in 0..rows {
        let (read, write) = (from.at(source, row, 0), to.at(target, row, 0));
        if vectors && from.column == 0 {
            let repeated = [A::read(read); LANES];
            for column in overlapping_blocks(columns, LANES) {
                write.cast::<B>().add(column).cast::<[B; LANES]>().write_unaligned(repeated);
            }
        } else if vectors && from.has_dense_rows() {
            for column in overlapping_blocks(columns, LANES) {
                let read = read.wrapping_add(column * size_of::<A>());
                let write = write.add(column * size_of::<B>());
                prefetch(read.wrapping_offset(source.ahead));
                prefetch(write.wrapping_offset(target.ahead));
                write.cast::<[B; LANES]>().write_unaligned(A::read_vector::<S, LANES>(simd, read));
            }
        } else {
            for column in 0..columns {
                to.at(target, row, column).cast::<B>().write(A::read(from.at(source, row, column)));
            }
        }
    }
}
