//! The series that one file holds.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::{
    Key, RawSeries, Recording, Schema, columns::Selection, key::KeyIndex, labels,
    raw_series::FileInfo,
};
use crate::{
    table::Table,
    time::{Grid, RepeatedTime, Stamp},
};

/// All the series of one file, read but not yet placed on a grid.
pub struct FileContents {
    pub(super) info: FileInfo,
    /// The series, in the order that they first appear.
    pub raw_series: Vec<RawSeries>,
    /// Notes on what was skipped or corrected in the file as a whole.
    pub notes: Vec<String>,
    /// This is `None` in a file of future inputs. Its grid is a placeholder, which
    /// [`schema`](Self::schema) replaces.
    pub(super) schema: Option<Schema>,
    pub(super) table: Table,
    pub(super) selection: Selection,
}

impl FileContents {
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// The schema to save with the model of a series on this grid.
    pub fn schema(&self, grid: &Grid) -> Result<Schema> {
        Ok(Schema { grid: grid.clone(), ..self.schema.clone().context("there is no target")? })
    }

    /// Adds another file's rows to the series that they belong to.
    pub fn append(&mut self, other: Self) -> Result<()> {
        let [ours, theirs] = [&*self, &other].map(|file| {
            let times = file.raw_series[0].times.as_ref()?;
            Some((times.style.is_calendar(), times.bounds()?[0].offset.is_some()))
        });
        ensure!(
            ours == theirs,
            "{}: its times are not of the same kind as those of {}",
            other.name(),
            self.name()
        );
        let mut keys = KeyIndex::default();
        for raw in std::mem::take(&mut self.raw_series).into_iter().chain(other.raw_series) {
            match self.raw_series.get_mut(keys.index_of(raw.key.clone())) {
                Some(earlier) => earlier.append(raw),
                None => self.raw_series.push(raw),
            }
        }
        self.notes.extend(other.notes.iter().map(|note| format!("{}: {note}", other.info.name)));
        self.info.name += &format!(", {}", other.info.name);
        Ok(())
    }

    /// Adds each series among `keys` that has no rows in the file, as a single row of 0 at the
    /// file's last time. This applies only under `--absent zero`, where no rows means all zeros.
    pub fn add_absent_series<'a>(&mut self, keys: impl Iterator<Item = &'a Key>) {
        let Some((last, style)) =
            self.last_time().zip(self.raw_series[0].times.as_ref().map(|times| times.style))
        else {
            return;
        };
        let present: HashSet<&Key> = self.raw_series.iter().map(|raw| &raw.key).collect();
        let columns = self.raw_series[0].columns.len();
        let absent: Vec<RawSeries> = keys
            .filter(|key| !present.contains(key))
            .map(|key| RawSeries::single_zero(key.clone(), columns, style, last))
            .collect();
        self.raw_series.extend(absent);
    }

    /// The latest time that has a target in any series, or `None` unless absent times are zeros.
    fn last_time(&self) -> Option<Stamp> {
        let raw_series =
            self.raw_series.iter().filter(|_| self.info.absent_is_zero && self.info.has_target);
        // Rows with no target may lie in the future.
        let ends = raw_series.filter_map(|raw| {
            let known = (0..raw.rows()).filter(|&row| !raw.columns[0][row].is_nan());
            Some(raw.times.as_ref()?.bounds_among(known)?[1])
        });
        ends.max_by(|p, q| p.wall.total_cmp(&q.wall))
    }

    /// Takes out every series. Where absent times are zeros, each runs up to the file's last time.
    pub fn take_series(&mut self) -> Vec<RawSeries> {
        if let Some(last) = self.last_time() {
            self.raw_series.iter_mut().for_each(|raw| raw.pad_end_to(last));
        }
        std::mem::take(&mut self.raw_series)
    }

    /// Like [`take_series`](Self::take_series), but returns the series by key.
    pub fn take_by_key(&mut self) -> HashMap<Key, RawSeries> {
        self.take_series().into_iter().map(|raw| (raw.key.clone(), raw)).collect()
    }

    pub fn absent_is_zero(&self) -> bool {
        self.info.absent_is_zero
    }

    /// Puts a series on a `known` grid, or on a grid inferred from its rows. If it is the file's
    /// only series, it also gets the file's notes.
    pub fn place(&self, raw: RawSeries, known: Option<&Grid>) -> Result<Recording> {
        let is_alone = self.selection.by.is_empty();
        let mut placed = raw.place(&self.info, known);
        match &mut placed {
            Ok(recording) if is_alone => drop(recording.notes.splice(..0, self.notes.clone())),
            Err(error) if is_alone => {
                if let Some(repeated) = error.downcast_mut::<RepeatedTime>() {
                    repeated.cause = labels::cause_of_repeats(&self.table, &self.selection)?;
                }
            }
            _ => {}
        }
        if is_alone { placed.with_context(|| self.info.name.clone()) } else { placed }
    }

    /// Places every series of the file. A few rows with gaps cannot show their step, so a series
    /// takes the grid of the longest series if it fits that grid and shows a different step alone.
    pub fn place_all(&mut self) -> Vec<(Key, Result<Recording>)> {
        let raw_series = self.take_series();
        let mut by_length: Vec<&RawSeries> = raw_series.iter().collect();
        by_length.sort_by_key(|raw| std::cmp::Reverse(raw.rows()));
        let info = &self.info;
        let longest = by_length.into_iter().find_map(|raw| raw.clone().place(info, None).ok());
        let place = |raw: RawSeries| {
            let shared = longest
                .as_ref()
                .map(|longest| raw.clone().place(info, Some(&longest.timeline.grid)));
            let shared = shared.and_then(Result::ok).filter(|placed| placed.timeline.is_aligned);
            let (key, alone) = (raw.key.clone(), raw.place(info, None));
            // A series that shows the same step alone keeps its own grid, and so its own closed
            // days.
            let size = |placed: &Recording| placed.timeline.grid.step.size;
            let shared = shared
                .filter(|shared| !alone.as_ref().is_ok_and(|alone| size(alone) == size(shared)));
            (key, shared.map_or(alone, Ok))
        };
        raw_series.into_par_iter().map(place).collect()
    }

    /// Takes out the file's only series and places it.
    pub(super) fn only(&mut self, known: Option<&Schema>) -> Result<Recording> {
        let raw = self.take_series().remove(0);
        self.place(raw, known.map(|known| &known.grid))
    }
}
