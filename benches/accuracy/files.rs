//! Reads the public data sets, from a folder that is not part of this project.

use std::{fs, ops::Range, path::Path};

use anyhow::{Context, Result};
use burn_fwf::Series;
use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::Offset,
};

/// A target series with its input series and, optionally, the time of each row.
#[derive(Clone)]
pub struct Table {
    pub target: Vec<f64>,
    inputs: Vec<Vec<f64>>,
    times: Option<Vec<DateTime>>,
}

impl Table {
    /// Reads a table from a file. `columns` gives the index of the target's column and then those
    /// of the inputs, counting from 0. If `timed` is set, column 0 holds the times.
    ///
    /// A CSV file must have a header line. A file with one number on each line must have none.
    pub fn read(path: &Path, columns: &[usize], timed: bool) -> Result<Self> {
        let text =
            fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))?;
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        let rows: Vec<Vec<&str>> = lines
            .skip(usize::from(text.contains(',')))
            .map(|line| line.split(',').collect())
            .collect();
        let column = |&index: &usize| -> Result<Vec<f64>> {
            let number = |cell: &str| Ok(if cell.is_empty() { f64::NAN } else { cell.parse()? });
            rows.iter().map(|row| number(row[index].trim())).collect()
        };
        let time = |row: &Vec<&str>| match row[0].parse::<Timestamp>() {
            Ok(instant) => Ok(Offset::UTC.to_datetime(instant)),
            Err(_) => row[0].parse::<Date>().map(DateTime::from),
        };
        Ok(Self {
            target: column(&columns[0])?,
            inputs: columns[1..].iter().map(column).collect::<Result<_>>()?,
            times: timed.then(|| rows.iter().map(time).collect::<Result<_, _>>()).transpose()?,
        })
    }

    pub fn followed_by(mut self, later: Self) -> Self {
        self.target.extend(later.target);
        self.inputs.iter_mut().zip(later.inputs).for_each(|(input, more)| input.extend(more));
        self
    }

    pub fn len(&self) -> usize {
        self.target.len()
    }

    pub fn series(&self, rows: Range<usize>) -> Series {
        let mut series = Series::new(&self.target[rows.clone()]);
        for (index, input) in self.inputs.iter().enumerate() {
            series = series.with_input(index.to_string(), &input[rows.clone()]);
        }
        self.times.iter().fold(series, |series, times| series.with_times(&times[rows.clone()]))
    }

    pub fn inputs_at(&self, row: usize) -> (Vec<f64>, Option<DateTime>) {
        (
            self.inputs.iter().map(|input| input[row]).collect(),
            self.times.as_ref().map(|times| times[row]),
        )
    }
}
