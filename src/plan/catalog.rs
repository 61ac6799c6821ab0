//! What exists at each point of the script: the target's objects, changed step by step.

use std::collections::{BTreeSet, HashMap};
use std::ops::Index;
use std::sync::Arc;

use super::lower::Scan;
use super::objects::{ObjectId, Objects};
use super::step::{Body, Create, Handling, Step, StepKind};
use crate::options::IfExists;
use crate::sql::names::{NameHash, ObjectKind};
use crate::sql::parse::mentions::{Mentions, Traits};
use crate::sql::parse::table::{Extent, Table};
use crate::sql::parse::{Class, Guard};
use crate::target::{Profile, Survey};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    #[default]
    Absent,
    /// It was on the target before the restore.
    Found(ObjectKind),
    Made(ObjectKind),
}

impl Presence {
    pub fn kind(self) -> Option<ObjectKind> {
        match self {
            Presence::Absent => None,
            Presence::Found(kind) | Presence::Made(kind) => Some(kind),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    #[default]
    InnoDb,
    /// Another engine that rolls back.
    Transactional,
    /// Keeps each row as it arrives, like MyISAM.
    Appending,
    /// May put its rows anywhere, like MERGE or FEDERATED.
    Indirect,
}

impl Engine {
    fn named(name: &str, profile: &Profile) -> Engine {
        match name.to_ascii_lowercase().as_str() {
            _ if profile.is_tidb() => Engine::Transactional,
            "innodb" | "" => Engine::InnoDb,
            "rocksdb" | "tokudb" => Engine::Transactional,
            "myisam" | "aria" | "memory" | "heap" | "csv" | "archive" => Engine::Appending,
            _ => Engine::Indirect,
        }
    }

    pub fn rolls_back(self) -> bool {
        matches!(self, Engine::InnoDb | Engine::Transactional)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub presence: Presence,
    pub engine: Engine,
    /// The definition, while its columns are as the dump created them.
    pub shape: Option<Arc<Table>>,
    pub parents: Vec<ObjectId>,
    pub children: Vec<ObjectId>,
    pub constraints: Vec<NameHash>,
    /// A table's triggers, or a trigger's table.
    pub attached: Vec<ObjectId>,
    /// The body of a view or stored program that the dump defines.
    pub code: Option<Arc<Mentions>>,
    /// The tables that it has traded names with. Their triggers and keys may be its own now.
    pub aliases: Vec<ObjectId>,
    /// It has been altered or dropped, so its neighbours may have seen another definition.
    pub unstable: bool,
    /// `--if-exists skip` leaves it alone.
    pub skipped: bool,
}

/// What `--if-exists` makes of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Run,
    Skip,
    /// Drop the object of this kind first.
    Replace(ObjectKind),
    InTheWay,
}

/// All that a statement can get to, through views, triggers and routines.
#[derive(Debug, Default)]
pub struct Reach {
    pub objects: BTreeSet<ObjectId>,
    pub traits: Traits,
    /// Stored code runs.
    pub runs_code: bool,
    /// That code uses variables or the session, or is not in the dump.
    pub needs_session: bool,
    /// It gets to a view that is not in the dump.
    pub blind: bool,
}

#[derive(Clone)]
pub struct Catalog<'a> {
    scan: &'a Scan,
    profile: &'a Profile,
    if_exists: IfExists,
    entries: Vec<Entry>,
    /// What each database has held since it was last dropped.
    members: HashMap<ObjectId, Vec<ObjectId>>,
}

/// Gives the target's objects their numbers, so that a catalog has room for them.
pub fn register(survey: &Survey, objects: &mut Objects) {
    let parents = survey
        .constraints
        .iter()
        .filter_map(|constraint| constraint.parent.as_ref());
    let named = survey
        .objects
        .iter()
        .map(|found| (found.kind, &found.database, &found.name));
    for (kind, database, name) in
        named.chain(parents.map(|(database, name)| (ObjectKind::Table, database, name)))
    {
        let database = objects.database(database);
        objects.member(kind, database, name);
    }
}

impl<'a> Catalog<'a> {
    pub fn new(scan: &'a Scan, survey: &Survey, profile: &'a Profile, if_exists: IfExists) -> Self {
        let entries = vec![Entry::default(); scan.objects.len()];
        let mut catalog = Catalog {
            scan,
            profile,
            if_exists,
            entries,
            members: HashMap::new(),
        };
        let database = |name: &str| scan.objects.find(ObjectKind::Database, None, name);
        let member =
            |kind, db: &str, name: &str| scan.objects.find(kind, Some(database(db)?), name);
        for id in survey.databases.iter().filter_map(|name| database(name)) {
            catalog.appear(id, Presence::Found(ObjectKind::Database));
        }
        for found in &survey.objects {
            let Some(id) = member(found.kind, &found.database, &found.name) else {
                continue;
            };
            catalog.appear(id, Presence::Found(found.kind));
            match found.kind {
                ObjectKind::Table => {
                    catalog.entry(id).engine = Engine::named(&found.detail, profile)
                }
                ObjectKind::Trigger => {
                    member(ObjectKind::Table, &found.database, &found.detail)
                        .into_iter()
                        .for_each(|table| catalog.attach(id, table));
                }
                _ => {}
            }
        }
        for constraint in &survey.constraints {
            let Some(table) = member(ObjectKind::Table, &constraint.database, &constraint.table)
            else {
                continue;
            };
            let parent = constraint
                .parent
                .as_ref()
                .and_then(|(db, name)| member(ObjectKind::Table, db, name));
            catalog.link(table, parent.as_slice(), &[NameHash::of(&constraint.name)]);
        }
        catalog
    }

