//! The Functional Wiener Filter as a trainable [Burn](https://burn.dev) module.
//!
//! The filter predicts from a row of lags with one learned curve, or *mode*, for each lag. It has
//! a closed form, and its weights, widths and centres also train with any Burn optimiser.
//!
//! ```
//! use burn::tensor::{DType, Device, Tensor};
//! use burn_fwf::FwfConfig;
//!
//! let options = (&Device::flex(), DType::F64);
//! let x = Tensor::<2>::from_data([[-1.0], [-0.5], [0.0], [0.5], [1.0]], options);
//! let d = x.clone().square().reshape([5]);
//!
//! let filter = FwfConfig::new(1, 5).init(options)?.fit(x.clone(), d.clone())?;
//! let error = (filter.forward(x)? - d).abs().max();
//! assert!(error.into_scalar::<f64>() < 1e-9);
//! # Ok::<(), burn_fwf::FwfError>(())
//! ```

mod config;
mod error;
mod filter;
mod moments;

pub use config::FwfConfig;
pub use error::FwfError;
pub use filter::Fwf;
pub use moments::Moments;
