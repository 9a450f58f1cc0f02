//! Detects times of the week that never have a row, such as Sundays and nights in a shop's sales.
//!
//! Those times are *closed*. They are left out of the grid, so they are neither missing values nor
//! forecast.

use serde::{Deserialize, Serialize};

use super::{DAY, MINUTE, step::TOLERANCE};

/// A time counts as closed only if it had no row on at least this many days, or in this many weeks.
const FEWEST_CHANCES: usize = 3;

/// A time counts as closed only if rows that go missing at random would leave such a hole with less
/// than this probability.
const MOST_CHANCE: f64 = 0.01;

/// The steps of the week that have rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpeningHours {
    /// The wall time of step 0. It is a midnight, shifted by any fraction of a step that the rows
    /// are offset from midnight.
    origin: f64,
    /// The length of a step.
    size: f64,
    /// The open steps of the week, counted from the origin, in rising order.
    open: Vec<i64>,
}

impl OpeningHours {
    /// Finds the opening hours of sorted wall times, or returns `None` if no time of the week is
    /// closed. Times for which `is_closed` is true are already known to be closed, and are not
    /// enough for a result.
    pub fn find(walls: &[f64], size: f64, is_closed: impl Fn(f64) -> bool) -> Option<Self> {
        let (first, last) = (*walls.first()?, *walls.last()?);
        let has_gaps = (last - first) / size > walls.len() as f64;
        if size < MINUTE || DAY % size != 0.0 || !has_gaps {
            return None;
        }
        let origin = first - first.rem_euclid(DAY) + first.rem_euclid(size);
        let mut opening = Self { origin, size, open: Vec::new() };
        let (per_day, per_week) = ((DAY / size) as usize, opening.per_week());

        let mut rows = vec![0; per_week as usize];
        let mut previous = None;
        for &wall in walls {
            let (step, excess) = opening.nearest_step(wall);
            if excess.abs() > TOLERANCE * size || previous.replace(step) == Some(step) {
                return None;
            }
            rows[(step % per_week) as usize] += 1;
        }
        let [from, to] = [first, last].map(|wall| opening.nearest_step(wall).0);
        let chances = |step: i64| {
            ((to - step).div_euclid(per_week) - (from - 1 - step).div_euclid(per_week)) as usize
        };
        let is_open = |step: &i64| !is_closed(origin + *step as f64 * size);
        let tally = |step: i64| Tally {
            step: step as usize,
            rows: rows[step as usize],
            chances: chances(step),
        };
        let mut open: Vec<Tally> = (0..per_week).filter(is_open).map(tally).collect();

        let before = open.len();
        close_unseen(&mut open, |step| step % per_day, |sum, chances| sum + chances);
        close_unseen(&mut open, |step| step / per_day, usize::max);
        close_unseen(&mut open, |step| step, usize::max);
        opening.open = open.iter().map(|tally| tally.step as i64).collect();
        (open.len() < before).then_some(opening)
    }

    /// How many steps of the week are open, and how many there are.
    pub fn share(&self) -> (usize, i64) {
        (self.open.len(), self.per_week())
    }

    pub fn is_open(&self, wall: f64) -> bool {
        self.open.binary_search(&self.nearest_step(wall).0.rem_euclid(self.per_week())).is_ok()
    }

    /// Where a wall time lies on a clock that stands still during closed times.
    pub fn coordinate(&self, wall: f64) -> f64 {
        let (step, excess) = self.nearest_step(wall);
        let (week, step) = (step.div_euclid(self.per_week()), step.rem_euclid(self.per_week()));
        let rank = self.open.partition_point(|&open| open < step);
        (week * self.open.len() as i64 + rank as i64) as f64 * self.size + excess
    }

    /// The inverse of [`coordinate`](Self::coordinate).
    pub fn wall(&self, coordinate: f64) -> Option<f64> {
        let (steps, count) = ((coordinate / self.size).round(), self.open.len() as f64);
        let step = *self.open.get(steps.rem_euclid(count) as usize)? as f64;
        let step = steps.div_euclid(count) * self.per_week() as f64 + step;
        Some(self.origin + (step - steps) * self.size + coordinate)
    }

    fn per_week(&self) -> i64 {
        ((7.0 * DAY / self.size) as i64).max(1)
    }

    /// The step nearest to a wall time, counted from the origin, and the time's distance past it.
    fn nearest_step(&self, wall: f64) -> (i64, f64) {
        let step = ((wall - self.origin) / self.size).round();
        (step as i64, wall - self.origin - step * self.size)
    }
}

/// For one step of the week, how often it had a row and how often it could have had one.
struct Tally {
    step: usize,
    rows: usize,
    chances: usize,
}

/// Groups the steps by `class`, such as the time of day or the weekday, and closes each class that
/// never has a row, unless chance could explain that.
///
/// `pool` combines the steps' chances into the number of independent chances that their class had.
/// That is not always the sum, because the steps of one day tend to go missing together.
fn close_unseen(
    open: &mut Vec<Tally>,
    class: impl Fn(usize) -> usize,
    pool: fn(usize, usize) -> usize,
) {
    let classes = open.iter().map(|tally| class(tally.step) + 1).max().unwrap_or(0);
    let (mut rows, mut chances) = (vec![0; classes], vec![0; classes]);
    for tally in open.iter() {
        rows[class(tally.step)] += tally.rows;
        chances[class(tally.step)] = pool(chances[class(tally.step)], tally.chances);
    }
    let seen = open.iter().filter(|tally| rows[class(tally.step)] > 0);
    let (found, expected) =
        seen.fold((0, 0), |sums, tally| (sums.0 + tally.rows, sums.1 + tally.chances));
    let missing_share = ((expected - found) as f64 + 0.5) / (expected as f64 + 1.0);
    let is_closed = |class: usize| {
        let by_chance = classes as f64 * missing_share.powf(chances[class] as f64);
        rows[class] == 0 && chances[class] >= FEWEST_CHANCES && by_chance < MOST_CHANCE
    };
    open.retain(|tally| !is_closed(class(tally.step)));
}
