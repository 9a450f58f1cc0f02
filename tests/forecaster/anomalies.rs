//! Outliers and shifts of level, in fits, updates and other series.

use burn_fwf::{AnomalyKind::*, *};
use jiff::{ToSpan, civil::date};

use crate::support::*;

const WEEK: [f64; 7] = [100.0, 110.0, 120.0, 110.0, 130.0, 70.0, 60.0];

fn weekly(rows: usize) -> Table {
    Table::of(noise(rows, 3.0, 1).iter().zip(WEEK.iter().cycle()).map(|(p, q)| p + q).collect())
}

fn found(anomalies: &[Anomaly]) -> Vec<(usize, AnomalyKind)> {
    anomalies.iter().map(|anomaly| (anomaly.row, anomaly.kind)).collect()
}

fn forecast(model: &Forecaster, steps: usize) -> Vec<f64> {
    values(&model.forecast(&Series::unknown(steps)).unwrap())
}

#[test]
fn outliers_give_the_model_of_a_series_that_lacks_them() -> Result<(), FwfError> {
    let (mut spiked, rows) = (weekly(200), [0, 31, 90, 91, 150, 197]);
    let errors = [500.0, -60.0, 1e6, 1e6, 45.0, 300.0];
    rows.iter().zip(errors).for_each(|(&row, error)| spiked.target[row] += error);
    let model = Fit::new().run(&[spiked.all()])?;
    assert_eq!(found(&model.report().anomalies), rows.map(|row| (row, Outlier)));
    assert_eq!(model.report().missing_values, 0);
    let without = Fit::new().run(&[weekly(200).without_targets(rows).all()])?;
    assert_eq!(forecast(&model, 14), forecast(&without, 14));
    assert_eq!(Fit::new().keep_outliers().run(&[spiked.all()])?.report().anomalies, []);
    Ok(())
}

#[test]
fn bursts_recurring_peaks_and_the_effects_of_inputs_are_real() -> Result<(), FwfError> {
    let with = |extra: &dyn Fn(usize) -> f64| {
        Series::new(Vec::from_iter(
            noise(800, 1.0, 2).iter().enumerate().map(|(t, y)| 50.0 + y + extra(t)),
        ))
    };
    let on = |rows: &'static [usize]| move |t: usize| 40.0 * f64::from(rows.contains(&t));
    let days = Vec::from_iter(date(2021, 1, 1).at(0, 0, 0, 0).series(1.day()).take(800));
    let promotions = Vec::from_iter((0..800).map(on(&[100, 333, 700])));
    let series = [
        ("burst", with(&|t| if (400..406).contains(&t) { [30.0, 70.0, 45.0][t % 3] } else { 0.0 })),
        ("flood", with(&|t| if t < 400 { 0.0 } else { 60.0 * 0.8f64.powi(t as i32 - 400) })),
        ("evenly spaced", with(&on(&[150, 400, 650]))),
        ("yearly", with(&on(&[358, 723])).with_times(days)),
        ("promoted", with(&|t| promotions[t]).with_input("u", promotions.clone())),
        ("chaotic", Table::henon(800).all()),
    ];
    for (name, series) in series {
        let model = Fit::new().kind(Kind::Linear).lags(1).run(&[series])?;
        assert_eq!(model.report().anomalies, [], "{name}");
    }
    Ok(())
}

#[test]
fn a_mistyped_value_in_an_update_does_no_harm_however_the_rows_come() -> Result<(), FwfError> {
    let (mut typed, fitted) = (weekly(230), Fit::new().run(&[weekly(200).all()])?);
    typed.target[210] *= 10.0;
    let mut clean = fitted.clone();
    clean.update(&weekly(230).without_targets([210]).rows(200..230), 0.0)?;
    for batch in [1, 11, 30] {
        let mut model = fitted.clone();
        for first in (200..230).step_by(batch) {
            model.update(&typed.rows(first..230.min(first + batch)), 0.0)?;
            let next = model.fitted_rows().end as usize;
            assert_within(&forecast(&model, 1), &[WEEK[next % 7]], 6.0, "next");
        }
        assert_eq!(found(model.anomalies()), [(210, Outlier)]);
        assert_within(&forecast(&model, 7), &forecast(&clean, 7), 0.05, "after");
    }
    Ok(())
}

