//! How a table keeps its rows, as far as transactions are concerned.

use crate::sql::parse::table::{KeyKind, Table};
use crate::target::session::Session;
use crate::target::{Capabilities, Existing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    InnoDb,
    /// Another engine that rolls back.
    Transactional,
    /// Keeps each row as it arrives, like MyISAM.
    NonTransactional,
    /// Not known, or known to put its rows elsewhere, like MERGE, FEDERATED or BLACKHOLE.
    Unconfirmed,
}

impl Engine {
    /// `name` is the server's own name for an engine that a table has.
    fn named(name: &str, server: &Capabilities) -> Engine {
        if server.ignores_engines() {
            return Engine::Transactional;
        }
        match name.to_ascii_lowercase().as_str() {
            "innodb" => Engine::InnoDb,
            "rocksdb" | "tokudb" => Engine::Transactional,
            "myisam" | "aria" | "memory" | "csv" | "archive" => Engine::NonTransactional,
            _ => Engine::Unconfirmed,
        }
    }

    /// The engine that the server gives a new table which asks for `wanted`, or for none.
    pub fn given(wanted: Option<&str>, session: &Session, server: &Capabilities) -> Engine {
        let default = match session.text("default_storage_engine", server) {
            // There is no server to ask.
            "" => "innodb".into(),
            name => name.to_ascii_lowercase(),
        };
        let given = server.engine_given(wanted.unwrap_or(&default), &default);
        Engine::named(&given, server)
    }

    pub fn rolls_back(self) -> bool {
        matches!(self, Engine::InnoDb | Engine::Transactional)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Storage {
    pub engine: Engine,
    /// Its rows record which transaction wrote them, so moving a commit would show.
    pub records_transactions: bool,
    /// A default draws from a sequence, which no rollback undoes.
    pub uses_sequence: bool,
}

impl Storage {
    pub const UNKNOWN: Storage = Storage::plain(Engine::Unconfirmed);

    pub const fn plain(engine: Engine) -> Storage {
        Storage {
            engine,
            records_transactions: false,
            uses_sequence: false,
        }
    }

    pub fn of_found(table: &Existing, server: &Capabilities) -> Storage {
        Storage {
            engine: Engine::named(&table.detail, server),
            // The survey does not say whether its history is by time or by transaction.
            records_transactions: table.versioned,
            uses_sequence: table.uses_sequence,
        }
    }

    pub fn of_new(table: &Table, session: &Session, server: &Capabilities) -> Storage {
        Storage {
            engine: Engine::given(table.engine.as_deref(), session, server),
            records_transactions: table.versioned && table.has_integer_row_start,
            uses_sequence: table.uses_sequence,
        }
    }

    /// Takes what an `ALTER TABLE` adds.
    pub fn alter(&mut self, added: &Table, session: &Session, server: &Capabilities) {
        if let Some(wanted) = &added.engine {
            let engine = Engine::given(Some(wanted), session, server);
            // Asked for an engine that it lacks, ALTER keeps the table's or takes the default.
            let is_certain = server.has_engine(wanted) || engine == self.engine;
            self.engine = if is_certain {
                engine
            } else {
                Engine::Unconfirmed
            };
        }
        self.records_transactions |= added.versioned;
        self.uses_sequence |= added.uses_sequence;
    }
}

/// Whether the server would refuse to create the table without a primary key.
pub fn lacks_required_key(table: &Table, session: &Session, server: &Capabilities) -> bool {
    let has_key = |kind| table.keys.iter().any(|key| key.kind == kind);
    if has_key(KeyKind::Primary) || table.is_sequence || server.generates_primary_keys() {
        return false;
    }
    let is_on = |variable| ["ON", "1"].contains(&&*session.text(variable, server).to_uppercase());
    // MariaDB takes a unique key in its place, if none of its columns can be NULL.
    let is_forced = is_on("innodb_force_primary_key")
        && Engine::given(table.engine.as_deref(), session, server) == Engine::InnoDb
        && !has_key(KeyKind::Unique);
    is_forced || is_on("sql_require_primary_key")
}
