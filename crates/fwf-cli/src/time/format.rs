//! Dates and times of day as people write them.

use std::sync::LazyLock;

use jiff::{
    civil::{Date, DateTime, ISOWeekDate, Time, Weekday},
    fmt::strtime::{self, BrokenDownTime},
};

use super::{DAY, HOUR, MINUTE, Stamp, TimeStyle, micros, tick};

/// The known date formats, in order of preference. Each `%b` is also tried as `%B`, and `%m` after
/// a `Q` is read as a quarter.
#[rustfmt::skip]
const PATTERNS: [&str; 42] = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%Y%m%d",
    "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y",
    "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%d.%m.%y",
    "%y.%m.%d",
    "%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d-%b-%y", "%d %b %y", "%Y-%b-%d",
    "%b %d, %Y", "%b %d %Y", "%b-%d-%Y",
    "%Y-%m", "%Y/%m", "%Y%m", "%YM%m", "%m/%Y", "%m-%Y", "%b %Y", "%b-%Y", "%b-%y", "%Y %b",
    "%Y-%b",
    "%Y Q%m", "%Y-Q%m", "Q%m %Y", "%G-W%V",
];

/// Two-digit years run from 1950 to this year.
const LAST_SHORT_YEAR: i16 = 2049;

pub static FORMATS: LazyLock<Vec<DateFormat>> = LazyLock::new(|| {
    let long_names = PATTERNS.iter().filter(|pattern| pattern.contains("%b"));
    let long_names = long_names.map(|pattern| DateFormat::new(&pattern.replace("%b", "%B")));
    PATTERNS.map(DateFormat::new).into_iter().chain(long_names).collect()
});

/// Whether a cell is a date or a time of day, in a usual format or the user's.
pub fn is_time(cell: &str, pattern: Option<&str>) -> bool {
    const LONGEST: usize = 60;
    cell.len() <= LONGEST
        && (pattern.is_some_and(|pattern| DateFormat::new(pattern).parse(cell).is_some())
            || cell.contains(':') && time_of_day(cell).is_some()
            || FORMATS.iter().any(|format| format.parse(cell).is_some()))
}

/// One way to write a date. A time of day and an offset may follow the date.
#[derive(Clone, Debug)]
pub struct DateFormat {
    pub pattern: String,
    pub style: TimeStyle,
    has_short_year: bool,
    has_short_month: bool,
    /// Whether the date is all digits, so that a time of day may follow it with no separator.
    is_compact: bool,
    /// The character that must follow the date's leading digits, if the pattern fixes one.
    first_mark: Option<char>,
    has_month_name: bool,
}

impl DateFormat {
    pub fn new(pattern: &str) -> Self {
        let has = |fields: &[&str]| fields.iter().any(|field| pattern.contains(field));
        let style = match has(&["%d", "%-d", "%e", "%j", "%V", "%F", "%D"]) {
            true => TimeStyle::Date,
            false if has(&["Q%m"]) => TimeStyle::Quarter,
            false => TimeStyle::Month,
        };
        let (has_short_year, is_compact) = (has(&["%y", "%D"]), pattern == "%Y%m%d");
        let after_number =
            ["%Y", "%y", "%d", "%m", "%G"].iter().find_map(|f| pattern.strip_prefix(f));
        Self {
            first_mark: after_number
                .and_then(|rest| rest.chars().next())
                .filter(|c| "-/.".contains(*c)),
            has_month_name: has(&["%b", "%B"]),
            pattern: pattern.into(),
            style,
            has_short_year,
            has_short_month: has(&["%b"]),
            is_compact,
        }
    }

    pub fn parse(&self, cell: &str) -> Option<Stamp> {
        // jiff reads ISO 8601 several times as fast as it follows a pattern.
        if self.pattern == PATTERNS[0]
            && matches!(cell.as_bytes(), [_, _, _, _, b'-', .., b':', _, _, b':', _, _])
            && cell.len() == "2024-01-31T14:30:00".len()
            && let Ok(time) = cell.parse::<DateTime>()
        {
            return Some(Stamp::local(tick(time)));
        }
        let cell = if self.pattern.starts_with("%a") { cell } else { without_weekday(cell) };
        let cell = interval_start(cell);
        // These cheap checks come first because a failed parse allocates its error, and most cells
        // are tried with every format.
        let mark = || cell.chars().find(|c| !c.is_ascii_digit() && *c != ' ');
        if self.first_mark.is_some_and(|first| mark() != Some(first))
            || self.has_month_name && !cell.contains(char::is_alphabetic)
        {
            return None;
        }
        if self.has_short_month && cell.contains("Sept") {
            return self.parse(&cell.replace("Sept", "Sep"));
        }
        let (fields, length) = BrokenDownTime::parse_prefix(&self.pattern, cell).ok()?;
        let (date, rest) = (self.date(&fields)?, cell.get(length..)?);
        let is_digits =
            |count| length == count && cell.bytes().take(count).all(|c| c.is_ascii_digit());
        if self.is_compact && !is_digits(8) || self.pattern == "%Y%m" && !is_digits(6) {
            return None;
        }
        if rest.is_empty() {
            let time = if fields.hour().is_some() { fields.to_time().ok()? } else { Time::MIN };
            let offset = fields.offset().map(|offset| (offset.seconds() / 60) as i16);
            return Some(Stamp { wall: tick(date.to_datetime(time)), offset });
        }
        let clock = rest.trim_start_matches(['T', 't', ' ', ',', '_']);
        let is_apart = clock.len() < rest.len() || self.is_compact;
        let clock = time_of_day(clock)
            .filter(|clock| is_apart && self.style == TimeStyle::Date && clock.wall <= DAY)?;
        Some(Stamp { wall: tick(date.into()) + clock.wall, ..clock })
    }

