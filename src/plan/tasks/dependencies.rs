//! What one segment must come after, and what it must not run beside.

use crate::plan::analyze::admission::Admission;
use crate::plan::analyze::catalog::Catalog;
use crate::plan::analyze::effects::Known;
use crate::plan::analyze::impact::Impact;
use crate::plan::analyze::proofs::CanReorderRows;
use crate::plan::analyze::storage::Engine;
use crate::plan::analyze::walk::Examined;
use crate::plan::graph::{Access, Lock, LockId, LockMode, Resource};
use crate::plan::reason::Reason;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, Create, Links, Other, OtherKind, Segment, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::mentions::Mentions;

/// Listing a table's foreign-key neighbours each time it is redefined could take quadratic time. With
/// this many of both, it is a barrier instead. So is work on a table with this many parents or triggers.
const MANY_NEIGHBOURS: usize = 64;
const MANY_REDEFINITIONS: u32 = 8;

#[derive(Debug, Default)]
pub struct Dependencies {
    pub accesses: Vec<(Resource, Access)>,
    pub locks: Vec<Lock>,
    /// Why it must run with nothing beside it.
    pub barrier: Option<Reason>,
    pub impact: Impact,
}

impl Dependencies {
    pub fn read(&mut self, resource: Resource) {
        self.accesses.push((resource, Access::Read));
    }

    /// Writes an object's definition and rows.
    pub fn write(&mut self, object: ObjectId) {
        self.accesses
            .push((Resource::Definition(object), Access::Write));
        self.accesses.push((Resource::Rows(object), Access::Write));
    }

    fn lock(&mut self, table: ObjectId, mode: LockMode) {
        let table = LockId::new(table.index());
        self.locks.push(Lock { table, mode });
    }

    /// The first reason is the one that is reported.
    pub fn make_barrier(&mut self, reason: Reason) {
        self.barrier.get_or_insert(reason);
    }

    pub fn uses_definition(&self, object: ObjectId) -> bool {
        let mut accesses = self.accesses.iter();
        accesses.any(|&(resource, _)| resource == Resource::Definition(object))
    }

    /// Whether it adds rows that may arrive in any order.
    pub fn appends_rows(&self) -> bool {
        let mut accesses = self.accesses.iter();
        accesses.any(|access| matches!(access, (Resource::Rows(_), Access::Append)))
    }

    pub fn add(&mut self, other: Dependencies) {
        self.accesses.extend(other.accesses);
        self.locks.extend(other.locks);
        self.barrier = self.barrier.or(other.barrier);
        self.impact = self.impact.max(other.impact);
    }
}

/// The dependencies of a segment, given the catalog as it stands before it.
pub fn dependencies_of(
    examined: &Examined,
    catalog: &Catalog,
    any_order: Option<CanReorderRows>,
) -> Dependencies {
    let mut finder = Finder::new(examined.segment, catalog);
    let known = examined.effects.seen();
    match &examined.segment.kind {
        SegmentKind::Rows(rows) => finder.change_rows(rows.table, known, any_order),
        SegmentKind::DeleteAll(table) => finder.change_rows(*table, known, None),
        SegmentKind::Other(other) => finder.other(other, known),
        SegmentKind::Create(create) => {
            let replaces = matches!(examined.admission, Admission::Replace(_));
            if catalog.exists(create.object) && (examined.makes_object || replaces) {
                finder.redefine(create.object);
            }
            finder.create(create, known);
        }
        SegmentKind::Drop(dropped) => {
            for &object in &dropped.objects {
                finder.redefine(object);
            }
        }
        SegmentKind::Alter(alter) => {
            finder.redefine(alter.table);
            finder.order_with_neighbours(&alter.links.parents);
            finder.add_links(alter.table, &alter.links);
            if alter.added.table.uses_sequence {
                finder.dependencies.make_barrier(Reason::Indirect);
            }
        }
        SegmentKind::Truncate(table) => {
            if known.reaches_further {
                finder.dependencies.make_barrier(Reason::Indirect);
            }
            finder.redefine(*table);
        }
        SegmentKind::Keys(object)
        | SegmentKind::AlterDatabase(object)
        | SegmentKind::SetValue(object) => finder.dependencies.write(*object),
        _ => {}
    }
    if let Some(object) = examined.segment.kind.object() {
        finder.place(object);
    }
    finder.dependencies
}

