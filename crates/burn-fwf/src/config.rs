use burn::{
    config::Config,
    module::Param,
    tensor::{Distribution, Tensor, TensorCreationOptions},
};

use crate::{
    Fwf, FwfError, LinearPath, Memory,
    error::{require, require_within},
    moments::check_rcond,
};

/// Beyond this, features that matter lie where the Gaussian envelope underflows f64.
pub(crate) const MAX_ORDER: usize = 512;
const MAX_LAGS: usize = 1 << 16;
const MAX_MODES: usize = 1 << 10;
const MAX_POLES: usize = 256;

/// The settings of an [`Fwf`]. The defaults give the classic filter.
#[derive(Config, Debug, PartialEq)]
pub struct FwfConfig {
    /// Values in each row, up to 65,536.
    pub lags: usize,
    /// Features for each mode, from 1 to 512. A mode reaches about `sigma · √order` from its centre.
    pub order: usize,
    /// The width that every mode starts with.
    #[config(default = 1.0)]
    pub sigma: f64,
    /// The closed form drops eigenvalues at or below this share of the largest.
    #[config(default = 1e-10)]
    pub rcond: f64,
    /// Adds an intercept and a linear path, so that trends extrapolate.
    #[config(default = false)]
    pub linear: bool,
    /// Gives the filter this many modes, up to 1024, each of a learned mixture of the lags.
    /// Otherwise each lag has its own.
    #[config(default = "None")]
    pub mixed_modes: Option<usize>,
    /// Complex poles in each of the two banks, before and after the modes; up to 256.
    #[config(default = 0)]
    pub poles: usize,
}

impl FwfConfig {
    /// A filter that predicts zero, on a device or a `(&device, dtype)` pair.
    ///
    /// Mixtures and poles are drawn from the device's random numbers.
    pub fn init(&self, options: impl Into<TensorCreationOptions>) -> Result<Fwf, FwfError> {
        self.check()?;
        let options = options.into();
        let width = self.lags + 2 * self.poles;
        let modes = self.mixed_modes.unwrap_or(width);
        let zeros = |size| Param::from_tensor(Tensor::zeros([size], options.clone()));
        Ok(Fwf {
            weights: Param::from_tensor(Tensor::zeros([modes, self.order], options.clone())),
            log_widths: Param::from_tensor(Tensor::full([modes], self.sigma.ln(), options.clone())),
            centres: zeros(modes),
            mixing: self.mixed_modes.map(|modes| projection([width, modes], &options)),
            linear: self.linear.then(|| LinearPath { slopes: zeros(width), intercept: zeros(1) }),
            memory: (self.poles > 0).then(|| Memory::new(self.lags, self.poles, &options)),
            rcond: self.rcond,
        })
    }

    pub(crate) fn check(&self) -> Result<(), FwfError> {
        require_within("lags", self.lags, 1..=MAX_LAGS)?;
        require_within("order", self.order, 1..=MAX_ORDER)?;
        require_within("mixed_modes", self.mixed_modes.unwrap_or(1), 1..=MAX_MODES)?;
        require_within("poles", self.poles, 0..=MAX_POLES)?;
        let sigma = self.sigma;
        require("sigma", sigma, sigma > 0.0 && sigma.is_finite(), "positive and finite")?;
        check_rcond(self.rcond)
    }
}

/// A random matrix that keeps the variance of uncorrelated inputs.
pub(crate) fn projection(shape: [usize; 2], options: &TensorCreationOptions) -> Param<Tensor<2>> {
    let spread = Distribution::Normal(0.0, (shape[0] as f64).sqrt().recip());
    Param::from_tensor(Tensor::random(shape, spread, options.clone()))
}
