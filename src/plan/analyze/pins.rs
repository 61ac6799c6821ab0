//! Finds the segments that are pinned to one connection because state passes between them:
//! variables, temporary tables, the session's history, and whatever unknown effects leave behind.

use super::catalog::Catalog;
use super::effects::Effects;
use super::proofs::RowsInContext;
use super::walk::Examined;
use crate::plan::reason::Reason;
use crate::script::Script;
use crate::script::segment::{Body, OtherKind, Rows, SegmentId, SegmentKind, SegmentRange};
use crate::sql::parse::rows::OnDuplicate;

/// These segments must run on one connection, in file order, with nothing between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pin {
    pub segments: SegmentRange,
    /// The segment to name when saying why.
    pub cause: SegmentId,
    pub reason: Reason,
}

/// For each thing that a session remembers, the earliest segment that may decide its present value.
#[derive(Default)]
struct History {
    last_insert_id: Option<SegmentId>,
    found_rows: Option<SegmentId>,
    sequence_values: Option<SegmentId>,
    connection_id: Option<SegmentId>,
    /// The last segment that is more than a `SET`. It decides `ROW_COUNT()` and the warnings.
    last_work: Option<SegmentId>,
}

pub struct PinFinder<'a> {
    script: &'a Script,
    history: History,
    pins: Vec<Pin>,
    pub first_unknown: Option<SegmentId>,
}

impl<'a> PinFinder<'a> {
    pub fn new(script: &'a Script) -> Self {
        let mut pins = Vec::new();
        for (ranges, reason) in [
            (&script.variables.computed, Reason::Variable),
            (&script.temporary_tables, Reason::TemporaryTable),
        ] {
            for &segments in ranges {
                pins.push(Pin {
                    segments,
                    cause: segments.first,
                    reason,
                });
            }
        }
        PinFinder {
            script,
            history: History::default(),
            pins,
            first_unknown: None,
        }
    }

    pub fn finish(self) -> Vec<Pin> {
        self.pins
    }

    /// Takes each segment in file order.
    pub fn add(&mut self, examined: &Examined, catalog: &Catalog) {
        self.pin_history_reader(examined);
        if let Effects::Unknown { reason, .. } = examined.effects {
            self.pin_unknown(examined.id, reason);
        }
        self.note_history(examined, catalog);
    }

    /// Even with nothing to reach back to, a reader needs a session that no other task has used.
    fn pin_history_reader(&mut self, examined: &Examined) {
        let asks = examined.effects.seen().session;
        let history = &self.history;
        let mut first = None;
        for (is_read, source) in [
            (asks.reads_last_insert_id, history.last_insert_id),
            (asks.reads_found_rows, history.found_rows),
            (asks.reads_sequence_history, history.sequence_values),
            (asks.reads_connection_id, history.connection_id),
            (asks.reads_previous_statement, history.last_work),
        ] {
            if is_read {
                let source = source.unwrap_or(examined.id);
                first = Some(source.min(first.unwrap_or(source)));
            }
        }
        if let Some(first) = first {
            self.pins.push(Pin {
                segments: SegmentRange {
                    first,
                    last: examined.id,
                },
                cause: examined.id,
                reason: Reason::History,
            });
        }
    }

    /// Nothing is known about the session or the catalog afterwards, so the pin lasts to the end.
    fn pin_unknown(&mut self, id: SegmentId, reason: Reason) {
        let mut first = id;
        if let Some(computed) = self.script.variables.computed.first() {
            first = first.min(computed.first);
        }
        // Code that nobody has read may ask about any earlier statement.
        if !matches!(reason, Reason::NotUnderstood | Reason::CodeUsesSession) {
            let history = &self.history;
            let sources = [
                history.last_insert_id,
                history.found_rows,
                history.sequence_values,
                history.connection_id,
                Some(SegmentId::new(id.index().saturating_sub(1))),
            ];
            for source in sources.into_iter().flatten() {
                first = first.min(source);
            }
        }
        let last = self.script.segments.last_idx();
        self.pins.push(Pin {
            segments: SegmentRange { first, last },
            cause: id,
            reason,
        });
        self.first_unknown.get_or_insert(id);
    }

    fn note_history(&mut self, examined: &Examined, catalog: &Catalog) {
        let id = examined.id;
        let seen = examined.effects.seen();
        let is_sure = self.first_unknown.is_none();
        let history = &mut self.history;
        let kind = &examined.segment.kind;
        if kind.object().is_some() {
            history.last_work = Some(id);
        }
        if seen.session.uses_sequence {
            history.sequence_values.get_or_insert(id);
        }
        if seen.session.reads_connection_id {
            history.connection_id.get_or_insert(id);
        }

        let mut may_generate_id = seen.session.reads_last_insert_id || seen.runs_code;
        let mut may_select = seen.runs_code;
        match kind {
            SegmentKind::Rows(rows) if !seen.writes.is_empty() => {
                let in_context = RowsInContext::new(rows, examined, catalog);
                may_generate_id |= in_context.generates_no_ids().is_none();
                if is_sure && surely_generates_id(rows, catalog) {
                    history.last_insert_id = Some(id);
                }
            }
            SegmentKind::Create(create) if matches!(create.body, Body::Select(_)) => {
                may_generate_id = true;
                may_select = true;
            }
            SegmentKind::Other(other) if other.kind == OtherKind::Select => {
                history.found_rows = Some(id);
            }
            SegmentKind::Other(other) if !kind.commits_implicitly() => {
                may_select |= !other.kind.is_administration() || !seen.reads.is_empty();
                may_generate_id |= matches!(
                    other.kind,
                    OtherKind::Insert | OtherKind::Delete | OtherKind::TemporaryTable
                );
            }
            _ => {}
        }
        if may_generate_id {
            history.last_insert_id.get_or_insert(id);
        }
        if may_select {
            history.found_rows.get_or_insert(id);
        }
    }
}

/// Whether the rows leave their table's counter out, so that nothing before them matters for
/// `LAST_INSERT_ID()`.
fn surely_generates_id(rows: &Rows, catalog: &Catalog) -> bool {
    let table = &catalog[rows.table];
    let (Some(shape), Some(given)) = (&table.shape, &rows.columns) else {
        return false;
    };
    let mut columns = shape.table.columns.iter();
    let omits_counter =
        columns.any(|column| column.auto_increment && !given.contains(&column.name));
    omits_counter
        && !given.is_empty()
        && rows.on_duplicate == OnDuplicate::Fail
        && table.attached.is_empty()
}