    fn entry(&mut self, id: ObjectId) -> &mut Entry {
        &mut self.entries[id.index()]
    }

    pub fn appear(&mut self, id: ObjectId, presence: Presence) {
        self.entry(id).presence = presence;
        if self.scan.objects[id].database != id {
            self.members
                .entry(self.scan.objects[id].database)
                .or_default()
                .push(id);
        }
    }

    fn attach(&mut self, trigger: ObjectId, table: ObjectId) {
        self.entry(trigger).attached = vec![table];
        self.entry(table).attached.push(trigger);
    }

    fn link(&mut self, child: ObjectId, parents: &[ObjectId], constraints: &[NameHash]) {
        self.entry(child).constraints.extend(constraints);
        for &parent in parents {
            if !self[child].parents.contains(&parent) {
                self.entry(child).parents.push(parent);
                self.entry(parent).children.push(child);
            }
        }
    }

    pub fn members(&self, database: ObjectId) -> &[ObjectId] {
        self.members.get(&database).map_or(&[], Vec::as_slice)
    }

    pub fn exists(&self, id: ObjectId) -> bool {
        self[id].presence != Presence::Absent
    }

    /// Whether a `DROP` of this kind takes the object. MariaDB's sequences are tables too.
    pub fn drops(&self, kind: ObjectKind, id: ObjectId) -> bool {
        let held = self[id].presence.kind();
        held == Some(kind) || (kind, held) == (ObjectKind::Table, Some(ObjectKind::Sequence))
    }

    pub fn admit(&self, step: &Step) -> Admission {
        let create = match &step.kind {
            kind if kind.object().is_some_and(|id| self[id].skipped) => return Admission::Skip,
            StepKind::Create(create) => create,
            // With a join or an alias it is not known which table changes.
            StepKind::Opaque(opaque)
                if self.if_exists == IfExists::Skip
                    && opaque.has_unknown_target(&self.scan.objects) =>
            {
                let named = self
                    .scan
                    .objects
                    .mentioned(&opaque.mentions, self.scan.objects[opaque.object].database);
                return if named.iter().any(|&table| self[table].skipped) {
                    Admission::Skip
                } else {
                    Admission::Run
                };
            }
            _ => return Admission::Run,
        };
        let entry = &self[create.object];
        match (entry.presence, self.if_exists) {
            _ if create.handling == Handling::Unsupported => Admission::Skip,
            _ if matches!(create.body, Body::Trigger(table, _) if self[table].skipped) => {
                Admission::Skip
            }
            _ if create.guard == Guard::OrReplace || !entry.aliases.is_empty() => Admission::Run,
            (Presence::Found(kind), _) if create.handling == Handling::Replaces => {
                Admission::Replace(kind)
            }
            (Presence::Found(ObjectKind::Database), IfExists::Fail)
                if create.guard == Guard::None =>
            {
                Admission::InTheWay
            }
            (Presence::Found(ObjectKind::Database), _) => Admission::Skip,
            (Presence::Found(_), IfExists::Skip) => Admission::Skip,
            (Presence::Found(kind), IfExists::Replace) => Admission::Replace(kind),
            (Presence::Found(_), IfExists::Fail) if create.guard == Guard::None => {
                Admission::InTheWay
            }
            _ => Admission::Run,
        }
    }

