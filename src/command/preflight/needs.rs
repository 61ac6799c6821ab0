//! The collations, settings, names, engines and limits that the script needs and the server lacks.

use std::collections::HashSet;

use super::{abridged, privileges};
use crate::command::dump::Dump;
use crate::control::{Control, Timeout};
use crate::db::codes;
use crate::db::error::DbError;
use crate::error::{Exit, Problem, Result};
use crate::execute::hints;
use crate::input::store::Position;
use crate::options::Options;
use crate::plan::Plan;
use crate::script::segment::{Handling, OtherKind, SegmentId, SegmentKind};
use crate::script::{Need, Script};
use crate::sql::names::quote_text;
use crate::sql::parse::set::NAMES;
use crate::target::Capabilities;
use crate::target::session::{Setting, slot};

/// A need, and the first statement that has it.
#[derive(Clone, Copy)]
pub struct Needed<'a> {
    pub need: &'a Need,
    /// `None` if an option has it.
    by: Option<Position>,
}

impl Needed<'_> {
    pub fn locate(self, problem: Problem, dump: &Dump) -> Problem {
        match self.by {
            Some(at) => problem.at(dump.store.locate(at)),
            None => problem,
        }
    }
}

pub fn unmet_needs(
    dump: &Dump,
    plan: &Plan,
    control: &Control,
    options: &Options,
) -> Result<Vec<Problem>> {
    let server = &control.server;
    let mut all_needed = needs_to_check(&dump.script, plan);
    let log_off = Need::Setting(Setting::new("sql_log_bin", "0"));
    if options.selection.skip_binlog {
        all_needed.push(Needed {
            need: &log_off,
            by: None,
        });
    }
    let names = options.selection.default_character_set.as_ref();
    let names = names.map(|name| Need::Setting(Setting::new("character_set_client", name)));
    all_needed.extend(names.iter().map(|need| Needed { need, by: None }));
    let mut problems = ask_server(&all_needed, dump, control)?;
    problems.extend(privileges::unmet(&all_needed, dump, control)?);

    let mut unsupported = Vec::new();
    for needed in all_needed {
        match needed.need {
            Need::Engine(name) if !server.has_engine(name) => {
                let problem = Problem::failed(format!("the target lacks the engine {name}"))
                    .hint("install it, or replace it in the dump with InnoDB");
                problems.push(needed.locate(problem, dump));
            }
            Need::LocalInfile if server.is_off("local_infile") => {
                let problem =
                    Problem::failed("the dump uses LOAD DATA LOCAL, which the target forbids")
                        .hint(hints::ALLOW_LOCAL_FILES);
                problems.push(needed.locate(problem, dump));
            }
            Need::StoredPrograms(kind, object) => {
                let name = &dump.script.objects[*object];
                let problem = Problem::failed(format!(
                    "TiDB has no {}s, and the dump holds {name}",
                    kind.as_str()
                ))
                .hint("pass --skip-unsupported to go on without triggers, routines and events");
                unsupported.push(needed.locate(problem, dump));
            }
            _ => {}
        }
    }
    problems.extend(oversized_statements(dump, plan, server));
    problems.extend(unsupported);
    Ok(problems)
}

pub fn oversized_statements(dump: &Dump, plan: &Plan, server: &Capabilities) -> Vec<Problem> {
    let limit = server.max_packet();
    let mut oversized = Vec::new();
    for needed in needs_to_check(&dump.script, plan) {
        if let Need::Packet(bytes) = needed.need {
            let message = format!(
                "a statement of {bytes} bytes is over the target's max_allowed_packet, {limit}"
            );
            let hint = format!(
                "SET GLOBAL max_allowed_packet={} on the server",
                bytes.next_power_of_two()
            );
            oversized.push(needed.locate(Problem::failed(message).hint(hint), dump));
        }
    }
    abridged(oversized, "oversized statements")
}

/// Each need of the segments that will be sent, once, if its answer can be known beforehand.
fn needs_to_check<'a>(script: &'a Script, plan: &Plan) -> Vec<Needed<'a>> {
    let segments = || script.segments.indices();
    let first_change = segments().find(|&id| may_change_server(id, script));
    let first_replication = segments()
        .find(|&id| script.segments[id].kind.other_kind() == Some(&OtherKind::Replication));
    let mut seen = HashSet::new();
    let mut all_needed = Vec::new();
    for needed in &script.needed_at {
        let segment = needed.segment;
        if plan.findings.unsent.contains(&segment)
            || is_for_unsupported_program(segment, script)
            || !seen.insert(needed.need)
        {
            continue;
        }
        let need = &script.needs[needed.need];
        // An earlier statement may reset the server's GTIDs, and an earlier run may have set them.
        if matches!(need, Need::GtidPurged(_))
            && (first_replication != Some(segment) || plan.findings.is_resumed)
        {
            continue;
        }
        let is_fixed = matches!(
            need,
            Need::Collation(_) | Need::Unreserved(_) | Need::StoredPrograms(..)
        );
        if is_fixed || first_change.is_none_or(|change| segment <= change) {
            all_needed.push(Needed {
                need,
                by: Some(needed.at),
            });
        }
    }
    all_needed
}

/// Whether it is one of the settings that a dumper puts before a program, which is being left out.
fn is_for_unsupported_program(id: SegmentId, script: &Script) -> bool {
    // There is one segment for each change of the delimiter or of the way that text is read.
    const MOST_SEGMENTS: usize = 16;
    let mut following = script.segments[id..].iter().take(MOST_SEGMENTS);
    let work = following.find(|segment| !matches!(segment.kind, SegmentKind::Settings));
    matches!(script.segments[id].kind, SegmentKind::Settings)
        && work.is_some_and(|work| {
            matches!(&work.kind, SegmentKind::Create(create) if create.handling == Handling::Unsupported)
        })
}

