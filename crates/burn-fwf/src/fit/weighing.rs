//! Which entries share the stack.

use faer::Mat;

use super::{Kind, entry::Entry, stack};
use crate::{linalg::mean, train::FAILED_START};

/// With more than this many times the best squared error, a candidate would mostly stack by chance.
const CONTENDER: f64 = 1.5;

/// Over the held-out rows, this is the least share of a linear model that comes close, up to a half.
const HEDGED_ROWS: f64 = 100.0;

/// Starts of one recipe differ by luck, which few held-out rows cannot tell from merit. So they form a
/// committee, with an equal say unless one has plainly failed.
pub(super) fn weights(entries: &[Entry], common: &[usize], seed: u64) -> Option<Vec<f64>> {
    let mut running: Vec<usize> =
        (0..entries.len()).filter(|&index| entries[index].is_running()).collect();
    running.sort_by_key(|&index| entries[index].recipe);
    let alike = |&p: &usize, &q: &usize| {
        entries[p].recipe.is_some() && entries[p].recipe == entries[q].recipe
    };
    let committees: Vec<Vec<usize>> = running
        .chunk_by(alike)
        .map(|starts| close_to_best(starts.to_vec(), FAILED_START, |&index| entries[index].score()))
        .collect();

    let error = |committee: &[usize], at: usize| {
        mean(committee.iter().map(|&index| entries[index].errors[at]))
    };
    let score =
        |committee: &Vec<usize>| mean(common.iter().map(|&at| error(committee, at).powi(2)));
    let committees = close_to_best(committees, CONTENDER, score);
    committees.first()?;
    let errors = Mat::from_fn(common.len(), committees.len(), |row, index| {
        error(&committees[index], common[row])
    });
    let mut weights = vec![0.0; entries.len()];
    for (committee, weight) in committees.iter().zip(stack::weights(errors.as_ref(), seed)) {
        committee.iter().for_each(|&index| weights[index] = weight / committee.len() as f64);
    }
    Some(weights)
}

/// A short series shows only part of what a system does, and curves that fit that part extrapolate
/// badly. So a linear model that comes close keeps a share, which shrinks as the rows grow.
pub(super) fn hedge(weights: &mut [f64], entries: &[Entry], held_rows: usize) {
    let running = (0..entries.len()).filter(|&index| entries[index].is_running()).collect();
    let score = |&index: &usize| entries[index].score();
    let is_linear = |&index: &usize| entries[index].candidate.kind == Some(Kind::Linear);
    let close = close_to_best(running, 2.0, score).into_iter().filter(is_linear);
    let Some(linear) = close.min_by(|p, q| score(p).total_cmp(&score(q))) else { return };
    let curved: f64 =
        (0..entries.len()).filter(|index| !is_linear(index)).map(|index| weights[index]).sum();
    let allowed = 1.0 - (HEDGED_ROWS / held_rows as f64).min(0.5);
    // A share of under a tenth would protect little, and cost a member.
    if curved > allowed && allowed < 0.9 {
        weights.iter_mut().for_each(|weight| *weight *= allowed / curved);
        weights[linear] += 1.0 - allowed / curved;
    }
}

fn close_to_best<T>(mut items: Vec<T>, ratio: f64, score: impl Fn(&T) -> f64) -> Vec<T> {
    let best = items.iter().map(&score).fold(f64::INFINITY, f64::min);
    items.retain(|item| score(item) <= ratio * best);
    items
}
