//! What a segment used, as format 1 saw it. That is known exactly for the everyday statements on plain
//! tables. For the rest it is enough to know which objects they may have used.

use std::collections::HashSet;

use super::joins::{Access, Resource};
use crate::plan::analyze::admission::Admission;
use crate::plan::analyze::catalog::Catalog;
use crate::plan::analyze::proofs::{RowsInContext, changes_nothing};
use crate::plan::analyze::storage::Engine;
use crate::plan::analyze::transactions::CommitUnit;
use crate::plan::analyze::walk::Examined;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, Create, Rows, SegmentKind};
use crate::sql::names::ObjectKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Exact,
    /// It was sent, but may have had any number of joins before it.
    Rough,
    /// It may also have been left out, or have shared a task with any statement beside it.
    Unknown,
}

pub struct Footprint {
    pub precision: Precision,
    pub accesses: Vec<(Resource, Access)>,
    /// Objects whose definition it may have read besides.
    pub may_read: Vec<ObjectId>,
    /// It defines a table that has foreign keys from or to others.
    pub has_neighbours: bool,
}

/// `None` if format 1 sent nothing for the segment.
pub fn footprint_of(examined: &Examined, catalog: &Catalog, unit: CommitUnit) -> Option<Footprint> {
    let segment = examined.segment;
    let mut footprint = Footprint {
        precision: Precision::Exact,
        accesses: Vec::new(),
        may_read: Vec::new(),
        has_neighbours: false,
    };
    // --create-database made a task for the first use of a database.
    if let SegmentKind::Use(database) = segment.kind
        && !catalog.exists(database)
    {
        footprint.precision = Precision::Unknown;
        return Some(footprint);
    }
    let object = segment.kind.object()?;
    if examined.admission == Admission::Skip {
        return None;
    }

    let is_idle = changes_nothing(segment, catalog).is_some();
    // Format 1 left out fewer of the statements that change nothing.
    let was_left_out_if_idle = match &segment.kind {
        SegmentKind::Drop(dropped) => {
            !dropped.is_partial && dropped.objects.iter().all(|&id| is_plain(id, catalog))
        }
        kind => matches!(kind, SegmentKind::Keys(_)),
    };
    if matches!(unit, CommitUnit::Serial(_) | CommitUnit::Transaction { .. }) {
        footprint.precision = Precision::Unknown;
    } else if is_idle && was_left_out_if_idle {
        return None;
    } else if is_idle {
        footprint.precision = Precision::Unknown;
    }

    let mut builder = FootprintBuilder {
        examined,
        catalog,
        unit,
        checks_keys: catalog
            .script
            .session(segment)
            .is_on("foreign_key_checks", catalog.server),
        footprint,
    };
    builder.add_segment(object);
    Some(builder.footprint)
}

/// Whether format 1 worked on it beside other objects, and had no more to keep track of than the object.
fn is_plain(id: ObjectId, catalog: &Catalog) -> bool {
    let objects = &catalog.script.objects;
    let database = objects.database_of(id);
    database != id
        && catalog.exists(database)
        && !objects[id].is_system()
        && !catalog.history(id).has_unknown_links
        && !catalog.may_keep_rows_elsewhere(id)
        && catalog[id].attached.is_empty()
        && catalog.kind(id) != Some(ObjectKind::Sequence)
}

struct FootprintBuilder<'a> {
    examined: &'a Examined<'a>,
    catalog: &'a Catalog<'a>,
    unit: CommitUnit,
    checks_keys: bool,
    footprint: Footprint,
}

