//! Finds the stretches of the script that must run on one pinned connection.
//!
//! A transaction that commits, and a table lock, change nothing about the end state of a restore that
//! succeeds, so outside spans they are dissolved. A span is self-contained: no state enters it but
//! settings and known variables, and none leaves it.

use std::ops::RangeInclusive;

use super::catalog::{Admission, Catalog};
use super::lower::Scan;
use super::step::{END, Hold, Reason, Step, StepId, StepKind};
use crate::sql::parse::rows::OnDuplicate;
use crate::sql::parse::{Class, Control};
use crate::target::Profile;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub first: StepId,
    pub last: StepId,
    pub cause: StepId,
    pub reason: Reason,
    /// The script's own transactions and locks are sent, and restow adds none.
    pub verbatim: bool,
    /// It lasts until the client would disconnect, so what is not committed by then is rolled back.
    pub to_end: bool,
}

/// Follows transactions and locks as the server would.
#[derive(Default)]
struct Transactions {
    autocommit: bool,
    open: Option<StepId>,
    locked: bool,
    /// The stretches in which a transaction is open or tables are locked.
    stretches: Vec<RangeInclusive<StepId>>,
    stretch_start: Option<StepId>,
    first_write: Option<StepId>,
}

impl Transactions {
    fn step(&mut self, id: StepId, kind: &StepKind, holds: &mut Vec<Hold>) {
        let mut ends = kind.commits();
        match kind {
            StepKind::Autocommit(on) => (ends, self.autocommit) = (*on && !self.autocommit, *on),
            StepKind::Control(Control::Commit) => ends = true,
            StepKind::Control(Control::Begin) => (ends, self.locked) = (true, false),
            StepKind::LockTables => (ends, self.locked) = (true, true),
            StepKind::Control(Control::Unlock) => (ends, self.locked) = (self.locked, false),
            // Whether it ends the transaction is left to the server: the span lasts until one surely does.
            StepKind::Control(Control::Rollback | Control::Savepoint) => holds.push(Hold {
                first: id,
                last: id,
                cause: id,
                reason: Reason::Rollback,
            }),
            _ => {}
        }
        if ends {
            (self.open, self.first_write) = (None, None);
        }
        let works = !ends
            && (kind.object().is_some()
                || matches!(
                    kind,
                    StepKind::Control(Control::Rollback | Control::Savepoint)
                ));
        if matches!(kind, StepKind::Control(Control::Begin)) || (works && !self.autocommit) {
            self.open.get_or_insert(id);
        }
        let reads = matches!(kind, StepKind::Opaque(opaque) if matches!(opaque.class, Class::Query | Class::Admin | Class::Replication));
        if works && self.open.is_some() && !reads {
            self.first_write.get_or_insert(id);
        }
        if self.open.is_some() || self.locked {
            self.stretch_start.get_or_insert(id);
        } else if let Some(start) = self.stretch_start.take() {
            self.stretches
                .push(start..=if kind.commits() { id - 1 } else { id });
        }
    }
}

