//! What a segment does to the objects that were on the target before the restore.
//!
//! The client stops at its first error, so it never runs a later statement. restow may have run one
//! already. That is harmless only for objects that the restore makes.

use super::catalog::Catalog;
use super::effects::Known;
use super::walk::Examined;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, Create, OtherKind, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::rows::OnDuplicate;
use crate::sql::parse::table::Extent;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    /// It leaves them alone, or drops only what the script creates again.
    #[default]
    None,
    /// It adds rows, indexes or triggers to them.
    Adds,
    /// It may remove or overwrite something of theirs.
    Destroys,
}

/// `is_made_again` says whether the script ends with an object of its own, of the same name and kind.
pub fn impact_of(
    examined: &Examined,
    catalog: &Catalog,
    is_made_again: impl Fn(ObjectId) -> bool,
) -> Impact {
    let Some(known) = examined.effects.known() else {
        return Impact::Destroys;
    };
    let is_lost = |id: ObjectId| {
        catalog.is_found(id) && (!is_made_again(id) || catalog.history(id).has_unknown_links)
    };
    // A database takes its objects with it, and a table its triggers.
    let loses_anything = |id: ObjectId| {
        let is_table = catalog.kind(id) == Some(ObjectKind::Table);
        is_lost(id)
            || catalog.members(id).any(is_lost)
            || (is_table && catalog[id].attached.iter().copied().any(is_lost))
    };
    match &examined.segment.kind {
        SegmentKind::Drop(_) if known.writes.iter().any(|&id| loses_anything(id)) => {
            Impact::Destroys
        }
        SegmentKind::Drop(_) => Impact::None,
        SegmentKind::Create(create) => {
            if examined.makes_object && loses_anything(create.object) {
                return Impact::Destroys;
            }
            if create.kind == ObjectKind::Event && may_reach_found_objects(create, catalog) {
                return Impact::Destroys;
            }
            // A trigger's table, or whatever the functions in a query write to.
            let changes_other = |&id: &ObjectId| id != create.object && catalog.is_found(id);
            match create.kind {
                _ if !known.writes.iter().any(changes_other) => Impact::None,
                ObjectKind::Trigger => Impact::Adds,
                _ => Impact::Destroys,
            }
        }
        kind => {
            let mut changed = known.writes.iter().chain(&known.cascades);
            let may_reach_unseen =
                known.reaches_further || (known.may_cascade_unseen && !only_adds(kind, known));
            if !changed.any(|&id| catalog.is_found(id)) && !may_reach_unseen {
                Impact::None
            } else if only_adds(kind, known) {
                Impact::Adds
            } else {
                Impact::Destroys
            }
        }
    }
}

/// An event may fire as soon as it exists. Its body is followed only as far as the names in it.
fn may_reach_found_objects(event: &Create, catalog: &Catalog) -> bool {
    let Body::Code(mentions) = &event.body else {
        return false;
    };
    let objects = &catalog.script.objects;
    let named = objects.mentioned(mentions, objects.database_of(event.object));
    named.into_iter().any(|id| catalog.is_found(id))
}

fn only_adds(kind: &SegmentKind, known: &Known) -> bool {
    match kind {
        _ if known.runs_code => false,
        SegmentKind::Rows(rows) => rows.on_duplicate != OnDuplicate::Replace,
        SegmentKind::Alter(alter) => alter.extent == Extent::Keys,
        SegmentKind::Keys(_) | SegmentKind::AlterDatabase(_) => true,
        SegmentKind::Other(other) => {
            other.kind == OtherKind::Insert && !other.mentions.words.contains("duplicate")
        }
        _ => false,
    }
}
