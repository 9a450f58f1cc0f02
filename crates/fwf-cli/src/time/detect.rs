//! Detects which columns hold the time, from their names and their cells.

use super::{
    columns::Component,
    format::{DateFormat, FORMATS},
};
use crate::table::{CellKind, Decimal, Row, Table};

const DATE_WORDS: [&str; 5] = ["date", "datetime", "datum", "fecha", "ds"];
const TIME_WORDS: [&str; 12] = [
    "time", "t", "zeit", "period", "index", "step", "sample", "epoch", "seconds", "week", "month",
    "day",
];

const COMPONENT_NAMES: [(Component, &[&str]); 9] = [
    (Component::Year, &["year", "yr", "yyyy", "jahr", "année", "annee", "año", "ano"]),
    (Component::Quarter, &["quarter", "qtr", "q", "quartal"]),
    (Component::Month, &["month", "mon", "mn", "mo", "mm", "mnth", "monat", "mois", "mes"]),
    (Component::Week, &["week", "wk", "kw", "woche"]),
    (Component::Day, &["day", "dy", "dd", "tag", "jour", "dia"]),
    (Component::DayOfYear, &["doy", "yday", "jday", "dayofyear", "julianday", "day"]),
    (Component::Hour, &["hour", "hr", "hh", "he", "hourending", "stunde", "heure", "hora"]),
    (Component::Minute, &["minute", "min", "mm"]),
    (Component::Second, &["second", "sec", "ss"]),
];

/// Finds the main time column. Dates are preferred to years, and years to other numbers.
pub fn main_column(table: &Table, taken: &[usize]) -> Option<usize> {
    let free = || (0..table.kinds.len()).filter(|column| !taken.contains(column));
    // If the table has only one column of numbers, that column is the series and not the time.
    let has_numbers_to_spare = taken.iter().any(|&at| table.kinds[at] != CellKind::Word)
        || table.numeric_columns().count() > 1;
    let numeric =
        || free().filter(|&at| has_numbers_to_spare && table.kinds[at] == CellKind::Number);
    let varies = |&at: &usize| table.cells(at).any(|cell| Some(cell) != table.cells(at).next());

    let dates = || free().filter(|&at| table.kinds[at] == CellKind::Time && holds_dates(table, at));
    let compact_dates = numeric().filter(|&at| holds_dates(table, at) && is_ordered(table, at));
    let years = numeric().filter(|&at| {
        holds_years(table, at)
            || at == 0 && holds(table, at, Component::Year) && is_ordered(table, at) && varies(&at)
    });
    let months = free().filter(|&at| {
        named_component(table, at) == Some(Component::Month)
            && varies(&at)
            && finer_column(table, Component::Month, &[taken, &[at]].concat()).is_some()
    });
    let times_of_day = free().filter(|&at| holds_times_of_day(table, at));
    let named =
        numeric().filter(|&at| is_named_time(table, at) && is_ordered(table, at) && varies(&at));
    // Dates in an unknown format must be reported, since the rows may be newest first.
    let unreadable = free().filter(|&at| {
        let with_digits = table.cells(at).filter(|cell| cell.contains(char::is_numeric)).count();
        match table.kinds[at] {
            CellKind::Garbled if at == 0 && table.kinds.len() > 1 => true,
            CellKind::Garbled | CellKind::Word => {
                is_named_time(table, at) && 2 * with_digits > table.cells(at).count()
            }
            _ => false,
        }
    });
    // A falling counter would reverse the rows. That is too much to conclude from even spacing
    // alone, except in the first column.
    let rises = |at: usize| jumps(table, at).first().is_some_and(|&jump| jump > 0.0);
    let counters = numeric().filter(|&at| counts_evenly(table, at) && (at == 0 || rises(at)));

    let candidates = dates().filter(varies).chain(dates()).chain(compact_dates).chain(years);
    candidates
        .chain(months)
        .chain(named)
        .chain(unreadable)
        .chain(times_of_day)
        .chain(counters)
        .find(|&at| is_full(table, at))
}

/// Finds a column that gives a year or a date only where it changes, as merged cells do. Another
/// column must hold a finer component of the time.
pub fn merged_time_column(table: &Table) -> Option<usize> {
    (0..table.kinds.len()).find(|&at| {
        let is_followed = |component| finer_column(table, component, &[at]).is_some();
        table.kinds[at].is_value()
            && !table.sample[0].cell(at).is_empty()
            && table.sample.iter().any(|row| row.cell(at).is_empty())
            && (holds(table, at, Component::Year) && is_followed(Component::Year)
                || holds_dates(table, at) && is_followed(Component::Day))
            && !is_full(table, at)
    })
}

