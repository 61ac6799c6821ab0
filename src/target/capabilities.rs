//! What the server can do. Other modules ask for the ability that they need, not for the flavour.

use std::collections::{BTreeMap, BTreeSet};

use crate::sql::dialect::{Dialect, Flavour};

/// The server variables that are read when restow connects, beside `SAVED_GLOBALS`.
pub const VARIABLES: [&str; 18] = [
    "allow_auto_random_explicit_insert",
    "autocommit",
    "default_storage_engine",
    "disabled_storage_engines",
    "enforce_storage_engine",
    "event_scheduler",
    "foreign_key_checks",
    "innodb_autoinc_lock_mode",
    "innodb_ddl_buffer_size",
    "local_infile",
    "lower_case_table_names",
    "max_allowed_packet",
    "max_connections",
    "max_user_connections",
    "sql_generate_invisible_primary_key",
    "sql_log_bin",
    "sql_mode",
    "tidb_enable_fast_create_table",
];

/// Global variables that dumps save and put back.
pub const SAVED_GLOBALS: [&str; 4] = [
    "innodb_stats_auto_recalc",
    "general_log",
    "slow_query_log",
    "log_output",
];

/// No server takes a larger packet.
const LARGEST_PACKET: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Capabilities {
    pub dialect: Dialect,
    /// The values that a new session has. Empty when there is no server.
    pub variables: BTreeMap<String, String>,
    /// The installed storage engines, in lower case. `None` when there is no server.
    pub engines: Option<BTreeSet<String>>,
}

impl Capabilities {
    /// For `plan`, which has no server to ask.
    pub fn offline(dialect: Dialect) -> Capabilities {
        Capabilities {
            dialect,
            variables: BTreeMap::new(),
            engines: None,
        }
    }

    /// A variable's value, or nothing if the server lacks it.
    pub fn text(&self, variable: &str) -> &str {
        self.variables.get(variable).map_or("", String::as_str)
    }

    pub fn number(&self, variable: &str) -> Option<u64> {
        self.text(variable).parse().ok()
    }

    /// False for a variable that the server lacks.
    pub fn is_off(&self, variable: &str) -> bool {
        is_off(self.text(variable))
    }

    fn is_tidb(&self) -> bool {
        self.dialect.flavour == Flavour::TiDb
    }

    pub fn max_packet(&self) -> usize {
        self.number("max_allowed_packet").unwrap_or(LARGEST_PACKET) as usize
    }

    /// Whether names of databases and tables are compared without regard to case.
    pub fn folds_case(&self) -> bool {
        self.number("lower_case_table_names")
            .is_some_and(|mode| mode > 0)
    }

    /// How much row text goes into one transaction. TiDB's default limit is 100 MiB, counted with
    /// every index entry.
    pub fn chunk_bytes(&self) -> u64 {
        if self.is_tidb() { 2 << 20 } else { 8 << 20 }
    }

    /// Triggers, routines and events.
    pub fn has_stored_programs(&self) -> bool {
        !self.is_tidb()
    }

    /// TiDB accepts any engine's name, and stores every table alike.
    pub fn ignores_engines(&self) -> bool {
        self.is_tidb()
    }

    /// Whether the server has an engine of this name, given in lower case. Without a server, any
    /// engine is taken to be there.
    pub fn has_engine(&self, name: &str) -> bool {
        match &self.engines {
            Some(engines) if !self.ignores_engines() => engines.contains(official_engine(name)),
            _ => true,
        }
    }

    /// The engine that a table gets when it asks for `wanted`, in lower case. Outside
    /// NO_ENGINE_SUBSTITUTION the server puts another in its place with only a warning.
    pub fn engine_given(&self, wanted: &str, session_default: &str) -> String {
        let enforced = self.text("enforce_storage_engine");
        let is_disabled = self
            .text("disabled_storage_engines")
            .split(',')
            .any(|name| name.trim().eq_ignore_ascii_case(official_engine(wanted)));
        let given = if !enforced.is_empty() {
            enforced
        } else if self.has_engine(wanted) && !is_disabled {
            wanted
        } else {
            session_default
        };
        official_engine(&given.to_ascii_lowercase()).to_owned()
    }

    /// Whether a table that is created without a primary key gets a hidden one that counts.
    pub fn generates_primary_keys(&self) -> bool {
        self.text("sql_generate_invisible_primary_key") == "ON"
    }

    /// With `unique_checks` and `foreign_key_checks` both off, MariaDB loads an empty table in bulk.
    /// That locks the table, and a duplicate key then rolls back the whole transaction with no error.
    pub fn has_unsafe_bulk_insert(&self) -> bool {
        self.dialect.flavour == Flavour::MariaDb
    }

    /// Whether rows may be sent as `LOAD DATA LOCAL` in place of INSERTs.
    pub fn takes_load_data(&self) -> bool {
        !self.is_tidb() && self.text("local_infile") == "ON"
    }

    /// Under the older lock modes, a `LOAD DATA` holds its table's AUTO_INCREMENT lock to its end.
    pub fn load_data_holds_counter(&self) -> bool {
        self.number("innodb_autoinc_lock_mode") != Some(2)
    }

    /// MySQL wants the name of a CHECK to be unique in its database.
    pub fn has_database_wide_check_names(&self) -> bool {
        self.dialect.flavour == Flavour::MySql
    }

    pub fn has_sequences(&self) -> bool {
        self.dialect.flavour != Flavour::MySql
    }

    /// DDL is a job in a queue, which outlives the session that sent it. CREATE TABLEs that wait
    /// together may be merged, and then fail together.
    pub fn queues_ddl(&self) -> bool {
        self.is_tidb()
    }

    /// Several hosts can be nodes of one database. Each node sees only its own sessions.
    pub fn is_distributed(&self) -> bool {
        self.is_tidb()
    }

    /// Whether every reply says if NO_BACKSLASH_ESCAPES is in force.
    pub fn reports_escaping(&self) -> bool {
        !self.is_tidb()
    }

    pub fn has_auto_random(&self) -> bool {
        self.is_tidb()
    }

    /// Where a dump probably comes from that names this collation, which the server lacks.
    pub fn source_of_collation(&self, collation: &str) -> &'static str {
        let flavour = self.dialect.flavour;
        if flavour != Flavour::MySql && collation.contains("_0900_") {
            "MySQL 8"
        } else if flavour != Flavour::MariaDb
            && (collation.contains("uca1400") || collation.contains("nopad"))
        {
            "MariaDB"
        } else {
            "a newer or different server"
        }
    }
}

/// The name under which the server lists an engine that has several.
fn official_engine(name: &str) -> &str {
    match name {
        "heap" => "memory",
        "merge" => "mrg_myisam",
        "innobase" => "innodb",
        "maria" => "aria",
        "ndb" => "ndbcluster",
        other => other,
    }
}

pub fn is_off(value: &str) -> bool {
    ["0", "off", "false"]
        .iter()
        .any(|off| value.eq_ignore_ascii_case(off))
}
