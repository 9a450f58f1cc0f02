//! What a fit finds with no settings.

use std::sync::Mutex;

use burn_fwf::{Aim, Fit, FwfError, Kind, Phase, Series};

use crate::support::*;

#[test]
fn products_of_lags_are_learned() -> Result<(), FwfError> {
    let shocks = noise(700, 0.01, 1);
    let input = noise(700, 1.0, 2);
    let target = recursion(700, |t, y| 0.5 * y[t - 1] + input[t] * input[t - 1] + shocks[t]);
    let table = Table { target, input: Some(input), times: None };
    let model = Fit::new().lags(2).run(&[table.rows(0..600)])?;
    assert_eq!(model.report().choices[0].kind, Some(Kind::Mixed));
    assert!(table.rmse(600, &model.predict(&table.all())?[600..]) < 0.02);
    Ok(())
}

#[test]
fn a_linear_series_is_predicted_down_to_its_noise() -> Result<(), FwfError> {
    let table = Table::linear(3000);
    let model = Fit::new().run(&[table.rows(0..500)])?;
    assert!(table.rmse(500, &model.predict(&table.all())?[500..]) < 1.04);
    Ok(())
}

#[test]
fn memory_simulates_a_wiener_hammerstein_system() -> Result<(), FwfError> {
    let table = Table::wiener_hammerstein(1500);
    let model = Fit::new().aim(Aim::Simulation).memory(2).run(&[table.rows(0..1000)])?;
    let error = table.rmse(1050, &model.simulate(&table.rows(1000..1500), 50)?[50..]);
    assert!(error < 0.03 && model.report().held_out.linear > 0.1, "{error}");
    Ok(())
}

#[test]
fn a_trend_and_a_season_are_found_and_carried_on() -> Result<(), FwfError> {
    let table = Table::seasonal(460);
    let model = Fit::new().horizon(36).run(&[table.rows(0..400)])?;
    let report = model.report();
    assert_eq!(report.seasons, [12]);
    assert!(report.held_out.model < report.held_out.seasonal_naive.unwrap());
    let error = table.rmse(400, &model.forecast(&Series::unknown(60))?);
    assert!(error < 0.4, "{error} with {:?}", report.choices);
    Ok(())
}

#[test]
fn noise_has_no_season() -> Result<(), FwfError> {
    for seed in 0..10 {
        let model = Fit::new().kind(Kind::Linear).run(&[Series::new(noise(300, 1.0, seed))])?;
        assert_eq!(model.report().seasons, [0; 0]);
    }
    Ok(())
}

#[test]
fn the_calendar_and_the_inputs_reach_a_forecast() -> Result<(), FwfError> {
    let Example { table, model, .. } = example("time-of-day");
    assert!(table.rmse(FITTED, &model.forecast(&table.rows(FITTED..ROWS))?) < 0.15);
    Ok(())
}

#[test]
fn units_do_not_matter() -> Result<(), FwfError> {
    let table = Table::henon(200);
    let predictions = |factor: f64, offset: f64| {
        let series = Series::new(Vec::from_iter(table.target.iter().map(|y| y * factor + offset)));
        let model = Fit::new().kind(Kind::Additive).lags(2).run(std::slice::from_ref(&series))?;
        Ok(values(&model.predict(&series)?)
            .iter()
            .map(|y| (y - offset) / factor)
            .collect::<Vec<_>>())
    };
    for (factor, offset) in [(1e200, 0.0), (1e-200, 0.0), (1.0, 1e6)] {
        assert_within(&predictions(factor, offset)?, &predictions(1.0, 0.0)?, 1e-6, "rescaled");
    }
    Ok(())
}

#[test]
fn exact_series_are_continued_exactly() -> Result<(), FwfError> {
    let ramp: Vec<f64> = (0..110).map(f64::from).collect();
    let cycle: Vec<f64> = (0..110).map(|t| f64::from(t % 5)).collect();
    for series in [ramp, cycle] {
        let model = Fit::new().horizon(10).run(&[Series::new(&series[..100])])?;
        assert_within(
            &values(&model.forecast(&Series::unknown(10))?),
            &series[100..],
            1e-4,
            "exact",
        );
    }
    Ok(())
}

