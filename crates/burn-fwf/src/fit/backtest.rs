//! Forecasts from a rolling origin through the held-out rows, exactly as a user would get them.

use std::{
    f64::consts::{GOLDEN_RATIO, SQRT_2},
    iter::{repeat, repeat_n},
};

use super::folds::Folds;
use crate::{
    data::Data,
    model::{Member, MemberState, Track},
    rows::{Rows, Span},
    series::TARGET,
};

/// A backtest makes about this many predictions at most.
const MOST_PREDICTIONS: usize = 60_000;

/// A member runs through this many rows before an origin, in addition to its window, so that its
/// memory settles.
const BURN_IN_ROWS: usize = 4096;

/// A forecast diverges when it leaves the target's range by more than `MARGIN` times the width of
/// that range. Inputs may push a series further, so a driven forecast gets `DRIVEN_MARGIN` instead.
/// To allow for a trend, `TREND_MARGIN` is added for each length of the series that the forecast
/// covers.
const MARGIN: f64 = 1.0;
const DRIVEN_MARGIN: f64 = 5.0;
const TREND_MARGIN: f64 = 3.0;

/// The length of the forecast that tests for explosion. It is long enough to show growth of a third
/// of a percent per row.
const LONG_RUN: usize = 1000;

/// A member is run from this many earlier origins, to see whether it diverges.
const PROBES: usize = 12;

pub(super) struct Backtest<'a> {
    data: &'a Data<'a>,
    /// For each held-out fold, the first row of each forecast.
    origins: Vec<Rows>,
    pub leads: usize,
}

impl<'a> Backtest<'a> {
    pub fn new(data: &'a Data, folds: &Folds, leads: usize) -> Self {
        let after_a_target = data.rows_with_known([(TARGET, 1..2)]);
        let most = (MOST_PREDICTIONS / leads / folds.held_out().len()).max(2);
        let origins = folds
            .held_out()
            .iter()
            .map(|held| quasi_random_sample(&held.within(&after_a_target), most));
        Self { data, origins: origins.collect(), leads }
    }

    /// Returns the standardised errors, laid out as `[origins, leads]`. `by_fold` has the member
    /// for each held-out fold. NaN marks a row that has no target or no forecast, and infinity
    /// marks a forecast that overflowed.
    pub fn errors(&self, by_fold: &[Member]) -> Vec<f64> {
        let mut errors = Vec::new();
        for (member, origins) in by_fold.iter().zip(&self.origins) {
            match self.leads == 1 || !member.reads_targets() {
                true => self.shared_errors(member, origins, &mut errors),
                false => self.free_run_errors(member, origins, &mut errors),
            }
        }
        errors
    }

    /// One step ahead, or from the inputs alone, a row's forecast is the same from every origin. So
    /// one pass over the measured rows gives them all.
    fn shared_errors(&self, member: &Member, origins: &Rows, errors: &mut Vec<f64>) {
        let mut scratch = member.scratch();
        for spans in origins.spans().chunk_by(|p, q| p.recording == q.recording) {
            let (first, length) =
                (spans[0].rows.start, self.data.recordings[spans[0].recording].len());
            let end = length.min(spans[spans.len() - 1].rows.end + self.leads - 1);
            let (track, start) = (
                Track::measured(self.data, spans[0].recording),
                first.saturating_sub(BURN_IN_ROWS + member.reach()),
            );
            let (mut state, mut forecasts) = (fresh_state(self.data, member), Vec::new());
            state.advance(member, track, start..first, None, &mut scratch);
            let ready = first
                + state.advance(member, track, first..end, Some(&mut forecasts), &mut scratch);
            let by_row = (first..end)
                .zip(forecasts)
                .map(|(row, forecast)| error(track, row, forecast, row >= ready));
            let by_row: Vec<f64> = by_row.chain(repeat_n(f64::NAN, self.leads)).collect();
            for origin in spans.iter().flat_map(|span| span.rows.clone()) {
                errors.extend_from_slice(&by_row[origin - first..][..self.leads]);
            }
        }
    }

    fn free_run_errors(&self, member: &Member, origins: &Rows, errors: &mut Vec<f64>) {
        let mut forecasts = Vec::new();
        for_each_origin(self.data, member, origins, |mut state, track, origin, scratch| {
            let rows = origin..self.data.recordings[track.recording].len().min(origin + self.leads);
            forecasts.clear();
            let ready =
                origin + state.advance(member, track, rows.clone(), Some(&mut forecasts), scratch);
            errors.extend(
                rows.zip(&forecasts)
                    .map(|(row, &forecast)| error(track, row, forecast, row >= ready)),
            );
            errors.resize(errors.len().next_multiple_of(self.leads), f64::NAN);
        });
    }

