//! Finds where the tasks of format 1 began, and adds up their numbers.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use index_vec::IndexVec;

use super::bounds::Bounds;
use super::doubts::{commit_units, large_tables, last_history_reader, may_have_misread_engine};
use super::footprint::{Footprint, Precision, footprint_of};
use super::joins::{Access, Joins, Resource};
use crate::plan::analyze::Analysis;
use crate::plan::analyze::catalog::Catalog;
use crate::plan::analyze::walk::Examined;
use crate::script::objects::ObjectId;
use crate::script::segment::{SegmentId, SegmentKind, SegmentRange};
use crate::sql::names::ObjectKind;

/// Its limit for rows that shared a task with a `CREATE`, or with rows of other tables.
const SMALL_TASK: u64 = 256 << 10;

/// With `--keep-going` no two tables shared a task. The journal does not say whether it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeepGoing {
    On,
    Off,
}

pub struct Numbering {
    /// For each segment, and for the end: the numbers that all before it used up.
    totals: IndexVec<SegmentId, Bounds>,
}

impl Numbering {
    pub fn new(
        analysis: &Analysis,
        done_tasks: &BTreeMap<u64, SegmentRange>,
        keep_going: KeepGoing,
    ) -> Numbering {
        let segments = &analysis.script.segments;
        let mut counter = TaskCounter {
            keep_going,
            done_by: segments.iter().map(|_| None).collect(),
            numbers: segments.iter().map(|_| Bounds::ZERO).collect(),
            large_tables: large_tables(analysis),
            loaded_tables: HashSet::new(),
            misread_tables: HashSet::new(),
            last_history_reader: last_history_reader(analysis),
            joins: Joins::default(),
            open: None,
        };
        for (&task, range) in done_tasks {
            for id in range.ids() {
                counter.done_by[id] = Some(task);
            }
        }
        let units = commit_units(analysis);
        let mut walk = analysis.walk();
        for id in segments.indices() {
            let examined = walk.examine(id);
            if let Some(footprint) = footprint_of(&examined, &walk.catalog, units.of_segment[id]) {
                counter.add(&examined, footprint, &walk.catalog);
            }
            walk.apply(&examined);
        }
        counter.close_task();

        let mut total = Bounds::ZERO;
        let mut totals = IndexVec::from_vec(vec![total]);
        for numbers in counter.numbers {
            total = total + numbers;
            totals.push(total);
        }
        Numbering { totals }
    }

    /// A task's number, and those of the joins before it, count for its first segment.
    pub fn used_by(&self, segments: Range<SegmentId>) -> Bounds {
        self.totals[segments.end] - self.totals[segments.start]
    }

    pub fn surely_starts_task(&self, id: SegmentId) -> bool {
        self.used_by(id..id + 1).fewest > 0
    }

