//! Describes the work that a journal of format 1 does not have as done, as far as that helps to tell
//! which task number it had. Tasks were numbered in file order, with joins among them.

use std::collections::{HashMap, HashSet};

use index_vec::IndexVec;

use crate::journal::before_image::TableName;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::admission::Admission;
use crate::plan::analyze::catalog::Catalog;
use crate::plan::analyze::proofs::{RowsInContext, changes_nothing};
use crate::plan::analyze::storage::Engine;
use crate::plan::analyze::walk::Examined;
use crate::plan::may_have_counter;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, OtherKind, Rows, SegmentId, SegmentKind};
use crate::sql::parse::table::Extent;

/// Format 1 built indexes after the rows of a table with this many bytes of them.
pub const LARGE_TABLE: u64 = 8 << 20;
/// Its limit for a task that loaded several tables.
const SMALL_TASK: u64 = 256 << 10;
/// Stands for a number of joins that is not known.
const MANY: u64 = 1 << 20;

/// What a `start` mark of this work would hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// It had none of its own.
    None,
    /// These tables' counters, followed by those of later segments in the same task.
    Counters(Vec<TableName>),
    RowCount {
        table: TableName,
        rows: u64,
    },
    Definitions {
        tables: Vec<TableName>,
        can_repeat: bool,
    },
    /// The hash of a table whose indexes were to be built.
    IndexBuild(TableName),
    /// Nothing, for administration.
    Administration,
}

pub struct Pending {
    pub segment: SegmentId,
    pub note: Note,
    /// No other pending work had to come before it, so it can have been begun.
    pub is_ready: bool,
    /// The fewest and the most task numbers that it can have used up, with the joins before it.
    pub fewest_numbers: u64,
    pub most_numbers: u64,
}

/// The rows task that the next plain inserts may have joined.
struct OpenTask {
    last: SegmentId,
    bytes: u64,
}

struct Describer<'a> {
    analysis: &'a Analysis<'a>,
    pending: Vec<Pending>,
    waiting_objects: HashSet<ObjectId>,
    has_pending_barrier: bool,
    loaded_bytes: HashMap<ObjectId, u64>,
    /// Tables whose rows some earlier insert read, to check a foreign key.
    read_as_parent: HashSet<ObjectId>,
    /// Tables with chunks that may have run side by side. A join task then stood before any other kind.
    may_have_unordered_chunks: HashSet<ObjectId>,
    /// The last segment that was sent, if it is pending.
    previous: Option<SegmentId>,
    /// That segment's task, if all that it held is known.
    open: Option<OpenTask>,
}

pub fn pending_work(analysis: &Analysis, is_done: &IndexVec<SegmentId, bool>) -> Vec<Pending> {
    let mut describer = Describer {
        analysis,
        pending: Vec::new(),
        waiting_objects: HashSet::new(),
        has_pending_barrier: false,
        loaded_bytes: HashMap::new(),
        read_as_parent: HashSet::new(),
        may_have_unordered_chunks: HashSet::new(),
        previous: None,
        open: None,
    };
    let mut last_rows = HashMap::new();
    for (id, segment) in analysis.script.segments.iter_enumerated() {
        if let SegmentKind::Rows(rows) = &segment.kind {
            last_rows.insert(rows.table, id);
        }
    }
    let mut walk = analysis.walk();
    for id in analysis.script.segments.indices() {
        let examined = walk.examine(id);
        let catalog = &walk.catalog;
        if let Some(object) = examined.segment.kind.object()
            && examined.admission != Admission::Skip
            && changes_nothing(examined.segment, catalog).is_none()
        {
            if is_done[id] {
                describer.previous = None;
                describer.open = None;
            } else {
                describer.add(&examined, object, catalog);
            }
            if let SegmentKind::Rows(rows) = &examined.segment.kind {
                describer.note_rows(rows, &examined, catalog);
                if last_rows[&object] == id {
                    describer.add_index_build(id, object, catalog);
                }
            }
        }
        walk.apply(&examined);
    }
    describer.pending
}