/// The dependencies of restow's own `ALTER TABLE` after a table's rows. Neighbours cannot tell that
/// it ran, so it is not ordered with them.
pub fn dependencies_of_index_build(
    table: ObjectId,
    create: &Segment,
    catalog: &Catalog,
) -> Dependencies {
    let mut finder = Finder::new(create, catalog);
    finder.dependencies.write(table);
    finder.dependencies.lock(table, LockMode::Exclusive);
    for &parent in &catalog.foreign_keys(table).parents {
        finder.dependencies.lock(parent, LockMode::Shared);
    }
    finder.place(table);
    finder.dependencies
}

struct Finder<'a> {
    segment: &'a Segment,
    catalog: &'a Catalog<'a>,
    checks_foreign_keys: bool,
    dependencies: Dependencies,
}

impl<'a> Finder<'a> {
    fn new(segment: &'a Segment, catalog: &'a Catalog<'a>) -> Self {
        let session = catalog.script.session(segment);
        Finder {
            segment,
            catalog,
            checks_foreign_keys: session.is_on("foreign_key_checks", catalog.server),
            dependencies: Dependencies::default(),
        }
    }

    fn database_of(&self, object: ObjectId) -> ObjectId {
        self.catalog.script.objects.database_of(object)
    }

    /// What follows from where an object lives.
    fn place(&mut self, object: ObjectId) {
        let name = &self.catalog.script.objects[object];
        self.dependencies
            .read(Resource::Definition(self.database_of(object)));
        // The task enters the session's database, unless it is about a database itself.
        if name.namespace != ObjectKind::Database
            && let Some(database) = self.catalog.script.database(self.segment)
        {
            self.dependencies.read(Resource::Definition(database));
        }
        if name.is_system() {
            self.dependencies.make_barrier(Reason::SystemTable);
        }
        self.check_links_are_known(object);
    }

    fn check_links_are_known(&mut self, object: ObjectId) {
        if self.catalog.history(object).has_unknown_links {
            self.dependencies.make_barrier(Reason::Renamed);
        }
    }

    /// Reads another object's definition.
    fn read_definition(&mut self, object: ObjectId) {
        self.dependencies.read(Resource::Definition(object));
        self.dependencies
            .read(Resource::Definition(self.database_of(object)));
        self.check_links_are_known(object);
    }

    fn write_definition(&mut self, object: ObjectId) {
        self.dependencies.write(object);
        if self.catalog.history(object).is_read_by_view {
            self.dependencies
                .accesses
                .push((Resource::ViewSources, Access::Append));
        }
    }

    /// Dropping or altering an object comes after, and before, all that could see the difference.
    fn redefine(&mut self, object: ObjectId) {
        let catalog = self.catalog;
        self.write_definition(object);
        if catalog.is_found(object) {
            self.dependencies
                .accesses
                .push((Resource::Rows(object), Access::Remove));
        }
        self.check_links_are_known(object);
        if catalog[object].attached.len() > MANY_NEIGHBOURS {
            return self.dependencies.make_barrier(Reason::Linked);
        }
        for &attached in &catalog[object].attached {
            self.dependencies.write(attached);
            self.check_links_are_known(attached);
        }
        match catalog.script.objects[object].namespace {
            ObjectKind::Table => {
                let neighbours = self.exclude_neighbours(object);
                self.order_with_neighbours(&neighbours);
            }
            ObjectKind::Database => {
                for member in catalog.members(object) {
                    let keys = catalog.foreign_keys(member);
                    let mut neighbours = keys.parents.iter().chain(&keys.children);
                    if neighbours.any(|&other| self.database_of(other) != object)
                        || catalog.history(member).has_unknown_links
                    {
                        self.dependencies.make_barrier(Reason::Linked);
                    }
                    if catalog.history(member).is_read_by_view {
                        self.dependencies
                            .accesses
                            .push((Resource::ViewSources, Access::Append));
                    }
                }
            }
            _ => {}
        }
        // Tables draw from a sequence without naming it anywhere that is followed.
        if catalog.kind(object) == Some(ObjectKind::Sequence) {
            self.dependencies.make_barrier(Reason::Linked);
        }
    }

