//! `fwf explain`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use burn_fwf::{Choice, Explanation, Mode};
use serde::Serialize;

use super::report::{choices, section};
use crate::{
    model::Model,
    output::{check_outputs, print},
    plot::{self, Curve, PlotFile},
    words::{count, figure, quoted, shortened},
};

/// More modes than this are too many to take in, and are left to the JSON.
const SHOWN_MODES: usize = 12;

#[derive(clap::Args)]
pub struct Explain {
    /// A model that `fwf fit --output` saved
    model: PathBuf,

    /// Draw the largest modes, as PNG or SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PlotFile>,

    /// Report as JSON, with every mode's curve
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Json<'a> {
    target: &'a str,
    inputs: &'a [String],
    choices: &'a [Choice],
    #[serde(flatten)]
    explanation: &'a Explanation,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        check_outputs(self.plot.as_ref().map(PlotFile::path), [&*self.model])?;
        let Model { forecaster, schema, .. } = Model::load(&self.model)?;
        let (target, inputs) = (schema.columns.target.title(), schema.columns.input_names());
        let explanation = forecaster.explain();
        let (shown, others) = explanation.modes.split_at(explanation.modes.len().min(SHOWN_MODES));

        if let Some(file) = &self.plot {
            ensure!(!shown.is_empty(), "the model is a naive forecast, and has no modes to draw");
            let curves: Vec<Curve> = shown.iter().map(|mode| curve(mode, &inputs)).collect();
            let which = if others.is_empty() {
                "modes".into()
            } else {
                format!("largest {} modes", shown.len())
            };
            file.write(plot::modes(&format!("{}: the {which}", shortened(&target, 50)), &curves))?;
        }
        if self.json {
            let choices = &forecaster.report().choices;
            let json =
                Json { target: &target, inputs: &inputs, choices, explanation: &explanation };
            return print(serde_json::to_string_pretty(&json)?);
        }

        let mut modes =
            vec![format!("{:>6}  {:20}{}", "share", "variable", "effect on the target")];
        modes.extend(shown.iter().map(line));
        if !others.is_empty() {
            let share: f64 = others.iter().map(|mode| mode.share).sum();
            modes.push(format!("{:5.1}%  {}", 100.0 * share, count(others.len(), "other mode")));
        }
        print(section("target", &[quoted(&target)]))?;
        print(section("model", &choices(forecaster.report())))?;
        print(section("modes", if shown.is_empty() { &[] } else { &modes }).trim_end())?;
        print(format_args!("\n{}", explanation.equation.trim_end()))
    }
}

fn line(mode: &Mode) -> String {
    let effects = || mode.curve.iter().map(|&(_, effect)| effect);
    let (low, high) = (effects().fold(f64::NAN, f64::min), effects().fold(f64::NAN, f64::max));
    format!("{:5.1}%  {:20}{} to {}", 100.0 * mode.share, mode.variable, figure(low), figure(high))
}

/// Calls an input by its name, where the equation has `x1`.
fn curve(mode: &Mode, inputs: &[String]) -> Curve {
    let named = || {
        let (number, lag) = mode.variable.strip_prefix('x')?.split_once('[')?;
        let name = inputs.get(number.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some(format!("{}[{lag}", shortened(name, 24)))
    };
    let (x, y) = mode.curve.iter().copied().unzip();
    Curve { name: named().unwrap_or_else(|| mode.variable.clone()), share: mode.share, x, y }
}
