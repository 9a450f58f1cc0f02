//! Daylight saving in times that name no zone.

use std::sync::LazyLock;

use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};

use super::{HOUR, civil, tick};

/// When clocks change, as POSIX rules. Offsets do not matter here, so winter time is UTC.
const RULES: [&str; 11] = [
    "M3.5.0/2,M10.5.0/3",  // Central Europe
    "M3.5.0/1,M10.5.0/2",  // Western Europe
    "M3.5.0/3,M10.5.0/4",  // Eastern Europe
    "M3.2.0/2,M11.1.0/2",  // North America
    "M3.2.0/3,M11.1.0/3",  // North America, with each hour labelled by its end
    "M10.1.0/2,M4.1.0/3",  // Australia
    "M9.5.0/2,M4.1.0/3",   // New Zealand
    "M9.1.6/24,M4.1.6/24", // Chile
    "M4.1.0/2,M10.5.0/2",  // North America until 2006, Mexico until 2022
    "M10.5.0/2,M3.5.0/3",  // Australia until 2007
    "M3.5.0/2,M9.5.0/3",   // Central Europe until 1995
];

static ZONES: LazyLock<Vec<Zone>> = LazyLock::new(|| {
    RULES.iter().filter_map(|rule| format!("STD0DST,{rule}").try_into().ok()).collect()
});

/// A rule for changing clocks.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone {
    rule: String,
    zone: TimeZone,
}

impl Zone {
    /// The rules under which clocks change between two neighbouring rows, by `change` hours.
    pub fn explaining(before: f64, after: f64, change: f64) -> impl Iterator<Item = &'static Self> {
        ZONES.iter().filter(move |zone| {
            let (from, to) = (zone.steady(before, false), zone.steady(after, true));
            let exist = zone.wall(from) == before && zone.wall(to) == after;
            exist && (after - to) - (before - from) == change * HOUR
        })
    }

    /// A wall time on a clock that never changes. `is_repeat` picks the second of two.
    pub fn steady(&self, wall: f64, is_repeat: bool) -> f64 {
        let both = self.zone.to_ambiguous_timestamp(civil(wall));
        let instant = if is_repeat { both.later() } else { both.earlier() };
        instant.map_or(wall, |instant| instant.as_microsecond() as f64)
    }

    pub fn wall(&self, steady: f64) -> f64 {
        let instant = Timestamp::from_microsecond(steady as i64);
        instant.map_or(steady, |instant| tick(self.zone.to_datetime(instant)))
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.rule == other.rule
    }
}

impl TryFrom<String> for Zone {
    type Error = jiff::Error;

    fn try_from(rule: String) -> Result<Self, jiff::Error> {
        Ok(Self { zone: TimeZone::posix(&rule)?, rule })
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.rule
    }
}

/// The clock changes in a series.
#[derive(Default)]
pub struct Changes {
    /// The first row after each, and the minutes that clocks moved.
    pub rows: Vec<(usize, i16)>,
    /// A rule that fits the latest of them.
    pub zone: Option<Zone>,
}

impl Changes {
    /// Finds each hour that is skipped or repeated just when some rule has clocks change.
    pub fn find(walls: &[f64], step: f64) -> Self {
        let (mut rows, mut fitting) = (Vec::<(usize, i16)>::new(), Vec::new());
        for (row, two) in (1..).zip(walls.windows(2)) {
            let jump = two[1] - two[0];
            let is_off_by = |hours: f64| (jump - step - hours * HOUR).abs() < 0.2 * step.min(HOUR);
            let change = match () {
                _ if is_off_by(1.0) => 1.0,
                _ if is_off_by(-1.0) || jump < 0.0 && jump > -HOUR => -1.0,
                _ => continue,
            };
            // Clocks go back once a night.
            let is_again =
                rows.last().is_some_and(|&(last, _)| (two[1] - walls[last]).abs() < HOUR);
            let zones: Vec<&Zone> = Zone::explaining(two[0], two[1], change).collect();
            if !zones.is_empty() && !is_again {
                rows.push((row, 60 * change as i16));
                fitting.retain(|zone| zones.contains(zone));
                if fitting.is_empty() {
                    fitting = zones;
                }
            }
        }
        Self { rows, zone: fitting.first().copied().cloned() }
    }
}
