//! Follows each table that is created without some of its indexes, until a task builds them.

use std::sync::Arc;

use super::Planner;
use crate::plan::analyze::proofs::{can_defer_full_text, can_defer_indexes};
use crate::plan::analyze::walk::Examined;
use crate::plan::task::{
    BuildIndexes, CreateForm, Deferred, Definition, DefinitionAction, Owed, Verb,
};
use crate::plan::tasks::dependencies::dependencies_of_index_build;
use crate::plan::tasks::draft::Draft;
use crate::plan::tasks::indexes::{needs_counter_reset, owed_indexes};
use crate::plan::tasks::parts::{Committer, own_part};
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, Create, SegmentId};
use crate::sql::parse::Guard;
use crate::sql::parse::table::{KeyKind, Table};

/// A table that was created without all its indexes.
pub(super) struct OwedTable {
    owed: Arc<Owed>,
    create: SegmentId,
    last_rows: SegmentId,
    row_bytes: u64,
    /// The table as its rows find it, if it is owed its full-text indexes.
    pub without_full_text: Option<Table>,
}

impl Planner<'_> {
    /// What a new table leaves for after its rows.
    pub(super) fn deferred_work(
        &self,
        create: &Create,
        examined: &Examined,
    ) -> Option<Box<Deferred>> {
        let Body::Table(shape, _) = &create.body else {
            return None;
        };
        let filling = self.indexes.filling(examined.id)?;
        let segment = examined.segment;
        let server = self.analysis.server;
        let mut keys = Vec::new();
        if let Some(proof) = can_defer_indexes(create, &shape.table, segment, &self.walk.catalog) {
            let last_rows = &self.script.segments[filling.last];
            let session = self.script.session(segment);
            let full_text = can_defer_full_text(proof, &shape.table, last_rows, session, server);
            keys = self
                .indexes
                .deferrable(create.object, &shape.table, proof, full_text);
        }
        if keys.is_empty() && !shape.table.auto_random && !needs_counter_reset(&shape.table, server)
        {
            return None;
        }
        let owed = owed_indexes(create.object, shape, &keys, segment, self.script, server);
        assert_eq!(
            owed.indexes.len(),
            keys.len(),
            "every index that is cut out must be owed"
        );
        let mut searched_columns = Vec::new();
        for key in &keys {
            if key.kind == KeyKind::FullText {
                searched_columns.extend(&key.columns);
            }
        }
        Some(Box::new(Deferred {
            searched_columns,
            clauses: keys.iter().filter_map(|key| key.range.clone()).collect(),
            owed,
            needs_journal: create.guard == Guard::IfNotExists,
        }))
    }

    /// Builds owed indexes before any statement that could notice that they are missing. Only plain
    /// inserts cannot.
    pub(super) fn build_indexes_due_before(&mut self, draft: &Draft) {
        let mut due = Vec::new();
        if draft.dependencies.barrier.is_some() {
            due.extend(self.owed_tables.keys());
        } else if draft.rows.is_empty() {
            for &table in self.owed_tables.keys() {
                let is_in_database = self.script.objects.database_of(table) == draft.object;
                if is_in_database || draft.dependencies.uses_definition(table) {
                    due.push(table);
                }
            }
        }
        for table in due {
            self.build_owed_indexes(table);
        }
    }

    /// Builds a table's owed indexes once its last rows are in.
    pub(super) fn build_indexes_due_after(&mut self, id: SegmentId) {
        if let Some(table) = self.script.segments[id].kind.object()
            && self
                .owed_tables
                .get(&table)
                .is_some_and(|owed| owed.last_rows <= id)
        {
            self.build_owed_indexes(table);
        }
    }

    pub(super) fn note_deferred(&mut self, draft: &Draft, create: SegmentId) {
        if let Some(Definition {
            action:
                DefinitionAction::Create {
                    form: CreateForm::WithoutIndexes(deferred),
                    ..
                },
            ..
        }) = draft.definitions.last()
        {
            self.note_owed(draft.object, deferred.owed.clone(), create);
        }
    }

    /// A table that an earlier run created may still be owed its indexes.
    pub(super) fn take_over_owed(&mut self, examined: &Examined, table: ObjectId) {
        if let Some(owed) = self.options.earlier.owed.get(&examined.segment.start) {
            self.note_owed(table, owed.clone(), examined.id);
        }
    }

    fn note_owed(&mut self, table: ObjectId, owed: Arc<Owed>, create: SegmentId) {
        self.listing.findings.has_auto_random |= owed.rebase;
        let filling = self.indexes.filling(create);
        let mut without_full_text = None;
        if owed.has_full_text()
            && let Some((shape, _)) = self.script.segments[create].kind.shape_and_links()
        {
            let table = without_full_text.insert(shape.table.clone());
            table.keys.retain(|key| key.kind != KeyKind::FullText);
        }
        let owed_table = OwedTable {
            without_full_text,
            owed,
            create,
            last_rows: filling.map_or(create, |filling| filling.last),
            row_bytes: filling.map_or(0, |filling| filling.bytes),
        };
        self.owed_tables.insert(table, owed_table);
    }

    fn build_owed_indexes(&mut self, table: ObjectId) {
        let Some(owed_table) = self.owed_tables.remove(&table) else {
            return;
        };
        let catalog = &self.walk.catalog;
        let create = &self.script.segments[owed_table.create];
        let session = self.maker.session(create, Committer::Autocommit, catalog);
        let subject = self.listing.subject(table);
        let build = BuildIndexes {
            part: own_part(Vec::new(), Verb::BuildIndexes, create, subject, session),
            owed: owed_table.owed,
        };
        let dependencies = dependencies_of_index_build(table, create, catalog);
        self.packer
            .add_index_build(build, dependencies, owed_table.row_bytes);
    }

    pub(super) fn build_all_owed_indexes(&mut self) {
        while let Some(&table) = self.owed_tables.keys().next() {
            self.build_owed_indexes(table);
        }
    }
}
