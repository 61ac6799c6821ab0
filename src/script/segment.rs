//! A segment is one statement, or a run of like statements, without their row data.

use std::ops::Range;
use std::sync::Arc;

use index_vec::define_index_type;
use smallvec::SmallVec;

use super::interned::Id;
use super::objects::{ObjectId, Objects};
use super::offsets::Offset;
use crate::input::store::{FileId, Position};
use crate::sql::dialect::Lexing;
use crate::sql::names::{NameHash, ObjectKind};
use crate::sql::parse::mentions::Mentions;
use crate::sql::parse::rows::{OnDuplicate, Values};
use crate::sql::parse::table::trailing::{Keyless, Trailing};
use crate::sql::parse::table::{Extent, Table};
use crate::sql::parse::{Control, Guard};
use crate::sql::split::Delimiter;
use crate::target::session::Session;

define_index_type! {
    /// A segment's place in file order.
    pub struct SegmentId = u32;
}

/// A run of short statements is cut into segments of this size, so that a plan can make chunks as small.
pub const SHORTEST_CHUNK: u64 = 1 << 20;

/// Such a list mostly has one entry, and a dump has several for each table.
pub type ObjectList = SmallVec<[ObjectId; 4]>;

/// All that is needed to split a segment's bytes into statements again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub delimiter: Delimiter,
    pub lexing: Lexing,
}

/// The client's session at one point of the script.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SessionState {
    pub settings: Session,
    /// The database that `settings` names as the default.
    pub database: Option<ObjectId>,
}

#[derive(Debug)]
pub struct Segment {
    /// Where its first statement is in the input.
    pub at: Position,
    /// Its length there, up to the last statement's terminator.
    pub bytes: u32,
    /// Zero for a commit that stands in for a statement which is left out.
    pub statements: u32,
    pub start: Offset,
    pub syntax: Id<Syntax>,
    /// The session before it runs.
    pub session: Id<SessionState>,
    pub kind: SegmentKind,
}

