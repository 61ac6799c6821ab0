//! Chooses how a segment is settled if its task is interrupted.

use std::sync::Arc;

use crate::plan::analyze::catalog::Catalog;
use crate::plan::analyze::counters::drawn_counters;
use crate::plan::analyze::effects::Known;
use crate::plan::analyze::proofs::RowsInContext;
use crate::plan::analyze::storage::Engine;
use crate::plan::analyze::transactions::CommitUnit;
use crate::plan::analyze::walk::Examined;
use crate::plan::task::{Commits, Recovery};
use crate::script::segment::{Body, Create, OtherKind, Rename, SegmentKind};
use crate::sql::parse::Guard;
use crate::target::ObjectName;

/// For a segment outside serial ranges.
pub fn recovery_of(examined: &Examined, unit: CommitUnit, catalog: &Catalog) -> Recovery {
    let commits = match unit {
        CommitUnit::Movable(proof) => Commits::Once(proof.rolls_back()),
        CommitUnit::Merged(proof) => Commits::Merged(proof),
        CommitUnit::Transaction { proof, .. } => Commits::Once(proof),
        CommitUnit::Alone(proof) => Commits::EachStatement(proof),
        _ => return recovery_without_rollback(examined, catalog),
    };
    Recovery::RollBack {
        commits,
        counters: counters_of(examined, catalog),
    }
}

/// The names of the tables from whose counters a segment may draw ids.
pub fn counters_of(examined: &Examined, catalog: &Catalog) -> Vec<Arc<ObjectName>> {
    let tables = drawn_counters(examined, catalog).into_iter();
    tables
        .map(|table| catalog.script.objects.shared(table))
        .collect()
}

fn recovery_without_rollback(examined: &Examined, catalog: &Catalog) -> Recovery {
    let objects = &catalog.script.objects;
    let known = examined.effects.seen();
    match &examined.segment.kind {
        SegmentKind::Rows(rows) => recovery_of_rows(&RowsInContext::new(rows, examined, catalog)),
        SegmentKind::DeleteAll(_) if known.runs_code => Recovery::Impossible,
        SegmentKind::Create(create) if matches!(create.body, Body::Select(_)) => {
            recovery_of_create_select(create, known, catalog)
        }
        // Columns that trade names may leave the definition as it was.
        SegmentKind::Alter(alter) if alter.added.table.reuses_column_name => Recovery::Impossible,
        SegmentKind::Alter(alter) => {
            Recovery::CompareDefinitions(vec![objects.shared(alter.table)])
        }
        SegmentKind::Other(other) => match &other.kind {
            OtherKind::Rename(renames) => recovery_of_rename(renames, catalog),
            OtherKind::Redefine(_) => Recovery::AcceptDoneAlready,
            kind if kind.is_administration() => Recovery::AcceptDoneAlready,
            _ => Recovery::Impossible,
        },
        _ => Recovery::Repeat,
    }
}

fn recovery_of_rows(rows: &RowsInContext) -> Recovery {
    let table = rows.rows.table;
    let holding = &rows.catalog[table];
    // Writing a sequence's one row sets its state.
    if holding
        .shape
        .as_ref()
        .is_some_and(|shape| shape.table.is_sequence)
    {
        return Recovery::Repeat;
    }
    let commits_by_itself = rows.rows.file.is_some()
        && holding.storage.engine.rolls_back()
        && !rows.catalog.server.load_data_rolls_back();
    if (holding.storage.engine != Engine::NonTransactional && !commits_by_itself)
        || rows.known.writes.len() > 1
        || rows.known.session.uses_sequence
    {
        return Recovery::Impossible;
    }
    if rows.rows.expected().is_some() {
        Recovery::ContinueByCount(rows.catalog.script.objects.shared(table))
    } else if let Some(no_ids) = rows.generates_no_ids()
        && rows.can_repeat(no_ids).is_some()
    {
        Recovery::Repeat
    } else {
        Recovery::Impossible
    }
}

fn recovery_of_create_select(create: &Create, known: &Known, catalog: &Catalog) -> Recovery {
    if known.runs_code || known.session.uses_sequence {
        Recovery::Impossible
    } else if !catalog.exists(create.object) {
        Recovery::CompareDefinitions(vec![catalog.script.objects.shared(create.object)])
    } else if create.guard == Guard::OrReplace && !known.reads.contains(&create.object) {
        Recovery::Repeat
    } else {
        Recovery::Impossible
    }
}

/// A rename shows if some name is left empty or newly taken. Names that only trade places do not.
fn recovery_of_rename(renames: &[Rename], catalog: &Catalog) -> Recovery {
    let mut names = Vec::new();
    let mut exists_afterwards = std::collections::HashMap::new();
    for rename in renames {
        names.push(catalog.script.objects.shared(rename.old));
        names.push(catalog.script.objects.shared(rename.new));
        exists_afterwards.insert(rename.old, false);
        exists_afterwards.insert(rename.new, true);
    }
    if exists_afterwards
        .iter()
        .any(|(&id, &exists)| exists != catalog.exists(id))
    {
        Recovery::CompareDefinitions(names)
    } else {
        Recovery::Impossible
    }
}
