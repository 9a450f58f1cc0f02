//! Takes a member through many rows.
//!
//! Rows whose windows are known go in batches. Rows where the member has to read its own
//! predictions go one at a time. Both ways give the same bits, except that a smoothing's scans
//! round differently.

use std::{borrow::Cow, ops::Range};

use super::{Member, MemberState, Schedule, Stage};
use crate::{
    data::{Data, Past},
    device::{host_batch_rows, host_tensor, host_values},
    filter::{MemoryState, Sequences},
    rows::Rows,
    series::TARGET,
};

/// With fewer rows than this, stepping through them is quicker than setting up a batch.
const FEWEST_BATCH_ROWS: usize = 96;

/// A recording as a member may see it. Only the targets of the first `observed` rows may be read,
/// and later ones count as missing.
#[derive(Clone, Copy)]
pub(crate) struct Track<'a> {
    pub data: &'a Data<'a>,
    pub recording: usize,
    pub observed: usize,
}

impl<'a> Track<'a> {
    pub fn measured(data: &'a Data, recording: usize) -> Self {
        Self { data, recording, observed: usize::MAX }
    }

    pub fn has_target(&self, row: usize) -> bool {
        row < self.observed && !self.data.recordings[self.recording].signals[TARGET][row].is_nan()
    }

    fn target(&self, row: usize) -> f64 {
        if row < self.observed { self.data.at(self.recording, row).target() } else { f64::NAN }
    }

    /// Returns the first of `rows` that has a missing input, or a missing target if
    /// `targets_matter`. If there is no such row, returns the end of `rows`.
    fn first_gap(&self, rows: Range<usize>, targets_matter: bool) -> usize {
        let signals = &self.data.recordings[self.recording].signals;
        let (first, end) = match targets_matter {
            true => (TARGET, rows.end.min(self.observed).max(rows.start)),
            false => (TARGET + 1, rows.end),
        };
        // The signals are searched a piece at a time. Otherwise a signal with no gaps would be
        // searched to its end again for each gap in another signal.
        let pieces = (rows.start..end).step_by(256).map(|start| start..end.min(start + 256));
        let mut gaps = pieces.filter_map(|piece| {
            let in_signal =
                |values: &Cow<[f64]>| values[piece.clone()].iter().position(|value| value.is_nan());
            Some(piece.start + signals[first..].iter().filter_map(in_signal).min()?)
        });
        gaps.next().unwrap_or(end)
    }
}

impl MemberState {
    /// Moves the state through `rows`. If `predictions` is given, each standardised prediction is
    /// appended to it. Returns how many of the rows passed before the member was ready to predict.
    pub fn advance(
        &mut self,
        member: &Member,
        track: Track,
        rows: Range<usize>,
        mut predictions: Option<&mut Vec<f64>>,
        scratch: &mut [f64],
    ) -> usize {
        let mut waited = 0;
        let mut step = |state: &mut Self, row: usize, predictions: &mut Option<&mut Vec<f64>>| {
            let (at, target) = (track.data.at(track.recording, row), track.target(row));
            state.enter(at.inputs());
            waited += usize::from(!state.is_ready());
            match predictions {
                Some(predictions) => predictions.push(state.predict(member, at.time(), scratch)),
                None if target.is_nan() || state.has_poles() => {
                    state.predict(member, at.time(), scratch);
                }
                None => {}
            }
            state.observe(target);
        };
        if rows.len() < FEWEST_BATCH_ROWS {
            rows.for_each(|row| step(self, row, &mut predictions));
            return waited;
        }

        let (reach, feeds_back) = (member.reach().max(1), member.reads_targets());
        let mut row = rows.start;
        while row < rows.end {
            let (window_end, gap) = (row + reach, track.first_gap(row..rows.end, feeds_back));
            while row < gap
                && (row < window_end || !self.is_ready() || gap - row < FEWEST_BATCH_ROWS)
            {
                step(self, row, &mut predictions);
                row += 1;
            }
            if row < gap {
                self.batch(member, track, row..gap, predictions.as_deref_mut());
            }
            // Past the observed targets, every row is a gap.
            let resume =
                if feeds_back && gap >= track.observed { rows.end } else { rows.end.min(gap + 1) };
            (gap..resume).for_each(|row| step(self, row, &mut predictions));
            row = resume;
        }
        waited
    }