    fn date(&self, fields: &BrokenDownTime) -> Option<Date> {
        if let Some((year, week)) = fields.iso_week_year().zip(fields.iso_week()) {
            let day = fields.weekday().unwrap_or(Weekday::Monday);
            return Some(ISOWeekDate::new(year, week, day).ok()?.date());
        }
        // `%Y` would accept the 24 of 01/02/24 as a year, so years before 1000 are rejected.
        let mut year = fields.year().filter(|&year| year >= 1000)?;
        if self.has_short_year && year > LAST_SHORT_YEAR {
            year -= 100;
        }
        let month = fields.month().unwrap_or(1);
        match self.style {
            TimeStyle::Quarter => Date::new(year, 3 * month - 2, 1),
            _ if fields.day_of_year().is_some() => fields.to_date(),
            _ => Date::new(year, month, fields.day().unwrap_or(1)),
        }
        .ok()
    }
}

/// The start of an interval such as `01.01.2024 00:00 - 01.01.2024 01:00`. Any other cell is
/// returned whole.
fn interval_start(cell: &str) -> &str {
    let halves = cell.split_at_checked(cell.len().saturating_sub(3) / 2);
    halves.filter(|(_, rest)| rest.starts_with(" - ")).map_or(cell, |(start, _)| start)
}

/// Drops the weekday from a date such as `Mon, 1 Jan 2024`.
fn without_weekday(cell: &str) -> &str {
    let is_weekday =
        |word: &str| ["%a", "%A"].iter().any(|name| strtime::parse(name, word).is_ok());
    let words = cell.starts_with(char::is_alphabetic).then(|| cell.split_once([',', ' ']));
    match words.flatten() {
        Some((word, rest)) if is_weekday(word) => rest.trim_start(),
        _ => cell,
    }
}

/// Parses a time of day or a duration as the time since midnight. It accepts forms such as `14:30`,
/// `2:30:00 PM`, `143000Z`, `14.30`, `14:30:00.5+01:00` and `36:00:00`.
pub fn time_of_day(text: &str) -> Option<Stamp> {
    let (clock, offset) = split_offset(text)?;
    if matches!(clock, "24:00" | "24" | "2400") {
        return Some(Stamp { wall: DAY, offset });
    }
    if let Some((hours, rest)) = clock.split_once(':')
        && let Ok(hours @ 24..) = hours.parse::<u32>()
    {
        let rest = Time::strptime("%H:%M:%S%.f", format!("0:{rest}")).ok()?;
        return Some(Stamp {
            wall: f64::from(hours) * HOUR + micros(rest.duration_since(Time::MIN)),
            offset,
        });
    }
    if !clock.contains(':') && clock.rfind('.').is_some_and(|at| at + 3 == clock.len()) {
        return Some(Stamp { offset, ..time_of_day(&clock.replace('.', ":"))? });
    }
    let colons = clock.bytes().filter(|&byte| byte == b':').count();
    let pattern = match (colons, clock.ends_with(['M', 'm']), clock.len()) {
        (2, false, _) => "%H:%M:%S%.f",
        (1, false, _) => "%H:%M",
        (2, true, _) => "%I:%M:%S%.f %p",
        (1, true, _) => "%I:%M %p",
        (0, true, _) => "%I %p",
        (0, false, 2) => "%H",
        (0, false, 4) => "%H%M",
        (0, false, 6) => "%H%M%S",
        _ => return None,
    };
    let time = Time::strptime(pattern, clock).ok()?;
    Some(Stamp { wall: micros(time.duration_since(Time::MIN)), offset })
}

/// Splits a time into its clock reading and its UTC offset in minutes. A zone name such as `CET`
/// gives no offset, and says only that the time is local.
fn split_offset(text: &str) -> Option<(&str, Option<i16>)> {
    fn bare(clock: &str) -> &str {
        clock.trim_end_matches("UTC").trim_end_matches("GMT").trim_end()
    }
    if let Some(at) = text.find(['+', '-']) {
        let (clock, offset) = text.split_at(at);
        let pattern = if offset.len() == 5 { "%z" } else { "%:::z" };
        let seconds = strtime::parse(pattern, offset).ok()?.offset()?.seconds();
        return Some((bare(clock), Some((f64::from(seconds) * 1e6 / MINUTE) as i16)));
    }
    if let Some(clock) = text.strip_suffix(['Z', 'z']).or_else(|| text.strip_suffix("UTC")) {
        return Some((clock.trim_end(), Some(0)));
    }
    let is_zone = |name: &str| name.ends_with('T') && name.bytes().all(|c| c.is_ascii_uppercase());
    Some((
        text.rsplit_once(' ').filter(|(_, name)| is_zone(name)).map_or(text, |(clock, _)| clock),
        None,
    ))
}
