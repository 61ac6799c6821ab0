//! Gives every named thing a small number.

use std::collections::HashMap;
use std::ops::Index;
use std::sync::Arc;

use index_vec::{IndexVec, define_index_type};

use crate::sql::names::{NameCase, NameHash, ObjectKind, fold_case};
use crate::sql::parse::mentions::Mentions;
use crate::target::{ObjectName, Survey};

define_index_type! {
    /// A name. What it holds, if anything, can change along the script.
    pub struct ObjectId = u32;
}

#[derive(Clone, Debug)]
struct Object {
    name: Arc<ObjectName>,
    database: ObjectId,
    /// The previous object of this database whose name has the same hash, as it has in any case.
    namesake: Option<ObjectId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct FoldedName {
    /// `None` for a database itself.
    database: Option<ObjectId>,
    name: NameHash,
}

#[derive(Clone, Debug, Default)]
pub struct Objects {
    all: IndexVec<ObjectId, Object>,
    /// The latest object of each name. `namesake` leads from it to the others.
    latest: HashMap<FoldedName, ObjectId>,
    name_case: NameCase,
}

impl Objects {
    pub fn new(name_case: NameCase) -> Objects {
        Objects {
            name_case,
            ..Objects::default()
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = ObjectId> + use<> {
        (0..self.all.len()).map(ObjectId::new)
    }

    /// An array with `value` for every object.
    pub fn map_to<T: Clone>(&self, value: T) -> IndexVec<ObjectId, T> {
        IndexVec::from_vec(vec![value; self.all.len()])
    }

    pub fn add_database(&mut self, name: &str) -> ObjectId {
        match self.find_database(name) {
            Some(id) => id,
            None => self.add(ObjectKind::Database, None, name),
        }
    }

    pub fn add_member(&mut self, kind: ObjectKind, database: ObjectId, name: &str) -> ObjectId {
        match self.find(kind, Some(database), name) {
            Some(id) => id,
            None => self.add(kind.namespace(), Some(database), name),
        }
    }

    /// Adds a statement that stands for itself in the report.
    pub fn add_statement(&mut self, database: ObjectId, label: &str) -> ObjectId {
        let name = ObjectName {
            namespace: ObjectKind::Statement,
            database: self[database].database.clone(),
            name: label.into(),
        };
        self.all.push(Object {
            name: Arc::new(name),
            database,
            namesake: None,
        })
    }

    /// Gives the target's objects their numbers too.
    pub fn add_surveyed(&mut self, survey: &Survey) {
        for name in &survey.databases {
            self.add_database(name);
        }
        for found in &survey.objects {
            let database = self.add_database(&found.database);
            self.add_member(found.kind, database, &found.name);
        }
        for constraint in &survey.constraints {
            if let Some((database, table)) = &constraint.parent {
                let database = self.add_database(database);
                self.add_member(ObjectKind::Table, database, table);
            }
        }
    }

    fn add(&mut self, namespace: ObjectKind, database: Option<ObjectId>, name: &str) -> ObjectId {
        let id = self.all.next_idx();
        let key = FoldedName {
            database,
            name: NameHash::of(name),
        };
        let namesake = self.latest.insert(key, id);
        let name = ObjectName {
            namespace,
            database: match database {
                Some(database) => self[database].database.clone(),
                None => name.into(),
            },
            name: name.into(),
        };
        self.all.push(Object {
            name: Arc::new(name),
            database: database.unwrap_or(id),
            namesake,
        })
    }

    pub fn find_database(&self, name: &str) -> Option<ObjectId> {
        self.find(ObjectKind::Database, None, name)
    }

    pub fn find_member(&self, kind: ObjectKind, database: &str, name: &str) -> Option<ObjectId> {
        self.find(kind, Some(self.find_database(database)?), name)
    }

    fn find(&self, kind: ObjectKind, database: Option<ObjectId>, name: &str) -> Option<ObjectId> {
        let is_same_name = |known: &str| match kind {
            ObjectKind::Procedure | ObjectKind::Function | ObjectKind::Event => {
                fold_case(known) == fold_case(name)
            }
            ObjectKind::Trigger => known == name,
            _ => self.name_case.is_same(known, name),
        };
        self.named(database, name)
            .find(|&id| self[id].namespace == kind.namespace() && is_same_name(&self[id].name))
    }

    /// All that a word could mean in a database. With none, the databases of that name.
    fn named(
        &self,
        database: Option<ObjectId>,
        word: &str,
    ) -> impl Iterator<Item = ObjectId> + use<'_> {
        let key = FoldedName {
            database,
            name: NameHash::of(word),
        };
        let latest = self.latest.get(&key).copied();
        std::iter::successors(latest, |&id| self.all[id].namesake)
    }

    /// All that `qualifier.name` could mean, both in lower case.
    pub fn qualified(&self, qualifier: &str, name: &str) -> Vec<ObjectId> {
        let mut objects = Vec::new();
        for database in self.named(None, qualifier) {
            objects.extend(self.named(Some(database), name));
        }
        objects
    }

    /// The tables, views, sequences and routines that a text could mean, when bare names are in
    /// `database`. It errs on the side of too many: a column named like a table counts as that table.
    pub fn mentioned(&self, mentions: &Mentions, database: ObjectId) -> Vec<ObjectId> {
        self.meant_by(&mentions.words, mentions, database)
    }

    /// The same for a view's query, in which the columns that a dumper writes out are plain to see.
    pub fn mentioned_by_view(&self, mentions: &Mentions, database: ObjectId) -> Vec<ObjectId> {
        let words = mentions.words.difference(&mentions.only_in_columns);
        self.meant_by(words, mentions, database)
    }

    fn meant_by<'a>(
        &self,
        words: impl IntoIterator<Item = &'a Box<str>>,
        mentions: &Mentions,
        database: ObjectId,
    ) -> Vec<ObjectId> {
        let mut objects = Vec::new();
        for word in words {
            objects.extend(self.named(Some(database), word));
        }
        for name in &mentions.qualified {
            objects.extend(self.qualified(&name.qualifier, &name.name));
        }
        objects
            .retain(|&id| !matches!(self[id].namespace, ObjectKind::Trigger | ObjectKind::Event));
        objects
    }

    /// The database that an object is in. A database is in itself.
    pub fn database_of(&self, id: ObjectId) -> ObjectId {
        self.all[id].database
    }

    /// The name, for a task that must hold it without the script.
    pub fn shared(&self, id: ObjectId) -> Arc<ObjectName> {
        self.all[id].name.clone()
    }
}

impl Index<ObjectId> for Objects {
    type Output = ObjectName;

    fn index(&self, id: ObjectId) -> &ObjectName {
        &self.all[id].name
    }
}