    /// Whether a `CREATE` that runs makes a new object, rather than leaving or failing on an old one.
    pub fn makes(&self, create: &Create, admission: Admission) -> bool {
        !self.exists(create.object)
            || create.guard == Guard::OrReplace
            || matches!(admission, Admission::Replace(_))
    }

    pub fn apply(&mut self, step: &Step, admission: Admission) {
        match &step.kind {
            StepKind::Create(create) if admission == Admission::Skip => {
                self.entry(create.object).skipped = create.kind != ObjectKind::Database;
            }
            _ if admission == Admission::Skip => {}
            StepKind::Create(create) if self.makes(create, admission) => self.create(create, step),
            StepKind::Drop(dropped) => {
                for &id in &dropped.objects {
                    if self.drops(dropped.kind, id) {
                        self.remove(id);
                    }
                }
            }
            StepKind::Alter(alter) => {
                self.link(alter.table, &alter.links.parents, &alter.links.constraints);
                let engine = alter
                    .added
                    .engine
                    .as_deref()
                    .map(|name| Engine::named(name, self.profile));
                let entry = self.entry(alter.table);
                entry.unstable = true;
                entry.engine = engine.unwrap_or(entry.engine);
                entry.shape = entry.shape.take().filter(|_| alter.extent == Extent::Keys);
                if alter.added.uses_sequence {
                    entry.engine = Engine::Indirect;
                }
            }
            StepKind::Opaque(opaque) => {
                for &(old, new) in &opaque.renamed {
                    let (presence, engine) = (self[old].presence, self[old].engine);
                    self.entry(old).aliases.push(new);
                    self.entry(new).aliases.push(old);
                    self.entry(old).presence = Presence::Absent;
                    self.appear(new, presence);
                    self.entry(new).engine = engine;
                    (self.entry(old).shape, self.entry(new).shape) = (None, None);
                }
                if let (Class::Redefine(_), Some(code)) =
                    (&opaque.class, &mut self.entries[opaque.object.index()].code)
                {
                    Arc::make_mut(code).add(opaque.mentions.clone());
                }
            }
            _ => {}
        }
    }

    pub fn engine_of(&self, table: &Table, step: &Step) -> Engine {
        let session = &self.scan.sessions[step.session];
        let name = table
            .engine
            .as_deref()
            .unwrap_or(session.text("default_storage_engine", self.profile));
        if table.uses_sequence {
            Engine::Indirect
        } else {
            Engine::named(name, self.profile)
        }
    }

    fn create(&mut self, create: &Create, step: &Step) {
        let id = create.object;
        if self.exists(id) {
            self.remove(id);
        }
        self.appear(id, Presence::Made(create.kind));
        let (engine, shape) = match &create.body {
            Body::Table(table, links) => {
                self.link(id, &links.parents, &links.constraints);
                (self.engine_of(table, step), Some(table.clone()))
            }
            Body::Like(source) => (self[*source].engine, self[*source].shape.clone()),
            // It may name any engine and any parent, so later rows are not reordered around it.
            Body::Select(mentions) => {
                let plain = !["engine", "references"]
                    .iter()
                    .any(|word| mentions.words.contains(*word));
                let engine = self.engine_of(&Table::default(), step);
                if !plain {
                    self.entry(id).aliases.push(id);
                }
                (if plain { engine } else { Engine::Indirect }, None)
            }
            Body::Code(code) | Body::Trigger(_, code) => {
                self.entry(id).code = Some(code.clone());
                if let Body::Trigger(table, _) = create.body {
                    self.attach(id, table);
                }
                (Engine::default(), None)
            }
            Body::Plain => (Engine::default(), None),
        };
        (self.entry(id).engine, self.entry(id).shape) = (engine, shape);
    }

