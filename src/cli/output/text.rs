//! The report for people.

use indicatif::{DecimalBytes, HumanCount};
use restow::{
    Aspect, ChangeReport, ChangeStatus, Exit, Fidelity, ObjectKind, ObjectReport, Problem,
    Provenance, SerialReport, Status, Summary,
};

use super::escape;
use super::totals::Totals;
use crate::cli::command::Command;

const STATUS_WIDTH: usize = 12;
const KIND_WIDTH: usize = 9;
const NAME_WIDTH: usize = 30;
/// The end of the report repeats this many failures.
const MOST_FAILURES: usize = 20;

pub fn aligned_object(object: &ObjectReport) -> String {
    let line = format!(
        "{:STATUS_WIDTH$} {:KIND_WIDTH$} {:NAME_WIDTH$} {}",
        status_words(object.status),
        object.kind.as_str(),
        object_name(object),
        object_details(object)
    );
    escape::one_line(line.trim_end()) + &warning_lines(object)
}

/// For a narrow terminal, on which padded columns would wrap every line.
pub fn compact_object(object: &ObjectReport) -> String {
    let line = format!(
        "{} {} {} {}",
        status_words(object.status),
        object.kind.as_str(),
        object_name(object),
        object_details(object)
    );
    escape::one_line(line.trim_end()) + &warning_lines(object)
}

pub fn not_run(count: u64, first: &ObjectReport, last: &ObjectReport) -> String {
    escape::one_line(&format!(
        "{:STATUS_WIDTH$} {}, from {} to {}",
        status_words(Status::NotRun),
        counted(count, "object"),
        object_name(first),
        object_name(last)
    ))
}

/// One line for each failure.
pub fn failures(problems: &[Problem]) -> String {
    let mut lines = Vec::new();
    for problem in problems.iter().take(MOST_FAILURES) {
        let mut line = format!("failure: {}", problem.message);
        if let Some(at) = &problem.at {
            line += &format!(", at {at}");
        }
        if let Some(said) = &problem.server {
            line += &format!(": {} {}", said.code, said.message);
        }
        lines.push(escape::one_line(&line));
    }
    if problems.len() > MOST_FAILURES {
        let more = (problems.len() - MOST_FAILURES) as u64;
        lines.push(format!("and {}", counted(more, "more failure")));
    }
    lines.join("\n")
}

fn warning_lines(object: &ObjectReport) -> String {
    let mut lines = String::new();
    for warning in &object.first_warnings {
        let line = format!("  {}: {} {}", warning.at, warning.code, warning.message);
        lines.push('\n');
        lines += &escape::one_line(&line);
    }
    lines
}

fn object_name(object: &ObjectReport) -> String {
    if object.kind == ObjectKind::Statement {
        return format!("{} at {}", object.name, object.at);
    }
    if object.kind == ObjectKind::Database || object.database.is_empty() {
        return object.name.clone();
    }
    format!("{}.{}", object.database, object.name)
}

fn object_details(object: &ObjectReport) -> String {
    let mut details = Vec::new();
    if object.kind == ObjectKind::Table {
        if has_meaningful_row_count(object) {
            details.push(counted(object.rows, "row"));
        }
        if object.status == Status::Planned {
            details.push(DecimalBytes(object.bytes).to_string());
        }
    }
    if object.warnings > 0 {
        details.push(counted(object.warnings, "warning"));
    }
    if let Some(note) = &object.note {
        details.push(note.clone());
    }
    details.join(", ")
}

/// "0 rows" should mean an empty table, not one that was never loaded. For a table that differs, the
/// note says how.
fn has_meaningful_row_count(table: &ObjectReport) -> bool {
    match table.status {
        Status::Differs => false,
        Status::Failed | Status::NotRun => table.rows > 0,
        _ => table.rows > 0 || table.note.is_none(),
    }
}

pub fn provenance(provenance: &Provenance) -> String {
    let mut parts = Vec::from_iter(provenance.dumper.clone());
    if let Some(version) = &provenance.server_version {
        parts.push(format!("server {version}"));
    }
    parts.extend(provenance.date.clone());
    if let Some(file) = &provenance.binlog_file {
        parts.push(match provenance.binlog_position {
            Some(position) => format!("binary log {file} at {position}"),
            None => format!("binary log {file}"),
        });
    }
    if let Some(gtids) = &provenance.gtids {
        parts.push(format!("GTID {gtids}"));
    }
    if parts.is_empty() {
        parts.push("the dump does not say".into());
    }
    escape::one_line(&format!("{:STATUS_WIDTH$} {}", "from", parts.join("; ")))
}

pub fn change(change: &ChangeReport) -> String {
    let (status, sentence) = match (change.status, change.fidelity) {
        (ChangeStatus::Made, _) => (
            "changed".into(),
            format!("{} {}", change.found, change.action),
        ),
        (status, fidelity) => {
            let flags = match fidelity {
                Fidelity::Unsupported => "--translate --skip-unsupported",
                _ => "--translate",
            };
            let sentence = format!("{}; with {flags} it {}", change.found, change.action);
            (status.as_str().replace('_', " "), sentence)
        }
    };
    let fidelity = change.fidelity.as_str();
    let mut line = format!(
        "{status:STATUS_WIDTH$} {fidelity:KIND_WIDTH$} {}: {sentence}",
        change.at
    );
    if change.count > 1 {
        line += &format!(" ({})", counted(change.count, "time"));
    }
    escape::one_line(&line)
}

