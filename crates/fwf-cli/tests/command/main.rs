//! The `fwf` binary, run as a user would run it.

mod fit;
mod forecast;
mod predict;
mod safety;
mod support;
mod transcripts;
mod update;
