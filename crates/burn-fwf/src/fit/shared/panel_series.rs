//! One series of a panel, and what a shared filter does for it.

use crate::{
    data::{Data, Source},
    fit::{
        backtest::{Backtest, explodes},
        design::change,
        folds::Folds,
        prepared::Prepared,
        transform_choice::reestimate_smoothing,
    },
    forecaster::{Stack, choices},
    linalg::mean,
    model::Member,
    series::TARGET,
};

/// At least this many of each series' rows are held out, if that is no more than a quarter.
const FEWEST_HELD_ROWS: usize = 6;

/// Errors one step ahead are compared on this many of the latest rows.
const COMPARED_ROWS: usize = 200;

/// Errors below this share of the usual change count as that large, so that one exact series cannot
/// decide for all.
const SMALLEST_ERROR: f64 = 0.05;

pub(super) fn held_rows(rows: usize, horizon: usize) -> usize {
    horizon.max(FEWEST_HELD_ROWS).min(rows / 4)
}

/// A series whose model has a smoothing in it.
pub(super) struct PanelSeries<'a> {
    pub data: &'a Data<'a>,
    /// The usual size of its standardised changes.
    pub unit: f64,
    stack: &'a mut Stack,
    /// The index of the smoothing among the stack's members.
    smoothing: usize,
    /// `held_out` forecasts the held-out rows up to the horizon. `one_step` predicts one step
    /// ahead, over many more rows.
    held_out: Comparison<'a>,
    one_step: Comparison<'a>,
}

/// A backtest, and the smoothing's errors in it.
struct Comparison<'a> {
    backtest: Backtest<'a>,
    baseline: Vec<f64>,
}

impl Comparison<'_> {
    /// Pairs each of the smoothing's errors with the other member's. Where the other member has no
    /// error, the smoothing's is used for both.
    fn paired_errors(&self, other: Option<&Member>) -> Vec<[f64; 2]> {
        let shared_errors = other.map(|member| self.backtest.errors(std::slice::from_ref(member)));
        let pair = |(at, &baseline): (usize, &f64)| {
            let shared_error =
                shared_errors.as_ref().map(|errors| errors[at]).filter(|error| !error.is_nan());
            [baseline, shared_error.unwrap_or(baseline)]
        };
        self.baseline
            .iter()
            .enumerate()
            .filter(|(_, baseline)| !baseline.is_nan())
            .map(pair)
            .collect()
    }
}

impl<'a> PanelSeries<'a> {
    pub fn new(prepared: &'a Prepared, stack: &'a mut Stack, horizon: usize) -> Option<Self> {
        let (data, rows) = (&prepared.data, prepared.data.all().count());
        if data.scales[TARGET].is_constant() || prepared.patterns.has_stalled {
            return None;
        }
        let mut smoothings = stack.members.iter().map(|(_, member)| member.smoothing()).enumerate();
        let (smoothing, chosen) = smoothings.find_map(|(place, found)| Some((place, found?)))?;
        let Source::Change { scale: unit, .. } = change(data, 1) else { return None };

        // The shared filter is scored on rows that it has not seen. To be fair, the smoothing is
        // estimated again without those rows.
        let held = held_rows(rows, horizon);
        let out_of_sample = [Member::smoothed(reestimate_smoothing(
            data,
            prepared.preprocessing.transform,
            chosen,
            held,
        ))];
        let comparison = |last_rows: usize, leads| {
            let backtest = Backtest::new(data, &Folds::ends(data, |_| last_rows), leads);
            Comparison { baseline: backtest.errors(&out_of_sample), backtest }
        };
        let (held_out, one_step) =
            (comparison(held, horizon.min(held).max(1)), comparison(rows.min(COMPARED_ROWS), 1));
        Some(Self { data, unit, stack, smoothing, held_out, one_step })
    }

    /// Returns the sum of absolute held-out errors for each of these shares of the shared member.
    /// Errors are measured in units of the smoothing's mean one-step error, so that neither wild
    /// series nor very seasonal ones dominate the panel's total.
    pub fn losses(&self, shared: &Member, shares: &[f64]) -> Vec<f64> {
        let member = self.rescaled_member(shared);
        let (errors, relative_skill) =
            (self.held_out.paired_errors(member.as_ref()), self.relative_skill(member.as_ref()));
        let usual = mean(self.one_step.baseline.iter().map(|error| error.abs()))
            .max(SMALLEST_ERROR * self.unit);
        let loss = |share: &f64| {
            let share = (share * relative_skill).min(1.0);
            errors
                .iter()
                .map(|[baseline, shared_error]| {
                    (baseline + share * (shared_error - baseline)).abs() / usual
                })
                .sum()
        };
        shares.iter().map(loss).collect()
    }

    /// Gives about this `share` of the smoothing's weight to the shared member. That is expected to
    /// lower the smoothing's errors by the fraction `gain`, so the bands narrow to match.
    pub fn adopt(&mut self, shared: &Member, share: f64, gain: f64) {
        let is_safe = |member: &Member| !explodes(self.data, member);
        let Some(member) = self.rescaled_member(shared).filter(is_safe) else { return };
        let share = (share * self.relative_skill(Some(&member))).min(1.0);
        let Stack { members, bands, report } = &mut *self.stack;
        let weight = members[self.smoothing].0;
        members[self.smoothing].0 = weight * (1.0 - share);
        members.push((weight * share, member));
        members.retain(|(weight, _)| *weight > 0.0);
        bands.scale(1.0 - weight * gain);
        (report.choices, report.candidates) = (choices(members), report.candidates + 1);
    }

    /// Rescales the shared member to this series' units. Returns `None` if the series is too short
    /// to fill its window.
    fn rescaled_member(&self, shared: &Member) -> Option<Member> {
        let mut member = Member { is_shared: true, ..shared.clone() };
        let stage = &mut member.stages[0];
        stage.regressors = stage.regressors.rescaled(self.unit);
        (stage.moments, stage.penalties) = (None, Vec::new());
        let rows = |signal| self.data.sampled_rows(signal, usize::MAX).rows.len();
        (0..self.data.scales.len()).all(|signal| member.warm_up() < rows(signal)).then_some(member)
    }

    /// Returns the factor by which the panel's share is multiplied for this series. It is 1 if the
    /// member and the smoothing predict the series equally well. It falls to 0 as the member does
    /// worse, and rises to 2 as it does better.
    fn relative_skill(&self, member: Option<&Member>) -> f64 {
        let errors = self.one_step.paired_errors(member);
        let compared = || errors.iter().filter(|[baseline, shared_error]| baseline != shared_error);
        let [baseline, shared_error] =
            [0, 1].map(|side| mean(compared().map(|pair| pair[side].powi(2))));
        if baseline + shared_error > 0.0 { 2.0 * baseline / (baseline + shared_error) } else { 1.0 }
    }
}
