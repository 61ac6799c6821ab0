//! Describes the work that a journal of format 1 does not have as done: what its `start` mark would hold,
//! and whether it can have been begun.

use std::collections::{HashMap, HashSet};

use index_vec::IndexVec;

use super::numbering::LARGE_TABLE;
use crate::journal::before_image::TableName;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::admission::Admission;
use crate::plan::analyze::catalog::Catalog;
use crate::plan::analyze::counters::may_have_counter;
use crate::plan::analyze::proofs::{RowsInContext, changes_nothing};
use crate::plan::analyze::storage::Engine;
use crate::plan::analyze::walk::Examined;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, OtherKind, SegmentId, SegmentKind};
use crate::sql::parse::table::Extent;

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
}

pub fn pending_work(analysis: &Analysis, is_done: &IndexVec<SegmentId, bool>) -> Vec<Pending> {
    let mut last_rows = HashMap::new();
    let mut bytes_of_rows: HashMap<ObjectId, u64> = HashMap::new();
    for (id, segment) in analysis.script.segments.iter_enumerated() {
        if let SegmentKind::Rows(rows) = &segment.kind {
            last_rows.insert(rows.table, id);
            *bytes_of_rows.entry(rows.table).or_default() += segment.size();
        }
    }

    let mut pending = Vec::new();
    let mut waiting_objects = HashSet::new();
    let mut has_pending_barrier = false;
    let mut walk = analysis.walk();
    for id in analysis.script.segments.indices() {
        let examined = walk.examine(id);
        let catalog = &walk.catalog;
        if let Some(object) = examined.segment.kind.object()
            && examined.admission != Admission::Skip
            && changes_nothing(examined.segment, catalog).is_none()
        {
            if !is_done[id] {
                let is_barrier = matches!(examined.segment.kind, SegmentKind::Other(_));
                let must_wait = has_pending_barrier
                    || waiting_objects.contains(&object)
                    || (is_barrier && !waiting_objects.is_empty());
                pending.push(Pending {
                    segment: id,
                    note: note_of(&examined, catalog),
                    is_ready: !must_wait,
                });
                waiting_objects.insert(object);
                has_pending_barrier |= is_barrier;
            }
            // A large table that the run made may have had its indexes built after its last rows.
            // Whether that is done does not matter here: the target shows it.
            if last_rows.get(&object) == Some(&id)
                && bytes_of_rows[&object] >= LARGE_TABLE
                && !catalog.is_found(object)
            {
                pending.push(Pending {
                    segment: id,
                    note: Note::IndexBuild(TableName::of(&catalog.script.objects[object])),
                    is_ready: !has_pending_barrier && !waiting_objects.contains(&object),
                });
            }
        }
        walk.apply(&examined);
    }
    pending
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
