//! Decides how much weight each candidate gets in the stack.
//!
//! [`weights`] finds the weights that do best on the held-out rows. Those rows are often few, so
//! the other functions shrink the weights towards safer choices: equal weights, a linear model and
//! the smoothing.

use faer::Mat;

use super::{scoring::ScoredCandidate, stacking};
use crate::{Kind, linalg::mean, train::FAILED_START};

/// A candidate is left out if it has more than this many times the best squared error. Any weight
/// that it won would mostly be due to chance.
const CONTENDER_RATIO: f64 = 1.5;

/// A linear model that comes close keeps a weight of at least
/// `min(HEDGED_ROWS / held-out rows, 0.5)`.
const HEDGED_ROWS: f64 = 100.0;

/// `SMOOTHING_LOG_ODDS` is the prior log odds that the smoothing forecasts better than a stack that
/// was fitted to the held-out rows. `EVIDENCE_PER_ERROR` is how much each independent held-out
/// error counts against that prior.
const SMOOTHING_LOG_ODDS: f64 = 2.0;
const EVIDENCE_PER_ERROR: f64 = 0.15;

/// With this many non-overlapping held-out forecasts, the fitted weights and equal weights count
/// the same.
const EQUAL_WEIGHTS_PRIOR_COUNT: f64 = 6.0;

/// A share below this is not given, because it would change little and add a member to the stack.
const LEAST_SHARE: f64 = 0.1;

/// Returns each candidate's weight, from its errors at the positions `common`. Returns `None` if no
/// candidate can be chosen.
///
/// Starts of one specification differ by luck, which a few held-out rows cannot tell from merit. So
/// they are weighted as one committee, and share its weight equally. A start that has plainly
/// failed is left out.
pub(super) fn weights(
    entries: &[ScoredCandidate],
    common: &[usize],
    seed: u64,
) -> Option<Vec<f64>> {
    let mut selectable: Vec<usize> =
        (0..entries.len()).filter(|&index| entries[index].is_selectable()).collect();
    selectable.sort_by_key(|&index| entries[index].spec);
    let alike =
        |&p: &usize, &q: &usize| entries[p].spec.is_some() && entries[p].spec == entries[q].spec;
    let committees: Vec<Vec<usize>> = selectable
        .chunk_by(alike)
        .map(|starts| close_to_best(starts.to_vec(), FAILED_START, |&index| entries[index].score()))
        .collect();

    let error = |committee: &[usize], at: usize| {
        mean(committee.iter().map(|&index| entries[index].errors[at]))
    };
    let score =
        |committee: &Vec<usize>| mean(common.iter().map(|&at| error(committee, at).powi(2)));
    let committees = close_to_best(committees, CONTENDER_RATIO, score);
    committees.first()?;
    let errors = Mat::from_fn(common.len(), committees.len(), |row, index| {
        error(&committees[index], common[row])
    });
    let mut weights = vec![0.0; entries.len()];
    for (committee, weight) in committees.iter().zip(stacking::weights(errors.as_ref(), seed)) {
        committee.iter().for_each(|&index| weights[index] = weight / committee.len() as f64);
    }
    Some(weights)
}

/// Moves part of the weight to equal shares among the leading candidates.
///
/// Long forecasts of a trend overlap, so the held-out rows may hold only a few `separate` ones. The
/// best weights for so few forecasts are mostly luck. The fewer there are, the more weight is
/// moved.
pub(super) fn shrink_to_equal(weights: &mut [f64], entries: &[ScoredCandidate], separate: f64) {
    let share = EQUAL_WEIGHTS_PRIOR_COUNT / (EQUAL_WEIGHTS_PRIOR_COUNT + separate);
    if share < 2.0 * LEAST_SHARE {
        return;
    }
    let score = |&index: &usize| entries[index].score();
    let selectable = (0..entries.len()).filter(|&index| entries[index].is_selectable()).collect();
    let mut leaders = close_to_best(selectable, CONTENDER_RATIO + 8.0 * share.powi(2), score);
    leaders.sort_by(|p, q| score(p).total_cmp(&score(q)));
    // Candidates that predict the same quantity make much the same errors, so only the best of each
    // such family is kept.
    let family = |&index: &usize| {
        let member = entries[index].candidate.latest();
        (member.stages[0].regressors.output, member.smoothing().is_some(), member.needs_times())
    };
    let is_first = |&(place, index): &(usize, &usize)| {
        leaders[..place].iter().all(|other| family(other) != family(index))
    };
    let leaders: Vec<usize> =
        leaders.iter().enumerate().filter(is_first).map(|(_, &index)| index).collect();
    weights.iter_mut().for_each(|weight| *weight *= 1.0 - share);
    leaders.iter().for_each(|&index| weights[index] += share / leaders.len() as f64);
}

/// A short series shows only part of what a system does, and curves that fit that part extrapolate
/// badly. So a linear model that comes close keeps a share, which shrinks as the rows grow.
pub(super) fn keep_linear_share(
    weights: &mut [f64],
    entries: &[ScoredCandidate],
    held_rows: usize,
) {
    let selectable = (0..entries.len()).filter(|&index| entries[index].is_selectable()).collect();
    let score = |&index: &usize| entries[index].score();
    let is_linear = |&index: &usize| entries[index].candidate.kind == Some(Kind::Linear);
    let close = close_to_best(selectable, 2.0, score).into_iter().filter(is_linear);
    let Some(linear) = close.min_by(|p, q| score(p).total_cmp(&score(q))) else { return };
    let curved: f64 =
        (0..entries.len()).filter(|index| !is_linear(index)).map(|index| weights[index]).sum();
    let allowed = 1.0 - (HEDGED_ROWS / held_rows as f64).min(0.5);
    if curved > allowed && allowed < 1.0 - LEAST_SHARE {
        weights.iter_mut().for_each(|weight| *weight *= allowed / curved);
        weights[linear] += 1.0 - allowed / curved;
    }
}

/// Moves weight from the stack to the smoothing.
///
/// On few held-out rows, some candidate beats the smoothing by luck. So the stack keeps only the
/// share that its advantage justifies, given about this many `independent` errors.
pub(super) fn shrink_to_smoothing(
    weights: &mut [f64],
    entries: &[ScoredCandidate],
    common: &[usize],
    independent: f64,
) {
    let Some(smoothing) = entries.iter().position(ScoredCandidate::is_smoothing) else { return };
    let stacked = |at: usize| -> f64 {
        let chosen = weights.iter().zip(entries).filter(|(weight, _)| **weight > 0.0);
        chosen.map(|(weight, entry)| weight * entry.errors[at]).sum()
    };
    let square =
        |error: &dyn Fn(usize) -> f64| mean(common.iter().map(|&at| error(at).powi(2))).max(1e-24);
    let lead = (square(&|at| entries[smoothing].errors[at]) / square(&stacked)).ln();
    let log_odds = EVIDENCE_PER_ERROR * independent * lead - SMOOTHING_LOG_ODDS;
    let share = match 1.0 / (1.0 + (-log_odds).exp()) {
        ..LEAST_SHARE => 0.0,
        share if share > 1.0 - LEAST_SHARE => 1.0,
        share => share,
    };
    weights.iter_mut().for_each(|weight| *weight *= share);
    weights[smoothing] += 1.0 - share;
}

fn close_to_best<T>(mut items: Vec<T>, ratio: f64, score: impl Fn(&T) -> f64) -> Vec<T> {
    let best = items.iter().map(&score).fold(f64::INFINITY, f64::min);
    items.retain(|item| score(item) <= ratio * best);
    items
}
