//! Turns what each task reads and writes, in file order, into dependencies and exclusions.

use std::collections::HashMap;

use index_vec::{IndexVec, define_index_type};
use smallvec::SmallVec;

pub use super::analyze::impact::Impact;
use crate::script::objects::ObjectId;
use crate::sql::names::NameHash;

define_index_type! {
    /// A task's place in file order. A task waits only for tasks with lower numbers.
    pub struct TaskId = u32;
}

define_index_type! {
    /// A table, as far as the scheduler needs to tell one from another.
    pub struct LockId = u32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    /// Every task reads it, and a barrier writes it.
    Everything,
    Definition(ObjectId),
    Rows(ObjectId),
    /// A constraint's name within a database.
    Constraint(ObjectId, NameHash),
    /// All that any view stands on. Creating a view on another view reads it, which spares listing
    /// the tables at every depth below.
    ViewSources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    /// A change whose order among others like it does not matter. Like reads, these go together.
    Append,
    Write,
    /// A write that may remove what the target held. If an earlier read has failed, such as that of a copy,
    /// it must not run even under `--keep-going`.
    Remove,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockMode {
    Exclusive,
    Shared,
}

/// "Not together", which is not the same as "after": no two tasks hold a table at once, unless both
/// share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lock {
    pub table: LockId,
    pub mode: LockMode,
}

/// Why a task waits for an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    /// It needs that one to succeed.
    ForSuccess,
    /// It only comes after. Under `--keep-going` a failure does not stop it.
    ForEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub task: TaskId,
    pub wait: Wait,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weight {
    /// A join, which needs no connection.
    None,
    #[default]
    Light,
    /// It sends many rows. This and `Build` are the heavy ones, which count against `--load-concurrency`.
    Load,
    /// It has the server sort or copy a large table.
    Build,
}

/// A task as the scheduler sees it.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// The tasks that wait for it.
    pub next: Vec<Edge>,
    pub locks: Vec<Lock>,
    /// Higher starts first.
    pub priority: u64,
    pub weight: Weight,
    pub impact: Impact,
}

/// The latest accesses to a resource that may go together, and what they all wait for.
#[derive(Default)]
struct Group {
    access: Option<Access>,
    /// Every object has two groups, and most hold one task.
    tasks: SmallVec<[TaskId; 4]>,
    after: Option<Edge>,
}

#[derive(Default)]
struct ObjectGroups {
    definition: Group,
    rows: Group,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: IndexVec<TaskId, Node>,
    object_groups: IndexVec<ObjectId, ObjectGroups>,
    other_groups: HashMap<Resource, Group>,
    /// The last task that destroys something, and all after it.
    since_destruction: Vec<TaskId>,
    /// Together these come after all work so far that does not merely add to what the target held.
    before_additions: Vec<TaskId>,
}

impl Graph {
    /// Adds a task after all that it conflicts with. Joins may be added before it.
    pub fn add(&mut self, mut node: Node, accesses: Vec<(Resource, Access)>) -> TaskId {
        // An exclusive lock sorts first, and so is the one that stays.
        node.locks.sort_unstable();
        node.locks.dedup_by_key(|lock| lock.table);
        node.locks.shrink_to_fit();
        let accesses = one_access_for_each(accesses);

        let mut waits_for = Vec::new();
        for &(resource, access) in &accesses {
            waits_for.extend(self.enter_group(resource, access));
        }
        match node.impact {
            Impact::None => {}
            // The client would not have come this far if earlier work failed. Additions still run
            // beside each other, or a dump of rows alone would load one table at a time.
            Impact::Adds => {
                let earlier = std::mem::take(&mut self.before_additions);
                if let Some(edge) = self.join(&earlier, Wait::ForEnd) {
                    self.before_additions.push(edge.task);
                    waits_for.push(edge);
                }
            }
            Impact::Destroys => {
                let earlier = std::mem::take(&mut self.since_destruction);
                waits_for.extend(self.join(&earlier, Wait::ForSuccess));
            }
        }

        let id = self.nodes.next_idx();
        // Of two edges to one task, the stricter sorts first and stays.
        waits_for.sort_unstable();
        waits_for.dedup_by_key(|edge| edge.task);
        for Edge { task, wait } in waits_for {
            self.nodes[task].next.push(Edge { task: id, wait });
        }
        for (resource, _) in accesses {
            self.group(resource).tasks.push(id);
        }
        self.since_destruction.push(id);
        if node.impact != Impact::Adds {
            self.before_additions.push(id);
        }
        self.nodes.push(node)
    }

    fn group(&mut self, resource: Resource) -> &mut Group {
        let (Resource::Definition(object) | Resource::Rows(object)) = resource else {
            return self.other_groups.entry(resource).or_default();
        };
        while self.object_groups.len() <= object.index() {
            self.object_groups.push(ObjectGroups::default());
        }
        match resource {
            Resource::Definition(_) => &mut self.object_groups[object].definition,
            _ => &mut self.object_groups[object].rows,
        }
    }

    /// Starts a new group unless the access goes together with the last. Gives what it must wait for.
    fn enter_group(&mut self, resource: Resource, access: Access) -> Option<Edge> {
        let group = self.group(resource);
        if group.access == Some(access) && access < Access::Write {
            return group.after;
        }
        let only_orders = (group.access == Some(Access::Read) && access != Access::Remove)
            || matches!(resource, Resource::Everything | Resource::ViewSources);
        let wait = if only_orders {
            Wait::ForEnd
        } else {
            Wait::ForSuccess
        };
        let earlier = std::mem::take(&mut group.tasks);
        let after = self.join(&earlier, wait);
        let group = self.group(resource);
        group.access = Some(access);
        group.after = after;
        after
    }

    /// Gives one edge that stands for an edge from each of these tasks.
    fn join(&mut self, tasks: &[TaskId], wait: Wait) -> Option<Edge> {
        if tasks.len() <= 1 {
            return Some(Edge {
                task: *tasks.first()?,
                wait,
            });
        }
        let join = self.nodes.push(Node {
            weight: Weight::None,
            ..Node::default()
        });
        for &task in tasks {
            self.nodes[task].next.push(Edge { task: join, wait });
        }
        Some(Edge { task: join, wait })
    }
}

/// A task that uses a resource in two ways writes it.
fn one_access_for_each(mut accesses: Vec<(Resource, Access)>) -> Vec<(Resource, Access)> {
    accesses.sort_unstable();
    accesses.dedup();
    let mut merged: Vec<(Resource, Access)> = Vec::new();
    for (resource, access) in accesses {
        match merged.last_mut() {
            Some((last, last_access)) if *last == resource => {
                *last_access = access.max(Access::Write)
            }
            _ => merged.push((resource, access)),
        }
    }
    merged
}
