//! Finds columns by name or position, and names them in messages.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::{
    formatting::{list, quoted},
    table::Table,
};

/// A column of one file, to be found again in another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: Option<String>,
    /// The column's position, counting from 1.
    pub position: usize,
    #[serde(default)]
    pub in_percent: bool,
}

impl Column {
    pub(super) fn at(table: &Table, column: usize) -> Self {
        let in_percent = table.cells(column).any(|cell| cell.ends_with('%'));
        Self { name: table.name(column).map(Into::into), position: column + 1, in_percent }
    }

    pub fn title(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("column {}", self.position))
    }

    /// Finds this column in a table by its name. The position is used if the column has no name, or
    /// if several columns have that name.
    pub(super) fn find(&self, table: &Table) -> Option<usize> {
        let at = self.position.checked_sub(1).filter(|&at| at < table.kinds.len());
        let Some(name) = &self.name else { return at };
        match named(table, name).as_slice() {
            [only] => Some(*only),
            several => at.filter(|at| several.contains(at)),
        }
    }
}

/// The columns that a model was fitted on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Columns {
    pub target: Column,
    pub inputs: Vec<Column>,
    pub time: Vec<Column>,
    /// The columns that tell series apart.
    #[serde(default)]
    pub by: Vec<Column>,
}

impl Columns {
    /// The inputs' titles, with a position where one is repeated.
    pub fn input_names(&self) -> Vec<String> {
        let name = |column: &Column| match self
            .inputs
            .iter()
            .filter(|other| other.title() == column.title())
            .count()
        {
            1 => column.title(),
            _ => format!("{} (column {})", column.title(), column.position),
        };
        self.inputs.iter().map(name).collect()
    }
}

/// The columns of exactly this name, or else of this name in any case.
fn named(table: &Table, name: &str) -> Vec<usize> {
    let matching = |same: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..table.kinds.len()).filter(|&at| table.name(at).is_some_and(same)).collect()
    };
    let (name, exact) = (name.trim(), matching(&|other| other == name.trim()));
    if exact.is_empty() {
        matching(&|other| other.to_lowercase() == name.to_lowercase())
    } else {
        exact
    }
}

pub fn find(table: &Table, text: &str) -> Result<usize> {
    let position = text.parse::<usize>().ok().filter(|at| (1..=table.kinds.len()).contains(at));
    match named(table, text).as_slice() {
        [only] => Ok(*only),
        [] => position.map(|at| at - 1).with_context(|| {
            format!("there is no column {}; {}", quoted(text), all_columns(table))
        }),
        several => bail!(
            "columns {} are all named {}; give a position",
            list(several.iter().map(|at| at + 1)),
            quoted(text)
        ),
    }
}

pub fn find_again(table: &Table, column: &Column, flag: &str) -> Result<usize> {
    column.find(table).with_context(|| {
        let title = quoted(&column.title());
        format!(
            "the fitted column {title} is not here; name its match with {flag}; {}",
            all_columns(table)
        )
    })
}

pub fn all_columns(table: &Table) -> String {
    format!("the columns are {}", listed(table, table.columns_in_use()))
}

pub fn listed(table: &Table, columns: impl Iterator<Item = usize>) -> String {
    list(columns.map(|at| match table.name(at) {
        Some(name) => format!("{} {}", at + 1, quoted(name)),
        None => (at + 1).to_string(),
    }))
}
