//! Walks the segments in file order, and hands each one's work to the packer.
//!
//! The walk covers every segment, done or not, so the catalog is the same as in the run that began the
//! restore. Only the work differs.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use index_vec::IndexVec;

use super::dependencies::{Dependencies, dependencies_of, dependencies_of_index_build};
use super::draft::{Draft, PackingRules};
use super::indexes::{IndexPlanner, owed_indexes};
use super::listing::Listing;
use super::packing::{DueCount, Packer};
use super::parts::{Committer, PartMaker, drop_to_replace, own_part};
use super::recovery::{in_context, recovery_of};
use super::row_method::row_liberties;
use super::serial::SerialDraft;
use crate::options::Options;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::admission::Admission;
use crate::plan::analyze::catalog::Presence;
use crate::plan::analyze::expectations::{Count, Expectations, starts_empty};
use crate::plan::analyze::impact::Impact;
use crate::plan::analyze::proofs::{can_defer_indexes, changes_nothing};
use crate::plan::analyze::transactions::{CommitUnit, SerialRange};
use crate::plan::analyze::walk::{Examined, Walk};
use crate::plan::contents::{EarlierWork, Obstacle, Plan};
use crate::plan::journal_home::JournalHome;
use crate::plan::reason::Reason;
use crate::plan::task::{
    BuildIndexes, Deferred, Definition, DefinitionAction, ExpectedCount, Owed, Recovery, RowMethod,
    Rows, Subject, Verb,
};
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, Create, Segment, SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::Guard;

/// What shapes a plan beside the analysis.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub create_database: bool,
    pub keep_going: bool,
    /// Where to create a journal. `None` if there is one already, or none is kept.
    pub new_journal: Option<JournalHome>,
    pub earlier: &'a EarlierWork,
}

impl<'a> Settings<'a> {
    /// For a plan that creates no journal.
    pub fn new(options: &Options, earlier: &'a EarlierWork) -> Settings<'a> {
        Settings {
            create_database: options.selection.create_database,
            keep_going: options.keep_going,
            new_journal: None,
            earlier,
        }
    }
}

/// A table that was created without all its indexes.
struct Unfinished {
    owed: Arc<Owed>,
    create: SegmentId,
    last_rows: SegmentId,
    row_bytes: u64,
}

struct Planner<'a> {
    analysis: &'a Analysis<'a>,
    script: &'a Script,
    settings: Settings<'a>,
    walk: Walk<'a>,
    expectations: Expectations,
    listing: Listing<'a>,
    maker: PartMaker<'a>,
    packer: Packer,
    indexes: IndexPlanner,
    unfinished: BTreeMap<ObjectId, Unfinished>,
    /// The serial range, or the script's transaction, that is being gathered.
    serial: Option<SerialDraft>,
    transaction: Option<(Draft, SegmentId)>,
    /// Tables whose last change is in the work that is being gathered, or has just been added.
    changed_for_last_time: Vec<ObjectId>,
    /// Whether this run changes an object, which an earlier run may have finished.
    has_work: IndexVec<ObjectId, bool>,
    /// An event may be changing the tables of these databases already.
    databases_with_events: HashSet<ObjectId>,
}

pub fn plan(analysis: &Analysis, settings: Settings) -> Plan {
    let script = analysis.script;
    let mut planner = Planner {
        analysis,
        script,
        settings,
        walk: analysis.walk(),
        expectations: Expectations::new(&script.objects),
        listing: Listing::new(analysis),
        maker: PartMaker::new(script, analysis.server),
        packer: Packer::new(PackingRules {
            chunk_bytes: analysis.server.chunk_bytes(),
            keeps_objects_apart: settings.keep_going,
        }),
        indexes: IndexPlanner::new(script),
        unfinished: BTreeMap::new(),
        serial: None,
        transaction: None,
        changed_for_last_time: Vec::new(),
        has_work: script.objects.map_to(false),
        databases_with_events: HashSet::new(),
    };
    for id in script.segments.indices() {
        if !planner.is_gathering() {
            planner.prepare_for(id);
        }
        planner.add_segment(id);
        planner.end_units_at(id);
    }
    planner.finish()
}

