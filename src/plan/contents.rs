//! What planning gives, and what a resumed run tells it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use index_vec::IndexVec;

use super::graph::{Node, TaskId};
use super::reason::Reason;
use super::task::{Owed, ReportLine, RowCount, Task};
use crate::event::{ObjectReport, Status};
use crate::input::store::{Position, Store};
use crate::script::objects::ObjectId;
use crate::script::offsets::{Offset, RangeSet};
use crate::script::segment::SegmentId;
use crate::sql::names::ObjectKind;
use crate::target::ObjectName;

pub struct Plan {
    pub tasks: IndexVec<TaskId, Task>,
    pub nodes: IndexVec<TaskId, Node>,
    pub objects: IndexVec<ReportLine, PlannedObject>,
    pub serial: Vec<Serial>,
    pub findings: Findings,
}

/// What earlier runs have left. To resume is to plan the rest.
#[derive(Clone, Debug, Default)]
pub struct EarlierWork {
    pub done: RangeSet,
    /// Work that may have had part of its effect.
    pub begun: RangeSet,
    /// By the start of each table's `CREATE`.
    pub owed: BTreeMap<Offset, Arc<Owed>>,
}

/// An object that the script works on, or a statement that stands for itself.
#[derive(Clone, Debug)]
pub struct PlannedObject {
    pub id: ObjectId,
    pub name: Arc<ObjectName>,
    /// The last thing that it was.
    pub kind: ObjectKind,
    /// Its first statement.
    pub at: Position,
    /// An option leaves it alone.
    pub is_skipped: bool,
    pub end_state: EndState,
    /// The rows that the dumper counted.
    pub recorded_rows: Option<u64>,
    pub done_earlier: Option<Box<DoneEarlier>>,
}

impl PlannedObject {
    /// Its line of the report, with no figures yet.
    pub fn report(&self, line: ReportLine, status: Status, store: &Store) -> ObjectReport {
        let (name, at) = (&self.name, store.locate(self.at));
        ObjectReport::new(
            line.index(),
            self.kind,
            &name.database,
            &name.name,
            at,
            status,
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndState {
    Exists,
    Absent,
    Unknown,
}

/// An object's share of the work that an earlier run did.
#[derive(Clone, Debug, Default)]
pub struct DoneEarlier {
    pub bytes: u64,
    pub rows: Vec<RowCount>,
}

/// A place where the script is not parallel.
#[derive(Clone, Copy, Debug)]
pub struct Serial {
    pub mode: SerialMode,
    pub reason: Reason,
    /// The line that causes it.
    pub at: Position,
    /// The first and last of its tasks.
    pub first: TaskId,
    pub last: TaskId,
    pub statements: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SerialMode {
    /// Earlier work drains, it runs alone, and later work goes on.
    Barrier,
    /// The same, on one pinned connection.
    Range,
}

/// Something on the target that stops the script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    Exists(ObjectKind, ObjectId),
    Missing(ObjectId),
    /// The table has none, and the server demands one.
    NoPrimaryKey(ObjectId),
    /// Rows for this table have a value for a generated column.
    GeneratedValue(ObjectId),
}

/// What planning learns for the checks before the first write.
#[derive(Default)]
pub struct Findings {
    pub obstacles: Vec<(SegmentId, Obstacle)>,
    /// Segments that an option leaves out, or that an earlier run has done.
    pub unsent: HashSet<SegmentId>,
    /// An object of the target that the script changes or keeps, without dropping it first.
    pub builds_on: Option<ObjectId>,
    /// The objects of the target that the script drops.
    pub dropped: HashSet<ObjectId>,
    /// The tables of the target that the script reads.
    pub read: HashSet<ObjectId>,
    /// It may change objects that it does not name.
    pub has_unknown_effects: bool,
    pub has_auto_random: bool,
    /// An earlier run has done or begun some of the script.
    pub is_resumed: bool,
}
