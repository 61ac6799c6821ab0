//! What one step needs in order to run: what it comes after, what it excludes, and how it is recovered.

use super::catalog::{Admission, Catalog, Engine, Presence, Reach};
use super::graph::{Access, Lock, Resource};
use super::lower::Scan;
use super::objects::ObjectId;
use super::session::Session;
use super::step::{Body, Create, Opaque, Reason, Rows, Step, StepKind};
use super::task::{Liberties, Recovery};
use crate::sql::names::{NameHash, ObjectKind};
use crate::sql::parse::rows::OnDuplicate;
use crate::sql::parse::table::{Column, KeyKind};
use crate::sql::parse::{Class, Guard};
use crate::target::Profile;

/// Which neighbours in the file a step can share a task with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Drops or creates its object.
    Lead,
    Rows,
    /// Changes rows in some other way.
    Changes,
    Alone,
}

#[derive(Debug)]
pub struct Work {
    pub role: Role,
    pub accesses: Vec<(Resource, Access)>,
    pub locks: Vec<Lock>,
    /// Why it is a barrier.
    pub serial: Option<Reason>,
    pub recovery: Recovery,
    pub liberties: Liberties,
}

impl Work {
    pub fn new(role: Role, recovery: Recovery) -> Work {
        Work {
            role,
            accesses: Vec::new(),
            locks: Vec::new(),
            serial: None,
            recovery,
            liberties: Liberties::default(),
        }
    }

    fn read(&mut self, resource: Resource) {
        self.accesses.push((resource, Access::Read));
    }

    pub fn write(&mut self, object: ObjectId) {
        self.accesses.extend([
            (Resource::Definition(object), Access::Write),
            (Resource::Rows(object), Access::Write),
        ]);
    }

    fn lock(&mut self, table: ObjectId, shared: bool) {
        self.locks.push(Lock {
            table: table.index() as u32,
            shared,
        });
    }

    fn barrier(&mut self, reason: Reason) {
        self.serial.get_or_insert(reason);
    }
}

/// Judges one step against the catalog as it stands before that step.
pub struct Judge<'a> {
    pub scan: &'a Scan,
    pub catalog: &'a Catalog<'a>,
    pub profile: &'a Profile,
    pub session: &'a Session,
}

