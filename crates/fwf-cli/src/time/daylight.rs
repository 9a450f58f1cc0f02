//! Finds daylight saving changes in times that state no UTC offset.
//!
//! If the user names a zone, clocks change whenever that zone says. Otherwise every zone in the
//! database is tried, and a change is accepted only where the file skips or repeats an hour exactly
//! as the best zone did. In that case nothing is known about later changes.

use anyhow::{Result, bail};
use jiff::{Timestamp, tz::TimeZone};

use super::{DAY, HOUR, MINUTE, SECOND, Times, Zone, step::TOLERANCE};

/// A guessed zone must explain a repeated hour, or at least one in this many of the file's
/// discontinuities. Otherwise the skipped hours are taken for missing rows.
const MOST_UNEXPLAINED: usize = 10;

/// Clocks move by `size` when they would have shown `at`.
#[derive(Clone, Copy)]
struct Transition {
    at: f64,
    size: f64,
}

/// Two neighbouring rows that are about an hour too far apart, or too close.
struct Discontinuity {
    before: f64,
    after: f64,
    size: f64,
}

/// The clock changes in a series.
#[derive(Default)]
pub struct ClockChanges {
    changes: Vec<Transition>,
    /// How far each row's label is ahead of the start of its step. This is one step if rows are
    /// labelled with the time at which their step ends, and otherwise 0.
    pub label_shift: f64,
    /// The absolute times of the rows that lie in the second pass through a repeated hour.
    repeats: Vec<f64>,
}

impl ClockChanges {
    /// Finds the changes that best explain the rows. `label_shift` is that of the fitted file, and
    /// is kept unless the other way of labelling explains the rows better.
    pub fn find(times: &Times, step: f64, zone: Option<&Zone>, label_shift: f64) -> Self {
        // Lord Howe Island moves its clocks by half an hour, which is too rare to be guessed.
        let sizes = [HOUR, -HOUR, HOUR / 2.0, -HOUR / 2.0];
        let discontinuities =
            discontinuities(&times.walls, step, &sizes[..if zone.is_some() { 4 } else { 2 }]);
        let database = jiff::tz::db();
        let zones: Vec<TimeZone> = match zone {
            Some(zone) => vec![zone.rules.clone()],
            None if discontinuities.is_empty() => Vec::new(),
            None => database.available().flat_map(|name| database.get(name.as_str())).collect(),
        };
        let Some(span) = zones.first().and_then(|_| times.bounds()) else { return Self::default() };

        let (mut best, mut best_score) = (Self::default(), None);
        for (rules, label_shift) in
            zones.iter().flat_map(|rules| [(rules, label_shift), (rules, step - label_shift)])
        {
            let all = changes(rules, span.map(|end| end.wall), label_shift);
            let shown: Vec<_> =
                all.iter().copied().filter(|&change| is_shown(change, &discontinuities)).collect();
            // A repeated hour has no other explanation, so it counts for more than any skipped ones.
            let repeated = shown.iter().filter(|change| change.size < 0.0).count();
            let is_credible = zone.is_some()
                || repeated > 0
                || MOST_UNEXPLAINED * shown.len() >= discontinuities.len();
            let score = Some((repeated, shown.len()));
            if is_credible && score > best_score {
                let changes = if zone.is_some() { all } else { shown };
                (best, best_score) = (Self { changes, label_shift, repeats: Vec::new() }, score);
            }
        }
        best
    }

