//! One filter, trained across all the series of a panel.
//!
//! A short series shows little more than its level and trend. Many short series together show what
//! they have in common, such as a season or how a shock dies away. So each series is scaled to make
//! its changes of size 1, and one filter of changes is fitted to all of them.
//!
//! That filter then competes with each series' own smoothing on the series' last rows. The errors
//! of one series would be too noisy to decide by, so the filter's design and its share of the
//! weight are chosen once, on the errors of all. `panel_series.rs` makes the comparison for one
//! series.

mod panel_series;

use rayon::prelude::*;

use self::panel_series::{PanelSeries, held_rows};
use super::{
    closed_form,
    design::{Curves, Design, Form},
    fallback::set_domains,
    folds::Folds,
    prepared::Prepared,
};
use crate::{
    FwfError, Phase,
    data::{Data, Scale},
    forecaster::Stack,
    model::Member,
    patterns::Patterns,
    progress::Reporter,
    series::{Recording, TARGET},
};

const FEWEST_SERIES: usize = 4;

/// The filter is fitted on each series' latest rows. There are about `MOST_ROWS` in all, but each
/// series may give at least `FEWEST_ROWS_PER_SERIES`.
const MOST_ROWS: usize = 200_000;
const FEWEST_ROWS_PER_SERIES: usize = 30;

/// The numbers of recent changes that the designs read. Further designs read whole seasons.
const CHANGES: [usize; 4] = [0, 1, 3, 7];
const LONGEST_SEASON: usize = 60;
const CURVES: Curves = Curves { order: 5, sigma: 2.0 };

/// The shares that are tried are the multiples of `1 / SHARE_PARTS`.
const SHARE_PARTS: usize = 10;

/// The series of a panel often cover the same dates, so a small gain on their last rows may be the
/// luck of those dates. The filter is used only if it lowers the errors by more than the share
/// `LEAST_GAIN`. At `DOUBTFUL_GAIN` it gets half of its best weight.
const LEAST_GAIN: f64 = 0.02;
const DOUBTFUL_GAIN: f64 = 0.1;

/// Gives the shared filter a part of each smoothing's weight, if that helps.
pub(super) fn share_a_filter(
    fitted: &mut [(Prepared, Stack)],
    horizon: usize,
    reporter: &Reporter,
) {
    let Some((first, _)) = fitted.first() else { return };
    let inputs = first.inputs.clone();
    let panel = fitted.par_iter_mut().filter(|(prepared, _)| prepared.inputs == inputs);
    let mut panel: Vec<PanelSeries> =
        panel.filter_map(|(prepared, stack)| PanelSeries::new(prepared, stack, horizon)).collect();
    if panel.len() < FEWEST_SERIES {
        return;
    }
    let data = pooled(&panel);
    let folds = Folds::ends(&data, |rows| held_rows(rows, horizon));
    let trials = reporter.each(Phase::Sharing, &designs(&data, &folds), |(design, curves)| {
        let mut member =
            closed_form::candidate(&data, &folds, design, &[*curves])?.latest().clone();
        set_domains(&mut member, &data)?;
        let (share, gain) = best_share(&panel, &member);
        Ok::<_, FwfError>((member, share, gain))
    });
    // A design that cannot be solved is skipped.
    let best = trials.into_iter().flatten().max_by(|p, q| p.2.total_cmp(&q.2));
    if let Some((mut member, share, gain)) = best.filter(|&(.., gain)| gain > LEAST_GAIN)
        && member.refit(&data).is_ok()
    {
        let belief = gain.powi(2) / (gain.powi(2) + DOUBTFUL_GAIN.powi(2));
        panel
            .par_iter_mut()
            .for_each(|series| series.adopt(&member, belief * share, belief * gain));
    }
}

/// Pools the series. The latest rows of each become one recording, in units of that series' usual
/// change.
fn pooled<'a>(panel: &[PanelSeries<'a>]) -> Data<'a> {
    let most = (MOST_ROWS / panel.len()).max(FEWEST_ROWS_PER_SERIES);
    let scaled = |&PanelSeries { data, unit, .. }: &PanelSeries<'a>| {
        let (recording, rows) = (&data.recordings[0], data.sampled_rows(TARGET, most).rows);
        let signal = |signal: usize| {
            let (scale, unit) = (data.scales[signal], if signal == TARGET { unit } else { 1.0 });
            recording.signals[signal][rows.clone()]
                .iter()
                .map(|&value| scale.standardise(value) / unit)
                .collect()
        };
        let signals = (0..data.scales.len()).map(signal).collect();
        Recording { signals, times: recording.times.map(|times| &times[rows]) }
    };
    let recordings: Vec<Recording> = panel.iter().map(scaled).collect();
    let scale = |signal: usize| {
        let seen = Scale::of(recordings.iter().map(|recording| &recording.signals[signal][..]));
        let (low, high) = seen.map_or((0.0, 0.0), |seen| (seen.low, seen.high));
        Scale { mean: 0.0, deviation: 1.0, low, high }
    };
    let scales = (0..panel[0].data.scales.len()).map(scale).collect();
    Data::new(recordings, scales)
}

/// Lists the designs that the pooled rows can support.
fn designs(data: &Data, folds: &Folds) -> Vec<(Design, Curves)> {
    let Patterns { seasons, cycles, calendar, .. } = Patterns::of_panel(data);
    let season = cycles.first().or(seasons.first()).filter(|&&rows| rows <= LONGEST_SEASON);
    let seasonal = season.into_iter().flat_map(|rows| [rows + 1, 2 * rows + 1, 3 * rows + 1]);
    let mut designs = Vec::new();
    for changes in CHANGES.into_iter().chain(seasonal) {
        let plain = Design { form: Form::Change(1), input_lags: 2, ..Design::plain(changes + 1) };
        if !calendar.is_empty() {
            designs.push((Design { calendar: calendar.clone(), ..plain.clone() }, Curves::NONE));
        }
        if (1..=3).contains(&changes) {
            designs.push((plain.clone(), CURVES));
        }
        designs.push((plain, Curves::NONE));
    }
    designs.retain(|(design, curves)| {
        let member = design.member(data, *curves);
        member.rows_of(0, data, &folds.parts[0]).count()
            >= 4 * member.stages[0].dimensions().readout_size()
    });
    designs
}

/// Finds the best share of the smoothings' weight to give to the shared member. Returns that share,
/// and the fraction by which it lowers the errors.
fn best_share(panel: &[PanelSeries], shared: &Member) -> (f64, f64) {
    let shares = Vec::from_iter((0..=SHARE_PARTS).map(|parts| parts as f64 / SHARE_PARTS as f64));
    let losses: Vec<Vec<f64>> =
        panel.par_iter().map(|series| series.losses(shared, &shares)).collect();
    let total = |index: usize| losses.iter().map(|by_share| by_share[index]).sum::<f64>();
    let gains = (1..shares.len()).map(|index| (shares[index], 1.0 - total(index) / total(0)));
    gains
        .filter(|(_, gain)| !gain.is_nan())
        .max_by(|p, q| p.1.total_cmp(&q.1))
        .unwrap_or((0.0, 0.0))
}
