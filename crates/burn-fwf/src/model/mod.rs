//! Filters at work on a series.
//!
//! [`Regressors`] turn the past of a row into a filter's lags. A [`Member`] has regressors and a
//! filter for each of its stages, and a forecaster is a weighted sum of members.

mod batch;
mod calendar;
mod domain;
mod member;
mod regressors;
mod scale;
mod smoothing;
mod stability;
mod stage;
mod state;
mod term;
mod transform;

pub(crate) use batch::Track;
pub(crate) use calendar::{Calendar, Cycle};
pub(crate) use domain::Domain;
pub(crate) use member::{Member, Schedule, Weighted};
pub(crate) use regressors::Regressors;
pub(crate) use scale::Scale;
pub use smoothing::Smoothing;
pub(crate) use smoothing::{Mean, SMOOTHED_COLUMNS, Smoother, scans};
pub(crate) use stage::{Filter, Stage};
pub(crate) use state::State;
pub(crate) use term::{Past, Source, Term};
pub use transform::Transform;
