//! Steps whose outcome depends on something that their statements do not name: the clock, the tables
//! under a MERGE table, a child in another database, or a lock.

use super::{Generator, Name};
use crate::server::Flavor;

impl Generator {
    /// Rows that differ only in the time of their statements. Joined into one, they would collide. The
    /// times never reach the end state, but the number of rows does.
    pub(super) fn rows_told_apart_by_the_clock(&mut self) {
        if self.session.fixed_clock {
            return;
        }
        let name = self.new_name("timed");
        let table = self.spell_in("", &name);
        self.drop_first("TABLE", &table);
        let mut source = table.clone();
        match self.rng.u8(..3) {
            0 if self.target.flavor == Flavor::MariaDb && !self.may_insert_in_bulk() => {
                self.emit(format!(
                    "CREATE TABLE {table} (id INT PRIMARY KEY, n INT) ENGINE=InnoDB WITH SYSTEM VERSIONING"
                ));
                source += " FOR SYSTEM_TIME ALL";
            }
            1 => {
                self.emit(format!(
                    "CREATE TABLE {table} (id INT, n INT, at DATETIME(6) DEFAULT '2001-01-01', \
                     PRIMARY KEY (id, at)) ENGINE=InnoDB"
                ));
                self.emit(format!(
                    "CREATE TRIGGER {}.stamp_{} BEFORE INSERT ON {table} FOR EACH ROW SET NEW.at = NOW(6)",
                    name.database, name.name
                ));
            }
            _ => self.emit(format!(
                "CREATE TABLE {table} (id INT, n INT, at DATETIME(6) DEFAULT NOW(6), \
                 PRIMARY KEY (id, at)) ENGINE=InnoDB"
            )),
        }
        let verb = self.pick(&["REPLACE", "REPLACE", "INSERT IGNORE"]);
        for number in 0..self.rng.u8(2..5) {
            self.emit(format!("{verb} INTO {table} (id, n) VALUES (1, {number})"));
        }
        self.record(&format!("(SELECT COUNT(*) FROM {source})"));
        self.emit(format!("DROP TABLE {table}"));
    }

    pub(super) fn create_merge_table(&mut self) {
        self.drop_first("TABLE", "c.whole");
        for part in ["c.part1", "c.part2"] {
            self.drop_first("TABLE", part);
            self.emit(format!("CREATE TABLE {part} (n INT) ENGINE=MyISAM"));
            self.emit(format!("INSERT INTO {part} VALUES (1), (2)"));
        }
        let engine = self.pick(&["MERGE", "MRG_MyISAM"]);
        self.emit(format!(
            "CREATE TABLE c.whole (n INT) ENGINE={engine} UNION=(c.part1, c.part2) INSERT_METHOD=LAST"
        ));
        self.has_merge_table = true;
    }

    /// Work on a MERGE table and on its parts, which are the same rows under other names.
    pub(super) fn use_merge_table(&mut self) {
        if !self.has_merge_table {
            self.create_merge_table();
        }
        for _ in 0..self.rng.u8(2..5) {
            let table = self.pick(&["c.part1", "c.part2", "c.whole"]);
            let number = self.unique();
            match self.rng.u8(..8) {
                0 | 1 => self.emit("TRUNCATE c.whole"),
                2 => self.emit("DELETE FROM c.whole"),
                3 => self.record(&format!("(SELECT COUNT(*) FROM {table})")),
                _ => self.emit(format!("INSERT INTO {table} VALUES ({number}), (0)")),
            }
        }
    }

    /// Makes `c.owner`, and a child of it in a database that no later script names.
    pub(super) fn create_distant_child(&mut self) {
        self.emit_lines(
            "CREATE TABLE c.owner (id INT PRIMARY KEY) ENGINE=InnoDB;\n\
             INSERT INTO c.owner VALUES (1), (2), (3);\n\
             CREATE DATABASE c_far;\n\
             CREATE TABLE c_far.owned (owner INT, FOREIGN KEY (owner) REFERENCES c.owner (id) \
             ON DELETE CASCADE) ENGINE=InnoDB;\n\
             INSERT INTO c_far.owned VALUES (1), (2), (3);\n",
        );
        self.has_distant_child = true;
    }

    /// Makes `c.owner` again, and removes rows from it. That still reaches the child, which the script
    /// has not made. If the script is due to fail, it fails before they are committed.
    pub(super) fn cascade_to_distant_child(&mut self) {
        if !self.has_distant_child || self.may_insert_in_bulk() {
            return;
        }
        let is_due_to_fail = self.failure_due.take().is_some();
        self.script.remade.push(Name {
            database: "c",
            name: "owner".into(),
        });
        self.emit("SET foreign_key_checks = 0");
        self.emit("DROP TABLE c.owner");
        self.emit("CREATE TABLE c.owner (id INT PRIMARY KEY) ENGINE=InnoDB");
        self.emit("INSERT INTO c.owner VALUES (1), (2), (3)");
        self.emit("SET foreign_key_checks = 1");
        self.session.foreign_key_checks = true;
        self.emit("BEGIN");
        let removal = self.pick(&[
            "REPLACE INTO c.owner VALUES (1)",
            "REPLACE INTO c.owner VALUES (1)",
            "DELETE FROM c.owner WHERE id = 1",
        ]);
        self.emit(removal);
        // Another setting keeps the two statements from sharing a commit by chance.
        self.emit("SET div_precision_increment = 2");
        let id = if is_due_to_fail { 3 } else { 4 };
        self.emit(format!("INSERT INTO c.owner VALUES ({id})"));
        self.emit("COMMIT");
        self.session.in_transaction = false;
    }

    /// A change under `LOCK TABLES` that fails only because it reads a table which is not locked.
    pub(super) fn read_past_a_lock(&mut self) {
        let table = self.table_where(|_, table| table.existed);
        let table = table.unwrap_or_else(|| self.any_table());
        let other = self.other_table(table);
        let name = self.table_name(table);
        let other = self.spell_in("", &self.tables[other].name.clone());
        let condition = match self.rng.u8(..4) {
            0 if self.target.flavor == Flavor::MySql => format!("EXISTS (TABLE {other})"),
            1 => format!("EXISTS (SELECT 1 FROM {other})"),
            _ => {
                let function = format!("c.counter{}()", self.unique());
                self.emit(format!(
                    "CREATE FUNCTION {function} RETURNS INT READS SQL DATA \
                     RETURN (SELECT COUNT(*) FROM {other})"
                ));
                format!("{function} >= 0")
            }
        };
        self.emit(format!("LOCK TABLES {name} WRITE"));
        self.emit(format!("DELETE FROM {name} WHERE {condition}"));
        self.emit("UNLOCK TABLES");
    }
}
