//! Spellings of times, steps, gaps and clock changes.

use jiff::{
    ToSpan,
    civil::{Date, DateTime, date},
};

use super::*;

/// A file with these times, which are separated by `|`. Its values are the squares of the row
/// numbers, so that they are not taken for an index.
fn series(header: &str, times: &str) -> String {
    let rows =
        times.split('|').zip(1..).map(|(time, at): (_, u32)| format!("{time};{}\n", at * at));
    format!("{header};y\n{}", rows.collect::<String>())
}

/// Checks the step, the absent times, and the labels of the last row and the two after it.
#[track_caller]
fn assert_continues(text: &str, step: &str, absent: usize, expected: &str) {
    let (recording, schema) = read(text, "").unwrap_or_else(|error| panic!("{error:#}\n{text}"));
    let stored: Schema = serde_json::from_str(&serde_json::to_string(&schema).unwrap()).unwrap();
    let (grid, timeline) = (stored.grid, &recording.timeline);
    let labels = [
        timeline.label(timeline.rows() - 1),
        grid.label(grid.end + 1).unwrap(),
        grid.label(grid.end + 2).unwrap(),
    ];
    let found = (grid.step.to_string(), timeline.len() - timeline.rows(), labels.join(" "));
    assert_eq!(found, (step.into(), absent, expected.into()), "\n{text}");
}

#[test]
fn spellings_of_dates() {
    for pattern in [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%-m/%-d/%Y",
        "%-m/%-d/%y",
        "%d-%b-%y",
        "%-d %B %Y",
        "%b %-d, %Y",
        "%A, %B %-d, %Y",
        "%Y-%m-%d 00:00:00",
    ] {
        let days =
            date(2024, 1, 30).series(1.day()).take(5).map(|day| day.strftime(pattern).to_string());
        let text = series("when", &days.collect::<Vec<_>>().join("|"));
        assert_continues(&text, "1 day", 0, "2024-02-03 2024-02-04 2024-02-05");
    }
    let serials = series("Date", "45321|45322|45323|45324|45325");
    assert_continues(&serials, "1 day", 0, "2024-02-03 2024-02-04 2024-02-05");
}

#[test]
fn spellings_of_times() {
    let local = "2024-01-31T13:00:00 2024-01-31T13:30:00 2024-01-31T14:00:00";
    let utc = "2024-01-31T13:00:00Z 2024-01-31T13:30:00Z 2024-01-31T14:00:00Z";
    let india = utc.replace('Z', "+05:30");
    for (pattern, expected) in [
        ("%Y-%m-%dT%H:%M:%S", local),
        ("%d.%m.%Y %H:%M", local),
        ("%-m/%-d/%Y %-I:%M %p", local),
        ("%Y-%m-%d %H:%M:%S.000 CET", local),
        ("%Y%m%d%H%M", local),
        ("%d.%m.%Y %H:%M - %d.%m.%Y 23:59", local),
        ("%Y-%m-%dT%H:%MZ", utc),
        ("%Y-%m-%d %H:%M:%S+00", utc),
        ("%Y-%m-%d %H:%M:%S UTC", utc),
        ("%Y-%m-%d %H:%M:%S+05:30", &india),
        ("%Y-%m-%d %H:%M:%S +0530", &india),
    ] {
        let times = date(2024, 1, 31).at(11, 30, 0, 0).series(30.minutes()).take(4);
        let times: Vec<String> = times.map(|time| time.strftime(pattern).to_string()).collect();
        assert_continues(&series("when", &times.join("|")), "30 minutes", 0, expected);
    }
    assert_continues(&series("ts", "1706702400|1706704200|1706706000"), "30 minutes", 0, utc);
    assert_continues(
        &series("ts", "1706702400000|1706704200000|1706706000000"),
        "30 minutes",
        0,
        utc,
    );
    assert_continues(
        &series("time", "45322.5|45322.5208333|45322.5416667"),
        "30 minutes",
        0,
        local,
    );
    assert_continues(
        &series("at", "23:59:58|23:59:59|00:00:00"),
        "1 second",
        0,
        "00:00:00 00:00:01 00:00:02",
    );
}

