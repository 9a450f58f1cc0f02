//! Predictions, free runs, the stepper and the bands, for every kind of model.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use burn::tensor::Device;
use burn_fwf::{Fit, FwfConfig, FwfError, Kind, Series};

use crate::support::*;

#[test]
fn later_targets_leave_earlier_predictions_unchanged() -> Result<(), FwfError> {
    for Example { name, table, model } in &*EXAMPLES {
        let table = table.clone().without_targets([290, 291, 299]);
        let mut changed = table.clone();
        changed.target[300..].reverse();
        let (before, after) = (model.predict(&table.all())?, model.predict(&changed.all())?);
        assert_eq!(bits(&before[..=300]), bits(&after[..=300]), "{name}");
        assert_eq!(bits(&before) == bits(&after), *name == "memory", "{name}");
    }
    Ok(())
}

#[test]
fn predictions_begin_with_the_first_full_window() -> Result<(), FwfError> {
    for Example { name, table, model } in &*EXAMPLES {
        let predictions = model.predict(&table.clone().without_targets(0..5).all())?;
        let waiting = predictions.iter().map(|prediction| prediction.value.is_nan());
        assert!(waiting.eq((0..ROWS).map(|row| row < 5 + model.warm_up())), "{name}");
    }
    Ok(())
}

#[test]
fn forecasts_free_runs_and_bridged_gaps_are_one_thing() -> Result<(), FwfError> {
    for Example { name, table, model } in &*EXAMPLES {
        let future = table.rows(FITTED..ROWS);
        let forecast = model.forecast(&future)?;
        assert!(forecast.iter().map(|prediction| prediction.lead).eq(1..=ROWS - FITTED));
        let blanked = table.clone().without_targets(FITTED..ROWS).all();
        assert_eq!(forecast, model.predict(&blanked)?[FITTED..], "{name}");
        assert_eq!(forecast, model.simulate(&table.all(), FITTED)?[FITTED..], "{name}");
        assert_eq!(forecast, model.forecast_after(&table.rows(0..FITTED), &future)?, "{name}");
    }
    Ok(())
}

#[test]
fn a_series_that_ends_in_a_gap_still_forecasts() -> Result<(), FwfError> {
    let table = Table::henon(305);
    let holed = table.clone().without_targets(297..300);
    let model = Fit::new().kind(Kind::Additive).lags(2).run(&[holed.rows(0..300)])?;
    let forecast = model.forecast(&Series::unknown(2))?;
    assert_eq!(forecast[0].lead, 4);
    assert!(table.rmse(300, &forecast) < 0.01);
    Ok(())
}

#[test]
fn a_missing_input_keeps_its_last_value() -> Result<(), FwfError> {
    let Example { table, model, .. } = example("memory");
    let with = |value| {
        let mut table = table.clone();
        table.input.as_mut().unwrap()[100] = value;
        model.predict(&table.all()).map(|predictions| bits(&predictions))
    };
    assert_eq!(with(f64::NAN)?, with(table.input.as_ref().unwrap()[99])?);
    Ok(())
}

#[test]
fn bands_cover_their_level_at_each_lead() -> Result<(), FwfError> {
    let table = Table::linear(6000);
    let model = Fit::new().kind(Kind::Linear).horizon(8).run(&[table.rows(0..3000)])?;
    for (level, lead) in [(0.9, 1), (0.9, 8), (0.5, 3)] {
        let (band, mut stepper, mut inside) = (model.band(level)?, model.stepper(), 0.0);
        for origin in 3000..5900 {
            let mut ahead = stepper.clone();
            let forecasts =
                (0..lead).map(|_| ahead.predict(&[], None)).collect::<Result<Vec<_>, _>>()?;
            let (lower, upper) = band.around(forecasts[lead - 1]);
            inside += f64::from((lower..upper).contains(&table.target[origin + lead - 1]));
            stepper.predict(&[], None)?;
            stepper.observe(table.target[origin])?;
        }
        assert!((inside / 2900.0 - level).abs() < 0.04, "{inside} at lead {lead}");
    }
    Ok(())
}

