//! Reading one time from a row's time columns.

use anyhow::{Context, Result};
use jiff::{
    civil::{Date, ISOWeekDate, Weekday},
    fmt::strtime,
};

use super::{
    DayNumbers, HOUR, MINUTE, SECOND, Stamp, TimeStyle,
    ambiguity::date_format,
    day_numbers::{MILLISECOND, duration},
    detect,
    format::{DateFormat, time_of_day},
    tick,
};
use crate::table::{Cell, CellKind, Decimal, Table, TypedValue};

/// Dates with no year are put in the first of these years, or in the second if the file has a 29
/// February.
const STAND_IN_YEARS: [i16; 2] = [2001, 2004];

/// What the main time column holds. Any other time columns add finer components to it.
#[derive(Debug)]
enum MainColumnKind {
    Date(DateFormat),
    TimeOfDay,
    Year,
    /// Months, in a file that names no year. They are put in this stand-in year.
    Month(i16),
    /// A number such as 1871.1, which is October 1871.
    YearPointMonth,
    /// Time since 1970. The field is the length of its unit in microseconds.
    Unix(f64),
    /// A spreadsheet's day number.
    Serial,
    Number,
}

/// A component of a time that can have a column of its own. The order is from coarse to fine.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Component {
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

impl Component {
    /// Parses a cell as this component. A time of day is returned in microseconds.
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
    kind: MainColumnKind,
    decimal: Decimal,
    day_numbers: DayNumbers,
    components: Vec<(Component, usize)>,
}

impl TimeColumns {
    /// The table's time columns, if it has any outside those that are `taken`.
    pub fn find(table: &Table, taken: &[usize]) -> Result<Option<Self>> {
        detect::main_column(table, taken)
            .map(|column| Self::new(table, &[column], taken))
            .transpose()
    }

    /// Uses the given columns, and adds columns of finer components for as long as many rows still
    /// share a time.
    pub fn new(table: &Table, columns: &[usize], taken: &[usize]) -> Result<Self> {
        let find = |test: &dyn Fn(usize) -> bool| columns.iter().copied().find(|&at| test(at));
        let column = find(&|at| detect::holds_dates(table, at))
            .or(find(&|at| detect::holds(table, at, Component::Year)))
            .or(find(&|at| detect::named_component(table, at) == Some(Component::Month)))
            .unwrap_or(columns[0]);
        let kind = MainColumnKind::of(table, column)?;
        let decimal = match kind {
            MainColumnKind::Date(_) | MainColumnKind::TimeOfDay => Decimal::Point,
            _ => table.decimal_mark(column)?.decimal.unwrap_or_default(),
        };
        let days = table.sample.iter().filter_map(|row| match row.content(column).typed? {
            TypedValue::Days(days) => Some(days),
            TypedValue::Number(_) => None,
        });
        let day_numbers = table.sheet().map_or(DayNumbers::new(false), |sheet| sheet.day_numbers);
        let day_numbers = day_numbers.fitted_to(&days.collect::<Vec<_>>());
        let mut this = Self { column, kind, decimal, day_numbers, components: Vec::new() };

        for &other in columns.iter().filter(|&&other| other != column) {
            let component = |finest| {
                detect::named_component(table, other)
                    .or(detect::next_component(table, finest, other))
            };
            let component = this.finest().and_then(component).with_context(|| {
                format!(
                    "{} cannot be a part of a time that starts from {}",
                    table.describe(other),
                    table.describe(column)
                )
            })?;
            this.components.push((component, other));
        }
        while let Some(finest) = this.finest().filter(|_| this.repeats(table)) {
            let taken = [taken, &this.columns()].concat();
            let Some(component) = detect::finer_column(table, finest, &taken) else { break };
            this.components.push(component);
        }
        this.components.sort_unstable();
        if this.components.is_empty()
            && matches!(this.kind, MainColumnKind::Year | MainColumnKind::Month(_))
        {
            this.kind = MainColumnKind::Number;
        }
        if this.lacks_year() {
            let mut is_leap = false;
            table.each_row(|row| {
                let is_29th = |&(component, at): &(Component, usize)| {
                    component == Component::Day && component.parse(row.cell(at)) == Some(29.0)
                };
                is_leap |= Component::Month.parse(row.cell(column)) == Some(2.0)
                    && this.components.iter().any(is_29th);
                Ok(())
            })?;
            this.kind = MainColumnKind::Month(STAND_IN_YEARS[usize::from(is_leap)]);
        }
        Ok(this)
    }

    pub fn columns(&self) -> Vec<usize> {
        [self.column].into_iter().chain(self.components.iter().map(|&(_, column)| column)).collect()
    }

    pub fn lacks_year(&self) -> bool {
        matches!(self.kind, MainColumnKind::Month(_))
    }

    pub fn pattern(&self) -> Option<&str> {
        if let MainColumnKind::Date(format) = &self.kind { Some(&format.pattern) } else { None }
    }

    /// The style of the times. Times with both a date and a time of day also get `Date` here, and
    /// [`Times`](super::Times) changes that to `DateTime` when it sees one that is not a midnight.
    pub fn style(&self) -> TimeStyle {
        match (&self.kind, self.components.last()) {
            (MainColumnKind::Number, _) => TimeStyle::Number,
            (MainColumnKind::YearPointMonth, _) => TimeStyle::Month,
            (MainColumnKind::TimeOfDay, _) => TimeStyle::TimeOfDay,
            (MainColumnKind::Date(format), None) => format.style,
            (_, Some((Component::Quarter, _))) => TimeStyle::Quarter,
            (_, Some((Component::Month, _))) => TimeStyle::Month,
            _ => TimeStyle::Date,
        }
    }

