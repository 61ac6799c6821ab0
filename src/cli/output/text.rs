//! The report for people.

use indicatif::{DecimalBytes, HumanCount};
use restow::{Exit, ObjectKind, ObjectReport, SerialReport, Status, Summary};

use super::Totals;
use crate::cli::Command;

/// A name from a dump could hold a terminal's control codes.
pub fn printable(text: &str, kept: &[char]) -> String {
    let shown = |c: char| {
        if c.is_control() && !kept.contains(&c) {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    if text.contains(char::is_control) {
        text.chars().map(shown).collect()
    } else {
        text.into()
    }
}

fn counted(count: u64, noun: &str) -> String {
    let plural = match noun.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{noun}s"),
    };
    format!(
        "{} {}",
        HumanCount(count),
        if count == 1 { noun } else { &plural }
    )
}

fn words(status: Status) -> String {
    status.as_str().replace('_', " ")
}

/// `aligned` pads the columns, which on a narrow terminal would wrap every line.
pub fn object(object: &ObjectReport, aligned: bool) -> String {
    let name = match object.kind {
        ObjectKind::Statement => format!("{} at {}", object.name, object.at),
        ObjectKind::Database => object.name.clone(),
        _ if object.database.is_empty() => object.name.clone(),
        _ => format!("{}.{}", object.database, object.name),
    };
    let is_table = object.kind == ObjectKind::Table;
    let has_rows = object.rows > 0
        || (object.note.is_none() && !matches!(object.status, Status::Failed | Status::NotRun));
    let mut details = Vec::new();
    details.extend(
        (is_table && has_rows && object.status != Status::Differs)
            .then(|| counted(object.rows, "row")),
    );
    details.extend(
        (is_table && object.status == Status::Planned)
            .then(|| DecimalBytes(object.bytes).to_string()),
    );
    details.extend((object.warnings > 0).then(|| counted(object.warnings, "warning")));
    details.extend(object.note.clone());
    let [a, b, c] = if aligned { [12, 9, 30] } else { [0; 3] };
    let line = format!(
        "{:<a$} {:<b$} {name:<c$} {}",
        words(object.status),
        object.kind.as_str(),
        details.join(", ")
    );
    printable(line.trim_end(), &[])
}

pub fn serial(serial: &SerialReport) -> String {
    let mode = if serial.is_span { "span" } else { "barrier" };
    printable(
        &format!(
            "{:<12} {mode:<9} {}: {} ({})",
            "serial",
            serial.at,
            serial.reason,
            counted(serial.statements, "statement")
        ),
        &[],
    )
}

pub fn summary(command: Command, summary: &Summary, totals: &Totals) -> String {
    let objects = format!(
        "{} ({})",
        counted(totals.objects, "object"),
        counted(totals.tables, "table")
    );
    let size = format!(
        "{}, {}",
        counted(totals.rows, "row"),
        DecimalBytes(totals.bytes)
    );
    let tally = |statuses: &[Status]| -> Vec<String> {
        let held = statuses.iter().filter(|&&status| totals.with(status) > 0);
        held.map(|&status| format!("{} {}", HumanCount(totals.with(status)), words(status)))
            .collect()
    };
    match command {
        Command::Plan => {
            let (statements, bytes) = (
                summary.parallel_statements + summary.serial_statements,
                summary.parallel_bytes + summary.serial_bytes,
            );
            let share = (summary.parallel_bytes * 100)
                .checked_div(bytes)
                .unwrap_or(100);
            let (parallel, all) = (
                HumanCount(summary.parallel_statements),
                counted(statements, "statement"),
            );
            format!(
                "{objects}, {size}; {parallel} of {all} and {share}% of the bytes can run in parallel"
            )
        }
        Command::Verify => {
            let verdict = if summary.exit == Exit::Done {
                "no differences in"
            } else {
                "the target differs; of"
            };
            format!(
                "{verdict} {objects}: {}",
                tally(&[Status::Same, Status::Differs, Status::NotJudged]).join(", ")
            )
        }
        Command::Restore => {
            let time = format!(
                "in {:.1} s over {}",
                summary.elapsed.as_secs_f64(),
                counted(summary.width as u64, "connection")
            );
            let mut extras = tally(&[
                Status::AlreadyDone,
                Status::Skipped,
                Status::Failed,
                Status::Differs,
                Status::NotRun,
            ]);
            extras.extend((totals.warnings > 0).then(|| counted(totals.warnings, "warning")));
            extras.extend((summary.retries > 0).then(|| counted(summary.retries, "retry")));
            let start = match summary.exit {
                Exit::Done => format!("restored {objects}"),
                _ => format!(
                    "unfinished: restored {} of {objects}",
                    HumanCount(totals.with(Status::Done) + totals.with(Status::AlreadyDone))
                ),
            };
            format!(
                "{start}, {size} {time}{}{}",
                if extras.is_empty() { "" } else { "; " },
                extras.join(", ")
            )
        }
    }
}
