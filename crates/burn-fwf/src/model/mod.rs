//! Filters at work on a series.
//!
//! [`Regressors`] turn the past of a row into a filter's lags. A [`Member`] has regressors and a
//! filter for each of its stages, and a forecaster is a weighted sum of members.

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
