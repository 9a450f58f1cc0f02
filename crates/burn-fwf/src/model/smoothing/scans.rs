//! The smoothing's recurrences over many rows at once, and for many settings at once.

use burn_scan::{Scan, linear_recurrence};

use super::{Mean, SMOOTHED_COLUMNS, Smoother, Smoothing, gain};
use crate::device::{host_tensor, host_values};

/// Computes interleaved running means: value `i` goes into `means[i % means.len()]`, and missing
/// values are skipped.
///
/// Entry `i` of the result is that mean just before value `i` went into it. The entries after those
/// hold the means' final values.
pub(crate) fn means_before(values: &[f64], least_gain: f64, means: &mut [Mean]) -> Vec<f64> {
    let shape = [values.len().div_ceil(means.len()), means.len()];
    let (mut kept, mut added) = (vec![1.0; shape[0] * shape[1]], vec![0.0; shape[0] * shape[1]]);
    let turns = values.iter().enumerate().zip((0..means.len()).cycle());
    for ((index, value), turn) in turns.filter(|((_, value), _)| !value.is_nan()) {
        means[turn].count += 1;
        let gain = gain(least_gain, means[turn].count);
        (kept[index], added[index]) = (1.0 - gain, gain * value);
    }
    let mut history: Vec<f64> = means.iter().map(|mean| mean.value).collect();
    let scan = Scan::along(0).initial(host_tensor(history.clone(), [1, means.len()]));
    let [kept, added] = [kept, added].map(|terms| host_tensor(terms, shape));
    history.extend(host_values(linear_recurrence(kept, added, scan)));
    let latest = &history[history.len() - means.len()..];
    means.iter_mut().zip(latest).for_each(|(mean, &value)| mean.value = value);
    history
}

/// Returns the seasonal column for the changes from `first_row` on, and updates the seasonal
/// figures and their total.
pub(crate) fn seasons(
    smoothing: &Smoothing,
    first_row: usize,
    changes: &[f64],
    (figures, total): (&mut [Mean], &mut f64),
) -> Vec<f64> {
    let place = first_row % smoothing.period;
    figures.rotate_left(place);
    let history = means_before(changes, smoothing.season_gain, figures);
    figures.rotate_right(place);
    let season = |index: usize| {
        let season = smoothing.season(first_row + index, history[index], *total);
        *total += history[index + smoothing.period] - history[index];
        season
    };
    (0..changes.len()).map(season).collect()
}

/// Runs `error[t] = unexplained[t] + kept[t] · error[t-1]`, starting from `last`.
///
/// `kept` and `unexplained` each hold one or more sequences of `rows` values. The result holds a
/// sequence for every pair of them, laid out as `[kept, unexplained, rows]`.
pub(crate) fn errors(kept: Vec<f64>, unexplained: Vec<f64>, rows: usize, last: f64) -> Vec<f64> {
    let shapes = [[kept.len() / rows, 1, rows], [1, unexplained.len() / rows, rows]];
    let scan = Scan::along(2).initial(host_tensor(vec![last], [1; 3]));
    let (kept, unexplained) = (host_tensor(kept, shapes[0]), host_tensor(unexplained, shapes[1]));
    host_values(linear_recurrence(kept, unexplained, scan))
}

impl Smoother {
    /// Returns the columns for a run of rows that begins with the current row, and makes the row
    /// after the run current. All of `targets` must be known, and so must the target before them.
    pub(super) fn scan(&mut self, targets: &[f64]) -> [Vec<f64>; SMOOTHED_COLUMNS] {
        let (smoothing, rows) = (self.smoothing, targets.len());
        let earlier = [self.previous].into_iter().chain(targets.iter().copied());
        let changes = differences(targets, earlier);
        let season = seasons(&smoothing, self.row, &changes, (&mut self.figures, &mut self.total));

        let adjusted = differences(&changes, season.iter().copied());
        let recent =
            means_before(&adjusted, smoothing.trend_gain, std::slice::from_mut(&mut self.recent));
        let overall = means_before(&adjusted, 0.0, std::slice::from_mut(&mut self.overall));
        let trend: Vec<f64> =
            (0..rows).map(|row| smoothing.trend(recent[row], overall[row])).collect();

        let kept: Vec<f64> = (0..rows).map(|row| smoothing.error_kept(self.row + row)).collect();
        let unexplained = differences(&adjusted, trend.iter().copied());
        let errors = errors(kept.clone(), unexplained, rows, self.error);
        let earlier = [&self.error].into_iter().chain(&errors);
        let level = kept.iter().zip(earlier).map(|(kept, error)| -kept * error).collect();

        (self.error, self.previous) = (errors[rows - 1], targets[rows - 1]);
        self.row += rows;
        [season, trend, level]
    }
}

pub(crate) fn differences(left: &[f64], right: impl Iterator<Item = f64>) -> Vec<f64> {
    left.iter().zip(right).map(|(p, q)| p - q).collect()
}