    /// Gives the rows their offsets, and returns how many clock changes lie between them.
    ///
    /// The first row may be in an hour that came twice. If the later rows do not show which pass it
    /// belongs to, `starts_in_repeat` decides.
    pub fn set_offsets(
        &mut self,
        times: &mut Times,
        step: f64,
        starts_in_repeat: bool,
    ) -> Result<usize> {
        let offsets_after = self.changes.iter().scan(0.0, |offset, change| {
            *offset += change.size;
            Some(*offset)
        });
        let offsets: Vec<f64> = [0.0].into_iter().chain(offsets_after).collect();
        let (mut previous, mut fewest, mut most) = (None, usize::MAX, 0);
        for row in (0..times.len()).filter(|_| !self.changes.is_empty()) {
            let wall = times.walls[row];
            let mut passed = self.changes.partition_point(|change| change.at <= wall);
            if self.skips(wall) {
                bail!(
                    "{} never came, as clocks went forward then; is --zone right?",
                    times.describe(row)
                );
            }
            if let Some(next) = self.changes.get(passed).filter(|next| wall >= next.at + next.size)
            {
                let is_repeat = match previous {
                    Some(previous) => wall - offsets[passed] - previous < (1.0 - TOLERANCE) * step,
                    None => {
                        leaves_without_going_back(&times.walls, next.at).unwrap_or(starts_in_repeat)
                    }
                };
                passed += usize::from(is_repeat);
                self.repeats.extend(is_repeat.then_some(wall - offsets[passed]));
            }
            (previous, fewest, most) =
                (Some(wall - offsets[passed]), fewest.min(passed), most.max(passed));
            times.offsets.push((offsets[passed] / MINUTE) as i16);
        }
        Ok(most.saturating_sub(fewest))
    }

    /// Whether a wall time never occurred, because clocks went forward over it.
    pub fn skips(&self, wall: f64) -> bool {
        let passed = &self.changes[..self.changes.partition_point(|change| change.at <= wall)];
        passed.last().is_some_and(|last| wall < last.at + last.size)
    }

    /// Whether a row is in the second pass through a repeated hour.
    pub fn is_repeat(&self, times: &Times, row: usize) -> bool {
        self.repeats.contains(&times.absolute(row))
    }
}

/// For rows that start in a repeated hour, says whether they reach its `end` without the clock
/// going back, which puts them in the second pass. Returns `None` if they end before showing
/// either.
fn leaves_without_going_back(walls: &[f64], end: f64) -> Option<bool> {
    let turn = walls.windows(2).find(|two| two[1] <= two[0] || two[1] >= end)?;
    Some(turn[1] > turn[0])
}

/// Finds the neighbouring rows whose distance is off by one of `sizes`, in order of time.
fn discontinuities(walls: &[f64], step: f64, sizes: &[f64]) -> Vec<Discontinuity> {
    let discontinuity = |two: &[f64]| {
        let jump = two[1] - two[0];
        let is_off_by = |size: &f64| (jump - step - size).abs() < TOLERANCE * step.min(HOUR);
        let goes_back = (-HOUR < jump && jump < 0.0).then_some(-HOUR);
        let size = sizes.iter().copied().find(is_off_by).or(goes_back)?;
        Some(Discontinuity { before: two[0], after: two[1], size })
    };
    let mut discontinuities: Vec<Discontinuity> =
        walls.windows(2).filter_map(discontinuity).collect();
    discontinuities.sort_by(|p, q| p.before.total_cmp(&q.before));
    discontinuities
}

/// Whether the rows skip or repeat time just as this change would make them.
fn is_shown(change: Transition, discontinuities: &[Discontinuity]) -> bool {
    let earlier = &discontinuities
        [..discontinuities.partition_point(|discontinuity| discontinuity.before < change.at)];
    earlier.last().is_some_and(|discontinuity| {
        discontinuity.size == change.size && discontinuity.after >= change.at + change.size
    })
}

/// A zone's clock changes from a day before the first wall time to a day after the last. Each is
/// moved by `label_shift` to match the rows' labels.
fn changes(rules: &TimeZone, [first, last]: [f64; 2], label_shift: f64) -> Vec<Transition> {
    let Ok(start) = Timestamp::from_microsecond((first - DAY) as i64) else { return Vec::new() };
    let mut offset = f64::from(rules.to_offset(start).seconds()) * SECOND;
    let all = rules.following(start).map(|transition| {
        let before =
            std::mem::replace(&mut offset, f64::from(transition.offset().seconds()) * SECOND);
        Transition {
            at: transition.timestamp().as_microsecond() as f64 + before + label_shift,
            size: offset - before,
        }
    });
    all.take_while(|change| change.at < last + DAY).filter(|change| change.size != 0.0).collect()
}