pub fn serial(serial: &SerialReport) -> String {
    let mode = if serial.is_span { "span" } else { "barrier" };
    escape::one_line(&format!(
        "{:STATUS_WIDTH$} {mode:KIND_WIDTH$} {}: {} ({})",
        "serial",
        serial.at,
        serial.reason,
        counted(serial.statements, "statement")
    ))
}

/// The console ends the last line, so a line feed at the end of the description is dropped.
pub fn task(description: &str) -> String {
    escape::lines(description.trim_end_matches('\n'))
}

pub fn summary(command: Command, summary: &Summary, totals: &Totals) -> Option<String> {
    match command {
        Command::Plan => Some(plan_summary(summary, totals)),
        Command::Verify => Some(verify_summary(summary, totals)),
        Command::Restore => Some(restore_summary(summary, totals)),
        Command::Extract => None,
    }
}

fn plan_summary(summary: &Summary, totals: &Totals) -> String {
    let statements = summary.parallel_statements + summary.serial_statements;
    let bytes = summary.parallel_bytes + summary.serial_bytes;
    let parallel_percent = (summary.parallel_bytes * 100)
        .checked_div(bytes)
        .unwrap_or(100);
    format!(
        "{}, {}; {} of {} and {parallel_percent}% of the bytes can run in parallel",
        objects_and_tables(totals),
        rows_and_bytes(totals),
        HumanCount(summary.parallel_statements),
        counted(statements, "statement")
    )
}

fn verify_summary(summary: &Summary, totals: &Totals) -> String {
    let objects = objects_and_tables(totals);
    let statuses = [Status::Same, Status::Differs, Status::NotJudged];
    let counts = status_counts(totals, &statuses).join(", ");
    let scope = if summary.compared.contains(&Aspect::RowContents) {
        "compared definitions and the contents of rows"
    } else if !totals.problems.is_empty() {
        "compared only row counts and indexes in full"
    } else {
        "compared only row counts and indexes, which --deep goes beyond"
    };
    match summary.exit {
        Exit::Done => format!("no differences in {objects}: {counts}; {scope}"),
        Exit::Differs => format!("the target differs; of {objects}: {counts}; {scope}"),
        _ => format!("unfinished: of {objects}: {counts}"),
    }
}

fn restore_summary(summary: &Summary, totals: &Totals) -> String {
    let objects = objects_and_tables(totals);
    let mut line = if summary.exit == Exit::Done {
        format!("restored {objects}")
    } else {
        let restored = totals.objects_with(Status::Done) + totals.objects_with(Status::AlreadyDone);
        format!("unfinished: restored {} of {objects}", HumanCount(restored))
    };
    line += &format!(
        ", {} in {:.1} s over {}",
        rows_and_bytes(totals),
        summary.elapsed.as_secs_f64(),
        counted(summary.width.max(summary.load_width) as u64, "connection")
    );

    let unusual_statuses = [
        Status::AlreadyDone,
        Status::Skipped,
        Status::Failed,
        Status::Differs,
        Status::NotRun,
    ];
    let mut remarks = status_counts(totals, &unusual_statuses);
    if totals.warnings > 0 {
        remarks.push(counted(totals.warnings, "warning"));
    }
    if summary.retries > 0 {
        remarks.push(counted(summary.retries, "retry"));
    }
    if !remarks.is_empty() {
        line += &format!("; {}", remarks.join(", "));
    }
    if summary.compared.contains(&Aspect::RowContents) && summary.exit != Exit::Differs {
        line += "; verified definitions and the contents of rows";
        if summary.unjudged > 0 {
            line += &format!(
                ", but for {} not judged",
                counted(summary.unjudged, "object")
            );
        }
    }
    if let Some(time) = summary.switch {
        line += &format!("; switched in {:.2} s", time.as_secs_f64());
    }
    line
}

fn objects_and_tables(totals: &Totals) -> String {
    let objects = counted(totals.objects, "object");
    format!("{objects} ({})", counted(totals.tables, "table"))
}

fn rows_and_bytes(totals: &Totals) -> String {
    let rows = counted(totals.rows, "row");
    format!("{rows}, {}", DecimalBytes(totals.bytes))
}

/// Such as "3 skipped", for each of these statuses that some object has.
fn status_counts(totals: &Totals, statuses: &[Status]) -> Vec<String> {
    let mut counts = Vec::new();
    for &status in statuses {
        let count = totals.objects_with(status);
        if count > 0 {
            counts.push(format!("{} {}", HumanCount(count), status_words(status)));
        }
    }
    counts
}

fn status_words(status: Status) -> String {
    status.as_str().replace('_', " ")
}

/// Such as "1 row", "1,200 rows" or "2 retries".
fn counted(count: u64, noun: &str) -> String {
    if count == 1 {
        return format!("1 {noun}");
    }
    match noun.strip_suffix('y') {
        Some(stem) => format!("{} {stem}ies", HumanCount(count)),
        None => format!("{} {noun}s", HumanCount(count)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_task_keeps_its_lines_and_no_other_control_character() {
        assert_eq!(
            super::task("load rows\n  into \x1B[2J\r\n"),
            "load rows\n  into \\u{1b}[2J\\r"
        );
    }
}
