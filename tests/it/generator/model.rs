//! What the generator remembers of the server. It is rough: enough to keep most statements valid.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Explicit,
    Auto,
    None,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Name {
    pub database: &'static str,
    pub name: String,
}

/// As the headings of a `State` spell it.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`.`{}`", self.database, self.name)
    }
}

/// Every table starts with the columns `id`, `p` (a parent's id), `n`, `s` and `ts`.
#[derive(Clone)]
pub struct Table {
    pub name: Name,
    pub key: Key,
    /// Its engine and the type of its `id` let it be a parent or a child.
    pub takes_foreign_keys: bool,
    /// Its `id` is unsigned.
    pub unsigned: bool,
    /// It is system-versioned, so the server refuses to alter or truncate it.
    pub versioned: bool,
    /// Has more columns than those five.
    pub widened: bool,
    /// An index into `Generator::tables`.
    pub parent: Option<usize>,
    /// Triggers, views or routines name it.
    pub named: bool,
    /// An earlier script made it.
    pub existed: bool,
    pub dropped: bool,
    pub ids: Vec<u32>,
    pub last_id: u32,
}

impl Table {
    pub fn new(name: Name, key: Key) -> Table {
        Table {
            name,
            key,
            takes_foreign_keys: false,
            unsigned: false,
            versioned: false,
            widened: false,
            parent: None,
            named: false,
            existed: false,
            dropped: false,
            ids: Vec::new(),
            last_id: 0,
        }
    }
}

/// What a new connection forgets.
#[derive(Clone)]
pub struct Session {
    pub database: &'static str,
    /// The value as a `SET` wrote it.
    pub sql_mode: &'static str,
    pub default_engine: &'static str,
    pub foreign_key_checks: bool,
    pub autocommit: bool,
    /// A transaction was started, and no COMMIT or ROLLBACK has ended it.
    pub in_transaction: bool,
    /// `SET timestamp` has stopped the clock, so NOW() is repeatable.
    pub fixed_clock: bool,
    /// FOUND_ROWS() tells of a query of the script's, and not of one that the client sent by itself.
    pub has_selected: bool,
}

impl Session {
    pub const NEW: Session = Session {
        database: "c",
        sql_mode: "DEFAULT",
        default_engine: "InnoDB",
        foreign_key_checks: true,
        autocommit: true,
        in_transaction: false,
        fixed_clock: false,
        has_selected: false,
    };

    pub fn has_mode(&self, mode: &str) -> bool {
        if self.sql_mode == "DEFAULT" {
            return "STRICT_TRANS_TABLES,NO_ENGINE_SUBSTITUTION".contains(mode);
        }
        self.sql_mode.contains(mode)
    }
}
