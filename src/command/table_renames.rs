//! Checks that a table which is restored under another name leaves the live one alone.

use super::dump::Dump;
use super::preflight::abridged;
use crate::error::{Exit, Problem};
use crate::event::RISK;
use crate::options::Selection;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::effects::Effects;
use crate::script::Script;
use crate::script::renaming::RenamedTable;
use crate::script::segment::{Body, SegmentKind};
use crate::sql::names::ObjectKind;

pub fn refusals(dump: &Dump, analysis: &Analysis) -> Vec<Problem> {
    let renaming = &dump.script.renaming;
    let mut problems = Vec::new();
    if renaming.tables.is_empty() {
        return problems;
    }
    if let Some((at, name)) = &renaming.taken_name {
        let message = format!("--rename gives a table the name {name}, which the dump has too");
        let problem = Problem::new(Exit::Usage, message).hint("choose another name");
        problems.push(problem.at(dump.store.locate(*at)));
    }
    let mut walk = analysis.walk();
    for id in dump.script.segments.indices() {
        let examined = walk.examine(id);
        let mut tables = renaming.tables.iter();
        let kind = &examined.segment.kind;
        if let Some(table) = tables.find(|table| may_reach(kind, &examined.effects, table)) {
            let old = &table.written;
            let message =
                format!("--rename cannot keep this statement away from the live table {old}");
            let hint = format!("leave it out, with --include {old} or with --exclude");
            problems.push(
                Problem::new(Exit::Usage, message)
                    .at(dump.locate(id))
                    .hint(hint),
            );
        }
        walk.apply(&examined);
    }
    abridged(problems, "statements that may reach a live table")
}

/// A definition may name the live table. Nothing may change that, or take rows from it that should be the dump's.
fn may_reach(kind: &SegmentKind, effects: &Effects, table: &RenamedTable) -> bool {
    let runs_query = match kind {
        SegmentKind::Create(create) => matches!(create.body, Body::Select(_)),
        SegmentKind::Other(_) => true,
        _ => false,
    };
    let seen = effects.seen();
    effects.reason_to_reach_further().is_some()
        || seen.writes.contains(&table.old)
        || seen.cascades.contains(&table.old)
        || (runs_query && seen.reads.contains(&table.old))
}

/// Whoever renames a table may think that nothing else is restored.
pub fn warn_of_other_tables(script: &Script, selection: &Selection) {
    let tables = &script.renaming.tables;
    let is_other_table = |id| {
        script.objects[id].namespace == ObjectKind::Table
            && tables.iter().all(|table| table.new != id)
    };
    let mut objects = script
        .segments
        .iter()
        .filter_map(|segment| segment.kind.object());
    if let Some(first) = tables.first()
        && selection.include.is_empty()
        && objects.any(is_other_table)
    {
        log::warn!(
            target: RISK,
            "the dump's other tables are restored under their own names; --include {} restores that one alone",
            first.written
        );
    }
}
