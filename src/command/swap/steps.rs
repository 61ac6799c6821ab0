//! Runs the steps of a switch, or those that undo one. It can be interrupted anywhere, and goes on from there.

use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::db::connection::Connection;
use crate::db::error::DbError;
use crate::db::{codes, definitions};
use crate::error::{Exit, Problem};
use crate::journal::switch::{Purpose, Step};
use crate::sql::names::quote_name;
use crate::target::Capabilities;
use crate::target::session::{RESTRICT_FOREIGN_KEYS, Session};

/// Others queue behind a request for a lock, so none waits longer than this. It is the least that servers take.
const LOCK_WAIT_SECONDS: &str = "1";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableLocks {
    Held,
    Free,
}

/// A step, and the live database whose record has it.
type Pending<'a> = (&'a str, &'a Step);

pub struct Steps<'a> {
    server: &'a Capabilities,
    /// For restow's own statements.
    pub session: Session,
    pending: VecDeque<Pending<'a>>,
    /// The options that each database must have in the end.
    database_options: Vec<(&'a str, &'a str)>,
    /// The steps that the server has refused.
    refused: Vec<(Pending<'a>, DbError)>,
    has_made_view: bool,
}

impl<'a> Steps<'a> {
    /// `own_session` says whether the statements are logged.
    pub fn new(
        server: &'a Capabilities,
        own_session: &Session,
        mut steps: Vec<Pending<'a>>,
        database_options: Vec<(&'a str, &'a str)>,
    ) -> Steps<'a> {
        steps.sort_by_key(|(_, step)| (step.purpose, step.position));
        let mut session = own_session
            .clone()
            .with("lock_wait_timeout", LOCK_WAIT_SECONDS);
        // The switch moves only keys that the server has taken already.
        if server.variables.contains_key(RESTRICT_FOREIGN_KEYS) {
            session = session.with(RESTRICT_FOREIGN_KEYS, "OFF");
        }
        Steps {
            server,
            session,
            pending: steps.into(),
            database_options,
            refused: Vec::new(),
            has_made_view: false,
        }
    }

    pub fn remaining(&self) -> usize {
        self.pending.len()
    }

    /// The tables that must not be written to until their steps are done.
    pub fn tables_to_lock(&self) -> BTreeSet<String> {
        if !self.server.has_table_locks() {
            return BTreeSet::new();
        }
        let tables = self
            .pending
            .iter()
            .filter_map(|(_, step)| step.table.as_ref());
        tables.map(|table| table.quoted()).collect()
    }

    /// A table cannot be locked while its default names a sequence that has moved.
    pub fn can_lock_at_once(&self) -> bool {
        let first = self.pending.front();
        first.is_none_or(|(_, step)| step.purpose != Purpose::SequenceDefault)
    }

    /// After an error the caller must unlock the tables.
    pub fn run(
        &mut self,
        connection: &mut Connection,
        mut locks: TableLocks,
    ) -> Result<(), DbError> {
        let mut collations = HashMap::new();
        while let Some(&(database, step)) = self.pending.front() {
            if let Some(wanted) = &step.database_collation {
                if !collations.contains_key(database) {
                    let collation = definitions::database_collation(connection, database)?;
                    collations.insert(database, collation);
                }
                if collations.insert(database, wanted.clone()).as_ref() != Some(wanted) {
                    self.unlock(connection, &mut locks)?;
                    let sql = format!(
                        "ALTER DATABASE {} COLLATE {}",
                        quote_name(database),
                        quote_name(wanted)
                    );
                    connection.query_in(&self.session, &sql)?;
                }
            }
            if step.table.is_some() {
                self.lock(connection, &mut locks)?;
            } else if step.purpose != Purpose::SequenceDefault {
                self.unlock(connection, &mut locks)?;
            }

            let mut result = self.run_step(connection, step);
            if locks == TableLocks::Held && result.as_ref().is_err_and(DbError::is_refusal) {
                // It may need a table that is not among the locked ones.
                self.unlock(connection, &mut locks)?;
                result = self.run_step(connection, step);
            }
            match result {
                Ok(()) => self.has_made_view |= step.purpose == Purpose::View,
                Err(error) if error.is_refusal() => self.refused.push(((database, step), error)),
                Err(error) => return Err(error),
            }
            self.pending.pop_front();
            self.queue_refused_views();
        }
        self.unlock(connection, &mut locks)?;
        self.set_database_options(connection)
    }

    /// A view may need one that comes after it, for which the dump had a placeholder.
    fn queue_refused_views(&mut self) {
        let next = self.pending.front();
        let is_round_over = next.is_none_or(|(_, step)| step.purpose != Purpose::View);
        if is_round_over && std::mem::take(&mut self.has_made_view) {
            let is_view = |((_, step), _): &mut (Pending, DbError)| step.purpose == Purpose::View;
            let views = Vec::from_iter(self.refused.extract_if(.., is_view));
            for (pending, _) in views.into_iter().rev() {
                self.pending.push_front(pending);
            }
        }
    }

    fn lock(&self, connection: &mut Connection, locks: &mut TableLocks) -> Result<(), DbError> {
        if *locks == TableLocks::Held || !self.server.has_table_locks() {
            return Ok(());
        }
        let tables = self.tables_to_lock();
        match connection.query_in(&self.session, &lock_sql(&tables)) {
            Ok(_) => *locks = TableLocks::Held,
            // Going on without is better than leaving the tables as they are.
            Err(error) if error.is_refusal() => log::debug!("could not lock the tables: {error}"),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn unlock(&self, connection: &mut Connection, locks: &mut TableLocks) -> Result<(), DbError> {
        if std::mem::replace(locks, TableLocks::Free) == TableLocks::Held {
            connection.run(UNLOCK)?;
        }
        Ok(())
    }

    fn run_step(&self, connection: &mut Connection, step: &Step) -> Result<(), DbError> {
        for statement in &step.statements {
            let mut session = statement.session();
            for variable in [
                "autocommit",
                "lock_wait_timeout",
                "sql_log_bin",
                RESTRICT_FOREIGN_KEYS,
            ] {
                match self.session.get(variable) {
                    Some(setting) => session.set(setting.clone()),
                    None => session.unset(variable),
                }
            }
            connection.enter(&session)?;
            match connection.execute(&statement.text(), None, drop) {
                // An earlier attempt has dropped the foreign key.
                Err(error) if error.is(codes::CANT_DROP_FIELD_OR_KEY) => {}
                result => result?,
            }
        }
        Ok(())
    }

    fn set_database_options(&self, connection: &mut Connection) -> Result<(), DbError> {
        for &(database, options) in &self.database_options {
            if !options.is_empty()
                && definitions::database_options(connection, database)? != options
            {
                let sql = format!("ALTER DATABASE {} {options}", quote_name(database));
                connection.query_in(&self.session, &sql)?;
            }
        }
        Ok(())
    }

    pub fn first_refusal(&self) -> Option<DbError> {
        self.refused.first().map(|(_, error)| error.clone())
    }

    /// One for each step that the server has refused.
    pub fn into_problems(self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for ((_, step), error) in self.refused {
            let what = match step.purpose {
                Purpose::SequenceDefault => {
                    format!("point the {} at its live sequence", step.subject)
                }
                Purpose::ForeignKey => format!("point the {} at its live parent", step.subject),
                Purpose::Removal => format!("drop the {}", step.subject),
                _ => format!("put the {} in place", step.subject),
            };
            problems.push(error.into_problem(Exit::Failed, format!("could not {what}")));
        }
        problems
    }
}

pub const UNLOCK: &str = "UNLOCK TABLES";

/// `tables` are quoted.
pub fn lock_sql(tables: &BTreeSet<String>) -> String {
    let locks = Vec::from_iter(tables.iter().map(|table| format!("{table} WRITE")));
    format!("LOCK TABLES {}", locks.join(","))
}
