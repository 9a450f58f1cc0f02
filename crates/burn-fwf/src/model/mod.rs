//! Applies filters to a series.
//!
//! A filter only maps a row of numbers to a number. To forecast, something must build those rows
//! from the series, turn the outputs back into targets, and feed predictions back where targets are
//! missing. A [`Member`] is a model that does all this, and a forecaster is a weighted sum of
//! members, called a *stack*. The *lead* of a prediction is how many rows it lies past the last
//! known target.
//!
//! - `regressors.rs` turns the past of a row into a filter's lags.
//! - `stage.rs` pairs one filter with its regressors. A member (`member.rs`) has one stage, or one
//!   for each lead or each part of the day.
//! - `state.rs` steps a member through a series a row at a time, and `batch.rs` does so in batches.
//! - `smoothing/` is exponential smoothing, whose states can take the place of lags.
//! - `domain.rs` keeps the modes from extrapolating, and `stability.rs` detects forecasts that
//!   explode.
//! - `transform.rs` and `kind.rs` hold the choices that describe a model to the user.

mod batch;
mod domain;
mod kind;
mod member;
mod regressors;
mod smoothing;
mod stability;
mod stage;
mod state;
mod transform;

pub(crate) use batch::Track;
pub(crate) use domain::Domain;
pub use kind::{Aim, Kind};
pub(crate) use member::{Member, Schedule, WeightedMember};
pub(crate) use regressors::Regressors;
pub use smoothing::Smoothing;
pub(crate) use smoothing::{Mean, SMOOTHED_COLUMNS, Smoother, scans};
pub(crate) use stage::{FrozenFilter, Stage};
pub(crate) use state::MemberState;
pub use transform::Transform;
