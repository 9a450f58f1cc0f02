//! Poles that each have a drive of their own, and the derivatives of both kinds of bank.
//!
//! As with a series' features, time is the last axis of everything here.

use burn::{
    backend::{Dispatch, TensorMetadata},
    tensor::{Bool, Tensor, TensorReadError},
};
use burn_scan_core::cpu::bank::DrivenCall;

use super::{check::Check, recurrence::Complex};
use crate::{
    GaussianSeries, PoleBank, RowInputBank, Scan, StablePoles,
    backend::{Tensors, fused::ColumnOps, uses_column_kernels},
    complex_recurrence_with_state,
    erased::{Erased, ErasedOps, reshaped},
    gaussian_series,
    tuning::Tuning,
    tuple::{flatten, rebuild},
};

/// Poles that are each driven by a mixture of some inputs: `s = level + Σ taps · input`.
///
/// On the CPU, one sequence outside the autodiff graph goes through one kernel, whose lanes are the
/// poles. Otherwise this is a [`complex_recurrence`](crate::complex_recurrence).
#[derive(Clone, Debug)]
pub struct InputBank {
    /// The poles.
    pub poles: StablePoles,
    /// `[inputs, poles]`.
    pub taps: Tensor<2>,
    /// `[poles]`.
    pub levels: Option<Tensor<1>>,
}

impl InputBank {
    /// Appends the states' real and then imaginary parts to `[inputs, sequences, steps]`.
    ///
    /// It goes on from `state`, whose parts are `[poles, sequences, 1]`, and leaves the last one there.
    /// `resets` is `[1, sequences, steps]`.
    #[track_caller]
    pub fn extend(
        &self,
        inputs: Tensor<3>,
        resets: Option<Tensor<3, Bool>>,
        state: &mut Option<Complex<3>>,
    ) -> Tensor<3> {
        let ([_, sequences, steps], poles) = (inputs.dims(), self.poles.count());
        let wanted = DrivenCall { inputs: true, states: true, ..DrivenCall::default() };
        let run = BankRun::new(
            Check("InputBank::extend"),
            self,
            inputs,
            resets,
            state,
            [poles, sequences, 1],
        );
        if let Some(columns) = run.in_one_kernel(wanted, None, state) {
            return columns;
        }
        let [re, im, gains] = self.poles.rectangular().map(|part| part.reshape([poles, 1, 1]));
        let drive = (reshaped(run.drives(), [poles, sequences, steps]), gains.zeros_like());
        let ((re, im), last) =
            complex_recurrence_with_state((re, im), drive, run.scan(state.take()));
        *state = Some(last);
        Tensor::cat(vec![run.inputs, re, im], 0)
    }

    /// The derivatives, at each step of one sequence, of a weighted sum of that step's states. They
    /// are by the taps, the levels, the log rates and the angles, as `[parameters, steps]`.
    ///
    /// `inputs` is `[inputs, steps]`, and `weights` is `[2 · poles, steps]` with the real parts' first.
    /// `carry` starts as `None`, and hands on to the next chunk of steps.
    #[track_caller]
    pub fn jacobian(
        &self,
        inputs: Tensor<2>,
        weights: Tensor<2>,
        resets: Option<Tensor<3, Bool>>,
        carry: &mut Option<Complex<3>>,
    ) -> Tensor<2> {
        let wanted = DrivenCall { by_taps: true, by_poles: true, ..DrivenCall::default() };
        self.derivatives(Check("InputBank::jacobian"), wanted, [inputs, weights], resets, carry)
    }

    /// Copies the parameters to the host, to take single steps.
    #[track_caller]
    pub fn for_rows(&self) -> Result<RowInputBank, TensorReadError> {
        let operands = self.checked(
            Check("InputBank::for_rows"),
            &self.taps.clone().into_dispatch(),
            self.taps.dims()[0],
        );
        let parameters = operands.into_iter().map(ErasedOps::read).collect::<Result<_, _>>()?;
        Ok(RowInputBank::new(parameters, Tuning::current().simd))
    }

