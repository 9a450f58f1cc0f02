//! Mamba's selective scan.

use burn::{backend::TensorMetadata, tensor::Tensor};
use burn_scan_core::cpu::matrix_scan::Rule;

use super::{
    check::Check,
    matrix_scan::{MatrixSizes, run},
    request::LastState,
};
use crate::{Scan, erased::Erased, tuple::rebuild};

/// Mamba's selective scan. Each channel `d` has a state of several numbers `n`, which starts at 0:
///
/// ```text
/// h[t,d,n] = exp(delta[t,d] · a[d,n]) · h[t-1,d,n] + delta[t,d] · b[t,n] · u[t,d]
/// y[t,d] = Σ_n c[t,n] · h[t,d,n]
/// ```
///
/// | Argument | Shape |
/// |---|---|
/// | `u`, `delta` and the result | `[batch, length, channels]` |
/// | `a` | `[channels, state]` |
/// | `b`, `c` | `[batch, length, state]` |
/// | [`Scan::initial`] | `[batch, channels, state]` |
/// | [`Scan::resets`] | `[batch, length]` |
///
/// The axis must be 1, and the scan cannot be [`exclusive`](Scan::exclusive). The rest of a Mamba
/// block is left to the caller: the softplus of `delta`, the skip connection and the output gate.
/// When `u` is half precision, any other tensor may be f32. The kernels never store `h` for each
/// step, forwards or backwards.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// // One channel, whose one number halves at each step.
/// let device = Device::flex();
/// let u = Tensor::<3>::from_floats([[[4.0], [0.0], [1.0]]], &device);
/// let a = Tensor::<2>::from_floats([[0.5f32.ln()]], &device);
/// let ones = || u.ones_like();
///
/// let y = burn_scan::selective_scan(u.clone(), ones(), a, ones(), ones(), 1);
/// assert_eq!(y.round().try_into_vec_as::<f32>().unwrap(), [4.0, 2.0, 2.0]);
/// ```
#[track_caller]
pub fn selective_scan(
    u: Tensor<3>,
    delta: Tensor<3>,
    a: Tensor<2>,
    b: Tensor<3>,
    c: Tensor<3>,
    along: impl Into<Scan>,
) -> Tensor<3> {
    rebuild(select(Check("selective_scan"), [u, delta, b, c], a, along.into(), LastState::Dropped))
}

/// Returns the result of [`selective_scan`] and its last state. Pass that state to
/// [`Scan::initial`] to continue the sequence in another call.
///
/// The state is f32 when `u` is half precision. Outside the autodiff graph, an initial state that
/// nothing else holds is updated in place, so decoding token by token allocates no new one.
#[track_caller]
pub fn selective_scan_with_state(
    u: Tensor<3>,
    delta: Tensor<3>,
    a: Tensor<2>,
    b: Tensor<3>,
    c: Tensor<3>,
    along: impl Into<Scan>,
) -> (Tensor<3>, Tensor<3>) {
    let check = Check("selective_scan_with_state");
    rebuild(select(check, [u, delta, b, c], a, along.into(), LastState::Returned))
}

#[track_caller]
fn select(
    check: Check,
    by_step: [Tensor<3>; 4],
    a: Tensor<2>,
    scan: Scan,
    state: LastState,
) -> Vec<Erased> {
    let ([u, delta, b, c], a) = (by_step.map(Tensor::into_dispatch), a.into_dispatch());
    let ([batch, length, lanes], rows) = (u.shape().dims(), c.shape()[2]);
    let sizes = MatrixSizes { batch, length, groups: 1, heads: 1, rows, lanes };
    let operands = [("`u`", u), ("`c`", c), ("`b`", b), ("`delta`", delta), ("`a`", a)];
    run(check, Rule::SELECTIVE, sizes, operands, scan, state)
}
