//! Time zones, from the system's time zone database or the one that is built in.

use std::str::FromStr;

use anyhow::{Context, Error, Result};
use jiff::{Timestamp, fmt::temporal::DateTimeParser, tz::TimeZone};
use serde::{Deserialize, Serialize};

use super::{civil, tick};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone {
    /// A name in the database, an offset, or a POSIX rule.
    pub(super) name: String,
    pub(super) rules: TimeZone,
}

impl Zone {
    /// Converts a wall time to UTC. If the wall time came twice, `is_repeat` picks the second.
    pub fn absolute(&self, wall: f64, is_repeat: bool) -> f64 {
        let both = self.rules.to_ambiguous_timestamp(civil(wall));
        let instant = if is_repeat { both.later() } else { both.earlier() };
        instant.map_or(wall, |instant| instant.as_microsecond() as f64)
    }

    pub fn wall(&self, absolute: f64) -> f64 {
        let instant = Timestamp::from_microsecond(absolute as i64);
        instant.map_or(absolute, |instant| tick(self.rules.to_datetime(instant)))
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let rules = DateTimeParser::new().parse_time_zone(name);
        let rules = rules
            .context("the time zone database has no such name; one that it has is Europe/London")?;
        Ok(Self { name: name.into(), rules })
    }
}

impl TryFrom<String> for Zone {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name
    }
}
