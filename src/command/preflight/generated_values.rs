//! A translation goes by the dump's definition when it puts `DEFAULT` in place of a value. If the rows go into a table
//! that the target has already, that column must be generated there too, or its values would be lost.

use std::collections::HashSet;

use super::definition::definition_on_target;
use crate::command::dump::Dump;
use crate::control::Control;
use crate::error::{Problem, Result};
use crate::plan::Plan;
use crate::script::segment::SegmentKind;
use crate::sql::parse::Guard;

pub fn values_that_would_be_lost(
    dump: &Dump,
    plan: &Plan,
    control: &Control,
) -> Result<Vec<Problem>> {
    let script = &dump.script;
    let mut made = plan.findings.dropped.clone();
    let mut checked = HashSet::new();
    let mut problems = Vec::new();
    for (id, segment) in script.segments.iter_enumerated() {
        if let SegmentKind::Create(create) = &segment.kind
            && create.guard != Guard::IfNotExists
        {
            made.insert(create.object);
        } else if let Some(values) = script.edits.generated_values_at(segment.start)
            && let Some(table) = segment.kind.object()
            && !made.contains(&table)
            && !plan.findings.unsent.contains(&id)
            && checked.insert((table, values))
            && let Some(found) = definition_on_target(&script.objects[table], control)?
            && !values.are_generated_in(&found.table)
        {
            let message = format!(
                "the dump has a generated column in {}, which the target's table stores as an ordinary one",
                script.objects[table]
            );
            let hint = "--translate would leave its values out; go without that for these rows, or restore the definition too";
            problems.push(Problem::failed(message).at(dump.locate(id)).hint(hint));
        }
    }
    Ok(problems)
}
