//! What a worker is handed. A task is complete: it holds its byte ranges, sessions, row methods,
//! expected counts and way of recovery, so the executor needs neither the script nor the catalog.

use std::ops::Range;
use std::sync::Arc;

use index_vec::define_index_type;

use super::analyze::proofs::{CanJoinRows, CanMergeCommits, CanRollBack};
use crate::input::store::Position;
use crate::sql::dialect::{Charset, Dialect, Lexing};
use crate::sql::edit::Edit;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::Lexer;
use crate::sql::names::{NameHash, ObjectKind};
use crate::sql::parse::table::Column;
use crate::target::ObjectName;
use crate::target::session::Session;

pub use crate::script::offsets::{ByteRange, Offset, RangeSet};
pub use crate::script::segment::{LocalFile, Syntax};

define_index_type! {
    /// An object's line in the report. Lines are in the order in which the script first names them.
    pub struct ReportLine = u32;
}

#[derive(Debug)]
pub enum Task {
    /// Creates the journal, which then records all that came before as done.
    CreateJournal(ByteRange),
    Create(Create),
    LoadRows(LoadRows),
    BuildIndexes(Box<BuildIndexes>),
    Statements(Statements),
    SerialRange(Box<SerialTask>),
    /// Asks the server whether tables that this run made hold the rows that the dump gave them.
    CountRows(Vec<ExpectedCount>),
    /// Does nothing. It stands between two groups of tasks, so that they need no edge for each pair.
    Join,
}

/// Drops and creates objects, and then loads the rows of small tables in one transaction. A second
/// attempt removes what the first made and starts over.
#[derive(Debug)]
pub struct Create {
    pub range: ByteRange,
    pub definitions: Vec<Definition>,
    pub rows: Vec<RowsPart>,
    /// It only adds tables, which need no mark first, and which the script drops if it is loaded again.
    pub can_start_beside_journal: bool,
}

/// Plain inserts.
#[derive(Debug)]
pub struct LoadRows {
    pub range: ByteRange,
    pub rows: Vec<RowsPart>,
    pub recovery: Recovery,
}

/// Finishes a table whose rows are in.
#[derive(Debug)]
pub struct BuildIndexes {
    /// It has no text of its own, and gives the session that the table was created in.
    pub part: Part,
    pub owed: Arc<Owed>,
}

/// Any other statements that do not depend on the session's past. They are sent as written.
#[derive(Debug)]
pub struct Statements {
    pub range: ByteRange,
    pub parts: Vec<Part>,
    pub recovery: Recovery,
    /// It is one `ALTER TABLE`, which the table's `CREATE` may have done already.
    pub folded: Option<FoldedAlter>,
}

/// Runs on a new session, which starts as the first part says. From there on the script's own `SET`s
/// and `USE`s are sent.
#[derive(Debug)]
pub struct SerialTask {
    pub range: ByteRange,
    pub imports: Vec<Import>,
    pub parts: Vec<Part>,
    pub recovery: Recovery,
}

/// Gives a serial range a variable as the client would have it at its start.
#[derive(Debug)]
pub struct Import {
    pub session: Session,
    pub sql: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct ExpectedCount {
    pub table: Subject,
    pub rows: u64,
}

/// One segment's share of a task.
#[derive(Debug)]
pub struct Part {
    /// `None` if it changes only the session.
    pub subject: Option<Subject>,
    pub verb: Verb,
    /// The line to name if it fails.
    pub at: Position,
    pub session: Arc<Session>,
    pub text: Text,
    /// For plain inserts.
    pub rows: Option<RowCount>,
}

#[derive(Clone, Debug)]
pub struct Subject {
    pub line: ReportLine,
    pub name: Arc<ObjectName>,
}

/// What a part does, for messages and for the few decisions that depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    ChangeSession,
    UseDatabase,
    /// `SET`s that the scan has followed.
    ApplySettings,
    Create(ObjectKind),
    Drop(ObjectKind),
    AlterTable,
    AlterDatabase,
    LoadRows,
    BuildIndexes,
    Change,
    ChangeAccounts,
    ChangeReplication,
    Call,
    RunUnknown,
}

#[derive(Debug)]
pub enum Text {
    Script(Source),
    /// Statements of restow's own, which can be sent twice.
    Own(Vec<String>),
}

/// Statements to be read again from the input, starting at their part's position.
#[derive(Debug)]
pub struct Source {
    pub bytes: u32,
    pub statements: u32,
    /// Where the first starts.
    pub start: Offset,
    pub syntax: Arc<Syntax>,
    pub replies: Replies,
    pub looks_back: LooksBack,
    pub file: Option<Box<LocalFile>>,
}

/// Whether a statement may ask about the one before it, as `ROW_COUNT()` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LooksBack {
    No,
    /// Nothing of restow's may be sent between the two.
    Maybe,
}

