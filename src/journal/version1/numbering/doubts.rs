//! Finds what in a script makes the numbers of format 1 uncertain, beyond the segment that causes it.

use std::collections::{HashMap, HashSet};

use crate::plan::analyze::Analysis;
use crate::plan::analyze::catalog::Catalog;
use crate::plan::analyze::pins::Pin;
use crate::plan::analyze::storage::Engine;
use crate::plan::analyze::transactions::{CommitUnits, TransactionFollower};
use crate::plan::reason::Reason;
use crate::script::objects::ObjectId;
use crate::script::segment::{Body, Create, Segment, SegmentId, SegmentKind};

/// Format 1 built indexes after the rows of a table with this many bytes of them.
pub const LARGE_TABLE: u64 = 8 << 20;

/// The tables that may have had a task of their own after their rows, to build indexes or to move
/// TiDB's AUTO_RANDOM base. It came before anything else that looked at the table.
pub fn large_tables(analysis: &Analysis) -> HashSet<ObjectId> {
    let mut bytes_since_create = HashMap::new();
    let mut large = HashSet::new();
    for segment in &analysis.script.segments {
        match &segment.kind {
            SegmentKind::Create(create) => {
                bytes_since_create.insert(create.object, 0);
                if matches!(&create.body, Body::Table(shape, _) if shape.table.auto_random) {
                    large.insert(create.object);
                }
            }
            SegmentKind::Rows(rows) => {
                if let Some(bytes) = bytes_since_create.get_mut(&rows.table) {
                    *bytes += segment.size();
                    if *bytes >= LARGE_TABLE {
                        large.insert(rows.table);
                    }
                }
            }
            _ => {}
        }
    }
    large
}

/// The commit units without the serial ranges that format 1 surely did not have. It dissolved every lock,
/// and reached back from an unknown statement only for variables and for the session's history.
pub fn commit_units(analysis: &Analysis) -> CommitUnits {
    let mut transactions = TransactionFollower::new(analysis.script, analysis.server);
    let mut walk = analysis.walk();
    for id in analysis.script.segments.indices() {
        let examined = walk.examine(id);
        transactions.add(&examined, &walk.catalog);
        walk.apply(&examined);
    }
    transactions.forget_newer_pins();

    let mut pins = analysis.pins.clone();
    let passes_state = |pin: &Pin| matches!(pin.reason, Reason::Variable | Reason::History);
    if !pins.iter().any(passes_state) {
        for pin in &mut pins {
            pin.segments.first = pin.cause;
        }
    }
    transactions.finish(&pins)
}

/// Format 1 may have run any stretch before a reader of the session's history as one task with it.
pub fn last_history_reader(analysis: &Analysis) -> Option<SegmentId> {
    let mut last = None;
    for pin in &analysis.pins {
        if pin.reason == Reason::History {
            last = last.max(Some(pin.cause));
        }
    }
    last
}

/// Format 1 believed the table's own `ENGINE`, or else the default. It overlooked the engines of
/// partitions, and `enforce_storage_engine`.
pub fn may_have_misread_engine(create: &Create, segment: &Segment, catalog: &Catalog) -> bool {
    let Body::Table(shape, _) = &create.body else {
        return matches!(create.body, Body::Like(_));
    };
    let session = catalog.script.session(segment);
    let is_enforced = !session
        .text("enforce_storage_engine", catalog.server)
        .is_empty();
    let engine = Engine::given(shape.table.engine.as_deref(), session, catalog.server);
    // Partitions count as expressions.
    is_enforced || (shape.table.has_expressions && !engine.rolls_back())
}
