//! What exists at each point of the script: the target's objects, changed segment by segment.

use std::collections::{BTreeSet, HashMap};
use std::ops::Index;
use std::sync::Arc;

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::storage::{Engine, Storage};
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{
    Alter, Body, Create, Locks, Other, OtherKind, Rename, Segment, SegmentKind, Shape,
};
use crate::sql::names::{NameHash, ObjectKind};
use crate::sql::parse::mentions::Mentions;
use crate::sql::parse::table::Extent;
use crate::target::{Capabilities, Survey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Absent,
    /// It was on the target before the restore.
    Found(ObjectKind),
    /// The restore made it.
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

/// The body of a view or stored program that the dump defines.
#[derive(Clone, Debug)]
pub struct Code {
    pub mentions: Arc<Mentions>,
    /// What its bare names mean.
    pub database: ObjectId,
}

/// Foreign keys. They are by name: a child keeps pointing at a parent that is dropped.
#[derive(Clone, Debug, Default)]
pub struct ForeignKeys {
    /// Sorted. A table has few, and most have one, which then takes no memory of its own.
    pub parents: SmallVec<[ObjectId; 4]>,
    pub children: BTreeSet<ObjectId>,
    /// The table's names that must be unique in its database, sorted.
    pub constraints: SmallVec<[NameHash; 2]>,
}

static NO_FOREIGN_KEYS: ForeignKeys = ForeignKeys {
    parents: SmallVec::new_const(),
    children: BTreeSet::new(),
    constraints: SmallVec::new_const(),
};

/// What a name holds now. It moves with a rename, and ends with a drop.
#[derive(Clone, Debug)]
pub struct Holding {
    pub presence: Presence,
    pub storage: Storage,
    /// A table's definition, while its columns are as the dump created them.
    pub shape: Option<Arc<Shape>>,
    /// `None` for a view or program means that it has not been read.
    pub code: Option<Code>,
    /// A table's triggers, or a trigger's table.
    pub attached: Vec<ObjectId>,
    /// A view that stands on another which has not been read, so its tables are not known.
    pub has_unknown_sources: bool,
}

impl Holding {
    const NOTHING: Holding = Holding {
        presence: Presence::Absent,
        storage: Storage::UNKNOWN,
        shape: None,
        code: None,
        attached: Vec::new(),
        has_unknown_sources: false,
    };
}

/// What has happened under a name. It stays when the object goes.
#[derive(Clone, Debug, Default)]
pub struct NameHistory {
    foreign_keys: Option<Box<ForeignKeys>>,
    /// How often it has been altered or dropped.
    pub redefinitions: u32,
    /// Its foreign keys are not all known, because it took part in a rename or was made by a query.
    pub has_unknown_links: bool,
    pub is_read_by_view: bool,
    /// The survey has an object under this name.
    pub was_found: bool,
    /// `--if-exists skip` leaves it alone.
    pub is_skipped: bool,
}

pub struct Catalog<'a> {
    pub script: &'a Script,
    pub server: &'a Capabilities,
    /// Without a survey, whatever the script uses and does not create is taken to exist.
    pub is_surveyed: bool,
    holdings: IndexVec<ObjectId, Holding>,
    histories: IndexVec<ObjectId, NameHistory>,
    /// The names that each database has held since it was last dropped.
    members: HashMap<ObjectId, BTreeSet<ObjectId>>,
}

impl<'a> Catalog<'a> {
    /// The script's objects must have been told of the survey's, by `Objects::add_surveyed`.
    pub fn new(script: &'a Script, server: &'a Capabilities, survey: Option<&Survey>) -> Self {
        let mut catalog = Catalog {
            script,
            server,
            is_surveyed: survey.is_some(),
            holdings: script.objects.map_to(Holding::NOTHING),
            histories: script.objects.map_to(NameHistory::default()),
            members: HashMap::new(),
        };
        if let Some(survey) = survey {
            catalog.add_surveyed(survey);
        }
        catalog
    }

    fn add_surveyed(&mut self, survey: &Survey) {
        let objects = &self.script.objects;
        let table = |database, name| objects.find_member(ObjectKind::Table, database, name);
        for name in &survey.databases {
            if let Some(id) = objects.find_database(name) {
                self.put(id, Presence::Found(ObjectKind::Database));
            }
        }
        for found in &survey.objects {
            let Some(id) = objects.find_member(found.kind, &found.database, &found.name) else {
                continue;
            };
            self.put(id, Presence::Found(found.kind));
            self.histories[id].was_found = true;
            if found.kind == ObjectKind::Table {
                self.holdings[id].storage = Storage::of_found(found, self.server);
            } else if found.kind == ObjectKind::Trigger
                && let Some(table) = table(&found.database, &found.detail)
            {
                self.attach(id, table);
            }
        }
        for constraint in &survey.constraints {
            let Some(child) = table(&constraint.database, &constraint.table) else {
                continue;
            };
            let mut parents = Vec::new();
            if let Some((database, name)) = &constraint.parent {
                parents.extend(table(database, name));
            }
            self.link(child, &parents, &[NameHash::of(&constraint.name)]);
        }
    }

