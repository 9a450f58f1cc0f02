//! Complex recurrences that share one signal, with their states summed into one output.

use burn::{
    backend::{Dispatch, TensorMetadata},
    tensor::{Shape, Tensor, TensorReadError},
};
use burn_scan_core::cpu::bank::BankCall;

use super::check::Check;
use crate::{
    Reduce, RowBank, Scan, StablePoles, array_reduce,
    backend::{Tensors, converted, fused::FusedOps},
    complex_recurrence_with_state,
    dtype::state_dtype,
    erased::{Erased, ErasedOps},
    kernels::uses_cpu_kernels,
    shape::resized,
    tuning::Tuning,
    tuple::{flatten, rebuild},
};

/// The parameters of [`pole_bank`]: a stable linear filter, as a sum of first-order sections.
#[derive(Clone, Debug)]
pub struct PoleBank {
    /// The poles.
    pub poles: StablePoles,
    /// The weights of each state's real and imaginary parts in the output, as `[2, poles]`.
    pub residues: Tensor<2>,
}

/// Passes every lane of `signal` through one bank of complex poles `p`:
///
/// ```text
/// h[p,t] = p · h[p,t-1] + s[t]
/// y[t] = s[t] + Σ_p (1 - |p|) · (residues[0,p] · Re h[p,t] + residues[1,p] · Im h[p,t])
/// ```
///
/// On the CPU the sum is taken in the kernel, so the states are never stored, forwards or
/// backwards. Other devices run a [`complex_recurrence`](crate::complex_recurrence) and reduce it.
///
/// Every option works except [`Scan::exclusive`]. A state is a (real, imaginary) pair of tensors,
/// each with one entry on the axis for each pole. The parameters may be f32 when the signal is half
/// precision.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// use burn_scan::{PoleBank, StablePoles, pole_bank};
///
/// // One real pole at 1/2.
/// let device = Device::flex();
/// let log_rates = Tensor::<1>::from_floats([2f32.ln().ln()], &device);
/// let poles = StablePoles { angles: log_rates.zeros_like(), log_rates };
/// let bank = PoleBank { poles, residues: Tensor::from_floats([[4.0], [0.0]], &device) };
///
/// let y = pole_bank(Tensor::<1>::from_floats([4.0, 0.0, 0.0], &device), bank, 0);
/// assert_eq!(y.round().try_into_vec_as::<f32>().unwrap(), [12.0, 4.0, 2.0]);
/// ```
#[track_caller]
pub fn pole_bank<const D: usize>(
    signal: Tensor<D>,
    bank: PoleBank,
    along: impl Into<Scan>,
) -> Tensor<D> {
    rebuild(run(Check("pole_bank"), signal.into_dispatch(), bank, along.into(), false))
}

/// Returns the result of [`pole_bank`] and its last state. Pass that state to [`Scan::initial`] to
/// continue the signal in another call.
#[track_caller]
pub fn pole_bank_with_state<const D: usize>(
    signal: Tensor<D>,
    bank: PoleBank,
    along: impl Into<Scan>,
) -> (Tensor<D>, (Tensor<D>, Tensor<D>)) {
    rebuild(run(Check("pole_bank_with_state"), signal.into_dispatch(), bank, along.into(), true))
}

impl PoleBank {
    /// Copies the parameters to the host, into a bank that takes one step at a time.
    #[track_caller]
    pub fn for_rows(&self) -> Result<RowBank, TensorReadError> {
        let like = self.residues.clone().into_dispatch();
        let [log_rates, angles, residues] = self.checked(Check("PoleBank::for_rows"), &like);
        Ok(RowBank::new(
            [log_rates.read()?, angles.read()?, residues.read()?],
            Tuning::current().simd,
        ))
    }

