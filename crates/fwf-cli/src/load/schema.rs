//! What a model remembers about how its file was read.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Column, columns::Selection, names::Columns};
use crate::{
    table::{Dialect, ParseOptions, Separator, Sheet, Table},
    time::Grid,
};

/// How the fitted file was read, so that later files can be read in the same way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub columns: Columns,
    pub grid: Grid,
    /// The options that the cells were parsed with, including the inferred decimal mark and date
    /// format.
    pub(super) spelling: ParseOptions,
    pub(super) separator: Separator,
    /// The parts of the dialect that the user gave as flags.
    #[serde(default)]
    pub(super) framing: Dialect,
    #[serde(default)]
    pub(super) hides_percentages: bool,
    pub(super) ignores_time: bool,
}

impl Schema {
    /// Remembers the options for missing values and the zone that were `given` with a later file.
    pub fn remember_options(&mut self, given: &ParseOptions) {
        let (decimal, date_format) = (self.spelling.decimal, self.spelling.date_format.take());
        self.spelling =
            ParseOptions { decimal, date_format, ..given.clone().inheriting_from(&self.spelling) };
    }

    /// Refuses a file whose percentages may be a hundred times larger or smaller than the fitted ones.
    pub(super) fn check_percentages(&self, table: &Table, selection: &Selection) -> Result<()> {
        let fitted =
            selection.target.map(|_| &self.columns.target).into_iter().chain(&self.columns.inputs);
        for (fitted, at) in fitted.zip(selection.values()) {
            let hides = table.sheet().is_some_and(Sheet::hides_percentages);
            let is_unclear = match (fitted.in_percent, Column::at(table, at).in_percent) {
                (true, false) => hides,
                (false, true) => self.hides_percentages,
                _ => false,
            };
            ensure!(
                !is_unclear,
                "{} is in percent in only one of this file and the fitted one, since xls and ods \
                 files give 5% as 0.05; save both as xlsx or CSV",
                table.describe(at)
            );
        }
        Ok(())
    }
}
