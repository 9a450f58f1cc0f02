//! The series as models read them: standardised, and with their gaps known.
//!
//! A model reads lags of several signals, of which the target is the first. Any value may be
//! missing, and a long series is too large to copy for each model. So [`Data`] keeps the recordings
//! as they are, standardises values as they are read, and works out which rows have all the values
//! that a model needs.
//!
//! - `scale.rs` standardises one signal.
//! - `term.rs` names what can be read: a signal, a change of the target or a calendar term.
//! - `calendar.rs` computes the calendar terms from a row's time.

mod calendar;
mod scale;
mod term;

use std::{ops::Range, sync::OnceLock};

use jiff::civil::DateTime;

pub(crate) use self::{
    calendar::{Calendar, Cycle},
    scale::{Scale, widened},
    term::{Past, Source, Term},
};
use crate::{
    rows::{Rows, Span},
    series::{Recording, TARGET, known_rows},
};

/// Some recordings of one system, and the scale of each of their signals.
pub(crate) struct Data<'a> {
    pub recordings: Vec<Recording<'a>>,
    pub scales: Vec<Scale>,
    /// The missing rows of each signal, once they have been looked for.
    gaps: OnceLock<Vec<Rows>>,
}

/// A view of a recording from one row, through which that row and earlier ones can be read.
#[derive(Clone, Copy)]
pub(crate) struct RowView<'a> {
    recording: &'a Recording<'a>,
    scales: &'a [Scale],
    row: usize,
}

impl RowView<'_> {
    pub fn target(self) -> f64 {
        self.signal(TARGET, 0)
    }

    pub fn inputs(self) -> impl Iterator<Item = f64> {
        (TARGET + 1..self.scales.len()).map(move |input| self.signal(input, 0))
    }
}

impl Past for RowView<'_> {
    #[inline(always)]
    fn signal(&self, signal: usize, lag: usize) -> f64 {
        self.scales[signal].standardise(self.recording.signals[signal][self.row - lag])
    }

    fn time(&self) -> DateTime {
        self.recording.time(self.row)
    }
}

impl<'a> Data<'a> {
    pub fn new(recordings: Vec<Recording<'a>>, scales: Vec<Scale>) -> Self {
        Self { recordings, scales, gaps: OnceLock::new() }
    }

    fn gaps(&self) -> &[Rows] {
        let gaps_of = |signal: usize| {
            let each = self.recordings.iter().enumerate().flat_map(|(recording, series)| {
                missing_runs(&series.signals[signal]).map(move |rows| Span { recording, rows })
            });
            each.collect()
        };
        self.gaps.get_or_init(|| (0..self.scales.len()).map(gaps_of).collect())
    }

    /// Returns the indices of the inputs that vary. Nothing can be learned from a constant one.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        (TARGET + 1..self.scales.len()).filter(|&input| !self.scales[input].is_constant())
    }

    pub fn has_inputs(&self) -> bool {
        self.inputs().next().is_some()
    }

    /// Returns the standardised targets of these rows.
    pub fn targets(&self, recording: usize, rows: Range<usize>) -> Vec<f64> {
        let mut targets = Vec::with_capacity(rows.len());
        self.extend(&mut targets, Source::LEVEL, 0, &Rows::of(recording, rows));
        targets
    }

    pub fn at(&self, recording: usize, row: usize) -> RowView<'_> {
        RowView { recording: &self.recordings[recording], scales: &self.scales, row }
    }

    /// Appends a source's value at one lag, for each of the rows.
    pub fn extend(&self, values: &mut Vec<f64>, source: Source, lag: usize, rows: &Rows) {
        for &Span { recording, ref rows } in rows.spans() {
            match source {
                // The usual source gets a loop that vectorises.
                Source::Signal(signal) => {
                    let raw = &self.recordings[recording].signals[signal]
                        [rows.start - lag..rows.end - lag];
                    let scale = self.scales[signal];
                    values.extend(raw.iter().map(|&value| scale.standardise(value)));
                }
                _ => values
                    .extend(rows.clone().map(|row| source.value(&self.at(recording, row), lag))),
            }
        }
    }

    pub fn all(&self) -> Rows {
        let whole =
            |(recording, series): (usize, &Recording)| Span { recording, rows: 0..series.len() };
        self.recordings.iter().enumerate().map(whole).collect()
    }

    pub fn missing_values(&self) -> usize {
        self.gaps().iter().map(Rows::count).sum()
    }

    /// Returns the rows for which each listed signal is known at all of its listed lags.
    pub fn rows_with_known(&self, reads: impl IntoIterator<Item = (usize, Range<usize>)>) -> Rows {
        let mut holes = Vec::new();
        for (signal, lags) in reads {
            let starts = (0..self.recordings.len()).map(|recording| (recording, 0..lags.end - 1));
            let shadows = self.gaps()[signal].spans().iter().map(|Span { recording, rows }| {
                (*recording, rows.start + lags.start..rows.end + lags.end - 1)
            });
            holes.extend(starts.chain(shadows).map(|(recording, rows)| Span { recording, rows }));
        }
        self.all().without(holes)
    }

    /// Chooses the rows from which to estimate a signal's statistics. They are the last `most` rows
    /// of the longest recording, without any missing values at either end.
    pub fn sampled_rows(&self, signal: usize, most: usize) -> Span {
        let lengths =
            self.recordings.iter().map(|recording| known_rows(&recording.signals[signal]));
        let (recording, end) =
            lengths.enumerate().max_by_key(|&(_, rows)| rows).unwrap_or_default();
        let values = &self.recordings[recording].signals[signal];
        let first = (end.saturating_sub(most)..end).find(|&row| !values[row].is_nan());
        Span { recording, rows: first.unwrap_or(end)..end }
    }

    /// The standardised values of a signal on its [`sampled_rows`](Self::sampled_rows).
    pub fn sample(&self, signal: usize, most: usize) -> Vec<f64> {
        let (mut values, rows) = (Vec::new(), Rows::from_iter([self.sampled_rows(signal, most)]));
        self.extend(&mut values, Source::Signal(signal), 0, &rows);
        values
    }
}

fn missing_runs(values: &[f64]) -> impl Iterator<Item = Range<usize>> {
    let mut row = 0;
    std::iter::from_fn(move || {
        let start = row + values[row..].iter().position(|value| value.is_nan())?;
        row = start + values[start..].iter().take_while(|value| value.is_nan()).count();
        Some(start..row)
    })
}
