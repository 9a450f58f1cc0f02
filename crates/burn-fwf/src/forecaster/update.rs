//! Solving again on more rows, with the features held fixed.

use jiff::civil::DateTime;

use super::{Forecaster, origin::Origin};
use crate::{
    FwfError, Series,
    data::Data,
    error::{require, require_within},
    model::Weighted,
    readout,
    rows::Rows,
    series::{Recording, TARGET, known_rows},
};

/// Rows between the fitted ones and an update's are bridged one by one.
const LONGEST_GAP: usize = 10_000_000;

/// What an update did with the rows that it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Updated {
    /// Rows at or before the last fitted target, which were passed over.
    pub skipped: usize,
    /// Later rows that have a target.
    pub added: usize,
}

impl Forecaster {
    /// Adds the rows after the last fitted target, and moves the forecast origin past them.
    ///
    /// The series needs a [position](Series::starting_at). Each row takes the share `forget` from the
    /// weight of all before it; with 0, the result is that of [`refit`](Self::refit) on all the rows.
    /// Only values that were bridged by earlier updates keep the predictions of their time. On an error
    /// the model is unchanged.
    pub fn update(&mut self, series: &Series, forget: f64) -> Result<Updated, FwfError> {
        require("forget", forget, (0.0..1.0).contains(&forget), "at least 0 and below 1")?;
        self.expect_closed_form()?;
        let (given, start) = (self.recording(series)?, series.start().ok_or(FwfError::NoPosition)?);
        let distance = |from: i64, to: i64| usize::try_from(to.saturating_sub(from)).unwrap_or(0);
        let resume = self.origin.known.row;
        let (skipped, gap) = (distance(start, resume).min(given.len()), distance(resume, start));
        require_within("rows between the fitted ones and the update", gap, 0..=LONGEST_GAP)?;
        let added = given.signals[TARGET][skipped..].iter().filter(|value| !value.is_nan()).count();
        if added == 0
            && (skipped == given.len() || distance(start, self.origin.end.row) >= given.len())
        {
            return Ok(Updated { skipped, added });
        }

        let first = self.origin.window[TARGET].len();
        let (signals, times) = self.origin.joined(&given, gap, skipped);
        let signals = signals.iter().map(Vec::as_slice).collect();
        let data =
            Data::new(vec![Recording { signals, times: times.as_deref() }], self.scales.clone());
        let end = known_rows(data.recordings[0].signals[TARGET]).max(first);
        let kept = |rows: usize| (1.0 - forget).powf(rows as f64);

        let mut members = self.members.clone();
        for (_, member) in &mut members {
            member.solve(&data, &Rows::of(0, first..end), |stage, rows| {
                let weight = |row| kept(end - 1 - row);
                let added = match forget > 0.0 {
                    true => readout::weighted_moments(
                        &data,
                        &stage.regressors,
                        &stage.filter,
                        rows,
                        Some(&weight),
                    )?,
                    false => stage.moments_of(&data, rows)?,
                };
                let mut sums = stage.moments.take().ok_or(FwfError::NoRows)?;
                let weight_before = sums.weight();
                sums.discount(kept(end - first));
                sums.merge(&added)?;
                // Penalties that suit many rows would crush the few that are remembered, so they
                // follow the weight down and up again.
                if forget > 0.0 {
                    let ratio = sums.weight().max(1.0) / weight_before.max(1.0);
                    stage.penalties.iter_mut().for_each(|penalty| *penalty *= ratio);
                }
                Ok(sums)
            })?;
        }
        self.origin = Origin::resume(&members, self.origin.known.clone(), &data, first);
        self.adopt(members, &data);
        Ok(Updated { skipped, added })
    }

    /// Solves for these recordings alone, with the features, penalties and stack weights as they are.
    pub fn refit(&mut self, series: &[Series]) -> Result<(), FwfError> {
        self.expect_closed_form()?;
        let first_row = series.last().ok_or(FwfError::NoRows)?.start().unwrap_or(0);
        let recordings = series.iter().map(|series| self.recording(series));
        let data = Data::new(recordings.collect::<Result<_, _>>()?, self.scales.clone());
        let mut members = self.members.clone();
        for (_, member) in &mut members {
            member.refit(&data)?;
            if member.stages.iter().flat_map(|stage| &stage.moments).any(|sums| sums.rows() == 0) {
                return Err(FwfError::NoRows);
            }
        }
        (self.origin, self.first_row) = (Origin::after(&members, &data, first_row), first_row);
        self.adopt(members, &data);
        Ok(())
    }

    fn adopt(&mut self, members: Vec<Weighted>, data: &Data) {
        self.members = members;
        for recording in &data.recordings {
            for (scale, values) in self.scales.iter_mut().zip(&recording.signals) {
                values.iter().for_each(|&value| scale.widen(value));
            }
        }
    }

    fn expect_closed_form(&self) -> Result<(), FwfError> {
        let fitted = self.members.iter().filter(|(_, member)| !member.is_naive);
        let mut stages = fitted.flat_map(|(_, member)| &member.stages);
        match stages.find(|stage| stage.moments.is_none()) {
            Some(stage) if stage.dimensions().poles > 0 => {
                Err(FwfError::NotUpdatable("with memory"))
            }
            Some(_) => Err(FwfError::NotUpdatable("that was trained on free runs")),
            None => Ok(()),
        }
    }
}

impl Origin {
    /// The last window, then `gap` missing rows, then the given rows but for the first `skipped`.
    fn joined(
        &self,
        given: &Recording,
        gap: usize,
        skipped: usize,
    ) -> (Vec<Vec<f64>>, Option<Vec<DateTime>>) {
        let missing = vec![f64::NAN; gap];
        let signals = self.window.iter().zip(&given.signals);
        let signals =
            signals.map(|(window, values)| [window, &missing, &values[skipped..]].concat());
        let times = given.times.map(|times| {
            let step = times[skipped].duration_since(self.time) / (gap as i32 + 1);
            let bridged = (1..=gap as i32).map(|row| self.time.saturating_add(step * row));
            let window = std::iter::repeat_n(self.time, self.window[TARGET].len());
            window.chain(bridged).chain(times[skipped..].iter().copied()).collect()
        });
        (signals.collect(), times)
    }
}
