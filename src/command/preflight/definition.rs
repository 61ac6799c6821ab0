//! Reads the definition of a table that the target has.

use crate::control::{Control, Timeout};
use crate::db::error::unless_refused;
use crate::error::Result;
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::parse::table::{Definition, Table};
use crate::sql::parse::{Body, Statement, classify};
use crate::target::ObjectName;
use crate::target::session::Session;

pub struct FoundDefinition {
    pub table: Table,
    pub text: Vec<u8>,
    pub lexing: Lexing,
}

/// `None` for a view, and for a table that is missing or that this account may not look at.
pub fn definition_on_target(
    table: &ObjectName,
    control: &Control,
) -> Result<Option<FoundDefinition>> {
    let sql = format!("SHOW CREATE TABLE {}", table.quoted());
    let rows = control.with_retries("check the target", Timeout::Long, |connection| {
        unless_refused(connection.query_in(&Session::plain(), &sql))
    })?;
    let lexing = Lexing::new(control.server.dialect, Charset::Utf8, "");
    if let Some([row]) = rows.as_deref()
        && let Some(text) = row.bytes(1)
        && let Statement::Create(create) = classify(text, lexing)
        && let Body::Table(Definition::Parts(table)) = create.body
    {
        return Ok(Some(FoundDefinition {
            table: *table,
            text: text.into(),
            lexing,
        }));
    }
    Ok(None)
}
