//! Checks the values of CSV files against the tables of the target that they go into. The scan could check
//! them only against the definitions in the dump.

use std::collections::HashSet;

use crate::command::dump::Dump;
use crate::control::{Control, Timeout};
use crate::db::error::unless_refused;
use crate::error::{Problem, Result};
use crate::input::store::Columns;
use crate::plan::Plan;
use crate::script::segment::SegmentKind;
use crate::sql::dialect::{Charset, Lexing};
use crate::sql::parse::table::Definition;
use crate::sql::parse::{Body, Statement, classify};
use crate::target::ObjectName;
use crate::target::session::Session;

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
            && let Some(columns) = columns_on_target(&script.objects[rows.table], control)?
        {
            problems.extend(csv.check_against(columns).err());
        }
    }
    Ok(problems)
}

/// `None` for a view, and for a table that is missing or that this account may not look at.
fn columns_on_target(table: &ObjectName, control: &Control) -> Result<Option<Columns>> {
    let sql = format!("SHOW CREATE TABLE {}", table.quoted());
    let rows = control.with_retries("check the target", Timeout::Long, |connection| {
        unless_refused(connection.query_in(&Session::plain(), &sql))
    })?;
    let lexing = Lexing::new(control.server.dialect, Charset::Utf8, "");
    if let Some([row]) = rows.as_deref()
        && let Some(text) = row.bytes(1)
        && let Statement::Create(create) = classify(text, lexing)
        && let Body::Table(Definition::Parts(definition)) = &create.body
    {
        return Ok(Some(Columns::of(definition, text, lexing)));
    }
    Ok(None)
}
