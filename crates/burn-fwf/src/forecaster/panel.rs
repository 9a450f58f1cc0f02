//! The models of many series.

use std::collections::BTreeMap;

use super::Forecaster;
use crate::FwfError;

/// A forecaster for each of many series, made by [`Fit::run_panel`](crate::Fit::run_panel) or
/// [`load`](Self::load)ed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Panel {
    /// The forecasters, by the name of their series. Each works alone, and holds its own copy of
    /// any shared filter.
    pub models: BTreeMap<String, Forecaster>,
    /// The series that could not be fitted. These are not saved.
    pub failures: Vec<Failure>,
}

/// A series of a [`Panel`] that has no model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// The name of the series.
    pub name: String,
    /// The reason that the series could not be fitted.
    pub error: FwfError,
}