    #[track_caller]
    fn checked(&self, check: Check, values: &Erased) -> [Erased; 3] {
        let (dtypes, residues) =
            ([values.dtype(), state_dtype(values.dtype())], self.residues.clone().into_dispatch());
        let [log_rates, angles] = self.poles.checked(check, &dtypes, values);
        check.parameter("`residues`", &residues, &[2, self.poles.count()], &dtypes, values);
        [log_rates, angles, residues]
    }
}

#[track_caller]
fn run(
    check: Check,
    signal: Erased,
    bank: PoleBank,
    scan: Scan,
    returns_state: bool,
) -> Vec<Erased> {
    check.numeric(&signal);
    let (shape, dtypes) = (signal.shape(), [signal.dtype(), state_dtype(signal.dtype())]);
    let (axis, parameters) = (check.axis(scan.axis, &shape), bank.checked(check, &signal));
    let state_shape = resized(&shape, axis, parameters[0].size(0));
    check.addressable(&signal, &shape);
    check.addressable(&signal, &state_shape);
    if scan.exclusive {
        check.fail("the output includes the current step, so it cannot be `exclusive`");
    }
    check.options(&scan, 2, [&shape, &state_shape], &dtypes, &signal);

    // The engines see three axes: all those before the steps, the steps, and all those after.
    let merged = |shape: &Shape| {
        [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
    };
    let with_three_axes =
        |tensor: Erased, shape: &Shape| tensor.expand(shape).reshape(merged(shape).into());
    let tuning = Tuning::current();
    let call = BankCall { shape: merged(&shape), reverse: scan.reverse, returns_state };
    let mut operands = vec![with_three_axes(signal, &shape)];
    operands.extend(parameters);
    operands.extend(scan.initial.into_iter().map(|part| with_three_axes(part, &state_shape)));
    let resets = scan.resets.map(|mask| with_three_axes(mask, &shape));

    let results = match uses_cpu_kernels(&operands[0], tuning) {
        true => Dispatch::pole_bank(Tensors::new(operands, resets), call).floats,
        false => from_scans(operands, resets, &call),
    };
    let shapes = [&shape, &state_shape, &state_shape];
    results.into_iter().zip(shapes).map(|(result, shape)| result.reshape(shape.clone())).collect()
}

/// Computes the bank as a complex recurrence with the poles on an axis of their own, for devices
/// that have no fused kernel.
fn from_scans(mut operands: Vec<Erased>, resets: Option<Erased>, call: &BankCall) -> Vec<Erased> {
    let ([outer, steps, inner], poles) = (call.shape, operands[1].size(0));
    let (dtype, working) = (operands[0].dtype(), state_dtype(operands[0].dtype()));
    let by_step = |tensor: Erased| tensor.reshape([outer, steps, 1, inner].into());
    let initial = converted(operands.split_off(4), |part| {
        part.cast(working).reshape([outer, 1, poles, inner].into())
    });
    let signal = Tensor::<4>::from_dispatch(by_step(operands.remove(0).cast(working)));
    let (log_rates, angles, residues): (_, _, Tensor<2>) =
        rebuild(converted(operands, |operand| operand.cast(working)));
    let [pole_re, pole_im, gains] =
        StablePoles { log_rates, angles }.rectangular().map(|part| part.reshape([1, 1, poles, 1]));
    let [by_re, by_im] = [0, 1]
        .map(|part| residues.clone().narrow(0, part, 1).reshape([1, 1, poles, 1]) * gains.clone());

    let along =
        Scan { reverse: call.reverse, initial, resets: resets.map(by_step), ..Scan::along(1) };
    let drive = (signal.clone(), gains.zeros_like());
    let ((re, im), last) = complex_recurrence_with_state((pole_re, pole_im), drive, along);
    let sums = array_reduce(re * by_re + im * by_im, [outer, steps, 1, inner], Reduce::Sum);
    let output = (sums + signal).cast(dtype).into_dispatch().into_result();
    [output].into_iter().chain(flatten(last).into_iter().filter(|_| call.returns_state)).collect()
}
