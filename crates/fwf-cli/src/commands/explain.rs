//! `fwf explain`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use burn_fwf::{Choice, Explanation, Mode};
use serde::Serialize;

use super::{
    note_plotted,
    notes::Notes,
    report::{choices, section},
};
use crate::{
    formatting::{count, quoted, short_number, shortened},
    load::Key,
    model::Model,
    models::{Models, SeriesFilter},
    output::{check_outputs, print},
    plot::{self, Curve, PlotFile},
};

/// The most modes that the text and the plot show. The JSON has all of them.
const SHOWN_MODES: usize = 12;

#[derive(clap::Args)]
pub struct ExplainCommand {
    /// A model that `fwf fit --output` saved
    model: PathBuf,

    /// Draw the largest modes, as PNG or SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PlotFile>,

    /// Report as JSON, with every mode's curve
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    only: SeriesFilter,
}

#[derive(Serialize)]
struct ExplanationJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    series: Option<&'a Key>,
    target: String,
    inputs: Vec<String>,
    choices: &'a [Choice],
    #[serde(flatten)]
    explanation: Explanation,
}

impl ExplainCommand {
    pub fn run(self) -> Result<()> {
        check_outputs(self.plot.as_ref().map(PlotFile::path), [&*self.model])?;
        let (models, mut notes) = (Models::load(&self.model)?.only(&self.only)?, Notes::default());
        if let Some(file) = &self.plot {
            draw(&models.0[0], file)?;
            note_plotted(&models.0[0].key, models.0.len(), &mut notes);
        }
        let all = models.0.iter();
        print(match (self.json, models.is_panel()) {
            (true, true) => serde_json::to_string_pretty(&all.map(json).collect::<Vec<_>>())?,
            (true, false) => serde_json::to_string_pretty(&json(&models.0[0]))?,
            (false, _) => all.map(text).collect::<Vec<_>>().join("\n\n"),
        })?;
        notes.print();
        Ok(())
    }
}

/// Splits the modes into those that are shown and the rest.
fn split(modes: &[Mode]) -> (&[Mode], &[Mode]) {
    modes.split_at(modes.len().min(SHOWN_MODES))
}

fn draw(model: &Model, file: &PlotFile) -> Result<()> {
    let (modes, inputs) = (model.forecaster.explain().modes, model.schema.columns.input_names());
    let (shown, others) = split(&modes);
    ensure!(!shown.is_empty(), "the model is a naive forecast, and has no modes to draw");
    let curves: Vec<Curve> = shown.iter().map(|mode| curve(mode, &inputs)).collect();
    let which =
        if others.is_empty() { "modes".into() } else { format!("largest {} modes", shown.len()) };
    file.write(plot::modes(&format!("{}: the {which}", model.title()), &curves))
}

fn json(Model { key, forecaster, schema, .. }: &Model) -> ExplanationJson<'_> {
    ExplanationJson {
        series: (!key.0.is_empty()).then_some(key),
        target: schema.columns.target.title(),
        inputs: schema.columns.input_names(),
        choices: &forecaster.report().choices,
        explanation: forecaster.explain(),
    }
}

fn text(Model { key, forecaster, schema, .. }: &Model) -> String {
    let Explanation { modes, equation, .. } = forecaster.explain();
    let (shown, others) = split(&modes);
    let mut lines = vec![format!("{:>6}  {:19} {}", "share", "variable", "effect on the target")];
    lines.extend(shown.iter().map(line));
    if !others.is_empty() {
        let share: f64 = others.iter().map(|mode| mode.share).sum();
        lines.push(format!("{:5.1}%  {}", 100.0 * share, count(others.len(), "other mode")));
    }
    let series = (!key.0.is_empty()).then(|| section("series", &[key.to_string()]));
    let sections = [
        section("target", &[quoted(&schema.columns.target.title())]),
        section("model", &choices(forecaster.report())),
        section("modes", if shown.is_empty() { &[] } else { &lines }).trim_end().into(),
        format!("\n{}", equation.trim_end()),
    ];
    series.into_iter().chain(sections).collect::<Vec<_>>().join("\n")
}

fn line(mode: &Mode) -> String {
    let effects = || mode.curve.iter().map(|&(_, effect)| effect);
    let (low, high) = (effects().fold(f64::NAN, f64::min), effects().fold(f64::NAN, f64::max));
    format!(
        "{:5.1}%  {:19} {} to {}",
        100.0 * mode.share,
        mode.variable,
        short_number(low),
        short_number(high)
    )
}

/// A mode's curve for the plot. It is labelled with the input's name, where the equation has `x1`.
fn curve(mode: &Mode, inputs: &[String]) -> Curve {
    let named = || {
        let (number, lag) = mode.variable.strip_prefix('x')?.split_once('[')?;
        let name = inputs.get(number.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some(format!("{}[{lag}", shortened(name, 24)))
    };
    let (x, y) = mode.curve.iter().copied().unzip();
    Curve { name: named().unwrap_or_else(|| mode.variable.clone()), share: mode.share, x, y }
}
