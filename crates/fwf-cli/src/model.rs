//! A forecaster, with what the command must remember about the files that it came from.

use std::mem::take;

use burn_fwf::{Forecaster, Series};

use crate::{
    load::{Key, Recording, Schema},
    stretch::{Overlap, Stretch, known_rows},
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

    /// How a recording that starts at this position compares with the series that forecasts continue.
    pub fn overlap(&self, start: i64, recording: &Recording) -> Overlap {
        let first = self.forecaster.fitted_rows().start;
        let continued = self.fitted.iter().rposition(|stretch| stretch.start <= first).unwrap_or(0);
        let mut overlap = Overlap::default();
        self.fitted[continued..].iter().for_each(|own| own.compare(start, recording, &mut overlap));
        overlap
    }

    /// How many of a recording's rows are those at the start or at the end of a fitted stretch.
    fn count_repeated(&self, recording: &Recording) -> usize {
        let repeats = |stretch: &&Stretch| {
            let rows = known_rows(&recording.target) as i64;
            [stretch.start, stretch.start.max(stretch.end() - rows)].into_iter().any(|start| {
                let mut overlap = Overlap::default();
                stretch.compare(start, recording, &mut overlap);
                overlap.agrees()
            })
        };
        let longest = self.fitted.iter().filter(repeats).map(|stretch| stretch.rows).max();
        longest.unwrap_or(0).min(recording.timeline.rows())
    }

    /// How far a recording that starts at this position goes beyond the last fitted target.
    pub fn rows_beyond(&self, start: i64, recording: &Recording) -> i64 {
        start + known_rows(&recording.target) as i64 - self.fitted.last().map_or(0, Stretch::end)
    }

    /// Whether a recording may have the times of fitted rows only because its clock started again.
    /// If it goes beyond them and agrees with most, then the others were revised.
    pub fn sees_restart(&self, recording: &Recording) -> bool {
        let (timeline, start) = (&recording.timeline, recording.timeline.start());
        if !self.shares_times(recording)
            || !timeline.may_restart()
            || start >= self.forecaster.fitted_rows().end
        {
            return false;
        }
        let overlap = self.overlap(start, recording);
        match self.rows_beyond(start, recording) {
            ..0 => true,
            0 => !overlap.agrees(),
            1.. => !overlap.mostly_agrees(),
        }
    }

    /// How many of a recording's rows were fitted on.
    pub fn count_fitted(&self, recording: &Recording) -> usize {
        let timeline = &recording.timeline;
        if !self.shares_times(recording) || self.sees_restart(recording) {
            return self.count_repeated(recording);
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