impl Planner<'_> {
    fn is_gathering(&self) -> bool {
        self.serial.is_some() || self.transaction.is_some()
    }

    fn is_done(&self, id: SegmentId) -> bool {
        let start = self.script.segments[id].start;
        self.settings.earlier.done.contains(start)
    }

    /// Adds restow's own work that must come before a segment, or before the range that it starts.
    fn prepare_for(&mut self, id: SegmentId) {
        let range = self.analysis.serial_range(id).copied();
        match range {
            Some(range) => self.provide_databases_for_range(range),
            None => self.provide_database_for(id),
        }
        if let Some(home) = self.settings.new_journal
            && home.ready_at <= id
            && self.walk.catalog.exists(home.database)
        {
            self.settings.new_journal = None;
            self.packer.add_journal();
        }
        if let Some(range) = range {
            self.finish_all_tables();
            self.serial = Some(SerialDraft::new(range, &mut self.maker, &self.walk.catalog));
        }
    }

    /// The database that a segment works in, if it does not exist.
    fn missing_database(&self, segment: &Segment) -> Option<ObjectId> {
        let objects = &self.script.objects;
        let database = match segment.kind {
            SegmentKind::Use(database) => database,
            _ => {
                let object = segment.kind.object()?;
                if matches!(
                    objects[object].namespace,
                    ObjectKind::Database | ObjectKind::Statement
                ) {
                    return None;
                }
                objects.database_of(object)
            }
        };
        if self.walk.catalog.exists(database) {
            None
        } else {
            Some(database)
        }
    }

    fn provide_database_for(&mut self, id: SegmentId) {
        let segment = &self.script.segments[id];
        let Some(database) = self.missing_database(segment) else {
            return;
        };
        // A DROP … IF EXISTS may name a database that is not there, but it must name one.
        let does_without = matches!(&segment.kind, SegmentKind::Drop(dropped) if dropped.if_exists)
            && !self.script.objects[database].name.is_empty();
        if !self.provide_database(database, id) && !does_without {
            self.listing.add_obstacle(id, Obstacle::Missing(database));
        }
    }

    /// Nothing of restow's can run inside a range, so its databases are made before it.
    fn provide_databases_for_range(&mut self, range: SerialRange) {
        let mut created_in_range = HashSet::new();
        for id in range.segments.ids() {
            let segment = &self.script.segments[id];
            if let SegmentKind::Create(create) = &segment.kind {
                created_in_range.insert(create.object);
            }
            if let Some(database) = self.missing_database(segment)
                && !created_in_range.contains(&database)
            {
                self.provide_database(database, id);
            }
        }
    }

    /// Makes a missing database exist, if the options allow that. Says whether it does now.
    fn provide_database(&mut self, database: ObjectId, id: SegmentId) -> bool {
        let name = &self.script.objects[database];
        if !self.settings.create_database || name.name.is_empty() {
            if !self.walk.catalog.is_surveyed {
                self.walk
                    .catalog
                    .put(database, Presence::Found(ObjectKind::Database));
            }
            return !self.walk.catalog.is_surveyed;
        }
        let segment = &self.script.segments[id];
        let subject = self.listing.list(database, ObjectKind::Database, segment);
        // It has no mark of its own, and the task that marked its segment need not have waited for it. So
        // it is sent again, unless the script goes on to drop or change the database.
        if !self.is_done(id) || self.analysis.last_change[database].is_none() {
            let mut dependencies = Dependencies::default();
            dependencies.write(database);
            let mut session =
                self.maker
                    .session(segment, Committer::Autocommit, &self.walk.catalog);
            Arc::make_mut(&mut session).database = None;
            let mut draft = Draft::new(database, Recovery::Repeat, dependencies);
            draft.statements.push(own_part(
                vec![format!("CREATE DATABASE IF NOT EXISTS {}", name.quoted())],
                Verb::Create(ObjectKind::Database),
                segment,
                Some(subject),
                session,
            ));
            self.packer.add_alone(draft);
        }
        self.walk
            .catalog
            .put(database, Presence::Made(ObjectKind::Database));
        true
    }

    fn add_segment(&mut self, id: SegmentId) {
        let examined = self.walk.examine(id);
        if let Some(object) = examined.segment.kind.object() {
            let subject = self.listing.add(&examined, object, &self.walk.catalog);
            self.add_work(&examined, object, subject);
            self.note_last_changes(&examined);
        } else {
            self.add_session_change(&examined);
        }
        if self.is_done(id) && !self.is_gathering() {
            self.packer.skip_to(self.script.range(id).end);
        }
        let fate = self.analysis.fate(id);
        self.expectations.apply(&examined, &self.walk.catalog, fate);
        self.walk.apply(&examined);
    }

    /// Whether an earlier run has done anything after this segment. It may have planned otherwise,
    /// and passed over a statement that would now meet objects which it was never meant to see.
    fn was_passed_over(&self, segment: &Segment) -> bool {
        let done = self.settings.earlier.done.ranges();
        done.last().is_some_and(|last| last.end > segment.start)
    }

    /// Such a segment is sent only in a serial range.
    fn add_session_change(&mut self, examined: &Examined) {
        let is_old_lock = matches!(examined.segment.kind, SegmentKind::LockTables(_))
            && self.was_passed_over(examined.segment);
        if let Some(serial) = &mut self.serial
            && !is_old_lock
        {
            serial.add_session_change(examined, &self.maker, &self.walk.catalog);
        }
    }

    fn add_work(&mut self, examined: &Examined, object: ObjectId, subject: Subject) {
        let id = examined.id;
        let segment = examined.segment;
        let is_skipped = examined.admission == Admission::Skip;
        if is_skipped || self.is_done(id) {
            self.listing.findings.unsent.insert(id);
            if !is_skipped {
                self.listing.add_done_earlier(&subject, segment);
                self.take_over_debt(examined, object);
            }
            if let Some(serial) = &mut self.serial {
                serial.leave_out(segment);
            }
            return;
        }

        let catalog = &self.walk.catalog;
        let can_be_left_out =
            self.analysis.is_catalog_certain(id) && changes_nothing(segment, catalog).is_some();
        let was_left_out = can_be_left_out && self.was_passed_over(segment);
        if let Some(serial) = &mut self.serial {
            if was_left_out {
                return serial.leave_out(segment);
            }
            serial.add_work(examined, subject, &self.maker, catalog);
            // After unknown effects nothing follows, and all before must have succeeded anyway.
            if self.analysis.is_catalog_certain(id) {
                serial
                    .dependencies
                    .add(dependencies_of(examined, catalog, None));
            }
            let impact = self.analysis.impact(examined, catalog);
            serial.dependencies.impact = serial.dependencies.impact.max(impact);
            return;
        }
        if can_be_left_out {
            return;
        }

        let unit = self.analysis.commit_unit(id);
        let draft = self.draft(examined, object, subject, unit);
        match (&mut self.transaction, unit) {
            (Some((transaction, _)), _) => transaction.take(draft),
            (None, CommitUnit::Transaction { last, .. }) => {
                self.finish_all_tables();
                self.transaction = Some((draft, last));
            }
            (None, _) => self.add_draft(draft, examined),
        }
    }

    /// One segment's work, outside serial ranges.
    fn draft(
        &mut self,
        examined: &Examined,
        object: ObjectId,
        subject: Subject,
        unit: CommitUnit,
    ) -> Draft {
        let catalog = &self.walk.catalog;
        let segment = examined.segment;
        let recovery = recovery_of(examined, unit, catalog);
        let mut method = RowMethod::AsWritten;
        let mut any_order = None;
        if let SegmentKind::Rows(rows) = &segment.kind {
            let liberties = row_liberties(&in_context(rows, examined, catalog), unit);
            method = liberties.method;
            any_order = liberties.any_order;
        }
        let mut dependencies = dependencies_of(examined, catalog, any_order);
        dependencies.impact = self.analysis.impact(examined, catalog);
        if dependencies.impact == Impact::Destroys {
            dependencies.make_barrier(Reason::Destroys);
        }

        let is_definition = match &segment.kind {
            SegmentKind::Create(create) => !matches!(create.body, Body::Select(_)),
            kind => matches!(kind, SegmentKind::Drop(_)),
        };
        // A definition takes the session of the rows that follow it, to save switching between two.
        let committer = if is_definition || matches!(recovery, Recovery::RollBack { .. }) {
            Committer::Restow
        } else {
            Committer::Autocommit
        };
        let session = self.maker.session(segment, committer, catalog);
        let part = self
            .maker
            .as_written(segment, Some(subject.clone()), session.clone());
        let mut draft = Draft::new(object, recovery, dependencies);
        draft.end = Some(self.script.range(examined.id).end);
        draft.bytes = segment.size();
        let mut replacing = None;
        if let Admission::Replace(kind) = examined.admission {
            let statements = drop_to_replace(kind, &subject.name);
            replacing = Some(own_part(
                statements,
                Verb::Drop(kind),
                segment,
                Some(subject),
                session,
            ));
        }

        let loads_rows = matches!(segment.kind, SegmentKind::Rows(_))
            && !matches!(
                unit,
                CommitUnit::Transaction { .. } | CommitUnit::Alone(Some(_))
            );
        if is_definition {
            if let Some(part) = replacing {
                let action = DefinitionAction::Repeat;
                draft.definitions.push(Definition { part, action });
            }
            let action = self.definition_action(examined);
            draft.definitions.push(Definition { part, action });
        } else if loads_rows {
            draft.rows.push(Rows { part, method });
        } else {
            if matches!(segment.kind, SegmentKind::Alter(_)) {
                draft.rebuilt_bytes = self.packer.loaded_bytes(object);
            }
            // The old table is gone by the time that the query runs, so both can simply run again.
            if replacing.is_some() && !examined.effects.seen().runs_code {
                draft.recovery = Recovery::Repeat;
            }
            draft.statements.extend(replacing);
            draft.statements.push(part);
        }
        draft
    }

    fn definition_action(&mut self, examined: &Examined) -> DefinitionAction {
        match &examined.segment.kind {
            SegmentKind::Drop(dropped)
                if dropped
                    .objects
                    .iter()
                    .any(|&id| self.walk.catalog.exists(id)) =>
            {
                DefinitionAction::Drop
            }
            SegmentKind::Create(create)
                if examined.makes_object && create.guard != Guard::OrReplace =>
            {
                DefinitionAction::Create {
                    kind: create.kind,
                    starts_empty: starts_empty(create, &self.walk.catalog),
                    deferred: self.deferred_work(create, examined),
                }
            }
            _ => DefinitionAction::Repeat,
        }
    }

    /// What a new table leaves for after its rows.
    fn deferred_work(&self, create: &Create, examined: &Examined) -> Option<Box<Deferred>> {
        let Body::Table(shape, _) = &create.body else {
            return None;
        };
        self.indexes.filling(examined.id)?;
        let segment = examined.segment;
        let keys = match can_defer_indexes(create, &shape.table, segment, &self.walk.catalog) {
            Some(proof) => self.indexes.deferrable(create.object, &shape.table, proof),
            None => Vec::new(),
        };
        if keys.is_empty() && !shape.table.auto_random {
            return None;
        }
        let server = self.analysis.server;
        let owed = owed_indexes(create.object, shape, &keys, segment, self.script, server);
        assert_eq!(
            owed.indexes.len(),
            keys.len(),
            "every index that is cut out must be owed"
        );
        Some(Box::new(Deferred {
            clauses: keys.iter().filter_map(|key| key.range.clone()).collect(),
            owed,
            needs_journal: create.guard == Guard::IfNotExists,
        }))
    }

    /// Only plain rows may come between a table and its indexes. Any other statement could tell.
    fn add_draft(&mut self, draft: Draft, examined: &Examined) {
        let mut due = Vec::new();
        if draft.dependencies.barrier.is_some() {
            due.extend(self.unfinished.keys());
        } else if draft.rows.is_empty() {
            for &table in self.unfinished.keys() {
                let is_in_database = self.script.objects.database_of(table) == draft.object;
                if is_in_database || draft.dependencies.uses_definition(table) {
                    due.push(table);
                }
            }
        }
        for table in due {
            self.finish_table(table);
        }

        if let Some(Definition {
            action:
                DefinitionAction::Create {
                    deferred: Some(deferred),
                    ..
                },
            ..
        }) = draft.definitions.last()
        {
            self.note_debt(draft.object, deferred.owed.clone(), examined.id);
        }
        self.packer.add(draft);
    }

    /// A table that an earlier run created may still be owed its indexes.
    fn take_over_debt(&mut self, examined: &Examined, table: ObjectId) {
        if let Some(owed) = self.settings.earlier.owed.get(&examined.segment.start) {
            self.note_debt(table, owed.clone(), examined.id);
        }
    }

    fn note_debt(&mut self, table: ObjectId, owed: Arc<Owed>, create: SegmentId) {
        self.listing.findings.has_auto_random |= owed.rebase;
        let filling = self.indexes.filling(create);
        let unfinished = Unfinished {
            owed,
            create,
            last_rows: filling.map_or(create, |filling| filling.last),
            row_bytes: filling.map_or(0, |filling| filling.bytes),
        };
        self.unfinished.insert(table, unfinished);
    }

    fn finish_table(&mut self, table: ObjectId) {
        let Some(unfinished) = self.unfinished.remove(&table) else {
            return;
        };
        let catalog = &self.walk.catalog;
        let create = &self.script.segments[unfinished.create];
        let session = self.maker.session(create, Committer::Autocommit, catalog);
        let subject = self.listing.subject(table);
        let build = BuildIndexes {
            part: own_part(Vec::new(), Verb::BuildIndexes, create, subject, session),
            owed: unfinished.owed,
        };
        let dependencies = dependencies_of_index_build(table, create, catalog);
        self.packer
            .add_index_build(build, dependencies, unfinished.row_bytes);
    }

    fn finish_all_tables(&mut self) {
        while let Some(&table) = self.unfinished.keys().next() {
            self.finish_table(table);
        }
    }

    /// A resumed run has counted the finished tables already, when it checked the journal.
    fn note_last_changes(&mut self, examined: &Examined) {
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
        let is_done = self.is_done(examined.id);
        for &object in &examined.effects.seen().writes {
            self.has_work[object] |= !is_done || self.unfinished.contains_key(&object);
            if self.has_work[object] && self.analysis.last_change[object] == Some(examined.id) {
                self.changed_for_last_time.push(object);
            }
        }
    }

    /// Ends the range or the transaction that ends with this segment, and adds what was waiting for that.
    fn end_units_at(&mut self, id: SegmentId) {
        if let Some(serial) = self
            .serial
            .take_if(|serial| serial.range.segments.last == id)
        {
            let end = self.script.range(id).end;
            let range = serial.range;
            let first = &self.script.segments[range.segments.first];
            if self.was_passed_over(first) && !serial.has_work() {
                self.packer.skip_to(end);
            } else {
                // No two marks may start at one place, so this one starts after what is done.
                if let Some(done) = self.settings.earlier.done.around(first.start) {
                    self.packer.skip_to(done.end.min(end));
                }
                let (task, dependencies) = serial.finish(self.analysis, &self.maker);
                let cause = self.script.segments[range.cause].at;
                self.packer
                    .add_serial_range(task, end, dependencies, range.reason, cause);
            }
        }
        if let Some((draft, _)) = self.transaction.take_if(|(_, last)| *last == id) {
            self.packer.add_alone(draft);
        }
        if self.is_gathering() {
            return;
        }
        if let Some(table) = self.script.segments[id].kind.object()
            && self
                .unfinished
                .get(&table)
                .is_some_and(|table| table.last_rows <= id)
        {
            self.finish_table(table);
        }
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

    fn finish(mut self) -> Plan {
        self.finish_all_tables();
        // The client needs its default database, even for a script that never uses it.
        if let Some(database) = self.script.default_database
            && !self.script.segments.is_empty()
            && !self.walk.catalog.exists(database)
            && self.walk.catalog.history(database).redefinitions == 0
        {
            let last = self.script.segments.last_idx();
            if !self.provide_database(database, last) {
                self.listing.add_obstacle(last, Obstacle::Missing(database));
            }
        }
        let (objects, findings) = self.listing.finish(&self.walk.catalog, &self.expectations);
        drop(self.walk);
        drop(self.expectations);
        let packed = self.packer.finish();
        Plan {
            tasks: packed.tasks,
            nodes: packed.nodes,
            objects,
            serial: packed.serial,
            findings,
        }
    }
}
