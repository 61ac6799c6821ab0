//! Databases that exist beforehand and that a later script names only inside code, values or prepared text.

use super::{Generator, Style};

impl Generator {
    /// Makes `c_lib`, whose code has effects that show order and repetition, and `c_spare`.
    pub(super) fn create_library(&mut self) {
        let engine = self.pick(&["MyISAM", "InnoDB"]);
        self.emit_lines(&format!(
            "CREATE DATABASE c_lib;\n\
             CREATE TABLE c_lib.log (id INT AUTO_INCREMENT PRIMARY KEY, n BIGINT) ENGINE={engine};\n\
             INSERT INTO c_lib.log (n) VALUES (0);\n\
             CREATE VIEW c_lib.total AS SELECT COUNT(*) AS n FROM c_lib.log;\n\
             CREATE PROCEDURE c_lib.note(x BIGINT) INSERT INTO c_lib.log (n) VALUES (x);\n"
        ));
        let body = self.pick(&[
            "SET @calls = IFNULL(@calls, 0) + 1; RETURN @calls;",
            "INSERT INTO c_lib.log (n) VALUES (-1); RETURN 1;",
            "RETURN (SELECT COUNT(*) FROM c_lib.log);",
        ]);
        self.emit_compound(format!(
            "CREATE FUNCTION c_lib.ticket() RETURNS INT DETERMINISTIC BEGIN {body} END"
        ));
        if self.chance(40) {
            self.emit_lines(
                "CREATE DATABASE c_spare;\n\
                 CREATE TABLE c_spare.kept (id INT);\n\
                 INSERT INTO c_spare.kept VALUES (1);\n",
            );
            self.has_spare_database = true;
        }
        self.has_library = true;
    }

    pub(super) fn use_library(&mut self) {
        if !self.has_library {
            return;
        }
        // Often a new table, since a loader takes more liberties with those.
        if self.chance(50) {
            self.create_table();
        }
        let table = *self
            .live_tables()
            .last()
            .expect("some tables are never dropped");
        if self.style > Style::Dump && self.chance(40) {
            if self.style == Style::Stateful {
                self.emit("SET @calls = 100");
            }
            let value = self.pick(&["c_lib.ticket()", "(SELECT n FROM c_lib.total)"]);
            self.record(value);
            self.record(value);
            return;
        }
        let body = self.pick(&[
            "INSERT INTO c_lib.log (n) VALUES (NEW.id);",
            "INSERT INTO `c_lib`.`log` (n) VALUES (NEW.id);",
            "CALL c_lib.note(NEW.id);",
            "SET NEW.n = c_lib.ticket();",
        ]);
        self.define_trigger(table, "BEFORE INSERT", body);
        self.insert_into(table);
        self.insert_into(table);
        self.insert();
    }

    /// Drops a database, openly or in prepared text. It may be made again, but its table is not.
    pub(super) fn drop_spare_database(&mut self) {
        if !self.has_spare_database {
            return;
        }
        self.has_spare_database = false;
        if self.style == Style::Stateful {
            self.execute_prepared("DROP DATABASE c_spare");
        } else {
            self.emit("DROP DATABASE c_spare");
        }
        if self.chance(70) {
            self.emit("CREATE DATABASE IF NOT EXISTS c_spare");
        }
    }
}
