//! Statements at which the client stops, and the damage that the rest of a script would then have done.

use super::engines::Storage;
use super::{Generator, Key};

impl Generator {
    /// Some of these fail only under some settings. A script that loads after all is judged as any other.
    pub(super) fn failing_statement(&mut self) {
        let table = self.any_table();
        let name = self.table_name(table);
        let duplicates_are_safe = !self.may_be_in_a_bulk_insert();
        match self.rng.u8(..22) {
            0..4 if duplicates_are_safe => {
                // In a table of its own, so that nothing but the order of the file holds back what follows.
                let name = self.new_name("t");
                let table = self.define_table(name, Key::Explicit, Storage::default());
                self.insert_into(table);
                self.insert_a_duplicate(table);
            }
            4..8 if duplicates_are_safe => {
                let keyed = self.table_where(|_, table| table.key != Key::None);
                self.insert_a_duplicate(keyed.unwrap_or(table));
            }
            8 | 13 => self.large_table_with_a_bad_row(),
            9 => {
                self.emit("LOCK TABLES absent WRITE");
                self.emit("UNLOCK TABLES");
            }
            19..22 => {
                // restow leaves out statements that look like these, so the server might never see them.
                let sql = self.pick(&[
                    "DROP TABLE IF EXISTS order",
                    "DROP TABLE IF EXISTS absent, absent",
                    "DROP DATABASE IF EXISTS ``",
                    "CREATE DATABASE IF NOT EXISTS c CHARACTER SET absent",
                    "LOCK TABLES absent",
                    "SET sql_log_bin = @@sql_log_bin",
                ]);
                self.emit(sql);
            }
            17 | 18 => self.read_past_a_lock(),
            10 => self.emit(format!("INSERT INTO {name} (id, n) VALUES (1, 1), (2)")),
            11 => self.emit("CREATE TABLE refused (id INT, KEY (absent))"),
            12 => self.emit(format!("ALTER TABLE {name} DROP COLUMN absent")),
            _ => {
                let sql = self.pick(&[
                    "INSERT INTO absent VALUES (1)",
                    "DROP TABLE absent",
                    "CALL absent()",
                    "CREATE VIEW refused AS SELECT * FROM absent",
                    "SELECT 1 FROM absent",
                    "SIGNAL SQLSTATE '45000'",
                    "SET time_zone = 'nowhere'",
                    "/*!40000 ALTER TABLE absent DISABLE KEYS */",
                    "INSERT INTO VALUES (1)",
                ]);
                self.emit(sql);
            }
        }
    }

    fn insert_a_duplicate(&mut self, table: usize) {
        let name = self.table_name(table);
        let id = self.new_ids(table, 1)[0];
        self.emit(format!("INSERT INTO {name} (id) VALUES ({id}), ({id})"));
    }

    /// Drops or changes something that an earlier script made.
    pub(super) fn destroy_what_existed(&mut self) {
        let Some(table) = self.table_where(|_, table| table.existed) else {
            return;
        };
        match self.rng.u8(..10) {
            0..3 => self.drop_or_truncate(table),
            3 => self.delete_all_rows(table),
            4 => self.change_rows_of(table),
            5 => self.swap_in_a_copy_of(table),
            6 => self.drop_trigger(),
            7 => self.drop_spare_database(),
            _ => self.drop_program(),
        }
    }
}
