//! Checks the target before the first write, and lists every problem at once.
//!
//! A check must never refuse what the client would load. So each asks the server itself where it can, and
//! none applies after a statement that could have changed its answer.

use std::collections::HashSet;

use crate::db::connection::{Connection, Reply};
use crate::db::error::{DbError, ErrorClass};
use crate::db::inspect;
use crate::error::{Exit, Problem, Result};
use crate::execute::context::Input;
use crate::execute::control::{Control, Timeout};
use crate::execute::hints;
use crate::options::Options;
use crate::plan::session::Setting;
use crate::plan::step::{Need, StepId, StepKind};
use crate::plan::{Obstacle, Plan};
use crate::sql::names::{ObjectKind, quote_text};
use crate::sql::parse::Class;

/// More of one kind are summed up in a line.
const SHOWN: usize = 20;

pub fn check(
    input: &Input,
    plan: &Plan,
    control: &Control,
    options: &Options,
    has_journal: bool,
) -> Result<Vec<Problem>> {
    let (scan, profile) = (&input.scan, &control.profile);
    let mut problems = obstacles(input, plan, has_journal);
    // Administration can install an engine, load time zones, grant a privilege or raise a limit.
    let administers = |id: &StepId| match &scan.steps[*id].kind {
        StepKind::Opaque(opaque) => {
            matches!(
                opaque.class,
                Class::Admin | Class::Accounts | Class::Unknown | Class::Call
            )
        }
        kind => kind
            .object()
            .is_some_and(|object| scan.objects.is_system(object)),
    };
    let sure_until = (0..scan.steps.len())
        .find(administers)
        .unwrap_or(usize::MAX);
    let mut seen = HashSet::new();
    let needs = scan
        .needed_at
        .iter()
        .filter(|(step, need)| !plan.findings.skipped_steps.contains(step) && seen.insert(*need));
    let needs = needs.map(|&(step, need)| (step, &scan.needs[need]));
    let needs: Vec<_> = needs
        .filter(|(step, need)| {
            *step <= sure_until || matches!(need, Need::Collation(_) | Need::Programs(..))
        })
        .collect();

    let skip_binlog = Need::Setting(Setting::new("sql_log_bin", "0"));
    let own = options
        .selection
        .skip_binlog
        .then_some((usize::MAX, &skip_binlog));
    let probed: Vec<_> = needs
        .iter()
        .copied()
        .chain(own)
        .filter_map(|(step, need)| Some((step, need, probe(need)?)))
        .collect();
    let errors = control.with_retries("check the target", Timeout::Short, |link| {
        try_each(link, probed.iter().map(|(.., sql)| sql.as_str()).collect())
    })?;
    for ((step, need, _), error) in probed.iter().zip(errors) {
        let problem = match (need, error) {
            (Need::Collation(name), Some(error)) if error.code() == Some(1273) => error
                .into_problem(
                    Exit::Failed,
                    format!("the target lacks the collation {name}"),
                )
                .hint(hints::collation_remedy(name, profile)),
            (Need::Setting(setting), Some(error)) => {
                let hint = match setting.variable {
                    _ if *step == usize::MAX => {
                        "--skip-binlog needs the SUPER or SYSTEM_VARIABLES_ADMIN privilege".into()
                    }
                    "sql_log_bin" => {
                        "pass --skip-replication-state to leave out the GTID and replication lines"
                            .into()
                    }
                    _ if error.code() == Some(1273) => {
                        hints::collation_remedy(setting.text(), profile)
                    }
                    "time_zone" => "load the server's time zone tables, or use an offset".into(),
                    _ => format!(
                        "{} does not take this setting from this account; change it in the dump",
                        profile.dialect
                    ),
                };
                error
                    .into_problem(
                        Exit::Failed,
                        format!("the target refuses {}", setting.sql()),
                    )
                    .hint(hint)
            }
            _ => continue,
        };
        problems.push(Problem {
            at: input.locate(*step),
            ..problem
        });
    }

    let wants_engines = !profile.is_tidb()
        && needs
            .iter()
            .any(|(_, need)| matches!(need, Need::Engine(name) if name != "innodb"));
    let engines = wants_engines
        .then(|| control.with_retries("check the target", Timeout::Short, inspect::engines))
        .transpose()?;
    let (mut unsupported, mut oversized) = (Vec::new(), Vec::new());
    for &(step, need) in &needs {
        let (list, problem) = match need {
            Need::Engine(name)
                if engines
                    .as_ref()
                    .is_some_and(|known| !knows_engine(known, name)) =>
            {
                (
                    &mut problems,
                    Problem::failed(format!("the target lacks the engine {name}"))
                        .hint("install it, or replace it in the dump with InnoDB"),
                )
            }
            Need::LocalInfile if profile.is_off("local_infile") => (
                &mut problems,
                Problem::failed("the dump uses LOAD DATA LOCAL, which the target forbids")
                    .hint("set local_infile=ON on the server"),
            ),
            Need::Packet(bytes) => {
                let message = format!(
                    "a statement of {bytes} bytes is over the target's max_allowed_packet, {}",
                    profile.max_packet()
                );
                (
                    &mut oversized,
                    Problem::failed(message).hint(format!(
                        "SET GLOBAL max_allowed_packet={} on the server",
                        bytes.next_power_of_two()
                    )),
                )
            }
            Need::Programs(kind, object) => {
                let message = format!(
                    "TiDB has no {}s, and the dump holds {}",
                    kind.as_str(),
                    scan.objects.shown(*object)
                );
                (
                    &mut unsupported,
                    Problem::failed(message).hint(
                        "pass --skip-unsupported to go on without triggers, routines and events",
                    ),
                )
            }
            Need::Definer(user, host) => {
                if control.with_retries("check the target", Timeout::Short, |link| {
                    inspect::account_exists(link, user, host)
                })? == Some(false)
                {
                    log::warn!(
                        "the definer {user}@{host} does not exist on the target, so its objects will not work; see --skip-definer"
                    );
                }
                continue;
            }
            _ => continue,
        };
        list.push(Problem {
            at: input.locate(step),
            ..problem
        });
    }
    problems.extend(abridged(oversized, "oversized statements"));
    problems.extend(unsupported);
    Ok(problems)
}