    /// Returns the standardised targets, in the same layout as [`errors`](Self::errors).
    pub fn targets(&self) -> Vec<f64> {
        let run = |(recording, origin): (usize, usize)| {
            let rows = origin..self.data.recordings[recording].len().min(origin + self.leads);
            self.data.targets(recording, rows).into_iter().chain(repeat(f64::NAN)).take(self.leads)
        };
        self.origins.iter().flat_map(Rows::iter).flat_map(run).collect()
    }

    /// Whether a member strays far from the series when it runs free for at least twice the leads.
    /// The runs start from the end of the data and from some earlier rows. `growth` is the factor
    /// by which the series itself grows with each row.
    pub fn diverges(&self, member: &Member, searched: &Rows, growth: f64, is_driven: bool) -> bool {
        let steps = (2 * self.leads).max(200.min(searched.count() / 4));
        let lengths = steps as f64 / self.data.sampled_rows(TARGET, usize::MAX).rows.len() as f64;
        let margin = if is_driven { DRIVEN_MARGIN } else { MARGIN } + TREND_MARGIN * lengths;
        let [low, high] = self.data.scales[TARGET].standardised_range();
        // The rate of growth is only an estimate, and its error compounds.
        let margin = margin * growth.powf(1.5 * steps as f64) * (high - low);
        let allowed = low - margin..high + margin;

        let mut diverges = false;
        let earlier = quasi_random_sample(&searched.last(searched.count() / 2), PROBES);
        let origins = earlier.spans().iter().cloned().chain([after_the_end(self.data)]).collect();
        for_each_origin(self.data, member, &origins, |mut state, track, origin, scratch| {
            let (length, mut forecasts) = (self.data.recordings[track.recording].len(), Vec::new());
            let (mut first, mut waited) = (origin, 0);
            while forecasts.len() < steps {
                let rows = first..length.min(first + steps - forecasts.len());
                waited += state.advance(member, track, rows, Some(&mut forecasts), scratch);
                // Past the end of the recording, the run reuses the inputs and times from its
                // start.
                first = 0;
            }
            diverges |= forecasts[waited..].iter().any(|forecast| !allowed.contains(forecast));
        });
        diverges
    }
}

/// Whether a member's forecast from the end of the data grows exponentially.
pub(super) fn explodes(data: &Data, member: &Member) -> bool {
    let mut explodes = false;
    for_each_origin(
        data,
        member,
        &Rows::from_iter([after_the_end(data)]),
        |state, track, origin, _| {
            let time = data.recordings[track.recording].time(origin - 1);
            explodes = member.reads_targets() && state.explodes(member, time, LONG_RUN);
        },
    );
    explodes
}

/// Returns the row just past the end of the last recording that is not empty.
fn after_the_end(data: &Data) -> Span {
    let Span { recording, rows } = data.all().spans().last().expect("there are rows").clone();
    Span { recording, rows: rows.end..rows.end + 1 }
}

fn error(track: Track, row: usize, forecast: f64, is_ready: bool) -> f64 {
    match is_ready && !forecast.is_finite() {
        true => f64::INFINITY,
        false => forecast - track.data.at(track.recording, row).target(),
    }
}

fn fresh_state(data: &Data, member: &Member) -> MemberState {
    MemberState::new(member, data.scales.len(), member.warm_up())
}

/// Takes a member through the measured rows, and calls `forecast` at each origin. The call gets a
/// copy of the member's state, the recording with its targets hidden, the origin and a scratch
/// buffer.
fn for_each_origin(
    data: &Data,
    member: &Member,
    origins: &Rows,
    mut forecast: impl FnMut(MemberState, Track, usize, &mut [f64]),
) {
    let fresh = fresh_state(data, member);
    let (mut state, mut scratch, mut next) = (fresh.clone(), member.scratch(), (0, 0));
    let rows_before = BURN_IN_ROWS + member.reach();
    for (recording, origin) in origins.iter() {
        let (track, start) =
            (Track::measured(data, recording), (recording, origin.saturating_sub(rows_before)));
        if next < start {
            (state, next) = (fresh.clone(), start);
        }
        state.advance(member, track, next.1..origin, None, &mut scratch);
        next = (recording, origin);
        forecast(state.clone(), Track { observed: 0, ..track }, origin, &mut scratch);
    }
}

/// Picks about `most` of the rows. The strides are irrational, so that the picks fall in step with
/// no season and differ between recordings.
fn quasi_random_sample(rows: &Rows, most: usize) -> Rows {
    let share = most as f64 / rows.count() as f64;
    rows.filter(|recording, row| {
        (row as f64 * GOLDEN_RATIO + recording as f64 * SQRT_2).fract() < share
    })
}
