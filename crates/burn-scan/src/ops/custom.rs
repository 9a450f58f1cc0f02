//! Scans and reductions with a user's operator.

use burn::tensor::Tensor;

use super::{
    check::Check,
    request::{Request, erase},
};
use crate::{Operator, Scan, cpu::kernel::Program, tuple::rebuild};

/// Scans with your own [`Operator`], in the same fused kernels as the built-in ops.
///
/// `inputs` has a tensor for each number of an element, and they broadcast together. The result
/// has a tensor for each number of an output, in the dtype of the last input. [`Scan::initial`]
/// takes an array with a tensor for each number of the state.
#[track_caller]
pub fn scan<const D: usize, const E: usize, const S: usize, const O: usize>(
    operator: impl Operator<E, S, O>,
    inputs: [Tensor<D>; E],
    along: impl Into<Scan>,
) -> [Tensor<D>; O] {
    let program = Program::custom(operator);
    rebuild(Request::new(Check("scan"), program, erase(inputs), along.into(), S).run())
}

/// [`scan`], and its last state: the next chunk's [`Scan::initial`].
#[track_caller]
pub fn scan_with_state<const D: usize, const E: usize, const S: usize, const O: usize>(
    operator: impl Operator<E, S, O>,
    inputs: [Tensor<D>; E],
    along: impl Into<Scan>,
) -> ([Tensor<D>; O], [Tensor<D>; S]) {
    let program = Program::custom(operator);
    let request = Request::new(Check("scan_with_state"), program, erase(inputs), along.into(), S);
    rebuild(request.with_state().run())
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
    let (check, program) = (Check("reduce"), Program::custom(operator));
    let mut request = Request::new(check, program, erase(inputs), along.into(), S);
    if request.call.exclusive {
        check.fail("a reduction has no output before an element, so it cannot be `exclusive`");
    }
    request.call.reduces = true;
    rebuild(request.run())
}