    pub fn exists(&self, id: ObjectId) -> bool {
        self[id].presence != Presence::Absent
    }

    pub fn is_found(&self, id: ObjectId) -> bool {
        matches!(self[id].presence, Presence::Found(_))
    }

    pub fn kind(&self, id: ObjectId) -> Option<ObjectKind> {
        self[id].presence.kind()
    }

    /// Whether it is a table whose rows may be those of other tables, as with MERGE or FEDERATED.
    pub fn may_keep_rows_elsewhere(&self, id: ObjectId) -> bool {
        self.kind(id) == Some(ObjectKind::Table) && self[id].storage.engine == Engine::Unconfirmed
    }

    pub fn history(&self, id: ObjectId) -> &NameHistory {
        &self.histories[id]
    }

    pub fn foreign_keys(&self, table: ObjectId) -> &ForeignKeys {
        let known = self.histories[table].foreign_keys.as_deref();
        known.unwrap_or(&NO_FOREIGN_KEYS)
    }

    /// What a database holds.
    pub fn members(&self, database: ObjectId) -> impl Iterator<Item = ObjectId> {
        let names = self.members.get(&database).into_iter().flatten();
        names.copied().filter(|&id| self.exists(id))
    }

    /// Whether a `DROP` of this kind takes the object. MariaDB's sequences are tables too.
    pub fn drops(&self, kind: ObjectKind, id: ObjectId) -> bool {
        let held = self.kind(id);
        held == Some(kind) || (kind == ObjectKind::Table && held == Some(ObjectKind::Sequence))
    }

    /// What bare names mean in a segment about `object`.
    pub fn default_database(&self, segment: &Segment, object: ObjectId) -> ObjectId {
        let own = self.script.objects.database_of(object);
        self.script.database(segment).unwrap_or(own)
    }

    /// Puts an object under its name.
    pub fn put(&mut self, id: ObjectId, presence: Presence) {
        self.holdings[id].presence = presence;
        let database = self.script.objects.database_of(id);
        if database != id {
            self.members.entry(database).or_default().insert(id);
        }
    }

    /// Without a survey, takes the tables that a segment works on to be plain ones of the target's.
    pub fn assume_tables(&mut self, segment: &Segment) {
        if self.is_surveyed {
            return;
        }
        let tables = match &segment.kind {
            SegmentKind::Create(_) | SegmentKind::Drop(_) => Vec::new(),
            SegmentKind::LockTables(locks) => match locks {
                Locks::Write(tables) => tables.to_vec(),
                Locks::Other => Vec::new(),
            },
            kind => Vec::from_iter(kind.object()),
        };
        for table in tables {
            if !self.exists(table) && self.script.objects[table].namespace == ObjectKind::Table {
                self.put(table, Presence::Found(ObjectKind::Table));
                self.holdings[table].storage = Storage::plain(Engine::InnoDb);
            }
        }
    }

    pub fn mark_skipped(&mut self, id: ObjectId) {
        self.histories[id].is_skipped = true;
    }

    /// Takes a `CREATE` that makes a new object.
    pub fn create(&mut self, create: &Create, segment: &Segment) {
        let id = create.object;
        if self.exists(id) {
            self.remove(id);
        }
        self.put(id, Presence::Made(create.kind));
        let session = self.script.session(segment);
        let own_database = self.script.objects.database_of(id);
        match &create.body {
            Body::Plain => {}
            Body::Table(shape, links) => {
                self.link(id, &links.parents, &links.constraints);
                self.holdings[id].storage = Storage::of_new(&shape.table, session, self.server);
                self.holdings[id].shape = Some(shape.clone());
            }
            Body::Like(source) => {
                self.holdings[id].storage = self[*source].storage;
                self.holdings[id].shape = self[*source].shape.clone();
                if !self.server.text("enforce_storage_engine").is_empty() {
                    self.holdings[id].storage.engine = Engine::given(None, session, self.server);
                }
            }
            // Only its words are known. With these it may have any engine, parent or default.
            Body::Select(mentions) => {
                let words = ["engine", "references", "versioning"];
                if words.iter().any(|word| mentions.words.contains(*word))
                    || mentions.traits.uses_sequence
                {
                    self.histories[id].has_unknown_links = true;
                } else {
                    let engine = Engine::given(None, session, self.server);
                    self.holdings[id].storage = Storage::plain(engine);
                }
            }
            Body::Code(mentions) if create.kind == ObjectKind::View => {
                self.define_view(id, mentions.clone(), self.default_database(segment, id));
            }
            Body::Code(mentions) | Body::Trigger(_, mentions) => {
                self.holdings[id].code = Some(Code {
                    mentions: mentions.clone(),
                    database: own_database,
                });
            }
        }
        if let Body::Trigger(table, _) = create.body {
            self.attach(id, table);
        }
    }