/// How the server answers a statement. Counting replies tells which statement an error belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replies {
    One,
    /// Result sets, then one OK: `CALL`.
    UntilOk,
    /// Any number, or its text must reach the server with nothing behind it. It ends its batch.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowCount {
    /// The server must acknowledge this many.
    Exactly(u64),
    /// The dump holds this many, and some may be ignored or replace others.
    AtMost(u64),
    /// They are in a file that only the server can count.
    Unknown,
}

impl RowCount {
    /// How many rows the dump is known to hold.
    pub fn in_dump(self) -> u64 {
        match self {
            RowCount::Exactly(rows) | RowCount::AtMost(rows) => rows,
            RowCount::Unknown => 0,
        }
    }
}

#[derive(Debug)]
pub struct Definition {
    pub part: Part,
    pub action: DefinitionAction,
}

/// What a second attempt must know about a definition.
#[derive(Debug)]
pub enum DefinitionAction {
    /// It can simply be sent again.
    Repeat,
    /// It drops something that exists, which a second attempt may find gone.
    Drop,
    /// It creates something that does not exist, which a second attempt removes first.
    Create {
        kind: ObjectKind,
        /// False for a table that has rows without being given any, as a sequence or a MERGE table does.
        starts_empty: bool,
        form: CreateForm,
    },
}

/// How a `CREATE` is sent.
#[derive(Debug)]
pub enum CreateForm {
    AsWritten,
    WithoutIndexes(Box<Deferred>),
    Folded(Arc<Fold>),
}

/// What a `CREATE TABLE` takes over from the `ALTER`s that follow its rows. A worker may undo it, and the journal does
/// not record that. So the table itself is asked what it has.
#[derive(Debug)]
pub struct Fold {
    /// They turn the script's `CREATE` into the folded one.
    pub edits: Vec<Edit>,
    /// All that the first `ALTER` adds.
    pub keys: Arc<Owed>,
    /// The names of those that are folded. The others are built where the `ALTER` stands.
    pub folded_keys: Vec<String>,
    /// The definition, without AUTO_INCREMENT, of the column that is given it.
    pub counter_column: Option<Box<[u8]>>,
}

#[derive(Debug)]
pub enum FoldedAlter {
    Keys(Arc<Fold>),
    Counter(Arc<Fold>),
}

/// What a `CREATE TABLE` leaves for after its rows.
#[derive(Debug)]
pub struct Deferred {
    /// The index clauses to cut out of the statement.
    pub clauses: Vec<Range<u32>>,
    pub owed: Arc<Owed>,
    /// The statement says IF NOT EXISTS. After a failure, only a journal could tell the next run that
    /// the table which it keeps lacks indexes.
    pub needs_journal: bool,
    /// The columns of the full-text indexes among them.
    pub searched_columns: Vec<NameHash>,
}

/// What a table is owed once its rows are in. It is complete without the script, so that the journal
/// can hand it to a run of another dump.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owed {
    /// Where the table's `CREATE` starts.
    pub created_at: Offset,
    pub table: Arc<ObjectName>,
    /// In the order of the definition.
    pub indexes: Vec<OwedIndex>,
    /// The settings that decide what the clauses mean.
    pub character_set: String,
    pub sql_mode: String,
    /// TiDB's AUTO_RANDOM must be moved past the explicit values.
    pub rebase: bool,
    /// TiDB's nodes must give up their ranges of AUTO_INCREMENT ids, which rows sent through others may
    /// have taken.
    pub resets_counter: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwedIndex {
    pub name: String,
    /// As `ALTER TABLE … ADD` takes it.
    pub clause: Vec<u8>,
}

impl Owed {
    pub fn has_full_text(&self) -> bool {
        self.indexes.iter().any(OwedIndex::is_full_text)
    }
}

impl OwedIndex {
    /// The journal keeps only the clause, so the kind is read from that.
    pub fn is_full_text(&self) -> bool {
        let lexing = Lexing::new(Dialect::MYSQL, Charset::named("binary"), "");
        let mut tokens = Lexer::new(&self.clause, lexing);
        tokens
            .next()
            .is_some_and(|first| first.is(Keyword::Fulltext))
    }
}

/// Plain inserts, and how to send them.
#[derive(Debug)]
pub struct RowsPart {
    pub part: Part,
    pub method: RowMethod,
    /// Their table was created with keys that the script adds later.
    pub fold: Option<Arc<Fold>>,
}

