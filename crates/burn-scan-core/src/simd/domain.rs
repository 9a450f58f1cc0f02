//! Which packs an operator's kernels compute in, and which of those kernels are compiled at all.

use std::marker::PhantomData;

use fearless_simd::{f64x8, i64x8, u64x8};

use super::{Pack, Pair, Target, integer::WrappingInt, single::F32Pack};

pub(crate) trait Domain: Send + Sync + 'static {
    const FLOAT: bool;
    const HAS_GRADIENT: bool = Self::FLOAT;
    /// Whether there are second copies of the kernels, with fewer branches, for 32-bit elements.
    const HAS_PLAIN_KERNELS: bool = true;
    /// Whether it is for a user's code, whose gradient comes from its tape and not from a kernel.
    const IS_CUSTOM: bool = false;

    type Scalar: Pack;
    type Vector<S: Target>: Pack;
    /// What the forward passes over 32-bit elements compute in.
    type PlainForward<S: Target>: Pack;
}

/// For operators that nothing differentiates.
pub(crate) struct ForwardOnly<D>(PhantomData<D>);

/// For operators that read positions, which always have 64 bits.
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
    /// For operators that pick and count, and so lose nothing by staying in their elements' `f32`.
    ExactInF32: true, f64, Pair<f64x8<S>>, F32Pack<S>;
    /// Accumulators are wrapping `i64`.
    Signed: false, WrappingInt<i64>, Pair<i64x8<S>>, Pair<i64x8<S>>;
    /// Accumulators are wrapping `u64`. Only comparisons tell them from signed ones.
    Unsigned: false, WrappingInt<u64>, Pair<u64x8<S>>, Pair<u64x8<S>>;
}

/// For operators and recurrences whose kernels are compiled in a user's crate.
pub(crate) struct Custom;

impl Domain for Custom {
    const FLOAT: bool = true;
    const HAS_GRADIENT: bool = false;
    const IS_CUSTOM: bool = true;
    type Scalar = f64;
    type Vector<S: Target> = Pair<f64x8<S>>;
    type PlainForward<S: Target> = Pair<f64x8<S>>;
}
