//! Scans and reductions with a user's operator.

use burn::tensor::Tensor;
use burn_scan_core::Program;

use super::{
    check::Check,
    request::{Request, State, erase, run_scan},
};
use crate::{Operator, Scan, tuple::rebuild};

/// Scans with your own [`Operator`], in the same fused kernels as the built-in ops.
///
/// `inputs` has a tensor for each number of an element, and they broadcast together. The result
/// has a tensor for each number of an output, in the dtype of the last input. [`Scan::initial`]
/// takes an array with a tensor for each number of the state.
///
/// ```
/// use burn::tensor::{Device, Tensor};
/// use burn_scan::{Operator, Real, operator, scan};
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
/// let x = Tensor::<1>::from_floats([3.0, 4.0, 12.0], &Device::flex());
/// let [y] = scan(Norm, [x], 0);
/// assert_eq!(y.try_into_vec_as::<f32>().unwrap(), [3.0, 5.0, 13.0]);
/// ```
#[track_caller]
pub fn scan<const D: usize, const E: usize, const S: usize, const O: usize>(
    operator: impl Operator<E, S, O>,
    inputs: [Tensor<D>; E],
    along: impl Into<Scan>,
) -> [Tensor<D>; O] {
    let program = Program::new(operator);
    rebuild(run_scan(Check("scan"), program, erase(inputs), along.into(), (S, State::Dropped)))
}

/// [`scan`], and its last state: the next chunk's [`Scan::initial`].
#[track_caller]
pub fn scan_with_state<const D: usize, const E: usize, const S: usize, const O: usize>(
    operator: impl Operator<E, S, O>,
    inputs: [Tensor<D>; E],
    along: impl Into<Scan>,
) -> ([Tensor<D>; O], [Tensor<D>; S]) {
    let program = Program::new(operator);
    let check = Check("scan_with_state");
    rebuild(run_scan(check, program, erase(inputs), along.into(), (S, State::Returned)))
}

/// The last output of [`scan`], with size 1 on the axis. The others are never computed.
///
/// It takes every option but [`Scan::exclusive`].
#[track_caller]
pub fn reduce<const D: usize, const E: usize, const S: usize, const O: usize>(
    operator: impl Operator<E, S, O>,
    inputs: [Tensor<D>; E],
    along: impl Into<Scan>,
) -> [Tensor<D>; O] {
    let (check, program) = (Check("reduce"), Program::new(operator));
    let mut request = Request::new(check, program, erase(inputs).into(), along.into(), S);
    if request.call.exclusive {
        check.fail("a reduction has no output before an element, so it cannot be `exclusive`");
    }
    request.call.reduces = true;
    rebuild(request.run())
}
