//! Checks that a restore writes only where it was told to. What it finds is refused even with `--keep-going`.

use std::collections::{BTreeMap, BTreeSet};

use super::dump::Dump;
use super::preflight::abridged;
use super::table_renames;
use crate::error::{Exit, Problem};
use crate::options::Options;
use crate::plan::analyze::Analysis;
use crate::plan::analyze::confinement::{Confinement, Escape, Way};
use crate::script::Script;
use crate::script::renaming::RenameDoubt;
use crate::script::segment::{Body, OtherKind, SegmentKind};
use crate::sql::edit::table_rename::is_for_table;
use crate::sql::names::{ObjectKind, fold_case};
use crate::target::{Survey, is_system_database};

/// More objects than this are summed up in a warning.
const MOST_NAMED: usize = 5;

/// All that goes against `--rename` or `--only-database`.
pub fn refusals(dump: &Dump, analysis: &Analysis, options: &Options) -> Vec<Problem> {
    let mut problems = Vec::new();
    if !options.selection.rename.is_empty() {
        problems.extend(unmatched_renames(&dump.script));
        problems.extend(table_renames::refusals(dump, analysis));
        let doubts = doubtful_renames(dump, analysis);
        problems.extend(abridged(doubts, "statements that cannot be renamed"));
    }
    if !options.only_databases.is_empty() {
        let escapes = escapes(dump, analysis, options);
        problems.extend(abridged(escapes, "statements that --only-database forbids"));
    }
    problems
}

/// A rename that matches nothing is harmless only if it is of a database, and all that is written goes to some rename's new name.
fn unmatched_renames(script: &Script) -> Vec<Problem> {
    let renames = &script.edits.rewriter.renames;
    let name_case = &script.edits.rewriter.name_case;
    let mut uncovered = script.written_databases();
    uncovered.retain(|database| {
        !renames
            .iter()
            .any(|(_, new)| name_case.is_same(new, database))
    });
    let written = script.written_databases();
    let mut problems = Vec::new();
    for pair @ (old, new) in renames {
        let mut matched = script.renaming.matched.iter();
        if matched.any(|name| name_case.is_same(name, old)) {
            continue;
        }
        // The table that was meant would be restored over the live one.
        if is_for_table(pair) && !written.contains(&new.as_str()) {
            let message = format!("--rename {old}={new} matches nothing");
            let hint = "a table's names are both db.table, where db is the dump's own name for it or that of -D, \
                whatever other renames there are";
            problems.push(Problem::new(Exit::Usage, message).hint(hint));
        } else if let Some(first) = uncovered.first() {
            let message = format!(
                "--rename {old}={new} matches nothing, and the dump writes to {}",
                uncovered.join(", ")
            );
            let hint = format!(
                "correct the name, as in --rename {first}={new}, or for a table {first}.{old}={first}.{new}"
            );
            problems.push(Problem::new(Exit::Usage, message).hint(hint));
        }
    }
    problems
}

fn doubtful_renames(dump: &Dump, analysis: &Analysis) -> Vec<Problem> {
    let mut doubts = dump.script.renaming.doubts.clone();
    let mut walk = analysis.walk();
    for id in dump.script.segments.indices() {
        let examined = walk.examine(id);
        let seen = examined.effects.seen();
        let at = examined.segment.at;
        let runs_dynamic_sql = examined.segment.kind.other_kind() == Some(&OtherKind::Call)
            && seen.session.runs_dynamic_sql;
        if runs_dynamic_sql && doubts.iter().all(|(known, _)| *known != at) {
            doubts.push((at, RenameDoubt::ComputedSql));
        }
        walk.apply(&examined);
    }

    let mut problems = Vec::new();
    for (at, doubt) in doubts {
        let hint = match doubt {
            RenameDoubt::RowEvents => {
                "leave out --rename, and give mysqlbinlog --rewrite-db='OLD->NEW'"
            }
            _ => {
                "put the new name into the dump and leave out --rename, or leave the object out with --exclude"
            }
        };
        let problem = Problem::new(Exit::Usage, format!("--rename cannot reach {doubt}"));
        problems.push(problem.at(dump.store.locate(at)).hint(hint));
    }
    problems
}

fn escapes(dump: &Dump, analysis: &Analysis, options: &Options) -> Vec<Problem> {
    let script = &dump.script;
    let confinement = Confinement {
        allowed: &options.only_databases,
        creates_databases: options.selection.create_database,
    };
    let mut problems = Vec::new();
    if let Some(default) = script.default_database {
        let name = &*script.objects[default].name;
        let exists = analysis.walk().catalog.exists(default);
        if confinement.creates_databases && !exists && !may_write_to(name, script, options) {
            let message =
                format!("--create-database would create {name}, which --only-database forbids");
            problems.push(Problem::new(Exit::Usage, message).hint("correct -D"));
        }
    }
    for escape in confinement.escapes(analysis) {
        problems.push(explain(&escape, script, options).at(dump.store.locate(escape.at)));
    }
    problems
}