#[test]
fn no_window_spans_two_recordings() -> Result<(), FwfError> {
    let table = Table::henon(1000);
    let recordings: Vec<Series> =
        (0..20).rev().map(|part| table.rows(part * 50..part * 50 + 20)).collect();
    let model = Fit::new().kind(Kind::Additive).lags(2).run(&recordings)?;
    assert!(table.rmse(2, &model.predict(&table.all())?[2..]) < 1e-3);
    assert_eq!(model.fitted_rows(), 0..20);
    Ok(())
}

#[test]
fn windows_that_touch_a_gap_are_left_out_and_counted() -> Result<(), FwfError> {
    let whole = Table::henon(400);
    let holed = whole.clone().without_targets([50, 51, 200, 350]);
    let model = Fit::new().kind(Kind::Additive).lags(2).run(&[holed.all()])?;
    assert_eq!((model.report().missing_values, model.report().windows_left_out), (4, 10));
    assert!(whole.rmse(2, &model.predict(&holed.all())?[2..]) < 1e-3);
    Ok(())
}

#[test]
fn simulation_trains_through_missing_targets() -> Result<(), FwfError> {
    let whole = Table::wiener_hammerstein(1200);
    let holed = whole.clone().without_targets((5..900).step_by(7));
    let model = Fit::new().aim(Aim::Simulation).memory(2).run(&[holed.rows(0..900)])?;
    assert!(whole.rmse(950, &model.simulate(&whole.rows(900..1200), 50)?[50..]) < 0.03);
    Ok(())
}

#[test]
fn given_lags_bound_the_history() -> Result<(), FwfError> {
    let table = Table::seasonal(300);
    let model = Fit::new().lags(3).horizon(4).run(&[table.all()])?;
    let future = Series::unknown(8);
    let [long, short] =
        [0, 297].map(|first| model.forecast_after(&table.rows(first..300), &future));
    assert_eq!(long?, short?);
    Ok(())
}

#[test]
fn diverging_candidates_are_rejected_unless_allowed() -> Result<(), FwfError> {
    let (series, linear) = ([late_surge(0)], || Fit::new().kind(Kind::Linear).lags(1));
    assert_eq!(linear().run(&series).unwrap_err(), FwfError::Diverges);
    let next = linear().allow_divergence().run(&series)?.forecast(&Series::unknown(1))?[0].value;
    assert!((next / 1.5f64.powi(13) - 1.0).abs() < 0.01);
    Ok(())
}

#[test]
fn steady_growth_is_no_divergence() -> Result<(), FwfError> {
    for (fit, sign) in
        [(Fit::new(), 1.0), (Fit::new(), -1.0), (Fit::new().kind(Kind::Linear).lags(1), 1.0)]
    {
        let growth = Series::new(Vec::from_iter((0..60).map(|t| sign * 1.5f64.powi(t))));
        let last = fit.run(&[growth])?.forecast(&Series::unknown(5))?[4].value;
        assert!((sign * last / 1.5f64.powi(64) - 1.0).abs() < 1e-2, "{last}");
    }
    Ok(())
}

#[test]
fn a_fit_repeats_on_any_threads_and_follows_its_seed() {
    let series = [Table::henon(200).all()];
    let forecast = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let model = pool.install(|| Fit::new().kind(Kind::Mixed).seed(seed).run(&series)).unwrap();
        bits(&model.forecast(&Series::unknown(5)).unwrap())
    };
    assert_eq!(forecast(1, 7), forecast(3, 7));
    assert_ne!(forecast(2, 7), forecast(2, 8));
}

#[test]
fn progress_counts_each_phase_up_to_its_total() -> Result<(), FwfError> {
    let seen = Mutex::new(Vec::new());
    Fit::new()
        .on_progress(|step| seen.lock().unwrap().push(step))
        .run(&[Table::henon(120).all()])?;
    let seen = seen.into_inner().unwrap();
    let phases: Vec<_> = seen.chunk_by(|_, next| next.done > 0).collect();
    assert_eq!(
        (phases[0][0].phase, phases[phases.len() - 1][0].phase),
        (Phase::Solving, Phase::Refitting)
    );
    assert!(phases.iter().all(|steps| steps.iter().map(|step| step.done).eq(0..=steps[0].total)));
    Ok(())
}
