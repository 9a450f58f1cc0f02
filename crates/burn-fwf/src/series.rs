//! Plain series, as users hand them over.

use std::borrow::Cow;

use jiff::civil::DateTime;

use crate::FwfError;

/// One recording: evenly spaced rows of a target and of any inputs. NaN marks a missing value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    target: Vec<f64>,
    inputs: Vec<(String, Vec<f64>)>,
    times: Option<Vec<DateTime>>,
    start: Option<i64>,
}

impl Series {
    /// A series of these targets, oldest first.
    pub fn new(target: impl Into<Vec<f64>>) -> Self {
        Self { target: target.into(), ..Self::default() }
    }

    /// Rows whose targets are not known yet, to forecast.
    pub fn unknown(rows: usize) -> Self {
        Self::new(vec![f64::NAN; rows])
    }

    /// Adds an input, which is known at each row before that row's target is.
    pub fn with_input(mut self, name: impl Into<String>, values: impl Into<Vec<f64>>) -> Self {
        self.inputs.push((name.into(), values.into()));
        self
    }

    /// Gives each row its local time, for calendar terms.
    pub fn with_times(self, times: impl Into<Vec<DateTime>>) -> Self {
        Self { times: Some(times.into()), ..self }
    }

    /// Numbers the rows from `position`, so that an update can tell which rows are new. Without a
    /// position, a fit numbers them from 0.
    pub fn starting_at(self, position: i64) -> Self {
        Self { start: Some(position), ..self }
    }

    /// The targets.
    pub fn target(&self) -> &[f64] {
        &self.target
    }

    /// The input of this name.
    pub fn input(&self, name: &str) -> Option<&[f64]> {
        self.inputs.iter().find(|(given, _)| given == name).map(|(_, values)| values.as_slice())
    }

    pub(crate) fn start(&self) -> Option<i64> {
        self.start
    }

    pub(crate) fn input_names(&self) -> Vec<String> {
        self.inputs.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Checks the target, the times and the named inputs, and returns them with the inputs in the
    /// order of `names`.
    pub(crate) fn recording(&self, names: &[String]) -> Result<Recording<'_>, FwfError> {
        let expected = self.target.len();
        let check_length = |column: String, found| match found == expected {
            true => Ok(()),
            false => Err(FwfError::Length { column, expected, found }),
        };
        let mut signals = vec![Cow::from(&self.target)];
        for name in names {
            if self.inputs.iter().filter(|(given, _)| given == name).count() > 1 {
                return Err(FwfError::RepeatedInput(name.clone()));
            }
            signals.push(self.input(name).ok_or_else(|| FwfError::NoInput(name.clone()))?.into());
        }
        for (signal, values) in signals.iter().enumerate() {
            let column = signal_name(names, signal);
            if let Some(row) = values.iter().position(|value| value.is_infinite()) {
                return Err(FwfError::BadValue { column, row, value: values[row] });
            }
            check_length(column, values.len())?;
        }
        let times = self.times.as_deref();
        check_length("the time column".into(), times.map_or(expected, <[_]>::len))?;
        Ok(Recording { signals, times })
    }
}

/// The target's place among a recording's signals. The inputs follow it.
pub(crate) const TARGET: usize = 0;

/// A checked series, with its inputs in the model's order.
#[derive(Clone)]
pub(crate) struct Recording<'a> {
    pub signals: Vec<Cow<'a, [f64]>>,
    pub times: Option<&'a [DateTime]>,
}

impl Recording<'_> {
    pub fn len(&self) -> usize {
        self.signals[TARGET].len()
    }

    pub fn target(&self) -> &[f64] {
        &self.signals[TARGET]
    }

    pub fn time(&self, row: usize) -> DateTime {
        self.times.map_or(DateTime::ZERO, |times| times[row])
    }
}

/// How an error names a signal.
pub(crate) fn signal_name(input_names: &[String], signal: usize) -> String {
    match signal {
        TARGET => "the target".into(),
        _ => format!("input `{}`", input_names[signal - 1]),
    }
}

/// Counts the rows up to and including the last one that is not missing.
pub(crate) fn known_rows(values: &[f64]) -> usize {
    values.iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1)
}
