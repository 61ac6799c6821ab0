//! The steps of the conversion, and the `done` marks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use index_vec::IndexVec;

use super::indexes::owed_by_resumed_run;
use super::numbering::{KeepGoing, Numbering};
use super::pending::pending_work;
use super::serial_ranges::{add_unmarked_definitions, certainty_of_serial_ranges};
use super::start_over::{StartOver, start_over};
use super::started::{Anchors, Certainty, match_start_marks};
use crate::db::error::DbError;
use crate::journal::own_session::OwnSession;
use crate::journal::record::{Marks, Version1Marks};
use crate::options::Selection;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::proofs::changes_nothing;
use crate::plan::journal_home::journal_home;
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::offsets::{Cuts, RangeSet};
use crate::script::segment::{SegmentId, SegmentKind, SegmentRange};
use crate::sql::names::ObjectKind;
use crate::target::Survey;

pub enum Conversion {
    /// These marks say the same in the current format.
    Marks(Marks),
    StartOver(StartOver),
    /// Work is in doubt that changed what the target held before.
    InDoubt,
}

pub fn cuts_of(old: &Version1Marks) -> Cuts {
    let mut cuts = Cuts {
        are_for_version1: true,
        ..Cuts::default()
    };
    for statements in old.done.values() {
        cuts.statements.extend([statements.start, statements.end]);
    }
    cuts
}

/// `analysis` is of the target as the journal found it, and `now` is the target as it is. The script
/// must have been cut at `cuts_of(old)`.
pub fn convert(
    old: &Version1Marks,
    analysis: &Analysis,
    selection: &Selection,
    now: &Survey,
    target: &mut OwnSession,
) -> Result<Conversion, DbError> {
    let script = analysis.script;
    let mut certainty = Certainty::Certain;
    let mut done_tasks = segments_of_tasks(old, script);
    if selection.create_database {
        certainty = forget_own_statements(&mut done_tasks, analysis, now);
    }
    let mut is_done: IndexVec<SegmentId, bool> = script.segments.iter().map(|_| false).collect();
    for segments in done_tasks.values() {
        for id in segments.ids() {
            is_done[id] = true;
        }
    }

    // What came before the journal was done when the journal was made.
    let journal_at =
        journal_home(analysis, |_| true).map_or(SegmentId::new(0), |home| home.ready_at);
    for id in (0..journal_at.index()).map(SegmentId::new) {
        is_done[id] = true;
    }
    if let Some(segment) = script.segments.get(journal_at)
        && let Some(range) = analysis.serial_range(journal_at)
        && script.segments[range.segments.first].start < segment.start
        && done_tasks.is_empty()
    {
        certainty = Certainty::InDoubt;
    }

    certainty = certainty.max(certainty_of_serial_ranges(analysis, &is_done, now));
    add_unmarked_definitions(analysis, &mut is_done, now);
    add_statements_left_out(analysis, &mut is_done);

    let mut marks = Marks::default();
    for id in script.segments.indices() {
        if is_done[id] {
            marks.done.push(script.range(id));
        }
    }
    marks.done = RangeSet::new(marks.done).ranges().to_vec();
    for owed in owed_by_resumed_run(analysis, &is_done, target)? {
        marks.owed.insert(owed.created_at, owed);
    }

    let pending = pending_work(analysis, &is_done);
    let anchors = Anchors {
        done_tasks: &done_tasks,
        journal_was_first: journal_at == 0 && !selection.create_database,
        numbering: Numbering::new(analysis, &done_tasks, KeepGoing::Off),
        numbering_with_keep_going: Numbering::new(analysis, &done_tasks, KeepGoing::On),
    };
    let matched = match_start_marks(&old.started, &anchors, &pending, script, target)?;
    marks.begun = matched.begun;
    certainty = certainty.max(matched.certainty);

    if certainty != Certainty::Certain
        && !(matched.may_have_run_unknown && analysis.first_unknown.is_some())
        && let Some(start_over) = start_over(analysis, &is_done, now)
    {
        return Ok(Conversion::StartOver(start_over));
    }
    Ok(match certainty {
        Certainty::Certain | Certainty::AsFormat1Would => Conversion::Marks(marks),
        Certainty::InDoubt => Conversion::InDoubt,
    })
}

