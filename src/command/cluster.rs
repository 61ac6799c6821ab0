//! What a restore into a cluster must see to before it writes.

use std::collections::{BTreeMap, HashMap};

use super::dump::Dump;
use crate::control::{Control, Timeout, lease};
use crate::db::inspect;
use crate::error::Result;
use crate::journal::Journal;
use crate::plan::Plan;
use crate::script::segment::{Body, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::target::{Capabilities, Survey};

/// More tables than this are counted, and not named.
const MOST_NAMED: usize = 10;

/// Makes sure that the runs which left these journals are over, and that none of their DDL is still queued.
pub fn wait_for_earlier_run(
    journals: &[Journal],
    databases: &[&str],
    control: &Control,
) -> Result<()> {
    for journal in journals {
        lease::claim(control, journal)?;
    }
    if control.server.queues_ddl() {
        for database in databases {
            control.with_retries("look at the target", Timeout::Long, |connection| {
                inspect::check_ddl_queue_is_empty(connection, database, None)
            })?;
        }
    }
    Ok(())
}

/// Galera creates a MyISAM table on every node, and leaves its rows on one.
pub fn warn_of_unreplicated_tables(
    dump: &Dump,
    plan: &Plan,
    survey: &Survey,
    server: &Capabilities,
) {
    if !server.is_galera() {
        return;
    }
    let script = &dump.script;
    let mut engines = HashMap::new();
    for found in &survey.objects {
        if found.kind == ObjectKind::Table
            && let Some(id) = script
                .objects
                .find_member(found.kind, &found.database, &found.name)
        {
            engines.insert(id, found.detail.to_ascii_lowercase());
        }
    }
    // A table counts if it is written to while it has such an engine, or if the script leaves it with one.
    let mut written = BTreeMap::new();
    let mut defined = BTreeMap::new();
    for (id, segment) in script.segments.iter_enumerated() {
        let Some(table) = segment.kind.object() else {
            continue;
        };
        if plan.findings.unsent.contains(&id) {
            continue;
        }
        let default = script
            .session(segment)
            .text("default_storage_engine", server);
        let default = default.to_ascii_lowercase();
        let wanted = match &segment.kind {
            SegmentKind::Create(create) => match &create.body {
                Body::Table(shape, _) => shape.table.engine.clone().or(Some(default.clone())),
                Body::Like(source) => engines.get(source).cloned(),
                _ => None,
            },
            SegmentKind::Alter(alter) => alter.added.table.engine.clone(),
            SegmentKind::Drop(dropped) => {
                for table in &dropped.objects {
                    engines.remove(table);
                    defined.remove(table);
                }
                None
            }
            _ => None,
        };
        if let Some(wanted) = wanted {
            let engine = server.engine_given(&wanted, &default);
            defined.insert(table, (id, engine.clone()));
            engines.insert(table, engine);
        } else if let Some(engine) = engines.get(&table)
            && !segment.kind.commits_implicitly()
            && !server.replicates_engine(engine)
        {
            let at = defined.get(&table).map_or(id, |(at, _)| *at);
            written.entry(table).or_insert((at, engine.clone()));
        }
    }
    defined.retain(|_, (_, engine)| !server.replicates_engine(engine));
    defined.append(&mut written);
    let mut names = Vec::new();
    for (table, (at, engine)) in defined {
        names.push(format!(
            "{} ({engine}, {})",
            script.objects[table],
            dump.locate(at)
        ));
    }
    if names.len() > MOST_NAMED {
        let more = names.split_off(MOST_NAMED).len();
        names.push(format!("and {more} more"));
    }
    if !names.is_empty() {
        log::warn!(
            "Galera does not replicate the rows of these tables, so only this node gets them: {}; \
             give them ENGINE=InnoDB in the dump",
            names.join(", ")
        );
    }
}
