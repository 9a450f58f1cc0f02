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

/// Rows that a member passes before an origin, beyond its window, for its memory to settle.
const BURN_IN_ROWS: usize = 4096;

/// A forecast diverges when it leaves the target's range by this many times that range, and by
/// `TREND_MARGIN` times more for each length of the series that it runs on. Inputs may drive it
/// further.
const MARGIN: f64 = 1.0;
const DRIVEN_MARGIN: f64 = 5.0;
const TREND_MARGIN: f64 = 3.0;

/// A run of this many rows shows a growth of a third of a percent for each.
const LONG_RUN: usize = 1000;

/// Origins from which a member is left to run, to see whether it diverges.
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

    /// Standardised errors, origin by origin. NaN marks a row that has no target or no forecast,
    /// and infinity a forecast that overflowed.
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

    /// The standardised targets that [`errors`](Self::errors) are of.
    pub fn targets(&self) -> Vec<f64> {
        let run = |(recording, origin): (usize, usize)| {
            let rows = origin..self.data.recordings[recording].len().min(origin + self.leads);
            self.data.targets(recording, rows).into_iter().chain(repeat(f64::NAN)).take(self.leads)
        };
        self.origins.iter().flat_map(Rows::iter).flat_map(run).collect()
    }

    /// Whether a member, left to run for twice the leads and more, strays far from a series that
    /// grows by this factor with each row. It starts from where forecasts will, and from earlier
    /// rows.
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
                // Past the end of the recording, its inputs and times come round again.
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

/// The row after the last of the last recording that has any.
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

/// Takes a member through the measured rows. Before each origin it hands over a copy of its state,
/// and the recording with no target to read.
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

/// About `most` of the rows, spread by irrational strides so as to fall in step with no season,
/// and on other rows in each recording.
fn quasi_random_sample(rows: &Rows, most: usize) -> Rows {
    let share = most as f64 / rows.count() as f64;
    rows.filter(|recording, row| {
        (row as f64 * GOLDEN_RATIO + recording as f64 * SQRT_2).fract() < share
    })
}