impl Describer<'_> {
    fn add(&mut self, examined: &Examined, object: ObjectId, catalog: &Catalog) {
        let kind = &examined.segment.kind;
        let is_barrier = matches!(kind, SegmentKind::Other(_));
        let has_earlier_work = !self.waiting_objects.is_empty();
        let is_first_on_object = self.waiting_objects.insert(object);
        let mut work = Pending {
            segment: examined.id,
            note: note_of(examined, catalog),
            is_ready: is_first_on_object
                && !self.has_pending_barrier
                && !(is_barrier && has_earlier_work),
            fewest_numbers: 0,
            most_numbers: MANY,
        };
        self.has_pending_barrier |= is_barrier;
        let open = self.open.take();
        // It is not known how much of a serial range was one task.
        if self.analysis.serial_range(examined.id).is_none() {
            match kind {
                SegmentKind::Rows(rows) => {
                    self.number_rows(&mut work, rows, examined, open, catalog)
                }
                SegmentKind::Alter(_) | SegmentKind::Keys(_) | SegmentKind::Truncate(_) => {
                    work.fewest_numbers = 1;
                }
                _ => {}
            }
        }
        self.previous = Some(examined.id);
        self.pending.push(work);
    }

    /// Whether format 1 can have put these rows into the task of the segment before them.
    fn may_share_previous_task(&self, rows: &Rows, bytes: u64) -> bool {
        let Some(previous) = self.previous else {
            return false;
        };
        match &self.analysis.script.segments[previous].kind {
            SegmentKind::Rows(earlier) if earlier.table == rows.table => true,
            SegmentKind::Rows(_) => {
                bytes < SMALL_TASK && self.loaded_bytes.contains_key(&rows.table)
            }
            SegmentKind::Create(create) => bytes < SMALL_TASK && create.object == rows.table,
            _ => false,
        }
    }

    /// Rows that had to arrive in order had no join task before them. With no triggers or checked foreign
    /// keys about, their tasks can be counted exactly.
    fn number_rows(
        &mut self,
        work: &mut Pending,
        rows: &Rows,
        examined: &Examined,
        open: Option<OpenTask>,
        catalog: &Catalog,
    ) {
        let script = catalog.script;
        let segment = examined.segment;
        let known = examined.effects.seen();
        let mut parents = catalog.foreign_keys(rows.table).parents.iter();
        let checks_keys = script
            .session(segment)
            .is_on("foreign_key_checks", catalog.server);
        let is_simple = !self.may_have_unordered_chunks.contains(&rows.table)
            && catalog[rows.table].storage.engine.rolls_back()
            && !catalog.history(rows.table).has_unknown_links
            && !script.objects[rows.table].is_system()
            && !known.session.uses_sequence
            && !known.runs_code
            && known.cascades.is_empty()
            && rows.file.is_none()
            && !self.read_as_parent.contains(&rows.table)
            && (!checks_keys || parents.all(|&parent| catalog.is_found(parent)));
        let may_share_task = self.may_share_previous_task(rows, segment.size());
        if !may_share_task {
            work.fewest_numbers = 1;
        }
        if !is_simple || (may_share_task && open.is_none()) {
            return;
        }
        let mut bytes = segment.size();
        let mut joins = false;
        if let Some(open) = open {
            let last = &script.segments[open.last];
            let total = open.bytes + bytes;
            let fits = if last.kind.object() == Some(rows.table) {
                total <= catalog.server.chunk_bytes()
            } else {
                total < SMALL_TASK && self.loaded_bytes.contains_key(&rows.table)
            };
            joins = fits && last.session == segment.session;
            if joins {
                bytes = total;
            }
        }
        work.is_ready &= !joins;
        work.fewest_numbers = if joins { 0 } else { 1 };
        work.most_numbers = work.fewest_numbers;
        self.open = Some(OpenTask {
            last: examined.id,
            bytes,
        });
    }

    fn note_rows(&mut self, rows: &Rows, examined: &Examined, catalog: &Catalog) {
        *self.loaded_bytes.entry(rows.table).or_default() += examined.segment.size();
        let in_context = RowsInContext::new(rows, examined, catalog);
        if in_context.generates_no_ids().is_some() {
            self.may_have_unordered_chunks.insert(rows.table);
        }
        let session = catalog.script.session(examined.segment);
        if session.is_on("foreign_key_checks", catalog.server) {
            for &parent in &catalog.foreign_keys(rows.table).parents {
                if parent != rows.table {
                    self.read_as_parent.insert(parent);
                }
            }
        }
    }

    /// A large table that the run made may have had its indexes built after its last rows. Whether
    /// that is done does not matter here: the target shows it.
    fn add_index_build(&mut self, last_rows: SegmentId, table: ObjectId, catalog: &Catalog) {
        if catalog.is_found(table) || self.loaded_bytes[&table] < LARGE_TABLE {
            return;
        }
        self.open = None;
        self.pending.push(Pending {
            segment: last_rows,
            note: Note::IndexBuild(TableName::of(&catalog.script.objects[table])),
            is_ready: !self.waiting_objects.contains(&table) && !self.has_pending_barrier,
            fewest_numbers: 0,
            most_numbers: MANY,
        });
    }
}

fn note_of(examined: &Examined, catalog: &Catalog) -> Note {
    let name = |id: ObjectId| TableName::of(&catalog.script.objects[id]);
    let definitions = |tables, can_repeat| Note::Definitions { tables, can_repeat };
    let known = examined.effects.seen();
    let counters = || {
        let mut tables = Vec::new();
        for &table in known.reads.union(&known.writes) {
            if may_have_counter(table, catalog) {
                tables.push(name(table));
            }
        }
        Note::Counters(tables)
    };
    match &examined.segment.kind {
        SegmentKind::Rows(rows) => {
            let in_context = RowsInContext::new(rows, examined, catalog);
            match (catalog[rows.table].storage.engine, rows.expected()) {
                (Engine::NonTransactional, Some(expected)) => Note::RowCount {
                    table: name(rows.table),
                    rows: expected,
                },
                (Engine::NonTransactional | Engine::Unconfirmed, _) => Note::None,
                _ if in_context.generates_no_ids().is_some() => Note::Counters(Vec::new()),
                _ => counters(),
            }
        }
        SegmentKind::DeleteAll(_) if known.runs_code || !known.cascades.is_empty() => counters(),
        SegmentKind::Alter(alter) => {
            // What it adds under a name cannot be added twice, and the rest does no harm twice.
            let added = &alter.added.table;
            let can_repeat = alter.extent <= Extent::Columns
                && !added.unnamed_constraints
                && added.keys.iter().all(|key| key.name.is_some());
            definitions(vec![name(alter.table)], can_repeat)
        }
        SegmentKind::Create(create) if matches!(create.body, Body::Select(_)) => {
            definitions(vec![name(create.object)], false)
        }
        SegmentKind::Other(other) => match &other.kind {
            OtherKind::Rename(renames) => {
                let names = renames
                    .iter()
                    .flat_map(|rename| [name(rename.old), name(rename.new)]);
                definitions(names.collect(), false)
            }
            OtherKind::Redefine(_) => Note::Administration,
            kind if kind.is_administration() => Note::Administration,
            OtherKind::Select | OtherKind::Query if !known.runs_code => Note::Counters(Vec::new()),
            OtherKind::TemporaryTable | OtherKind::Unknown => Note::None,
            _ => counters(),
        },
        _ => Note::None,
    }
}
