//! `fwf`: from a file to a forecast, a plot and an equation.
//!
//! A file becomes a [`table`], its time columns a [`time`] grid, and the two together a
//! [`load::Recording`]. The [`commands`] hand recordings to `burn-fwf`, which holds all model logic.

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

/// An error and its causes, with the library's settings called by their flags.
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
