//! The script after its one scan: runs of like statements, with no row data.

use std::fmt;
use std::sync::Arc;

use super::interned::Id;
use super::objects::{ObjectId, Objects};
use super::session::{Session, Setting};
use crate::input::store::{FileId, Position};
use crate::sql::dialect::Lexing;
use crate::sql::names::{NameHash, ObjectKind};
use crate::sql::parse::mentions::Mentions;
use crate::sql::parse::rows::{OnDuplicate, Values};
use crate::sql::parse::table::{Extent, Table};
use crate::sql::parse::{Class, Control, Guard};
use crate::sql::split::Delimiter;

pub type StepId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub delimiter: Delimiter,
    pub lexing: Lexing,
}

#[derive(Debug)]
pub struct Step {
    pub at: Position,
    pub bytes: u32,
    /// None for a commit that stands in for a statement which is left out.
    pub statements: u32,
    pub syntax: Id<Syntax>,
    /// The settings in force before it.
    pub session: Id<Session>,
    pub kind: StepKind,
}

#[derive(Debug)]
pub enum StepKind {
    /// `SET`s whose effect is in the sessions of later steps.
    Settings,
    /// The same, for a `SET` of `autocommit`, with its new value.
    Autocommit(bool),
    Use(ObjectId),
    Control(Control),
    LockTables,
    Keys(ObjectId),
    Rows(Box<Rows>),
    Create(Box<Create>),
    Drop(Box<Dropped>),
    Alter(Box<Alter>),
    AlterDatabase(ObjectId),
    Truncate(ObjectId),
    Clear(ObjectId),
    SetValue(ObjectId),
    Opaque(Box<Opaque>),
}

impl StepKind {
    /// The object that it is reported under.
    pub fn object(&self) -> Option<ObjectId> {
        match self {
            StepKind::Settings
            | StepKind::Autocommit(_)
            | StepKind::Use(_)
            | StepKind::LockTables
            | StepKind::Control(_) => None,
            StepKind::Keys(id)
            | StepKind::AlterDatabase(id)
            | StepKind::Truncate(id)
            | StepKind::Clear(id)
            | StepKind::SetValue(id) => Some(*id),
            StepKind::Rows(rows) => Some(rows.table),
            StepKind::Create(create) => Some(create.object),
            StepKind::Drop(dropped) => dropped.objects.first().copied(),
            StepKind::Alter(alter) => Some(alter.table),
            StepKind::Opaque(opaque) => Some(opaque.object),
        }
    }

    /// Whether the server commits an open transaction before it.
    pub fn commits(&self) -> bool {
        match self {
            StepKind::Opaque(opaque) => {
                matches!(
                    opaque.class,
                    Class::Rename(_) | Class::Accounts | Class::Redefine(_)
                )
            }
            StepKind::Rows(_) | StepKind::Clear(_) | StepKind::SetValue(_) => false,
            other => other.object().is_some(),
        }
    }
}

/// Rows for one table that depend on nothing else.
#[derive(Debug)]
pub struct Rows {
    pub table: ObjectId,
    pub on_duplicate: OnDuplicate,
    pub columns: Option<Arc<[NameHash]>>,
    pub values: Values,
    pub file: Option<LocalFile>,
}

impl Rows {
    /// How many rows the server must acknowledge, where that follows from the dump.
    pub fn expected(&self) -> Option<u64> {
        let counted = self.file.is_none_or(|file| file.counted);
        (counted && self.on_duplicate == OnDuplicate::Fail).then_some(self.values.rows)
    }
}

/// The file of a `LOAD DATA LOCAL`.
#[derive(Clone, Copy, Debug)]
pub struct LocalFile {
    pub id: FileId,
    pub bytes: u64,
    pub counted: bool,
}

#[derive(Debug)]
pub struct Create {
    pub kind: ObjectKind,
    pub object: ObjectId,
    pub guard: Guard,
    pub body: Body,
    pub handling: Handling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    AsWritten,
    /// The dump's own DROP for it was left out, so it must drop what is in its way.
    Replaces,
    /// The target lacks its kind, and the user has chosen to go without.
    Unsupported,
}

#[derive(Debug)]
pub enum Body {
    Plain,
    /// Tables of one shape share their definition.
    Table(Arc<Table>, Links),
    Like(ObjectId),
    Select(Mentions),
    Code(Arc<Mentions>),
    Trigger(ObjectId, Arc<Mentions>),
}

/// What ties a definition to other objects.
#[derive(Debug)]
pub struct Links {
    /// The table that each foreign key points to.
    pub parents: Box<[ObjectId]>,
    /// Names that must be unique in the whole database.
    pub constraints: Box<[NameHash]>,
}

#[derive(Debug)]
pub struct Dropped {
    pub kind: ObjectKind,
    pub objects: Vec<ObjectId>,
    pub if_exists: bool,
    /// Some of the names are not selected, so the statement cannot be sent as it is.
    pub partial: bool,
}

#[derive(Debug)]
pub struct Alter {
    pub table: ObjectId,
    pub added: Arc<Table>,
    pub links: Links,
    pub extent: Extent,
}

#[derive(Debug)]
pub struct Opaque {
    pub class: Class,
    /// The table that it changes, or else the statement itself.
    pub object: ObjectId,
    pub mentions: Mentions,
    /// Pairs of old and new, for a rename.
    pub renamed: Vec<(ObjectId, ObjectId)>,
    pub file: Option<LocalFile>,
}

impl Opaque {
    pub fn has_unknown_target(&self, objects: &Objects) -> bool {
        matches!(self.class, Class::Update | Class::Delete)
            && objects[self.object].namespace == ObjectKind::Statement
    }
}

/// Steps that must run on one connection, because state passes from the first to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    pub first: StepId,
    /// `END` for the end of the script.
    pub last: StepId,
    pub cause: StepId,
    pub reason: Reason,
}

pub const END: StepId = StepId::MAX;

/// Why something cannot run in parallel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Variable,
    History,
    TemporaryTable,
    Rollback,
    Uncommitted,
    NotUnderstood,
    Code,
    ReadsTables,
    Trigger,
    Cascade,
    Indirect,
    Renamed,
    SystemTable,
    Server,
    Event,
    Linked,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Reason::Variable => "a user variable carries a value between statements",
            Reason::History => "it asks what an earlier statement did, as LAST_INSERT_ID() does",
            Reason::TemporaryTable => "a temporary table lives in one session",
            Reason::Rollback => "the transaction may roll back",
            Reason::Uncommitted => "the last transaction is never committed",
            Reason::NotUnderstood => {
                "the statement may change the session in ways that cannot be followed"
            }
            Reason::Code => "it runs stored code that may use or change the session",
            Reason::ReadsTables => "the statement may read or change other tables",
            Reason::Trigger => "a trigger on the table reaches other objects",
            Reason::Cascade => "foreign keys may carry the change to other tables",
            Reason::Indirect => {
                "the rows go through a view, a sequence or an engine that reaches elsewhere"
            }
            Reason::Renamed => "a table is renamed, so what hangs on it is not known by name",
            Reason::SystemTable => "it changes the server's own tables",
            Reason::Server => "it acts on the whole server",
            Reason::Event => "an event may fire as soon as it exists",
            Reason::Linked => "other objects depend on the definition",
        })
    }
}

/// Something that the target must have for a statement to work.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    Collation(String),
    Engine(String),
    Definer(String, String),
    Setting(Setting),
    LocalInfile,
    Packet(usize),
    /// Triggers, routines or events.
    Programs(ObjectKind, ObjectId),
}
