//! Words for what failed, and the remedies for errors that restores often meet.

use super::context::Input;
use crate::db::error::DbError;
use crate::error::{Exit, Problem, ServerError};
use crate::plan::step::StepKind;
use crate::plan::task::{Action, Op, Task};
use crate::sql::dialect::Flavour;
use crate::sql::names::ObjectKind;
use crate::sql::parse::Class;
use crate::target::Profile;

/// What an op does, to follow "could not".
pub fn describe(input: &Input, op: &Op) -> String {
    let objects = &input.scan.objects;
    let name = op
        .object
        .map(|object| objects.shown(object))
        .unwrap_or_default();
    let is_statement = op
        .object
        .is_some_and(|object| objects[object].namespace == ObjectKind::Statement);
    match (&op.action, &input.scan.steps[op.step].kind) {
        (Action::BuildIndexes(_), _) => format!("build the indexes of {name}"),
        (Action::Replace(kind), _) => format!("drop {} {name}", kind.as_str()),
        (Action::Own(_), _)
            if op
                .object
                .is_some_and(|id| objects[id].namespace == ObjectKind::Database) =>
        {
            format!("create database {name}")
        }
        (_, StepKind::Create(create)) => format!("create {} {name}", create.kind.as_str()),
        (_, StepKind::Drop(dropped)) => format!("drop {} {name}", dropped.kind.as_str()),
        (_, StepKind::Rows(_)) => format!("load rows into {name}"),
        (_, StepKind::Alter(_) | StepKind::Keys(_)) => format!("alter table {name}"),
        (_, StepKind::AlterDatabase(_)) => format!("alter database {name}"),
        (_, StepKind::Opaque(_)) if is_statement => format!("run {name}"),
        _ if op.object.is_some() => format!("change {name}"),
        _ => "change the session".into(),
    }
}

pub fn describe_task(input: &Input, task: &Task) -> String {
    task.ops
        .iter()
        .rfind(|op| op.object.is_some())
        .map_or("create the journal".into(), |op| describe(input, op))
}

/// The report of a statement that failed. `op` is `None` for one of restow's own.
pub fn failure(
    input: &Input,
    profile: &Profile,
    task: &Task,
    op: Option<&Op>,
    error: DbError,
) -> Problem {
    let what = op.map_or_else(|| describe_task(input, task), |op| describe(input, op));
    let mut problem = error.into_problem(Exit::Failed, format!("could not {what}"));
    let kind = op.map(|op| &input.scan.steps[op.step].kind);
    if let Some(said) = &mut problem.server {
        // A syntax error quotes the statement, and the ones behind it in the batch.
        let secret = ["IDENTIFIED", "PASSWORD"]
            .iter()
            .any(|word| said.message.to_ascii_uppercase().contains(word))
            || matches!(kind, Some(StepKind::Opaque(opaque)) if matches!(opaque.class, Class::Accounts | Class::Replication));
        if let Some((complaint, quoted)) = said
            .message
            .split_once(" near ")
            .filter(|_| said.code == 1064)
        {
            said.message = match quoted.split_once("\n;") {
                _ if secret => complaint.into(),
                Some((own, _)) => format!("{complaint} near {own}'"),
                None => said.message.clone(),
            };
        }
        problem.hint = remedy(said, kind, profile);
    }
    problem
}

pub fn collation_remedy(collation: &str, profile: &Profile) -> String {
    let source = match profile.dialect.flavour {
        Flavour::MariaDb | Flavour::TiDb if collation.contains("_0900_") => {
            "this dump comes from MySQL 8"
        }
        Flavour::MySql | Flavour::TiDb
            if collation.contains("uca1400") || collation.contains("nopad") =>
        {
            "this dump comes from MariaDB"
        }
        _ => "this dump comes from a newer or different server",
    };
    format!(
        "{source} and the target is {}; replace the collation in the dump, with utf8mb4_unicode_ci say",
        profile.dialect
    )
}

pub fn remedy(said: &ServerError, kind: Option<&StepKind>, profile: &Profile) -> Option<String> {
    let replication =
        matches!(kind, Some(StepKind::Opaque(opaque)) if opaque.class == Class::Replication);
    let defines_code = matches!(kind, Some(StepKind::Create(create)) if create.kind.is_program() || create.kind == ObjectKind::View);
    Some(match said.code {
        1273 => return Some(collation_remedy(&said.message, profile)),
        _ if replication => "pass --skip-replication-state to leave out the GTID and replication lines",
        1227 | 1449 | 1470 | 4006 if defines_code => "pass --skip-definer to make this account the definer",
        1418 | 1419 => "with the binary log on, this needs SUPER or log_bin_trust_function_creators=1 on the server",
        1044 | 1142 | 1227 | 1370 => "grant the account this privilege, or leave the object out with --exclude",
        1050 | 1007 | 1304 | 1359 | 1537 => "it exists already; see --if-exists",
        1046 => "the dump names no database here; give one with -D",
        1153 | 1301 => "raise max_allowed_packet on the server",
        1148 | 3948 | 4166 => "set local_infile=ON on the server",
        1114 | 1021 => "the server is out of space for this table",
        1118 => "the row is too wide for this row format; innodb_strict_mode=0 lets older definitions through",
        3144 => "the dump gives JSON as binary text; dump again with a UTF-8 character set",
        8004 | 8025 => "a statement or row is over TiDB's size limit; raise txn-total-size-limit or txn-entry-size-limit",
        _ => return None,
    }
    .into())
}
