//! Finds the time step, which is the distance between neighbouring rows.

use std::fmt;

use jiff::{Span, civil::Date};
use serde::{Deserialize, Serialize};

use super::{
    DAY, HOUR, MINUTE, SECOND, TimeStyle, Times, civil, opening_hours::OpeningHours, tick,
};
use crate::formatting::{Exact, rounded};

/// How far a time may be from its grid position, in steps. Loggers jitter, and holidays move a
/// weekly date.
pub const TOLERANCE: f64 = 0.2;

const WEEK: f64 = 7.0 * DAY;
const MONTH: f64 = 365.25 / 12.0 * DAY;
/// The tick of 1970-01-05, which was a Monday.
const MONDAY: f64 = 4.0 * DAY;

const UNITS: [(f64, &str); 6] = [
    (WEEK, "week"),
    (DAY, "day"),
    (HOUR, "hour"),
    (MINUTE, "minute"),
    (SECOND, "second"),
    (1e3, "millisecond"),
];

/// An axis along which the rows are evenly spaced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scale {
    /// The file's own numbers.
    Number,
    /// Microseconds as they pass, whatever clocks show.
    Elapsed,
    /// Microseconds on the wall clock, where every day has 24 hours.
    Wall,
    /// Microseconds on the wall clock, skipping Saturdays and Sundays.
    Weekdays,
    /// Microseconds on the wall clock, skipping every time of the week that is closed.
    Open(OpeningHours),
    /// Calendar months. Rows fall on `day`, or on the last day of a month that is too short.
    Months {
        day: i8,
        /// Whether a row that would fall on a weekend moves to a weekday, towards mid-month.
        #[serde(default)]
        on_weekdays: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub scale: Scale,
    pub size: f64,
}

impl Scale {
    /// Where a wall time lies on the axis. For `Elapsed`, pass an absolute time instead.
    pub fn coordinate(&self, tick: f64) -> f64 {
        match self {
            Self::Number | Self::Elapsed | Self::Wall => tick,
            Self::Weekdays => tick - 2.0 * DAY * ((tick - MONDAY) / WEEK).floor(),
            Self::Open(opening) => opening.coordinate(tick),
            Self::Months { .. } => {
                f64::from(civil(tick).year()) * 12.0 + f64::from(civil(tick).month())
            }
        }
    }

    /// The distance along the axis from the previous row to this one.
    pub fn jump(&self, times: &Times, row: usize) -> f64 {
        match self {
            Self::Elapsed => times.absolute(row) - times.absolute(row - 1),
            _ => self.coordinate(times.walls[row]) - self.coordinate(times.walls[row - 1]),
        }
    }

    /// The usual distance between neighbouring rows that have no absent time between them.
    pub fn usual_jump(&self, times: &Times) -> Option<f64> {
        usual_jump(times.len(), |row| self.jump(times, row))
    }

    /// Chooses the scale for sorted rows that are usually `jump` apart.
    fn find(times: &Times, jump: f64) -> Self {
        let walls = &times.walls;
        match times.style {
            TimeStyle::Row | TimeStyle::Number => Self::Number,
            TimeStyle::TimeOfDay | TimeStyle::Duration => Self::Elapsed,
            _ if jump > 0.9 * MONTH => months(walls, jump).unwrap_or(Self::Wall),
            _ if jump < 1.1 * DAY && skips_weekends(walls, jump) => Self::Weekdays,
            _ if jump > 0.9 * DAY => Self::Wall,
            _ => Self::Elapsed,
        }
    }
}

/// The usual distance between neighbouring rows, where `jump` gives each row's distance from the
/// one before. It is the median of the short distances, because the long ones span absent times.
pub fn usual_jump(rows: usize, jump: impl Fn(usize) -> f64) -> Option<f64> {
    const JUDGED: usize = 100_000;
    let judged = (1..rows).step_by(rows.div_ceil(JUDGED).max(1) | 1);
    let mut jumps: Vec<f64> = judged.map(jump).filter(|&jump| jump > 0.0).collect();
    jumps.sort_by(f64::total_cmp);
    let short = *jumps.get(jumps.len() / 10)?;
    Some(jumps[jumps.partition_point(|&jump| jump <= 1.5 * short) / 2])
}

