//! Session settings as values, and the statements that get a connection from one to another.

use std::collections::BTreeMap;

use super::capabilities::{Capabilities, is_off};
use crate::sql::names::quote_name;
use crate::sql::parse::set::NAMES;

/// The value of `sql_select_limit` that lets a query give all its rows.
pub const NO_ROW_LIMIT: &str = "18446744073709551615";
/// Makes a Galera node apply what the others have committed before it answers a query.
pub const READ_LATEST: &str = "wsrep_sync_wait=9";
/// Keeps harmless warnings from crowding out the text of others.
pub const KEEP_ALL_WARNINGS: &str = "max_error_count=65535";
/// Unless this is off, MySQL 8.4 refuses a foreign key to a key that is not unique, even in a `RENAME TABLE`.
pub const RESTRICT_FOREIGN_KEYS: &str = "restrict_fk_on_non_standard_key";
pub const DEFAULT_CHARACTER_SET: &str = "utf8mb4";
const CLIENT: &str = "character_set_client";
const RESULTS: &str = "character_set_results";
const CONNECTION: &str = "collation_connection";

/// restow's own ways to end a transaction. They mean the same under every `completion_type`.
pub const COMMIT: &str = "COMMIT AND NO CHAIN NO RELEASE";
pub const ROLLBACK: &str = "ROLLBACK AND NO CHAIN NO RELEASE";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    pub variable: &'static str,
    /// A word, a number, or plain ASCII in single quotes.
    pub value: String,
}

impl Setting {
    pub fn new(variable: &'static str, value: &str) -> Setting {
        Setting {
            variable,
            value: value.into(),
        }
    }

    pub fn text(&self) -> &str {
        self.value.trim_matches('\'')
    }

    pub fn sql(&self) -> String {
        format!("SET {}={}", self.variable, self.value)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Database {
    pub name: String,
    /// How often the script has created, altered or dropped it. A session that is in it keeps its old
    /// character set, so it must enter again.
    pub generation: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Session {
    pub database: Option<Database>,
    /// What differs from a new session, by slot.
    settings: BTreeMap<&'static str, Setting>,
}

/// Some pairs of variables are two ways to set one thing. The slot is the one that stands for both.
pub fn slot(variable: &'static str) -> &'static str {
    match variable {
        NAMES | "character_set_connection" => CONNECTION,
        "storage_engine" => "default_storage_engine",
        other => other,
    }
}

impl Default for Session {
    /// A session as the client starts it: after `SET NAMES utf8mb4`.
    fn default() -> Session {
        Session::named(DEFAULT_CHARACTER_SET)
    }
}

impl Session {
    /// A new session after `SET NAMES character_set`, which must be a plain word.
    pub fn named(character_set: &str) -> Session {
        let mut session = Session {
            database: None,
            settings: BTreeMap::new(),
        };
        for variable in [CLIENT, RESULTS, NAMES] {
            session.set(Setting::new(variable, character_set));
        }
        session
    }

    /// The session for restow's own statements, whatever the server's defaults are.
    pub fn plain() -> Session {
        Session::default()
            .with("autocommit", "1")
            .with("sql_mode", "''")
            .with("foreign_key_checks", "0")
            .with("sql_select_limit", NO_ROW_LIMIT)
    }

    pub fn get(&self, variable: &'static str) -> Option<&Setting> {
        self.settings.get(slot(variable))
    }

    pub fn set(&mut self, setting: Setting) {
        self.settings.insert(slot(setting.variable), setting);
    }

    pub fn unset(&mut self, variable: &'static str) {
        self.settings.remove(slot(variable));
    }

    pub fn with(mut self, variable: &'static str, value: &str) -> Session {
        self.set(Setting::new(variable, value));
        self
    }

    pub fn in_database(mut self, name: &str) -> Session {
        self.database = Some(Database {
            name: name.into(),
            generation: 0,
        });
        self
    }

    /// What differs from a new session.
    pub fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.settings.values()
    }

    pub fn text<'a>(&'a self, variable: &'static str, server: &'a Capabilities) -> &'a str {
        match self.get(variable) {
            Some(setting) if !setting.value.eq_ignore_ascii_case("default") => setting.text(),
            _ => server.text(variable),
        }
    }

    pub fn is_on(&self, variable: &'static str, server: &Capabilities) -> bool {
        !is_off(self.text(variable, server))
    }

    pub fn has_mode(&self, modes: &[&str], server: &Capabilities) -> bool {
        let mut held = self.text("sql_mode", server).split(',');
        held.any(|mode| {
            modes
                .iter()
                .any(|wanted| mode.trim().eq_ignore_ascii_case(wanted))
        })
    }

    /// Makes this session able to read `sql`, which is UTF-8. Gives the statement that does the same
    /// to a connection, if one is needed.
    pub fn prepare_for(&mut self, sql: &str) -> Option<String> {
        if sql.is_ascii() {
            return None;
        }
        let utf8 = Setting::new(CLIENT, "utf8mb4");
        if self.get(CLIENT) == Some(&utf8) {
            return None;
        }
        let statement = utf8.sql();
        self.set(utf8);
        Some(statement)
    }

    /// Becomes `wanted`, and gives the statements that do the same to a connection. No statement
    /// leaves a database, so a session that wants none stays in the one it has.
    pub fn switch(&mut self, wanted: &Session) -> Vec<String> {
        let mut statements = Vec::new();
        if let Some(database) = &wanted.database
            && self.database != wanted.database
        {
            // MariaDB reads a database's character set again only when coming from another.
            if database.generation > 0 {
                statements.push("USE information_schema".into());
            }
            let sql = format!("USE {}", quote_name(&database.name));
            statements.extend(self.prepare_for(&sql));
            statements.push(sql);
            self.database.clone_from(&wanted.database);
        }
        if self.settings == wanted.settings {
            return statements;
        }

        let mut assignments = Vec::new();
        // This sets two more variables, so it comes first.
        if let Some(names) = wanted.get(CONNECTION)
            && names.variable == NAMES
            && self.get(CONNECTION) != Some(names)
        {
            assignments.push(format!("NAMES {}", names.value));
            self.settings.extend(Session::named(&names.value).settings);
        }
        // A variable's first value is kept in a user variable, since `DEFAULT` would miss what
        // `init_connect` did.
        for (slot, setting) in &wanted.settings {
            match self.settings.get(slot) {
                Some(current) if current == setting => continue,
                Some(_) => {}
                None => assignments.push(format!("@restow_{slot}=@@{slot}")),
            }
            assignments.push(format!("{}={}", setting.variable, setting.value));
        }
        for slot in self.settings.keys() {
            if !wanted.settings.contains_key(slot) {
                assignments.push(format!("{slot}=@restow_{slot}"));
            }
        }
        statements.push(format!("SET {}", assignments.join(",")));
        self.settings.clone_from(&wanted.settings);
        statements
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_differences_are_sent_and_first_values_come_back() {
        let mut held = Session::default();
        let dump = Session::default()
            .with("time_zone", "'+00:00'")
            .with("collation_connection", "latin1_bin");
        assert_eq!(
            held.switch(&dump),
            [
                "SET collation_connection=latin1_bin,@restow_time_zone=@@time_zone,time_zone='+00:00'"
            ]
        );
        assert!(held.switch(&dump).is_empty());
        assert_eq!(
            held.switch(&Session::default()),
            ["SET NAMES utf8mb4,time_zone=@restow_time_zone"]
        );
        assert_eq!(
            held.switch(&Session::named("latin1").with(CLIENT, "utf8mb4")),
            ["SET NAMES latin1,character_set_client=utf8mb4"]
        );
    }
}
