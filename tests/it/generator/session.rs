//! Steps that change the state of the connection.

use super::{Generator, Key, Style};

const SQL_MODES: [&str; 6] = [
    "''",
    "'NO_AUTO_VALUE_ON_ZERO'",
    "'ANSI_QUOTES,PIPES_AS_CONCAT'",
    "'NO_BACKSLASH_ESCAPES'",
    "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
    "DEFAULT",
];

impl Generator {
    /// A variable and a value for it, noted in the model. Each one changes what later statements store.
    fn assignment(&mut self) -> (&'static str, &'static str) {
        match self.rng.u8(..10) {
            0..3 => (
                "time_zone",
                self.pick(&["'+00:00'", "'+05:30'", "'-08:00'"]),
            ),
            3 | 4 => {
                let mode = self.pick(&SQL_MODES);
                self.session.backslash_escapes = !mode.contains("BACKSLASH");
                ("sql_mode", mode)
            }
            5 | 6 => {
                let value = self.pick(&["0", "1", "OFF", "ON"]);
                self.session.foreign_key_checks = matches!(value, "1" | "ON");
                ("foreign_key_checks", value)
            }
            7 => ("auto_increment_increment", self.pick(&["1", "2", "5"])),
            8 => ("character_set_client", self.pick(&["latin1", "utf8mb4"])),
            _ => ("div_precision_increment", self.pick(&["0", "1", "4"])),
        }
    }

    pub(super) fn setting(&mut self) {
        let sql = match self.rng.u8(..10) {
            0 => format!(
                "SET NAMES {}",
                self.pick(&["latin1", "utf8mb4", "utf8mb4 COLLATE utf8mb4_bin"])
            ),
            1 if self.style > Style::Dump => {
                self.session.fixed_clock = true;
                format!("SET timestamp = {}", 1_600_000_000 + self.unique())
            }
            2 => {
                let ((first, one), (second, two)) = (self.assignment(), self.assignment());
                format!("SET {first} = {one}, {second} = {two}")
            }
            _ => {
                let (name, value) = self.assignment();
                format!(
                    "SET {}{name} = {value}",
                    self.pick(&["", "SESSION ", "@@", "@@session."])
                )
            }
        };
        self.emit(sql);
    }

    /// The save-and-restore idiom around a few statements.
    pub(super) fn saved_setting(&mut self) {
        let (before, saved) = (self.session.clone(), format!("@old{}", self.unique()));
        let (name, value) = self.assignment();
        self.emit(format!("SET {saved} = @@{name}"));
        self.emit(format!("SET {name} = {value}"));
        for _ in 0..self.rng.u8(1..4) {
            let step = self.pick(&[
                Self::insert,
                Self::insert,
                Self::create_table,
                Self::create_routine,
            ]);
            step(self);
        }
        self.emit(format!("SET {name} = {saved}"));
        self.session = before;
    }

    pub(super) fn computed_setting(&mut self) {
        let table = self.any_table();
        let count = format!("(SELECT COUNT(*) FROM {})", self.table_name(table));
        let sql = match self.rng.u8(..3) {
            0 => "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'NO_AUTO_VALUE_ON_ZERO')"
                .into(),
            1 => format!("SET time_zone = CONCAT('+0', {count} % 10, ':00')"),
            _ => format!("SET auto_increment_increment = 1 + {count} % 3"),
        };
        self.emit(sql);
    }

    /// Sets or reads a variable. The other half may be far away.
    pub(super) fn user_variable(&mut self) {
        let (variable, number) = (self.pick(&["@v0", "@v1", "@V1", "@`v1`"]), self.unique());
        let table = self.any_table();
        let table = self.table_name(table);
        match self.rng.u8(..9) {
            0 => self.emit(format!("SET {variable} = {number}")),
            1 => self.emit(format!("SET {variable} := IFNULL(@v0, 0) + {number}")),
            2 => self.emit(format!("SET {variable} = (SELECT COUNT(*) FROM {table})")),
            3 => self.emit(format!("SELECT MAX(id) INTO {variable} FROM {table}")),
            4 => self.record(&format!("({variable} := {number})")),
            _ => self.record(variable),
        }
    }

