//! Checks the values of CSV files against the tables of the target that they go into. The scan could check
//! them only against the definitions in the dump.

use std::collections::HashSet;

use super::definition::definition_on_target;
use crate::command::dump::Dump;
use crate::control::Control;
use crate::error::{Problem, Result};
use crate::input::store::Columns;
use crate::plan::Plan;
use crate::script::segment::SegmentKind;

pub fn misfit_csv_values(dump: &Dump, plan: &Plan, control: &Control) -> Result<Vec<Problem>> {
    let script = &dump.script;
    let mut created = HashSet::new();
    let mut checked = HashSet::new();
    let mut problems = Vec::new();
    for (id, segment) in script.segments.iter_enumerated() {
        if let SegmentKind::Create(create) = &segment.kind {
            created.insert(create.object);
        } else if let SegmentKind::Rows(rows) = &segment.kind
            && let Some(csv) = dump.store.csv(segment.at.file)
            && !created.contains(&rows.table)
            && !plan.findings.unsent.contains(&id)
            && checked.insert(segment.at.file)
            && let Some(found) = definition_on_target(&script.objects[rows.table], control)?
        {
            let columns = Columns::of(&found.table, &found.text, found.lexing);
            problems.extend(csv.check_against(columns).err());
        }
    }
    Ok(problems)
}
