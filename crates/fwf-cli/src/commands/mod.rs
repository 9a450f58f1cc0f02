//! The subcommands. Each has a file that holds its flags and its `run` method.
//!
//! A model file may hold one series or thousands, and one bad series must not stop the rest. So
//! `predict`, `forecast` and `update` all work in the same way:
//!
//! 1. They load the models and read the data file as the fitted one was read.
//! 2. [`match_series`] pairs each model with its series in the file.
//! 3. They process each pair, and [`Notes`] collects the remarks and the failures.
//! 4. They write the results, and then print the notes on standard error.
//!
//! A single series is the same case with an empty [`Key`]. The other files are shared:
//! `predictions` adds intervals and draws plots, and `report` and `panel_report` format what `fit`
//! prints.

#[cfg(any(feature = "cuda", feature = "wgpu"))]
mod device;
mod explain;
mod fit;
mod forecast;
mod notes;
mod panel_report;
mod predict;
mod predictions;
mod report;
mod update;

use std::{borrow::Borrow, time::Duration};

use indicatif::ProgressBar;

use self::notes::Notes;
pub use self::{
    explain::ExplainCommand, fit::FitCommand, forecast::ForecastCommand, predict::PredictCommand,
    update::UpdateCommand,
};
use crate::{
    load::{FileContents, Key, RawSeries},
    model::Model,
};

/// Runs `work` under a spinner, which is shown only on a terminal.
fn with_spinner<T>(message: &'static str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let bar = ProgressBar::new_spinner().with_message(message);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    let result = work(&bar);
    bar.finish_and_clear();
    result
}

/// Pairs each model with its series in a file. A model with no series, or a series with no model,
/// gets a note.
fn match_series<M: Borrow<Model>>(
    models: impl IntoIterator<Item = M>,
    contents: &mut FileContents,
    notes: &mut Notes,
) -> Vec<(M, RawSeries)> {
    let (mut raw_series, mut pairs) = (contents.take_by_key(), Vec::new());
    for model in models {
        let key = &model.borrow().key;
        match raw_series.remove(key) {
            Some(raw) => pairs.push((model, raw)),
            None => notes.add(key, [format!("no rows in {}", contents.name())]),
        }
    }
    let mut unknown: Vec<Key> = raw_series.into_keys().collect();
    unknown.sort_unstable();
    unknown
        .iter()
        .for_each(|key| notes.add(key, ["skipped, as it is not among the models in use".into()]));
    pairs
}

/// Adds a note that says which series was plotted, if there were several.
fn note_plotted(key: &Key, among: usize, notes: &mut Notes) {
    if among > 1 {
        notes.add(&Key::default(), [format!("the plot is of {key} alone")]);
    }
}
