//! Reading one time from a row's time columns.

use anyhow::{Context, Result};
use jiff::{
    civil::{Date, ISOWeekDate, Weekday},
    fmt::strtime,
};

use super::{
    DayNumbers, HOUR, MINUTE, SECOND, Stamp, Style,
    ambiguity::date_format,
    day_numbers::{MILLISECOND, duration},
    detect,
    format::{DateFormat, time_of_day},
    tick,
};
use crate::table::{Cell, CellKind, Decimal, Table, Typed};

/// Dates with no year are taken to be in the first of these, or in the second if one is 29 February.
const STAND_IN_YEARS: [i16; 2] = [2001, 2004];

/// What the first, or only, time column holds.
#[derive(Debug)]
enum Base {
    Date(DateFormat),
    TimeOfDay,
    Year,
    /// A month of this year, as the file names none.
    Month(i16),
    /// A number such as 1871.1, for October.
    YearPointMonth,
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
                return time_of_day(cell).filter(|_| cell.contains([':', '.'])).map(|t| t.wall);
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
    day_numbers: DayNumbers,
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
        let find = |test: &dyn Fn(usize) -> bool| columns.iter().copied().find(|&at| test(at));
        let column = find(&|at| detect::holds_dates(table, at))
            .or(find(&|at| detect::holds(table, at, Part::Year)))
            .or(find(&|at| detect::named_part(table, at) == Some(Part::Month)))
            .unwrap_or(columns[0]);
        let base = Base::of(table, column)?;
        let decimal = match base {
            Base::Date(_) | Base::TimeOfDay => Decimal::Point,
            _ => table.mark(column)?.decimal.unwrap_or_default(),
        };
        let days = table.sample.iter().filter_map(|row| match row.content(column).typed? {
            Typed::Days(days) => Some(days),
            Typed::Number(_) => None,
        });
        let day_numbers = table.sheet().map_or(DayNumbers::new(false), |sheet| sheet.day_numbers);
        let day_numbers = day_numbers.fitted_to(&days.collect::<Vec<_>>());
        let mut this = Self { column, base, decimal, day_numbers, parts: Vec::new() };

