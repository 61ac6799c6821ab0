//! Decides which task starts next. Pure: it knows no clock, thread or server.
//!
//! Each task counts the tasks that it still waits for, and is ready at zero. Locks are kept apart from
//! that: a ready task whose table is taken is parked on that table. A table wakes its parked tasks one
//! at a time, so a much-wanted table costs no more than one wake-up for each task.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use index_vec::{IndexSlice, IndexVec, index_vec};

use crate::plan::graph::{Edge, Lock, LockId, LockMode, Node, TaskId, Wait, Weight};

/// ```text
/// Waiting ──> Ready ──> Running ──> Done | Failed
///    │         ↑ ↓         ↓
///    │        Parked     Resting ──> Ready
///    ├──> Done       a join
///    └──> Skipped    it needs a task that failed or was skipped; or, when ready, it is past the cut-off
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Waiting,
    Ready,
    Parked,
    Running,
    Resting,
    Done,
    Failed,
    Skipped,
}

/// How an attempt at a task has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttemptEnd {
    Done,
    Failed,
    /// It gives up its locks, and waits for `Schedule::retry`.
    Resting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Priority,
    /// With one connection nothing is gained by any other order.
    File,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most tasks that run at once.
    pub all: usize,
    /// The most light ones among them.
    pub light: usize,
    /// The most loads and builds together.
    pub heavy: usize,
    pub builds: usize,
}

/// The greatest starts first: the highest priority, then the earliest in the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    priority: u64,
    task: Reverse<TaskId>,
}

/// The tasks of one weight.
#[derive(Default)]
struct Queue {
    ready: BinaryHeap<Rank>,
    running: usize,
}

#[derive(Default)]
struct Table {
    sharers: usize,
    is_held_exclusively: bool,
    parked: BinaryHeap<Rank>,
    /// Parked tasks that want it alone. New sharers queue behind them, or a long load would starve them.
    parked_exclusive: usize,
}

impl Table {
    fn blocks(&self, mode: LockMode) -> bool {
        let must_wait_for_sharers = mode == LockMode::Exclusive || self.parked_exclusive > 0;
        self.is_held_exclusively || (self.sharers > 0 && must_wait_for_sharers)
    }
}

#[derive(Clone)]
struct Entry {
    state: State,
    /// How many tasks it still waits for.
    waits: u32,
    /// A task that it needs has failed or been skipped.
    lacks_input: bool,
}

pub struct Schedule<'a> {
    nodes: &'a IndexSlice<TaskId, [Node]>,
    order: Order,
    entries: IndexVec<TaskId, Entry>,
    light: Queue,
    loads: Queue,
    builds: Queue,
    tables: HashMap<LockId, Table>,
    /// The table that woke a task. It must wake the next once this one has moved on.
    woken_by: HashMap<TaskId, LockId>,
    /// The tasks that wait for one, where those are no longer the plan's.
    changed_edges: HashMap<TaskId, Vec<Edge>>,
    /// No task after this one starts.
    cut_off: Option<TaskId>,
    unfinished: usize,
    skipped: Vec<TaskId>,
}

impl<'a> Schedule<'a> {
    pub fn new(nodes: &'a IndexSlice<TaskId, [Node]>, order: Order) -> Self {
        let waiting = Entry {
            state: State::Waiting,
            waits: 0,
            lacks_input: false,
        };
        let mut entries = index_vec![waiting; nodes.len()];
        for edge in nodes.iter().flat_map(|node| &node.next) {
            entries[edge.task].waits += 1;
        }
        let roots = nodes
            .indices()
            .filter(|&task| entries[task].waits == 0)
            .collect();
        let mut schedule = Schedule {
            nodes,
            order,
            entries,
            light: Queue::default(),
            loads: Queue::default(),
            builds: Queue::default(),
            tables: HashMap::new(),
            woken_by: HashMap::new(),
            changed_edges: HashMap::new(),
            cut_off: None,
            unfinished: nodes.len(),
            skipped: Vec::new(),
        };
        schedule.release(roots);
        schedule
    }

    pub fn running(&self) -> usize {
        self.light.running + self.loads.running + self.builds.running
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished == 0
    }

    /// Whether tasks of this weight are ready and have no room, so that more width would be used.
    pub fn has_backlog(&self, weight: Weight) -> bool {
        !self.queue(weight).ready.is_empty()
    }

