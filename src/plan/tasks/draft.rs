//! A task while it is being packed, and the rules for what may share one.

use std::sync::Arc;

use super::dependencies::Dependencies;
use crate::plan::graph::{Impact, Lock, LockMode};
use crate::plan::task::{
    ByteRange, Commits, Create, CreateForm, Definition, DefinitionAction, FoldedAlter, LoadRows,
    Offset, Part, Recovery, RowMethod, RowsPart, Statements, Task, Verb,
};
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::SHORTEST_CHUNK;
use crate::sql::names::ObjectKind;
use crate::target::session::Setting;
use crate::target::{Capabilities, ObjectName, is_off};

/// Rows up to this size travel with their table's definition. More is a heavy load, and is worth the
/// extra round trips of sending fields.
pub const SMALL: u64 = 256 << 10;
/// As many as `--load-concurrency auto` may run at once. Each leaves a few pages half empty where it meets the next.
const CHUNKS_WANTED: u64 = 64;
/// The most DROPs and CREATEs in one task of foreign-key neighbours.
const MOST_DEFINITIONS_IN_GROUP: usize = 20;
/// Such a task stays light, so that it never waits for `--load-concurrency`.
const MOST_BYTES_IN_GROUP: u64 = SMALL / 4;

/// One segment's work, or that of several neighbours in the file.
pub struct Draft {
    /// Definitions come first, and may be followed by rows. Statements stand alone.
    pub definitions: Vec<Definition>,
    pub rows: Vec<RowsPart>,
    pub statements: Vec<Part>,
    pub folded: Option<FoldedAlter>,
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
    /// Earlier segments have loaded rows into its table.
    pub returns_to_table: bool,
    /// Loaded again from its start, the script would drop what this creates.
    pub is_dropped_first: bool,
}

/// What decides, beside the two drafts, whether they share a task.
pub struct PackingRules {
    pub chunk_bytes: u64,
    /// The same for rows that may arrive in any order. It is less where the script is too short to keep many
    /// connections busy otherwise.
    pub parallel_chunk_bytes: u64,
    /// With `--keep-going`, a failure must not take other tables' statements with it.
    pub keeps_objects_apart: bool,
}

impl PackingRules {
    pub fn new(script: &Script, server: &Capabilities, keep_going: bool) -> PackingRules {
        let chunk_bytes = server.chunk_bytes();
        let share = script.end.0 / CHUNKS_WANTED;
        PackingRules {
            chunk_bytes,
            parallel_chunk_bytes: share.clamp(SHORTEST_CHUNK, chunk_bytes),
            keeps_objects_apart: keep_going,
        }
    }
}

