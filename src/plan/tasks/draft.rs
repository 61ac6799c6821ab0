//! A task while it is being packed, and the rules for what may share one.

use std::sync::Arc;

use super::dependencies::Dependencies;
use crate::plan::graph::{Lock, LockMode};
use crate::plan::task::{
    ByteRange, Commits, Create, Definition, DefinitionAction, LoadRows, Offset, Part, Recovery,
    RowMethod, Rows, Statements, Task, Verb,
};
use crate::script::objects::ObjectId;
use crate::sql::names::ObjectKind;
use crate::target::session::Setting;
use crate::target::{ObjectName, is_off};

/// Rows up to this size travel with their table's definition. More is a heavy load, and is worth the
/// extra round trip of `LOAD DATA`.
pub const SMALL: u64 = 256 << 10;
/// The most DROPs and CREATEs in one task of foreign-key neighbours.
const MOST_DEFINITIONS_IN_GROUP: usize = 20;
/// Such a task stays light, so that it never waits for `--load-concurrency`.
const MOST_BYTES_IN_GROUP: u64 = SMALL / 4;

/// One segment's work, or that of several neighbours in the file.
pub struct Draft {
    /// Definitions come first, and may be followed by rows. Statements stand alone.
    pub definitions: Vec<Definition>,
    pub rows: Vec<Rows>,
    pub statements: Vec<Part>,
    /// Of the rows or the statements.
    pub recovery: Recovery,
    pub dependencies: Dependencies,
    /// The object of its last segment.
    pub object: ObjectId,
    /// Where its last segment ends. `None` for work of restow's own.
    pub end: Option<Offset>,
    pub bytes: u64,
    /// The rows that the server must copy for it, in bytes.
    pub rebuilt_bytes: u64,
}

/// What decides, beside the two drafts, whether they share a task.
pub struct PackingRules {
    pub chunk_bytes: u64,
    /// With `--keep-going`, a failure must not take other tables' statements with it.
    pub keeps_objects_apart: bool,
}

impl Draft {
    pub fn new(object: ObjectId, recovery: Recovery, dependencies: Dependencies) -> Draft {
        Draft {
            definitions: Vec::new(),
            rows: Vec::new(),
            statements: Vec::new(),
            recovery,
            dependencies,
            object,
            end: None,
            bytes: 0,
            rebuilt_bytes: 0,
        }
    }

    fn parts(&self) -> impl DoubleEndedIterator<Item = &Part> {
        let definitions = self.definitions.iter().map(|definition| &definition.part);
        let rows = self.rows.iter().map(|rows| &rows.part);
        definitions.chain(rows).chain(&self.statements)
    }

    fn commits(&self) -> Option<Commits> {
        match self.recovery {
            Recovery::RollBack { commits, .. } => Some(commits),
            _ => None,
        }
    }

    fn ends_by_creating_table(&self) -> bool {
        matches!(
            self.definitions.last().map(|definition| &definition.action),
            Some(DefinitionAction::Create {
                kind: ObjectKind::Table,
                ..
            })
        )
    }

    /// Whether `next`, which follows it in the file, may share its task. `has_rows_already` says
    /// that earlier segments have loaded rows into `next`'s table.
    pub fn can_take(&self, next: &Draft, rules: &PackingRules, has_rows_already: bool) -> bool {
        let (Some(last_part), Some(next_part)) = (self.parts().next_back(), next.parts().next())
        else {
            return false;
        };
        if self.dependencies.barrier.is_some() != next.dependencies.barrier.is_some()
            || self.dependencies.impact != next.dependencies.impact
        {
            return false;
        }
        let is_same_object = self.object == next.object;
        let is_same_session = Arc::ptr_eq(&last_part.session, &next_part.session);
        let total = self.bytes + next.bytes;
        let has_only_definitions = self.rows.is_empty() && self.statements.is_empty();

        if !next.definitions.is_empty() {
            let ends_by_dropping = matches!(last_part.verb, Verb::Drop(_));
            return has_only_definitions && is_same_object && ends_by_dropping;
        }
        if !next.statements.is_empty() {
            // They commit one by one, so sharing a task only saves round trips.
            return matches!(self.commits(), Some(Commits::EachStatement(_)))
                && self.recovery == next.recovery
                && is_same_session
                && total <= rules.chunk_bytes
                && (is_same_object || !rules.keeps_objects_apart);
        }
        if has_only_definitions {
            return is_same_object
                && self.ends_by_creating_table()
                && matches!(next.commits(), Some(Commits::Once(_)))
                && total < SMALL;
        }

        let has_file = |part: &Part| part.source().is_some_and(|source| source.file.is_some());
        let commits_alike = self.commits().is_some() && self.commits() == next.commits();
        if self.rows.is_empty() || !is_same_session || has_file(last_part) || has_file(next_part) {
            return false;
        }
        if is_same_object {
            let limit = if self.definitions.is_empty() {
                rules.chunk_bytes
            } else {
                SMALL
            };
            return (commits_alike || self.recovery == next.recovery) && total <= limit;
        }
        // A script that goes back and forth between tables would cost a commit for each row.
        has_rows_already
            && commits_alike
            && self.definitions.is_empty()
            && total < SMALL
            && !rules.keeps_objects_apart
    }

