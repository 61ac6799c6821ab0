//! Decides which tables are counted before exit 0, and when: each after its last change.

use std::collections::HashSet;

use super::Planner;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::catalog::Presence;
use crate::plan::analyze::expectations::Count;
use crate::plan::analyze::proofs::changes_nothing;
use crate::plan::analyze::walk::Examined;
use crate::plan::task::ExpectedCount;
use crate::plan::tasks::packing::DueCount;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;

/// The databases in which an event of the target's may change rows during the restore.
pub(super) fn databases_with_running_events(analysis: &Analysis) -> HashSet<ObjectId> {
    let mut databases = HashSet::new();
    if let Some(survey) = analysis.survey
        && analysis.server.text("event_scheduler") == "ON"
    {
        for found in &survey.objects {
            if found.kind == ObjectKind::Event && found.detail != "DISABLED" {
                databases.extend(analysis.script.objects.find_database(&found.database));
            }
        }
    }
    databases
}

impl Planner<'_> {
    /// Notes the tables whose count falls due with this segment. A resumed run has counted those that
    /// were finished already, when it checked the journal.
    pub(super) fn note_last_changes(&mut self, examined: &Examined) {
        let objects = &self.script.objects;
        if let SegmentKind::Create(create) = &examined.segment.kind
            && let Body::Code(mentions) = &create.body
            && create.kind == ObjectKind::Event
        {
            let database = objects.database_of(create.object);
            self.databases_with_events.insert(database);
            for object in objects.mentioned(mentions, database) {
                self.databases_with_events
                    .insert(objects.database_of(object));
            }
        }
        // A statement that is left out has no mark, and its table may have been renamed since.
        let is_done = self.is_done(examined.id)
            || changes_nothing(examined.segment, &self.walk.catalog).is_some();
        for &object in &examined.effects.seen().writes {
            self.has_work[object] |= !is_done || self.owed_tables.contains_key(&object);
            if self.has_work[object] && self.analysis.last_change[object] == Some(examined.id) {
                self.changed_for_last_time.push(object);
            }
        }
    }

    pub(super) fn add_counts_due_after(&mut self, id: SegmentId) {
        for table in std::mem::take(&mut self.changed_for_last_time) {
            self.add_count(table, id);
        }
    }

    /// Counts a table that this run made, if its count follows from the dump.
    fn add_count(&mut self, table: ObjectId, after: SegmentId) {
        let objects = &self.script.objects;
        let database = objects.database_of(table);
        if self.walk.catalog[table].presence == Presence::Made(ObjectKind::Table)
            && self.analysis.is_catalog_certain(after + 1)
            && !objects[table].is_system()
            && !self.databases_with_events.contains(&database)
            && let Count::Exact(rows) = self.expectations.rows(table)
            && let Some(subject) = self.listing.subject(table)
        {
            self.packer.add_count(DueCount {
                expected: ExpectedCount {
                    table: subject,
                    rows,
                },
                table,
                database,
            });
        }
    }
}
