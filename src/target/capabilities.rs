//! What the server can do. Other modules ask for the ability that they need, not for the flavour.

use std::collections::{BTreeMap, BTreeSet};

use super::session::{RESTRICT_FOREIGN_KEYS, Setting};
use crate::sql::dialect::{Dialect, Flavour};
use crate::sql::names::NameCase;

/// The server variables that are read when restow connects, beside `SAVED_GLOBALS`.
pub const VARIABLES: &[&str] = &[
    "allow_auto_random_explicit_insert",
    "alter_algorithm",
    "auto_increment_increment",
    "autocommit",
    "binlog_format",
    "collation_server",
    "completion_type",
    "default_storage_engine",
    "disabled_storage_engines",
    "enforce_storage_engine",
    "event_scheduler",
    "foreign_key_checks",
    "hostname",
    "init_connect",
    "innodb_autoinc_lock_mode",
    "innodb_ddl_buffer_size",
    "innodb_force_primary_key",
    "innodb_ft_min_token_size",
    "innodb_ft_server_stopword_table",
    "innodb_ft_user_stopword_table",
    "local_infile",
    "log_bin",
    "log_bin_trust_function_creators",
    "lower_case_table_names",
    "max_allowed_packet",
    "max_binlog_cache_size",
    "max_connections",
    "max_execution_time",
    "max_statement_time",
    "max_user_connections",
    RESTRICT_FOREIGN_KEYS,
    "server_id",
    "server_uid",
    "server_uuid",
    "sql_generate_invisible_primary_key",
    "sql_log_bin",
    "sql_mode",
    "sql_require_primary_key",
    "tidb_enable_fast_create_table",
    "unique_checks",
    "wsrep_load_data_splitting",
    "wsrep_max_ws_rows",
    "wsrep_max_ws_size",
    "wsrep_mode",
    "wsrep_on",
    "wsrep_replicate_myisam",
];

/// Global variables that dumps save and put back.
pub const SAVED_GLOBALS: [&str; 4] = [
    "innodb_stats_auto_recalc",
    "general_log",
    "slow_query_log",
    "log_output",
];

/// How long a statement may take: any on MariaDB, and a query on MySQL.
pub const TIME_LIMITS: [&str; 2] = ["max_statement_time", "max_execution_time"];

/// No server takes a larger packet.
const LARGEST_PACKET: u64 = 1 << 30;

/// How much of a transaction may go into one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    ManyStatements,
    OneStatement,
}

#[derive(Clone, Debug)]
pub struct Capabilities {
    pub dialect: Dialect,
    /// The values that a new session has. Empty when there is no server.
    pub variables: BTreeMap<String, String>,
    /// The installed storage engines, in lower case. `None` when there is no server.
    pub engines: Option<BTreeSet<String>>,
    pub name_case: NameCase,
    /// The character sets that the server gives a session whatever its client asks for, as
    /// `init_connect` may.
    pub imposed_settings: Vec<Setting>,
}

impl Capabilities {
    /// For `plan`, which has no server to ask.
    pub fn offline(dialect: Dialect) -> Capabilities {
        Capabilities {
            dialect,
            variables: BTreeMap::new(),
            engines: None,
            name_case: NameCase::Sensitive,
            imposed_settings: Vec::new(),
        }
    }

    pub fn is_offline(&self) -> bool {
        self.engines.is_none()
    }

