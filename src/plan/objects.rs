//! Gives every named thing a small number.

use std::collections::HashMap;
use std::ops::Index;

use crate::sql::names::{ObjectKind, qualified, quote_name};
use crate::sql::parse::mentions::Mentions;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(u32);

impl ObjectId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    /// `Table` for views and sequences too: which of them it is can change along the script.
    pub namespace: ObjectKind,
    /// A database is its own. The name of an unknown default database is empty.
    pub database: ObjectId,
    pub name: Box<str>,
    /// The previous object of this database whose name is the same in lower case.
    namesake: Option<ObjectId>,
}

#[derive(Clone, Debug, Default)]
pub struct Objects {
    all: Vec<Object>,
    /// The latest object by database (none for databases themselves) and lower-case name.
    by_name: HashMap<(Option<ObjectId>, Box<str>), ObjectId>,
    folds_case: bool,
}

impl Objects {
    pub fn new(folds_case: bool) -> Objects {
        Objects {
            folds_case,
            ..Objects::default()
        }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = ObjectId> + use<> {
        (0..self.all.len() as u32).map(ObjectId)
    }

    pub fn database(&mut self, name: &str) -> ObjectId {
        self.intern(ObjectKind::Database, None, name)
    }

    pub fn member(&mut self, kind: ObjectKind, database: ObjectId, name: &str) -> ObjectId {
        self.intern(kind.namespace(), Some(database), name)
    }

    /// A statement that stands for itself in the report.
    pub fn statement(&mut self, database: ObjectId, label: &str) -> ObjectId {
        self.all.push(Object {
            namespace: ObjectKind::Statement,
            database,
            name: label.into(),
            namesake: None,
        });
        ObjectId(self.all.len() as u32 - 1)
    }

    pub fn find(
        &self,
        kind: ObjectKind,
        database: Option<ObjectId>,
        name: &str,
    ) -> Option<ObjectId> {
        let any_case = match kind {
            ObjectKind::Procedure | ObjectKind::Function | ObjectKind::Event => true,
            ObjectKind::Trigger => false,
            _ => self.folds_case,
        };
        self.named(database, &name.to_lowercase()).find(|&id| {
            self[id].namespace == kind.namespace() && (any_case || *self[id].name == *name)
        })
    }

    fn intern(
        &mut self,
        namespace: ObjectKind,
        database: Option<ObjectId>,
        name: &str,
    ) -> ObjectId {
        self.find(namespace, database, name).unwrap_or_else(|| {
            let id = ObjectId(self.all.len() as u32);
            let namesake = self
                .by_name
                .insert((database, name.to_lowercase().into()), id);
            self.all.push(Object {
                namespace,
                database: database.unwrap_or(id),
                name: name.into(),
                namesake,
            });
            id
        })
    }

    /// Everything in a database, or every database, that a lower-case word could mean.
    fn named(
        &self,
        database: Option<ObjectId>,
        word: &str,
    ) -> impl Iterator<Item = ObjectId> + use<'_> {
        let latest = self.by_name.get(&(database, word.into())).copied();
        std::iter::successors(latest, |&id| self[id].namesake)
    }

    /// Everything that a statement's words could mean: in `database`, or in one that it names.
    pub fn mentioned(&self, mentions: &Mentions, database: ObjectId) -> Vec<ObjectId> {
        let within = |database| {
            mentions
                .words
                .iter()
                .flat_map(move |word| self.named(database, word))
        };
        within(None)
            .chain([database])
            .flat_map(|database| within(Some(database)))
            .collect()
    }

    pub fn database_name(&self, id: ObjectId) -> &str {
        &self[self[id].database].name
    }

    /// The name for people.
    pub fn shown(&self, id: ObjectId) -> String {
        let (object, database) = (&self[id], self.database_name(id));
        match object.namespace {
            ObjectKind::Database | ObjectKind::Statement => object.name.to_string(),
            _ if database.is_empty() => object.name.to_string(),
            _ => format!("{database}.{}", object.name),
        }
    }

    /// The name for the server.
    pub fn quoted(&self, id: ObjectId) -> String {
        match self[id].namespace {
            ObjectKind::Database => quote_name(&self[id].name),
            _ => qualified(self.database_name(id), &self[id].name),
        }
    }

    /// Whether it belongs to the server's own tables, which every other statement may depend on.
    pub fn is_system(&self, id: ObjectId) -> bool {
        let database = self.database_name(id);
        ["mysql", "sys", "performance_schema", "information_schema"]
            .iter()
            .any(|name| database.eq_ignore_ascii_case(name))
    }
}

impl Index<ObjectId> for Objects {
    type Output = Object;

    fn index(&self, id: ObjectId) -> &Object {
        &self.all[id.index()]
    }
}
