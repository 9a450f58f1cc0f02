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
    assert_says(&appended.run("update m all.csv").err, &["nothing is new"]);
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

/// The days as pandas writes them, with an index in the first column.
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

/// A file of rainfall with 16 dry days and then the `wet` ones.
fn after_a_drought(wet: impl Iterator<Item = f64>, index: bool) -> String {
    let values = std::iter::repeat_n(0.0, 16).chain(wet.map(f64::abs));
    let row = |(at, y): (usize, f64)| if index { format!("{at},{y}\n") } else { format!("{y}\n") };
    [if index { ",y\n" } else { "y\n" }.into()]
        .into_iter()
        .chain(values.enumerate().map(row))
        .collect()
}

#[test]
fn new_rows_that_start_like_the_fitted_ones_are_never_dropped() {
    for (index, flags) in [(false, "--append"), (true, "--no-time --append")] {
        let [old, new] =
            [(1, 1000), (2, 8)].map(|(seed, rows)| after_a_drought(noise(seed).take(rows), index));
        let folder = Folder::with(&[("old.csv", &old), ("new.csv", &new), ("one.csv", "y\n0.5\n")]);
        folder.run(&format!("fit old.csv -o m {LINEAR}"));
        folder.refuses("update m new.csv", &[flags]);
        assert_says(&folder.run(&format!("update m new.csv {flags}")).err, &["added 24 rows"]);
        for _ in 0..2 {
            assert_says(&folder.run(&format!("update m one.csv {flags}")).err, &["added 1 row"]);
        }
    }
}

#[test]
fn fitted_rows_that_come_back_changed_are_named() {
    let (folder, days) = fitted(dated);
    assert!(!folder.run("update m all.csv").err.contains("other values"));
    let update = |from: usize, change: fn(&mut [Day])| {
        let mut days = days.clone();
        change(&mut days);
        folder.write("revised.csv", &dated(&days[from..]));
        folder.run("update m revised.csv").err
    };
    assert_says(
        &update(395, |days| days[398].y += 0.1),
        &["other values, at 2021-02-02", "fwf fit"],
    );
    assert_says(
        &update(0, |days| days[40].y += 0.1),
        &["other values, between 2020-02-02 and 2020-02-17"],
    );
    assert_says(
        &update(250, |days| days[299].u = 0.0),
        &["other values, between 2020-10-23 and 2020-10-26"],
    );
    assert!(!update(123, |_| ()).contains("other values"));

    let (folder, mut days) = fitted(undated);
    days[290].y += 0.1;
    folder.write("revised.csv", &undated(&days));
    folder.refuses("update m revised.csv", &["other values, at 291", "fwf fit"]);
}

#[test]
fn updates_at_once_all_count() {
    let (folder, _) = fitted(undated);
    std::thread::scope(|scope| {
        (0..6).for_each(|_| drop(scope.spawn(|| folder.run("update m new.csv --append"))));
    });
    assert_eq!(folder.run("forecast m --horizon 1 --future new.csv").cells("time"), ["901"]);
}

/// Both models were saved by version 0.1.1, which fitted them on 80 rows of `spike_none.csv` and
/// then added 20 more. `appended.fwf` was given no times.
#[test]
fn models_of_an_earlier_version_know_their_rows() {
    let folder =
        Folder::copying(&["models/updated.fwf", "models/appended.fwf", "series/spike_none.csv"]);
    let text = String::from_utf8(folder.read("spike_none.csv")).unwrap();
    let values: Vec<&str> = text.lines().map(|line| line.split_once(',').unwrap().1).collect();
    folder.write("values.csv", &values.join("\n"));
    for line in ["update updated.fwf spike_none.csv", "update appended.fwf values.csv"] {
        let (first, second) = (folder.run(line).err, folder.run(line).err);
        assert_says(&first, &["skipped 100 rows", "added 40 rows"]);
        assert_says(&second, &["nothing is new"]);
        assert!(!(first + &second).contains("other values"));
    }
}
