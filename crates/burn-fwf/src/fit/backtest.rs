//! Forecasts from a rolling origin through the held-out rows, exactly as a user would get them.

use std::f64::consts::{GOLDEN_RATIO, SQRT_2};

use super::folds::Folds;
use crate::{
    data::Data,
    model::{Member, Scratch, State},
    rows::Rows,
    series::TARGET,
};

/// A backtest makes about this many predictions at most.
const MOST_PREDICTIONS: usize = 60_000;

/// Rows that a member passes before an origin, beyond its window, for its memory to settle.
const LEAD_IN: usize = 4096;

/// A forecast diverges when it leaves the target's range by this many times that range.
const MARGIN: f64 = 5.0;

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
        let after_a_target = data.having([(TARGET, 1..2)]);
        let most = (MOST_PREDICTIONS / leads / folds.held_out().len()).max(2);
        let origins =
            folds.held_out().iter().map(|held| scattered(&held.within(&after_a_target), most));
        Self { data, origins: origins.collect(), leads }
    }

    /// Standardised errors, origin by origin. NaN marks a row that has no target or no forecast, and
    /// infinity a forecast that overflowed.
    pub fn errors(&self, by_fold: &[Member]) -> Vec<f64> {
        let mut errors = Vec::new();
        for (member, origins) in by_fold.iter().zip(&self.origins) {
            from_each(self.data, member, origins, |mut state, recording, origin, scratch| {
                let end = self.data.recordings[recording].len();
                for row in origin..end.min(origin + self.leads) {
                    let (target, inputs, time) = self.data.at(recording, row).values();
                    state.enter(inputs);
                    let forecast = state.predict(member, time, scratch);
                    let overflowed = state.is_ready() && !forecast.is_finite();
                    errors.push(if overflowed { f64::INFINITY } else { forecast - target });
                }
                errors.resize(errors.len().next_multiple_of(self.leads), f64::NAN);
            });
        }
        errors
    }

    /// Whether a member, left to run for twice the leads and more, strays far from the series.
    pub fn diverges(&self, member: &Member, searched: &Rows) -> bool {
        let [low, high] = self.data.scales[TARGET].standardised_range();
        let allowed = low - MARGIN * (high - low)..high + MARGIN * (high - low);
        let steps = (2 * self.leads).max(200.min(searched.count() / 4));
        let mut diverges = false;
        let origins = scattered(&searched.last(searched.count() / 2), PROBES);
        from_each(self.data, member, &origins, |mut state, recording, origin, scratch| {
            // Past the end of the recording, its inputs and times come round again.
            let rows = (0..self.data.recordings[recording].len()).cycle().skip(origin).take(steps);
            for row in rows {
                let (_, inputs, time) = self.data.at(recording, row).values();
                state.enter(inputs);
                let forecast = state.predict(member, time, scratch);
                diverges |= state.is_ready() && !allowed.contains(&forecast);
            }
        });
        diverges
    }
}

/// Takes a member through the measured rows, and hands over a copy of its state before each origin.
fn from_each(
    data: &Data,
    member: &Member,
    origins: &Rows,
    mut forecast: impl FnMut(State, usize, usize, &mut Scratch),
) {
    let fresh = State::new(member, data.scales.len(), member.warm_up());
    let (mut state, mut scratch, mut next) = (fresh.clone(), member.scratch(), (0, 0));
    let lead_in = LEAD_IN + member.reach();
    for (recording, origin) in origins.iter() {
        let start = (recording, origin.saturating_sub(lead_in));
        if next < start {
            (state, next) = (fresh.clone(), start);
        }
        (next.1..origin)
            .for_each(|row| state.pass(member, data.at(recording, row).values(), &mut scratch));
        next = (recording, origin);
        forecast(state.clone(), recording, origin, &mut scratch);
    }
}

/// About `most` of the rows, spread by irrational strides so as to fall in step with no season,
/// and on other rows in each recording.
fn scattered(rows: &Rows, most: usize) -> Rows {
    let share = most as f64 / rows.count() as f64;
    rows.filter(|recording, row| {
        (row as f64 * GOLDEN_RATIO + recording as f64 * SQRT_2).fract() < share
    })
}
