//! Lets generic code write `x * 2.0` and `2.0 * x`.
//!
//! The first form needs only a supertrait. The second needs the bound `f64: Mul<N>`, which a user
//! would have to repeat on every function, because Rust implies only a trait's bounds on `Self`.
//! Bounds on an associated type of a supertrait are implied too, so [`Literals`] has one that is
//! always `f64`.

use std::{
    convert::Infallible,
    marker::PhantomData,
    ops::{Add, Div, Mul, Sub},
};

/// Arithmetic with `f64` on either side. Every type that has those operations has this trait.
pub trait Literals: From<f64> + Arithmetic<f64, Self> + NamesF64<F64: Beside<Self>> {}

impl<N> Literals for N
where
    N: From<f64> + Arithmetic<f64, N>,
    f64: Beside<N>,
{
}

/// The four operations, with `Right` on their right.
pub trait Arithmetic<Right, Result>:
    Add<Right, Output = Result>
    + Sub<Right, Output = Result>
    + Mul<Right, Output = Result>
    + Div<Right, Output = Result>
{
}

impl<Left, Right, Result> Arithmetic<Right, Result> for Left where
    Left: Add<Right, Output = Result>
        + Sub<Right, Output = Result>
        + Mul<Right, Output = Result>
        + Div<Right, Output = Result>
{
}

/// The operations that an `f64` supports with an `N` on its right.
pub trait Beside<N>: Arithmetic<N, N> + Arithmetic<Decoy<N>, N> {}

impl<Left: Arithmetic<N, N> + Arithmetic<Decoy<N>, N>, N> Beside<N> for Left {}

/// Gives every type an associated type, on which [`Literals`] can put a bound.
pub trait Names {
    type F64;
}

impl<N> Names for N {
    type F64 = f64;
}

/// Tells the compiler that the associated type of [`Names`] is `f64`.
pub trait NamesF64: Names<F64 = f64> {}

impl<N> NamesF64 for N {}

/// A second type that may be the right operand of an `f64`. If `N` were the only such type in
/// scope, the compiler would expect an `N` on the right of every `f64`, and refuse
/// `2.0 * self.rate`.
pub struct Decoy<N>(Infallible, PhantomData<N>);

macro_rules! decoy_ops {
    ($($name:ident::$method:ident),*) => {$(
        impl<N> $name<Decoy<N>> for f64 {
            type Output = N;

            fn $method(self, decoy: Decoy<N>) -> N {
                match decoy.0 {}
            }
        }
    )*};
}
decoy_ops!(Add::add, Sub::sub, Mul::mul, Div::div);

/// Implements [`Literals`] for a [`Real`](super::Real), through its constants.
macro_rules! literal_ops {
    ([$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> From<f64> for $type {
            #[inline(always)]
            fn from(value: f64) -> Self {
                $crate::Real::constant(value)
            }
        }
        $crate::operator::literal_ops!(@one [$($generics)*] $type, Add::add);
        $crate::operator::literal_ops!(@one [$($generics)*] $type, Sub::sub);
        $crate::operator::literal_ops!(@one [$($generics)*] $type, Mul::mul);
        $crate::operator::literal_ops!(@one [$($generics)*] $type, Div::div);
    };
    (@one [$($generics:tt)*] $type:ty, $name:ident::$method:ident) => {
        impl<$($generics)*> std::ops::$name<f64> for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, literal: f64) -> Self {
                std::ops::$name::$method(self, Self::from(literal))
            }
        }

        impl<$($generics)*> std::ops::$name<$type> for f64 {
            type Output = $type;

            #[inline(always)]
            fn $method(self, number: $type) -> $type {
                std::ops::$name::$method(<$type>::from(self), number)
            }
        }
    };
}
pub(crate) use literal_ops;
