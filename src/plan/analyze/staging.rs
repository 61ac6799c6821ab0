//! Whether a script leaves the same when it runs in shadow databases, and what it leaves.
//!
//! A shadow starts empty and has another name. So the script may drop or replace what the live database has,
//! and its definitions may name what stays there. But it must not read or change any of that, nor anything
//! outside its own databases.

use std::collections::{BTreeMap, BTreeSet};

use super::Analysis;
use super::admission::Admission;
use super::catalog::{Catalog, Presence};
use super::storage::Engine;
use super::walk::Examined;
use crate::plan::reason::Reason;
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, Handling, OtherKind, SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::Guard;
use crate::sql::parse::table::Extent;

/// Why a statement cannot run in a shadow in place of the live database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    UnknownEffects(Reason),
    /// It changes only the session, to values that are not known.
    UnknownSettings,
    /// It reads or changes this object, which the target has already.
    UsesFound(ObjectId),
    /// It would create this object, but leaves the target's in its place.
    KeepsFound(ObjectId),
    /// Its rows are checked against this table of the target's.
    ChecksAgainstFound(ObjectId),
    /// It drops this object without `IF EXISTS`, and nothing has that name.
    DropsAbsent(ObjectId),
    SystemDatabase(ObjectId),
    ChangesServer,
    /// It asks for the name of its database, or looks at the server's list of tables.
    SeesShadow,
    /// It drops this database after it has worked in it, or for good.
    DropsDatabaseLate(ObjectId),
    /// This table's rows may be kept in other tables, or on another server.
    PassesRowsOn(ObjectId),
    /// It makes this MERGE table, which would go on naming the shadow's tables.
    NamesItsParts(ObjectId),
}

/// A database that the script writes to.
#[derive(Clone, Debug, Default)]
pub struct StagedDatabase {
    /// The `CREATE DATABASE` that takes effect.
    pub created_by: Option<SegmentId>,
    /// That statement takes effect on any target, or else fails.
    pub is_surely_created: bool,
    pub is_altered: bool,
    /// The script makes or changes something in it.
    pub is_used: bool,
    dropped_by: Option<SegmentId>,
}

/// An object that the script makes and leaves.
#[derive(Clone, Debug)]
pub struct Made {
    pub kind: ObjectKind,
    pub created_by: SegmentId,
    /// The `ALTER`s of a view, routine, event or sequence.
    pub redefined_by: Vec<SegmentId>,
    /// For a view: a table that it names was changed after it, so its text may now mean something else.
    pub has_outdated_text: bool,
    /// For a view: a view that it names was made again after it, so a `*` in it may now mean other columns.
    pub reads_later_view: bool,
}

#[derive(Default)]
pub struct Staging {
    pub hindrances: Vec<(SegmentId, Hindrance)>,
    pub databases: BTreeMap<ObjectId, StagedDatabase>,
    pub made: BTreeMap<ObjectId, Made>,
    /// The objects of those databases that the target had, and that the script leaves.
    pub staying: BTreeSet<ObjectId>,
    /// The target's objects that a definition cannot be made without. Each needs a stand-in in the shadow.
    pub needed_by_definitions: BTreeSet<ObjectId>,
    /// The parents of foreign keys that are not checked, and the sequences that a default may name.
    needed_if_staying: BTreeSet<ObjectId>,
}

impl Staging {
    pub fn of(analysis: &Analysis) -> Staging {
        let script = analysis.script;
        let mut staging = Staging::default();
        for name in script.written_databases() {
            let database = script.objects.find_database(name);
            staging
                .databases
                .extend(database.map(|id| (id, StagedDatabase::default())));
        }

        let mut walk = analysis.walk();
        let mut last_reshaped = BTreeMap::new();
        for id in script.segments.indices() {
            let examined = walk.examine(id);
            let hindrance = staging
                .follow_database(&examined)
                .or(staging.hindrance_of(&examined, &walk.catalog));
            staging
                .hindrances
                .extend(hindrance.map(|found| (id, found)));
            staging.follow_definition(&examined, &walk.catalog);
            for object in reshaped_by(&examined) {
                last_reshaped.insert(object, id);
            }
            walk.apply(&examined);
        }
        staging.finish(&walk.catalog, &last_reshaped);
        staging
    }

