//! What `--if-exists` and `--skip-unsupported` make of a segment, given what exists.

use super::catalog::{Catalog, Presence};
use crate::options::IfExists;
use crate::script::segment::{Body, Create, Handling, Segment, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::Guard;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// It runs as the script has it.
    Run,
    /// An option leaves it out.
    Skip,
    /// It runs once the object of this kind, which is in its way, has been dropped.
    Replace(ObjectKind),
    /// An object of this kind will make it fail.
    InTheWay(ObjectKind),
}

pub fn admit(segment: &Segment, catalog: &Catalog, if_exists: IfExists) -> Admission {
    let objects = &catalog.script.objects;
    let Some(object) = segment.kind.object() else {
        return Admission::Run;
    };
    if catalog.history(object).is_skipped {
        return Admission::Skip;
    }
    match &segment.kind {
        SegmentKind::Create(create) => admit_create(create, catalog, if_exists),
        // With a join or an alias it is not known which table changes.
        SegmentKind::Other(other)
            if if_exists == IfExists::Skip
                && other.kind.changes_rows()
                && objects[object].namespace == ObjectKind::Statement =>
        {
            let named = objects.mentioned(&other.mentions, objects.database_of(object));
            if named.iter().any(|&table| catalog.history(table).is_skipped) {
                Admission::Skip
            } else {
                Admission::Run
            }
        }
        _ => Admission::Run,
    }
}

fn admit_create(create: &Create, catalog: &Catalog, if_exists: IfExists) -> Admission {
    let is_on_skipped_table =
        matches!(create.body, Body::Trigger(table, _) if catalog.history(table).is_skipped);
    if create.handling == Handling::Unsupported || is_on_skipped_table {
        return Admission::Skip;
    }
    if create.handling == Handling::KeepsExisting && catalog.exists(create.object) {
        return Admission::Skip;
    }
    let Presence::Found(found) = catalog[create.object].presence else {
        return Admission::Run;
    };
    if create.guard == Guard::OrReplace {
        return Admission::Run;
    }
    if create.handling == Handling::Replaces {
        return Admission::Replace(found);
    }
    match if_exists {
        IfExists::Fail if create.guard == Guard::None => Admission::InTheWay(found),
        IfExists::Fail => Admission::Run,
        // A database is never dropped for `--if-exists`.
        IfExists::Replace if found != ObjectKind::Database => Admission::Replace(found),
        IfExists::Replace | IfExists::Skip => Admission::Skip,
    }
}

/// Whether a `CREATE` makes a new object, rather than leaving or failing on an old one.
pub fn makes_object(create: &Create, admission: Admission, catalog: &Catalog) -> bool {
    match admission {
        Admission::Run => !catalog.exists(create.object) || create.guard == Guard::OrReplace,
        Admission::Replace(_) => true,
        Admission::Skip | Admission::InTheWay(_) => false,
    }
}
