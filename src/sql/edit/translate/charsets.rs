//! Finds where a statement names collations and character sets, and puts the target's there.

use super::collations::{Mapping, charset_of, closest, default_collation, is_alias};
use super::job::{Form, Job};
use super::matching::column_attributes;
use super::rule::{AsWritten, Change, Fidelity, Rule};
use super::schema::{CHARACTER_TYPES, TEXT_TYPES};
use super::settings::assignments;
use crate::sql::dialect::{Dialect, Flavour};
use crate::sql::lexer::Kind;
use crate::sql::parse::table::items::ItemKind;
use crate::sql::tokens::{Span, Tokens};

const COLLATION_VARIABLES: [&str; 4] = [
    "collation_connection",
    "collation_server",
    "collation_database",
    "default_collation_for_utf8mb4",
];

/// For a dump that does not say where it comes from. The older servers agree on their defaults.
const OLDER_SERVER: Dialect = Dialect {
    flavour: Flavour::MySql,
    version: 50700,
};

/// The names in `CHARACTER SET x COLLATE y`, either of which may be missing.
#[derive(Clone, Copy, Default)]
struct Clause {
    charset: Option<usize>,
    collation: Option<usize>,
    /// The token after which a missing collation goes.
    end: usize,
}

pub fn translate_collations(job: &mut Job, rule: &Rule) {
    for clause in clauses(job) {
        match (clause.charset, clause.collation) {
            (_, Some(at)) => translate_named(job, rule, clause, at),
            (Some(at), None) => translate_implied(job, rule, clause, at),
            (None, None) => {}
        }
    }
}

fn clauses(job: &Job) -> Vec<Clause> {
    let tokens = job.tokens;
    let mut clauses = Vec::new();
    // In a definition the two names may stand apart, and in either order.
    let mut options = Clause::default();
    for item in job.form.items() {
        if item.kind == ItemKind::Options {
            read_clause(tokens, item.body.clone(), &mut options);
        } else if item.kind == ItemKind::Column {
            let attributes = column_attributes(tokens, item);
            let mut clause = Clause::default();
            read_clause(tokens, attributes.clone(), &mut clause);
            // BINARY chooses a collation, the same on every server.
            if clause.collation.is_some() || tokens.find(attributes, "BINARY").is_none() {
                clauses.push(clause);
            }
        }
    }
    clauses.push(options);

    let mut is_taken = vec![false; tokens.whole().len()];
    for clause in &clauses {
        for at in clause.charset.into_iter().chain(clause.collation) {
            is_taken[at] = true;
        }
    }
    for clause in clauses_in_code(job) {
        let names = [clause.charset, clause.collation];
        if !names.into_iter().flatten().any(|at| is_taken[at]) {
            clauses.push(clause);
        }
    }
    if matches!(job.form, Form::Set) {
        for assignment in assignments(tokens) {
            if COLLATION_VARIABLES.contains(&&*assignment.variable) && assignment.value.len() == 1 {
                clauses.push(Clause {
                    collation: Some(assignment.value.start),
                    ..Clause::default()
                });
            }
        }
    }
    clauses
}

fn read_clause(tokens: &Tokens, span: Span, clause: &mut Clause) {
    let charset = tokens.find(span.clone(), "CHARSET = *");
    if let Some(found) = charset.or_else(|| tokens.find(span.clone(), "CHARACTER SET = *")) {
        clause.charset = Some(found.end - 1);
        clause.end = found.end - 1;
    }
    if let Some(found) = tokens.find(span, "COLLATE = *") {
        clause.collation = Some(found.end - 1);
    }
}

/// Those of types, of conversions and of `COLLATE` as an operator.
fn clauses_in_code(job: &Job) -> Vec<Clause> {
    let tokens = job.tokens;
    let mut clauses: Vec<Clause> = Vec::new();
    let mut open_brackets = Vec::new();
    for at in tokens.whole() {
        if tokens[at].is_symbol(b'(') {
            open_brackets.push(at);
        } else if tokens[at].is_symbol(b')') {
            open_brackets.pop();
        } else if let Some(end) = tokens.after(at, "COLLATE = *") {
            if tokens.follows(at, ".") {
                continue;
            }
            match clauses.last_mut() {
                Some(last) if last.end + 1 == at && last.collation.is_none() => {
                    last.collation = Some(end - 1);
                }
                _ => clauses.push(Clause {
                    charset: None,
                    collation: Some(end - 1),
                    end: end - 1,
                }),
            }
        } else {
            let bracket = open_brackets.last().copied();
            let conversion = bracket.filter(|&opening| tokens.follows(opening, "CAST|CONVERT"));
            if let Some(name) = charset_name_after(tokens, at, conversion.is_some()) {
                // MySQL takes a collation only behind a conversion, and MariaDB within it too.
                let end = match conversion {
                    Some(_) if tokens.has(name + 1, ")") => name + 1,
                    _ => name,
                };
                clauses.push(Clause {
                    charset: Some(name),
                    collation: None,
                    end,
                });
            }
        }
    }
    clauses
}

