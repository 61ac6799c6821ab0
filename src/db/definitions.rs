//! Reads definitions as the server shows them.

use super::codes;
use super::connection::Connection;
use super::error::DbError;
use crate::sql::dialect::{Charset, Dialect, Lexing};
use crate::sql::names::{ObjectKind, quote_text};
use crate::target::ObjectName;
use crate::target::session::Session;

/// What `SHOW CREATE` says. A field that the kind of object lacks is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shown {
    /// In `client_charset`, or else in UTF-8.
    pub text: Vec<u8>,
    pub sql_mode: String,
    /// An event's.
    pub time_zone: String,
    pub client_charset: String,
    pub connection_collation: String,
    pub database_collation: String,
}

impl Shown {
    /// How its text must be read.
    pub fn lexing(&self, dialect: Dialect) -> Lexing {
        let charset = match self.client_charset.as_str() {
            "" => Charset::Utf8,
            name => Charset::named(name),
        };
        Lexing::new(dialect, charset, &self.sql_mode)
    }

    /// `base`, with the settings under which its text makes the same object again.
    pub fn session(&self, base: &Session) -> Session {
        let mut session = base.clone().with("sql_mode", &quote_text(&self.sql_mode));
        let settings = [
            ("time_zone", &self.time_zone),
            ("character_set_client", &self.client_charset),
            ("collation_connection", &self.connection_collation),
        ];
        for (variable, value) in settings {
            if !value.is_empty() {
                session = session.with(variable, &quote_text(value));
            }
        }
        session
    }
}

/// The session in which the server shows every byte as it has it.
pub fn showing_session() -> Session {
    Session::plain()
        .with("character_set_results", "binary")
        .with("sql_quote_show_create", "1")
        .with("time_zone", "'+00:00'")
}

/// `session` must be made from [`showing_session`]. A view leaves out the name of its own database only for
/// a session that is in it, so this enters it.
pub fn show_create(
    connection: &mut Connection,
    session: &Session,
    kind: ObjectKind,
    name: &ObjectName,
) -> Result<Shown, DbError> {
    let session = session.clone().in_database(&name.database);
    let sql = format!("SHOW CREATE {} {}", kind.keyword(), name.quoted());
    let rows = connection.query_in(&session, &sql)?;
    let row = rows.into_iter().next().unwrap_or_default();
    let text_column = match kind {
        ObjectKind::Event => 3,
        ObjectKind::Procedure | ObjectKind::Function | ObjectKind::Trigger => 2,
        _ => 1,
    };
    let Some(text) = row.bytes(text_column) else {
        // This is how the server answers an account that may run a routine and not read it.
        return Err(DbError::refusal(
            codes::PROCACCESS_DENIED_ERROR,
            format!("this account may not read the body of {name}"),
        ));
    };
    let mut shown = Shown {
        text: text.to_vec(),
        client_charset: row.text(text_column + 1),
        connection_collation: row.text(text_column + 2),
        database_collation: row.text(text_column + 3),
        ..Shown::default()
    };
    if kind.is_program() {
        shown.sql_mode = row.text(1);
    }
    if kind == ObjectKind::Event {
        shown.time_zone = row.text(2);
    }
    Ok(shown)
}

/// A database's options, as `CREATE DATABASE` and `ALTER DATABASE` take them.
pub fn database_options(connection: &mut Connection, database: &str) -> Result<String, DbError> {
    let name = ObjectName::database(database);
    let shown = show_create(connection, &showing_session(), ObjectKind::Database, &name)?;
    let text = String::from_utf8_lossy(&shown.text);
    let options = text.split_once(&name.quoted()).map_or("", |(_, rest)| rest);
    Ok(options.trim().to_owned())
}

/// Empty if there is no such database.
pub fn database_collation(connection: &mut Connection, database: &str) -> Result<String, DbError> {
    let sql = format!(
        "SELECT DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME={}",
        quote_text(database)
    );
    let rows = connection.query_in(&Session::plain(), &sql)?;
    Ok(rows.first().map(|row| row.text(0)).unwrap_or_default())
}

pub struct Trigger {
    pub name: String,
    pub table: String,
    /// Such as `BEFORE INSERT`.
    pub moment: String,
    /// As `user@host`.
    pub definer: String,
}

/// Each table's triggers come in the order in which they fire.
pub fn triggers(connection: &mut Connection, database: &str) -> Result<Vec<Trigger>, DbError> {
    let sql = format!(
        "SELECT TRIGGER_NAME,EVENT_OBJECT_TABLE,ACTION_TIMING,EVENT_MANIPULATION,DEFINER \
         FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA={} ORDER BY ACTION_ORDER",
        quote_text(database)
    );
    let mut triggers = Vec::new();
    for row in connection.query_in(&Session::plain(), &sql)? {
        triggers.push(Trigger {
            name: row.text(0),
            table: row.text(1),
            moment: format!("{} {}", row.text(2), row.text(3)),
            definer: row.text(4),
        });
    }
    Ok(triggers)
}

/// A column's default, as an expression.
pub struct ColumnDefault {
    pub table: String,
    pub column: String,
    pub expression: String,
}

/// The defaults that use a sequence. The server keeps its name with that of its database.
pub fn sequence_defaults(
    connection: &mut Connection,
    database: &str,
) -> Result<Vec<ColumnDefault>, DbError> {
    let sql = format!(
        "SELECT TABLE_NAME,COLUMN_NAME,COLUMN_DEFAULT FROM information_schema.COLUMNS \
         WHERE TABLE_SCHEMA={} AND COLUMN_DEFAULT LIKE '%val(`%'",
        quote_text(database)
    );
    let mut defaults = Vec::new();
    for row in connection.query_in(&Session::plain(), &sql)? {
        defaults.push(ColumnDefault {
            table: row.text(0),
            column: row.text(1),
            expression: row.text(2),
        });
    }
    Ok(defaults)
}

/// A function's parameters and `RETURNS` clause, as far as a view that calls it depends on them.
pub fn signature(
    connection: &mut Connection,
    database: &str,
    function: &str,
) -> Result<String, DbError> {
    let sql = format!(
        "SELECT DTD_IDENTIFIER,CHARACTER_SET_NAME,COLLATION_NAME FROM information_schema.PARAMETERS \
         WHERE SPECIFIC_SCHEMA={} AND SPECIFIC_NAME={} AND ROUTINE_TYPE='FUNCTION' ORDER BY ORDINAL_POSITION",
        quote_text(database),
        quote_text(function)
    );
    let rows = connection.query_in(&Session::plain(), &sql)?;
    let result = rows.first().cloned().unwrap_or_default();
    let parameters = Vec::from_iter((1..rows.len()).map(|number| format!("p{number} INT")));
    let mut signature = format!("({}) RETURNS {}", parameters.join(","), result.text(0));
    if result.bytes(2).is_some() {
        signature += &format!(
            " CHARACTER SET {} COLLATE {}",
            result.text(1),
            result.text(2)
        );
    }
    Ok(signature)
}

/// Whether a time may have come, in any time zone. One that is not known may have.
pub fn may_have_passed(connection: &mut Connection, time: Option<&str>) -> Result<bool, DbError> {
    let Some(time) = time else {
        return Ok(true);
    };
    let sql = format!(
        "SELECT CAST({} AS DATETIME)>UTC_TIMESTAMP()+INTERVAL 14 HOUR",
        quote_text(time)
    );
    let rows = connection.query_in(&Session::plain(), &sql)?;
    Ok(rows.first().and_then(|row| row.number(0)) != Some(1))
}
