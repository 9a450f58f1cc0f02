//! Regressors made from a row's local time.

use std::f64::consts::TAU;

use jiff::civil::DateTime;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cycle {
    Day,
    Year,
}

impl Cycle {
    /// How much of the cycle has passed, from 0 to 1.
    pub fn phase(self, time: DateTime) -> f64 {
        let seconds = [(time.hour(), 3600), (time.minute(), 60), (time.second(), 1)];
        let seconds: i32 = seconds.into_iter().map(|(count, unit)| i32::from(count) * unit).sum();
        let day = f64::from(seconds) / 86_400.0;
        match self {
            Self::Day => day,
            Self::Year => {
                (f64::from(time.day_of_year() - 1) + day) / f64::from(time.days_in_year())
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Calendar {
    Sine(Cycle, u8),
    Cosine(Cycle, u8),
    /// An indicator of this day of the week, where Monday is 0.
    Weekday(i8),
    /// An indicator of this day of the month, counting from 1.
    DayOfMonth(i8),
    /// An indicator of the last day of a month.
    MonthEnd,
}

impl Calendar {
    pub fn follows_the_day(self) -> bool {
        matches!(self, Self::Sine(Cycle::Day, _) | Self::Cosine(Cycle::Day, _))
    }

    pub fn value(self, time: DateTime) -> f64 {
        let angle = |cycle: Cycle, harmonic| TAU * f64::from(harmonic) * cycle.phase(time);
        match self {
            Self::Sine(cycle, harmonic) => angle(cycle, harmonic).sin(),
            Self::Cosine(cycle, harmonic) => angle(cycle, harmonic).cos(),
            Self::Weekday(day) => f64::from(time.weekday().to_monday_zero_offset() == day),
            Self::DayOfMonth(day) => f64::from(time.day() == day),
            Self::MonthEnd => f64::from(time.day() == time.days_in_month()),
        }
    }
}
