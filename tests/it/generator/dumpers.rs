//! What dumpers write around a whole dump, and around each table.

use super::rows::Verb;
use super::{Generator, Session};

const MYSQLDUMP_HEADER: &str = "\
/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
/*!40101 SET @OLD_CHARACTER_SET_RESULTS=@@CHARACTER_SET_RESULTS */;
/*!40101 SET @OLD_COLLATION_CONNECTION=@@COLLATION_CONNECTION */;
/*!50503 SET NAMES utf8mb4 */;
/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */;
/*!40103 SET TIME_ZONE='+00:00' */;
/*!40014 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;
";

const MYSQLDUMP_TRAILER: &str = "\
/*!40103 SET TIME_ZONE=@OLD_TIME_ZONE */;
/*!40101 SET SQL_MODE=@OLD_SQL_MODE */;
/*!40014 SET FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS */;
/*!40014 SET UNIQUE_CHECKS=@OLD_UNIQUE_CHECKS */;
/*!40101 SET CHARACTER_SET_CLIENT=@OLD_CHARACTER_SET_CLIENT */;
/*!40101 SET CHARACTER_SET_RESULTS=@OLD_CHARACTER_SET_RESULTS */;
/*!40101 SET COLLATION_CONNECTION=@OLD_COLLATION_CONNECTION */;
/*!40111 SET SQL_NOTES=@OLD_SQL_NOTES */;
";

const PERCONA_PROBE: &str = r"/*!50717 SELECT COUNT(*) INTO @rocksdb_has_p_s_session_variables FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = 'performance_schema' AND TABLE_NAME = 'session_variables' */;
/*!50717 SET @rocksdb_get_is_supported = IF (@rocksdb_has_p_s_session_variables, 'SELECT COUNT(*) INTO @rocksdb_is_supported FROM performance_schema.session_variables WHERE VARIABLE_NAME=\'rocksdb_bulk_load\'', 'SELECT 0') */;
/*!50717 PREPARE s FROM @rocksdb_get_is_supported */;
/*!50717 EXECUTE s */;
/*!50717 DEALLOCATE PREPARE s */;
/*!50717 SET @rocksdb_enable_bulk_load = IF (@rocksdb_is_supported, 'SET SESSION rocksdb_bulk_load = 1', 'SET @rocksdb_dummy_bulk_load = 0') */;
/*!50717 PREPARE s FROM @rocksdb_enable_bulk_load */;
/*!50717 EXECUTE s */;
/*!50717 DEALLOCATE PREPARE s */;
";

const PERCONA_TRAILER: &str = "\
/*!50112 SET @disable_bulk_load = IF (@is_rocksdb_supported, 'SET SESSION rocksdb_bulk_load = @old_rocksdb_bulk_load', 'SET @dummy_rocksdb_bulk_load = 0') */;
/*!50112 PREPARE s FROM @disable_bulk_load */;
/*!50112 EXECUTE s */;
/*!50112 DEALLOCATE PREPARE s */;
";

const DATE_LINE: &str = "-- Dump completed on 2024-04-05  6:07:08\n";

impl Generator {
    /// Writes some dumper's header, or none, and returns the trailer that belongs to it.
    pub(super) fn header(&mut self) -> String {
        match self.rng.u8(..14) {
            0 | 1 => {
                self.emit_lines("-- MySQL dump 10.13  Distrib 8.4.3, for Linux (x86_64)\n");
                self.mysqldump_settings();
                format!("{MYSQLDUMP_TRAILER}{DATE_LINE}")
            }
            2 => {
                self.emit_lines(
                    "-- MariaDB dump 10.19  Distrib 10.11.6-MariaDB, for Linux (x86_64)\n",
                );
                self.mysqldump_settings();
                format!("{MYSQLDUMP_TRAILER}{DATE_LINE}")
            }
            3 => {
                // With --skip-comments.
                self.mysqldump_settings();
                MYSQLDUMP_TRAILER.into()
            }
            4 => {
                self.emit_lines("-- MySQL dump 10.13  Distrib 8.0.36-28, for Linux (x86_64)\n");
                self.mysqldump_settings();
                self.emit_lines(PERCONA_PROBE);
                format!("{PERCONA_TRAILER}{MYSQLDUMP_TRAILER}{DATE_LINE}")
            }
            5 => {
                self.emit_lines(
                    "-- phpMyAdmin SQL Dump\nSET SQL_MODE = \"NO_AUTO_VALUE_ON_ZERO\";\n",
                );
                self.session.sql_mode = "'NO_AUTO_VALUE_ON_ZERO'";
                if self.chance(50) {
                    self.emit_lines("SET AUTOCOMMIT = 0;\n");
                    self.session.autocommit = false;
                }
                self.emit_lines("START TRANSACTION;\nSET time_zone = \"+00:00\";\n");
                self.session.in_transaction = true;
                "COMMIT;\n".into()
            }
            6 => {
                // The files of mydumper, joined.
                self.emit_lines(
                    "/*!40101 SET NAMES binary*/;\n/*!40014 SET FOREIGN_KEY_CHECKS=0*/;\n",
                );
                self.session.foreign_key_checks = false;
                String::new()
            }
            7 | 8 => {
                // What people put around a dump to make it load faster.
                self.emit_lines("SET unique_checks=0;\nSET foreign_key_checks=0;\n");
                self.turned_off_unique_checks = true;
                self.session.foreign_key_checks = false;
                if self.chance(40) {
                    self.emit_lines("SET autocommit=0;\n");
                    self.session.autocommit = false;
                }
                "COMMIT;\nSET unique_checks=1;\nSET foreign_key_checks=1;\n".into()
            }
            9 | 10 => {
                self.set_sql_mode("''");
                String::new()
            }
            _ => String::new(),
        }
    }