/// The segments of each task that is done. An index build covered no statements, and is left out.
fn segments_of_tasks(old: &Version1Marks, script: &Script) -> BTreeMap<u64, SegmentRange> {
    let mut first_statements = Vec::new();
    let mut number = 0;
    for segment in &script.segments {
        first_statements.push(number);
        number += u64::from(segment.statements);
    }
    let segments_of = |statements: &Range<u64>| {
        let first = first_statements.partition_point(|&first| first < statements.start);
        let end = first_statements.partition_point(|&first| first < statements.end);
        first..end
    };
    let mut tasks = BTreeMap::new();
    for (&task, statements) in &old.done {
        let segments = segments_of(statements);
        if !segments.is_empty() {
            let range = SegmentRange {
                first: SegmentId::new(segments.start),
                last: SegmentId::new(segments.end - 1),
            };
            tasks.insert(task, range);
        }
    }
    tasks
}

/// Format 1 recorded the `CREATE DATABASE` of `--create-database` under the statement that first used
/// the database, as if that statement were done. Its task comes before that statement's own.
fn forget_own_statements(
    done_tasks: &mut BTreeMap<u64, SegmentRange>,
    analysis: &Analysis,
    now: &Survey,
) -> Certainty {
    let script = analysis.script;
    let objects = &script.objects;
    let catalog = analysis.walk().catalog;
    let mut existing: HashSet<_> = objects.ids().filter(|&id| catalog.exists(id)).collect();
    let mut ever_named = HashSet::new();
    let mut first_uses = HashSet::new();
    for (id, segment) in script.segments.iter_enumerated() {
        let object = match segment.kind {
            SegmentKind::Use(database) => Some(database),
            _ => segment.kind.object(),
        };
        let Some(object) = object else { continue };
        let database = objects.database_of(object);
        match (objects[object].namespace, &segment.kind) {
            (ObjectKind::Statement, _) => continue,
            (ObjectKind::Database, SegmentKind::Drop(_)) => {
                existing.remove(&database);
            }
            (ObjectKind::Database, SegmentKind::Create(_) | SegmentKind::AlterDatabase(_)) => {
                existing.insert(database);
            }
            _ => {
                if existing.insert(database) {
                    first_uses.insert(id);
                }
            }
        }
        ever_named.insert(database);
    }
    // The journal's own database was made before any mark could be.
    if let Some(home) = journal_home(analysis, |_| true) {
        first_uses.retain(|&id| id > home.ready_at);
    }
    done_tasks.retain(|_, segments| {
        !(segments.first == segments.last && first_uses.remove(&segments.first))
    });

    // A default database that no statement uses was made last, under the last statement.
    let Some(default) = script.default_database else {
        return Certainty::Certain;
    };
    let was_made = !catalog.exists(default)
        && !ever_named.contains(&default)
        && now
            .databases
            .iter()
            .any(|name| objects.find_database(name) == Some(default));
    let ends_with_work = script
        .segments
        .last()
        .is_some_and(|last| last.kind.object().is_some());
    if was_made && ends_with_work {
        Certainty::InDoubt
    } else {
        Certainty::Certain
    }
}

/// Format 1 left out statements that it took to change nothing, and so has no marks for them. Sent after
/// later work, they could drop a finished table or miss one that is gone.
fn add_statements_left_out(analysis: &Analysis, is_done: &mut IndexVec<SegmentId, bool>) {
    let Some(last_done) = is_done.rposition(|&is_done| is_done) else {
        return;
    };
    // It also left out DISABLE KEYS and ENABLE KEYS for some tables that it wrongly took for InnoDB.
    let mut unmarked_keys: HashMap<ObjectId, Vec<SegmentId>> = HashMap::new();
    let mut walk = analysis.walk();
    for id in (0..=last_done.index()).map(SegmentId::new) {
        let examined = walk.examine(id);
        if is_done[id] {
            for table in &examined.effects.seen().writes {
                for keys in unmarked_keys.remove(table).unwrap_or_default() {
                    is_done[keys] = true;
                }
            }
        } else if changes_nothing(examined.segment, &walk.catalog).is_some() {
            // Outside serial ranges, the planner leaves it out again.
            is_done[id] = analysis.serial_range(id).is_some();
        } else if let SegmentKind::Keys(table) = examined.segment.kind {
            unmarked_keys.entry(table).or_default().push(id);
        }
        walk.apply(&examined);
    }
}
