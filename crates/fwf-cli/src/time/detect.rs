//! Which columns hold the time, by their names and their cells.

use super::{
    columns::Part,
    format::{DateFormat, FORMATS},
};
use crate::table::{CellKind, Decimal, Row, Table};

const DATE_WORDS: [&str; 5] = ["date", "datetime", "datum", "fecha", "ds"];
const TIME_WORDS: [&str; 12] = [
    "time", "t", "zeit", "period", "index", "step", "sample", "epoch", "seconds", "week", "month",
    "day",
];

const PART_NAMES: [(Part, &[&str]); 9] = [
    (Part::Year, &["year", "yr", "yyyy", "jahr", "année", "annee", "año", "ano"]),
    (Part::Quarter, &["quarter", "qtr", "q", "quartal"]),
    (Part::Month, &["month", "mon", "mn", "mo", "mm", "mnth", "monat", "mois", "mes"]),
    (Part::Week, &["week", "wk", "kw", "woche"]),
    (Part::Day, &["day", "dy", "dd", "tag", "jour", "dia"]),
    (Part::DayOfYear, &["doy", "yday", "jday", "dayofyear", "julianday", "day"]),
    (Part::Hour, &["hour", "hr", "hh", "he", "hourending", "stunde", "heure", "hora"]),
    (Part::Minute, &["minute", "min", "mm"]),
    (Part::Second, &["second", "sec", "ss"]),
];

