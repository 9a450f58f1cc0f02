//! One series' rows of a file, before they are placed in time.

use anyhow::{Result, anyhow, ensure};

use super::{Key, Recording};
use crate::{
    time::{Grid, Placing, Stamp, Style, Timeline, Times, Zone},
    words::count,
};

/// With this share of times absent and no target of 0, the file may list only the times of events.
const MANY_ABSENT: f64 = 0.25;

#[derive(Clone)]
pub struct Part {
    pub key: Key,
    /// The target, if there is one, and then the inputs.
    pub columns: Vec<Vec<f64>>,
    pub times: Option<Times>,
    /// The first of its cells that cannot be read.
    pub fault: Option<String>,
}

/// What the parts of one file have in common.
#[derive(Clone)]
pub struct Source {
    /// The file, as messages call it.
    pub name: String,
    pub has_target: bool,
    pub absent_is_zero: bool,
    pub ignores_time: bool,
    pub lacks_year: bool,
    pub zone: Option<Zone>,
}

impl Part {
    /// One with only a target of 0 at this time.
    pub fn idle(key: Key, columns: usize, style: Style, stamp: Stamp) -> Self {
        let mut times = Times::new(style);
        times.push(stamp, 0);
        let mut part =
            Self { key, columns: vec![Vec::new(); columns], times: Some(times), fault: None };
        part.insert_zero(0);
        part
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(1, Vec::len)
    }

    /// Adds the rows of the same series from another file.
    pub fn append(&mut self, other: Self) {
        self.columns.iter_mut().zip(other.columns).for_each(|(own, more)| own.extend(more));
        if let (Some(times), Some(more)) = (&mut self.times, &other.times) {
            (0..more.len()).for_each(|row| times.push_from(more, row));
        }
        self.fault = self.fault.take().or(other.fault);
    }

    /// Adds a row with a target of 0, if this time comes after all of its own.
    pub fn stretch_to(&mut self, stamp: Stamp) {
        if let Some(times) = &mut self.times
            && times.ends().is_some_and(|[_, last]| last.wall < stamp.wall)
        {
            times.push(stamp, 0);
            self.insert_zero(self.rows());
        }
    }

    /// The same, if it comes before them.
    pub fn stretch_back_to(&mut self, stamp: Stamp) {
        if let Some(times) = &mut self.times
            && times.ends().is_some_and(|[first, _]| stamp.wall < first.wall)
        {
            times.push_front(stamp);
            self.insert_zero(0);
        }
    }

    fn insert_zero(&mut self, row: usize) {
        let values = std::iter::once(0.0).chain(std::iter::repeat(f64::NAN));
        self.columns.iter_mut().zip(values).for_each(|(column, value)| column.insert(row, value));
    }

    /// Puts the rows on a `known` grid, or on their own.
    pub fn place(self, source: &Source, known: Option<&Grid>) -> Result<Recording> {
        let (rows, grid) = (self.rows(), known.filter(|grid| grid.has_times()));
        let Self { mut columns, times, fault, .. } = self;
        fault.map_or(Ok(()), |fault| Err(anyhow!(fault)))?;
        let mut timeline = match times {
            Some(mut times) => {
                if source.lacks_year {
                    times.turn_years();
                }
                let placing = Placing {
                    known: grid,
                    zone: source.zone.as_ref(),
                    sparse: source.absent_is_zero,
                };
                Timeline::new(times, &mut columns, placing)?
            }
            None => {
                ensure!(
                    grid.is_none() || source.ignores_time,
                    "the fitted data had times, but this file has none; name the column with \
                     --time, or use --no-time"
                );
                Timeline::numbered(rows)
            }
        };
        let mut notes = std::mem::take(&mut timeline.notes);
        notes.extend(
            source.lacks_year.then(|| "the times have no year, so one stands in for it".into()),
        );
        let mut target = if source.has_target { columns.remove(0) } else { Vec::new() };
        let (slots, absent) = (timeline.len(), timeline.len() - timeline.rows());
        if source.has_target && absent > 0 {
            if source.absent_is_zero {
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
        Ok(Recording { name: source.name.clone(), target, inputs: columns, timeline, notes })
    }
}
