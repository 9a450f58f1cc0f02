//! A scratch folder to run commands in, and small series whose laws are known.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use jiff::{ToSpan, civil::date};
use tempfile::TempDir;

/// Flags for a quick fit that suits [`plant`].
pub const LINEAR: &str = "--model linear --lags 2";

pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Printed {
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    /// A folder with copies of these files from the crate's `tests` folder.
    pub fn copying(paths: &[impl AsRef<Path>]) -> Self {
        let (source, folder) =
            (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests"), Self::with(&[]));
        for path in paths.iter().map(AsRef::as_ref) {
            fs::copy(source.join(path), folder.0.path().join(path.file_name().unwrap())).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fwf"));
        command.args(line.split_whitespace()).current_dir(&self.0).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Printed {
        finish(&mut self.command(line), &[0])
    }

    /// Runs a command that must fail with one message, and nothing on standard output.
    #[track_caller]
    pub fn refuses(&self, line: &str, phrases: &[&str]) {
        let Printed { out, err } = finish(&mut self.command(line), &[1, 2]);
        assert_eq!((out.as_str(), err.matches("error:").count()), ("", 1), "{err}");
        assert_says(&err, phrases);
    }
}

#[track_caller]
pub fn finish(command: &mut Command, codes: &[i32]) -> Printed {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        output.status.code().is_some_and(|code| codes.contains(&code)),
        "{}: {err}",
        output.status
    );
    Printed { out, err }
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

impl Printed {
    pub fn cells(&self, name: &str) -> Vec<&str> {
        let mut lines = self.out.lines();
        let column = lines.next().unwrap().split(',').position(|header| header == name).unwrap();
        lines.map(|line| line.split(',').nth(column).unwrap()).collect()
    }

    pub fn numbers(&self, name: &str) -> Vec<f64> {
        let number = |cell: &str| if cell.is_empty() { f64::NAN } else { cell.parse().unwrap() };
        self.cells(name).into_iter().map(number).collect()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

#[derive(Clone)]
pub struct Day {
    pub date: String,
    pub u: f64,
    pub y: f64,
}

/// Values from -1 to 1 with no pattern, the same on every run.
pub fn noise(seed: u64) -> impl Iterator<Item = f64> {
    let next = |state: &u64| {
        Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407))
    };
    std::iter::successors(Some(seed), next)
        .skip(3)
        .map(|state| (state >> 44) as f64 / 524288.0 - 1.0)
}

/// Daily rows from 2020-01-01 that follow `y[t] = 5 + y[t-1]/2 + 2·u[t]`, with noise of up to 0.01.
pub fn plant(days: usize) -> Vec<Day> {
    let mut y = 10.0;
    let dates = date(2020, 1, 1).series(1.day());
    let rows = dates.zip(noise(1).zip(noise(2))).map(|(date, (u, error))| {
        y = 5.0 + 0.5 * y + 2.0 * u + 0.01 * error;
        Day { date: date.to_string(), u, y }
    });
    rows.take(days).collect()
}

/// The days as CSV with the columns `date,u,y`. NaN is written as an empty cell.
pub fn dated(days: &[Day]) -> String {
    let rows = days.iter().map(|Day { date, u, y }| format!("{date},{u},{y}\n"));
    format!("date,u,y\n{}", rows.collect::<String>().replace("NaN", ""))
}

/// The days as CSV with the columns `u,y`.
pub fn undated(days: &[Day]) -> String {
    dated(days).lines().map(|line| format!("{}\n", line.split_once(',').unwrap().1)).collect()
}

/// A folder where `m` is fitted on `old.csv`, the first 300 of 400 days; the rest are `new.csv`.
pub fn fitted(write: fn(&[Day]) -> String) -> (Folder, Vec<Day>) {
    let days = plant(400);
    let [old, new, all] = [&days[..300], &days[300..], &days].map(write);
    let folder = Folder::with(&[("old.csv", &old), ("new.csv", &new), ("all.csv", &all)]);
    folder.run(&format!("fit old.csv --input u --output m {LINEAR}"));
    (folder, days)
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: impl IntoIterator<Item = f64>, tolerance: f64) {
    let expected: Vec<f64> = expected.into_iter().collect();
    assert_eq!(found.len(), expected.len());
    for (row, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "row {row}: {found} is not {expected}");
    }
}