    /// The tasks that have been skipped since the last call.
    pub fn take_skipped(&mut self) -> Vec<TaskId> {
        std::mem::take(&mut self.skipped)
    }

    /// From now on no task after `last` starts. Tasks wait only for earlier ones, so the rest can finish.
    pub fn cut_off_after(&mut self, last: TaskId) {
        self.cut_off = Some(self.cut_off.map_or(last, |earlier| earlier.min(last)));
    }

    /// Makes each of these tasks, given in file order, wait for the one before it. None may be ready yet.
    pub fn run_in_order(&mut self, tasks: &[TaskId]) {
        for pair in tasks.windows(2) {
            let (task, wait) = (pair[1], Wait::ForEnd);
            self.edges_to_change(pair[0]).push(Edge { task, wait });
            self.entries[pair[1]].waits += 1;
        }
    }

    /// Lets the chosen ones of a task's successors start before it has ended.
    pub fn stop_waiting_for(&mut self, task: TaskId, is_chosen: impl Fn(TaskId) -> bool) {
        let edges = self.edges_to_change(task);
        let chosen = Vec::from_iter(edges.extract_if(.., |edge| is_chosen(edge.task)));
        let freed = self.follow(&chosen, State::Done);
        self.release(freed);
    }

    fn edges_to_change(&mut self, task: TaskId) -> &mut Vec<Edge> {
        let as_planned = || self.nodes[task].next.clone();
        self.changed_edges.entry(task).or_insert_with(as_planned)
    }

    /// Starts the best task that may start now.
    pub fn start(&mut self, limits: Limits) -> Option<TaskId> {
        while self.running() < limits.all {
            let task = self.pop_best(limits)?;
            let mut blocked_on = None;
            if self.cut_off.is_some_and(|last| task > last) {
                self.set_state(task, State::Skipped);
            } else if let Some(lock) = self.blocking_lock(task) {
                blocked_on = Some(lock.table);
                self.park(task, lock);
            } else {
                self.take_locks(task);
                self.set_state(task, State::Running);
            }
            if let Some(table) = self.woken_by.remove(&task)
                && blocked_on != Some(table)
            {
                self.wake_next(table);
            }
            if self.entries[task].state == State::Running {
                return Some(task);
            }
        }
        None
    }

    pub fn end(&mut self, task: TaskId, end: AttemptEnd) {
        let state = match end {
            AttemptEnd::Done => State::Done,
            AttemptEnd::Failed => State::Failed,
            AttemptEnd::Resting => State::Resting,
        };
        self.set_state(task, state);
        self.give_up_locks(task);
        if end != AttemptEnd::Resting {
            let freed = self.tell_successors(task);
            self.release(freed);
        }
    }

    /// Makes a resting task ready again.
    pub fn retry(&mut self, task: TaskId) {
        self.set_state(task, State::Ready);
    }

    fn rank(&self, task: TaskId) -> Rank {
        Rank {
            priority: match self.order {
                Order::Priority => self.nodes[task].priority,
                Order::File => 0,
            },
            task: Reverse(task),
        }
    }

    /// Every change of state goes through here.
    fn set_state(&mut self, task: TaskId, new: State) {
        use State::{Done, Failed, Parked, Ready, Resting, Running, Skipped, Waiting};
        let old = std::mem::replace(&mut self.entries[task].state, new);
        let is_allowed = matches!(
            (old, new),
            (Waiting, Ready | Done | Skipped)
                | (Ready, Running | Parked | Skipped)
                | (Parked | Resting, Ready)
                | (Running, Done | Failed | Resting)
        );
        assert!(
            is_allowed,
            "task {task:?} cannot go from {old:?} to {new:?}"
        );

        let rank = self.rank(task);
        let queue = self.queue_mut(self.nodes[task].weight);
        if old == Running {
            queue.running -= 1;
        }
        match new {
            Ready => queue.ready.push(rank),
            Running => queue.running += 1,
            Done | Failed | Skipped => self.unfinished -= 1,
            Waiting | Parked | Resting => {}
        }
        if new == Skipped {
            self.skipped.push(task);
        }
    }

    fn queue(&self, weight: Weight) -> &Queue {
        match weight {
            Weight::Light | Weight::None => &self.light,
            Weight::Load => &self.loads,
            Weight::Build => &self.builds,
        }
    }

