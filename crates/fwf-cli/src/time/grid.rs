//! An endless sequence of evenly spaced times.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    HOUR, MINUTE, Stamp, TimeStyle, Zone,
    step::{Scale, Step},
};

/// A row's time, with a flag that tells the two passes through a repeated hour apart.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Moment {
    pub stamp: Stamp,
    /// Whether the time is in the second pass through the hour that repeats when clocks go back.
    pub is_repeat: bool,
}

/// Gives a whole-number position to each time of a series, and to the times before and after it. A
/// model file stores one for each series.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grid {
    pub style: TimeStyle,
    pub step: Step,
    pub(super) zone: Option<Zone>,
    /// How far each row's label is ahead of the start of its step. This is one step when, for
    /// example, hours are named by their ends, and otherwise 0.
    #[serde(default)]
    pub(super) lead: f64,
    /// The series' last time.
    pub(super) last: Moment,
    /// The position of the series' last time.
    pub end: i64,
}

impl Grid {
    /// Whether the rows have times. If they do not, they are only numbered.
    pub fn has_times(&self) -> bool {
        self.style != TimeStyle::Row
    }

    /// Makes later times follow a zone's clock. This does nothing if the last time has an offset
    /// that differs from the zone's.
    pub fn follow_zone(&mut self, zone: &Zone) {
        let Stamp { wall, offset } = self.last.stamp;
        let absolute = offset.map(|offset| wall - f64::from(offset) * MINUTE);
        if self.style == TimeStyle::DateTime
            && absolute.is_none_or(|absolute| zone.wall(absolute) == wall)
        {
            self.last.is_repeat |=
                absolute.is_some_and(|absolute| absolute != zone.absolute(wall, false));
            self.zone = Some(zone.clone());
        }
    }

    /// The time at a position.
    pub fn stamp(&self, position: i64) -> Result<Stamp> {
        let (Stamp { wall, offset }, steps) = (self.last.stamp, position - self.end);
        let beyond = "the times run past the end of the calendar";
        let plain = self.step.advance(wall, steps).context(beyond)?;
        Ok(match &self.zone {
            Some(zone) if self.step.scale == Scale::Elapsed => {
                let absolute = zone.absolute(wall - self.lead, self.last.is_repeat);
                let changed = zone.wall(absolute + (plain - wall)) + self.lead;
                let moved = ((changed - plain) / MINUTE) as i16;
                Stamp { wall: changed, offset: offset.map(|offset| offset + moved) }
            }
            _ => Stamp { wall: plain, offset },
        })
    }

    pub fn label(&self, position: i64) -> Result<String> {
        Ok(self.style.label(self.stamp(position)?))
    }

    /// The number of steps from the last time to another time. It may be a fraction.
    pub(super) fn steps_to(&self, to: Moment) -> f64 {
        let scale = &self.step.scale;
        let has_offsets = self.last.stamp.offset.and(to.stamp.offset).is_some();
        let coordinate = |Moment { stamp, is_repeat }| match (scale, stamp.offset, &self.zone) {
            (Scale::Elapsed, Some(offset), _) if has_offsets => {
                stamp.wall - f64::from(offset) * MINUTE
            }
            (Scale::Elapsed, _, Some(zone)) => zone.absolute(stamp.wall - self.lead, is_repeat),
            // With no zone, only the new file can show that the last time's hour has come again.
            (Scale::Elapsed, _, None)
                if is_repeat
                    && !self.last.is_repeat
                    && (stamp.wall - self.last.stamp.wall).abs() < HOUR =>
            {
                stamp.wall + HOUR
            }
            _ => scale.coordinate(stamp.wall),
        };
        (coordinate(to) - coordinate(self.last)) / self.step.size
    }
}
