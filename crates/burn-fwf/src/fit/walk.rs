//! A pass of a network over the rows that it is trained on.

use jiff::civil::DateTime;

use super::training::Training;
use crate::{
    data::{At, Data},
    model::{Network, Past, Scratch},
    rows::{Rows, Span},
    series::TARGET,
};

/// Rows at the start of a sequence that only fill the memory.
const SETTLING_ROWS: usize = 48;

/// The rows of one round of training.
pub(super) struct Problem<'a> {
    pub data: &'a Data<'a>,
    pub sequences: Rows,
}

/// A row that was just evaluated.
pub(super) struct Visit<'a> {
    /// Whether it begins a sequence.
    pub starts: bool,
    /// What was measured and what was output, if the error counts.
    pub counted: Option<(f64, f64)>,
    pub scratch: &'a Scratch,
    pub memory: &'a [[f64; 2]],
}

/// Sums over the residuals.
#[derive(Clone, Copy, Default)]
pub(super) struct Residuals {
    pub count: f64,
    pub squares: f64,
    /// Of each with the one before it.
    products: f64,
}

impl Training {
    /// Evaluates each row in turn.
    pub fn walk(
        &self,
        network: &Network,
        Problem { data, sequences }: &Problem,
        mut visit: impl FnMut(Visit),
    ) -> Residuals {
        let (mut scratch, mut targets) = (Scratch::for_all([network].into_iter()), Vec::new());
        let (mut sums, mut previous) = (Residuals::default(), 0.0);
        for Span { recording, rows } in sequences.spans() {
            let mut memory = network.fresh_memory();
            let settling = if memory.is_empty() { 0 } else { SETTLING_ROWS.min(rows.len() / 4) };
            targets.clear();
            for (age, row) in rows.clone().enumerate() {
                let at = data.at(*recording, row);
                let output =
                    network.evaluate(&Run { at, targets: &targets }, &mut memory, &mut scratch);
                let measured = network.output.value(&at, 0);
                if self.is_sequential() {
                    let own = measured.is_nan() || self.feeds_back();
                    targets.push(if own { output } else { measured });
                }
                let counted = (age >= settling && !measured.is_nan()).then_some((measured, output));
                if counted.is_some() {
                    let residual = measured - output;
                    sums.count += 1.0;
                    sums.squares += residual * residual;
                    sums.products += residual * std::mem::replace(&mut previous, residual);
                }
                visit(Visit { starts: age == 0, counted, scratch: &scratch, memory: &memory });
            }
        }
        sums
    }

    /// Each starts on a full window. A sequential one runs on through missing targets.
    pub fn sequences(&self, data: &Data, rows: &Rows) -> Rows {
        let usable = data.usable(&self.network).within(rows);
        if !self.is_sequential() {
            return usable.thinned(self.most_rows, 8);
        }
        let driven = data.having(self.network.reads().filter(|(signal, _)| *signal != TARGET));
        let driven = driven.within(rows).thinned(self.most_rows, 2048);
        let from_full_window = |Span { recording, rows }| {
            let spans = usable.spans();
            let next = spans
                .partition_point(|span| (span.recording, span.rows.end) <= (recording, rows.start));
            let full = spans.get(next).filter(|span| span.recording == recording)?;
            Some(Span { recording, rows: full.rows.start.max(rows.start)..rows.end })
        };
        driven.pieces(self.free_run.unwrap_or(usize::MAX)).filter_map(from_full_window).collect()
    }
}

impl Residuals {
    /// The variance that independent residuals would need in order to say as little as these.
    pub fn noise(&self, used_parameters: f64) -> f64 {
        let correlation = (self.products / self.squares).clamp(0.0, 0.99);
        let freedom = (self.count - used_parameters).max(0.1 * self.count);
        self.squares / freedom * (1.0 + correlation) / (1.0 - correlation)
    }
}

/// The measured past, with the targets of the current sequence laid over it.
struct Run<'a> {
    at: At<'a>,
    targets: &'a [f64],
}

impl Past for Run<'_> {
    #[inline(always)]
    fn signal(&self, signal: usize, lag: usize) -> f64 {
        match self.targets.len().checked_sub(lag) {
            Some(index) if signal == TARGET => self.targets[index],
            _ => self.at.signal(signal, lag),
        }
    }

    fn time(&self) -> DateTime {
        self.at.time()
    }
}
