//! Gathers the statements that define each table, so that the server can try them before anything is
//! dropped.

use std::collections::HashMap;

use index_vec::{IndexVec, define_index_type};

use super::analyze::Analysis;
use super::analyze::admission::Admission;
use super::analyze::catalog::{Catalog, Presence};
use super::analyze::storage::Engine;
use super::analyze::walk::Examined;
use crate::script::objects::ObjectId;
use crate::script::segment::{Alter, Body, Create, Links, OtherKind, SegmentId, SegmentKind};
use crate::sql::names::{NameHash, ObjectKind, is_valid_name};
use crate::sql::parse::table::Extent;

/// A table that is altered more often is tried up to there.
const MOST_STATEMENTS: usize = 32;

define_index_type! {
    pub struct DefinitionId = u32;
}

/// The database from which a table that names no character set gets one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inherited {
    /// As the target has it.
    Found,
    Created(SegmentId),
    Altered(SegmentId),
}

/// One life of a table: its `CREATE`, and the `ALTER`s that follow as long as they only add and change.
#[derive(Debug)]
pub struct Definition {
    pub table: ObjectId,
    pub statements: Vec<SegmentId>,
    pub inherited: Inherited,
}

/// One foreign key in the script.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub child: DefinitionId,
    pub statement: SegmentId,
    /// Its place among the statement's foreign keys.
    pub position: usize,
}

/// A moment at which the server judges a foreign key.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub reference: Reference,
    /// `None` if the parent is missing, with foreign key checks on.
    pub parent: Option<DefinitionId>,
    /// The statement that brings the two together.
    pub at: SegmentId,
}

/// A constraint that has the name of another table's in the same database. Whether that is allowed depends
/// on their kinds, and on the server.
#[derive(Clone, Copy, Debug)]
pub struct Namesake {
    pub name: NameHash,
    pub table: DefinitionId,
    pub at: SegmentId,
    /// `None` if the other table is the target's.
    pub other: Option<DefinitionId>,
}

#[derive(Debug, Default)]
pub struct Definitions {
    pub tables: IndexVec<DefinitionId, Definition>,
    pub links: Vec<Link>,
    pub namesakes: Vec<Namesake>,
    /// `CREATE TABLE`s that would do more than make an empty table, or that restow does not understand. The
    /// server can only parse them.
    pub others: Vec<SegmentId>,
}

struct Gatherer<'a> {
    analysis: &'a Analysis<'a>,
    found: Definitions,
    /// The definitions that hold all that has been done to their tables, unless those have been dropped.
    current: HashMap<ObjectId, DefinitionId>,
    /// Foreign keys by the parent that the script has not made yet.
    waiting: HashMap<ObjectId, Vec<Reference>>,
    databases: HashMap<ObjectId, Inherited>,
    /// The last table in each database to have been given a constraint of some name.
    constraint_holders: HashMap<(ObjectId, NameHash), ObjectId>,
}

impl Definitions {
    /// It stops where the script may change what the server accepts.
    pub fn of(analysis: &Analysis) -> Definitions {
        let script = analysis.script;
        let mut gatherer = Gatherer {
            analysis,
            found: Definitions::default(),
            current: HashMap::new(),
            waiting: HashMap::new(),
            databases: HashMap::new(),
            constraint_holders: HashMap::new(),
        };
        let mut walk = analysis.walk();
        for table in script.objects.ids() {
            for &name in &walk.catalog.foreign_keys(table).constraints {
                let key = (script.objects.database_of(table), name);
                gatherer.constraint_holders.insert(key, table);
            }
        }
        for id in script.segments.indices() {
            let examined = walk.examine(id);
            if !analysis.is_catalog_certain(id) || script.may_reconfigure_server(id) {
                let label = examined.segment.kind.object().map(|id| &script.objects[id]);
                if label.is_some_and(|label| &*label.name == "CREATE TABLE") {
                    gatherer.found.others.push(id);
                }
                break;
            }
            walk.apply(&examined);
            if examined.admission != Admission::Skip {
                gatherer.add(&examined, &walk.catalog);
            }
        }
        gatherer.found
    }
}

