//! Bad settings and data give an error that names the cause.

use std::cell::Cell;

use burn_fwf::{Aim, Fit, FwfError, Kind, Series};
use proptest::{
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};

use crate::support::*;

#[track_caller]
fn refused<T>(result: Result<T, FwfError>, expected: &str) {
    let message = result.err().expect("it is refused").to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn bad_series_are_refused() {
    let (good, fit) =
        (|| Series::new(noise(50, 1.0, 0)), |series: Series| Fit::new().run(&[series]));
    refused(Fit::new().run(&[]), "no rows");
    refused(fit(Series::new([])), "the target is empty");
    refused(fit(good().with_input("u", [f64::NAN; 50])), "input `u` is empty");
    refused(fit(Series::new([1.0, f64::NAN, 4.0])), "needs 3 known values, and there are 2");
    refused(
        Fit::new().lags(1).run(&[Series::new([1.0, 2.0, 4.0])]),
        "these settings needs 16 rows",
    );
    refused(fit(Series::new([1.0, f64::NEG_INFINITY])), "the target is -inf at row 1");
    refused(fit(good().with_input("u", [1.0; 49])), "input `u` has 49 rows, but the target has 50");
    refused(fit(good().with_times([])), "the time column has 0 rows");
    let driven = || good().with_input("u", noise(50, 1.0, 1));
    refused(fit(driven().with_input("u", noise(50, 1.0, 2))), "two inputs are named `u`");
    refused(Fit::new().run(&[good(), driven()]), "input `u`");
    refused(Fit::new().run(&[driven(), good()]), "input `u`");
    let holed = Table::linear(200).without_targets((0..200).step_by(3));
    refused(Fit::new().lags(2).run(&[holed.all()]), "and there are 0");
}

#[test]
fn absurd_sizes_are_refused() {
    let series = [Table::linear(2000).all()];
    refused(Fit::new().lags(0).run(&series), "`lags` must be from 1 to 1024, got 0");
    refused(Fit::new().lags(usize::MAX).run(&series), "`lags` must be from 1 to 1024");
    refused(Fit::new().order(33).run(&series), "`order` must be from 1 to 32");
    refused(Fit::new().memory(1000).run(&series), "`memory` must be from 0 to 32");
    refused(
        Fit::new().memory(1).kind(Kind::Linear).run(&series),
        "`memory` must be 0 for a linear",
    );
    refused(Fit::new().horizon(0).run(&series), "`horizon` must be from 1");
    refused(Fit::new().floor(f64::NAN).run(&series), "`floor` must be finite");
    refused(
        Fit::new().floor(2.0).cap(1.0).run(&series),
        "`cap` must be finite and above the floor",
    );
    refused(Fit::new().lags(1000).order(30).kind(Kind::Additive).run(&series), "use fewer lags");
}

#[test]
fn a_model_refuses_rows_that_it_cannot_use() {
    let (Example { table, model, .. }, timed) = (example("mixed"), &example("time-of-day").model);
    let future = |input: f64| Series::unknown(1).with_input("u", [input]);
    refused(model.forecast(&Series::unknown(1)), "needs input `u`");
    refused(model.forecast(&future(f64::NAN)), "the future of input `u` is NaN at row 0");
    refused(model.forecast_after(&table.rows(0..2), &future(0.0)), "first prediction needs 3 rows");
    refused(model.simulate(&table.all(), 2), "`warm_up` must be at least 3");
    refused(model.band(1.0), "`level` must be between 0 and 1");
    refused(model.stepper().predict(&[], None), "expected rows of 1 values, got 0");
    refused(model.stepper().observe(f64::INFINITY), "the target is inf");
    refused(timed.forecast(&future(0.0)), "needs a time");
    refused(model.forecast(&future(f64::MAX)), "overflowed at row 0");
}

fn awkward_value() -> impl Strategy<Value = f64> {
    let special = prop::sample::select(vec![f64::NAN, 1e300, -1e-300, 1e9]);
    prop_oneof![60 => -1.0..1.0, 30 => Just(0.0), 1 => special]
}

#[test]
fn any_small_fit_gives_finite_forecasts_or_an_error() {
    const CASES: u32 = 150;
    let config = ProptestConfig {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let rows = prop::collection::vec([awkward_value(), awkward_value()], 0..70);
    let cases = (
        prop::collection::vec(rows, 1..3),
        (any::<bool>(), prop::bool::weighted(0.1), 1..6usize),
        prop::option::of(1..8usize),
        prop::option::weighted(0.1, 0..3usize),
        prop::option::of(prop::sample::select(vec![Kind::Linear, Kind::Additive, Kind::Mixed])),
    );
    let forecasts = Cell::new(0);
    let outcome = TestRunner::new(config).run(&cases, |case| {
        let (recordings, (driven, simulates, horizon), lags, poles, kind) = case;
        let table = |rows: &Vec<[f64; 2]>| {
            let column = |index: usize| rows.iter().map(|row| row[index]).collect();
            Table { target: column(0), input: driven.then(|| column(1)), times: None }.all()
        };
        let series: Vec<Series> = recordings.iter().map(table).collect();
        let aim = if simulates { Aim::Simulation } else { Aim::Prediction };
        let fit = lags.into_iter().fold(Fit::new().horizon(horizon).aim(aim), Fit::lags);
        let fit = kind.into_iter().fold(poles.into_iter().fold(fit, Fit::memory), Fit::kind);
        let Ok(mut model) = fit.run(&series) else { return Ok(()) };

        if let Ok(predictions) = model.forecast(&Series::unknown(3).with_input("u", [0.0; 3])) {
            forecasts.set(forecasts.get() + 1);
            for prediction in predictions {
                let (lower, upper) = model.band(0.9)?.around(prediction);
                prop_assert!(prediction.value.is_finite() && lower <= upper);
            }
        }
        prop_assert!(model.explain().modes.iter().all(|mode| mode.share <= 1.0 + 1e-9));
        // Whether it takes these rows or refuses them, it must not panic.
        let _ = model.update(&series[0].clone().starting_at(30), 0.1);
        Ok(())
    });
    outcome.unwrap();
    assert!(forecasts.get() > CASES / 3, "only {} cases gave a forecast", forecasts.get());
}

#[test]
fn divergence_is_found_among_many_short_recordings() {
    let recordings: Vec<Series> = (0..100).map(late_surge).collect();
    let error = Fit::new().kind(Kind::Linear).lags(1).run(&recordings).unwrap_err();
    assert_eq!(error, burn_fwf::FwfError::Diverges);
}