fn explain(escape: &Escape, script: &Script, options: &Options) -> Problem {
    const UNKNOWN: &str = "so its effects are unknown";
    const ADD_CODE: &str = "add that to the dump, or leave this out with --exclude";
    let kind = &script.segments[escape.segment].kind;
    let subject = match kind {
        SegmentKind::Create(create)
            if create.kind.is_program() || create.kind == ObjectKind::View =>
        {
            format!("{} {}", create.kind.as_str(), script.objects[create.object])
        }
        _ => "this statement".into(),
    };
    let redirect = |database: &str| {
        let allowed = &options.only_databases[0];
        format!("redirect it with --rename {database}={allowed}, or leave it out with --exclude")
    };
    let (what, hint) = match &escape.way {
        Way::Writes(database) => (format!("writes to {database}"), redirect(database)),
        Way::MayWrite(database) => (format!("may write to {database}"), redirect(database)),
        Way::ChangesServer => (
            "changes accounts, global settings or the server itself".into(),
            match kind.other_kind() {
                Some(OtherKind::Replication) => {
                    "pass --skip-replication-state to leave it out".into()
                }
                _ => "take it out of the dump".into(),
            },
        ),
        Way::NotUnderstood => (
            format!("holds dynamic SQL or something else that restow cannot follow, {UNKNOWN}"),
            "take it out of the dump, or leave its object out with --exclude".into(),
        ),
        Way::RunsUnread(name) => (
            format!("runs {name}, which is not in the dump, {UNKNOWN}"),
            ADD_CODE.into(),
        ),
        Way::RunsUnreadCode => (
            format!(
                "runs dynamic SQL, or a view, trigger or routine that is not in the dump, {UNKNOWN}"
            ),
            ADD_CODE.into(),
        ),
        Way::PassesRowsOn(table) => (
            format!(
                "writes to {}, whose engine may pass rows on, {UNKNOWN}",
                script.objects[*table]
            ),
            "leave that table out with --exclude".into(),
        ),
    };
    Problem::new(Exit::Usage, format!("--only-database: {subject} {what}")).hint(hint)
}

/// Whether `--only-database` lets restow itself write to a database.
pub fn may_write_to(database: &str, script: &Script, options: &Options) -> bool {
    let name_case = &script.edits.rewriter.name_case;
    let mut allowed = options.only_databases.iter();
    options.only_databases.is_empty() || allowed.any(|name| name_case.is_same(name, database))
}

/// The first database that the dump writes to, with the one of `-D`, if nothing goes into that.
pub fn bypassed_default(script: &Script) -> Option<(&str, &str)> {
    let default = &*script.objects[script.default_database?].name;
    let written = script.written_databases();
    let first = *written.first()?;
    if written.contains(&default) {
        return None;
    }
    Some((first, default))
}

/// Warns where `-D` does not do what the user may expect of it.
pub fn warn_of_other_databases(script: &Script, survey: &Survey) {
    if let Some((written, default)) = bypassed_default(script) {
        log::warn!(
            "the dump names its own databases ({written}), so nothing goes into {default}; \
             --rename {written}={default} redirects one"
        );
    }
    let Some(default) = script.default_database else {
        return;
    };
    let default_name = &script.objects[default].name;
    let written: BTreeSet<String> = script
        .written_databases()
        .into_iter()
        .map(fold_case)
        .collect();
    let on_target: BTreeSet<String> = survey
        .databases
        .iter()
        .map(|name| fold_case(name))
        .collect();
    let mut namers: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for segment in &script.segments {
        let SegmentKind::Create(create) = &segment.kind else {
            continue;
        };
        if script.objects.database_of(create.object) != default {
            continue;
        }
        let mut named = BTreeSet::new();
        match &create.body {
            Body::Code(mentions) | Body::Trigger(_, mentions) => {
                for name in &mentions.qualified {
                    if name.must_be_database || on_target.contains(&*name.qualifier) {
                        named.insert(&*name.qualifier);
                    }
                }
            }
            Body::Table(_, links) => {
                named.extend(
                    links
                        .parents
                        .iter()
                        .map(|&id| &*script.objects[id].database),
                );
            }
            _ => {}
        }
        for database in named {
            if !written.contains(&fold_case(database)) && !is_system_database(database) {
                let object = format!("{} {}", create.kind.as_str(), script.objects[create.object]);
                namers.entry(database).or_default().push(object);
            }
        }
    }
    for (database, mut objects) in namers {
        if objects.len() > MOST_NAMED + 1 {
            let more = objects.split_off(MOST_NAMED).len();
            objects.push(format!("and {more} more"));
        }
        log::warn!(
            "objects in {default_name} name the database {database}, and will go on using it: {}; \
             --rename {database}={default_name} redirects them, and --only-database {default_name} refuses those that write",
            objects.join(", ")
        );
    }
}
