//! Turns what each task reads and writes, in file order, into dependencies and exclusions.

use std::collections::HashMap;

use super::objects::ObjectId;
use crate::sql::names::NameHash;

pub type TaskId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    /// Every task reads it and a barrier writes it, which makes epochs.
    Everything,
    Definition(ObjectId),
    Rows(ObjectId),
    /// A constraint's name within a database.
    Constraint(ObjectId, NameHash),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    /// Adds rows whose order does not matter. Like reads, these go together.
    Append,
    Write,
}

/// "Not together": a table that no two tasks may hold at once, unless both share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lock {
    pub table: u32,
    pub shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub task: u32,
    /// The later task needs this one's result. Otherwise it only comes after, and a failure does not stop it.
    pub needed: bool,
}

/// A task as the scheduler sees it.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// The tasks that wait for it; always later ones.
    pub next: Vec<Edge>,
    pub locks: Vec<Lock>,
    /// Higher starts first.
    pub priority: u64,
    /// It counts against `--load-concurrency`.
    pub heavy: bool,
    /// It does nothing, and stands between two groups so that they need no edge for each pair.
    pub is_join: bool,
}

/// The latest accesses to a resource that may go together, and those that they wait for.
struct Group {
    access: Access,
    tasks: Vec<u32>,
    after: Option<Edge>,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    groups: Groups,
}

#[derive(Default)]
struct Groups {
    /// `Everything`, then each object's definition and rows.
    dense: Vec<Group>,
    constraints: HashMap<(ObjectId, NameHash), Group>,
}

impl Groups {
    fn of(&mut self, resource: Resource) -> &mut Group {
        let unused = || Group {
            access: Access::Write,
            tasks: Vec::new(),
            after: None,
        };
        let index = match resource {
            Resource::Everything => 0,
            Resource::Definition(object) => 2 * object.index() + 1,
            Resource::Rows(object) => 2 * object.index() + 2,
            Resource::Constraint(database, name) => {
                return self
                    .constraints
                    .entry((database, name))
                    .or_insert_with(unused);
            }
        };
        self.dense
            .resize_with(self.dense.len().max(index + 1), unused);
        &mut self.dense[index]
    }
}

impl Graph {
    /// Adds a task after all that it conflicts with. Joins may be added before it.
    pub fn add(&mut self, mut node: Node, mut accesses: Vec<(Resource, Access)>) -> TaskId {
        accesses.sort_unstable();
        accesses.dedup_by(|(resource, access), (kept, kept_access)| {
            if resource == kept && access != kept_access {
                *kept_access = Access::Write;
            }
            resource == kept
        });
        node.locks.sort_unstable();
        node.locks.dedup_by_key(|lock| lock.table);
        node.locks.shrink_to_fit();

        let mut after = Vec::new();
        for &(resource, access) in &accesses {
            let group = self.groups.of(resource);
            if (group.access != access || access == Access::Write) && !group.tasks.is_empty() {
                let needed = group.access != Access::Read && resource != Resource::Everything;
                let task = match std::mem::take(&mut group.tasks)[..] {
                    [only] => only,
                    ref several => {
                        let join = self.nodes.len() as u32;
                        several.iter().for_each(|&task| {
                            self.nodes[task as usize]
                                .next
                                .push(Edge { task: join, needed })
                        });
                        self.nodes.push(Node {
                            is_join: true,
                            ..Node::default()
                        });
                        join
                    }
                };
                group.after = Some(Edge { task, needed });
            }
            group.access = access;
            after.extend(group.after);
        }
        let id = self.nodes.len() as u32;
        after.sort_unstable_by_key(|edge| (edge.task, !edge.needed));
        after.dedup_by_key(|edge| edge.task);
        for edge in after {
            self.nodes[edge.task as usize]
                .next
                .push(Edge { task: id, ..edge });
        }
        for (resource, _) in accesses {
            self.groups.of(resource).tasks.push(id);
        }
        self.nodes.push(node);
        id as TaskId
    }
}