impl Draft {
    pub fn new(object: ObjectId, recovery: Recovery, dependencies: Dependencies) -> Draft {
        Draft {
            definitions: Vec::new(),
            rows: Vec::new(),
            statements: Vec::new(),
            folded: None,
            recovery,
            dependencies,
            object,
            end: None,
            bytes: 0,
            rebuilt_bytes: 0,
            returns_to_table: false,
            is_dropped_first: false,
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

    /// Such rows may be rolled back and sent again, which those of other tables may not bear.
    fn loads_folded_table(&self) -> bool {
        self.rows.first().is_some_and(|rows| rows.fold.is_some())
    }

    /// Whether `next`, which follows it in the file, may share its task.
    pub fn can_take(&self, next: &Draft, rules: &PackingRules) -> bool {
        if self.dependencies.barrier.is_some() != next.dependencies.barrier.is_some()
            || self.dependencies.impact != next.dependencies.impact
        {
            return false;
        }
        if !next.definitions.is_empty() {
            self.can_take_definition(next)
        } else if !next.statements.is_empty() {
            self.can_take_statements(next, rules)
        } else if self.has_only_definitions() {
            self.can_take_first_rows(next)
        } else if self.object == next.object {
            self.can_take_more_rows(next, rules)
        } else {
            self.can_take_other_tables_rows(next, rules)
        }
    }

    fn has_only_definitions(&self) -> bool {
        self.rows.is_empty() && self.statements.is_empty()
    }

    /// An object's DROP goes with what follows it.
    fn can_take_definition(&self, next: &Draft) -> bool {
        let last = self.parts().next_back();
        let ends_by_dropping = last.is_some_and(|part| matches!(part.verb, Verb::Drop(_)));
        self.has_only_definitions() && self.object == next.object && ends_by_dropping
    }

    /// These commit one by one, so sharing a task only saves round trips.
    fn can_take_statements(&self, next: &Draft, rules: &PackingRules) -> bool {
        matches!(self.commits(), Some(Commits::EachStatement(_)))
            && self.recovery == next.recovery
            && self.flows_into(next)
            && self.bytes + next.bytes <= rules.chunk_bytes
            && (self.object == next.object || !rules.keeps_objects_apart)
    }

    /// A small table's rows go with its CREATE. Rows commit `Once` only with `CanMoveCommits`: a
    /// transaction that stays whole is drafted as statements.
    fn can_take_first_rows(&self, next: &Draft) -> bool {
        self.object == next.object
            && self.ends_by_creating_table()
            && matches!(next.commits(), Some(Commits::Once(_)))
            && self.bytes + next.bytes < SMALL
    }

    fn can_take_more_rows(&self, next: &Draft, rules: &PackingRules) -> bool {
        let limit = if !self.definitions.is_empty() {
            SMALL
        } else if next.dependencies.appends_rows() {
            rules.parallel_chunk_bytes
        } else {
            rules.chunk_bytes
        };
        let recovers_alike = match self.recovery {
            Recovery::RollBack { .. } => self.commits() == next.commits(),
            // Each may be safe to repeat, and the two together not: a REPLACE can free a key for a row
            // that an INSERT IGNORE before it had left out.
            Recovery::Repeat => false,
            _ => self.recovery == next.recovery,
        };
        !self.rows.is_empty()
            && recovers_alike
            && self.flows_into(next)
            && self.bytes + next.bytes <= limit
    }

    /// A script that goes back and forth between tables would otherwise cost a commit for each row.
    fn can_take_other_tables_rows(&self, next: &Draft, rules: &PackingRules) -> bool {
        next.returns_to_table
            && !self.loads_folded_table()
            && !next.loads_folded_table()
            && !self.rows.is_empty()
            && self.definitions.is_empty()
            && self.commits().is_some()
            && self.commits() == next.commits()
            && self.flows_into(next)
            && self.bytes + next.bytes < SMALL
            && !rules.keeps_objects_apart
    }

    /// Whether `next` starts in the session that this ends in, with no file to upload on either side.
    fn flows_into(&self, next: &Draft) -> bool {
        let (Some(last), Some(first)) = (self.parts().next_back(), next.parts().next()) else {
            return false;
        };
        let has_file = |part: &Part| part.source().is_some_and(|source| source.file.is_some());
        Arc::ptr_eq(&last.session, &first.session) && !has_file(last) && !has_file(first)
    }

    /// The tables that it must have to itself, if it may join a foreign-key group: it creates a small
    /// table with checks off. Neighbours could not be created together anyway, so one task creates
    /// several and then loads their rows with one commit.
    pub fn group_locks(&self, rules: &PackingRules) -> Option<Vec<Lock>> {
        if rules.keeps_objects_apart
            || self.dependencies.barrier.is_some()
            || self.loads_folded_table()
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
        self.is_dropped_first &= next.is_dropped_first || next.definitions.is_empty();
        self.definitions.extend(next.definitions);
        self.rows.extend(next.rows);
        self.statements.extend(next.statements);
        self.dependencies.add(next.dependencies);
        self.object = next.object;
        self.end = next.end;
        self.bytes += next.bytes;
    }

    pub fn into_task(mut self, range: ByteRange) -> (Task, Dependencies) {
        self.downgrade_row_methods();
        self.definitions.shrink_to_fit();
        self.rows.shrink_to_fit();
        self.statements.shrink_to_fit();
        let task = if !self.definitions.is_empty() {
            // Creating a table again puts its counter back, so none needs to be recorded.
            Task::Create(Create {
                can_start_beside_journal: self.only_adds_tables(),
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
                folded: self.folded,
                recovery: self.recovery,
            })
        };
        (task, self.dependencies)
    }

    /// With foreign keys checked, one such table could keep another from being dropped.
    fn only_adds_tables(&self) -> bool {
        let creates_table = |definition: &Definition| {
            matches!(
                definition.action,
                DefinitionAction::Create {
                    kind: ObjectKind::Table,
                    starts_empty: true,
                    form: CreateForm::AsWritten,
                }
            )
        };
        self.is_dropped_first
            && self.dependencies.barrier.is_none()
            && self.dependencies.impact == Impact::None
            && self.definitions.iter().all(creates_table)
            && self.parts().all(is_unchecked)
    }

    fn downgrade_row_methods(&mut self) {
        // Falling back rolls the whole transaction back, so every part of it needs the proof.
        let lacks_proof = |rows: &RowsPart| matches!(rows.method, RowMethod::AsWritten);
        let any_lacks_proof = self.rows.iter().any(lacks_proof);
        for rows in &mut self.rows {
            if any_lacks_proof {
                rows.method = RowMethod::AsWritten;
            } else if let RowMethod::Fields(proof, _) = rows.method
                && self.bytes < SMALL
            {
                rows.method = RowMethod::Joined(proof);
            }
        }
    }
}

fn is_unchecked(part: &Part) -> bool {
    let checks = part.session.get("foreign_key_checks");
    checks.is_some_and(|checks| is_off(checks.text()))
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
