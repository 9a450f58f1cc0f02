//! The Functional Wiener Filter for [Burn](https://burn.dev), and a forecaster around it.
//!
//! [`Fit`] takes plain series and needs no settings:
//!
//! ```
//! use burn_fwf::{Fit, Series};
//!
//! let logistic = std::iter::successors(Some(0.3), |x: &f64| Some(3.8 * x * (1.0 - x)));
//! let values: Vec<f64> = logistic.take(203).collect();
//!
//! let model = Fit::new().horizon(3).run(&[Series::new(&values[..200])])?;
//! let forecast = model.forecast(&Series::unknown(3))?;
//! assert!((forecast[2].value - values[202]).abs() < 1e-3);
//! let (lower, upper) = model.band(0.9)?.around(forecast[2]);
//! # Ok::<(), burn_fwf::FwfError>(())
//! ```
//!
//! [`Fwf`] is the filter as a Burn module. It predicts from a row of lags with learned curves, or
//! *modes*, and a forecaster is a weighted sum of such filters. [`FwfConfig::train`] fits every
//! parameter to raw rows, and any Burn optimiser works too. The weights alone have a closed form:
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

mod anomaly;
mod config;
mod data;
mod destination;
mod device;
mod error;
mod filter;
mod fit;
mod forecaster;
mod linalg;
mod model;
mod moments;
mod patterns;
mod progress;
mod readout;
mod rows;
mod series;
mod series_moments;
mod train;

pub use anomaly::{Anomaly, AnomalyKind};
pub use config::FwfConfig;
pub use destination::Destination;
pub use error::{FileProblem, FwfError};
pub use filter::{Fwf, FwfStepper, Levels, LinearPath, Memory, MemoryState, Poles};
pub use fit::Fit;
pub use forecaster::{
    Band, Choice, Duty, Examples, Explanation, Failure, Forecaster, HeldOut, MemberFilter, Mode,
    Panel, Prediction, Report, Stepper, Strategy, Updated,
};
pub use model::{Aim, Kind, Smoothing, Transform};
pub use moments::Moments;
pub use progress::{Phase, Progress};
pub use series::Series;
pub use train::Trainer;