    /// DDL on a table waits on the metadata locks of its foreign-key neighbours, even with checks
    /// off, and can deadlock with theirs. So it excludes them. Gives those neighbours.
    fn exclude_neighbours(&mut self, table: ObjectId) -> Vec<ObjectId> {
        let keys = self.catalog.foreign_keys(table);
        self.dependencies.lock(table, LockMode::Exclusive);
        if keys.parents.len() + keys.children.len() + keys.constraints.len() > MANY_NEIGHBOURS
            && self.catalog.history(table).redefinitions > MANY_REDEFINITIONS
        {
            self.dependencies.make_barrier(Reason::Linked);
            return Vec::new();
        }
        for &name in &keys.constraints {
            let constraint = Resource::Constraint(self.database_of(table), name);
            self.dependencies.accesses.push((constraint, Access::Write));
        }
        let mut neighbours: Vec<ObjectId> =
            keys.parents.iter().chain(&keys.children).copied().collect();
        neighbours.retain(|&other| other != table);
        for &other in &neighbours {
            self.dependencies.lock(other, LockMode::Exclusive);
        }
        neighbours
    }

    /// What the foreign keys and constraints that a statement adds to `table` exclude.
    fn add_links(&mut self, table: ObjectId, links: &Links) {
        for &parent in &links.parents {
            self.dependencies.lock(parent, LockMode::Exclusive);
        }
        for &name in &links.constraints {
            let constraint = Resource::Constraint(self.database_of(table), name);
            self.dependencies.accesses.push((constraint, Access::Write));
        }
    }

    /// For a change to a table that may hold rows.
    fn order_with_neighbours(&mut self, neighbours: &[ObjectId]) {
        for &other in neighbours {
            self.read_definition(other);
            if self.checks_foreign_keys {
                self.dependencies.read(Resource::Rows(other));
            }
        }
    }

    /// A new table is ordered with its neighbours only where the order can show: checks are on, or
    /// one side has had another definition.
    fn create_table(&mut self, table: ObjectId, new_parents: &[ObjectId]) {
        let was_redefined = |id| self.catalog.history(id).redefinitions > 0;
        let mut ordered = self.exclude_neighbours(table);
        ordered.extend(new_parents);
        if !self.checks_foreign_keys && !was_redefined(table) {
            ordered.retain(|&other| was_redefined(other));
        }
        for other in ordered {
            self.read_definition(other);
        }
    }

    fn create(&mut self, create: &Create, known: &Known) {
        let object = create.object;
        self.write_definition(object);
        match &create.body {
            Body::Table(shape, links) => {
                self.create_table(object, &links.parents);
                self.add_links(object, links);
                if shape.table.uses_sequence || shape.table.is_merge() {
                    self.dependencies.make_barrier(Reason::Indirect);
                }
            }
            Body::Like(source) => {
                self.create_table(object, &[]);
                self.read_definition(*source);
            }
            Body::Select(_) => {
                self.dependencies.make_barrier(Reason::ReadsTables);
                self.use_all(known);
            }
            Body::Code(mentions) if create.kind == ObjectKind::View => {
                if self.catalog.server.views_deadlock_with_ddl() {
                    self.dependencies.make_barrier(Reason::Linked);
                }
                self.view(object, mentions);
            }
            Body::Code(_) if create.kind == ObjectKind::Event => {
                self.dependencies.make_barrier(Reason::Event);
            }
            Body::Trigger(table, _) => {
                self.dependencies.write(*table);
                self.dependencies.lock(*table, LockMode::Exclusive);
                if self.catalog.server.ddl_aborts_transactions() {
                    self.exclude_neighbours(*table);
                }
                self.place(*table);
            }
            Body::Code(_) | Body::Plain => {}
        }
    }