    fn follow_database(&mut self, examined: &Examined) -> Option<Hindrance> {
        let kind = &examined.segment.kind;
        let object = kind.object()?;
        let database = self.databases.get_mut(&object)?;
        match kind {
            SegmentKind::Drop(_) => database.dropped_by = Some(examined.id),
            SegmentKind::Create(create) if examined.makes_object => {
                let follows_drop = database.dropped_by.take().is_some();
                database.created_by = Some(examined.id);
                database.is_surely_created = follows_drop
                    || (create.guard != Guard::IfNotExists
                        && create.handling == Handling::AsWritten);
            }
            SegmentKind::AlterDatabase(_) => {
                database.is_altered = true;
                database.is_used = true;
                return None;
            }
            _ => return None,
        }
        let empties_it = examined.makes_object && database.is_surely_created;
        if database.is_used && (empties_it || database.dropped_by.is_some()) {
            return Some(Hindrance::DropsDatabaseLate(object));
        }
        None
    }

    fn hindrance_of(&self, examined: &Examined, catalog: &Catalog) -> Option<Hindrance> {
        let script = catalog.script;
        let kind = &examined.segment.kind;
        let object = kind.object()?;
        if kind.other_kind().is_some_and(OtherKind::is_administration) {
            if script.table_maintenance.contains(&examined.id) {
                return None;
            }
            return Some(Hindrance::ChangesServer);
        }
        if only_changes_settings(examined, script) {
            return Some(Hindrance::UnknownSettings);
        }
        if kind.other_kind() == Some(&OtherKind::Unknown) {
            return Some(Hindrance::UnknownEffects(Reason::NotUnderstood));
        }
        if let Some(reason) = examined.effects.reason_to_reach_further() {
            return Some(Hindrance::UnknownEffects(reason));
        }
        let seen = examined.effects.seen();
        let mut written = seen.writes.iter().copied().chain([object]);
        if let Some(system) = written.find(|&id| script.objects[id].is_system()) {
            let database = script.objects.database_of(system);
            return Some(Hindrance::SystemDatabase(database));
        }
        if seen.session.reads_database_name || seen.session.reads_information_schema {
            return Some(Hindrance::SeesShadow);
        }

        match kind {
            SegmentKind::Drop(dropped) => {
                let mut objects = dropped.objects.iter().copied();
                let absent = objects.find(|&id| !catalog.exists(id))?;
                let must_exist = catalog.is_surveyed && !dropped.if_exists && !dropped.is_partial;
                return must_exist.then_some(Hindrance::DropsAbsent(absent));
            }
            SegmentKind::AlterDatabase(_) => return None,
            SegmentKind::Create(create) if create.kind == ObjectKind::Database => return None,
            SegmentKind::Create(create) => {
                let is_in_the_way = matches!(examined.admission, Admission::InTheWay(_));
                if !examined.makes_object && !is_in_the_way && catalog.is_found(object) {
                    return Some(Hindrance::KeepsFound(object));
                }
                if !matches!(create.body, Body::Select(_)) {
                    return None;
                }
            }
            _ => {}
        }

        let is_replaced = |id| examined.makes_object && id == object;
        for &id in seen.writes.iter().chain(&seen.cascades) {
            if catalog.is_found(id) && !is_replaced(id) {
                return Some(Hindrance::UsesFound(id));
            }
            let changes_rows =
                !kind.commits_implicitly() || matches!(kind, SegmentKind::Truncate(_));
            if changes_rows && catalog.may_keep_rows_elsewhere(id) {
                return Some(Hindrance::PassesRowsOn(id));
            }
        }
        for &id in &seen.reads {
            let database = script.objects.database_of(id);
            if catalog.is_found(id) && !is_replaced(id) && self.databases.contains_key(&database) {
                return Some(Hindrance::UsesFound(id));
            }
        }
        if copies_rows_elsewhere(examined, catalog) {
            return Some(Hindrance::PassesRowsOn(object));
        }
        self.found_parent(examined, catalog)
            .map(Hindrance::ChecksAgainstFound)
    }