fn obstacles(input: &Input, plan: &Plan, has_journal: bool) -> Vec<Problem> {
    let objects = &input.scan.objects;
    let problem = |&(step, obstacle): &(StepId, Obstacle)| {
        let problem = match obstacle {
            Obstacle::Exists(kind, object) => {
                let resume = if has_journal {
                    "--resume to finish the earlier restore, or "
                } else {
                    ""
                };
                Problem::failed(format!(
                    "{} {} exists already, and the dump does not drop it",
                    kind.as_str(),
                    objects.shown(object)
                ))
                .hint(format!(
                    "pass {resume}--if-exists skip or --if-exists replace"
                ))
            }
            Obstacle::Missing(object) if objects[object].name.is_empty() => {
                Problem::failed("the dump names no database for this statement")
                    .hint("give one with -D (--database)")
            }
            Obstacle::Missing(object) if objects[object].namespace == ObjectKind::Database => {
                Problem::failed(format!(
                    "database {} does not exist, or this account cannot see it",
                    objects.shown(object)
                ))
                .hint("pass --create-database, or choose another with -D or --rename")
            }
            Obstacle::Missing(object) => Problem::failed(format!(
                "table {} does not exist, and the dump does not create it",
                objects.shown(object)
            ))
            .hint("restore its definition first"),
        };
        Problem {
            at: input.locate(step),
            ..problem
        }
    };
    let (exist, missing): (Vec<_>, Vec<_>) = plan
        .findings
        .obstacles
        .iter()
        .partition(|(_, obstacle)| matches!(obstacle, Obstacle::Exists(..)));
    let mut problems = abridged(
        missing.into_iter().map(problem).collect(),
        "missing objects",
    );
    problems.extend(abridged(
        exist.into_iter().map(problem).collect(),
        "objects in the way",
    ));
    problems
}

fn abridged(mut problems: Vec<Problem>, what: &str) -> Vec<Problem> {
    if problems.len() > SHOWN + 1 && !log::log_enabled!(log::Level::Debug) {
        let more = problems.split_off(SHOWN).len();
        problems.push(
            Problem::failed(format!("there are {more} more {what}")).hint("-v lists them all"),
        );
    }
    problems
}

/// A statement that fails if the need is not met, and leaves the session as it was.
fn probe(need: &Need) -> Option<String> {
    match need {
        Need::Collation(name) => {
            let charset = name.split('_').next().filter(|charset| {
                ["utf8mb4", "utf8mb3", "utf8", "latin1", "ascii"].contains(charset)
            });
            let plain = name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
            plain.then(|| {
                format!(
                    "DO _{}'' COLLATE {}",
                    charset.unwrap_or("utf8mb4"),
                    quote_text(name)
                )
            })
        }
        Need::Setting(setting) => {
            // Both values are worked out first, so the second undoes the first.
            let slot = crate::plan::session::slot(setting.variable);
            Some(format!(
                "SET {}={},{slot}=@@{slot}",
                setting.variable, setting.value
            ))
        }
        _ => None,
    }
}

/// Gives each statement's error, in one round trip if none has any.
fn try_each(link: &mut Connection, statements: Vec<&str>) -> Result<Vec<Option<DbError>>, DbError> {
    let mut errors = Vec::new();
    while errors.len() < statements.len() {
        let sql = statements[errors.len()..statements.len().min(errors.len() + 500)].join(";");
        match link.execute(sql.as_bytes(), None, |reply| {
            errors.extend(matches!(reply, Reply::Ok { .. }).then_some(None))
        }) {
            Err(error) if error.code().is_some() && error.class() == ErrorClass::Permanent => {
                errors.push(Some(error))
            }
            result => result?,
        }
    }
    Ok(errors)
}

fn knows_engine(known: &[String], name: &str) -> bool {
    let name = match name {
        "heap" => "memory",
        "merge" => "mrg_myisam",
        "innobase" => "innodb",
        "maria" => "aria",
        "ndb" => "ndbcluster",
        other => other,
    };
    known.iter().any(|engine| engine == name)
}