/// Detects a transposed table. Returns the row at the top that has a time for each column, provided
/// that no column has a time for each row.
pub fn transposed_time_row(table: &Table) -> Option<&Row> {
    const FEWEST: usize = 4;
    let has_times = |row: &&Row| {
        let cells = || table.numeric_columns().map(|at| row.cell(at));
        let year = |cell: &str| {
            Component::Year.parse(cell.trim_start_matches(char::is_alphabetic).split(' ').next()?)
        };
        let years: Vec<f64> = cells().filter_map(year).collect();
        let are_next = |two: &&[f64]| [1.0, 5.0, 10.0].contains(&(two[1] - two[0]).abs());
        let is_date = |cell: &&str| CellKind::of(cell, &table.parse_options) == CellKind::Time;
        years.len() >= FEWEST
            && years.windows(2).filter(are_next).count() + 1 == years.len()
            && (years.is_sorted() || years.iter().rev().is_sorted())
            || cells().filter(is_date).count() >= FEWEST
    };
    let tells_time = |at: usize| {
        table.kinds[at] == CellKind::Time
            || holds_dates(table, at) && is_ordered(table, at)
            || table.kinds[at] != CellKind::Word && is_named_time(table, at)
    };
    let row = table.above.iter().rev().chain(&table.sample[..1]).find(has_times)?;
    (!(0..table.kinds.len()).any(tells_time)).then_some(row)
}

/// Whether a column has a cell in more than half of the sampled rows of values.
fn is_full(table: &Table, column: usize) -> bool {
    let filled_rows = table.sample.iter().filter(|row| row.has_value(&table.parse_options));
    2 * table.cells(column).count() > filled_rows.count()
}

/// Finds a column that holds the next component after `finest`. It must be named for that
/// component, or come directly after the last column that is `taken`.
pub fn finer_column(
    table: &Table,
    finest: Component,
    taken: &[usize],
) -> Option<(Component, usize)> {
    let free = (0..table.kinds.len()).filter(|column| !taken.contains(column));
    let is_named = |component, at| match component {
        Component::TimeOfDay => holds_times_of_day(table, at) || is_named_time(table, at),
        _ => is_named(table, at, component),
    };
    let by_name = successors(finest).iter().find_map(|&component| {
        free.clone()
            .find(|&at| is_named(component, at) && holds(table, at, component))
            .map(|at| (component, at))
    });
    let neighbour =
        taken.last().map(|last| last + 1).filter(|at| free.clone().any(|free| free == *at));
    // Small numbers under some other name are more likely shops or sensors than hours.
    let neighbour = neighbour.filter(|&at| {
        (table.name(at).is_none() || table.kinds[at] != CellKind::Number)
            && table.numeric_columns().any(|other| other > at)
    });
    by_name.or_else(|| neighbour.and_then(|at| Some((next_component(table, finest, at)?, at))))
}

/// The component after `finest` that a column's cells fit.
pub fn next_component(table: &Table, finest: Component, column: usize) -> Option<Component> {
    let fits = |&component: &Component| holds(table, column, component);
    // Months that never pass 4 in three years are quarters.
    let is_quarters =
        finest == Component::Year && table.cells(column).count() > 8 && fits(&Component::Quarter);
    let changes = || numbers(table, column).windows(2).all(|two| two[0] != two[1]);
    (is_quarters && changes())
        .then_some(Component::Quarter)
        .or_else(|| successors(finest).iter().copied().find(fits))
}

fn successors(component: Component) -> &'static [Component] {
    match component {
        Component::Year => {
            &[Component::Month, Component::Quarter, Component::Week, Component::DayOfYear]
        }
        Component::Month => &[Component::Day],
        Component::Day | Component::DayOfYear => &[Component::TimeOfDay, Component::Hour],
        Component::Hour => &[Component::Minute],
        Component::Minute => &[Component::Second],
        Component::Quarter | Component::Week | Component::Second | Component::TimeOfDay => &[],
    }
}

pub fn named_component(table: &Table, column: usize) -> Option<Component> {
    let mut components = COMPONENT_NAMES.iter().map(|&(component, _)| component);
    components
        .find(|&component| is_named(table, column, component) && holds(table, column, component))
}

pub fn holds_years(table: &Table, column: usize) -> bool {
    named_component(table, column) == Some(Component::Year)
}

/// Whether a column of numbers tells the time or counts rows, and so cannot be the series to fit.
pub fn is_counter(table: &Table, column: usize) -> bool {
    named_component(table, column).is_some()
        || counts_evenly(table, column)
        || is_named_time(table, column) && is_ordered(table, column)
}

fn name_words(table: &Table, column: usize) -> Vec<String> {
    let name = table.name(column).unwrap_or_default().to_lowercase();
    name.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}

fn is_named(table: &Table, column: usize, component: Component) -> bool {
    let name = name_words(table, column).concat();
    COMPONENT_NAMES
        .iter()
        .any(|(named, names)| *named == component && names.contains(&name.as_str()))
}

