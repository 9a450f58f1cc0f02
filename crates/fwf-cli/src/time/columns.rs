//! Reading one time from a row's time columns.

use anyhow::{Result, bail};
use jiff::{
    civil::{Date, ISOWeekDate, Weekday},
    fmt::strtime,
};

use super::{
    DAY, HOUR, MINUTE, SECOND, Stamp, Style,
    ambiguity::date_format,
    detect,
    format::{DateFormat, time_of_day},
    tick,
};
use crate::table::{CellKind, Decimal, Table};

/// The spreadsheet's day number of 1970-01-01.
const SERIAL_EPOCH: f64 = 25569.0;

/// What the first, or only, time column holds.
#[derive(Debug)]
enum Base {
    Date(DateFormat),
    TimeOfDay,
    Year,
    /// Time since 1970, in units of so many microseconds.
    Unix(f64),
    /// A spreadsheet's day number.
    Serial,
    Number,
}

/// What a further column adds, from coarse to fine.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Part {
    Year,
    Quarter,
    Month,
    Week,
    DayOfYear,
    Day,
    Hour,
    Minute,
    Second,
    TimeOfDay,
}

impl Part {
    /// The part's number, or its microseconds for a time of day.
    pub fn parse(self, cell: &str) -> Option<f64> {
        let range = match self {
            Self::TimeOfDay => {
                return time_of_day(cell).filter(|_| cell.contains(':')).map(|t| t.wall);
            }
            Self::Year => 1000.0..=2999.0,
            Self::Quarter => 1.0..=4.0,
            Self::Month => 1.0..=12.0,
            Self::Week => 1.0..=53.0,
            Self::DayOfYear => 1.0..=366.0,
            Self::Day => 1.0..=31.0,
            Self::Hour => 0.0..=24.0,
            Self::Minute | Self::Second => 0.0..=59.0,
        };
        let by_name = || {
            let month = strtime::parse("%B", cell).or_else(|_| strtime::parse("%b", cell));
            month.ok()?.month().map(f64::from)
        };
        let number = match self {
            Self::Quarter => Decimal::Point.parse(cell.trim_start_matches(['Q', 'q'])),
            Self::Month => Decimal::Point.parse(cell.trim_start_matches('M')).or_else(by_name),
            _ => Decimal::Point.parse(cell),
        };
        number.filter(|number| range.contains(number) && number.fract() == 0.0)
    }
}

/// The columns that together give a row's time.
#[derive(Debug)]
pub struct TimeColumns {
    column: usize,
    base: Base,
    decimal: Decimal,
    parts: Vec<(Part, usize)>,
}

impl TimeColumns {
    /// The table's time columns, if it has any outside those that are `taken`.
    pub fn find(table: &Table, taken: &[usize]) -> Result<Option<Self>> {
        detect::main_column(table, taken)
            .map(|column| Self::new(table, &[column], taken))
            .transpose()
    }

    /// The given columns, with any others that it takes to tell rows apart.
    pub fn new(table: &Table, columns: &[usize], taken: &[usize]) -> Result<Self> {
        let is_year = |&&column: &&usize| detect::holds(table, column, Part::Year);
        let is_date = |&&column: &&usize| detect::holds_dates(table, column);
        let main = columns.iter().find(is_date).or(columns.iter().find(is_year));
        let column = *main.unwrap_or(&columns[0]);
        let base = Base::of(table, column)?;
        let decimal = match base {
            Base::Date(_) | Base::TimeOfDay => Decimal::Point,
            _ => table.mark(column)?.decimal.unwrap_or_default(),
        };
        let mut this = Self { column, base, decimal, parts: Vec::new() };

        for &other in columns.iter().filter(|&&other| other != column) {
            let next = this.finest().and_then(|finest| detect::next_part(table, finest, other));
            let Some(part) = detect::named_part(table, other).or(next) else {
                bail!("{} cannot be a part of the time", table.describe(other));
            };
            this.parts.push((part, other));
        }
        while let Some(finest) = this.finest().filter(|_| this.repeats(table)) {
            let taken = [taken, &this.columns()].concat();
            let Some(part) = detect::finer_column(table, finest, &taken) else { break };
            this.parts.push(part);
        }
        this.parts.sort_unstable();
        if this.parts.is_empty() && matches!(this.base, Base::Year) {
            this.base = Base::Number;
        }
        Ok(this)
    }

    pub fn columns(&self) -> Vec<usize> {
        [self.column].into_iter().chain(self.parts.iter().map(|&(_, column)| column)).collect()
    }

    pub fn pattern(&self) -> Option<&str> {
        if let Base::Date(format) = &self.base { Some(&format.pattern) } else { None }
    }