    #[track_caller]
    fn derivatives(
        &self,
        check: Check,
        wanted: DrivenCall,
        [inputs, weights]: [Tensor<2>; 2],
        resets: Option<Tensor<3, Bool>>,
        carry: &mut Option<Complex<3>>,
    ) -> Tensor<2> {
        let ([count, steps], poles) = (inputs.dims(), self.poles.count());
        let chains = wanted.chains(count);
        let run = BankRun::new(
            check,
            self,
            reshaped(inputs, [count, 1, steps]),
            resets,
            carry,
            [chains, poles, 1],
        );
        let (erased, weighed_steps) =
            (weights.clone().into_dispatch(), if weights.dims()[1] == 1 { 1 } else { steps });
        check.parameter(
            "`weights`",
            &erased,
            &[2 * poles, weighed_steps],
            &[run.inputs.dtype()],
            &run.operands[0],
        );
        let columns = match run.in_one_kernel(wanted, Some(erased), carry) {
            Some(columns) => columns,
            None => run.derivatives_from_scans(wanted, weights, carry),
        };
        let size = wanted.columns(count, poles);
        reshaped(columns, [size, steps])
    }

    #[track_caller]
    fn checked(&self, check: Check, values: &Erased, inputs: usize) -> Vec<Erased> {
        let (dtypes, poles) = ([values.dtype()], self.poles.count());
        let mut operands = Vec::from(self.poles.checked(check, &dtypes, values));
        operands.push(self.taps.clone().into_dispatch());
        check.parameter("`taps`", &operands[2], &[inputs.max(1), poles], &dtypes, values);
        if let Some(levels) = &self.levels {
            operands.push(levels.clone().into_dispatch());
            check.parameter("`levels`", &operands[3], &[poles], &dtypes, values);
        }
        operands
    }
}

impl PoleBank {
    /// The derivatives of the bank's output at each step of one `[1, steps]` signal. They are by the
    /// log rates, the angles and the residues, as `[parameters, steps]`. The rest is as in
    /// [`InputBank::jacobian`].
    #[track_caller]
    pub fn jacobian(
        &self,
        signal: Tensor<2>,
        resets: Option<Tensor<3, Bool>>,
        carry: &mut Option<Complex<3>>,
    ) -> Tensor<2> {
        let poles = self.poles.count();
        let taps = Tensor::ones([1, poles], (&signal.device(), signal.dtype()));
        let bank = InputBank { poles: self.poles.clone(), taps, levels: None };
        // The output's derivative by a residue is the state that it weighs.
        let wanted = DrivenCall { by_poles: true, states: true, ..DrivenCall::default() };
        let weights = self.residues.clone().reshape([-1, 1]);
        bank.derivatives(Check("PoleBank::jacobian"), wanted, [signal, weights], resets, carry)
    }
}

/// A bank with its checked inputs.
struct BankRun<'a> {
    bank: &'a InputBank,
    inputs: Tensor<3>,
    resets: Option<Tensor<3, Bool>>,
    /// The inputs and the bank's parameters.
    operands: Vec<Erased>,
    state_shape: [usize; 3],
}

impl<'a> BankRun<'a> {
    #[track_caller]
    fn new(
        check: Check,
        bank: &'a InputBank,
        inputs: Tensor<3>,
        resets: Option<Tensor<3, Bool>>,
        state: &Option<Complex<3>>,
        state_shape: [usize; 3],
    ) -> Self {
        let (values, [count, sequences, steps]) = (inputs.clone().into_dispatch(), inputs.dims());
        check.numeric(&values);
        check.addressable(&values, &[count + 4, 2 * bank.poles.count(), sequences, steps]);
        let mut operands = vec![values.clone()];
        operands.extend(bank.checked(check, &values, count));
        if count == 0 {
            check.fail("a bank needs an input");
        }
        for part in state.iter().flat_map(|(re, im)| [re, im]) {
            check.parameter(
                "the state",
                &part.clone().into_dispatch(),
                &state_shape,
                &[values.dtype()],
                &values,
            );
        }
        if let Some(mask) = resets.clone().map(Tensor::into_dispatch) {
            check.parameter(
                "the reset mask",
                &mask,
                &[1, sequences, steps],
                &[mask.dtype()],
                &values,
            );
        }
        Self { bank, inputs, resets, operands, state_shape }
    }