    /// The server resolves a view's query when the view is created, down to the tables.
    fn view(&mut self, view: ObjectId, mentions: &Mentions) {
        let catalog = self.catalog;
        let database = catalog.default_database(self.segment, view);
        for source in catalog.script.objects.mentioned_by_view(mentions, database) {
            if source == view || !catalog.exists(source) {
                continue;
            }
            self.read_definition(source);
            if catalog.hides_its_sources(source) {
                self.dependencies.make_barrier(Reason::Linked);
            } else if catalog[source].code.is_some() {
                self.dependencies.read(Resource::ViewSources);
            }
        }
    }

    /// Plain inserts, or `DELETE FROM table`.
    fn change_rows(&mut self, table: ObjectId, known: &Known, any_order: Option<CanReorderRows>) {
        let catalog = self.catalog;
        let access = match any_order {
            Some(_) => Access::Append,
            None => Access::Write,
        };
        self.dependencies
            .accesses
            .push((Resource::Rows(table), access));
        self.dependencies.read(Resource::Definition(table));
        self.dependencies.lock(table, LockMode::Shared);
        let parents = &catalog.foreign_keys(table).parents;
        if parents.len() > MANY_NEIGHBOURS {
            return self.dependencies.make_barrier(Reason::Linked);
        }
        for &parent in parents {
            if parent != table {
                self.dependencies.lock(parent, LockMode::Shared);
                if self.checks_foreign_keys {
                    self.dependencies.read(Resource::Rows(parent));
                    self.read_definition(parent);
                }
            }
        }

        let storage = catalog[table].storage;
        let is_own_trigger = |other: &ObjectId| catalog[table].attached.contains(other);
        let is_plain_table = catalog.kind(table) == Some(ObjectKind::Table)
            && storage.engine != Engine::Unconfirmed
            && !storage.uses_sequence;
        if !is_plain_table {
            self.dependencies.make_barrier(Reason::Indirect);
        } else if known.writes.len() > 1
            || !known.reads.iter().all(is_own_trigger)
            || known.session.uses_sequence
            || known.session.reads_information_schema
        {
            self.dependencies.make_barrier(Reason::Trigger);
        } else if !known.cascades.is_empty() || known.reaches_further {
            self.dependencies.make_barrier(Reason::Cascade);
        }
        if self.dependencies.barrier.is_some() {
            self.use_all(known);
        }
    }

    fn other(&mut self, other: &Other, known: &Known) {
        self.dependencies.make_barrier(match other.kind {
            OtherKind::Rename(_) => Reason::Renamed,
            OtherKind::Redefine(_) => Reason::Linked,
            OtherKind::Accounts | OtherKind::Replication | OtherKind::Admin => Reason::Server,
            _ => Reason::ReadsTables,
        });
        self.use_all(known);
    }

    /// A barrier is ordered anyway. These accesses say what a failure carries over to.
    fn use_all(&mut self, known: &Known) {
        for &object in &known.reads {
            self.dependencies.read(Resource::Definition(object));
            self.dependencies.read(Resource::Rows(object));
        }
        for &object in &known.writes {
            self.dependencies.read(Resource::Definition(object));
            self.dependencies
                .accesses
                .push((Resource::Rows(object), Access::Write));
        }
    }
}
