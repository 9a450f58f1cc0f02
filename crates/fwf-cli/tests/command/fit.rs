//! `fwf fit` and `fwf explain`.

use std::fs::File;

use serde_json::json;

use crate::support::*;

#[test]
fn a_file_alone_is_enough() {
    let logistic = std::iter::successors(Some(0.3), |x: &f64| Some(3.8 * x * (1.0 - x)));
    let text: String = logistic.take(200).map(|x| format!("{x}\n")).collect();
    let Printed { out, err } = Folder::with(&[("x.txt", &text)]).run("fit x.txt");
    assert_says(
        &out,
        &["200 rows, 0 missing values", "persistence", "seasonal naive", "beats every baseline"],
    );
    assert_eq!(err, "", "progress is for terminals");
}

#[test]
fn the_report_says_what_was_read_and_what_was_not_beaten() {
    let mut days = plant(300);
    days[50].y = f64::NAN;
    days.drain(100..102);
    let folder = Folder::with(&[("a.csv", &format!("Plant\n{}", dated(&days)))]);
    let line = format!("fit a.csv --input u {LINEAR}");
    let phrases = [
        "298 rows from 2020-01-01 to 2020-10-26, step 1 day",
        "1 missing value and 2 absent times",
        "does not beat linear",
    ];
    assert_says(&folder.run(&line).out, &phrases);

    let report = folder.run(&format!("{line} --json")).json();
    assert_eq!(
        [&report["target"], &report["inputs"], &report["time"]],
        [&json!("y"), &json!(["u"]), &json!(["date"])]
    );
    assert_eq!(report["files"][0]["notes"], json!(["skipped line 1 above the table"]));
    assert_eq!(report["not_beaten"], json!(["linear"]));
    let error = |name: &str| report["held_out"][name].as_f64().unwrap();
    assert!(error("model") < 0.01 && error("persistence") > 1.0, "{report}");
}

#[test]
fn standard_input_gives_the_same_model() {
    let (folder, _) = fitted(dated);
    let mut command = folder.command(&format!("fit - --input u --output piped {LINEAR}"));
    finish(command.stdin(File::open(folder.path("old.csv")).unwrap()), &[0]);
    assert_eq!(folder.read("piped"), folder.read("m"));
}

#[test]
fn several_files_are_put_in_order_and_must_share_a_step() {
    let (folder, days) = fitted(dated);
    let report =
        folder.run(&format!("fit new.csv old.csv --input u -o both --json {LINEAR}")).json();
    assert_eq!(report["rows"], 400);
    folder.refuses("forecast both --horizon 1", &["from 2021-02-04"]);

    folder.write("weekly.csv", &dated(&days.into_iter().step_by(7).collect::<Vec<_>>()));
    folder.refuses("fit old.csv weekly.csv --input u", &["weekly.csv", "1 week"]);
}

#[test]
fn flags_reach_the_fit() {
    let (folder, _) = fitted(dated);
    let fit = |flags: &str| folder.run(&format!("fit old.csv --input u --json {flags}")).json();
    let report = fit("--model additive --lags 3 --horizon 4");
    assert_eq!(
        [&report["choices"][0]["kind"], &report["choices"][0]["lags"]],
        [&json!("Additive"), &json!(3)]
    );
    assert_eq!(report["held_out"]["leads"], 4);
    let report = fit("--model mixed --lags 1 --memory 1 --for simulation");
    assert_eq!(report["aim"], "Simulation");
    assert_eq!(report["choices"][0]["poles"], 1);
}

#[test]
fn what_cannot_be_fitted_is_refused() {
    let (folder, _) = fitted(dated);
    folder.refuses("fit old.csv", &["2 \"u\" and 3 \"y\"", "--target"]);
    folder.refuses("fit old.csv --target y --lags 99999999", &["--lags must be"]);
    folder.refuses("fit absent.csv", &["absent.csv"]);
    folder.write("short.csv", "1\n5\n");
    folder.refuses("fit short.csv", &["too short"]);
}

#[test]
fn explain_finds_the_law() {
    let (folder, _) = fitted(dated);
    let explained = folder.run("explain m --json").json();
    let slope = |variable: &str| {
        let modes = explained["modes"].as_array().unwrap();
        let curve = &modes.iter().find(|mode| mode["variable"] == variable).unwrap()["curve"];
        let [rise, run] =
            [1, 0].map(|axis| curve[9][axis].as_f64().unwrap() - curve[0][axis].as_f64().unwrap());
        rise / run
    };
    assert_close(&[slope("x1[t]")], [2.0], 0.01);
    let equation = explained["equation"].as_str().unwrap().trim_end();
    assert_says(&folder.run("explain m").out, &["x1[t]", "y[t-1]", equation]);
}

#[test]
fn files_that_follow_on_are_one_series() {
    let (folder, days) = fitted(dated);
    folder.write("most.csv", &dated(&days[..298]));
    folder.write("rest.csv", &dated(&days[298..300]));
    folder.run(&format!("fit rest.csv most.csv --input u --output parts --plot fit.svg {LINEAR}"));
    let forecast =
        |model| folder.run(&format!("forecast {model} --horizon 3 --future new.csv")).out;
    assert_eq!(forecast("parts"), forecast("m"));
    assert_says(&folder.run("predict parts all.csv").err, &["fitted on 300 of these 400"]);
}
