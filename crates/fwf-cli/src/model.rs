//! A forecaster, with what the command must remember about the files that it came from.

use std::mem::take;

use burn_fwf::{Forecaster, Series};

use crate::{
    load::{Key, Recording, Schema},
    stretch::Stretch,
    words::shortened,
};

pub struct Model {
    pub key: Key,
    pub forecaster: Forecaster,
    pub schema: Schema,
    /// The files that were fitted or added, oldest first.
    pub fitted: Vec<Stretch>,
}

impl Model {
    /// Its target and its series, as a plot names them.
    pub fn title(&self) -> String {
        let target = shortened(&self.schema.columns.target.title(), 50);
        if self.key.0.is_empty() {
            target
        } else {
            format!("{target} of {}", shortened(&self.key.to_string(), 30))
        }
    }

    /// Whether a recording's positions are those of the fitted rows, as both have times.
    pub fn shares_times(&self, recording: &Recording) -> bool {
        self.schema.grid.has_times() && recording.timeline.grid.has_times()
    }

    /// Whether a recording has the times of fitted rows only because its clock started again.
    pub fn sees_restart(&self, recording: &Recording) -> bool {
        let (start, fitted) = (recording.timeline.start(), self.forecaster.fitted_rows());
        let from = |position: i64| {
            let row = usize::try_from(position - start).unwrap_or(usize::MAX);
            recording.target.get(row..).unwrap_or_default()
        };
        let has_first_rows = |stretch: &Stretch| stretch.shared_start(from(stretch.start)) > 0;
        let has_last_rows = || {
            let (first, window) = self.forecaster.last_targets();
            match start > fitted.start {
                true => from(first + window.len() as i64 - 1).first() == window.last(),
                // An early value may have been revised. Counts could agree by chance.
                false => from(first).starts_with(window) && window.iter().any(|y| y.fract() != 0.0),
            }
        };
        self.shares_times(recording)
            && recording.timeline.may_restart()
            && start < fitted.end
            && !(self.fitted.iter().any(has_first_rows) || has_last_rows())
    }

    /// How many of a recording's rows were fitted on.
    pub fn count_fitted(&self, recording: &Recording) -> usize {
        let timeline = &recording.timeline;
        if !self.shares_times(recording) || self.sees_restart(recording) {
            let shared = self.fitted.iter().map(|stretch| stretch.shared_start(&recording.target));
            return shared.max().unwrap_or(0).min(timeline.rows());
        }
        let mut spans: Vec<_> = (self.fitted.iter())
            .map(|stretch| [stretch.start, stretch.end()].map(|at| timeline.rows_before(at)))
            .collect();
        spans.sort_unstable();
        let add = |(count, reached): (usize, usize), [first, end]: [usize; 2]| {
            (count + end.saturating_sub(first.max(reached)), reached.max(end))
        };
        spans.into_iter().fold((0, 0), add).0
    }

    /// Moves a recording's columns into a series for this model.
    pub fn series(&self, recording: &mut Recording) -> Series {
        series(std::slice::from_mut(recording), &self.schema, self.forecaster.needs_times())
    }
}

/// Moves the columns of recordings that follow on from each other into one series.
pub fn series(run: &mut [Recording], schema: &Schema, with_times: bool) -> Series {
    let times = run.iter().map(|recording| recording.timeline.calendar());
    let times = with_times.then(|| times.collect::<Option<Vec<_>>>()).flatten();
    let target = joined(run.iter_mut().map(|recording| take(&mut recording.target)));
    let inputs = (0..run[0].inputs.len())
        .map(|input| joined(run.iter_mut().map(|recording| take(&mut recording.inputs[input]))));
    let series = with_inputs(Series::new(target), schema, inputs);
    times.map(joined).into_iter().fold(series, Series::with_times)
}

/// Unlike `concat`, it does not copy the first part, which is usually the only one.
fn joined<T>(parts: impl IntoIterator<Item = Vec<T>>) -> Vec<T> {
    let append = |mut whole: Vec<T>, part| {
        whole.extend(part);
        whole
    };
    parts.into_iter().reduce(append).unwrap_or_default()
}

pub fn with_inputs(
    series: Series,
    schema: &Schema,
    inputs: impl Iterator<Item = Vec<f64>>,
) -> Series {
    let names = schema.columns.input_names().into_iter();
    names.zip(inputs).fold(series, |series, (name, values)| series.with_input(name, values))
}
