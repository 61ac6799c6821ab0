//! Packs neighbouring steps into tasks, so that a small table is one round trip and a large one many chunks.

use std::collections::HashMap;

use super::graph::{Access, Graph, Lock, Node, Resource};
use super::lower::Scan;
use super::objects::ObjectId;
use super::spans::Span;
use super::step::{StepId, StepKind};
use super::task::{Action, Liberties, Mode, Op, Recovery, Serial, SpanSetup, Task};
use super::work::{Role, Work};
use crate::sql::names::ObjectKind;
use crate::sql::parse::Class;
use crate::target::is_off;

/// Rows up to this size travel with their table's definition; more is a heavy load.
const SMALL: u64 = 256 << 10;
/// The most DROPs and CREATEs of neighbouring tables in one task.
const LARGEST_FAMILY: usize = 20;
/// A larger span is not wrapped in one transaction.
const ATOMIC_SPAN_CHUNKS: u64 = 8;
/// What a DDL statement is taken to cost, in bytes of rows.
const DDL_WEIGHT: u64 = 256 << 10;

/// One step's share of a task.
pub struct Piece {
    pub ops: Vec<Op>,
    pub work: Work,
    pub bytes: u64,
}

struct Draft {
    task: Task,
    work: Work,
    span: Option<Span>,
}

impl Draft {
    fn absorb(
        &mut self,
        Draft {
            task: mut other,
            work,
            ..
        }: Draft,
    ) {
        let (task, rows) = (&mut self.task, other.ops.split_off(other.lead));
        if !rows.is_empty() {
            let may_join = task.lead == task.ops.len() || task.liberties.recast.is_some();
            task.liberties.recast = other.liberties.recast.filter(|_| may_join);
            task.recovery = other.recovery;
        }
        task.ops.splice(task.lead..task.lead, other.ops);
        task.ops.extend(rows);
        (task.lead, task.bytes) = (task.lead + other.lead, task.bytes + other.bytes);
        self.work.accesses.extend(work.accesses);
        self.work.locks.extend(work.locks);
    }
}

pub struct Drafts<'a> {
    scan: &'a Scan,
    chunk: u64,
    /// With `--keep-going`, a failure must not take other tables' statements with it.
    isolate: bool,
    open: Option<Draft>,
    /// Small tables that the next may still join, and the tables that all of them lock.
    family: Option<(Draft, Vec<Lock>)>,
    graph: Graph,
    tasks: Vec<Task>,
    weights: Vec<u64>,
    serial: Vec<Serial>,
    loaded: HashMap<ObjectId, u64>,
    /// A step, and the number of statements before it.
    counted: (StepId, u64),
}

impl<'a> Drafts<'a> {
    pub fn new(scan: &'a Scan, chunk: u64, isolate: bool) -> Self {
        let (graph, loaded) = (Graph::default(), HashMap::new());
        Drafts {
            scan,
            chunk,
            isolate,
            open: None,
            family: None,
            graph,
            tasks: Vec::new(),
            weights: Vec::new(),
            serial: Vec::new(),
            loaded,
            counted: (0, 0),
        }
    }

    pub fn add_journal(&mut self) {
        self.close();
        self.push(
            Task::new(Mode::Journal, Recovery::Repeat),
            Node::default(),
            vec![(Resource::Everything, Access::Write)],
            0,
        );
    }

    pub fn open_span(&mut self, span: &Span, setup: SpanSetup) {
        self.close();
        let recovery = if span.verbatim {
            Recovery::Unsafe
        } else {
            Recovery::Atomic(Vec::new())
        };
        let task = Task::new(Mode::Span(Box::new(setup)), recovery.clone());
        self.open = Some(Draft {
            task,
            work: Work::new(Role::Alone, recovery),
            span: Some(*span),
        });
    }

    /// Adds a step that changes only the session.
    pub fn add_to_span(&mut self, op: Op) {
        self.open
            .iter_mut()
            .for_each(|draft| draft.task.ops.push(op.clone()));
    }

