//! Reports what `--translate` changes, refuses what it cannot, and names it where it would cure a failure.

use std::ops::ControlFlow;

use super::dump::Dump;
use super::preflight::abridged;
use crate::db::codes;
use crate::error::{Exit, Location, Problem, Result};
use crate::event::{ChangeReport, ChangeStatus, Event, Reporter};
use crate::options::Options;
use crate::script::segment::{SegmentId, SegmentKind};
use crate::sql::dialect::Dialect;
use crate::sql::edit::translate::{AsWritten, Change, Circumstances, Fidelity, Translator};

const HINT_COLLISION: &str = "--translate has changed collations, so keys may be equal that were not; \
    --collation OLD=utf8mb4_bin keeps them apart";

/// Reports each kind of change once. If some has no equivalent and that is not allowed, each place is a problem.
pub fn report_changes(
    dump: &Dump,
    target: Dialect,
    options: &Options,
    reporter: &mut Reporter,
) -> Result<()> {
    let selection = &options.selection;
    let mut problems = Vec::new();
    for kind in &dump.script.changes.kinds {
        let change = &kind.change;
        let is_made = selection.translate || !change.is_translation();
        if is_made && change.fidelity == Fidelity::Unsupported && !selection.skip_unsupported {
            for place in &kind.places {
                let mut message = format!("{target} has no equivalent of {}", change.found);
                if let Some(object) = &place.object {
                    message += &format!(" ({object})");
                }
                let problem = Problem::failed(message).hint(remedy(change, "--skip-unsupported"));
                problems.push(problem.at(dump.store.locate(place.at)));
            }
            continue;
        }
        (reporter.emit)(Event::Change(ChangeReport {
            rule: change.rule.into(),
            found: change.found.clone(),
            action: change.action.clone(),
            fidelity: change.fidelity,
            status: match change.as_written {
                _ if is_made => ChangeStatus::Made,
                AsWritten::Fails => ChangeStatus::WouldFail,
                AsWritten::Differs => ChangeStatus::WouldDiffer,
            },
            count: kind.count,
            at: dump.store.locate(kind.first),
        }));
    }
    reporter.fail_with(abridged(problems, "things without an equivalent"))
}

fn remedy(change: &Change, flags: &str) -> String {
    let mut remedy = format!("with {flags}, {} {}", change.found, change.action);
    if change.is_of_collation() {
        remedy += "; --collation OLD=NEW chooses another";
    }
    remedy
}

/// Runs `command`, and adds to each of its failures what `--translate` would do about the statement, or has done.
pub fn with_hints<T>(
    dump: &Dump,
    target: Dialect,
    options: &Options,
    reporter: &mut Reporter,
    command: impl FnOnce(&mut Reporter) -> T,
) -> T {
    let emit = &mut reporter.emit;
    let mut hinting = Reporter {
        emit: &mut |mut event| {
            if let Event::Problem(problem) = &mut event {
                add_hint(problem, dump, target, options);
            }
            emit(event);
        },
        summary: std::mem::take(&mut reporter.summary),
    };
    let result = command(&mut hinting);
    reporter.summary = hinting.summary;
    result
}

pub fn add_hint(problem: &mut Problem, dump: &Dump, target: Dialect, options: &Options) {
    if options.selection.translate {
        if dump.script.needs_unique_checks && problem.has_code(&[codes::DUP_ENTRY]) {
            problem.hint = Some(HINT_COLLISION.into());
        }
        return;
    }
    let names_it = problem
        .hint
        .as_ref()
        .is_some_and(|hint| hint.contains("--translate"));
    if names_it || problem.exit != Exit::Failed {
        return;
    }
    let Some(at) = &problem.at else {
        return;
    };
    let changes = cures_at(at, dump, target);
    let unsupported = changes
        .iter()
        .find(|change| change.fidelity == Fidelity::Unsupported);
    let cure = match (unsupported, changes.first()) {
        (Some(change), _) => remedy(change, "--translate --skip-unsupported"),
        (None, Some(change)) => remedy(change, "--translate"),
        (None, None) => return,
    };
    problem.hint = Some(match problem.hint.take() {
        Some(other) => format!("{cure}; or {other}"),
        None => cure,
    });
}

/// The translations that keep the statement on a line from failing. It is judged alone, so the few that follow from
/// earlier statements are not found. The server has an error of its own for each of those.
fn cures_at(at: &Location, dump: &Dump, target: Dialect) -> Vec<Change> {
    let mut cures = Vec::new();
    // The statement is in a segment that starts on its line, or else in the last one before.
    for (id, segment) in dump.script.segments.iter_enumerated().rev() {
        if segment.statements > 0 && segment.at.line <= at.line && dump.locate(id).file == at.file {
            cures.splice(0..0, cures_in(id, at.line, dump, target));
            if segment.at.line < at.line {
                break;
            }
        }
    }
    cures
}

fn cures_in(id: SegmentId, line: u64, dump: &Dump, target: Dialect) -> Vec<Change> {
    let script = &dump.script;
    let segment = &script.segments[id];
    let mut cures = Vec::new();
    if matches!(&segment.kind, SegmentKind::Rows(rows) if !rows.values.computed) {
        return cures;
    }
    let source = script.provenance.server_version.as_deref();
    let mut translator = Translator::new(target, &[]);
    // Without its text there is only no hint.
    let _ = dump.for_each_statement_at(id, |text, lexing, position| {
        if position.line == line {
            let circumstances = Circumstances {
                lexing,
                source: source.map(Dialect::from_version),
                database: script
                    .session(segment)
                    .database
                    .as_ref()
                    .map_or("", |database| &database.name),
                forbids_zero_dates: false,
            };
            let changes = translator.translate(text, circumstances).changes;
            cures.extend(changes.into_iter().map(|(_, change)| change));
        }
        ControlFlow::Continue(())
    });
    cures.retain(|change| change.as_written == AsWritten::Fails);
    cures
}
