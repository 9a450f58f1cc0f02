//! Scans and reductions with a user's recurrence or operator.

use std::any::{Any, TypeId};

use burn::tensor::Tensor;
use burn_scan_core::Program;

use super::{
    check::Check,
    request::{LastState, Request, erase, run_scan},
};
use crate::{
    Operator, Recurrence, Scan, backend::direct::ResultTensors, erased::Erased, tuple::rebuild,
};

/// Runs your own [`Recurrence`] along an axis, in fused kernels, forward and backward.
///
/// `inputs` has a tensor for each input of a step. The inputs broadcast together, so a parameter is
/// simply an input with size 1 on the axis. The result has a tensor for each output, in the dtype
/// of the last input.
///
/// Every option works except [`Scan::exclusive`]. [`Scan::initial`] takes an array with a tensor
/// for each number of the state.
///
/// ```
/// use burn::tensor::{Device, Tensor};
/// use burn_scan::{Real, Recurrence, operator, recur};
///
/// /// A stock that is never negative. The output is the demand that it could not meet.
/// struct Stock;
///
/// #[operator]
/// impl Recurrence<2, 1, 1> for Stock {
///     fn start(&self) -> [f64; 1] {
///         [0.0]
///     }
///
///     fn step<N: Real>(&self, [stock]: [N; 1], [supply, demand]: [N; 2]) -> ([N; 1], [N; 1]) {
///         let left = stock + supply - demand;
///         ([left.max(0.0)], [(-left).max(0.0)])
///     }
/// }
///
/// let supply = Tensor::<1>::from_floats([2.0], &Device::flex());
/// let demand = Tensor::<1>::from_floats([1.0, 4.0, 3.0], &Device::flex());
/// let [unmet] = recur(Stock, [supply, demand], 0);
/// assert_eq!(unmet.try_into_vec_as::<f32>().unwrap(), [0.0, 1.0, 1.0]);
/// ```
#[track_caller]
pub fn recur<const D: usize, const I: usize, const S: usize, const O: usize>(
    recurrence: impl Recurrence<I, S, O>,
    inputs: [Tensor<D>; I],
    along: impl Into<Scan>,
) -> [Tensor<D>; O] {
    let program = Program::of_recurrence(recurrence);
    rebuild(run_recurrence("recur", program, erase(inputs), along.into(), LastState::Dropped))
}

/// Returns the result of [`recur`] and its last state. Pass that state to [`Scan::initial`] to
/// continue the sequence in another call.
#[track_caller]
pub fn recur_with_state<const D: usize, const I: usize, const S: usize, const O: usize>(
    recurrence: impl Recurrence<I, S, O>,
    inputs: [Tensor<D>; I],
    along: impl Into<Scan>,
) -> ([Tensor<D>; O], [Tensor<D>; S]) {
    let (name, program) = ("recur_with_state", Program::of_recurrence(recurrence));
    rebuild(run_recurrence(name, program, erase(inputs), along.into(), LastState::Returned))
}

#[track_caller]
fn run_recurrence<const I: usize>(
    name: &'static str,
    program: Program,
    inputs: [Erased; I],
    scan: Scan,
    state: LastState,
) -> ResultTensors {
    if scan.exclusive {
        Check(name).fail(
            "a recurrence has no output before its step, so it cannot be `exclusive`; \
             let the step put out the state that it was given",
        );
    }
    let states = program.traits().states;
    run_scan(Check(name), program, inputs, scan, (states, state))
}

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
///
/// # Panics
///
/// If the operator breaks one of its [laws](crate::Law) on a sample of the inputs. The sample is
/// only tested when the engine may regroup the elements.
#[track_caller]
pub fn scan<const D: usize, const E: usize, const S: usize, const O: usize>(
    operator: impl Operator<E, S, O>,
    inputs: [Tensor<D>; E],
    along: impl Into<Scan>,
) -> [Tensor<D>; O] {
    rebuild(run_operator(Check("scan"), operator, erase(inputs), along.into(), LastState::Dropped))
}

/// Returns the result of [`scan`] and its last state. Pass that state to [`Scan::initial`] to
/// continue the sequence in another call.
#[track_caller]
pub fn scan_with_state<const D: usize, const E: usize, const S: usize, const O: usize>(
    operator: impl Operator<E, S, O>,
    inputs: [Tensor<D>; E],
    along: impl Into<Scan>,
) -> ([Tensor<D>; O], [Tensor<D>; S]) {
    let check = Check("scan_with_state");
    rebuild(run_operator(check, operator, erase(inputs), along.into(), LastState::Returned))
}

#[track_caller]
fn run_operator<P: Operator<E, S, O>, const E: usize, const S: usize, const O: usize>(
    check: Check,
    operator: P,
    inputs: [Erased; E],
    scan: Scan,
    state: LastState,
) -> ResultTensors {
    let program = Program::of_operator(operator);
    if let Some(results) = scan.try_directly(&program, &inputs, S, state == LastState::Returned) {
        return results;
    }
    let request = Request::new(check, program, inputs.into(), scan, S).returning(state);
    request.check_laws(check, TypeId::of::<P>());
    request.run().into()
}

/// Returns only the last output of [`scan`], with size 1 on the axis. The earlier outputs are never
/// computed.
///
/// It takes every option but [`Scan::exclusive`].
#[track_caller]
pub fn reduce<const D: usize, const E: usize, const S: usize, const O: usize>(
    operator: impl Operator<E, S, O>,
    inputs: [Tensor<D>; E],
    along: impl Into<Scan>,
) -> [Tensor<D>; O] {
    let (check, kind, program) =
        (Check("reduce"), operator.type_id(), Program::of_operator(operator));
    let mut request = Request::new(check, program, erase(inputs).into(), along.into(), S);
    if request.call.exclusive {
        check.fail("a reduction has no output before an element, so it cannot be `exclusive`");
    }
    request.call.reduces = true;
    request.check_laws(check, kind);
    rebuild(request.run())
}
