//! Many series in one file, through every command.

use std::ops::Range;

use jiff::{ToSpan, civil::date};

use crate::support::*;

/// Rows of `region,shop,date,y` for these days of 2024. Each `y` is within 1 of `level`.
fn rows(key: &str, days: Range<i64>, level: f64) -> String {
    let row = |(day, error): (i64, f64)| {
        format!("{key},{},{}\n", date(2024, 1, 1) + day.days(), level + error)
    };
    days.clone().zip(noise(level as u64).skip(days.start as usize)).map(row).collect()
}

fn file(parts: &[String]) -> String {
    format!("region,shop,date,y\n{}", parts.concat())
}

/// A folder where `m` is fitted on three shops, whose files end on different days.
fn shops() -> Folder {
    let old = file(&[
        rows("west,9", 0..40, 10.0),
        rows("west,10", 20..45, 200.0),
        rows("east,9", 5..12, 3000.0),
    ]);
    let folder = Folder::with(&[("old.csv", &old)]);
    assert_says(
        &folder.run("fit old.csv --by region --by shop -o m").out,
        &["3 series of 7 to 40 rows"],
    );
    folder
}

#[test]
fn each_series_is_forecast_from_its_own_end_in_the_order_of_the_file() {
    let forecast = shops().run("forecast m --horizon 1");
    assert!(
        forecast.out.starts_with("region,shop,time,prediction,lower,upper\nwest,9,2024-02-10,")
    );
    assert_eq!(forecast.cells("time"), ["2024-02-10", "2024-02-15", "2024-01-13"]);
    assert_close(&forecast.numbers("prediction"), [10.0, 200.0, 3000.0], 1.5);
}

#[test]
fn the_order_of_the_rows_and_their_division_among_files_do_not_matter() {
    let folder = shops();
    let expected = folder.run("forecast m --horizon 3 --series west/10").out;
    let text = String::from_utf8(folder.read("old.csv")).unwrap();
    let mut lines: Vec<String> = text.lines().skip(1).map(|line| format!("{line}\n")).collect();
    lines.sort_by_key(|line| line.split(',').nth(2).map(String::from));
    folder.write("early.csv", &file(&lines[..50]));
    folder.write("late.csv", &file(&lines[50..]));
    folder.run("fit late.csv early.csv --by region --by shop -o m");
    assert_eq!(folder.run("forecast m --horizon 3 --series west/10").out, expected);
}

#[test]
fn a_bad_series_does_not_stop_the_rest() {
    let parts = [
        rows("a,good", 0..20, 10.0),
        rows("a,short", 0..2, 10.0),
        rows("a,twice", 0..9, 10.0).repeat(2),
        rows("a,garbled", 0..9, 10.0) + "a,garbled,2024-01-10,1o\n",
    ];
    let folder = Folder::with(&[("all.csv", &file(&parts)), ("bad.csv", &file(&parts[1..3]))]);
    let report = folder.run("fit all.csv --by shop -o m").out;
    assert_says(
        &report,
        &[
            "short: the series is too short",
            "twice: the time 2024-01-01 is repeated",
            "garbled: line 51",
        ],
    );
    assert_eq!(folder.run("forecast m --horizon 2").cells("shop"), ["good"; 2]);
    let json = folder.run("fit all.csv --by shop --json").json();
    assert_eq!(
        (&json["series"][0]["key"][0], json["failures"].as_array().unwrap().len()),
        (&"good".into(), 3)
    );
    folder.refuses("fit bad.csv --by shop", &["no series is left", "short"]);
}

#[test]
fn an_update_moves_only_the_series_that_it_has() {
    let folder = shops();
    folder.write("new.csv", &file(&[rows("east,9", 12..20, 3000.0), rows("north,1", 0..9, 5.0)]));
    let update = folder.run("update m new.csv");
    assert_says(
        &update.err,
        &[
            "east/9: skipped 0 rows already fitted; added 8 rows",
            "north/1: skipped",
            "west/9 and west/10: no rows",
        ],
    );
    assert_eq!(
        folder.run("forecast m --horizon 1").cells("time"),
        ["2024-02-10", "2024-02-15", "2024-01-21"]
    );
    let once = folder.read("m");
    folder.run("update m new.csv");
    assert_eq!(folder.read("m"), once);
}

#[test]
fn predictions_explanations_and_plots_cover_the_series() {
    let folder = shops();
    let predicted = folder.run("predict m old.csv --plot p.svg");
    assert_eq!(predicted.cells("region").len(), 72);
    assert_close(&predicted.numbers("prediction")[60..65], [200.0; 5], 1.5);
    assert_says(&predicted.err, &["the plot is of west/9 alone"]);
    assert_eq!(
        folder.run("forecast m old.csv --horizon 2").out,
        folder.run("forecast m --horizon 2 --plot f.svg").out
    );
    assert_eq!(folder.run("explain m").out.matches("prediction[t] = ").count(), 3);
    assert_eq!(
        folder.run("explain m --json --series east/9 --plot e.svg").json()[0]["series"][0],
        "east"
    );
    folder.refuses(
        "explain m --series south",
        &["no series \"south\"", "west/9, west/10 and east/9"],
    );
}

