//! The awkward series of `tests/series`, each fitted and forecast with default settings.

use std::f64::consts::TAU;

use crate::support::*;

/// The weekly pattern of the spike files, starting on Monday. They add noise of size 3 to it.
const WEEK: [f64; 7] = [100.0, 110.0, 120.0, 110.0, 130.0, 70.0, 60.0];

fn folder(names: &[&str]) -> Folder {
    Folder::copying(&names.iter().map(|name| format!("series/{name}.csv")).collect::<Vec<_>>())
}

/// Fits a series and forecasts it, and returns the fit's report and the forecast.
fn run(name: &str, flags: &str, steps: usize) -> (String, Printed) {
    let folder = folder(&[name]);
    let report = folder.run(&format!("fit {name}.csv --output m {flags}")).out;
    (report, folder.run(&format!("forecast m --horizon {steps}")))
}

fn fitted_for(name: &str, steps: usize) -> (String, Printed) {
    run(name, &format!("--horizon {steps}"), steps)
}

fn widest_band(forecast: &Printed) -> f64 {
    let bounds = forecast.numbers("upper").into_iter().zip(forecast.numbers("lower"));
    bounds.map(|(upper, lower)| upper - lower).fold(0.0, f64::max)
}

#[track_caller]
fn assert_within_share(found: &[f64], expected: &[f64], share: f64) {
    let ratios: Vec<f64> =
        found.iter().zip(expected).map(|(found, expected)| found / expected).collect();
    assert_close(&ratios, expected.iter().map(|_| 1.0), share);
}

#[test]
fn a_spike_is_named_and_leaves_the_pattern_and_the_bands_alone() {
    let cases: [(_, _, _, &[&str]); 5] = [
        ("spike_none", 7, 0, &[]),
        ("big_spike_4_rows_before_end", 14, 4, &["1 outlier", "2022-07-18"]),
        ("big_spike_30_rows_before_end", 14, 4, &["1 outlier", "2022-06-22"]),
        ("spike_last_row", 7, 0, &["400 at 2022-05-22", "may also be a new level"]),
        ("spike_early", 7, 0, &["1 outlier", "seasons, in rows: 7"]),
    ];
    for (name, steps, weekday, phrases) in cases {
        let (report, forecast) = fitted_for(name, steps);
        assert_close(
            &forecast.numbers("prediction"),
            WEEK.into_iter().cycle().skip(weekday).take(steps),
            4.0,
        );
        assert!(widest_band(&forecast) < 16.0, "{name}: {}", forecast.out);
        assert_says(&report, phrases);
        assert_eq!(report.contains("outlier"), !phrases.is_empty(), "{report}");
    }
}

#[test]
fn small_counts_stay_small() {
    for name in ["small_counts_32", "small_counts_36"] {
        assert_close(&run(name, "", 10).1.numbers("prediction"), [2.4; 10], 1.2);
    }
}

#[test]
fn fast_growth_goes_on() {
    let predictions = run("fast_growth", "", 10).1.numbers("prediction");
    let expected: Vec<f64> = (100..110).map(|row| 100.0 * 1.1f64.powi(row)).collect();
    assert_within_share(&predictions, &expected, 0.05);
}

#[test]
fn a_level_shift_is_followed_with_bands_of_the_noise() {
    let (report, forecast) = fitted_for("level_shift", 7);
    // The file has a weekly pattern of about 2 either way.
    assert_close(&forecast.numbers("prediction"), [120.0; 7], 3.0);
    assert!(widest_band(&forecast) < 8.0, "{}", forecast.out);
    assert_says(&report, &["the level shifts at"]);
}

#[test]
fn nothing_goes_below_zero_that_never_has() {
    for (name, steps, last) in [
        ("decay_to_zero", 42, 0.0..8.0),
        ("discontinued", 7, 0.0..1.0),
        ("intermittent", 7, 0.3..0.9),
    ] {
        let forecast = fitted_for(name, steps).1;
        assert!(forecast.numbers("lower").iter().all(|&lower| lower >= 0.0), "{name}");
        assert!(
            last.contains(&forecast.numbers("prediction")[steps - 1]),
            "{name}: {}",
            forecast.out
        );
    }
    assert_eq!(fitted_for("intermittent", 7).1.numbers("lower"), [0.0; 7]);
}

#[test]
fn the_sun_does_not_shine_at_night() {
    let forecast = fitted_for("solar", 48).1;
    let predictions = forecast.numbers("prediction");
    assert!(forecast.numbers("lower").iter().all(|&lower| lower >= 0.0));
    let peak = predictions.iter().copied().fold(0.0, f64::max);
    for hour in (0..48).filter(|hour| !(5..20).contains(&(hour % 24))) {
        assert!(predictions[hour] <= 0.005 * peak, "{}", forecast.out);
    }
}