    fn mysqldump_settings(&mut self) {
        self.emit_lines(MYSQLDUMP_HEADER);
        self.turned_off_unique_checks = true;
        self.session = Session {
            sql_mode: "'NO_AUTO_VALUE_ON_ZERO'",
            foreign_key_checks: false,
            ..Session::NEW
        };
    }

    /// A table and its rows as mysqldump writes them.
    pub(super) fn dumped_table(&mut self) {
        self.emit("/*!40101 SET @saved_cs_client = @@character_set_client */");
        self.emit("/*!40101 SET character_set_client = utf8mb4 */");
        self.create_table();
        self.emit("/*!40101 SET character_set_client = @saved_cs_client */");
        self.dumped_rows_of(self.tables.len() - 1);
    }

    /// As with --no-create-info. The table may have rows and triggers by now.
    pub(super) fn dumped_rows(&mut self) {
        let table = self.any_table();
        self.dumped_rows_of(table);
    }

    /// Each of the wrappings has an option of mysqldump's that turns it on or off.
    pub(super) fn dumped_rows_of(&mut self, table: usize) {
        let name = self.table_name(table);
        let locks = self.chance(80);
        let disables_keys = self.chance(80);
        let commits_once = self.session.autocommit && self.chance(30);
        let verb = self.verb();
        if locks {
            self.emit(format!("LOCK TABLES {name} WRITE"));
        }
        if disables_keys {
            self.emit(format!("/*!40000 ALTER TABLE {name} DISABLE KEYS */"));
        }
        if commits_once {
            self.emit("SET @OLD_AUTOCOMMIT=@@AUTOCOMMIT, @@AUTOCOMMIT=0");
            self.session.autocommit = false;
        }
        for _ in 0..self.rng.u8(..5) {
            let verb = if self.chance(85) { verb } else { Verb::Insert };
            self.write_rows(table, verb);
        }
        if disables_keys {
            self.emit(format!("/*!40000 ALTER TABLE {name} ENABLE KEYS */"));
        }
        if locks {
            self.emit("UNLOCK TABLES");
        }
        if commits_once {
            self.emit("COMMIT");
            let restore = self.pick(&["SET autocommit=1", "SET AUTOCOMMIT=@OLD_AUTOCOMMIT"]);
            self.emit(restore);
            self.session.autocommit = true;
        }
    }

    /// Statements with the looks of Percona's probe that, unlike it, change the end state.
    pub(super) fn near_miss_of_the_probe(&mut self) {
        let version = self.pick(&["50112", "50112", "50717"]);
        let variable = self.pick(&["@rocksdb_enable_bulk_load", "@disable_bulk_load", "@q"]);
        let table = self.any_table();
        match self.rng.u8(..4) {
            0 => {
                let name = self.table_name(table);
                self.emit(format!(
                    "/*!{version} SELECT COUNT(*) INTO {variable} FROM {name} */"
                ));
                self.record(variable);
            }
            1 => {
                self.emit(format!(
                    "/*!{version} SET {variable} = 0, time_zone = '+03:00' */"
                ));
                self.insert();
            }
            _ => {
                let insert = self.row_with(table, "1");
                let choice = format!("IF (0, 'SET SESSION rocksdb_bulk_load = 1', '{insert}')");
                self.emit(format!("/*!{version} SET {variable} = {choice} */"));
                self.emit(format!("/*!{version} PREPARE s FROM {variable} */"));
                self.emit(format!("/*!{version} EXECUTE s */"));
                self.emit(format!("/*!{version} DEALLOCATE PREPARE s */"));
            }
        }
    }
}