#[test]
fn each_series_takes_its_own_future_inputs() {
    let labelled = |key: &str, days: &[Day]| -> String {
        dated(days).lines().skip(1).map(|line| format!("{key},{line}\n")).collect()
    };
    let days = plant(200);
    let [old, future] = [[0..90, 100..190], [90..93, 190..193]].map(|[a, b]| {
        format!("plant,date,u,y\n{}{}", labelled("a", &days[a]), labelled("b", &days[b]))
    });
    let folder = Folder::with(&[("old.csv", &old), ("future.csv", &future)]);
    folder.run(&format!("fit old.csv --by plant --input u -o m {LINEAR}"));
    let forecast = folder.run("forecast m --horizon 3 --future future.csv");
    assert_close(
        &forecast.numbers("prediction"),
        (90..93).chain(190..193).map(|day| days[day].y),
        0.05,
    );
}

#[test]
fn absent_rows_are_zeros_up_to_the_end_of_the_file_and_across_an_update() {
    let old = file(&[rows("a,busy", 0..60, 10.0), rows("a,closed", 0..20, 10.0)]);
    let folder =
        Folder::with(&[("old.csv", &old), ("new.csv", &file(&[rows("a,busy", 90..91, 10.0)]))]);
    folder.run("fit old.csv --by shop --absent zero -o m");
    let forecast = folder.run("forecast m --horizon 1");
    assert_eq!(forecast.cells("time"), ["2024-03-01"; 2]);
    assert_close(&forecast.numbers("prediction"), [10.0, 0.0], 1.0);
    assert_says(&folder.run("update m new.csv").err, &["added 31 rows"]);
    assert_eq!(folder.run("forecast m --horizon 1").cells("time"), ["2024-04-01"; 2]);
}

#[test]
fn keys_stay_text() {
    let keys = ["a,\"Smith, \"\"J\"\"\"", "a,=1+1", "a,007", "a,-5"];
    let folder = Folder::with(&[("old.csv", &file(&keys.map(|key| rows(key, 0..9, 10.0))))]);
    folder.run("fit old.csv --by shop -o m");
    let forecast = folder.run("forecast m --horizon 1").out;
    assert_says(
        &forecast,
        &["\n\"Smith, \"\"J\"\"\",2024", "\n'=1+1,2024", "\n007,2024", "\n-5,2024"],
    );
}

#[test]
fn a_file_of_several_series_is_never_one_in_silence() {
    let alike = file(&[rows("a,x", 0..20, 10.0), rows("a,z", 20..40, 10.0)]);
    let numbered = file(&[rows("a,1", 0..20, 10.0), rows("a,2", 0..20, 10.0)]);
    let crossed = file(&["a,x", "a,z", "b,x", "b,z"].map(|key| rows(key, 0..9, 10.0)));
    let folder = Folder::with(&[
        ("alike.csv", &alike),
        ("numbered.csv", &numbered),
        ("crossed.csv", &crossed),
    ]);
    assert_says(&folder.run("fit alike.csv").out, &["read all rows as one series", "--by shop"]);
    folder.refuses("fit numbered.csv --target y", &["is repeated", "--by shop"]);
    folder.refuses("fit crossed.csv", &["--by for each", "\"region\"", "\"shop\""]);
}

#[test]
fn each_series_has_its_own_closed_days() {
    let no_sundays = (0..6).map(|week| rows("a,shut", 7 * week..7 * week + 6, 10.0));
    let parts = Vec::from_iter(no_sundays.chain([rows("a,open", 0..41, 10.0)]));
    let folder = Folder::with(&[("old.csv", &file(&parts))]);
    folder.run("fit old.csv --by shop -o m");
    assert_eq!(folder.run("forecast m --horizon 1").cells("time"), ["2024-02-12", "2024-02-11"]);
}

#[test]
fn empty_rows_of_one_series_do_not_give_the_others_zeros() {
    let rows = |shop: &str, days: &[Day]| -> String {
        days.iter()
            .map(|Day { date, y, .. }| format!("{shop},{date},{y}\n").replace("NaN", ""))
            .collect()
    };
    let mut days = plant(110);
    days[100..].iter_mut().for_each(|day| day.y = f64::NAN);
    let text = format!("shop,date,y\n{}{}", rows("a", &days), rows("b", &days[..100]));
    let folder = Folder::with(&[("sales.csv", &text)]);
    folder.run(&format!("fit sales.csv --by shop --absent zero -o m {LINEAR}"));
    assert_eq!(folder.run("forecast m --horizon 1 --series b").cells("time"), [&days[100].date]);
}