#[derive(Debug)]
pub enum SegmentKind {
    /// `SET`s whose whole effect is in the sessions of later segments.
    Settings,
    /// The same, for a `SET` of `autocommit`.
    Autocommit(Autocommit),
    Use(ObjectId),
    Control(Control),
    LockTables(Locks),
    /// `ALTER TABLE … DISABLE KEYS` or `ENABLE KEYS`.
    Keys(ObjectId),
    Rows(Box<Rows>),
    Create(Box<Create>),
    Drop(Box<Dropped>),
    Alter(Box<Alter>),
    AlterDatabase(ObjectId),
    Truncate(ObjectId),
    /// `DELETE FROM table`, and no more.
    DeleteAll(ObjectId),
    /// `DO SETVAL(sequence, …)`.
    SetValue(ObjectId),
    Other(Box<Other>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Autocommit {
    On,
    Off,
}

impl SegmentKind {
    /// The object that it is reported under. `None` if it changes only the session.
    pub fn object(&self) -> Option<ObjectId> {
        match self {
            SegmentKind::Settings
            | SegmentKind::Autocommit(_)
            | SegmentKind::Use(_)
            | SegmentKind::Control(_)
            | SegmentKind::LockTables(_) => None,
            SegmentKind::Keys(id)
            | SegmentKind::AlterDatabase(id)
            | SegmentKind::Truncate(id)
            | SegmentKind::DeleteAll(id)
            | SegmentKind::SetValue(id) => Some(*id),
            SegmentKind::Rows(rows) => Some(rows.table),
            SegmentKind::Create(create) => Some(create.object),
            SegmentKind::Drop(dropped) => dropped.objects.first().copied(),
            SegmentKind::Alter(alter) => Some(alter.table),
            SegmentKind::Other(other) => Some(other.object),
        }
    }

    /// Whether it is DDL or the like, before and after which the server surely commits.
    pub fn commits_implicitly(&self) -> bool {
        match self {
            SegmentKind::Keys(_)
            | SegmentKind::Create(_)
            | SegmentKind::Drop(_)
            | SegmentKind::Alter(_)
            | SegmentKind::AlterDatabase(_)
            | SegmentKind::Truncate(_) => true,
            SegmentKind::Other(other) => matches!(
                other.kind,
                OtherKind::Rename(_) | OtherKind::Accounts | OtherKind::Redefine(_)
            ),
            _ => false,
        }
    }

    pub fn other_kind(&self) -> Option<&OtherKind> {
        match self {
            SegmentKind::Other(other) => Some(&other.kind),
            _ => None,
        }
    }

    /// What it defines or adds, if it is a `CREATE TABLE` with a list of columns, or an `ALTER TABLE`.
    pub fn shape_and_links(&self) -> Option<(&Shape, &Links)> {
        match self {
            SegmentKind::Create(create) => match &create.body {
                Body::Table(shape, links) => Some((shape, links)),
                _ => None,
            },
            SegmentKind::Alter(alter) => Some((&alter.added, &alter.links)),
            _ => None,
        }
    }

    /// The file that it sends with `LOAD DATA LOCAL`.
    pub fn file(&self) -> Option<LocalFile> {
        match self {
            SegmentKind::Rows(rows) => rows.file.as_deref().copied(),
            SegmentKind::Other(other) => other.file,
            _ => None,
        }
    }
}

impl Segment {
    /// The size of its statements, and of the file that they load.
    pub fn size(&self) -> u64 {
        u64::from(self.bytes) + self.kind.file().map_or(0, |file| file.bytes)
    }
}

/// What a `LOCK TABLES` locks.
#[derive(Debug)]
pub enum Locks {
    /// These tables, each for writing and under its own name, as dumpers lock them.
    Write(Box<ObjectList>),
    /// Anything else: read locks, aliases, or a list that was not understood.
    Other,
}

/// Plain inserts: rows for one table whose values depend on no table and no variable.
#[derive(Debug)]
pub struct Rows {
    pub table: ObjectId,
    pub on_duplicate: OnDuplicate,
    /// `None` is all columns, in the table's order.
    pub columns: Option<Box<[NameHash]>>,
    pub values: Values,
    /// The table has a full-text index, and that would be the same if it were built after these rows.
    pub can_be_indexed_later: bool,
    pub file: Option<Box<LocalFile>>,
}

impl Rows {
    /// How many rows the table must gain, where that follows from the dump.
    pub fn expected(&self) -> Option<u64> {
        let is_counted = self.file.as_ref().is_none_or(|file| file.is_counted);
        if is_counted && self.on_duplicate == OnDuplicate::Fail {
            Some(self.values.rows)
        } else {
            None
        }
    }
}

/// The file of a `LOAD DATA LOCAL`, or one chunk of it.
///
/// Each chunk is a segment with the same statement. For the journal to tell them apart, each but the last takes one of
/// that statement's offsets, and the last takes the rest.
#[derive(Clone, Copy, Debug)]
pub struct LocalFile {
    pub id: FileId,
    /// Where the chunk starts in the file.
    pub start: u64,
    pub bytes: u64,
    /// Where its segment ends.
    pub end: Offset,
    /// Each of its lines is known to be one row.
    pub is_counted: bool,
}

#[derive(Debug)]
pub struct Create {
    pub kind: ObjectKind,
    pub object: ObjectId,
    pub guard: Guard,
    pub body: Body,
    pub handling: Handling,
}

/// What the options and the input's format make of a `CREATE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    AsWritten,
    /// A database that may exist already: only part of it is restored, or it comes from a dump
    /// directory.
    KeepsExisting,
    /// The dump's own DROP for it was left out, so it must drop what is in its way.
    Replaces,
    /// The target lacks its kind, and the user has chosen to go without.
    Unsupported,
}

#[derive(Debug)]
pub enum Body {
    /// A database or a sequence.
    Plain,
    Table(Arc<Shape>, Links),
    Like(ObjectId),
    Select(Arc<Mentions>),
    /// A view, routine or event.
    Code(Arc<Mentions>),
    Trigger(ObjectId, Arc<Mentions>),
}

/// A table's definition, without its name and its links. Tables of one shape share it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub table: Table,
    /// The text of each plain or full-text index that could be cut out of the statement.
    pub index_clauses: Vec<IndexClause>,
    /// For a `CREATE TABLE` into which later keys could be folded.
    pub keyless: Option<Box<Keyless>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct IndexClause {
    /// Where it stands in the statement, with the comma before it.
    pub range: Range<u32>,
    /// As `ALTER TABLE … ADD` takes it.
    pub text: Box<[u8]>,
}

/// What ties a definition to other objects.
#[derive(Debug)]
pub struct Links {
    /// The table that each foreign key points to.
    pub parents: ObjectList,
    /// Names that must be unique in the whole database.
    pub constraints: SmallVec<[NameHash; 2]>,
}

#[derive(Debug)]
pub struct Dropped {
    pub kind: ObjectKind,
    pub objects: ObjectList,
    pub if_exists: bool,
    /// Some of the names are not selected, so the statement cannot be sent as it is.
    pub is_partial: bool,
}

impl Dropped {
    /// A statement that drops only the objects that are selected.
    pub fn of_selected(&self, objects: &Objects) -> String {
        let names = Vec::from_iter(self.objects.iter().map(|&id| objects[id].quoted()));
        format!("DROP {} IF EXISTS {}", self.kind.keyword(), names.join(","))
    }
}

#[derive(Debug)]
pub struct Alter {
    pub table: ObjectId,
    pub added: Arc<Shape>,
    pub links: Links,
    pub extent: Extent,
    pub if_exists: bool,
    /// If it has a form that could be folded into the table's `CREATE`.
    pub trailing: Option<Box<Trailing>>,
}

/// Statements that are known only by their kind and the words in them.
#[derive(Debug)]
pub struct Other {
    pub kind: OtherKind,
    /// The object that it changes, or else the statement itself.
    pub object: ObjectId,
    pub mentions: Mentions,
    pub file: Option<LocalFile>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OtherKind {
    /// An `INSERT` that reads tables or variables, or updates on duplicate keys.
    Insert,
    Update,
    /// May remove rows: `DELETE`, or a `REPLACE` or `LOAD DATA` that is not plain.
    Delete,
    /// A `SELECT`, which surely sets `FOUND_ROWS()`.
    Select,
    /// Another statement that only reads: `DO`, `SHOW`, or a `SET` of a user variable.
    Query,
    Call,
    Rename(Vec<Rename>),
    /// Accounts and privileges.
    Accounts,
    Replication,
    /// Other administration that can be run twice.
    Admin,
    /// Changes the definition of a view, routine, event or sequence.
    Redefine(ObjectKind),
    /// Defines or fills a temporary table, which says nothing about a real one of that name.
    TemporaryTable,
    /// May do anything, to the session too.
    Unknown,
}

impl OtherKind {
    pub fn changes_rows(&self) -> bool {
        matches!(
            self,
            OtherKind::Insert | OtherKind::Update | OtherKind::Delete
        )
    }

    /// Whether it acts on the server, and on no one database.
    pub fn is_administration(&self) -> bool {
        matches!(
            self,
            OtherKind::Accounts | OtherKind::Replication | OtherKind::Admin
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rename {
    pub old: ObjectId,
    pub new: ObjectId,
}

/// Segments from the first to the last, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentRange {
    pub first: SegmentId,
    pub last: SegmentId,
}

impl SegmentRange {
    pub fn ids(self) -> impl DoubleEndedIterator<Item = SegmentId> {
        (self.first.index()..=self.last.index()).map(SegmentId::new)
    }

    pub fn contains(self, id: SegmentId) -> bool {
        self.first <= id && id <= self.last
    }
}
