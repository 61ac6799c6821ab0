//! Work that is one serial range now, and that format 1 ran as many tasks. A range is sent as written,
//! so it must hold nothing that has taken effect already.

use std::collections::HashSet;

use index_vec::IndexVec;

use super::started::Certainty;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::proofs::changes_nothing;
use crate::plan::reason::Reason;
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, SegmentId, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::target::Survey;

/// Format 1's planner kept fewer statements together than this one does. So a serial range may be
/// partly done, and the rest of it cannot rely on a session that is gone.
pub fn certainty_of_serial_ranges(
    analysis: &Analysis,
    is_done: &IndexVec<SegmentId, bool>,
    now: &Survey,
) -> Certainty {
    let script = analysis.script;
    let is_work = |id: &SegmentId| script.segments[*id].kind.object().is_some();
    let mut certainty = Certainty::Certain;
    for pin in &analysis.pins {
        let reaches_back = pin.segments.first < pin.cause;
        let (reader, lost) = match pin.reason {
            Reason::Variable | Reason::TemporaryTable => (pin.segments.last, Certainty::InDoubt),
            Reason::History => (pin.cause, Certainty::InDoubt),
            // Nobody knows whether it asks about earlier statements. Format 1 took it not to.
            _ => (pin.cause, Certainty::AsFormat1Would),
        };
        let is_cut = (reaches_back || reader != pin.cause) && is_work(&pin.segments.first);
        if is_cut && is_done[pin.segments.first] && !is_done[reader] && is_work(&reader) {
            certainty = certainty.max(lost);
        }
    }

    let mut on_target = objects_on_target(script, now);
    let catalog = analysis.walk().catalog;
    for range in analysis.serial_ranges() {
        let mut has_done = false;
        let mut has_pending = false;
        let mut has_half_made = false;
        for id in range.segments.ids().filter(is_work) {
            has_done |= is_done[id] && !analysis.is_catalog_certain(id + 1);
            has_pending |= !is_done[id];
            if let SegmentKind::Create(create) = &script.segments[id].kind {
                let is_new = on_target.remove(&create.object) && !catalog.exists(create.object);
                has_half_made |= is_new && !is_done[id];
            }
        }
        // Format 1's planner took such statements to be harmless, and ran what follows in parallel.
        if has_pending && (has_done || has_half_made) {
            certainty = certainty.max(Certainty::AsFormat1Would);
        }
    }
    certainty
}

/// A `DROP` or a `CREATE` had no `start` mark, since its task could undo it. A serial range cannot, so
/// those that the target shows to have run count as done.
pub fn add_unmarked_definitions(
    analysis: &Analysis,
    is_done: &mut IndexVec<SegmentId, bool>,
    now: &Survey,
) {
    let script = analysis.script;
    let on_target = objects_on_target(script, now);
    let mut waiting_objects = HashSet::new();
    let mut walk = analysis.walk();
    for (id, segment) in script.segments.iter_enumerated() {
        let examined = walk.examine(id);
        let catalog = &walk.catalog;
        let writes = &examined.effects.seen().writes;
        if !is_done[id] && changes_nothing(segment, catalog).is_none() {
            let has_run = match &segment.kind {
                SegmentKind::Drop(dropped) if dropped.kind != ObjectKind::Database => {
                    let is_gone = |id| catalog.exists(id) && !on_target.contains(&id);
                    dropped.objects.iter().all(|&id| is_gone(id))
                }
                SegmentKind::Create(create) if !matches!(create.body, Body::Select(_)) => {
                    // Under a name that was in use, the target may still hold the earlier object.
                    let history = catalog.history(create.object);
                    let is_new_name = !history.was_found && history.redefinitions == 0;
                    is_new_name
                        && !catalog.exists(create.object)
                        && on_target.contains(&create.object)
                }
                _ => false,
            };
            let was_ready = writes.iter().all(|id| !waiting_objects.contains(id));
            if has_run && was_ready && analysis.serial_range(id).is_some() {
                is_done[id] = true;
            } else {
                waiting_objects.extend(writes.iter().copied());
            }
        }
        walk.apply(&examined);
    }
}

/// The tables, views and programs that the target holds now.
fn objects_on_target(script: &Script, now: &Survey) -> HashSet<ObjectId> {
    let mut objects = HashSet::new();
    for found in &now.objects {
        objects.extend(
            script
                .objects
                .find_member(found.kind, &found.database, &found.name),
        );
    }
    objects
}