    /// Moves the state through rows in which every value that the member reads is known.
    fn batch(
        &mut self,
        member: &Member,
        track: Track,
        rows: Range<usize>,
        mut predictions: Option<&mut Vec<f64>>,
    ) {
        if predictions.is_some() || member.has_memory() {
            let (first, mut memory) = (&member.stages[0], MemoryState::from_plain(&self.memory));
            let longest =
                host_batch_rows(first.dimensions().width()) * member.one_step_stages().len();
            for span in Rows::of(track.recording, rows.clone()).pieces(longest) {
                let rows = span.rows.clone();
                let lags = match &mut self.smoother {
                    Some(smoother) => smoother.run(&track.data.targets(span.recording, span.rows)),
                    None => first.regressors.read(track.data, &Rows::from_iter([span])),
                };
                let outputs = match member.schedule {
                    Schedule::ByLead(_) => first.predict(lags, rows.len(), &mut memory),
                    Schedule::ByTimeOfDay => by_time_of_day(member, track, rows.clone(), &lags),
                };
                if let Some(predictions) = &mut predictions {
                    let at = |row| track.data.at(track.recording, row);
                    predictions.extend(
                        rows.zip(outputs)
                            .map(|(row, output)| first.regressors.target_of(output, &at(row))),
                    );
                }
            }
            self.memory = memory.into_plain();
        }
        // The state needs only the last window of these rows, and how long ago a target was last
        // known.
        let kept = rows.start.max(rows.end.saturating_sub(self.depth));
        let known = (rows.start..kept.min(track.observed)).rfind(|&row| track.has_target(row));
        self.lead = known.map_or(self.lead + kept - rows.start, |row| kept - 1 - row);
        // The smoother has had these rows already.
        let smoother = self.smoother.take();
        for row in kept..rows.end {
            self.enter(track.data.at(track.recording, row).inputs());
            self.observe(track.target(row));
        }
        self.smoother = smoother;
    }
}

/// Predicts each row with the stage for its time of day, in one batch for each stage. All the
/// stages have the same regressors, and none has memory.
fn by_time_of_day(member: &Member, track: Track, rows: Range<usize>, lags: &[f64]) -> Vec<f64> {
    let mut places = vec![Vec::new(); member.stages.len()];
    for (place, row) in rows.clone().enumerate() {
        places[member.stage_at(1, track.data.at(track.recording, row).time())].push(place);
    }
    let mut outputs = vec![0.0; rows.len()];
    for (stage, places) in member.stages.iter().zip(places).filter(|(_, places)| !places.is_empty())
    {
        let mut stage_lags = Vec::with_capacity(places.len() * stage.dimensions().lags);
        for column in lags.chunks_exact(rows.len()) {
            stage_lags.extend(places.iter().map(|&place| column[place]));
        }
        for (&place, output) in
            places.iter().zip(stage.predict(stage_lags, places.len(), &mut MemoryState::default()))
        {
            outputs[place] = output;
        }
    }
    outputs
}

impl Stage {
    /// The filter's outputs for `[lags, rows]`.
    fn predict(&self, mut lags: Vec<f64>, rows: usize, memory: &mut MemoryState) -> Vec<f64> {
        let mut run = |lags: Vec<f64>| {
            let x = host_tensor(lags, [self.dimensions().lags, rows]).transpose();
            host_values(self.filter.layers().predict(x, &Sequences::one(rows), memory))
        };
        let Some(domain) = &self.domain else { return run(lags) };
        let mut extrapolation = vec![0.0; rows];
        domain.confine(&mut lags, &mut extrapolation);
        run(lags)
            .into_iter()
            .zip(extrapolation)
            .map(|(output, extrapolation)| domain.output(output, extrapolation))
            .collect()
    }
}