    /// A table of the target's in which the segment's rows must find their parents.
    fn found_parent(&self, examined: &Examined, catalog: &Catalog) -> Option<ObjectId> {
        let script = catalog.script;
        let session = script.session(examined.segment);
        if !session.is_on("foreign_key_checks", catalog.server) {
            return None;
        }
        let mut parents = Vec::new();
        match &examined.segment.kind {
            SegmentKind::Alter(alter) => parents.extend(&alter.links.parents),
            kind if kind.commits_implicitly() => {}
            _ => {
                for &table in &examined.effects.seen().writes {
                    parents.extend(&catalog.foreign_keys(table).parents);
                }
            }
        }
        parents.into_iter().find(|&parent| {
            let database = script.objects.database_of(parent);
            catalog.is_found(parent) && self.databases.contains_key(&database)
        })
    }

    fn follow_definition(&mut self, examined: &Examined, catalog: &Catalog) {
        let objects = &catalog.script.objects;
        let Some(object) = examined.segment.kind.object() else {
            return;
        };
        let own_database = objects.database_of(object);
        let is_member = !matches!(
            objects[object].namespace,
            ObjectKind::Database | ObjectKind::Statement
        );
        if is_member && let Some(database) = self.databases.get_mut(&own_database) {
            database.is_used |= !matches!(examined.segment.kind, SegmentKind::Drop(_));
        }

        let default_database = catalog.default_database(examined.segment, object);
        let mut named: Vec<ObjectId> = Vec::new();
        let mut parents: Vec<ObjectId> = Vec::new();
        match &examined.segment.kind {
            SegmentKind::Create(create) if examined.makes_object && is_member => {
                match &create.body {
                    Body::Table(_, links) => parents.extend(&links.parents),
                    Body::Like(table) | Body::Trigger(table, _) => named.extend([table]),
                    Body::Code(mentions) if create.kind == ObjectKind::View => {
                        named.extend(objects.mentioned_by_view(mentions, default_database));
                    }
                    Body::Code(_) | Body::Plain | Body::Select(_) => {}
                }
                let made = Made {
                    kind: create.kind,
                    created_by: examined.id,
                    redefined_by: Vec::new(),
                    has_outdated_text: false,
                    reads_later_view: false,
                };
                self.made.insert(object, made);
            }
            SegmentKind::Alter(alter) => parents.extend(&alter.links.parents),
            SegmentKind::Other(other) => match &other.kind {
                OtherKind::Redefine(_) => {
                    named.extend(objects.mentioned(&other.mentions, default_database));
                    if let Some(made) = self.made.get_mut(&object) {
                        made.redefined_by.push(examined.id);
                    }
                }
                OtherKind::Rename(renames) => {
                    for rename in renames {
                        if let Some(mut made) = self.made.remove(&rename.old) {
                            made.has_outdated_text = true;
                            self.made.insert(rename.new, made);
                        }
                    }
                }
                _ => {}
            },
            _ => {}
        }

        let shape = match &examined.segment.kind {
            SegmentKind::Alter(alter) => Some(&alter.added),
            SegmentKind::Create(create) => match &create.body {
                Body::Table(shape, _) => Some(shape),
                _ => None,
            },
            _ => None,
        };
        if shape.is_some_and(|shape| shape.table.uses_sequence) {
            self.needed_if_staying
                .extend(found_sequences_beside(object, catalog));
        }
        let session = catalog.script.session(examined.segment);
        if session.is_on("foreign_key_checks", catalog.server) {
            named.append(&mut parents);
        }
        self.needed_if_staying.extend(parents);
        named.retain(|&id| id != object && catalog.is_found(id));
        self.needed_by_definitions.extend(named);
    }

