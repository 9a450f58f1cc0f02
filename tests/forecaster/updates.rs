//! Adding rows to a fitted model.

use burn_fwf::{Fit, Forecaster, FwfError, Kind, Series, Updated};

use crate::support::*;

fn updatable() -> impl Iterator<Item = &'static Example> {
    EXAMPLES.iter().filter(|example| !["memory", "free-run"].contains(&example.name))
}

/// Returns a model's predictions for the whole table, followed by its forecast of the three rows
/// after the fitted ones.
fn outputs(model: &Forecaster, table: &Table) -> Vec<f64> {
    let next = model.fitted_rows().end as usize;
    let forecast = model.forecast(&table.rows(next..next + 3)).unwrap();
    values(&[model.predict(&table.all()).unwrap(), forecast].concat())
}

#[test]
fn updates_equal_a_refit_on_all_the_rows() -> Result<(), FwfError> {
    for Example { name, table, model } in updatable() {
        let table = table.clone().without_targets([401, 406, 407, 408]);
        let (mut updated, mut refitted) = (model.clone(), model.clone());
        updated.update(&table.rows(FITTED..406), 0.0)?;
        updated.update(&table.rows(409..460), 0.0)?;
        assert_eq!(
            updated.update(&table.rows(100..497), 0.0)?,
            Updated { skipped: 360, added: 37 }
        );
        refitted.refit(&[table.rows(0..497)])?;
        assert_eq!(updated.fitted_rows(), 0..497);
        assert_within(&outputs(&updated, &table), &outputs(&refitted, &table), 1e-5, name);
        assert_ne!(bits(&updated.predict(&table.all())?), bits(&model.predict(&table.all())?));
    }
    Ok(())
}

#[test]
fn repeating_an_update_changes_nothing() -> Result<(), FwfError> {
    for Example { name, table, model } in updatable() {
        let rows = table.clone().without_targets(448..450).rows(390..450);
        let mut model = model.clone();
        model.update(&rows, 0.01)?;
        let once = outputs(&model, table);
        assert_eq!(model.update(&rows, 0.01)?.added, 0);
        assert_within(&outputs(&model, table), &once, 0.0, name);
    }
    Ok(())
}

#[test]
fn an_update_fills_a_gap_at_the_end() -> Result<(), FwfError> {
    let Example { table, model, .. } = example("linear");
    let (mut late, mut prompt) = (model.clone(), model.clone());
    late.update(&table.clone().without_targets(440..450).rows(FITTED..450), 0.02)?;
    assert_eq!(late.update(&table.rows(FITTED..450), 0.02)?, Updated { skipped: 40, added: 10 });
    prompt.update(&table.rows(FITTED..450), 0.02)?;
    assert_within(&outputs(&late, table), &outputs(&prompt, table), 1e-9, "filled");
    Ok(())
}

#[test]
fn forgetting_follows_a_change_in_the_system() -> Result<(), FwfError> {
    let shocks = noise(2400, 1.0, 3);
    let gain = |t| if t < 1500 { 0.8 } else { -0.8 };
    let table = Table::of(recursion(2400, |t, y| gain(t) * y[t - 1] + shocks[t]));
    let model = Fit::new().kind(Kind::Linear).lags(1).run(&[table.rows(0..1500)])?;
    let error = |forget| {
        let mut model = model.clone();
        model.update(&table.rows(1500..2000), forget)?;
        Ok(table.rmse(2000, &model.predict(&table.all())?[2000..]))
    };
    assert!(error(0.01)? < 1.15 && error(0.0)? > 1.8);
    Ok(())
}

#[test]
fn a_refused_update_leaves_the_model_as_it_was() {
    let refusal = |name, series: Series, forget| {
        let Example { table, model, .. } = example(name);
        let mut updated = model.clone();
        let message = updated.update(&series, forget).unwrap_err().to_string();
        assert_within(&outputs(&updated, table), &outputs(model, table), 0.0, name);
        message
    };
    let rows = |name| example(name).table.rows(FITTED..ROWS);
    assert!(refusal("memory", rows("memory"), 0.0).starts_with("a model with memory cannot"));
    assert!(refusal("free-run", rows("free-run"), 0.0).contains("trained on free runs"));
    assert!(refusal("linear", rows("linear"), 1.0).starts_with("`forget` must be"));
    assert!(refusal("linear", Series::new([1.0]), 0.0).contains("starting_at"));
    assert!(
        refusal("linear", Series::new([1.0]).starting_at(i64::MAX), 0.0).contains("rows between")
    );
    assert!(
        refusal("linear", Series::new([1e300, -1e300].repeat(5)).starting_at(400), 0.0)
            .contains("overflowed")
    );
}

#[test]
fn forgetting_does_not_depend_on_how_rows_are_batched() -> Result<(), FwfError> {
    let shocks = noise(400, 1.0, 5);
    let mut series = recursion(400, |t, y| 0.3 * y[t - 1] + shocks[t]);
    series[150..300].fill(f64::NAN);
    let table = Table::of(series);
    let mut at_once = Fit::new().kind(Kind::Additive).lags(2).run(&[table.rows(0..150)])?;
    let mut in_parts = at_once.clone();
    at_once.update(&table.rows(150..390), 0.1)?;
    for rows in [150..301, 301..305, 305..390] {
        in_parts.update(&table.rows(rows), 0.1)?;
    }
    assert_within(&outputs(&in_parts, &table), &outputs(&at_once, &table), 1e-9, "in parts");
    Ok(())
}