#[test]
fn bands_of_a_random_walk_keep_widening_past_their_calibration() -> Result<(), FwfError> {
    let steps = noise(4000, 1.0, 9);
    let walk = Series::new(recursion(4000, |t, y| y[t - 1] + steps[t]));
    let model = Fit::new().kind(Kind::Linear).run(&[walk])?;
    let (band, forecast) = (model.band(0.9)?, model.forecast(&Series::unknown(100))?);
    let width = |lead: usize| band.around(forecast[lead - 1]).1 - forecast[lead - 1].value;
    assert_eq!(band.calibrated_leads(), 48);
    assert!(
        (width(1) - 1.645).abs() < 0.15 && width(48) > 4.0 * width(1) && width(100) > width(48)
    );
    Ok(())
}

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn the_stepper_matches_predict_and_does_not_allocate() -> Result<(), FwfError> {
    for Example { name, table, model } in &*EXAMPLES {
        let table = table.clone().without_targets(450..453);
        let (mut stepper, mut stepped) = (model.stepper(), Vec::with_capacity(ROWS));
        let before = ALLOCATIONS.get();
        for row in FITTED..ROWS {
            let inputs = table.input.as_ref().map_or(&[][..], |input| &input[row..=row]);
            stepped.push(stepper.predict(inputs, table.times.as_ref().map(|times| times[row]))?);
            stepper.observe(table.target[row])?;
        }
        assert!(before > 0 && ALLOCATIONS.get() == before, "{name}");
        assert_eq!(stepped, model.predict(&table.all())?[FITTED..], "{name}");
    }
    Ok(())
}

#[test]
fn batches_between_gaps_have_the_bits_of_the_stepper_for_every_kind() -> Result<(), FwfError> {
    for Example { name, table, model } in &*EXAMPLES {
        let repeated = |values: &Vec<f64>| values.repeat(20);
        let times = table.times.as_ref().map(|times| times.repeat(20));
        let table = Table {
            target: repeated(&table.target),
            input: table.input.as_ref().map(repeated),
            times,
        };
        let mut table = table.without_targets([3, 900, 901, 950].into_iter().chain(6000..6200));
        table.input.iter_mut().for_each(|input| input[3000] = f64::NAN);

        for observed in [table.target.len(), 700] {
            let (mut stepper, mut stepped) = (model.fresh_stepper(), Vec::new());
            for (row, &target) in table.target.iter().enumerate() {
                let inputs = table.input.as_ref().map_or(&[][..], |input| &input[row..=row]);
                stepped
                    .push(stepper.predict(inputs, table.times.as_ref().map(|times| times[row]))?);
                stepper.observe(if row < observed { target } else { f64::NAN })?;
            }
            let batched = if observed == 700 {
                model.simulate(&table.all(), 700)?
            } else {
                model.predict(&table.all())?
            };
            let first = stepped.iter().position(|prediction| !prediction.value.is_nan()).unwrap();
            if model.report().choices.iter().any(|choice| choice.smoothing.is_some()) {
                // A smoothing's scans add in another order than single steps do, so they round
                // differently.
                let ratios = batched.iter().zip(&stepped).map(|(p, q)| p.value / q.value);
                assert!(
                    ratios.skip(first).all(|ratio| (ratio - 1.0).abs() < 1e-10),
                    "{name}, {observed}"
                );
            } else {
                assert!(batched[first..] == stepped[first..], "{name}, {observed}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_filters_stepper_does_not_allocate() -> Result<(), FwfError> {
    let config = FwfConfig::new(3, 4).with_linear(true).with_poles(9).with_outputs(Some(2));
    let mut stepper = config.init(&Device::flex())?.stepper()?;
    let before = ALLOCATIONS.get();
    stepper.step(&[0.1, 0.2, 0.3])?;
    stepper.reset();
    assert!(before > 0 && ALLOCATIONS.get() == before);
    Ok(())
}

#[test]
fn a_long_series_is_predicted_as_a_stepper_would_on_any_number_of_threads() -> Result<(), FwfError>
{
    let shocks = noise(26_000, 0.5, 9);
    let mut series = recursion(26_000, |t, y| y[t - 1].sin() - 0.3 * y[t - 2] + shocks[t]);
    let model = Fit::new().kind(Kind::Additive).lags(3).run(&[Series::new(&series[..500])])?;
    series[4330..4336].fill(f64::NAN);
    series[5000..9000].iter_mut().step_by(3).for_each(|value| *value = f64::NAN);

    let mut stepper = model.fresh_stepper();
    let mut step = |&target: &f64| {
        let prediction = stepper.predict(&[], None);
        stepper.observe(target).and(prediction)
    };
    let want = series.iter().map(&mut step).collect::<Result<Vec<_>, _>>()?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    assert_eq!(pool.install(|| model.predict(&Series::new(series)))?[3..], want[3..]);
    Ok(())
}
