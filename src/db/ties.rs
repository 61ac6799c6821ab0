//! What ties the target's own objects to other databases: their code, and foreign keys.

use super::connection::Connection;
use super::error::DbError;
use super::inspect::ask_about_each;
use crate::sql::names::ObjectKind;
use crate::target::Capabilities;

// In these queries `?` stands for a database's name.
const VIEWS: &str = "SELECT 'view',TABLE_SCHEMA,TABLE_NAME,VIEW_DEFINITION \
    FROM information_schema.VIEWS WHERE TABLE_SCHEMA=?";
const TRIGGERS: &str = "SELECT 'trigger',TRIGGER_SCHEMA,TRIGGER_NAME,ACTION_STATEMENT \
    FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA=?";
const ROUTINES: &str = "SELECT LOWER(ROUTINE_TYPE),ROUTINE_SCHEMA,ROUTINE_NAME,ROUTINE_DEFINITION \
    FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA=?";
const SEQUENCE_DEFAULTS: &str = "SELECT 'table',TABLE_SCHEMA,TABLE_NAME,COLUMN_DEFAULT \
    FROM information_schema.COLUMNS WHERE TABLE_SCHEMA=? AND COLUMN_DEFAULT LIKE '%nextval%'";
const CASCADES: &str = "SELECT CONSTRAINT_SCHEMA,TABLE_NAME,UNIQUE_CONSTRAINT_SCHEMA,REFERENCED_TABLE_NAME \
    FROM information_schema.REFERENTIAL_CONSTRAINTS \
    WHERE DELETE_RULE IN ('CASCADE','SET NULL') OR UPDATE_RULE IN ('CASCADE','SET NULL')";

/// The body of a view, trigger or routine, or a table's default that draws from a sequence.
pub struct StoredCode {
    pub kind: ObjectKind,
    pub database: String,
    pub name: String,
    /// It is empty if this account may not see it.
    pub text: String,
}

/// A foreign key by which a change to the parent changes the child.
pub struct Cascade {
    pub child_database: String,
    pub child: String,
    pub parent_database: String,
    pub parent: String,
}

pub fn stored_code(
    connection: &mut Connection,
    databases: &[String],
    server: &Capabilities,
) -> Result<Vec<StoredCode>, DbError> {
    let mut queries = vec![VIEWS, TRIGGERS, ROUTINES];
    if server.has_sequences() {
        queries.push(SEQUENCE_DEFAULTS);
    }
    let mut all = Vec::new();
    for row in ask_about_each(connection, databases, &queries)?
        .into_values()
        .flatten()
    {
        let mut kinds = ObjectKind::DEFINED.into_iter();
        if let Some(kind) = kinds.find(|kind| kind.as_str() == row.text(0)) {
            all.push(StoredCode {
                kind,
                database: row.text(1),
                name: row.text(2),
                text: row.text(3),
            });
        }
    }
    Ok(all)
}

/// Those of the whole server, for which MariaDB opens every table.
pub fn cascades(connection: &mut Connection) -> Result<Vec<Cascade>, DbError> {
    let mut all = Vec::new();
    for row in connection.query(CASCADES)? {
        all.push(Cascade {
            child_database: row.text(0),
            child: row.text(1),
            parent_database: row.text(2),
            parent: row.text(3),
        });
    }
    Ok(all)
}