/// Whether it may install an engine, load time zones, grant a privilege or raise a limit.
fn may_change_server(id: SegmentId, script: &Script) -> bool {
    let kind = &script.segments[id].kind;
    script.may_reconfigure_server(id)
        || kind.other_kind() == Some(&OtherKind::Accounts)
        || kind
            .object()
            .is_some_and(|object| script.objects[object].is_system())
}

/// Tries each collation, setting, `SET` and unquoted name on the control connection.
fn ask_server(all_needed: &[Needed], dump: &Dump, control: &Control) -> Result<Vec<Problem>> {
    let mut probed = Vec::new();
    for &needed in all_needed {
        if let Some(probe) = probe(needed.need) {
            probed.push((needed, probe));
        }
    }
    // The texts of SETs go first: they may hold secrets, and a syntax error quotes the probes behind it.
    probed.sort_by_key(|(needed, _)| !matches!(needed.need, Need::ValidSet(_)));
    let (probed, probes): (Vec<Needed>, Vec<String>) = probed.into_iter().unzip();
    let answers = control.with_retries("check the target", Timeout::Short, |connection| {
        connection.try_each(&probes, control.server.max_packet())
    })?;

    let mut refusals = Vec::new();
    for (needed, answer) in probed.into_iter().zip(answers) {
        if let Err(error) = answer
            && let Some(problem) = explain_refusal(needed, error, &control.server)
        {
            refusals.push((needed, needed.locate(problem, dump)));
        }
    }
    // Where one of a SET's settings is refused, that says it better.
    let mut with_refused_setting = HashSet::new();
    for (needed, _) in &refusals {
        if matches!(needed.need, Need::Setting(_)) {
            with_refused_setting.insert(needed.by);
        }
    }
    refusals.retain(|(needed, _)| {
        !matches!(needed.need, Need::ValidSet(_)) || !with_refused_setting.contains(&needed.by)
    });
    Ok(refusals.into_iter().map(|(_, problem)| problem).collect())
}

/// A statement that fails if the need is not met, and changes no setting.
fn probe(need: &Need) -> Option<String> {
    match need {
        Need::Collation(name) => {
            if !name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            {
                return None;
            }
            // With another character set the error is that the two do not match, which is passed over.
            let character_set = ["utf8mb3", "utf8", "latin1", "ascii"]
                .into_iter()
                .find(|&common| name.split('_').next() == Some(common))
                .unwrap_or("utf8mb4");
            Some(format!(
                "DO _{character_set}'' COLLATE {}",
                quote_text(name)
            ))
        }
        // The same name is tried as the client's character set.
        Need::Setting(setting) if setting.variable == NAMES => None,
        Need::Setting(setting) => {
            // Both values are worked out first, so the second undoes the first.
            let slot = slot(setting.variable);
            Some(format!("{},{slot}=@@{slot}", setting.sql()))
        }
        // The server parses it, and does not run it.
        Need::ValidSet(sql) => Some(format!(
            "PREPARE restow_probe FROM '{}'",
            sql.replace('\'', "''")
        )),
        // The lexer read it as one word, so it has only letters, digits, `_` and `$`.
        Need::Unreserved(word) => Some(format!("SELECT 1 AS {word}")),
        _ => None,
    }
}

fn explain_refusal(needed: Needed, error: DbError, server: &Capabilities) -> Option<Problem> {
    let lacks_collation = error.is(codes::UNKNOWN_COLLATION);
    match needed.need {
        Need::Collation(name) if lacks_collation => {
            let problem = error.into_problem(
                Exit::Failed,
                format!("the target lacks the collation {name}"),
            );
            Some(problem.hint(hints::collation_remedy(name, server)))
        }
        // The server's own words would quote the statement.
        Need::ValidSet(_) if error.is(codes::PARSE_ERROR) => {
            let problem = Problem::failed("the target cannot parse a SET");
            Some(problem.hint("correct it in the dump"))
        }
        Need::ValidSet(_) if error.is_any(codes::INVALID_SET) => {
            let problem = error.into_problem(Exit::Failed, "the target refuses a SET");
            Some(problem.hint("correct it in the dump"))
        }
        Need::Unreserved(word) if error.is(codes::PARSE_ERROR) => {
            let message = format!("{word} is a reserved word on the target, and stands as a name");
            Some(Problem::failed(message).hint(format!("write it as `{word}` in the dump")))
        }
        Need::Setting(setting) => {
            let hint = match setting.variable {
                "character_set_client" if needed.by.is_none() => {
                    "correct default-character-set, on the command line or in the option file"
                        .into()
                }
                _ if needed.by.is_none() => {
                    "--skip-binlog needs the SUPER or SYSTEM_VARIABLES_ADMIN privilege".into()
                }
                "sql_log_bin" => hints::SKIP_REPLICATION.into(),
                _ if lacks_collation => hints::collation_remedy(setting.text(), server),
                "time_zone" => "load the server's time zone tables, or use an offset".into(),
                _ if error.is(codes::SPECIFIC_ACCESS_DENIED_ERROR) => {
                    "grant the account this privilege, or take the setting out of the dump".into()
                }
                _ => format!(
                    "{} does not take this setting; change it in the dump",
                    server.dialect
                ),
            };
            Some(
                error
                    .into_problem(
                        Exit::Failed,
                        format!("the target refuses {}", setting.sql()),
                    )
                    .hint(hint),
            )
        }
        _ => None,
    }
}