    fn remove(&mut self, id: ObjectId) {
        for member in self.members.remove(&id).unwrap_or_default() {
            self.remove(member);
        }
        let is_trigger = self.scan.objects[id].namespace == ObjectKind::Trigger;
        let entry = self.entry(id);
        (entry.presence, entry.unstable) = (Presence::Absent, true);
        // After a rename, what is filed under this name may live on under another.
        if !entry.aliases.is_empty() {
            return;
        }
        let old = std::mem::take(entry);
        *entry = Entry {
            children: old.children,
            unstable: true,
            ..Entry::default()
        };
        for parent in old.parents {
            self.entry(parent).children.retain(|&child| child != id);
        }
        for other in old.attached {
            if is_trigger {
                self.entry(other).attached.retain(|&trigger| trigger != id)
            } else {
                self.remove(other)
            }
        }
    }

    /// Follows a statement from its `target` table and its `mentions`, whose bare names are in `database`.
    pub fn reach(
        &self,
        target: Option<ObjectId>,
        mentions: Option<(&Mentions, ObjectId)>,
    ) -> Reach {
        let objects = &self.scan.objects;
        let mut reach = Reach::default();
        let mut pending: Vec<ObjectId> = target.into_iter().collect();
        let follow = |code: &Mentions, database: ObjectId, pending: &mut Vec<ObjectId>| {
            let named = objects.mentioned(code, database).into_iter();
            pending.extend(named.filter(|&id| {
                !matches!(
                    objects[id].namespace,
                    ObjectKind::Trigger | ObjectKind::Event
                )
            }));
        };
        if let Some((mentions, database)) = mentions {
            reach.traits = mentions.traits;
            follow(mentions, database, &mut pending);
        }
        while let Some(id) = pending.pop() {
            let entry = &self[id];
            if (!self.exists(id) && entry.aliases.is_empty() && Some(id) != target)
                || !reach.objects.insert(id)
            {
                continue;
            }
            pending.extend(entry.aliases.iter().chain(&entry.attached));
            let is_program = objects[id].namespace.is_program();
            reach.runs_code |= is_program;
            match &entry.code {
                Some(code) => {
                    reach.traits.add(code.traits);
                    reach.needs_session |=
                        code.traits.changes_session || !code.variables.is_empty();
                    follow(code, objects[id].database, &mut pending);
                }
                None if is_program => {
                    reach.traits.add(unread_code_traits());
                    (reach.needs_session, reach.blind) = (true, true);
                }
                None => reach.blind |= entry.presence.kind() == Some(ObjectKind::View),
            }
        }
        reach
    }

    /// What a step can get to when it runs, for the steps that can run stored code or read tables.
    pub fn reach_of(&self, step: &Step) -> Option<Reach> {
        let database = self.scan.sessions[step.session].database.as_ref();
        let mut reach = self.reach_by_kind(step)?;
        reach.traits.reads_catalog |= database
            .is_some_and(|database| database.name.eq_ignore_ascii_case("information_schema"));
        Some(reach)
    }

    fn reach_by_kind(&self, step: &Step) -> Option<Reach> {
        let database = self.scan.sessions[step.session]
            .database
            .as_ref()
            .map(|database| database.id);
        let home = |id: ObjectId| database.unwrap_or(self.scan.objects[id].database);
        match &step.kind {
            StepKind::Rows(_) | StepKind::Clear(_) => Some(self.reach(step.kind.object(), None)),
            StepKind::Create(create) => match &create.body {
                Body::Select(mentions) => {
                    Some(self.reach(None, Some((mentions, home(create.object)))))
                }
                _ => None,
            },
            StepKind::Opaque(opaque) => {
                let target = Some(opaque.object)
                    .filter(|&id| self.scan.objects[id].namespace != ObjectKind::Statement);
                let mut reach = self.reach(target, Some((&opaque.mentions, home(opaque.object))));
                match opaque.class {
                    Class::Call if !reach.runs_code => {
                        reach = Reach {
                            traits: unread_code_traits(),
                            runs_code: true,
                            needs_session: true,
                            blind: true,
                            ..reach
                        };
                    }
                    Class::Accounts
                    | Class::Replication
                    | Class::Rename(_)
                    | Class::Redefine(_) => {
                        reach = Reach {
                            objects: reach.objects,
                            ..Reach::default()
                        };
                    }
                    _ => {}
                }
                Some(reach)
            }
            _ => None,
        }
    }
}

impl Index<ObjectId> for Catalog<'_> {
    type Output = Entry;

    fn index(&self, id: ObjectId) -> &Entry {
        &self.entries[id.index()]
    }
}

fn unread_code_traits() -> Traits {
    Traits {
        reads_last_insert_id: true,
        changes_session: true,
        uses_sequence: true,
        ..Traits::default()
    }
}
