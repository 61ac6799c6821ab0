//! The last guard before a script runs in shadows: it must change nothing outside them.

use crate::command::dump::Dump;
use crate::error::{Exit, Problem};
use crate::options::ShadowScope;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::staging::only_changes_settings;
use crate::script::segment::{Body, SegmentKind};
use crate::sql::names::ObjectKind;

/// `dump` is the script as it would run in the shadows. Gives the first statement that may reach further.
pub fn escapes(dump: &Dump, analysis: &Analysis, scope: &ShadowScope) -> Option<Problem> {
    let script = &dump.script;
    let name_case = &script.edits.rewriter.name_case;
    let mut walk = analysis.walk();
    for id in script.segments.indices() {
        let examined = walk.examine(id);
        let refusal = |what: String| {
            let message = format!("this statement cannot run in a shadow database: {what}");
            let hint =
                "take the database's own name out of it, or leave its object out with --exclude";
            Problem::new(Exit::Usage, message)
                .at(dump.locate(id))
                .hint(hint)
        };
        if let Some(reason) = examined.effects.reason_to_reach_further()
            && !only_changes_settings(&examined, script)
        {
            return Some(refusal(reason.to_string()));
        }
        let seen = examined.effects.seen();
        let mut changed = Vec::from_iter(seen.writes.iter().chain(&seen.cascades).copied());
        // A definition that names another database does not change it.
        if let SegmentKind::Create(create) = &examined.segment.kind
            && !seen.runs_code
        {
            changed = vec![create.object];
            if let Body::Trigger(table, _) = create.body {
                changed.push(table);
            }
        } else if let SegmentKind::Alter(alter) = &examined.segment.kind {
            changed = vec![alter.table];
        }
        for object in changed {
            let name = &script.objects[object];
            let mut shadows = scope.databases.iter();
            let is_inside = shadows.any(|shadow| name_case.is_same(shadow, &name.database));
            if !is_inside && name.namespace != ObjectKind::Statement {
                return Some(refusal(format!("it may change {name}")));
            }
        }
        walk.apply(&examined);
    }
    None
}
