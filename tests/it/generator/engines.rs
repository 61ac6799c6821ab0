//! The ways in which a table gets its engine. Most engines cannot roll back, and some keep no rows.

use super::{Generator, Key, Style};
use crate::server::Flavor;

/// The parts of a CREATE TABLE that decide how its rows are stored.
#[derive(Default)]
pub struct Storage {
    pub engine: String,
    /// Follows all other table options.
    pub partitions: String,
    pub takes_foreign_keys: bool,
    pub versioned: bool,
}

/// Versions rows by transaction id, so that the history shows where transactions began and ended.
pub const PERIOD_COLUMNS: &str = "since BIGINT UNSIGNED AS ROW START INVISIBLE, \
    till BIGINT UNSIGNED AS ROW END INVISIBLE, PERIOD FOR SYSTEM_TIME (since, till)";

impl Generator {
    pub(super) fn other_engine(&mut self) -> &'static str {
        let mut engines = vec!["MyISAM", "MyISAM", "MEMORY"];
        if self.target.flavor == Flavor::MariaDb {
            engines.push("Aria");
        }
        if self.target.has_blackhole {
            engines.push("BLACKHOLE");
        }
        self.pick(&engines)
    }

    pub(super) fn storage(&mut self) -> Storage {
        let mut storage = Storage::default();
        let is_mariadb = self.target.flavor == Flavor::MariaDb;
        match self.rng.u8(..100) {
            0..16 => {
                let clause = self.pick(&[" ENGINE=", " ENGINE = ", " engine "]);
                storage.engine = format!("{clause}{}", self.other_engine());
            }
            16..22 => {
                // MySQL partitions only InnoDB tables.
                let mut engine = "InnoDB";
                if is_mariadb {
                    engine = self.pick(&["InnoDB", "MyISAM", "MyISAM", "Aria"]);
                }
                storage.partitions = format!(
                    " PARTITION BY HASH (id) (PARTITION p0 ENGINE={engine}, PARTITION p1 ENGINE={engine})"
                );
            }
            22..32 if is_mariadb && self.style > Style::Dump => {
                storage.engine = " ENGINE=InnoDB WITH SYSTEM VERSIONING".into();
                storage.versioned = true;
            }
            32..62 => storage.takes_foreign_keys = self.session.default_engine == "InnoDB",
            _ => {
                storage.engine = " ENGINE=InnoDB".into();
                storage.takes_foreign_keys = true;
            }
        }
        storage
    }

    /// A table that says InnoDB and is not, because MariaDB was told to use another engine.
    pub(super) fn enforced_engine(&mut self) {
        if self.target.flavor != Flavor::MariaDb {
            return;
        }
        if self.session.has_mode("NO_ENGINE_SUBSTITUTION") {
            self.set_sql_mode("''");
        }
        self.emit("SET enforce_storage_engine = MyISAM");
        let name = self.new_name("t");
        let storage = Storage {
            engine: " ENGINE=InnoDB".into(),
            ..Storage::default()
        };
        let table = self.define_table(name, Key::None, storage);
        self.emit("SET enforce_storage_engine = NULL");
        self.insert_into(table);
        self.insert_into(table);
    }
}
