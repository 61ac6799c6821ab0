//! Drops and creates objects, and loads the rows of small tables with them.
//!
//! DDL does not roll back. But nothing else uses these objects until the task is done, so a second
//! attempt can remove what the first made and start over.

use super::send::Statement;
use super::{Completion, Grouping, Work, Worker};
use crate::db::codes;
use crate::execute::fault::{Fault, Origin, Tolerated};
use crate::plan::task::{Create, CreateForm, Deferred, DefinitionAction};
use crate::sql::edit::splice;
use crate::sql::names::{NameHash, ObjectKind, quote_text};
use crate::target::ObjectName;
use crate::target::session::ROLLBACK;

impl Worker<'_> {
    pub(super) fn create(&mut self, create: &Create) -> Result<(), Fault> {
        let result = self.send_create(create).and_then(|()| self.batch.flush());
        // Without named locks, an abandoned session cannot be ended. This one has committed after all,
        // and the present attempt may have dropped its rows since. So its mark must not stand.
        if let Err(Fault::Db(error, Origin::Mark)) = &result
            && error.is(codes::DUP_ENTRY)
            && let Some(journal) = self.journal
        {
            self.state.has_lost_commit = true;
            self.batch.push_own(ROLLBACK, Origin::Own)?;
            self.batch
                .push_own(&journal.unmark_done(create.range.start), Origin::Own)?;
            self.batch.flush()?;
        }
        result
    }

    pub(super) fn define(&mut self, create: &Create) -> Result<Completion, Fault> {
        self.send_definitions(create)?;
        self.batch.flush()?;
        self.state.defined = Some(self.batch.acknowledged.clone());
        Ok(Completion::Defined)
    }

    fn send_create(&mut self, create: &Create) -> Result<(), Fault> {
        // Rows are committed only after all the definitions have run.
        if let Some(replies) = &self.state.defined {
            self.batch.acknowledged.clone_from(replies);
        } else if self.state.committed_until <= Some(create.range.start) {
            self.send_definitions(create)?;
        }
        if create.rows.is_empty() {
            return self.mark_done(create.range);
        }
        let rows = Work::of_rows(create.definitions.len(), &create.rows);
        if self.state.grouping != Grouping::AsPlanned {
            let subjects = rows.iter().filter_map(|work| work.part.subject.as_ref());
            let tables: Vec<_> = subjects.map(|subject| subject.name.clone()).collect();
            return self.commit_each_statement(&rows, create.range, &tables);
        }
        self.send_in_transaction(&rows, create.range)?;
        self.commit(create.range.end)
    }

    fn send_definitions(&mut self, create: &Create) -> Result<(), Fault> {
        let is_in_doubt = self.state.is_in_doubt();
        for (position, definition) in create.definitions.iter().enumerate() {
            let work = Work::as_written(position, &definition.part);
            match &definition.action {
                DefinitionAction::Drop if is_in_doubt => {
                    self.send_again(work, Tolerated::ObjectIsGone)?;
                }
                DefinitionAction::Drop | DefinitionAction::Repeat => {
                    self.send_as_written(work)?;
                }
                DefinitionAction::Create {
                    kind,
                    starts_empty,
                    form,
                } => {
                    if is_in_doubt && let Some(subject) = &definition.part.subject {
                        if *starts_empty {
                            self.check_is_empty(*kind, &subject.name)?;
                        }
                        self.undo_create(*kind, &subject.name)?;
                    }
                    match form {
                        CreateForm::AsWritten => self.send_as_written(work)?,
                        CreateForm::WithoutIndexes(deferred) => {
                            self.create_without_indexes(work, deferred)?
                        }
                        CreateForm::Folded(fold) => self.create_folded(work, fold)?,
                    }
                }
            }
        }
        Ok(())
    }

    /// What is owed is recorded first, so that no table ever lacks an index that the journal does not list.
    fn create_without_indexes(&mut self, work: Work, deferred: &Deferred) -> Result<(), Fault> {
        if !self.may_alter(&deferred.owed.table)?
            || (self.journal.is_none() && deferred.needs_journal)
        {
            self.load_in_order_if_searched(work, deferred);
            return self.send_as_written(work);
        }
        if let Some(journal) = self.journal {
            self.push_in_own_session(&journal.mark_owed(&deferred.owed))?;
        }
        self.enter(work)?;
        self.for_each_statement(work, |worker, statement| {
            let clauses = deferred.clauses.iter();
            let cuts = clauses.map(|clause| (clause.start as usize..clause.end as usize, &b""[..]));
            let text = &splice(statement.text, cuts);
            worker.send(Statement { text, ..statement })
        })?;
        if !self.searches_ignore_case(deferred)? {
            self.load_in_order_if_searched(work, deferred);
            self.build_owed(work, &deferred.owed)?;
        }
        Ok(())
    }

    /// For a table that has its indexes before its rows after all.
    fn load_in_order_if_searched(&mut self, work: Work, deferred: &Deferred) {
        if !deferred.searched_columns.is_empty() {
            let table = work.part.subject.as_ref().map(|subject| subject.line);
            self.state.tables_to_load_in_order.extend(table);
        }
    }

    /// Building a full-text index puts all words in lower case, even where an insert would not.
    fn searches_ignore_case(&mut self, deferred: &Deferred) -> Result<bool, Fault> {
        const NAME: usize = 0;
        const COLLATION: usize = 2;
        if deferred.searched_columns.is_empty() {
            return Ok(true);
        }
        let sql = format!("SHOW FULL COLUMNS FROM {}", deferred.owed.table.quoted());
        for column in self.in_own_session()?.query_table(&sql)? {
            let name = NameHash::of(&column.text(NAME));
            if deferred.searched_columns.contains(&name) && !column.text(COLLATION).ends_with("_ci")
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// For a table that does not exist yet. The server checks the privilege before it looks for the table.
    pub(super) fn may_alter(&mut self, table: &ObjectName) -> Result<bool, Fault> {
        let sql = format!("ALTER TABLE {}", table.quoted());
        match self.in_own_session()?.query_table(&sql) {
            Ok(_) => Ok(true),
            Err(error) if error.is_refusal() => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// The task's own rows commit with its mark. So whatever the object holds now is someone else's,
    /// and must not be dropped.
    fn check_is_empty(&mut self, kind: ObjectKind, name: &ObjectName) -> Result<(), Fault> {
        let contents = match kind {
            ObjectKind::Table if self.state.has_lost_commit => return Ok(()),
            ObjectKind::Table => format!("SELECT 1 FROM {} LIMIT 1", name.quoted()),
            ObjectKind::Database => format!(
                "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA={} LIMIT 1",
                quote_text(&name.name)
            ),
            _ => return Ok(()),
        };
        match self.in_own_session()?.query_table(&contents) {
            Ok(rows) if rows.is_empty() => Ok(()),
            Ok(_) => Err(self.target_has_changed(name)),
            Err(error) if error.is_any(codes::HALF_MADE_TABLE) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn undo_create(&mut self, kind: ObjectKind, name: &ObjectName) -> Result<(), Fault> {
        self.push_in_own_session(&format!(
            "DROP {} IF EXISTS {}",
            kind.keyword(),
            name.quoted()
        ))?;
        if kind == ObjectKind::Database {
            // If the session was in that database, it is now in none.
            self.batch.connection()?.session.database = None;
        }
        Ok(())
    }
}