    /// Reads a row's time. The error is the index of the column that could not be read.
    pub fn read<'a>(&self, cells: impl Fn(usize) -> Cell<'a>) -> Result<Stamp, usize> {
        let cell = cells(self.column);
        let number = || cell.number(self.decimal);
        let first_of =
            |year, month| Some(Stamp::local(tick(Date::new(year, month, 1).ok()?.into())));
        let mut stamp = match (&self.kind, cell.typed) {
            (MainColumnKind::Date(_) | MainColumnKind::Serial, Some(TypedValue::Days(days))) => {
                Some(Stamp::local(self.day_numbers.tick(days, MILLISECOND)))
            }
            (MainColumnKind::TimeOfDay, Some(TypedValue::Days(days))) => {
                Some(Stamp::local(duration(days)))
            }
            (MainColumnKind::Date(format), _) => format.parse(cell.text),
            (MainColumnKind::TimeOfDay, _) => {
                time_of_day(cell.text).map(|clock| Stamp::local(clock.wall))
            }
            (MainColumnKind::Number, _) => number().map(Stamp::local),
            (MainColumnKind::Unix(unit), _) => {
                number().map(|n| Stamp { wall: (n * unit).round(), offset: Some(0) })
            }
            // Day numbers are usually written to too few digits for whole seconds.
            (MainColumnKind::Serial, _) => {
                number().map(|days| Stamp::local(self.day_numbers.tick(days, SECOND)))
            }
            (MainColumnKind::Year, _) => {
                Component::Year.parse(cell.text).and_then(|year| first_of(year as i16, 1))
            }
            (MainColumnKind::YearPointMonth, _) => {
                number().and_then(year_and_month).and_then(|(year, month)| first_of(year, month))
            }
            (&MainColumnKind::Month(year), _) => {
                Component::Month.parse(cell.text).and_then(|month| first_of(year, month as i8))
            }
        }
        .ok_or(self.column)?;
        for &(component, column) in &self.components {
            let value = match cells(column) {
                Cell { typed: Some(TypedValue::Days(days)), .. }
                    if component == Component::TimeOfDay =>
                {
                    Some(duration(days))
                }
                cell => component.parse(cell.text),
            };
            stamp.wall = value.and_then(|value| refine(stamp, component, value)).ok_or(column)?;
        }
        Ok(stamp)
    }

    /// The finest component so far, or `None` if the main column cannot take finer components.
    fn finest(&self) -> Option<Component> {
        let kind = match &self.kind {
            MainColumnKind::Year => Component::Year,
            MainColumnKind::Month(_) => Component::Month,
            MainColumnKind::Date(format) if format.style != TimeStyle::Date => Component::Month,
            MainColumnKind::Date(_) | MainColumnKind::Serial => Component::Day,
            _ => return None,
        };
        self.components.iter().map(|&(component, _)| component).chain([kind]).max()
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

/// The wall time of `stamp` with one more component applied to it.
fn refine(stamp: Stamp, component: Component, value: f64) -> Option<f64> {
    let date = || stamp.civil().date();
    let date = match component {
        Component::Hour => return Some(stamp.wall + value * HOUR),
        Component::Minute => return Some(stamp.wall + value * MINUTE),
        Component::Second => return Some(stamp.wall + value * SECOND),
        Component::TimeOfDay => return Some(stamp.wall + value),
        Component::Year => date().with().year(value as i16).build(),
        Component::Quarter => date().with().month(3 * value as i8 - 2).build(),
        Component::Month => date().with().month(value as i8).build(),
        Component::Week => {
            ISOWeekDate::new(date().year(), value as i8, Weekday::Monday).map(Date::from)
        }
        Component::DayOfYear => date().with().day_of_year(value as i16).build(),
        Component::Day => date().with().day(value as i8).build(),
    };
    Some(tick(date.ok()?.into()))
}

impl MainColumnKind {
    fn of(table: &Table, column: usize) -> Result<Self> {
        if detect::holds_times_of_day(table, column) {
            return Ok(Self::TimeOfDay);
        }
        if detect::named_component(table, column) == Some(Component::Month) {
            return Ok(Self::Month(STAND_IN_YEARS[0]));
        }
        if table.kinds[column] != CellKind::Number || detect::holds_dates(table, column) {
            return Ok(Self::Date(date_format(table, column)?));
        }
        if detect::holds(table, column, Component::Year) {
            return Ok(Self::Year);
        }
        let numbers = detect::numbers(table, column);
        let within =
            |low: f64, high: f64| numbers.iter().all(|number| (low..high).contains(number));
        // Plain numbers would not jump by 0.89, as months do from 1871.12 to 1872.01.
        let are_months = numbers.iter().all(|&number| year_and_month(number).is_some())
            && (table.had_dates == Some(true)
                || numbers.windows(2).any(|two| ((two[1] - two[0]).abs() - 0.89).abs() < 1e-6));
        // Unix times must lie between 1990 and 2100, in any unit from seconds to nanoseconds.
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