    fn queue_mut(&mut self, weight: Weight) -> &mut Queue {
        match weight {
            Weight::Light | Weight::None => &mut self.light,
            Weight::Load => &mut self.loads,
            Weight::Build => &mut self.builds,
        }
    }

    fn has_room(&self, weight: Weight, limits: Limits) -> bool {
        let has_heavy_room = self.loads.running + self.builds.running < limits.heavy;
        match weight {
            Weight::Light | Weight::None => self.light.running < limits.light,
            Weight::Load => has_heavy_room,
            Weight::Build => has_heavy_room && self.builds.running < limits.builds,
        }
    }

    fn pop_best(&mut self, limits: Limits) -> Option<TaskId> {
        let weights = [Weight::Light, Weight::Load, Weight::Build].into_iter();
        let best = weights
            .filter(|&weight| self.has_room(weight, limits))
            .max_by_key(|&weight| self.queue(weight).ready.peek())?;
        Some(self.queue_mut(best).ready.pop()?.task.0)
    }

    fn blocking_lock(&self, task: TaskId) -> Option<Lock> {
        let is_blocked = |lock: &Lock| {
            let table = self.tables.get(&lock.table);
            table.is_some_and(|table| table.blocks(lock.mode))
        };
        self.nodes[task].locks.iter().copied().find(is_blocked)
    }

    fn park(&mut self, task: TaskId, lock: Lock) {
        self.set_state(task, State::Parked);
        let rank = self.rank(task);
        let table = self.tables.entry(lock.table).or_default();
        table.parked.push(rank);
        if lock.mode == LockMode::Exclusive {
            table.parked_exclusive += 1;
        }
    }

    fn take_locks(&mut self, task: TaskId) {
        for lock in &self.nodes[task].locks {
            let table = self.tables.entry(lock.table).or_default();
            match lock.mode {
                LockMode::Shared => table.sharers += 1,
                LockMode::Exclusive => table.is_held_exclusively = true,
            }
        }
    }

    fn give_up_locks(&mut self, task: TaskId) {
        for lock in &self.nodes[task].locks {
            let table = self.tables.entry(lock.table).or_default();
            match lock.mode {
                LockMode::Shared => table.sharers -= 1,
                LockMode::Exclusive => table.is_held_exclusively = false,
            }
            if table.sharers == 0 {
                self.wake_next(lock.table);
            }
        }
    }

    /// Makes the best task that is parked on a table ready, unless the table is held exclusively.
    fn wake_next(&mut self, id: LockId) {
        let Some(table) = self.tables.get_mut(&id) else {
            return;
        };
        if table.is_held_exclusively {
            return;
        }
        let Some(rank) = table.parked.pop() else {
            if table.sharers == 0 {
                self.tables.remove(&id);
            }
            return;
        };
        let task = rank.task.0;
        let exclusive = Lock {
            table: id,
            mode: LockMode::Exclusive,
        };
        if self.nodes[task].locks.contains(&exclusive) {
            table.parked_exclusive -= 1;
        }
        self.woken_by.insert(task, id);
        self.set_state(task, State::Ready);
    }

    /// Tells a finished task's successors. Gives those that wait no more.
    fn tell_successors(&mut self, task: TaskId) -> Vec<TaskId> {
        let end = self.entries[task].state;
        let nodes = self.nodes;
        let changed = self.changed_edges.remove(&task);
        self.follow(changed.as_ref().unwrap_or(&nodes[task].next), end)
    }

    /// The same for some edges from a task that has ended in this state.
    fn follow(&mut self, edges: &[Edge], end: State) -> Vec<TaskId> {
        let has_succeeded = end == State::Done;
        let mut freed = Vec::new();
        for edge in edges {
            let next = &mut self.entries[edge.task];
            next.lacks_input |= edge.wait == Wait::ForSuccess && !has_succeeded;
            next.waits -= 1;
            if next.waits == 0 {
                freed.push(edge.task);
            }
        }
        freed
    }

    /// Moves on tasks that wait no more. Those that need not run finish here, and free others.
    fn release(&mut self, mut freed: Vec<TaskId>) {
        while let Some(task) = freed.pop() {
            if self.entries[task].lacks_input {
                self.set_state(task, State::Skipped);
            } else if self.nodes[task].weight == Weight::None {
                self.set_state(task, State::Done);
            } else {
                self.set_state(task, State::Ready);
                continue;
            }
            freed.extend(self.tell_successors(task));
        }
    }
}

#[cfg(test)]
mod tests;
