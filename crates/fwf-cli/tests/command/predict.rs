//! `fwf predict`.

use crate::support::*;

#[test]
fn each_row_is_predicted_once_there_is_a_window() {
    let (folder, days) = fitted(dated);
    let printed = folder.run("predict m new.csv");
    assert!(printed.out.starts_with(&format!(
        "time,actual,prediction,lower,upper\n2020-10-27,{},,,\n",
        days[300].y
    )));
    assert_eq!(printed.cells("time"), days[300..].iter().map(|day| &day.date).collect::<Vec<_>>());
    assert_close(&printed.numbers("actual"), days[300..].iter().map(|day| day.y), 0.0);
    assert_eq!(printed.cells("prediction")[1], "");
    assert_close(&printed.numbers("prediction")[2..], days[302..].iter().map(|day| day.y), 0.015);
    assert_says(&printed.err, &["RMSE 0.00", "98 known targets"]);
    assert!(!printed.err.contains("fitted on"), "{}", printed.err);

    let narrow = folder.run("predict m new.csv --level 0.5");
    let at = |printed: &Printed, name| printed.numbers(name)[9];
    let ends =
        [at(&printed, "lower"), at(&narrow, "lower"), at(&narrow, "upper"), at(&printed, "upper")];
    assert!(ends.is_sorted_by(|a, b| a < b), "{ends:?}");
    folder.refuses("predict m new.csv --level 90", &["--level must be between 0 and 1"]);
}

#[test]
fn later_targets_change_no_earlier_prediction() {
    let (folder, mut days) = fitted(dated);
    days[350..].iter_mut().for_each(|day| day.y += 3.0);
    folder.write("changed.csv", &dated(&days));
    let [before, after] =
        ["all", "changed"].map(|name| folder.run(&format!("predict m {name}.csv")));
    assert_eq!(before.cells("prediction")[..351], after.cells("prediction")[..351]);
    assert_ne!(before.cells("prediction")[351], after.cells("prediction")[351]);
}

#[test]
fn fitted_rows_are_pointed_out() {
    for write in [dated, undated] {
        let (folder, days) = fitted(write);
        assert_says(&folder.run("predict m all.csv").err, &["fitted on 300 of these 400 rows"]);
        folder.write("start.csv", &write(&days[..50]));
        assert_says(&folder.run("predict m start.csv").err, &["fitted on 50 of these 50 rows"]);
        assert!(!folder.run("predict m new.csv").err.contains("fitted on"));
    }
}

#[test]
fn rows_are_numbered_when_they_have_no_time() {
    let (folder, _) = fitted(undated);
    assert_close(&folder.run("predict m new.csv").numbers("time"), (1..=100).map(f64::from), 0.0);
}

#[test]
fn missing_targets_are_bridged_and_absent_times_get_no_row() {
    let (folder, mut days) = fitted(dated);
    let hidden = std::mem::replace(&mut days[320].y, f64::NAN);
    days.remove(390);
    days.reverse();
    folder.write("holes.csv", &dated(&days[..99]));
    let printed = folder.run("predict m holes.csv");
    assert_eq!((printed.cells("time").len(), printed.cells("time")[0]), (99, "2020-10-27"));
    assert_eq!(printed.cells("actual")[20], "");
    assert_close(
        &printed.numbers("prediction")[20..22],
        [hidden, printed.numbers("actual")[21]],
        0.02,
    );
    assert_says(&printed.err, &["bridged 2 missing targets", "newest row is first"]);
}

#[test]
fn a_simulation_reads_no_targets_after_its_warm_up() {
    let (folder, mut days) = fitted(undated);
    let full = folder.run("predict m all.csv --simulate --warmup 10");
    assert_close(&full.numbers("prediction")[10..], days[10..].iter().map(|day| day.y), 0.03);
    assert_says(&full.err, &["390 known targets"]);

    days[10..].iter_mut().for_each(|day| day.y = f64::NAN);
    folder.write("blank.csv", &undated(&days));
    let blank = folder.run("predict m blank.csv --simulate --warmup 10");
    assert_eq!(blank.cells("prediction"), full.cells("prediction"));
    folder.refuses("predict m all.csv --simulate --warmup 1", &["--warmup must be at least 2"]);
    folder.refuses("predict m all.csv --simulate --warmup 400", &["leaves none"]);
}

#[test]
fn renamed_columns_need_their_flags() {
    let (folder, days) = fitted(dated);
    folder.write("renamed.csv", &dated(&days[300..]).replace("date,u,y", "when,push,level"));
    folder.refuses("predict m renamed.csv", &["\"u\"", "--input"]);
    let printed = folder.run("predict m renamed.csv --target level --input push --time when");
    assert_eq!(printed.out, folder.run("predict m new.csv").out);
}

#[test]
fn every_bridged_target_is_counted() {
    let (folder, mut days) = fitted(dated);
    days.iter_mut().skip(3).step_by(2).for_each(|day| day.y = f64::NAN);
    days[1].y = f64::NAN;
    folder.write("holes.csv", &dated(&days[..21]));
    assert_says(&folder.run("predict m holes.csv").err, &["bridged 9 missing targets"]);
}