pub fn find(scan: &Scan, mut catalog: Catalog, profile: &Profile) -> Vec<Span> {
    let mut holds = scan.holds.clone();
    let mut transactions = Transactions {
        autocommit: !profile.is_off("autocommit"),
        ..Transactions::default()
    };
    // From where on the session's last insert id is the script's doing.
    let mut history_start = None;
    let mut history_in_text = false;
    for (id, step) in scan.steps.iter().enumerate() {
        let admission = catalog.admit(step);
        transactions.step(id, &step.kind, &mut holds);
        if let Some(reach) = catalog
            .reach_of(step)
            .filter(|_| admission != Admission::Skip)
        {
            let unknown =
                matches!(&step.kind, StepKind::Opaque(opaque) if opaque.class == Class::Unknown);
            let start = *history_start.get_or_insert(id);
            let reads_history = reach.traits.reads_last_insert_id
                || reach.traits.reads_found_rows
                || reach.traits.reads_sequence_history
                || reach.traits.reads_previous_statement
                || reach.traits.reads_connection_id;
            history_in_text |= reads_history;
            if reads_history || (unknown && history_in_text) {
                holds.push(Hold {
                    first: start.min(id.saturating_sub(1)),
                    last: id,
                    cause: id,
                    reason: Reason::History,
                });
            }
            if unknown || reach.needs_session || reach.traits.changes_session {
                let first = scan.variables.first_computed.unwrap_or(id).min(id);
                let reason = if reach.needs_session && !unknown {
                    Reason::Code
                } else {
                    Reason::NotUnderstood
                };
                holds.push(Hold {
                    first,
                    last: END,
                    cause: id,
                    reason,
                });
            }
            if generates_id(step, &catalog) {
                history_start = Some(id);
            }
        }
        catalog.apply(step, admission);
    }
    if let Some(first) = transactions.first_write {
        holds.push(Hold {
            first,
            last: END,
            cause: first,
            reason: Reason::Uncommitted,
        });
    }
    transactions
        .stretches
        .extend(transactions.stretch_start.map(|start| start..=END));
    settle(&holds, &transactions.stretches, &scan.steps)
}

/// Whether a step surely sets `LAST_INSERT_ID()`, so that nothing before it matters for that.
fn generates_id(step: &Step, catalog: &Catalog) -> bool {
    let StepKind::Rows(rows) = &step.kind else {
        return false;
    };
    let counter = catalog[rows.table]
        .shape
        .as_ref()
        .and_then(|shape| shape.columns.iter().find(|column| column.auto_increment));
    let omitted = counter
        .zip(rows.columns.as_ref())
        .is_some_and(|(counter, given)| !given.is_empty() && !given.contains(&counter.name));
    omitted && rows.on_duplicate == OnDuplicate::Fail && catalog[rows.table].attached.is_empty()
}

/// Joins holds that touch, and widens verbatim spans to whole transactions, until nothing changes.
fn settle(holds: &[Hold], stretches: &[RangeInclusive<StepId>], steps: &[Step]) -> Vec<Span> {
    let mut spans: Vec<Span> = holds
        .iter()
        .map(
            |&Hold {
                 first,
                 last,
                 cause,
                 reason,
             }| {
                let verbatim = matches!(
                    reason,
                    Reason::Rollback | Reason::Uncommitted | Reason::Code | Reason::NotUnderstood
                );
                Span {
                    first,
                    last: last.min(steps.len() - 1),
                    cause,
                    reason,
                    verbatim,
                    to_end: verbatim && last == END,
                }
            },
        )
        .collect();
    let around = |id: StepId| {
        stretches
            .get(stretches.partition_point(|stretch| *stretch.end() < id))
            .filter(|s| s.contains(&id))
    };
    loop {
        spans.sort_by_key(|span| (span.first, span.cause));
        let before = spans.clone();
        spans.dedup_by(|next, span| {
            let between = steps.get(span.last + 1..next.first).unwrap_or_default();
            let touches = between
                .iter()
                .all(|step| matches!(step.kind, StepKind::Settings));
            if touches {
                // The cause that reaches furthest is the one to mend.
                if next.to_end && !span.to_end {
                    (span.cause, span.reason) = (next.cause, next.reason);
                }
                span.last = span.last.max(next.last);
                span.verbatim |= next.verbatim;
                span.to_end |= next.to_end;
            }
            touches
        });
        for span in &mut spans {
            span.verbatim |= steps[span.first..=span.last]
                .iter()
                .any(|step| matches!(step.kind, StepKind::Autocommit(_)));
            if span.verbatim {
                span.first = around(span.first).map_or(span.first, |stretch| *stretch.start());
                let last = around(span.last).map_or(span.last, |stretch| *stretch.end());
                span.to_end |= last == END;
                span.last = last.min(steps.len() - 1);
            }
        }
        if spans == before {
            return spans;
        }
    }
}
