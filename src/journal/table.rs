//! The journal's table, and the statements that read and write it.

use std::sync::Arc;

use serde::Serialize;

use super::lease::Exclusion;
use super::owed::OwedNote;
use super::record::{Begun, Contents, Header, Marks, Progress, Record, Version1Marks};
use crate::db::codes;
use crate::db::connection::{Connection, Row};
use crate::db::error::DbError;
use crate::plan::task::{ByteRange, Offset, Owed};
use crate::script::objects::Objects;
use crate::sql::names::{ObjectKind, fold_case, hex, qualified};
use crate::target::session::{COMMIT, Session};
use crate::target::{Existing, Packing, Survey};

/// The format that is written. Every earlier one is read too.
pub const VERSION: u32 = 2;
const NAME: &str = "_restow_journal";
/// In hexadecimal this still fits the smallest `max_allowed_packet` in use, 1 MiB.
const LARGEST_WRITE: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum RowKind {
    Header,
    Survey,
    Run,
    Done,
    Begun,
    Owed,
    /// The lease of the run that is at work.
    Alive,
    /// What format 1 had in place of `Begun`.
    Version1Start,
}

impl RowKind {
    fn as_str(self) -> &'static str {
        match self {
            RowKind::Header => "header",
            RowKind::Survey => "survey",
            RowKind::Run => "run",
            RowKind::Done => "done",
            RowKind::Begun => "begun",
            RowKind::Owed => "owed",
            RowKind::Alive => "alive",
            RowKind::Version1Start => "start",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Journal {
    pub database: String,
    pub name: String,
    /// It stays out of the binary log, as the restore does. Otherwise it would use up GTIDs.
    pub is_unlogged: bool,
}

impl Journal {
    /// The table's name. It grows if the dump has a table of that name, as a dump of an unfinished
    /// restore does.
    pub fn name_for(objects: &Objects) -> String {
        let is_taken = |name: &str| {
            objects.ids().any(|id| {
                objects[id].namespace == ObjectKind::Table
                    && objects[id].name.eq_ignore_ascii_case(name)
            })
        };
        let mut name = NAME.to_owned();
        while is_taken(&name) {
            name.push('_');
        }
        name
    }

    /// Takes the journals out of a survey, and gives those that are in one of `databases`. Any others
    /// belong to restores of databases that this script only reads.
    pub fn take_from(survey: &mut Survey, name: &str, databases: &[String]) -> Vec<Journal> {
        let is_journal =
            |found: &mut Existing| found.kind == ObjectKind::Table && found.name == name;
        let mut journals = Vec::new();
        for found in survey.objects.extract_if(.., is_journal) {
            let lower_case = fold_case(&found.database);
            if databases.iter().any(|name| fold_case(name) == lower_case) {
                journals.push(Journal {
                    database: found.database,
                    name: found.name,
                    is_unlogged: false,
                });
            }
        }
        journals
    }

    pub fn shown(&self) -> String {
        format!("{}.{}", self.database, self.name)
    }

    pub(super) fn table(&self) -> String {
        qualified(&self.database, &self.name)
    }

    /// The session for restow's own statements: plain, and logged as the journal is.
    pub fn session(&self) -> Session {
        if self.is_unlogged {
            Session::plain().with("sql_log_bin", "0")
        } else {
            Session::plain()
        }
    }

    fn insert(&self, kind: RowKind, id: u64, note: &str) -> String {
        format!(
            "INSERT INTO {} VALUES ('{}',{id},{note})",
            self.table(),
            kind.as_str()
        )
    }

    fn replace(&self, kind: RowKind, id: u64, note: &str) -> String {
        format!(
            "REPLACE INTO {} VALUES ('{}',{id},{note})",
            self.table(),
            kind.as_str()
        )
    }

    fn delete(&self, kind: RowKind, id: u64) -> String {
        format!(
            "DELETE FROM {} WHERE kind='{}' AND id={id}",
            self.table(),
            kind.as_str()
        )
    }

    pub(super) fn insert_lease(&self, run_id: u64) -> String {
        self.insert(RowKind::Alive, 0, &format!("'{run_id}:0'"))
    }

    /// Sends statements in as few round trips as fit.
    fn write(&self, connection: &mut Connection, statements: &[String]) -> Result<(), DbError> {
        let session = self.session();
        let mut sql = String::new();
        for statement in statements {
            let goes_alone = connection.packing == Packing::OneStatement && !sql.is_empty();
            if goes_alone || sql.len() > LARGEST_WRITE {
                connection.query_in(&session, &std::mem::take(&mut sql))?;
            }
            if !sql.is_empty() {
                sql.push(';');
            }
            sql += statement;
        }
        connection.query_in(&session, &sql)?;
        Ok(())
    }

    /// `done` is the work that came before there was a database to hold it. With a lease, it fails with a
    /// duplicate key if the journal has been made already.
    pub fn create(
        &self,
        connection: &mut Connection,
        header: &Header,
        survey: &Survey,
        run_id: u64,
        done: ByteRange,
        exclusion: Exclusion,
    ) -> Result<(), DbError> {
        let table = self.table();
        let dropped = match exclusion {
            Exclusion::NamedLocks => self.table(),
            // A journal that has appeared meanwhile is another run's.
            Exclusion::Lease => qualified(&self.database, &format!("{}_none", self.name)),
        };
        let guard = match exclusion {
            Exclusion::NamedLocks => "",
            Exclusion::Lease => "IF NOT EXISTS ",
        };
        // Dropping, reading and deleting first shows that this account will be able to do all three.
        let mut statements = vec![
            format!("DROP TABLE IF EXISTS {dropped}"),
            format!(
                "CREATE TABLE {guard}{table} (kind VARBINARY(8) NOT NULL, id BIGINT UNSIGNED NOT NULL, \
                 note LONGBLOB NOT NULL, PRIMARY KEY (kind, id)) \
                 ENGINE=InnoDB COMMENT='restow: an unfinished restore'"
            ),
            format!("SELECT 1 FROM {table}"),
            format!("DELETE FROM {table} WHERE kind=''"),
            "START TRANSACTION".into(),
        ];
        if exclusion == Exclusion::Lease {
            statements.push(self.insert_lease(run_id));
        }
        statements.extend(self.insert_survey(survey));
        statements.push(self.insert(RowKind::Run, 0, &format!("'{run_id}'")));
        if done.start < done.end {
            statements.push(self.mark_done(done));
        }
        statements.push(self.insert(RowKind::Header, 0, &hex(&json(header))));
        statements.push(COMMIT.into());
        self.write(connection, &statements)
    }

    pub fn remove(&self, connection: &mut Connection) -> Result<(), DbError> {
        self.write(
            connection,
            &[format!("DROP TABLE IF EXISTS {}", self.table())],
        )
    }

    /// Puts `marks`, in the current format, in place of all that a journal of format 1 said. It is one
    /// transaction, so a kill leaves the old contents or the new.
    pub fn convert(
        &self,
        connection: &mut Connection,
        header: &Header,
        survey: &Survey,
        marks: &Marks,
    ) -> Result<(), DbError> {
        let mut statements = vec![
            "START TRANSACTION".into(),
            format!(
                "DELETE FROM {} WHERE kind NOT IN ('run','alive')",
                self.table()
            ),
        ];
        statements.extend(self.insert_survey(survey));
        for &range in &marks.done {
            statements.push(self.mark_done(range));
        }
        for begun in &marks.begun {
            statements.push(self.mark_begun(begun));
        }
        for owed in marks.owed.values() {
            statements.push(self.mark_owed(owed));
        }
        statements.push(self.insert(RowKind::Header, 0, &hex(&json(header))));
        statements.push(COMMIT.into());
        self.write(connection, &statements)
    }

    /// Makes this run the journal's newest, and records what became of the work that was begun.
    ///
    /// The marks of done work stay as they are. Some may have been written with the binary log off, and a
    /// replica would stop at a change to a row that it lacks.
    pub fn take_over(
        &self,
        connection: &mut Connection,
        took_effect: &[ByteRange],
        still_begun: &[Begun],
        run_id: u64,
    ) -> Result<(), DbError> {
        let mut statements = vec![
            "START TRANSACTION".into(),
            format!("DELETE FROM {} WHERE kind='begun'", self.table()),
        ];
        for range in took_effect {
            statements.push(self.replace(
                RowKind::Done,
                range.start.0,
                &format!("'{}'", range.end),
            ));
        }
        for begun in still_begun {
            statements.push(self.mark_begun(begun));
        }
        statements.push(self.replace(RowKind::Run, 0, &format!("'{run_id}'")));
        statements.push(COMMIT.into());
        self.write(connection, &statements)
    }

    fn insert_survey(&self, survey: &Survey) -> Vec<String> {
        let mut statements = Vec::new();
        for (id, piece) in (0..).zip(json(survey).chunks(LARGEST_WRITE)) {
            statements.push(self.insert(RowKind::Survey, id, &hex(piece)));
        }
        statements
    }

    /// Adds a mark to a journal of format 1 that no work can be matched with. Whoever opens it next
    /// then knows that its other marks are not to be believed.
    pub fn discredit_version1(&self, connection: &mut Connection) -> Result<(), DbError> {
        let mark = self.replace(RowKind::Version1Start, u32::MAX.into(), "'discredited'");
        self.write(connection, &[mark])
    }

    pub fn newest_run(&self, connection: &mut Connection) -> Result<Option<u64>, DbError> {
        match connection.query_row(&format!(
            "SELECT note FROM {} WHERE kind='run'",
            self.table()
        )) {
            Ok(row) => Ok(row.number(0)),
            Err(error) if error.is_any(&[codes::NO_SUCH_TABLE, codes::BAD_DB_ERROR]) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn read(&self, connection: &mut Connection) -> Result<Contents, DbError> {
        let sql = format!("SELECT kind,id,note FROM {} ORDER BY kind,id", self.table());
        let rows = connection.query(&sql)?;
        let header = joined_notes(&rows, RowKind::Header);
        if header.is_empty() && of_kind(&rows, RowKind::Done).next().is_none() {
            return Ok(Contents::Blank);
        }
        let fields: serde_json::Value = serde_json::from_slice(&header).unwrap_or_default();
        let progress = match fields["version"].as_u64() {
            Some(1) => parse_version1_marks(&rows).map(Progress::Version1),
            Some(2) => parse_marks(&rows).map(Progress::Current),
            Some(newer @ 3..) => return Ok(Contents::Newer(newer)),
            _ => None,
        };
        let survey = joined_notes(&rows, RowKind::Survey);
        match (
            serde_json::from_value(fields),
            serde_json::from_slice(&survey),
            progress,
        ) {
            (Ok(header), Ok(survey), Some(progress)) => Ok(Contents::Record(Box::new(Record {
                header,
                survey,
                progress,
            }))),
            _ => Ok(Contents::Unreadable),
        }
    }

    /// The marks of work that starts within a task's range.
    pub fn marks_within(
        &self,
        connection: &mut Connection,
        range: ByteRange,
    ) -> Result<Marks, DbError> {
        let sql = format!(
            "SELECT kind,id,note FROM {} WHERE kind IN ('done','begun') AND id>={} AND id<{} ORDER BY kind,id",
            self.table(),
            range.start,
            range.end
        );
        let rows = connection.query_in(&self.session(), &sql)?;
        parse_marks(&rows).ok_or_else(|| DbError::Setup("the journal cannot be read".into()))
    }

    /// It is a plain INSERT, so that a second attempt waits for the first one's session if that lives
    /// on, and fails if it commits.
    pub fn mark_done(&self, range: ByteRange) -> String {
        self.insert(RowKind::Done, range.start.0, &format!("'{}'", range.end))
    }

    /// Moves the end of a mark back, inside the transaction that made it.
    pub fn shorten_done(&self, range: ByteRange) -> String {
        format!(
            "UPDATE {} SET note='{}' WHERE kind='done' AND id={}",
            self.table(),
            range.end,
            range.start
        )
    }

    pub fn unmark_done(&self, start: Offset) -> String {
        self.delete(RowKind::Done, start.0)
    }

    pub fn mark_begun(&self, begun: &Begun) -> String {
        self.replace(RowKind::Begun, begun.range.start.0, &hex(&json(begun)))
    }

    pub fn unmark_begun(&self, start: Offset) -> String {
        self.delete(RowKind::Begun, start.0)
    }

    pub fn mark_owed(&self, owed: &Owed) -> String {
        self.replace(
            RowKind::Owed,
            owed.created_at.0,
            &hex(&json(&OwedNote::of(owed))),
        )
    }

    pub fn unmark_owed(&self, owed: &Owed) -> String {
        self.delete(RowKind::Owed, owed.created_at.0)
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    // Only a map whose keys are not text can fail, and the journal holds none.
    serde_json::to_vec(value).unwrap_or_default()
}

const KIND: usize = 0;
const ID: usize = 1;
const NOTE: usize = 2;

fn of_kind(rows: &[Row], kind: RowKind) -> impl Iterator<Item = &Row> {
    rows.iter()
        .filter(move |row| row.bytes(KIND) == Some(kind.as_str().as_bytes()))
}

fn joined_notes(rows: &[Row], kind: RowKind) -> Vec<u8> {
    let mut joined = Vec::new();
    for row in of_kind(rows, kind) {
        joined.extend(row.bytes(NOTE).unwrap_or_default());
    }
    joined
}

fn parse_marks(rows: &[Row]) -> Option<Marks> {
    let mut marks = Marks::default();
    for row in of_kind(rows, RowKind::Done) {
        marks.done.push(ByteRange {
            start: Offset(row.number(ID)?),
            end: Offset(row.number(NOTE)?),
        });
    }
    for row in of_kind(rows, RowKind::Begun) {
        marks
            .begun
            .push(serde_json::from_slice(row.bytes(NOTE)?).ok()?);
    }
    for row in of_kind(rows, RowKind::Owed) {
        let created_at = Offset(row.number(ID)?);
        let note: OwedNote = serde_json::from_slice(row.bytes(NOTE)?).ok()?;
        marks
            .owed
            .insert(created_at, Arc::new(note.into_owed(created_at)));
    }
    Some(marks)
}

fn parse_version1_marks(rows: &[Row]) -> Option<Version1Marks> {
    let mut marks = Version1Marks::default();
    for row in of_kind(rows, RowKind::Done) {
        let note = row.text(NOTE);
        let (first, end) = note.split_once('-')?;
        marks
            .done
            .insert(row.number(ID)?, first.parse().ok()?..end.parse().ok()?);
    }
    for row in of_kind(rows, RowKind::Version1Start) {
        let task = row.number(ID)?;
        if !marks.done.contains_key(&task) {
            marks.started.insert(task, row.text(NOTE));
        }
    }
    Some(marks)
}
