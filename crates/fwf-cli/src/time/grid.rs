//! Evenly spaced times, without end.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    HOUR, MINUTE, Stamp, TimeStyle, Zone,
    step::{Scale, Step},
};

/// A row's time, told apart from the same wall time an hour earlier.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Moment {
    pub stamp: Stamp,
    /// In the hour that comes again when clocks go back.
    pub is_repeat: bool,
}

/// Numbers the times of a series, and those before and after it. A model file keeps one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grid {
    pub style: TimeStyle,
    pub step: Step,
    pub(super) zone: Option<Zone>,
    /// How far each row's time is ahead of its clock, as when hours are named by their ends.
    #[serde(default)]
    pub(super) lead: f64,
    /// The series' last time.
    pub(super) last: Moment,
    /// Its position.
    pub end: i64,
}

impl Grid {
    /// If not, rows are only numbered.
    pub fn has_times(&self) -> bool {
        self.style != TimeStyle::Row
    }

    /// Has later times follow a zone's clock, unless the last one has an offset that is not that zone's.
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

    /// Steps from the last time to another, which may be a fraction.
    pub(super) fn steps_to(&self, to: Moment) -> f64 {
        let scale = &self.step.scale;
        let has_offsets = self.last.stamp.offset.and(to.stamp.offset).is_some();
        let coordinate = |Moment { stamp, is_repeat }| match (scale, stamp.offset, &self.zone) {
            (Scale::Elapsed, Some(offset), _) if has_offsets => {
                stamp.wall - f64::from(offset) * MINUTE
            }
            (Scale::Elapsed, _, Some(zone)) => zone.absolute(stamp.wall - self.lead, is_repeat),
            // With no zone, only the file shows that it has reached the last time's hour again.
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
