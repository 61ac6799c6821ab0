//! Words and remedies for the obstacles that planning has found.

use super::abridged;
use crate::command::destinations;
use crate::command::dump::Dump;
use crate::error::Problem;
use crate::execute::hints;
use crate::plan::{Obstacle, Plan};
use crate::sql::names::ObjectKind;
use crate::target::ObjectName;

pub fn missing_database(name: &ObjectName) -> Problem {
    Problem::failed(format!(
        "database {name} does not exist, or this account cannot see it"
    ))
    .hint("pass --create-database, or choose another with -D or --rename")
}

pub fn obstacles(dump: &Dump, plan: &Plan, has_stale_journal: bool) -> Vec<Problem> {
    let bypassed_default = destinations::bypassed_default(&dump.script);
    let mut missing = Vec::new();
    let mut in_the_way = Vec::new();
    let mut keyless = Vec::new();
    let mut generated = Vec::new();
    for &(segment, obstacle) in &plan.findings.obstacles {
        let at = dump.locate(segment);
        match obstacle {
            Obstacle::Exists(kind, object) => {
                let name = &dump.script.objects[object];
                let message = format!(
                    "{} {name} exists already, and the dump does not drop it",
                    kind.as_str()
                );
                let hint = if let Some((_, default)) = bypassed_default {
                    let own = &name.database;
                    format!(
                        "-D does not move a dump that names its database; pass --rename {own}={default}"
                    )
                } else if has_stale_journal {
                    "pass --resume to finish the earlier restore, or --if-exists skip or --if-exists replace".into()
                } else {
                    "pass --if-exists skip or --if-exists replace".into()
                };
                in_the_way.push(Problem::failed(message).at(at).hint(hint));
            }
            Obstacle::Missing(object) => {
                let name = &dump.script.objects[object];
                let problem = if name.name.is_empty() {
                    Problem::failed("the dump names no database for this statement")
                        .hint("give one with -D (--database)")
                } else if name.namespace == ObjectKind::Database {
                    missing_database(name)
                } else {
                    Problem::failed(format!(
                        "table {name} does not exist, and the dump does not create it"
                    ))
                    .hint("restore its definition first")
                };
                missing.push(problem.at(at));
            }
            Obstacle::NoPrimaryKey(table) => {
                let name = &dump.script.objects[table];
                let message =
                    format!("table {name} has no primary key, and the target demands one");
                keyless.push(Problem::failed(message).at(at).hint(hints::ADD_PRIMARY_KEY));
            }
            Obstacle::GeneratedValue(table) => {
                let name = &dump.script.objects[table];
                let message = format!(
                    "the rows of {name} have values for a generated column, which the target refuses"
                );
                generated.push(
                    Problem::failed(message)
                        .at(at)
                        .hint(hints::LEAVE_OUT_GENERATED),
                );
            }
        }
    }
    let mut problems = abridged(missing, "missing objects");
    problems.extend(abridged(in_the_way, "objects in the way"));
    problems.extend(abridged(keyless, "tables without a primary key"));
    problems.extend(abridged(
        generated,
        "tables with values for generated columns",
    ));
    problems
}
