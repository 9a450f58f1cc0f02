//! Splits the rows in time order, into rows to fit on and later rows to score on.

use crate::{
    data::Data,
    rows::{Rows, Span},
};

/// Models are chosen on at most this many of the latest rows, and then solved on all.
const SEARCH_ROWS: usize = 120_000;

const LONGEST_RUN: usize = 2000;

/// With fewer rows than this, half of them are held out, because a smaller share would give too
/// noisy a score.
const SHORT_SERIES: usize = 1500;

/// Consecutive parts of the rows. Each part after the first is a held-out fold, and is forecast by
/// a model that was fitted on all the parts before it.
pub(super) struct Folds {
    pub parts: Vec<Rows>,
}

impl Folds {
    /// Cuts the rows into parts. The parts' sizes are counted in `usable` rows, so that gaps do not
    /// leave a fold short.
    pub fn new(data: &Data, usable: &Rows, horizon: usize) -> Self {
        let usable = usable.last(SEARCH_ROWS);
        let count = usable.count();
        let held = if count < SHORT_SERIES { count / 2 } else { count / 4 };
        let held = held.max((4 * horizon).min(count / 2));
        let folds = if held > count / 3 { 4 } else { 2 };

        let all = data.all();
        let position = |index: usize| {
            let (recording, row) = usable.slice(index..index + 1).iter().next()?;
            let earlier = |span: &&Span| span.recording < recording;
            Some(
                all.spans().iter().filter(earlier).map(|span| span.rows.len()).sum::<usize>() + row,
            )
        };
        let starts = (0..=folds).map(|fold| count - held + held * fold / folds);
        let cuts: Vec<usize> = [0]
            .into_iter()
            .chain(starts)
            .map(|index| position(index).unwrap_or(usize::MAX))
            .collect();
        Self { parts: cuts.windows(2).map(|cut| all.slice(cut[0]..cut[1])).collect() }
    }

    /// Holds out the end of each recording, as one fold. `held` maps a recording's length to the
    /// number of rows to hold out.
    pub fn ends(data: &Data, held: impl Fn(usize) -> usize) -> Self {
        let all = data.all();
        let end = |Span { recording, rows }: &Span| Span {
            recording: *recording,
            rows: rows.end - held(rows.end)..rows.end,
        };
        let ends: Vec<Span> = all.spans().iter().map(end).collect();
        Self { parts: vec![all.without(ends.clone()), ends.into_iter().collect()] }
    }

    pub fn held_out(&self) -> &[Rows] {
        &self.parts[1..]
    }

    pub fn held_rows(&self) -> usize {
        self.held_out().iter().map(Rows::count).sum()
    }

    /// The rows of the first `parts` parts.
    pub fn first(&self, parts: usize) -> Rows {
        let mut spans: Vec<Span> =
            self.parts[..parts].iter().flat_map(Rows::spans).cloned().collect();
        spans.sort_by_key(|span| (span.recording, span.rows.start));
        Rows::from_iter(spans).joined()
    }

    /// The length of the free runs that a simulation is judged on.
    pub fn longest_run(&self) -> usize {
        let spans = self.held_out().iter().flat_map(Rows::spans);
        spans.map(|span| span.rows.len()).max().unwrap_or(1).min(LONGEST_RUN)
    }

    pub fn all(&self) -> Rows {
        self.first(self.parts.len())
    }
}
