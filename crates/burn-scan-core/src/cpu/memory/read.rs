//! Reads stored numbers as numbers of another type, singly or a vector at a time.

use fearless_simd::Simd;
use half::{bf16, f16};

pub(super) trait ReadAs<B: Copy>: Sized {
    unsafe fn read(from: *const u8) -> B;

    /// Reads `N` adjacent numbers. `N` must be a multiple of eight.
    #[inline(always)]
    unsafe fn read_vector<S: Simd, const N: usize>(_simd: S, from: *const u8) -> [B; N] {
        read_each::<Self, B, N>(from)
    }
}

#[inline(always)]
unsafe fn read_each<A: ReadAs<B>, B: Copy, const N: usize>(from: *const u8) -> [B; N] {
    let mut vector = [A::read(from); N];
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
    bf16 => f32, f64: |x| f32::from_bits(u32::from(x.to_bits()) << 16) as _;
    f32 => bf16: |x| nearest_bf16(x);
    f32 => f32, f64: |x| x as _;
    f64 => bf16: |x| nearest_bf16(x as f32);
    f64 => f32, f64, i32, i64: |x| x as _;
    i8 => i32: |x| x.into();
    i16 => i32: |x| x.into();
    i32 => i8, i16, i32, u8, u16: |x| x as _;
    i64 => i64, u32: |x| x as _;
    u8 => f32, i32: |x| x.into();
    u16 => i32: |x| x.into();
    u32 => f64, i64: |x| x.into();
}

/// Between `f16` and `f64` a number goes through `f32`, which has vector conversions to both.
macro_rules! through_f32 {
    ($($from:ty => $to:ty),*) => {$(
        impl ReadAs<$to> for $from {
            #[inline(always)]
            unsafe fn read(from: *const u8) -> $to {
                let single: f32 = Self::read(from);
                f32::read(std::ptr::from_ref(&single).cast())
            }

            #[inline(always)]
            unsafe fn read_vector<S: Simd, const N: usize>(simd: S, from: *const u8) -> [$to; N] {
                let singles: [f32; N] = Self::read_vector(simd, from);
                f32::read_vector(simd, singles.as_ptr().cast())
            }
        }
    )*};
}

through_f32!(f16 => f64, f64 => f16);

/// Rounds as `bf16::from_f32` does, but without the branches that keep that function from
/// vectorising.
#[inline(always)]
fn nearest_bf16(x: f32) -> bf16 {
    let bits = x.to_bits();
    let ties_to_even = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    bf16::from_bits((if x.is_nan() { bits | 0x40_0000 } else { ties_to_even } >> 16) as u16)
}

/// [`Format::Position`](super::Format::Position) as a type, one byte long like the format.
pub(super) struct Position(#[expect(dead_code, reason = "gives the type its size")] u8);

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

/// Implements an `f16` conversion with F16C instructions. The `half` crate checks for F16C on every
/// call, which keeps its own conversions from vectorising.
macro_rules! with_f16c {
    ($from:ty => $to:ty, $scalar:expr, $eight:expr) => {
        impl ReadAs<$to> for $from {
            #[inline(always)]
            unsafe fn read(from: *const u8) -> $to {
                $scalar(from.cast::<$from>().read())
            }

            #[cfg(target_arch = "x86_64")]
            #[inline(always)]
            unsafe fn read_vector<S: Simd, const N: usize>(simd: S, from: *const u8) -> [$to; N] {
                use std::arch::x86_64::*;
                if simd.level().as_avx2().is_none() {
                    return read_each::<Self, $to, N>(from);
                }
                let mut vector = [<$to>::default(); N];
                for (i, eight) in vector.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                    *eight = bytemuck::cast($eight(bytemuck::cast(
                        from.cast::<[$from; 8]>().add(i).read(),
                    )));
                }
                vector
            }
        }
    };
}

with_f16c!(f16 => f32, f16::to_f32, _mm256_cvtph_ps);
with_f16c!(f32 => f16, f16::from_f32, _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>);
