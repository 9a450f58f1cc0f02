//! Tells outliers from shifts and from bursts, by the jumps around one that stands out.

use super::{
    AnomalyKind,
    jumps::{Jump, Jumps, cumulative_sizes},
};

/// A jump to the last row must be this many times the ordinary strength, because no later row can
/// confirm it.
const UNCONFIRMED: f64 = 4.0;

/// An outlier lasts for at most this many consecutive rows.
const LONGEST_OUTLIER: usize = 2;

/// On each side of an anomaly, the series is calm for this many rows.
const CALM_ROWS: usize = 3;

/// On each side of a shift, the level must hold for this many rows, unless the series ends or
/// shifts back sooner.
const STEADY_ROWS: usize = 20;

/// Classifies the event that begins with an outstanding jump. Returns its kind, its rows and the
/// row of its last jump, or `None` if it is no anomaly.
pub(super) fn classify(
    jumps: &Jumps,
    jump: Jump,
    ordinary: f64,
) -> Option<(AnomalyKind, Vec<usize>, usize)> {
    let before: Vec<Jump> = jumps.before(jump.row).take(STEADY_ROWS).collect();
    let after: Vec<Jump> = jumps.after(jump.row).take(STEADY_ROWS).collect();
    let thresholds =
        Thresholds { size: jump.size, small: (jump.size.abs() / 3.0).max(1.5 * ordinary) };

    let is_back = |total: f64| thresholds.is_undone_by(total);
    if let Some(back) =
        cumulative_sizes(after.iter().copied()).take(LONGEST_OUTLIER).position(is_back)
    {
        let rows = after[..=back].iter().map(|later| later.from).collect();
        let is_isolated = thresholds.is_calm(&before) && thresholds.is_calm(&after[back + 1..]);
        return is_isolated.then_some((AnomalyKind::Outlier, rows, after[back].row));
    }
    let (kind, row) = match (&before[..], &after[..]) {
        (_, []) if thresholds.is_calm(&before) && jump.strength() >= UNCONFIRMED * ordinary => {
            (AnomalyKind::Undecided, jump.row)
        }
        ([], [_, ..]) if thresholds.is_calm(&after) => (AnomalyKind::Outlier, jump.from),
        ([_, ..], [_, ..]) if thresholds.is_steady(&before) && thresholds.is_steady(&after) => {
            (AnomalyKind::LevelShift, jump.row)
        }
        _ => return None,
    };
    Some((kind, vec![row], jump.row))
}

/// Tests the jumps around an outstanding one. Each `side` lists the jumps before it or after it,
/// the nearest first.
struct Thresholds {
    /// The size of the outstanding jump.
    size: f64,
    /// A jump up to this strength is negligible beside the outstanding one.
    small: f64,
}

impl Thresholds {
    fn is_undone_by(&self, size: f64) -> bool {
        (self.size + size).abs() <= self.small
    }

    /// Whether the nearest jumps on one side are small. A single other spike is allowed, because it
    /// does not make a burst.
    fn is_calm(&self, side: &[Jump]) -> bool {
        let is_small = |near: &Jump| near.strength() <= self.small;
        let Some(rough) = side.iter().take(CALM_ROWS).position(|near| !is_small(near)) else {
            return true;
        };
        matches!(&side[rough..], [out, back, rest @ ..]
            if (out.size + back.size).abs() <= out.size.abs() / 3.0 && rest.iter().take(CALM_ROWS).all(is_small))
    }

    /// Whether the level holds on one side. The test stops at a clean jump back, because a plateau
    /// that lasts longer than an outlier and ends that way is two shifts.
    fn is_steady(&self, side: &[Jump]) -> bool {
        let ends_plateau =
            |&rows: &usize| self.is_undone_by(side[rows].size) && self.is_calm(&side[rows + 1..]);
        let side = &side[..(LONGEST_OUTLIER..side.len()).find(ends_plateau).unwrap_or(side.len())];
        let strays = cumulative_sizes(side.iter().copied())
            .filter(|total| total.abs() > self.size.abs() / 2.0);
        self.is_calm(side) && strays.count() <= side.len() / 8
    }
}
