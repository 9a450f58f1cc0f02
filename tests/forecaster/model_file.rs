//! Saving and loading.

use std::{fs, path::PathBuf};

use anyhow::Result;
use burn_fwf::{FileProblem, Forecaster, FwfError, Panel, Series};
use ciborium::Value;
use jiff::{SignedDuration, civil::date};

use crate::support::*;

fn fixtures() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/forecaster/fixtures")
}

/// Returns numbers that identify a model's behaviour: a forecast with its band, and the same again
/// after an update if the model allows one. No random numbers are used, so the saved results stay
/// valid when a generator changes.
fn signature(mut model: Forecaster) -> Result<Vec<f64>> {
    let rows = |first: usize| {
        let start = date(2024, 4, 10).at(0, 0, 0, 0);
        let times = (first..first + 8).map(|t| start + SignedDuration::from_hours(6 * t as i64));
        let wave: Vec<f64> = (first..first + 8).map(|t| 0.3 * (t as f64).sin()).collect();
        Series::new(wave.clone()).with_input("u", wave).with_times(Vec::from_iter(times))
    };
    let (band, forecast) = (model.band(0.9)?, model.forecast(&rows(0))?);
    let mut numbers: Vec<f64> =
        forecast.into_iter().flat_map(|p| <[f64; 2]>::from(band.around(p))).collect();
    numbers.push(model.explain().modes[0].share);
    if model.update(&rows(0).starting_at(model.fitted_rows().end), 0.0).is_ok() {
        numbers.push(model.forecast(&rows(8))?[0].value);
    }
    Ok(numbers)
}

#[test]
fn every_released_format_still_opens() -> Result<()> {
    let mut count = 0;
    for entry in fs::read_dir(fixtures())? {
        let path = entry?.path();
        if path.is_dir() {
            continue;
        }
        for model in Panel::load(&path)?.models.into_values() {
            let expected: Vec<f64> = serde_json::from_str(&model.metadata)?;
            assert_within(&signature(model)?, &expected, 1e-4, &path.display().to_string());
        }
        count += 1;
    }
    assert!(count >= EXAMPLES.len());
    Ok(())
}

/// A mixed model of changes with one lag, fitted on a random walk. Its modes read no column at all.
#[test]
fn format_1_modes_that_were_constants_keep_their_forecast() -> Result<()> {
    let model = Forecaster::load(fixtures().join("special/1-constant-modes.fwf"))?;
    let forecast = Vec::from_iter(model.forecast(&Series::unknown(3))?.iter().map(|p| p.value));
    let from_version_0_1_1 = [85.69173748754723, 86.1159682540225, 86.54019902049774];
    assert_within(&forecast, &from_version_0_1_1, 1e-10, "forecast");
    Ok(())
}

#[test]
#[ignore = "writes fixtures; run it once for each new format"]
fn add_fixtures_of_the_current_format() -> Result<()> {
    let (folder, mut panel) = (tempfile::tempdir()?, Panel::default());
    for Example { name, model, .. } in &*EXAMPLES {
        let (mut model, scratch) = (model.clone(), folder.path().join(name));
        model.metadata = serde_json::to_string(&signature(model.clone())?)?;
        model.save(&scratch)?;
        let path = fixtures().join(format!("{}-{name}.fwf", fs::read(&scratch)?[8]));
        // A released fixture is never replaced.
        if !path.exists() {
            fs::copy(scratch, path)?;
        }
        if ["smoothed", "mixed"].contains(name) {
            panel.models.insert(name.to_string(), model);
        }
    }
    panel.save(folder.path().join("panel"))?;
    let format = fs::read(folder.path().join("panel"))?[8];
    let path = fixtures().join(format!("{format}-panel.fwf"));
    if !path.exists() {
        panel.save(path)?;
    }
    Ok(())
}

#[test]
fn a_loaded_model_gives_the_same_bits() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for Example { name, table, model } in &*EXAMPLES {
        model.save(folder.path().join("model"))?;
        let loaded = Forecaster::load(folder.path().join("model"))?;
        assert_eq!(
            bits(&loaded.predict(&table.all())?),
            bits(&model.predict(&table.all())?),
            "{name}"
        );
        assert_eq!((loaded.report(), loaded.explain()), (model.report(), model.explain()));
        assert_eq!(signature(loaded)?, signature(model.clone())?);
    }
    assert_eq!(fs::read_dir(folder.path())?.count(), 1);
    Ok(())
}

