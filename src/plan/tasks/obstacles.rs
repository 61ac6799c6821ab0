//! What is sure to make a segment fail on this target. In any doubt there is no obstacle, and the server
//! decides when the segment's turn comes.

use crate::plan::analyze::admission::Admission;
use crate::plan::analyze::catalog::Catalog;
use crate::plan::analyze::storage::lacks_required_key;
use crate::plan::analyze::walk::Examined;
use crate::plan::contents::Obstacle;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, Rows, SegmentKind};
use crate::sql::parse::rows::OnDuplicate;
use crate::target::session::Session;

/// For a segment about `object`, which the catalog has not taken yet.
pub fn obstacle_of(examined: &Examined, object: ObjectId, catalog: &Catalog) -> Option<Obstacle> {
    let script = catalog.script;
    let session = script.session(examined.segment);
    match examined.admission {
        Admission::InTheWay(found) => return Some(Obstacle::Exists(found, object)),
        Admission::Skip => return None,
        Admission::Run | Admission::Replace(_) => {}
    }
    let kind = &examined.segment.kind;
    let needs_table = match kind {
        SegmentKind::Rows(_) | SegmentKind::Keys(_) => true,
        SegmentKind::Alter(alter) => !alter.if_exists,
        _ => false,
    };
    if needs_table && !catalog.exists(object) && catalog.exists(script.objects.database_of(object))
    {
        return Some(Obstacle::Missing(object));
    }
    if let SegmentKind::Rows(rows) = kind
        && gives_generated_value(rows, session, catalog)
    {
        return Some(Obstacle::GeneratedValue(object));
    }
    if let SegmentKind::Create(create) = kind
        && let Body::Table(shape, _) = &create.body
        && examined.makes_object
        && !script.objects[object].is_system()
        && lacks_required_key(&shape.table, session, catalog.server)
    {
        return Some(Obstacle::NoPrimaryKey(object));
    }
    None
}

fn gives_generated_value(rows: &Rows, session: &Session, catalog: &Catalog) -> bool {
    let Some(shape) = &catalog[rows.table].shape else {
        return false;
    };
    // An expression may be the word DEFAULT, which every server takes.
    if rows.values.computed || !shape.table.has_expressions || shape.table.versioned {
        return false;
    }
    let visible = shape
        .table
        .columns
        .iter()
        .filter(|column| !column.invisible);
    let mut positions = Vec::new();
    for (position, column) in visible.enumerate() {
        if !column.is_generated {
            continue;
        }
        match &rows.columns {
            Some(names) => positions.extend(names.iter().position(|name| *name == column.name)),
            None => positions.push(position),
        }
    }
    if !catalog.server.can_ignore_generated_values() {
        return !positions.is_empty();
    }
    let strict_modes = ["STRICT_TRANS_TABLES", "STRICT_ALL_TABLES", "TRADITIONAL"];
    session.has_mode(&strict_modes, catalog.server)
        && rows.on_duplicate != OnDuplicate::Ignore
        && positions
            .iter()
            .any(|&position| !rows.values.maybe_null.has(position))
}
