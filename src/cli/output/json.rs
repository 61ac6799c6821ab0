//! The report for programs. `docs/usage.md` lists the fields; none is ever renamed or removed.

use std::time::SystemTime;

use humantime::format_rfc3339_millis;
use restow::{
    ChangeReport, Fidelity, InputDigest, ObjectReport, Problem, Provenance, SerialReport,
    ServerWarning, Status, Summary, TargetIdentity,
};
use serde_json::{Value, json};

use super::totals::Totals;
use crate::cli::command::Command;

/// The summary has a count for each of these, even if it is zero.
const COUNTED_STATUSES: [Status; 9] = [
    Status::Done,
    Status::AlreadyDone,
    Status::Skipped,
    Status::Failed,
    Status::NotRun,
    Status::Planned,
    Status::Same,
    Status::Differs,
    Status::NotJudged,
];

/// `fields` is an object with at least one field. serde_json would sort `type` in among them, so it is
/// put in front by hand, where a person who reads the lines looks for it.
fn line(kind: &str, fields: &Value) -> String {
    let object = fields.to_string();
    let after_opening_brace = &object[1..];
    format!(r#"{{"type":"{kind}",{after_opening_brace}"#)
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
        "first_warnings": object.first_warnings.iter().map(warning).collect::<Value>(),
        "note": object.note,
        "file": object.at.file,
        "line": object.at.line,
    });
    line("object", &fields)
}

fn warning(warning: &ServerWarning) -> Value {
    json!({
        "file": warning.at.file,
        "line": warning.at.line,
        "server_code": warning.code,
        "server_message": warning.message,
    })
}

pub fn provenance(provenance: &Provenance) -> String {
    let fields = json!({
        "dumper": provenance.dumper,
        "server_version": provenance.server_version,
        "date": provenance.date,
        "binlog_file": provenance.binlog_file,
        "binlog_position": provenance.binlog_position,
        "gtids": provenance.gtids,
    });
    line("provenance", &fields)
}

pub fn change(change: &ChangeReport) -> String {
    let fields = json!({
        "rule": change.rule,
        "found": change.found,
        "action": change.action,
        "fidelity": change.fidelity.as_str(),
        "exact": change.fidelity == Fidelity::Exact,
        "status": change.status.as_str(),
        "count": change.count,
        "file": change.at.file,
        "line": change.at.line,
    });
    line("change", &fields)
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

pub fn task(description: &str) -> String {
    line("task", &json!({ "description": description }))
}

fn problem(problem: &Problem) -> Value {
    json!({
        "message": problem.message,
        "file": problem.at.as_ref().map(|at| &at.file),
        "line": problem.at.as_ref().map(|at| at.line),
        "server_code": problem.server.as_ref().map(|server| server.code),
        "server_message": problem.server.as_ref().map(|server| &server.message),
        "hint": problem.hint,
    })
}

fn input(input: &InputDigest) -> Value {
    json!({ "file": input.file, "sha256": input.sha256 })
}

fn target(target: &TargetIdentity) -> Value {
    json!({
        "address": target.address,
        "user": target.user,
        "version": target.version,
        "hostname": target.hostname,
        "server_id": target.server_id,
        "uuid": target.uuid,
    })
}

/// The formatter panics on a clock that is set before 1970.
fn time(time: SystemTime) -> String {
    format_rfc3339_millis(time.max(SystemTime::UNIX_EPOCH)).to_string()
}

pub fn summary(
    command: Command,
    started: SystemTime,
    summary: &Summary,
    totals: &Totals,
) -> String {
    let mut fields = json!({
        "command": command.name(),
        "restow_version": env!("CARGO_PKG_VERSION"),
        "started_at": time(started),
        "ended_at": time(SystemTime::now()),
        "inputs": summary.inputs.iter().map(input).collect::<Value>(),
        "target": summary.target.as_ref().map(target),
        "compared": summary.compared.iter().map(|aspect| aspect.as_str()).collect::<Value>(),
        "exit_code": summary.exit.code(),
        "objects": totals.objects,
        "tables": totals.tables,
        "rows": totals.rows,
        "bytes": totals.bytes,
        "warnings": totals.warnings,
        "retries": summary.retries,
        "width": summary.width,
        "load_width": summary.load_width,
        "resumable": summary.resumable,
        "advice": summary.advice,
        "seconds": summary.elapsed.as_secs_f64(),
        "switch_seconds": summary.switch.map(|time| time.as_secs_f64()),
        "planning_seconds": summary.planning.as_secs_f64(),
        "parallel_statements": summary.parallel_statements,
        "parallel_bytes": summary.parallel_bytes,
        "serial_statements": summary.serial_statements,
        "serial_bytes": summary.serial_bytes,
        "errors": totals.problems.iter().map(problem).collect::<Value>(),
    });
    for status in COUNTED_STATUSES {
        fields[status.as_str()] = totals.objects_with(status).into();
    }
    fields["not_judged"] = (totals.objects_with(Status::NotJudged) + summary.unjudged).into();
    line("summary", &fields)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_task_is_one_line() {
        assert_eq!(
            super::task("load rows\n  into \"t\""),
            r#"{"type":"task","description":"load rows\n  into \"t\""}"#
        );
    }
}
