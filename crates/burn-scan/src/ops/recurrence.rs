//! First-order linear recurrences, real and complex.

use burn::tensor::Tensor;
use burn_scan_core::builtin;

use super::{
    check::Check,
    request::{LastState, erase, run_scan},
};
use crate::{Scan, backend::direct::ResultTensors, erased::Erased, tuple::rebuild};

/// The real and imaginary parts of a complex tensor.
pub(super) type Complex<const D: usize> = (Tensor<D>, Tensor<D>);

/// `h[t] = a[t] · h[t-1] + b[t]`, where the state `h` starts at 0.
///
/// The gates `a` broadcast against `b` along any axis, including the scanned one, and are never
/// expanded in memory. They may be f32 when `b` is half precision.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let device = Device::flex();
/// let a = Tensor::<1>::from_floats([0.5], &device);
/// let b = Tensor::<1>::from_floats([2.0, 2.0, 2.0], &device);
/// let h = burn_scan::linear_recurrence(a, b, 0);
/// assert_eq!(h.try_into_vec_as::<f32>().unwrap(), [2.0, 3.0, 3.5]);
/// ```
#[track_caller]
pub fn linear_recurrence<const D: usize>(
    a: Tensor<D>,
    b: Tensor<D>,
    along: impl Into<Scan>,
) -> Tensor<D> {
    rebuild(run("linear_recurrence", erase([a, b]), along.into(), LastState::Dropped))
}

/// Returns the result of [`linear_recurrence`] and its last state. Pass that state to
/// [`Scan::initial`] to continue the sequence in another call.
///
/// The state has size 1 on the axis, and is f32 when the values are half precision.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// use burn_scan::{Scan, linear_recurrence_with_state};
///
/// let a = Tensor::<1>::from_floats([0.5], &Device::flex());
/// let mut state = a.zeros_like();
/// for token in [2.0, 2.0, 2.0] {
///     let b = a.full_like(token);
///     (_, state) = linear_recurrence_with_state(a.clone(), b, Scan::along(0).initial(state));
/// }
/// assert_eq!(state.into_scalar::<f32>(), 3.5);
/// ```
#[track_caller]
pub fn linear_recurrence_with_state<const D: usize>(
    a: Tensor<D>,
    b: Tensor<D>,
    along: impl Into<Scan>,
) -> (Tensor<D>, Tensor<D>) {
    rebuild(run("linear_recurrence_with_state", erase([a, b]), along.into(), LastState::Returned))
}

/// [`linear_recurrence`] over complex numbers. `a`, `b`, the result and the initial state are each
/// a (real, imaginary) pair of tensors.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// let (zero, one) = (Tensor::<1>::zeros([4], &Device::flex()), Tensor::ones([4], &Device::flex()));
/// let (re, im) = burn_scan::complex_recurrence((zero.clone(), one.clone()), (one, zero), 0);
/// assert_eq!(re.try_into_vec_as::<f32>().unwrap(), [1.0, 1.0, 0.0, 0.0]);
/// assert_eq!(im.try_into_vec_as::<f32>().unwrap(), [0.0, 1.0, 1.0, 0.0]);
/// ```
#[track_caller]
pub fn complex_recurrence<const D: usize>(
    a: Complex<D>,
    b: Complex<D>,
    along: impl Into<Scan>,
) -> Complex<D> {
    rebuild(run(
        "complex_recurrence",
        erase([a.0, a.1, b.0, b.1]),
        along.into(),
        LastState::Dropped,
    ))
}

/// Returns the result of [`complex_recurrence`] and its last state.
/// [`linear_recurrence_with_state`] describes the state.
#[track_caller]
pub fn complex_recurrence_with_state<const D: usize>(
    a: Complex<D>,
    b: Complex<D>,
    along: impl Into<Scan>,
) -> (Complex<D>, Complex<D>) {
    let inputs = erase([a.0, a.1, b.0, b.1]);
    rebuild(run("complex_recurrence_with_state", inputs, along.into(), LastState::Returned))
}

#[track_caller]
fn run<const N: usize>(
    name: &'static str,
    inputs: [Erased; N],
    scan: Scan,
    state: LastState,
) -> ResultTensors {
    let program = if N == 2 { builtin::affine() } else { builtin::complex_affine() };
    run_scan(Check(name), program, inputs, scan, (N / 2, state))
}