fn is_named_date(table: &Table, column: usize) -> bool {
    name_words(table, column).iter().any(|word| DATE_WORDS.contains(&word.as_str()))
}

fn is_named_time(table: &Table, column: usize) -> bool {
    is_named_date(table, column)
        || name_words(table, column).iter().any(|word| word == "timestamp")
        || [Component::Year, Component::Quarter, Component::Month, Component::Week]
            .iter()
            .any(|&component| is_named(table, column, component))
        || name_words(table, column).first().is_some_and(|word| TIME_WORDS.contains(&word.as_str()))
}

/// Whether a column holds a spreadsheet's day numbers. They must be in a plausible range, and the
/// fitted file had dates, the column is named as a date, or its step is a usual fraction of a day.
pub fn holds_serials(table: &Table, column: usize) -> bool {
    let is_of_a_day = |jump: &f64| {
        [24.0, 48.0, 96.0, 144.0, 288.0, 1440.0]
            .iter()
            .any(|per_day| (jump.abs() * per_day - 1.0).abs() < 1e-3)
    };
    numbers(table, column).iter().all(|days| (1e4..8e4).contains(days))
        && (table.had_dates == Some(true)
            || is_named_date(table, column)
            || jumps(table, column).first().is_some_and(is_of_a_day))
}

/// Whether nearly all of a column's cells pass a test. The few that fail are reported later, when
/// the column is read.
fn mostly(table: &Table, column: usize, test: impl Fn(&str) -> bool) -> bool {
    let (mut passed, mut failed) = (0, 0);
    for cell in table.cells(column) {
        if test(cell) {
            passed += 1;
        } else if cell.starts_with(|c: char| !c.is_alphabetic())
            || table.kinds[column] == CellKind::Word
        {
            failed += 1;
        }
        if failed > passed + 20 {
            break;
        }
    }
    passed > 9 * failed
}

pub fn holds(table: &Table, column: usize, component: Component) -> bool {
    mostly(table, column, |cell| component.parse(cell).is_some())
}

/// Whether a column holds times of day with a colon. A cell such as `18.00` could be a number.
pub fn holds_times_of_day(table: &Table, column: usize) -> bool {
    mostly(table, column, |cell| cell.contains(':') && Component::TimeOfDay.parse(cell).is_some())
}

/// Whether a column holds dates, as text or as numbers such as 20240131 and 202401.
pub fn holds_dates(table: &Table, column: usize) -> bool {
    let has_format = |pattern: &String| {
        let format = DateFormat::new(pattern);
        mostly(table, column, |cell| format.parse(cell).is_some())
    };
    match (table.kinds[column], &table.parse_options.date_format) {
        (CellKind::Time, _) => !holds_times_of_day(table, column),
        (CellKind::Number, Some(pattern)) => has_format(pattern),
        (CellKind::Number, None)
            if table.fitted_options.date_format.as_ref().is_some_and(has_format) =>
        {
            true
        }
        (CellKind::Number, None) => mostly(table, column, |cell| {
            let is_recent =
                ["17", "18", "19", "20", "21"].iter().any(|start| cell.starts_with(start));
            is_recent
                && cell.bytes().all(|byte| byte.is_ascii_digit())
                && FORMATS.iter().any(|format| format.parse(cell).is_some())
        }),
        _ => false,
    }
}

/// A column's sampled numbers, under whichever decimal mark reads more of them.
pub fn numbers(table: &Table, column: usize) -> Vec<f64> {
    let read = |mark: Decimal| table.cells(column).filter_map(|cell| mark.parse(cell)).collect();
    let (point, comma): (Vec<f64>, Vec<f64>) = (read(Decimal::Point), read(Decimal::Comma));
    if comma.len() > point.len() { comma } else { point }
}

fn jumps(table: &Table, column: usize) -> Vec<f64> {
    numbers(table, column).windows(2).map(|two| two[1] - two[0]).collect()
}

/// Whether a column's numbers only rise or only fall, apart from a few rows.
fn is_ordered(table: &Table, column: usize) -> bool {
    let jumps = jumps(table, column);
    let count = |sign: f64| jumps.iter().filter(|&&jump| jump * sign > 0.0).count();
    20 * count(1.0).min(count(-1.0)) <= count(1.0) + count(-1.0)
}

/// Whether a column's numbers always move in one direction, and nearly always by the same amount.
fn counts_evenly(table: &Table, column: usize) -> bool {
    let mut jumps = jumps(table, column);
    jumps.sort_by(f64::total_cmp);
    let Some(&usual) = jumps.get(jumps.len() / 2) else { return false };
    let is_usual = |jump: &&f64| (*jump / usual - 1.0).abs() < 1e-3;
    jumps.len() > 1
        && jumps.iter().all(|jump| jump * usual > 0.0)
        && 10 * jumps.iter().filter(is_usual).count() >= 8 * jumps.len()
}