    /// `catalog` has taken the whole script.
    fn finish(&mut self, catalog: &Catalog, last_reshaped: &BTreeMap<ObjectId, SegmentId>) {
        let objects = &catalog.script.objects;
        self.made
            .retain(|&id, _| matches!(catalog[id].presence, Presence::Made(_)));
        for (&id, made) in &mut self.made {
            if made.kind == ObjectKind::View
                && let Some(code) = &catalog[id].code
            {
                let sources = objects.mentioned_by_view(&code.mentions, code.database);
                for source in sources {
                    if last_reshaped.get(&source) <= Some(&made.created_by) {
                        continue;
                    }
                    if catalog.kind(source) == Some(ObjectKind::View) {
                        made.reads_later_view = true;
                    } else {
                        made.has_outdated_text = true;
                    }
                }
            }
            let shape = catalog[id].shape.as_ref();
            if shape.is_some_and(|shape| shape.table.is_merge()) {
                self.hindrances
                    .push((made.created_by, Hindrance::NamesItsParts(id)));
            }
        }
        for (&id, database) in &self.databases {
            if let Some(drop) = database.dropped_by
                && !database.is_used
            {
                self.hindrances
                    .push((drop, Hindrance::DropsDatabaseLate(id)));
            }
            let members = catalog.members(id);
            self.staying
                .extend(members.filter(|&member| catalog.is_found(member)));
        }
        let needed = self.needed_if_staying.intersection(&self.staying);
        self.needed_by_definitions.extend(needed);
        self.hindrances.sort_by_key(|(segment, _)| *segment);
    }
}

/// The target's own sequences in a table's database.
pub fn found_sequences_beside<'a>(
    table: ObjectId,
    catalog: &'a Catalog,
) -> impl Iterator<Item = ObjectId> + 'a {
    let members = catalog.members(catalog.script.objects.database_of(table));
    members.filter(|&id| catalog[id].presence == Presence::Found(ObjectKind::Sequence))
}

/// Whether it fills a table while giving that an engine which passes rows on.
fn copies_rows_elsewhere(examined: &Examined, catalog: &Catalog) -> bool {
    const ENGINES: [&str; 5] = ["federated", "connect", "spider", "merge", "mrg_myisam"];
    let session = catalog.script.session(examined.segment);
    match &examined.segment.kind {
        SegmentKind::Alter(alter) => {
            let engine = alter.added.table.engine.as_deref();
            engine.is_some()
                && Engine::given(engine, session, catalog.server) == Engine::Unconfirmed
        }
        SegmentKind::Create(create) => match &create.body {
            Body::Select(mentions) => {
                let words = &mentions.words;
                words.contains("engine") && ENGINES.iter().any(|engine| words.contains(*engine))
            }
            _ => false,
        },
        _ => false,
    }
}

/// Whether it is a `SET` that cannot be followed, and that names no object.
pub fn only_changes_settings(examined: &Examined, script: &Script) -> bool {
    let SegmentKind::Other(other) = &examined.segment.kind else {
        return false;
    };
    let seen = examined.effects.seen();
    other.kind == OtherKind::Unknown
        && script.computed_settings.contains(&examined.id)
        && other.mentions.qualified.is_empty()
        && seen.reads.is_empty()
        && seen.writes.is_empty()
}

/// The objects that may have other columns afterwards, or be gone.
fn reshaped_by(examined: &Examined) -> Vec<ObjectId> {
    match &examined.segment.kind {
        SegmentKind::Alter(alter) if alter.extent > Extent::Keys => vec![alter.table],
        SegmentKind::Drop(dropped) => dropped.objects.to_vec(),
        SegmentKind::Create(create) if examined.makes_object => vec![create.object],
        SegmentKind::Other(other) => match &other.kind {
            OtherKind::Redefine(ObjectKind::View) => vec![other.object],
            OtherKind::Rename(renames) => {
                let names = renames.iter().flat_map(|rename| [rename.old, rename.new]);
                names.collect()
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}
