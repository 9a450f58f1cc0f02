use burn::{
    config::Config,
    module::Param,
    tensor::{Tensor, TensorCreationOptions},
};

use crate::{Fwf, FwfError, error::require, moments::check_rcond};

/// Beyond this, features that matter lie where the Gaussian envelope underflows f64.
const MAX_ORDER: usize = 512;

/// The settings of an [`Fwf`].
#[derive(Config, Debug, PartialEq)]
pub struct FwfConfig {
    /// Values in each row, and so the number of modes.
    pub lags: usize,
    /// Features for each lag, from 1 to 512. A mode reaches about `sigma · √order` from its centre.
    pub order: usize,
    /// The width that every mode starts with.
    #[config(default = 1.0)]
    pub sigma: f64,
    /// The closed form drops eigenvalues at or below this share of the largest.
    #[config(default = 1e-10)]
    pub rcond: f64,
}

impl FwfConfig {
    /// A filter with zero weights and centres, on a device or a `(&device, dtype)` pair.
    pub fn init(&self, options: impl Into<TensorCreationOptions>) -> Result<Fwf, FwfError> {
        let Self { lags, order, sigma, rcond } = *self;
        require("lags", lags as f64, lags >= 1, "at least 1")?;
        require(
            "order",
            order as f64,
            (1..=MAX_ORDER).contains(&order),
            format_args!("from 1 to {MAX_ORDER}"),
        )?;
        require("sigma", sigma, sigma > 0.0 && sigma.is_finite(), "positive and finite")?;
        check_rcond(rcond)?;

        let options = options.into();
        Ok(Fwf {
            weights: Param::from_tensor(Tensor::zeros([lags, order], options.clone())),
            log_widths: Param::from_tensor(Tensor::full([lags], sigma.ln(), options.clone())),
            centres: Param::from_tensor(Tensor::zeros([lags], options)),
            rcond,
        })
    }
}
