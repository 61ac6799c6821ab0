//! Decides which task starts next. Pure: it knows no clock, thread or server.
//!
//! Counts of unfinished predecessors feed a ready list. Locks are kept apart from that: a ready task
//! whose lock is taken is parked on it, and woken one at a time so that a much-wanted table costs no
//! more than one wake-up per task.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::plan::graph::{Node, TaskId};

/// ```text
/// Waiting ──> Ready ──> Running ──> Done | Failed
///    │         ↑ ↓         ↓
///    │        Parked     Resting ──> Ready
///    ├──> Done       a join, or done by an earlier run
///    └──> Skipped    it needs the result of a task that failed or was skipped
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Waiting,
    Ready,
    Parked,
    Running,
    /// Waiting for its retry timer.
    Resting,
    Done,
    Failed,
    Skipped,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub width: usize,
    pub heavy: usize,
}

/// Highest priority first, then file order.
type Rank = (u64, Reverse<TaskId>);

#[derive(Default)]
struct Table {
    sharers: usize,
    exclusive: bool,
    parked: BinaryHeap<Rank>,
    /// Parked tasks that want it alone. New sharers queue behind them, or a long load would starve them.
    parked_exclusive: usize,
}

pub struct Schedule<'a> {
    nodes: &'a [Node],
    states: Vec<State>,
    waits: Vec<u32>,
    /// What becomes of a task, without running, once it waits no more.
    fates: Vec<Option<State>>,
    /// Light and heavy tasks.
    ready: [BinaryHeap<Rank>; 2],
    tables: HashMap<u32, Table>,
    /// The table that woke a task, which must wake the next once this one has moved on.
    woken_by: HashMap<TaskId, u32>,
    in_file_order: bool,
    running: [usize; 2],
    unfinished: usize,
    skipped: Vec<TaskId>,
}

impl<'a> Schedule<'a> {
    pub fn new(
        nodes: &'a [Node],
        already_done: impl Fn(TaskId) -> bool,
        in_file_order: bool,
    ) -> Self {
        let mut waits = vec![0; nodes.len()];
        nodes
            .iter()
            .flat_map(|node| &node.next)
            .for_each(|edge| waits[edge.task as usize] += 1);
        let roots: Vec<TaskId> = (0..nodes.len()).filter(|&task| waits[task] == 0).collect();
        let mut schedule = Schedule {
            nodes,
            states: vec![State::Waiting; nodes.len()],
            waits,
            fates: (0..nodes.len())
                .map(|task| (nodes[task].is_join || already_done(task)).then_some(State::Done))
                .collect(),
            ready: Default::default(),
            tables: HashMap::new(),
            woken_by: HashMap::new(),
            in_file_order,
            running: [0; 2],
            unfinished: nodes.len(),
            skipped: Vec::new(),
        };
        schedule.release(roots);
        schedule
    }

    pub fn running(&self) -> usize {
        self.running.iter().sum()
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished == 0
    }

    /// Whether light tasks are ready and have no room, so that more width would be used.
    pub fn has_backlog(&self) -> bool {
        !self.ready[0].is_empty()
    }

    /// The tasks that have been skipped since the last call.
    pub fn take_skipped(&mut self) -> Vec<TaskId> {
        std::mem::take(&mut self.skipped)
    }

    fn rank(&self, task: TaskId) -> Rank {
        (
            if self.in_file_order {
                0
            } else {
                self.nodes[task].priority
            },
            Reverse(task),
        )
    }

    /// Every change of state goes through here.
    fn set(&mut self, task: TaskId, new: State) {
        use State::*;
        let (old, lane) = (self.states[task], usize::from(self.nodes[task].heavy));
        let allowed = matches!(
            (old, new),
            (Waiting, Ready | Done | Skipped)
                | (Ready, Running | Parked)
                | (Parked | Resting, Ready)
                | (Running, Done | Failed | Resting)
        );
        assert!(allowed, "task {task} cannot go from {old:?} to {new:?}");
        self.states[task] = new;
        if old == Running {
            self.running[lane] -= 1;
        }
        match new {
            Ready => {
                let rank = self.rank(task);
                self.ready[lane].push(rank);
            }
            Running => self.running[lane] += 1,
            Done | Failed | Skipped => self.unfinished -= 1,
            Waiting | Parked | Resting => {}
        }
    }