    /// The tables that it must have to itself, if it may join a foreign-key group: it creates a small
    /// table with checks off. Neighbours could not be created together anyway, so one task creates
    /// several and then loads their rows with one commit.
    pub fn group_locks(&self, rules: &PackingRules) -> Option<Vec<Lock>> {
        let is_unchecked = |part: &Part| {
            let checks = part.session.get("foreign_key_checks");
            checks.is_some_and(|checks| is_off(checks.text()))
        };
        if rules.keeps_objects_apart
            || self.dependencies.barrier.is_some()
            || !self.ends_by_creating_table()
            || !self
                .parts()
                .all(|part| is_unchecked(part) && logging(part) == self.logging())
        {
            return None;
        }
        let mut locks = self.dependencies.locks.clone();
        locks.retain(|lock| lock.mode == LockMode::Exclusive);
        locks.sort_unstable();
        Some(locks)
    }

    fn logging(&self) -> Option<&Setting> {
        logging(self.parts().next()?)
    }

    /// Whether this group has room for `next`.
    pub fn group_can_take(&self, next: &Draft) -> bool {
        let line = |part: &Part| part.subject.as_ref().map(|subject| subject.line);
        let next_line = next.parts().next().and_then(line);
        self.definitions.len() < MOST_DEFINITIONS_IN_GROUP
            && self.bytes + next.bytes < MOST_BYTES_IN_GROUP
            && self.logging() == next.logging()
            && self.parts().all(|part| line(part) != next_line)
    }

    /// Adds the work that follows it in the file.
    pub fn take(&mut self, next: Draft) {
        if let Recovery::RollBack { counters, .. } = &mut self.recovery
            && let Recovery::RollBack { counters: more, .. } = &next.recovery
        {
            add_counters(counters, more);
        } else if !next.rows.is_empty() {
            self.recovery = next.recovery;
        }
        self.definitions.extend(next.definitions);
        self.rows.extend(next.rows);
        self.statements.extend(next.statements);
        self.dependencies.add(next.dependencies);
        self.object = next.object;
        self.end = next.end;
        self.bytes += next.bytes;
    }

    pub fn into_task(mut self, range: ByteRange) -> (Task, Dependencies) {
        self.settle_row_methods();
        self.definitions.shrink_to_fit();
        self.rows.shrink_to_fit();
        self.statements.shrink_to_fit();
        let task = if !self.definitions.is_empty() {
            // Creating a table again puts its counter back, so none needs to be recorded.
            Task::Create(Create {
                range,
                definitions: self.definitions,
                rows: self.rows,
            })
        } else if !self.rows.is_empty() {
            Task::LoadRows(LoadRows {
                range,
                rows: self.rows,
                recovery: self.recovery,
            })
        } else {
            Task::Statements(Statements {
                range,
                parts: self.statements,
                recovery: self.recovery,
            })
        };
        (task, self.dependencies)
    }

    fn settle_row_methods(&mut self) {
        // Falling back rolls the whole transaction back, so every part of it needs the proof.
        let lacks_proof = |rows: &Rows| matches!(rows.method, RowMethod::AsWritten);
        let any_lacks_proof = self.rows.iter().any(lacks_proof);
        for rows in &mut self.rows {
            if any_lacks_proof {
                rows.method = RowMethod::AsWritten;
            } else if let RowMethod::LoadData(proof, _) = rows.method
                && self.bytes < SMALL
            {
                rows.method = RowMethod::Joined(proof);
            }
        }
    }
}

fn logging(part: &Part) -> Option<&Setting> {
    part.session.get("sql_log_bin")
}

/// Adds the tables that are not listed yet.
pub fn add_counters(counters: &mut Vec<Arc<ObjectName>>, more: &[Arc<ObjectName>]) {
    for table in more {
        if !counters.iter().any(|listed| Arc::ptr_eq(listed, table)) {
            counters.push(table.clone());
        }
    }
}