    /// The wanted columns as `[columns, 1, steps]`, if the CPU's kernel serves these tensors.
    fn in_one_kernel(
        &self,
        wanted: DrivenCall,
        weights: Option<Erased>,
        state: &mut Option<Complex<3>>,
    ) -> Option<Tensor<3>> {
        let mut operands = self.operands.clone();
        operands.extend(weights);
        operands.extend(state.clone().map(flatten).unwrap_or_default());
        if self.inputs.dims()[1] != 1 || !uses_column_kernels(&operands) {
            return None;
        }
        let call = DrivenCall {
            has_levels: self.bank.levels.is_some(),
            state_shape: self.state_shape,
            ..wanted
        };
        let resets = self.resets.clone().map(Tensor::into_dispatch);
        let (columns, last) =
            rebuild(Dispatch::driven_poles(Tensors::new(operands, resets), call).floats);
        *state = Some(last);
        Some(columns)
    }

    /// Each pole's drive, its gain included, as `[poles, sequences · steps]`.
    fn drives(&self) -> Tensor<2> {
        let ([count, sequences, steps], [.., gains]) =
            (self.inputs.dims(), self.bank.poles.rectangular());
        let slopes = Some((self.bank.taps.clone() * gains.clone().unsqueeze()).transpose());
        let intercepts = self.bank.levels.clone().map(|levels| levels * gains);
        let rows = reshaped(self.inputs.clone(), [count, sequences * steps]).transpose();
        gaussian_series(rows, GaussianSeries { curves: None, slopes, intercepts }).transpose()
    }

    fn scan(&self, state: Option<Complex<3>>) -> Scan {
        let (initial, resets) = (
            state.map(flatten).unwrap_or_default(),
            self.resets.clone().map(Tensor::into_dispatch),
        );
        Scan { initial, resets, ..Scan::along(2) }
    }

    /// The CPU kernel's formulas in terms of the complex recurrence. Tensors are `[chains, poles, steps]`.
    fn derivatives_from_scans(
        &self,
        wanted: DrivenCall,
        weights: Tensor<2>,
        carry: &mut Option<Complex<3>>,
    ) -> Tensor<3> {
        let (poles, [count, _, steps]) = (self.bank.poles.count(), self.inputs.dims());
        let by_pole = |values: Tensor<1>| values.reshape([1, poles, 1]);
        let [pole_re, pole_im, gains] = self.bank.poles.rectangular().map(by_pole);
        let [by_re, by_im] =
            [0, poles].map(|first| weights.clone().narrow(0, first, poles).unsqueeze::<3>());
        let (earlier, mut last) = (carry.take(), (Vec::new(), Vec::new()));
        let mut recur = |first: usize, drive: Complex<3>| {
            let chains = |part: &Tensor<3>| part.clone().narrow(0, first, drive.0.dims()[0]);
            let scan = self.scan(earlier.as_ref().map(|(re, im)| (chains(re), chains(im))));
            let (states, (re, im)) =
                complex_recurrence_with_state((pole_re.clone(), pole_im.clone()), drive, scan);
            last.0.push(re);
            last.1.push(im);
            states
        };

        let (re, im) = recur(0, (reshaped(self.drives(), [1, poles, steps]), gains.zeros_like()));
        let (again_re, again_im) = recur(1, (re.clone(), im.clone()));
        let mut blocks = Vec::new();
        if wanted.by_taps {
            let ones = Tensor::ones([1, 1, steps], (&gains.device(), gains.dtype()));
            let (re, im) =
                recur(2, (Tensor::cat(vec![self.inputs.clone(), ones], 0), gains.zeros_like()));
            blocks.push((re * by_re.clone() + im * by_im.clone()) * gains.clone());
        }
        let (change_re, change_im) = (again_re - re.clone(), again_im - im.clone());
        let by_gain = gains.recip() - 1.0;
        let by_rate = (re.clone() * by_gain.clone() - change_re.clone()) * by_re.clone()
            + (im.clone() * by_gain - change_im.clone()) * by_im.clone();
        blocks.extend([
            by_rate * by_pole(self.bank.poles.rates()),
            change_re * by_im - change_im * by_re,
        ]);
        if wanted.states {
            blocks.extend([re, im]);
        }
        *carry = Some((Tensor::cat(last.0, 0), Tensor::cat(last.1, 0)));
        reshaped(Tensor::cat(blocks, 0), [wanted.columns(count, poles), 1, steps])
    }
}
