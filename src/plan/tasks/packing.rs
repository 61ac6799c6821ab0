//! Packs neighbouring segments into tasks, so that a small table is one round trip and a large one
//! many chunks, and puts the tasks into the graph in file order.
//!
//! The tasks' byte ranges have no gaps: each starts where the one before it ends. So a statement that
//! is left out is recorded as done with the task that follows it.

use std::collections::HashMap;

use index_vec::IndexVec;

use super::dependencies::Dependencies;
use super::draft::{Draft, PackingRules, SMALL};
use crate::input::store::Position;
use crate::plan::contents::{Serial, SerialMode};
use crate::plan::graph::{Access, Graph, Lock, Node, Resource, TaskId, Weight};
use crate::plan::reason::Reason;
use crate::plan::task::{
    BuildIndexes, ByteRange, ExpectedCount, Offset, Recovery, ReportLine, SerialTask, Task, Verb,
};
use crate::script::objects::{ObjectId, Objects};

/// What a DDL statement is taken to cost, in bytes of rows.
const DDL_COST: u64 = 256 << 10;
/// An ALTER that copies this much is a heavy load.
const HEAVY_REBUILD: u64 = 4 * SMALL;
/// Small tables are counted many to a round trip. Their lines of the report wait for that, so a count
/// starts once this many are due.
const TABLES_THAT_START_A_COUNT: usize = 32;
/// More can fall due at once, as at the end of a serial range.
const MOST_TABLES_IN_COUNT: usize = 64;
/// Counting this many rows takes longer than a round trip, so it starts at once.
const ROWS_THAT_START_A_COUNT: u64 = 50_000;

/// A table that can be counted once the tasks so far have run.
pub struct DueCount {
    pub expected: ExpectedCount,
    pub table: ObjectId,
    pub database: ObjectId,
}

/// A draft that may still take more segments, and the counts that must come after it.
struct OpenDraft {
    draft: Draft,
    counts: Vec<DueCount>,
}

struct ForeignKeyGroup {
    open: OpenDraft,
    /// The tables that every member locks, sorted.
    common_locks: Vec<Lock>,
}

pub struct Packed {
    pub tasks: IndexVec<TaskId, Task>,
    pub nodes: IndexVec<TaskId, Node>,
    pub serial: Vec<Serial>,
}

pub struct Packer {
    rules: PackingRules,
    /// The group comes before the open draft in the file.
    group: Option<ForeignKeyGroup>,
    open: Option<OpenDraft>,
    counts: Vec<DueCount>,
    /// Where the next task's range starts.
    cursor: Offset,
    loaded_bytes: IndexVec<ObjectId, u64>,
    graph: Graph,
    tasks: IndexVec<TaskId, Task>,
    costs: IndexVec<TaskId, u64>,
    serial: Vec<Serial>,
    /// The first object of the last entry in `serial`.
    serial_object: Option<ReportLine>,
}

impl Packer {
    pub fn new(objects: &Objects, rules: PackingRules) -> Packer {
        Packer {
            rules,
            group: None,
            open: None,
            counts: Vec::new(),
            cursor: Offset(0),
            loaded_bytes: objects.map_to(0),
            graph: Graph::default(),
            tasks: IndexVec::new(),
            costs: IndexVec::new(),
            serial: Vec::new(),
            serial_object: None,
        }
    }

    /// How many bytes of rows the tasks so far load into a table.
    pub fn loaded_bytes(&self, table: ObjectId) -> u64 {
        self.loaded_bytes[table]
    }

    /// Adds the next segment's work.
    pub fn add(&mut self, mut draft: Draft) {
        draft.returns_to_table = self.loaded_bytes[draft.object] > 0;
        if !draft.rows.is_empty() {
            self.loaded_bytes[draft.object] += draft.bytes;
        }
        if let Some(open) = &mut self.open
            && open.draft.can_take(&draft, &self.rules)
        {
            return open.draft.take(draft);
        }
        self.end_open_draft();
        self.open = Some(OpenDraft {
            draft,
            counts: Vec::new(),
        });
    }

    /// Adds work that shares its task with nothing.
    pub fn add_alone(&mut self, draft: Draft) {
        self.close();
        self.complete(OpenDraft {
            draft,
            counts: Vec::new(),
        });
    }

    /// Passes over work that an earlier run has done, up to `end`.
    pub fn skip_to(&mut self, end: Offset) {
        self.close();
        self.cursor = end;
    }

