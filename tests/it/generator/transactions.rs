//! Transactions, and the statements that end them without saying so.

use super::Generator;
use crate::server::Flavor;

impl Generator {
    /// With unique and foreign key checks off, MariaDB keeps no undo log for the first rows of an empty table.
    /// A duplicate or a partial rollback then undoes the whole transaction, with no error. restow keeps such
    /// rows on purpose, so the scripts must stay clear of this.
    pub(super) fn may_insert_in_bulk(&self) -> bool {
        self.target.flavor == Flavor::MariaDb && self.turned_off_unique_checks
    }

    /// Whether an earlier statement of the open transaction may have been such an insert.
    pub(super) fn may_be_in_a_bulk_insert(&self) -> bool {
        self.may_insert_in_bulk() && (self.session.in_transaction || !self.session.autocommit)
    }

    fn begin(&mut self) {
        let begin = self.pick(&["START TRANSACTION", "BEGIN", "SET autocommit = 0"]);
        self.emit(begin);
        if begin.starts_with("SET") {
            self.session.autocommit = false;
        } else {
            self.session.in_transaction = true;
        }
    }

    fn end(&mut self, statement: &str) {
        self.emit(statement);
        self.session.in_transaction = false;
        if !self.session.autocommit {
            self.emit("SET autocommit = 1");
            self.session.autocommit = true;
        }
    }

    fn some_writes(&mut self) {
        for _ in 0..self.rng.u8(1..4) {
            let step = self.pick(&[
                Self::insert,
                Self::insert,
                Self::change_rows,
                Self::derive_rows,
            ]);
            step(self);
        }
    }

    /// Writes, and forgets the new ids as a rollback will.
    fn undone_writes(&mut self) {
        let before: Vec<_> = self.tables.iter().map(|table| table.ids.len()).collect();
        self.some_writes();
        for (table, count) in self.tables.iter_mut().zip(before) {
            table.ids.truncate(count);
        }
    }

    pub(super) fn committed_transaction(&mut self) {
        self.begin();
        if self.chance(40) {
            // Only the transaction keeps the old rows safe until the new ones are in.
            let table = self.any_table();
            self.delete_all_rows(table);
            self.insert_into(table);
        }
        self.some_writes();
        self.end("COMMIT");
    }

    pub(super) fn undone_transaction(&mut self) {
        self.begin();
        if self.chance(30) && !self.may_be_in_a_bulk_insert() {
            self.some_writes();
            self.emit("SAVEPOINT here");
            self.undone_writes();
            self.emit("ROLLBACK TO SAVEPOINT here");
            return self.end("COMMIT");
        }
        if self.chance(60) {
            self.undone_writes();
            self.implicit_commit();
        }
        self.undone_writes();
        self.end("ROLLBACK");
    }

    /// For the end of a script: the server rolls back what is open when the connection closes.
    pub(super) fn unfinished_transaction(&mut self) {
        if self.chance(40) {
            self.emit("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
        }
        self.begin();
        self.undone_writes();
        if self.chance(70) {
            self.implicit_commit();
        }
        if self.chance(40) {
            self.undone_writes();
        }
    }

    /// Most of these do nothing but commit, so a loader is tempted to leave them out. A few only look so.
    fn implicit_commit(&mut self) {
        let table = self.any_table();
        let name = self.table_name(table);
        match self.rng.u8(..12) {
            0 | 1 => self.emit("CREATE DATABASE IF NOT EXISTS c"),
            2 => self.emit("DROP TABLE IF EXISTS absent"),
            3 => {
                let kind = self.pick(&["VIEW", "PROCEDURE", "TRIGGER", "TEMPORARY TABLE"]);
                self.emit(format!("DROP {kind} IF EXISTS absent"));
            }
            4 => self.emit(format!("CREATE TABLE IF NOT EXISTS {name} (id INT)")),
            5 => self.emit(format!("/*!40000 ALTER TABLE {name} ENABLE KEYS */")),
            6 => {
                self.emit(format!("LOCK TABLES {name} WRITE"));
                self.emit("UNLOCK TABLES");
            }
            7 => self.emit("UNLOCK TABLES"),
            8 => {
                self.emit("BEGIN");
                self.session.in_transaction = true;
            }
            9 => self.add_index(),
            _ => self.create_table(),
        }
    }
}
