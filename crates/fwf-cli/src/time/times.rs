//! The times of a file's rows.

use jiff::ToSpan;

use super::{DAY, MINUTE, Stamp, TimeStyle, civil, tick};

/// One time for each row, and the line that it came from.
#[derive(Clone)]
pub struct Times {
    pub style: TimeStyle,
    pub(super) walls: Vec<f64>,
    /// The minutes by which each row's wall time is ahead of its absolute time. This may be empty
    /// if they are all 0.
    pub(super) offsets: Vec<i16>,
    /// Whether the file states offsets, which are otherwise inferred from daylight saving.
    pub(super) has_offsets: bool,
    pub(super) lines: Vec<u32>,
}

impl Times {
    pub fn new(style: TimeStyle) -> Self {
        Self {
            style,
            walls: Vec::new(),
            offsets: Vec::new(),
            has_offsets: false,
            lines: Vec::new(),
        }
    }

    /// Whether a time may be added. Either all times have an offset or none does.
    pub fn accepts(&self, stamp: Stamp) -> bool {
        self.walls.is_empty() || self.has_offsets == stamp.offset.is_some()
    }

    pub fn push(&mut self, mut stamp: Stamp, line: u64) {
        match self.walls.last() {
            None => self.has_offsets = stamp.offset.is_some(),
            // A time of day has no date, so it is put on the day that keeps it near the previous
            // row.
            Some(last) if self.style == TimeStyle::TimeOfDay => {
                stamp.wall += DAY * ((last - stamp.wall) / DAY + 0.25).round();
            }
            Some(_) => {}
        }
        if self.style == TimeStyle::Date && (stamp.wall as i64) % (DAY as i64) != 0 {
            self.style = TimeStyle::DateTime;
        }
        if let Some(offset) = stamp.offset.filter(|&offset| offset != 0 || !self.offsets.is_empty())
        {
            self.offsets.resize(self.walls.len(), 0);
            self.offsets.push(offset);
        }
        self.walls.push(stamp.wall);
        self.lines.push(line.try_into().unwrap_or(u32::MAX));
    }

    /// Adds a time as it was read from the file. A time past 24:00 shows that the column holds
    /// durations and not times of day.
    pub fn push_stated(&mut self, stamp: Stamp, line: u64) {
        if self.style == TimeStyle::TimeOfDay && stamp.wall > DAY {
            self.style = TimeStyle::Duration;
        }
        self.push(stamp, line);
    }

    /// Corrects dates that had no year and were all read into one year. A new year starts wherever
    /// the dates jump from the end of the year back to its start.
    pub fn roll_over_years(&mut self) {
        let (mut years, mut previous) = (0i64, None);
        for wall in &mut self.walls {
            years += ((previous.replace(*wall).unwrap_or(*wall) - *wall) / (300.0 * DAY)) as i64;
            *wall = tick(civil(*wall).saturating_add(years.clamp(-999, 999).years()));
        }
    }

    pub fn len(&self) -> usize {
        self.walls.len()
    }

    /// Adds a copy of one row of `other`.
    pub fn push_from(&mut self, other: &Self, row: usize) {
        self.push(other.stamp(row), other.lines[row].into());
    }

    /// The earliest time and the latest, if there are rows.
    pub fn bounds(&self) -> Option<[Stamp; 2]> {
        self.bounds_among(0..self.len())
    }

    pub fn bounds_among(&self, rows: impl Iterator<Item = usize> + Clone) -> Option<[Stamp; 2]> {
        let order = |p: &usize, q: &usize| self.absolute(*p).total_cmp(&self.absolute(*q));
        Some([rows.clone().min_by(order)?, rows.max_by(order)?].map(|row| self.stamp(row)))
    }

    /// Adds a row before all the others.
    pub fn push_front(&mut self, stamp: Stamp) {
        self.push(stamp, 0);
        self.walls.rotate_right(1);
        self.lines.rotate_right(1);
        if !self.offsets.is_empty() {
            self.offsets.rotate_right(1);
        }
    }

    fn offset(&self, row: usize) -> i16 {
        self.offsets.get(row).copied().unwrap_or(0)
    }

    pub(super) fn stamp(&self, row: usize) -> Stamp {
        Stamp { wall: self.walls[row], offset: self.has_offsets.then(|| self.offset(row)) }
    }

    /// A row's time on a clock that has no daylight saving changes.
    pub(super) fn absolute(&self, row: usize) -> f64 {
        self.walls[row] - f64::from(self.offset(row)) * MINUTE
    }

    /// Names a row for a message, as in `2024-01-31 (line 32)`.
    pub(super) fn describe(&self, row: usize) -> String {
        format!("{} (line {})", self.style.label(self.stamp(row)), self.lines[row])
    }

    /// Reverses the rows and their `columns` if most steps go back in time, and says whether it
    /// did.
    pub(super) fn put_oldest_first(&mut self, columns: &mut [Vec<f64>]) -> bool {
        let steps = |back: bool| {
            self.walls.windows(2).filter(|w| w[0] != w[1] && (w[1] < w[0]) == back).count()
        };
        let is_newest_first = steps(true) > steps(false);
        if is_newest_first {
            columns.iter_mut().chain([&mut self.walls]).for_each(|column| column.reverse());
            self.offsets.reverse();
            self.lines.reverse();
        }
        is_newest_first
    }

    /// Sorts the rows, with their `columns`.
    pub(super) fn sort(&mut self, columns: &mut [Vec<f64>]) {
        let mut order: Vec<u32> = (0..self.len() as u32).collect();
        order.sort_by(|&a, &b| self.absolute(a as usize).total_cmp(&self.absolute(b as usize)));
        self.select(&order, columns);
    }

    /// Keeps these rows, in this order, with their `columns`.
    pub(super) fn select(&mut self, rows: &[u32], columns: &mut [Vec<f64>]) {
        fn select<T: Copy>(values: &mut Vec<T>, rows: &[u32]) {
            *values = rows.iter().filter_map(|&row| values.get(row as usize).copied()).collect();
        }
        columns.iter_mut().chain([&mut self.walls]).for_each(|column| select(column, rows));
        select(&mut self.offsets, rows);
        select(&mut self.lines, rows);
    }
}
