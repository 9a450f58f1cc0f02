use burn::{
    config::Config,
    module::Param,
    tensor::{Distribution, Tensor, TensorCreationOptions},
};
use burn_scan::GaussianSeries;

use crate::{
    Fwf, FwfError, LinearPath, Memory, Poles,
    error::{require, require_within},
    filter::Dimensions,
    moments::check_rcond,
};

const MAX_LAGS: usize = 1 << 16;
const MAX_MODES: usize = 1 << 10;
const MAX_POLES: usize = 256;
const MAX_OUTPUTS: usize = 1 << 16;

/// The settings of an [`Fwf`]. The defaults give the classic filter.
#[derive(Config, Debug, PartialEq)]
pub struct FwfConfig {
    /// The number of values in each row, up to 65,536.
    pub lags: usize,
    /// The number of features in each mode, from 1 to 512. A mode reaches about `sigma · √order`
    /// from its centre.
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
    /// The number of complex poles, up to 256, in each of two banks. The input bank comes before
    /// the modes, and the output bank after them.
    #[config(default = 0)]
    pub poles: usize,
    /// Gives the filter this many outputs, up to 65,536, which share its modes and its poles.
    /// Otherwise it has one.
    #[config(default = "None")]
    pub outputs: Option<usize>,
}

impl FwfConfig {
    /// Makes a filter that predicts zero. `options` is a device or a `(&device, dtype)` pair.
    ///
    /// Mixtures and poles are drawn from the device's random numbers.
    pub fn init(&self, options: impl Into<TensorCreationOptions>) -> Result<Fwf, FwfError> {
        self.check()?;
        let options = options.into();
        let dimensions @ Dimensions { modes, outputs, .. } = self.dimensions();
        let width = dimensions.width();
        let zeros = |size| Param::from_tensor(Tensor::zeros([size], options.clone()));
        let linear = || LinearPath { slopes: zeros(outputs * width), intercept: zeros(outputs) };
        Ok(Fwf {
            weights: Param::from_tensor(Tensor::zeros(
                [outputs * modes, self.order],
                options.clone(),
            )),
            log_widths: Param::from_tensor(Tensor::full([modes], self.sigma.ln(), options.clone())),
            centres: zeros(modes),
            mixing: self.mixed_modes.map(|modes| projection([width, modes], &options)),
            linear: self.linear.then(linear),
            memory: (self.poles > 0).then(|| self.memory(&options)),
            rcond: self.rcond,
        })
    }

    fn memory(&self, options: &TensorCreationOptions) -> Memory {
        let uniform = |low, high| {
            let spread = Distribution::Uniform(low, high);
            Param::from_tensor(Tensor::random([self.poles], spread, options.clone()))
        };
        let bank = || Poles { log_rates: uniform(-4.0, -0.5), angles: uniform(0.01, 1.0) };
        Memory {
            taps: projection([self.lags, self.poles], options),
            before: bank(),
            after: bank(),
            residues: Param::from_tensor(Tensor::zeros([2, self.poles], options.clone())),
            levels: None,
        }
    }

    pub(crate) fn dimensions(&self) -> Dimensions {
        Dimensions {
            lags: self.lags,
            modes: self.mixed_modes.unwrap_or(self.lags + 2 * self.poles),
            order: self.order,
            poles: self.poles,
            outputs: self.outputs.unwrap_or(1),
            is_mixed: self.mixed_modes.is_some(),
            is_linear: self.linear,
        }
    }

    pub(crate) fn check(&self) -> Result<(), FwfError> {
        require_within("lags", self.lags, 1..=MAX_LAGS)?;
        require_within("order", self.order, 1..=GaussianSeries::MAX_ORDER)?;
        require_within("mixed_modes", self.mixed_modes.unwrap_or(1), 1..=MAX_MODES)?;
        require_within("poles", self.poles, 0..=MAX_POLES)?;
        require_within("outputs", self.outputs.unwrap_or(1), 1..=MAX_OUTPUTS)?;
        let sigma = self.sigma;
        require("sigma", sigma, sigma > 0.0 && sigma.is_finite(), "positive and finite")?;
        check_rcond(self.rcond)
    }
}

/// A random matrix that keeps the variance of uncorrelated inputs.
fn projection(shape: [usize; 2], options: &TensorCreationOptions) -> Param<Tensor<2>> {
    let spread = Distribution::Normal(0.0, (shape[0] as f64).sqrt().recip());
    Param::from_tensor(Tensor::random(shape, spread, options.clone()))
}