#[test]
fn steps_continue() {
    for (times, step, absent, expected) in [
        (
            "2024-01-04|2024-01-05|2024-01-08|2024-01-10|2024-01-11",
            "1 weekday",
            1,
            "2024-01-11 2024-01-12 2024-01-15",
        ),
        ("2024-01-06|2024-01-13|2024-01-27", "1 week", 1, "2024-01-27 2024-02-03 2024-02-10"),
        ("2024-01-01|2024-01-29|2024-02-26", "4 weeks", 0, "2024-02-26 2024-03-25 2024-04-22"),
        ("2023-10-15|2023-11-15|2024-01-15", "1 month", 1, "2024-01-15 2024-02-15 2024-03-15"),
        ("2023-12-31|2024-01-31|2024-02-29", "1 month", 0, "2024-02-29 2024-03-31 2024-04-30"),
        (
            "2024-02-29|2024-03-29|2024-04-30|2024-05-31",
            "1 month",
            0,
            "2024-05-31 2024-06-28 2024-07-31",
        ),
        ("2023-03-31|2023-06-30|2023-09-30", "3 months", 0, "2023-09-30 2023-12-31 2024-03-31"),
        ("2021-01-01|2022-01-01|2023-01-01", "1 year", 0, "2023-01-01 2024-01-01 2025-01-01"),
        ("2023-10|2023-11|2023-12", "1 month", 0, "2023-12 2024-01 2024-02"),
        ("202310|202311|202312", "1 month", 0, "2023-12 2024-01 2024-02"),
        ("Oct-68|Nov-68|Dec-68|Jan-69", "1 month", 0, "1969-01 1969-02 1969-03"),
        ("Aug 2023|Sept 2023|Oct 2023", "1 month", 0, "2023-10 2023-11 2023-12"),
        ("2023Q2|2023Q3|2023Q4", "3 months", 0, "2023-Q4 2024-Q1 2024-Q2"),
        ("1700|1701|1703", "1", 1, "1703 1704 1705"),
        ("0.1|0.2|0.3|0.4", "0.1", 0, "0.4 0.5 0.6"),
        (
            "1958.042|1958.125|1958.208|1958.292|1958.375",
            "0.0833333",
            0,
            "1958.375 1958.45833 1958.54167",
        ),
        (
            "2024-01-01 10:00:00|2024-01-01 10:05:02|2024-01-01 10:09:59|2024-01-01 10:15:00",
            "5 minutes",
            0,
            "2024-01-01T10:15:00 2024-01-01T10:20:00 2024-01-01T10:25:00",
        ),
    ] {
        assert_continues(&series("time", times), step, absent, expected);
    }
}

#[test]
fn split_columns_are_combined() {
    let months = "2024-01 2024-02 2024-03";
    assert_continues(&series("Yr;Mn", "2023;11|2023;12|2024;1"), "1 month", 0, months);
    assert_continues(&series("month;year", "Nov;2023|Dec;2023|Jan;2024"), "1 month", 0, months);
    assert_continues("2023 11 5\n2023 12 1\n2024 1 7\n", "1 month", 0, months);
    let hours = "2024-02-01T00:00:00 2024-02-01T01:00:00 2024-02-01T02:00:00";
    for (header, times) in [
        ("date;hour", "2024-01-31;22|2024-01-31;23|2024-02-01;0"),
        ("date;hour", "2024-01-31;22|2024-01-31;23|2024-01-31;24"),
        ("date;time", "31.01.2024;22:00|31.01.2024;23:00|01.02.2024;00:00"),
        ("year;month;day;hour", "2024;1;31;22|2024;1;31;23|2024;2;1;0"),
    ] {
        assert_continues(&series(header, times), "1 hour", 0, hours);
    }
}

#[test]
fn several_series_in_one_file_are_not_hours() {
    let text = series("date;shop", "2024-01-01;1|2024-01-01;2|2024-01-02;1|2024-01-02;2");
    assert_refused(read(text, "--target y"), &["2024-01-01 is repeated", "lines 2 and 3"]);
}

