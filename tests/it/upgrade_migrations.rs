//! Seeded scripts of work on many tables, old and new, most of which can run side by side. The tables are
//! alike, so that the marks in the journal are too. A statement shows if it runs twice, and a resumed run
//! cannot start over.

use fastrand::Rng;

use crate::upgrade_scripts::{UpgradeScript, ten_rows};

const COLUMNS: &str = "`id` int NOT NULL AUTO_INCREMENT PRIMARY KEY, `n` int, `word` mediumtext";
const FOREIGN_KEY: &str = "FOREIGN KEY (`n`) REFERENCES `parent` (`n`)";

pub fn random_migration(seed: u64) -> UpgradeScript {
    let mut migration = Migration {
        rng: Rng::with_seed(seed),
        engine: "",
        tables: Vec::new(),
        before: String::from(
            "CREATE TABLE `parent` (`n` int PRIMARY KEY);
INSERT INTO `parent` VALUES (1),(2),(3),(4),(5),(6),(7),(8),(9),(10);\n",
        ),
    };
    migration.engine = migration.pick(&["InnoDB", "InnoDB", "MyISAM"]);
    for number in 0..6 {
        migration.add_old_table(number);
    }
    let mut sql = String::from(migration.pick(&["", "SET foreign_key_checks = 0;\n"]));
    for number in 0..24 {
        sql += &migration.step(number);
    }
    // Release 0.1.0 ran this as one more task. Code that has not been read now pins the script.
    if migration.rng.u8(..3) == 0 {
        migration.before += "CREATE VIEW `old_view` AS SELECT `n` FROM `parent`;\n";
        sql += "INSERT INTO `old0` (`n`) SELECT `n` FROM `old_view` ORDER BY `n`;\n";
    }
    UpgradeScript {
        name: "random-migration.sql",
        before: migration.before,
        sql,
    }
}

struct Migration {
    rng: Rng,
    engine: &'static str,
    tables: Vec<String>,
    /// Makes what the target holds before the restore.
    before: String,
}

impl Migration {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn add_old_table(&mut self, number: usize) {
        let table = format!("`old{number}`");
        let engine = self.engine;
        // A counter beyond the rows looks like one that a rollback has left.
        let counter = self.pick(&["", " AUTO_INCREMENT=3", " AUTO_INCREMENT=11"]);
        self.before += &format!("CREATE TABLE {table} ({COLUMNS}) ENGINE={engine}{counter};\n");
        if self.rng.bool() {
            self.before += &format!("INSERT INTO {table} (`n`) VALUES (1),(2);\n");
        }
        self.tables.push(table);
    }

    fn step(&mut self, number: usize) -> String {
        let table = self.pick(&self.tables.clone());
        let rows = rows_of(&table);
        match self.rng.u8(..16) {
            0..3 => rows,
            3 => format!("LOCK TABLES {table} WRITE, `parent` READ;\n{rows}UNLOCK TABLES;\n"),
            4 => format!(
                "LOCK TABLES {table} WRITE;\nALTER TABLE {table} DISABLE KEYS;\n{rows}\
                 ALTER TABLE {table} ENABLE KEYS;\nUNLOCK TABLES;\n"
            ),
            5..8 => format!("ALTER TABLE {table} ADD KEY (`n`, `id`);\n"),
            8 => format!("ALTER TABLE {table} ADD {FOREIGN_KEY};\n"),
            9 if table.contains("old") => {
                self.before += &format!("ALTER TABLE {table} ADD COLUMN `spare{number}` int;\n");
                format!("ALTER TABLE {table} DROP COLUMN `spare{number}`;\n")
            }
            9 => format!("ALTER TABLE {table} ADD COLUMN `spare{number}` int;\n"),
            10 => self.pick(&[
                format!("CREATE VIEW `view{number}` AS SELECT `n` FROM {table};\n"),
                format!("CREATE PROCEDURE `procedure{number}`() SELECT 1;\n"),
                format!("DELETE FROM {table};\n"),
                format!("TRUNCATE {table};\n"),
                format!("UPDATE {table} SET `word` = CONCAT(`word`, '!');\n"),
            ]),
            _ => self.new_table(number),
        }
    }

    fn new_table(&mut self, number: usize) -> String {
        let table = format!("`new{number}`");
        let engine = self.engine;
        let mut sql = String::new();
        if self.rng.bool() {
            sql += &format!("DROP TABLE IF EXISTS {table};\n");
            if self.rng.bool() {
                self.before += &format!("CREATE TABLE {table} (`x` int);\n");
            }
        }
        let mut columns = String::from(COLUMNS);
        if self.rng.u8(..3) == 0 {
            columns += &format!(", {FOREIGN_KEY}");
        }
        sql += &format!("CREATE TABLE {table} ({columns}) ENGINE={engine};\n");
        match self.rng.u8(..5) {
            0 | 1 => {}
            2 | 3 => sql += &rows_of(&table),
            _ => {
                // Too large to share a task with its CREATE.
                let word = "x".repeat(300_000);
                sql += &format!("INSERT INTO {table} VALUES (1,1,'{word}');\n");
            }
        }
        self.tables.push(table);
        sql
    }
}

fn rows_of(table: &str) -> String {
    ten_rows(&format!("{table} (`n`, `word`)"), 1)
}
