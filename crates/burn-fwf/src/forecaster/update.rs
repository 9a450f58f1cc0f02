//! Solving again on more rows, with the features held fixed.

use jiff::civil::DateTime;

use super::{
    Forecaster, Preprocessing,
    origin::{History, Origin},
    preprocessing::shift_from,
};
use crate::{
    Anomaly, AnomalyKind, FwfError, Series, Transform,
    anomaly::Repaired,
    data::Data,
    error::{require, require_within},
    model::{Member, WeightedMember},
    readout,
    rows::Rows,
    series::{Recording, TARGET, known_rows},
};

/// The most rows that may lie between the fitted rows and an update's. They are predicted one by
/// one, so a longer gap would take too long.
const LONGEST_GAP: usize = 10_000_000;

/// New weights are refused if they explode within this many rows. Slower growth does less harm than
/// weights that ignore the new rows.
const TRIAL_ROWS: usize = 200;

/// What an update did with the rows that it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Updated {
    /// The number of rows that were passed over, because they lie at or before the last fitted
    /// target.
    pub skipped: usize,
    /// The number of later rows that have a target.
    pub added: usize,
}

impl Forecaster {
    /// Adds the rows after the last fitted target, and moves the forecast origin past them.
    ///
    /// The series needs a [position](Series::starting_at). Each new row multiplies the weight of
    /// all earlier rows by `1 - forget`. With a `forget` of 0, the result is that of
    /// [`refit`](Self::refit) on all the rows, except that missing values which an earlier update
    /// filled in keep the predictions made then.
    ///
    /// New [anomalies](Self::anomalies) are repaired as in a fit. On an error the model is
    /// unchanged.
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
        let joined = Recording {
            signals: signals.into_iter().map(Into::into).collect(),
            times: times.as_deref(),
        };
        let (Repaired { recording, shifts }, anomalies) = self.repair_update(&joined);
        let mut scales = self.scales.clone();
        // The states are standardised, so moving the mean moves them onto a new level.
        scales[TARGET].mean += shifts.iter().map(|(_, size)| size).sum::<f64>();
        let data = Data::new(vec![recording], scales);
        let end = known_rows(joined.target()).max(first);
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
                // Forgetting lowers the rows' total weight, and penalties that suit many rows would
                // then be far too strong. So the penalties are scaled with that weight.
                if forget > 0.0 {
                    let ratio = sums.weight().max(1.0) / weight_before.max(1.0);
                    stage.penalties.iter_mut().for_each(|penalty| *penalty *= ratio);
                }
                Ok(sums)
            })?;
        }
        let history =
            History { data: &data, given: &joined, anomalies, screen: self.preprocessing.screen };
        let known = self.origin.known.clone();
        self.adopt(members, &data, std::slice::from_ref(&joined), |members| {
            Origin::resume(members, known.clone(), &history, first)
        });
        Ok(Updated { skipped, added })
    }

    /// Repairs `joined`, which is the last window followed by the new rows. Returns the repaired
    /// rows with only their new shifts, and all the anomalies that the model now knows.
    fn repair_update<'a>(&self, joined: &Recording<'a>) -> (Repaired<'a>, Vec<Anomaly>) {
        let (first, mut all) = (self.origin.window[TARGET].len(), self.origin.anomalies.clone());
        let before_window =
            (self.origin.known.row.abs_diff(self.first_row) as usize).saturating_sub(first);
        // The new rows may show whether an undecided anomaly was an outlier or a shift, so it is
        // classified again.
        let undecided = all.pop_if(|last| last.kind == AnomalyKind::Undecided);
        let open = undecided.map_or(first, |last| last.row.saturating_sub(before_window));
        let in_window =
            |old: &Anomaly| Some(Anomaly { row: old.row.checked_sub(before_window)?, ..*old });
        let mut in_joined: Vec<Anomaly> = all.iter().filter_map(in_window).collect();

        let plain = Preprocessing { transform: Transform::Identity, ..self.preprocessing };
        for found in plain.anomalies(&[plain.repair(joined, &in_joined).recording]) {
            if found.row >= open {
                in_joined.push(found);
                all.push(Anomaly { row: before_window + found.row, ..found });
            }
        }
        let mut repaired = self.preprocessing.repair(joined, &in_joined);
        repaired.shifts.retain(|&(row, _)| row >= open);
        (repaired, all)
    }

    /// Solves the members again on these recordings alone. The features, the penalties and the
    /// stack's weights stay as they are.
    pub fn refit(&mut self, series: &[Series]) -> Result<(), FwfError> {
        self.expect_closed_form()?;
        let first_row = series.last().ok_or(FwfError::NoRows)?.start().unwrap_or(0);
        let given =
            series.iter().map(|series| self.recording(series)).collect::<Result<Vec<_>, _>>()?;
        let (preprocessing, last) = (self.preprocessing, given.len() - 1);
        let anomalies = preprocessing.anomalies(&given);
        let repair = |(index, recording)| {
            preprocessing.repair(recording, Anomaly::of_recording(&anomalies, index))
        };
        let repaired: Vec<Repaired> = given.iter().enumerate().map(repair).collect();
        let mut scales = self.scales.clone();
        scales[TARGET].mean += shift_from(scales[TARGET].mean, &repaired[last]);
        let data = Data::new(repaired.into_iter().map(|each| each.recording).collect(), scales);

        let mut members = self.members.clone();
        for (_, member) in &mut members {
            member.refit(&data)?;
            if member.stages.iter().flat_map(|stage| &stage.moments).any(|sums| sums.rows() == 0) {
                return Err(FwfError::NoRows);
            }
        }
        let anomalies = Anomaly::of_recording(&anomalies, last).to_vec();
        let history =
            History { data: &data, given: &given[last], anomalies, screen: preprocessing.screen };
        self.adopt(members, &data, &given, |members| Origin::after(members, &history, first_row));
        self.first_row = first_row;
        Ok(())
    }

    /// Replaces the members with ones that were solved on `data`, which was repaired from `given`.
    ///
    /// A linear member whose forecast would now explode keeps its earlier weights, but its sums
    /// still take in the new rows. A member with modes needs no such check, because its domain
    /// bounds it.
    fn adopt(
        &mut self,
        mut members: Vec<WeightedMember>,
        data: &Data,
        given: &[Recording],
        origin_of: impl Fn(&[WeightedMember]) -> Origin,
    ) {
        // A model that keeps outliers also accepts whatever weights they lead to.
        let checks_stability = self.preprocessing.screen.is_some();
        let (mut origin, mut is_changed) = (origin_of(&members), false);
        for (((_, new), (_, old)), state) in
            members.iter_mut().zip(&self.members).zip(&origin.end.states)
        {
            let explodes = |member: &Member| state.explodes(member, origin.time, TRIAL_ROWS);
            let is_solved =
                !new.is_fixed() && new.reads_targets() && new.stages[0].dimensions().modes == 0;
            if checks_stability && is_solved && explodes(new) && !explodes(old) {
                new.stages
                    .iter_mut()
                    .zip(&old.stages)
                    .for_each(|(new, old)| new.filter = old.filter.clone());
                is_changed = true;
            }
        }
        if is_changed {
            origin = origin_of(&members);
        }
        (self.members, self.origin, self.scales) = (members, origin, data.scales.clone());
        let last = data.recordings.len() - 1;
        self.bands.widen_if_degenerate(|| data.targets(last, 0..data.recordings[last].len()));
        for (given, repaired) in given.iter().zip(&data.recordings) {
            self.preprocessing.observe(given, repaired);
            for (scale, values) in self.scales.iter_mut().zip(&repaired.signals) {
                values.iter().for_each(|&value| scale.widen(value));
            }
        }
    }

    fn expect_closed_form(&self) -> Result<(), FwfError> {
        let fitted = self.members.iter().filter(|(_, member)| !member.is_fixed());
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
    /// Joins the last window, `gap` missing rows, and the given rows after the first `skipped`.
    /// Returns their signals and their times.
    fn joined(
        &self,
        given: &Recording,
        gap: usize,
        skipped: usize,
    ) -> (Vec<Vec<f64>>, Option<Vec<DateTime>>) {
        let missing = vec![f64::NAN; gap];
        let signals = self.window.iter().zip(&given.signals);
        let signals =
            signals.map(|(window, values)| [&window[..], &missing, &values[skipped..]].concat());
        let times = given.times.map(|times| {
            let step = times[skipped].duration_since(self.time) / (gap as i32 + 1);
            let bridged = (1..=gap as i32).map(|row| self.time.saturating_add(step * row));
            let earlier = (0..self.window[TARGET].len() as i32).rev();
            let window = earlier.map(|rows| self.time.saturating_sub(step * rows));
            window.chain(bridged).chain(times[skipped..].iter().copied()).collect()
        });
        (signals.collect(), times)
    }
}
