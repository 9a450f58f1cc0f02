//! The files of `tests/files`, each in the shape of one that a public body or a program writes.

use std::{fs, path::Path};

use super::*;

fn bytes(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)).unwrap()
}

fn open(name: &str, flags: &str) -> Result<(Recording, Schema)> {
    read(bytes(&format!("files/{name}")), flags)
}

/// Checks the number of rows, that none is absent or missing, and the time and target of the first
/// and last rows.
#[track_caller]
fn assert_holds(name: &str, flags: &str, rows: usize, ends: [(&str, f64); 2]) -> Recording {
    let (recording, _) = open(name, flags).unwrap_or_else(|error| panic!("{name}: {error:#}"));
    let (times, target) = (labels(&recording), &recording.target);
    assert_eq!(
        (times.len(), target.iter().filter(|y| !y.is_nan()).count()),
        (rows, rows),
        "{name}"
    );
    assert_eq!(target.len(), rows, "{name}");
    assert_eq!([0, rows - 1].map(|row| (times[row].as_str(), target[row])), ends, "{name}");
    recording
}

#[track_caller]
fn assert_notes(recording: &Recording, phrase: &str) {
    assert!(recording.notes.iter().any(|note| note.contains(phrase)), "{:?}", recording.notes);
}

/// The second column of a plain file.
fn values(name: &str) -> Vec<f64> {
    let text = String::from_utf8(bytes(name)).unwrap();
    text.lines()
        .skip(1)
        .map(|line| line.split(',').nth(1).unwrap().trim_end_matches('%').parse().unwrap())
        .collect()
}

#[test]
fn another_column_shows_the_decimal_mark() {
    let ends = [("2022-01-03", 52038.0), ("2022-02-25", 51275.0)];
    let recording = assert_holds("comma_file_dot_groups.csv", "--target Fecho", 40, ends);
    assert_notes(&recording, "read \"52.038\" as 52038");
}

#[test]
fn a_short_year_that_may_come_first_or_last_is_asked_for() {
    assert_refused(open("yy_mm_dd_daily.csv", ""), &["--date-format %y.%m.%d"]);
    let ends = [("2023-05-01", 15.03), ("2023-05-28", 16.17)];
    assert_holds("yy_mm_dd_daily.csv", "--date-format %y.%m.%d", 28, ends);
}

#[test]
fn times_with_no_year_keep_their_order() {
    let ends = [("2001-01-30T00:00:00", 15.0), ("2001-02-02T23:00:00", 12.3)];
    for flags in ["--time Month --time Day --time Hour", "--time Hour --time Day --time Month", ""]
    {
        assert_notes(&assert_holds("month_day_hour.csv", flags, 96, ends), "no year");
    }
    assert_refused(open("month_day_hour.csv", "--time Day --time Hour"), &["cannot be a part"]);
}

#[test]
fn a_percentage_is_the_same_in_text_and_in_a_workbook() {
    let expected = values("files/percent.csv");
    assert_eq!(open("percent.csv", "").unwrap().0.target, expected);
    assert_eq!(open("percent.xlsx", "").unwrap().0.target[..200], expected);
}

#[test]
fn typed_cells_ignore_how_text_is_spelt() {
    let ends = [("2024-10-30", 7.143), ("2024-11-08", 12.923)];
    assert_holds("typed_numbers.xlsx", "--decimal comma --date-format %d.%m.%Y", 10, ends);
}

#[test]
fn a_workbook_s_days_and_hours_are_its_own() {
    for (name, first, last) in [
        ("day_numbers_1904.xlsx", ("2024-04-18", 10.42), ("2024-11-03", 9.22)),
        ("hour_24.xlsx", ("2024-04-18T01:00:00", 10.91), ("2024-04-26T08:00:00", 9.48)),
        ("elapsed.xlsx", ("00:00:00", 10.13), ("199:00:00", 9.02)),
        ("before_1900.xlsx", ("1890-01-01", 10.41), ("1906-08-01", 9.42)),
    ] {
        assert_holds(name, "", 200, [first, last]);
    }
    let times = labels(&open("before_1900.xlsx", "").unwrap().0);
    assert!(times.iter().all(|time| time.ends_with("-01")), "{times:?}");

    let merged = open("merged_years.xlsx", "").unwrap().0;
    let times = labels(&merged);
    assert_eq!((merged.target.len(), &*times[13], &*times[199]), (200, "2001-02", "2016-08"));
}

#[test]
fn clock_changes_of_any_year_keep_every_row_in_order() {
    for (name, zone) in
        [("london_1995.csv", "Europe/London"), ("auckland_2024.csv", "Pacific/Auckland")]
    {
        for flags in [format!("--zone {zone}"), String::new()] {
            let recording = open(name, &flags).unwrap().0;
            assert_eq!(recording.target, values(&format!("files/{name}")));
            assert_notes(&recording, "1 clock change");
        }
    }
}

