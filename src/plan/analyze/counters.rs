//! Which AUTO_INCREMENT counters a segment may draw ids from.

use super::catalog::Catalog;
use super::proofs::RowsInContext;
use super::walk::Examined;
use crate::script::objects::ObjectId;
use crate::script::segment::{OtherKind, SegmentKind};
use crate::sql::names::ObjectKind;

/// Whether it is a table that has an AUTO_INCREMENT column, or whose columns are not known.
pub fn may_have_counter(table: ObjectId, catalog: &Catalog) -> bool {
    if catalog.kind(table) != Some(ObjectKind::Table) {
        return false;
    }
    let Some(shape) = &catalog[table].shape else {
        return true;
    };
    let mut columns = shape.table.columns.iter();
    columns.any(|column| column.auto_increment) || catalog.server.generates_primary_keys()
}

/// The tables from whose counters a segment may draw ids.
pub fn drawn_counters(examined: &Examined, catalog: &Catalog) -> Vec<ObjectId> {
    let known = examined.effects.seen();
    let may_generate_ids = match &examined.segment.kind {
        SegmentKind::Rows(rows) => RowsInContext::new(rows, examined, catalog)
            .generates_no_ids()
            .is_none(),
        _ if known.runs_code => true,
        SegmentKind::Other(other) => {
            let inserts = |word: &str| other.mentions.words.contains(word);
            other.kind == OtherKind::Insert
                || (other.kind == OtherKind::Delete && (inserts("replace") || inserts("load")))
                || inserts("portion")
        }
        _ => false,
    };
    let mut counters = Vec::new();
    if may_generate_ids {
        for &table in &known.writes {
            if may_have_counter(table, catalog) {
                counters.push(table);
            }
        }
    }
    counters
}