    /// `Date` also stands for `DateTime`, which only the ticks tell apart.
    pub fn style(&self) -> Style {
        match (&self.base, self.parts.last()) {
            (Base::Number, _) => Style::Number,
            (Base::TimeOfDay, _) => Style::TimeOfDay,
            (Base::Date(format), None) => format.style,
            (_, Some((Part::Quarter, _))) => Style::Quarter,
            (_, Some((Part::Month, _))) => Style::Month,
            _ => Style::Date,
        }
    }

    /// A row's time, or the column that does not hold its part.
    pub fn read<'a>(&self, cells: impl Fn(usize) -> &'a str) -> Result<Stamp, usize> {
        let cell = cells(self.column);
        let number = || self.decimal.parse(cell);
        let mut stamp = match &self.base {
            Base::Date(format) => format.parse(cell),
            Base::TimeOfDay => time_of_day(cell).map(|clock| Stamp::local(clock.wall)),
            Base::Number => number().map(Stamp::local),
            Base::Unix(unit) => {
                number().map(|n| Stamp { wall: (n * unit).round(), offset: Some(0) })
            }
            Base::Serial => number().map(|days| Stamp::local(serial_tick(days))),
            Base::Year => (Part::Year.parse(cell))
                .and_then(|year| Date::new(year as i16, 1, 1).ok())
                .map(|date| Stamp::local(tick(date.into()))),
        }
        .ok_or(self.column)?;
        for &(part, column) in &self.parts {
            let value = part.parse(cells(column));
            stamp.wall = value.and_then(|value| refine(stamp, part, value)).ok_or(column)?;
        }
        Ok(stamp)
    }

    /// The finest part so far, if a finer one could follow.
    fn finest(&self) -> Option<Part> {
        let base = match &self.base {
            Base::Year => Part::Year,
            Base::Date(format) if format.style != Style::Date => Part::Month,
            Base::Date(_) | Base::Serial => Part::Day,
            _ => return None,
        };
        self.parts.iter().map(|&(part, _)| part).chain([base]).max()
    }

    /// Whether many sampled rows share their time with the next.
    fn repeats(&self, table: &Table) -> bool {
        let times: Vec<Stamp> =
            table.sample.iter().filter_map(|row| self.read(|at| row.cell(at)).ok()).collect();
        4 * times.windows(2).filter(|two| two[0] == two[1]).count() >= times.len().max(1)
    }
}

/// Day numbers are usually written to too few digits for whole seconds.
fn serial_tick(days: f64) -> f64 {
    ((days - SERIAL_EPOCH) * DAY / SECOND).round() * SECOND
}

fn refine(stamp: Stamp, part: Part, value: f64) -> Option<f64> {
    let date = || stamp.civil().date();
    let date = match part {
        Part::Hour => return Some(stamp.wall + value * HOUR),
        Part::Minute => return Some(stamp.wall + value * MINUTE),
        Part::Second => return Some(stamp.wall + value * SECOND),
        Part::TimeOfDay => return Some(stamp.wall + value),
        Part::Year => date().with().year(value as i16).build(),
        Part::Quarter => date().with().month(3 * value as i8 - 2).build(),
        Part::Month => date().with().month(value as i8).build(),
        Part::Week => ISOWeekDate::new(date().year(), value as i8, Weekday::Monday).map(Date::from),
        Part::DayOfYear => date().with().day_of_year(value as i16).build(),
        Part::Day => date().with().day(value as i8).build(),
    };
    Some(tick(date.ok()?.into()))
}

impl Base {
    fn of(table: &Table, column: usize) -> Result<Self> {
        if detect::holds(table, column, Part::TimeOfDay) {
            return Ok(Self::TimeOfDay);
        }
        if table.kinds[column] != CellKind::Number || detect::holds_dates(table, column) {
            return Ok(Self::Date(date_format(table, column)?));
        }
        if detect::holds(table, column, Part::Year) {
            return Ok(Self::Year);
        }
        let numbers = detect::numbers(table, column);
        let within =
            |low: f64, high: f64| numbers.iter().all(|number| (low..high).contains(number));
        // From 1990 to 2100, in seconds down to nanoseconds.
        let is_unix = |unit: &f64| within(6.3e14 / unit, 4.1e15 / unit);
        Ok(match [SECOND, 1e3, 1.0, 1e-3].into_iter().find(is_unix) {
            _ if table.had_dates == Some(false) => Self::Number,
            Some(unit) => Self::Unix(unit),
            None if detect::holds_serials(table, column) => Self::Serial,
            None => Self::Number,
        })
    }
}
