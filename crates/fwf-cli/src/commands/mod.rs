//! One file for each command: its flags, and what it does with them.

#[cfg(any(feature = "cuda", feature = "wgpu"))]
mod device;
mod explain;
mod fit;
mod forecast;
mod predict;
mod predictions;
mod report;
mod update;

use std::time::Duration;

use indicatif::ProgressBar;

pub use self::{explain::Explain, fit::Fit, forecast::Forecast, predict::Predict, update::Update};
use crate::{load::Recording, output::note};

/// Does work under a spinner, which only a terminal shows.
fn working<T>(message: &'static str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let bar = ProgressBar::new_spinner().with_message(message);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    let result = work(&bar);
    bar.finish_and_clear();
    result
}

fn note_reading(recording: &Recording) {
    recording.notes.iter().for_each(|text| note(format_args!("{}: {text}", recording.name)));
}
