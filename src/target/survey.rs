//! What the target holds in the databases that the dump names.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::sql::names::{ObjectKind, qualified, quote_name};

/// The journal keeps the survey from before the first write, so that a resumed run can tell what
/// the restore made from what it found. Field names are part of the journal's format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Survey {
    pub databases: Vec<String>,
    pub objects: Vec<Existing>,
    pub constraints: Vec<Constraint>,
    /// The values of `SAVED_GLOBALS`.
    pub globals: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Existing {
    pub kind: ObjectKind,
    pub database: String,
    pub name: String,
    /// A table's engine, a trigger's table, or an event's status.
    pub detail: String,
    /// The table keeps the history of its rows.
    #[serde(default, skip_serializing_if = "is_false")]
    pub versioned: bool,
    /// A column's default draws from a sequence.
    #[serde(default, skip_serializing_if = "is_false")]
    pub uses_sequence: bool,
}

fn is_false(value: &bool) -> bool {
    !value
}

/// A foreign key, or a check whose name must be unique in its database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Constraint {
    pub database: String,
    pub table: String,
    pub name: String,
    /// For a foreign key, the database and table that it points to.
    pub parent: Option<(String, String)>,
}

/// The full name of an object on the target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectName {
    /// `Table` for views and sequences too: which of them a name holds can change along a script.
    pub namespace: ObjectKind,
    /// A database is in itself. Empty if the script names none and none is given.
    pub database: Arc<str>,
    /// For a statement that belongs to no object, its first keywords.
    pub name: Box<str>,
}

impl ObjectName {
    pub fn table(database: &str, name: &str) -> ObjectName {
        ObjectName::of(ObjectKind::Table, database, name)
    }

    pub fn database(name: &str) -> ObjectName {
        ObjectName::of(ObjectKind::Database, name, name)
    }

    pub fn of(kind: ObjectKind, database: &str, name: &str) -> ObjectName {
        ObjectName {
            namespace: kind.namespace(),
            database: database.into(),
            name: name.into(),
        }
    }

    /// The name as it goes into SQL.
    pub fn quoted(&self) -> String {
        match self.namespace {
            ObjectKind::Database => quote_name(&self.name),
            _ => qualified(&self.database, &self.name),
        }
    }

    /// Whether it belongs to the server's own tables, which any other statement may depend on.
    pub fn is_system(&self) -> bool {
        is_system_database(&self.database)
    }
}

pub fn is_system_database(name: &str) -> bool {
    ["mysql", "sys", "performance_schema", "information_schema"]
        .iter()
        .any(|system| name.eq_ignore_ascii_case(system))
}

/// The name as it is shown to people.
impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stands_alone = matches!(self.namespace, ObjectKind::Database | ObjectKind::Statement);
        if stands_alone || self.database.is_empty() {
            f.write_str(&self.name)
        } else {
            write!(f, "{}.{}", self.database, self.name)
        }
    }
}
