//! The automatic fit and the forecaster, through their public API.

mod equation;
mod filters;
mod fitting;
mod forecasts;
mod model_file;
mod refusals;
mod support;
mod training;
mod updates;
