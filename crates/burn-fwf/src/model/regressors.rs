//! What a filter reads from a series, and what it predicts.

use std::ops::Range;

use super::{SMOOTHED_COLUMNS, Smoother, Smoothing};
use crate::{
    data::{Data, Past, Source, Term},
    rows::{Rows, Span},
    series::TARGET,
};

/// The inputs and the output of a filter. Each lag of each term is one column of the filter's rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Regressors {
    /// What the filter predicts: the target's level or its change.
    pub output: Source,
    /// The curved terms come first, because an additive filter has modes on its first columns.
    terms: Vec<Term>,
    /// If set, the columns are the states of this smoothing, and there are no terms.
    pub smoothing: Option<Smoothing>,
}

impl Regressors {
    pub fn new(output: Source, mut terms: Vec<Term>) -> Self {
        terms.sort_by_key(|term| !term.curved);
        Self { output, terms, smoothing: None }
    }

    pub fn smoothed(smoothing: Smoothing) -> Self {
        let output = Source::Change { span: 1, scale: 1.0 };
        Self { output, terms: Vec::new(), smoothing: Some(smoothing) }
    }

    /// Returns these regressors, rescaled for a target whose changes are `factor` times as large.
    pub fn rescaled(&self, factor: f64) -> Self {
        let mut scaled = self.clone();
        for source in
            scaled.terms.iter_mut().map(|term| &mut term.source).chain([&mut scaled.output])
        {
            if let Source::Change { scale, .. } = source {
                *scale *= factor;
            }
        }
        scaled
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// Returns regressors with the same terms, none of them curved.
    pub fn without_modes(&self) -> Self {
        Self::new(
            self.output,
            self.terms.iter().map(|term| Term::new(term.source, term.lags.clone())).collect(),
        )
    }

    pub fn columns(&self) -> usize {
        match self.smoothing {
            Some(_) => SMOOTHED_COLUMNS,
            None => self.terms.iter().map(|term| term.lags.len()).sum(),
        }
    }

    pub fn curved_columns(&self) -> usize {
        self.terms.iter().filter(|term| term.curved).map(|term| term.lags.len()).sum()
    }

    /// Each column's source and lag.
    pub fn each_column(&self) -> impl Iterator<Item = (Source, usize)> {
        self.terms.iter().flat_map(|term| term.lags.clone().map(|lag| (term.source, lag)))
    }

    /// The column and the lag of each earlier level of the target.
    pub fn past_targets(&self) -> impl Iterator<Item = (usize, usize)> {
        let columns = self.each_column().enumerate();
        columns
            .filter(|(_, (source, _))| *source == Source::LEVEL)
            .map(|(column, (_, lag))| (column, lag))
    }

    /// Each signal that a fitted row needs, with its lags. The row's own target is among them.
    pub fn reads(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        Term::new(self.output, 0..1).reads().chain(self.terms.iter().flat_map(Term::reads))
    }

    /// The rows of `data` whose target and whole window are known.
    pub fn usable_rows(&self, data: &Data) -> Rows {
        data.rows_with_known(self.reads())
    }

    /// The oldest lag that any term or the output reads.
    pub fn reach(&self) -> usize {
        self.reads().map(|(_, lags)| lags.end - 1).max().unwrap_or(0)
    }

    /// The standardised target that an output stands for.
    #[inline]
    pub fn target_of(&self, output: f64, past: &impl Past) -> f64 {
        match self.output {
            Source::Change { span, scale } => past.signal(TARGET, span) + scale * output,
            _ => output,
        }
    }

    /// Writes one row's columns at the head of `row`.
    #[inline]
    pub fn read_row(&self, past: &impl Past, mut row: &mut [f64]) {
        for term in &self.terms {
            let columns;
            (columns, row) = row.split_at_mut(term.lags.len());
            term.read(past, columns);
        }
    }

    /// Reads the columns of these rows, laid out as `[columns, rows]`.
    pub fn read(&self, data: &Data, rows: &Rows) -> Vec<f64> {
        if let Some(smoothing) = self.smoothing {
            return smoothed_columns(smoothing, data, rows);
        }
        let count = rows.count();
        let mut values = Vec::with_capacity(self.columns() * count);
        for Term { source, lags, .. } in &self.terms {
            data.extend(&mut values, *source, lags.start, rows);
            // Within a span, each lag's column is the previous lag's column shifted by one row. So
            // only its first value has to be read.
            for lag in lags.start + 1..lags.end {
                for Span { recording, rows } in rows.spans() {
                    let shifted = values.len() - count;
                    values.push(source.value(&data.at(*recording, rows.start), lag));
                    if rows.len() > 1 {
                        values.extend_from_within(shifted..shifted + rows.len() - 1);
                    }
                }
            }
        }
        values
    }

    /// The outputs that a filter should give on these rows.
    pub fn targets(&self, data: &Data, rows: &Rows) -> Vec<f64> {
        let mut targets = Vec::with_capacity(rows.count());
        data.extend(&mut targets, self.output, 0, rows);
        targets
    }
}

/// Returns a smoothing's columns for these rows. The smoothing has to run from the start of each
/// recording, whichever rows are wanted.
fn smoothed_columns(smoothing: Smoothing, data: &Data, rows: &Rows) -> Vec<f64> {
    let mut wanted: [Vec<f64>; SMOOTHED_COLUMNS] = Default::default();
    for spans in rows.spans().chunk_by(|p, q| p.recording == q.recording) {
        let end = spans[spans.len() - 1].rows.end;
        let columns = Smoother::new(smoothing).run(&data.targets(spans[0].recording, 0..end));
        for (wanted, column) in wanted.iter_mut().zip(columns.chunks_exact(end)) {
            spans.iter().for_each(|span| wanted.extend(&column[span.rows.clone()]));
        }
    }
    wanted.concat()
}
