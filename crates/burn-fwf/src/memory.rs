//! The module's learned memory: banks of complex poles before and after the modes.

use burn::{
    module::{Module, Param},
    tensor::{Distribution, Tensor, TensorCreationOptions},
};
use burn_scan::{Reduce, Scan, array_reduce, complex_recurrence_with_state};

use crate::config::projection;

/// Keeps a pole's radius below 1 even in f32.
pub(crate) const SLOWEST_LOG_RATE: f64 = -12.0;

/// Complex poles `p = exp(-exp(log_rate) + i·angle)`, stable whatever their parameters.
///
/// Each turns a signal `s` into `h[t] = p · h[t-1] + (1 - |p|) · s[t]`, from 0.
#[derive(Module, Debug)]
pub struct Poles {
    /// The logarithm of the decay per row. `[poles]`.
    pub log_rates: Param<Tensor<1>>,
    /// Radians per row. `[poles]`.
    pub angles: Param<Tensor<1>>,
}

/// What makes an [`Fwf`](crate::Fwf) a Wiener-Hammerstein model.
#[derive(Module, Debug)]
pub struct Memory {
    /// The mixture of the lags that drives each pole of `before`. `[lags, poles]`.
    pub taps: Param<Tensor<2>>,
    /// Its states join the lags, real parts first.
    pub before: Poles,
    /// Driven by the sum of the modes and the linear path.
    pub after: Poles,
    /// What the real and imaginary parts of `after` add to the output. `[2, poles]`.
    pub residues: Param<Tensor<2>>,
}

/// `[sequences, rows, poles, columns]`, twice.
type Complex = (Tensor<4>, Tensor<4>);

/// The banks' states, carried from one batch of rows to the next.
#[derive(Default)]
pub(crate) struct Carry {
    before: Option<Complex>,
    after: Option<Complex>,
}

impl Memory {
    pub(crate) fn new(lags: usize, poles: usize, options: &TensorCreationOptions) -> Self {
        let uniform = |low, high| {
            let spread = Distribution::Uniform(low, high);
            Param::from_tensor(Tensor::random([poles], spread, options.clone()))
        };
        let bank = || Poles { log_rates: uniform(-4.0, -0.5), angles: uniform(0.01, 1.0) };
        Self {
            taps: projection([lags, poles], options),
            before: bank(),
            after: bank(),
            residues: Param::from_tensor(Tensor::zeros([2, poles], options.clone())),
        }
    }

    /// Appends the first bank's states to `[sequences, rows, lags]`.
    pub(crate) fn extend(&self, x: Tensor<3>, carry: &mut Carry) -> Tensor<3> {
        let drive = x.clone().matmul(self.taps.val().cast(x.dtype()).unsqueeze());
        let (re, im) = self.before.run(drive.unsqueeze_dim(3), &mut carry.before);
        Tensor::cat(vec![x, re.squeeze_dim(3), im.squeeze_dim(3)], 2)
    }

    /// Passes each column of `[sequences, rows, columns]` through the second bank.
    pub(crate) fn filter(&self, signal: Tensor<3>, carry: &mut Carry) -> Tensor<3> {
        let [sequences, rows, columns] = signal.dims();
        let (re, im) = self.after.run(signal.clone().unsqueeze_dim(2), &mut carry.after);
        let residues = self.residues.val().cast(signal.dtype());
        let part = |index| residues.clone().narrow(0, index, 1).reshape([1, 1, -1, 1]);
        let echoes = re * part(0) + im * part(1);
        signal + array_reduce(echoes, [sequences, rows, 1, columns], Reduce::Sum).squeeze_dim(2)
    }
}

impl Poles {
    fn run(&self, drive: Tensor<4>, state: &mut Option<Complex>) -> Complex {
        let by_pole =
            |values: &Param<Tensor<1>>| values.val().cast(drive.dtype()).reshape([1, 1, -1, 1]);
        let radius = by_pole(&self.log_rates).clamp_min(SLOWEST_LOG_RATE).exp().neg().exp();
        let angle = by_pole(&self.angles);
        let pole = (radius.clone() * angle.clone().cos(), radius.clone() * angle.sin());
        let real = drive * radius.neg().add_scalar(1.0);
        let along = state.take().into_iter().fold(Scan::along(1), Scan::initial);
        let (states, last) =
            complex_recurrence_with_state(pole, (real.clone(), real.zeros_like()), along);
        *state = Some(last);
        states
    }
}
