//! One series' rows of a file, before they are placed in time.

use anyhow::{Result, bail, ensure};

use super::{Key, Recording};
use crate::{
    formatting::count,
    time::{Grid, GridOptions, Stamp, TimeStyle, Timeline, Times, Zone},
};

/// With this share of times absent and no target of 0, the file may list only the times of events.
const MANY_ABSENT: f64 = 0.25;

/// The rows of one series, in file order.
#[derive(Clone)]
pub struct RawSeries {
    pub key: Key,
    /// The target, if there is one, and then the inputs.
    pub columns: Vec<Vec<f64>>,
    pub times: Option<Times>,
    /// An error message for the series' first cell that cannot be read.
    pub error: Option<String>,
}

/// What all the series of one file have in common.
#[derive(Clone)]
pub struct FileInfo {
    /// The file's name, as messages give it.
    pub name: String,
    pub has_target: bool,
    pub absent_is_zero: bool,
    pub ignores_time: bool,
    pub lacks_year: bool,
    pub zone: Option<Zone>,
}

impl RawSeries {
    /// A series of one row, which has a target of 0 at this time.
    pub fn single_zero(key: Key, columns: usize, style: TimeStyle, stamp: Stamp) -> Self {
        let mut times = Times::new(style);
        times.push(stamp, 0);
        let mut raw =
            Self { key, columns: vec![Vec::new(); columns], times: Some(times), error: None };
        raw.insert_zero(0);
        raw
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(1, Vec::len)
    }

    /// Adds the rows of the same series from another file.
    pub fn append(&mut self, other: Self) {
        self.columns.iter_mut().zip(other.columns).for_each(|(column, more)| column.extend(more));
        if let (Some(times), Some(more)) = (&mut self.times, &other.times) {
            (0..more.len()).for_each(|row| times.push_from(more, row));
        }
        self.error = self.error.take().or(other.error);
    }

    /// Adds a last row with a target of 0, if `stamp` is later than every row.
    pub fn pad_end_to(&mut self, stamp: Stamp) {
        if let Some(times) = &mut self.times
            && times.bounds().is_some_and(|[_, last]| last.wall < stamp.wall)
        {
            times.push(stamp, 0);
            self.insert_zero(self.rows());
        }
    }

    /// Adds a first row with a target of 0, if `stamp` is earlier than every row.
    pub fn pad_start_to(&mut self, stamp: Stamp) {
        if let Some(times) = &mut self.times
            && times.bounds().is_some_and(|[first, _]| stamp.wall < first.wall)
        {
            times.push_front(stamp);
            self.insert_zero(0);
        }
    }

    fn insert_zero(&mut self, row: usize) {
        let values = std::iter::once(0.0).chain(std::iter::repeat(f64::NAN));
        self.columns.iter_mut().zip(values).for_each(|(column, value)| column.insert(row, value));
    }

    /// Puts the rows on a `known` grid, or on a grid inferred from them.
    pub fn place(self, info: &FileInfo, known: Option<&Grid>) -> Result<Recording> {
        let (rows, grid) = (self.rows(), known.filter(|grid| grid.has_times()));
        let Self { mut columns, times, error, .. } = self;
        if let Some(error) = error {
            bail!(error);
        }
        let mut timeline = match times {
            Some(mut times) => {
                if info.lacks_year {
                    times.roll_over_years();
                }
                let options = GridOptions {
                    known: grid,
                    zone: info.zone.as_ref(),
                    sparse: info.absent_is_zero,
                };
                Timeline::new(times, &mut columns, options)?
            }
            None => {
                ensure!(
                    grid.is_none() || info.ignores_time,
                    "the fitted data had times, but this file has none; name the column with \
                     --time, or use --no-time"
                );
                Timeline::numbered(rows)
            }
        };
        let mut notes = std::mem::take(&mut timeline.notes);
        notes.extend(
            info.lacks_year.then(|| "the times have no year, so one stands in for it".into()),
        );
        let mut target = if info.has_target { columns.remove(0) } else { Vec::new() };
        let (slots, absent) = (timeline.len(), timeline.len() - timeline.rows());
        if info.has_target && absent > 0 {
            if info.absent_is_zero {
                timeline.absent_slots().for_each(|slot| target[slot] = 0.0);
                notes.push(format!("read {} as 0", count(absent, "absent time")));
            } else if absent as f64 >= MANY_ABSENT * slots as f64 && !target.contains(&0.0) {
                notes.push(format!(
                    "{} times have no row, {absent} of {slots}, and count as missing; \
                     --absent zero reads them as 0",
                    if 2 * absent > slots { "most" } else { "many" }
                ));
            }
        }
        Ok(Recording { name: info.name.clone(), target, inputs: columns, timeline, notes })
    }
}
