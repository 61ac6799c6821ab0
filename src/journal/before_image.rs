//! Before-images: what the target looked like before work that a rollback does not undo in full.
//! Comparing one with the target later tells what happened. Each names its tables, so it can be
//! settled without the plan that took it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::sql::names::qualified;
use crate::target::ObjectName;

/// Variant and field names are part of the journal's format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum BeforeImage {
    /// The work rolls back, but for these counters.
    Counters { counters: Vec<Counter> },
    /// The work only adds rows to a table that held this many.
    Rows { table: TableName, count: u64 },
    /// The work is one statement, which changes these definitions.
    Definitions {
        tables: Vec<TableName>,
        hash: String,
    },
    /// It can run again, if the server's word that it is done already is accepted.
    Repeatable,
    /// There is no telling what it did.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableName {
    pub database: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counter {
    pub table: TableName,
    pub next: u64,
}

impl TableName {
    pub fn new(database: &str, name: &str) -> TableName {
        TableName {
            database: database.to_owned(),
            name: name.to_owned(),
        }
    }

    pub fn of(name: &ObjectName) -> TableName {
        TableName::new(&name.database, &name.name)
    }

    pub fn of_all(names: &[Arc<ObjectName>]) -> Vec<TableName> {
        names.iter().map(|name| TableName::of(name)).collect()
    }

    pub fn quoted(&self) -> String {
        qualified(&self.database, &self.name)
    }
}
