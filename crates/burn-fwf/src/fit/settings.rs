//! The settings of a fit, and their limits.

use burn::tensor::Device;

use crate::{
    Aim, FwfError, Kind, Progress,
    error::{require, require_within},
    progress::Reporter,
};

const MAX_LAGS: usize = 1024;
const MAX_ORDER: usize = 32;
const MAX_POLES: usize = 32;
const MAX_INPUTS: usize = 64;
const MAX_HORIZON: usize = 10_000;

/// Fits a [`Forecaster`](crate::Forecaster). Whatever is not set is chosen by how well it forecasts
/// the latest rows from the earlier ones.
#[derive(Default)]
pub struct Fit<'a> {
    pub(super) lags: Option<usize>,
    pub(super) order: Option<usize>,
    pub(super) kind: Option<Kind>,
    pub(super) poles: Option<usize>,
    pub(super) aim: Aim,
    pub(super) horizon: Option<usize>,
    pub(super) seed: u64,
    pub(super) allows_divergence: bool,
    pub(super) allows_negative: bool,
    pub(super) keeps_outliers: bool,
    pub(super) floor: Option<f64>,
    pub(super) cap: Option<f64>,
    pub(super) device: Option<Device>,
    pub(super) reporter: Reporter<'a>,
}

impl<'a> Fit<'a> {
    /// A fit for one step ahead that chooses everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses `y[t-1..t-lags]` and each input's `u[t..t-lags+1]`, up to 1024. Unless
    /// [`memory`](Self::memory) is set too, the model sees nothing older.
    pub fn lags(self, lags: usize) -> Self {
        Self { lags: Some(lags), ..self }
    }

    /// Sets the number of features in each mode, up to 32.
    pub fn order(self, order: usize) -> Self {
        Self { order: Some(order), ..self }
    }

    /// Tries only this kind of model.
    pub fn kind(self, kind: Kind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Gives the model this many complex poles in each bank, up to 32, which makes it a mixed one.
    /// With 0 it has no memory.
    pub fn memory(self, poles: usize) -> Self {
        Self { poles: Some(poles), ..self }
    }

    /// Sets what the model is for.
    pub fn aim(self, aim: Aim) -> Self {
        Self { aim, ..self }
    }

    /// Chooses the model for forecasts of up to this many steps, at most 10,000.
    pub fn horizon(self, steps: usize) -> Self {
        Self { horizon: Some(steps), ..self }
    }

    /// Seeds the random starts. A fit repeats to the bit, on any number of threads.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Keeps candidates whose forecasts grow far beyond the range of the series.
    pub fn allow_divergence(self) -> Self {
        Self { allows_divergence: true, ..self }
    }

    /// Lets predictions and intervals go below zero even if the series never has, as a falling
    /// balance may.
    pub fn allow_negative(self) -> Self {
        Self { allows_negative: true, ..self }
    }

    /// Keeps predictions and intervals at or above this value.
    pub fn floor(self, floor: f64) -> Self {
        Self { floor: Some(floor), ..self }
    }

    /// Keeps predictions and intervals at or below this value.
    pub fn cap(self, cap: f64) -> Self {
        Self { cap: Some(cap), ..self }
    }

    /// Takes every value as it is, and looks for no [anomalies](crate::Anomaly), now or in updates.
    pub fn keep_outliers(self) -> Self {
        Self { keeps_outliers: true, ..self }
    }

    /// Trains the mixed candidates on this device, and not on the CPU. The closed forms and the
    /// finished model stay on the CPU.
    pub fn device(self, device: &Device) -> Self {
        Self { device: Some(device.clone()), ..self }
    }

    /// Reports progress. The callback runs on rayon's threads, one call at a time.
    pub fn on_progress(self, callback: impl Fn(Progress) + Send + Sync + 'a) -> Self {
        Self { reporter: Reporter::new(callback), ..self }
    }

    /// Whether the form of the model is left to the fit, so that it may smooth and transform.
    pub(super) fn is_automatic(&self) -> bool {
        let is_open = self.lags.is_none() && self.kind.is_none() && self.poles.is_none();
        is_open && self.aim == Aim::Prediction
    }

    pub(super) fn check(&self, inputs: usize) -> Result<(), FwfError> {
        require_within("lags", self.lags.unwrap_or(1), 1..=MAX_LAGS)?;
        require_within("order", self.order.unwrap_or(1), 1..=MAX_ORDER)?;
        require_within("horizon", self.horizon.unwrap_or(1), 1..=MAX_HORIZON)?;
        require_within("inputs", inputs, 0..=MAX_INPUTS)?;
        let (floor, cap) = (self.floor.unwrap_or(f64::MIN), self.cap.unwrap_or(f64::MAX));
        require("floor", floor, floor.is_finite(), "finite")?;
        require("cap", cap, cap.is_finite() && cap > floor, "finite and above the floor")?;
        let poles = self.poles.unwrap_or(0);
        require_within("memory", poles, 0..=MAX_POLES)?;
        let usable = poles == 0 || self.allows(Kind::Mixed);
        require("memory", poles as f64, usable, "0 for a linear or additive model")
    }

    pub(super) fn allows(&self, kind: Kind) -> bool {
        self.kind.is_none_or(|only| only == kind)
    }
}
