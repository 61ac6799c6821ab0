//! What the planner is told about the target. It asks nothing itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::sql::dialect::{Dialect, Flavour};
use crate::sql::names::ObjectKind;

/// Global variables that dumps save and put back.
pub const SAVED_GLOBALS: [&str; 4] = [
    "innodb_stats_auto_recalc",
    "general_log",
    "slow_query_log",
    "log_output",
];

/// The server, and the settings that a new session has.
#[derive(Clone, Debug)]
pub struct Profile {
    pub dialect: Dialect,
    /// Empty when there is no server.
    pub variables: BTreeMap<String, String>,
}

impl Profile {
    pub fn offline(dialect: Dialect) -> Profile {
        Profile {
            dialect,
            variables: BTreeMap::new(),
        }
    }

    pub fn text(&self, variable: &str) -> &str {
        self.variables.get(variable).map_or("", String::as_str)
    }

    pub fn number(&self, variable: &str) -> Option<u64> {
        self.text(variable).parse().ok()
    }

    pub fn is_off(&self, variable: &str) -> bool {
        is_off(self.text(variable))
    }

    pub fn is_tidb(&self) -> bool {
        self.dialect.flavour == Flavour::TiDb
    }

    pub fn max_packet(&self) -> usize {
        self.number("max_allowed_packet").unwrap_or(1 << 30) as usize
    }

    pub fn folds_case(&self) -> bool {
        self.number("lower_case_table_names")
            .is_some_and(|mode| mode > 0)
    }

    /// How much row text goes into one transaction. It never depends on the width, so a resumed run
    /// finds the same chunks. TiDB's default limit is 100 MiB, counted with every index entry.
    pub fn chunk_bytes(&self) -> u64 {
        if self.is_tidb() { 2 << 20 } else { 8 << 20 }
    }
}

pub fn is_off(value: &str) -> bool {
    ["0", "off", "false"]
        .iter()
        .any(|off| value.eq_ignore_ascii_case(off))
}

/// What the databases that the dump touches held before the first write. The journal keeps a copy, so
/// that a resumed run makes the same plan; field names are part of its format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Survey {
    pub databases: Vec<String>,
    pub objects: Vec<Existing>,
    pub constraints: Vec<Constraint>,
    pub globals: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Existing {
    pub kind: ObjectKind,
    pub database: String,
    pub name: String,
    /// A table's engine, or a trigger's table.
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Constraint {
    pub database: String,
    pub table: String,
    pub name: String,
    /// For a foreign key, the database and table that it points to.
    pub parent: Option<(String, String)>,
}