#[test]
fn day_and_month_are_told_apart_or_asked_for() {
    let text = series("date", "01/02/2024|01/03/2024|01/04/2024");
    assert_refused(
        read(&text, ""),
        &["ambiguous", "--date-format %d/%m/%Y", "--date-format %m/%d/%Y"],
    );
    assert_eq!(labels(&read(&text, "--date-format %d/%m/%Y").unwrap().0)[2], "2024-04-01");
    let monthly = series("date", "01/10/2023|01/11/2023|01/12/2023|01/01/2024");
    assert_continues(&monthly, "1 month", 0, "2024-01-01 2024-02-01 2024-03-01");

    let later = read_after(&monthly, &series("date", "01/02/2024")).unwrap();
    assert_eq!(labels(&later), ["2024-02-01"]);
}

#[test]
fn an_unknown_format_is_asked_for() {
    let text = series("date", "2024_003|2024_002|2024_001");
    assert_refused(read(&text, ""), &["\"2024_003\"", "--date-format", "--no-time"]);
    let (_, schema) = assert_reads(&text, "--date-format %Y_%j", &[9.0, 4.0, 1.0]);
    assert_eq!(reading("").read_like(file(&text).path(), &schema).unwrap().target, [9.0, 4.0, 1.0]);
    assert_refused(
        read(series("Mois", "mars 2024|févr. 2024|janv. 2024") + "Fin", ""),
        &["--date-format"],
    );
    assert_refused(read(&text["date;y\n".len()..], ""), &["--date-format"]);
    assert_reads(&text, "--no-time", &[1.0, 4.0, 9.0]);
}

#[test]
fn rows_are_put_in_order_and_gaps_are_missing() {
    assert_reads(series("date", "2024-01-07|2024-01-06|2024-01-04"), "", &[9.0, NAN, 4.0, 1.0]);
    assert_reads(
        series("date", "2024-01-05|2024-01-07|2024-01-06|2024-01-08"),
        "",
        &[1.0, 9.0, 4.0, 16.0],
    );
}

#[test]
fn daylight_saving_keeps_every_row_in_order() {
    let on = |day: &str, hours: &str| {
        series(
            "time",
            &hours.split(' ').map(|hour| format!("{day}T{hour}")).collect::<Vec<_>>().join("|"),
        )
    };
    for (day, hours) in [
        ("2024-10-27", "01:00 02:00 02:00 03:00 04:00"),
        ("2024-10-27", "02:00 02:30 02:00 02:30 03:00"),
        ("2024-03-31", "00:00 01:00 03:00 04:00 05:00"),
        ("2024-11-03", "00:00 01:00 01:00 02:00 03:00"),
        ("2024-04-07", "01:00 02:00 02:00 03:00 04:00"),
        ("2024-10-27", "01:00+02:00 02:00+02:00 02:00+01:00 03:00+01:00 04:00+01:00"),
    ] {
        assert_reads(on(day, hours), "", &[1.0, 4.0, 9.0, 16.0, 25.0]);
    }
    assert_reads(
        on("2024-10-27", "03:00 02:30 02:00 02:30 02:00 01:30"),
        "",
        &[36.0, 25.0, 16.0, 9.0, 4.0, 1.0],
    );
    assert_refused(
        read(on("2024-10-20", "01:00 02:00 02:00 03:00"), ""),
        &["repeated", "lines 3 and 4"],
    );
    assert_refused(read(on("2024-10-27", "01:00 02:00 02:00 02:00 03:00"), ""), &["repeated"]);
    assert_reads(on("2024-03-24", "00:00 01:00 03:00 04:00"), "", &[1.0, 4.0, NAN, 9.0, 16.0]);
}

/// `count` wall times, `minutes` apart on a zone's clock, starting at midnight on `day`.
fn local_times(zone: &str, day: Date, minutes: i64, count: usize) -> Vec<DateTime> {
    let first = day.in_tz(zone).unwrap();
    (0..count as i64).map(|step| (&first + (step * minutes).minutes()).datetime()).collect()
}

fn series_at(times: &[DateTime]) -> String {
    series("time", &times.iter().map(DateTime::to_string).collect::<Vec<_>>().join("|"))
}

