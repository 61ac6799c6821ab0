//! The way out of doubt: drop what the restore has made, and load it again.

use std::collections::HashSet;

use index_vec::IndexVec;

use crate::journal::record::Marks;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::admission::Admission;
use crate::script::offsets::RangeSet;
use crate::script::segment::{OtherKind, SegmentId, SegmentKind};
use crate::sql::names::{ObjectKind, qualified};
use crate::target::Survey;

pub struct StartOver {
    /// They must run before the new marks are written, with foreign key checks off.
    pub drops: Vec<String>,
    /// Databases stay, since one of them holds the journal. So do accounts and other administration.
    pub marks: Marks,
}

/// `None` if the script changes an object that it did not make, or if its databases cannot stay.
pub(super) fn start_over(
    analysis: &Analysis,
    is_done: &IndexVec<SegmentId, bool>,
    now: &Survey,
) -> Option<StartOver> {
    let script = analysis.script;
    let objects = &script.objects;
    let mut made = HashSet::new();
    let mut databases_with_work = HashSet::new();
    let mut kept = Vec::new();
    let mut walk = analysis.walk();
    for (id, segment) in script.segments.iter_enumerated() {
        let examined = walk.examine(id);
        let kind = &segment.kind;
        let known = examined.effects.seen();
        let is_administration = kind.other_kind().is_some_and(OtherKind::is_administration);
        match kind.object() {
            None => {}
            Some(_) if examined.admission == Admission::Skip => {}
            Some(database) if objects[database].namespace == ObjectKind::Database => {
                // Work from before this statement would now run after it.
                if is_done[id] && databases_with_work.contains(&database) {
                    return None;
                } else if is_done[id] {
                    kept.push(script.range(id));
                }
            }
            Some(_) if is_administration && is_done[id] => kept.push(script.range(id)),
            Some(_) if is_administration => {}
            Some(object) => {
                databases_with_work.insert(objects.database_of(object));
                let mut changed = known.writes.iter().chain(&known.cascades);
                let is_replaced = |id| {
                    matches!(kind, SegmentKind::Drop(_) | SegmentKind::Create(_)) && id == object
                };
                let changes_found = |&id: &_| walk.catalog.is_found(id) && !is_replaced(id);
                if !matches!(kind, SegmentKind::Drop(_)) && changed.any(changes_found) {
                    return None;
                }
                if examined.makes_object {
                    made.insert(object);
                } else if let Some(OtherKind::Rename(renames)) = kind.other_kind() {
                    made.extend(renames.iter().map(|rename| rename.new));
                }
            }
        }
        walk.apply(&examined);
    }

    let mut drops = Vec::new();
    for found in &now.objects {
        let id = objects.find_member(found.kind, &found.database, &found.name);
        if id.is_some_and(|id| made.contains(&id)) {
            let name = qualified(&found.database, &found.name);
            drops.push(format!("DROP {} IF EXISTS {name}", found.kind.keyword()));
        }
    }
    let marks = Marks {
        done: RangeSet::new(kept).ranges().to_vec(),
        ..Marks::default()
    };
    Some(StartOver { drops, marks })
}
