//! Complex poles in a form that training cannot make unstable.

use burn::tensor::{DType, Tensor};
use burn_scan_core::cpu::bank::SLOWEST_LOG_RATE;

use super::check::Check;
use crate::erased::Erased;

/// Poles `p = exp(-exp(log_rate) + i·angle)`, which lie inside the unit circle for all values of
/// the parameters.
///
/// Each pole filters its input `s`, which is called its drive, into
/// `h[t] = p · h[t-1] + (1 - |p|) · s[t]`. The gain `1 - |p|` keeps a slow pole's state as small as
/// its drive.
#[derive(Clone, Debug)]
pub struct StablePoles {
    /// The logarithm of each pole's rate of decay per step, as `[poles]`.
    pub log_rates: Tensor<1>,
    /// The angle of each pole in radians per step, as `[poles]`.
    pub angles: Tensor<1>,
}

impl StablePoles {
    /// Log rates are clamped from below to this value, which keeps a pole's radius below 1 even in
    /// f32.
    pub const SLOWEST_LOG_RATE: f64 = SLOWEST_LOG_RATE;

    /// The poles' real parts, imaginary parts and gains.
    pub fn rectangular(&self) -> [Tensor<1>; 3] {
        let (radius, angles) = (self.rates().neg().exp(), &self.angles);
        [
            radius.clone() * angles.clone().cos(),
            radius.clone() * angles.clone().sin(),
            radius.neg() + 1.0,
        ]
    }

    /// `-ln |p|`.
    pub(super) fn rates(&self) -> Tensor<1> {
        self.log_rates.clone().clamp_min(SLOWEST_LOG_RATE).exp()
    }

    pub(super) fn count(&self) -> usize {
        self.log_rates.dims()[0]
    }

    #[track_caller]
    pub(super) fn checked(&self, check: Check, dtypes: &[DType], values: &Erased) -> [Erased; 2] {
        let operands = [&self.log_rates, &self.angles].map(|tensor| tensor.clone().into_dispatch());
        for (operand, name) in operands.iter().zip(["`log_rates`", "`angles`"]) {
            check.parameter(name, operand, &[self.count()], dtypes, values);
        }
        if self.count() == 0 {
            check.fail("a bank needs a pole");
        }
        operands
    }
}