/// `charset` is no reserved word, so it counts only after a type.
fn charset_name_after(tokens: &Tokens, at: usize, is_in_conversion: bool) -> Option<usize> {
    if is_in_conversion && tokens.has(at, "USING * )") {
        return Some(at + 1);
    }
    let end = tokens.after(at, "CHARSET *");
    let end = end.or_else(|| tokens.after(at, "CHARACTER SET *"))?;
    let after_type = [")", TEXT_TYPES, CHARACTER_TYPES];
    let is_clause = after_type.iter().any(|word| tokens.follows(at, word))
        && tokens[end - 1].is_name()
        && !tokens.has(end, "BINARY")
        && !tokens.has(0, "LOAD");
    is_clause.then_some(end - 1)
}

/// The user's choice comes first, even for a collation that the target has.
fn mapping_for(job: &Job, collation: &str) -> Option<Mapping> {
    let same_spelling = |name: &str| name.replace("utf8mb3_", "utf8_");
    for (old, new) in &job.context.collations {
        if same_spelling(old) == same_spelling(collation) {
            return Some(Mapping {
                collation: new.clone(),
                fidelity: Fidelity::Near,
            });
        }
    }
    let target = job.context.target;
    let is_own = job
        .context
        .source
        .is_some_and(|source| source.flavour == target.flavour);
    if is_alias(collation, target) && !is_own {
        return Some(Mapping {
            collation: collation.into(),
            fidelity: Fidelity::Near,
        });
    }
    closest(collation, target)
}

fn translate_named(job: &mut Job, rule: &Rule, clause: Clause, at: usize) {
    let mut collation = job.tokens.folded(at);
    // MariaDB lets these go without their character set.
    if collation.starts_with("uca1400_") {
        let charset = clause.charset.map(|at| job.tokens.folded(at));
        collation = format!("{}_{collation}", charset.as_deref().unwrap_or("utf8mb4"));
    }
    if job.edits.is_untouched(at..at + 1)
        && let Some(mapping) = mapping_for(job, &collation)
    {
        replace_name(job, at, &mapping.collation);
        let mut change = Change {
            found: format!("the collation {collation}"),
            ..change_to(&mapping, rule)
        };
        if mapping.collation == collation {
            change.action = "stays, and is there a name for a newer one".into();
            change.as_written = AsWritten::Differs;
        }
        finish_clause(job, clause, at, mapping, change);
    }
}

/// A character set alone stands for the source's default collation, and would get the target's.
fn translate_implied(job: &mut Job, rule: &Rule, clause: Clause, at: usize) {
    let charset = job.tokens.folded(at);
    let target = job.context.target;
    let source = job.context.source;
    let Some(implied) = default_collation(source.unwrap_or(OLDER_SERVER), &charset) else {
        return;
    };
    let mapping = mapping_for(job, &implied);
    let lacks_charset = closest(&format!("{charset}_bin"), target).is_some();
    let differs = default_collation(target, &charset).as_ref() != Some(&implied)
        && (source.is_some() || target.flavour == Flavour::TiDb);
    if !job.edits.is_untouched(at..at + 1) || (mapping.is_none() && !differs) {
        return;
    }
    let mapping = mapping.unwrap_or(Mapping {
        collation: implied.clone(),
        fidelity: Fidelity::Exact,
    });
    job.edits
        .insert_after(clause.end, format!(" COLLATE {}", mapping.collation));
    let mut change = Change {
        found: format!("{charset} without a collation ({implied} on the source)"),
        ..change_to(&mapping, rule)
    };
    if !lacks_charset {
        change.as_written = AsWritten::Differs;
    }
    finish_clause(job, clause, at, mapping, change);
}

fn change_to(mapping: &Mapping, rule: &Rule) -> Change {
    Change {
        action: format!("becomes {}", mapping.collation),
        fidelity: mapping.fidelity,
        ..rule.change()
    }
}

/// Makes the character set fit the new collation, and notes the change.
fn finish_clause(job: &mut Job, clause: Clause, at: usize, mapping: Mapping, change: Change) {
    let new_charset = charset_of(&mapping.collation);
    if let Some(charset) = clause.charset
        && job.tokens.folded(charset) != new_charset
    {
        replace_name(job, charset, new_charset);
    }
    if mapping.fidelity != Fidelity::Exact {
        let schema = &mut job.context.schema;
        match job.form {
            Form::Table(key, _) => {
                if let Some(table) = schema.tables.get_mut(key) {
                    table.has_changed_collation = true;
                }
            }
            Form::Database(name, _) => {
                schema.changed_databases.insert(name.clone());
            }
            Form::Set | Form::Other => {}
        }
    }
    job.note(at, change);
}

/// A name in single quotes stays in them, since a variable may need that.
fn replace_name(job: &mut Job, at: usize, name: &str) {
    if job.tokens[at].kind == Kind::Text {
        job.edits.replace(at..at + 1, format!("'{name}'"));
    } else {
        job.edits.replace(at..at + 1, name);
    }
}