    /// Adds work of restow's own whose cost is `bytes`, though it reads none of them.
    pub fn add_afterthought(&mut self, piece: Piece) {
        self.close();
        let mut task = Task::new(Mode::Parallel, piece.work.recovery);
        task.ops = piece.ops;
        let mut accesses = piece.work.accesses;
        accesses.push((Resource::Everything, Access::Read));
        self.push(
            task,
            Node {
                locks: piece.work.locks,
                heavy: true,
                ..Node::default()
            },
            accesses,
            piece.bytes,
        );
    }

    pub fn add(&mut self, piece: Piece) {
        if !self
            .open
            .as_ref()
            .is_some_and(|draft| draft.span.is_some() || self.fits(draft, &piece))
        {
            self.set_aside();
        }
        let Piece { ops, work, bytes } = piece;
        let kind = &self.scan.steps[ops[0].step].kind;
        if let StepKind::Rows(rows) = kind {
            *self.loaded.entry(rows.table).or_default() += bytes;
        }
        let draft = self.open.get_or_insert_with(|| Draft {
            task: Task::new(Mode::Parallel, work.recovery.clone()),
            work: Work::new(work.role, Recovery::Repeat),
            span: None,
        });
        let task = &mut draft.task;
        let first_of_body =
            draft.work.role == Role::Lead || task.ops.iter().all(|op| op.object.is_none());
        let same_table = task
            .ops
            .last()
            .is_none_or(|last| last.object == ops[0].object);
        task.recovery = match (&task.recovery, work.recovery) {
            // Making the table again puts its counter back.
            (_, Recovery::Atomic(_)) if task.lead > 0 => Recovery::Atomic(Vec::new()),
            (Recovery::Atomic(held), Recovery::Atomic(more)) => Recovery::Atomic(
                held.iter()
                    .chain(more.iter().filter(|table| !held.contains(table)))
                    .copied()
                    .collect(),
            ),
            (Recovery::Atomic(_), Recovery::Admin)
                if first_of_body && draft.span.is_some_and(|span| span.first == span.last) =>
            {
                Recovery::Admin
            }
            _ if draft.span.is_some() => Recovery::Unsafe,
            (_, recovery) => recovery,
        };
        task.liberties = match draft.span {
            None if first_of_body => work.liberties,
            None if same_table => Liberties {
                recast: task.liberties.recast.take().and(work.liberties.recast),
                unordered: task.liberties.unordered || work.liberties.unordered,
            },
            _ => Liberties::default(),
        };
        task.changes_accounts |= matches!(kind, StepKind::Opaque(opaque) if matches!(opaque.class, Class::Accounts | Class::Unknown | Class::Call));
        task.lead += if work.role == Role::Lead && draft.span.is_none() {
            ops.len()
        } else {
            0
        };
        task.ops.extend(ops);
        task.bytes += bytes;
        draft.work.role = work.role;
        draft.work.serial = draft.work.serial.or(work.serial);
        draft.work.accesses.extend(work.accesses);
        draft.work.locks.extend(work.locks);
    }

