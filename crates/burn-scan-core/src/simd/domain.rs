//! Which packs an operator's kernels compute in, and which of those kernels are compiled at all.

use std::marker::PhantomData;

use fearless_simd::{f64x8, i64x8, u64x8};

use super::{Pack, Pair, Target, integer::Whole, single::Singles};

pub(crate) trait Domain: Send + Sync + 'static {
    const FLOAT: bool;
    const HAS_GRADIENT: bool = Self::FLOAT;
    /// Whether there are second copies of the kernels, with no branches, for 32-bit elements.
    const HAS_PLAIN_KERNELS: bool = true;

    type Scalar: Pack;
    type Vector<S: Target>: Pack;
    /// What the forward passes over 32-bit elements compute in.
    type PlainForward<S: Target>: Pack;
}

macro_rules! domains {
    ($($(#[$doc:meta])* $name:ident: $float:literal, $scalar:ty, $vector:ty, $plain:ty;)*) => {$(
        $(#[$doc])*
        pub(crate) struct $name;

        impl Domain for $name {
            const FLOAT: bool = $float;
            type Scalar = $scalar;
            type Vector<S: Target> = $vector;
            type PlainForward<S: Target> = $plain;
        }
    )*};
}

domains! {
    /// Accumulators are `f64`, whatever the array holds.
    Floats: true, f64, Pair<f64x8<S>>, Pair<f64x8<S>>;
    /// For operators that pick and count, and so lose nothing by staying in their elements' `f32`.
    ExactInF32: true, f64, Pair<f64x8<S>>, Singles<S>;
    /// Accumulators are wrapping `i64`.
    Signed: false, Whole<i64>, Pair<i64x8<S>>, Pair<i64x8<S>>;
    /// Accumulators are wrapping `u64`. Only comparisons tell them from signed ones.
    Unsigned: false, Whole<u64>, Pair<u64x8<S>>, Pair<u64x8<S>>;
}

/// For operators that nothing differentiates.
pub(crate) struct ForwardOnly<D>(PhantomData<D>);

impl<D: Domain> Domain for ForwardOnly<D> {
    const FLOAT: bool = D::FLOAT;
    const HAS_GRADIENT: bool = false;
    type Scalar = D::Scalar;
    type Vector<S: Target> = D::Vector<S>;
    type PlainForward<S: Target> = D::PlainForward<S>;
}

/// For operators that read positions, which always have 64 bits.
pub(crate) struct Indexed<D>(PhantomData<D>);

impl<D: Domain> Domain for Indexed<D> {
    const FLOAT: bool = D::FLOAT;
    const HAS_PLAIN_KERNELS: bool = false;
    type Scalar = D::Scalar;
    type Vector<S: Target> = D::Vector<S>;
    type PlainForward<S: Target> = D::Vector<S>;
}