impl Judge<'_> {
    pub fn work(&self, step: &Step, admission: Admission, reach: Option<&Reach>) -> Work {
        let mut work = match (&step.kind, reach) {
            (StepKind::Rows(rows), Some(reach)) => self.rows(rows, reach),
            (&StepKind::Clear(table), Some(reach)) => {
                let mut work = self.changes(Role::Changes, table, true, reach);
                work.accesses.push((Resource::Rows(table), Access::Write));
                if work.serial.is_none() {
                    work.recovery = if self.catalog[table].engine.rolls_back() {
                        Recovery::Atomic(Vec::new())
                    } else {
                        Recovery::Repeat
                    };
                }
                work
            }
            (StepKind::Opaque(opaque), Some(reach)) => self.opaque(opaque, reach),
            (StepKind::Create(create), _) => self.create(create, admission, reach),
            (StepKind::Drop(dropped), _) => {
                let mut work = Work::new(Role::Lead, Recovery::Repeat);
                dropped
                    .objects
                    .iter()
                    .for_each(|&object| self.redefine(object, &mut work));
                work
            }
            (StepKind::Alter(alter), _) => {
                let mut work = Work::new(Role::Alone, Recovery::Witness(vec![alter.table]));
                self.redefine(alter.table, &mut work);
                self.link(
                    alter.table,
                    &alter.links.parents,
                    &alter.links.constraints,
                    true,
                    &mut work,
                );
                if alter.added.uses_sequence {
                    work.barrier(Reason::Indirect);
                }
                work
            }
            (kind, _) => kind
                .object()
                .map_or(Work::new(Role::Alone, Recovery::Repeat), |object| {
                    let mut work = Work::new(Role::Alone, Recovery::Repeat);
                    work.write(object);
                    if matches!(kind, StepKind::Truncate(_)) {
                        self.redefine(object, &mut work);
                    }
                    work
                }),
        };
        if let Some(object) = step.kind.object() {
            self.place(object, &mut work);
        }
        work
    }

    /// An `ALTER TABLE` of restow's own after a table's rows, which no neighbour can tell from none.
    pub fn finish(&self, table: ObjectId, recovery: Recovery) -> Work {
        let mut work = Work::new(Role::Alone, recovery);
        work.write(table);
        work.lock(table, false);
        self.catalog[table]
            .parents
            .iter()
            .for_each(|&parent| work.lock(parent, true));
        self.place(table, &mut work);
        work
    }

    /// What follows from where an object lives.
    fn place(&self, object: ObjectId, work: &mut Work) {
        let objects = &self.scan.objects;
        work.read(Resource::Definition(objects[object].database));
        if objects[object].namespace != ObjectKind::Database {
            work.accesses.extend(
                self.session
                    .database
                    .iter()
                    .map(|database| (Resource::Definition(database.id), Access::Read)),
            );
        }
        if objects.is_system(object) {
            work.barrier(Reason::SystemTable);
        }
        if !self.catalog[object].aliases.is_empty() {
            work.barrier(Reason::Renamed);
        }
    }

    fn checks_keys(&self) -> bool {
        self.session.is_on("foreign_key_checks", self.profile)
    }

    /// Dropping or altering an object: it comes after, and before, all that could see the difference.
    fn redefine(&self, object: ObjectId, work: &mut Work) {
        let (entry, objects) = (&self.catalog[object], &self.scan.objects);
        work.write(object);
        entry.attached.iter().for_each(|&other| work.write(other));
        if !entry.aliases.is_empty()
            || entry
                .attached
                .iter()
                .any(|&other| !self.catalog[other].aliases.is_empty())
        {
            work.barrier(Reason::Renamed);
        }
        match objects[object].namespace {
            ObjectKind::Table => self.link(object, &[], &[], true, work),
            ObjectKind::Database => {
                let members = self
                    .catalog
                    .members(object)
                    .iter()
                    .map(|&member| &self.catalog[member]);
                if members
                    .flat_map(|e| e.parents.iter().chain(&e.children))
                    .any(|&other| objects[other].database != object)
                {
                    work.barrier(Reason::Linked);
                }
            }
            _ => {}
        }
        // Tables draw from a sequence without naming it anywhere that is followed.
        if entry.presence.kind() == Some(ObjectKind::Sequence) {
            work.barrier(Reason::Linked);
        }
    }

    /// DDL on a table waits on its foreign-key neighbours, so it excludes them. It is ordered with them
    /// only where the order can show: checks are on, or one side has had another definition.
    fn link(
        &self,
        table: ObjectId,
        new_parents: &[ObjectId],
        new_names: &[NameHash],
        changes: bool,
        work: &mut Work,
    ) {
        let (entry, checks) = (&self.catalog[table], self.checks_keys());
        work.lock(table, false);
        for &other in entry
            .parents
            .iter()
            .chain(new_parents)
            .chain(&entry.children)
            .filter(|&&other| other != table)
        {
            work.lock(other, false);
            let neighbour = &self.catalog[other];
            if checks || changes || entry.unstable || neighbour.unstable {
                work.read(Resource::Definition(other));
                work.read(Resource::Definition(self.scan.objects[other].database));
            }
            if checks && changes {
                work.read(Resource::Rows(other));
            }
        }
        let database = self.scan.objects[table].database;
        let names = entry.constraints.iter().chain(new_names);
        work.accesses
            .extend(names.map(|&name| (Resource::Constraint(database, name), Access::Write)));
    }

    fn create(&self, create: &Create, admission: Admission, reach: Option<&Reach>) -> Work {
        let object = create.object;
        let mut work = Work::new(Role::Lead, Recovery::Repeat);
        work.write(object);
        if self.catalog.exists(object) && self.catalog.makes(create, admission) {
            self.redefine(object, &mut work);
        }
        match &create.body {
            Body::Table(table, links) => {
                self.link(object, &links.parents, &links.constraints, false, &mut work);
                let merges = table
                    .engine
                    .as_deref()
                    .is_some_and(|engine| matches!(engine, "merge" | "mrg_myisam"));
                if table.uses_sequence || merges {
                    work.barrier(Reason::Indirect);
                }
            }
            Body::Like(source) => {
                self.link(object, &[], &[], false, &mut work);
                self.see(*source, &mut work);
            }
            Body::Select(_) => {
                work.role = Role::Alone;
                work.barrier(Reason::ReadsTables);
                reach
                    .iter()
                    .flat_map(|reach| &reach.objects)
                    .for_each(|&source| work.read(Resource::Rows(source)));
                let harmless =
                    reach.is_some_and(|reach| !reach.runs_code && !reach.traits.uses_sequence);
                work.recovery = match self.catalog.exists(object) {
                    false if harmless => Recovery::Witness(vec![object]),
                    true if harmless && create.guard == Guard::OrReplace => Recovery::Repeat,
                    _ => Recovery::Unsafe,
                };
            }
            Body::Code(code) if create.kind == ObjectKind::View => {
                let home = self
                    .session
                    .database
                    .as_ref()
                    .map_or(self.scan.objects[object].database, |database| database.id);
                let reach = self.catalog.reach(None, Some((code, home)));
                reach
                    .objects
                    .iter()
                    .filter(|&&other| other != object)
                    .for_each(|&other| self.see(other, &mut work));
                if reach.blind {
                    work.barrier(Reason::Linked);
                }
            }
            Body::Code(_) if create.kind == ObjectKind::Event => work.barrier(Reason::Event),
            Body::Trigger(table, _) => {
                work.write(*table);
                self.place(*table, &mut work);
                work.lock(*table, false);
            }
            Body::Code(_) | Body::Plain => {}
        }
        work
    }

    /// Reads another object's definition.
    fn see(&self, object: ObjectId, work: &mut Work) {
        work.read(Resource::Definition(object));
        work.read(Resource::Definition(self.scan.objects[object].database));
        if !self.catalog[object].aliases.is_empty() {
            work.barrier(Reason::Renamed);
        }
    }

    /// What any change to one table's rows needs. `removes` says that it may take rows away.
    fn changes(&self, role: Role, table: ObjectId, removes: bool, reach: &Reach) -> Work {
        let entry = &self.catalog[table];
        let mut work = Work::new(role, self.recovery(reach));
        work.read(Resource::Definition(table));
        work.lock(table, true);
        for &parent in entry.parents.iter().filter(|&&parent| parent != table) {
            work.lock(parent, true);
            if self.checks_keys() {
                work.read(Resource::Rows(parent));
                self.see(parent, &mut work);
            }
        }
        let own = |&other: &ObjectId| other == table || entry.attached.contains(&other);
        if entry.engine == Engine::Indirect
            || !matches!(entry.presence.kind(), None | Some(ObjectKind::Table))
        {
            work.barrier(Reason::Indirect);
        } else if !entry.aliases.is_empty() {
            work.barrier(Reason::Renamed);
        } else if !reach.objects.iter().all(own)
            || reach.traits.uses_sequence
            || reach.traits.reads_catalog
        {
            work.barrier(Reason::Trigger);
        } else if removes && self.checks_keys() && !entry.children.is_empty() {
            work.barrier(Reason::Cascade);
        }
        if work.serial.is_some() {
            reach
                .objects
                .iter()
                .for_each(|&other| work.accesses.push((Resource::Rows(other), Access::Write)));
        }
        work
    }

    /// How to recover a statement that may change any table within its reach.
    fn recovery(&self, reach: &Reach) -> Recovery {
        let of_kind = |kind| {
            reach
                .objects
                .iter()
                .copied()
                .filter(move |&id| self.catalog[id].presence.kind() == Some(kind))
        };
        if reach.blind
            || reach.traits.uses_sequence
            || of_kind(ObjectKind::Sequence).next().is_some()
            || of_kind(ObjectKind::Table).any(|table| !self.catalog[table].engine.rolls_back())
        {
            return Recovery::Unsafe;
        }
        let may_count = |&table: &ObjectId| {
            self.catalog[table]
                .shape
                .as_ref()
                .is_none_or(|shape| shape.columns.iter().any(|column| column.auto_increment))
        };
        Recovery::Atomic(of_kind(ObjectKind::Table).filter(may_count).collect())
    }

    fn rows(&self, rows: &Rows, reach: &Reach) -> Work {
        let (table, entry) = (rows.table, &self.catalog[rows.table]);
        let mut work = self.changes(
            Role::Rows,
            table,
            rows.on_duplicate == OnDuplicate::Replace,
            reach,
        );
        let columns = entry.shape.as_ref().map_or(&[][..], |shape| &shape.columns);
        let zero_counts = !self
            .session
            .has_mode(&["NO_AUTO_VALUE_ON_ZERO"], self.profile);
        let given = |column: &Column| {
            let position = match &rows.columns {
                Some(names) => names.iter().position(|&name| name == column.name),
                None => columns
                    .iter()
                    .filter(|column| !column.invisible)
                    .position(|other| other.name == column.name),
            };
            let values = &rows.values;
            position.is_some_and(|at| {
                !(values.maybe_null.has(at)
                    || (column.auto_increment && zero_counts && values.maybe_zero.has(at)))
            })
        };
        let counted =
            |column: &Column| !column.auto_increment || (given(column) && !reach.runs_code);
        let explicit = entry.shape.is_some() && columns.iter().all(counted);
        let keyed = columns.iter().any(|c| c.in_primary_key)
            && columns.iter().filter(|c| c.in_primary_key).all(given);

        let direct = reach
            .objects
            .iter()
            .all(|other| *other == table || entry.attached.contains(other));
        if explicit && direct && entry.engine.rolls_back() && work.recovery != Recovery::Unsafe {
            work.recovery = Recovery::Atomic(Vec::new());
            work.liberties.recast = entry.shape.clone().filter(|_| !rows.values.computed);
            // A full-text index numbers its rows as they arrive.
            let searchable = entry
                .shape
                .iter()
                .flat_map(|shape| &shape.keys)
                .any(|key| key.kind == KeyKind::Special);
            let own_parent = self.checks_keys() && entry.parents.contains(&table);
            work.liberties.unordered = keyed
                && rows.on_duplicate == OnDuplicate::Fail
                && !reach.runs_code
                && !searchable
                && !own_parent;
        } else if direct && !entry.engine.rolls_back() && entry.presence != Presence::Absent {
            work.recovery = match (entry.engine, rows.expected()) {
                (Engine::Appending, Some(_)) => Recovery::Append(table),
                (Engine::Appending, None) if explicit && keyed => Recovery::Repeat,
                // Writing a sequence's one row sets its state.
                _ if entry.shape.as_ref().is_some_and(|shape| shape.is_sequence) => {
                    Recovery::Repeat
                }
                _ => Recovery::Unsafe,
            };
        }
        work.accesses.push((
            Resource::Rows(table),
            if work.liberties.unordered {
                Access::Append
            } else {
                Access::Write
            },
        ));
        work
    }

    fn opaque(&self, opaque: &Opaque, reach: &Reach) -> Work {
        let (role, reason, recovery) = match opaque.class {
            Class::Query if !reach.runs_code && !reach.traits.uses_sequence => (
                Role::Changes,
                Reason::ReadsTables,
                Recovery::Atomic(Vec::new()),
            ),
            Class::Insert | Class::Update | Class::Delete | Class::Query | Class::Call => {
                (Role::Changes, Reason::ReadsTables, self.recovery(reach))
            }
            Class::Rename(_) => {
                // Names that only trade places leave nothing to tell by.
                let ends_absent = |id| {
                    opaque
                        .renamed
                        .iter()
                        .rfind(|(old, new)| id == *old || id == *new)
                        .is_some_and(|(old, _)| *old == id)
                };
                let names: Vec<ObjectId> = opaque
                    .renamed
                    .iter()
                    .flat_map(|&(old, new)| [old, new])
                    .collect();
                let shows = names
                    .iter()
                    .any(|&id| self.catalog.exists(id) == ends_absent(id));
                (
                    Role::Alone,
                    Reason::Renamed,
                    if shows {
                        Recovery::Witness(names)
                    } else {
                        Recovery::Unsafe
                    },
                )
            }
            Class::Redefine(_) => (Role::Alone, Reason::Linked, Recovery::Admin),
            Class::Accounts | Class::Replication | Class::Admin => {
                (Role::Alone, Reason::Server, Recovery::Admin)
            }
            Class::Unknown => (Role::Alone, Reason::NotUnderstood, Recovery::Unsafe),
        };
        let mut work = Work::new(role, recovery);
        work.barrier(reason);
        // A barrier is ordered anyway. These say what a failure carries over to.
        for &other in reach
            .objects
            .iter()
            .chain(opaque.renamed.iter().map(|(_, new)| new))
        {
            let changed = other == opaque.object || reach.runs_code || !opaque.renamed.is_empty();
            work.read(Resource::Definition(other));
            work.accesses.push((
                Resource::Rows(other),
                if changed { Access::Write } else { Access::Read },
            ));
        }
        work
    }
}