    fn fits(&self, draft: &Draft, piece: &Piece) -> bool {
        let (Some(last), Some(next)) = (draft.task.ops.last(), piece.ops.first()) else {
            return false;
        };
        let (last_step, next_step) = (&self.scan.steps[last.step], &self.scan.steps[next.step]);
        let (held, work) = (&draft.work, &piece.work);
        let (same_object, total) = (last.object == next.object, draft.task.bytes + piece.bytes);
        let atomic = matches!(work.recovery, Recovery::Atomic(_));
        let both_atomic = atomic && matches!(draft.task.recovery, Recovery::Atomic(_));
        let same_session = last_step.session == next_step.session;
        match (held.role, work.role) {
            _ if held.serial.is_some() != work.serial.is_some() => false,
            (Role::Lead, Role::Lead) => same_object && matches!(last_step.kind, StepKind::Drop(_)),
            (Role::Lead, Role::Rows) => {
                same_object
                    && atomic
                    && total < SMALL
                    && matches!(last.action, Action::Create(ObjectKind::Table, _))
            }
            (Role::Rows, Role::Rows) if same_object => {
                let has_file = [last_step, next_step]
                    .iter()
                    .any(|step| matches!(&step.kind, StepKind::Rows(rows) if rows.file.is_some()));
                let alike = both_atomic || draft.task.recovery == work.recovery;
                same_session
                    && alike
                    && !has_file
                    && total
                        <= if draft.task.lead > 0 {
                            SMALL
                        } else {
                            self.chunk
                        }
            }
            // A script that goes back and forth between tables would cost a commit for each row.
            (Role::Rows, Role::Rows) => {
                let returns = next
                    .object
                    .is_some_and(|table| self.loaded.contains_key(&table));
                returns
                    && same_session
                    && both_atomic
                    && draft.task.lead == 0
                    && total < SMALL
                    && !self.isolate
            }
            (Role::Changes, Role::Changes) => {
                same_session
                    && both_atomic
                    && total <= self.chunk
                    && (same_object || (work.serial.is_some() && !self.isolate))
            }
            _ => false,
        }
    }

    /// Ends the open task, and any that were waiting for more.
    pub fn close(&mut self) {
        self.set_aside();
        self.family
            .take()
            .into_iter()
            .for_each(|(draft, _)| self.complete(draft));
    }

    /// Ends the open task. Small tables with a foreign-key neighbour in common could not be created together
    /// anyway, so they become one task: their definitions, then their rows with one commit.
    fn set_aside(&mut self) {
        let Some(draft) = self.open.take() else {
            return;
        };
        let scan = self.scan;
        let setting = |op: &Op, name| scan.sessions[scan.steps[op.step].session].get(name);
        let logging = draft.task.ops.first().map(|op| setting(op, "sql_log_bin"));
        let unchecked =
            |op: &Op| setting(op, "foreign_key_checks").is_some_and(|checks| is_off(checks.text()));
        let joins = !self.isolate
            && draft.work.serial.is_none()
            && draft.task.lead > 0
            && matches!(
                draft.task.ops[draft.task.lead - 1].action,
                Action::Create(ObjectKind::Table, _)
            )
            && draft
                .task
                .ops
                .iter()
                .all(|op| unchecked(op) && Some(setting(op, "sql_log_bin")) == logging);
        let locks: Vec<Lock> = draft
            .work
            .locks
            .iter()
            .copied()
            .filter(|lock| !lock.shared)
            .collect();
        let takes = |held: &Task, common: &[Lock]| {
            held.lead < LARGEST_FAMILY
                && held.bytes + draft.task.bytes < SMALL / 4
                && held.ops.first().map(|op| setting(op, "sql_log_bin")) == logging
                && held
                    .ops
                    .iter()
                    .all(|op| op.object != draft.task.ops[0].object)
                && common.iter().any(|lock| locks.contains(lock))
        };
        if let Some((held, common)) = self
            .family
            .as_mut()
            .filter(|(held, common)| joins && takes(&held.task, common))
        {
            common.retain(|lock| locks.contains(lock));
            return held.absorb(draft);
        }
        self.family
            .take()
            .into_iter()
            .for_each(|(held, _)| self.complete(held));
        if joins {
            self.family = Some((draft, locks))
        } else {
            self.complete(draft)
        }
    }

