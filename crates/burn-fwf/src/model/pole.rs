//! One pole of a bank, as in [`Poles`](crate::Poles).

use faer::c64;
use serde::{Deserialize, Serialize};

use crate::memory::SLOWEST_LOG_RATE;

/// Faster than this, a pole forgets everything within a row.
const FASTEST_LOG_RATE: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 2]", into = "[f64; 2]")]
pub(crate) struct Pole {
    log_rate: f64,
    angle: f64,
    pub value: c64,
    /// `1 - |value|`.
    pub gain: f64,
    /// The derivative of `-ln |value|` by the log rate.
    rate: f64,
}

impl From<[f64; 2]> for Pole {
    fn from([log_rate, angle]: [f64; 2]) -> Self {
        let log_rate = log_rate.clamp(SLOWEST_LOG_RATE, FASTEST_LOG_RATE);
        let rate = log_rate.exp();
        let radius = (-rate).exp();
        Self { log_rate, angle, value: c64::from_polar(radius, angle), gain: 1.0 - radius, rate }
    }
}

impl From<Pole> for [f64; 2] {
    fn from(pole: Pole) -> Self {
        [pole.log_rate, pole.angle]
    }
}

impl Pole {
    #[inline(always)]
    pub fn step(&self, state: c64, drive: f64) -> c64 {
        self.value * state + self.gain * drive
    }

    /// The derivatives of `state` by the log rate and the angle. `echo` is the states so far, passed
    /// through the pole once more.
    pub fn derivatives(&self, state: c64, echo: &mut c64) -> [c64; 2] {
        let by_log_value = self.value * *echo;
        *echo = by_log_value + state;
        let by_gain = state * ((1.0 - self.gain) / self.gain);
        [(by_gain - by_log_value) * self.rate, by_log_value * c64::I]
    }
}