pub fn is_weekend(wall: f64) -> bool {
    (wall - MONDAY).rem_euclid(WEEK) >= 5.0 * DAY
}

fn skips_weekends(walls: &[f64], jump: f64) -> bool {
    let week = |wall: &f64| ((wall - MONDAY) / WEEK).floor();
    // One weekend without hourly rows may be an outage.
    let enough = if jump > 0.9 * DAY { 1.0 } else { 2.0 };
    let weekends = walls.last().map_or(0.0, week) - walls.first().map_or(0.0, week);
    weekends >= enough && !walls.iter().any(|&wall| is_weekend(wall))
}

/// The monthly scale, if the rows are whole calendar months apart and not, say, four weeks.
fn months(walls: &[f64], jump: f64) -> Option<Scale> {
    let dates: Vec<Date> = walls.iter().map(|&wall| civil(wall).date()).collect();
    let mut days: Vec<i8> = dates.iter().map(|date| date.day()).collect();
    days.sort_unstable();
    let (earliest, usual, latest) = (days[0], days[days.len() / 2], days[days.len() - 1]);
    let all_on = |day: i8| dates.iter().all(|date| date.day() == day.min(date.days_in_month()));
    let is_fixed = walls.windows(2).all(|two| (two[1] - two[0]) % jump == 0.0);
    let on_weekdays = !walls.iter().any(|&wall| is_weekend(wall));
    match [31, latest].into_iter().find(|&day| all_on(day)) {
        Some(day) => Some(Scale::Months { day, on_weekdays: false }),
        None if is_fixed || latest - earliest > 7 => None,
        // These rows fall on the last working day of each month.
        None if earliest >= 25 => Some(Scale::Months { day: 31, on_weekdays }),
        None => Some(Scale::Months { day: usual, on_weekdays }),
    }
}

fn greatest_common_divisor(one: f64, other: f64) -> f64 {
    if other == 0.0 { one } else { greatest_common_divisor(other, one % other) }
}

impl Step {
    pub const ROW: Self = Self { scale: Scale::Number, size: 1.0 };

    /// Finds the step of sorted rows, or returns `None` if they lack two different times. If the
    /// rows are `sparse`, the step may be shorter than their usual distance.
    pub fn find(times: &Times, sparse: bool) -> Option<Self> {
        let mut step = Self::usual(times)?;
        let is_daily =
            times.style == TimeStyle::Date && !matches!(step.scale, Scale::Months { .. });
        if sparse && is_daily {
            let jumps = (1..times.len()).map(|row| step.scale.jump(times, row));
            step.size = jumps.fold(step.size, greatest_common_divisor);
        }
        if !times.style.is_calendar() || matches!(step.scale, Scale::Months { .. }) {
            return Some(step);
        }
        // Rows on Mondays, Wednesdays and Fridays are usually two days apart, but their step is one
        // day with some days closed.
        let size = if is_daily && step.size < 6.0 * DAY { DAY } else { step.size };
        let is_closed = |wall| step.scale == Scale::Weekdays && is_weekend(wall);
        let opening = OpeningHours::find(&times.walls, size, is_closed);
        Some(opening.map_or(step, |opening| Self { scale: Scale::Open(opening), size }))
    }

