//! The journal: one table on the target that says which tasks are done. `docs/reliability.md` has its format.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::db::connection::{Connection, Row};
use crate::db::error::DbError;
use crate::options::Selection;
use crate::plan::graph::TaskId;
use crate::plan::objects::Objects;
use crate::sql::names::{ObjectKind, hex, qualified, quote_text};
use crate::target::Survey;

pub const VERSION: u32 = 1;
const NAME: &str = "_restow_journal";
/// In hexadecimal this still fits the smallest `max_allowed_packet` in use, 1 MiB.
const SURVEY_PIECE: usize = 256 << 10;

/// What a run was started with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub version: u32,
    pub input: String,
    pub plan: String,
    pub options: Selection,
}

#[derive(Debug, Default)]
pub struct Marks {
    pub done: HashSet<TaskId>,
    /// Tasks that have begun something which cannot roll back, with what the target looked like before.
    pub started: HashMap<TaskId, String>,
}

impl Marks {
    fn of(rows: &[Row]) -> Marks {
        let with_kind =
            |kind: &'static [u8]| rows.iter().filter(move |row| row.bytes(0) == Some(kind));
        let id = |row: &Row| row.number(1).unwrap_or(u64::MAX) as TaskId;
        Marks {
            done: with_kind(b"done").map(id).collect(),
            started: with_kind(b"start")
                .map(|row| (id(row), row.text(2)))
                .collect(),
        }
    }
}

pub enum Contents {
    /// Its maker died before any task was run under it.
    Blank,
    Unreadable,
    Newer(u32),
    Run {
        header: Box<Header>,
        survey: Survey,
        marks: Marks,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Journal {
    pub database: String,
    pub name: String,
    /// It stays out of the binary log, as the restore does; otherwise it would use up GTIDs.
    pub unlogged: bool,
}

impl Journal {
    /// The table's name. It grows if the dump has a table of that name, as a dump of an unfinished restore does.
    pub fn name_for(objects: &Objects) -> String {
        let mut name = NAME.to_owned();
        while objects.ids().any(|id| {
            objects[id].namespace == ObjectKind::Table
                && objects[id].name.eq_ignore_ascii_case(&name)
        }) {
            name.push('_');
        }
        name
    }

    /// Takes the journals out of a survey.
    pub fn take_from(survey: &mut Survey, name: &str) -> Vec<Journal> {
        let found = survey.objects.extract_if(.., |found| {
            found.kind == ObjectKind::Table && found.name == name
        });
        found
            .map(|found| Journal {
                database: found.database,
                name: found.name,
                unlogged: false,
            })
            .collect()
    }

    pub fn shown(&self) -> String {
        format!("{}.{}", self.database, self.name)
    }

    fn table(&self) -> String {
        qualified(&self.database, &self.name)
    }

    fn insert(&self, verb: &str, kind: &str, id: u64, note: &str) -> String {
        format!("{verb} INTO {} VALUES ('{kind}',{id},{note})", self.table())
    }

    fn write(&self, link: &mut Connection, sql: &str) -> Result<(), DbError> {
        link.run(&format!(
            "SET autocommit=1{};{sql}",
            if self.unlogged { ",sql_log_bin=0" } else { "" }
        ))
    }

    /// The header goes in last, so a journal that has one is whole. Dropping first shows that this
    /// account will be able to remove it.
    pub fn create(
        &self,
        link: &mut Connection,
        header: &Header,
        survey: &Survey,
        run: u64,
    ) -> Result<(), DbError> {
        let table = self.table();
        let mut sql = format!(
            "DROP TABLE IF EXISTS {table};CREATE TABLE {table} (kind VARBINARY(8) NOT NULL, id BIGINT UNSIGNED NOT NULL, \
             note LONGBLOB NOT NULL, PRIMARY KEY (kind, id)) ENGINE=InnoDB COMMENT='restow: an unfinished restore';\
             SELECT 1 FROM {table};START TRANSACTION;"
        );
        for (id, piece) in (0..).zip(json(survey).chunks(SURVEY_PIECE)) {
            if id > 0 {
                self.write(link, &(std::mem::take(&mut sql) + "COMMIT"))?;
            }
            sql += &(self.insert("INSERT", "survey", id, &hex(piece)) + ";");
        }
        let (run, header) = (
            self.insert("INSERT", "run", 0, &format!("'{run}'")),
            self.insert("INSERT", "header", 0, &hex(&json(header))),
        );
        self.write(link, &format!("{sql}{run};{header};COMMIT"))
    }

    pub fn remove(&self, link: &mut Connection) -> Result<(), DbError> {
        self.write(link, &format!("DROP TABLE IF EXISTS {}", self.table()))
    }

    /// Makes this run the journal's newest.
    pub fn adopt(&self, link: &mut Connection, run: u64) -> Result<(), DbError> {
        self.write(link, &self.insert("REPLACE", "run", 0, &format!("'{run}'")))
    }

    pub fn newest_run(&self, link: &mut Connection) -> Result<Option<u64>, DbError> {
        match link.query_row(&format!(
            "SELECT note FROM {} WHERE kind='run'",
            self.table()
        )) {
            Err(error) if matches!(error.code(), Some(1146 | 1049)) => Ok(None),
            result => result.map(|row| row.number(0)),
        }
    }

    pub fn read(&self, link: &mut Connection) -> Result<Contents, DbError> {
        let rows = link.query(&format!(
            "SELECT kind,id,note FROM {} ORDER BY kind,id",
            self.table()
        ))?;
        let notes = |kind: &[u8]| -> Vec<u8> {
            rows.iter()
                .filter(|row| row.bytes(0) == Some(kind))
                .flat_map(|row| row.bytes(2).unwrap_or_default())
                .copied()
                .collect()
        };
        let header = notes(b"header");
        let version = serde_json::from_slice::<serde_json::Value>(&header)
            .ok()
            .and_then(|header| header["version"].as_u64());
        Ok(
            match (
                version,
                serde_json::from_slice(&header),
                serde_json::from_slice(&notes(b"survey")),
            ) {
                _ if header.is_empty() && Marks::of(&rows).done.is_empty() => Contents::Blank,
                (Some(version), ..) if version > VERSION.into() => Contents::Newer(version as u32),
                (Some(1), Ok(header), Ok(survey)) => Contents::Run {
                    header,
                    survey,
                    marks: Marks::of(&rows),
                },
                _ => Contents::Unreadable,
            },
        )
    }

    /// The marks of one task, or of all.
    pub fn marks(&self, link: &mut Connection, task: Option<TaskId>) -> Result<Marks, DbError> {
        let only = task
            .map(|task| format!(" AND id={task}"))
            .unwrap_or_default();
        Ok(Marks::of(&link.query(&format!(
            "SELECT kind,id,note FROM {} WHERE kind IN ('done','start'){only}",
            self.table()
        ))?))
    }

    /// The note says which statements the task covers, for a version that cuts tasks differently.
    pub fn mark_done(&self, task: TaskId, statements: &Range<u64>) -> String {
        self.insert(
            "INSERT",
            "done",
            task as u64,
            &format!("'{}-{}'", statements.start, statements.end),
        )
    }

    pub fn mark_started(&self, task: TaskId, witness: &str) -> String {
        self.insert("INSERT IGNORE", "start", task as u64, &quote_text(witness))
    }

    pub fn unmark_started(&self, task: TaskId) -> String {
        format!(
            "DELETE FROM {} WHERE kind='start' AND id={task}",
            self.table()
        )
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}