    /// The server's own `sql_mode` without the modes that forbid zero dates. `None` if it has neither.
    pub fn mode_with_zero_dates(&self) -> Option<String> {
        const AS_MYSQL_SHIPS: &str = "ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,\
            ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION";
        let mut mode = self.text("sql_mode");
        if self.is_offline() && self.dialect.flavour != Flavour::MariaDb {
            mode = AS_MYSQL_SHIPS;
        }
        if !mode.contains("NO_ZERO_") {
            return None;
        }
        // TRADITIONAL would bring them back, and the other modes that it stands for are listed beside it.
        let kept = mode
            .split(',')
            .filter(|mode| !mode.starts_with("NO_ZERO_") && *mode != "TRADITIONAL");
        Some(Vec::from_iter(kept).join(","))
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

    /// Whether the server may run statements of its own for each session that logs in.
    pub fn has_login_commands(&self) -> bool {
        !self.text("init_connect").trim().is_empty()
    }

    /// Whether a plain COMMIT or ROLLBACK also starts a transaction, or disconnects.
    pub fn commit_does_more(&self) -> bool {
        matches!(self.text("completion_type"), "CHAIN" | "RELEASE")
    }

    pub fn limits_statement_time(&self) -> bool {
        TIME_LIMITS
            .iter()
            .any(|variable| is_limit(self.text(variable)))
    }

    /// Whether it is a node of a Galera cluster.
    pub fn is_galera(&self) -> bool {
        self.text("wsrep_on") == "ON"
    }

    /// Whether rows written to a table of this engine, given in lower case, reach the other nodes.
    pub fn replicates_engine(&self, engine: &str) -> bool {
        let mode = self.text("wsrep_mode");
        match engine {
            _ if !self.is_galera() => true,
            "innodb" => true,
            "myisam" => {
                mode.contains("REPLICATE_MYISAM") || self.text("wsrep_replicate_myisam") == "ON"
            }
            "aria" => mode.contains("REPLICATE_ARIA"),
            _ => false,
        }
    }

    /// When Galera rolls a transaction back between two statements of one request, it may run the second
    /// again on its own and report no error. The rest would then be committed without what came before.
    pub fn packing(&self) -> Packing {
        if self.is_galera() {
            Packing::OneStatement
        } else {
            Packing::ManyStatements
        }
    }

    /// Galera's DDL does not wait for a metadata lock, but rolls back whoever holds it. A transaction holds
    /// those of its table's foreign-key neighbours too.
    pub fn ddl_aborts_transactions(&self) -> bool {
        self.is_galera()
    }

    /// On Galera, `CREATE VIEW` may hold its tables while it waits for its turn, and DDL on one of them that has the
    /// turn then waits for ever.
    pub fn views_deadlock_with_ddl(&self) -> bool {
        self.is_galera()
    }

    /// Galera holds up every write on every node while an ALTER TABLE runs.
    pub fn ddl_stops_all_writes(&self) -> bool {
        self.is_galera()
    }

    /// Whether `LOCK TABLES` keeps others out while DDL runs. In a cluster it holds on one node, or on none.
    pub fn has_table_locks(&self) -> bool {
        !self.is_galera() && !self.is_tidb()
    }

    /// MariaDB refuses `RENAME TABLE` under `LOCK TABLES`.
    pub fn renames_locked_tables(&self) -> bool {
        self.dialect.flavour == Flavour::MySql && self.dialect.version >= 80013
    }

    pub fn renames_indexes(&self) -> bool {
        self.dialect.flavour != Flavour::MariaDb || self.dialect.version >= 100502
    }

    /// Whether it has `CREATE OR REPLACE` for routines.
    pub fn replaces_routines(&self) -> bool {
        self.dialect.flavour == Flavour::MariaDb
    }

    /// What lets an account read the routines of other definers, as `GRANT` takes it.
    pub fn right_to_read_routines(&self) -> &'static str {
        if self.dialect.flavour == Flavour::MySql && self.dialect.version >= 80020 {
            "SHOW_ROUTINE ON *.*"
        } else {
            "SELECT ON mysql.proc"
        }
    }

    /// The assignments that lift the server's limits on how long a statement may take.
    pub fn without_time_limits(&self) -> Vec<String> {
        let mut assignments = Vec::new();
        for variable in TIME_LIMITS {
            if self.variables.contains_key(variable) {
                assignments.push(format!("{variable}=0"));
            }
        }
        assignments
    }

    /// Galera refuses named locks or keeps them for each node, and TiDB's lapse after an hour.
    pub fn has_unreliable_named_locks(&self) -> bool {
        self.is_galera() || self.is_tidb()
    }