#[test]
fn a_trend_and_a_season_multiply() {
    let predictions = fitted_for("trend_and_season", 12).1.numbers("prediction");
    assert_within_share(&predictions[..4], &[346.0, 334.0, 281.0, 256.0], 0.02);
}

#[test]
fn the_first_of_the_month_is_found() {
    let forecast = fitted_for("first_of_month", 60).1;
    let expected = forecast
        .cells("time")
        .into_iter()
        .map(|day| if day.ends_with("-01") { 150.0 } else { 50.0 });
    assert_close(&forecast.numbers("prediction"), expected, 3.0);
}

#[test]
fn a_day_shows_through_many_gaps() {
    let (report, forecast) = fitted_for("hourly_40pct_gaps", 24);
    let expected = (0..24).map(|hour| 10.0 + 5.0 * (TAU * f64::from(hour) / 24.0).sin());
    assert_close(&forecast.numbers("prediction"), expected, 0.5);
    assert_says(&report, &["seasons, in rows: 24"]);
}

#[test]
fn short_series_are_forecast() {
    let cases: [(_, &[f64]); 3] = [
        ("yearly_12_rows", &[160.0, 165.0, 170.0]),
        (
            "monthly_24_rows",
            &[160.0, 150.0, 180.0, 190.0, 200.0, 230.0, 260.0, 250.0, 210.0, 190.0, 170.0, 210.0],
        ),
        (
            "monthly_36_rows",
            &[189.0, 178.0, 214.0, 227.0, 240.0, 277.0, 315.0, 304.0, 256.0, 233.0, 209.0, 259.0],
        ),
    ];
    for (name, expected) in cases {
        assert_within_share(
            &fitted_for(name, expected.len()).1.numbers("prediction"),
            expected,
            0.04,
        );
    }
}

#[test]
fn constants_are_forecast() {
    assert_eq!(fitted_for("constant", 5).1.numbers("prediction"), [7.0; 5]);
    assert_eq!(fitted_for("all_zero", 5).1.numbers("prediction"), [0.0; 5]);
}

#[test]
fn a_constant_input_is_named_and_left_unused() {
    let folder = folder(&["constant_input", "constant_input_future"]);
    let fit = folder
        .run("fit constant_input.csv --target y --input price --input promo --horizon 7 -o m");
    assert_says(&fit.out, &["input \"promo\" is unused"]);
    let future = Printed {
        out: String::from_utf8(folder.read("constant_input_future.csv")).unwrap(),
        err: String::new(),
    };
    let forecast = folder.run("forecast m --horizon 7 --future constant_input_future.csv");
    let expected = future.numbers("price").into_iter().map(|price| 50.0 - 5.0 * price);
    assert_close(&forecast.numbers("prediction"), expected, 0.7);
}

#[test]
fn times_that_never_occur_are_not_forecast() {
    let forecast = fitted_for("no_sundays", 7).1;
    assert_eq!(forecast.cells("time")[5..], ["2022-09-03", "2022-09-05"]);
    assert_close(&forecast.numbers("prediction")[..6], WEEK.into_iter().take(6), 4.0);

    let forecast = fitted_for("shop_hours", 10).1;
    assert_eq!(
        forecast.cells("time"),
        Vec::from_iter((8..18).map(|hour| format!("2022-02-12T{hour:02}:00:00")))
    );

    let forecast = fitted_for("business_month_end", 4).1;
    assert_eq!(forecast.cells("time"), ["2023-06-30", "2023-07-31", "2023-08-31", "2023-09-29"]);
}

#[test]
fn absent_days_can_be_read_as_zeros() {
    assert_says(&run("sale_days_only", "", 3).0, &["most times have no row", "--absent zero"]);
    let predictions = run("sale_days_only", "--absent zero", 3).1.numbers("prediction");
    assert_close(&predictions, [1.2; 3], 0.5);
}

#[test]
fn a_long_file_asks_for_its_series_column() {
    for name in ["long_two_shops", "long_two_shops_in_turn"] {
        folder(&[name]).refuses(&format!("fit {name}.csv"), &["(\"shop\")", "--by shop"]);
        let forecast = run(name, "--by shop", 7).1;
        assert_eq!(forecast.cells("shop"), [["A"; 7], ["B"; 7]].concat());
        let means: Vec<f64> = forecast
            .numbers("prediction")
            .chunks(7)
            .map(|week| week.iter().sum::<f64>() / 7.0)
            .collect();
        assert_within_share(&means, &[10.0, 500.0], 0.05);
    }
    run("long_two_shops_in_turn", "--one-series", 1);
}
