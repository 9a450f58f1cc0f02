//! Copies that keep rows as rows, changing the format if need be.

use burn::tensor::{bf16, f16};
use fearless_simd::{Simd, dispatch};

use super::{
    Copier, Format, Site,
    matrix::{CopyKernel, overlapping_blocks},
};
use crate::cpu::simd::{LANES, prefetch};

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

unsafe fn convert<A: ReadAs<B>, B: Copy>(copier: &Copier, source: Site, target: Site) {
    dispatch!(copier.isa.0, simd => rows_of::<_, A, B>(simd, copier, source, target));
}

#[inline(always)]
unsafe fn rows_of<S: Simd, A: ReadAs<B>, B: Copy>(
    simd: S,
    copier: &Copier,
    source: Site,
    target: Site,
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
                write.cast::<[B; LANES]>().write_unaligned(A::read_vector(simd, read));
            }
        } else {
            for column in 0..columns {
                to.at(target, row, column).cast::<B>().write(A::read(from.at(source, row, column)));
            }
        }
    }
}

/// A stored format that can be read as a `B`.
trait ReadAs<B: Copy>: Sized {
    unsafe fn read(from: *const u8) -> B;

    #[inline(always)]
    unsafe fn read_vector<S: Simd>(_simd: S, from: *const u8) -> [B; LANES] {
        read_each::<Self, B>(from)
    }
}

#[inline(always)]
unsafe fn read_each<A: ReadAs<B>, B: Copy>(from: *const u8) -> [B; LANES] {
    let mut vector = [A::read(from); LANES];
    for (lane, number) in vector.iter_mut().enumerate() {
        *number = A::read(from.wrapping_add(lane * size_of::<A>()));
    }
    vector
}

macro_rules! read_as {
    ($($from:ty => $($to:ty),+: |$x:ident| $value:expr;)*) => {$($(
        impl ReadAs<$to> for $from {
            #[inline(always)]
            unsafe fn read(from: *const u8) -> $to {
                let $x = from.cast::<$from>().read();
                $value
            }
        }
    )+)*};
}

read_as! {
    f16 => f64: |x| x.to_f32().into();
    bf16 => f32, f64: |x| f32::from_bits(u32::from(x.to_bits()) << 16) as _;
    f32 => bf16: |x| bf16::from_f32(x);
    f32 => f32, f64: |x| x as _;
    f64 => f16: |x| f16::from_f64(x);
    f64 => bf16: |x| bf16::from_f64(x);
    f64 => f32, f64, i32, i64: |x| x as _;
    i8 => i32: |x| x.into();
    i16 => i32: |x| x.into();
    i32 => i8, i16, i32, u8, u16: |x| x as _;
    i64 => i64, u32: |x| x as _;
    u8 => f32, i32: |x| x.into();
    u16 => i32: |x| x.into();
    u32 => f64, i64: |x| x.into();
}

/// [`Format::Position`] as a type, one byte long like the format.
struct Position(#[expect(dead_code, reason = "gives the type its size")] u8);

impl ReadAs<i64> for Position {
    #[inline(always)]
    unsafe fn read(from: *const u8) -> i64 {
        from.addr() as i64
    }
}

impl ReadAs<f64> for Position {
    #[inline(always)]
    unsafe fn read(from: *const u8) -> f64 {
        from.addr() as i64 as f64
    }
}

// `half` checks for F16C on every call, which keeps its conversions from vectorising.
impl ReadAs<f32> for f16 {
    #[inline(always)]
    unsafe fn read(from: *const u8) -> f32 {
        from.cast::<f16>().read().to_f32()
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn read_vector<S: Simd>(simd: S, from: *const u8) -> [f32; LANES] {
        use std::arch::x86_64::{__m128i, _mm256_cvtph_ps};
        if simd.level().as_avx2().is_none() {
            return read_each::<Self, f32>(from);
        }
        let [low, high] = from.cast::<[__m128i; 2]>().read_unaligned();
        bytemuck::cast([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])
    }
}

impl ReadAs<f16> for f32 {
    #[inline(always)]
    unsafe fn read(from: *const u8) -> f16 {
        f16::from_f32(from.cast::<f32>().read())
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn read_vector<S: Simd>(simd: S, from: *const u8) -> [f16; LANES] {
        use std::arch::x86_64::{__m256, _MM_FROUND_TO_NEAREST_INT as NEAREST, _mm256_cvtps_ph};
        if simd.level().as_avx2().is_none() {
            return read_each::<Self, f16>(from);
        }
        let [low, high] = from.cast::<[__m256; 2]>().read_unaligned();
        bytemuck::cast([_mm256_cvtps_ph::<NEAREST>(low), _mm256_cvtps_ph::<NEAREST>(high)])
    }
}