    /// Takes any segment but a `CREATE`.
    pub fn change(&mut self, segment: &Segment) {
        match &segment.kind {
            SegmentKind::Drop(dropped) => {
                for &id in &dropped.objects {
                    if self.drops(dropped.kind, id) {
                        self.remove(id);
                    }
                }
            }
            SegmentKind::Alter(alter) => self.alter(alter, segment),
            SegmentKind::Truncate(table) => self.histories[*table].redefinitions += 1,
            SegmentKind::Other(other) => match &other.kind {
                OtherKind::Rename(renames) => {
                    for &rename in renames {
                        self.rename(rename);
                    }
                }
                OtherKind::Redefine(kind) => self.redefine(*kind, other, segment),
                _ => {}
            },
            _ => {}
        }
    }

    /// Whether a view's tables cannot be told, because it or one below it has not been read.
    pub fn hides_its_sources(&self, id: ObjectId) -> bool {
        self.kind(id) == Some(ObjectKind::View)
            && (self[id].code.is_none() || self[id].has_unknown_sources)
    }

    fn define_view(&mut self, view: ObjectId, mentions: Arc<Mentions>, database: ObjectId) {
        for source in self.script.objects.mentioned(&mentions, database) {
            if source != view {
                self.histories[source].is_read_by_view = true;
                self.holdings[view].has_unknown_sources |= self.hides_its_sources(source);
            }
        }
        self.holdings[view].code = Some(Code { mentions, database });
    }

    fn redefine(&mut self, kind: ObjectKind, other: &Other, segment: &Segment) {
        let id = other.object;
        if kind == ObjectKind::View {
            let database = self.default_database(segment, id);
            self.define_view(id, Arc::new(other.mentions.clone()), database);
        } else if let Some(code) = &mut self.holdings[id].code {
            Arc::make_mut(&mut code.mentions).add(other.mentions.clone());
        }
    }

    fn alter(&mut self, alter: &Alter, segment: &Segment) {
        self.link(alter.table, &alter.links.parents, &alter.links.constraints);
        self.histories[alter.table].redefinitions += 1;
        let added = &alter.added.table;
        let holding = &mut self.holdings[alter.table];
        let session = self.script.session(segment);
        holding.storage.alter(added, session, self.server);
        let adds_special_index = added.keys.iter().any(|key| key.kind.is_special());
        if alter.extent > Extent::Keys || adds_special_index {
            holding.shape = None;
        }
    }

    /// Triggers follow their table. So do foreign keys, but by rules that differ between servers.
    fn rename(&mut self, Rename { old, new }: Rename) {
        self.histories[old].has_unknown_links = true;
        self.histories[new].has_unknown_links = true;
        if !self.exists(old) {
            return;
        }
        let moved = std::mem::replace(&mut self.holdings[old], Holding::NOTHING);
        for &trigger in &moved.attached {
            self.holdings[trigger].attached = vec![new];
        }
        self.put(new, moved.presence);
        self.holdings[new] = moved;
    }

    fn attach(&mut self, trigger: ObjectId, table: ObjectId) {
        self.holdings[trigger].attached = vec![table];
        self.holdings[table].attached.push(trigger);
    }

    fn foreign_keys_mut(&mut self, table: ObjectId) -> &mut ForeignKeys {
        self.histories[table].foreign_keys.get_or_insert_default()
    }

    fn link(&mut self, child: ObjectId, parents: &[ObjectId], constraints: &[NameHash]) {
        for &name in constraints {
            insert_sorted(&mut self.foreign_keys_mut(child).constraints, name);
        }
        for &parent in parents {
            insert_sorted(&mut self.foreign_keys_mut(child).parents, parent);
            self.foreign_keys_mut(parent).children.insert(child);
        }
    }

    fn remove(&mut self, id: ObjectId) {
        for member in self.members.remove(&id).unwrap_or_default() {
            self.remove(member);
        }
        let removed = std::mem::replace(&mut self.holdings[id], Holding::NOTHING);
        let is_trigger = self.script.objects[id].namespace == ObjectKind::Trigger;
        for other in removed.attached {
            if is_trigger {
                self.holdings[other]
                    .attached
                    .retain(|&trigger| trigger != id);
            } else {
                self.remove(other);
            }
        }

        let history = &mut self.histories[id];
        history.redefinitions += 1;
        history.is_skipped = false;
        // After a rename, the keys that are filed under this name may live on under another.
        if !history.has_unknown_links
            && let Some(keys) = &mut history.foreign_keys
        {
            keys.constraints.clear();
            for parent in std::mem::take(&mut keys.parents) {
                self.foreign_keys_mut(parent).children.remove(&id);
            }
        }
    }
}

fn insert_sorted<A: smallvec::Array<Item: Ord>>(sorted: &mut SmallVec<A>, item: A::Item) {
    if let Err(position) = sorted.binary_search(&item) {
        sorted.insert(position, item);
    }
}

impl Index<ObjectId> for Catalog<'_> {
    type Output = Holding;

    fn index(&self, id: ObjectId) -> &Holding {
        &self.holdings[id]
    }
}