    pub fn add_count(&mut self, count: DueCount) {
        if let Some(open) = &mut self.open {
            open.counts.push(count);
        } else if let Some(group) = &mut self.group {
            group.open.counts.push(count);
        } else {
            self.counts.push(count);
            self.flush_counts_if_many();
        }
    }

    pub fn add_journal(&mut self) {
        self.close();
        let before = ByteRange {
            start: Offset(0),
            end: self.cursor,
        };
        let accesses = vec![(Resource::Everything, Access::Write)];
        self.push(Task::CreateJournal(before), Node::default(), accesses, 0);
    }

    /// `row_bytes` is the size of the rows that the server must sort.
    pub fn add_index_build(
        &mut self,
        build: BuildIndexes,
        dependencies: Dependencies,
        row_bytes: u64,
    ) {
        self.close();
        let task = Task::BuildIndexes(Box::new(build));
        self.push_with(task, dependencies, Weight::Build, row_bytes);
    }

    /// Adds a serial range that ends at `end`. Its own `range` is filled in here.
    pub fn add_serial_range(
        &mut self,
        mut serial: SerialTask,
        end: Offset,
        mut dependencies: Dependencies,
        reason: Reason,
        cause: Position,
    ) {
        self.close();
        serial.range = self.advance_to(end);
        dependencies.barrier = Some(reason);
        let task = Task::SerialRange(Box::new(serial));
        let bytes = task.bytes();
        let id = self.push_with(task, dependencies, weight_of(bytes, 0), bytes);
        self.note_serial(id, SerialMode::Range, reason, cause);
    }

    /// Ends the open draft and the group, so that they take nothing more.
    fn close(&mut self) {
        self.end_open_draft();
        if let Some(group) = self.group.take() {
            self.complete(group.open);
        }
    }

    fn end_open_draft(&mut self) {
        let Some(open) = self.open.take() else { return };
        let locks = open.draft.group_locks(&self.rules);
        if let Some(locks) = &locks
            && let Some(group) = &mut self.group
            && group.open.draft.group_can_take(&open.draft)
            && group
                .common_locks
                .iter()
                .any(|lock| locks.binary_search(lock).is_ok())
        {
            group
                .common_locks
                .retain(|lock| locks.binary_search(lock).is_ok());
            group.open.draft.take(open.draft);
            group.open.counts.extend(open.counts);
            return;
        }
        if let Some(group) = self.group.take() {
            self.complete(group.open);
        }
        match locks {
            Some(common_locks) => self.group = Some(ForeignKeyGroup { open, common_locks }),
            None => self.complete(open),
        }
    }

    fn advance_to(&mut self, end: Offset) -> ByteRange {
        assert!(self.cursor <= end, "tasks must be added in file order");
        let start = std::mem::replace(&mut self.cursor, end);
        ByteRange { start, end }
    }

    fn complete(&mut self, OpenDraft { draft, counts }: OpenDraft) {
        let range = self.advance_to(draft.end.unwrap_or(self.cursor));
        let weight = weight_of(draft.bytes, draft.rebuilt_bytes);
        let mut cost = draft.bytes + draft.rebuilt_bytes;
        let (task, dependencies) = draft.into_task(range);
        let parts = task.parts();
        let first_at = parts.first().map(|part| part.at);
        for part in parts {
            if matches!(
                part.verb,
                Verb::Create(_) | Verb::Drop(_) | Verb::AlterTable
            ) {
                cost += DDL_COST;
            }
        }
        let barrier = dependencies.barrier;
        let id = self.push_with(task, dependencies, weight, cost);
        if let Some(reason) = barrier
            && let Some(at) = first_at
        {
            self.note_serial(id, SerialMode::Barrier, reason, at);
        }
        self.counts.extend(counts);
        self.flush_counts_if_many();
    }

    /// Barriers that follow each other for one object and one reason are reported as one.
    fn note_serial(&mut self, id: TaskId, mode: SerialMode, reason: Reason, at: Position) {
        let mut statements = 0;
        let mut bytes = 0;
        let mut object = None;
        for part in self.tasks[id].parts() {
            bytes += part.bytes();
            if let Some(subject) = &part.subject {
                statements += part
                    .source()
                    .map_or(0, |source| u64::from(source.statements));
                object.get_or_insert(subject.line);
            }
        }
        if let Some(last) = self.serial.last_mut()
            && mode == SerialMode::Barrier
            && last.mode == mode
            && last.reason == reason
            && self.serial_object == object
            && last.last + 1 == id
        {
            last.last = id;
            last.statements += statements;
            last.bytes += bytes;
            return;
        }
        self.serial_object = object;
        self.serial.push(Serial {
            mode,
            reason,
            at,
            first: id,
            last: id,
            statements,
            bytes,
        });
    }

