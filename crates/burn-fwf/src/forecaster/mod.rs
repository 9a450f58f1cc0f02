//! A fitted model, and all that can be done with one.
//!
//! A forecaster has to go on working without the series that it was fitted on. So besides its
//! weighted members, it keeps what each later use needs: their states at the end of the series, the
//! quantiles of their errors, and their least-squares sums.
//!
//! - This file predicts whole series, and `stepper.rs` predicts a row at a time.
//! - `preprocessing.rs` transforms and repairs the target, and `limits.rs` bounds the predictions.
//! - `origin.rs` keeps the states from which forecasts start, and `update.rs` adds new rows.
//! - `bands.rs` gives prediction intervals.
//! - `report.rs`, `explain.rs` and `equation.rs` describe the model. The explanation's curves are
//!   drawn over the ranges in `variable_quantiles.rs`.
//! - `filters.rs` copies the members out as Burn modules.
//! - `panel.rs` holds the models of many series, and `file/` saves and loads models.

mod bands;
mod equation;
mod explain;
mod file;
mod filters;
mod limits;
mod origin;
mod panel;
mod preprocessing;
mod report;
mod stepper;
mod update;
mod variable_quantiles;

use std::ops::{Range, RangeInclusive};

use rayon::prelude::*;

pub use self::{
    bands::Band,
    explain::{Explanation, Mode},
    filters::{Duty, Examples, MemberFilter},
    panel::{Failure, Panel},
    report::{Choice, HeldOut, Report, Strategy},
    stepper::{Prediction, Stepper},
    update::Updated,
};
pub(crate) use self::{
    bands::{Bands, Quantiles, quantiles},
    limits::Limits,
    preprocessing::Preprocessing,
    report::choices,
};
use self::{
    origin::{History, Origin},
    variable_quantiles::VariableQuantiles,
};
use crate::{
    Anomaly, FwfError, Series,
    data::{Data, Scale},
    error::require,
    linalg::add_scaled,
    model::{MemberState, Track, WeightedMember},
    series::{Recording, TARGET, signal_name},
};

/// Each thread gets at least this many rows. Fewer would be predicted in less time than a thread
/// takes to wake.
const ROWS_FOR_A_THREAD: usize = 8192;

/// Members' predictions are added up this many rows at a time, so that they stay in the cache.
const ROWS_AT_ONCE: usize = 1 << 15;

/// A model of a series, made by [`Fit`](crate::Fit) or [`load`](Self::load)ed.
#[derive(Clone, Debug)]
pub struct Forecaster {
    /// Whatever the caller wants saved with the model.
    pub metadata: String,
    inputs: Vec<String>,
    preprocessing: Preprocessing,
    /// The scale of each signal. The target's scale describes its transformed values.
    scales: Vec<Scale>,
    members: Vec<WeightedMember>,
    /// The distribution of each member's variables, for explanations.
    variable_quantiles: Vec<VariableQuantiles>,
    bands: Bands,
    report: Report,
    first_row: i64,
    origin: Origin,
}

/// The result of a search: the weighted members, their bands and the report.
pub(crate) struct Stack {
    pub members: Vec<WeightedMember>,
    pub bands: Bands,
    pub report: Report,
}

impl Forecaster {
    /// Assembles a forecaster. `last` is the last recording of `data` as the user gave it, and
    /// `first_row` is the position of its first row.
    pub(crate) fn new(
        Stack { members, bands, report }: Stack,
        inputs: Vec<String>,
        preprocessing: Preprocessing,
        (data, last): (&Data, &Recording),
        first_row: i64,
    ) -> Self {
        let anomalies =
            Anomaly::of_recording(&report.anomalies, data.recordings.len() - 1).to_vec();
        let history = History { data, given: last, anomalies, screen: preprocessing.screen };
        Self {
            metadata: String::new(),
            inputs,
            preprocessing,
            scales: data.scales.clone(),
            variable_quantiles: members
                .iter()
                .map(|(_, member)| VariableQuantiles::of(member, data))
                .collect(),
            origin: Origin::after(&members, &history, first_row),
            members,
            bands,
            report,
            first_row,
        }
    }