    /// State that one statement leaves for the next.
    pub(super) fn last_statement(&mut self) {
        let Some(table) = self.table_where(|_, table| table.key == Key::Auto) else {
            return;
        };
        let (name, insert) = (self.table_name(table), self.row_with(table, "1"));
        match self.rng.u8(..5) {
            0 => {
                self.emit(format!("UPDATE {name} SET n = n + 1 ORDER BY id"));
                self.record("ROW_COUNT()");
            }
            1 => {
                self.tables[table].last_id += 20_000;
                self.emit(format!("SET insert_id = {}", self.tables[table].last_id));
                self.emit(insert);
            }
            _ => {
                self.emit(insert);
                // These may or may not generate an id of their own.
                for _ in 0..self.rng.u8(..3) {
                    self.insert();
                }
                self.record("LAST_INSERT_ID()");
            }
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

    /// Runs `writes` and forgets the ids that they add, as a rollback will.
    fn undone(&mut self, writes: fn(&mut Generator)) {
        let before: Vec<_> = self.tables.iter().map(|table| table.ids.clone()).collect();
        writes(self);
        for (table, ids) in self.tables.iter_mut().zip(before) {
            table.ids.retain(|id| ids.contains(id));
        }
    }

    pub(super) fn transaction(&mut self) {
        let begin = self.pick(&["START TRANSACTION", "BEGIN", "SET autocommit = 0"]);
        self.emit(begin);
        match self.rng.u8(..6) {
            0 | 1 => {
                self.undone(Self::some_writes);
                self.emit("ROLLBACK");
            }
            2 => {
                self.some_writes();
                self.emit("SAVEPOINT here");
                self.undone(Self::some_writes);
                self.emit("ROLLBACK TO SAVEPOINT here");
                self.emit("COMMIT");
            }
            3 => {
                self.some_writes();
                self.create_table(); // commits what came before
                self.undone(Self::some_writes);
                self.emit("ROLLBACK");
            }
            _ => {
                self.some_writes();
                self.emit("COMMIT");
            }
        }
        if begin.starts_with("SET") {
            self.emit("SET autocommit = 1");
        }
    }

    /// A temporary table that hides a real one for a while.
    pub(super) fn temporary_table(&mut self) {
        let table = self.any_table();
        let name = self.table_name(table);
        let id = "id INT AUTO_INCREMENT PRIMARY KEY";
        self.emit(format!(
            "CREATE TEMPORARY TABLE {name} ({id}, p INT, n BIGINT, s TEXT, ts TIMESTAMP NULL)"
        ));
        let ids = self.tables[table].ids.clone();
        self.insert_into(table);
        self.tables[table].ids = ids;
        let other = self.other_table(table);
        self.insert_into(other);
        let copy = self.row_with(other, &format!("(SELECT SUM(n) FROM {name})"));
        self.emit(copy);
        let temporary = self.pick(&["TEMPORARY ", ""]);
        self.emit(format!("DROP {temporary}TABLE {name}"));
    }

    pub(super) fn locked_tables(&mut self) {
        let first = self.any_table();
        let second = self.other_table(first);
        let (one, two) = (self.table_name(first), self.table_name(second));
        self.emit(format!("LOCK TABLES {one} WRITE, {two} WRITE"));
        for table in [first, second, first] {
            self.insert_into(table);
        }
        self.emit("UNLOCK TABLES");
    }

    pub(super) fn prepared_statement(&mut self) {
        let (table, number) = (self.any_table(), self.unique());
        let insert = self.row_with(table, "?");
        self.emit(format!("PREPARE ready FROM '{insert}'"));
        self.insert();
        self.emit(format!("SET @argument = {number}"));
        self.emit("EXECUTE ready USING @argument");
        self.emit("DEALLOCATE PREPARE ready");
    }
}
