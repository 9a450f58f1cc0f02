//! `fwf update`.

use crate::support::*;

#[test]
fn new_rows_move_the_origin_once() {
    let (folder, days) = fitted(dated);
    folder.write("more.csv", &dated(&days[280..350]));
    let notes = folder.run("update m more.csv").err;
    assert_says(&notes, &["skipped 20 rows", "added 50 rows", "start at 2020-12-16"]);
    let printed = folder.run("forecast m --horizon 2 --future all.csv");
    assert_eq!(printed.cells("time"), ["2020-12-16", "2020-12-17"]);
    assert_close(&printed.numbers("prediction"), [days[350].y, days[351].y], 0.03);
    assert_says(&folder.run("predict m all.csv").err, &["fitted on 350 of"]);

    let once = folder.read("m");
    for again in ["more.csv", "old.csv"] {
        assert_says(&folder.run(&format!("update m {again}")).err, &["nothing is new"]);
        assert_eq!(folder.read("m"), once);
    }
}

#[test]
fn one_row_at_a_time_equals_all_at_once() {
    let ((stepwise, days), (at_once, _)) = (fitted(dated), fitted(dated));
    for row in 300..303 {
        stepwise.write("row.csv", &dated(&days[row..=row]));
        stepwise.run("update m row.csv");
    }
    at_once.write("rows.csv", &dated(&days[300..303]));
    at_once.run("update m rows.csv");
    let forecast = |folder: &Folder| {
        folder.run("forecast m --horizon 3 --future all.csv").numbers("prediction")
    };
    assert_close(&forecast(&stepwise), forecast(&at_once), 1e-9);
}

#[test]
fn forgetting_follows_a_change() {
    let error = |flags: &str| {
        let (folder, mut days) = fitted(dated);
        days[300..].iter_mut().for_each(|day| day.u /= 2.0);
        folder.write("changed.csv", &dated(&days[..399]));
        folder.write("next.csv", &dated(&days[399..]));
        folder.run(&format!("update m changed.csv {flags}"));
        let printed = folder.run("forecast m --horizon 1 --future next.csv");
        (printed.numbers("prediction")[0] - days[399].y).abs()
    };
    assert!(error("--forget 0.1") < 0.2 * error(""));
}

#[test]
fn with_no_times_new_rows_are_known_by_what_precedes_them() {
    let ((whole, _), (appended, _)) = (fitted(undated), fitted(undated));
    assert_says(
        &whole.run("update m all.csv").err,
        &["skipped 300 rows", "added 100 rows", "start at 401"],
    );
    appended.refuses("update m new.csv", &["--append"]);
    assert_says(
        &appended.run("update m new.csv --append").err,
        &["added 100 rows", "start at 401"],
    );
    for again in ["new.csv --append", "all.csv", "all.csv --append"] {
        assert_says(&appended.run(&format!("update m {again}")).err, &["nothing is new"]);
    }
    let forecast = |folder: &Folder| folder.run("forecast m --horizon 3 --future new.csv").out;
    assert_eq!(forecast(&whole), forecast(&appended));
}

#[test]
fn a_refused_update_leaves_the_model() {
    let (folder, days) = fitted(dated);
    let before = folder.read("m");
    folder.write("weekly.csv", &dated(&days[300..].iter().step_by(7).cloned().collect::<Vec<_>>()));
    folder.refuses("update m weekly.csv", &["1 week", "1 day"]);
    folder.refuses("update m new.csv --forget 1.5", &["--forget must be"]);
    assert_eq!(folder.read("m"), before);

    folder.run("fit old.csv --input u --model mixed --lags 1 --memory 1 -o deep");
    folder.refuses("update deep new.csv", &["cannot be updated"]);
}

/// As pandas writes them.
fn indexed(days: &[Day]) -> String {
    let rows = days.iter().enumerate().map(|(at, Day { u, y, .. })| format!("{at},{u},{y}\n"));
    format!(",u,y\n{}", rows.collect::<String>())
}

#[test]
fn a_revised_value_does_not_make_an_indexed_file_a_stranger() {
    let (folder, mut days) = fitted(indexed);
    days[5].y += 1.0;
    folder.write("revised.csv", &indexed(&days));
    assert_says(&folder.run("update m revised.csv").err, &["skipped 300 rows", "added 100 rows"]);
}

#[test]
fn an_index_that_starts_again_does_not_hide_new_rows() {
    let (folder, _) = fitted(indexed);
    assert!(!folder.run("predict m new.csv").err.contains("fitted on"));
    folder.refuses("update m new.csv", &["start again", "--no-time --append"]);
    assert_says(&folder.run("update m old.csv").err, &["nothing is new"]);
    assert_says(&folder.run("update m new.csv --no-time --append").err, &["added 100 rows"]);
    assert_says(&folder.run("update m all.csv").err, &["skipped 400 rows", "nothing is new"]);
}

#[test]
fn a_mistyped_year_does_not_move_the_origin() {
    let (folder, days) = fitted(dated);
    folder.write("typo.csv", &dated(&days[300..301]).replace("2020", "2200"));
    folder.refuses("update m typo.csv", &["2200-10-27", "2020-10-27"]);
    folder.write("last.csv", &dated(&days[300..305]).replace("2020-10-31", "2030-10-31"));
    folder.refuses("update m last.csv", &["2030-10-31", "2020-10-31"]);
    folder.write("late.csv", &dated(&days[390..]));
    assert_says(&folder.run("update m late.csv").err, &["gap of 90 steps", "added 10 rows"]);
}

#[test]
fn a_code_for_missing_values_is_remembered() {
    let (folder, mut days) = fitted(dated);
    (days[310].y, days[360].y) = (-999.0, -999.0);
    folder.write("first.csv", &dated(&days[300..350]));
    folder.write("second.csv", &dated(&days[350..]));
    folder.run("update m first.csv --missing=-999");
    assert_says(&folder.run("update m second.csv").err, &["added 49 rows"]);
}
