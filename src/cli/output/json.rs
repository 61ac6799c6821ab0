//! The report for programs. `docs/usage.md` lists the fields; none is ever renamed or removed.

use restow::{ObjectReport, Problem, SerialReport, Status, Summary};
use serde_json::{Value, json};

use super::Totals;
use crate::cli::Command;

/// Puts the type first, for those who read the lines too.
fn line(kind: &str, fields: &Value) -> String {
    format!("{{\"type\":\"{kind}\",{}", &fields.to_string()[1..])
}

pub fn object(object: &ObjectReport) -> String {
    let fields = json!({
        "kind": object.kind.as_str(),
        "database": object.database,
        "name": object.name,
        "status": object.status.as_str(),
        "rows": object.rows,
        "bytes": object.bytes,
        "warnings": object.warnings,
        "note": object.note,
        "file": object.at.file,
        "line": object.at.line,
    });
    line("object", &fields)
}

pub fn serial(serial: &SerialReport) -> String {
    let fields = json!({
        "file": serial.at.file,
        "line": serial.at.line,
        "mode": if serial.is_span { "span" } else { "barrier" },
        "reason": serial.reason,
        "statements": serial.statements,
    });
    line("serial", &fields)
}

fn problem(problem: &Problem) -> Value {
    json!({
        "message": problem.message,
        "file": problem.at.as_ref().map(|at| &at.file),
        "line": problem.at.as_ref().map(|at| at.line),
        "server_code": problem.server.as_ref().map(|said| said.code),
        "server_message": problem.server.as_ref().map(|said| &said.message),
        "hint": problem.hint,
    })
}

pub fn summary(command: Command, summary: &Summary, totals: &Totals) -> String {
    let mut fields = json!({
        "command": command.name(),
        "exit_code": summary.exit.code(),
        "objects": totals.objects,
        "tables": totals.tables,
        "rows": totals.rows,
        "bytes": totals.bytes,
        "warnings": totals.warnings,
        "retries": summary.retries,
        "width": summary.width,
        "resumable": summary.resumable,
        "seconds": summary.elapsed.as_secs_f64(),
        "planning_seconds": summary.planning.as_secs_f64(),
        "parallel_statements": summary.parallel_statements,
        "parallel_bytes": summary.parallel_bytes,
        "serial_statements": summary.serial_statements,
        "serial_bytes": summary.serial_bytes,
        "errors": totals.problems.iter().map(problem).collect::<Value>(),
    });
    use Status::*;
    for status in [
        Done,
        AlreadyDone,
        Skipped,
        Failed,
        NotRun,
        Planned,
        Same,
        Differs,
        NotJudged,
    ] {
        fields[status.as_str()] = totals.with(status).into();
    }
    line("summary", &fields)
}
