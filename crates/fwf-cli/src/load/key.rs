//! The cells that say which series a row belongs to.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{formatting::printable, table::Row};

/// Empty if a file is all one series.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub Vec<String>);

impl Key {
    pub fn of(row: &Row, by: &[usize]) -> Self {
        Self(by.iter().map(|&column| row.cell(column).into()).collect())
    }

    /// Its cells with slashes between them. Those within a cell are escaped, so no two keys share one.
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

/// Numbers keys in the order that they first appear.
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
