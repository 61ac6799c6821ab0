//! The record of a swap: all that it takes to finish a switch, or to undo one, without the dump.
//!
//! Each database has its own, in the marker of its shadow. Field and variant names are part of the format.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

use super::before_image::TableName;
use super::record::Header;
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::names::{ObjectKind, qualified};
use crate::sql::parse::set::SETTINGS;
use crate::target::Capabilities;
use crate::target::session::{Session, Setting};

/// The format that is written.
pub const RECORD_VERSION: u32 = 1;

/// A statement is bytes, and JSON holds text. Bytes outside ASCII are always escaped.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SwapRecord {
    pub version: u32,
    /// What the swap was started with.
    pub header: Header,
    /// The run that wrote it last.
    pub run: u64,
    /// The whole script has run in the shadow.
    pub is_loaded: bool,
    /// The shadow has passed `--verify`.
    pub is_verified: bool,
    /// There from when the shadow has been checked until all is in place.
    pub incoming: Option<Incoming>,
    /// There from before the first change to the live database, unless that has been undone.
    pub outgoing: Option<Outgoing>,
}

/// What comes from the shadow and the dump.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Incoming {
    /// The tables and sequences that move.
    pub tables: Vec<String>,
    /// As `ALTER DATABASE` takes them.
    pub database_options: String,
    pub steps: Vec<Step>,
}

/// What depends on how the live database stands at the switch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outgoing {
    pub creates_database: bool,
    pub keeps_old: bool,
    /// Those that the live database has.
    pub database_options: String,
    /// The tables and sequences that move out.
    pub tables: Vec<String>,
    /// Views whose names go to tables, each with the name that it has until it is dropped.
    pub views: Vec<(String, String)>,
    /// The steps that made the triggers which are dropped, in the order in which those fire.
    pub triggers: Vec<Step>,
    /// The subjects of the routines that the live database has as they should be.
    pub unchanged: Vec<String>,
    pub steps: Vec<Step>,
}

/// What a step is for. After the rename, steps run in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    SequenceDefault,
    Trigger,
    ForeignKey,
    Routine,
    View,
    ViewDefiner,
    Removal,
    Event,
}

/// Statements that put one object right. They can be run again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub purpose: Purpose,
    /// The object's kind and full name, for people.
    pub subject: String,
    /// Its own name.
    pub name: String,
    /// The table that nobody may write to until the step is done.
    pub table: Option<TableName>,
    /// A stored program keeps the collation that its database has when it is created.
    pub database_collation: Option<String>,
    /// Its place in the script.
    pub position: usize,
    pub statements: Vec<StoredStatement>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredStatement {
    database: Option<String>,
    settings: Vec<(String, String)>,
    text: String,
}

impl Step {
    /// It has no statements yet.
    pub fn new(purpose: Purpose, kind: ObjectKind, database: &str, name: &str) -> Step {
        Step {
            purpose,
            subject: format!("{} {database}.{name}", kind.as_str()),
            name: name.to_owned(),
            table: None,
            database_collation: None,
            position: 0,
            statements: Vec::new(),
        }
    }

    /// Adds one of restow's own statements.
    pub fn add(&mut self, sql: String) {
        self.statements
            .push(StoredStatement::new(&Session::plain(), sql));
    }

    /// Adds the statement that drops its object.
    pub fn add_drop(&mut self, kind: ObjectKind, database: &str) {
        let name = qualified(database, &self.name);
        self.add(format!("DROP {} IF EXISTS {name}", kind.keyword()));
    }
}

impl StoredStatement {
    pub fn new(session: &Session, text: impl AsRef<[u8]>) -> StoredStatement {
        let mut settings = Vec::new();
        for setting in session.settings() {
            if SETTINGS.contains(&setting.variable) {
                settings.push((setting.variable.to_owned(), setting.value.clone()));
            }
        }
        StoredStatement {
            database: session.database.as_ref().map(|used| used.name.clone()),
            settings,
            text: percent_encode(text.as_ref(), ESCAPED).to_string(),
        }
    }

    pub fn text(&self) -> Vec<u8> {
        percent_decode_str(&self.text).collect()
    }

    pub fn lexing(&self, server: &Capabilities) -> Lexing {
        let session = self.session();
        let charset = Charset::named(session.text("character_set_client", server));
        Lexing::new(server.dialect, charset, session.text("sql_mode", server))
    }

    pub fn session(&self) -> Session {
        let mut session = Session::default();
        for (name, value) in &self.settings {
            if let Some(variable) = SETTINGS.iter().find(|known| *known == name) {
                session.set(Setting::new(variable, value));
            }
        }
        match &self.database {
            Some(database) => session.in_database(database),
            None => session,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_keeps_every_byte_and_its_session() {
        let session = Session::named("latin1")
            .with("sql_mode", "'ANSI'")
            .in_database("d");
        let text: Vec<u8> = (0..=255).collect();
        let json = serde_json::to_string(&StoredStatement::new(&session, &text)).unwrap();
        let read: StoredStatement = serde_json::from_str(&json).unwrap();
        assert_eq!(read.text(), text);
        assert_eq!(read.session(), session);
    }
}
