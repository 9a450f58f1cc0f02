//! What must hold for a forecaster to be safe to use.
//!
//! A checksum shows only that a file is as it was written. These checks keep a file that another
//! program wrote or edited from making a later call panic, run without end or return NaN in
//! silence.

use crate::{
    FileProblem, Forecaster, Smoothing, Transform,
    data::{Calendar, Source},
    filter::Block,
    forecaster::{
        Limits, Preprocessing,
        origin::{self, Checkpoint},
        variable_quantiles::{QUANTILES, VariableQuantiles},
    },
    model::{Domain, Member, MemberState, Regressors, Schedule, Smoother, Stage},
    series::TARGET,
};

/// Lags and periods must stay below this. No fit reads so far back, and a sum of a few such lags
/// cannot overflow.
pub(super) const LONGEST_LAG: usize = 1 << 24;

/// Counts of rows stay below this, so that adding to them cannot overflow.
const MOST_ROWS: usize = usize::MAX / 4;

pub(super) fn ensure(holds: bool, otherwise: &'static str) -> Result<(), FileProblem> {
    if holds { Ok(()) } else { Err(FileProblem::Invalid(otherwise)) }
}

impl Forecaster {
    pub(super) fn validate(&self) -> Result<(), FileProblem> {
        let signals = self.scales.len();
        ensure(signals == 1 + self.inputs.len(), "there is not one scale for each column")?;
        for scale in &self.scales {
            let is_sound =
                scale.deviation.is_normal() && scale.deviation > 0.0 && scale.low <= scale.high;
            ensure(
                is_sound
                    && [scale.mean, scale.low, scale.high].iter().all(|value| value.is_finite()),
                "a scale is out of range",
            )?;
        }

        let weights = || self.members.iter().map(|(weight, _)| weight);
        let are_shares =
            weights().all(|&weight| weight >= 0.0) && (weights().sum::<f64>() - 1.0).abs() < 1e-6;
        ensure(are_shares, "the members' weights do not sum to 1")?;
        ensure(self.variable_quantiles.len() == self.members.len(), "a member has no quantiles")?;
        for ((_, member), VariableQuantiles(quantiles)) in
            self.members.iter().zip(&self.variable_quantiles)
        {
            check_member(member, signals)?;
            let are_quantiles = |values: &Vec<f64>| {
                values.len() == QUANTILES && values.iter().all(|value| value.is_finite())
            };
            let fits = quantiles.len() == VariableQuantiles::variables(&member.stages[0])
                && quantiles.iter().all(are_quantiles);
            ensure(fits, "a member's quantiles do not match its filter")?;
        }
        check_preprocessing(&self.preprocessing)?;
        self.check_bands()?;
        self.check_origin()
    }

    fn check_bands(&self) -> Result<(), FileProblem> {
        let (by_lead, far) = (&self.bands.by_lead, &self.bands.far);
        let are_ordered =
            by_lead.is_sorted_by(|p, q| p.0 < q.0) && by_lead.iter().all(|(lead, _)| *lead > 0);
        let mut sizes = by_lead.iter().map(|(_, sizes)| sizes).chain(far).flatten();
        ensure(
            are_ordered
                && sizes.all(|&size| size >= 0.0)
                && self.bands.growth.iter().all(|&factor| factor > 0.0),
            "the bands are out of order or negative",
        )
    }

    fn check_origin(&self) -> Result<(), FileProblem> {
        let origin::Origin { known, end, window, anomalies, .. } = &self.origin;
        ensure(
            self.first_row <= known.row && known.row <= end.row,
            "the fitted rows are out of order",
        )?;
        ensure(end.row.checked_sub(self.first_row).is_some(), "there are too many fitted rows")?;
        let is_window = |values: &Vec<f64>| {
            values.len() == window[TARGET].len() && !values.iter().any(|value| value.is_infinite())
        };
        ensure(
            window.len() == self.scales.len() && window.iter().all(is_window),
            "the last window does not match the columns",
        )?;

        let rows = known.row.abs_diff(self.first_row);
        let are_fitted = anomalies.last().is_none_or(|last| (last.row as u64) < rows);
        ensure(
            are_fitted && anomalies.is_sorted_by(|p, q| p.row < q.row),
            "the anomalies do not match the fitted rows",
        )?;

        let warm_up = origin::warm_up(&self.members);
        for Checkpoint { states, .. } in [known, end] {
            ensure(states.len() == self.members.len(), "a member has no state")?;
            for (state, (_, member)) in states.iter().zip(&self.members) {
                let MemberState { rings, depth, head, waiting, lead, memory, smoother } = state;
                let fits = *depth == MemberState::depth_for(member)
                    && rings.len() == self.scales.len() * depth
                    && head < depth
                    && smoother.as_ref().map(|smoother| smoother.smoothing) == member.smoothing()
                    && smoother.as_ref().is_none_or(is_sound_smoother)
                    && memory.len() == 2 * member.stages[0].dimensions().poles;
                let is_in_step = (*waiting, *lead) == (states[0].waiting, states[0].lead);
                ensure(
                    fits && is_in_step && *waiting <= warm_up && *lead < MOST_ROWS,
                    "a state does not match its member",
                )?;
            }
        }
        Ok(())
    }
}

fn check_preprocessing(
    &Preprocessing { transform, screen, limits }: &Preprocessing,
) -> Result<(), FileProblem> {
    let Limits { floor, cap, .. } = limits;
    ensure(floor.unwrap_or(f64::MIN) <= cap.unwrap_or(f64::MAX), "the floor is above the cap")?;
    let has_knee =
        !matches!(transform, Transform::Log { knee } if !(knee.is_normal() && knee > 0.0));
    let has_period = screen.is_none_or(|screen| (1..LONGEST_LAG).contains(&screen.period));
    ensure(has_knee && has_period, "the transform or the season is out of range")
}

