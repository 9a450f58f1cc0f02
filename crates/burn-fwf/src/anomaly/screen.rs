//! Finds the jumps that stand out.

use super::{
    Anomaly,
    classification::classify,
    explained::{Causes, recurs},
    jumps::{FEWEST_SEASONS, Jump, Jumps},
};
use crate::{patterns::FlatRuns, series::Recording};

/// An anomaly is at least this many times as strong as an ordinary large jump. For white noise that
/// comes to 7.5 standard deviations.
const OUTSTANDING: f64 = 3.0;

/// A jump may belong to the season if its place in the season comes only once, or had a similar
/// jump one season away. Such a jump must be this many times the ordinary strength.
const BEYOND_ANY_SEASON: f64 = 6.0;

/// An anomaly is also this many times as strong as any jump that is no anomaly. The largest values
/// of a heavy-tailed series are far out too, but each has another close behind it.
const CLEAR_LEAD: f64 = 1.5;

/// Differences below this share of the values are rounding.
const ROUNDING: f64 = 1e-9;

/// The settings and thresholds for finding anomalies in one series.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Screen {
    /// The rows in a season, or 1.
    pub period: usize,
    /// The strongest jump that was no anomaly when the model was fitted.
    pub strongest: f64,
    /// The longest run of one repeated value in the fitted rows, not counting the run that they end
    /// on.
    pub longest_rest: usize,
}

impl Screen {
    /// Makes a screen that has seen no rows yet.
    pub fn new(period: usize) -> Self {
        Self { period, strongest: 0.0, longest_rest: 0 }
    }

    /// Returns the last target if the targets have stalled on it, which means that they have
    /// repeated it for far longer than the fitted rows ever repeated a value.
    pub fn resting_value(&self, targets: &[f64]) -> Option<f64> {
        let flat_runs = FlatRuns { longest_before: self.longest_rest, ..FlatRuns::of(targets) };
        targets.iter().copied().rfind(|value| !value.is_nan()).filter(|_| flat_runs.have_stalled())
    }

    /// The number of earlier rows that are needed in order to screen new ones.
    pub fn context(&self) -> usize {
        (FEWEST_SEASONS * self.period + 2).clamp(32, 2000)
    }

    /// Whether so many rows hold enough seasons to tell what is usual at each place in one.
    pub fn can_adjust(period: usize, rows: usize) -> bool {
        rows > FEWEST_SEASONS * period
    }

    /// Finds the anomalies of all the recordings, sorted by recording and then by row.
    pub fn anomalies_of_all(&self, recordings: &[Recording]) -> Vec<Anomaly> {
        recordings
            .iter()
            .enumerate()
            .flat_map(|(index, recording)| self.anomalies(index, recording))
            .collect()
    }

    /// Finds the anomalies of one recording, sorted by row. `index` is the recording's number.
    pub fn anomalies(&self, index: usize, recording: &Recording) -> Vec<Anomaly> {
        let (values, mut found) = (recording.target(), Vec::new());
        let jumps = Jumps::new(values, self.period);
        let known = Some(self.strongest / 2.0).filter(|&strength| strength > 0.0);
        let Some(ordinary) = jumps.ordinary_strength().or(known) else { return found };
        let is_notable = |jump: &Jump| {
            jump.strength() > OUTSTANDING / CLEAR_LEAD * ordinary
                && jump.size.abs() > ROUNDING * values[jump.row].abs()
                && values[jump.row] != values[jump.from]
        };
        let notable: Vec<Jump> = jumps.after(0).filter(is_notable).collect();
        if notable.is_empty() {
            return found;
        }
        let causes = Causes::new(recording);
        let is_unexplained = |&index: &usize| {
            let jump = notable[index];
            let comes_once = jump.row <= self.period && jump.row + self.period >= values.len();
            let is_moderate = jump.strength() < BEYOND_ANY_SEASON * ordinary;
            let may_be_seasonal = is_moderate || !Self::can_adjust(self.period, values.len());
            let period = if may_be_seasonal { self.period } else { 1 };
            !(comes_once && is_moderate
                || recurs(&notable, index, period, recording)
                || causes.explain(jump))
        };
        let unexplained: Vec<Jump> =
            (0..notable.len()).filter(is_unexplained).map(|index| notable[index]).collect();
        let least = least_strength(&unexplained, ordinary).max(CLEAR_LEAD * self.strongest);

        let mut settled = 0;
        for &jump in unexplained.iter().filter(|jump| jump.strength() >= least) {
            let Some((kind, rows, end)) =
                classify(&jumps, jump, ordinary).filter(|_| jump.row > settled)
            else {
                continue;
            };
            let anomaly = |row| Anomaly { recording: index, row, value: values[row], kind };
            found.extend(rows.into_iter().map(anomaly));
            settled = end;
        }
        found
    }

    /// Records the strongest jump and the longest run of one value in these repaired recordings.
    /// Later rows are judged against both.
    pub fn calibrated_on(self, recordings: &[Recording]) -> Self {
        let strongest = |recording: &Recording| {
            Jumps::new(recording.target(), self.period)
                .after(0)
                .map(Jump::strength)
                .fold(0.0, f64::max)
        };
        let flat_runs =
            recordings.iter().map(|recording| FlatRuns::of(recording.target()).longest_before);
        let longest_rest = flat_runs.max().unwrap_or(0);
        Self {
            strongest: recordings.iter().map(strongest).fold(0.0, f64::max),
            longest_rest,
            ..self
        }
    }
}

/// Returns the threshold for an anomaly. That is the strength of the weakest jump that is
/// outstanding and also clearly stronger than the next weaker one. It is infinite if there is no
/// such jump.
fn least_strength(notable: &[Jump], ordinary: f64) -> f64 {
    let mut strengths: Vec<f64> = notable.iter().map(|jump| jump.strength()).chain([0.0]).collect();
    strengths.sort_unstable_by(f64::total_cmp);
    let stands_out = |pair: &&[f64]| pair[1] >= (CLEAR_LEAD * pair[0]).max(OUTSTANDING * ordinary);
    strengths.windows(2).find(stands_out).map_or(f64::INFINITY, |pair| pair[1])
}
