//! Predicting a row at a time.

use jiff::civil::DateTime;

use super::{Forecaster, Limits, origin::fresh_states};
use crate::{
    FwfError,
    model::MemberState,
    series::{TARGET, signal_name},
};

/// A predicted target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// The predicted value, or NaN before the first full window.
    pub value: f64,
    /// How many rows the prediction lies past the last known target. A [`Band`](crate::Band) widens
    /// as the lead grows.
    pub lead: usize,
}

/// Serves a live series without allocating.
///
/// For each row, call [`predict`](Self::predict), and then [`observe`](Self::observe) if the target
/// becomes known.
#[derive(Clone, Debug)]
pub struct Stepper<'a> {
    model: &'a Forecaster,
    states: Vec<MemberState>,
    /// A scratch buffer for each member.
    scratches: Vec<Vec<f64>>,
    limits: Limits,
    needs_times: bool,
    rows: usize,
}

impl Forecaster {
    /// A stepper whose first row follows the fitted ones.
    pub fn stepper(&self) -> Stepper<'_> {
        Stepper::new(self, self.origin.end.states.clone())
    }

    /// A stepper for a new series, with no past. It predicts NaN for [`warm_up`](Self::warm_up)
    /// rows.
    pub fn fresh_stepper(&self) -> Stepper<'_> {
        Stepper::new(self, fresh_states(&self.members, self.scales.len()))
    }
}

impl<'a> Stepper<'a> {
    fn new(model: &'a Forecaster, states: Vec<MemberState>) -> Self {
        let scratches = model.members.iter().map(|(_, member)| member.scratch()).collect();
        let limits = model.preprocessing.limits;
        Self { model, states, scratches, limits, needs_times: model.needs_times(), rows: 0 }
    }

    /// Moves to the next row and predicts it, from inputs in the order of [`Forecaster::inputs`].
    ///
    /// A row that is refused for its inputs or time leaves the stepper as it was.
    pub fn predict(
        &mut self,
        inputs: &[f64],
        time: Option<DateTime>,
    ) -> Result<Prediction, FwfError> {
        let names = &self.model.inputs;
        if inputs.len() != names.len() {
            return Err(FwfError::Columns { expected: names.len(), found: inputs.len() });
        }
        if let Some(input) = inputs.iter().position(|value| value.is_infinite()) {
            let column = signal_name(names, TARGET + 1 + input);
            return Err(FwfError::BadValue { column, row: self.rows, value: inputs[input] });
        }
        if self.needs_times && time.is_none() {
            return Err(FwfError::NoTimes);
        }
        self.next(inputs.iter().copied(), time.unwrap_or_default())
    }

    /// Takes the target of the row that was last predicted. NaN leaves the prediction in its place.
    pub fn observe(&mut self, target: f64) -> Result<(), FwfError> {
        if target.is_infinite() {
            let (column, row) = (signal_name(&[], TARGET), self.rows.saturating_sub(1));
            return Err(FwfError::BadValue { column, row, value: target });
        }
        self.limits.observe(target);
        let target =
            self.model.scales[TARGET].standardise(self.model.preprocessing.transform.apply(target));
        self.states.iter_mut().for_each(|state| state.observe(target));
        Ok(())
    }

    fn next(
        &mut self,
        inputs: impl Iterator<Item = f64> + Clone,
        time: DateTime,
    ) -> Result<Prediction, FwfError> {
        let Forecaster { members, scales, preprocessing, .. } = self.model;
        let inputs =
            inputs.zip(&scales[TARGET + 1..]).map(|(value, scale)| scale.standardise(value));
        let mut sum = 0.0;
        let each = members.iter().zip(&mut self.states).zip(&mut self.scratches);
        for (((weight, member), state), scratch) in each {
            state.enter(inputs.clone());
            sum += weight * state.predict(member, time, scratch);
        }
        let (value, state) =
            (preprocessing.transform.invert(scales[TARGET].restore(sum)), &self.states[0]);
        self.rows += 1;
        if state.is_ready() && !value.is_finite() {
            return Err(FwfError::Overflow(self.rows - 1));
        }
        Ok(Prediction { value: self.limits.apply(value), lead: state.lead })
    }
}
