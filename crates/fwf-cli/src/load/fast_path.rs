//! The fast path for blocks in which every line is plainly data. Such lines need nothing from the
//! rows around them, so the blocks are parsed in parallel.

use super::{footer::is_label, values::ValueReader};
use crate::{
    table::{Block, Table},
    time::{Stamp, TimeColumns},
};

/// The values and times of a block, with one row for each line.
pub struct ParsedBlock {
    pub rows: usize,
    pub columns: Vec<Vec<f64>>,
    /// This is empty if there is no time column.
    pub stamps: Vec<Stamp>,
}

impl ParsedBlock {
    /// Parses a block. Returns `None` if any line is blank, ragged, unreadable or perhaps not data,
    /// and the scan then reads the block row by row.
    pub fn read(
        block: Block,
        table: &Table,
        readers: &[ValueReader],
        time: Option<&TimeColumns>,
    ) -> Option<Self> {
        let has_offset = |stamp: &Stamp| stamp.offset.is_some();
        let first =
            time.map(|time| time.read(|at| table.sample[0].content(at))).transpose().ok()?;
        let mut this =
            Self { rows: 0, columns: vec![Vec::new(); readers.len()], stamps: Vec::new() };
        let mut ends_blank = false;
        block.try_each_line(|cells| {
            let cell = |at: usize| cells.get(at).map_or("", |cell| cell.trim_ascii());
            if cells.len() != table.width || cell(0).starts_with('#') || is_label(table, cell(0)) {
                return None;
            }
            let mut has_number = false;
            for (reader, column) in readers.iter().zip(&mut this.columns) {
                let value = reader.read(cell(reader.column).into(), table)?;
                has_number |= !value.is_nan();
                column.push(value);
            }
            this.rows += 1;
            ends_blank = cells.len() == 1 && cell(0).is_empty();
            let Some(time) = time else { return (has_number || cells.len() == 1).then_some(()) };
            let stamp = time.read(|at| cell(at).into()).ok()?;
            this.stamps.push(stamp);
            (has_offset(&stamp) == first.as_ref().is_some_and(has_offset)).then_some(())
        })?;
        (!ends_blank).then_some(this)
    }
}
