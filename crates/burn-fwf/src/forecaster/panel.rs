//! The models of many series.

use std::collections::BTreeMap;

use super::Forecaster;
use crate::FwfError;

/// A forecaster for each of many series, made by [`Fit::run_panel`](crate::Fit::run_panel) or
/// [`load`](Self::load)ed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Panel {
    /// By the name of each one's series. Each works alone, and holds its own copy of a shared
    /// filter.
    pub models: BTreeMap<String, Forecaster>,
    /// The series that could not be fitted. These are not saved.
    pub failures: Vec<Failure>,
}

/// A series of a [`Panel`] that has no model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// Its name.
    pub name: String,
    /// Why not.
    pub error: FwfError,
}
