//! Databases that the script uses and does not create. They are an obstacle, or `--create-database`
//! makes them.

use std::collections::HashSet;
use std::sync::Arc;

use super::Planner;
use crate::plan::analyze::catalog::Presence;
use crate::plan::analyze::serial_range::SerialRange;
use crate::plan::contents::Obstacle;
use crate::plan::task::{Recovery, Verb};
use crate::plan::tasks::dependencies::Dependencies;
use crate::plan::tasks::draft::Draft;
use crate::plan::tasks::parts::{Committer, own_part};
use crate::script::objects::ObjectId;
use crate::script::segment::{Segment, SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;

impl Planner<'_> {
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

    pub(super) fn provide_database_for(&mut self, id: SegmentId) {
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
    pub(super) fn provide_databases_for_range(&mut self, range: SerialRange) {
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
        if !self.options.create_database || name.name.is_empty() {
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

    /// The client needs its default database, even for a script that never uses it.
    pub(super) fn provide_default_database(&mut self) {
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
    }
}
