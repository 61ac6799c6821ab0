//! What the user can do after a restore that has not finished.
//!
//! A journal is resumed only with the same dump and the same choice of what to restore. So `--resume` is
//! the way on only where the cure leaves both as they are.

use std::collections::HashSet;

use crate::error::Exit;
use crate::event::Summary;
use crate::execute::coordinator::Outlook;
use crate::plan::Plan;
use crate::script::Script;
use crate::script::objects::ObjectId;
use crate::script::segment::SegmentKind;
use crate::sql::names::ObjectKind;
use crate::sql::parse::Guard;

/// What it takes to run the script again from its start.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Restart {
    /// It drops all that it makes.
    AsItIs,
    /// It would find its own objects in the way.
    Replacing,
    /// It changes this object, which it does not make.
    AfterUndoing(ObjectId),
    /// It may do something else the second time, such as copy a table that it has since replaced.
    FromSameState,
}

/// Gives the summary its advice, and says in it whether `--resume` can finish.
pub fn add_advice(summary: &mut Summary, outlook: Outlook, script: &Script, plan: &Plan) {
    if matches!(summary.exit, Exit::Done | Exit::Busy) {
        return;
    }
    let restart = restart_of(script, plan);
    let start_over = match restart {
        Restart::AsItIs => "run the restore again, and it starts from the beginning".into(),
        Restart::Replacing => "start from the beginning with --if-exists replace".into(),
        Restart::AfterUndoing(object) => format!(
            "undo what this run has done to {}, which the dump does not drop, drop the objects that it has added, \
             and start from the beginning",
            script.objects[object]
        ),
        Restart::FromSameState => {
            "put the target back as it was before you start from the beginning, since the script may not be safe to repeat".into()
        }
    };
    let has_journal = summary.resumable;
    let cannot_go_on = outlook == Outlook::CannotReplay || summary.exit == Exit::Differs;
    summary.advice = Some(match outlook {
        Outlook::LostStatements(1) => "1 statement has failed; all others have run".into(),
        Outlook::LostStatements(lost) => format!("{lost} statements have failed; all others have run"),
        _ if !has_journal => format!("the restore is unfinished and has no journal; {start_over}"),
        _ if cannot_go_on => format!("the restore cannot go on from where it stopped; {start_over}"),
        Outlook::Interrupted => "to finish the restore, run the same command with --resume".into(),
        Outlook::CureIsOnServer => {
            "once that is put right on the server, the same command with --resume finishes the restore".into()
        }
        Outlook::CureIsUnknown | Outlook::CannotReplay => format!(
            "if you change the dump or what is restored of it, {start_over}; with neither changed, --resume tries the failed statement again"
        ),
    });
    // Where it cannot go on, --resume starts afresh if it can.
    summary.resumable = has_journal && (!cannot_go_on || restart == Restart::AsItIs);
}

fn restart_of(script: &Script, plan: &Plan) -> Restart {
    if let Some(object) = plan.findings.builds_on {
        return Restart::AfterUndoing(object);
    }
    let findings = &plan.findings;
    if findings.has_unknown_effects || !findings.read.is_disjoint(&findings.dropped) {
        return Restart::FromSameState;
    }
    let mut dropped = HashSet::new();
    for segment in &script.segments {
        match &segment.kind {
            SegmentKind::Drop(drop) => dropped.extend(drop.objects.iter().copied()),
            SegmentKind::Create(create) => {
                let database = script.objects.database_of(create.object);
                let makes_way = create.guard == Guard::OrReplace
                    || dropped.contains(&create.object)
                    || dropped.contains(&database);
                // A trigger goes with its table.
                let needs_way = create.kind != ObjectKind::Trigger
                    && (create.kind != ObjectKind::Database || create.guard == Guard::None);
                if needs_way && !makes_way {
                    return Restart::Replacing;
                }
            }
            _ => {}
        }
    }
    Restart::AsItIs
}
