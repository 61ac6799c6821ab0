//! `--force`: what it rules out, and the few checks that it keeps.
//!
//! A plan rests on every statement succeeding. So under `--force` the script is sent as written, in file order on
//! one connection, and the server alone says what fails. No journal is kept, since such a range cannot be replayed.

use std::num::NonZeroUsize;

use super::dump::Dump;
use super::preflight;
use crate::error::{Exit, Problem, Result};
use crate::execute::force::{AfterFailedUse, Force};
use crate::options::{IfExists, JournalMode, Options, Placement};
use crate::plan::Plan;
use crate::plan::analyze::Analysis;
use crate::script::Script;
use crate::target::{Capabilities, Survey};

/// The options as a restore follows them. Those that cannot keep their promise under `--force` are refused.
pub fn settle_options(options: &Options) -> Result<Options> {
    let mut settled = options.clone();
    if !options.force {
        return Ok(settled);
    }
    if let Some((flag, cause)) = conflict(options) {
        let message = format!("--force does not go with {flag}: {cause}");
        let hint = "leave one of them out; --skip-force overrides an option file";
        return Err(Problem::new(Exit::Usage, message).hint(hint));
    }
    settled.journal = JournalMode::Off;
    settled.keep_going = false;
    settled.ddl_concurrency = Some(NonZeroUsize::MIN);
    Ok(settled)
}

/// A flag that does not go with `--force`, and why.
fn conflict(options: &Options) -> Option<(&'static str, &'static str)> {
    if options.journal == JournalMode::Resume {
        Some(("--resume", "a forced run keeps no journal"))
    } else if options.placement != Placement::InPlace {
        Some(("--swap", "only a whole restore is swapped in"))
    } else if options.verify_deep {
        Some(("--verify", "only a whole restore can equal its dump"))
    } else if options.strict {
        Some((
            "--strict",
            "a statement that draws a warning has had its effect",
        ))
    } else if !options.only_databases.is_empty() {
        Some((
            "--only-database",
            "after a failure, it is not known where a statement writes",
        ))
    } else if options.selection.if_exists != IfExists::Fail {
        Some((
            "--if-exists",
            "after a failure, it is not known what exists",
        ))
    } else {
        None
    }
}

/// The analysis that a script is planned from.
pub fn analyze<'a>(
    script: &'a Script,
    server: &'a Capabilities,
    survey: Option<&'a Survey>,
    options: &Options,
) -> Analysis<'a> {
    let mut analysis = Analysis::new(script, server, survey, options.selection.if_exists);
    if options.force {
        analysis.go_on_after_failures();
    }
    analysis
}

/// What the client does not get past either: it cannot log in to a missing database, and the server hangs up
/// on a statement that is too long.
pub fn obstacles(
    dump: &Dump,
    plan: &Plan,
    survey: &Survey,
    server: &Capabilities,
    options: &Options,
) -> Vec<Problem> {
    let mut problems = preflight::oversized_statements(dump, plan, server);
    let objects = &dump.script.objects;
    if let Some(default) = dump.script.default_database
        && !options.selection.create_database
    {
        let mut found = survey.databases.iter();
        if !found.any(|name| objects.find_database(name) == Some(default)) {
            problems.push(preflight::missing_database(&objects[default]));
        }
    }
    problems
}

/// What the workers need to know of `--force`, if it is given.
pub fn for_workers(dump: &Dump, options: &Options) -> Option<Force> {
    if !options.force {
        return None;
    }
    let after_failed_use = if options.selection.goes_by_database_names() {
        AfterFailedUse::Stop
    } else {
        AfterFailedUse::GoOn
    };
    Some(Force::new(dump.init_command(), after_failed_use))
}