    fn flush_counts_if_many(&mut self) {
        let rows: u64 = self.counts.iter().map(|count| count.expected.rows).sum();
        if self.counts.len() >= TABLES_THAT_START_A_COUNT || rows >= ROWS_THAT_START_A_COUNT {
            self.flush_counts();
        }
    }

    fn flush_counts(&mut self) {
        let mut due = std::mem::take(&mut self.counts).into_iter().peekable();
        while due.peek().is_some() {
            let mut dependencies = Dependencies::default();
            let mut counts = Vec::new();
            for count in due.by_ref().take(MOST_TABLES_IN_COUNT) {
                dependencies.read(Resource::Definition(count.database));
                dependencies.read(Resource::Definition(count.table));
                dependencies.read(Resource::Rows(count.table));
                counts.push(count.expected);
            }
            counts.shrink_to_fit();
            self.push_with(Task::CountRows(counts), dependencies, Weight::Light, 0);
        }
    }

    fn push_with(
        &mut self,
        task: Task,
        dependencies: Dependencies,
        weight: Weight,
        cost: u64,
    ) -> TaskId {
        let mut accesses = dependencies.accesses;
        if dependencies.barrier.is_some() {
            // A count says what a table holds at its place in the file, and a barrier may change that.
            self.flush_counts();
            accesses.push((Resource::Everything, Access::Write));
        } else {
            accesses.push((Resource::Everything, Access::Read));
        }
        let node = Node {
            locks: dependencies.locks,
            weight,
            impact: dependencies.impact,
            ..Node::default()
        };
        self.push(task, node, accesses, cost)
    }

    fn push(
        &mut self,
        task: Task,
        node: Node,
        accesses: Vec<(Resource, Access)>,
        cost: u64,
    ) -> TaskId {
        let id = self.graph.add(node, accesses);
        while self.tasks.next_idx() < id {
            self.tasks.push(Task::Join);
            self.costs.push(0);
        }
        self.costs.push(cost);
        self.tasks.push(task)
    }

    pub fn finish(mut self) -> Packed {
        self.close();
        self.flush_counts();
        let mut nodes = self.graph.nodes;
        set_priorities(&self.tasks, &mut nodes, self.costs);
        Packed {
            tasks: self.tasks,
            nodes,
            serial: self.serial,
        }
    }
}

fn weight_of(bytes: u64, rebuilt_bytes: u64) -> Weight {
    if bytes >= SMALL {
        Weight::Load
    } else if rebuilt_bytes >= HEAVY_REBUILD {
        Weight::Build
    } else {
        Weight::Light
    }
}

/// Ranks the tasks so that the longest chain of work starts first.
fn set_priorities(
    tasks: &IndexVec<TaskId, Task>,
    nodes: &mut IndexVec<TaskId, Node>,
    mut costs: IndexVec<TaskId, u64>,
) {
    /// Puts a task before all that lack it: rows go before tables that are not begun.
    const FINISHES_A_TABLE: u64 = 1 << 63;

    // Chunks of one table may not wait for each other, but share few connections as if they did.
    let mut later_chunks: HashMap<ReportLine, u64> = HashMap::new();
    for (id, task) in tasks.iter_enumerated().rev() {
        let successors = nodes[id].next.iter();
        let mut cost_after = successors.map(|edge| costs[edge.task]).max().unwrap_or(0);
        if let Task::LoadRows(load) = task
            && let Some(subject) = load
                .rows
                .first()
                .and_then(|rows| rows.part.subject.as_ref())
        {
            let later = later_chunks.entry(subject.line).or_default();
            cost_after = cost_after.max(*later);
            *later = cost_after + costs[id];
        }
        costs[id] += cost_after;
        // Dividing keeps tasks of like size in file order.
        nodes[id].priority = costs[id] / DDL_COST;
        let changes_rows = matches!(
            task.recovery(),
            Some(Recovery::RollBack { .. } | Recovery::ContinueByCount(_))
        );
        if changes_rows || matches!(task, Task::CountRows(_)) {
            nodes[id].priority |= FINISHES_A_TABLE;
        }
    }
}