    fn usual(times: &Times) -> Option<Self> {
        let scale = Scale::find(times, Scale::Elapsed.usual_jump(times)?);
        let usual = scale.usual_jump(times)?;
        if times.style == TimeStyle::Date {
            // Dates are whole days apart, so the step must not be averaged into a fraction.
            return Some(Self { scale, size: usual });
        }
        let (mut span, mut steps, mut worst) = (0.0, 0.0, 0.0f64);
        for jump in (1..times.len()).map(|row| scale.jump(times, row)) {
            if (jump / usual - 1.0).abs() <= TOLERANCE {
                (span, steps, worst) = (span + jump, steps + 1.0, worst.max((jump - usual).abs()));
            }
        }
        let mean = span / steps;
        let unit = match scale {
            Scale::Number | Scale::Months { .. } => 1.0,
            _ => {
                UNITS.iter().map(|&(unit, _)| unit).find(|&unit| unit < 1.05 * mean).unwrap_or(1.0)
            }
        };
        // Jitter cancels within each unbroken run of rows, so fewer runs give a more precise mean.
        let runs = times.len() as f64 - steps;
        let size =
            unit * simplest(mean / unit, (2.0 * worst * runs.sqrt() / steps + 1e-9 * mean) / unit);
        Some(Self { scale, size: if unit > 1.0 { rounded(size, 14) } else { size } })
    }

    /// The wall time `steps` steps later, ignoring clock changes. Returns `None` if that is beyond
    /// the end of the calendar.
    pub fn advance(&self, wall: f64, steps: i64) -> Option<f64> {
        let distance = self.size * steps as f64;
        let wall = match &self.scale {
            Scale::Number => {
                let precision = 10f64.powf((-self.size.log10()).ceil().max(0.0) + 3.0);
                return Some(((wall + distance) * precision).round() / precision)
                    .filter(|n| n.is_finite());
            }
            Scale::Elapsed | Scale::Wall => (wall + distance).round(),
            Scale::Weekdays => {
                let working = self.scale.coordinate(wall) + distance.round();
                working + 2.0 * DAY * ((working - MONDAY) / (5.0 * DAY)).floor()
            }
            Scale::Open(opening) => opening.wall(opening.coordinate(wall) + distance)?,
            &Scale::Months { day, on_weekdays } => {
                let months = Span::new().try_months(distance as i64).ok()?;
                let time = civil(wall).checked_add(months).ok()?;
                let wall = tick(time.with().day(day.min(time.days_in_month())).build().ok()?);
                let inwards = if day > 15 { -DAY } else { DAY };
                let mut nearby = (0..3).map(|days| wall + f64::from(days) * inwards);
                nearby.find(|&wall| !(on_weekdays && is_weekend(wall)))?
            }
        };
        (wall <= tick(Date::MAX.into())).then_some(wall)
    }
}

/// The number with the fewest digits, or a fraction such as 1/12, within `error` of a value.
fn simplest(value: f64, error: f64) -> f64 {
    let distance = |simple: &f64| (simple - value).abs();
    let nearest = |digits| {
        let both = [rounded(value, digits), 1.0 / rounded(1.0 / value, digits).round()];
        both.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    };
    let whole = (value >= 0.5).then(|| value.round());
    let mut candidates = whole.into_iter().chain((1..=12).filter_map(nearest));
    candidates.find(|simple| distance(simple) <= error).unwrap_or(value)
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let size = self.size;
        let (number, unit) = match self.scale {
            Scale::Number => return Exact(rounded(size, 6)).fmt(f),
            Scale::Months { .. } if size % 12.0 == 0.0 => (size / 12.0, "year"),
            Scale::Months { .. } => (size, "month"),
            Scale::Weekdays if size == DAY => (1.0, "weekday"),
            _ => {
                let whole = UNITS.into_iter().find(|(unit, _)| size % unit == 0.0);
                let (unit, name) = whole.unwrap_or(UNITS[4]);
                (rounded(size / unit, 6), name)
            }
        };
        write!(f, "{} {unit}{}", Exact(number), if number == 1.0 { "" } else { "s" })?;
        match &self.scale {
            Scale::Weekdays if size != DAY => write!(f, " on weekdays"),
            Scale::Open(opening) => {
                let (open, all) = opening.share();
                write!(f, " on {open} of the week's {all}")
            }
            _ => Ok(()),
        }
    }
}
