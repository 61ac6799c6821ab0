//! The statements of restow's own that set up the session for each file of a dump directory.
//!
//! Their text is part of the input's fingerprint in the journal. If a byte of it changes, a restore that an
//! earlier release began can no longer be resumed.

use std::collections::{BTreeSet, HashMap};

use crate::input::contents::{Author, Origin, Part};
use crate::input::path::InputPath;
use crate::input::store::{FileId, Store};
use crate::sql::names::quote_name;

#[derive(Clone, Copy)]
pub enum SqlMode {
    Default,
    /// Keeps zero ids and zero dates.
    KeepsZeros,
    /// Also keeps a date such as 30 February, which a source in that mode may have stored.
    KeepsAllDates,
}

#[derive(Clone, Copy)]
pub enum TimeZone {
    Default,
    Utc,
}

pub fn settings(sql_mode: SqlMode, time_zone: TimeZone) -> String {
    let sql_mode = match sql_mode {
        SqlMode::Default => "DEFAULT",
        SqlMode::KeepsZeros => "'NO_AUTO_VALUE_ON_ZERO'",
        SqlMode::KeepsAllDates => "'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'",
    };
    let time_zone = match time_zone {
        TimeZone::Default => "DEFAULT",
        TimeZone::Utc => "'+00:00'",
    };
    format!("SET NAMES utf8mb4, foreign_key_checks=0, time_zone={time_zone}, sql_mode={sql_mode};")
}

pub struct Preambles {
    /// Messages name the directory as the place of these statements.
    directory_name: String,
    /// The databases that no preamble needs to create, or that an earlier one does.
    provided_databases: BTreeSet<String>,
    /// Most files have the same preamble, which is stored once.
    stored_texts: HashMap<String, FileId>,
}

impl Preambles {
    pub fn new(directory: &InputPath) -> Preambles {
        Preambles {
            directory_name: directory.to_string(),
            provided_databases: BTreeSet::new(),
            stored_texts: HashMap::new(),
        }
    }

    /// For a database that a file of the dump creates, or that the user has named.
    pub fn never_create(&mut self, database: &str) {
        self.provided_databases.insert(database.to_owned());
    }

    /// The statements that enter a database. The first time, they create it if it is missing.
    pub fn enter(&mut self, database: &str) -> String {
        let quoted = quote_name(database);
        if self.provided_databases.insert(database.to_owned()) {
            return format!("CREATE DATABASE IF NOT EXISTS {quoted};USE {quoted};");
        }
        format!("USE {quoted};")
    }

    pub fn part(&mut self, text: String, store: &mut Store) -> Part {
        let stored = *self
            .stored_texts
            .entry(text.clone())
            .or_insert_with(|| store.add_text(&self.directory_name, text));
        Part::new(Origin::Open(stored), Author::HandWrittenDirectory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_preambles_keep_the_text_that_journals_fingerprint() {
        assert_eq!(
            settings(SqlMode::KeepsZeros, TimeZone::Default),
            "SET NAMES utf8mb4, foreign_key_checks=0, time_zone=DEFAULT, sql_mode='NO_AUTO_VALUE_ON_ZERO';"
        );
        assert_eq!(
            settings(SqlMode::KeepsAllDates, TimeZone::Utc),
            "SET NAMES utf8mb4, foreign_key_checks=0, time_zone='+00:00', \
             sql_mode='NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';"
        );
        let mut preambles = Preambles::new(&InputPath::on_disk("dump"));
        assert_eq!(
            preambles.enter("a`b"),
            "CREATE DATABASE IF NOT EXISTS `a``b`;USE `a``b`;"
        );
        assert_eq!(preambles.enter("a`b"), "USE `a``b`;");
    }
}