/// The column that the time starts from: dates before years, and years before other numbers.
pub fn main_column(table: &Table, taken: &[usize]) -> Option<usize> {
    let free = || (0..table.kinds.len()).filter(|column| !taken.contains(column));
    // The last column of numbers is the series itself.
    let has_numbers_to_spare = taken.iter().any(|&at| table.kinds[at] != CellKind::Word)
        || table.numeric_columns().count() > 1;
    let numeric =
        || free().filter(|&at| has_numbers_to_spare && table.kinds[at] == CellKind::Number);
    let varies = |&at: &usize| table.cells(at).any(|cell| Some(cell) != table.cells(at).next());

    let dates = || free().filter(|&at| table.kinds[at] == CellKind::Time && holds_dates(table, at));
    let compact_dates = numeric().filter(|&at| holds_dates(table, at) && is_ordered(table, at));
    let years = numeric().filter(|&at| {
        holds_years(table, at)
            || at == 0 && holds(table, at, Part::Year) && is_ordered(table, at) && varies(&at)
    });
    let months = free().filter(|&at| {
        named_part(table, at) == Some(Part::Month)
            && varies(&at)
            && finer_column(table, Part::Month, &[taken, &[at]].concat()).is_some()
    });
    let times_of_day = free().filter(|&at| holds_clocks(table, at));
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
    // Only the first column may turn the rows round on no better evidence than this.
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

/// A column that gives a year or a date only where it changes, beside one with a finer part of the time.
pub fn grouping_column(table: &Table) -> Option<usize> {
    (0..table.kinds.len()).find(|&at| {
        let is_followed = |part| finer_column(table, part, &[at]).is_some();
        table.kinds[at].is_value()
            && !table.sample[0].cell(at).is_empty()
            && table.sample.iter().any(|row| row.cell(at).is_empty())
            && (holds(table, at, Part::Year) && is_followed(Part::Year)
                || holds_dates(table, at) && is_followed(Part::Day))
            && !is_full(table, at)
    })
}

/// The row at the top that has a time for each column, if no column has one for each row.
pub fn times_across(table: &Table) -> Option<&Row> {
    const FEWEST: usize = 4;
    let has_times = |row: &&Row| {
        let cells = || table.numeric_columns().map(|at| row.cell(at));
        let year = |cell: &str| {
            Part::Year.parse(cell.trim_start_matches(char::is_alphabetic).split(' ').next()?)
        };
        let years: Vec<f64> = cells().filter_map(year).collect();
        let are_next = |two: &&[f64]| [1.0, 5.0, 10.0].contains(&(two[1] - two[0]).abs());
        let is_date = |cell: &&str| CellKind::of(cell, &table.spelling) == CellKind::Time;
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

fn is_full(table: &Table, column: usize) -> bool {
    let filled_rows = table.sample.iter().filter(|row| row.has_value(&table.spelling));
    2 * table.cells(column).count() > filled_rows.count()
}

/// A column with the next part after `finest`: one that is named so, or one next to the others.
pub fn finer_column(table: &Table, finest: Part, taken: &[usize]) -> Option<(Part, usize)> {
    let free = (0..table.kinds.len()).filter(|column| !taken.contains(column));
    let is_named = |part, at| match part {
        Part::TimeOfDay => holds_clocks(table, at) || is_named_time(table, at),
        _ => is_named(table, at, part),
    };
    let by_name = successors(finest).iter().find_map(|&part| {
        free.clone().find(|&at| is_named(part, at) && holds(table, at, part)).map(|at| (part, at))
    });
    let neighbour =
        taken.last().map(|last| last + 1).filter(|at| free.clone().any(|free| free == *at));
    // Small numbers under some other name are more likely shops or sensors than hours.
    let neighbour = neighbour.filter(|&at| {
        (table.name(at).is_none() || table.kinds[at] != CellKind::Number)
            && table.numeric_columns().any(|other| other > at)
    });
    by_name.or_else(|| neighbour.and_then(|at| Some((next_part(table, finest, at)?, at))))
}

/// The part after `finest` that a column's cells fit.
pub fn next_part(table: &Table, finest: Part, column: usize) -> Option<Part> {
    let fits = |&part: &Part| holds(table, column, part);
    // Months that never pass 4 in three years are quarters.
    let is_quarters =
        finest == Part::Year && table.cells(column).count() > 8 && fits(&Part::Quarter);
    let changes = || numbers(table, column).windows(2).all(|two| two[0] != two[1]);
    (is_quarters && changes())
        .then_some(Part::Quarter)
        .or_else(|| successors(finest).iter().copied().find(fits))
}

fn successors(part: Part) -> &'static [Part] {
    match part {
        Part::Year => &[Part::Month, Part::Quarter, Part::Week, Part::DayOfYear],
        Part::Month => &[Part::Day],
        Part::Day | Part::DayOfYear => &[Part::TimeOfDay, Part::Hour],
        Part::Hour => &[Part::Minute],
        Part::Minute => &[Part::Second],
        Part::Quarter | Part::Week | Part::Second | Part::TimeOfDay => &[],
    }
}

pub fn named_part(table: &Table, column: usize) -> Option<Part> {
    let mut parts = PART_NAMES.iter().map(|&(part, _)| part);
    parts.find(|&part| is_named(table, column, part) && holds(table, column, part))
}

pub fn holds_years(table: &Table, column: usize) -> bool {
    named_part(table, column) == Some(Part::Year)
}

/// Whether a column of numbers tells the time or counts rows, and so is no series to fit.
pub fn is_counter(table: &Table, column: usize) -> bool {
    named_part(table, column).is_some()
        || counts_evenly(table, column)
        || is_named_time(table, column) && is_ordered(table, column)
}

fn words(table: &Table, column: usize) -> Vec<String> {
    let name = table.name(column).unwrap_or_default().to_lowercase();
    name.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}

fn is_named(table: &Table, column: usize, part: Part) -> bool {
    let name = words(table, column).concat();
    PART_NAMES.iter().any(|(named, names)| *named == part && names.contains(&name.as_str()))
}

fn is_named_date(table: &Table, column: usize) -> bool {
    words(table, column).iter().any(|word| DATE_WORDS.contains(&word.as_str()))
}

fn is_named_time(table: &Table, column: usize) -> bool {
    is_named_date(table, column)
        || words(table, column).iter().any(|word| word == "timestamp")
        || [Part::Year, Part::Quarter, Part::Month, Part::Week]
            .iter()
            .any(|&part| is_named(table, column, part))
        || words(table, column).first().is_some_and(|word| TIME_WORDS.contains(&word.as_str()))
}

/// A spreadsheet's day numbers: known or named to be dates, or stepping by a usual fraction of a day.
pub fn holds_serials(table: &Table, column: usize) -> bool {
    let is_of_a_day = |jump: &f64| {
        [24.0, 48.0, 96.0, 144.0, 288.0, 1440.0]
            .iter()
            .any(|parts| (jump.abs() * parts - 1.0).abs() < 1e-3)
    };
    numbers(table, column).iter().all(|days| (1e4..8e4).contains(days))
        && (table.had_dates == Some(true)
            || is_named_date(table, column)
            || jumps(table, column).first().is_some_and(is_of_a_day))
}

/// Whether nearly all of a column's values pass a test. The others are for the reader to report.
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

pub fn holds(table: &Table, column: usize, part: Part) -> bool {
    mostly(table, column, |cell| part.parse(cell).is_some())
}

/// Times of day that cannot be taken for anything else, as `18.00` can.
pub fn holds_clocks(table: &Table, column: usize) -> bool {
    mostly(table, column, |cell| cell.contains(':') && Part::TimeOfDay.parse(cell).is_some())
}

/// Dates as text, or as numbers such as 20240131 and 202401.
pub fn holds_dates(table: &Table, column: usize) -> bool {
    let has_format = |pattern: &String| {
        let format = DateFormat::new(pattern);
        mostly(table, column, |cell| format.parse(cell).is_some())
    };
    match (table.kinds[column], &table.spelling.date_format) {
        (CellKind::Time, _) => !holds_clocks(table, column),
        (CellKind::Number, Some(pattern)) => has_format(pattern),
        (CellKind::Number, None) if table.habits.date_format.as_ref().is_some_and(has_format) => {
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

/// Rising or falling, but for a few rows.
fn is_ordered(table: &Table, column: usize) -> bool {
    let jumps = jumps(table, column);
    let count = |sign: f64| jumps.iter().filter(|&&jump| jump * sign > 0.0).count();
    20 * count(1.0).min(count(-1.0)) <= count(1.0) + count(-1.0)
}

/// Always one way, and nearly always by the same amount.
fn counts_evenly(table: &Table, column: usize) -> bool {
    let mut jumps = jumps(table, column);
    jumps.sort_by(f64::total_cmp);
    let Some(&usual) = jumps.get(jumps.len() / 2) else { return false };
    let is_usual = |jump: &&f64| (*jump / usual - 1.0).abs() < 1e-3;
    jumps.len() > 1
        && jumps.iter().all(|jump| jump * usual > 0.0)
        && 10 * jumps.iter().filter(is_usual).count() >= 8 * jumps.len()
}
