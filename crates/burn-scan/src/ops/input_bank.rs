//! Banks in which each pole has its own input signal, and the Jacobians of those banks and of pole
//! banks.
//!
//! Time is the last axis of every tensor here, as rows are in the features of a Gaussian series.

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

/// A bank of poles, each of which is driven by its own mixture of the inputs:
/// `s = level + Σ taps · input`.
///
/// On the CPU, a single sequence outside the autodiff graph runs in one fused kernel. In every
/// other case the bank runs as a [`complex_recurrence`](crate::complex_recurrence).
#[derive(Clone, Debug)]
pub struct InputBank {
    /// The poles.
    pub poles: StablePoles,
    /// The weight of each input in each pole's drive, as `[inputs, poles]`.
    pub taps: Tensor<2>,
    /// The constant term of each pole's drive, as `[poles]`.
    pub levels: Option<Tensor<1>>,
}

impl InputBank {
    /// Runs the bank on `inputs`, of shape `[inputs, sequences, steps]`, and appends the poles'
    /// states to them. Along its first axis the result has the inputs, then the real parts of the
    /// states, and then their imaginary parts.
    ///
    /// The bank starts from `state`, or from zero if that is `None`, and leaves its last state
    /// there. The real and imaginary parts of `state` are each `[poles, sequences, 1]`. `resets` is
    /// `[1, sequences, steps]`.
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

    /// Differentiates a weighted sum of the poles' states, at each step of one sequence.
    ///
    /// The result is `[parameters, steps]`. Its rows are the derivatives with respect to the taps,
    /// the levels, the log rates and the angles, in that order. The rows for the levels are there
    /// even if `levels` is `None`.
    ///
    /// `inputs` is `[inputs, steps]`. `weights` is `[2 · poles, steps]`, with the weights of the
    /// real parts first. Pass `None` as `carry` for the first chunk of steps. Each call updates it,
    /// so that the next call continues the sequence.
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

    /// Copies the parameters to the host, into a bank that takes one step at a time.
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
    /// Differentiates the bank's output at each step of one `[1, steps]` signal.
    ///
    /// The result is `[parameters, steps]`. Its rows are the derivatives with respect to the log
    /// rates, the angles and the residues, in that order. `resets` and `carry` work as they do in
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
        // The output's derivative with respect to a residue is the state that the residue
        // multiplies.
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

    /// Returns the wanted columns as `[columns, 1, steps]`, or `None` if the CPU's fused kernel
    /// cannot take these tensors.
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

    /// Finds the same derivatives as the CPU's kernel, by means of the complex recurrence. Tensors
    /// here are `[chains, poles, steps]`, where each chain is one recurrence that the derivatives
    /// need.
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
