//! Works out what must leave the live databases, and makes room for it.

use super::live::{Live, Outcome};
use super::{Database, Swap, foreign_keys};
use crate::command::dump::Dump;
use crate::db::definitions;
use crate::error::Result;
use crate::journal::before_image::TableName;
use crate::journal::marker::Marker;
use crate::journal::switch::{Outgoing, Purpose, Step, StoredStatement};
use crate::options::Placement;
use crate::sql::names::ObjectKind;
use crate::target::Existing;
use crate::target::session::Session;

pub fn plan(swap: &Swap, databases: &mut [Database], dump: &Dump, live: &Live) -> Result<()> {
    let workplace = &swap.workplace;
    let children = foreign_keys::of_staying_children(swap, dump, live)?;
    for database in databases.iter_mut() {
        let mut outgoing = outgoing_of(swap, database, dump, live)?;
        for key in &children {
            let parent_database = key.parent.as_ref().map_or("", |(database, _)| database);
            if swap.new.shadow_of(parent_database) == Some(&database.new) {
                outgoing
                    .steps
                    .push(foreign_keys::following(swap, key, dump)?);
            }
        }
        database.record.outgoing = Some(outgoing);
    }

    // An earlier look has shown that these are restow's own, and a load may have taken hours since.
    for name in swap.old.names() {
        workplace.find_shadow(&name, &dump.script)?;
    }
    workplace.discard(&swap.old.names())?;
    for database in databases.iter() {
        if let Some(outgoing) = &database.record.outgoing
            && !outgoing.tables.is_empty()
        {
            workplace.create_shadow(&database.old, &outgoing.database_options)?;
        }
    }
    swap.hold.control.check_stop()?;
    swap.store(Marker::BeforeSwitch, databases)
}

fn outgoing_of(swap: &Swap, database: &Database, dump: &Dump, live: &Live) -> Result<Outgoing> {
    let script = &dump.script;
    let mut outgoing = Outgoing {
        creates_database: !live.has_database(script, &database.live),
        keeps_old: swap.options.placement == Placement::SwapAndKeepOld,
        ..Outgoing::default()
    };
    if outgoing.creates_database {
        return Ok(outgoing);
    }
    outgoing.database_options = swap
        .workplace
        .on_control("look at the target", |connection| {
            definitions::database_options(connection, &database.live)
        })?;
    outgoing.triggers = triggers(swap, database, dump, live)?;

    for found in &live.survey.objects {
        if swap.new.shadow_of(&found.database) != Some(&database.new) {
            continue;
        }
        let removal = |name: &str| {
            let mut step = Step::new(Purpose::Removal, found.kind, &database.live, name);
            step.add_drop(found.kind, &database.live);
            step
        };
        match (
            found.kind,
            live.outcome(script, found.kind, &found.database, &found.name),
        ) {
            (_, Outcome::Untouched) | (ObjectKind::Trigger, _) => {}
            (ObjectKind::Table | ObjectKind::Sequence, _) => {
                outgoing.tables.push(found.name.clone())
            }
            (_, Outcome::Dropped) => outgoing.steps.push(removal(&found.name)),
            (ObjectKind::View, Outcome::Made(ObjectKind::Table | ObjectKind::Sequence)) => {
                let run = swap.hold.control.run_id;
                let aside = format!("_restow_view_{run:x}_{}", outgoing.views.len());
                outgoing.steps.push(removal(&aside));
                outgoing.views.push((found.name.clone(), aside));
            }
            (ObjectKind::Procedure | ObjectKind::Function, _) => {
                if let Some(step) = unchanged_routine(swap, database, found)? {
                    outgoing.unchanged.push(step);
                }
            }
            _ => {}
        }
    }
    Ok(outgoing)
}

/// The subject of a routine's step, if that can be left out. MySQL cannot replace a routine without a moment in
/// which there is none.
fn unchanged_routine(swap: &Swap, database: &Database, found: &Existing) -> Result<Option<String>> {
    let workplace = &swap.workplace;
    if workplace.control.server.replaces_routines() {
        return Ok(None);
    }
    let live = workplace.show(found.kind, &database.live, &found.name)?;
    let mut loaded = workplace.show(found.kind, &database.new, &found.name)?;
    let lexing = loaded.lexing(workplace.control.server.dialect);
    loaded.text = swap.new.outward().apply(&loaded.text, lexing).into_owned();
    if live != loaded {
        return Ok(None);
    }
    Ok(Some(
        Step::new(Purpose::Routine, found.kind, &database.live, &found.name).subject,
    ))
}

/// The steps that would put back the live triggers which must go.
fn triggers(swap: &Swap, database: &Database, dump: &Dump, live: &Live) -> Result<Vec<Step>> {
    let workplace = &swap.workplace;
    let name = &database.live;
    let all = workplace.on_control("look at the target", |connection| {
        definitions::triggers(connection, name)
    })?;
    let mut steps = Vec::new();
    for trigger in all {
        if live.outcome(&dump.script, ObjectKind::Trigger, name, &trigger.name)
            == Outcome::Untouched
        {
            continue;
        }
        let shown = workplace.show(ObjectKind::Trigger, name, &trigger.name)?;
        let mut step = Step::new(Purpose::Trigger, ObjectKind::Trigger, name, &trigger.name);
        step.table = Some(TableName::new(name, &trigger.table));
        step.database_collation = Some(shown.database_collation.clone());
        step.position = steps.len();
        step.add_drop(ObjectKind::Trigger, name);
        let session = shown.session(&Session::plain()).in_database(name);
        step.statements
            .push(StoredStatement::new(&session, &shown.text));
        steps.push(step);
    }
    Ok(steps)
}