fn is_sound_smoother(smoother: &Smoother) -> bool {
    let means = || [&smoother.recent, &smoother.overall].into_iter().chain(&smoother.figures);
    let mut values =
        means().map(|mean| mean.value).chain([smoother.previous, smoother.error, smoother.total]);
    smoother.figures.len() == smoother.smoothing.period
        && means().map(|mean| mean.count).chain([smoother.row]).all(|count| count < MOST_ROWS)
        && values.all(f64::is_finite)
}

fn check_smoothing(member: &Member, smoothing: Smoothing) -> Result<(), FileProblem> {
    let Smoothing { level_gain, trend_gain, trend_weight, drift_weight, .. } = smoothing;
    let Smoothing { period, season_gain, season_weight, .. } = smoothing;
    let shares = [level_gain, trend_gain, trend_weight, drift_weight, season_gain, season_weight];
    let is_alone = matches!(&member.stages[..], [only]
        if only.regressors == Regressors::smoothed(smoothing) && only.dimensions().modes == 0);
    ensure(
        is_alone
            && shares.iter().all(|share| (0.0..=1.0).contains(share))
            && (1..LONGEST_LAG).contains(&period),
        "a smoothing is out of range",
    )
}

fn check_domain(
    Domain { extents, slopes, output }: &Domain,
    columns: usize,
) -> Result<(), FileProblem> {
    let is_extent = |&[low, high]: &[f64; 2]| low <= high && (high - low).is_finite();
    let are_sound = extents.iter().chain([output]).all(is_extent)
        && slopes.iter().all(|slope| slope.is_finite());
    ensure(
        are_sound && extents.len() == columns && slopes.len() == columns,
        "a domain does not match its filter",
    )
}

fn check_member(member: &Member, signals: usize) -> Result<(), FileProblem> {
    let stages = &member.stages;
    ensure(!stages.is_empty(), "a member has no filter")?;
    for stage in stages {
        check_regressors(stage, signals)?;
        check_filter(stage, member.is_fixed())?;
        if let Some(smoothing) = stage.regressors.smoothing {
            check_smoothing(member, smoothing)?;
        }
        if let Some(domain) = &stage.domain {
            check_domain(domain, stage.regressors.columns())?;
        }
        ensure(
            stages.len() == 1 || stage.dimensions().poles == 0,
            "a member with memory has several filters",
        )?;
    }
    let is_sound = match &member.schedule {
        Schedule::ByLead(leads) => {
            let reaches = |(lead, stage): (&usize, &Stage)| *lead <= stage.regressors.reach() + 1;
            leads.len() == stages.len()
                && leads[0] == 1
                && leads.is_sorted_by(|p, q| p < q)
                && leads.iter().zip(stages).all(reaches)
        }
        Schedule::ByTimeOfDay => {
            let is_alike = |stage: &Stage| {
                stage.regressors == stages[0].regressors
                    && stage.dimensions() == stages[0].dimensions()
            };
            stages.iter().all(is_alike) && !member.has_memory()
        }
    };
    ensure(is_sound, "a member's schedule does not match its filters")
}

fn check_regressors(stage: &Stage, signals: usize) -> Result<(), FileProblem> {
    let is_sound = |source: Source| match source {
        Source::Signal(signal) => signal < signals,
        Source::Change { span, scale } => (1..LONGEST_LAG).contains(&span) && scale.is_normal(),
        Source::Calendar(Calendar::Weekday(day)) => (0..7).contains(&day),
        Source::Calendar(Calendar::DayOfMonth(_) | Calendar::MonthEnd) => true,
        Source::Calendar(Calendar::Sine(_, harmonic) | Calendar::Cosine(_, harmonic)) => {
            harmonic < 128
        }
    };
    let output = stage.regressors.output;
    let is_target = |source| matches!(source, Source::LEVEL | Source::Change { .. });
    ensure(is_target(output) && is_sound(output), "a filter does not predict the target")?;
    for term in stage.regressors.terms() {
        let lags_fit = match term.source {
            Source::Calendar(_) => term.lags == (0..1),
            source => {
                term.lags.start >= usize::from(is_target(source)) && term.lags.end < LONGEST_LAG
            }
        };
        ensure(
            is_sound(term.source) && lags_fit && !term.lags.is_empty(),
            "a term is out of range",
        )?;
    }
    Ok(())
}

fn check_filter(stage: &Stage, is_fixed: bool) -> Result<(), FileProblem> {
    let (dimensions, parameters) = (stage.dimensions(), stage.filter.parameters());
    let is_shared = |block| parameters[block].windows(2).all(|pair| pair[0] == pair[1]);
    let modes_fit = match dimensions.is_mixed {
        true => stage.regressors.curved_columns() == 0,
        false => {
            let is_uniform = is_shared(Block::Centres) && is_shared(Block::LogWidths);
            stage.regressors.curved_columns() == dimensions.modes
                && is_uniform
                && dimensions.poles == 0
        }
    };
    ensure(
        modes_fit && stage.regressors.columns() == dimensions.lags,
        "a filter does not match its terms",
    )?;

    let size = if is_fixed { 0 } else { dimensions.readout_size() };
    let are_penalties =
        stage.penalties.iter().all(|penalty| penalty.is_finite() && *penalty >= 0.0);
    ensure(
        are_penalties && stage.penalties.len() == size,
        "the penalties do not match their filter",
    )?;
    let sums_fit = stage
        .moments
        .as_ref()
        .is_none_or(|sums| sums.expect_features(size).is_ok() && dimensions.poles == 0);
    ensure(sums_fit, "the sums do not match their filter")
}
