//! Steps that change the state of the connection.

use super::{Generator, Style};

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
        match self.rng.u8(..13) {
            0..3 => (
                "time_zone",
                self.pick(&["'+00:00'", "'+05:30'", "'-08:00'"]),
            ),
            3 | 4 => {
                let mode = self.pick(&SQL_MODES);
                self.session.sql_mode = mode;
                ("sql_mode", mode)
            }
            5 | 6 => {
                let value = self.pick(&["0", "1", "OFF", "ON"]);
                self.session.foreign_key_checks = matches!(value, "1" | "ON");
                ("foreign_key_checks", value)
            }
            // The servers remember the last step for each open table, so this one needs a single connection.
            7 if self.style == Style::Stateful => {
                ("auto_increment_increment", self.pick(&["1", "2", "5"]))
            }
            9 => {
                self.turned_off_unique_checks = true;
                ("unique_checks", self.pick(&["0", "0", "1"]))
            }
            10 | 11 => {
                self.session.default_engine = if self.chance(70) {
                    self.other_engine()
                } else {
                    "InnoDB"
                };
                ("default_storage_engine", self.session.default_engine)
            }
            8 => ("character_set_client", self.pick(&["latin1", "utf8mb4"])),
            _ => ("div_precision_increment", self.pick(&["0", "1", "4"])),
        }
    }

    pub(super) fn set_sql_mode(&mut self, mode: &'static str) {
        self.emit(format!("SET sql_mode = {mode}"));
        self.session.sql_mode = mode;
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
                let (first, one) = self.assignment();
                let (second, two) = self.assignment();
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
        let before = self.session.clone();
        let saved = format!("@old{}", self.unique());
        let (name, value) = self.assignment();
        // A failing statement may come in here, and must go by the session as it still is.
        let changed = std::mem::replace(&mut self.session, before.clone());
        self.emit(format!("SET {saved} = @@{name}"));
        self.session = changed;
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
        let variable = self.pick(&["@v0", "@v1", "@V1", "@`v1`"]);
        let number = self.unique();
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

    /// A temporary table that hides a real one for a while.
    pub(super) fn temporary_table(&mut self) {
        let table = self.any_table();
        let name = self.table_name(table);
        let id = "id INT AUTO_INCREMENT PRIMARY KEY";
        self.emit(format!(
            "CREATE TEMPORARY TABLE {name} ({id}, p INT, n BIGINT, s TEXT, ts TIMESTAMP NULL) ENGINE=InnoDB"
        ));
        let ids = self.tables[table].ids.clone();
        self.insert_into(table);
        self.tables[table].ids = ids;
        let other = self.other_table(table);
        self.insert_into(other);
        let copy = self.row_with(other, &format!("(SELECT SUM(n) % 100003 FROM {name})"));
        self.emit(copy);
        let temporary = self.pick(&["TEMPORARY ", ""]);
        self.emit(format!("DROP {temporary}TABLE {name}"));
    }

    pub(super) fn locked_tables(&mut self) {
        let first = self.any_table();
        let second = self.other_table(first);
        let one = self.table_name(first);
        let two = self.table_name(second);
        self.emit(format!("LOCK TABLES {one} WRITE, {two} WRITE"));
        for table in [first, second, first] {
            self.insert_into(table);
        }
        self.emit("UNLOCK TABLES");
    }
}
