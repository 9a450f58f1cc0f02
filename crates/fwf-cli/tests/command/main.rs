//! The `fwf` binary, run as a user would run it.

mod fit;
mod forecast;
mod panel;
mod predict;
mod safety;
mod series;
mod support;
mod transcripts;
mod update;