    /// Whether it is set up to refuse transactions of a size that restow's own may reach.
    pub fn limits_transactions(&self) -> bool {
        const AMPLE_BYTES: u64 = 1 << 30;
        let is_low = |variable| {
            self.number(variable)
                .is_some_and(|bytes| bytes < AMPLE_BYTES)
        };
        (self.text("log_bin") == "ON" && is_low("max_binlog_cache_size"))
            || (self.is_galera() && is_low("wsrep_max_ws_size"))
            || self.most_rows_in_transaction().is_some()
    }

    pub fn most_rows_in_transaction(&self) -> Option<u64> {
        match self.number("wsrep_max_ws_rows") {
            Some(rows @ 1..) if self.is_galera() => Some(rows),
            _ => None,
        }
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

    /// Whether ids are handed out in steps, so that a counter depends on how it got where it is.
    pub fn counts_in_steps(&self) -> bool {
        self.number("auto_increment_increment")
            .is_some_and(|step| step != 1)
    }

    /// MariaDB takes NULL for a generated column, and outside strict mode passes over any value.
    pub fn can_ignore_generated_values(&self) -> bool {
        self.dialect.flavour == Flavour::MariaDb
    }

    /// Whether the binary log limits who may create triggers and functions, and which functions.
    pub fn distrusts_program_creators(&self) -> bool {
        self.text("log_bin") == "ON"
            && self.is_off("log_bin_trust_function_creators")
            && self.has_stored_programs()
    }

    /// TiDB takes any value for `gtid_purged`, and does nothing with it.
    pub fn ignores_gtids(&self) -> bool {
        self.is_tidb()
    }

    /// With `unique_checks` and `foreign_key_checks` both off, MariaDB loads an empty table in bulk.
    /// That locks the table, and a duplicate key then rolls back the whole transaction with no error.
    pub fn has_unsafe_bulk_insert(&self) -> bool {
        self.dialect.flavour == Flavour::MariaDb
    }

    /// Whether rows may be sent as `LOAD DATA LOCAL` in place of INSERTs.
    pub fn takes_load_data(&self) -> bool {
        !self.is_tidb() && self.text("local_infile") == "ON" && self.load_data_rolls_back()
    }

    /// Whether rows may be sent as the parameters of one prepared INSERT. MariaDB has a request for that, which it cannot
    /// log as a statement. Releases before the tested ones, and Galera, are left out.
    pub fn takes_rows_in_bulk(&self) -> bool {
        let logs_statements =
            self.text("log_bin") == "ON" && self.text("binlog_format") == "STATEMENT";
        self.dialect.flavour == Flavour::MariaDb
            && self.dialect.version >= 101100
            && !self.is_galera()
            && !logs_statements
    }

    /// Otherwise a `LOAD DATA` commits by itself, along with the transaction around it.
    pub fn load_data_rolls_back(&self) -> bool {
        const TIDB_7_6: u32 = 70600;
        if self.is_tidb() {
            return self.dialect.version >= TIDB_7_6;
        }
        !self.is_galera() || self.text("wsrep_load_data_splitting") != "ON"
    }

    /// Each node takes AUTO_INCREMENT ids from a range of its own, and no counter is ever lowered.
    pub fn has_counters_per_node(&self) -> bool {
        self.is_tidb()
    }

    /// All statements of a packet are parsed before the first runs, under the settings of that moment.
    pub fn parses_packets_whole(&self) -> bool {
        self.is_tidb()
    }

    /// TiDB takes a FULLTEXT index in a definition, and makes none.
    pub fn keeps_special_indexes(&self) -> bool {
        !self.is_tidb()
    }

    /// Whether a new full-text index takes its stopwords from a table, which a script may change.
    pub fn has_stopword_table(&self) -> bool {
        let variables = [
            "innodb_ft_server_stopword_table",
            "innodb_ft_user_stopword_table",
        ];
        variables
            .iter()
            .any(|variable| !self.text(variable).is_empty())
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

/// Whether the value of one of `TIME_LIMITS` sets a limit.
pub fn is_limit(value: &str) -> bool {
    value.bytes().any(|byte| !matches!(byte, b'0' | b'.'))
}

pub fn is_off(value: &str) -> bool {
    ["0", "off", "false"]
        .iter()
        .any(|off| value.eq_ignore_ascii_case(off))
}