impl FootprintBuilder<'_> {
    fn add_segment(&mut self, object: ObjectId) {
        match &self.examined.segment.kind {
            SegmentKind::Rows(rows) => {
                let access = self.access_to_rows(rows);
                self.change_rows(object, access);
            }
            SegmentKind::DeleteAll(_) => self.change_rows(object, Access::Write),
            SegmentKind::Keys(_) => self.write(object),
            SegmentKind::Truncate(_) => self.redefine(object, &[]),
            SegmentKind::Alter(alter) => {
                self.redefine(object, &alter.links.parents);
                if alter.added.table.uses_sequence {
                    self.mark_as_rough();
                }
            }
            SegmentKind::Drop(dropped) => {
                for &id in &dropped.objects {
                    self.redefine(id, &[]);
                }
            }
            SegmentKind::Create(create) => self.create(create),
            SegmentKind::Other(other) => {
                let database = self.catalog.default_database(self.examined.segment, object);
                let objects = &self.catalog.script.objects;
                self.may_reach(objects.mentioned(&other.mentions, database));
                self.mark_as_rough();
            }
            _ => self.mark_as_rough(),
        }
        if self.footprint.precision != Precision::Exact {
            let known = self.examined.effects.seen();
            self.may_reach(known.reads.iter().chain(&known.writes).copied());
        }
    }

    fn mark_as_rough(&mut self) {
        self.footprint.precision = self.footprint.precision.max(Precision::Rough);
    }

    fn add(&mut self, resource: Resource, access: Access) {
        self.footprint.accesses.push((resource, access));
    }

    fn write(&mut self, object: ObjectId) {
        if !is_plain(object, self.catalog) {
            self.mark_as_rough();
        }
        self.add(Resource::Definition(object), Access::Write);
        self.add(Resource::Rows(object), Access::Write);
    }

    fn access_to_rows(&mut self, rows: &Rows) -> Access {
        let in_context = RowsInContext::new(rows, self.examined, self.catalog);
        if rows.file.is_some() {
            self.mark_as_rough();
        }
        if self.catalog[rows.table].storage.engine == Engine::NonTransactional {
            if rows.expected().is_none() {
                self.mark_as_rough();
            }
            return Access::Write;
        }
        match (in_context.generates_no_ids(), self.unit) {
            (None, _) => Access::Write,
            (Some(no_ids), CommitUnit::Movable(movable)) => {
                match in_context.can_reorder(movable, no_ids) {
                    Some(_) => Access::Append,
                    None => Access::Write,
                }
            }
            (Some(_), _) => {
                self.mark_as_rough();
                Access::Append
            }
        }
    }

    fn change_rows(&mut self, table: ObjectId, access: Access) {
        let catalog = self.catalog;
        let known = self.examined.effects.seen();
        if !is_plain(table, catalog)
            || catalog.kind(table) != Some(ObjectKind::Table)
            || known.runs_code
            || known.session.uses_sequence
            || !known.cascades.is_empty()
        {
            self.mark_as_rough();
        }
        self.add(Resource::Definition(table), Access::Read);
        self.add(Resource::Rows(table), access);
        for &parent in &catalog.foreign_keys(table).parents {
            if self.checks_keys && parent != table {
                if catalog.history(parent).has_unknown_links {
                    self.mark_as_rough();
                }
                self.add(Resource::Definition(parent), Access::Read);
                self.add(Resource::Rows(parent), Access::Read);
            }
        }
    }

    fn redefine(&mut self, object: ObjectId, new_parents: &[ObjectId]) {
        self.write(object);
        for neighbour in self.neighbours(object, new_parents) {
            self.add(Resource::Definition(neighbour), Access::Read);
            if self.checks_keys {
                self.add(Resource::Rows(neighbour), Access::Read);
            }
        }
    }

    fn create(&mut self, create: &Create) {
        let object = create.object;
        if self.catalog.exists(object) {
            self.redefine(object, &[]);
            self.mark_as_rough();
        }
        self.write(object);
        let database = self.catalog.default_database(self.examined.segment, object);
        let objects = &self.catalog.script.objects;
        match &create.body {
            Body::Table(shape, links) => {
                if shape.table.uses_sequence || shape.table.is_sequence || shape.table.is_merge() {
                    self.mark_as_rough();
                }
                for neighbour in self.neighbours(object, &links.parents) {
                    if self.checks_keys {
                        self.add(Resource::Definition(neighbour), Access::Read);
                    } else {
                        self.footprint.may_read.push(neighbour);
                    }
                }
            }
            Body::Like(source) => {
                let neighbours = self.neighbours(object, &[*source]);
                self.footprint.may_read.extend(neighbours);
                self.mark_as_rough();
            }
            Body::Code(mentions) if create.kind == ObjectKind::View => {
                self.may_reach(objects.mentioned(mentions, database));
            }
            Body::Select(mentions) => {
                self.may_reach(objects.mentioned(mentions, database));
                self.mark_as_rough();
            }
            Body::Trigger(table, _) => self.write(*table),
            Body::Code(_) if create.kind == ObjectKind::Event => self.mark_as_rough(),
            Body::Code(_) | Body::Plain => {}
        }
    }

    fn neighbours(&mut self, table: ObjectId, new_parents: &[ObjectId]) -> Vec<ObjectId> {
        let keys = self.catalog.foreign_keys(table);
        let mut neighbours = [&keys.parents[..], new_parents].concat();
        neighbours.extend(&keys.children);
        neighbours.retain(|&neighbour| neighbour != table);
        self.footprint.has_neighbours |= !neighbours.is_empty();
        neighbours
    }

    /// Notes these objects, and all that their code and triggers name.
    fn may_reach(&mut self, objects: impl IntoIterator<Item = ObjectId>) {
        let mut to_visit = Vec::from_iter(objects);
        let mut visited = HashSet::new();
        while let Some(id) = to_visit.pop() {
            if !visited.insert(id) {
                continue;
            }
            self.footprint.may_read.push(id);
            to_visit.extend(&self.catalog[id].attached);
            if let Some(code) = &self.catalog[id].code {
                let objects = &self.catalog.script.objects;
                to_visit.extend(objects.mentioned(&code.mentions, code.database));
            } else if let Some(kind) = self.catalog.kind(id) {
                // Whatever reached code that had not been read ran while nothing else did.
                if kind == ObjectKind::View || kind.is_program() {
                    self.mark_as_rough();
                }
            }
        }
    }
}