    fn complete(
        &mut self,
        Draft {
            mut task,
            mut work,
            span,
        }: Draft,
    ) {
        let covered = || task.ops.iter().map(|op| op.step);
        let (Some(first), Some(last)) = (covered().min(), covered().max()) else {
            return;
        };
        let steps = &self.scan.steps;
        task.ops.shrink_to_fit();
        task.statements = self.statements_before(first)
            ..self.statements_before(last) + u64::from(steps[last].statements);
        let statements = task
            .ops
            .iter()
            .filter(|op| op.object.is_some())
            .map(|op| u64::from(steps[op.step].statements))
            .sum();
        if let Some(span) = span {
            // The binary log cannot be switched inside a transaction.
            let logging = |id: StepId| {
                self.scan.sessions[steps[id.min(steps.len() - 1)].session].get("sql_log_bin")
            };
            let switches = (first..=last + 1).any(|id| logging(id) != logging(first));
            if matches!(task.recovery, Recovery::Atomic(_))
                && (switches || task.bytes > ATOMIC_SPAN_CHUNKS * self.chunk)
            {
                task.recovery = Recovery::Unsafe;
            }
            self.serial.push(Serial {
                cause: span.cause,
                reason: span.reason,
                is_span: true,
                statements,
                bytes: task.bytes,
            });
        } else if let Some(reason) = work.serial {
            task.mode = Mode::Barrier;
            let object = |id: StepId| steps[id].kind.object();
            match self.serial.last_mut().filter(|last| {
                !last.is_span && last.reason == reason && object(last.cause) == object(first)
            }) {
                Some(last) => {
                    (last.statements, last.bytes) =
                        (last.statements + statements, last.bytes + task.bytes)
                }
                None => self.serial.push(Serial {
                    cause: first,
                    reason,
                    is_span: false,
                    statements,
                    bytes: task.bytes,
                }),
            }
        }
        work.accesses.push((
            Resource::Everything,
            if task.mode == Mode::Parallel {
                Access::Read
            } else {
                Access::Write
            },
        ));
        let rebuilt = match &steps[first].kind {
            StepKind::Alter(alter) => self.loaded.get(&alter.table).copied().unwrap_or(0),
            _ => 0,
        };
        let defines = task
            .ops
            .iter()
            .filter(|op| steps[op.step].kind.commits())
            .count() as u64;
        let node = Node {
            locks: work.locks,
            heavy: task.bytes >= SMALL || rebuilt >= 4 * SMALL,
            ..Node::default()
        };
        let weight = task.bytes + rebuilt + defines * DDL_WEIGHT;
        self.push(task, node, work.accesses, weight);
    }

    fn statements_before(&mut self, step: StepId) -> u64 {
        let (from, count) = self.counted;
        let between = |range: std::ops::Range<StepId>| {
            self.scan.steps[range]
                .iter()
                .map(|step| u64::from(step.statements))
                .sum::<u64>()
        };
        self.counted = (
            step,
            if step >= from {
                count + between(from..step)
            } else {
                count - between(step..from)
            },
        );
        self.counted.1
    }

    fn push(&mut self, task: Task, node: Node, accesses: Vec<(Resource, Access)>, weight: u64) {
        let id = self.graph.add(node, accesses);
        self.tasks
            .resize(id, Task::new(Mode::Join, Recovery::Repeat));
        self.weights.resize(id, 0);
        self.tasks.push(task);
        self.weights.push(weight);
    }

    /// Gives the tasks, ranked so that the longest work starts first.
    pub fn finish(self) -> (Vec<Task>, Vec<Node>, Vec<Serial>) {
        let Drafts {
            tasks,
            mut weights,
            serial,
            graph: Graph { mut nodes, .. },
            ..
        } = self;
        // Chunks of one table do not follow each other, but share few connections as if they did.
        let mut table_ahead: HashMap<ObjectId, u64> = HashMap::new();
        for (id, task) in tasks.iter().enumerate().rev() {
            let mut ahead = nodes[id]
                .next
                .iter()
                .map(|edge| weights[edge.task as usize])
                .max()
                .unwrap_or(0);
            if let Some(table) = task
                .ops
                .first()
                .and_then(|op| op.object)
                .filter(|_| task.liberties.unordered && task.lead == 0)
            {
                let held = table_ahead.entry(table).or_default();
                ahead = ahead.max(*held);
                *held = ahead + weights[id];
            }
            weights[id] += ahead;
            // Rows go before tables that are not begun, and like sizes stay in file order.
            let loads = task.lead == 0
                && matches!(task.recovery, Recovery::Atomic(_) | Recovery::Append(_));
            nodes[id].priority = u64::from(loads) << 63 | (weights[id] / DDL_WEIGHT);
        }
        (tasks, nodes, serial)
    }
}
