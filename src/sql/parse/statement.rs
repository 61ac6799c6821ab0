//! What a statement can turn out to be.

use super::mentions::Mentions;
use super::rows::{Head, Load, Values};
use super::set::Assignment;
use super::table::{Definition, Extent, Table};
use crate::sql::names::{Name, ObjectKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    /// Nothing but comments, for this target.
    Empty,
    /// It starts with a word that no statement of any server starts with.
    NotSql,
    Set(Vec<Assignment>),
    Use(String),
    Control(Control),
    /// `LOCK TABLES`. The list is empty if the statement could not be read.
    LockTables(Vec<TableLock>),
    /// `ALTER TABLE … DISABLE KEYS` or `ENABLE KEYS`.
    Keys(Name),
    /// Rows that read and change nothing but their own table.
    Insert(Head, Values),
    Load(Load),
    Create(Create),
    Drop {
        kind: ObjectKind,
        names: Vec<Name>,
        if_exists: bool,
        temporary: bool,
    },
    /// `ALTER TABLE`, `CREATE INDEX` or `DROP INDEX`.
    Alter(Name, Box<Table>, Extent),
    /// Without a name, it alters the current database.
    AlterDatabase(Option<String>),
    Truncate(Name),
    /// `DELETE FROM table`, and no more.
    Clear(Name),
    /// `DO SETVAL(sequence, …)`.
    SetValue(Name),
    /// Any other statement, with the object that it changes where that is known.
    Other(Class, Option<Name>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Begin,
    Commit,
    /// A plain `ROLLBACK`, which ends the transaction.
    Rollback,
    /// `SAVEPOINT`, `RELEASE SAVEPOINT` or `ROLLBACK TO`.
    Savepoint,
    Unlock,
}

/// One item of `LOCK TABLES`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableLock {
    pub table: Name,
    /// It is exactly `name WRITE` or `name LOW_PRIORITY WRITE`, without an alias.
    pub is_plain_write: bool,
}

/// What a `CREATE` does when its object exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    None,
    IfNotExists,
    OrReplace,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Create {
    pub kind: ObjectKind,
    pub name: Name,
    pub guard: Guard,
    /// The user and the host.
    pub definer: Option<(String, String)>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// A database or a sequence, with the collations that it names.
    Plain(Vec<String>),
    Table(Definition),
    TemporaryTable,
    /// A view, a routine or an event.
    Code(Mentions),
    /// A trigger, with its table.
    Trigger(Name, Mentions),
}

/// Statements that are not followed in detail, by what they can do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Class {
    /// An `INSERT` that reads tables or variables, updates on duplicate keys, or is delayed.
    Insert,
    Update,
    /// `DELETE`, or a `REPLACE` that reads tables or variables or is delayed.
    Delete,
    Query,
    Call,
    /// Renames tables, as pairs of old and new. Moving a partition to or from a table counts too.
    Rename(Vec<(Name, Name)>),
    /// Accounts and privileges.
    Accounts,
    Replication,
    /// Other administration that can be run twice.
    Admin,
    /// Changes the definition of a view, routine, event or sequence.
    Redefine(ObjectKind),
    /// May do anything, to the session too.
    Unknown,
}
