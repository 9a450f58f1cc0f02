//! Many series at once.

use anyhow::Result;
use burn_fwf::{FileProblem, Fit, Forecaster, FwfError, Panel, Series};
use jiff::{ToSpan, civil::date};

use crate::support::*;

const YEAR: [f64; 12] = [0.8, 0.75, 0.9, 0.95, 1.0, 1.15, 1.3, 1.25, 1.05, 0.95, 0.85, 1.05];

/// Shops of many sizes that share a year. Each has `rows` months, and then six to forecast.
fn shops(count: usize, rows: usize) -> Vec<Table> {
    let shop = |index: usize| {
        let months = date(2020, 1, 1).at(0, 0, 0, 0).series(1.month()).skip(index % 12);
        let times: Vec<_> = months.take(rows + 6).collect();
        let sales = times.iter().zip(noise(rows + 6, 0.02, index as u64));
        let target = sales
            .map(|(time, error)| (10 + index) as f64 * (YEAR[time.month() as usize - 1] + error));
        Table { target: target.collect(), input: None, times: Some(times) }
    };
    (0..count).map(shop).collect()
}

fn named(tables: &[Table], rows: usize) -> Vec<(String, Series)> {
    tables
        .iter()
        .enumerate()
        .map(|(index, table)| (index.to_string(), table.rows(0..rows)))
        .collect()
}

#[test]
fn series_too_short_to_show_a_season_learn_it_together() -> Result<()> {
    let (tables, fit) = (shops(60, 10), Fit::new().horizon(6));
    let panel = fit.run_panel(&named(&tables, 10))?;
    let (mut alone, mut together) = (0.0, 0.0);
    for (index, table) in tables.iter().enumerate() {
        let error =
            |model: &Forecaster| anyhow::Ok(table.rmse(10, &model.forecast(&table.rows(10..16))?));
        alone += error(&fit.run(&[table.rows(0..10)])?)?;
        together += error(&panel.models[&index.to_string()])?;
    }
    assert!(together < 0.5 * alone, "{together} and {alone}");
    assert!(panel.models["0"].report().choices[0].shared);
    Ok(())
}

#[test]
fn a_bad_series_is_a_failure_of_its_own() -> Result<()> {
    let mut series = named(&shops(3, 20), 20);
    series.insert(1, ("bad".into(), Series::new([1.0, f64::INFINITY, 2.0])));
    let panel = Fit::new().run_panel(&series)?;
    assert_eq!(Vec::from_iter(panel.models.keys()), ["0", "1", "2"]);
    assert!(matches!(&panel.failures[..], [only] if only.name == "bad"));
    series.push(series[0].clone());
    assert_eq!(Fit::new().run_panel(&series).unwrap_err(), FwfError::RepeatedSeries("0".into()));
    assert!(Fit::new().horizon(0).run_panel(&[]).is_err());
    Ok(())
}

#[test]
fn a_panel_repeats_on_any_threads_and_is_saved_and_updated_whole() -> Result<()> {
    let (tables, folder) = (shops(30, 12), tempfile::tempdir()?);
    let fitted = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        anyhow::Ok(pool.install(|| Fit::new().run_panel(&named(&tables, 12)))?)
    };
    let (mut panel, path) = (fitted(1)?, folder.path().join("panel"));
    fitted(3)?.save(&path)?;
    let mut loaded = Panel::load(&path)?;
    let [own, theirs] = [&mut panel, &mut loaded].map(|panel| {
        let model = panel.models.get_mut("7").unwrap();
        assert!(model.report().choices.iter().any(|choice| choice.shared));
        model.update(&tables[7].rows(12..15), 0.0).unwrap();
        bits(&model.forecast(&tables[7].rows(15..18)).unwrap())
    });
    assert_eq!((own, loaded.models.len()), (theirs, 30));
    assert!(matches!(
        Forecaster::load(&path),
        Err(FwfError::File { problem: FileProblem::Panel, .. })
    ));
    Ok(())
}
