//! `fwf forecast`.

use jiff::{ToSpan, civil::date};

use crate::support::*;

#[test]
fn future_inputs_are_joined_on_time() {
    let (folder, days) = fitted(dated);
    let printed = folder.run("forecast m --horizon 5 --future new.csv");
    assert!(printed.out.starts_with("time,prediction,lower,upper\n2020-10-27,"));
    assert_close(&printed.numbers("prediction"), days[300..305].iter().map(|day| day.y), 0.03);

    let inputs: String =
        days[290..310].iter().rev().map(|day| format!("{};{}\n", day.u, day.date)).collect();
    folder.write("inputs.csv", &format!("u;date\n{inputs}"));
    assert_eq!(folder.run("forecast m --horizon 5 --future inputs.csv").out, printed.out);
    assert_eq!(folder.run("forecast m old.csv --horizon 5 --future all.csv").out, printed.out);
}

#[test]
fn a_file_moves_the_origin() {
    for write in [dated, undated] {
        let (folder, days) = fitted(write);
        folder.write("recent.csv", &write(&days[340..350]));
        folder.write("next.csv", &write(&days[350..]));
        let printed = folder.run("forecast m recent.csv --horizon 3 --future next.csv");
        assert_close(&printed.numbers("prediction"), days[350..353].iter().map(|day| day.y), 0.03);
    }
}

#[test]
fn the_future_must_cover_the_horizon() {
    let (folder, mut days) = fitted(dated);
    folder
        .refuses("forecast m --horizon 2", &["\"u\"", "--future", "from 2020-10-27 to 2020-10-28"]);
    folder.refuses("forecast m --horizon 101 --future new.csv", &["no value for 2021-02-04"]);
    folder.refuses("forecast m --horizon 0 --future new.csv", &["--horizon"]);
    days.remove(303);
    folder.write("holed.csv", &dated(&days));
    folder.refuses("forecast m --horizon 5 --future holed.csv", &["no value for 2020-10-30"]);
    folder.write("undated.csv", &undated(&days));
    folder.refuses("forecast m --horizon 5 --future undated.csv", &["has none"]);
}

#[test]
fn extrapolation_is_pointed_out() {
    let (folder, mut days) = fitted(dated);
    assert_eq!(folder.run("forecast m --horizon 1 --future new.csv").err, "");
    assert_says(
        &folder.run("forecast m --horizon 100 --future new.csv").err,
        &["calibrated up to", "100"],
    );
    days[300].u = 7.0;
    folder.write("wild.csv", &dated(&days));
    let notes = folder.run("forecast m --horizon 1 --future wild.csv").err;
    assert_says(&notes, &["\"u\" is outside the fitted range", "1 row"]);
}

#[test]
fn times_continue_the_step() {
    let weekdays =
        date(2024, 1, 1).series(1.day()).filter(|day| day.weekday().to_monday_one_offset() < 6);
    let month_ends = date(2015, 11, 1).series(1.month()).map(|day| day.last_of_month());
    let cases: [(Vec<_>, _); 2] = [
        (weekdays.take(99).collect(), ["2024-05-17", "2024-05-20"]),
        (month_ends.take(99).collect(), ["2024-02-29", "2024-03-31"]),
    ];
    for (dates, expected) in cases {
        let rows: String =
            dates.iter().zip(noise(3)).map(|(date, y)| format!("{date},{y}\n")).collect();
        let folder = Folder::with(&[("a.csv", &rows)]);
        folder.run(&format!("fit a.csv -o m {LINEAR}"));
        assert_eq!(folder.run("forecast m --horizon 2").cells("time"), expected);
    }
}

#[test]
fn a_series_that_ends_in_a_gap_still_forecasts() {
    let (folder, mut days) = fitted(dated);
    days[298..300].iter_mut().for_each(|day| day.y = f64::NAN);
    folder.write("gap.csv", &dated(&days[..300]));
    let printed = folder.run("forecast m gap.csv --horizon 1 --future new.csv");
    assert_close(&printed.numbers("prediction"), [days[300].y], 0.03);
    assert_says(&printed.err, &["ends in 2 missing targets"]);
}

/// The model was saved by version 0.1.1, and holds a guessed rule for clock changes: Australia's.
#[test]
fn a_saved_rule_for_clock_changes_holds_until_a_zone_is_named() {
    let folder = Folder::copying(&["models/auckland.fwf"]);
    for (flags, skipped) in [("", "2024-10-06T02"), ("--zone Pacific/Auckland", "2024-09-29T02")] {
        let printed = folder.run(&format!("forecast auckland.fwf --horizon 5000 {flags}")).out;
        for hour in ["2024-10-06T02", "2024-09-29T02"] {
            assert_eq!(printed.contains(hour), hour != skipped, "{hour} with {flags:?}");
        }
    }
    folder.refuses("forecast auckland.fwf --horizon 1 --zone Mars/Olympus", &["no such name"]);
}