/// The rows are split into two files at each step around a clock change, so that the change falls
/// in the first file, or in the second file and the forecast.
#[test]
fn a_zone_is_followed_through_forecasts_and_later_files() {
    for (zone, day, minutes) in [
        ("Europe/Berlin", date(2024, 10, 26), 60),
        ("Europe/Berlin", date(2024, 10, 26), 15),
        ("Europe/London", date(1995, 3, 25), 30),
        ("America/New_York", date(2005, 10, 29), 60),
        ("America/Sao_Paulo", date(2018, 2, 16), 60),
        ("Australia/Lord_Howe", date(2024, 4, 6), 10),
    ] {
        // The second pass marks each step with its end, as power markets do.
        for lead in [0, minutes] {
            let all = local_times(zone, day, minutes, 72 * 60 / minutes as usize);
            let all: Vec<DateTime> = all.into_iter().map(|time| time + lead.minutes()).collect();
            let change =
                (1..all.len()).find(|&at| all[at - 1] + minutes.minutes() != all[at]).unwrap();
            // Only a file that holds a change can show how its steps are marked.
            for split in if lead == 0 { change - 5 } else { change + 1 }..change + 6 {
                let (first, schema) =
                    read(series_at(&all[..split]), &format!("--zone {zone}")).unwrap();
                let case = format!("{zone}, split at {}, lead {lead}", all[split]);
                let grid = &schema.grid;
                let forecast = (1..20).map(|step| grid.stamp(grid.end + step).unwrap().civil());
                assert_eq!(forecast.collect::<Vec<_>>(), all[split..split + 19], "{case}");
                assert_eq!(first.target.len(), split, "{case}");

                let later =
                    reading("").read_like(file(series_at(&all[split..])).path(), &schema).unwrap();
                assert_eq!(
                    (later.timeline.start(), later.target.len()),
                    (split as i64, all.len() - split),
                    "{case}"
                );
            }
        }
    }
}

#[test]
fn a_time_that_a_zone_skipped_is_refused() {
    let absolute: Vec<_> = date(2024, 3, 30).at(0, 0, 0, 0).series(1.hour()).take(72).collect();
    assert_refused(
        read(series_at(&absolute), "--zone Europe/Berlin"),
        &["2024-03-31T02:00:00 (line 28)", "--zone"],
    );
}

#[test]
fn dates_with_no_year_turn_at_new_year_and_keep_a_leap_day() {
    assert_continues(
        &series("month;day", "12;30|12;31|1;1|1;2"),
        "1 day",
        0,
        "2002-01-02 2002-01-03 2002-01-04",
    );
    assert_continues(
        &series("month;day", "2;27|2;28|2;29|3;1"),
        "1 day",
        0,
        "2004-03-01 2004-03-02 2004-03-03",
    );
}

#[test]
fn a_year_or_a_date_may_stand_only_where_it_changes() {
    assert_continues(
        &series("year;quarter", "2023;2|;3|;4|2024;1|;2"),
        "3 months",
        0,
        "2024-Q2 2024-Q3 2024-Q4",
    );
    let hours = series("date;time", "2024-01-06;22:00|;23:00|2024-01-07;00:00|;01:00|;02:00");
    assert_continues(
        &hours,
        "1 hour",
        0,
        "2024-01-07T02:00:00 2024-01-07T03:00:00 2024-01-07T04:00:00",
    );
}

#[test]
fn durations_run_past_a_day() {
    assert_continues(
        &series("t", "12:00:00|18:00:00|24:00:00|30:00:00"),
        "6 hours",
        0,
        "30:00:00 36:00:00 42:00:00",
    );
}

#[test]
fn only_rows_between_the_steps_are_taken_for_events() {
    let rows = "10:00:00,1|10:00:40,|10:15:00,5|10:30:00,|10:44:00,|10:45:00,2|11:00:00,7|11:15:00,3|11:30:00,8|11:45:00,";
    let (recording, _) = assert_reads(
        format!("t,y\n{}\n", rows.replace('|', "\n")),
        "",
        &[1.0, 5.0, NAN, 2.0, 7.0, 3.0, 8.0, NAN],
    );
    assert_eq!(recording.timeline.rows(), 8);
    assert_reads("t,y\n1,4\n2,\n3,9\n4,\n5,2\n", "", &[4.0, NAN, 9.0, NAN, 2.0]);
}

