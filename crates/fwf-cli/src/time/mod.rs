//! Turns a table's time columns into evenly spaced positions, and continues them into the future.
//!
//! A model needs one value for each step, but a file's times may be in any format, out of order or
//! incomplete:
//!
//! ```text
//! date        sales
//! 08/01/2024  7        Monday, position 3
//! 05/01/2024  9        Friday, position 2
//! 03/01/2024  4        Wednesday, position 0
//! ```
//!
//! In a longer file like this, the step would be one weekday, and Thursday would be an *absent
//! time*: a position that has no row. The work has four stages:
//!
//! 1. `detect` finds the time columns, and `ambiguity` chooses among the date formats in `format`.
//! 2. `columns` reads each row's [`Stamp`], and [`Times`] collects them.
//! 3. `order` puts the rows oldest first, with `daylight` to account for clock changes.
//! 4. `step` finds the spacing, and `timeline` puts each row on a [`Grid`], which also gives the
//!    times of forecasts.
//!
//! Times are held as *ticks*. A tick is an `f64` that is either the file's own number or
//! microseconds since 1970. A *wall* time is a tick on the local clock, as the file shows it. An
//! *absolute* time is a wall time minus its offset, so it does not jump when clocks change.

mod ambiguity;
mod columns;
mod day_numbers;
mod daylight;
mod detect;
mod format;
mod grid;
mod opening_hours;
mod order;
mod step;
mod timeline;
mod times;
mod zone;

use jiff::{
    SignedDuration,
    civil::{DateTime, datetime},
};
use serde::{Deserialize, Serialize};

pub use self::{
    columns::TimeColumns,
    day_numbers::DayNumbers,
    detect::{holds_years, is_counter, merged_time_column, transposed_time_row},
    format::is_time,
    grid::Grid,
    order::RepeatedTime,
    timeline::{GridOptions, Timeline},
    times::Times,
    zone::Zone,
};
use crate::formatting::Exact;

pub const SECOND: f64 = 1e6;
const MINUTE: f64 = 60.0 * SECOND;
const HOUR: f64 = 60.0 * MINUTE;
const DAY: f64 = 24.0 * HOUR;

/// The advice that ends errors about times, since `--no-time` avoids them all.
const NO_TIME: &str = "or use --no-time to take the rows as evenly spaced and oldest first";

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

fn tick(time: DateTime) -> f64 {
    micros(time.duration_since(EPOCH))
}

fn micros(duration: SignedDuration) -> f64 {
    duration.as_secs() as f64 * SECOND + f64::from(duration.subsec_micros())
}

fn civil(tick: f64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_micros(tick.round() as i64))
}

/// A time as a file states it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub wall: f64,
    /// Minutes ahead of UTC.
    pub offset: Option<i16>,
}

impl Stamp {
    fn local(wall: f64) -> Self {
        Self { wall, offset: None }
    }

    pub fn civil(self) -> DateTime {
        civil(self.wall)
    }
}

/// What ticks mean, and how they are written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TimeStyle {
    /// There is no time column, and rows count from 1.
    Row,
    Number,
    TimeOfDay,
    /// Hours, minutes and seconds that run past a day.
    Duration,
    Quarter,
    Month,
    Date,
    DateTime,
}

impl TimeStyle {
    pub fn is_calendar(self) -> bool {
        !matches!(self, Self::Row | Self::Number) && !self.is_clock()
    }

    /// Whether the times have hours but no date.
    pub fn is_clock(self) -> bool {
        matches!(self, Self::TimeOfDay | Self::Duration)
    }

    /// Formats a time for output. Dates follow ISO 8601, however the file wrote them.
    pub fn label(self, stamp: Stamp) -> String {
        let time = || stamp.civil();
        match (self, stamp.offset) {
            (Self::Row | Self::Number, _) => Exact(stamp.wall).to_string(),
            (Self::TimeOfDay, _) => time().time().to_string(),
            (Self::Duration, _) => {
                format!("{:02}{}", (stamp.wall / HOUR).floor(), time().strftime(":%M:%S%.f"))
            }
            (Self::Quarter, _) => format!("{}-Q{}", time().year(), (time().month() + 2) / 3),
            (Self::Month, _) => time().strftime("%Y-%m").to_string(),
            (Self::Date, _) => time().date().to_string(),
            (Self::DateTime, None) => time().to_string(),
            (Self::DateTime, Some(0)) => format!("{}Z", time()),
            (Self::DateTime, Some(minutes)) => {
                let sign = if minutes < 0 { '-' } else { '+' };
                format!("{}{sign}{:02}:{:02}", time(), minutes.abs() / 60, minutes.abs() % 60)
            }
        }
    }
}
