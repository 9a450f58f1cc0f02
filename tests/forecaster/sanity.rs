//! Forecasts stay within what their series could do, and bands are as wide as they should be.

use burn_fwf::{Fit, FwfError, Kind, Series, Transform};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};
use rand_distr::{Poisson, StandardNormal};
use rayon::prelude::*;

use crate::support::*;

/// Draws a series of counts, or a level with any of growth, a season, a shift and a random walk.
/// Spikes are not added here.
fn generated(random: &mut Random, rows: usize, ahead: usize) -> Vec<f64> {
    let mut maybe = |share: f64, low: f64, high: f64| {
        f64::from(random.random_bool(share)) * random.random_range(low..high)
    };
    let (growth, swing, shift) =
        (maybe(0.4, -1.0, 2.5), maybe(0.5, 0.05, 0.6), maybe(0.2, -0.7, 3.0));
    let (wander, rate) = (maybe(0.3, 0.005, 0.03), maybe(0.3, 0.2, 8.0));
    let (period, at) = ([4, 7, 12][random.random_range(0..3)], random.random_range(0..rows));
    let (unit, error) =
        (10f64.powf(random.random_range(-2.0..6.0)), random.random_range(0.002..0.15));
    let mut walk = 0.0;
    let value = |t: usize| {
        walk += wander * random.sample::<f64, _>(StandardNormal);
        let season = swing * (std::f64::consts::TAU * (t % period) as f64 / period as f64).sin();
        let level = (growth * t as f64 / rows as f64 + walk + season).exp()
            * (1.0 + shift * f64::from(t >= at));
        match rate > 0.0 {
            true => random.sample(Poisson::new(rate * level).unwrap()),
            false => unit * level * (error * random.sample::<f64, _>(StandardNormal)).exp(),
        }
    };
    (0..rows + ahead).map(value).collect()
}

#[test]
fn no_forecast_lies_far_outside_what_its_series_could_do() {
    let cases = std::env::var("PROPTEST_CASES").map_or(150, |cases| cases.parse().unwrap());
    let is_sane = |&seed: &u64| {
        let mut random = Random::seed_from_u64(seed);
        let rows = (5.0 * 100f64.powf(random.random())).round() as usize;
        let ahead = random.random_range(1..=rows.min(60));
        let mut all = generated(&mut random, rows, ahead);
        for _ in 0..random.random_range(0..3) * usize::from(rows >= 20) {
            all[random.random_range(0..rows)] *= random.random_range(3.0..50.0);
        }
        let fit = if random.random() { Fit::new().horizon(ahead) } else { Fit::new() };
        let model = fit.run(&[Series::new(&all[..rows])]).unwrap();
        // The plausible range is the range that the series took, before the forecast and during it.
        let (low, high) =
            all.iter().fold((f64::MAX, 0.0f64), |(low, high), &y| (low.min(y), high.max(y)));
        let band = model.band(0.9).unwrap();
        model.forecast(&Series::unknown(ahead)).unwrap().into_iter().all(|prediction| {
            let (value, (lower, upper)) = (prediction.value, band.around(prediction));
            let is_near = (value - value.clamp(low, high)).abs() <= 2.0 * (high - low);
            is_near && 0.0 <= lower && lower <= value && value <= upper && upper.is_finite()
        })
    };
    let wild: Vec<u64> = (0..cases).into_par_iter().filter(|seed| !is_sane(seed)).collect();
    assert_eq!(wild, [0; 0]);
}

#[test]
fn three_rows_are_forecast_to_any_horizon_with_a_wide_band() -> Result<(), FwfError> {
    let model = Fit::new().horizon(10_000).run(&[Series::new([100.0, 104.0, 99.0])])?;
    let (band, forecast) = (model.band(0.9)?, model.forecast(&Series::unknown(500))?);
    let (lower, upper) = band.around(forecast[0]);
    assert!((70.0..92.0).contains(&lower) && (110.0..130.0).contains(&upper), "{lower} to {upper}");
    assert!((forecast[499].value - 100.0).abs() < 30.0 && band.around(forecast[499]).1 > upper);
    Ok(())
}

