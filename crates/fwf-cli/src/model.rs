//! A forecaster, with what the command must remember about the files that it came from.

use std::mem::take;

use burn_fwf::{Forecaster, Series};

use crate::{
    fingerprint::{Fingerprint, Overlap, known_rows},
    formatting::shortened,
    load::{Key, Recording, Schema},
};

pub struct Model {
    pub key: Key,
    pub forecaster: Forecaster,
    pub schema: Schema,
    /// A fingerprint of each run of rows that was fitted or added by an update, oldest first.
    pub fitted: Vec<Fingerprint>,
}

impl Model {
    /// The title of this model's plots: the target's name, and the series' name if it has one.
    pub fn title(&self) -> String {
        let target = shortened(&self.schema.columns.target.title(), 50);
        if self.key.0.is_empty() {
            target
        } else {
            format!("{target} of {}", shortened(&self.key.to_string(), 30))
        }
    }

    /// Whether both the fitted data and the recording have times, so that their positions can be
    /// compared.
    pub fn shares_times(&self, recording: &Recording) -> bool {
        self.schema.grid.has_times() && recording.timeline.grid.has_times()
    }

    /// Compares a recording that starts at position `start` with the fitted series that forecasts
    /// continue.
    pub fn overlap(&self, start: i64, recording: &Recording) -> Overlap {
        let first = self.forecaster.fitted_rows().start;
        let continued =
            self.fitted.iter().rposition(|fingerprint| fingerprint.start <= first).unwrap_or(0);
        let mut overlap = Overlap::default();
        for fingerprint in &self.fitted[continued..] {
            fingerprint.compare(start, recording, &mut overlap);
        }
        overlap
    }

    /// Counts the recording's rows that repeat fitted rows, judging by their values alone. It tries
    /// the recording against the start and against the end of each fingerprint.
    fn count_repeated(&self, recording: &Recording) -> usize {
        let repeats = |fingerprint: &&Fingerprint| {
            let rows = known_rows(&recording.target) as i64;
            [fingerprint.start, fingerprint.start.max(fingerprint.end() - rows)].into_iter().any(
                |start| {
                    let mut overlap = Overlap::default();
                    fingerprint.compare(start, recording, &mut overlap);
                    overlap.agrees()
                },
            )
        };
        let longest = self.fitted.iter().filter(repeats).map(|fingerprint| fingerprint.rows).max();
        longest.unwrap_or(0).min(recording.timeline.rows())
    }

    /// How many rows a recording that starts at position `start` goes beyond the last fitted
    /// target. The result is negative if the recording ends earlier.
    pub fn rows_beyond(&self, start: i64, recording: &Recording) -> i64 {
        start + known_rows(&recording.target) as i64
            - self.fitted.last().map_or(0, Fingerprint::end)
    }

    /// Whether a recording seems to overlap the fitted rows only because its clock or index started
    /// again, so that its rows are really new.
    ///
    /// A recording that goes beyond the fitted rows and agrees with most of them is not a restart.
    /// It is the same series with some rows revised.
    pub fn clock_restarted(&self, recording: &Recording) -> bool {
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
        if !self.shares_times(recording) || self.clock_restarted(recording) {
            return self.count_repeated(recording);
        }
        let mut spans: Vec<_> = (self.fitted.iter())
            .map(|fingerprint| {
                [fingerprint.start, fingerprint.end()].map(|at| timeline.rows_before(at))
            })
            .collect();
        spans.sort_unstable();
        // The spans may overlap, and each row must be counted only once.
        let (mut count, mut reached) = (0, 0);
        for [first, end] in spans {
            count += end.saturating_sub(first.max(reached));
            reached = reached.max(end);
        }
        count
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
    match times {
        Some(times) => series.with_times(joined(times)),
        None => series,
    }
}

/// Concatenates vectors. Unlike `concat`, this does not copy the first, which is usually the only
/// one.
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