    pub fn may_start_task(&self, id: SegmentId) -> bool {
        self.used_by(id..id + 1).most > 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Boundary {
    StartsTask,
    ContinuesTask,
    Unknown,
}

/// One task. If it is not exact, it may have been several.
struct Task {
    segments: Vec<(SegmentId, Footprint)>,
    bytes: u64,
    creates_table: bool,
    /// The task before it created a table too, and the two may have been one.
    follows_create: bool,
    is_exact: bool,
}

/// Goes through the segments that were sent, and gathers them into tasks.
struct TaskCounter {
    keep_going: KeepGoing,
    /// The number of the `done` mark that covers each segment.
    done_by: IndexVec<SegmentId, Option<u64>>,
    /// The numbers that each segment used up.
    numbers: IndexVec<SegmentId, Bounds>,
    large_tables: HashSet<ObjectId>,
    loaded_tables: HashSet<ObjectId>,
    /// Tables without transactions that format 1 may have taken for InnoDB.
    misread_tables: HashSet<ObjectId>,
    last_history_reader: Option<SegmentId>,
    joins: Joins,
    open: Option<Task>,
}

impl TaskCounter {
    fn add(&mut self, examined: &Examined, mut footprint: Footprint, catalog: &Catalog) {
        let id = examined.id;
        let segment = examined.segment;
        let finished_table = self.large_table_finished_by(examined, catalog);
        if finished_table.is_some() || self.looks_at_large_table(examined, &footprint) {
            footprint.precision = footprint.precision.max(Precision::Rough);
        }
        let object = segment.kind.object();
        if Some(id) <= self.last_history_reader
            || object.is_some_and(|object| self.misread_tables.contains(&object))
        {
            footprint.precision = Precision::Unknown;
        }

        let boundary = self.boundary(examined, &footprint, catalog);
        if boundary == Boundary::StartsTask {
            let follows_create = self.keep_going == KeepGoing::Off
                && self.recorded_boundary(id).is_none()
                && self.open.as_ref().is_some_and(|task| task.creates_table);
            self.close_task();
            self.numbers[id] = Bounds::ONE;
            self.open = Some(Task::new(follows_create));
        }
        if let Some(table) = finished_table {
            footprint.may_read.push(table);
        }

        let task = self.open.get_or_insert_with(|| Task::new(false));
        task.is_exact &= footprint.precision == Precision::Exact && boundary != Boundary::Unknown;
        task.bytes += segment.size();
        match &segment.kind {
            SegmentKind::Rows(rows) => {
                self.loaded_tables.insert(rows.table);
            }
            SegmentKind::Create(create) if create.kind == ObjectKind::Table => {
                task.creates_table = true;
                if may_have_misread_engine(create, segment, catalog) {
                    self.misread_tables.insert(create.object);
                }
                let session = catalog.script.session(segment);
                // Small tables with a foreign-key neighbour in common were made by one task.
                if task.follows_create
                    && !session.is_on("foreign_key_checks", catalog.server)
                    && (footprint.has_neighbours || task.has_neighbours())
                {
                    task.is_exact = false;
                    let first = task.segments.first().map_or(id, |(first, _)| *first);
                    self.numbers[first] = Bounds::ZERO;
                }
            }
            _ => {}
        }
        task.segments.push((id, footprint));
    }

    fn previous(&self) -> Option<&(SegmentId, Footprint)> {
        self.open.as_ref()?.segments.last()
    }

    /// The large table whose rows came just before this segment, and do not go on in it.
    fn large_table_finished_by(&self, examined: &Examined, catalog: &Catalog) -> Option<ObjectId> {
        let (previous, _) = self.previous()?;
        let SegmentKind::Rows(rows) = &catalog.script.segments[*previous].kind else {
            return None;
        };
        let goes_on =
            matches!(&examined.segment.kind, SegmentKind::Rows(next) if next.table == rows.table);
        if self.large_tables.contains(&rows.table) && !goes_on {
            Some(rows.table)
        } else {
            None
        }
    }

    fn looks_at_large_table(&self, examined: &Examined, footprint: &Footprint) -> bool {
        if matches!(examined.segment.kind, SegmentKind::Rows(_)) {
            return false;
        }
        let mut objects = footprint.may_read.clone();
        for (resource, _) in &footprint.accesses {
            if let Resource::Definition(object) = resource {
                objects.push(*object);
            }
        }
        objects.iter().any(|id| self.large_tables.contains(id))
    }

    /// A `done` mark says where its task began and ended.
    fn recorded_boundary(&self, id: SegmentId) -> Option<Boundary> {
        let (previous, _) = self.previous()?;
        match (self.done_by[*previous], self.done_by[id]) {
            (None, None) => None,
            (before, here) if before == here => Some(Boundary::ContinuesTask),
            _ => Some(Boundary::StartsTask),
        }
    }

    fn boundary(&self, examined: &Examined, footprint: &Footprint, catalog: &Catalog) -> Boundary {
        use SegmentKind::{Create, DeleteAll, Drop, Other, Rows};

        if footprint.precision == Precision::Unknown {
            return Boundary::Unknown;
        }
        if let Some(boundary) = self.recorded_boundary(examined.id) {
            return boundary;
        }
        let (Some(task), Some((previous, its_footprint))) = (&self.open, self.previous()) else {
            return Boundary::StartsTask;
        };
        if its_footprint.precision == Precision::Unknown {
            return Boundary::Unknown;
        }

        let segment = examined.segment;
        let previous = &catalog.script.segments[*previous];
        let is_same_object = previous.kind.object() == segment.kind.object();
        let is_same_session = previous.session == segment.session;
        let rolls_back = |table: ObjectId| catalog[table].storage.engine.rolls_back();
        let is_exact = task.is_exact && footprint.precision == Precision::Exact;
        let are_both_rough =
            its_footprint.precision == Precision::Rough && footprint.precision == Precision::Rough;
        // In doubt, the question is whether they can have shared one, so the least that it held counts.
        let held_bytes = if is_exact {
            task.bytes
        } else {
            previous.size()
        };
        let bytes = held_bytes + segment.size();
        let shares_task = match (&previous.kind, &segment.kind) {
            (Drop(_), Drop(_) | Create(_)) => is_same_object,
            (Create(_), Rows(rows)) => {
                is_same_object && bytes < SMALL_TASK && (rolls_back(rows.table) || !is_exact)
            }
            // Changes that ran while nothing else did shared a task whatever their tables.
            (Rows(_) | DeleteAll(_) | Other(_), Rows(_) | DeleteAll(_) | Other(_))
                if are_both_rough =>
            {
                true
            }
            (Rows(_), Rows(_)) if is_same_object => {
                let limit = if task.creates_table && is_exact {
                    SMALL_TASK
                } else {
                    catalog.server.chunk_bytes()
                };
                is_same_session && bytes <= limit
            }
            (Rows(earlier), Rows(rows)) => {
                let can_share = rolls_back(earlier.table) && rolls_back(rows.table);
                self.keep_going == KeepGoing::Off
                    && self.loaded_tables.contains(&rows.table)
                    && is_same_session
                    && bytes < SMALL_TASK
                    && (!is_exact || (can_share && !task.creates_table))
            }
            (DeleteAll(_), DeleteAll(table)) => {
                is_same_object && is_same_session && rolls_back(*table)
            }
            _ => false,
        };
        if !shares_task {
            Boundary::StartsTask
        } else if is_exact {
            Boundary::ContinuesTask
        } else {
            Boundary::Unknown
        }
    }

    fn close_task(&mut self) {
        let Some(task) = self.open.take() else {
            return;
        };
        if task.is_exact {
            self.count_joins(&task);
            return;
        }
        for (id, footprint) in &task.segments {
            self.numbers[*id] = self.numbers[*id] + Bounds::ANY;
            for &(resource, access) in &footprint.accesses {
                self.joins.may_access(resource, access);
            }
            for &object in &footprint.may_read {
                self.joins
                    .may_access(Resource::Definition(object), Access::Read);
                self.joins.may_access(Resource::Rows(object), Access::Read);
            }
        }
    }

    fn count_joins(&mut self, task: &Task) {
        let mut accesses = HashMap::new();
        for (_, footprint) in &task.segments {
            for &(resource, access) in &footprint.accesses {
                // Two ways of using a resource in one task counted as writing it.
                let merged = accesses.entry(resource).or_insert(access);
                if *merged != access {
                    *merged = Access::Write;
                }
            }
        }
        let (first, _) = task.segments[0];
        for (resource, access) in accesses {
            self.numbers[first] = self.numbers[first] + self.joins.access(resource, access);
        }
        for (_, footprint) in &task.segments {
            for &object in &footprint.may_read {
                self.joins
                    .may_access(Resource::Definition(object), Access::Read);
            }
        }
    }
}

impl Task {
    fn new(follows_create: bool) -> Task {
        Task {
            segments: Vec::new(),
            bytes: 0,
            creates_table: false,
            follows_create,
            is_exact: true,
        }
    }

    fn has_neighbours(&self) -> bool {
        let mut segments = self.segments.iter();
        segments.any(|(_, footprint)| footprint.has_neighbours)
    }
}
