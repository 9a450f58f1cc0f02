//! The trait for a step that is never regrouped.

use super::{Real, broken_limit};

/// Any update rule, written once over [`Real`] and run in order by every engine.
///
/// A step takes `I` inputs, up to 32. The state has `S` numbers and the output `O`, up to 16 each.
/// Pass the recurrence to `burn_scan::recur`; its gradient is derived from [`step`](Self::step).
/// There are no laws to keep, because the steps of a lane are never regrouped. For the same reason
/// one lane runs on one thread, where an [`Operator`](super::Operator) could use many.
///
/// The `impl` block needs the [`operator`](macro@crate::operator) attribute, and so does any
/// helper function that it calls.
///
/// ```
/// # use burn_scan_core as burn_scan;
/// use burn_scan::{Real, Recurrence, operator};
///
/// /// A leaky integrator that spikes above 1, and then loses 1.
/// struct Neuron;
///
/// #[operator]
/// impl Recurrence<2, 1, 1> for Neuron {
///     fn start(&self) -> [f64; 1] {
///         [0.0]
///     }
///
///     fn step<N: Real>(&self, [m]: [N; 1], [leak, current]: [N; 2]) -> ([N; 1], [N; 1]) {
///         let m = leak * m + current - spike(m);
///         ([m], [spike(m)])
///     }
/// }
///
/// /// A step, with the gradient of a smooth one.
/// #[operator]
/// fn spike<N: Real>(m: N) -> N {
///     N::select(m.greater(1.0), 1.0, 0.0).with_gradient_of((4.0 * (m - 1.0)).sigmoid())
/// }
///
/// assert_eq!(Neuron.step([0.75], [0.5, 0.75]), ([1.125], [1.0]));
/// ```
///
/// Sizes beyond a limit do not compile:
///
/// ```compile_fail,E0080
/// # use burn_scan_core::{Real, Recurrence, operator};
/// # struct Wide;
/// #[operator]
/// impl Recurrence<33, 1, 1> for Wide {
/// #   fn start(&self) -> [f64; 1] { [0.0] }
/// #   fn step<N: Real>(&self, state: [N; 1], _: [N; 33]) -> ([N; 1], [N; 1]) { (state, state) }
///     // …
/// }
/// ```
pub trait Recurrence<const I: usize, const S: usize, const O: usize>:
    Send + Sync + 'static
{
    /// Whether the recurrence's crate is a debug build. It has no default, so that forgetting the
    /// attribute is a compile error.
    #[doc(hidden)]
    const SET_BY_THE_OPERATOR_ATTRIBUTE: bool;

    /// The error message if a size exceeds its limit, for the attribute to report.
    #[doc(hidden)]
    const BROKEN_LIMIT: Option<&'static str> = broken_limit(I, S, O);

    /// The state before the first step and at each reset.
    fn start(&self) -> [f64; S];

    /// The next state, and this step's output.
    fn step<N: Real>(&self, state: [N; S], input: [N; I]) -> ([N; S], [N; O]);
}
