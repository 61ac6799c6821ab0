//! Makes a task's parts out of segments: the text to send, and the session to send it in.

use std::collections::HashMap;
use std::sync::Arc;

use crate::plan::analyze::catalog::Catalog;
use crate::plan::task::{Import, LooksBack, Part, Replies, RowCount, Source, Subject, Text, Verb};
use crate::script::Script;
use crate::script::interned::Id;
use crate::script::segment::{OtherKind, Segment, SegmentKind, SessionState};
use crate::script::variables::{Definition, Value};
use crate::sql::names::{ObjectKind, quote_name, quote_text};
use crate::target::session::Session;
use crate::target::{Capabilities, ObjectName, Survey};

/// Who decides where a part's commits fall.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Committer {
    /// The script, in a serial range that is sent as written.
    Script,
    /// The server, after each statement.
    Autocommit,
    /// restow, with a transaction of its own.
    Restow,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SessionKey {
    state: Id<SessionState>,
    committer: Committer,
    enters_database: bool,
}

/// Tasks share their sessions, of which a dump has few.
pub struct PartMaker<'a> {
    script: &'a Script,
    server: &'a Capabilities,
    sessions: HashMap<SessionKey, Arc<Session>>,
}

impl<'a> PartMaker<'a> {
    pub fn new(script: &'a Script, server: &'a Capabilities) -> Self {
        PartMaker {
            script,
            server,
            sessions: HashMap::new(),
        }
    }

    /// The session for a segment in a task of its own.
    pub fn session(
        &mut self,
        segment: &Segment,
        committer: Committer,
        catalog: &Catalog,
    ) -> Arc<Session> {
        // A statement about another database does not wait for the session's, so it must not enter it.
        let database = self.script.database(segment);
        let is_about_another_database = segment.kind.object().is_some_and(|object| {
            self.script.objects[object].namespace == ObjectKind::Database
                && Some(object) != database
        });
        let key = SessionKey {
            state: segment.session,
            committer,
            enters_database: database.is_some_and(|id| catalog.exists(id))
                && (committer == Committer::Script || !is_about_another_database),
        };
        if let Some(session) = self.sessions.get(&key) {
            return session.clone();
        }
        let mut session = self.script.session(segment).clone();
        if !key.enters_database {
            session.database = None;
        }
        if committer != Committer::Script {
            session = session.with("autocommit", "1");
        }
        let is_unsafe = committer == Committer::Restow && self.server.has_unsafe_bulk_insert();
        if is_unsafe || self.script.needs_unique_checks {
            session = session.with("unique_checks", "1");
        }
        let session = Arc::new(session);
        self.sessions.insert(key, session.clone());
        session
    }

    /// A segment's own statements.
    pub fn as_written(
        &self,
        segment: &Segment,
        subject: Option<Subject>,
        session: Arc<Session>,
    ) -> Part {
        let text = match &segment.kind {
            SegmentKind::Drop(dropped) if dropped.is_partial => {
                Text::Own(vec![dropped.of_selected(&self.script.objects)])
            }
            kind => Text::Script(Source {
                bytes: segment.bytes,
                statements: segment.statements,
                start: segment.start,
                syntax: self.script.syntaxes.shared(segment.syntax),
                replies: replies_of(kind),
                looks_back: LooksBack::No,
                file: kind.file().map(Box::new),
            }),
        };
        Part {
            subject,
            verb: verb_of(&segment.kind),
            at: segment.at,
            session,
            text,
            rows: row_count_of(&segment.kind),
        }
    }

    /// The `SET` that gives a variable its value again.
    pub fn import(&self, definition: &Definition, survey: Option<&Survey>) -> Import {
        let mut session = self.script.sessions[definition.session].settings.clone();
        session.database = None;
        let mut sql = format!("SET @{}=", quote_name(&definition.name)).into_bytes();
        match &definition.value {
            Value::Literal { sql: literal, .. } => sql.extend(literal),
            Value::SavedSetting { variable, .. } => sql.extend(format!("@@{variable}").bytes()),
            Value::SavedGlobal(variable) => {
                let saved = survey.and_then(|survey| survey.globals.get(*variable));
                sql.extend(quote_text(saved.map_or("", String::as_str)).bytes());
            }
        }
        Import { session, sql }
    }
}

/// Statements of restow's own, at the line of `segment`.
pub fn own_part(
    statements: Vec<String>,
    verb: Verb,
    segment: &Segment,
    subject: Option<Subject>,
    session: Arc<Session>,
) -> Part {
    Part {
        subject,
        verb,
        at: segment.at,
        session,
        text: Text::Own(statements),
        rows: None,
    }
}

/// Drops an object that is in the way, whatever points at it.
pub fn drop_to_replace(kind: ObjectKind, name: &ObjectName) -> Vec<String> {
    vec![
        "SET @restow_checks=@@foreign_key_checks,foreign_key_checks=0".into(),
        format!("DROP {} IF EXISTS {}", kind.keyword(), name.quoted()),
        "SET foreign_key_checks=@restow_checks".into(),
    ]
}

pub fn row_count_of(kind: &SegmentKind) -> Option<RowCount> {
    let SegmentKind::Rows(rows) = kind else {
        return None;
    };
    Some(match rows.expected() {
        Some(expected) => RowCount::Exactly(expected),
        None if kind.file().is_some_and(|file| !file.is_counted) => RowCount::Unknown,
        None => RowCount::AtMost(rows.values.rows),
    })
}

fn verb_of(kind: &SegmentKind) -> Verb {
    match kind {
        SegmentKind::Settings => Verb::ApplySettings,
        SegmentKind::Use(_) => Verb::UseDatabase,
        SegmentKind::Autocommit(_) | SegmentKind::Control(_) | SegmentKind::LockTables(_) => {
            Verb::ChangeSession
        }
        SegmentKind::Rows(_) => Verb::LoadRows,
        SegmentKind::Create(create) => Verb::Create(create.kind),
        SegmentKind::Drop(dropped) => Verb::Drop(dropped.kind),
        SegmentKind::Alter(_) | SegmentKind::Keys(_) => Verb::AlterTable,
        SegmentKind::AlterDatabase(_) => Verb::AlterDatabase,
        SegmentKind::Truncate(_) | SegmentKind::DeleteAll(_) | SegmentKind::SetValue(_) => {
            Verb::Change
        }
        SegmentKind::Other(other) => match other.kind {
            OtherKind::Accounts => Verb::ChangeAccounts,
            OtherKind::Replication => Verb::ChangeReplication,
            OtherKind::Call => Verb::Call,
            OtherKind::Unknown => Verb::RunUnknown,
            _ => Verb::Change,
        },
    }
}

fn replies_of(kind: &SegmentKind) -> Replies {
    match kind {
        // The server would take what follows a program's body for part of its text.
        SegmentKind::Create(create) if create.kind.is_program() => Replies::Any,
        SegmentKind::Other(other) => match other.kind {
            OtherKind::Call => Replies::UntilOk,
            // A translated GRANT is several statements.
            OtherKind::Accounts => Replies::Any,
            OtherKind::Unknown | OtherKind::Redefine(ObjectKind::Event) => Replies::Any,
            _ => Replies::One,
        },
        _ => Replies::One,
    }
}
