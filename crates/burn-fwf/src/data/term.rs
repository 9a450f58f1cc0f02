//! What a filter reads: runs of lags of the standardised signals.

use std::ops::Range;

use jiff::civil::DateTime;

use super::Calendar;
use crate::series::TARGET;

/// The standardised signals, seen from one row.
pub(crate) trait Past {
    fn signal(&self, signal: usize, lag: usize) -> f64;
    fn time(&self) -> DateTime;
}

/// A quantity that a filter can read or predict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Signal(usize),
    /// `(y[t] - y[t - span]) / scale`.
    Change {
        span: usize,
        scale: f64,
    },
    Calendar(Calendar),
}

impl Source {
    pub const LEVEL: Self = Self::Signal(TARGET);

    #[inline(always)]
    pub fn value(self, past: &impl Past, lag: usize) -> f64 {
        match self {
            Self::Signal(signal) => past.signal(signal, lag),
            Self::Change { span, scale } => {
                (past.signal(TARGET, lag) - past.signal(TARGET, lag + span)) / scale
            }
            Self::Calendar(calendar) => calendar.value(past.time()),
        }
    }
}

/// A source at consecutive lags, each a column of a filter's rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    pub source: Source,
    pub lags: Range<usize>,
    /// Whether each lag has a mode of its own beside its slope.
    pub curved: bool,
}

impl Term {
    pub fn new(source: Source, lags: Range<usize>) -> Self {
        Self { source, lags, curved: false }
    }

    /// Writes the source's value at each of the term's lags.
    #[inline(always)]
    pub fn read(&self, past: &impl Past, values: &mut [f64]) {
        let each = values.iter_mut().zip(self.lags.start..);
        match self.source {
            // The usual source gets a loop with no branch.
            Source::Signal(signal) => {
                each.for_each(|(value, lag)| *value = past.signal(signal, lag))
            }
            source => each.for_each(|(value, lag)| *value = source.value(past, lag)),
        }
    }

    /// Each signal that the term reads, with the lags that it reads.
    pub fn reads(&self) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
        let (lags, Range { start, end }) = (self.lags.clone(), self.lags.clone());
        let reads = match self.source {
            Source::Signal(signal) => [Some((signal, lags)), None],
            Source::Change { span, .. } => {
                [Some((TARGET, lags)), Some((TARGET, start + span..end + span))]
            }
            Source::Calendar(_) => [None, None],
        };
        reads.into_iter().flatten()
    }
}
