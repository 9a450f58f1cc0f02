//! Sets of rows across recordings. A set is held as runs of consecutive rows, so its memory grows
//! with the number of gaps and not with the number of rows.

use std::ops::Range;

/// Consecutive rows of one recording.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Span {
    pub recording: usize,
    pub rows: Range<usize>,
}

/// Spans that are not empty and do not overlap, in time order.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Rows(Vec<Span>);

impl FromIterator<Span> for Rows {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        Self(spans.into_iter().filter(|span| !span.rows.is_empty()).collect())
    }
}

impl Rows {
    pub fn of(recording: usize, rows: Range<usize>) -> Self {
        Self::from_iter([Span { recording, rows }])
    }

    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|span| span.rows.len()).sum()
    }

    /// Each row as `(recording, row)`.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().flat_map(|span| span.rows.clone().map(|row| (span.recording, row)))
    }

    /// The rows at these positions in the set.
    pub fn slice(&self, positions: Range<usize>) -> Self {
        let mut passed = 0;
        let part = |Span { recording, rows }: &Span| {
            let row = |at: usize| rows.start + at.saturating_sub(passed).min(rows.len());
            let kept = row(positions.start)..row(positions.end);
            passed += rows.len();
            Span { recording: *recording, rows: kept }
        };
        self.0.iter().map(part).collect()
    }

    /// Merges the spans that touch each other.
    pub fn joined(mut self) -> Self {
        self.0.dedup_by(|next, span| {
            let touches = (span.recording, span.rows.end) == (next.recording, next.rows.start);
            span.rows.end = if touches { next.rows.end } else { span.rows.end };
            touches
        });
        self
    }

    pub fn last(&self, count: usize) -> Self {
        self.slice(self.count().saturating_sub(count)..usize::MAX)
    }

    /// The spans, cut to at most `longest` rows each.
    pub fn pieces(&self, longest: usize) -> impl Iterator<Item = Span> {
        self.0.iter().flat_map(move |Span { recording, rows }| {
            rows.clone().step_by(longest).map(move |start| Span {
                recording: *recording,
                rows: start..rows.end.min(start.saturating_add(longest)),
            })
        })
    }

    /// Splits the rows into sets of `size`. The last set may be smaller.
    pub fn batches(&self, size: usize) -> impl Iterator<Item = Self> {
        let (mut spans, mut rest) = (self.0.iter().cloned(), None);
        std::iter::from_fn(move || {
            let (mut batch, mut room) = (Vec::new(), size);
            while room > 0
                && let Some(Span { recording, rows }) = rest.take().or_else(|| spans.next())
            {
                let cut = rows.start + room.min(rows.len());
                room -= cut - rows.start;
                batch.push(Span { recording, rows: rows.start..cut });
                rest = (cut < rows.end).then_some(Span { recording, rows: cut..rows.end });
            }
            (!batch.is_empty()).then_some(Self(batch))
        })
    }

    /// Keeps about `most` of the rows, in evenly spread pieces of up to `longest` rows.
    pub fn thinned(&self, most: usize, longest: usize) -> Self {
        let (share, mut credit) = (most as f64 / self.count() as f64, 0.0);
        let due = |piece: &Span| {
            let length = piece.rows.len() as f64;
            credit += share * length;
            let due = credit > 0.0;
            credit -= if due { length } else { 0.0 };
            due
        };
        self.pieces(longest).filter(due).collect::<Self>().joined()
    }

    pub fn filter(&self, keep: impl Fn(usize, usize) -> bool) -> Self {
        let single = |(recording, row)| Span { recording, rows: row..row + 1 };
        let kept = self.iter().filter(|&(recording, row)| keep(recording, row));
        kept.map(single).collect::<Self>().joined()
    }

    /// The rows that are in none of the `holes`, which may overlap.
    pub fn without(&self, mut holes: Vec<Span>) -> Self {
        holes.sort_unstable_by_key(|hole| (hole.recording, hole.rows.start));
        let (mut kept, mut holes) = (Vec::new(), holes.into_iter().peekable());
        // `covered` is the recording and the row at which the holes seen so far end.
        let mut covered = (0, 0);
        for Span { recording, rows } in self.0.iter().cloned() {
            let resume = |covered: (usize, usize)| covered.max((recording, rows.start)).1;
            while let Some(hole) =
                holes.next_if(|hole| (hole.recording, hole.rows.start) < (recording, rows.end))
            {
                if hole.recording == recording {
                    kept.push(Span { recording, rows: resume(covered)..hole.rows.start });
                    covered = covered.max((recording, hole.rows.end));
                }
            }
            kept.push(Span { recording, rows: resume(covered)..rows.end });
        }
        kept.into_iter().collect()
    }

    /// The rows that are also in `other`.
    pub fn within(&self, other: &Self) -> Self {
        self.without(self.without(other.0.clone()).0)
    }
}
