//! The `fwf` command, which fits, forecasts and explains time series.
//!
//! The `burn-fwf` library holds all the model logic, and it needs evenly spaced numbers. People
//! have files with titles, footers, decimal commas and missing days instead. Most of this crate
//! closes that gap, in four stages:
//!
//! 1. [`table`] finds the table in a file: its separator, its header and its rows.
//! 2. [`time`] reads the time columns and gives each row a position on an evenly spaced grid.
//! 3. [`load`] uses those two to produce a [`load::Recording`], which holds a target, its inputs
//!    and their times.
//! 4. [`commands`] passes recordings to the library, and prints or [`plot`]s the results.
//!
//! A saved [`model`] also remembers how its file was read, and a [`fingerprint`] of the fitted
//! rows. Later commands use these to read new files in the same way and to tell which rows are new.

mod commands;
mod fingerprint;
mod formatting;
mod load;
mod lock;
mod model;
mod models;
mod output;
mod plot;
mod table;
mod time;

use std::process::ExitCode;

use burn_fwf::FwfError;
use clap::Parser;

use crate::commands::{ExplainCommand, FitCommand, ForecastCommand, PredictCommand, UpdateCommand};

/// Fits, forecasts and explains time series in text files and workbooks.
#[derive(Parser)]
#[command(name = "fwf", version)]
enum Command {
    /// Choose and fit a model, and compare it with simple ones on held-out rows
    Fit(FitCommand),
    /// Predict each row of a file from the rows before it
    Predict(PredictCommand),
    /// Forecast the rows to come
    Forecast(ForecastCommand),
    /// Show a model's modes and its equation
    Explain(ExplainCommand),
    /// Add new rows to a model
    Update(UpdateCommand),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Fit(command) => command.run(),
        Command::Predict(command) => command.run(),
        Command::Forecast(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Update(command) => command.run(),
    };
    match outcome {
        Err(error) if !output::is_closed_pipe(&error) => {
            output::note(format_args!("error: {}", describe(&error)));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Formats an error and its causes. Where the library names one of its settings, the message names
/// the matching flag instead.
fn describe(error: &anyhow::Error) -> String {
    let message = format!("{error:#}");
    match error.downcast_ref() {
        Some(FwfError::Setting { name, .. }) => {
            let flag = name.replace('_', "");
            let is_flag =
                ["lags", "memory", "horizon", "level", "warmup", "forget", "floor", "cap"]
                    .contains(&&*flag);
            if is_flag {
                message.replace(&format!("`{name}`"), &format!("--{flag}"))
            } else {
                message
            }
        }
        _ => message,
    }
}
