//! The two traits that users write, and the number types that give one definition several meanings.
//!
//! An update rule is needed in many forms: as a SIMD kernel, as a derivative, and as source code
//! for a GPU. So that it is written only once, an [`Operator`] or a [`Recurrence`] is generic over
//! [`Real`], and each form comes from running it on a different number type. For the step
//! `a * h + b`:
//!
//! | Number type | Module | Running the step gives |
//! |---|---|---|
//! | `f64`, or a SIMD vector | `simd` | The next state. |
//! | A dual number | [`dual`] | The next state and one derivative, such as `a` for `h`. |
//! | An interval | `interval` | Bounds on the exact result, which no rounding can escape. |
//! | A symbol | [`tape`] | A tape that records `t = a * h`, then `t + b`. |
//!
//! A tape is plain data. `replay` runs it on any of these types, and `reverse` differentiates it.
//! `laws` and `spot_check` test that an operator's elements may be regrouped.

pub mod dual;
mod interval;
mod laws;
mod literal;
mod real;
mod recurrence;
mod replay;
mod reverse;
mod slope;
mod spot_check;
pub mod tape;
mod tapes;

pub use laws::{Law, LawViolation, check_laws};
pub(crate) use literal::literal_ops;
pub use real::Real;
pub use recurrence::Recurrence;
pub use reverse::Linearised;
pub use slope::Slope;
pub(crate) use slope::dot;
pub(crate) use spot_check::spot_check;
pub use tapes::{Regrouping, Tapes};

/// The most numbers that one step can take in.
pub const MOST_INPUTS: usize = 32;

/// The most numbers that a state can hold, and the most that one step can put out.
pub const MOST_STATES: usize = 16;

/// The error message for the limit that these sizes exceed, if they exceed one.
const fn broken_limit(inputs: usize, states: usize, outputs: usize) -> Option<&'static str> {
    match (inputs, states, outputs) {
        (1..=MOST_INPUTS, 1..=MOST_STATES, 1..=MOST_STATES) => None,
        (1..=MOST_INPUTS, 1..=MOST_STATES, _) => Some("a step must have from 1 to 16 outputs"),
        (1..=MOST_INPUTS, _, _) => Some("a state must have from 1 to 16 numbers"),
        _ => Some("a step must have from 1 to 32 inputs"),
    }
}

/// An associative update rule, written once over [`Real`] and run by every engine.
///
/// An operator is a [`Recurrence`] whose elements can also be combined, so that engines may cut one
/// long lane into many. An element has `E` numbers, up to 32. The state has `S` and the output `O`,
/// up to 16 each. Pass the operator to `burn_scan::scan` or `burn_scan::reduce`; its gradient is
/// derived from [`step`](Self::step) and [`output`](Self::output). Test it with [`check_laws`].
///
/// The `impl` block needs the [`operator`](macro@crate::operator) attribute, and so does any
/// helper function that it calls.
///
/// ```
/// # use burn_scan_core as burn_scan;
/// use burn_scan::{Operator, Real, check_laws, operator};
///
/// /// The Euclidean length of everything so far.
/// struct Norm;
///
/// #[operator]
/// impl Operator<1> for Norm {
///     fn identity(&self) -> [f64; 1] {
///         [0.0]
///     }
///
///     fn combine<N: Real>(&self, [p]: [N; 1], [q]: [N; 1]) -> [N; 1] {
///         [(p * p + q * q).sqrt()]
///     }
/// }
///
/// assert_eq!(check_laws(&Norm, &[[3.0], [4.0], [12.0]]), Ok(()));
/// ```
pub trait Operator<const E: usize, const S: usize = E, const O: usize = S>:
    Send + Sync + 'static
{
    /// Whether the operator's crate is a debug build. It has no default, so that forgetting the
    /// attribute is a compile error and not a slow kernel.
    #[doc(hidden)]
    const SET_BY_THE_OPERATOR_ATTRIBUTE: bool;

    /// The error message if a size exceeds its limit. The attribute reports it, so that the error
    /// points at the user's `impl`.
    #[doc(hidden)]
    const BROKEN_LIMIT: Option<&'static str> = broken_limit(E, S, O);

    /// Whether the order of elements leaves the final state unchanged. Speeds up reductions.
    const COMMUTATIVE: bool = false;

    /// The element that changes nothing.
    fn identity(&self) -> [f64; E];

    /// The one element that acts as `earlier` followed by `later`. Must be associative.
    fn combine<N: Real>(&self, earlier: [N; E], later: [N; E]) -> [N; E];

    /// The state before the first element and at each reset. Required unless states are elements.
    #[inline(always)]
    fn start(&self) -> [f64; S] {
        const { assert!(S == E, "define `start` when a state is not an element") };
        leading(self.identity())
    }

    /// The state after one more element. Required unless states are elements.
    #[inline(always)]
    fn step<N: Real>(&self, state: [N; S], element: [N; E]) -> [N; S] {
        const { assert!(S == E, "define `step` when a state is not an element") };
        leading(self.combine(leading(state), element))
    }

    /// The output that a state gives. By default it is the state's first `O` numbers.
    #[inline(always)]
    fn output<N: Real>(&self, state: [N; S]) -> [N; O] {
        const { assert!(O <= S, "define `output` when it is longer than the state") };
        leading(state)
    }
}

#[inline(always)]
fn leading<T: Copy, const FROM: usize, const TO: usize>(numbers: [T; FROM]) -> [T; TO] {
    each!(|i| numbers[i])
}

/// Builds an array like `array::from_fn`, but always inlined and unrolled, as kernels need.
macro_rules! each {
    (|$index:pat_param| $value:expr) => {
        $crate::operator::unrolled(
            #[inline(always)]
            |$index| $value,
        )
    };
}
pub(crate) use each;

/// Builds an array from `value(0)` to `value(K - 1)`, where `K` is at most [`MOST_INPUTS`].
///
/// The loop is unrolled by hand because the optimiser does not unroll a loop with a large body. It
/// could then neither keep the array in registers nor fold away derivatives that are known to be
/// zero.
#[inline(always)]
pub(crate) fn unrolled<T: Copy, const K: usize>(mut value: impl FnMut(usize) -> T) -> [T; K] {
    let mut values = [value(0); K];
    macro_rules! indices {
        () => {};
        ($index:literal $($later:literal)*) => {
            if const { K > $index } {
                values[$index] = value($index);
                indices!($($later)*);
            }
        };
    }
    indices!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    values
}

/// Implements binary `std::ops` traits from one expression each.
macro_rules! binary_ops {
    ($generics:tt $type:ty { $($name:ident::$method:ident($p:pat, $q:pat) => $value:expr,)* }) => {
        $($crate::operator::binary_ops!(@one $generics $type, $name, $method, $p, $q, $value);)*
    };
    (@one [$($generics:tt)*] $type:ty, $name:ident, $method:ident, $p:pat, $q:pat, $value:expr) => {
        impl<$($generics)*> std::ops::$name for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let ($p, $q) = (self, other);
                $value
            }
        }
    };
}
pub(crate) use binary_ops;

/// Implements a unary `std::ops` trait from one expression.
macro_rules! unary_op {
    ([$($generics:tt)*] $type:ty { $name:ident::$method:ident($p:pat) => $value:expr }) => {
        impl<$($generics)*> std::ops::$name for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self) -> Self {
                let $p = self;
                $value
            }
        }
    };
}
pub(crate) use unary_op;