#[test]
fn damaged_foreign_and_newer_files_are_named_as_such() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model");
    example("linear").model.save(&path)?;
    let good = fs::read(&path)?;
    let problem = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        match Forecaster::load(&path) {
            Err(FwfError::File { problem, .. }) => problem,
            other => panic!("{other:?}"),
        }
    };
    for at in (0..20).chain((20..good.len()).step_by(97)) {
        assert_eq!(problem(&good[..at]), FileProblem::Damaged);
        let mut flipped = good.clone();
        flipped[at.max(12)] ^= 4;
        assert_eq!(problem(&flipped), FileProblem::Damaged);
    }
    assert_eq!(problem(b"time,value\n1,2\n"), FileProblem::Foreign);
    let newer = [&good[..8], &9u32.to_le_bytes(), &good[12..]].concat();
    assert_eq!(problem(&newer), FileProblem::Newer { found: 9, newest: 2 });

    let nowhere = folder.path().join("no/such/model");
    let message = example("linear").model.save(&nowhere).unwrap_err().to_string();
    assert!(message.starts_with(nowhere.to_str().unwrap()), "{message}");
    Ok(())
}

#[cfg(unix)]
#[test]
fn saving_goes_through_links_and_replaces_only_regular_files() -> Result<()> {
    use std::os::unix::{
        fs::{PermissionsExt, symlink},
        net::UnixListener,
    };

    let (folder, model) = (tempfile::tempdir()?, &example("linear").model);
    let [link, middle, target, socket] =
        ["link", "middle", "target", "socket"].map(|name| folder.path().join(name));
    symlink("middle", &link)?;
    symlink("target", &middle)?;
    // At first, the file that the links point to does not exist.
    model.save(&link)?;
    fs::write(&target, "an older model")?;
    fs::set_permissions(&target, fs::Permissions::from_mode(0o600))?;
    model.save(&link)?;
    Forecaster::load(&target)?;
    assert!(link.is_symlink() && middle.is_symlink());
    assert_eq!(target.metadata()?.permissions().mode() & 0o777, 0o600);

    let _listener = UnixListener::bind(&socket)?;
    assert!(model.save(&socket).unwrap_err().to_string().contains("not a regular file"));
    assert!(!socket.is_file());
    Ok(())
}

/// Lists every way to change one field a little. In a long list, only the first and last entries
/// are changed.
fn variants(value: &Value) -> Vec<Value> {
    let number = |number: i128| {
        Value::Integer(number.clamp(i64::MIN.into(), u64::MAX.into()).try_into().unwrap())
    };
    match value {
        Value::Integer(old) => {
            [0, i128::from(*old) + 1, i128::from(*old) - 1, 1 << 40, i128::MAX].map(number).into()
        }
        Value::Float(_) => [0.0, -1.0, f64::NAN].map(Value::Float).into(),
        Value::Bool(old) => vec![Value::Bool(!old)],
        Value::Array(items) if !items.is_empty() => {
            let resized = [Vec::new(), items[1..].to_vec(), [&items[..], &items[..1]].concat()];
            let ends = [0, items.len() - 1].into_iter().take(items.len());
            let changed = ends.flat_map(|at| {
                variants(&items[at]).into_iter().map(move |new| replaced(items, at, new))
            });
            resized.into_iter().chain(changed).map(Value::Array).collect()
        }
        Value::Map(fields) => {
            let of_field = |(at, (name, old)): (usize, &(Value, Value))| {
                let new = variants(old).into_iter().chain([Value::Null]);
                new.map(|new| Value::Map(replaced(fields, at, (name.clone(), new))))
                    .collect::<Vec<_>>()
            };
            // The report is only displayed, so no value in it can break the model.
            fields
                .iter()
                .enumerate()
                .filter(|(_, (name, _))| name.as_text() != Some("report"))
                .flat_map(of_field)
                .collect()
        }
        _ => Vec::new(),
    }
}

fn replaced<T: Clone>(items: &[T], at: usize, new: T) -> Vec<T> {
    [&items[..at], &[new], &items[at + 1..]].concat()
}

#[test]
fn a_changed_field_with_a_right_checksum_is_refused_or_harmless() -> Result<()> {
    let (folder, table) = (tempfile::tempdir()?, Table::demand(130));
    for name in ["1-additive", "1-linear", "1-memory", "2-additive", "2-memory", "2-smoothed"] {
        let bytes = fs::read(fixtures().join(format!("{name}.fwf")))?;
        let (path, mut counts) = (folder.path().join(name), [0; 2]);
        for variant in variants(&ciborium::from_reader(&bytes[12..])?) {
            let mut changed = bytes[..12].to_vec();
            ciborium::into_writer(&variant, &mut changed)?;
            changed.extend(crc32fast::hash(&changed).to_le_bytes());
            fs::write(&path, changed)?;
            let loaded = Forecaster::load(&path);
            counts[usize::from(loaded.is_ok())] += 1;
            // Any of these may fail, but none may panic.
            if let Ok(mut model) = loaded {
                let (series, end) = (table.all(), model.fitted_rows().end);
                let _ = (
                    model.predict(&series),
                    model.forecast(&series),
                    model.explain(),
                    model.last_targets(),
                );
                let _ = (model.band(0.9), model.stepper().predict(&[0.0], None));
                let _ = model.update(&series.starting_at(end), 0.1);
            }
        }
        assert!(
            counts.iter().all(|&count| count > 20),
            "{name}: {counts:?} were refused and loaded"
        );
    }
    Ok(())
}
