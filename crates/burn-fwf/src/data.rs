//! Recordings, standardised on the fly, and the rows of them that a network can use.

use std::ops::Range;

use jiff::civil::DateTime;

use crate::{
    model::{Network, Past, Scale},
    rows::{Rows, Span},
    series::{Recording, TARGET, known_rows},
};

pub(crate) struct Data<'a> {
    pub recordings: Vec<Recording<'a>>,
    pub scales: Vec<Scale>,
    /// The missing rows of each signal.
    gaps: Vec<Rows>,
}

/// The measured past of one row.
#[derive(Clone, Copy)]
pub(crate) struct At<'a> {
    recording: &'a Recording<'a>,
    scales: &'a [Scale],
    row: usize,
}

impl<'a> At<'a> {
    pub fn new(recording: &'a Recording<'a>, scales: &'a [Scale], row: usize) -> Self {
        Self { recording, scales, row }
    }

    /// The row's own target, inputs and time.
    pub fn values(self) -> (f64, impl Iterator<Item = f64>, DateTime) {
        let inputs = (TARGET + 1..self.scales.len()).map(move |input| self.signal(input, 0));
        (self.signal(TARGET, 0), inputs, self.time())
    }
}

impl Past for At<'_> {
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
        let gaps_of = |signal: usize| {
            let each = recordings.iter().enumerate().flat_map(|(recording, own)| {
                missing_runs(own.signals[signal]).map(move |rows| Span { recording, rows })
            });
            each.collect()
        };
        Self { gaps: (0..scales.len()).map(gaps_of).collect(), recordings, scales }
    }

    pub fn inputs(&self) -> Range<usize> {
        TARGET + 1..self.scales.len()
    }

    pub fn at(&self, recording: usize, row: usize) -> At<'_> {
        At::new(&self.recordings[recording], &self.scales, row)
    }

    pub fn all(&self) -> Rows {
        let whole = |(recording, own): (usize, &Recording)| Span { recording, rows: 0..own.len() };
        self.recordings.iter().enumerate().map(whole).collect()
    }

    pub fn missing_values(&self) -> usize {
        self.gaps.iter().map(Rows::count).sum()
    }

    /// The rows whose target and whole window are known.
    pub fn usable(&self, network: &Network) -> Rows {
        self.having(network.reads())
    }

    /// The rows where each signal is known at each of its lags.
    pub fn having(&self, reads: impl IntoIterator<Item = (usize, Range<usize>)>) -> Rows {
        let mut holes = Vec::new();
        for (signal, lags) in reads {
            let starts = (0..self.recordings.len()).map(|recording| (recording, 0..lags.end - 1));
            let shadows = self.gaps[signal].spans().iter().map(|Span { recording, rows }| {
                (*recording, rows.start + lags.start..rows.end + lags.end - 1)
            });
            holes.extend(starts.chain(shadows).map(|(recording, rows)| Span { recording, rows }));
        }
        self.all().without(holes)
    }

    /// The standardised values of a signal over the last `most` rows of the longest recording.
    pub fn sample(&self, signal: usize, most: usize) -> Vec<f64> {
        let longest = self.recordings.iter().max_by_key(|recording| recording.len());
        let values = longest.map_or(&[][..], |recording| recording.signals[signal]);
        let known = known_rows(values);
        let recent = &values[known.saturating_sub(most)..known];
        recent.iter().map(|&value| self.scales[signal].standardise(value)).collect()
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
