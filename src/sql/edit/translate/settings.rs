//! The rules for `SET` statements.

use super::job::{Form, Job};
use super::rule::{AsWritten, Change, Rule};
use crate::sql::dialect::{Dialect, Flavour};
use crate::sql::lexer::Kind;
use crate::sql::tokens::{Span, Tokens};

const SCOPES: &str = "GLOBAL|SESSION|LOCAL|PERSIST|PERSIST_ONLY";

/// Under these, MariaDB reads statements in its own way.
const MODES_WITH_MEANING: [&str; 3] = ["ORACLE", "EMPTY_STRING_IS_NULL", "SIMULTANEOUS_ASSIGNMENT"];
/// MySQL 8 removed these, and the modes of `OTHER_DATABASES`.
const MODES_THAT_MYSQL_8_LACKS: [&str; 6] = [
    "NO_AUTO_CREATE_USER",
    "NO_KEY_OPTIONS",
    "NO_TABLE_OPTIONS",
    "NO_FIELD_OPTIONS",
    "MYSQL323",
    "MYSQL40",
];
const OTHER_DATABASES: [&str; 5] = ["DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL"];

pub struct Assignment {
    span: Span,
    /// In lower case and without its scope. It is empty for a user variable.
    pub variable: String,
    name: usize,
    pub value: Span,
}

pub fn assignments(tokens: &Tokens) -> Vec<Assignment> {
    let mut all = Vec::new();
    for span in tokens.list(1..tokens.whole().end) {
        let name = tokens.skip(span.start, SCOPES);
        let mut variable = String::new();
        if tokens
            .get(name)
            .is_some_and(|token| token.kind != Kind::UserVariable)
        {
            let with_scope = tokens.folded(name);
            variable = with_scope.rsplit('.').next().unwrap_or_default().into();
        }
        let value = tokens.skip(name + 1, ":? =").min(span.end)..span.end;
        all.push(Assignment {
            span,
            variable,
            name,
            value,
        });
    }
    all
}

fn assignments_of(job: &Job) -> Vec<Assignment> {
    match job.form {
        Form::Set => assignments(job.tokens),
        _ => Vec::new(),
    }
}

pub fn remove_query_cache(job: &mut Job, rule: &Rule) {
    remove_assignments(job, rule, |variable| variable.starts_with("query_cache_"));
}

pub fn remove_foreign_gtids(job: &mut Job, rule: &Rule) {
    let foreign = match job.context.target.flavour {
        Flavour::MariaDb => "gtid_purged",
        Flavour::MySql | Flavour::TiDb => "gtid_slave_pos",
    };
    remove_assignments(job, rule, |variable| variable == foreign);
}

fn remove_assignments(job: &mut Job, rule: &Rule, is_unwanted: impl Fn(&str) -> bool) {
    let mut is_last = true;
    for assignment in assignments_of(job).into_iter().rev() {
        // A word such as GLOBAL holds for the later names too.
        let gives_scope = assignment.name > assignment.span.start
            && !is_last
            && !job
                .tokens
                .has(assignment.span.start - 1, "SET SESSION|LOCAL");
        if !is_unwanted(&assignment.variable) || gives_scope {
            is_last = false;
        } else if is_last && assignment.span.start == 1 {
            job.omit(assignment.name, rule.change());
        } else {
            job.edits.remove_item(assignment.span);
            job.note(assignment.name, rule.change());
        }
    }
}

pub fn rename_storage_engine(job: &mut Job, rule: &Rule) {
    for Assignment { variable, name, .. } in assignments_of(job) {
        if variable == "storage_engine" {
            let written = String::from_utf8_lossy(job.tokens[name].raw).to_ascii_lowercase();
            let renamed = written.replace(&variable, "default_storage_engine");
            job.edits.replace(name..name + 1, renamed);
            job.note(name, rule.change());
        }
    }
}