#[test]
fn later_clock_changes_come_only_from_a_zone() {
    let skips = |name: &str, flags: &str| {
        let grid = open(name, flags).unwrap().1.grid;
        let stamps: Vec<_> = (0..6000).map(|step| grid.stamp(grid.end + step).unwrap()).collect();
        let skips = stamps
            .windows(2)
            .filter(|two| two[1].wall - two[0].wall != 3.6e9 || two[1].offset != two[0].offset);
        skips.map(|two| grid.style.label(two[1])).collect::<Vec<_>>()
    };
    assert_eq!(skips("auckland_2024.csv", "--zone Pacific/Auckland"), ["2024-09-29T03:00:00"]);
    assert!(skips("auckland_2024.csv", "").is_empty());

    for flags in ["", "--zone Europe/Paris"] {
        assert!(skips("utc_one_hour_absent.csv", flags).is_empty());
        let recording = open("utc_one_hour_absent.csv", flags).unwrap().0;
        assert_eq!(recording.target.iter().filter(|y| y.is_nan()).count(), 1);
        assert!(recording.notes.is_empty());
    }
}

#[test]
fn times_and_numbers_in_less_usual_spellings() {
    assert_holds(
        "dotted_times.csv",
        "",
        72,
        [("2024-03-10T18:00:00", 12.4), ("2024-03-13T17:00:00", 9.2)],
    );
    assert_holds("year_and_day.txt", "", 60, [("2022-12-01", 15.03), ("2023-01-29", 17.32)]);
    let volume =
        assert_holds("k_suffix.csv", "", 40, [("2022-01-03", 901510.0), ("2022-02-11", 860410.0)]);
    assert_eq!(volume.target[3], 1020000.0);
}

#[test]
fn what_is_not_data_is_skipped() {
    let ends = [("2023-05-10T00:00:00", 15.03), ("2023-05-10T14:45:00", 17.32)];
    assert_notes(&assert_holds("logger_event_rows.csv", "", 60, ends), "14:52:31 (line 62)");

    assert_holds("format_row.tsv", "", 40, [("2022-01-03", 150.0), ("2022-02-11", 143.0)]);
    assert_eq!(open("format_row.tsv", "").unwrap().1.columns.target.title(), "flow");

    let ends = [("2019-01", 8.0), ("2022-12", 11.1)];
    let starred = assert_holds("starred_values.txt", "--target tmax", 48, ends);
    assert_notes(&starred, "footnote mark or a remark from 2 rows");
    let trailing = assert_holds("trailing_word.txt", "--target tmax", 48, ends);
    assert_notes(&trailing, "remark");
    assert_eq!(starred.target, trailing.target);

    let first =
        assert_holds("two_tables.csv", "--target a", 48, [("2019-01", 8.04), ("2022-12", 11.09)]);
    assert_notes(&first, "a second table on lines 51 to 56");
}

#[test]
fn cells_of_fixed_width_may_touch() {
    assert_holds("touching_stars.txt", "--target Jan", 30, [("1990", 45.0), ("2019", 53.0)]);
    let first = |flags| open("touching_stars.txt", flags).unwrap().0.target[0];
    assert!(first("--target Sum") == 75.0 && first("--target Win").is_nan());
}

#[test]
fn archives_and_old_workbooks_are_opened() {
    let (plain, _) = read(bytes("series/spike_none.csv"), "").unwrap();
    for name in ["plain.xls", "plain.csv.gz", "plain.zip"] {
        let (recording, _) = open(name, "").unwrap();
        assert_eq!((labels(&recording), recording.target), (labels(&plain), plain.target.clone()));
    }
}

#[test]
fn a_refusal_names_its_cause() {
    for (name, flags, cause) in [
        ("years_across.csv", "--target North", "run across the columns, on line 5"),
        ("years_across_many_rows.csv", "--target 10", "run across the columns, on line 1"),
        ("formulas_never_computed.xlsx", "", "50 formulas have no stored value"),
        ("plain.parquet", "", "is Parquet"),
        ("german_months.csv", "", "names must be English"),
        ("three_frequencies.csv", "", "years, quarters and months share column 1"),
        ("semi_monthly.csv", "", "the 1st and 15th of each month"),
    ] {
        assert_refused(open(name, flags), &[cause]);
    }
}

#[test]
fn a_later_file_is_framed_like_the_first_if_it_can_be() {
    let (first, schema) = open("numeric_names.csv", "--header 3 --target 102").unwrap();
    let later = |bytes: &[u8]| reading("").read_like(file(bytes).path(), &schema).unwrap().target;
    assert_eq!(later(&bytes("files/numeric_names.csv")), first.target);
    assert_eq!(later(b"t,101,102\n40,1,5\n41,1,102\n42,1,7\n"), [5.0, 102.0, 7.0]);
}