#[test]
fn times_off_the_grid_are_refused() {
    let with = |last: &str| {
        read(series("date", &format!("2024-01-05|2024-01-06|2024-01-07|2024-01-08|{last}")), "")
    };
    assert_refused(with("2024-01-08"), &["2024-01-08 is repeated", "lines 5 and 6"]);
    assert_refused(with("2024-01-09 12:00"), &["not evenly spaced", "line 6", "--no-time"]);
    assert_refused(
        read(series("date", "2023-02-01|2023-02-15|2023-03-01|2023-03-15|2023-04-01"), ""),
        &["not evenly spaced"],
    );
    assert_refused(with("9024-01-09"), &["widest gap", "9024-01-09 (line 6)"]);
    assert_refused(with("2024-01-09 00:00Z"), &["line 6", "UTC offset"]);
}

#[test]
fn a_later_file_must_have_the_same_step() {
    let daily = series("date", "2024-01-05|2024-01-06|2024-01-07");
    let after = |times: &str| read_after(&daily, &series("date", times));
    assert_refused(after("2024-02-01|2024-02-08|2024-02-15"), &["is 1 week", "must be 1 day"]);
    assert_refused(after("2024-02-01 00:00|2024-02-01 01:00"), &["is 1 hour", "must be 1 day"]);
    assert_refused(read_after(&daily, "y\n1\n5\n2\n"), &["has none", "--time"]);
    assert_eq!(after("2024-01-10").unwrap().timeline.start(), 5);
    assert_eq!(after("2024-01-01|2024-01-02").unwrap().timeline.start(), -4);
}

#[test]
fn numbers_are_dates_only_if_named_so_or_if_the_first_file_had_dates() {
    let rows =
        |name: &str, first: u32| format!("{name},y\n{first},5\n{},7\n{},4\n", first + 1, first + 2);
    assert_eq!(labels(&read(rows("timestamp", 36000), "").unwrap().0)[0], "36000");
    assert_eq!(labels(&read_after(&rows("date", 9997), &rows("date", 10000)).unwrap())[0], "10000");
    let dated = "timestamp,y\n1998-07-22,1\n1998-07-23,3\n";
    assert_eq!(labels(&read_after(dated, &rows("timestamp", 36000)).unwrap())[0], "1998-07-24");
}

#[test]
fn a_year_may_have_its_month_after_a_point() {
    assert_continues(
        &series("date", "1871.1|1871.11|1871.12|1872.01"),
        "1 month",
        0,
        "1872-01 1872-02 1872-03",
    );
    assert_continues(&series("t", "1871.01|1871.02|1871.03"), "0.01", 0, "1871.03 1871.04 1871.05");
}

#[test]
fn a_later_file_may_start_just_before_clocks_go_back() {
    let all = local_times("Europe/Berlin", date(2024, 10, 27), 15, 24);
    for split in 9..12 {
        let later = read_after(&series_at(&all[..split]), &series_at(&all[split..])).unwrap();
        assert_eq!(later.timeline.start(), split as i64);
    }
}

#[test]
fn an_empty_row_at_a_time_that_never_came_is_skipped() {
    let text =
        "time,y\n2024-03-31 00:00,1\n2024-03-31 01:00,5\n2024-03-31 02:00,\n2024-03-31 03:00,2\n";
    assert_reads(text, "--zone Europe/Berlin", &[1.0, 5.0, 2.0]);
}

/// The first rows have only 1 January and 1 February, which could be two days in a row.
#[test]
fn the_order_of_day_and_month_comes_from_the_whole_file() {
    let months =
        date(2023, 1, 1).series(1.month()).take(14).map(|day| day.strftime("%m/%d/%Y").to_string());
    let rows = months
        .flat_map(|month| (0..1200).map(move |shop| format!("s{shop},{month},{}\n", shop % 7)));
    let text = format!("shop,date,y\n{}", rows.collect::<String>());
    let mut contents = reading("--by shop").read(file(text).path(), None, true).unwrap();
    assert_eq!(labels(&contents.only(None).unwrap())[..2], ["2023-01-01", "2023-02-01"]);
}
