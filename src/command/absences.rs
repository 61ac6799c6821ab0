//! Objects that the target does not list, and that a right target need not: those which the account cannot see, and
//! events whose time has passed.

use std::collections::BTreeSet;

use super::compare::{Verdict, Wanted};
use super::dump::Dump;
use super::shadow::Workplace;
use crate::db::definitions;
use crate::db::grants::Grants;
use crate::error::{Problem, Result};
use crate::script::objects::ObjectId;
use crate::script::segment::SegmentKind;
use crate::sql::names::ObjectKind;
use crate::sql::parse::event::EventClauses;

/// Takes back their verdicts. The problem is that of an account which cannot see them.
pub fn excuse(
    wanted: &[Wanted],
    verdicts: &mut [Verdict],
    dump: &Dump,
    workplace: &Workplace,
) -> Result<Option<Problem>> {
    let mut missing = Vec::new();
    for (wanted, verdict) in wanted.iter().zip(verdicts) {
        if let Some(kind) = wanted.expectation.kind
            && kind.is_program()
            && !verdict.differences.is_empty()
        {
            missing.push((wanted.object, kind, verdict));
        }
    }
    if missing.is_empty() {
        return Ok(None);
    }

    let grants = workplace.on_control("read this account's rights", Grants::read)?;
    let mut hidden = BTreeSet::new();
    for (id, kind, verdict) in missing {
        let database = &dump.script.objects[id].database;
        if !grants.show_all(kind, database) {
            *verdict = Verdict::not_judged("it is missing, or this account may not see it");
            hidden.insert(database.to_string());
        } else if kind == ObjectKind::Event && may_have_vanished(id, dump, workplace)? {
            *verdict = Verdict::not_judged("it is gone, as it would be once its time has passed");
        }
    }
    if hidden.is_empty() {
        return Ok(None);
    }
    let problem = Problem::failed("this account may not see all triggers, routines and events");
    Ok(Some(problem.hint(
        workplace.grants_for_reading(&Vec::from_iter(hidden)),
    )))
}

fn may_have_vanished(event: ObjectId, dump: &Dump, workplace: &Workplace) -> Result<bool> {
    let mut segments = dump.script.segments.iter_enumerated().rev();
    let created = segments.find(|(_, segment)| matches!(&segment.kind, SegmentKind::Create(create) if create.object == event));
    let Some((id, _)) = created else {
        return Ok(false);
    };
    let (text, lexing) = (dump.statement(id)?, dump.lexing(id));
    let Some(clauses) = EventClauses::parse(&text, lexing).filter(EventClauses::can_vanish) else {
        return Ok(false);
    };
    let first_time = clauses.first_time(lexing);
    workplace.on_control("read the server's clock", |connection| {
        definitions::may_have_passed(connection, first_time.as_deref())
    })
}
