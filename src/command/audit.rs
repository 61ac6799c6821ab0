//! Checks that the target still holds the work that is recorded as done. Someone may have changed it,
//! and a crash can take back what the server had acknowledged: MEMORY tables, or commits not yet flushed.

use index_vec::IndexVec;

use super::compare::{Wanted, compare};
use crate::control::Control;
use crate::db::pool::Pool;
use crate::error::Result;
use crate::plan::EarlierWork;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::expectations::{Count, Doubt};
use crate::plan::analyze::transactions::CommitUnit;
use crate::script::objects::ObjectId;
use crate::script::segment::{SegmentId, SegmentKind};
use crate::sql::parse::table::Extent;
use crate::target::Survey;

/// What an object's unfinished work may have done without leaving a mark, from least to most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Unmarked {
    /// It has no unfinished work.
    #[default]
    Nothing,
    /// Its indexes may be other than the finished work leaves, and its rows are not.
    Indexes,
    MoreRows,
    Anything,
}

#[derive(Clone, Copy, Default)]
struct Standing {
    has_finished_work: bool,
    unmarked: Unmarked,
}

/// Gives the differences. `now` is the target as it is.
pub fn audit(
    analysis: &Analysis,
    earlier: &EarlierWork,
    now: &Survey,
    control: &Control,
    pool: &Pool,
) -> Result<Vec<String>> {
    let script = analysis.script;
    let is_done = |id: SegmentId| earlier.done.contains(script.segments[id].start);
    let so_far = analysis.expectations_after(is_done);
    let at_end = analysis.expectations_after(|_| true);

    let mut wanted = Vec::new();
    for (object, standing) in standings(analysis, earlier).into_iter_enumerated() {
        // What the script goes on to drop or rename may be gone already.
        let stays = at_end[object].kind.is_some() && !at_end[object].is_unsure;
        let mut expectation = so_far[object].clone();
        if !stays
            || expectation.kind.is_none()
            || !standing.has_finished_work
            || standing.unmarked == Unmarked::Anything
        {
            continue;
        }
        if standing.unmarked >= Unmarked::Indexes {
            expectation.indexes = None;
        }
        if standing.unmarked == Unmarked::MoreRows
            && let Count::Exact(rows) = expectation.rows
        {
            expectation.rows = Count::AtLeast(rows, Doubt::Existed);
        }
        wanted.push(Wanted {
            object,
            expectation,
        });
    }

    let verdicts = compare(&script.objects, &wanted, now, control, pool)?;
    let mut differences = Vec::new();
    for (wanted, verdict) in wanted.iter().zip(verdicts) {
        if !verdict.differences.is_empty() {
            let name = &script.objects[wanted.object];
            differences.push(format!("{name}: {}", verdict.differences.join(", ")));
        }
    }
    Ok(differences)
}

fn standings(analysis: &Analysis, earlier: &EarlierWork) -> IndexVec<ObjectId, Standing> {
    let script = analysis.script;
    let mut standings = script.objects.map_to(Standing::default());
    for (id, segment) in script.segments.iter_enumerated() {
        let Some(object) = segment.kind.object() else {
            continue;
        };
        let standing = &mut standings[object];
        if earlier.done.contains(segment.start) {
            standing.has_finished_work = true;
            if earlier.owed.contains_key(&segment.start) {
                standing.unmarked = standing.unmarked.max(Unmarked::Indexes);
            }
            continue;
        }
        let unmarked = match &segment.kind {
            SegmentKind::Keys(_) => Unmarked::Nothing,
            SegmentKind::Create(_)
            | SegmentKind::Drop(_)
            | SegmentKind::Truncate(_)
            | SegmentKind::DeleteAll(_) => Unmarked::Anything,
            SegmentKind::Alter(alter) if alter.extent == Extent::Rows => Unmarked::Anything,
            SegmentKind::Rows(rows)
                if analysis.commit_unit(id) == CommitUnit::Irreversible
                    || earlier.begun.contains(segment.start) =>
            {
                match rows.expected() {
                    Some(_) => Unmarked::MoreRows,
                    None => Unmarked::Anything,
                }
            }
            _ => Unmarked::Indexes,
        };
        standing.unmarked = standing.unmarked.max(unmarked);
    }
    standings
}