pub fn remove_dead_modes(job: &mut Job, rule: &Rule) {
    let tokens = job.tokens;
    for assignment in assignments_of(job) {
        if assignment.variable != "sql_mode" {
            continue;
        }
        job.context.foreign_mode = None;
        let mut lists = vec![assignment.value.clone()];
        if tokens.has(assignment.value.start, "CONCAT|CONCAT_WS (*)") {
            lists = tokens.list(tokens.inside(assignment.value.start + 1));
        }
        for list in lists {
            if list.len() == 1 && matches!(tokens[list.start].kind, Kind::Text | Kind::Word) {
                remove_from_list(job, rule, list.start);
            }
        }
    }
}

fn remove_from_list(job: &mut Job, rule: &Rule, at: usize) {
    let written = job.tokens.folded(at).to_ascii_uppercase();
    if !written
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_, ".contains(&byte))
    {
        return;
    }
    let modes = Vec::from_iter(written.split(',').map(str::trim));
    let target = job.context.target;
    // MySQL 5 had a mode ORACLE too, which only stood for others. Dumps list them all.
    let is_from_mysql = match job.context.source {
        Some(source) => source.flavour == Flavour::MySql,
        None => modes.contains(&"NO_KEY_OPTIONS") && !modes.contains(&"SIMULTANEOUS_ASSIGNMENT"),
    };
    let mut kept: Vec<&str> = Vec::new();
    for &mode in &modes {
        let is_old_oracle = mode == "ORACLE" && is_from_mysql;
        if !is_old_oracle && !lacks_mode(target, mode) {
            kept.push(mode);
            continue;
        }
        if !is_old_oracle {
            let with_meaning = MODES_WITH_MEANING.into_iter().find(|known| *known == mode);
            job.context.foreign_mode = job.context.foreign_mode.or(with_meaning);
        }
        for implied in implied_modes(mode) {
            if !modes.contains(implied) && !kept.contains(implied) {
                kept.push(implied);
            }
        }
        let mut change = Change {
            found: format!("the sql_mode {mode}"),
            ..rule.change()
        };
        if !lacks_mode(target, mode) {
            change.as_written = AsWritten::Differs;
        }
        job.note(at, change);
    }
    if kept != modes {
        job.edits
            .replace(at..at + 1, format!("'{}'", kept.join(",")));
    }
}

fn lacks_mode(target: Dialect, mode: &str) -> bool {
    let is_mariadbs = MODES_WITH_MEANING.contains(&mode)
        || ["TIME_ROUND_FRACTIONAL", "IGNORE_BAD_TABLE_OPTIONS"].contains(&mode);
    match (target.flavour, target.version) {
        (Flavour::MariaDb, _) => mode == "TIME_TRUNCATE_FRACTIONAL",
        (Flavour::MySql, 80000..) => {
            is_mariadbs
                || MODES_THAT_MYSQL_8_LACKS.contains(&mode)
                || OTHER_DATABASES.contains(&mode)
        }
        (Flavour::MySql | Flavour::TiDb, _) => is_mariadbs || mode == "TIME_TRUNCATE_FRACTIONAL",
    }
}

/// What remains of a mode that stood for several.
fn implied_modes(mode: &str) -> &'static [&'static str] {
    match mode {
        "MYSQL323" | "MYSQL40" => &["HIGH_NOT_PRECEDENCE"],
        _ if OTHER_DATABASES.contains(&mode) => &["PIPES_AS_CONCAT", "ANSI_QUOTES", "IGNORE_SPACE"],
        _ => &[],
    }
}

/// Dumpers also put `SET`, `DROP` and `ALTER DATABASE` under a program's mode, and those mean the same in any.
pub fn omit_under_foreign_mode(job: &mut Job, rule: &Rule) {
    let means_the_same = matches!(job.form, Form::Set | Form::Database(..))
        || job.tokens.has(0, "DROP|USE|COMMIT|LOCK|UNLOCK|START");
    if let Some(mode) = job.context.foreign_mode
        && !means_the_same
    {
        let change = Change {
            found: format!("a statement under MariaDB's sql_mode {mode}"),
            ..rule.change()
        };
        job.omit(0, change);
    }
}
