//! The forecast origin, where the fitted rows end. It is all that a model keeps of the series
//! itself.

use std::ops::Range;

use jiff::civil::DateTime;

use crate::{
    Anomaly,
    anomaly::Screen,
    data::Data,
    model::{MemberState, Track, WeightedMember},
    series::{Recording, known_rows},
};

#[derive(Clone, Debug)]
pub(super) struct Origin {
    /// The states after the last known target. An update resumes here, so it can fill a gap at the
    /// end.
    pub known: Checkpoint,
    /// The states after the last row. Forecasts start here.
    pub end: Checkpoint,
    /// The last rows of each signal before `known`, as they were given. They fill the members'
    /// windows, and are enough to screen new rows for anomalies.
    pub window: Vec<Vec<f64>>,
    /// The time of the row before `known`.
    pub time: DateTime,
    /// The anomalies of the last recording, updates included.
    pub anomalies: Vec<Anomaly>,
}

/// The rows that lead up to an origin.
pub(super) struct History<'a> {
    /// The data that the members read. Its last recording is the repaired form of `given`.
    pub data: &'a Data<'a>,
    pub given: &'a Recording<'a>,
    pub anomalies: Vec<Anomaly>,
    pub screen: Option<Screen>,
}

/// The state of every member at one position in the series.
#[derive(Clone, Debug)]
pub(super) struct Checkpoint {
    /// The position of the next row.
    pub row: i64,
    pub states: Vec<MemberState>,
}

impl Origin {
    /// Runs the members through the last recording, which starts at position `first_row`, and
    /// returns the origin at its end.
    pub fn after(members: &[WeightedMember], history: &History, first_row: i64) -> Self {
        let start =
            Checkpoint { row: first_row, states: fresh_states(members, history.data.scales.len()) };
        Self::resume(members, start, history, 0)
    }

    /// Runs the members on from `checkpoint`, which holds their states just before row `first` of the
    /// last recording.
    pub fn resume(
        members: &[WeightedMember],
        mut checkpoint: Checkpoint,
        history: &History,
        first: usize,
    ) -> Self {
        let History { data, given: rows, screen, .. } = *history;
        let last = data.recordings.len() - 1;
        let known = known_rows(rows.target()).max(first);
        let mut advance = |range: Range<usize>| {
            checkpoint.row = checkpoint.row.saturating_add_unsigned(range.len() as u64);
            advance_states(members, &mut checkpoint.states, Track::measured(data, last), range);
            checkpoint.clone()
        };
        let kept = reach(members).max(screen.map_or(0, |screen| screen.context()));
        let window =
            rows.signals.iter().map(|values| values[known.saturating_sub(kept)..known].to_vec());
        Self {
            known: advance(first..known),
            end: advance(known..rows.len()),
            window: window.collect(),
            time: known.checked_sub(1).map(|row| rows.time(row)).unwrap_or_default(),
            anomalies: history
                .anomalies
                .iter()
                .map(|&anomaly| Anomaly { recording: 0, ..anomaly })
                .collect(),
        }
    }
}

fn reach(members: &[WeightedMember]) -> usize {
    members.iter().map(|(_, member)| member.reach()).fold(1, usize::max)
}

pub(super) fn warm_up(members: &[WeightedMember]) -> usize {
    members.iter().map(|(_, member)| member.warm_up()).fold(1, usize::max)
}

/// Makes an initial state for each member. All of them wait for the longest window, so that they
/// begin to predict together.
pub(super) fn fresh_states(members: &[WeightedMember], signals: usize) -> Vec<MemberState> {
    members.iter().map(|(_, member)| MemberState::new(member, signals, warm_up(members))).collect()
}

/// Takes each member's state through the rows, without keeping any predictions.
pub(super) fn advance_states(
    members: &[WeightedMember],
    states: &mut [MemberState],
    track: Track,
    rows: Range<usize>,
) {
    let recording = &track.data.recordings[track.recording];
    let window =
        last_whole_window(recording, rows.clone(), reach(members).max(warm_up(members)) + 1);
    for ((_, member), state) in members.iter().zip(states) {
        let first = if member.has_memory() { rows.start } else { window };
        state.advance(member, track, first..rows.end, None, &mut member.scratch());
    }
}

/// Returns the start of the last run of `depth` rows with no missing value. A member without memory
/// needs no earlier row.
fn last_whole_window(recording: &Recording, rows: Range<usize>, depth: usize) -> usize {
    let mut whole = 0;
    let found = rows.clone().rfind(|&row| {
        let missing = recording.signals.iter().any(|values| values[row].is_nan());
        whole = if missing { 0 } else { whole + 1 };
        whole == depth
    });
    found.unwrap_or(rows.start)
}
