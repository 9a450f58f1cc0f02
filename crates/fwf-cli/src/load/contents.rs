//! The series that one file holds.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::{Key, Part, Recording, Schema, columns::Selection, key::Keys, labels, part::Source};
use crate::{
    table::Table,
    time::{Grid, RepeatedTime, Stamp},
};

/// The series in a file.
pub struct Contents {
    pub(super) source: Source,
    /// In the order that they first appear.
    pub parts: Vec<Part>,
    /// What was skipped or set right in the file as a whole.
    pub notes: Vec<String>,
    /// None in a file of future inputs. Its grid is that of no series.
    pub(super) schema: Option<Schema>,
    pub(super) table: Table,
    pub(super) selection: Selection,
}

impl Contents {
    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// What the file teaches about the next, for a series on this grid.
    pub fn schema(&self, grid: &Grid) -> Result<Schema> {
        Ok(Schema { grid: grid.clone(), ..self.schema.clone().context("there is no target")? })
    }

    /// Adds another file's rows to the series that they belong to.
    pub fn append(&mut self, other: Self) -> Result<()> {
        let [own, theirs] = [&*self, &other].map(|file| {
            let times = file.parts[0].times.as_ref()?;
            Some((times.style.is_calendar(), times.ends()?[0].offset.is_some()))
        });
        ensure!(
            own == theirs,
            "{}: its times are not of the same kind as those of {}",
            other.name(),
            self.name()
        );
        let mut keys = Keys::default();
        for part in std::mem::take(&mut self.parts).into_iter().chain(other.parts) {
            match self.parts.get_mut(keys.number(part.key.clone())) {
                Some(earlier) => earlier.append(part),
                None => self.parts.push(part),
            }
        }
        self.notes.extend(other.notes.iter().map(|note| format!("{}: {note}", other.source.name)));
        self.source.name += &format!(", {}", other.source.name);
        Ok(())
    }

    /// Where absent times are zeros, a series with no rows has only zeros. This gives each such one among
    /// `keys` a row.
    pub fn add_idle<'a>(&mut self, keys: impl Iterator<Item = &'a Key>) {
        let Some((last, style)) =
            self.last_time().zip(self.parts[0].times.as_ref().map(|own| own.style))
        else {
            return;
        };
        let present: HashSet<&Key> = self.parts.iter().map(|part| &part.key).collect();
        let columns = self.parts[0].columns.len();
        let idle: Vec<Part> = keys
            .filter(|key| !present.contains(key))
            .map(|key| Part::idle(key.clone(), columns, style, last))
            .collect();
        self.parts.extend(idle);
    }

    /// The time that every series runs up to, if absent times are zeros.
    fn last_time(&self) -> Option<Stamp> {
        let parts =
            self.parts.iter().filter(|_| self.source.absent_is_zero && self.source.has_target);
        // Rows with no target may lie in the future.
        let ends = parts.filter_map(|part| {
            let known = (0..part.rows()).filter(|&row| !part.columns[0][row].is_nan());
            Some(part.times.as_ref()?.ends_among(known)?[1])
        });
        ends.max_by(|p, q| p.wall.total_cmp(&q.wall))
    }

    /// Takes out every series. Where absent times are zeros, each runs up to the file's last time.
    pub fn take_parts(&mut self) -> Vec<Part> {
        if let Some(last) = self.last_time() {
            self.parts.iter_mut().for_each(|part| part.stretch_to(last));
        }
        std::mem::take(&mut self.parts)
    }

    /// The same, to be looked up.
    pub fn take_by_key(&mut self) -> HashMap<Key, Part> {
        self.take_parts().into_iter().map(|part| (part.key.clone(), part)).collect()
    }

    pub fn absent_is_zero(&self) -> bool {
        self.source.absent_is_zero
    }

    /// Puts a series on a `known` grid, or on its own. The only series of a file gets the file's notes.
    pub fn place(&self, part: Part, known: Option<&Grid>) -> Result<Recording> {
        let is_alone = self.selection.by.is_empty();
        let mut placed = part.place(&self.source, known);
        match &mut placed {
            Ok(recording) if is_alone => drop(recording.notes.splice(..0, self.notes.clone())),
            Err(error) if is_alone => {
                if let Some(repeated) = error.downcast_mut::<RepeatedTime>() {
                    repeated.cause = labels::cause_of_repeats(&self.table, &self.selection)?;
                }
            }
            _ => {}
        }
        if is_alone { placed.with_context(|| self.source.name.clone()) } else { placed }
    }

    /// Places each of many series. A few rows with gaps cannot show their step, so those take the
    /// grid of the longest if they fit there.
    pub fn place_all(&mut self) -> Vec<(Key, Result<Recording>)> {
        let parts = self.take_parts();
        let mut by_length: Vec<&Part> = parts.iter().collect();
        by_length.sort_by_key(|part| std::cmp::Reverse(part.rows()));
        let source = &self.source;
        let longest = by_length.into_iter().find_map(|part| part.clone().place(source, None).ok());
        let place = |part: Part| {
            let shared =
                longest.as_ref().map(|own| part.clone().place(source, Some(&own.timeline.grid)));
            let shared = shared.and_then(Result::ok).filter(|own| own.timeline.is_aligned);
            let (key, own) = (part.key.clone(), part.place(source, None));
            // A series that shows the same step has its own closed days.
            let size = |placed: &Recording| placed.timeline.grid.step.size;
            let shared =
                shared.filter(|shared| !own.as_ref().is_ok_and(|own| size(own) == size(shared)));
            (key, shared.map_or(own, Ok))
        };
        parts.into_par_iter().map(place).collect()
    }

    /// The file's only series.
    pub(super) fn only(&mut self, known: Option<&Schema>) -> Result<Recording> {
        let part = self.take_parts().remove(0);
        self.place(part, known.map(|known| &known.grid))
    }
}