#[test]
fn bands_cover_a_random_walk_far_ahead() {
    let fits: [fn() -> Fit<'static>; 2] = [Fit::new, || Fit::new().kind(Kind::Linear)];
    for fit in fits {
        let outcome = |seed: u64| {
            let steps = noise(380, 1.0, seed);
            let walk = recursion(380, |t, y| y[t - 1] + steps[t]);
            let model = fit().allow_negative().run(&[Series::new(&walk[..180])]).unwrap();
            let last = model.forecast(&Series::unknown(200)).unwrap()[199];
            let (lower, upper) = model.band(0.9).unwrap().around(last);
            ((lower..upper).contains(&walk[379]), upper - lower)
        };
        let (covered, widths): (Vec<bool>, Vec<f64>) =
            (0..100).into_par_iter().map(outcome).unzip();
        // The widths are compared with the exact 90% band of this random walk.
        let ratio = widths.iter().sum::<f64>() / 100.0 / (2.0 * 1.645 * 200f64.sqrt());
        assert!(covered.iter().filter(|&&own| own).count() >= 85 && ratio < 2.0, "{ratio}");
    }
}

#[test]
fn bands_of_a_series_with_a_home_level_off() -> Result<(), FwfError> {
    let model = Fit::new().kind(Kind::Linear).run(&[Table::linear(1000).all()])?;
    let (lower, upper) = model.band(0.9)?.around(model.forecast(&Series::unknown(5000))?[4999]);
    assert!(upper - lower < 12.0, "{lower} to {upper}");
    Ok(())
}

#[test]
fn a_curved_model_goes_on_as_a_line_outside_its_range() -> Result<(), FwfError> {
    let (input, errors) = (noise(600, 1.0, 1), noise(600, 0.01, 2));
    let target =
        recursion(600, |t, y| 0.5 * y[t - 1] + input[t] + 0.3 * (2.0 * input[t]).sin() + errors[t]);
    let table = Table { target, input: Some(input), times: None };
    for kind in [Kind::Additive, Kind::Mixed] {
        let model = Fit::new().kind(kind).lags(2).run(&[table.all()])?;
        let far = model.forecast(&Series::unknown(40).with_input("u", [100.0; 40]))?;
        assert_within(&values(&far[39..]), &[200.0], 40.0, "far input");
        let high = Series::new([1000.0; 5]).with_input("u", [0.0; 5]);
        let back = model.forecast_after(&high, &Series::unknown(3).with_input("u", [0.0; 3]))?;
        assert_within(&values(&back), &[500.0, 250.0, 125.0], 50.0, "far origin");
    }
    Ok(())
}

#[test]
fn an_update_cannot_make_a_model_explode() -> Result<(), FwfError> {
    let mut table = Table::linear(330);
    (300..330).for_each(|t| table.target[t] = 10.0 + 1.25f64.powi(t as i32 - 300));
    let mut model = Fit::new().kind(Kind::Linear).lags(2).run(&[table.rows(0..300)])?;
    model.update(&table.rows(300..330), 0.0)?;
    assert!(
        values(&model.forecast(&Series::unknown(500))?).iter().all(|value| value.abs() < 2000.0)
    );
    Ok(())
}

#[test]
fn growth_and_bands_multiply_under_a_logarithm() -> Result<(), FwfError> {
    let errors = noise(80, 0.1, 3);
    let growth = Vec::from_iter((0..80).map(|t| (0.08 * t as f64 + errors[t]).exp()));
    let model = Fit::new().run(&[Series::new(growth)])?;
    assert!(matches!(model.report().transform, Transform::Log { .. }));
    let last = model.forecast(&Series::unknown(10))?[9];
    let (lower, upper) = model.band(0.9)?.around(last);
    assert!(
        (last.value.ln() - 0.08 * 89.0).abs() < 0.25
            && upper - last.value > 1.1 * (last.value - lower)
    );
    Ok(())
}

#[test]
fn slow_compound_growth_is_found_on_held_out_forecasts() -> Result<(), FwfError> {
    let (level, errors) = (|t: usize| 100.0 * (0.002 * t as f64).exp(), noise(400, 1.0, 5));
    let series = Series::new(Vec::from_iter((0..400).map(|t| level(t) + errors[t])));
    let model = Fit::new().horizon(60).run(&[series])?;
    assert!(matches!(model.report().transform, Transform::Log { .. }));
    assert_within(
        &values(&model.forecast(&Series::unknown(60))?)[59..],
        &[level(459)],
        1.5,
        "last",
    );
    Ok(())
}

#[test]
fn floors_and_caps_hold_until_the_series_says_otherwise() -> Result<(), FwfError> {
    let errors = noise(60, 0.5, 4);
    let balance = Table::of((0..60).map(|t| 110.0 - 2.0 * t as f64 + errors[t]).collect());
    let last = |fit: Fit| {
        let model = fit.run(&[balance.rows(0..50)])?;
        let last = model.forecast(&Series::unknown(20))?[19];
        Ok((last.value, model.band(0.9)?.around(last).0))
    };
    assert_eq!(last(Fit::new())?, (0.0, 0.0));
    assert_eq!(last(Fit::new().floor(-5.0))?, (-5.0, -5.0));
    assert!((last(Fit::new().allow_negative())?.0 + 28.0).abs() < 3.0);

    let mut model = Fit::new().cap(100.0).run(&[balance.rows(0..50)])?;
    let predictions = model.predict(&balance.all())?;
    assert!(
        predictions[model.warm_up()..]
            .iter()
            .all(|own| model.band(0.9).unwrap().around(*own).1 <= 100.0)
    );
    assert!(predictions[59].value < -5.0);
    model.update(&balance.rows(50..60), 0.0)?;
    assert!(model.forecast(&Series::unknown(1))?[0].value < -5.0);
    Ok(())
}
