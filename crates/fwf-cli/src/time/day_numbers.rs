//! Converts a spreadsheet's dates, which are stored as counts of days.

use super::{DAY, SECOND, Stamp, TimeStyle, civil};

/// The number of days from day 0 to 1970, in the usual date system and in that of early Macs.
const DAYS_FROM_1900: f64 = 25569.0;
const DAYS_FROM_1904: f64 = 24107.0;

/// The day number of 29 February 1900, which Excel counts although that day did not exist.
const FALSE_LEAP_DAY: f64 = 60.0;

#[derive(Clone, Copy, Debug)]
pub struct DayNumbers {
    days_to_1970: f64,
    has_false_leap_day: bool,
}

impl DayNumbers {
    pub fn new(starts_in_1904: bool) -> Self {
        let days_to_1970 = if starts_in_1904 { DAYS_FROM_1904 } else { DAYS_FROM_1900 };
        Self { days_to_1970, has_false_leap_day: !starts_in_1904 }
    }

    /// Decides whether a column that starts with these `days` counts the false leap day.
    ///
    /// Excel counts it, and has no dates before 1900. Programs that do have such dates differ on
    /// it. So if the column has earlier dates, this picks the count under which the first dates of
    /// 1900 continue their spacing.
    pub fn fitted_to(self, days: &[f64]) -> Self {
        let plain = Self { has_false_leap_day: false, ..self };
        let Some(at) = days.iter().position(|&day| day < 0.0).filter(|at| at + 1 < days.len())
        else {
            return self;
        };
        let (before, step) = (days[at], (days[at + 1] - days[at]).abs());
        let day_of_month = |days| civil(plain.tick(days, SECOND)).day();
        let fits = |&early: &f64| {
            if step < 28.0 {
                (early - before) % step == 0.0
            } else {
                day_of_month(early) == day_of_month(before)
            }
        };
        let early = days.iter().find(|day| (1.0..FALSE_LEAP_DAY).contains(*day));
        if step < 1.0 || early.is_none_or(fits) { plain } else { self }
    }

    /// Converts a day number to a tick, rounded to a whole number of `unit`s.
    pub fn tick(self, days: f64, unit: f64) -> f64 {
        let is_early = self.has_false_leap_day && (0.0..FALSE_LEAP_DAY).contains(&days);
        ((days + f64::from(is_early) - self.days_to_1970) * DAY / unit).round() * unit
    }

    /// The text for a cell that holds this day number. A value from 0 to 1 is taken for a time of
    /// day.
    pub fn text(self, days: f64, is_duration: bool) -> String {
        if is_duration || (0.0..=1.0).contains(&days) {
            TimeStyle::Duration.label(Stamp::local(duration(days)))
        } else {
            TimeStyle::DateTime.label(Stamp::local(self.tick(days, MILLISECOND)))
        }
    }
}

/// A spreadsheet keeps times to the nearest millisecond.
pub const MILLISECOND: f64 = SECOND / 1e3;

pub fn duration(days: f64) -> f64 {
    (days * DAY / MILLISECOND).round() * MILLISECOND
}