    /// What was chosen, and how it did on held-out rows.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Each input's name, and the range that it was fitted on, in the order that a stepper takes.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, RangeInclusive<f64>)> {
        let ranges = self.scales[TARGET + 1..].iter().map(|scale| scale.low..=scale.high);
        self.inputs.iter().map(String::as_str).zip(ranges)
    }

    /// Whether the model has calendar terms, so that every row needs a time.
    pub fn needs_times(&self) -> bool {
        self.members.iter().any(|(_, member)| member.needs_times())
    }

    /// The rows of a series that pass before its first prediction.
    pub fn warm_up(&self) -> usize {
        origin::warm_up(&self.members)
    }

    /// The positions of the last recording's rows, updates included. Forecasts start at the end of
    /// this range.
    pub fn fitted_rows(&self) -> Range<i64> {
        self.first_row..self.origin.end.row
    }

    /// Returns the position of the first row that the model keeps, and the targets from there to
    /// the last fitted one.
    pub fn last_targets(&self) -> (i64, &[f64]) {
        let window = &self.origin.window[TARGET];
        (self.origin.known.row.saturating_sub_unsigned(window.len() as u64), window)
    }

    /// Predicts each row from the targets before it. A missing target is bridged by its prediction,
    /// and a missing input keeps its last value. The [`warm_up`](Self::warm_up) rows get NaN.
    pub fn predict(&self, series: &Series) -> Result<Vec<Prediction>, FwfError> {
        let (data, rows) = (self.data(series)?, series.target().len());
        // Without memory, a thread needs only the window before its share of the rows.
        let has_memory = self.members.iter().any(|(_, member)| member.has_memory());
        let threads = if has_memory { 1 } else { rayon::current_num_threads() };
        let shares = threads.min(rows / ROWS_FOR_A_THREAD).max(1);
        let predict_share = |share: usize| {
            let range = share * rows / shares..(share + 1) * rows / shares;
            let (states, mut limits) =
                (self.states_after(&data, range.start), self.preprocessing.limits);
            series.target()[..range.start].iter().for_each(|&target| limits.observe(target));
            self.run(states, limits, Track::measured(&data, 0), range)
        };
        let parts: Vec<_> = (0..shares).into_par_iter().map(predict_share).collect();
        let mut parts = parts.into_iter();
        let mut predictions = parts.next().expect("there is a share")?;
        for part in parts {
            predictions.extend(part?);
        }
        Ok(predictions)
    }

    /// Runs free: the first `warm_up` targets set the state, and later ones are not read.
    pub fn simulate(&self, series: &Series, warm_up: usize) -> Result<Vec<Prediction>, FwfError> {
        let needed = self.warm_up();
        let rule = format_args!("at least {needed}, the rows of this model's window");
        require("warm_up", warm_up as f64, warm_up >= needed, rule)?;
        let (data, rows) = (self.data(series)?, series.target().len());
        let track = Track { observed: warm_up, ..Track::measured(&data, 0) };
        let predictions =
            self.run(self.states_after(&data, 0), self.preprocessing.limits, track, 0..rows)?;
        match predictions.last() {
            Some(last) if last.value.is_nan() => Err(self.no_full_window(rows)),
            _ => Ok(predictions),
        }
    }

    /// Forecasts the rows that follow the fitted ones. Build `future` with [`Series::unknown`].
    pub fn forecast(&self, future: &Series) -> Result<Vec<Prediction>, FwfError> {
        let (states, rows) = (self.origin.end.states.clone(), self.fitted_rows().count());
        let forecast =
            self.forecast_from(states, self.preprocessing.limits, rows, self.data(future)?)?;
        Ok(self.at_rest(self.last_targets().1, forecast))
    }

    /// Forecasts the rows that follow `past`, with the model as it is. The
    /// [anomalies](Self::anomalies_in) in `past` are repaired as in a fit.
    pub fn forecast_after(
        &self,
        past: &Series,
        future: &Series,
    ) -> Result<Vec<Prediction>, FwfError> {
        let ((data, limits), rows) = (self.screened(past)?, past.target().len());
        let future = Data::new(vec![self.recording(future)?], data.scales.clone());
        let forecast = self.forecast_from(self.states_after(&data, rows), limits, rows, future)?;
        Ok(self.at_rest(past.target(), forecast))
    }

    fn forecast_from(
        &self,
        states: Vec<MemberState>,
        limits: Limits,
        rows_passed: usize,
        data: Data,
    ) -> Result<Vec<Prediction>, FwfError> {
        let rows = data.recordings[0].len();
        for (signal, values) in data.recordings[0].signals.iter().enumerate().skip(TARGET + 1) {
            if let Some(row) = values.iter().position(|value| value.is_nan()) {
                let column = format!("the future of {}", signal_name(&self.inputs, signal));
                return Err(FwfError::BadValue { column, row, value: f64::NAN });
            }
        }
        let predictions =
            self.run(states, limits, Track { observed: 0, ..Track::measured(&data, 0) }, 0..rows)?;
        match predictions.first() {
            Some(first) if first.value.is_nan() => Err(self.no_full_window(rows_passed)),
            _ => Ok(predictions),
        }
    }

    /// Starts each member afresh, and returns its state after the first `rows` of `data`.
    fn states_after(&self, data: &Data, rows: usize) -> Vec<MemberState> {
        let mut states = origin::fresh_states(&self.members, self.scales.len());
        origin::advance_states(&self.members, &mut states, Track::measured(data, 0), 0..rows);
        states
    }

    /// Predicts the rows in batches, as a [`Stepper`] that started from these states would.
    fn run(
        &self,
        mut states: Vec<MemberState>,
        mut limits: Limits,
        track: Track,
        rows: Range<usize>,
    ) -> Result<Vec<Prediction>, FwfError> {
        let (mut predictions, mut lead) = (Vec::with_capacity(rows.len()), states[0].lead);
        let (mut sums, mut outputs) = (Vec::new(), Vec::new());
        let (scale, targets) =
            (track.data.scales[TARGET], track.data.recordings[track.recording].target());
        for first in rows.clone().step_by(ROWS_AT_ONCE) {
            let (piece, mut ready) = (first..rows.end.min(first + ROWS_AT_ONCE), first);
            sums.clear();
            sums.resize(piece.len(), 0.0);
            for ((weight, member), state) in self.members.iter().zip(&mut states) {
                outputs.clear();
                ready = first
                    + state.advance(
                        member,
                        track,
                        piece.clone(),
                        Some(&mut outputs),
                        &mut member.scratch(),
                    );
                add_scaled(&mut sums, &outputs, *weight);
            }
            for (row, &sum) in piece.zip(&sums) {
                let value = self.preprocessing.transform.invert(scale.restore(sum));
                if row >= ready && !value.is_finite() {
                    return Err(FwfError::Overflow(row));
                }
                lead = if row >= ready { lead + 1 } else { 0 };
                predictions.push(Prediction { value: limits.apply(value), lead });
                if track.has_target(row) {
                    // These targets are transformed. The limits look only at their sign, which
                    // every transform keeps.
                    limits.observe(targets[row]);
                    lead = 0;
                }
            }
        }
        Ok(predictions)
    }

    fn no_full_window(&self, rows: usize) -> FwfError {
        let (purpose, needed) = ("this model's first prediction".into(), self.warm_up());
        FwfError::TooShort { purpose, needed, found: rows.min(needed - 1) }
    }

    fn recording<'a>(&self, series: &'a Series) -> Result<Recording<'a>, FwfError> {
        let recording = series.recording(&self.inputs)?;
        if self.needs_times() && recording.times.is_none() {
            return Err(FwfError::NoTimes);
        }
        Ok(recording)
    }
}