/// How plain inserts are sent. If another form than the script's draws any error or warning, or a
/// wrong count, the task's transaction is rolled back and they are sent as written.
#[derive(Clone, Debug)]
pub enum RowMethod {
    AsWritten,
    /// Short INSERTs are joined into longer ones.
    Joined(CanJoinRows),
    /// The values go as strings, which the server need not parse. A statement with a value that might be stored differently is joined.
    Fields(CanJoinRows, Box<Fields>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldsAs {
    /// The lines of a `LOAD DATA LOCAL`.
    Lines,
    /// The parameters of a prepared INSERT.
    Parameters,
}

#[derive(Clone, Debug)]
pub struct Fields {
    pub sent_as: FieldsAs,
    /// In the order of the statements' values.
    pub columns: Vec<Column>,
    pub character_set: String,
}

/// How a task is settled when nobody knows how far it got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// Running it twice does no harm.
    Repeat,
    /// It commits together with its mark in the journal.
    RollBack {
        commits: Commits,
        /// A rollback does not give back the ids of these tables, so that is done by hand.
        counters: Vec<Arc<ObjectName>>,
    },
    /// Its rows stay as they arrive, so counting the table tells how many did.
    ContinueByCount(Arc<ObjectName>),
    /// It has happened if the definitions of these tables have changed.
    CompareDefinitions(Vec<Arc<ObjectName>>),
    /// Administration: it runs again, and the server's word that it is done already is accepted.
    AcceptDoneAlready,
    /// There is no telling.
    Impossible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commits {
    /// One transaction, all or nothing.
    Once(CanRollBack),
    /// One transaction. If a statement fails, those before it are committed.
    Merged(CanMergeCommits),
    /// One transaction for each statement.
    EachStatement(CanRollBack),
}

impl Part {
    pub fn source(&self) -> Option<&Source> {
        match &self.text {
            Text::Script(source) => Some(source),
            Text::Own(_) => None,
        }
    }

    /// The size of its statements in the input, and of the file that they load.
    pub fn bytes(&self) -> u64 {
        let Some(source) = self.source() else {
            return 0;
        };
        u64::from(source.bytes) + source.file.as_ref().map_or(0, |file| file.bytes)
    }

    /// What it does, to follow "could not".
    pub fn describe(&self) -> String {
        let Some(Subject { name, .. }) = &self.subject else {
            return "change the session".into();
        };
        match self.verb {
            Verb::Create(kind) => format!("create {} {name}", kind.as_str()),
            Verb::Drop(kind) => format!("drop {} {name}", kind.as_str()),
            Verb::AlterTable => format!("alter table {name}"),
            Verb::AlterDatabase => format!("alter database {name}"),
            Verb::LoadRows => format!("load rows into {name}"),
            Verb::BuildIndexes => format!("build the indexes of {name}"),
            _ if name.namespace == ObjectKind::Statement => format!("run {name}"),
            _ => format!("change {name}"),
        }
    }
}

impl Task {
    /// Its parts, in the order in which they are sent.
    pub fn parts(&self) -> Vec<&Part> {
        match self {
            Task::Create(create) => {
                let definitions = create.definitions.iter().map(|definition| &definition.part);
                let rows = create.rows.iter().map(|rows| &rows.part);
                definitions.chain(rows).collect()
            }
            Task::LoadRows(load) => load.rows.iter().map(|rows| &rows.part).collect(),
            Task::BuildIndexes(build) => vec![&build.part],
            Task::Statements(statements) => statements.parts.iter().collect(),
            Task::SerialRange(serial) => serial.parts.iter().collect(),
            Task::CreateJournal(_) | Task::CountRows(_) | Task::Join => Vec::new(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.parts().iter().map(|part| part.bytes()).sum()
    }

    /// What the journal records as done when it has run. `None` for work of restow's own.
    pub fn range(&self) -> Option<ByteRange> {
        let range = match self {
            Task::Create(create) => create.range,
            Task::LoadRows(load) => load.range,
            Task::Statements(statements) => statements.range,
            Task::SerialRange(serial) => serial.range,
            _ => return None,
        };
        if range.start < range.end {
            Some(range)
        } else {
            None
        }
    }

    /// `None` for the tasks that always start over.
    pub fn recovery(&self) -> Option<&Recovery> {
        match self {
            Task::LoadRows(load) => Some(&load.recovery),
            Task::Statements(statements) => Some(&statements.recovery),
            Task::SerialRange(serial) => Some(&serial.recovery),
            _ => None,
        }
    }

    /// Whether restow's own account may be unable to log in after it.
    pub fn may_change_accounts(&self) -> bool {
        let changes_accounts = |part: &Part| {
            matches!(
                part.verb,
                Verb::ChangeAccounts | Verb::Call | Verb::RunUnknown
            )
        };
        match self {
            Task::Statements(statements) => statements.parts.iter().any(changes_accounts),
            Task::SerialRange(serial) => serial.parts.iter().any(changes_accounts),
            _ => false,
        }
    }

    /// What it does, to follow "could not".
    pub fn describe(&self) -> String {
        if let Task::CountRows(counts) = self {
            return match &counts[..] {
                [only] => format!("count the rows of {}", only.table.name),
                _ => format!("count the rows of {} tables", counts.len()),
            };
        }
        let parts = self.parts();
        let about_object = parts.iter().rfind(|part| part.subject.is_some());
        match about_object.or(parts.last()) {
            Some(part) => part.describe(),
            None => "create the journal".into(),
        }
    }
}
