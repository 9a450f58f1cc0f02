//! The automatic fit and the forecaster, through their public API.

mod anomalies;
mod equation;
mod filters;
mod fitting;
mod forecasts;
mod model_file;
mod panels;
mod refusals;
mod sanity;
mod support;
mod training;
mod updates;