        for &other in columns.iter().filter(|&&other| other != column) {
            let part = |finest| {
                detect::named_part(table, other).or(detect::next_part(table, finest, other))
            };
            let part = this.finest().and_then(part).with_context(|| {
                format!(
                    "{} cannot be a part of a time that starts from {}",
                    table.describe(other),
                    table.describe(column)
                )
            })?;
            this.parts.push((part, other));
        }
        while let Some(finest) = this.finest().filter(|_| this.repeats(table)) {
            let taken = [taken, &this.columns()].concat();
            let Some(part) = detect::finer_column(table, finest, &taken) else { break };
            this.parts.push(part);
        }
        this.parts.sort_unstable();
        if this.parts.is_empty() && matches!(this.base, Base::Year | Base::Month(_)) {
            this.base = Base::Number;
        }
        if this.lacks_year() {
            let mut is_leap = false;
            table.each_row(|row| {
                let is_29th = |&(part, at): &(Part, usize)| {
                    part == Part::Day && part.parse(row.cell(at)) == Some(29.0)
                };
                is_leap |= Part::Month.parse(row.cell(column)) == Some(2.0)
                    && this.parts.iter().any(is_29th);
                Ok(())
            })?;
            this.base = Base::Month(STAND_IN_YEARS[usize::from(is_leap)]);
        }
        Ok(this)
    }

    pub fn columns(&self) -> Vec<usize> {
        [self.column].into_iter().chain(self.parts.iter().map(|&(_, column)| column)).collect()
    }

    pub fn lacks_year(&self) -> bool {
        matches!(self.base, Base::Month(_))
    }

    pub fn pattern(&self) -> Option<&str> {
        if let Base::Date(format) = &self.base { Some(&format.pattern) } else { None }
    }

    /// `Date` also stands for `DateTime`, which only the ticks tell apart.
    pub fn style(&self) -> Style {
        match (&self.base, self.parts.last()) {
            (Base::Number, _) => Style::Number,
            (Base::YearPointMonth, _) => Style::Month,
            (Base::TimeOfDay, _) => Style::TimeOfDay,
            (Base::Date(format), None) => format.style,
            (_, Some((Part::Quarter, _))) => Style::Quarter,
            (_, Some((Part::Month, _))) => Style::Month,
            _ => Style::Date,
        }
    }

    /// A row's time, or the column that does not hold its part.
    pub fn read<'a>(&self, cells: impl Fn(usize) -> Cell<'a>) -> Result<Stamp, usize> {
        let cell = cells(self.column);
        let number = || cell.number(self.decimal);
        let first_of =
            |year, month| Some(Stamp::local(tick(Date::new(year, month, 1).ok()?.into())));
        let mut stamp = match (&self.base, cell.typed) {
            (Base::Date(_) | Base::Serial, Some(Typed::Days(days))) => {
                Some(Stamp::local(self.day_numbers.tick(days, MILLISECOND)))
            }
            (Base::TimeOfDay, Some(Typed::Days(days))) => Some(Stamp::local(duration(days))),
            (Base::Date(format), _) => format.parse(cell.text),
            (Base::TimeOfDay, _) => time_of_day(cell.text).map(|clock| Stamp::local(clock.wall)),
            (Base::Number, _) => number().map(Stamp::local),
            (Base::Unix(unit), _) => {
                number().map(|n| Stamp { wall: (n * unit).round(), offset: Some(0) })
            }
            // Day numbers are usually written to too few digits for whole seconds.
            (Base::Serial, _) => {
                number().map(|days| Stamp::local(self.day_numbers.tick(days, SECOND)))
            }
            (Base::Year, _) => {
                Part::Year.parse(cell.text).and_then(|year| first_of(year as i16, 1))
            }
            (Base::YearPointMonth, _) => {
                number().and_then(year_and_month).and_then(|(year, month)| first_of(year, month))
            }
            (&Base::Month(year), _) => {
                Part::Month.parse(cell.text).and_then(|month| first_of(year, month as i8))
            }
        }
        .ok_or(self.column)?;
        for &(part, column) in &self.parts {
            let value = match cells(column) {
                Cell { typed: Some(Typed::Days(days)), .. } if part == Part::TimeOfDay => {
                    Some(duration(days))
                }
                cell => part.parse(cell.text),
            };
            stamp.wall = value.and_then(|value| refine(stamp, part, value)).ok_or(column)?;
        }
        Ok(stamp)
    }

    /// The finest part so far, if a finer one could follow.
    fn finest(&self) -> Option<Part> {
        let base = match &self.base {
            Base::Year => Part::Year,
            Base::Month(_) => Part::Month,
            Base::Date(format) if format.style != Style::Date => Part::Month,
            Base::Date(_) | Base::Serial => Part::Day,
            _ => return None,
        };
        self.parts.iter().map(|&(part, _)| part).chain([base]).max()
    }

    /// Whether many sampled rows share their time with the next.
    fn repeats(&self, table: &Table) -> bool {
        let times: Vec<Stamp> =
            table.sample.iter().filter_map(|row| self.read(|at| row.content(at)).ok()).collect();
        4 * times.windows(2).filter(|two| two[0] == two[1]).count() >= times.len().max(1)
    }
}

fn year_and_month(number: f64) -> Option<(i16, i8)> {
    let month = 100.0 * number.fract();
    let is_month = (month - month.round()).abs() < 1e-6 && (1.0..=12.0).contains(&month.round());
    (is_month && (1000.0..3000.0).contains(&number)).then_some((number as i16, month.round() as i8))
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
        if detect::holds_clocks(table, column) {
            return Ok(Self::TimeOfDay);
        }
        if detect::named_part(table, column) == Some(Part::Month) {
            return Ok(Self::Month(STAND_IN_YEARS[0]));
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
        // Plain numbers would not leap from 1871.12 to 1872.01.
        let are_months = numbers.iter().all(|&number| year_and_month(number).is_some())
            && (table.had_dates == Some(true)
                || numbers.windows(2).any(|two| ((two[1] - two[0]).abs() - 0.89).abs() < 1e-6));
        // From 1990 to 2100, in seconds down to nanoseconds.
        let is_unix = |unit: &f64| within(6.3e14 / unit, 4.1e15 / unit);
        Ok(match [SECOND, 1e3, 1.0, 1e-3].into_iter().find(is_unix) {
            _ if table.had_dates == Some(false) => Self::Number,
            Some(unit) => Self::Unix(unit),
            None if are_months => Self::YearPointMonth,
            None if detect::holds_serials(table, column) => Self::Serial,
            None => Self::Number,
        })
    }
}