impl Gatherer<'_> {
    /// The catalog has taken the segment already.
    fn add(&mut self, examined: &Examined, catalog: &Catalog) {
        match &examined.segment.kind {
            SegmentKind::Create(create) if examined.makes_object => {
                self.add_create(examined, create, catalog);
            }
            SegmentKind::Alter(alter) => self.add_alter(examined, alter, catalog),
            SegmentKind::AlterDatabase(database) => {
                self.databases
                    .insert(*database, Inherited::Altered(examined.id));
            }
            kind => {
                if let Some(OtherKind::Rename(renames)) = kind.other_kind() {
                    for rename in renames {
                        self.current.remove(&rename.old);
                        self.current.remove(&rename.new);
                    }
                }
            }
        }
    }

    fn add_create(&mut self, examined: &Examined, create: &Create, catalog: &Catalog) {
        let objects = &self.analysis.script.objects;
        let table = create.object;
        self.current.remove(&table);
        let children = self.waiting.remove(&table).unwrap_or_default();
        if create.kind == ObjectKind::Database {
            self.databases
                .insert(table, Inherited::Created(examined.id));
        }
        if create.kind != ObjectKind::Table || objects[table].is_system() {
            return;
        }
        // A trial under another name would hide what is wrong with this one.
        let has_valid_name = is_valid_name(&objects[table].name);
        let links = match &create.body {
            Body::Table(_, links) if has_valid_name && stands_alone(table, catalog) => links,
            _ => return self.found.others.push(examined.id),
        };

        let inherited = self.databases.get(&objects.database_of(table));
        let definition = self.found.tables.push(Definition {
            table,
            statements: vec![examined.id],
            inherited: inherited.copied().unwrap_or(Inherited::Found),
        });
        self.current.insert(table, definition);
        self.add_references(examined, definition, links, catalog);
        self.add_namesakes(examined.id, definition, links, catalog);
        for reference in children {
            let child = self.found.tables[reference.child].table;
            if self.definition_of(child, catalog) == Some(reference.child) {
                self.found.links.push(Link {
                    reference,
                    parent: Some(definition),
                    at: examined.id,
                });
            }
        }
    }

    fn add_alter(&mut self, examined: &Examined, alter: &Alter, catalog: &Catalog) {
        let Some(definition) = self.definition_of(alter.table, catalog) else {
            return;
        };
        let statements = &mut self.found.tables[definition].statements;
        // What it drops or renames may be a constraint, and those have other names in a trial.
        if alter.extent > Extent::Columns
            || statements.len() >= MOST_STATEMENTS
            || !stands_alone(alter.table, catalog)
        {
            self.current.remove(&alter.table);
            return;
        }
        statements.push(examined.id);
        self.add_references(examined, definition, &alter.links, catalog);
        self.add_namesakes(examined.id, definition, &alter.links, catalog);
    }

    fn add_namesakes(
        &mut self,
        at: SegmentId,
        table: DefinitionId,
        links: &Links,
        catalog: &Catalog,
    ) {
        let own = self.found.tables[table].table;
        let database = self.analysis.script.objects.database_of(own);
        for &name in &links.constraints {
            let Some(holder) = self.constraint_holders.insert((database, name), own) else {
                continue;
            };
            let other = self.definition_of(holder, catalog);
            // An ALTER or a rename may have taken the name from a table of the target.
            let history = catalog.history(holder);
            let is_as_found = catalog.is_found(holder)
                && history.redefinitions == 0
                && !history.has_unknown_links;
            if holder != own
                && (other.is_some() || is_as_found)
                && catalog.foreign_keys(holder).constraints.contains(&name)
            {
                self.found.namesakes.push(Namesake {
                    name,
                    table,
                    at,
                    other,
                });
            }
        }
    }

    fn add_references(
        &mut self,
        examined: &Examined,
        child: DefinitionId,
        links: &Links,
        catalog: &Catalog,
    ) {
        let session = self.analysis.script.session(examined.segment);
        let checks_parents = session.is_on("foreign_key_checks", self.analysis.server);
        for (position, &table) in links.parents.iter().enumerate() {
            let reference = Reference {
                child,
                statement: examined.id,
                position,
            };
            let parent = self.definition_of(table, catalog);
            if parent.is_some() || (checks_parents && !catalog.exists(table)) {
                self.found.links.push(Link {
                    reference,
                    parent,
                    at: examined.id,
                });
            } else {
                self.waiting.entry(table).or_default().push(reference);
            }
        }
    }

    fn definition_of(&self, table: ObjectId, catalog: &Catalog) -> Option<DefinitionId> {
        if catalog[table].presence != Presence::Made(ObjectKind::Table) {
            return None;
        }
        self.current.get(&table).copied()
    }
}

/// Whether making the table touches no other table, sequence or server.
fn stands_alone(table: ObjectId, catalog: &Catalog) -> bool {
    let storage = catalog[table].storage;
    storage.engine != Engine::Unconfirmed && !storage.uses_sequence
}
