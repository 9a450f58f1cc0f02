//! A forecaster, with what the command must remember about the files that it came from.

use std::path::Path;

use anyhow::{Context, Result};
use burn_fwf::{Forecaster, Series};
use serde::{Deserialize, Serialize};

use crate::{
    load::{Recording, Schema},
    output::resolve,
    time::Style,
};

pub struct Model {
    pub forecaster: Forecaster,
    pub schema: Schema,
    /// The files that were fitted or added, oldest first.
    pub fitted: Vec<Stretch>,
}

#[derive(Serialize, Deserialize)]
struct Metadata {
    schema: Schema,
    fitted: Vec<Stretch>,
}

impl Model {
    pub fn load(path: &Path) -> Result<Self> {
        let forecaster = Forecaster::load(path)?;
        let Metadata { schema, fitted } =
            serde_json::from_str(&forecaster.metadata).ok().with_context(|| {
                format!("{}: this model was not saved by `fwf fit`", path.display())
            })?;
        Ok(Self { forecaster, schema, fitted })
    }

    pub fn save(self, path: &Path) -> Result<()> {
        let Self { mut forecaster, schema, fitted } = self;
        forecaster.metadata = serde_json::to_string(&Metadata { schema, fitted })?;
        Ok(forecaster.save(resolve(path)?)?)
    }

    /// Whether a recording's positions are those of the fitted rows, as both have times.
    pub fn shares_times(&self, recording: &Recording) -> bool {
        self.schema.grid.style != Style::Row && recording.timeline.grid.style != Style::Row
    }

    /// How many of a recording's rows were fitted on.
    pub fn fitted_rows(&self, recording: &Recording) -> usize {
        let timeline = &recording.timeline;
        if !self.shares_times(recording) {
            let shared = self.fitted.iter().map(|stretch| stretch.shared_start(&recording.target));
            return shared.max().unwrap_or(0).min(timeline.rows());
        }
        let positions =
            (0..timeline.rows()).map(|row| timeline.start() + timeline.slot(row) as i64);
        positions.filter(|&at| self.fitted.iter().any(|stretch| stretch.contains(at))).count()
    }

    /// Moves a recording's columns into a series for this model.
    pub fn series(&self, recording: &mut Recording) -> Series {
        series(recording, &self.schema, self.forecaster.needs_times())
    }
}

pub fn series(recording: &mut Recording, schema: &Schema, with_times: bool) -> Series {
    let series = Series::new(std::mem::take(&mut recording.target));
    let series = with_inputs(series, schema, recording.inputs.drain(..));
    match with_times.then(|| recording.timeline.calendar()).flatten() {
        Some(times) => series.with_times(times),
        None => series,
    }
}

pub fn with_inputs(
    series: Series,
    schema: &Schema,
    inputs: impl Iterator<Item = Vec<f64>>,
) -> Series {
    let names = schema.columns.input_names().into_iter();
    names.zip(inputs).fold(series, |series, (name, values)| series.with_input(name, values))
}

/// Fitted rows up to their last target, known again by position or else by checksum.
#[derive(Serialize, Deserialize)]
pub struct Stretch {
    /// The position of the first.
    pub start: i64,
    pub rows: usize,
    /// Of the first 16 targets, the first 32, and so on, and lastly of all.
    checksums: Vec<(usize, u64)>,
}

impl Stretch {
    pub fn new(start: i64, targets: &[f64]) -> Self {
        let rows = targets.iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1);
        let is_kept =
            |&(count, _): &(usize, u64)| count == rows || count >= 16 && count.is_power_of_two();
        Self { start, rows, checksums: checksums(&targets[..rows]).filter(is_kept).collect() }
    }

    pub fn end(&self) -> i64 {
        self.start + self.rows as i64
    }

    fn contains(&self, position: i64) -> bool {
        (self.start..self.end()).contains(&position)
    }

    /// How many of these rows the targets start with, or 0 if they differ anywhere.
    pub fn shared_start(&self, targets: &[f64]) -> usize {
        let mut theirs = checksums(targets);
        let mut ours =
            self.checksums.iter().take_while(|(count, _)| *count <= targets.len()).peekable();
        let is_same = ours.peek().is_some()
            && ours.all(|own| theirs.find(|(count, _)| *count == own.0).as_ref() == Some(own));
        if is_same { self.rows.min(targets.len()) } else { 0 }
    }
}

/// After each target, how many there have been and their checksum.
fn checksums(targets: &[f64]) -> impl Iterator<Item = (usize, u64)> {
    (1..).zip(targets.iter().scan(1u64, |sum, value| {
        *sum = (*sum ^ value.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        Some(*sum)
    }))
}
