//! Which packs an operator's kernels compute in, and which of those kernels are compiled at all.

use std::marker::PhantomData;

use fearless_simd::{f64x8, i64x8, u64x8};

use super::{Pack, Pair, Target, integer::WrappingInt, single::F32Pack};

/// The number types that one program is compiled for.
pub(crate) trait Domain: Send + Sync + 'static {
    const FLOAT: bool;
    const HAS_GRADIENT: bool = Self::FLOAT;
    /// Whether each kernel is compiled a second time, with fewer branches, for plain blocks. See
    /// `Block::plain`.
    const HAS_PLAIN_KERNELS: bool = true;
    /// Whether the program is a user's, whose gradient comes from its tape and not from a kernel.
    const IS_CUSTOM: bool = false;

    type Scalar: Pack;
    type Vector<S: Target>: Pack;
    /// The pack that forward and summarising passes use on plain blocks, whose elements have 32
    /// bits.
    type PlainForward<S: Target>: Pack;
}

/// The domain `D` with no backward kernels, for operators that are never differentiated.
pub(crate) struct ForwardOnly<D>(PhantomData<D>);

/// The domain `D` with no plain kernels, for operators that read positions. Positions have 64 bits,
/// so their blocks are never plain.
pub(crate) struct Indexed<D>(PhantomData<D>);

macro_rules! domains {
    ($($(#[$doc:meta])* $name:ident: $float:literal, $scalar:ty, $vector:ty, $plain:ty;)*) => {$(
        $(#[$doc])*
        pub(crate) struct $name;

        domains!(@one $name { } $float, $scalar, $vector, $plain);
        domains!(@one ForwardOnly<$name> { HAS_GRADIENT } $float, $scalar, $vector, $plain);
        domains!(@one Indexed<$name> { HAS_PLAIN_KERNELS } $float, $scalar, $vector, $vector);
    )*};
    (@one $domain:ty { $($lacking:ident)? } $float:literal, $scalar:ty, $vector:ty, $plain:ty) => {
        impl Domain for $domain {
            const FLOAT: bool = $float;
            $(const $lacking: bool = false;)?
            type Scalar = $scalar;
            type Vector<S: Target> = $vector;
            type PlainForward<S: Target> = $plain;
        }
    };
}

domains! {
    /// Accumulators are `f64`, whatever the array holds.
    Floats: true, f64, Pair<f64x8<S>>, Pair<f64x8<S>>;
    /// The domain of operators that only select and count. They lose nothing by computing in `f32`
    /// when their elements are `f32`.
    ExactInF32: true, f64, Pair<f64x8<S>>, F32Pack<S>;
    /// Accumulators are wrapping `i64`.
    Signed: false, WrappingInt<i64>, Pair<i64x8<S>>, Pair<i64x8<S>>;
    /// Accumulators are wrapping `u64`. Only comparisons tell them from signed ones.
    Unsigned: false, WrappingInt<u64>, Pair<u64x8<S>>, Pair<u64x8<S>>;
}

/// The domain of operators and recurrences whose kernels are compiled in a user's crate.
pub(crate) struct Custom;

impl Domain for Custom {
    const FLOAT: bool = true;
    const HAS_GRADIENT: bool = false;
    const IS_CUSTOM: bool = true;
    type Scalar = f64;
    type Vector<S: Target> = Pair<f64x8<S>>;
    type PlainForward<S: Target> = Pair<f64x8<S>>;
}
