//! The state of a member as it moves through a series, a row at a time.

use jiff::civil::DateTime;

use super::{Member, Smoother, Stage};
use crate::{data::Past, series::TARGET};

/// What a member remembers between rows.
///
/// For each row, call [`enter`](Self::enter), then [`predict`](Self::predict) if a prediction is
/// wanted, and then [`observe`](Self::observe). If the target is missing, the prediction takes its
/// place.
#[derive(Clone, Debug)]
pub(crate) struct MemberState {
    /// A ring buffer of `depth` standardised values for each signal.
    pub rings: Vec<f64>,
    /// The length of each ring, which is a power of two.
    pub depth: usize,
    /// The current row's place in each ring.
    pub head: usize,
    /// The rows that must still pass before the member can predict. The countdown begins once every
    /// signal has had a value.
    pub waiting: usize,
    /// How far the current row lies past the last known target.
    pub lead: usize,
    /// The states of the filter's banks.
    pub memory: Vec<[f64; 2]>,
    pub smoother: Option<Smoother>,
}

struct Window<'a> {
    rings: &'a [f64],
    depth: usize,
    head: usize,
    time: DateTime,
}

impl Past for Window<'_> {
    #[inline(always)]
    fn signal(&self, signal: usize, lag: usize) -> f64 {
        self.rings[signal * self.depth + ((self.head + lag) & (self.depth - 1))]
    }

    fn time(&self) -> DateTime {
        self.time
    }
}

impl MemberState {
    /// Makes a state that predicts once `warm_up` rows have passed. `warm_up` must be at least the
    /// member's own.
    pub fn new(member: &Member, signals: usize, warm_up: usize) -> Self {
        let depth = Self::depth_for(member);
        Self {
            rings: vec![f64::NAN; signals * depth],
            depth,
            head: 0,
            waiting: warm_up,
            lead: 0,
            memory: member.stages[0].filter.row_filter().fresh_states(),
            smoother: member.smoothing().map(Smoother::new),
        }
    }

    pub fn depth_for(member: &Member) -> usize {
        (member.reach() + 1).next_power_of_two()
    }

    /// Begins a row. A missing input keeps its last value. The target also keeps its last value,
    /// until it is predicted or observed.
    pub fn enter(&mut self, inputs: impl Iterator<Item = f64>) {
        let previous = self.head;
        self.head = previous.wrapping_sub(1) & (self.depth - 1);
        let values = std::iter::once(f64::NAN).chain(inputs);
        let mut whole = true;
        for (ring, value) in self.rings.chunks_exact_mut(self.depth).zip(values) {
            whole &= !ring[previous].is_nan();
            ring[self.head] = if value.is_nan() { ring[previous] } else { value };
        }
        self.waiting = self.waiting.saturating_sub(usize::from(whole));
        self.lead = if self.is_ready() { self.lead + 1 } else { 0 };
        if let Some(smoother) = &mut self.smoother {
            smoother.enter();
        }
    }

    pub fn is_ready(&self) -> bool {
        self.waiting == 0
    }

    pub fn has_poles(&self) -> bool {
        !self.memory.is_empty()
    }

    /// Predicts the current row's standardised target. Returns NaN before the first full window.
    pub fn predict(&mut self, member: &Member, time: DateTime, scratch: &mut [f64]) -> f64 {
        if !self.is_ready() {
            return f64::NAN;
        }
        let Stage { regressors, filter, domain, .. } =
            &member.stages[member.stage_at(self.lead, time)];
        let window = Window { rings: &self.rings, depth: self.depth, head: self.head, time };
        let (row, mut output) = (&mut scratch[..filter.row_filter().width()], [0.0]);
        match &self.smoother {
            Some(smoother) => row.copy_from_slice(&smoother.columns()),
            None => regressors.read_row(&window, row),
        }
        let extrapolation = domain.as_ref().map_or(0.0, |domain| domain.confine_row(row));
        filter.row_filter().step(row, &mut self.memory, &mut output);
        let output =
            domain.as_ref().map_or(output[0], |domain| domain.output(output[0], extrapolation));
        let prediction = regressors.target_of(output, &window);
        self.rings[TARGET * self.depth + self.head] = prediction;
        prediction
    }

    /// Takes the current row's standardised target, unless it is missing.
    pub fn observe(&mut self, target: f64) {
        if !target.is_nan() {
            self.rings[TARGET * self.depth + self.head] = target;
            self.lead = 0;
            if let Some(smoother) = &mut self.smoother {
                smoother.target = target;
            }
        }
    }
}