    /// Starts the best task that may start now.
    pub fn start(&mut self, limits: Limits) -> Option<TaskId> {
        while self.running() < limits.width {
            let heavy = self.ready[1]
                .peek()
                .filter(|_| self.running[1] < limits.heavy);
            let lane = usize::from(heavy > self.ready[0].peek());
            let (_, Reverse(task)) = self.ready[lane].pop()?;
            let (locks, waker) = (&self.nodes[task].locks, self.woken_by.remove(&task));
            let blocked = locks.iter().find(|lock| {
                self.tables.get(&lock.table).is_some_and(|table| {
                    table.exclusive
                        || (table.sharers > 0 && (!lock.shared || table.parked_exclusive > 0))
                })
            });
            self.set(
                task,
                if blocked.is_some() {
                    State::Parked
                } else {
                    State::Running
                },
            );
            let rank = self.rank(task);
            for lock in blocked.map_or(&locks[..], std::slice::from_ref) {
                let table = self.tables.entry(lock.table).or_default();
                match (blocked, lock.shared) {
                    (Some(_), shared) => {
                        table.parked.push(rank);
                        table.parked_exclusive += usize::from(!shared);
                    }
                    (None, true) => table.sharers += 1,
                    (None, false) => table.exclusive = true,
                }
            }
            if let Some(table) =
                waker.filter(|&table| blocked.is_none_or(|lock| lock.table != table))
            {
                self.wake(table);
            }
            if blocked.is_none() {
                return Some(task);
            }
        }
        None
    }

    fn wake(&mut self, id: u32) {
        let Some(table) = self.tables.get_mut(&id).filter(|table| !table.exclusive) else {
            return;
        };
        if let Some((_, Reverse(task))) = table.parked.pop() {
            let alone = self.nodes[task]
                .locks
                .iter()
                .any(|lock| lock.table == id && !lock.shared);
            table.parked_exclusive -= usize::from(alone);
            self.woken_by.insert(task, id);
            self.set(task, State::Ready);
        } else if table.sharers == 0 {
            self.tables.remove(&id);
        }
    }

    /// Ends a running task as `Done`, `Failed` or `Resting`.
    pub fn end(&mut self, task: TaskId, state: State) {
        self.set(task, state);
        for lock in &self.nodes[task].locks {
            let table = self.tables.entry(lock.table).or_default();
            (table.sharers, table.exclusive) = (table.sharers - usize::from(lock.shared), false);
            if table.sharers == 0 {
                self.wake(lock.table);
            }
        }
        if state != State::Resting {
            let freed = self.pass_on(task);
            self.release(freed);
        }
    }

    pub fn retry(&mut self, task: TaskId) {
        self.set(task, State::Ready);
    }

    /// Tells a finished task's successors. Gives those that wait no more.
    fn pass_on(&mut self, task: TaskId) -> Vec<TaskId> {
        let mut freed = Vec::new();
        for edge in &self.nodes[task].next {
            let next = edge.task as usize;
            if edge.needed && self.states[task] != State::Done {
                self.fates[next] = Some(State::Skipped);
            }
            self.waits[next] -= 1;
            freed.extend((self.waits[next] == 0).then_some(next));
        }
        freed
    }

    fn release(&mut self, mut freed: Vec<TaskId>) {
        while let Some(task) = freed.pop() {
            self.set(task, self.fates[task].unwrap_or(State::Ready));
            if self.fates[task].is_some() {
                self.skipped
                    .extend((self.states[task] == State::Skipped).then_some(task));
                freed.extend(self.pass_on(task));
            }
        }
    }
}

#[cfg(test)]
mod tests;
