//! Finds the indexes that a run with a journal of format 1 left for later, by what the target lacks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use index_vec::IndexVec;

use super::numbering::LARGE_TABLE;
use crate::db::error::DbError;
use crate::journal::owed::missing_indexes;
use crate::journal::own_session::OwnSession;
use crate::plan::analyze::Analysis;
use crate::plan::owed_indexes;
use crate::plan::task::Owed;
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, OtherKind, Segment, SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::table::{Extent, Key, KeyKind};
use crate::target::{Capabilities, Survey};

/// For a journal of this very script.
pub(super) fn owed_by_resumed_run(
    analysis: &Analysis,
    is_done: &IndexVec<SegmentId, bool>,
    target: &mut OwnSession,
) -> Result<Vec<Arc<Owed>>, DbError> {
    let script = analysis.script;
    // The tables that the run made, each with its CREATE and its bytes of rows. Its indexes were built
    // before anything but rows happened to it, so later DDL that is done takes it off the list.
    let mut made: HashMap<ObjectId, (SegmentId, u64)> = HashMap::new();
    let mut walk = analysis.walk();
    for (id, segment) in script.segments.iter_enumerated() {
        let examined = walk.examine(id);
        match &segment.kind {
            SegmentKind::Rows(rows) => {
                if let Some((_, bytes)) = made.get_mut(&rows.table) {
                    *bytes += segment.size();
                }
            }
            _ if !is_done[id] => {}
            SegmentKind::Create(create) if examined.makes_object => {
                made.insert(create.object, (id, 0));
            }
            SegmentKind::Other(other) if other.kind == OtherKind::Unknown => made.clear(),
            SegmentKind::Alter(_) | SegmentKind::Drop(_) | SegmentKind::Other(_) => {
                for table in &examined.effects.seen().writes {
                    made.remove(table);
                }
            }
            _ => {}
        }
        walk.apply(&examined);
    }

    let mut all_owed = Vec::new();
    for (create, bytes) in made.into_values() {
        let create = &script.segments[create];
        if bytes >= LARGE_TABLE || (bytes > 0 && analysis.server.has_auto_random()) {
            all_owed.extend(lacking(create, script, analysis.server, target)?);
        }
    }
    Ok(all_owed)
}

/// For a journal that cannot be resumed, perhaps because the dump has been mended since. `before` is
/// the target as that run found it, and `now` as it is. Only a table that the run made can lack
/// anything, and only one that `script` keeps with `CREATE TABLE IF NOT EXISTS` or an option matters.
pub fn owed_by_abandoned_run(
    script: &Script,
    before: &Survey,
    now: &Survey,
    server: &Capabilities,
    target: &mut OwnSession,
) -> Result<Vec<Arc<Owed>>, DbError> {
    let table_ids = |survey: &Survey| -> HashSet<ObjectId> {
        let tables = survey
            .objects
            .iter()
            .filter(|found| found.kind == ObjectKind::Table);
        tables
            .filter_map(|found| {
                script
                    .objects
                    .find_member(found.kind, &found.database, &found.name)
            })
            .collect()
    };
    let mut made = &table_ids(now) - &table_ids(before);
    // A table that the script drops starts anew, and one that it alters may lack an index by design.
    for segment in &script.segments {
        match &segment.kind {
            SegmentKind::Drop(dropped) => {
                for table in &dropped.objects {
                    made.remove(table);
                }
            }
            SegmentKind::Alter(alter) if alter.extent > Extent::Columns => {
                made.remove(&alter.table);
            }
            _ => {}
        }
    }
    let mut all_owed = Vec::new();
    for segment in &script.segments {
        if let SegmentKind::Create(create) = &segment.kind
            && made.remove(&create.object)
        {
            all_owed.extend(lacking(segment, script, server, target)?);
        }
    }
    Ok(all_owed)
}

/// What the table on the target lacks of this `CREATE TABLE`, if anything.
fn lacking(
    segment: &Segment,
    script: &Script,
    server: &Capabilities,
    target: &mut OwnSession,
) -> Result<Option<Arc<Owed>>, DbError> {
    let SegmentKind::Create(create) = &segment.kind else {
        return Ok(None);
    };
    let Body::Table(shape, _) = &create.body else {
        return Ok(None);
    };
    let keys = shape.table.keys.iter();
    let plain_keys: Vec<&Key> = keys.filter(|key| key.kind == KeyKind::Plain).collect();
    let all = owed_indexes(create.object, shape, &plain_keys, segment, script, server);
    if all.indexes.is_empty() && !all.rebase {
        return Ok(None);
    }
    let Some(missing) = missing_indexes(&all, target)? else {
        return Ok(None);
    };
    if missing.is_empty() && !all.rebase {
        return Ok(None);
    }
    Ok(Some(Arc::new(Owed {
        indexes: missing.into_iter().cloned().collect(),
        ..Owed::clone(&all)
    })))
}
