//! The cells that say which series a row belongs to.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{formatting::printable, table::Row};

/// The cells of a row's `--by` columns, which name its series. The key is empty if the file is all
/// one series.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub Vec<String>);

impl Key {
    pub fn of(row: &Row, by: &[usize]) -> Self {
        Self(by.iter().map(|&column| row.cell(column).into()).collect())
    }

    /// The key's cells with slashes between them. Slashes within a cell are escaped, so that no two
    /// keys have the same name.
    pub fn name(&self) -> String {
        let escaped = |cell: &String| match self.0.len() {
            1 => cell.clone(),
            _ => cell.replace('\\', r"\\").replace('/', r"\/"),
        };
        self.0.iter().map(escaped).collect::<Vec<_>>().join("/")
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let name = printable(&self.name());
        f.pad(if name.is_empty() { "(blank)" } else { &name })
    }
}

/// Gives each key an index, in the order that the keys first appear.
#[derive(Default)]
pub struct KeyIndex {
    pub in_order: Vec<Key>,
    indices: HashMap<Key, usize>,
}

impl KeyIndex {
    pub fn index_of(&mut self, key: Key) -> usize {
        *self.indices.entry(key).or_insert_with_key(|key| {
            self.in_order.push(key.clone());
            self.in_order.len() - 1
        })
    }
}
