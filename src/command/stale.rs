//! Journals of earlier restores that this run does not resume.
//!
//! Their marks are thrown away, but not the indexes that they owe. A table that such a restore created may lack
//! indexes, and a dump that says `CREATE TABLE IF NOT EXISTS` would keep it as it is.

use std::collections::HashSet;
use std::sync::Arc;

use crate::control::{Control, Timeout};
use crate::db::codes;
use crate::db::connection::Connection;
use crate::db::error::DbError;
use crate::error::Result;
use crate::journal::Journal;
use crate::journal::owed::{missing_indexes, session_for, statements_to_build};
use crate::journal::own_session::OwnSession;
use crate::journal::record::{Contents, Progress};
use crate::journal::version1::owed_by_abandoned_run;
use crate::plan::task::Owed;
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::sql::names::ObjectKind;
use crate::target::session::Session;
use crate::target::{Capabilities, Survey};

pub struct StaleJournal {
    pub journal: Journal,
    owed: Vec<Arc<Owed>>,
}

impl StaleJournal {
    /// `now` is the target as it is.
    pub fn new(
        journal: Journal,
        contents: &Contents,
        script: &Script,
        now: &Survey,
        control: &Control,
    ) -> Result<StaleJournal> {
        let mut owed = Vec::new();
        if let Contents::Record(record) = contents {
            owed = match &record.progress {
                Progress::Current(marks) => marks.owed.values().cloned().collect(),
                Progress::Version1(_) => control.with_retries(
                    "look for missing indexes",
                    Timeout::Long,
                    |connection| {
                        let session = &Session::plain();
                        let target = &mut OwnSession {
                            connection,
                            session,
                        };
                        owed_by_abandoned_run(script, &record.survey, now, &control.server, target)
                    },
                )?,
            };
        }
        Ok(StaleJournal { journal, owed })
    }

    pub fn owes_indexes(&self) -> bool {
        !self.owed.is_empty()
    }

    /// Builds the indexes that it owes, but for those of tables that are about to be `dropped`.
    pub fn build_owed_indexes(
        &self,
        script: &Script,
        dropped: &HashSet<ObjectId>,
        control: &Control,
    ) -> Result<()> {
        for owed in &self.owed {
            let table = &owed.table;
            let id = script
                .objects
                .find_member(ObjectKind::Table, &table.database, &table.name);
            if id.is_some_and(|id| dropped.contains(&id)) {
                continue;
            }
            let what = format!("build the indexes that an earlier restore owes {table}");
            let built = control.with_retries(&what, Timeout::None, |connection| {
                build(owed, self.journal.session(), &control.server, connection)
            });
            built.map_err(|problem| {
                problem.hint(format!(
                    "to go on without them, drop {}",
                    self.journal.shown()
                ))
            })?;
        }
        Ok(())
    }

    pub fn remove(&self, control: &Control) -> Result<()> {
        control.with_retries("remove the old journal", Timeout::Long, |connection| {
            self.journal.remove(connection)
        })
    }
}

fn build(
    owed: &Owed,
    own_session: Session,
    server: &Capabilities,
    connection: &mut Connection,
) -> Result<(), DbError> {
    let session = &own_session;
    let Some(missing) = missing_indexes(
        owed,
        &mut OwnSession {
            connection,
            session,
        },
    )?
    else {
        return Ok(());
    };
    let statements = statements_to_build(owed, &missing, server)?;
    if statements.is_empty() {
        return Ok(());
    }
    let Some(owed_session) = session_for(owed, own_session.clone()) else {
        return Err(DbError::Setup("the journal cannot be read".into()));
    };
    log::info!(
        "building the indexes that an earlier restore left {} without",
        owed.table
    );
    connection.enter(&owed_session)?;
    let result = connection.execute(&statements.join(&b';'), None, drop);
    connection.enter(&own_session)?;
    match result {
        Err(error) if error.is(codes::KEY_COLUMN_DOES_NOT_EXIST) => {
            log::warn!(
                "{} has been altered since, so its indexes no longer apply ({error})",
                owed.table
            );
            Ok(())
        }
        result => result,
    }
}
