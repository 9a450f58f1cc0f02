//! One file for each command: its flags, and what it does with them.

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

/// Does work under a spinner, which only a terminal shows.
fn with_spinner<T>(message: &'static str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let bar = ProgressBar::new_spinner().with_message(message);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    let result = work(&bar);
    bar.finish_and_clear();
    result
}

/// Pairs each model with its series in a file. Series that only one of the two has are noted.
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

/// Says which series a plot is of, if there was a choice.
fn note_plotted(key: &Key, among: usize, notes: &mut Notes) {
    if among > 1 {
        notes.add(&Key::default(), [format!("the plot is of {key} alone")]);
    }
}