#[test]
fn a_second_row_turns_an_outlier_into_a_new_level() -> Result<(), FwfError> {
    let mut table = Table::linear(420);
    table.target[400..].iter_mut().for_each(|value| *value += 100.0);
    for fit in [Fit::new(), Fit::new().kind(Kind::Linear).lags(2)] {
        let mut model = fit.run(&[table.rows(0..400)])?;
        let fitted = model.clone();
        model.update(&table.rows(400..401), 0.0)?;
        assert_eq!(found(model.anomalies()), [(400, Undecided)]);
        assert_within(&forecast(&model, 30), &[10.0; 30], 5.0, "undecided");
        model.update(&table.rows(401..402), 0.0)?;
        assert_eq!(found(model.anomalies()), [(400, LevelShift)]);
        assert_within(&forecast(&model, 30), &[110.0; 30], 6.0, "shifted");

        let after = fitted.forecast_after(&table.all(), &Series::unknown(30))?;
        assert_eq!(found(&fitted.anomalies_in(&table.all())?), [(400, LevelShift)]);
        assert_within(&values(&after), &[110.0; 30], 6.0, "another series");
    }
    Ok(())
}

#[test]
fn a_level_that_shifts_and_comes_back_leaves_the_model_where_it_was() -> Result<(), FwfError> {
    let mut table = Table::linear(420);
    table.target[400..402].fill(900.0);
    let mut model = Fit::new().kind(Kind::Linear).lags(2).run(&[table.rows(0..400)])?;
    for row in 400..420 {
        model.update(&table.rows(row..row + 1), 0.0)?;
    }
    assert_within(&forecast(&model, 50)[40..], &[10.0; 10], 4.0, "back");
    Ok(())
}

#[test]
fn a_spike_at_the_end_of_another_series_does_not_move_its_forecast() -> Result<(), FwfError> {
    let (model, mut past) = (Fit::new().run(&[weekly(200).all()])?, weekly(280));
    past.target[278] = 2000.0;
    assert_within(
        &values(&model.forecast_after(&past.all(), &Series::unknown(7))?),
        &WEEK,
        4.0,
        "week",
    );
    Ok(())
}

#[test]
fn typos_close_together_and_short_plateaus_leave_the_forecast_alone() -> Result<(), FwfError> {
    let fitted = Fit::new().run(&[weekly(196).all()])?;
    let pairs = (1..=8).map(|apart| (vec![210, 210 + apart], Outlier));
    for (rows, kind) in
        pairs.chain([3, 4, 9].map(|rows| (Vec::from_iter(210..210 + rows), LevelShift)))
    {
        let (mut table, mut model) = (weekly(224), fitted.clone());
        rows.iter().for_each(|&row| table.target[row] += 900.0);
        model.update(&table.rows(196..224), 0.0)?;
        assert_eq!(
            Vec::from_iter(model.anomalies().iter().map(|own| own.kind)),
            [kind; 2],
            "{rows:?}"
        );
        assert_within(&forecast(&model, 7), &WEEK, 6.0, "updated");
        assert_within(
            &values(&fitted.forecast_after(&table.all(), &Series::unknown(7))?),
            &WEEK,
            6.0,
            "after",
        );
    }
    Ok(())
}

#[test]
fn a_series_that_comes_to_rest_stays_there_and_a_constant_one_may_start_to_move()
-> Result<(), FwfError> {
    let (mut table, mut model) = (weekly(210), Fit::new().run(&[weekly(200).all()])?);
    table.target[200..].fill(0.0);
    assert_eq!(values(&model.forecast_after(&table.all(), &Series::unknown(7))?), [0.0; 7]);
    for row in 200..210 {
        model.update(&table.rows(row..row + 1), 0.0)?;
    }
    assert_eq!(forecast(&model, 7), [0.0; 7]);

    let mut model = Fit::new().run(&[Series::new([0.0; 20])])?;
    model.update(&Series::new([2.0, 7.0, 4.0, 12.0, 5.0, 9.0, 3.0, 8.0]).starting_at(20), 0.0)?;
    let (lower, upper) = model.band(0.9)?.around(model.forecast(&Series::unknown(1))?[0]);
    assert!(lower < 4.0 && upper > 12.0, "{lower} to {upper}");
    Ok(())
}
